//! `reconcile`: a merge queue. A plan is worked out in memory, and then each base moves once.

mod candidate;
mod check;
mod land;
mod queue;

use std::path::PathBuf;

use anyhow::Result;
use gix::bstr::BString;
use serde::Serialize;

pub use check::{Check, Reporter};
pub use queue::Queue;

use self::candidate::Offer;
use super::Context;
use crate::recipe::egress::Rule;
use crate::recipe::{Egress, Strategy};
use crate::store::{Action, Entry, Lock, Node};

#[derive(Default)]
pub struct Options {
    /// Handles. With none, all of the project's worktrees whose command has ended.
    pub worktrees: Vec<String>,
    pub onto: Option<String>,
    pub unreviewed: bool,
    /// These two override the base's `dabs.yaml`.
    pub strategy: Option<Strategy>,
    pub check: Option<String>,
    /// The network of the check's box, in place of its recipe's, and more hosts for it to reach.
    pub egress: Option<Egress>,
    pub allow: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Landed,
    NoDiff,
    Running,
    Unreviewed,
    Conflict,
    CheckFailed,
    Blocked,
}

/// One worktree. Until the plan has run, its outcome is a prediction.
pub struct Item {
    pub node: Node,
    /// Where it lands, as a user would write it.
    pub base: String,
    pub outcome: Outcome,
    /// What stopped it, in words.
    pub why: Option<String>,
    pub paths: Vec<BString>,
    /// The worktrees that it clashes with.
    pub with: Vec<Node>,
    /// What it holds that never lands.
    pub asides: Vec<String>,
    /// How many commits of its own base it brings along to another.
    pub riders: usize,
    /// Its conflict is one that was committed unresolved.
    pub has_markers: bool,
    /// Its ignored files that are too large for `undo` to bring back.
    pub ignored: Vec<BString>,
    /// The output of the check that it failed.
    pub log: Option<PathBuf>,
    pub removed: bool,
    offer: Option<Offer>,
}

impl Item {
    fn stop(&mut self, outcome: Outcome, why: impl Into<String>) {
        (self.outcome, self.why) = (outcome, Some(why.into()));
    }

    pub fn is_failure(&self) -> bool {
        !matches!(self.outcome, Outcome::Landed | Outcome::NoDiff | Outcome::Running)
    }

    pub fn moves_submodule(&self) -> bool {
        let mut changes = self.offer.iter().flat_map(|offer| &offer.changes);
        changes.any(|change| matches!(change.new, Some((gix::objs::tree::EntryKind::Commit, _))))
    }

    pub fn has_uncommitted_work(&self) -> bool {
        self.offer.as_ref().is_some_and(|offer| offer.is_uncommitted)
    }
}

pub struct Plan {
    /// One for each base, with its worktrees in the order in which they land.
    pub queues: Vec<Queue>,
    /// The worktrees that get into no queue.
    pub others: Vec<Item>,
}

/// Held from before the plan until it has run, so that one command at a time moves a project's bases.
pub fn take_turn(cx: &Context) -> Result<Lock> {
    let turn = Lock::wait(&cx.store.folder("locks")?.join(format!("{}.reconcile", cx.project_id)))?;
    let failure = super::recover(&cx.store).into_iter().next();
    let is_ours =
        |entry: &Entry| matches!(&entry.action, Action::Move { project, .. } if *project == cx.project_id);
    match failure {
        Some(error) if cx.store.abandoned()?.iter().any(is_ours) => Err(error),
        _ => Ok(turn),
    }
}

impl Plan {
    /// With `keep`, the snapshots go into the repository, and the plan can be run.
    pub fn new(cx: &Context, options: &Options, keep: bool) -> Result<Self> {
        let repos = if keep { crate::worktree::Repos::default() } else { crate::worktree::Repos::scratch() };
        let (mut queues, mut others) = (Vec::<Queue>::new(), Vec::new());
        for item in candidate::gather(cx, options, &repos)? {
            let Some(offer) = item.offer.as_ref().filter(|_| item.outcome == Outcome::Landed) else {
                others.push(item);
                continue;
            };
            match queues
                .iter_mut()
                .find(|queue| queue.git_dir == offer.git_dir && queue.base.name == offer.base.name)
            {
                Some(queue) => queue.items.push(item),
                None => queues.push(Queue::new(cx, options, &*repos.open(&offer.git_dir)?, item)?),
            }
        }
        for queue in &mut queues {
            queue.arrange(&*repos.open(&queue.git_dir)?)?;
        }
        Ok(Self { queues, others })
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.queues.iter().flat_map(|queue| &queue.items).chain(&self.others)
    }

    pub fn lands_any(&self) -> bool {
        self.items().any(|item| item.outcome == Outcome::Landed)
    }
}
