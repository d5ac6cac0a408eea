//! A project's worktrees at a glance.

use anyhow::Result;
use gix::bstr::BString;

use super::Context;
use super::survey::in_parallel;
use crate::sandbox::{Instance, Progress};
use crate::store::{Kind, Node};
use crate::worktree::review::Mark;
use crate::worktree::{Repos, State, Work, Worktree, git};

pub struct Status {
    pub node: Node,
    pub work: Work,
    /// Absent if the worktree cannot be read.
    pub measures: Option<Measures>,
    /// Oldest first.
    pub boxes: Vec<BoxStatus>,
}

impl Status {
    pub fn awaits_review(&self) -> bool {
        self.measures.as_ref().is_none_or(|measures| measures.files > 0 && measures.mark != Mark::Current)
    }
}

pub struct Measures {
    pub mark: Mark,
    /// Of what the base lacks.
    pub files: usize,
    pub added: u32,
    pub removed: u32,
    pub ahead: usize,
    pub behind: usize,
    pub conflicts: Vec<BString>,
}

pub struct BoxStatus {
    pub node: Node,
    pub live: bool,
    pub command: Option<Progress>,
}

impl BoxStatus {
    pub fn on(place: &Node, nodes: &[Node]) -> Vec<Self> {
        let status = |node: &Node| Self {
            live: Instance::of(node).is_live(),
            command: Instance::of(node).detached(),
            node: node.clone(),
        };
        nodes.iter().filter(|node| node.stands_on(place)).map(status).collect()
    }

    /// Whether anything is at work in it: the command that it was booted for, or one from `exec`.
    pub fn is_running(&self) -> bool {
        let instance = Instance::of(&self.node);
        // Git tidies up in the background for a moment after each commit.
        let stays_busy = || {
            (0..10).all(|round| {
                std::thread::sleep(std::time::Duration::from_millis(if round == 0 { 0 } else { 20 }));
                instance.is_busy()
            })
        };
        self.command == Some(Progress::Running) || instance.has_foreground() || stays_busy()
    }
}

/// This project's worktrees, oldest first, and the nodes that may be one but cannot be read.
pub fn status(cx: &Context, repos: fn() -> Repos) -> Result<(Vec<Status>, Vec<Node>)> {
    let nodes = cx.store.nodes()?;
    let ours: Vec<_> =
        nodes.iter().filter(|node| node.project == cx.project_id && node.as_worktree().is_some()).collect();
    let statuses = in_parallel(&ours, repos, |repos, node| {
        let worktree = repos.worktree(&cx.store, node)?;
        let mut work = worktree.glance();
        let measures = git::retrying(|| measure(&worktree, &work))
            .map_err(|error| work.unreadable.get_or_insert(worktree.explain(&error)))
            .ok();
        Some(Status { node: (*node).clone(), work, measures, boxes: BoxStatus::on(node, &nodes) })
    });
    let may_be_ours =
        |node: &&Node| matches!(node.kind, Kind::Unreadable(_)) && node.id.label() == cx.project_id.label();
    Ok((statuses.into_iter().flatten().collect(), nodes.iter().filter(may_be_ours).cloned().collect()))
}

fn measure(worktree: &Worktree<'_>, work: &Work) -> Result<Measures> {
    let proposal = worktree.proposal(work)?;
    let lacking = proposal.lacking()?;
    let (mut added, mut removed) = (0, 0);
    for change in &lacking {
        let lines = proposal.repo.lines_changed(change)?.unwrap_or_default();
        (added, removed) = (added + lines.0, removed + lines.1);
    }
    Ok(Measures {
        mark: proposal.mark(&worktree.ledger()?)?,
        files: lacking.len(),
        added,
        removed,
        ahead: proposal.divergence.commits.len(),
        behind: proposal.divergence.behind()?,
        conflicts: if work.state() == State::NoDiff || lacking.is_empty() {
            Vec::new()
        } else {
            [proposal.conflicts()?, proposal.conflict_markers(&lacking)?].concat()
        },
    })
}
