//! Bringing a worktree back from its rescue.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::FileType;

use super::{ADMIN, CHECKOUT, FILES, OBJECTS, RECORD, Rescue, move_belongings};
use crate::store::{copy_tree, erase, files, flush_trees};
use crate::worktree::git::Edits;
use crate::worktree::{Worktree, git};

impl Worktree<'_> {
    /// Brings back what `rescue` has, into a node with empty spaces. If that stops half way,
    /// removing the node puts it all back.
    pub fn restore(&self, rescue: &Rescue) -> Result<()> {
        let (checkout, inner) = (self.checkout(), rescue.of_submodules()?);
        files::make_dirs(&self.dir)?;
        rescue.save_in(self.store, &self.dir)?;
        erase(&rescue.folder.join(RECORD))?;
        move_belongings(&rescue.folder, &self.dir)?;
        checkout.create(FileType::Directory)?;
        let has_files =
            files::if_present(fs::rename(rescue.folder.join(CHECKOUT), checkout.path()))?.is_some();

        // Without its repository, as when a submodule's copy has been deleted, repair does this later.
        if self.check_repository().is_ok() && rescue.origin()?.is_some() {
            git::retrying(|| self.restore_commits(rescue))?;
            self.register(|draft| self.restore_admin_dir(rescue, draft))?;
            if !has_files || self.repo()?.index_in(&self.admin_dir()).is_err() {
                self.restore_files(rescue, has_files)?;
            }
            self.protect_own_checkout()?;
        }
        self.submodules().zip(&inner).try_for_each(|(submodule, rescue)| submodule.restore(rescue))?;
        self.restore_loose_files(&self.dir.join(FILES))?;
        // The rescue is deleted next, and then these may be the only copy.
        flush_trees(&[checkout.path(), self.record.git_dir.clone()])
    }

    fn restore_commits(&self, rescue: &Rescue) -> Result<()> {
        let (repo, own) = (self.repo()?, rescue.own_refs()?);
        let branch = rescue.branch.as_ref().map(git::parse_id).transpose()?.or(self.last_synced());
        let tips: Vec<_> = own.values().copied().chain(branch).collect();
        let folders = [self.dir.join(OBJECTS), self.history().objects()];
        let _kept = repo.bring_back(tips, &[&folders[0], &folders[1]], &self.dir)?;
        self.import_lfs()?;

        let mut edits = Edits::default();
        own.iter().for_each(|(name, id)| edits.set(self.own_ref(name), *id));
        if let Some(tip) = branch
            && git::peek(&self.record.git_dir, tip.kind(), &self.branch_ref())? != branch
        {
            edits.swap(self.branch_ref(), None, tip);
        }
        edits.apply(repo, "undo")
    }

    fn restore_admin_dir(&self, rescue: &Rescue, draft: &Path) -> Result<()> {
        let Some(saved) = files::if_present(files::open_dir(&self.dir.join(ADMIN)))? else { return Ok(()) };
        copy_tree(&saved, draft, &|_| ())?;
        // No git is at work in a copy, so a lock in there is stale.
        let locks = walkdir::WalkDir::new(draft).into_iter().flatten().map(walkdir::DirEntry::into_path);
        let locks: Vec<_> = locks.filter(|path| path.extension().is_some_and(|end| end == "lock")).collect();
        locks.iter().try_for_each(|lock| erase(lock))?;
        let Some(branch) = git::current_branch(draft)? else { return Ok(()) };
        let (repo, head) =
            (self.repo()?, rescue.trees.as_ref().map(|trees| git::parse_id(&trees.head)).transpose()?);
        let is_own = branch == format!("refs/heads/{}", rescue.record().branch);
        if is_own || repo.tip(&branch)? != head || !repo.checkouts_on(&branch)?.is_empty() {
            // The worktree's own branch may have a new name, and a new `HEAD` gets that. Another one of
            // the user's is no longer what these files are from.
            erase(&draft.join("HEAD"))?;
            if let Some(head) = head.filter(|_| !is_own) {
                fs::write(draft.join("HEAD"), format!("{head}\n"))?;
            }
        }
        Ok(())
    }

    fn restore_files(&self, rescue: &Rescue, has_files: bool) -> Result<()> {
        let (snapshot, staged) = match &rescue.trees {
            Some(trees) => (git::parse_id(&trees.snapshot)?, git::parse_id(&trees.staged)?),
            None => {
                let tree = self.repo()?.tree_of(self.head()?.context("it has no commit")?)?;
                (tree, tree)
            }
        };
        erase(&self.admin_dir().join("index"))?;
        if !has_files {
            self.check_out(snapshot)?;
        }
        self.reset_host_index(staged)
    }
}
