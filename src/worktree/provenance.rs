//! Which commits of a worktree came from its base.
//!
//! When the user amends or rebases the base, the worktree still has the old commits. They are not its
//! work, and must not land. But its own commits stay its work, even if the base took and then lost them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::git::Edits;
use super::reflog::Reflog;
use super::refs::{self, Refs};
use super::review::Ledger;
use super::{Repo, Worktree};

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

    /// Those of `commits` that came from the base, and that it no longer has.
    pub(super) fn dropped_among(&self, repo: &Repo, commits: &[ObjectId]) -> Result<BTreeSet<ObjectId>> {
        let forks: Vec<_> = commits.iter().copied().filter(|id| self.forks.contains(id)).collect();
        if forks.is_empty() {
            return Ok(BTreeSet::new());
        }
        let mut dropped = BTreeSet::from_iter(repo.commits_between(forks.clone(), [self.base])?);
        // Nothing from before the cut can be the worktree's own.
        let since_cut = repo.commits_between(forks, self.origin.into_iter().chain([self.base]))?;
        if !since_cut.is_empty() {
            let ledger = Ledger::load(&self.folder)?;
            for commit in since_cut {
                if ledger.has_part_in(repo, commit)? {
                    dropped.remove(&commit);
                }
            }
        }
        Ok(dropped)
    }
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
        forks.retain(|fork| gained.contains(fork));
        // One that another reaches adds nothing.
        let mut edits = Edits::default();
        for fork in repo.tips_among(forks, Some(from))? {
            edits.set(self.own_ref(format!("{}{fork}", refs::FORKS)), fork);
        }
        edits.apply(repo, "took the base in")
    }
}
