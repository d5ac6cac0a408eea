//! Worktrees: cutting one, carrying commits between it and a box, and judging what it holds.
//!
//! The checkout is a real linked worktree of the repository. A box sees it with a private git dir
//! in place of the repository's, and [`Worktree::sync`] keeps the two in step.

mod base;
mod cut;
mod discover;
pub mod git;
mod history;
mod host_index;
mod import;
pub mod include;
mod private;
mod reflog;
mod refs;
pub mod scan;
mod state;
mod sync;

use std::cell::OnceCell;
use std::path::PathBuf;

use anyhow::Result;

pub use base::Base;
pub use discover::Checkout;
pub use git::Repo;
pub use private::EXCLUDE_IN_BOX;
pub use state::{State, Work};

use crate::sandbox::Origin;
use crate::store::{Node, Store, WorktreeRecord};

/// A worktree node that still has its checkout and branch.
pub struct Worktree<'a> {
    pub node: &'a Node,
    pub record: &'a WorktreeRecord,
    store: &'a Store,
    repo: OnceCell<Repo>,
}

impl<'a> Worktree<'a> {
    pub fn of(store: &'a Store, node: &'a Node) -> Option<Self> {
        Some(Self { node, record: node.as_worktree()?, store, repo: OnceCell::new() })
    }

    /// The repository, opened on first use: an `exec` with nothing to sync never needs it.
    pub fn repo(&self) -> Result<&Repo> {
        match self.repo.get() {
            Some(repo) => Ok(repo),
            None => Repo::open(&self.record.git_dir).map(|repo| self.repo.get_or_init(|| repo)),
        }
    }

    pub fn checkout(&self) -> Origin {
        Origin::new(self.node.space(self.record.at.space), &self.record.at.path)
    }

    /// The checkout's git dir on the host, with its `HEAD` and index. No box can reach it.
    fn admin_dir(&self) -> PathBuf {
        self.record.git_dir.join("worktrees").join(format!("{}.dabs", self.node.id))
    }

    /// Whether the checkout is still on its branch on the host, where the user may have switched it.
    fn is_on_branch(&self) -> Result<bool> {
        Ok(git::current_branch(&self.admin_dir())? == Some(self.branch_ref()))
    }

    /// Whether another checkout of the repository's has the branch.
    fn is_branch_elsewhere(&self) -> Result<bool> {
        Ok(self.repo()?.checkouts_on(&self.branch_ref())?.iter().any(|git_dir| *git_dir != self.admin_dir()))
    }

    fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.record.branch)
    }
}
