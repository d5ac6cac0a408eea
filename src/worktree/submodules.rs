//! Submodules. Each is a worktree in its own right, of the copy that the user's repository has, and
//! shares its node with the worktree around it.

use std::cell::OnceCell;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::index::State as Index;
use gix::objs::tree::EntryKind;

use super::content::Change;
use super::git::Edits;
use super::refs::{self, Refs};
use super::{Base, Checkout, Proposal, Repo, Worktree};
use crate::store::{Place, WorktreeRecord, files};

/// What `.gitmodules` declares and a tree has.
pub(super) struct Declared {
    pub name: BString,
    pub path: BString,
    commit: ObjectId,
}

impl Repo {
    fn gitlink(&self, commit: ObjectId, path: &BStr) -> Result<Option<ObjectId>> {
        let version = self.version(self.tree_of(commit)?, path)?;
        Ok(version.filter(|(kind, _)| *kind == EntryKind::Commit).map(|(_, id)| id))
    }

    /// A `.gitmodules` that git could not read declares nothing.
    pub(super) fn declared_submodules(&self, commit: ObjectId) -> Result<Vec<Declared>> {
        let Some((EntryKind::Blob, id)) = self.version(self.tree_of(commit)?, ".gitmodules".into())? else {
            return Ok(Vec::new());
        };
        let text = self.find_blob(id)?.take_data();
        let config = gix::config::File::try_from(text.as_bstr()).unwrap_or_default();
        let goes_down =
            |path: &BStr| path.to_path_lossy().components().all(|part| matches!(part, Component::Normal(_)));
        let mut found = Vec::<Declared>::new();
        for section in config.sections_by_name("submodule").into_iter().flatten() {
            let (Some(name), Some(path)) = (section.header().subsection_name(), section.value("path")) else {
                continue;
            };
            let path = BString::from(path.trim_end_with(|c| c == '/'));
            if goes_down(name) && goes_down(path.as_ref()) && found.iter().all(|other| other.path != path) {
                found.extend(self.gitlink(commit, path.as_ref())?.map(|commit| Declared {
                    name: name.into(),
                    path,
                    commit,
                }));
            }
        }
        Ok(found)
    }
}

impl WorktreeRecord {
    /// Enters the submodules of `commit` that the user's checkout, whose git dir is `own`, has a copy
    /// of. Returns the paths of the others.
    pub fn find_submodules(&mut self, repo: &Repo, own: &Path, commit: ObjectId) -> Result<Vec<PathBuf>> {
        let mut absent = Vec::new();
        for Declared { name, path, commit } in repo.declared_submodules(commit)? {
            let (path, name) = (path.to_path()?, name.to_path()?);
            let origin = self.origin.join(path);
            let populated =
                Checkout::around(&origin)?.filter(|found| found.top == origin).map(|found| found.common_dir);
            let mut copies =
                populated.into_iter().chain([own, &self.git_dir].map(|dir| dir.join("modules").join(name)));
            let is_usable = |copy: &Repo| copy.has_object(commit) && copy.check_complete().is_ok();
            let copy =
                copies.find_map(|git_dir| Some((Repo::open(&git_dir).ok().filter(is_usable)?, git_dir)));
            let is_free = |git_dir: &PathBuf| {
                *git_dir != self.git_dir && self.submodules.iter().all(|other| other.git_dir != *git_dir)
            };
            let Some((copy, git_dir)) = copy.filter(|(_, git_dir)| is_free(git_dir)) else {
                absent.push(path.to_owned());
                continue;
            };
            let at = Place { space: self.at.space, path: self.at.path.join(path) };
            let mut record = Self {
                origin,
                git_dir: git_dir.clone(),
                at,
                base: RECORDED.into(),
                submodules: Vec::new(),
                ..self.clone()
            };
            absent.extend(
                record.find_submodules(&copy, &git_dir, commit)?.iter().map(|inner| path.join(inner)),
            );
            self.submodules.push(record);
        }
        Ok(absent)
    }

    /// Gives the worktree its branch. A submodule's is named after the node, so that it is always free.
    pub fn name_branches(&mut self, name: &str, id: &str) {
        self.branch = format!("dabs/{name}");
        self.submodules.iter_mut().for_each(|submodule| submodule.name_branches(id, id));
    }
}

/// A submodule's base is no branch, but the commit that the outer base records. In the box it has this name.
const RECORDED: &str = "refs/remotes/superproject/HEAD";

/// For a submodule's belongings, inside the folder that has the outer worktree's.
pub(super) fn folder_of(outer: &Path, number: usize) -> PathBuf {
    outer.join("modules").join(number.to_string())
}

