//! Telling which project a repository is, after it has been moved, copied or cloned again.

use std::path::{Path, PathBuf};

use anyhow::Result;
use gix::ObjectId;

use super::{Context, UndoEntry, destroy};
use crate::recipe::trust::Trust;
use crate::store::{
    Inode, Kind, NodeId, Project, Relocation, Sighting, Store, files, mark_project, marked_project,
};
use crate::worktree::{Repo, Worktree, git};

/// How a repository stands to what the store knows.
#[derive(Clone, Debug)]
pub enum Standing {
    /// As the store last saw it. A folder that is no repository is always this.
    Known,
    /// The store has nothing of it yet.
    New,
    /// The store has it at this path, and lacks a note of that or has an outdated one.
    Unrecorded,
    MovedFrom(Project),
    /// It has taken the place of a repository with which it shares a root commit.
    ClonedAgain,
    /// It has the id of another repository, which is still there.
    Copied,
}

/// Changes nothing. [`Context::settle`] acts on the answer.
pub(super) fn identify(store: &Store, project: &Project) -> Result<(NodeId, Standing)> {
    let Some(git_dir) = &project.git_dir else {
        return Ok((NodeId::of_project(project, "")?, Standing::Known));
    };
    loop {
        // Another command may claim the repository meanwhile. It writes the mark before anything in the
        // store, so with the same mark afterwards, nothing of that claim has been seen.
        let mark = marked_project(git_dir);
        let found = identify_marked(store, project, git_dir, mark.clone())?;
        if marked_project(git_dir) == mark {
            return Ok(found);
        }
    }
}

fn identify_marked(
    store: &Store,
    project: &Project,
    git_dir: &Path,
    mark: Option<NodeId>,
) -> Result<(NodeId, Standing)> {
    let (by_path, inode) = (NodeId::of_project(project, "")?, Inode::of(git_dir));
    // Several commands may be first at once, so they must all come to the same new id.
    let fresh = || NodeId::of_project(project, &format!("{inode:?} {mark:?}"));
    let is_same_folder = |seen: &Sighting| inode.is_some() && seen.inode == inode;

    if let Some(id) = mark.clone().or_else(|| project_of_worktrees(store, git_dir)) {
        let Some(seen) = last_seen(store, &id) else { return Ok((id, Standing::New)) };
        return Ok(if seen.project.git_dir == project.git_dir {
            let is_current = mark.is_some() && seen.inode == inode && store.sighting(&id).is_some();
            (id, if is_current { Standing::Known } else { Standing::Unrecorded })
        } else if is_same_folder(&seen) || whereabouts(store, &id).is_none() {
            // A copy that is still unused may have been put in the place of its original.
            match predecessor(store, project, Some(&id))?.filter(|_| is_unused(store, &id)) {
                Some(earlier) => (earlier, Standing::ClonedAgain),
                None => (id, Standing::MovedFrom(seen.project)),
            }
        } else {
            (fresh()?, Standing::Copied)
        });
    }

    let is_this_one =
        |(_, seen): &(NodeId, Sighting)| seen.project.git_dir == project.git_dir && is_same_folder(seen);
    if let Some((id, _)) = store.sightings()?.into_iter().find(is_this_one) {
        return Ok((id, Standing::Unrecorded));
    }
    if let Some(earlier) = predecessor(store, project, None)? {
        return Ok((earlier, Standing::ClonedAgain));
    }
    if store.sighting(&by_path).is_some() {
        return Ok((fresh()?, Standing::New));
    }
    // Store format 1 knew a project by its path alone.
    let was_cut_here = |node: &crate::store::Node| {
        node.project == by_path && node.as_worktree().is_some_and(|record| record.git_dir == git_dir)
    };
    Ok(match last_seen(store, &by_path) {
        None => (by_path, Standing::New),
        Some(_) if !store.all_nodes()?.iter().any(was_cut_here) => (by_path, Standing::Unrecorded),
        Some(_) if shares_root(store, &by_path, git_dir)? => (by_path, Standing::ClonedAgain),
        Some(_) => (fresh()?, Standing::New),
    })
}

