use std::process::ExitCode;

use anyhow::Result;
use dabs::ops::reconcile::{self, Options, Outcome, Plan};
use dabs::ops::{self, Context};
use dabs::recipe::egress::Rule;
use dabs::recipe::{Egress, Strategy};
use dabs::worktree::Repos;

use super::{launch, review, trust};
use crate::ui::{self, landing, progress};

/// Land reviewed worktrees on their base branches, in one step that `undo` can reverse
///
/// It shows a plan first: the order, and what conflicts with what. Exits 1 if any work that it
/// considered did not land.
#[derive(clap::Args)]
#[command(after_help = examples!["reconcile --dry", "reconcile fix docs --squash --check 'make test' --rm"])]
pub struct Args {
    /// The worktrees; with none, all of this project's whose command has ended
    #[arg(value_name = "WT")]
    worktrees: Vec<String>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry: bool,
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
    /// Print the outcomes as JSON
    #[arg(long)]
    json: bool,
    /// Land with merge commits, or fast-forwards; the default
    #[arg(long, group = "strategy")]
    merge: bool,
    /// Land each worktree as one commit
    #[arg(long, group = "strategy")]
    squash: bool,
    /// Land each worktree's commits on top of the base
    #[arg(long, group = "strategy")]
    rebase: bool,
    /// Land only what passes this, run in a fresh box on the combined result
    #[arg(long, value_name = "SHELL LINE")]
    check: Option<String>,
    /// Give the check's box a way out, or no network
    #[arg(long, value_parser = launch::egress())]
    egress: Option<Egress>,
    /// Let the check's box reach this host or @group too; with no list in its recipe, only these
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    allow: Vec<Rule>,
    /// Land work that has no current review, too
    #[arg(long)]
    unreviewed: bool,
    /// Land on this branch instead of each worktree's base
    #[arg(long, value_name = "BRANCH")]
    onto: Option<String>,
    /// Remove the worktrees that land, unless a box is live or more work has appeared
    #[arg(long)]
    rm: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<ExitCode> {
    let strategies =
        [(args.merge, Strategy::Merge), (args.squash, Strategy::Squash), (args.rebase, Strategy::Rebase)];
    let options = Options {
        worktrees: args.worktrees,
        onto: args.onto,
        unreviewed: args.unreviewed,
        strategy: strategies.into_iter().find_map(|(chosen, strategy)| chosen.then_some(strategy)),
        check: args.check,
        egress: args.egress,
        allow: args.allow,
    };
    let _turn = progress::during("waiting for another reconcile", || {
        (!args.dry).then(|| reconcile::take_turn(cx)).transpose()
    })?;
    let make_plan = || progress::during("planning", || Plan::new(cx, &options, !args.dry));
    let mut plan = make_plan()?;
    if !args.dry && !args.yes && !args.json && ui::can_ask() && offer_reviews(cx, &plan)? {
        plan = make_plan()?;
    }

    if args.rm {
        landing::warn_of_ignored(&plan);
    }
    if !args.dry && plan.lands_any() {
        if !args.yes {
            ui::show(&landing::describe(&plan, true));
            ui::confirm("Proceed?", "-y")?;
        }
        let may_prompt = plan.signs();
        let mut land = || plan.run(cx, &options, args.rm, |chosen| trust::ask(cx, chosen), landing::CHECKS);
        if may_prompt { land()? } else { progress::during("landing", land)? }
    }
    if args.json {
        ui::print_json(&landing::json(&plan))?;
    } else if plan.items().next().is_none() {
        ui::note("This project has no worktrees.");
    } else {
        ui::print(landing::describe(&plan, args.dry))?;
    }
    landing::advise(&plan, args.dry);
    Ok(if args.dry || !plan.items().any(|item| item.is_failure()) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Returns whether any was approved.
fn offer_reviews(cx: &Context, plan: &Plan) -> Result<bool> {
    let mut approved = false;
    for item in plan.items().filter(|item| item.outcome == Outcome::Unreviewed) {
        if ui::ask(&format!("{} is unreviewed. Review it now?", item.node.handle()))? {
            approved |=
                ops::inspect_node(cx, &item.node, &Repos::default(), |seen| review::ask(cx, seen, true))?;
        }
    }
    Ok(approved)
}
