//! A worktree's refs in the repository, under `refs/dabs/<id>/`.
//!
//! | name | what it points at |
//! |---|---|
//! | `origin` | the commit that was cut from; it also proves that dabs made the branch |
//! | `heads/<name>`, `tags/<name>` | each of the box's branches, and the tags that it made |
//! | `worktrees/<name>/HEAD` | each linked worktree that it added |
//! | `stash/<commit>` | each of its stash entries |
//! | `detached/<commit>` | commits that it left behind on a detached `HEAD` |
//! | `host/<commit>` | commits from the host that lost a race with the box's |
//! | `kept/<commit>` | what a review showed, and what an undone rescue held |
//! | `tips/<commit>` | whatever else keeps every commit ever seen reachable |

use std::collections::BTreeMap;

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::{BString, ByteVec};

use super::{Repo, Worktree};
use crate::store::NodeId;

pub const ORIGIN: &str = "origin";
pub const HEADS: &str = "heads/";
pub const TAGS: &str = "tags/";
pub const WORKTREES: &str = "worktrees/";
pub const STASH: &str = "stash/";
pub const DETACHED: &str = "detached/";
pub const HOST: &str = "host/";
pub const KEPT: &str = "kept/";
pub const TIPS: &str = "tips/";

/// The kinds that are lines of work, which the base should come to have.
pub const LINES: [&str; 5] = [HEADS, TAGS, WORKTREES, DETACHED, HOST];

/// By their names under the worktree's prefix.
pub type Refs = BTreeMap<BString, ObjectId>;

impl Worktree<'_> {
    pub(super) fn own_ref(&self, name: impl AsRef<[u8]>) -> BString {
        [prefix(&self.node.id).as_bytes(), name.as_ref()].concat().into()
    }

    pub(super) fn own_refs(&self) -> Result<Refs> {
        Ok(self.repo()?.refs_under(&prefix(&self.node.id))?.into_iter().collect())
    }
}

pub fn prefix(worktree: &NodeId) -> String {
    format!("refs/dabs/{worktree}/")
}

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

    pub fn end_step(&mut self) {
        if std::mem::take(&mut self.in_step) {
            self.script.push_str("commit\0");
        }
    }

    pub fn apply(mut self, repo: &Repo, reason: &str) -> Result<()> {
        self.end_step();
        if !self.script.is_empty() {
            let git =
                repo.git(["update-ref", "--no-deref", "-z", "--stdin", "-m", &format!("dabs: {reason}")]);
            git.feed(self.script)?;
        }
        Ok(())
    }

    fn line(&mut self, verb: &str, name: impl AsRef<[u8]>, values: &str) {
        if !std::mem::replace(&mut self.in_step, true) {
            self.script.push_str("start\0");
        }
        self.script
            .push_str([verb.as_bytes(), b" ", name.as_ref(), b"\0", values.as_bytes(), b"\0"].concat());
    }
}
