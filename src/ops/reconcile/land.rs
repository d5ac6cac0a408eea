//! Running a plan: making the commits, checking them, and moving the bases.

use anyhow::{Context as _, Result, ensure};
use gix::ObjectId;

use super::{Check, Options, Outcome, Plan, Queue, Reporter};
use crate::ops::moves::{Adoption, Move};
use crate::ops::{Chosen, Consent, Context, Removal, Trusted, UndoEntry};
use crate::worktree::{Landing, Repo, Shift, Worktree};

/// The base's commit after one more item has landed.
#[derive(Clone, Copy)]
struct Link {
    item: usize,
    commit: ObjectId,
}

impl Plan {
    /// Lands what the plan says, and corrects its outcomes. `trust` is asked about each check's
    /// recipe before anything moves. With `remove`, worktrees that are left with nothing go.
    pub fn run(
        &mut self,
        cx: &Context,
        options: &Options,
        remove: bool,
        trust: impl for<'a> Fn(Chosen<'a>) -> Result<Trusted<'a>>,
        reporter: Reporter,
    ) -> Result<()> {
        let mut moves = Vec::new();
        for queue in &mut self.queues {
            let repo = Repo::open(&queue.git_dir)?;
            let registry = queue.registry.clone();
            let recipe = || trust(Queue::check_recipe(cx, &registry)?);
            let check = queue
                .check
                .clone()
                .map(|line| anyhow::Ok(Check { recipe: recipe()?, line, options }))
                .transpose()?;
            let mut run = Run {
                cx,
                repo: &repo,
                tips: queue.commit_snapshots(&repo)?,
                queue,
                reporter,
                chain: Vec::new(),
            };
            run.extend(0)?;
            check.map(|check| run.weed_out(&check)).transpose()?;
            moves.push(run.into_move());
        }

        let reviews = cx.store.lock_reviews(&cx.project_id)?;
        for item in self.items().filter(|item| item.outcome == Outcome::Landed) {
            let Some(offer) = item.offer.as_ref().filter(|offer| offer.waived.is_none()) else { continue };
            let now = Worktree::of(&cx.store, &item.node).context("it is no worktree")?.ledger();
            ensure!(
                now.is_ok_and(|now| now.has_mark_of(&offer.ledger)),
                "nothing has landed: `{}` has lost its review meanwhile",
                item.node.handle()
            );
        }
        let mut entry = UndoEntry::new(&cx.store, &cx.project_id, "reconcile")?;
        for (queue, planned) in self.queues.iter_mut().zip(moves) {
            let Some(planned) = planned else { continue };
            let landing = || queue.items.iter().filter(|item| item.outcome == Outcome::Landed);
            let waived: Vec<_> = landing()
                .filter_map(|item| Some((&item.node, item.offer.as_ref()?.waived.as_ref()?)))
                .collect();
            let to = planned.shift.to;
            match entry.make_move(cx, planned, &waived)? {
                None => queue.moved_to = Some(to),
                Some(obstacle) => {
                    for item in queue.items.iter_mut().filter(|item| item.outcome == Outcome::Landed) {
                        item.stop(Outcome::Blocked, &obstacle.why);
                        item.paths.clone_from(&obstacle.paths);
                    }
                }
            }
        }
        drop(reviews);
        if remove { self.remove_landed(cx, &entry) } else { Ok(()) }
    }

    /// Whether its commits are signed, which may ask for a passphrase.
    pub fn signs(&self) -> bool {
        self.queues.iter().any(|queue| Repo::open(&queue.git_dir).is_ok_and(|repo| repo.signs()))
    }

    fn remove_landed(&mut self, cx: &Context, entry: &UndoEntry) -> Result<()> {
        let landed: Vec<_> = self
            .items()
            .filter(|item| item.outcome == Outcome::Landed)
            .map(|item| item.node.id.clone())
            .collect();
        let removal = Removal::of_clean(&cx.store, &landed)?;
        let done = removal.execute_as_part_of(&cx.store, Consent { yes: true, force: false }, Some(entry))?;
        for item in self.queues.iter_mut().flat_map(|queue| &mut queue.items) {
            item.removed = done.nodes.iter().any(|doomed| doomed.seen.node.id == item.node.id);
        }
        Ok(())
    }
}

impl Queue {
    /// Each item's last commit: its head, or a new one with what was never committed.
    fn commit_snapshots(&self, repo: &Repo) -> Result<Vec<ObjectId>> {
        let tip = |item: &super::Item| {
            let offer = item.offer.as_ref().context("it offers nothing")?;
            if item.outcome != Outcome::Landed || !offer.is_uncommitted {
                return Ok(offer.head);
            }
            repo.commit_tree(
                offer.snapshot,
                &[offer.head],
                format!("Uncommitted work in {}\n", item.node.handle()).as_bytes(),
                None,
            )
        };
        self.items.iter().map(tip).collect()
    }
}

struct Run<'a> {
    cx: &'a Context,
    repo: &'a Repo,
    queue: &'a mut Queue,
    reporter: Reporter,
    tips: Vec<ObjectId>,
    chain: Vec<Link>,
}

