//! The host's end of a session in a box.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Result, bail};
use nix::sys::signal::Signal;

use super::wire::{self, Channel, Event, Request};
use super::{Command, Instance};

/// How a command ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Its own code, or 128 and the number of the signal that killed it.
    Code(u8),
    NotFound,
    CannotRun(String),
    /// The box was stopped under it.
    BoxEnded,
}

impl Exit {
    /// The code that a shell would give.
    pub fn code(&self) -> u8 {
        match self {
            Self::Code(code) => *code,
            Self::NotFound => 127,
            Self::CannotRun(_) => 126,
            Self::BoxEnded => 128 + Signal::SIGKILL as u8,
        }
    }

    /// What to tell the user, unless `command` ran and spoke for itself.
    pub fn complaint(&self, command: &Command) -> Option<String> {
        let program = command.argv.first().map(|program| program.to_string_lossy()).unwrap_or_default();
        match self {
            Self::Code(_) => None,
            Self::NotFound => Some(format!("`{program}` is not in the box")),
            Self::CannotRun(why) => Some(format!("cannot run `{program}`: {why}")),
            Self::BoxEnded => Some("the box was stopped".into()),
        }
    }
}

/// Dropping it before the command ends hangs the command up.
pub struct Session(Channel);

impl Session {
    pub fn open(instance: &Instance) -> Result<Self> {
        instance.connect().map(Self)
    }

    /// Opens a terminal in the box for the command, and returns its master side.
    pub fn open_terminal(&self) -> Result<OwnedFd> {
        self.0.send(&Request::OpenTerminal, &[])?;
        let Some((Event::Terminal, fds)) = self.0.receive()? else {
            bail!("the box could not open a terminal")
        };
        let [master] = wire::exactly(fds)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        Ok(master)
    }

    /// `streams` are the last of stdin, stdout and stderr; the terminal stands in for the others.
    pub fn run(&self, command: &Command, streams: &[BorrowedFd<'_>]) -> Result<()> {
        self.0.send(&Request::Run(command.clone()), streams)
    }

    pub fn signal(&self, signal: Signal) {
        // If the box is gone, the next event says so.
        let _ = self.0.send(&Request::Signal(signal as i32), &[]);
    }

    /// Waits until the command ends, or until it is suspended, which gives `None`.
    pub fn next_event(&self) -> Result<Option<Exit>> {
        Ok(match self.0.receive()?.map(|(event, _)| event) {
            Some(Event::Stopped) => None,
            Some(Event::Exited(code)) => Some(Exit::Code(code)),
            Some(Event::NotFound) => Some(Exit::NotFound),
            Some(Event::CannotRun(why)) => Some(Exit::CannotRun(why)),
            Some(Event::Terminal) | None => Some(Exit::BoxEnded),
        })
    }

    /// Leaves the command's output streams with the box, for processes that outlive the command.
    pub fn leave(self, streams: &[OwnedFd]) {
        // If the box is gone, so are those processes.
        let _ = self.0.send(&Request::Drain, &streams.iter().map(AsFd::as_fd).collect::<Vec<_>>());
    }
}

impl AsFd for Session {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
