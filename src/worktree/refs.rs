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
//! | `forks/<commit>` | commits of the base that it has taken in since |
//! | `kept/<commit>` | what a review showed, and what an undone rescue held |
//! | `tips/<commit>` | whatever else keeps every commit ever seen reachable |

use std::collections::BTreeMap;

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::BString;

use super::Worktree;
use crate::store::NodeId;

pub const ORIGIN: &str = "origin";
pub const HEADS: &str = "heads/";
pub const TAGS: &str = "tags/";
pub const WORKTREES: &str = "worktrees/";
pub const STASH: &str = "stash/";
pub const DETACHED: &str = "detached/";
pub const HOST: &str = "host/";
pub const FORKS: &str = "forks/";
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
