//! Finding the repository around a folder of the user's.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use gix::bstr::ByteSlice;

use crate::Problem;
use crate::store::files;

/// One of a repository's checkouts, with every path free of symlinks.
#[derive(Clone, Debug)]
pub struct Checkout {
    /// The top folder; for a bare repository, its git dir.
    pub top: PathBuf,
    /// Where this checkout's `HEAD` and index are.
    pub git_dir: PathBuf,
    /// The git dir that all of the checkouts share.
    pub common_dir: PathBuf,
}

impl Checkout {
    /// The checkout that holds `folder`. Never ask this of a folder in the store: a box may have
    /// made a repository there.
    pub fn around(folder: &Path) -> Result<Option<Self>> {
        let Ok((found, trust)) = gix::discover::upwards(folder) else { return Ok(None) };
        let (git_dir, top) = found.into_repository_and_work_tree_directories();
        let git_dir = files::resolve(&git_dir)?;
        let common_dir = match gix::discover::path::from_plain_file(&git_dir.join("commondir")).transpose()? {
            Some(relative) => files::resolve(&git_dir.join(relative))?,
            None => git_dir.clone(),
        };
        if trust != gix::sec::Trust::Full && !super::git::Git::accepts(top.as_ref().unwrap_or(&git_dir)) {
            bail!(
                Problem::new(format!("the repository at {} belongs to another user", git_dir.display()))
                    .hint("if you trust it, name it in git's `safe.directory`")
            );
        }
        Ok(Some(Self { top: files::resolve(top.as_ref().unwrap_or(&git_dir))?, git_dir, common_dir }))
    }

    /// The `.git` of each submodule here, at any depth, and of each linked worktree.
    pub fn other_git_links(&self) -> Result<Vec<PathBuf>> {
        let mut links = Vec::new();
        let linked = self.common_dir.join("worktrees");
        for admin in files::names_in(&linked)?.iter().map(|name| linked.join(name)) {
            let link = gix::discover::path::from_plain_file(&admin.join("gitdir")).transpose()?;
            links.extend(link.and_then(|link| admin.join(link).canonicalize().ok()));
        }
        links.retain(|link| *link != self.top.join(".git"));
        self.submodule_links(&mut links).map(|()| links)
    }

    fn submodule_links(&self, links: &mut Vec<PathBuf>) -> Result<()> {
        if !self.top.join(".gitmodules").exists() || !self.git_dir.join("index").exists() {
            return Ok(());
        }
        let index = super::Repo::open(&self.git_dir)?.index_in(&self.git_dir)?;
        for entry in index.entries().iter().filter(|entry| entry.mode.is_submodule()) {
            let top = self.top.join(entry.path(&index).to_path()?);
            if let Some(submodule) = Self::around(&top)?.filter(|found| found.top == top) {
                links.push(top.join(".git"));
                submodule.submodule_links(links)?;
            }
        }
        Ok(())
    }

    /// The folder that stands for the whole repository: its main checkout, where that can be known.
    pub fn main_folder(&self) -> &Path {
        let hidden = self.common_dir.file_name().is_some_and(|name| name == ".git" || name == ".bare");
        self.common_dir.parent().filter(|_| hidden).unwrap_or(&self.top)
    }
}
