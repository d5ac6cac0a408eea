//! Changing refs, and clearing the locks that a killed change has left.
//!
//! Git reads the changes from a file in the git dir, which stays `flock`ed for as long as dabs or
//! that git lives. Such a file with a free lock therefore lists the refs of a change that died.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice, ByteVec};

use super::command::Killed;
use super::{Repo, locks};
use crate::store::{Lock, files};

const SCRIPT_PREFIX: &str = "dabs.editing.";

/// Changes to refs, in steps. Each step happens whole or not at all, and a failed one is the last.
#[derive(Default)]
#[must_use]
pub struct Edits {
    script: BString,
    in_step: bool,
}

impl Edits {
    /// Moves `name` only if it is at `old`; with `None`, only if it does not exist.
    pub fn swap(&mut self, name: impl AsRef<[u8]>, old: Option<ObjectId>, new: ObjectId) {
        self.line("update", name, &format!("{new}\0{}", old.unwrap_or(new.kind().null())));
    }

    pub fn set(&mut self, name: impl AsRef<[u8]>, new: ObjectId) {
        self.line("update", name, &format!("{new}\0"));
    }

    /// Deletes `name` only if it is at `old`.
    pub fn delete(&mut self, name: impl AsRef<[u8]>, old: ObjectId) {
        self.line("delete", name, &old.to_string());
    }

    /// Deletes `name` wherever it points, even at an object that is missing.
    pub fn discard(&mut self, name: impl AsRef<[u8]>) {
        self.line("delete", name, "");
    }

    pub fn end_step(&mut self) {
        if std::mem::take(&mut self.in_step) {
            self.script.push_str("commit\0");
        }
    }

    pub fn apply(mut self, repo: &Repo, reason: &str) -> Result<()> {
        self.end_step();
        if self.script.is_empty() {
            return Ok(());
        }
        let common_dir = repo.common_dir();
        clear_dead_edits(common_dir)?;
        let is_ours = |name: &&[u8]| name.starts_with(b"refs/dabs/") || name.starts_with(b"refs/heads/dabs/");
        locks::clear_if_stale(ref_names(&self.script).filter(is_ours).map(|name| lock_of(common_dir, name)))?;

        let save = || {
            let mut file = tempfile::Builder::new().prefix(SCRIPT_PREFIX).tempfile_in(common_dir)?;
            file.as_file().lock()?;
            file.write_all(&self.script)?;
            file.rewind().map(|()| file)
        };
        let script = save().with_context(|| format!("cannot write in {}", common_dir.display()))?;
        let git =
            repo.git(["update-ref", "--no-deref", "-z", "--stdin", "-m", &format!("dabs: {reason}")])?;
        let applied = git.connect(script.as_file().try_clone()?, Stdio::null());
        if applied.as_ref().is_err_and(|error| error.is::<Killed>()) {
            clear_locks_of(common_dir, &self.script)?;
        }
        applied.map(drop)
    }

    fn line(&mut self, verb: &str, name: impl AsRef<[u8]>, values: &str) {
        if !std::mem::replace(&mut self.in_step, true) {
            self.script.push_str("start\0");
        }
        self.script
            .push_str([verb.as_bytes(), b" ", name.as_ref(), b"\0", values.as_bytes(), b"\0"].concat());
    }
}

/// Clears the locks of every change to the repository's refs or config that was killed half way.
pub fn clear_dead_edits(common_dir: &Path) -> Result<()> {
    locks::OwnLock::clear_if_dead(&common_dir.join("config.lock"))?;
    for path in files::glob(common_dir, &format!("{SCRIPT_PREFIX}*")) {
        if let Some(_lock) = Lock::if_free(&path) {
            clear_locks_of(common_dir, &files::read(&path)?.unwrap_or_default())?;
            files::if_present(fs::remove_file(&path))?;
        }
    }
    Ok(())
}

fn clear_locks_of(common_dir: &Path, script: &[u8]) -> Result<()> {
    // Git locks `HEAD` to move the branch that it names, and the packed refs to delete any ref.
    let shared = ["HEAD.lock", "packed-refs.new", "packed-refs.lock"].map(|name| common_dir.join(name));
    locks::clear_if_stale(ref_names(script).map(|name| lock_of(common_dir, name)).chain(shared))
}

fn ref_names(script: &[u8]) -> impl Iterator<Item = &[u8]> {
    script
        .split_str("\0")
        .filter_map(|field| field.strip_prefix(b"update ").or(field.strip_prefix(b"delete ")))
}

fn lock_of(common_dir: &Path, name: &[u8]) -> PathBuf {
    common_dir.join([name, b".lock"].concat().to_path_lossy())
}
