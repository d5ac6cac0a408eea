//! The verbs, one to a file.

mod attach;
mod cd;
mod check;
mod exec;
mod info;
mod launch;
mod logs;
mod ls;
mod recipe;
mod recipes;
mod rm;
mod schema;
mod trust;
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
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    Up(up::Args),
    Exec(exec::Args),
    Attach(attach::Args),
    Logs(logs::Args),
    Wait(wait::Args),
    Ls(ls::Args),
    Info(info::Args),
    Cd(cd::Args),
    Rm(rm::Args),
    Recipes(recipes::Args),
    Recipe(recipe::Args),
    Check(check::Args),
    Trust(trust::Args),
    Schema(schema::Args),
}

pub fn run() -> Result<ExitCode> {
    let cli = Cli::from_arg_matches(&Cli::command().bin_name(ui::program()).get_matches())?;
    let cx = Context::current()?;
    ops::recover(&cx.store).iter().for_each(ui::warn_of);
    match cli.verb {
        Verb::Up(args) => up::run(&cx, args),
        Verb::Exec(args) => exec::run(&cx, args),
        Verb::Attach(args) => attach::run(&cx, &args),
        Verb::Logs(args) => logs::run(&cx, &args),
        Verb::Wait(args) => wait::run(&cx, &args),
        Verb::Ls(args) => ls::run(&cx, &args),
        Verb::Info(args) => info::run(&cx, &args),
        Verb::Cd(args) => cd::run(&cx, &args),
        Verb::Rm(args) => rm::run(&cx, &args),
        Verb::Recipes(args) => recipes::run(&cx, &args),
        Verb::Recipe(args) => recipe::run(&cx, args),
        Verb::Check(args) => check::run(&cx, &args),
        Verb::Trust(args) => trust::run(&cx, &args),
        Verb::Schema(_) => schema::run(),
    }
}
