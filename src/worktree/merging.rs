//! A merge that has stopped half way, shown to both the box's git and the host's.
//!
//! They share the files, and each has its own index and `MERGE_HEAD`. A commit on the side that did
//! not know of the merge would have one parent. So that side is given the merge too, with every file
//! that both parents changed marked as unresolved, and git refuses to commit until those are added.

use anyhow::Result;
use gix::ObjectId;

use super::{Worktree, git};
use crate::store::{Lock, erase, files};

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
        let (repo, on_host) = (self.repo()?, self.merging_on_host());
        if on_host == in_box {
            return Ok(in_box);
        }
        let base_of = |other| {
            anyhow::Ok(repo.merge_base(head, other)?.map_or(head.kind().empty_tree(), gix::Id::detach))
        };
        // The side that differs from the last sync is the one where something was done.
        let box_has_acted = in_box != shared;
        match (box_has_acted, in_box, on_host) {
            (true, Some(other), _) => self.begin_merge_on_host(head, base_of(other)?, other)?,
            (true, None, _) => self.reset_host_index(head).and_then(|()| self.end_operation_on_host())?,
            (false, _, Some(other)) => {
                let message = files::read(&self.admin_dir().join("MERGE_MSG"))?.unwrap_or_default();
                let (base, message) = (base_of(other)?.to_string(), String::from_utf8_lossy(&message));
                self.export(lock, head, other, &["begin-merge", &base, &other.to_string(), &message])?;
            }
            (false, _, None) => self.export(lock, head, head, &["end-merge"])?,
        }
        Ok(if box_has_acted { in_box } else { on_host })
    }

    fn begin_merge_on_host(&self, head: ObjectId, base: ObjectId, other: ObjectId) -> Result<()> {
        self.edit_host_index(|git| {
            self.keep_staged(git, head)?;
            let [base, head, other] = [base, head, other].map(|id| id.to_string());
            git(&["read-tree", "--reset", "-i", &head]).run()?;
            git(&["read-tree", "-m", "-i", "--aggressive", &base, &head, &other]).run().map(drop)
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
