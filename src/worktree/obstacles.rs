//! What in a checkout of the user's would be lost or disturbed if its branch moved.

use std::collections::BTreeSet;
use std::fmt;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gix::bstr::{BString, ByteSlice};
use gix::index::entry::Flags;
use gix::objs::tree::EntryKind;
use rustix::fs::OFlags;

use super::content::{Change, Version};
use super::git::locks::IndexLock;
use super::scan::{self, Reader};
use super::{Repo, git};
use crate::store::files;

#[derive(Clone, Debug)]
pub struct Obstacle {
    pub why: String,
    pub paths: Vec<BString>,
}

impl Obstacle {
    pub fn new(why: impl Into<String>) -> Self {
        Self { why: why.into(), paths: Vec::new() }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)?;
        if self.paths.is_empty() { Ok(()) } else { write!(f, ": {}", crate::text::some_of(&self.paths)) }
    }
}

pub struct UsersCheckout<'a> {
    repo: &'a Repo,
    pub git_dir: PathBuf,
    pub top: PathBuf,
    index: gix::index::State,
}

/// The checkouts that are on one branch: as a rule, one or none.
pub struct OnBranch<'a> {
    checkouts: Vec<UsersCheckout<'a>>,
    busy: Option<String>,
}

impl<'a> OnBranch<'a> {
    pub fn iter(&self) -> impl Iterator<Item = &UsersCheckout<'a>> {
        self.checkouts.iter()
    }

    pub fn obstacle(&self, changes: &[Change]) -> Result<Option<Obstacle>> {
        if let Some(why) = &self.busy {
            return Ok(Some(Obstacle::new(why)));
        }
        for checkout in &self.checkouts {
            let paths = checkout.in_the_way(changes, false)?;
            if !paths.is_empty() {
                return Ok(Some(Obstacle {
                    why: format!("files are in the way in {}", checkout.top.display()),
                    paths,
                }));
            }
        }
        Ok(None)
    }
}

impl<'a> UsersCheckout<'a> {
    pub fn all_on(repo: &'a Repo, branch: &str) -> Result<OnBranch<'a>> {
        let mut found = OnBranch { checkouts: Vec::new(), busy: None };
        for git_dir in repo.checkout_git_dirs()? {
            // A rebase detaches HEAD, and puts the branch where it ends up whatever became of it.
            let is_rebasing = |folder| {
                files::read(&git_dir.join(folder).join("head-name"))
                    .is_ok_and(|name| name.unwrap_or_default().trim() == branch.as_bytes())
            };
            if git::current_branch(&git_dir)?.as_deref() != Some(branch)
                && !["rebase-merge", "rebase-apply"].into_iter().any(is_rebasing)
            {
                continue;
            }
            let Some(top) = repo.top_of(&git_dir)? else {
                found.busy = Some(format!(
                    "nothing says where the checkout of {} is; run this from there",
                    git_dir.display()
                ));
                continue;
            };
            // A copy of a repository lists the linked checkouts of the original, which are not its to change.
            let owner =
                gix::discover::path::from_gitdir_file(&top.join(".git")).map(|found| found.canonicalize());
            let owner = owner.ok().and_then(Result::ok);
            if owner.as_ref() != Some(&git_dir) && (owner.is_some() || is_agents(&git_dir)) {
                continue;
            }
            IndexLock::clear_if_dead(&git_dir)?;
            let index = repo.index_in(&git_dir)?.into();
            let checkout = Self { repo, git_dir, top, index };
            found.busy = found.busy.or(checkout
                .operation()
                .map(|what| format!("{what} is in progress in {}", checkout.top.display())));
            found.checkouts.push(checkout);
        }
        Ok(found)
    }

    fn operation(&self) -> Option<&'static str> {
        let conflicted = self
            .index
            .entries()
            .iter()
            .any(|entry| entry.stage_raw() != 0)
            .then_some("the resolving of a conflict");
        git::operation_in(&self.git_dir).or(conflicted).or(self
            .git_dir
            .join("index.lock")
            .exists()
            .then_some("another git command"))
    }

    /// Whether it is the checkout of a dabs worktree, whose files a box has written.
    pub fn is_agents(&self) -> bool {
        is_agents(&self.git_dir)
    }

    fn staged(&self, path: &[u8]) -> Version {
        let entry = self.index.entry_by_path(path.into())?;
        Some((entry.mode.to_tree_entry_mode()?.kind(), entry.id))
    }

    /// Whether the index has all of `changes`.
    pub fn has_staged(&self, changes: &[Change]) -> Result<bool> {
        Ok(changes.iter().all(|change| self.staged(&change.path) == change.new))
    }

