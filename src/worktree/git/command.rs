//! One run of the `git` program.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::store::files;

/// What a calling git or a hook leaves in the environment, which would point ours elsewhere.
const INHERITED: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_EXTERNAL_DIFF",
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

const ALWAYS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "submodule.recurse=false",
    "core.useReplaceRefs=false",
    "gc.auto=0",
    "maintenance.auto=false",
    // An index must stay one plain file, for gix to read and for a box to be given.
    "index.sparse=false",
    "core.splitIndex=false",
    // Many boxes share one repository.
    "core.filesRefLockTimeout=5000",
    "core.packedRefsTimeout=10000",
];

#[must_use]
pub struct Git {
    config: Vec<String>,
    arguments: Vec<OsString>,
    env: Vec<(&'static str, OsString)>,
    current_dir: PathBuf,
    may_prompt: bool,
}

impl Git {
    pub(super) fn new(git_dir: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self {
            config: ALWAYS.iter().map(ToString::to_string).collect(),
            arguments: arguments.into_iter().map(|argument| argument.as_ref().to_owned()).collect(),
            env: vec![("GIT_DIR", git_dir.into())],
            current_dir: git_dir.to_owned(),
            may_prompt: false,
        }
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

    pub(super) fn current_dir(mut self, folder: &Path) -> Self {
        folder.clone_into(&mut self.current_dir);
        self
    }

    /// Makes git write new objects to `folder`, and still read those in `borrowed`.
    pub fn objects_in(self, folder: &Path, borrowed: &Path) -> Self {
        self.env("GIT_OBJECT_DIRECTORY", folder).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted(borrowed))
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
        if !output.status.success() {
            let verb = self.arguments.first().map(|verb| verb.to_string_lossy()).unwrap_or_default();
            let said = String::from_utf8_lossy(&output.stderr);
            bail!("git {verb} failed: {}", said.trim().lines().take(6).collect::<Vec<_>>().join("; "));
        }
        Ok(output.stdout)
    }

    fn command(&self) -> Result<Command> {
        let mut command = Command::new(files::find_program("git").context("there is no `git` on PATH")?);
        for key in INHERITED {
            command.env_remove(key);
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

/// A path for a list of alternates, where a colon or a newline would split it.
pub fn quoted(path: &Path) -> String {
    let escaped: String =
        path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
    format!("\"{escaped}\"")
}
