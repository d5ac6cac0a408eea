use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use dabs::ops::{Context, UndoEntry, reconcile};
use dabs::text::some_of;
use indicatif::HumanDuration;

use crate::ui::{self, progress, table::Table};

/// Reverse this project's latest `reconcile` or worktree `rm`
///
/// Each such command leaves one entry, which lasts 30 days or more.
#[derive(clap::Args)]
#[command(after_help = examples!["undo", "undo --list"])]
pub struct Args {
    /// An entry from `--list`, instead of the latest
    entry: Option<String>,
    /// Show the entries, newest first
    #[arg(long, conflicts_with_all = ["entry", "yes", "dry"])]
    list: bool,
    /// Do it without asking
    #[arg(short, long)]
    yes: bool,
    /// Show what would happen, and change nothing
    #[arg(long)]
    dry: bool,
}

pub fn run(cx: &Context, args: &Args) -> Result<ExitCode> {
    if args.list {
        return list(cx);
    }
    let _turn = (!args.dry).then(|| reconcile::take_turn(cx)).transpose()?;
    let mut entry = UndoEntry::find(cx, args.entry.as_deref())?;
    entry.check_reversible()?;
    let shifts: Vec<_> = entry
        .shifts_to_reverse()?
        .iter()
        .map(|shift| format!("{} back at {}", shift.short_name(), shift.from.to_hex_with_len(8)))
        .collect();
    if shifts.len() < entry.moves.len() {
        ui::warn("the base has been rewritten since this landed, and stays as it is");
    }
    if args.dry || !args.yes {
        ui::note(format!("Undoing the `{}` of {} ago:", entry.verb, age(&entry)));
        shifts.iter().for_each(|shift| ui::note(format!("  puts {shift}")));
        for rescue in &entry.rescues {
            ui::note(format!("  brings back {} ({})", rescue.node.handle(), rescue.summary));
        }
        if args.dry {
            return Ok(ExitCode::SUCCESS);
        }
        ui::confirm("Proceed?", "-y")?;
    }
    let restored = progress::during("undoing", || entry.undo(cx))?;
    shifts.iter().for_each(ui::done);
    for (node, rescue) in restored.iter().zip(&entry.rescues) {
        let renamed = if node.name == rescue.node.name {
            String::new()
        } else {
            format!(" as {}, since its name is taken", node.id)
        };
        ui::done(format!("{} is back{renamed}: {}", rescue.node.handle(), ui::path(&node.path())));
    }
    Ok(ExitCode::SUCCESS)
}

fn list(cx: &Context) -> Result<ExitCode> {
    let entries = UndoEntry::list(&cx.store, &cx.project_id)?;
    if entries.is_empty() {
        ui::note("There is nothing to undo in this project.");
        return Ok(ExitCode::SUCCESS);
    }
    let mut table = Table::with_header(&["ENTRY", "AGE", "COMMAND"]);
    for entry in &entries {
        let landed: Vec<_> =
            entry.moves.iter().flat_map(|each| &each.landed).map(|each| each.name.as_str()).collect();
        let names = if landed.is_empty() {
            entry.rescues.iter().map(|rescue| rescue.node.handle()).collect()
        } else {
            landed
        };
        table.row([
            entry.id.as_str().into(),
            age(entry).into(),
            format!("{} {}", entry.verb, some_of(&names)).into(),
        ]);
    }
    ui::print(table.render("")).map(|()| ExitCode::SUCCESS)
}

fn age(entry: &UndoEntry) -> String {
    HumanDuration(Duration::from_millis(dabs::store::now().saturating_sub(entry.created))).to_string()
}
