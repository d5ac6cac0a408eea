//! Git's lock files. They outlive a process that is killed, and then block every later one.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::Problem;
use crate::store::{Lock, files};

/// Git holds a ref's lock for milliseconds, so one that is still there after all these pauses is stale.
const PAUSES: usize = 100;
const PAUSE: Duration = Duration::from_millis(10);

/// The content of a lock file that dabs has taken.
const SIGNATURE: &[u8] = b"git dabs is changing this file\n";

/// Deletes those of `locks` that do not go away or change by themselves.
pub fn clear_if_stale(locks: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    for path in lasting(locks) {
        files::if_present(fs::remove_file(&path))
            .with_context(|| format!("cannot remove {}", path.display()))?;
    }
    Ok(())
}

/// Fails if a lock that is not ours to clear stays at `path`.
pub fn check_free(path: &Path) -> Result<()> {
    if !lasting([path.to_owned()]).is_empty() {
        bail!(held(path));
    }
    Ok(())
}

fn lasting(locks: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut found: Vec<_> =
        locks.into_iter().filter_map(|path| Some((files::version(&path)?, path))).collect();
    for _ in 0..PAUSES {
        if found.is_empty() {
            break;
        }
        sleep(PAUSE);
        found.retain(|(version, path)| files::version(path) == Some(*version));
    }
    found.into_iter().map(|(_, path)| path).collect()
}

fn held(path: &Path) -> Problem {
    let path = path.to_string_lossy();
    Problem::new(format!("another git holds {path}"))
        .hint(format!("if none is running, `rm {}` clears that lock", shell_words::quote(&path)))
}

/// A lock file of git's that dabs has taken itself.
///
/// After a crash it can be told from one of the user's: it has a signature, and an `flock` that ends
/// with the last process that could still write.
pub struct OwnLock {
    path: PathBuf,
    _file: fs::File,
}

impl OwnLock {
    pub fn take(path: PathBuf) -> Result<Self> {
        let folder = path.parent().unwrap_or(&path);
        let mut file = tempfile::Builder::new().prefix("dabs-").suffix(".lock").tempfile_in(folder)?;
        file.as_file().lock()?;
        file.write_all(SIGNATURE)?;
        // The gits that we start hold it too.
        rustix::io::fcntl_setfd(file.as_file(), rustix::io::FdFlags::empty())?;
        for _ in 0..2 * PAUSES {
            Self::clear_if_dead(&path)?;
            file = match file.persist_noclobber(&path) {
                Ok(file) => return Ok(Self { path, _file: file }),
                Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => taken.file,
                Err(failed) => return Err(failed.error.into()),
            };
            sleep(PAUSE);
        }
        bail!(held(&path))
    }

    /// Deletes the lock file at `path`, if a dabs that has died left it.
    pub fn clear_if_dead(path: &Path) -> Result<()> {
        if let Some(lock) = Lock::if_free(path)
            && lock.file().metadata()?.len() == SIGNATURE.len() as u64
            && fs::read(files::path_of(lock.file()))? == SIGNATURE
            && files::version(path) == files::version(&files::path_of(lock.file()))
        {
            files::if_present(fs::remove_file(path))?;
        }
        Ok(())
    }
}

impl Drop for OwnLock {
    fn drop(&mut self) {
        // If it stays, the next one to take the lock clears it.
        let _ = fs::remove_file(&self.path);
    }
}

/// A checkout's `index.lock`, with a draft of the index for git to work on.
pub struct IndexLock {
    git_dir: PathBuf,
    _lock: OwnLock,
}

impl IndexLock {
    pub fn take(git_dir: &Path) -> Result<Self> {
        let lock = Self { git_dir: git_dir.into(), _lock: OwnLock::take(git_dir.join("index.lock"))? };
        lock.delete_draft()?;
        // A link keeps the index's time, which git compares with those of its entries.
        files::if_present(fs::hard_link(git_dir.join("index"), lock.draft()))?;
        Ok(lock)
    }

    pub fn clear_if_dead(git_dir: &Path) -> Result<()> {
        OwnLock::clear_if_dead(&git_dir.join("index.lock"))
    }

    /// For `GIT_INDEX_FILE`. It must be replaced, and never written in place.
    pub fn draft(&self) -> PathBuf {
        self.git_dir.join("dabs-index")
    }

    /// Makes the draft the index.
    pub fn commit(self) -> Result<()> {
        fs::rename(self.draft(), self.git_dir.join("index")).context("cannot write the index")
    }

    fn delete_draft(&self) -> std::io::Result<()> {
        files::if_present(fs::remove_file(self.draft()))?;
        files::if_present(fs::remove_file(self.draft().with_extension("lock"))).map(drop)
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        // What stays is cleared by the next one to take the lock.
        let _ = self.delete_draft();
    }
}

/// Whether any git of this user's is running in `folder` or below it.
pub fn is_git_running_in(folder: &Path) -> bool {
    files::glob(Path::new("/proc"), "*/comm").iter().any(|comm| {
        let argument = || fs::read(comm.with_file_name("cmdline")).unwrap_or_default();
        fs::read(comm).is_ok_and(|name| name == b"git\n")
            && comm.with_file_name("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(folder))
            && argument().split(|byte| *byte == 0).nth(1) != Some(b"dabs")
    })
}
