//! What a worktree proposes to its base: one snapshot, and how that differs.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use gix::ObjectId;
use gix::bstr::{BStr, BString};

use super::base::Target;
use super::content::{Body, Change};
use super::landing::{Divergence, Trail};
use super::{Repo, Work, Worktree};

/// A box may go on writing, and this stays as it was taken.
pub struct Proposal<'a> {
    pub repo: &'a Repo,
    pub head: ObjectId,
    pub snapshot: ObjectId,
    pub target: Target,
    pub divergence: Divergence<'a>,
    pub trails: BTreeMap<BString, Trail>,
}

impl Worktree<'_> {
    pub fn proposal(&self, work: &Work) -> Result<Proposal<'_>> {
        if let (None, Some(why)) = (work.files.head, &work.unreadable) {
            bail!("`{}` is unreadable: {why}", self.node.handle());
        }
        let head = work.files.head.context("the checkout cannot be read")?;
        Proposal::new(self.repo()?, head, self.snapshot(&work.files)?, self.target()?)
    }
}

impl<'a> Proposal<'a> {
    pub fn new(repo: &'a Repo, head: ObjectId, snapshot: ObjectId, target: Target) -> Result<Self> {
        let mut divergence = Divergence::of(repo, head, target.tip)?;
        // What the worktree has taken from the upstream, or landed there, is not its own either.
        if let Some(upstream) = target.upstream.as_ref().filter(|_| !divergence.commits.is_empty()) {
            let remote = Divergence::of(repo, head, upstream.tip)?;
            if remote.commits.len() < divergence.commits.len()
                || remote.has_landed()? && !divergence.has_landed()?
            {
                divergence = remote;
            }
        }
        Ok(Self { repo, head, snapshot, target, trails: divergence.trails(snapshot)?, divergence })
    }

    /// From the fork to the snapshot.
    pub fn whole_change(&self) -> Vec<Change> {
        let changed = self.trails.iter().filter(|(_, trail)| trail.at_fork != trail.last);
        changed
            .map(|(path, trail)| Change { path: path.clone(), old: trail.at_fork, new: trail.last })
            .collect()
    }

    /// The part of the work that the base lacks.
    pub fn lacking(&self) -> Result<Vec<Change>> {
        let mut lacking = Vec::new();
        for (path, trail) in &self.trails {
            if self.divergence.fork == Some(self.divergence.base) {
                lacking.push(Change { path: path.clone(), old: trail.at_fork, new: trail.last });
            } else if !self.divergence.has_file(path.as_ref(), trail)? {
                lacking.push(self.rest_of(path.as_ref(), trail)?);
            }
        }
        lacking.retain(|change| change.old != change.new);
        Ok(lacking)
    }

    /// What is left of a file's change, from the last of its versions that has landed.
    fn rest_of(&self, path: &BStr, trail: &Trail) -> Result<Change> {
        let (repo, path_buf) = (self.repo, path.to_owned());
        let on_base = repo.version(repo.tree_of(self.divergence.base)?, path)?;
        let mut landed = trail.between.iter().copied().find(|version| *version == on_base);
        for version in &trail.between {
            if landed.is_none() && self.divergence.has_change(path, trail.at_fork, *version)? {
                landed = Some(*version);
            }
        }
        let old = landed.unwrap_or(trail.at_fork);
        Ok(match repo.replay(&old.into(), &trail.last.into(), &Body::from(on_base))? {
            (merged, true) if merged.version != on_base => {
                Change { path: path_buf, old: on_base, new: merged.store(repo)? }
            }
            _ => Change { path: path_buf, old, new: trail.last },
        })
    }

    /// The paths at which a merge into the base would stop.
    pub fn conflicts(&self) -> Result<Vec<BString>> {
        let base = self.repo.tree_of(self.divergence.base)?;
        Ok(self.repo.merge(self.divergence.fork_tree()?, base, self.snapshot)?.err().unwrap_or_default())
    }
}
