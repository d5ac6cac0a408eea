//! What `up` and `recipe` share: their flags, and the way from a chosen recipe to a finished command.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use dabs::Problem;
use dabs::image::Freshness;
use dabs::ops::{self, Chosen, Consent, Context, Removal, Request};
use dabs::recipe::Egress;
use dabs::recipe::egress::Rule;
use dabs::sandbox::{Command, Instance};
use dabs::store::Node;

use super::{exec, trust};
use crate::ui::{self, boot, diagnostics, progress};

#[derive(clap::Args)]
pub struct Flags {
    /// Name the worktree or copy that this makes; with neither, the box
    #[arg(long)]
    name: Option<String>,
    /// Stand the box on this worktree, in place of the recipe's `.`
    #[arg(long, value_name = "WT", conflicts_with = "base")]
    worktree: Option<String>,
    /// Cut from this branch instead of the current one
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Append an argument to the command, such as an agent's prompt
    #[arg(long = "arg", value_name = "TEXT", allow_hyphen_values = true)]
    arguments: Vec<OsString>,
    /// Run the command in the background, on a terminal of its own
    #[arg(short, long)]
    detach: bool,
    /// Start nothing; the box stays live until `rm`
    #[arg(long, conflicts_with_all = ["arguments", "detach"])]
    no_command: bool,
    /// Afterwards, remove the worktree if it is no-diff
    #[arg(long, conflicts_with_all = ["detach", "no_command"])]
    rm: bool,
    /// Boot the image as it was last built, even if its Dockerfile has changed
    #[arg(long)]
    no_build: bool,
    /// Give the box a way out, or no network
    #[arg(long, value_parser = egress())]
    egress: Option<Egress>,
    /// Let the box reach this host or @group too; with no list in the recipe, only these
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    allow: Vec<Rule>,
    /// Set a variable in the box; with no value, to the one it has here
    #[arg(short, long, value_name = "KEY[=VALUE]", value_parser = OsStringValueParser::new().try_map(variable))]
    env: Vec<(String, Option<OsString>)>,
}

pub fn egress() -> impl TypedValueParser<Value = Egress> {
    PossibleValuesParser::new(["open", "none"])
        .map(|word| if word == "open" { Egress::Open } else { Egress::None })
}

fn variable(text: OsString) -> Result<(String, Option<OsString>), &'static str> {
    let mut parts = text.as_bytes().splitn(2, |byte| *byte == b'=');
    let key = parts.next().and_then(|key| str::from_utf8(key).ok()).filter(|key| !key.is_empty());
    let value = parts.next().map(|value| OsStr::from_bytes(value).to_owned());
    Ok((key.ok_or("it must start with a variable's name")?.to_owned(), value))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Foreground,
    Detached,
    Idle,
}

pub struct Launch<'a> {
    chosen: Chosen<'a>,
    flags: Flags,
    /// In place of the recipe's.
    command: Option<Vec<OsString>>,
    pub keep: bool,
}

impl<'a> Launch<'a> {
    pub fn new(chosen: Chosen<'a>, flags: Flags) -> Self {
        Self { keep: chosen.resolved.found.recipe.keep, chosen, flags, command: None }
    }

    pub fn mode(&self) -> Mode {
        match self.flags {
            Flags { no_command: true, .. } => Mode::Idle,
            Flags { detach: true, .. } => Mode::Detached,
            _ => Mode::Foreground,
        }
    }

    pub fn replace_command(&mut self, argv: Vec<OsString>) {
        self.command = Some(argv);
    }

    pub fn append(&mut self, arguments: Vec<OsString>) {
        self.flags.arguments.splice(..0, arguments);
    }

    fn argv(&self) -> Vec<OsString> {
        let recipes = || self.chosen.resolved.found.recipe.command.iter().map(Into::into).collect();
        [self.command.clone().unwrap_or_else(recipes), self.flags.arguments.clone()].concat()
    }

    pub fn command_line(&self) -> String {
        shell_words::join(self.argv().iter().map(|word| word.to_string_lossy()))
    }