/// A project other than `except` that was last seen at this path, and shares a root commit with what is there now.
fn predecessor(store: &Store, project: &Project, except: Option<&NodeId>) -> Result<Option<NodeId>> {
    for (id, seen) in store.sightings()? {
        if let Some(git_dir) =
            seen.project.git_dir.filter(|dir| Some(&id) != except && Some(dir) == project.git_dir.as_ref())
            && shares_root(store, &id, &git_dir)?
        {
            return Ok(Some(id));
        }
    }
    Ok(None)
}

fn is_unused(store: &Store, id: &NodeId) -> bool {
    store.node(id).is_none() && !store.undo_entries(id).exists()
}

/// The store's note of the project, or else what its node or a rescue says.
fn last_seen(store: &Store, id: &NodeId) -> Option<Sighting> {
    let from_rescue = || {
        let record = UndoEntry::all(store, id).ok()?.first()?.rescues.first()?.record();
        Some(Project { path: record.origin, git_dir: Some(record.git_dir) })
    };
    store.sighting(id).or_else(|| {
        let project = match store.node(id).map(|node| node.kind) {
            Some(Kind::Project(project)) => project,
            _ => from_rescue()?,
        };
        Some(Sighting { format: 1, project, inode: None, root: None })
    })
}

/// For a repository with no id in it: the project whose worktrees it lists.
fn project_of_worktrees(store: &Store, git_dir: &Path) -> Option<NodeId> {
    files::glob(git_dir, "worktrees/*.dabs").iter().find_map(|admin| {
        let node = store.node(&NodeId::parse(admin.file_stem()?.to_str()?)?)?;
        // A recipe can also cut a worktree of a repository that is not the project's.
        let is_own = last_seen(store, &node.project)?.project.git_dir? == node.as_worktree()?.git_dir;
        is_own.then_some(node.project)
    })
}

/// The project's folder, if it is where the store last saw it or has been renamed beside that.
pub(super) fn whereabouts(store: &Store, id: &NodeId) -> Option<PathBuf> {
    let seen = last_seen(store, id)?;
    let (top, git_dir) = (&seen.project.path, seen.project.git_dir.as_ref()?);
    let is_there = match marked_project(git_dir) {
        Some(mark) => mark == *id,
        None => git_dir.exists() && store.sighting(id).is_none(),
    };
    if is_there {
        return Some(top.clone());
    }
    let (inside, inode) = (git_dir.strip_prefix(top).ok()?, seen.inode?);
    files::glob(top.parent()?, "*")
        .into_iter()
        .find(|other| !other.is_symlink() && Inode::of(&other.join(inside)) == Some(inode))
}

/// Whether one of the repository's root commits is one that the project has had.
fn shares_root(store: &Store, id: &NodeId, git_dir: &Path) -> Result<bool> {
    let repo = Repo::open(git_dir)?;
    let recorded = store.sighting(id).and_then(|seen| git::parse_id(seen.root?).ok());
    let packs = [store.pack_cache(id), store.shared_history(id)].map(|folder| folder.join("objects"));
    let was_seen = |root: &ObjectId| {
        recorded == Some(*root) || packs.iter().any(|folder| git::folder_has_object(folder, *root))
    };
    Ok(repo.roots(&["--all"])?.iter().any(was_seen))
}

