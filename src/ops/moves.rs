//! Moving a base as part of an undo entry, forward or back, so that a crash leaves it at one end.

use anyhow::{Context as _, Result, bail};
use gix::ObjectId;
use serde::{Deserialize, Serialize};

use super::{Context, UndoEntry};
use crate::Problem;
use crate::store::{Action, Node, NodeId, Store};
use crate::worktree::review::{Review, Waiver};
use crate::worktree::{Obstacle, Repo, Rescue, Shift, Worktree, git};

#[derive(Serialize, Deserialize)]
pub struct Move {
    pub shift: Shift,
    pub landed: Vec<Adoption>,
    /// Otherwise it is under way.
    pub done: bool,
}

/// A worktree that lands in a move. Its branch goes from `head` to `tip`, which has its snapshot.
#[derive(Serialize, Deserialize)]
pub struct Adoption {
    pub worktree: NodeId,
    pub name: String,
    #[serde(with = "git::as_hex")]
    pub head: ObjectId,
    #[serde(with = "git::as_hex")]
    pub tip: ObjectId,
    pub waiver: Option<Waiver>,
}

impl UndoEntry {
    /// Makes the move, unless something is in its way. `waived` is what lands with no review.
    pub(super) fn make_move(
        &mut self,
        cx: &Context,
        mut planned: Move,
        waived: &[(&Node, &Review)],
    ) -> Result<Option<Obstacle>> {
        let (repo, shift) = (Repo::open(&planned.shift.git_dir)?, planned.shift.clone());
        for (node, review) in waived {
            let adoption = planned.landed.iter_mut().filter(|adoption| adoption.worktree == node.id);
            for adoption in adoption {
                let worktree = Worktree::of(&cx.store, node).context("it is no worktree")?;
                worktree.keep_shown(review)?;
                adoption.waiver = Some(worktree.ledger()?.waiver(review));
            }
        }
        if let Some(obstacle) = shift.obstacle(&repo)? {
            return Ok(Some(obstacle));
        }
        self.moves.push(planned);
        self.journaled(cx, &repo, false).map(|()| None)
    }

    /// Fails if any base cannot go back, and says how to revert instead.
    pub fn check_reversible(&self) -> Result<()> {
        for shift in self.shifts_to_reverse()? {
            let repo = Repo::open(&shift.git_dir)?;
            if !repo.has_object(shift.to) {
                bail!("nothing was undone: {} no longer has what landed", shift.short_name());
            }
            let pushed = shift
                .is_pushed(&repo)?
                .then(|| Obstacle::new(format!("{} has been pushed", shift.short_name())));
            if let Some(obstacle) = pushed.or(shift.reversed().obstacle(&repo)?) {
                let revert = format!(
                    "on {}, `{}` takes the work out with new commits",
                    shift.short_name(),
                    shift.how_to_revert(&repo)?
                );
                bail!(Problem::new(format!("nothing was undone: {obstacle}")).hint(revert));
            }
        }
        Ok(())
    }

    pub(super) fn reverse_moves(&mut self, cx: &Context) -> Result<()> {
        self.check_reversible()?;
        while let Some(last) = self.moves.last() {
            let repo = Repo::open(&last.shift.git_dir)?;
            if self.is_moot(&repo, &last.shift)? {
                self.conclude(&cx.store, true, true)?;
            } else {
                self.journaled(cx, &repo, true)?;
            }
        }
        Ok(())
    }

    /// Whether the user has since rewritten the landing out of the base. Then there is no move to take
    /// back, and the removed worktrees may have the only copy of the work.
    fn is_moot(&self, repo: &Repo, shift: &Shift) -> Result<bool> {
        Ok(!self.rescues.is_empty() && !shift.still_stands(repo)?)
    }

    /// The moves that undoing the entry takes back.
    pub fn shifts_to_reverse(&self) -> Result<Vec<&Shift>> {
        let mut shifts = Vec::new();
        for Move { shift, .. } in &self.moves {
            shifts.extend((!self.is_moot(&Repo::open(&shift.git_dir)?, shift)?).then_some(shift));
        }
        Ok(shifts)
    }

    /// Runs the last move, or its reverse.
    fn journaled(&mut self, cx: &Context, repo: &Repo, backward: bool) -> Result<()> {
        let Some(shift) = self.last_shift(backward) else { return Ok(()) };
        let action = Action::Move {
            project: cx.project_id.clone(),
            entry: self.id.clone(),
            branch: shift.branch.clone(),
            backward,
        };
        let journal = cx.store.journal(&NodeId::random("move")?, action)?;
        let ran = self.save().and_then(|()| shift.run(repo, if backward { "undo" } else { "reconcile" }));
        let stands = ran.is_ok() || shift.finish(repo)?;
        self.conclude(&cx.store, stands, backward)?;
        journal.close()?;
        if stands { Ok(()) } else { ran }
    }

    /// Ends the move of `branch` that a command has left when it died.
    pub(super) fn recover_move(&mut self, store: &Store, branch: &str, backward: bool) -> Result<()> {
        let is_open = |last: &Move| last.shift.branch == branch && last.done == backward;
        let Some(shift) = self.last_shift(backward).filter(|_| self.moves.last().is_some_and(is_open)) else {
            return Ok(());
        };
        let stands = shift.finish(&Repo::open(&shift.git_dir)?)?;
        self.conclude(store, stands, backward)
    }

    fn last_shift(&self, backward: bool) -> Option<Shift> {
        self.moves.last().map(|last| if backward { last.shift.reversed() } else { last.shift.clone() })
    }

    /// Brings the worktrees and this entry in line with where the last move's base now is.
    fn conclude(&mut self, store: &Store, stands: bool, backward: bool) -> Result<()> {
        let is_landed = stands != backward;
        for adoption in self.moves.last().iter().flat_map(|last| &last.landed).filter(|_| stands) {
            let node = store.node(&adoption.worktree).filter(|node| node.as_worktree().is_some());
            let rescue = self.rescues.iter().find(|rescue| rescue.node.id == adoption.worktree);
            let worktree = node.as_ref().and_then(|node| Worktree::of(store, node));
            if let Some(worktree) = worktree.as_ref().filter(|_| is_landed) {
                // The work has landed either way. Without this, its files just stay uncommitted there.
                let _ = worktree.adopt(adoption.head, adoption.tip);
            }
            let ledger = || worktree.as_ref().map(Worktree::ledger).or(rescue.map(Rescue::ledger));
            if let Some(waiver) = &adoption.waiver
                && let Some(ledger) = ledger()
            {
                waiver.set(&ledger?, is_landed)?;
            }
        }
        match self.moves.last_mut() {
            Some(last) if is_landed => last.done = true,
            _ => drop(self.moves.pop()),
        }
        self.save()
    }
}
