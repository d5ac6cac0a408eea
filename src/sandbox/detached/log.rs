//! A detached command's output on disk: the newest part, and the one before it.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::sandbox::Instance;

const PART_BYTES: usize = 4 << 20;

impl Instance {
    /// The older part, then the newest.
    fn log_parts(&self) -> [PathBuf; 2] {
        ["log.1", "log"].map(|name| self.dir.join(name))
    }
}

pub struct Log {
    parts: [PathBuf; 2],
    file: File,
    written: usize,
}

impl Log {
    pub fn create(instance: &Instance) -> io::Result<Self> {
        let parts = instance.log_parts();
        Ok(Self { file: File::create(&parts[1])?, parts, written: 0 })
    }

    /// On a full disk the output is dropped: that must not stop the command.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self.write(bytes) {
            Err(error)
                if [io::ErrorKind::StorageFull, io::ErrorKind::QuotaExceeded].contains(&error.kind()) =>
            {
                Ok(())
            }
            other => other,
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.written + bytes.len() > PART_BYTES {
            let [older, newest] = &self.parts;
            crate::store::files::if_present(fs::rename(newest, older))?;
            (self.file, self.written) = (File::create(newest)?, 0);
        }
        self.written += bytes.len();
        self.file.write_all(bytes)
    }
}

/// Reads a log from its start, and on as it grows.
pub struct Follower {
    newest: PathBuf,
    /// The parts that are still to be read. The last stays open.
    parts: VecDeque<File>,
    changes: OwnedFd,
}

impl Follower {
    pub fn open(instance: &Instance) -> io::Result<Self> {
        let changes = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(&changes, &instance.dir, WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE)?;
        let [older, newest] = instance.log_parts();
        let parts = [&older, &newest].into_iter().filter_map(|part| File::open(part).ok()).collect();
        Ok(Self { newest, parts, changes })
    }

    /// What has been written since the last call.
    pub fn read(&mut self) -> io::Result<Vec<u8>> {
        while rustix::io::read(&self.changes, &mut [0; 4096]).is_ok() {}
        // Looked for first: once there is a newer part, the older one is complete.
        if let Ok(newest) = File::open(&self.newest)
            && self.parts.back().map(File::metadata).transpose()?.map(|open| open.ino())
                != Some(newest.metadata()?.ino())
        {
            self.parts.push_back(newest);
        }
        let mut bytes = Vec::new();
        self.parts.iter_mut().try_for_each(|part| part.read_to_end(&mut bytes).map(drop))?;
        self.parts.drain(..self.parts.len().saturating_sub(1));
        Ok(bytes)
    }
}

/// Readable when there may be more.
impl AsFd for Follower {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.changes.as_fd()
    }
}
