//! Standing in for the `pre-push` hook of git-lfs.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use gix::bstr::ByteSlice;

use super::install::{BEFORE_FRAMEWORK, Hooks, read, split};
use crate::ops::Context;
use crate::store::files;
use crate::worktree::Repo;

impl Hooks {
    /// Does what git-lfs's own `pre-push` hook would, given the same `arguments` and `input`. It installs
    /// that only where there is no hook yet, so the guard may have taken its place.
    pub fn upload_lfs_files(&self, cx: &Context, arguments: &[String], input: &str) -> Result<()> {
        let hook = self.folder.join(if self.sees_whole_push() { BEFORE_FRAMEWORK } else { "pre-push" });
        let Some(git_dir) = cx.project.git_dir.as_ref().filter(|_| split(&read(&hook)).is_some()) else {
            return Ok(());
        };
        let runs_lfs = |path: &PathBuf| {
            ["git lfs pre-push", "git-lfs pre-push"].iter().any(|call| read(path).contains_str(call))
        };
        if [hook, self.aside().join("pre-push")].iter().any(runs_lfs)
            || !Repo::open(git_dir)?.has_lfs_objects()
        {
            return Ok(());
        }
        let mut git = Command::new(files::find_program("git").context("there is no `git` on PATH")?);
        let status = git
            .args(["lfs", "pre-push"])
            .args(arguments)
            .stdin(files::in_memory(input.as_bytes())?)
            .status()?;
        ensure!(status.success(), "git-lfs could not upload the files of this push");
        Ok(())
    }
}
