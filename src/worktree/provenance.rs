//! Which commits of a worktree came from its base.
//!
//! When the user amends or rebases the base, the worktree still has the old commits. They are not its
//! work, and must not land. But its own commits stay its work, even if the base took and then lost them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};

use super::content::Change;
use super::git::Edits;
use super::landing::Divergence;
use super::reflog::Reflog;
use super::refs::{self, Refs};
use super::review::Ledger;
use super::{Repo, Worktree};

/// Commits that the base has dropped. Each comes with those of its changes that are the worktree's own
/// all the same, as when the user has amended something into its landing.
pub type Dropped = BTreeMap<ObjectId, Vec<Change>>;

#[derive(Clone, Debug)]
pub struct Provenance {
    /// Where the base is now.
    base: ObjectId,
    origin: Option<ObjectId>,
    /// The origin, and the later commits at which the worktree took the base in.
    forks: BTreeSet<ObjectId>,
    /// The folder with the worktree's ledger.
    folder: PathBuf,
}

impl Provenance {
    /// From the refs and the folder of a worktree or a rescue.
    pub(super) fn new(base: ObjectId, own: &Refs, folder: PathBuf) -> Self {
        let origin = own.get(refs::ORIGIN.as_bytes()).copied();
        let forks = own.iter().filter(|(name, _)| name.starts_with_str(refs::FORKS)).map(|(_, id)| *id);
        Self { base, origin, forks: forks.chain(origin).collect(), folder }
    }

    /// The commits of `line` that came from the base, and that it no longer has.
    pub(super) fn dropped_from(&self, repo: &Repo, line: &Divergence<'_>) -> Result<Dropped> {
        let mut dropped = Dropped::new();
        if line.commits.is_empty() {
            return Ok(dropped);
        }
        // As a rule the line's fork reaches them all, and this spares the walk along the base.
        let forks = || self.forks.iter().copied().filter(|id| repo.has_object(id));
        if repo.commits_between(forks(), line.fork)?.is_empty() {
            return Ok(dropped);
        }
        let ledger = Ledger::load(&self.folder)?;
        // Nothing from before the cut can be the worktree's own.
        let since_cut = repo.commits_between(forks(), self.origin.into_iter().chain([self.base]))?;
        for commit in repo.commits_between(forks(), [self.base])? {
            let (mut own, mut has_others) = (Vec::new(), !since_cut.contains(&commit));
            for change in if has_others { Vec::new() } else { repo.changes_of(commit)? } {
                if ledger.has_made(repo, &change)? { own.push(change) } else { has_others = true }
            }
            if has_others || own.is_empty() {
                dropped.insert(commit, own);
            }
        }

        let originals = dropped.iter().filter(|(_, own)| own.is_empty());
        let originals =
            originals.map(|(id, _)| Ok((signature(repo, *id)?, *id))).collect::<Result<BTreeMap<_, _>>>()?;
        for commit in &line.commits {
            if let Some(original) = originals.get(&signature(repo, *commit)?)
                && is_replay_of(repo, *commit, *original)?
            {
                dropped.insert(*commit, Vec::new());
            }
        }
        dropped.retain(|id, _| line.commits.contains(id));
        Ok(dropped)
    }
}

/// What a rebase keeps of a commit: its author, with the date, and its message.
fn signature(repo: &Repo, commit: ObjectId) -> Result<BString> {
    let commit = repo.find_commit(commit)?;
    let author = commit.author()?;
    Ok(format!("{} {} {}", author.email, author.time, commit.message_raw()?.trim_ascii().as_bstr()).into())
}

/// Whether `commit` changes nothing that `original` did not. `git rebase` onto an amended base makes
/// such a copy of the commit that was amended.
fn is_replay_of(repo: &Repo, commit: ObjectId, original: ObjectId) -> Result<bool> {
    let originals = repo.changes_of(original)?;
    for Change { path, old, new } in repo.changes_of(commit)? {
        let Some(original) = originals.iter().find(|original| original.path == path) else {
            return Ok(false);
        };
        if original.new != new && !repo.carries(original, &old.into(), &new.into())? {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Worktree<'_> {
    /// Records the commits of the base that the branch has taken in on its way from `from` to `to`.
    pub(super) fn note_forks(&self, from: ObjectId, to: ObjectId) -> Result<()> {
        let repo = self.repo()?;
        let gained = BTreeSet::from_iter(repo.commits_between([to], [from])?);
        let target = self.target()?;
        let log = Reflog::at(&repo.common_dir().join("logs").join(&target.name))?;
        let mut forks: BTreeSet<_> = log.commits().collect();
        for tip in [target.tip, self.base_in_box()?].into_iter().filter(|tip| repo.has_object(tip)) {
            forks.extend(repo.merge_base(to, tip)?.map(gix::Id::detach));
        }
        // The base may have been rewritten and its reflog expired since a merge on the host.
        let merged = format!("Merge branch '{}'", target.short_name());
        for id in &gained {
            let commit = repo.find_commit(*id)?;
            let is_from_base = commit.message_raw()?.starts_with_str(&merged);
            forks.extend(commit.parent_ids().nth(1).filter(|_| is_from_base).map(gix::Id::detach));
        }
        forks.retain(|fork| gained.contains(fork));
        // One that another reaches adds nothing.
        let mut edits = Edits::default();
        for fork in repo.tips_among(forks, Some(from))? {
            edits.set(self.own_ref(format!("{}{fork}", refs::FORKS)), fork);
        }
        edits.apply(repo, "took the base in")
    }
}
