//! A detached command: it runs on a terminal whose other side the keeper holds.
//!
//! The keeper writes the output to a log, and gives the terminal's master side to whoever attaches.

mod host;
mod log;
mod watch;

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub(super) use host::host;

use super::{Command, Instance};
use crate::store::{Lock, files};

const SOCKET: &str = "terminal.sock";

/// From the booting command to the keeper, which answers once the command has started.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub command: Command,
    /// The box outlives the command.
    pub keep: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Running,
    Exited(u8),
    /// It ended with the keeper, as at a reboot.
    Lost,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running => f.write_str("running"),
            Self::Exited(code) => write!(f, "exit {code}"),
            Self::Lost => f.write_str("cut off"),
        }
    }
}

impl Instance {
    /// The keeper holds this while the command runs.
    fn command_lock(&self) -> PathBuf {
        self.dir.join("command.lock")
    }

    fn exit_file(&self) -> PathBuf {
        self.dir.join("exit")
    }

    /// How the box's detached command is doing, if it has one.
    pub fn detached(&self) -> Option<Progress> {
        if Lock::is_held(&self.command_lock()) {
            return Some(Progress::Running);
        }
        let code = files::read_json(&self.exit_file()).ok().flatten();
        self.command_lock().exists().then(|| code.map_or(Progress::Lost, Progress::Exited))
    }

    /// Waits for the detached command, and for the box if that ends with it.
    pub fn wait(&self) -> Result<Progress> {
        Lock::await_release(&self.command_lock())?;
        let progress = self.detached().context("the box was removed")?;
        if !self.is_live() {
            Lock::await_release(&self.keeper_lock())?;
        }
        Ok(progress)
    }
}
