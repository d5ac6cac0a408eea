//! Undo entries: one for each command that removed worktrees or moved branches.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use serde::{Deserialize, Serialize};

use super::moves::Move;
use super::{Context, destroy};
use crate::Problem;
use crate::store::{Action, Kind, Node, NodeId, Relocation, Store, erase, files, now, random_hex};
use crate::worktree::{Depth, Repo, Rescue, Worktree};

pub const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// So many of a project's newest entries that hold work never expire, whatever the clock says. So
/// many of the others do not either.
const ALWAYS_KEPT: usize = 10;

const RECORD: &str = "entry.json";

#[derive(Serialize, Deserialize)]
pub struct UndoEntry {
    format: u32,
    pub id: String,
    /// Its place among the project's entries. In store format 1 they had only their times.
    #[serde(default)]
    number: u64,
    /// Milliseconds since the Unix epoch.
    pub created: u64,
    /// The verb that made it.
    pub verb: String,
    pub moves: Vec<Move>,
    #[serde(skip)]
    pub rescues: Vec<Rescue>,
    #[serde(skip)]
    folder: PathBuf,
    #[serde(skip)]
    pub(super) has_expired: bool,
}

impl UndoEntry {
    /// It is written with its first rescue or move.
    pub(super) fn new(store: &Store, project: &NodeId, verb: &str) -> Result<Self> {
        let id = random_hex(4)?;
        let folder = store.undo_entries(project).join(&id);
        Ok(Self {
            format: 1,
            id,
            number: Self::all(store, project)?.first().map_or(0, |newest| newest.number) + 1,
            created: now(),
            verb: verb.into(),
            moves: Vec::new(),
            rescues: Vec::new(),
            folder,
            has_expired: false,
        })
    }

    pub(super) fn save(&self) -> Result<()> {
        files::make_dirs(&self.folder)?;
        files::write_json(&self.folder.join(RECORD), self)?;
        Ok(self.folder.ancestors().skip(1).take(2).try_for_each(files::flush)?)
    }

    /// Points the entry at where its repository has been moved.
    pub(super) fn relocate(&mut self, store: &Store, relocation: &Relocation) -> Result<()> {
        self.moves.iter_mut().for_each(|each| relocation.apply(&mut each.shift.git_dir));
        self.rescues.iter().try_for_each(|rescue| rescue.relocate(store, relocation))?;
        self.save()
    }

    fn is_empty(&self) -> bool {
        self.rescues.is_empty() && !self.moves.iter().any(|each| each.done)
    }

    fn holds_work(&self) -> bool {
        !self.moves.is_empty() || self.rescues.iter().any(Rescue::holds_work)
    }

    pub(super) fn prepare_rescue(&self, worktree: &Worktree<'_>, work: &crate::worktree::Work) -> Result<()> {
        let prepared = self
            .save()
            .and_then(|()| worktree.prepare_rescue(work, &self.folder.join(worktree.node.id.as_str())));
        prepared.with_context(|| {
            format!("nothing was removed: cannot save a rescue of `{}`", worktree.node.handle())
        })
    }

    /// The project's entries that have something to undo, newest first.
    pub fn list(store: &Store, project: &NodeId) -> Result<Vec<Self>> {
        let mut entries = Self::all(store, project)?;
        entries.retain(|entry| !entry.is_empty() && !entry.has_expired);
        Ok(entries)
    }

    pub(super) fn all(store: &Store, project: &NodeId) -> Result<Vec<Self>> {
        let (top, mut entries) = (store.undo_entries(project), Vec::new());
        for folder in files::names_in(&top)?.iter().map(|name| top.join(name)) {
            let rescues = files::names_in(&folder)?
                .into_iter()
                .filter_map(|name| Rescue::kept_in(&folder.join(name)).ok()?);
            let mut rescues: Vec<_> = rescues.collect();
            rescues.sort_by_key(|rescue| rescue.node.created);
            match files::read_json::<Self>(&folder.join(RECORD)) {
                Ok(Some(entry)) => entries.push(Self { rescues, folder, ..entry }),
                _ if rescues.is_empty() => {}
                _ => entries.push(Self::around(rescues, folder)),
            }
        }
        entries.sort_by_key(|entry| (entry.number, entry.created));
        mark_expired(&mut entries, now());
        entries.reverse();
        Ok(entries)
    }

    /// Stands in for an entry whose record is lost. It counts as the oldest, and as made just now.
    fn around(rescues: Vec<Rescue>, folder: PathBuf) -> Self {
        let id = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (verb, moves) = ("rm".into(), Vec::new());
        Self { format: 1, id, number: 0, created: now(), verb, moves, rescues, folder, has_expired: false }
    }

