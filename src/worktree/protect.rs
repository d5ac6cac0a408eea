//! Keeping the user's own git, run in a worktree's checkout, from running what a box wrote there.
//!
//! The repository's config includes a file of ours, for dabs's checkouts alone. That file turns off
//! the hooks that config names, and sends git to the user's own checkout for every other program.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;

use super::git::{Setting, UserConfig};
use super::{Repo, Worktree, lfs};
use crate::store::{Lock, files};

const PINNED_CONFIG: &str = "dabs.config";
const INCLUDE: &str = "includeIf.gitdir:./worktrees/*.dabs.path";

const HOOK_FOLDERS: [&str; 2] = [".husky", ".githooks"];

/// The events that happen in a checkout. They are listed for the sake of hooks that are set up later.
const HOOK_EVENTS: &str = "applypatch-msg commit-msg post-applypatch post-checkout post-commit \
    post-index-change post-merge post-rewrite pre-applypatch pre-auto-gc pre-commit pre-merge-commit \
    pre-push pre-rebase prepare-commit-msg reference-transaction sendemail-validate";

impl Worktree<'_> {
    /// Brings the protection up to date with the user's config, in the submodules too.
    pub fn protect_checkout(&self) -> Result<()> {
        self.protect_own_checkout()?;
        self.present_submodules()
            .filter(|each| each.admin_dir().exists())
            .try_for_each(|each| each.protect_checkout())
    }

    pub(super) fn protect_own_checkout(&self) -> Result<()> {
        self.link_checkout()?;
        let (repo, git_dir) = (self.repo()?, &self.record.git_dir);
        let text = pinned_config(repo.config(), &self.users_top(), git_dir)?.to_bstring();
        if files::read(&git_dir.join(PINNED_CONFIG))?.unwrap_or_default() != text {
            files::write(&git_dir.join(PINNED_CONFIG), &text)?;
        }
        if is_include_in_force(repo.config()) {
            return Ok(());
        }
        // Git does not wait for the lock on its config.
        let _lock = Lock::wait(&self.store.folder("locks")?.join("git-config"))?;
        let repo = Repo::open(git_dir)?;
        if !is_include_in_force(repo.config()) {
            if repo.config().string(INCLUDE).is_some() {
                repo.users_git(["config", "--local", "--unset-all", INCLUDE]).run()?;
            }
            repo.users_git(["config", "--local", INCLUDE, PINNED_CONFIG]).run()?;
        }
        Ok(())
    }
}

/// The last value of a key wins, so our file must be included after all that it overrides.
fn is_include_in_force(config: &UserConfig) -> bool {
    let is_overridden = |setting: &Setting| {
        ["hook", "filter", "diff", "merge"].contains(&&*setting.section)
            || setting.has_key("core.hooksPath")
            || setting.has_key("core.fsmonitor")
    };
    let is_relevant =
        |setting: &&Setting| setting.has_key(INCLUDE) || setting.is_local && is_overridden(setting);
    config.settings().iter().rfind(is_relevant).is_some_and(|setting| setting.has_key(INCLUDE))
}

fn pinned_config(config: &UserConfig, top: &Path, git_dir: &Path) -> Result<gix::config::File> {
    let mut pinned = gix::config::File::default();
    let hooks = match config.path("core.hooksPath")? {
        Some(path) => path.is_relative().then(|| top.join(path)),
        // The project's next install is likely to set it.
        None => HOOK_FOLDERS.iter().any(|name| top.join(name).is_dir()).then(|| git_dir.join("hooks")),
    };
    if let Some(hooks) = hooks {
        pinned.set_raw_value("core.hooksPath", hooks.as_os_str().as_bytes())?;
    }
    if config.string("core.fsmonitor").is_some_and(|line| names_file_in(top, &line.to_string())) {
        pinned.set_raw_value("core.fsmonitor", "false")?;
    }

    // Git 2.54 can turn off a hook only by its name, and later ones also all hooks of an event.
    let mut hooks: BTreeSet<_> = HOOK_EVENTS.split_whitespace().map(Into::into).collect();
    for setting in config.settings().iter().filter(|setting| setting.section == "hook") {
        hooks.extend(setting.subsection.clone());
        hooks.extend((setting.name == "event").then(|| setting.value.clone()));
    }
    for name in hooks {
        pinned.set_raw_value_by("hook", Some(name.as_ref()), "enabled", "false")?;
    }

    for setting in config.settings().iter().filter(|setting| is_driver(setting)) {
        let line = started_in(top, setting).unwrap_or_else(|| setting.value.to_string());
        setting.add_to(&mut pinned, line.as_str().into())?;
    }
    Ok(pinned)
}

/// Whether it is a shell line that git runs by itself, to convert, compare or merge a file.
fn is_driver(setting: &Setting) -> bool {
    setting.is_filter_command()
        || [("diff", "textconv"), ("diff", "command"), ("diff", "external"), ("merge", "driver")]
            .contains(&(&setting.section, &setting.name))
}

/// A driver's line, changed to start in the user's checkout at `top`, if it might load a file from
/// the folder that it starts in.
fn started_in(top: &Path, setting: &Setting) -> Option<String> {
    let mut line = setting.value.to_string();
    // A filter that gets no path can start anywhere, and `python -m` loads from there unasked. But
    // git-lfs looks at the files that it is told of.
    let needs_no_files = setting.is_filter_command()
        && !line.contains("%f")
        && setting.subsection.as_ref().is_none_or(|name| name != lfs::FILTER);
    if line.is_empty() || !needs_no_files && !names_file_in(top, &line) {
        return None;
    }
    let mut top = shell_words::quote(&top.to_string_lossy()).into_owned();
    let mut prefix = "";
    if setting.section == "diff" {
        prefix = r#"for file; do shift; [ ! -f "$file" ] || file=$(realpath -- "$file"); set -- "$@" "$file"; done; "#;
    } else if setting.name != "process" {
        top = top.replace('%', "%%");
        for path in ["%f", "%O", "%A", "%B"] {
            line = line.replace(path, &format!("\"$OLDPWD\"/{path}"));
        }
    }
    Some(format!("{prefix}unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd {top} || exit; {line}"))
}

/// Whether a shell line has a word that is a relative path to a program or to a file under `top`.
fn names_file_in(top: &Path, line: &str) -> bool {
    let is_tree_file = |word: &str| {
        word.starts_with("./")
            || word == "--show-toplevel"
            || Path::new(word).is_relative() && top.join(word).is_file()
    };
    line.split(|c: char| c.is_whitespace() || "\"'=;|&()<>`".contains(c)).any(is_tree_file)
}
