//! Taking nodes out of the store, and finishing that for commands that died.

use anyhow::{Context, Result};

use super::UndoEntry;
use crate::sandbox::Instance;
use crate::store::{Action, Entry, Kind, Node, NodeId, Space, Store, WorktreeRecord, erase, files};
use crate::worktree::{Worktree, git};

/// Where spaces wait to be deleted. Renaming one into here is the point of no return for it.
const DOOMED: &str = "doomed";

/// Deletes `spaces`, and with the last of them the node. A worktree goes with its checkout's space.
///
/// Call it with the project locked and the node's boxes stopped.
pub(super) fn remove(store: &Store, node: &Node, spaces: &[Space]) -> Result<()> {
    let entry = store.journal(&node.id, Action::Remove { project: node.project.clone() })?;
    let removed = condemn(node, spaces).and_then(|()| tidy(store, node));
    conclude(store, entry, removed)
}

/// Closes the journal entry of a removal, unless it has left a worktree taken apart half way. That one
/// stays hidden, so that nothing takes it for whole, and each later command tries to finish.
fn conclude(store: &Store, entry: Entry, removed: Result<()>) -> Result<()> {
    match store.node(&entry.node).filter(is_decided) {
        Some(node) => removed.with_context(|| {
            format!(
                "`{}` is only half removed; its work is safe, and the next command goes on",
                node.handle()
            )
        }),
        None => entry.close().and(removed),
    }
}

/// Whether the node is a worktree whose checkout has been renamed aside.
fn is_decided(node: &Node) -> bool {
    node.as_worktree().is_some_and(|record| node.dir.join(DOOMED).join(record.at.space.name()).exists())
}

/// In store format 1, a removal that failed half way closed its journal entry all the same.
pub(super) fn finish_if_decided(store: &Store, node: &Node) -> Result<()> {
    if is_decided(node) { remove(store, node, &[]) } else { Ok(()) }
}

fn condemn(node: &Node, spaces: &[Space]) -> Result<()> {
    let doomed = node.dir.join(DOOMED);
    files::make_dirs(&doomed)?;
    let mut spaces = spaces.to_vec();
    spaces.sort_by_key(|space| node.place().is_none_or(|place| place.space != *space));
    for space in spaces {
        let (from, to) = (node.space(space), doomed.join(space.name()));
        erase(&to)?;
        files::make_dirs(&from)?;
        files::move_out(&from, &to).with_context(|| format!("cannot remove {}", from.display()))?;
    }
    Ok(())
}

/// Finishes what [`condemn`] has decided. It can run any number of times.
fn tidy(store: &Store, node: &Node) -> Result<()> {
    let doomed = node.dir.join(DOOMED);
    if let Some(worktree) = Worktree::of(store, node).filter(|_| is_decided(node)) {
        let _lock = worktree.lock()?;
        worktree.stow(&doomed.join(worktree.record.at.space.name()))?;
        git::retrying(|| worktree.dismantle())?;
        let mut marker = node.clone();
        marker.name = None;
        marker.kind = Kind::Worktree(WorktreeRecord { gone: true, ..worktree.record.clone() });
        marker.save()?;
    }
    erase(&doomed)?;
    if Space::ALL.iter().any(|space| node.space(*space).exists()) {
        return Space::ALL.iter().try_for_each(|space| files::make_dirs(&node.space(*space)));
    }
    erase(&node.dir)
}

/// Undoes a restore that has stopped half way: the rescue gets back what was taken from it.
pub(super) fn put_back(store: &Store, entry: Entry) -> Result<()> {
    let _lock = store.lock_project(entry.action.project())?;
    if let Some(node) = store.node(&entry.node) {
        let stays = node.place().is_some_and(|at| at.space != Space::Volume)
            && (node.holds_files(Space::Volume)
                || store.all_nodes()?.iter().any(|other| other.stands_on(&node)));
        if !is_decided(&node) {
            condemn(&node, if stays { &[Space::Held, Space::Tmp] } else { &Space::ALL })?;
        }
        tidy(store, &node)?;
    }
    entry.close()
}

/// Undoes the making of a node. No command has run in it yet, so it holds no work.
pub(super) fn roll_back(store: &Store, entry: Entry) -> Result<()> {
    let project = entry.action.project();
    let node = store.node(&entry.node);
    if let Some(node) = &node {
        Instance::of(node).stop()?;
    }
    let _lock = store.lock_project(project)?;
    if let Some(worktree) = node.as_ref().and_then(|node| Worktree::of(store, node)) {
        git::retrying(|| worktree.dismantle())?;
    }
    erase(&store.node_dir(&entry.node))?;
    super::mount_points::sweep(store, project)?;
    drop_if_bare(store, project)?;
    entry.close()
}

/// Removes a project's node that has no files, and nothing standing on it.
fn drop_if_bare(store: &Store, project: &NodeId) -> Result<()> {
    let nodes = store.all_nodes()?;
    let is_bare = |node: &&Node| !node.holds_files(Space::Volume) && !node.holds_files(Space::Held);
    let may_belong = |node: &&Node| node.project == *project || matches!(node.kind, Kind::Unreadable(_));
    match nodes.iter().filter(may_belong).collect::<Vec<_>>()[..] {
        [only] if only.id == *project && is_bare(&only) => {
            remove(store, only, &Space::ALL).and(UndoEntry::expire(store, project)).map(drop)
        }
        _ => Ok(()),
    }
}

/// Clears up after commands that died, and returns what went wrong with that.
pub fn recover(store: &Store) -> Vec<anyhow::Error> {
    let finish = |entry: Entry| {
        let project = match &entry.action {
            Action::Create { .. } => return roll_back(store, entry),
            Action::Restore { .. } => return put_back(store, entry),
            Action::Remove { project } => project,
            Action::Move { project, entry: id, branch, backward } => {
                let mut entries = UndoEntry::all(store, project)?.into_iter().filter(|each| each.id == *id);
                return entries
                    .try_for_each(|mut each| each.recover_move(store, branch, *backward))
                    .and_then(|()| entry.close());
            }
        };
        let _lock = store.lock_project(project)?;
        let tidied = match store.node(&entry.node) {
            Some(node) => tidy(store, &node),
            None => erase(&store.node_dir(&entry.node)),
        };
        conclude(store, entry, tidied)
    };
    match store.abandoned() {
        Ok(entries) => entries.into_iter().filter_map(|entry| finish(entry).err()).collect(),
        Err(error) => vec![error],
    }
}