    /// Deletes the project's expired entries, and returns how many. Call it with the project locked.
    pub(super) fn expire(store: &Store, project: &NodeId) -> Result<usize> {
        let (expired, kept): (Vec<_>, Vec<_>) =
            Self::all(store, project)?.into_iter().partition(|entry| entry.has_expired);
        for entry in &expired {
            // That takes the refs of a rescue of format 1 out of the repository.
            entry
                .rescues
                .iter()
                .filter(|rescue| rescue.needs_upgrade())
                .try_for_each(|rescue| rescue.upgrade(store))?;
            erase(&entry.folder)?;
        }
        if store.node(project).is_none() {
            erase(&store.pack_cache(project))?;
        }
        let is_shared = || {
            let needs_it =
                |node: &Node| Worktree::of(store, node).is_some_and(|each| !each.has_own_history());
            anyhow::Ok(
                kept.iter().flat_map(|entry| &entry.rescues).any(Rescue::needs_upgrade)
                    || store.all_nodes()?.iter().filter(|node| node.project == *project).any(needs_it),
            )
        };
        if store.shared_history(project).exists() && !is_shared()? {
            erase(&store.shared_history(project))?;
        }
        Ok(expired.len())
    }

    /// The entry whose id starts with `wanted`; with none, the latest.
    pub fn find(cx: &Context, wanted: Option<&str>) -> Result<Self> {
        let mut entries = Self::list(&cx.store, &cx.project_id)?;
        entries.retain(|entry| wanted.is_none_or(|wanted| entry.id.starts_with(wanted)));
        match wanted {
            None if entries.is_empty() => bail!("there is nothing to undo in this project"),
            Some(wanted) if entries.len() != 1 => {
                bail!(
                    Problem::new(format!("`{wanted}` matches {} entries", entries.len()))
                        .hint("`git dabs undo --list` shows them")
                )
            }
            _ => {}
        }
        let mut entry = entries.swap_remove(0);
        for each in &mut entry.moves {
            each.shift.follow_rename(&Repo::open(&each.shift.git_dir)?)?;
        }
        Ok(entry)
    }

    /// Returns the worktrees that are back.
    pub fn undo(&mut self, cx: &Context) -> Result<Vec<Node>> {
        cx.claim()?;
        self.reverse_moves(cx)?;
        let restored = self.rescues.iter().map(|rescue| restore(cx, rescue)).collect::<Result<_>>()?;
        // Only a rescue that was never restored still has a git dir.
        if let Some(folder) = files::glob(&self.folder, "*/git").first().and_then(|git_dir| git_dir.parent())
        {
            self.save()?;
            bail!(
                "all else is undone, but the record of the rescue in {} is damaged; its uncommitted files are there under `files`",
                folder.display()
            );
        }
        erase(&self.folder).map(|()| restored)
    }
}

/// `entries` are oldest first.
fn mark_expired(entries: &mut [UndoEntry], now: u64) {
    // An entry is no older than those before it, even if the clock was behind when it was made.
    let mut latest = 0;
    for entry in entries.iter_mut() {
        latest = entry.created.max(latest);
        entry.has_expired = Duration::from_millis(now.saturating_sub(latest)) > LIFETIME;
    }
    for holds_work in [true, false] {
        let alike =
            entries.iter_mut().rev().filter(|entry| !entry.is_empty() && entry.holds_work() == holds_work);
        alike.take(ALWAYS_KEPT).for_each(|entry| entry.has_expired = false);
    }
}

fn restore(cx: &Context, rescue: &Rescue) -> Result<Node> {
    if rescue.needs_upgrade() {
        rescue.upgrade(&cx.store)?;
        return restore(cx, &Rescue::kept_in(&rescue.folder)?.context("the rescue is gone")?);
    }
    let (store, mut record) = (&cx.store, rescue.record());
    let repo = Repo::open(&record.git_dir)
        .with_context(|| format!("its files are in {}", rescue.folder.display()))?;
    let mut node = Node { dir: store.node_dir(&rescue.node.id), ..rescue.node.clone() };

    let lock = store.lock_project(&node.project)?;
    if store.is_pending(&node.id) || store.node(&node.id).is_some_and(|now| now.as_worktree().is_some()) {
        bail!("`{}` is back already, or another command is busy with it", node.handle());
    }
    // If its name has gone to another, its id will do.
    let is_taken =
        |other: &Node| other.project == node.project && other.name.is_some() && other.name == node.name;
    if store.all_nodes()?.iter().any(is_taken)
        || Worktree::check_branch_is_free(&repo, &record.branch).is_err()
    {
        (node.name, record.branch) = (None, format!("dabs/{}", node.id));
    }
    Worktree::check_branch_is_free(&repo, &record.branch)?;
    node.kind = Kind::Worktree(record);
    let entry = store.journal(&node.id, Action::Restore { project: node.project.clone() })?;
    if store.node(&node.project).is_none() {
        store.add(&Node::new(store, node.project.clone(), None, Kind::Project(cx.project.clone())))?;
    }
    let added = store.add(&node);
    drop(lock);

    let worktree = Worktree::of(store, &node).context("it is no worktree")?;
    if let Err(error) = added.and_then(|()| worktree.restore(rescue)) {
        return destroy::put_back(store, entry).and(Err(error));
    }
    entry.close()?;
    worktree.discard_prepared()?;
    // This mends whatever the rescue could not have, and a failure shows in the worktree's state.
    let _ = worktree.sync_to(Depth::Full);
    Ok(node)
}
