//! The verbs, one to a file.

/// The end of a verb's help.
macro_rules! examples {
    ($($line:literal),+) => { concat!("Examples:" $(, "\n  git dabs ", $line)+) };
}

mod attach;
mod build;
mod cd;
mod check;
pub mod complete;
mod diff;
mod doctor;
mod exec;
mod hook;
mod info;
mod init;
mod launch;
mod logs;
mod ls;
mod prune;
mod recipe;
mod recipes;
mod reconcile;
mod review;
mod rm;
mod schema;
mod setup;
mod status;
mod trust;
mod undo;
mod up;
mod wait;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use dabs::ops::{self, Context};

use crate::ui;

/// Run coding agents in boxes on git worktrees, and keep their work
#[derive(Parser)]
#[command(name = "git-dabs", version, max_term_width = 100)]
#[command(after_help = examples!["up claude --name fix", "review fix", "reconcile"])]
struct Cli {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(Subcommand)]
enum Verb {
    Up(up::Args),
    Exec(exec::Args),
    Attach(attach::Args),
    Logs(logs::Args),
    Wait(wait::Args),
    Status(status::Args),
    Diff(diff::Args),
    Review(review::Args),
    Reconcile(reconcile::Args),
    Undo(undo::Args),
    /// The original dabs's spelling of `status` and `diff`
    #[command(args_conflicts_with_subcommands = true, after_help = examples!["worktrees diff fix"])]
    Worktrees {
        #[command(subcommand)]
        verb: Option<WorktreesVerb>,
        #[command(flatten)]
        args: status::Args,
    },
    Ls(ls::Args),
    Info(info::Args),
    Cd(cd::Args),
    Rm(rm::Args),
    Recipes(recipes::Args),
    Recipe(recipe::Args),
    Check(check::Args),
    Trust(trust::Args),
    Schema(schema::Args),
    Init(init::Args),
    Hook(hook::Args),
    Build(build::Args),
    Prune(prune::Args),
    Doctor(doctor::Args),
    Setup(setup::Args),
}

#[derive(Subcommand)]
enum WorktreesVerb {
    Ls(status::Args),
    Diff(diff::Args),
}

pub fn run() -> Result<ExitCode> {
    let cli = Cli::from_arg_matches(&Cli::command().bin_name(ui::program()).get_matches())?;
    let cx = Context::current()?;
    cx.settle().err().iter().for_each(ui::warn_of);
    ops::recover(&cx.store).iter().for_each(ui::warn_of);
    match cli.verb.unwrap_or(Verb::Status(status::Args::default())) {
        Verb::Up(args) => up::run(&cx, args),
        Verb::Exec(args) => exec::run(&cx, args),
        Verb::Attach(args) => attach::run(&cx, &args),
        Verb::Logs(args) => logs::run(&cx, &args),
        Verb::Wait(args) => wait::run(&cx, &args),
        Verb::Status(args)
        | Verb::Worktrees { verb: Some(WorktreesVerb::Ls(args)), .. }
        | Verb::Worktrees { verb: None, args } => status::run(&cx, &args),
        Verb::Diff(args) | Verb::Worktrees { verb: Some(WorktreesVerb::Diff(args)), .. } => {
            diff::run(&cx, &args)
        }
        Verb::Review(args) => review::run(&cx, &args),
        Verb::Reconcile(args) => reconcile::run(&cx, args),
        Verb::Hook(args) => hook::run(&cx, &args),
        Verb::Undo(args) => undo::run(&cx, &args),
        Verb::Ls(args) => ls::run(&cx, &args),
        Verb::Info(args) => info::run(&cx, &args),
        Verb::Cd(args) => cd::run(&cx, &args),
        Verb::Rm(args) => rm::run(&cx, &args),
        Verb::Recipes(args) => recipes::run(&cx, &args),
        Verb::Recipe(args) => recipe::run(&cx, args),
        Verb::Check(args) => check::run(&cx, &args),
        Verb::Trust(args) => trust::run(&cx, &args),
        Verb::Init(args) => init::run(&cx, &args),
        Verb::Build(args) => build::run(&cx, &args),
        Verb::Prune(args) => prune::run(&cx, &args),
        Verb::Doctor(args) => doctor::run(&cx, &args),
        Verb::Setup(_) => setup::run(Cli::command()),
        Verb::Schema(_) => schema::run(),
    }
}
