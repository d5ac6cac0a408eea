//! Whether a base has the work of a line of commits, however that got there.
//!
//! "A trial merge changes nothing" would not do. It calls work landed that a conflict merely hides,
//! and misses a commit that undoes part of a squash.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};

use super::Repo;
use super::content::{Body, Change, Verdict, Version};
use super::provenance::Dropped;

/// If the base has added more files than this, only an unchanged one is known as renamed.
const MAX_COMPARED_FILES: usize = 200;

/// A line of commits beside a base.
pub struct Divergence<'a> {
    repo: &'a Repo,
    tip: ObjectId,
    pub base: ObjectId,
    /// Where they parted; `None` if they share no history.
    pub fork: Option<ObjectId>,
    /// The commits that are not ancestors of the base, newest first.
    pub commits: Vec<ObjectId>,
    /// More such commits, which came from the base and which it has dropped. They are not the line's work.
    pub dropped: Vec<ObjectId>,
    /// What the work starts from: the fork's files, with the changes of the dropped commits.
    pub start: ObjectId,
    /// The files that the base has added since, once they are needed.
    gained: OnceCell<Vec<Version>>,
}

/// The versions that one file has had on the line.
#[derive(Default)]
pub struct Trail {
    pub at_fork: Version,
    /// Newest first.
    pub between: Vec<Version>,
    pub last: Version,
}

impl<'a> Divergence<'a> {
    pub fn of(repo: &'a Repo, tip: ObjectId, base: ObjectId) -> Result<Self> {
        let forks: Vec<_> = match tip == base {
            true => vec![tip],
            false => repo.merge_bases_many(tip, &[base])?.into_iter().map(gix::Id::detach).collect(),
        };
        let (commits, fork) = (repo.commits_between([tip], forks.clone())?, forks.first().copied());
        let start = fork.map_or(Ok(repo.object_hash().empty_tree()), |fork| repo.tree_of(fork))?;
        Ok(Self { repo, tip, base, fork, commits, dropped: Vec::new(), start, gained: OnceCell::new() })
    }

    pub(super) fn forked_at_base(self) -> Result<Self> {
        Ok(Self { fork: Some(self.base), start: self.repo.tree_of(self.base)?, ..self })
    }

    /// The same line, with the changes of the `dropped` commits counted as there before its work began.
    pub(super) fn without(mut self, dropped: &Dropped) -> Result<Self> {
        if dropped.is_empty() {
            return Ok(self);
        }
        self.dropped = self.commits.extract_if(.., |id| dropped.contains_key(id)).collect();
        let repo = self.repo;
        let tips = Vec::from_iter(repo.tips_among(self.dropped.iter().copied().collect(), Some(self.base))?);
        // As a rule they are simply the part of the line below the work.
        if let [last] = tips[..]
            && dropped.values().all(Vec::is_empty)
            && repo.merge_base(last, self.base)?.map(gix::Id::detach) == self.fork
            && repo.commits_between([last], [self.base])?.len() == self.dropped.len()
        {
            return Ok(Self { start: repo.tree_of(last)?, ..self });
        }
        for id in self.dropped.iter().rev() {
            let parents: Vec<_> = repo.find_commit(*id)?.parent_ids().map(gix::Id::detach).collect();
            let before = match parents[..] {
                [] => repo.object_hash().empty_tree(),
                [parent] => repo.tree_of(parent)?,
                _ => continue,
            };
            let own = dropped.get(id).into_iter().flatten().map(|change| (&change.path, change.old));
            let after = repo.edit(repo.tree_of(*id)?, own)?;
            self.start = match repo.merge(before, self.start, after)? {
                Ok(merged) => merged,
                Err(_) => repo.edit(
                    self.start,
                    repo.changes(before, after)?.iter().map(|change| (&change.path, change.new)),
                )?,
            };
        }
        Ok(self)
    }

    /// Whether the line simply goes on from the base's tip.
    pub fn is_ahead(&self) -> bool {
        self.fork == Some(self.base) && self.dropped.is_empty()
    }