impl Context {
    /// Brings the store in line with where the repository is now. It can be killed and run again.
    pub fn settle(&self) -> Result<()> {
        let Some(git_dir) = &self.project.git_dir else { return Ok(()) };
        git::clear_dead_edits(git_dir)?;
        match &self.standing {
            Standing::Known | Standing::New => return Ok(()),
            // With an id of its own, it can never be taken for the original after that has moved.
            Standing::Copied => return self.claim(),
            Standing::ClonedAgain => Trust::revoke(&self.store, &self.project_id)?,
            Standing::MovedFrom(old) => self.relocate(old)?,
            Standing::Unrecorded => {}
        }
        let upgraded = self.upgrade_store();
        self.record_sighting()?;
        // The user's own git needs the links in the checkouts too. What fails here shows in their states.
        for node in self.store.nodes()?.iter().filter(|node| node.project == self.project_id) {
            let _ = Worktree::of(&self.store, node).map(|worktree| worktree.sync());
        }
        upgraded
    }

    /// Ties the repository to its project. Call it before the store gets anything of the project's.
    pub(super) fn claim(&self) -> Result<()> {
        let Some(git_dir) = &self.project.git_dir else { return Ok(()) };
        let is_complete = |seen: Sighting| seen.root.is_some() && seen.inode == Inode::of(git_dir);
        match self.store.sighting(&self.project_id).is_some_and(is_complete) {
            true => Ok(()),
            false if matches!(self.standing, Standing::New | Standing::Copied | Standing::Known) => {
                self.record_sighting()
            }
            // That is left to `settle`, which has more to do first.
            false => self.settle(),
        }
    }

    fn record_sighting(&self) -> Result<()> {
        let Some(git_dir) = &self.project.git_dir else { return Ok(()) };
        // A git dir that cannot be written is still known by its path and inode.
        if marked_project(git_dir).as_ref() != Some(&self.project_id) {
            let _ = mark_project(git_dir, &self.project_id);
        }
        let find_root =
            || Some(Repo::open(git_dir).ok()?.roots(&["--first-parent", "HEAD"]).ok()?.first()?.to_string());
        let root = self.store.sighting(&self.project_id).and_then(|seen| seen.root).or_else(find_root);
        let sighting = Sighting { format: 1, project: self.project.clone(), inode: Inode::of(git_dir), root };
        self.store.save_sighting(&self.project_id, &sighting)
    }

    /// Rewrites every path of the repository's that the store has.
    fn relocate(&self, old: &Project) -> Result<()> {
        let (store, id) = (&self.store, &self.project_id);
        let (relocation, _lock) = (Relocation::between(old, &self.project), store.lock_project(id)?);
        Trust::relocate(store, id, &relocation)?;
        UndoEntry::all(store, id)?.iter_mut().try_for_each(|entry| entry.relocate(store, &relocation))?;
        let mut points = Vec::from_iter(store.mount_points(id));
        if !points.is_empty() {
            points.iter_mut().for_each(|point| relocation.apply(point));
            store.set_mount_points(id, &points.into_iter().collect())?;
        }
        // The project's own node is listed first, and must be the last to change: it may be the only note.
        for mut node in store.all_nodes()?.into_iter().rev() {
            let is_of_repository = node.as_worktree().map(|record| &record.git_dir) == old.git_dir.as_ref();
            if node.project == *id && node.as_box().is_none() || is_of_repository && self.lists(&node) {
                node.relocate(&relocation);
                node.save()?;
            }
        }
        Ok(())
    }

    /// Whether the repository has the worktree `node`, which another project has cut.
    fn lists(&self, node: &crate::store::Node) -> bool {
        self.project.git_dir.iter().any(|dir| dir.join(format!("worktrees/{}.dabs", node.id)).exists())
    }

    /// Makes the rescues of store format 1 whole, and finishes the removals that it left half done.
    /// Its worktrees need only a repair.
    fn upgrade_store(&self) -> Result<()> {
        let (store, id) = (&self.store, &self.project_id);
        let _lock = store.lock_project(id)?;
        let mut results = Vec::new();
        for node in store.nodes()?.iter().filter(|node| node.project == *id) {
            results.push(destroy::finish_if_decided(store, node));
        }
        for rescue in UndoEntry::all(store, id)?.iter().flat_map(|entry| &entry.rescues) {
            results.push(rescue.upgrade(store));
        }
        results.into_iter().collect()
    }
}
