//! The checkout's index on the host, which the user's own git reads.

use std::fs::File;

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::BString;
use gix::index::entry::Flags;

use super::git::locks::{self, IndexLock};
use super::git::{Edits, Git};
use super::{Worktree, git, refs};
use crate::store::{Lock, files};

impl Worktree<'_> {
    /// Moves the index between two commits. The files are already there, and git is kept from
    /// looking at them.
    pub(super) fn move_host_index(&self, from: ObjectId, to: ObjectId) -> Result<()> {
        self.edit_host_index(|git| {
            let (old, new) = (from.to_string(), to.to_string());
            // The two-tree form keeps what the user has staged, and fails if that is in the way.
            // What a merge has staged is not the user's.
            if self.merging_on_host().is_none() && git(&["read-tree", "-m", "-i", &old, &new]).run().is_ok() {
                return Ok(());
            }
            self.keep_staged(git, from)?;
            git(&["read-tree", "--reset", "-i", &new]).run().map(drop)
        })
    }

    /// Pins what is staged on top of `head`, before the index is reset.
    pub(super) fn keep_staged(&self, git: &dyn Fn(&[&str]) -> Git, head: ObjectId) -> Result<()> {
        // An index with conflicts has no tree. Both sides of those are in commits, and the rest in the files.
        let (repo, Ok(tree)) = (self.repo()?, git(&["write-tree"]).run().and_then(git::parse_id)) else {
            return Ok(());
        };
        let mut edits = Edits::default();
        if tree != repo.tree_of(head)? {
            let staged = repo.scratch_commit(tree, &[head], "Staged on the host")?;
            edits.set(self.own_ref(format!("{}{staged}", refs::KEPT)), staged);
        }
        edits.apply(repo, "staged on the host")
    }

    /// Makes the index hold `tree`, whatever is staged.
    pub(super) fn reset_host_index(&self, tree: ObjectId) -> Result<()> {
        self.edit_host_index(|git| git(&["read-tree", "--reset", "-i", &tree.to_string()]).run().map(drop))
    }

    /// Makes git look at these files again. It takes one whose size is not as noted for changed.
    pub(super) fn forget_stats(&self, paths: &[BString]) -> Result<()> {
        let index = self.repo()?.index_in(&self.admin_dir())?;
        let line = |entry: &gix::index::Entry| {
            [format!("{:o} {}\t", entry.mode.bits(), entry.id).as_bytes(), entry.path(&index), b"\0"].concat()
        };
        let lines: Vec<_> =
            paths.iter().filter_map(|path| index.entry_by_path(path.as_ref())).flat_map(line).collect();
        if lines.is_empty() {
            return Ok(());
        }
        self.edit_host_index(|git| git(&["update-index", "-z", "--index-info"]).feed(lines).map(drop))
    }

    /// Lets `edit` run git on a draft of the index, with no files to look at, and then puts the draft
    /// in the index's place.
    ///
    /// On the way, each gitlink is marked as not to be looked at. Otherwise the user's `git status`
    /// would enter the repository that a box has put there, and run what its config names.
    pub(super) fn edit_host_index(
        &self,
        edit: impl FnOnce(&dyn Fn(&[&str]) -> Git) -> Result<()>,
    ) -> Result<()> {
        let (repo, admin, no_files) = (self.repo()?, self.admin_dir(), files::private_temp_dir()?);
        self.clear_stale_host_locks()?;
        let (lock, confined) = (IndexLock::take(&admin)?, repo.in_checkout(&admin, no_files.path())?);
        let written =
            files::if_present(lock.draft().metadata())?.map(|index| index.modified()).transpose()?;
        edit(&|arguments| confined.git(arguments).env("GIT_INDEX_FILE", lock.draft()))?;

        let mut index = repo.index_at(&lock.draft())?;
        if index.entries().iter().any(|entry| entry.mode.is_submodule()) {
            for entry in index.entries_mut().iter_mut().filter(|entry| entry.mode.is_submodule()) {
                entry.flags |= Flags::ASSUME_VALID;
            }
            let mut bytes = Vec::new();
            index.write_to(&mut bytes, gix::index::write::Options::default())?;
            files::write_derived(&lock.draft(), bytes)?;
        }
        if let Some(written) = written {
            // Git trusts an entry that is older than the index, and it has checked none of them.
            File::open(lock.draft())?.set_modified(written)?;
        }
        lock.commit()
    }

    /// Clears the locks that a killed git has left in the checkout's git dir on the host.
    pub(super) fn clear_stale_host_locks(&self) -> Result<()> {
        IndexLock::clear_if_dead(&self.admin_dir())?;
        let mut found = files::glob(&self.admin_dir(), "*.lock");
        found.retain(|path| !Lock::is_held(path));
        // `git commit` keeps the index locked for as long as its editor is open.
        if !found.is_empty() && !locks::is_git_running_in(&self.checkout().path()) {
            locks::clear_if_stale(found)?;
        }
        Ok(())
    }
}