impl Worktree<'_> {
    pub(super) fn submodules(&self) -> impl Iterator<Item = Worktree<'_>> {
        self.record.submodules.iter().enumerate().map(|(number, record)| Worktree {
            record,
            dir: folder_of(&self.dir, number),
            outer: Some(self),
            repo: OnceCell::new(),
            ..*self
        })
    }

    /// Its path in the worktree around it.
    pub(super) fn path_in_outer(&self) -> &BStr {
        let inner = self.outer.and_then(|outer| self.record.at.path.strip_prefix(&outer.record.at.path).ok());
        inner.map_or(&b""[..], |path| path.as_os_str().as_bytes()).into()
    }

    /// The commit that the outer worktree's `commit` records for this submodule, if it is at hand.
    pub(super) fn recorded_in(&self, commit: ObjectId) -> Result<Option<ObjectId>> {
        let (Some(outer), repo) = (self.outer, self.repo()?) else { return Ok(None) };
        Ok(outer.repo()?.gitlink(commit, self.path_in_outer())?.filter(|id| repo.has_object(id)))
    }

    /// Cuts each at the commit that `start` records. Where the base records another, that is its base.
    pub(super) fn cut_submodules(&self, base: &Base, start: ObjectId, is_trusted: bool) -> Result<()> {
        for submodule in self.submodules() {
            let (record, path) = (submodule.record, submodule.path_in_outer());
            let cut = || {
                let start = submodule.recorded_in(start)?.context("its commit is gone")?;
                let base =
                    Base { name: RECORDED.into(), tip: submodule.recorded_in(base.tip)?.unwrap_or(start) };
                let like = Checkout {
                    top: record.origin.clone(),
                    git_dir: record.git_dir.clone(),
                    common_dir: record.git_dir.clone(),
                };
                files::make_dirs(&submodule.dir)?;
                submodule.cut(&base, start, &like, is_trusted)
            };
            cut().with_context(|| format!("in the submodule {path}"))?;
        }
        Ok(())
    }

    /// The submodules that a box can be given.
    pub(super) fn present_submodules(&self) -> impl Iterator<Item = Worktree<'_>> {
        self.submodules().filter(|each| each.is_linked())
    }

    /// Fails if `changes` would land a link to a commit that exists only in a box.
    pub fn check_links(&self, changes: &[Change]) -> Result<()> {
        for submodule in self.submodules() {
            let path = submodule.path_in_outer();
            if let Some((EntryKind::Commit, id)) =
                changes.iter().find(|change| change.path == path).and_then(|change| change.new)
            {
                ensure!(
                    submodule.repo().is_ok_and(|repo| repo.has_object(id)),
                    "your copy of the submodule {path} lacks its commit"
                );
            }
        }
        Ok(())
    }

    /// The submodules that have gone on from the commit that `index` records, each with its own.
    ///
    /// One that merely lags, as after a rebase, is no change: taking it for one would undo the base's.
    pub(super) fn advanced_submodules(&self, index: &Index) -> Result<Vec<(BString, ObjectId)>> {
        let mut advanced = Vec::new();
        for submodule in self.submodules().filter(|each| each.admin_dir().exists()) {
            let (repo, path) = (submodule.repo()?, submodule.path_in_outer());
            let recorded = index
                .entry_by_path(path)
                .filter(|entry| entry.mode.is_submodule() && repo.has_object(entry.id));
            if let (Some(recorded), Some(head), Some(origin)) =
                (recorded, submodule.head()?, submodule.origin()?)
                && head != recorded.id
                && repo.is_ancestor(recorded.id, head)?
                && !repo.is_ancestor(head, origin)?
            {
                advanced.push((path.to_owned(), head));
            }
        }
        Ok(advanced)
    }

    /// Shows `look` what each submodule among `changes` proposes, at any depth, with its path from the top.
    pub fn visit_submodules(
        &self,
        changes: &[Change],
        look: &mut dyn FnMut(&BStr, &Proposal<'_>) -> Result<()>,
    ) -> Result<()> {
        for submodule in self.submodules() {
            let change = changes.iter().find(|change| change.path == submodule.path_in_outer());
            let (Some(change), Ok(repo)) = (change, submodule.repo()) else { continue };
            let [Some(old), Some(new)] =
                [change.old, change.new].map(|version| Some(repo.find_commit(version?.1).ok()?.id))
            else {
                continue;
            };
            // Even a step back must show, so the diff is from the old link and not from a merge base.
            let proposal = Proposal::between(repo, Base { name: RECORDED.into(), tip: old }, new)?;
            let top = &self.node.place().context("the worktree is gone")?.path;
            look(submodule.record.at.path.strip_prefix(top)?.as_os_str().as_bytes().into(), &proposal)?;
            submodule.visit_submodules(&proposal.whole_change(), look)?;
        }
        Ok(())
    }

    /// Keeps a submodule's own commits for good. The outer repository may have landed a link to any of
    /// them, and git would not count that as a use.
    pub(super) fn keep_linked_commits(&self, own: &Refs, edits: &mut Edits) -> Result<()> {
        let Some(origin) = own.get(refs::ORIGIN.as_bytes()).filter(|_| self.outer.is_some()) else {
            return Ok(());
        };
        let tips = own.iter().filter(|(name, _)| name.starts_with_str(refs::TIPS)).map(|(_, id)| *id);
        let tips: std::collections::BTreeSet<_> = tips.chain(self.repo()?.tip(&self.branch_ref())?).collect();
        tips.iter()
            .filter(|tip| *tip != origin)
            .for_each(|tip| edits.set(format!("refs/dabs/linked/{tip}"), *tip));
        edits.end_step();
        Ok(())
    }
}