    fn request(&self) -> Result<Request> {
        let with_value = |(key, value): (String, Option<OsString>)| {
            let value = value.or_else(|| std::env::var_os(&key));
            value
                .with_context(|| format!("`-e {key}` names a variable that is not set here"))
                .map(|value| (key, value))
        };
        Ok(Request {
            name: self.flags.name.clone(),
            worktree: self.flags.worktree.clone(),
            base: self.flags.base.clone(),
            egress: self.flags.egress.clone(),
            allow: self.flags.allow.clone(),
            is_trial: false,
            env: self.flags.env.iter().cloned().map(with_value).collect::<Result<_>>()?,
            freshness: if self.flags.no_build { Freshness::Any } else { Freshness::Current },
            lasting: self.keep || self.mode() != Mode::Foreground,
        })
    }

    /// `left_up` is told of a box that outlives this command.
    pub fn run(self, cx: &Context, left_up: impl FnOnce(&Node) -> Result<()>) -> Result<ExitCode> {
        let (found, mode, request, argv) =
            (self.chosen.resolved.found, self.mode(), self.request()?, self.argv());
        let has_command = self.command.is_some() || !self.flags.arguments.is_empty();
        ensure!(
            found.recipe.image.is_some() || !has_command,
            "`{}` boots no box, so it can run no command",
            found.recipe.name.value
        );
        if !self.chosen.resolved.diagnostics.is_empty() {
            ui::show(&diagnostics::render(&found.file.report(self.chosen.resolved.diagnostics.clone())));
        }
        let recipe = trust::ask(cx, self.chosen)?;

        let up = progress::during("booting", || ops::up(cx, &recipe, &request, &progress::listen))?;
        boot::announce(&up);
        let Some(booted) = up.booted else { return Ok(ExitCode::SUCCESS) };

        let foreground = Instance::of(&booted.node).claim_foreground()?;
        let starting = |line: &str| ui::note(format!("setup: {}", line.trim()));
        let set_up = || ops::set_up(&cx.store, &booted.node, &found.recipe.setup, starting, ui::pass_on);
        if let Err(error) = progress::during("setting up", set_up) {
            boot::sum_up_refusals(&booted.node);
            booted.discard(&cx.store)?;
            up.place.iter().for_each(|place| boot::sum_up(cx, place));
            return Err(Problem::new(format!("{error:#}"))
                .hint("the setup runs again in the next box")
                .into());
        }

        let command = Command { argv, subfolder: booted.subfolder.clone(), ..Command::default() };
        let code = match mode {
            Mode::Idle => return left_up(&booted.release()?).map(|()| ExitCode::SUCCESS),
            Mode::Detached => {
                let node = booted.detach(command, self.keep)?;
                let handle = up.made.first().unwrap_or(&node).handle();
                ui::hint(format!(
                    "`git dabs attach {handle}` joins it, and Ctrl-] leaves again; see also `logs` and `wait`"
                ));
                return left_up(&node).map(|()| ExitCode::SUCCESS);
            }
            Mode::Foreground if self.keep => {
                let node = booted.release()?;
                let code = exec::in_foreground(cx, &node, &command);
                boot::sum_up_refusals(&node);
                left_up(&node).and(code)
            }
            Mode::Foreground => {
                let (node, code) = (booted.node.clone(), exec::in_foreground(cx, &booted.node, &command));
                boot::sum_up_refusals(&node);
                progress::during("tidying up", || booted.end(&cx.store))?;
                boot::sum_up(cx, &node);
                code
            }
        };
        drop(foreground);
        if let Some(place) = &up.place {
            if self.flags.rm {
                let plan = Removal::of_clean(&cx.store, std::slice::from_ref(&place.id))?;
                plan.execute(&cx.store, Consent { yes: true, force: false })?;
                plan.nodes
                    .first()
                    .into_iter()
                    .for_each(|_| ui::done(format!("{} was no-diff, and is removed", place.handle())));
            }
            boot::sum_up(cx, place);
        }
        code
    }
}
