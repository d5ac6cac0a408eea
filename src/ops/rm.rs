//! `rm`: a plan that says what would be lost, and its execution.

use anyhow::{Context, Result, bail};
use gix::bstr::BString;

use super::{Condition, Seen, UndoEntry, destroy, survey};
use crate::Problem;
use crate::sandbox::Instance;
use crate::store::{Node, NodeId, Space, Store};
use crate::worktree::{State, Worktree};

/// The losses that a user has agreed to, or that a plan needs agreed to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Consent {
    /// Stop live boxes and delete held files.
    pub yes: bool,
    /// Discard work.
    pub force: bool,
}

pub struct Removal {
    /// Each node comes before those that stand on it.
    pub nodes: Vec<Doomed>,
    targets: Vec<NodeId>,
    with_volumes: bool,
}

pub struct Doomed {
    pub seen: Seen,
    /// Also true of a box whose record is unreadable.
    pub live: bool,
    /// Its own volume holds files, and is kept.
    pub keeps_volume: bool,
    /// The node remains: to own that volume, or as the parent of one that does.
    pub stays: bool,
    /// The ignored files that are too large for its rescue.
    pub lost_files: Vec<BString>,
}

impl Removal {
    /// Plans to remove `targets` and all that stands on them.
    pub fn plan(store: &Store, targets: &[NodeId], with_volumes: bool) -> Result<Self> {
        let all = store.all_nodes()?;
        let mut chosen: Vec<Node> = Vec::new();
        let is_top = |node: &&Node| {
            let above =
                std::iter::successors(Some(*node), |node| all.iter().find(|parent| node.stands_on(parent)));
            targets.contains(&node.id) && !above.skip(1).take(2).any(|parent| targets.contains(&parent.id))
        };
        all.iter().filter(is_top).for_each(|node| gather(node, &all, &mut chosen));
        chosen.iter().try_for_each(|node| check_removable(store, node))?;

        let seen = survey(store, &chosen);
        let doom = |seen: Seen| Doomed {
            live: Instance::of(&seen.node).is_live(),
            keeps_volume: seen.spaces.volume && !with_volumes,
            stays: false,
            lost_files: Worktree::of(store, &seen.node)
                .zip(seen.work())
                .map_or(Vec::new(), |(worktree, work)| worktree.ignored(work).lost),
            seen,
        };
        let mut nodes: Vec<_> = seen.into_iter().map(doom).collect();
        for index in (0..nodes.len()).rev() {
            let carries =
                nodes.iter().any(|other| other.stays && other.seen.node.stands_on(&nodes[index].seen.node));
            nodes[index].stays = nodes[index].keeps_volume || carries;
        }
        Ok(Self { nodes, targets: targets.to_vec(), with_volumes })
    }

    /// Plans to remove those of `worktrees` that are no-diff, and whose boxes are gone and hold no files.
    pub fn of_clean(store: &Store, worktrees: &[NodeId]) -> Result<Self> {
        let mut all = store.nodes()?;
        all.retain(|node| {
            worktrees.contains(&node.id)
                || node.parent.as_ref().is_some_and(|parent| worktrees.contains(parent))
        });
        let all = survey(store, &all);
        let is_spent =
            |seen: &Seen| seen.condition == Condition::Gone && !seen.spaces.held && !seen.spaces.volume;
        let is_clean = |seen: &&Seen| {
            seen.work().is_some_and(|work| work.state() == State::NoDiff)
                && check_removable(store, &seen.node).is_ok()
                && !seen.spaces.volume
                && !seen.node.holds_files_beside_its_place()
                && all.iter().filter(|other| other.node.stands_on(&seen.node)).all(is_spent)
        };
        Self::plan(
            store,
            &all.iter().filter(is_clean).map(|seen| seen.node.id.clone()).collect::<Vec<_>>(),
            false,
        )
    }

    /// Whether `undo` can bring back all that this takes.
    pub fn is_reversible(&self) -> bool {
        self.nodes.iter().all(|doomed| doomed.lost_files.is_empty())
    }

    pub fn needs(&self) -> Consent {
        Consent {
            yes: self.nodes.iter().any(|doomed| doomed.live || doomed.seen.spaces.held),
            force: self.nodes.iter().any(Doomed::loses_work),
        }
    }

