//! Worktrees: cutting one, carrying commits between it and a box, and judging what it holds.
//!
//! The checkout is a real linked worktree of the repository. A box sees it with a private git dir
//! in place of the repository's, and [`Worktree::sync`] keeps the two in step.

mod base;
mod commits;
pub mod content;
mod cut;
mod discover;
mod filters;
pub mod git;
mod history;
mod host_index;
mod import;
pub mod include;
mod landing;
mod lfs;
mod merging;
mod objects;
mod obstacles;
mod private;
mod proposal;
mod protect;
mod provenance;
mod reflog;
mod refs;
mod registration;
mod repair;
mod rescue;
pub mod review;
pub mod scan;
mod shift;
mod snapshot;
mod state;
mod submodules;
mod sync;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

pub use base::{Base, Target};
pub use commits::Landing;
pub use discover::Checkout;
pub use git::Repo;
pub use obstacles::{Obstacle, UsersCheckout};
pub use private::EXCLUDE_IN_BOX;
pub use proposal::Proposal;
pub use repair::Depth;
pub use rescue::{IGNORED_LIMITS, Ignored, Rescue};
pub use shift::Shift;
pub use state::{State, Work};

use crate::sandbox::Origin;
use crate::store::{Node, Store, WorktreeRecord};

/// A worktree node that still has its checkout and branch.
pub struct Worktree<'a> {
    pub node: &'a Node,
    pub record: &'a WorktreeRecord,
    /// Where its private git dir and its records are.
    dir: PathBuf,
    /// The worktree of which this is a submodule.
    outer: Option<&'a Worktree<'a>>,
    store: &'a Store,
    repos: Option<&'a Repos>,
    repo: OnceCell<Rc<Repo>>,
}

/// Open repositories for several worktrees to share, with their caches.
#[derive(Default)]
pub struct Repos {
    open: RefCell<HashMap<PathBuf, Rc<Repo>>>,
    writes: Writes,
}

/// Where new objects go.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Writes {
    #[default]
    Repository,
    Scratch,
    Memory,
}

impl Repos {
    /// For looking only: snapshots and trial merges go to a folder that is deleted afterwards.
    pub fn scratch() -> Self {
        Self { writes: Writes::Scratch, ..Self::default() }
    }

    /// For an editor: nothing is written anywhere, so worktrees are seen as they were last synced.
    pub fn read_only() -> Self {
        Self { writes: Writes::Memory, ..Self::default() }
    }

    pub fn open(&self, git_dir: &Path) -> Result<Rc<Repo>> {
        if let Some(repo) = self.open.borrow().get(git_dir) {
            return Ok(repo.clone());
        }
        let repo = Repo::open(git_dir)?;
        let repo = Rc::new(match self.writes {
            Writes::Repository => repo,
            Writes::Scratch => repo.with_scratch_objects(&[])?,
            Writes::Memory => repo.with_objects_in_memory(),
        });
        self.open.borrow_mut().insert(git_dir.into(), repo.clone());
        Ok(repo)
    }

    pub fn worktree<'a>(&'a self, store: &'a Store, node: &'a Node) -> Option<Worktree<'a>> {
        Some(Worktree { repos: Some(self), ..Worktree::of(store, node)? })
    }
}

impl<'a> Worktree<'a> {
    pub fn of(store: &'a Store, node: &'a Node) -> Option<Self> {
        Some(Self {
            node,
            record: node.as_worktree()?,
            dir: node.dir.clone(),
            outer: None,
            store,
            repos: None,
            repo: OnceCell::new(),
        })
    }

    /// The same worktree, with what is written going to the repository.
    fn lasting(&self) -> Self {
        Self { dir: self.dir.clone(), repos: None, repo: OnceCell::new(), ..*self }
    }

    /// The repository, opened on first use: an `exec` with nothing to sync never needs it.
    pub fn repo(&self) -> Result<&Repo> {
        if let Some(repo) = self.repo.get() {
            return Ok(repo);
        }
        let repo = self.repos.unwrap_or(&Repos::default()).open(&self.record.git_dir)?;
        Ok(self.repo.get_or_init(|| repo))
    }

    pub fn checkout(&self) -> Origin {
        Origin::new(self.node.space(self.record.at.space), &self.record.at.path)
    }

    /// The checkout's git dir on the host, with its `HEAD` and index. No box can reach it.
    pub fn admin_dir(&self) -> PathBuf {
        self.record.git_dir.join("worktrees").join(format!("{}.dabs", self.node.id))
    }

    /// The user's checkout that this was cut from. If that has been moved or removed, the main one.
    fn users_top(&self) -> PathBuf {
        let WorktreeRecord { origin, git_dir, .. } = self.record;
        let main = git_dir.parent().filter(|_| git_dir.ends_with(".git")).unwrap_or(git_dir);
        if origin.is_dir() { origin.clone() } else { main.to_owned() }
    }

    /// Whether the checkout is still on its branch on the host, where the user may have switched it.
    pub fn is_on_branch(&self) -> Result<bool> {
        Ok(git::current_branch(&self.admin_dir())? == Some(self.branch_ref()))
    }

    /// Whether another checkout of the repository's has the branch.
    fn is_branch_elsewhere(&self) -> Result<bool> {
        Ok(self.repo()?.checkouts_on(&self.branch_ref())?.iter().any(|git_dir| *git_dir != self.admin_dir()))
    }

    /// The file that notes how the checkout's folders were at the cut.
    fn folders_note(&self) -> PathBuf {
        self.dir.join("folders")
    }

    fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.record.branch)
    }
}
