//! The places that a box can stand on: a fresh worktree, or a copy.

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result};
use gix::bstr::BString;

use super::Draft;
use crate::ops::guard;
use crate::sandbox::Origin;
use crate::store::{Kind, Node, Place, Workdir, WorktreeRecord, copy_tree, files};
use crate::worktree::scan::Scan;
use crate::worktree::{Base, Checkout, Repo, Worktree};

pub enum Start<'a> {
    Current,
    Named(&'a str),
    /// A commit on top of a base.
    At(&'a Base, gix::ObjectId),
}

pub struct Cut {
    pub node: Node,
    pub left_behind: usize,
    /// What git ignores in the user's checkout.
    pub ignored: Vec<BString>,
    /// The submodules that stay empty, since the repository has no copy of their commit.
    pub absent: Vec<PathBuf>,
}

/// Cuts a worktree of the repository around `folder`.
pub fn cut(
    draft: &mut Draft<'_>,
    folder: &Path,
    start: Start<'_>,
    at: &Place,
    name: Option<String>,
) -> Result<Cut> {
    let cx = draft.cx;
    let checkout = Checkout::around(folder)?.context("the repository is gone")?;
    let repo = Repo::open(&checkout.common_dir)?;
    repo.check_complete()?;
    let (base, commit) = match start {
        Start::Current => (Base::current(&repo, &checkout.git_dir)?, None),
        Start::Named(name) => (Base::named(&repo, name)?, None),
        Start::At(base, commit) => (base.clone(), Some(commit)),
    };
    let mut record = WorktreeRecord {
        origin: checkout.top.clone(),
        git_dir: checkout.common_dir.clone(),
        branch: String::new(),
        recipe: draft.recipe.into(),
        base: base.name.clone(),
        at: at.clone(),
        gone: false,
        submodules: Vec::new(),
    };
    let absent = record.find_submodules(&repo, &checkout.git_dir, commit.unwrap_or(base.tip))?;
    // A filter may be a script in the tree, and a branch of any name may have an agent's version of that.
    let is_trusted = commit.is_none_or(|commit| commit == base.tip)
        && !base.is_agents()
        && !(repo.has_filters() && guard::has_unreviewed_files(cx, &repo, base.tip)?);
    let node = draft.add(cx.project_id.label(), name, None, Kind::Worktree(record))?;
    let worktree = Worktree::of(&cx.store, &node).context("the node is no worktree")?;
    Worktree::check_branch_is_free(&repo, &worktree.record.branch)?;
    let (left_behind, ignored) = thread::scope(|scope| {
        // A bare repository has no files to tell of.
        let counting = scope.spawn(|| users_files(&checkout).unwrap_or_default());
        worktree
            .cut(&base, commit.unwrap_or(base.tip), &checkout, is_trusted)
            .map(|()| crate::joined(counting))
    })?;
    Ok(Cut { node, left_behind, ignored, absent })
}

/// How many files are uncommitted, and which are ignored.
fn users_files(checkout: &Checkout) -> Result<(usize, Vec<BString>)> {
    let repo = Repo::open(&checkout.git_dir)?;
    let index = repo.index_in(&checkout.git_dir)?;
    let scan = Scan::of(&repo, files::open_dir(&checkout.top)?.as_fd(), &index, None, None)?;
    let staged = !repo.index_holds(&index, repo.head_tree_id()?.detach())?;
    Ok((scan.edits().max(staged.into()), scan.ignored))
}

/// Copies the host's `path`, or the checkout of `worktree` instead, into a new workdir.
pub fn copy(
    draft: &mut Draft<'_>,
    path: &Path,
    worktree: Option<&Node>,
    at: &Place,
    name: Option<String>,
    copied: &dyn Fn(u64),
) -> Result<Node> {
    let cx = draft.cx;
    let from = worktree.and_then(Origin::of_place).unwrap_or_else(|| Origin::real(path));
    let node = draft.add(
        cx.project_id.label(),
        name,
        None,
        Kind::Workdir(Workdir { origin: from.path(), at: at.clone() }),
    )?;
    let run = || {
        let to = node.path();
        files::make_dirs(to.parent().unwrap_or(&to))?;
        copy_tree(&from.open()?, &to, copied)?;
        // A `.git` file would make the copy pass for the checkout that it came from.
        if to.join(".git").symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()) {
            std::fs::remove_file(to.join(".git"))?;
        }
        anyhow::Ok(())
    };
    run().with_context(|| format!("cannot copy {}", from.path().display())).map(|()| node)
}
