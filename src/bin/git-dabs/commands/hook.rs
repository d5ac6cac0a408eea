use std::process::ExitCode;

use anyhow::{Result, bail};
use dabs::ops::Context;
use dabs::ops::guard::install::{HOOKS, Hooks, Manager};
use dabs::ops::guard::{self, LEFTHOOK_FILES, Update, Verdict};
use dabs::store::Node;
use dabs::text::{count, some_of};

use crate::ui::table::{Cell, Table};
use crate::ui::{self, GOOD, WARNING, diagnostics};

/// Guard commits and pushes against the changes of unreviewed worktrees
///
/// With `git config dabs.guard strict`, any unreviewed work blocks commits outside the worktrees.
#[derive(clap::Args)]
#[command(after_help = examples!["hook install"])]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Add the guard to this repository's hooks, which go on working
    #[command(after_help = examples!["hook install"])]
    Install,
    /// Take it out again
    #[command(after_help = examples!["hook uninstall"])]
    Uninstall,
    /// Show which hooks run it
    #[command(after_help = examples!["hook status"])]
    Status,
    /// Be the hook; this is what the scripts call
    #[command(after_help = examples!["hook run pre-commit"])]
    Run {
        #[arg(value_parser = HOOKS.map(|(name, _)| name))]
        hook: String,
        /// What git gave the hook
        #[arg(value_name = "ARG", allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

pub fn run(cx: &Context, args: &Args) -> Result<ExitCode> {
    match &args.verb {
        Verb::Run { hook, arguments } => return judge(cx, hook, arguments),
        Verb::Install => install(&Hooks::of(cx)?)?,
        Verb::Uninstall => {
            let hooks = Hooks::of(cx)?;
            hooks.uninstall()?;
            match HOOKS.iter().any(|(name, _)| hooks.has_guard(name)) {
                true => bail!(
                    "lines that dabs did not write still call the guard; `git dabs hook status` shows for which hooks"
                ),
                false => ui::done("the guard is not installed"),
            }
        }
        Verb::Status => {
            let (hooks, mut table) = (Hooks::of(cx)?, Table::default());
            for (name, _) in HOOKS {
                table.row([
                    name.into(),
                    if hooks.has_guard(name) {
                        Cell::new("installed", GOOD)
                    } else {
                        Cell::new("not installed", WARNING)
                    },
                ]);
            }
            table.row(["folder".into(), ui::path(&hooks.folder).into()]);
            ui::print(table.render(""))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn install(hooks: &Hooks) -> Result<()> {
    if hooks.manager == Some(Manager::PreCommit) {
        hooks.install_before_framework()?;
    }
    match hooks.manager {
        None => hooks.install()?,
        Some(_) if hooks.is_complete() => {}
        Some(manager) => {
            let (owner, lines) = instructions(hooks, manager);
            ui::print(lines.trim_end())?;
            bail!("{} belongs to {owner}, so add the lines above", ui::path(&hooks.folder));
        }
    }
    ui::done(format!("the guard is installed in {}", ui::path(&hooks.folder)));
    Ok(())
}

fn instructions(hooks: &Hooks, manager: Manager) -> (&'static str, String) {
    let each = |lines: &dyn Fn(&str) -> String| HOOKS.iter().map(|(name, _)| lines(name)).collect::<String>();
    let in_scripts = |folder: &str| {
        each(&|name| {
            let call = format!("git dabs hook run {name} \"$@\" || exit\n");
            format!(
                "# at the top of {folder}{name}\n{}",
                if name == "pre-push" { sharing_input(&call) } else { call }
            )
        })
    };
    match manager {
        Manager::Husky => ("husky", in_scripts(".husky/")),
        Manager::Tracked => ("the repository", in_scripts("")),
        Manager::Lefthook => {
            let job = |name: &str| {
                let (remote, input) =
                    if name == "pre-push" { (" {1}", "      use_stdin: true\n") } else { ("", "") };
                format!(
                    "{name}:\n  commands:\n    dabs:\n      run: git dabs hook run {name}{remote} {LEFTHOOK_FILES}\n      \
                     files: git rev-parse --path-format=relative --git-path HEAD # so that it is never skipped\n{input}"
                )
            };
            ("lefthook", format!("# in lefthook.yml\n{}", each(&job)))
        }
        Manager::PreCommit => {
            let mut manifest = include_str!("../../../../.pre-commit-hooks.yaml")
                .replace("git-hooks/", "git dabs hook run ")
                .replace("script", "system");
            // Newer versions know the old names too, but warn of them in a project's own config.
            if !hooks.has_old_framework() {
                manifest = manifest
                    .replace("[commit, merge-commit]", "[pre-commit, pre-merge-commit]")
                    .replace("[push]", "[pre-push]");
            }
            let lines = manifest.lines().filter(|line| !line.starts_with('#'));
            let hooks: String = lines.map(|line| format!("      {line}\n")).collect();
            let install = "pre-commit install -t pre-commit -t pre-merge-commit -t pre-push";
            (
                "pre-commit",
                format!(
                    "# under `repos:` in .pre-commit-config.yaml; then run `{install}`\n  - repo: local\n    hooks:\n{hooks}"
                ),
            )
        }
    }
}

/// The rest of the hook must get the refs too, or its own checks would pass on nothing.
fn sharing_input(call: &str) -> String {
    format!("refs=$(mktemp) && cat >\"$refs\" && exec <\"$refs\" 3<\"$refs\" && rm \"$refs\"\n<&3 {call}")
}

fn judge(cx: &Context, hook: &str, arguments: &[String]) -> Result<ExitCode> {
    let verdict = match hook {
        "pre-push" => judge_push(cx, arguments)?,
        _ => guard::commit(
            cx,
            std::env::var_os("GIT_INDEX_FILE").map(std::path::absolute).transpose()?.as_deref(),
        )?,
    };
    explain(&verdict, if hook == "pre-push" { "push" } else { "commit" });
    Ok(if verdict.passes() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn judge_push(cx: &Context, arguments: &[String]) -> Result<Verdict> {
    // The pre-commit framework has read git's input itself.
    if let Ok(remote) = std::env::var("PRE_COMMIT_REMOTE_NAME") {
        return guard::push(cx, &remote, None);
    }
    let input = std::io::read_to_string(std::io::stdin())?;
    let updates = input.lines().map(Update::parse).collect::<Result<_>>()?;
    let verdict = guard::push(cx, arguments.first().map_or("", String::as_str), Some(updates))?;
    if verdict.passes() && cx.checkout.is_some() {
        Hooks::of(cx)?.upload_lfs_files(cx, arguments, &input)?;
    }
    Ok(verdict)
}

fn explain(verdict: &Verdict, what: &str) {
    if let Some(report) = &verdict.broken {
        ui::show(&diagnostics::render(report));
        ui::error(format!("as staged, {report}"));
    }
    for (node, paths) in &verdict.offences {
        ui::error(format!(
            "this {what} has unreviewed changes of the worktree {}: {}",
            node.handle(),
            some_of(paths)
        ));
        ui::hint(format!("`git dabs review {}` shows them; then try again", node.handle()));
    }
    let waiting: Vec<_> = verdict.waiting.iter().map(Node::handle).collect();
    match waiting.first() {
        Some(first) if verdict.is_strict && verdict.offences.is_empty() => {
            ui::error(format!("dabs.guard is strict, and there is unreviewed work in {}", some_of(&waiting)));
            ui::hint(format!("`git dabs review {first}` shows it"));
        }
        Some(_) if verdict.passes() => {
            ui::note(format!("dabs: {} to review: {}", count(waiting.len(), "worktree"), some_of(&waiting)))
        }
        _ => {}
    }
}