    pub fn live_boxes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|doomed| doomed.live).map(|doomed| &doomed.seen.node)
    }

    /// Stops the live boxes, and removes nothing. Their nodes stay.
    pub fn stop(&self, store: &Store) -> Result<()> {
        for node in self.live_boxes() {
            // The keeper needs this lock to retire the node, so the record can wait until the box has
            // ended and given its disk space back.
            let (lock, instance) = (store.lock_project(&node.project)?, Instance::of(node));
            instance.kill()?;
            let cleared = instance.clear();
            // On a disk that is still full, a node with nothing in it goes, and that loses nothing.
            let _ = store.node(&node.id).map(|mut node| node.update_box(|record| record.lasting = true));
            drop(lock);
            instance.stop()?;
            cleared.or_else(|_| instance.clear())?;
        }
        Ok(())
    }

    /// Stops the boxes, looks again, and removes what is then there if `consent` still covers it.
    /// Returns the plan that ran.
    pub fn execute(&self, store: &Store, consent: Consent) -> Result<Self> {
        self.execute_as_part_of(store, consent, None)
    }

    /// The same, with the rescues in the entry of a larger command.
    pub(super) fn execute_as_part_of(
        &self,
        store: &Store,
        consent: Consent,
        whole: Option<&UndoEntry>,
    ) -> Result<Self> {
        if !consent.covers(self.needs()) {
            bail!("rm has no consent for what it would take");
        }
        self.stop(store)?;
        let mut projects: Vec<_> = self.nodes.iter().map(|doomed| &doomed.seen.node.project).collect();
        projects.sort();
        projects.dedup();
        let _locks =
            projects.iter().map(|project| store.lock_project(project)).collect::<Result<Vec<_>>>()?;

        let now = Self::plan(store, &self.targets, self.with_volumes)?;
        let was_shown =
            |doomed: &Doomed| self.nodes.iter().any(|shown| shown.seen.node.id == doomed.seen.node.id);
        if !consent.covers(now.needs()) || now.nodes.iter().any(|doomed| doomed.live || !was_shown(doomed)) {
            bail!(
                Problem::new("there is more to lose now than when rm looked, so nothing was removed")
                    .hint("run it again to see what is there")
            );
        }
        for doomed in now.nodes.iter().filter(|doomed| !doomed.keeps_checkout()) {
            let checked = Worktree::of(store, &doomed.seen.node).map(|worktree| worktree.check_refs_can_go());
            checked.transpose().context("nothing was removed")?;
        }
        for project in &projects {
            let own = UndoEntry::new(store, project, "rm")?;
            for doomed in now
                .nodes
                .iter()
                .filter(|doomed| doomed.seen.node.project == **project && !doomed.keeps_checkout())
            {
                if let Some((worktree, work)) = Worktree::of(store, &doomed.seen.node).zip(doomed.seen.work())
                {
                    whole.unwrap_or(&own).prepare_rescue(&worktree, work)?;
                }
            }
        }
        for doomed in now.nodes.iter().rev() {
            let node = &doomed.seen.node;
            Instance::of(node).clear()?;
            // Volumes are kept either everywhere or nowhere, so one that stays loses no files.
            let spaces = if doomed.stays { &[Space::Held, Space::Tmp][..] } else { &Space::ALL };
            destroy::remove(store, node, spaces)?;
        }
        projects.iter().try_for_each(|project| UndoEntry::expire(store, project).map(drop))?;
        Ok(now)
    }
}

impl Consent {
    pub fn covers(self, needed: Self) -> bool {
        (self.yes || !needed.yes) && (self.force || !needed.force)
    }
}

impl Doomed {
    pub fn loses_work(&self) -> bool {
        match &self.seen.condition {
            Condition::Worktree(work) => work.state() != State::NoDiff && !self.keeps_checkout(),
            Condition::Unreadable(_) => true,
            Condition::Plain | Condition::Live | Condition::Gone => false,
        }
    }

    /// A checkout in a volume lasts as long as that does.
    pub fn keeps_checkout(&self) -> bool {
        self.keeps_volume && self.seen.node.place().is_some_and(|place| place.space == Space::Volume)
    }
}

fn gather(node: &Node, all: &[Node], chosen: &mut Vec<Node>) {
    if !chosen.iter().any(|other| other.id == node.id) {
        chosen.push(node.clone());
        all.iter().filter(|child| child.stands_on(node)).for_each(|child| gather(child, all, chosen));
    }
}

fn check_removable(store: &Store, node: &Node) -> Result<()> {
    if store.is_pending(&node.id) {
        bail!(
            Problem::new(format!("another command is busy with `{}`", node.handle()))
                .hint("try again when it is done")
        );
    }
    let Some(worktree) = Worktree::of(store, node) else { return Ok(()) };
    if worktree.moved_to().is_some() {
        // A rescue could not have its files, and they would be left with no repository.
        worktree
            .check_checkout_is_in_place()
            .with_context(|| format!("cannot remove `{}`", node.handle()))?;
    }
    if let Some(reason) = worktree.lock_reason()? {
        let reason = if reason.is_empty() { reason } else { format!(": {reason}") };
        bail!(
            Problem::new(format!("the worktree `{}` is locked{reason}", node.handle()))
                .hint(format!("`git worktree unlock \"$(git dabs cd {})\"` unlocks it", node.handle()))
        );
    }
    Ok(())
}
