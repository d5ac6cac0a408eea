//! A worktree's ledger: every change that its commits have made, and those that were approved.
//!
//! It is kept in the store, where no box reaches, and outlives the worktree in its rescue. A merged
//! worktree no longer differs from its base, so only this can say what came from it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::BStr;
use serde::{Deserialize, Serialize};

use super::Review;
use crate::store::{Lock, NodeId, files};
use crate::worktree::content::{Body, Change, Verdict};
use crate::worktree::git::Edits;
use crate::worktree::refs;
use crate::worktree::{Repo, Work, Worktree};

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    format: u32,
    /// Oldest first.
    pub(super) written: Vec<Change>,
    /// How many of those were there at the last approval.
    settled: usize,
    /// What every review has shown, and what has landed with the review waived.
    approved: BTreeSet<Change>,
    /// From the fork to the snapshot, at the last review.
    pub(super) mark: Option<Vec<Change>>,
    /// The part of that which the base lacked, and which the review therefore showed.
    pub(super) shown: Vec<Change>,
    #[serde(skip)]
    folder: PathBuf,
}

impl Ledger {
    pub const FILE: &str = "ledger.json";

    /// The one in `folder`, which is a worktree's node or its rescue.
    pub fn load(folder: &Path) -> Result<Self> {
        Ok(Self { folder: folder.into(), ..files::read_json(&folder.join(Self::FILE))?.unwrap_or_default() })
    }

    pub fn has_mark(&self) -> bool {
        self.mark.is_some()
    }

    fn update(folder: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        let _lock = Lock::wait(&folder.join("ledger.lock"))?;
        let mut ledger = Self::load(folder)?;
        change(&mut ledger);
        files::write_json(&folder.join(Self::FILE), &Self { format: 1, ..ledger })
    }

    /// What commits have changed since the last approval, but for what that showed uncommitted.
    pub fn unreviewed(&self) -> impl Iterator<Item = &Change> {
        self.written.iter().skip(self.settled).filter(|change| !self.approved.contains(change))
    }

    /// The versions of `path` that were in commits or in the snapshot at an approval.
    pub(super) fn settled_versions(
        &self,
        path: &BStr,
    ) -> impl Iterator<Item = crate::worktree::content::Version> {
        self.written
            .iter()
            .take(self.settled)
            .chain(&self.approved)
            .filter(move |change| change.path == path)
            .flat_map(|change| [change.old, change.new])
    }

    /// Whether some approved change to `path` has the change from `old` to `new` in it.
    pub fn covers(&self, repo: &Repo, path: &BStr, old: &Body, new: &Body) -> Result<bool> {
        for approved in self.approved.iter().filter(|approved| approved.path == path) {
            if repo.carries(approved, old, new)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Sets the mark on what `review` showed, in the worktree `id`.
    pub fn approve(&self, repo: &Repo, id: &NodeId, review: &Review) -> Result<()> {
        let waiver = self.waiver(repo, id, review)?;
        Self::update(&self.folder, |ledger| {
            waiver.grant(ledger);
            (ledger.mark, ledger.shown) = (Some(review.whole.clone()), review.lacking.clone());
        })
    }

    /// What would let `review` past the guard, with no mark.
    pub fn waiver(&self, repo: &Repo, id: &NodeId, review: &Review) -> Result<Waiver> {
        // Uncommitted and merged versions are in no commit, and `git gc` would take them.
        let mut holders = vec![review.head];
        for changes in [&review.lacking, &review.slipped].into_iter().filter(|changes| !changes.is_empty()) {
            holders.push(repo.scratch_commit(repo.trees_of(changes)?.1, &[], "Shown in a review")?);
        }
        let pin = repo.scratch_commit(review.snapshot, &holders, "Reviewed")?;
        let mut edits = Edits::default();
        edits.set(format!("{}{}{pin}", refs::prefix(id), refs::KEPT), pin);
        edits.apply(repo, "review")?;
        let shown = [&review.whole, &review.lacking, &review.slipped].into_iter().flatten();
        Ok(Waiver {
            settled: (self.settled, review.written),
            changes: shown.filter(|change| !self.approved.contains(change)).cloned().collect(),
        })
    }

    pub fn revoke(&self) -> Result<()> {
        Self::update(&self.folder, |ledger| {
            (ledger.settled, ledger.approved, ledger.mark) = Default::default()
        })
    }
}

/// Approvals that can be given and taken back as a whole.
#[derive(Serialize, Deserialize)]
pub struct Waiver {
    /// Before and after.
    settled: (usize, usize),
    changes: BTreeSet<Change>,
}

impl Waiver {
    fn grant(&self, ledger: &mut Ledger) {
        ledger.settled = ledger.settled.max(self.settled.1);
        ledger.approved.extend(self.changes.iter().cloned());
    }

    /// In the ledger that `folder` has.
    pub fn set(&self, folder: &Path, granted: bool) -> Result<()> {
        Ledger::update(folder, |ledger| match granted {
            true => self.grant(ledger),
            false => (ledger.settled, ledger.approved) = (self.settled.0, &ledger.approved - &self.changes),
        })
    }
}

impl Repo {
    /// Whether `change` brings in the change from `old` to `new`: it starts without, and ends with it.
    pub fn carries(&self, change: &Change, old: &Body, new: &Body) -> Result<bool> {
        Ok(self.verdict(old, new, &change.new.into())? == Verdict::Has
            && self.verdict(old, new, &change.old.into())? != Verdict::Has)
    }
}

impl Worktree<'_> {
    pub fn ledger(&self) -> Result<Ledger> {
        Ledger::load(&self.dir)
    }

    /// The ledger is read before the files are, so that a review settles nothing that it did not show.
    pub fn ledger_and_work(&self) -> Result<(Ledger, Work)> {
        // A failure here shows again in the state.
        let _ = self.sync();
        Ok((self.ledger()?, self.work()))
    }

    pub(in crate::worktree) fn has_written(&self) -> Result<bool> {
        Ok(!self.ledger()?.written.is_empty())
    }

    /// Enters `commits`, oldest first, as made in this worktree.
    pub(in crate::worktree) fn note_written(
        &self,
        commits: impl IntoIterator<Item = ObjectId>,
    ) -> Result<()> {
        let repo = self.repo()?;
        let changes =
            commits.into_iter().map(|commit| repo.changes_of(commit)).collect::<Result<Vec<_>>>()?.concat();
        if changes.is_empty() {
            return Ok(());
        }
        Ledger::update(&self.dir, |ledger| {
            let mut known: BTreeSet<_> = ledger.written.iter().cloned().collect();
            ledger.written.extend(changes.into_iter().filter(|change| known.insert(change.clone())));
        })
    }
}
