//! Joining a detached command, or reading along.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gix::bstr::ByteSlice;
use nix::sys::signal::Signal;
use rustix::stdio::{stdin, stdout};

use super::log::Follower;
use super::{Progress, SOCKET};
use crate::sandbox::foreground::Signals;
use crate::sandbox::terminal::Terminal;
use crate::sandbox::wire::{self, Channel};
use crate::sandbox::{Instance, relay, spawn};

/// Ctrl-], also as terminals send it when a program has asked for their newer keyboard protocols.
const LEAVE: [&[u8]; 3] = [b"\x1d", b"\x1b[93;5u", b"\x1b[27;5;93~"];

/// The end of a command makes no noise of its own.
const PATIENCE: Option<Duration> = Some(Duration::from_millis(200));

impl Instance {
    /// Hands `sink` the command's output so far. With `follow`, goes on until the command ends.
    pub fn read_log(&self, follow: bool, mut sink: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut log = Follower::open(self)?;
        loop {
            let goes_on = follow && self.detached() == Some(Progress::Running);
            sink(&log.read()?)?;
            if !goes_on {
                return Ok(());
            }
            spawn::readable([log.as_fd()], PATIENCE)?;
        }
    }

    /// Joins the caller's terminal to the command's, until the command ends or the user leaves.
    pub fn attach(&self) -> Result<()> {
        ensure!(Terminal::is_ours(), "attach needs a terminal");
        let keeper =
            self.at_socket(SOCKET, |path| UnixStream::connect(path)).context("the command has ended")?;
        let ((), fds) = Channel::new(keeper).receive()?.context("the command has ended")?;
        let [master] = wire::exactly(fds)?;
        let (signals, terminal, mut log) =
            (Signals::catch()?, Terminal::take(self.escape_filter())?, Follower::open(self)?);
        terminal.show(&redraw(&log.read()?)?)?;
        Terminal::copy_size(&master)?;

        let mut keys = [0; 4096];
        loop {
            let [typed, signalled, _] = spawn::readable([stdin(), signals.as_fd(), log.as_fd()], PATIENCE)?;
            let goes_on = self.detached() == Some(Progress::Running);
            terminal.show(&log.read()?)?;
            if !goes_on || signalled && signals.next()? != Signal::SIGWINCH {
                return Ok(());
            }
            if signalled {
                Terminal::copy_size(&master)?;
            }
            if typed {
                let Ok(length @ 1..) = rustix::io::read(stdin(), &mut keys) else { return Ok(()) };
                let leave = LEAVE.iter().filter_map(|key| keys[..length].find(key)).min();
                // If the command has just ended, the next round finds that.
                let _ = relay::write_all(master.as_fd(), &keys[..leave.unwrap_or(length)]);
                if leave.is_some() {
                    return Ok(terminal.show(b"\r\n")?);
                }
            }
        }
    }
}

/// What draws the screen that `output` has left. Replaying it would also replay its questions to the
/// terminal, whose answers would reach the command as keys.
fn redraw(output: &[u8]) -> Result<Vec<u8>> {
    let size = rustix::termios::tcgetwinsize(stdout())?;
    let mut parser = vt100::Parser::new(size.ws_row.max(2).try_into()?, size.ws_col.max(2).try_into()?, 0);
    parser.process(output);
    let screen = parser.screen();
    let switch: &[u8] = if screen.alternate_screen() { b"\x1b[?1049h" } else { b"" };
    Ok([switch, screen.state_formatted().as_bytes()].concat())
}
