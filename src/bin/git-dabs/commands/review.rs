use std::process::ExitCode;

use anyhow::{Result, bail};
use dabs::Problem;
use dabs::ops::{self, Context, Inspection};
use dabs::store::{Handles, Prefixes};
use dabs::text::count;
use dabs::worktree::Repos;
use dabs::worktree::review::{Patch, Review};

use crate::ui::{self, pager::Page, progress};

/// Show a worktree's commits and diff, and ask whether you approve them
///
/// The mark is for exactly what was shown, and any further change lapses it.
#[derive(clap::Args)]
#[command(after_help = examples!["review fix", "review fix --approve"])]
pub struct Args {
    /// The worktree, or a box on it
    #[arg(value_name = "WT")]
    handle: String,
    /// Record the mark without asking; it takes a whole name
    #[arg(long, conflicts_with_all = ["revoke", "since_review"])]
    approve: bool,
    /// Take the mark back
    #[arg(long, conflicts_with = "since_review")]
    revoke: bool,
    /// Show only what has changed since the last review
    #[arg(long)]
    since_review: bool,
}

pub fn run(cx: &Context, args: &Args) -> Result<ExitCode> {
    let prefixes = if args.approve { Prefixes::OfIdsOnly } else { Prefixes::Any };
    let handles = Handles { prefixes, ..cx.handles()? };
    let decide = |seen: &Inspection<'_>| {
        ui::name_other_project(cx, &handles, seen.node);
        if args.revoke {
            seen.revoke(cx)?;
            ui::done(format!("{} is unreviewed", seen.node.handle()));
        } else if args.approve {
            let review = seen.proposal.review(&seen.ledger)?;
            warnings(seen, &review)?.iter().for_each(ui::warn);
            approve(cx, seen, &review)?;
        } else if !ask(cx, seen, args.since_review)? {
            bail!("{} is not approved", seen.node.handle());
        }
        Ok(ExitCode::SUCCESS)
    };
    progress::during("looking", || ops::inspect(cx, &handles, &args.handle, &Repos::default(), decide))
}

/// Shows the review, and records the mark on a yes.
pub fn ask(cx: &Context, seen: &Inspection<'_>, since_review: bool) -> Result<bool> {
    let (proposal, repo, handle) = (&seen.proposal, seen.proposal.repo, seen.node.handle());
    let (review, base) = (proposal.review(&seen.ledger)?, proposal.target.short_name());
    let since = if since_review { proposal.since_review(&seen.ledger)? } else { None };
    if review.lacking.is_empty() && review.slipped.is_empty() && seen.ledger.unreviewed().next().is_none() {
        ui::note(format!("{handle} has nothing to review."));
        return Ok(true);
    }

    let mut page = Page::new(repo)?;
    for (place, commits, messages) in seen.commits(&review.lacking)? {
        page.heading(&format!("{} in {place}", count(commits, "commit")));
        page.plain(&messages);
    }
    let sections = [
        (
            since.as_ref().map_or(format!("What {base} lacks"), |_| "Since the last review".into()),
            since.as_ref().unwrap_or(&review.lacking),
        ),
        (format!("Already on {base}, and never reviewed"), &review.slipped),
    ];
    for (title, changes) in sections.iter().filter(|(_, changes)| !changes.is_empty()) {
        page.heading(title);
        page.plain(&seen.patch(changes, Patch::Stat(ui::width()))?);
        page.plain(b"\n");
        page.patch(&seen.patch(changes, Patch::Full)?);
    }
    page.show()?;

    warnings(seen, &review)?.iter().for_each(ui::warn);
    if !ui::can_ask() {
        bail!(
            Problem::new("there is no terminal to ask on")
                .hint(format!("`git dabs review {handle} --approve` records the mark"))
        );
    }
    let approved = ui::ask(&format!("Approve {handle}?"))?;
    if approved {
        approve(cx, seen, &review)?;
    }
    Ok(approved)
}

fn warnings(seen: &Inspection<'_>, review: &Review) -> Result<Vec<String>> {
    let callouts = seen.callouts(&[&review.lacking[..], &review.slipped].concat())?;
    let callouts = callouts.iter().map(|(reason, paths)| {
        format!("{reason}: {}", paths.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
    });
    Ok(callouts.chain(seen.asides.iter().map(|aside| format!("not in the diff: {aside}"))).collect())
}

fn approve(cx: &Context, seen: &Inspection<'_>, review: &Review) -> Result<()> {
    seen.approve(cx, review)?;
    ui::done(format!(
        "{} is reviewed ({})",
        seen.node.handle(),
        count(review.lacking.len() + review.slipped.len(), "file")
    ));
    Ok(())
}
