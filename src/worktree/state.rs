//! What a worktree holds that would be lost with it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::ByteSlice;
use serde::Serialize;

use super::reflog::Reflog;
use super::scan::Scan;
use super::{Worktree, git, refs};
use crate::store::files;
use crate::text::{count, some_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub enum State {
    NoDiff,
    HasWork,
    Unmerged,
    /// Nobody can say, so it counts as work.
    Unreadable,
}

/// A worktree's state, with the evidence for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Commits that the base lacks, on any of the worktree's lines.
    pub commits: BTreeSet<ObjectId>,
    pub stashes: usize,
    pub files: Scan,
    /// An index holds something that no commit does.
    pub staged: bool,
    /// A merge, rebase or the like that has stopped half way.
    pub operation: Option<&'static str>,
    /// Why the rest may be incomplete.
    pub unreadable: Option<String>,
}

const OPERATIONS: [(&str, &str); 6] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a cherry-pick"),
];

impl Worktree<'_> {
    /// The one state function. It syncs first, so it speaks of the box's commits too.
    pub fn work(&self) -> Work {
        let mut work = Work::default();
        let steps = [self.sync(), self.weigh_commits(&mut work), self.weigh_files(&mut work)];
        work.unreadable = steps.into_iter().find_map(Result::err).map(|error| format!("{error:#}"));
        work
    }

    fn weigh_commits(&self, work: &mut Work) -> Result<()> {
        let (repo, own) = (self.repo()?, self.own_refs()?);
        work.stashes = own.keys().filter(|name| name.starts_with_str(refs::STASH)).count();
        let side = own
            .iter()
            .filter(|(name, _)| refs::LINES.iter().any(|kind| name.starts_with_str(kind)))
            .map(|(_, id)| *id);
        let tips: Vec<_> = side
            .chain(repo.tip(&self.branch_ref())?)
            .chain(self.last_synced()?)
            .chain(self.head()?)
            .chain(Reflog::on_host(&self.admin_dir())?.left_behind(|name| {
                repo.try_find_reference(name.as_bstr()).is_ok_and(|found| found.is_some())
            }))
            .collect();
        for commit in repo.rev_walk(tips).with_hidden(repo.tip(&self.record.base)?).all()? {
            work.commits.insert(commit?.id);
        }
        Ok(())
    }

    /// The commit that the checkout is at on the host.
    fn head(&self) -> Result<Option<ObjectId>> {
        match git::current_branch(&self.admin_dir())? {
            Some(branch) => self.repo()?.tip(&branch),
            None => files::read(&self.admin_dir().join("HEAD"))?.map(git::parse_id).transpose(),
        }
    }

    fn weigh_files(&self, work: &mut Work) -> Result<()> {
        let (repo, git_dirs) = (self.repo()?, [self.admin_dir(), self.private_dir()]);
        let under_way = |marker: &str| git_dirs.iter().any(|dir| dir.join(marker).symlink_metadata().is_ok());
        work.operation = OPERATIONS.into_iter().find(|(marker, _)| under_way(marker)).map(|(_, name)| name);

        let checkout = self.checkout().open().context("cannot open the checkout")?;
        let (index, in_box) = (repo.index_in(&self.admin_dir())?, self.private_index()?);
        work.files = Scan::of(repo, checkout.as_fd(), &index, in_box.as_ref())?;
        work.files.nested.extend(self.worktrees_in_box(checkout.as_fd())?);
        work.files.nested.sort();
        work.files.nested.dedup();
        let mount_points = self.store.mount_points(&self.node.project)?;
        work.files.untracked.retain(|path| {
            let path = Path::new(OsStr::from_bytes(path));
            !mount_points.contains(&self.checkout().path().join(path))
                || files::read_untrusted(&checkout, path, 0).is_err()
        });
        let committed = repo.tree_of(self.head()?.context("the checkout's branch is gone")?)?;
        work.staged = !repo.index_holds(&index, committed)?
            || in_box.is_some_and(|in_box| !git::same_entries(&index, &in_box));
        Ok(())
    }
}

impl Work {
    pub fn state(&self) -> State {
        if self.unreadable.is_some() {
            State::Unreadable
        } else if !self.commits.is_empty() {
            State::Unmerged
        } else if self.evidence().is_empty() {
            State::NoDiff
        } else {
            State::HasWork
        }
    }

    /// What there is, as in `["2 commits", "1 stash"]`.
    pub fn evidence(&self) -> Vec<String> {
        let counted = [
            (self.commits.len(), "commit"),
            (self.files.edits(), "uncommitted file"),
            (self.stashes, "stash"),
        ];
        let mut evidence: Vec<_> =
            counted.into_iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(n, noun)).collect();
        evidence.extend((self.staged && self.files.edits() == 0).then(|| "staged changes".to_owned()));
        evidence.extend(self.operation.map(|operation| format!("{operation} in progress")));
        for (paths, what) in
            [(&self.files.nested, "a nested repository at"), (&self.files.opaque, "unreadable files at")]
        {
            evidence.extend((!paths.is_empty()).then(|| format!("{what} {}", some_of(paths))));
        }
        evidence.extend(self.unreadable.clone());
        evidence
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoDiff => "no-diff",
            Self::HasWork => "has work",
            Self::Unmerged => "unmerged",
            Self::Unreadable => "unreadable",
        })
    }
}

impl From<State> for String {
    fn from(state: State) -> Self {
        state.to_string()
    }
}