    /// Whether the base has all that the commits did.
    pub fn has_landed(&self) -> Result<bool> {
        if self.commits.is_empty() && self.dropped.is_empty() {
            return Ok(true);
        }
        for (path, trail) in self.trails(self.repo.tree_of(self.tip)?)? {
            if !self.has_file(path.as_ref(), &trail)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Each file that the commits touch, or in which the tree `last` differs from the fork.
    pub fn trails(&self, last: ObjectId) -> Result<BTreeMap<BString, Trail>> {
        let (repo, fork) = (self.repo, self.start);
        let trail = |change: Change| {
            (change.path, Trail { at_fork: change.old, between: Vec::new(), last: change.new })
        };
        let mut trails: BTreeMap<_, _> = repo.changes(fork, last)?.into_iter().map(trail).collect();
        for commit in &self.commits {
            for Change { path, new, .. } in repo.changes_of(*commit)? {
                if !trails.contains_key(&path) {
                    let unchanged = repo.version(fork, path.as_ref())?;
                    trails.insert(
                        path.clone(),
                        Trail { at_fork: unchanged, between: Vec::new(), last: unchanged },
                    );
                }
                let trail = trails.entry(path).or_default();
                if ![trail.at_fork, trail.last].contains(&new) && !trail.between.contains(&new) {
                    trail.between.push(new);
                }
            }
        }
        Ok(trails)
    }

    /// Whether the base has the file's last version, seen from each earlier one.
    pub fn has_file(&self, path: &BStr, trail: &Trail) -> Result<bool> {
        for earlier in [&trail.at_fork].into_iter().chain(&trail.between) {
            if !self.has_change(path, *earlier, trail.last)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Where the base's version conflicts with the change, it may have taken that and built on it.
    /// Then the version before is asked, and so on back to the fork. So it is for a new file that the
    /// base may have taken and then renamed.
    pub fn has_change(&self, path: &BStr, old: Version, new: Version) -> Result<bool> {
        let (repo, old, new) = (self.repo, Body::from(old), Body::from(new));
        let (mut commit, mut asked) = (self.base, None);
        let mut before = None;
        loop {
            let version = repo.version(repo.tree_of(commit)?, path)?;
            if asked.replace(version) != Some(version) {
                match repo.verdict(&old, &new, &version.into())? {
                    Verdict::Has => return Ok(true),
                    Verdict::Lacks if version.is_none() && self.may_have_moved(&new)? => {}
                    Verdict::Lacks => return Ok(false),
                    Verdict::Conflicts => {}
                }
            }
            let earlier = match &mut before {
                Some(earlier) => earlier,
                None => before.insert(self.first_parents()?.into_iter().skip(1).chain(self.fork)),
            };
            match earlier.next() {
                Some(next) => commit = next,
                None => return Ok(false),
            }
        }
    }

    /// Whether the base has gained a file that is much like `file`, as it would by renaming that.
    fn may_have_moved(&self, file: &Body) -> Result<bool> {
        let repo = self.repo;
        if self.gained.get().is_none() {
            let changes = repo.changes(self.start, repo.tree_of(self.base)?)?;
            self.gained.get_or_init(|| {
                changes.into_iter().filter(|change| change.old.is_none()).map(|change| change.new).collect()
            });
        }
        let gained = self.gained.get().map_or(&[][..], Vec::as_slice);
        if gained.contains(&file.version) {
            return Ok(true);
        }
        let Some(text) = file.text(repo)?.filter(|_| gained.len() <= MAX_COMPARED_FILES) else {
            return Ok(false);
        };
        let lines: HashSet<_> = text.lines().collect();
        for version in gained {
            let other = Body::from(*version).text(repo)?.unwrap_or_default();
            // Half of the lines is git's measure of a rename, too.
            if 2 * other.lines().collect::<HashSet<_>>().intersection(&lines).count() > lines.len() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The base's own line since the fork, newest first.
    fn first_parents(&self) -> Result<Vec<ObjectId>> {
        let walk = self.repo.rev_walk([self.base]).first_parent_only().with_hidden(self.fork).all()?;
        walk.map(|commit| Ok(commit?.id)).collect()
    }

    /// How many commits of the base's the line lacks.
    pub fn behind(&self) -> Result<usize> {
        Ok(if self.fork == Some(self.base) {
            0
        } else {
            self.repo.rev_walk([self.base]).with_hidden([self.tip]).all()?.count()
        })
    }
}
