//! Whether git runs the guard, as far as the files of the hooks and their managers tell.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use gix::bstr::ByteSlice;

use super::install::{BEFORE_FRAMEWORK, HOOKS, Hooks, Manager, read};
use crate::store::files;

/// Without this in its line, lefthook skips a command when it sees no changed files.
pub const LEFTHOOK_FILES: &str = "{files}";

impl Hooks {
    pub fn is_complete(&self) -> bool {
        HOOKS.iter().all(|(name, _)| self.has_guard(name))
    }

    /// Whether git runs the guard for the hook `name`, as far as the files tell.
    pub fn has_guard(&self, name: &str) -> bool {
        let call = format!("hook run {name}");
        let says = |file: &str, text: &str| read(&self.top.join(file)).contains_str(text);
        let is_runnable = self
            .folder
            .join(name)
            .metadata()
            .is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0);
        is_runnable
            && (read(&self.folder.join(name)).contains_str(&call)
                || name == "pre-push" && self.sees_whole_push()
                || match self.manager {
                    Some(Manager::Husky) => says(&format!(".husky/{name}"), &call),
                    Some(Manager::Lefthook) => self.lefthook_runs(name, &call),
                    Some(Manager::PreCommit) => says(
                        ".pre-commit-config.yaml",
                        if name == "pre-push" { "dabs-push" } else { "dabs-commit" },
                    ),
                    Some(Manager::Tracked) | None => false,
                })
    }

    /// Whether a command that is never skipped has `call`, or a script does.
    fn lefthook_runs(&self, name: &str, call: &str) -> bool {
        let configs =
            ["lefthook*", ".lefthook*", ".config/lefthook*"].map(|pattern| files::glob(&self.top, pattern));
        let is_never_skipped = |line: &[u8]| line.contains_str(call) && line.contains_str(LEFTHOOK_FILES);
        let scripts = files::glob(&self.top, &format!(".lefthook*/{name}/*"));
        configs.iter().flatten().any(|config| read(config).lines().any(is_never_skipped))
            || scripts.iter().any(|script| read(script).contains_str(call))
    }

    /// Whether the guard runs ahead of the pre-commit framework.
    pub fn sees_whole_push(&self) -> bool {
        let path = self.folder.join(BEFORE_FRAMEWORK);
        self.manager == Some(Manager::PreCommit)
            && read(&path).contains_str("hook run pre-push")
            && path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0)
    }

    /// Whether the installed pre-commit framework is one from before 3.2, which had other names for the stages.
    pub fn has_old_framework(&self) -> bool {
        let version = || {
            let script = HOOKS.iter().map(|(name, _)| read(&self.folder.join(name))).find_map(|script| {
                Some(
                    script
                        .lines()
                        .find_map(|line| line.strip_prefix(b"INSTALL_PYTHON="))?
                        .to_str_lossy()
                        .into_owned(),
                )
            })?;
            let python = shell_words::split(&script).ok()?.pop()?;
            let said = Command::new(python)
                .args(["-m", "pre_commit", "--version"])
                .current_dir("/")
                .output()
                .ok()?;
            let numbers = said
                .stdout
                .fields()
                .last()?
                .to_str()
                .ok()?
                .split('.')
                .map_while(|number| number.parse().ok());
            Some(numbers.collect::<Vec<u32>>())
        };
        version().is_some_and(|version| version[..] < [3, 2][..])
    }
}
