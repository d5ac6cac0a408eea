//! What a worktree proposes to its base: one snapshot, and how that differs.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use gix::ObjectId;
use gix::bstr::{BStr, BString};

use super::base::{Base, Target};
use super::content::{Body, Change, Version};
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
        let mut divergence = target.divergence(repo, head, target.tip)?;
        // What the worktree has taken from the upstream, or landed there, is not its own either.
        if let Some(upstream) = target.upstream.as_ref().filter(|_| !divergence.commits.is_empty()) {
            let remote = target.divergence(repo, head, upstream.tip)?;
            if remote.commits.len() < divergence.commits.len()
                || remote.has_landed()? && !divergence.has_landed()?
            {
                divergence = remote;
            }
        }
        Ok(Self { repo, head, snapshot, target, trails: divergence.trails(snapshot)?, divergence })
    }

    /// All that differs from `base` to `head`, as if they had forked there.
    pub(super) fn between(repo: &'a Repo, base: Base, head: ObjectId) -> Result<Self> {
        let (divergence, snapshot) =
            (Divergence::of(repo, head, base.tip)?.forked_at_base()?, repo.tree_of(head)?);
        Ok(Self {
            repo,
            head,
            snapshot,
            target: Target::exactly(base),
            trails: divergence.trails(snapshot)?,
            divergence,
        })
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
            if self.divergence.is_ahead() {
                lacking.push(Change { path: path.clone(), old: trail.at_fork, new: trail.last });
            } else if !self.divergence.has_file(path.as_ref(), trail)? {
                lacking.push(self.rest_of(path.as_ref(), trail)?);
            }
        }
        lacking.retain(|change| change.old != change.new);
        Ok(lacking)
    }

    /// The tree to merge the snapshot from: the fork's, but with each file as far on as the base has
    /// taken it. After a squash, git would see the same change on both sides and call it a conflict.
    pub fn ancestor(&self) -> Result<ObjectId> {
        let mut landed = Vec::new();
        for (path, trail) in self.trails.iter().filter(|_| !self.divergence.is_ahead()) {
            let version = if self.divergence.has_file(path.as_ref(), trail)? {
                trail.last
            } else {
                self.last_landed(path.as_ref(), trail)?
            };
            landed.extend((version != trail.at_fork).then_some((path, version)));
        }
        self.repo.edit(self.divergence.start, landed)
    }

    fn on_base(&self, path: &BStr) -> Result<Version> {
        self.repo.version(self.repo.tree_of(self.divergence.base)?, path)
    }

    /// The last of a file's earlier versions that the base has taken.
    fn last_landed(&self, path: &BStr, trail: &Trail) -> Result<Version> {
        let on_base = self.on_base(path)?;
        if trail.between.contains(&on_base) {
            return Ok(on_base);
        }
        for version in &trail.between {
            if self.divergence.has_change(path, trail.at_fork, *version)? {
                return Ok(*version);
            }
        }
        Ok(trail.at_fork)
    }

    /// What is left of a file's change, on top of the base's version if it fits there.
    fn rest_of(&self, path: &BStr, trail: &Trail) -> Result<Change> {
        let (repo, path_buf) = (self.repo, path.to_owned());
        let (on_base, old) = (self.on_base(path)?, self.last_landed(path, trail)?);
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
        Ok(self.repo.merge(self.ancestor()?, base, self.snapshot)?.err().unwrap_or_default())
    }
}
