//! A worktree's ledger: every change that its commits have made, and those that were approved.
//!
//! It is kept in the store, where no box reaches, and outlives the worktree in its rescue. A merged
//! worktree no longer differs from its base, so only this can say what came from it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gix::ObjectId;
use gix::bstr::{BStr, ByteSlice};
use serde::{Deserialize, Serialize};

use super::Review;
use crate::store::{Lock, files};
use crate::worktree::content::{Body, Change, Verdict};
use crate::worktree::git::Edits;
use crate::worktree::reflog::Reflog;
use crate::worktree::refs;
use crate::worktree::{Depth, Repo, Work, Worktree};

const MAX_REFLOG_BYTES: u64 = 64 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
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
    pub(in crate::worktree) fn load(folder: &Path) -> Result<Self> {
        let ledger = files::read_json(&folder.join(Self::FILE))?.context("the worktree has no ledger")?;
        Ok(Self { folder: folder.into(), ..ledger })
    }

    /// Writes a ledger in which `commits`, oldest first, are all unreviewed.
    pub(in crate::worktree) fn start_over(
        folder: &Path,
        repo: &Repo,
        commits: impl IntoIterator<Item = ObjectId>,
    ) -> Result<Self> {
        let mut ledger = Self { format: 1, folder: folder.into(), ..Self::default() };
        ledger.add(changes_of_all(repo, commits)?);
        let _lock = Lock::wait(&folder.join("ledger.lock"))?;
        // If this one is lost in turn, it comes out the same again.
        files::write_derived(&folder.join(Self::FILE), serde_json::to_vec(&ledger)?).map(|()| ledger)
    }

    /// Whether the review that `earlier` had is still the one in force.
    pub fn has_mark_of(&self, earlier: &Self) -> bool {
        self.mark.is_some() && (&self.mark, &self.shown) == (&earlier.mark, &earlier.shown)
    }

    fn update(folder: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        let _lock = Lock::wait(&folder.join("ledger.lock"))?;
        let mut ledger = Self::load(folder)?;
        change(&mut ledger);
        files::write_json(&folder.join(Self::FILE), &ledger)
    }

    fn add(&mut self, changes: Vec<Change>) {
        let mut known: BTreeSet<_> = self.written.iter().cloned().collect();
        self.written.extend(changes.into_iter().filter(|change| known.insert(change.clone())));
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.approved.is_empty()
    }

    /// Whether the repository has the content of every change that this speaks of.
    pub fn is_readable_in(&self, repo: &Repo) -> bool {
        let mut all =
            self.written.iter().chain(&self.approved).chain(self.mark.iter().flatten()).chain(&self.shown);
        all.all(|change| is_at_hand(repo, change))
    }

    /// Forgets the changes whose content is lost, as in a new clone. A review that had one lapses.
    pub fn keep_what_is_in(&mut self, repo: &Repo) {
        let is_kept = |change: &Change| repo.has_version(change.new);
        self.settled = self.written.iter().take(self.settled).filter(|change| is_kept(change)).count();
        self.written.retain(is_kept);
        self.written
            .iter_mut()
            .filter(|change| !repo.has_version(change.old))
            .for_each(|change| change.old = None);
        self.approved.retain(|change| is_at_hand(repo, change));
        if !self.mark.iter().flatten().chain(&self.shown).all(|change| is_at_hand(repo, change)) {
            (self.mark, self.shown) = Default::default();
        }
    }

    /// Whether `change` brings in one that was made in the worktree.
    pub(in crate::worktree) fn has_made(&self, repo: &Repo, change: &Change) -> Result<bool> {
        for own in self.written.iter().filter(|own| own.path == change.path) {
            if own.new == change.new || repo.carries(change, &own.old.into(), &own.new.into())? {
                return Ok(true);
            }
        }
        Ok(false)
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

    /// Sets the mark on what `review` showed. Its [`Review::holder`] must have been kept.
    pub fn approve(&self, review: &Review) -> Result<()> {
        let waiver = self.waiver(review);
        Self::update(&self.folder, |ledger| {
            waiver.grant(ledger);
            (ledger.mark, ledger.shown) = (Some(review.whole.clone()), review.lacking.clone());
        })
    }

    /// What would let `review` past the guard, with no mark.
    pub fn waiver(&self, review: &Review) -> Waiver {
        let shown = [&review.whole, &review.lacking, &review.slipped].into_iter().flatten();
        Waiver {
            settled: (self.settled, review.written),
            changes: shown.filter(|change| !self.approved.contains(change)).cloned().collect(),
        }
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

    pub fn set(&self, ledger: &Ledger, granted: bool) -> Result<()> {
        Ledger::update(&ledger.folder, |ledger| match granted {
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

fn is_at_hand(repo: &Repo, change: &Change) -> bool {
    repo.has_version(change.old) && repo.has_version(change.new)
}

fn changes_of_all(repo: &Repo, commits: impl IntoIterator<Item = ObjectId>) -> Result<Vec<Change>> {
    Ok(commits.into_iter().map(|commit| repo.changes_of(commit)).collect::<Result<Vec<_>>>()?.concat())
}

impl Worktree<'_> {
    /// If it is lost, a new one is made in which all of the worktree's commits are unreviewed.
    pub fn ledger(&self) -> Result<Ledger> {
        match Ledger::load(&self.dir) {
            Err(_) if self.is_read_only() => Ok(Ledger::default()),
            Err(_) => Ledger::start_over(&self.dir, self.repo()?, self.commits_made_here()?),
            found => found,
        }
    }

    /// As well as that can be told with no ledger, oldest first.
    fn commits_made_here(&self) -> Result<Vec<ObjectId>> {
        let (repo, own, origin) = (self.repo()?, self.own_refs()?, self.origin()?);
        let tips = own.iter().filter(|(name, _)| !name.starts_with_str(refs::KEPT)).map(|(_, id)| *id);
        let tips: Vec<_> = tips.chain(repo.tip(&self.branch_ref())?).collect();
        let forks = own.iter().filter(|(name, _)| name.starts_with_str(refs::FORKS)).map(|(_, id)| *id);
        let lacked =
            BTreeSet::from_iter(repo.commits_between(tips.clone(), forks.chain([self.target()?.tip]))?);
        // Those that the base has may have been merged with no review, and only the reflogs tell.
        let in_box = Reflog::parse(&self.read_private("logs/HEAD", MAX_REFLOG_BYTES).unwrap_or_default());
        let logged: BTreeSet<_> =
            in_box.written_here().chain(Reflog::on_host(&self.admin_dir())?.written_here()).collect();
        let commits = repo.commits_between(tips, origin)?.into_iter().rev();
        Ok(commits.filter(|id| lacked.contains(id) || logged.contains(id)).collect())
    }

    pub(in crate::worktree) fn is_ledger_sound(&self) -> bool {
        Ledger::load(&self.dir).is_ok_and(|ledger| self.repo().is_ok_and(|repo| ledger.is_readable_in(repo)))
    }

    pub(in crate::worktree) fn mend_ledger(&self) -> Result<()> {
        let repo = self.repo()?;
        self.ledger()?;
        Ledger::update(&self.dir, |ledger| ledger.keep_what_is_in(repo))
    }

    /// The ledger is read before the files are, so that a review settles nothing that it did not show.
    pub fn ledger_and_work(&self) -> Result<(Ledger, Work)> {
        // A failure here shows again in the state.
        let _ = self.sync_to(Depth::Full);
        let (ledger, work) = (self.ledger(), self.work());
        match (ledger, &work.unreadable) {
            (Err(_), Some(why)) => bail!("it is unreadable: {why}"),
            (ledger, _) => Ok((ledger?, work)),
        }
    }

    /// Keeps the [`Review::holder`] of `review` for as long as the worktree and its rescue last.
    pub fn keep_shown(&self, review: &Review) -> Result<()> {
        let (repo, mut edits) = (self.repo()?, Edits::default());
        let holder = review.holder(repo)?;
        edits.set(self.own_ref(format!("{}{holder}", refs::KEPT)), holder);
        edits.apply(repo, "review")
    }

    pub(in crate::worktree) fn has_written(&self) -> Result<bool> {
        Ok(!self.ledger()?.written.is_empty())
    }

    /// Enters `commits`, oldest first, as made in this worktree.
    pub(in crate::worktree) fn note_written(
        &self,
        commits: impl IntoIterator<Item = ObjectId>,
    ) -> Result<()> {
        let (changes, known) = (changes_of_all(self.repo()?, commits)?, self.ledger()?.written);
        let known = BTreeSet::from_iter(known);
        if changes.iter().all(|change| known.contains(change)) {
            return Ok(());
        }
        Ledger::update(&self.dir, |ledger| ledger.add(changes))
    }
}
