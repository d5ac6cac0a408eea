//! The branch from which a worktree is cut.

use std::path::Path;

use anyhow::{Context, Result, bail};
use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::landing::Divergence;
use super::provenance::Provenance;
use super::{Repo, Worktree, git, refs};
use crate::Problem;
use crate::store::{WorktreeRecord, files};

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

    pub fn short_name(&self) -> &str {
        short_name(&self.name)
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

/// A worktree's base as it is today.
#[derive(Clone, Debug)]
pub struct Target {
    /// In full. It differs from the record if the branch was renamed.
    pub name: String,
    /// If the branch is gone, the commit that the worktree was cut from.
    pub tip: ObjectId,
    pub exists: bool,
    /// Only if it has commits that the branch lacks.
    pub upstream: Option<Base>,
    pub note: Option<String>,
    /// With none, every commit that the base lacks counts as work.
    pub provenance: Option<Provenance>,
}

impl Target {
    pub fn exactly(base: Base) -> Self {
        Self { name: base.name, tip: base.tip, exists: true, upstream: None, note: None, provenance: None }
    }

    /// The same worktree's work, measured against another branch.
    pub fn redirected(&self, base: Base) -> Self {
        Self { provenance: self.provenance.clone(), ..Self::exactly(base) }
    }

    /// The line from `tip` beside `base`, without the commits that the worktree's base has dropped.
    pub(super) fn divergence<'a>(
        &self,
        repo: &'a Repo,
        tip: ObjectId,
        base: ObjectId,
    ) -> Result<Divergence<'a>> {
        let whole = Divergence::of(repo, tip, base)?;
        match &self.provenance {
            Some(provenance) => {
                provenance.dropped_from(repo, &whole).and_then(|dropped| whole.without(&dropped))
            }
            None => Ok(whole),
        }
    }

    pub fn as_base(&self) -> Base {
        Base { name: self.name.clone(), tip: self.tip }
    }

    pub(super) fn find(
        repo: &Repo,
        recorded: &str,
        origin: impl FnOnce() -> Result<ObjectId>,
    ) -> Result<Self> {
        let was = short_name(recorded);
        let (name, tip, note) = match repo.tip(recorded)? {
            Some(tip) => (recorded.to_owned(), tip, None),
            None => match renamed(repo, recorded)? {
                Some(Base { name, tip }) => {
                    (name.clone(), tip, Some(format!("its base {was} was renamed to {}", short_name(&name))))
                }
                None => {
                    let note = Some(format!("its base {was} is gone"));
                    return Ok(Self {
                        name: recorded.into(),
                        tip: origin()?,
                        exists: false,
                        upstream: None,
                        note,
                        provenance: None,
                    });
                }
            },
        };
        let mut upstream = None;
        if let Some(name) = repo.config().upstream_of(&name)
            && let Some(remote) = repo.tip(&name)?.filter(|remote| *remote != tip)
            && !repo.is_ancestor(remote, tip)?
        {
            upstream = Some(Base { name, tip: remote });
        }
        Ok(Self { name, tip, exists: true, upstream, note, provenance: None })
    }

    pub fn short_name(&self) -> &str {
        short_name(&self.name)
    }
}

/// The branch whose reflog says that it once had the name `old`.
fn renamed(repo: &Repo, old: &str) -> Result<Option<Base>> {
    for (name, tip) in repo.refs_under("refs/heads/")? {
        let name = format!("refs/heads/{name}");
        let log = files::read(&repo.common_dir().join("logs").join(&name))?.unwrap_or_default();
        if log.contains_str(format!("\tBranch: renamed {old} to ")) {
            return Ok(Some(Base { name, tip }));
        }
    }
    Ok(None)
}

impl Worktree<'_> {
    pub fn target(&self) -> Result<Target> {
        let target = self.find_target()?;
        let provenance = Provenance::new(target.tip, &self.own_refs()?, self.dir.clone());
        // With the base gone, nothing says which of its commits were dropped and which just were not merged.
        Ok(Target { provenance: target.exists.then_some(provenance), ..target })
    }

    fn find_target(&self) -> Result<Target> {
        if let Some(outer) = self.outer {
            let tip =
                self.recorded_in(outer.find_target()?.tip)?.or(self.origin()?).context("its base is gone")?;
            return Ok(Target::exactly(Base { name: self.record.base.clone(), tip }));
        }
        Target::find(self.repo()?, &self.record.base, || self.origin()?.context("its base is gone"))
    }

    /// The commit that it was cut from.
    pub fn origin(&self) -> Result<Option<ObjectId>> {
        self.repo()?.tip(&self.own_ref(refs::ORIGIN).to_string())
    }
}
