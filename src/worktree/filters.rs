//! The user's clean and smudge filters. Of those, a box has only LFS.

use std::path::Path;

use anyhow::{Context, Result};
use gix::bstr::{BString, ByteSlice};
use gix::objs::tree::EntryMode;

use super::content::Change;
use super::reflog::Reflog;
use super::{Checkout, Repo, Worktree, lfs};

impl Repo {
    /// The new files among `changes` that need a filter, by the attributes in a checkout of the
    /// user's. Each comes with the filter's name.
    pub(super) fn filtered<'a>(
        &self,
        git_dir: &Path,
        top: &Path,
        changes: &'a [Change],
    ) -> Result<Vec<(&'a Change, BString)>> {
        if !self.has_filters() {
            return Ok(Vec::new());
        }
        let files = changes
            .iter()
            .filter(|change| change.new.is_some_and(|(kind, _)| EntryMode::from(kind).is_blob()));
        let paths: Vec<u8> =
            files.clone().flat_map(|change| [change.path.as_bytes(), b"\0"].concat()).collect();
        let answers =
            self.in_checkout(git_dir, top)?.git(["check-attr", "-z", "--stdin", "filter"]).feed(paths)?;
        let names = answers.split_str("\0").skip(2).step_by(3).map(BString::from);
        Ok(files.zip(names).filter(|(_, name)| self.has_filter(name)).collect())
    }
}

impl Worktree<'_> {
    /// The files among `changes` that a clean filter should have changed, and that no git on the host
    /// has committed. With git-crypt, say, they would land as plain text.
    pub fn unfiltered(&self, changes: &[Change]) -> Result<Vec<BString>> {
        let repo = self.repo()?;
        if !repo.has_filters() {
            return Ok(Vec::new());
        }
        let checkout = Checkout::around(&self.users_top())?.context("your own checkout is gone")?;
        // `git lfs prune` may have taken objects since they came home.
        self.import_lfs()?;
        let mut needing = repo.filtered(&checkout.git_dir, &checkout.top, changes)?;
        let is_pointer = |change: &Change| {
            change.new.is_some_and(|(_, id)| {
                id.is_empty_blob() || repo.pointer_in(id).is_ok_and(|pointer| pointer.is_some())
            })
        };
        needing.retain(|(change, name)| name != lfs::FILTER || !is_pointer(change));
        let is_set = |key: String| repo.config().string(&key).is_some_and(|line| !line.is_empty());
        needing.retain(|(_, name)| {
            ["clean", "process"].iter().any(|key| is_set(format!("filter.{name}.{key}")))
        });
        for commit in Reflog::on_host(&self.admin_dir())?.made_here().filter(|id| repo.has_object(id)) {
            let made = repo.changes_of(commit)?;
            needing.retain(|(change, _)| {
                !made.iter().any(|own| (&own.path, own.new) == (&change.path, change.new))
            });
        }
        Ok(needing.into_iter().map(|(change, _)| change.path.clone()).collect())
    }
}
