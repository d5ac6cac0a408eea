//! Review: what has been written in a worktree, and what of that a person has approved.

mod callouts;
mod ledger;
mod patch;

use std::collections::BTreeMap;

use anyhow::Result;
use gix::ObjectId;

pub use ledger::{Ledger, Waiver};
pub use patch::Patch;

use super::Repo;
use super::content::{Change, Verdict};
use super::proposal::Proposal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    None,
    Current,
    /// The worktree has changed since.
    Lapsed,
}

/// All that a review puts before the user. Approving it approves this and nothing later.
pub struct Review {
    pub head: ObjectId,
    pub snapshot: ObjectId,
    /// What the base lacks.
    pub lacking: Vec<Change>,
    /// What has got onto the base with no review.
    pub slipped: Vec<Change>,
    whole: Vec<Change>,
    /// How much of the ledger there was.
    written: usize,
}

impl Review {
    /// A commit that reaches all that was shown. Uncommitted and merged versions are in no other, and
    /// `git gc` would take them.
    pub fn holder(&self, repo: &Repo) -> Result<ObjectId> {
        let mut parents = vec![self.head];
        for changes in [&self.lacking, &self.slipped].into_iter().filter(|changes| !changes.is_empty()) {
            let (before, after) = repo.trees_of(changes)?;
            let before = repo.scratch_commit(before, &[], "Before a review's changes")?;
            parents.push(repo.scratch_commit(after, &[before], "Shown in a review")?);
        }
        repo.scratch_commit(self.snapshot, &parents, "Reviewed")
    }
}

impl Proposal<'_> {
    /// The mark holds while its change, replayed on today's fork, gives the snapshot. So it survives
    /// a commit or a clean merge of the base, and lapses if the merge dropped the base's side.
    pub fn mark(&self, ledger: &Ledger) -> Result<Mark> {
        Ok(match self.since_review(ledger)? {
            None => Mark::None,
            Some(changes) if changes.is_empty() && !self.has_unseen_history(ledger)? => Mark::Current,
            Some(_) => Mark::Lapsed,
        })
    }

    /// How the snapshot differs from what was approved, if anything was.
    pub fn since_review(&self, ledger: &Ledger) -> Result<Option<Vec<Change>>> {
        let Some(mark) = &ledger.mark else { return Ok(None) };
        let (repo, fork) = (self.repo, self.divergence.start);
        let mut changes: BTreeMap<_, _> =
            self.whole_change().into_iter().map(|change| (change.path.clone(), change)).collect();
        for Change { path, old, new } in mark {
            let at_fork = repo.version(fork, path.as_ref())?;
            let change = changes.entry(path.clone()).or_insert(Change {
                path: path.clone(),
                old: at_fork,
                new: at_fork,
            });
            // What conflicts has been resolved by someone, so it shows against what the base has.
            if let (replayed, true) = repo.replay(&(*old).into(), &(*new).into(), &at_fork.into())? {
                change.old = replayed.store(repo)?;
            }
        }
        changes.retain(|_, change| change.old != change.new);
        // What the base had at the review was not shown, and the base may have dropped it since.
        for lacking in self.lacking()? {
            let shown = ledger
                .shown
                .binary_search_by(|shown| shown.path.cmp(&lacking.path))
                .ok()
                .map(|at| &ledger.shown[at]);
            let is_shown = |shown: &Change| {
                anyhow::Ok(
                    *shown == lacking || repo.carries(shown, &lacking.old.into(), &lacking.new.into())?,
                )
            };
            if !changes.contains_key(&lacking.path) && !shown.map_or(Ok(false), is_shown)? {
                changes.insert(lacking.path.clone(), lacking);
            }
        }
        Ok(Some(changes.into_values().collect()))
    }

    /// Whether commits since the review have content that later ones took out again.
    fn has_unseen_history(&self, ledger: &Ledger) -> Result<bool> {
        for (path, trail) in self.trails.iter().filter(|(_, trail)| !trail.between.is_empty()) {
            if self.has_passing_content(trail, &ledger.settled_versions(path.as_ref()).collect::<Vec<_>>())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Take `ledger` before the snapshot, so that it has nothing that the review does not show.
    pub fn review(&self, ledger: &Ledger) -> Result<Review> {
        let (repo, base) = (self.repo, self.repo.tree_of(self.divergence.base)?);
        let lacking = self.lacking()?;
        let mut slipped: BTreeMap<_, Change> = BTreeMap::new();
        for change in ledger.unreviewed() {
            let (old, new) = (change.old.into(), change.new.into());
            let is_shown = lacking.iter().any(|shown| shown.path == change.path && shown.old == change.old);
            let on_base = repo.version(base, change.path.as_ref())?;
            let has_slipped = || {
                anyhow::Ok(
                    repo.verdict(&old, &new, &on_base.into())? == Verdict::Has
                        || slipped.contains_key(&change.path),
                )
            };
            if !is_shown && has_slipped()? && !ledger.covers(repo, change.path.as_ref(), &old, &new)? {
                slipped.entry(change.path.clone()).or_insert_with(|| change.clone()).new = on_base;
            }
        }
        // A file that the work added and then rewrote has only its last change on the base.
        for (path, change) in &mut slipped {
            change.old =
                ledger.unreviewed().find(|first| first.path == *path).map_or(change.old, |first| first.old);
        }
        let slipped = slipped.into_values().filter(|change| change.old != change.new).collect();
        Ok(Review {
            head: self.head,
            snapshot: self.snapshot,
            lacking,
            slipped,
            whole: self.whole_change(),
            written: ledger.written.len(),
        })
    }
}
