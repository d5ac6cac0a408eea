//! A box as the host sees it: a few files in its node's folder.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal};
use serde::{Deserialize, Serialize};

use super::wire::Channel;
use super::{EscapeFilter, processes, spawn};
use crate::store::{Lock, Node, erase, files};

#[derive(Clone, Debug)]
pub struct Instance {
    pub(super) dir: PathBuf,
    may_set_clipboard: bool,
}

/// What the liveness lock's file says.
#[derive(Serialize, Deserialize)]
struct Process {
    pid: i32,
    /// The inode of the namespace in which `pid` has its meaning.
    namespace: u64,
}

impl Instance {
    pub fn of(node: &Node) -> Self {
        Self {
            dir: node.dir.clone(),
            may_set_clipboard: node.as_box().is_some_and(|record| record.clipboard),
        }
    }

    pub(super) fn escape_filter(&self) -> EscapeFilter {
        EscapeFilter::new(self.may_set_clipboard)
    }

    /// For files that last as long as the box, such as its `/`.
    pub fn scratch(&self) -> PathBuf {
        self.dir.join("scratch")
    }

    /// PID 1 holds this for as long as it lives.
    pub(super) fn live_lock(&self) -> PathBuf {
        self.dir.join("live.lock")
    }

    /// The keeper holds this until it has tidied up.
    pub(super) fn keeper_lock(&self) -> PathBuf {
        self.dir.join("keeper.lock")
    }

    pub(super) fn keeper_log(&self) -> PathBuf {
        self.dir.join("keeper.log")
    }

    pub fn is_live(&self) -> bool {
        Lock::is_held(&self.live_lock())
    }

    /// Whether any command, or anything that one has left behind, is running in the box.
    pub fn is_busy(&self) -> bool {
        if !self.is_live() {
            return false;
        }
        let Ok(Some(init)) = files::read_json::<Process>(&self.live_lock()) else { return true };
        pid_namespace().ok() != Some(init.namespace) || processes::has_commands(init.pid)
    }

    /// Says, for as long as it is kept, that the box's own command runs in someone's foreground.
    pub fn claim_foreground(&self) -> Result<Lock> {
        Lock::wait(&self.dir.join("foreground.lock"))
    }

    pub fn has_foreground(&self) -> bool {
        Lock::is_held(&self.dir.join("foreground.lock"))
    }

    pub(super) fn record_pid(lock: &Lock, pid: Pid) -> Result<()> {
        let process = Process { pid: pid.as_raw_pid(), namespace: pid_namespace()? };
        Ok(lock.file().write_all(&serde_json::to_vec(&process)?)?)
    }

    /// Kills every process in the box, and waits until the keeper has tidied up.
    pub fn stop(&self) -> Result<()> {
        self.kill()?;
        Lock::await_release(&self.keeper_lock())
    }

    /// Kills every process in the box. It writes nothing, so it works on a full disk.
    pub fn kill(&self) -> Result<()> {
        self.init()?.map_or(Ok(()), |init| kill(&init))
    }

    /// A pidfd of the box's PID 1, while that lives.
    fn init(&self) -> Result<Option<OwnedFd>> {
        if !self.is_live() {
            return Ok(None);
        }
        let Some(process) = files::read_json::<Process>(&self.live_lock())? else { return Ok(None) };
        ensure!(
            process.namespace == pid_namespace()?,
            "the box was booted in another container; stop it from there"
        );
        let pid = Pid::from_raw(process.pid).context("the box has no process id")?;
        match rustix::process::pidfd_open(pid, PidfdFlags::empty()) {
            // With the lock still held, the id cannot have gone to another process.
            Ok(pidfd) => Ok(self.is_live().then_some(pidfd)),
            Err(Errno::SRCH) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Deletes what a box that has ended no longer needs.
    pub fn clear(&self) -> Result<()> {
        erase(&self.scratch())?;
        erase(&self.dir.join(SOCKET))
    }

    pub(super) fn listen(&self) -> io::Result<UnixListener> {
        self.at_socket(SOCKET, |path| UnixListener::bind(path))
    }

    pub(super) fn connect(&self) -> Result<Channel> {
        Ok(Channel::new(
            self.at_socket(SOCKET, |path| UnixStream::connect(path)).context("the box has ended")?,
        ))
    }

    /// A socket's path may have 108 bytes, and a store's can be longer. A descriptor's is short.
    pub(super) fn at_socket<T>(&self, name: &str, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let dir = files::open_dir(&self.dir)?;
        act(&files::path_of(&dir).join(name))
    }
}

const SOCKET: &str = "box.sock";

/// Kills a box's PID 1. The kernel ends all the other processes before it reports that one dead.
pub(super) fn kill(init: &OwnedFd) -> Result<()> {
    match rustix::process::pidfd_send_signal(init, Signal::KILL) {
        Ok(()) | Err(Errno::SRCH) => {}
        Err(error) => return Err(error).context("cannot stop the box"),
    }
    spawn::readable([init.as_fd()], None)?;
    Ok(())
}

fn pid_namespace() -> io::Result<u64> {
    Ok(Path::new("/proc/self/ns/pid").metadata()?.ino())
}
