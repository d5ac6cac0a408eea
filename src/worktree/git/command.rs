//! One run of the `git` program.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::stand_in::StandIn;
use crate::store::files;

/// What a calling git or a hook leaves in the environment, which would point ours elsewhere.
const LOCATION_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// The starts of the only `GIT_*` variables that a confined git inherits.
const ALLOWED_VARIABLES: [&str; 5] =
    ["GIT_ATTR_NOSYSTEM", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_EXEC_PATH", "GIT_TRACE"];

/// Holds shell code that gives a filter the user's own config back. git-lfs, for one, needs the remotes.
const USERS_ENVIRONMENT: &str = "DABS_USERS_ENVIRONMENT";

#[must_use]
pub struct Git {
    /// With one, git is confined: it sees only the config in there.
    stand_in: Option<Arc<StandIn>>,
    config: Vec<String>,
    arguments: Vec<OsString>,
    env: Vec<(&'static str, OsString)>,
    current_dir: PathBuf,
    may_prompt: bool,
}

/// The error of a git that was ended by a signal, and may have left lock files behind.
#[derive(Debug)]
pub struct Killed;

impl Git {
    /// A git with all of the user's config. It must touch no file that a box has written.
    pub(super) fn as_user(git_dir: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self {
            stand_in: None,
            config: Vec::new(),
            arguments: arguments.into_iter().map(|argument| argument.as_ref().to_owned()).collect(),
            // With no work tree named, git would go to `core.worktree`, which may be gone.
            env: vec![("GIT_DIR", git_dir.into()), ("GIT_WORK_TREE", git_dir.into())],
            current_dir: git_dir.to_owned(),
            may_prompt: false,
        }
    }

    pub(super) fn confined(
        git_dir: &Path,
        stand_in: Arc<StandIn>,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Self {
        Self { stand_in: Some(stand_in), ..Self::as_user(git_dir, arguments) }
    }

    /// Whether the user's git agrees to work in `folder`. It refuses another user's repository,
    /// unless `safe.directory` names that.
    pub fn accepts(folder: &Path) -> bool {
        Self { env: Vec::new(), ..Self::as_user(folder, ["rev-parse", "--git-dir"]) }.run().is_ok()
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments.push(argument.as_ref().to_owned());
        self
    }

    /// Sets `KEY=VALUE` for this run.
    pub fn config(mut self, setting: impl Into<String>) -> Self {
        self.config.push(setting.into());
        self
    }

    pub fn env(mut self, key: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((key, value.as_ref().to_owned()));
        self
    }

    /// Leaves git the terminal, on which a signer may ask for a passphrase.
    pub fn may_prompt(self) -> Self {
        Self { may_prompt: true, ..self }
    }

    pub(super) fn work_tree(self, top: &Path) -> Self {
        Self { current_dir: top.to_owned(), ..self.env("GIT_WORK_TREE", top) }
    }

    /// Makes git write new objects to `folder`, and read only those there and in `borrowed`.
    pub fn objects_in(self, folder: &Path, borrowed: &[&Path]) -> Self {
        let borrowed: Vec<_> =
            borrowed.iter().filter(|path| path.exists()).map(|path| quoted(path)).collect();
        self.env("GIT_OBJECT_DIRECTORY", folder).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", borrowed.join(":"))
    }

    /// Runs it, and returns what it printed.
    pub fn run(self) -> Result<Vec<u8>> {
        self.connect(Stdio::null(), Stdio::piped())
    }

    pub fn feed(self, input: impl AsRef<[u8]>) -> Result<Vec<u8>> {
        self.connect(files::in_memory(input.as_ref())?, Stdio::piped())
    }

    /// Like [`Self::feed`], for output that may not fit in memory.
    pub fn feed_into(self, input: impl AsRef<[u8]>, output: &File) -> Result<()> {
        self.connect(files::in_memory(input.as_ref())?, output.try_clone()?).map(drop)
    }

    pub fn connect(self, stdin: impl Into<Stdio>, stdout: impl Into<Stdio>) -> Result<Vec<u8>> {
        let output = self.command()?.stdin(stdin).stdout(stdout).output().context("cannot run git")?;
        let verb = self.arguments.first().map(|verb| verb.to_string_lossy()).unwrap_or_default();
        if output.status.signal().is_some() {
            return Err(Killed).context(format!("git {verb} failed"));
        }
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            bail!("git {verb} failed: {}", said.trim().lines().take(6).collect::<Vec<_>>().join("; "));
        }
        Ok(output.stdout)
    }

    fn command(&self) -> Result<Command> {
        let mut command = Command::new(files::find_program("git").context("there is no `git` on PATH")?);
        for key in LOCATION_VARIABLES {
            command.env_remove(key);
        }
        if let Some(stand_in) = &self.stand_in {
            confine(&mut command, stand_in);
        }
        command.args(self.config.iter().flat_map(|setting| ["-c", setting])).args(&self.arguments);
        command.envs(self.env.iter().cloned()).current_dir(&self.current_dir);
        if !self.may_prompt {
            // In a group of its own, a Ctrl-C cannot stop it half way.
            command.process_group(0);
        }
        Ok(command)
    }
}

fn confine(command: &mut Command, stand_in: &StandIn) {
    let mut restore =
        "unset GIT_COMMON_DIR GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM GIT_CONFIG_PARAMETERS".to_owned();
    for (key, value) in std::env::vars_os() {
        let name = key.to_string_lossy();
        if name.starts_with("GIT_") && !ALLOWED_VARIABLES.iter().any(|start| name.starts_with(start)) {
            command.env_remove(&key);
            if !LOCATION_VARIABLES.contains(&&*name) {
                restore +=
                    &format!("; export {}", shell_words::quote(&format!("{name}={}", value.display())));
            }
        }
    }
    command.env("GIT_COMMON_DIR", stand_in.path()).env(USERS_ENVIRONMENT, restore);
    command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", "/dev/null");
}

/// What to put before a filter's shell line, so that it runs with the user's own config.
pub(super) fn filter_prefix() -> String {
    format!("eval \"${USERS_ENVIRONMENT}\"; ")
}

/// A path for a list of alternates, where a colon or a newline would split it.
pub fn quoted(path: &Path) -> String {
    let escaped: String =
        path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
    format!("\"{escaped}\"")
}

impl std::fmt::Display for Killed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("it was killed")
    }
}

impl std::error::Error for Killed {}