    /// The user's files, staged or not, tracked or ignored, that `changes` would overwrite.
    /// With `half_done`, what the changes themselves may have left is not counted.
    pub fn in_the_way(&self, changes: &[Change], half_done: bool) -> Result<Vec<BString>> {
        let (top, mut reader) = (files::open_dir(&self.top)?, Reader::new(self.repo, &self.index));
        let known: BTreeSet<&[u8]> = changes
            .iter()
            .filter(|change| half_done || change.old.is_some())
            .map(|change| change.path.as_bytes())
            .collect();
        let mut found = BTreeSet::<BString>::new();
        for Change { path, old, new } in changes {
            let name = path.to_path()?;
            let stat = files::open_beneath(&top, name, OFlags::PATH | OFlags::NOFOLLOW)
                .ok()
                .map(rustix::fs::fstat)
                .transpose()?;
            let is_folder =
                stat.is_some_and(|stat| rustix::fs::FileType::from_raw_mode(stat.st_mode).is_dir());
            let entry = self.index.entry_by_path(path.as_ref());
            let is_safe = match (stat, old) {
                _ if self.staged(path) != *old => false,
                (None, _) => {
                    half_done || entry.is_none_or(|entry| entry.flags.contains(Flags::SKIP_WORKTREE))
                }
                (Some(_), Some((EntryKind::Commit, _)))
                    if new.is_none_or(|(kind, _)| kind == EntryKind::Commit) =>
                {
                    true
                }
                (Some(_), _) if is_folder => {
                    found.extend(
                        self.files_under(name)?.into_iter().filter(|file| !known.contains(file.as_bytes())),
                    );
                    half_done || old.is_none_or(|(kind, _)| kind == EntryKind::Commit)
                }
                (Some(stat), _)
                    if entry.is_some_and(|entry| scan::is_untouched(&stat, entry, &self.index)) =>
                {
                    true
                }
                (Some(_), _) => {
                    let now = reader.hash(top.as_fd(), name, path.as_ref()).ok();
                    now.is_some() && now == *old || half_done && self.is_written(&mut reader, path, *new)
                }
            };
            found.extend((!is_safe).then(|| path.clone()));
            if old.is_none() {
                let is_file = |above: &[u8]| {
                    self.top.join(above.to_path_lossy()).symlink_metadata().is_ok_and(|found| !found.is_dir())
                };
                let folders = path.find_iter("/").map(|slash| &path[..slash]);
                let staged_below = self
                    .index
                    .prefixed_entries([path.as_bytes(), b"/"].concat().as_bstr())
                    .unwrap_or_default();
                let blockers = folders.filter(|above| is_file(above) || self.staged(above).is_some());
                let blockers =
                    blockers.chain(staged_below.iter().map(|entry| entry.path(&self.index).as_bytes()));
                found.extend(blockers.filter(|blocker| !known.contains(blocker)).map(BString::from));
            }
        }
        Ok(found.into_iter().collect())
    }

    /// Undoes those of `changes` that have reached the files and not the index.
    pub fn take_back(&self, changes: &[Change]) -> Result<()> {
        let (mut reader, mut restore) = (Reader::new(self.repo, &self.index), Vec::new());
        for Change { path, old, new } in
            changes.iter().filter(|change| self.staged(&change.path) == change.old)
        {
            let file = self.top.join(path.to_path()?);
            let is_gone = !file.symlink_metadata().is_ok_and(|found| !found.is_dir());
            let is_new = self.is_written(&mut reader, path, *new);
            if is_new {
                std::fs::remove_file(file)?;
            }
            if old.is_some() && (is_new || is_gone) {
                restore.extend([path.as_bytes(), b"\0"].concat());
            }
        }
        self.repo
            .in_checkout(&self.git_dir, &self.top)?
            .git(["checkout-index", "--quiet", "-z", "--stdin"])
            .feed(restore)
            .map(drop)
    }

    /// Whether the file at `path` is `version`, or as much of it as a git wrote before it was killed.
    fn is_written(&self, reader: &mut Reader<'_>, path: &BString, version: Version) -> bool {
        let (Some((_, id)), Ok(top), name) = (version, files::open_dir(&self.top), path.to_path_lossy())
        else {
            return false;
        };
        let is_its_start = || {
            let whole = self.repo.find_blob(id).ok()?;
            Some(whole.data.starts_with(&files::read_untrusted(&top, &name, whole.data.len() as u64).ok()?))
        };
        reader.hash(top.as_fd(), &name, path.as_ref()).ok() == version || is_its_start() == Some(true)
    }

    fn files_under(&self, folder: &Path) -> Result<Vec<BString>> {
        let mut paths = Vec::new();
        for entry in walkdir::WalkDir::new(self.top.join(folder)) {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                paths.push(entry.path().strip_prefix(&self.top)?.as_os_str().as_bytes().into());
            }
        }
        Ok(paths)
    }
}

fn is_agents(git_dir: &Path) -> bool {
    git_dir.extension().is_some_and(|extension| extension == "dabs")
}
