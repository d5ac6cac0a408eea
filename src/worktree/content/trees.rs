//! Comparing, editing and merging trees, with no index and no checkout.

use std::collections::BTreeSet;

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::diff::tree::recorder::Change as Recorded;
use gix::merge::tree::TreatAsUnresolved;
use gix::objs::TreeRefIter;
use gix::objs::tree::{EntryKind, EntryMode};

use super::{Change, Version};
use crate::worktree::Repo;

/// A merged tree, or the paths that conflict.
pub type Merge = Result<ObjectId, Vec<BString>>;

impl Repo {
    /// The files that differ between two trees, by path.
    pub fn changes(&self, from: ObjectId, to: ObjectId) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        let (from, to, mut recorder) =
            (self.find_tree(from)?, self.find_tree(to)?, gix::diff::tree::Recorder::default());
        let [from, to] = [&from, &to].map(|tree| TreeRefIter::from_bytes(&tree.data, self.object_hash()));
        gix::diff::tree(from, to, gix::diff::tree::State::default(), &self.objects, &mut recorder)?;
        let file = |mode: EntryMode, id| (!mode.is_tree()).then_some((mode.kind(), id));
        let change = |recorded| match recorded {
            Recorded::Addition { entry_mode, oid, path, .. } => {
                Change { path, old: None, new: file(entry_mode, oid) }
            }
            Recorded::Deletion { entry_mode, oid, path, .. } => {
                Change { path, old: file(entry_mode, oid), new: None }
            }
            Recorded::Modification { previous_entry_mode, previous_oid, entry_mode, oid, path } => {
                Change { path, old: file(previous_entry_mode, previous_oid), new: file(entry_mode, oid) }
            }
        };
        let mut changes: Vec<_> =
            recorder.records.into_iter().map(change).filter(|change| change.old != change.new).collect();
        changes.sort();
        Ok(changes)
    }

    /// What a commit changes. A merge is measured from the side that it took in, its last parent.
    pub fn changes_of(&self, commit: ObjectId) -> Result<Vec<Change>> {
        let commit = self.find_commit(commit)?;
        let parent = commit.parent_ids().last().map(|parent| self.tree_of(parent.detach())).transpose()?;
        self.changes(parent.unwrap_or(self.object_hash().empty_tree()), commit.tree_id()?.detach())
    }

    /// Whether the repository has the content of `version`. A gitlink's is in another repository.
    pub fn has_version(&self, version: Version) -> bool {
        version.is_none_or(|(kind, id)| {
            kind == EntryKind::Commit || id.is_empty_blob() || self.find_header(id).is_ok()
        })
    }

    /// The file at `path`. A folder is none.
    pub fn version(&self, tree: ObjectId, path: &BStr) -> Result<Version> {
        Ok(self.entry(tree, path)?.filter(|(kind, _)| *kind != EntryKind::Tree))
    }

    fn entry(&self, tree: ObjectId, path: &BStr) -> Result<Version> {
        let found = self.find_tree(tree)?.lookup_entry(path.split_str("/"))?;
        Ok(found.map(|entry| (entry.mode().kind(), entry.object_id())))
    }

    /// `tree` with these files in place of what it has.
    pub fn edit<'a>(
        &self,
        tree: ObjectId,
        files: impl IntoIterator<Item = (&'a BString, Version)>,
    ) -> Result<ObjectId> {
        let mut files: Vec<_> = files.into_iter().collect();
        if files.is_empty() {
            return Ok(tree);
        }
        // Deletions come first, to make room where a file becomes a folder or the reverse.
        files.sort_by_key(|(_, version)| version.is_some());
        let mut editor = self.edit_tree(tree)?;
        for (path, version) in files {
            match version {
                Some((kind, id)) => editor.upsert(path.as_bstr(), kind, id)?,
                None => editor.remove(path.as_bstr())?,
            };
        }
        Ok(editor.write()?.detach())
    }

    /// What `git merge` would make of two trees that have parted at `ancestor`.
    pub fn merge(&self, ancestor: ObjectId, ours: ObjectId, theirs: ObjectId) -> Result<Merge> {
        if ancestor == ours {
            return Ok(Ok(theirs));
        }
        let changes = self.changes(ancestor, theirs)?;
        if self.leaves_alone(ancestor, ours, &changes)? {
            return self.edit(ours, changes.iter().map(|change| (&change.path, change.new))).map(Ok);
        }
        let (tree, conflicts) = self.merge_with_conflicts(ancestor, ours, theirs)?;
        Ok(if conflicts.is_empty() { Ok(tree) } else { Err(conflicts) })
    }

    /// The same in any case, with markers in the files that conflict, and their paths.
    pub fn merge_with_conflicts(
        &self,
        ancestor: ObjectId,
        ours: ObjectId,
        theirs: ObjectId,
    ) -> Result<(ObjectId, Vec<BString>)> {
        let mut merged =
            self.merge_trees(ancestor, ours, theirs, Default::default(), self.tree_merge_options()?)?;
        let unresolved =
            merged.conflicts.iter().filter(|conflict| conflict.is_unresolved(TreatAsUnresolved::git()));
        let paths: BTreeSet<_> = unresolved.map(|conflict| conflict.theirs.location().to_owned()).collect();
        Ok((merged.tree.write()?.detach(), paths.into_iter().collect()))
    }

    /// Whether `changes` can simply be put on `ours`, which saves looking for renames all over it.
    /// That holds if they delete nothing, and `ours` has their files and folders as `ancestor` does.
    fn leaves_alone(&self, ancestor: ObjectId, ours: ObjectId, changes: &[Change]) -> Result<bool> {
        const WORTH_TRYING: usize = 100;
        if changes.len() > WORTH_TRYING || changes.iter().any(|change| change.new.is_none()) {
            return Ok(false);
        }
        let is_folder = |tree, path: &[u8]| {
            anyhow::Ok(self.entry(tree, path.into())?.map(|(kind, _)| kind == EntryKind::Tree))
        };
        for Change { path, old, .. } in changes {
            if self.entry(ours, path.as_ref())? != *old {
                return Ok(false);
            }
            for folder in path.find_iter("/").map(|slash| &path[..slash]).filter(|_| old.is_none()) {
                if is_folder(ours, folder)? != is_folder(ancestor, folder)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
