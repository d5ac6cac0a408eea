use std::process::ExitCode;

use anyhow::Result;
use dabs::ops::{self, Context};
use dabs::worktree::Repos;
use dabs::worktree::review::Patch;

use crate::ui::{self, pager::Page, progress};

/// Show a worktree's committed, uncommitted and untracked work as one patch
///
/// What the base already has is left out.
#[derive(clap::Args)]
#[command(after_help = examples!["diff fix --stat", "diff fix --since-review"])]
pub struct Args {
    /// The worktree, or a box on it
    #[arg(value_name = "WT")]
    handle: String,
    /// Show only the files and their line counts
    #[arg(long)]
    stat: bool,
    /// Show only what has changed since the last review
    #[arg(long)]
    since_review: bool,
}

pub fn run(cx: &Context, args: &Args) -> Result<ExitCode> {
    let handles = cx.handles()?;
    let look = || {
        ops::inspect(cx, &handles, &args.handle, &Repos::scratch(), |seen| {
            ui::name_other_project(cx, &handles, seen.node);
            let (proposal, mut page) = (&seen.proposal, Page::new(seen.proposal.repo)?);
            let since_review = if args.since_review { proposal.since_review(&seen.ledger)? } else { None };
            let changes = since_review.map_or_else(|| proposal.lacking(), Ok)?;
            match args.stat {
                true => page.plain(&seen.patch(&changes, Patch::Stat(ui::width()))?),
                false => page.patch(&seen.patch(&changes, Patch::Full)?),
            }
            Ok((page, seen.asides.clone()))
        })
    };
    let (page, asides) = progress::during("looking", look)?;
    page.show()?;
    if !asides.is_empty() {
        ui::warn(format!("not in this diff: {}", asides.join(", ")));
    }
    Ok(ExitCode::SUCCESS)
}
