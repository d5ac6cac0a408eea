//! Keeping the user's own git, run in a worktree's checkout, from running what a box wrote there.
//!
//! The repository's config includes a file of ours, for dabs's checkouts alone. That file turns off
//! the hooks that config names, and sends git to the user's own checkout for every other program.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gix::bstr::ByteSlice;

use super::git::locks::OwnLock;
use super::git::{PINNED_CONFIG, Scope, Setting, UserConfig};
use super::{Repo, Worktree, lfs};
use crate::store::files;

const INCLUDE: &str = "includeIf.gitdir:./worktrees/*.dabs.path";
const INCLUDE_SECTION: &str = "[includeIf \"gitdir:./worktrees/*.dabs\"]\n\tpath = dabs.config\n";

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
        let text = pinned_config(&repo.config().lasting(), &self.steadiest_top()?, git_dir)?.to_bstring();
        if files::read(&git_dir.join(PINNED_CONFIG))?.unwrap_or_default() != text {
            files::write(&git_dir.join(PINNED_CONFIG), &text)?;
        }
        if is_include_in_force(repo.config()) {
            return Ok(());
        }
        let _lock = OwnLock::take(git_dir.join("config.lock"))?;
        if is_include_in_force(Repo::open(git_dir)?.config()) {
            return Ok(());
        }
        let path = files::resolve(&git_dir.join("config"))?;
        let (text, permissions) = (std::fs::read(&path)?, path.metadata()?.permissions());
        // An earlier one goes only if it is a whole section, with no line of the user's under it.
        let mut text = text.replace(format!("{INCLUDE_SECTION}["), "[");
        if !text.is_empty() && !text.ends_with(b"\n") {
            text.push(b'\n');
        }
        files::write(&path, [&text, INCLUDE_SECTION.as_bytes()].concat())?;
        Ok(std::fs::set_permissions(path, permissions)?)
    }

    /// All of the repository's worktrees share the file, so it names the user's checkout that is least
    /// likely to go: the main one, or in a bare repository the first.
    fn steadiest_top(&self) -> Result<PathBuf> {
        let repo = self.repo()?;
        let mut git_dirs = repo.checkout_git_dirs()?;
        git_dirs.retain(|git_dir| git_dir.extension().is_none_or(|extension| extension != "dabs"));
        git_dirs.sort();
        let top = git_dirs.first().filter(|_| self.outer.is_none()).map(|git_dir| repo.top_of(git_dir));
        Ok(top.transpose()?.flatten().unwrap_or(self.users_top()))
    }
}

/// The last value of a key wins, so our file must be included after all that it overrides.
fn is_include_in_force(config: &UserConfig) -> bool {
    let is_overridden = |setting: &Setting| {
        ["hook", "filter", "diff", "merge"].contains(&&*setting.section)
            || setting.has_key("core.hooksPath")
            || setting.has_key("core.fsmonitor")
    };
    let is_relevant = |setting: &&Setting| {
        setting.has_key(INCLUDE) || setting.scope == Scope::Repository && is_overridden(setting)
    };
    config.settings().iter().rfind(is_relevant).is_some_and(|setting| setting.has_key(INCLUDE))
}

fn pinned_config(config: &UserConfig, top: &Path, git_dir: &Path) -> Result<gix::config::File> {
    let mut pinned = gix::config::File::default();
    // These two are pinned even if they are not set, since the project's next install may set them.
    let hooks = config.path("core.hooksPath")?.map_or(git_dir.join("hooks"), |path| top.join(path));
    pinned.set_raw_value("core.hooksPath", hooks.as_os_str().as_bytes())?;
    pinned.set_raw_value("core.fsmonitor", "false")?;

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
        setting.add_to(&mut pinned, started_in(top, setting).as_str().into())?;
    }
    Ok(pinned)
}

/// Whether it is a shell line that git runs by itself, to convert, compare or merge a file.
fn is_driver(setting: &Setting) -> bool {
    setting.is_filter_command()
        || [("diff", "textconv"), ("diff", "command"), ("diff", "external"), ("merge", "driver")]
            .contains(&(&setting.section, &setting.name))
}

/// A driver's line, changed to start in the user's checkout at `top`, with absolute paths for the
/// files that git gives it. Any program may load code from the folder that it starts in, as
/// `python -m` and `npx` do.
fn started_in(top: &Path, setting: &Setting) -> String {
    let mut line = setting.value.to_string();
    // git-lfs loads no code from there, and it looks at the files that it is told of.
    let is_lfs =
        setting.subsection.as_ref().is_some_and(|name| name == lfs::FILTER) && line.starts_with("git-lfs ");
    if line.is_empty() || is_lfs {
        return line;
    }
    let mut top = shell_words::quote(&top.to_string_lossy()).into_owned();
    // Git adds the paths for a diff as arguments, and puts the others in place of `%f` and the like.
    let absolute =
        r#"for file; do shift; [ ! -f "$file" ] || file=$(realpath -- "$file"); set -- "$@" "$file"; done; "#;
    let prefix = match &*setting.name {
        "textconv" => absolute.to_owned(),
        // The first is only the name to show.
        "command" | "external" => format!(r#"name=$1; shift; {absolute}set -- "$name" "$@"; "#),
        "process" => String::new(),
        _ => {
            top = top.replace('%', "%%");
            for path in ["%f", "%O", "%A", "%B"] {
                line = line.replace(path, &format!("\"$checkout\"/{path}"));
            }
            "checkout=$PWD; ".to_owned()
        }
    };
    format!("{prefix}unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd {top} 2>/dev/null || cd /; {line}")
}
