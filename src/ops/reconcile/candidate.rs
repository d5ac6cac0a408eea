//! What each worktree has to offer, and whether it may.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use gix::ObjectId;

use super::{Item, Options, Outcome};
use crate::Problem;
use crate::ops::survey::in_parallel;
use crate::ops::{BoxStatus, Context};
use crate::store::Node;
use crate::worktree::content::Change;
use crate::worktree::review::{Ledger, Mark, Review};
use crate::worktree::{Base, Proposal, Repos, Target, Worktree};

/// A snapshot that is ready to land.
pub struct Offer {
    pub git_dir: PathBuf,
    pub base: Base,
    pub head: ObjectId,
    pub snapshot: ObjectId,
    pub is_uncommitted: bool,
    /// The tree that it is merged from.
    pub ancestor: ObjectId,
    /// From that to the snapshot.
    pub changes: Vec<Change>,
    /// What the guard must be told to let pass, if nobody has reviewed it.
    pub waived: Option<Review>,
    /// As it was for the plan.
    pub ledger: Ledger,
    /// Commits of its branch that came from its base, which has dropped them.
    pub dropped: Vec<ObjectId>,
}

/// The worktrees that `options` mean, oldest first.
pub fn gather(cx: &Context, options: &Options, repos: &Repos) -> Result<Vec<Item>> {
    let handles = cx.handles()?;
    let named = options
        .worktrees
        .iter()
        .map(|handle| Ok(&handles.worktree(handle)?.id))
        .collect::<Result<Vec<_>>>()?;
    let is_meant = |node: &&Node| match named.is_empty() {
        true => node.project == cx.project_id && node.as_worktree().is_some(),
        false => named.contains(&&node.id),
    };
    let nodes: Vec<_> = handles.nodes.iter().filter(is_meant).collect();
    let is_of_this_repository =
        |node: &Node| node.as_worktree().map(|record| &record.git_dir) == cx.project.git_dir.as_ref();
    if let Some(stranger) =
        nodes.iter().find(|node| node.project != cx.project_id && !is_of_this_repository(node))
    {
        bail!(
            Problem::new(format!("{} belongs to another project", handles.describe(stranger)))
                .hint("run this from there")
        );
    }
    for record in nodes.iter().filter_map(|node| node.as_worktree()).take(1) {
        options.onto.as_ref().map(|name| Base::named(&*repos.open(&record.git_dir)?, name)).transpose()?;
    }

    // The scans are the slow part, and write nothing.
    let is_passed_over = |node: &Node| {
        named.is_empty() && BoxStatus::on(node, &handles.nodes).iter().any(BoxStatus::is_running)
    };
    let looks = in_parallel(&nodes, Repos::default, |repos, node| {
        let worktree = repos.worktree(&cx.store, node).filter(|_| !is_passed_over(node))?;
        Some(worktree.ledger_and_work())
    });

    let mut items = Vec::new();
    for (node, look) in nodes.into_iter().zip(looks) {
        let worktree = repos.worktree(&cx.store, node).context("it is no worktree")?;
        let mut item = Item {
            node: node.clone(),
            base: options.onto.clone().unwrap_or(worktree.record.base_name().into()),
            outcome: Outcome::Running,
            why: None,
            paths: Vec::new(),
            with: Vec::new(),
            asides: Vec::new(),
            riders: 0,
            has_markers: false,
            ignored: Vec::new(),
            log: None,
            removed: false,
            offer: None,
        };
        if let Some(look) = look
            && let Err(error) = look.and_then(|(ledger, work)| {
                weigh(&mut item, &worktree, &work, &ledger, options, &handles.nodes)
            })
        {
            item.stop(Outcome::Blocked, Problem::in_one_line(&error));
        }
        items.push(item);
    }
    Ok(items)
}

fn weigh(
    item: &mut Item,
    worktree: &Worktree<'_>,
    work: &crate::worktree::Work,
    ledger: &Ledger,
    options: &Options,
    nodes: &[Node],
) -> Result<()> {
    work.unreadable.iter().try_for_each(|why| bail!("it is unreadable: {why}"))?;
    work.operation.iter().try_for_each(|what| bail!("{what} is in progress in it"))?;
    let own = worktree.proposal(work)?;
    let onto = options.onto.as_ref().map(|name| Base::named(own.repo, name)).transpose()?;
    let elsewhere = onto
        .map(|base| Proposal::new(own.repo, own.head, own.snapshot, own.target.redirected(base)))
        .transpose()?;
    let proposal = elsewhere.as_ref().unwrap_or(&own);
    (item.base, item.asides) = (proposal.target.short_name().into(), work.asides());

    let review = proposal.review(ledger)?;
    // Another agent's work may come along to a different base, and no review here showed that.
    let has_more =
        own.target.as_base().is_agents() && elsewhere.is_some() && review.lacking != own.lacking()?;
    let reviewed = if has_more { proposal } else { &own };
    item.riders = proposal.divergence.commits.len().saturating_sub(own.divergence.commits.len());
    item.ignored = worktree.ignored(work).lost;
    if review.lacking.is_empty() {
        item.outcome = Outcome::NoDiff;
        return Ok(());
    }
    check_base(&proposal.target, nodes)?;
    worktree.check_links(&review.lacking)?;
    item.paths = worktree.unfiltered(&review.lacking)?;
    if !item.paths.is_empty() {
        bail!("a box cannot run the git filter that these need, so commit them on the host, in its checkout");
    }
    item.paths = proposal.conflict_markers(&review.lacking)?;
    if !item.paths.is_empty() {
        item.stop(Outcome::Conflict, "it has conflict markers");
        item.has_markers = true;
        return Ok(());
    }
    let waived = match reviewed.mark(ledger)? {
        Mark::Current => None,
        _ if options.unreviewed => Some(review),
        mark => {
            item.stop(
                Outcome::Unreviewed,
                if mark == Mark::Lapsed { "it has changed since its review" } else { "it has no review" },
            );
            return Ok(());
        }
    };
    let (repo, base) = (proposal.repo, proposal.target.as_base());
    let local = (proposal.divergence.base != base.tip)
        .then(|| Proposal::new(repo, own.head, own.snapshot, own.target.redirected(base.clone())))
        .transpose()?;
    let local = local.as_ref().unwrap_or(proposal);
    let ancestor = local.ancestor()?;
    item.outcome = Outcome::Landed;
    item.offer = Some(Offer {
        git_dir: worktree.record.git_dir.clone(),
        base,
        head: own.head,
        snapshot: own.snapshot,
        is_uncommitted: repo.tree_of(own.head)? != own.snapshot,
        ancestor,
        changes: repo.changes(ancestor, own.snapshot)?,
        waived,
        ledger: ledger.clone(),
        dropped: local.divergence.dropped.clone(),
    });
    Ok(())
}

fn check_base(target: &Target, nodes: &[Node]) -> Result<()> {
    let name = target.short_name();
    let is_its_branch = |node: &&Node| node.as_worktree().is_some_and(|record| record.branch == name);
    if !target.exists {
        bail!("its base {name} is gone; name another with `--onto`");
    } else if !target.name.starts_with("refs/heads/") {
        bail!("{name} is a remote's branch; name one of yours with `--onto`");
    } else if nodes
        .iter()
        .filter(is_its_branch)
        .any(|node| BoxStatus::on(node, nodes).iter().any(|each| each.live))
    {
        bail!("a box is live on {name}");
    }
    Ok(())
}
