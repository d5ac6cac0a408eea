use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use dabs::Problem;
use dabs::ops::{self, Context, Request, Seen, Up};
use dabs::recipe::{self, Egress};
use dabs::sandbox::Command;
use dabs::store::Node;
use dabs::text::count;
use dabs::worktree::State;

use super::exec;
use crate::ui;

/// Boot a new box and run a command in it
///
/// With no recipe, the box stands on a fresh worktree and runs a shell. What is committed there
/// appears on the branch dabs/NAME. The box ends with the command, and the worktree stays.
#[derive(clap::Args)]
pub struct Args {
    /// The recipe to boot
    recipe: Option<String>,
    /// Name the worktree or copy that this makes; with neither, the box
    #[arg(long)]
    name: Option<String>,
    /// Stand the box on this worktree
    #[arg(long, value_name = "WT", conflicts_with = "base")]
    worktree: Option<String>,
    /// Cut from this branch instead of the current one
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Append an argument to the command, such as an agent's prompt
    #[arg(long = "arg", value_name = "TEXT", allow_hyphen_values = true)]
    arguments: Vec<OsString>,
    /// Start nothing and print the box's id; it stays live until `rm`
    #[arg(long, conflicts_with_all = ["arguments", "command"])]
    no_command: bool,
    /// Give the box a way out, or no network
    #[arg(long, value_parser = egress())]
    egress: Option<Egress>,
    /// Set a variable in the box; with no value, to the one it has here
    #[arg(short, long, value_name = "KEY[=VALUE]", value_parser = OsStringValueParser::new().try_map(variable))]
    env: Vec<(String, Option<OsString>)>,
    /// Run this in place of the recipe's command
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

fn egress() -> impl TypedValueParser<Value = Egress> {
    PossibleValuesParser::new(["open", "none"])
        .map(|word| if word == "open" { Egress::Open } else { Egress::None })
}

fn variable(text: OsString) -> Result<(String, Option<OsString>), &'static str> {
    let mut parts = text.as_bytes().splitn(2, |byte| *byte == b'=');
    let key = parts.next().and_then(|key| str::from_utf8(key).ok()).filter(|key| !key.is_empty());
    let value = parts.next().map(|value| std::ffi::OsStr::from_bytes(value).to_owned());
    Ok((key.ok_or("it must start with a variable's name")?.to_owned(), value))
}

pub fn run(cx: &Context, args: Args) -> Result<ExitCode> {
    let name = args.recipe.as_deref().unwrap_or("wtbox");
    let recipe = recipe::bundled(name).ok_or_else(|| Problem::new(format!("there is no recipe `{name}`")))?;
    let with_value = |(key, value): (String, Option<OsString>)| {
        let value = value.or_else(|| std::env::var_os(&key));
        value
            .with_context(|| format!("`-e {key}` names a variable that is not set here"))
            .map(|value| (key, value))
    };
    let request = Request {
        name: args.name,
        worktree: args.worktree,
        base: args.base,
        egress: args.egress,
        env: args.env.into_iter().map(with_value).collect::<Result<_>>()?,
        lasting: args.no_command,
    };
    let up = ops::up(cx, &recipe, &request)?;
    announce(&up);

    let Some(booted) = up.booted else { return Ok(ExitCode::SUCCESS) };
    if args.no_command {
        ui::print(booted.release()?.id.to_string())?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut argv =
        if args.command.is_empty() { recipe.command.iter().map(Into::into).collect() } else { args.command };
    argv.extend(args.arguments);
    let command = Command { argv, subfolder: booted.subfolder.clone(), ..Command::default() };
    let code = exec::in_foreground(cx, &booted.node, &command);
    booted.end(&cx.store)?;
    if let Some(place) = cx.store.node(&up.place.id) {
        sum_up(cx, &place);
    }
    code
}

fn announce(up: &Up) {
    if let Some(record) = up.place.as_worktree().filter(|_| up.fresh) {
        ui::done(format!(
            "worktree {} on {}, cut from {}: {}",
            up.place.handle(),
            record.branch,
            record.base_name(),
            ui::path(&up.place.path())
        ));
    }
    if up.left_behind > 0 {
        ui::warn(format!(
            "your uncommitted edits stay behind ({}): a worktree starts from a commit",
            count(up.left_behind, "file")
        ));
    }
}

/// Says what the worktree now holds, and what to run next.
fn sum_up(cx: &Context, place: &Node) {
    let (seen, handle) = (Seen::of(&cx.store, place), place.handle());
    let Some((work, record)) = seen.work().zip(place.as_worktree()) else { return };
    if work.state() == State::NoDiff {
        ui::note(format!("{handle} is no-diff"));
        ui::hint(format!(
            "`git dabs up --worktree {handle}` goes on there, and `git dabs rm {handle}` removes it"
        ));
    } else {
        ui::note(format!("{handle}: {} ({})", work.state(), work.evidence().join(", ")));
        ui::hint(format!(
            "`git log {}` shows its commits, and `git dabs up --worktree {handle}` goes on there",
            record.branch
        ));
    }
}
