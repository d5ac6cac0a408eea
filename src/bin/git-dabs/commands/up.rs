use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use dabs::ops::Context;
use dabs::recipe::FALLBACK;

use super::launch::{Flags, Launch, Mode};
use crate::ui;

/// Boot a new box and run a command in it
///
/// With no recipe and no default, the box stands on a fresh worktree and runs a shell. What is
/// committed there appears on the branch dabs/NAME. The box ends with the command, and the worktree
/// stays.
#[derive(clap::Args)]
#[command(after_help = examples!["up claude --name fix", "up --name try -- cargo test", "up codex --detach --arg 'Fix the flaky test'", "up --worktree fix --allow github.com"])]
pub struct Args {
    /// The recipe to boot
    recipe: Option<String>,
    #[command(flatten)]
    flags: Flags,
    /// Run this in place of the recipe's command
    #[arg(last = true, value_name = "CMD", conflicts_with = "no_command")]
    command: Vec<OsString>,
}

pub fn run(cx: &Context, args: Args) -> Result<ExitCode> {
    let registry = cx.registry()?;
    let chosen = cx.choose(registry.select(args.recipe.as_deref(), FALLBACK)?)?;
    let mut launch = Launch::new(chosen, args.flags);
    if !args.command.is_empty() {
        launch.replace_command(args.command);
    }
    let mode = launch.mode();
    launch.run(cx, |node| match mode {
        Mode::Foreground => {
            ui::note(format!("{} stays live: `git dabs rm {0}` removes it", node.handle()));
            Ok(())
        }
        Mode::Detached | Mode::Idle => ui::print(node.id.as_str()),
    })
}
