//! Looking into one worktree, for `diff` and `review`. A removed one can be looked into as well.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use gix::bstr::{BStr, BString};

use super::{Context, UndoEntry};
use crate::store::{Handles, Node};
use crate::worktree::content::Change;
use crate::worktree::review::{Ledger, Patch, Review};
use crate::worktree::{Proposal, Repos, Rescue, Worktree};

pub struct Inspection<'a> {
    pub node: &'a Node,
    pub proposal: Proposal<'a>,
    pub ledger: Ledger,
    /// What it holds that is in no diff.
    pub asides: Vec<String>,
    subject: Subject<'a>,
}

enum Subject<'a> {
    Live(&'a Worktree<'a>),
    Removed(&'a Rescue),
}

impl Inspection<'_> {
    /// Records the mark for what `review` showed.
    pub fn approve(&self, cx: &Context, review: &Review) -> Result<()> {
        let repo = self.proposal.repo;
        match self.subject {
            Subject::Live(worktree) => worktree.keep_shown(review)?,
            Subject::Removed(rescue) => rescue.keep(&cx.store, repo, review.holder(repo)?)?,
        }
        let _lock = cx.store.lock_reviews(&self.node.project)?;
        self.ledger.approve(review)
    }

    pub fn revoke(&self, cx: &Context) -> Result<()> {
        let _lock = cx.store.lock_reviews(&self.node.project)?;
        self.ledger.revoke()
    }
}

/// Each of these takes in what a submodule among `changes` has changed inside.
impl Inspection<'_> {
    pub fn patch(&self, changes: &[Change], form: Patch) -> Result<Vec<u8>> {
        let mut text = self.proposal.repo.patch(changes, form)?;
        self.in_submodules(changes, |path, inner| {
            let moved = |change: Change| Change { path: joined(path, &change.path), ..change };
            inner
                .repo
                .patch(&inner.whole_change().into_iter().map(moved).collect::<Vec<_>>(), form)
                .map(|patch| text.extend(patch))
        })?;
        Ok(text)
    }

    /// Where each line of commits is, how many it has, and their messages.
    pub fn commits(&self, changes: &[Change]) -> Result<Vec<(String, usize, Vec<u8>)>> {
        let line = |place: String, proposal: &Proposal<'_>| {
            let commits = &proposal.divergence.commits;
            anyhow::Ok((place, commits.len(), proposal.repo.describe(commits)?))
        };
        let mut lines = vec![line(self.node.handle().into(), &self.proposal)?];
        self.in_submodules(changes, |path, inner| {
            line(format!("the submodule {path}"), inner).map(|line| lines.push(line))
        })?;
        lines.retain(|(_, count, _)| *count > 0);
        Ok(lines)
    }

    /// Each reason for a second look, with its paths.
    pub fn callouts(&self, changes: &[Change]) -> Result<BTreeMap<&'static str, Vec<BString>>> {
        let mut found = self.proposal.callouts(changes)?;
        self.in_submodules(changes, |path, inner| {
            for (reason, paths) in inner.callouts(&inner.whole_change())? {
                found.entry(reason).or_default().extend(paths.iter().map(|inner| joined(path, inner)));
            }
            Ok(())
        })?;
        Ok(found)
    }

    fn in_submodules(
        &self,
        changes: &[Change],
        mut look: impl FnMut(&BStr, &Proposal<'_>) -> Result<()>,
    ) -> Result<()> {
        match self.subject {
            Subject::Live(worktree) => worktree.visit_submodules(changes, &mut look),
            Subject::Removed(_) => Ok(()),
        }
    }
}

fn joined(folder: &BStr, path: &BString) -> BString {
    [folder, &b"/"[..], path].concat().into()
}

/// Hands `look` the worktree that `handle` names. New objects go where `repos` says.
pub fn inspect<T>(
    cx: &Context,
    handles: &Handles,
    handle: &str,
    repos: &Repos,
    look: impl FnOnce(&Inspection<'_>) -> Result<T>,
) -> Result<T> {
    let live = handles.worktree(handle);
    let is_exact = |node: &Node| node.id.as_str() == handle || node.name.as_deref() == Some(handle);
    if !live.as_ref().is_ok_and(|node| is_exact(node)) {
        let entries = UndoEntry::list(&cx.store, &cx.project_id)?;
        if let Some(rescue) =
            entries.iter().flat_map(|entry| &entry.rescues).find(|rescue| is_exact(&rescue.node))
        {
            let (repo, mut ledger) = (rescue.open()?, rescue.ledger()?);
            ledger.keep_what_is_in(&repo);
            let proposal = rescue.proposal(&repo)?;
            return look(&Inspection {
                node: &rescue.node,
                proposal,
                ledger,
                asides: Vec::new(),
                subject: Subject::Removed(rescue),
            });
        }
    }
    inspect_node(cx, live?, repos, look)
}

pub fn inspect_node<T>(
    cx: &Context,
    node: &Node,
    repos: &Repos,
    look: impl FnOnce(&Inspection<'_>) -> Result<T>,
) -> Result<T> {
    let worktree = repos.worktree(&cx.store, node).context("it is no worktree")?;
    let (ledger, work) = worktree.ledger_and_work()?;
    look(&Inspection {
        node,
        proposal: worktree.proposal(&work)?,
        ledger,
        asides: work.asides(),
        subject: Subject::Live(&worktree),
    })
}
