//! Saving a rescue. It is made and checked in the node's folder while the worktree is still whole, and
//! moves to its own folder once the removal is decided.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::{ADMIN, CHECKOUT, FILES, FORMAT, MADE, RECORD, Rescue, Trees, move_belongings};
use crate::sandbox::Origin;
use crate::store::{Kind, Node, copy_tree, erase, files, flush_trees};
use crate::worktree::lfs::Audience;
use crate::worktree::reflog::Reflog;
use crate::worktree::{Repos, State, Work, Worktree, git, submodules};

impl Worktree<'_> {
    /// Makes everything safe for a removal, after which the rescue will be in `folder`.
    pub fn prepare_rescue(&self, work: &Work, folder: &Path) -> Result<()> {
        for (number, (submodule, inner)) in self.submodules().zip(&work.submodules).enumerate() {
            submodule.prepare_rescue(&inner.work, &submodules::folder_of(folder, number))?;
        }
        self.discard_own_prepared()?;
        let mut rescue = Rescue {
            format: FORMAT,
            node: Node { kind: Kind::Worktree(self.record.clone()), ..self.node.clone() },
            summary: [work.state().to_string(), work.evidence()].join(": ").trim_end_matches(": ").into(),
            folder: folder.into(),
            keeps_checkout: true,
            branch: None,
            refs: BTreeMap::new(),
            trees: None,
        };
        if self.check_repository().is_ok() {
            // The snapshot goes into the rescue, and never into the user's repository.
            let repos = Repos::scratch();
            let scratch = Worktree { repos: Some(&repos), ..self.lasting() };
            rescue = git::retrying(|| scratch.with_objects(work, rescue.clone(), true))
                .or_else(|_| scratch.with_objects(work, rescue.clone(), false))?;
            if let Some(trees) = rescue.trees.as_ref().filter(|_| !rescue.keeps_checkout) {
                scratch.keep_loose_files(work, git::parse_id(&trees.snapshot)?, &self.dir.join(FILES))?;
            }
            git::retrying(|| self.copy_admin_dir())?;
        }
        let mut unsaved = vec![self.dir.join(ADMIN), self.dir.join(FILES), self.dir.join("lfs")];
        if rescue.keeps_checkout {
            unsaved.push(self.checkout().path());
        }
        if work.state() != State::NoDiff {
            unsaved.push(self.private_dir());
        }
        flush_trees(&unsaved)?;
        files::make_dirs(folder)?;
        rescue.save_in(self.store, &self.dir)
    }

    /// Packs every commit that the worktree has had. With `and_files`, a snapshot of its files too.
    fn with_objects(&self, work: &Work, mut rescue: Rescue, and_files: bool) -> Result<Rescue> {
        let (repo, own) = (self.repo()?, self.own_refs()?);
        let branch = git::peek(&self.record.git_dir, repo.object_hash(), &self.branch_ref())?;
        let mut commits: BTreeSet<_> =
            own.values().copied().chain(branch).chain(self.last_synced()).collect();
        commits.extend(Reflog::on_host(&self.admin_dir())?.commits().chain(self.head().ok().flatten()));
        commits.extend(self.merging_on_host());
        commits.retain(|id| repo.has_object(id));
        if let Some(head) = work.files.head.filter(|_| and_files) {
            commits.extend(self.add_snapshot(work, head, &mut rescue)?);
        }
        rescue.branch = branch.map(|tip| tip.to_string());
        rescue.refs =
            own.iter().map(|(name, id)| (name.escape_bytes().to_string(), id.to_string())).collect();

        let empty = repo.object_hash().empty_tree();
        let root = repo.scratch_commit(
            empty,
            &Vec::from_iter(commits),
            &format!("Rescue of {}", self.node.handle()),
        )?;
        rescue.add_objects(repo, &self.dir, &self.history(), root)?;
        Ok(rescue)
    }

    /// Returns commits that hold what is staged and what is uncommitted.
    fn add_snapshot(&self, work: &Work, head: ObjectId, rescue: &mut Rescue) -> Result<Vec<ObjectId>> {
        let (repo, files) = (self.repo()?, &work.files);
        let (staged, snapshot) = (self.staged_tree(files)?, self.snapshot(files)?);
        for tree in BTreeSet::from([repo.tree_of(head)?, staged]) {
            self.show_lfs(tree, Audience::Worktree)?;
        }
        let mut commits = Vec::new();
        for (tree, message) in [(staged, "Staged"), (snapshot, "Uncommitted")] {
            if tree != repo.tree_of(head)? {
                commits.push(repo.scratch_commit(tree, &[head], message)?);
            }
        }
        // The guard goes on knowing them as this worktree's changes.
        self.note_written(commits.iter().copied())?;
        rescue.trees = Some(Trees {
            head: head.to_string(),
            staged: staged.to_string(),
            snapshot: snapshot.to_string(),
        });
        let is_sparse = self.admin_dir().join("info/sparse-checkout").exists();
        // A submodule's copy may be deleted meanwhile, and then nothing can check its snapshot out.
        rescue.keeps_checkout = self.outer.is_some() && work.state() != State::NoDiff
            || files.has_conflicts
            || !files.scan.nested.is_empty()
            || !files.scan.opaque.is_empty()
            || is_sparse && files.scan.edits() > 0;
        Ok(commits)
    }

    fn copy_admin_dir(&self) -> Result<()> {
        let Some(admin) = files::if_present(files::open_dir(&self.admin_dir()))? else { return Ok(()) };
        erase(&self.dir.join(ADMIN))?;
        copy_tree(&admin, &self.dir.join(ADMIN), &|_| ())
    }

    /// Deletes what was made for a rescue, once the worktree is whole without it.
    pub fn discard_prepared(&self) -> Result<()> {
        self.submodules().try_for_each(|submodule| submodule.discard_prepared())?;
        self.discard_own_prepared()
    }

    fn discard_own_prepared(&self) -> Result<()> {
        [RECORD].iter().chain(&MADE).try_for_each(|name| erase(&self.dir.join(name)))
    }

    /// Moves what the prepared rescue keeps out of the node. The checkout's space is now at `space`.
    /// It can run any number of times.
    pub fn stow(&self, space: &Path) -> Result<()> {
        let Some(rescue) = Rescue::load(&self.dir)? else { return Ok(()) };
        let folder = self.store.root().join(&rescue.folder);
        files::make_dirs(&folder)?;
        self.submodules().try_for_each(|submodule| submodule.stow(space))?;
        let checkout = Origin::new(space, &self.record.at.path);
        if rescue.keeps_checkout && !folder.join(CHECKOUT).exists() {
            files::make_enterable(space, &checkout.beneath)?;
            if checkout.open().is_ok() && !checkout.path().is_symlink() {
                files::move_out(&checkout.path(), &folder.join(CHECKOUT))?;
                files::make_dirs(space)?;
            }
        }
        move_belongings(&self.dir, &folder)?;
        fs::rename(self.dir.join(RECORD), folder.join(RECORD))?;
        let mut way_there = folder.ancestors().take_while(|above| above.starts_with(self.store.root()));
        Ok(way_there.try_for_each(files::flush)?)
    }
}
