//! A detached command's output on disk: the newest part, and the one before it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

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
