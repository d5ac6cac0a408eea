use std::process::ExitCode;

use anyhow::{Result, bail};
use dabs::ops::{self, Consent, Context, Removal};
use dabs::store::{Handles, NodeId, Prefixes, Space};

use crate::ui::{self, progress, removal};

/// Remove nodes and what stands on them, after a preview
///
/// Each kind of loss takes its own consent, and a refusal anywhere removes nothing.
#[derive(clap::Args)]
#[command(after_help = examples!["rm fix", "rm --clean-worktrees", "rm fix --keep -y"])]
pub struct Args {
    /// Names, ids, instance names, or the start of them
    #[arg(value_name = "NODE", required_unless_present = "sweep", conflicts_with = "sweep")]
    handles: Vec<String>,
    /// Sweep the nodes with no live box and no files
    #[arg(long, group = "sweep")]
    inactive: bool,
    /// Sweep the no-diff worktrees whose boxes are gone and hold no files
    #[arg(long, group = "sweep", conflicts_with_all = ["force", "volume"])]
    clean_worktrees: bool,
    /// Sweep every project, not only this one
    #[arg(long, requires = "sweep")]
    all: bool,
    /// Stop live boxes and delete held files, without asking
    #[arg(short, long)]
    yes: bool,
    /// Delete volumes too
    #[arg(long)]
    volume: bool,
    /// Discard a worktree that is not no-diff; it takes whole names
    #[arg(long)]
    force: bool,
    /// Act on every match of an ambiguous prefix
    #[arg(long)]
    multiple: bool,
    /// Only stop the boxes, and remove nothing
    #[arg(long, conflicts_with_all = ["volume", "force", "sweep"])]
    keep: bool,
    /// Show what would happen, and change nothing
    #[arg(long)]
    dry: bool,
}

pub fn run(cx: &Context, args: &Args) -> Result<ExitCode> {
    let targets = targets(cx, args)?;
    let plan = progress::during("looking", || match args.clean_worktrees {
        true => Removal::of_clean(&cx.store, &targets),
        false => Removal::plan(&cx.store, &targets, args.volume),
    })?;
    let yes = args.yes || args.clean_worktrees && plan.is_reversible();
    if plan.nodes.is_empty() {
        ui::note("There is nothing to sweep.");
        return Ok(ExitCode::SUCCESS);
    }
    if args.keep {
        return stop(cx, args, &plan);
    }
    let (needs, preview) = (plan.needs(), removal::preview(&plan));
    if args.dry {
        ui::print(preview)?;
        return Ok(ExitCode::SUCCESS);
    }
    if !(Consent { yes, force: args.force }).covers(needs) {
        ui::show(&preview);
    }
    if needs.force && !args.force {
        bail!(removal::refusal(&plan, needs.yes && !yes && !ui::can_ask()));
    }
    if needs.yes && !yes {
        ui::confirm("Proceed?", "-y")?;
    }

    let consent = Consent { yes: yes || needs.yes, force: args.force };
    let done = progress::during("removing", || plan.execute(&cx.store, consent))?;
    report_stopped(&plan);
    for doomed in done.nodes.iter().rev() {
        let node = &doomed.seen.node;
        if doomed.keeps_volume {
            let volume = ui::path(&node.space(Space::Volume));
            ui::warn(format!("volume kept: {volume}   (`git dabs rm {} -y --volume` to reap it)", node.id));
        } else if !doomed.stays {
            ui::done(format!("{} removed", node.handle()));
        }
    }
    for doomed in done.nodes.iter().filter(|_| yes) {
        removal::lost_files(doomed).into_iter().for_each(ui::warn);
    }
    if done.nodes.iter().any(|doomed| doomed.loses_work() && doomed.seen.work().is_some()) {
        ui::hint("`git dabs undo` brings the work back, for 30 days");
    }
    Ok(ExitCode::SUCCESS)
}

fn targets(cx: &Context, args: &Args) -> Result<Vec<NodeId>> {
    let prefixes = if args.force { Prefixes::OfIdsOnly } else { Prefixes::Any };
    let handles = Handles { prefixes, ..cx.handles()? };
    if args.inactive || args.clean_worktrees {
        let mut nodes = handles.nodes;
        nodes.retain(|node| args.all || node.project == cx.project_id);
        if args.clean_worktrees {
            return Ok(nodes
                .iter()
                .filter(|node| node.as_worktree().is_some())
                .map(|node| node.id.clone())
                .collect());
        }
        let all = ops::survey(&cx.store, &nodes);
        let active = ops::active(&all);
        return Ok(nodes.into_iter().map(|node| node.id).filter(|id| !active.contains(id)).collect());
    }
    let mut targets = Vec::new();
    for handle in &args.handles {
        let matches = handles.all(handle)?;
        if matches.len() > 1 && !args.multiple {
            bail!(Handles::ambiguous(handle, &matches).hint("or pass `--multiple` to remove them all"));
        }
        matches.iter().for_each(|node| ui::name_other_project(cx, &handles, node));
        targets.extend(matches.iter().map(|node| node.id.clone()));
    }
    Ok(targets)
}

fn stop(cx: &Context, args: &Args, plan: &Removal) -> Result<ExitCode> {
    let live: Vec<_> = plan.live_boxes().map(|node| node.handle()).collect();
    if live.is_empty() {
        ui::note("No box is live there.");
        return Ok(ExitCode::SUCCESS);
    }
    let preview = format!("This stops {} and removes nothing.", live.join(", "));
    if args.dry {
        ui::print(preview)?;
        return Ok(ExitCode::SUCCESS);
    }
    if !args.yes {
        ui::note(preview);
        ui::confirm("Proceed?", "-y")?;
    }
    plan.stop(&cx.store)?;
    report_stopped(plan);
    Ok(ExitCode::SUCCESS)
}

fn report_stopped(plan: &Removal) {
    for node in plan.live_boxes() {
        ui::done(format!("{} stopped", node.as_box().map_or(node.handle(), |record| &record.instance)));
    }
}