impl Run<'_> {
    /// The commit with the first `length` links.
    fn commit(&self, length: usize) -> ObjectId {
        self.chain[..length].last().map_or(self.queue.base.tip, |link| link.commit)
    }

    /// Adds the items from `first` on to the chain.
    fn extend(&mut self, first: usize) -> Result<()> {
        for item in first..self.queue.items.len() {
            let onto = self.commit(self.chain.len());
            if let Some(tree) = self.queue.step(self.repo, item, self.repo.tree_of(onto)?)? {
                self.chain.push(Link { item, commit: self.land(item, onto, tree)? });
            }
        }
        Ok(())
    }

    fn land(&self, item: usize, onto: ObjectId, tree: ObjectId) -> Result<ObjectId> {
        let branch = self.queue.items[item].node.as_worktree().map_or("", |record| &record.branch);
        let dropped = self.queue.items[item].offer.as_ref().map_or(&[][..], |offer| &offer.dropped);
        self.repo.land(
            &Landing {
                tip: self.tips[item],
                branch,
                onto,
                base: self.queue.base.short_name(),
                tree,
                dropped,
            },
            self.queue.strategy,
        )
    }

    /// Drops links until the end of the chain has passed the check. Each is found by bisection.
    fn weed_out(&mut self, check: &Check<'_>) -> Result<()> {
        let mut good = None;
        while good.unwrap_or(0) < self.chain.len() && !self.passes(check, self.chain.len())? {
            let mut bad = self.chain.len();
            let mut known = match good {
                Some(good) => good,
                None if self.passes(check, 0)? => 0,
                None => return self.fail_with_base(),
            };
            while bad - known > 1 {
                let middle = known.midpoint(bad);
                *(if self.passes(check, middle)? { &mut known } else { &mut bad }) = middle;
            }
            let culprit = self.chain[known].item;
            self.chain.truncate(known);
            self.blame(check, culprit)?;
            self.extend(culprit + 1)?;
            good = Some(known);
        }
        Ok(())
    }

    fn passes(&self, check: &Check<'_>, length: usize) -> Result<bool> {
        let nodes: Vec<_> =
            self.chain[..length].iter().map(|link| &self.queue.items[link.item].node).collect();
        (self.reporter.starting)(self.queue.base.short_name(), &nodes);
        let log = self.log(nodes.last().map_or("base", |node| node.id.as_str()));
        check.passes(self.cx, self.queue, self.commit(length), &log, self.reporter)
    }

    fn log(&self, name: &str) -> std::path::PathBuf {
        self.cx.store.node_dir(&self.cx.project_id).join("checks").join(format!("{name}.log"))
    }

    /// The check fails with `culprit` on top of the chain. That may be its fault alone, or not.
    fn blame(&mut self, check: &Check<'_>, culprit: usize) -> Result<()> {
        let (item, base) = (&self.queue.items[culprit], &self.queue.base);
        let alone = item
            .offer
            .as_ref()
            .filter(|_| !self.chain.is_empty())
            .map(|offer| offer.merge(self.repo, self.repo.tree_of(base.tip)?));
        let mut with = Vec::new();
        if let Some(Ok(tree)) = alone.transpose()? {
            (self.reporter.starting)(base.short_name(), &[&item.node]);
            if check.passes(
                self.cx,
                self.queue,
                self.land(culprit, base.tip, tree)?,
                &self.log("alone"),
                self.reporter,
            )? {
                with = self.chain.iter().map(|link| self.queue.items[link.item].node.clone()).collect();
            }
        }
        let names: Vec<_> = with.iter().map(|node| node.handle()).collect();
        let why = match names.is_empty() {
            true => "it fails the check".to_owned(),
            false => format!(
                "it passes the check alone, and fails it together with {}",
                crate::text::some_of(&names)
            ),
        };
        let log = self.log(item.node.id.as_str());
        let item = &mut self.queue.items[culprit];
        item.stop(Outcome::CheckFailed, why);
        (item.with, item.log) = (with, Some(log));
        Ok(())
    }

    fn fail_with_base(&mut self) -> Result<()> {
        let (why, log) =
            (format!("{} fails the check by itself", self.queue.base.short_name()), self.log("base"));
        for link in self.chain.drain(..) {
            self.queue.items[link.item].stop(Outcome::CheckFailed, &why);
            self.queue.items[link.item].log = Some(log.clone());
        }
        Ok(())
    }

    fn into_move(self) -> Option<Move> {
        let Queue { git_dir, base, items, .. } = &*self.queue;
        let adoption = |link: &Link| {
            let (item, worktree) = (&items[link.item], Worktree::of(&self.cx.store, &items[link.item].node)?);
            Some(Adoption {
                worktree: worktree.node.id.clone(),
                name: item.node.handle().into(),
                head: item.offer.as_ref()?.head,
                tip: self.tips[link.item],
                waiver: None,
            })
        };
        let shift = Shift {
            git_dir: git_dir.clone(),
            branch: base.name.clone(),
            from: base.tip,
            to: self.chain.last()?.commit,
        };
        Some(Move { shift, landed: self.chain.iter().filter_map(adoption).collect(), done: false })
    }
}
