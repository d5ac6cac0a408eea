//! A merge that has stopped half way, shown to both the box's git and the host's.
//!
//! They share the files, and each has its own index and `MERGE_HEAD`. A commit on the side that did
//! not know of the merge would have one parent. So that side is given the merge too, with its
//! conflicts unresolved, and git refuses to commit until those are added.

use std::collections::BTreeSet;

use anyhow::Result;
use gix::ObjectId;

use super::{Worktree, git};
use crate::sandbox::Mount;
use crate::store::{Lock, erase, files};

/// Where a helper box finds a merge's message and conflicts.
const DETAILS: &str = "/run/dabs/merge";

const MAX_MESSAGE_BYTES: u64 = 64 << 10;

/// What git leaves in its git dir while a merge, a cherry-pick or a revert waits for a commit.
const MARKERS: [&str; 6] =
    ["MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "AUTO_MERGE", "CHERRY_PICK_HEAD", "REVERT_HEAD"];

impl Worktree<'_> {
    /// The commit that is being merged in the checkout on the host.
    pub(super) fn merging_on_host(&self) -> Option<ObjectId> {
        git::parse_id(std::fs::read(self.admin_dir().join("MERGE_HEAD")).ok()?).ok()
    }

    /// Begins or ends a merge on the side that has not seen that yet. Both sides are at `head`, and both
    /// were merging `shared` at the last sync. Returns what both are merging now.
    pub(super) fn share_merge(
        &self,
        lock: &Lock,
        head: ObjectId,
        in_box: Option<ObjectId>,
        shared: Option<ObjectId>,
    ) -> Result<Option<ObjectId>> {
        let on_host = self.merging_on_host();
        if on_host == in_box {
            return Ok(in_box);
        }
        // The side that differs from the last sync is the one where something was done.
        let box_has_acted = in_box != shared;
        match (box_has_acted, in_box, on_host) {
            (true, Some(other), _) => self.begin_merge_on_host(head, other)?,
            (true, None, _) => self.reset_host_index(head).and_then(|()| self.end_operation_on_host())?,
            (false, _, Some(other)) => self.begin_merge_in_box(lock, head, other)?,
            (false, _, None) => self.export(lock, head, head, &["end-merge"], &[])?,
        }
        Ok(if box_has_acted { in_box } else { on_host })
    }

    /// The index that a merge of `other` into `head` stops with: a tree, and the input for
    /// `git update-index --index-info` that marks its conflicts.
    fn stopped_merge(&self, head: ObjectId, other: ObjectId) -> Result<(ObjectId, Vec<u8>)> {
        let repo = self.repo()?;
        let base = repo.merge_base(head, other)?.map(|base| repo.tree_of(base.detach())).transpose()?;
        let sides = [base.unwrap_or(head.kind().empty_tree()), repo.tree_of(head)?, repo.tree_of(other)?];
        let (tree, conflicts) = repo.merge_with_conflicts(sides[0], sides[1], sides[2])?;
        // In a file that the worktree has renamed, the conflict is under the new name.
        let mut conflicts = BTreeSet::from_iter(conflicts);
        conflicts.extend(repo.files_with_markers(&repo.changes(sides[1], tree)?)?);
        let mut entries = Vec::new();
        for path in conflicts {
            let mut add = |entry: String| entries.extend([entry.as_bytes(), b"\t", &path, b"\0"].concat());
            add(format!("0 {}", head.kind().null()));
            for (stage, side) in (1..).zip(sides) {
                if let Some((kind, id)) = repo.version(side, path.as_ref())? {
                    add(format!("{} {id} {stage}", kind.as_octal_str()));
                }
            }
        }
        Ok((tree, entries))
    }

    fn begin_merge_in_box(&self, lock: &Lock, head: ObjectId, other: ObjectId) -> Result<()> {
        let ((tree, conflicts), folder) = (self.stopped_merge(head, other)?, files::private_temp_dir()?);
        let message = files::read(&self.admin_dir().join("MERGE_MSG"))?.unwrap_or_default();
        std::fs::write(folder.path().join("message"), message)?;
        std::fs::write(folder.path().join("conflicts"), conflicts)?;
        let holder = self.repo()?.scratch_commit(tree, &[other], "A stopped merge")?;
        let arguments = ["begin-merge", &other.to_string(), &tree.to_string(), DETAILS];
        self.export(lock, head, holder, &arguments, &[Mount::read_only(folder.path(), DETAILS)])
    }

    fn begin_merge_on_host(&self, head: ObjectId, other: ObjectId) -> Result<()> {
        let (tree, conflicts) = self.stopped_merge(head, other)?;
        self.edit_host_index(|git| {
            self.keep_staged(git, head)?;
            git(&["read-tree", "--reset", "-i", &tree.to_string()]).run()?;
            git(&["update-index", "-z", "--index-info"]).feed(conflicts).map(drop)
        })?;
        let message = self.read_private("MERGE_MSG", MAX_MESSAGE_BYTES).unwrap_or_default();
        let message: Vec<_> = String::from_utf8_lossy(&message)
            .lines()
            .map(|line| crate::text::visible(&line.replace('\t', " ")))
            .collect();
        files::write_derived(&self.admin_dir().join("MERGE_MSG"), message.join("\n") + "\n")?;
        files::write_derived(&self.admin_dir().join("MERGE_HEAD"), format!("{other}\n"))
    }

    /// Makes the host's git forget a merge or the like that the box has ended. To abort it now would
    /// take the files back to before the box's commit.
    pub(super) fn end_operation_on_host(&self) -> Result<()> {
        MARKERS.iter().try_for_each(|name| erase(&self.admin_dir().join(name)))
    }
}
