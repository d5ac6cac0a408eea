//! The branch from which a worktree is cut.

use std::path::Path;

use anyhow::{Result, bail};
use gix::ObjectId;

use super::{Repo, git};
use crate::Problem;
use crate::store::WorktreeRecord;

#[derive(Clone, Debug)]
pub struct Base {
    /// In full, as in `refs/heads/main`.
    pub name: String,
    pub tip: ObjectId,
}

impl Base {
    /// The local or remote-tracking branch `name`.
    pub fn named(repo: &Repo, name: &str) -> Result<Self> {
        let spellings = [format!("refs/heads/{name}"), format!("refs/remotes/{name}"), name.to_owned()];
        let is_branch = |full: &String| {
            short_name(full) != full && gix::validate::reference::name(full.as_str().into()).is_ok()
        };
        for name in spellings.into_iter().filter(is_branch) {
            if let Some(tip) = repo.tip(&name)? {
                return Ok(Self { name, tip });
            }
        }
        bail!(Problem::new(format!("there is no branch `{name}`")).hint("`git branch --all` lists them"))
    }

    /// The branch that the checkout with this git dir is on.
    pub fn current(repo: &Repo, git_dir: &Path) -> Result<Self> {
        let Some(name) = git::current_branch(git_dir)? else {
            bail!(
                Problem::new("HEAD is detached, so there is no branch to cut a worktree from")
                    .hint("name one, as in `--base main`")
            );
        };
        match repo.tip(&name)? {
            Some(tip) => Ok(Self { name, tip }),
            None => bail!(
                Problem::new(format!(
                    "`{}` has no commits yet, and a worktree starts from one",
                    short_name(&name)
                ))
                .hint("make one, as in `git commit --allow-empty -m Start`")
            ),
        }
    }

    /// Whether a box may have written its files, with nobody having landed them.
    pub fn is_agents(&self) -> bool {
        self.name.split('/').rev().skip(1).any(|part| part == "dabs")
    }
}

pub fn short_name(full: &str) -> &str {
    full.strip_prefix("refs/heads/").or_else(|| full.strip_prefix("refs/remotes/")).unwrap_or(full)
}

impl WorktreeRecord {
    /// The base as a user would write it: `main`, `origin/main`.
    pub fn base_name(&self) -> &str {
        short_name(&self.base)
    }
}
