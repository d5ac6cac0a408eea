//! A worktree's rescue: all that it takes to bring it back after `rm`.
//!
//! It is whole in one folder of the store's. That has the worktree's git dirs and history, a pack of
//! its commits and of a snapshot of its files, and the files that a snapshot would not give back as
//! they were. If a snapshot cannot be taken at all, the checkout is kept as it lies.

mod loose_files;
mod restore;
mod save;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gix::ObjectId;
use gix::bstr::{ByteSlice, ByteVec};
use serde::{Deserialize, Serialize};

pub use loose_files::{IGNORED_LIMITS, Ignored};

use super::base::Target;
use super::git::Edits;
use super::history::{self, History};
use super::proposal::Proposal;
use super::provenance::Provenance;
use super::refs::{self, Refs};
use super::review::Ledger;
use super::{Repo, State, git, repair, submodules, sync};
use crate::store::{Node, Relocation, Store, WorktreeRecord, files};

/// In format 1 the commits and the snapshot stayed in the user's repository, under one ref.
const FORMAT: u32 = 2;

const RECORD: &str = "rescue.json";

/// A copy of the checkout's git dir on the host.
const ADMIN: &str = "admin";
const OBJECTS: &str = "objects";
const FILES: &str = "files";
const CHECKOUT: &str = "checkout";

/// What is made in the node's folder for the rescue, and what the node had anyway.
const MADE: [&str; 3] = [ADMIN, OBJECTS, FILES];
const BELONGINGS: [&str; 8] =
    ["git", "base", "lfs", "gitfile", history::FOLDER, repair::ORIGIN_NOTE, sync::RECORD, Ledger::FILE];

#[derive(Clone, Serialize, Deserialize)]
pub struct Rescue {
    format: u32,
    pub node: Node,
    /// Its state and evidence when it was removed.
    pub summary: String,
    /// Where it is kept. In the record this is from the store's root, so that a store can be moved.
    pub folder: PathBuf,
    keeps_checkout: bool,
    /// The rest are commit and tree ids.
    branch: Option<String>,
    refs: BTreeMap<String, String>,
    trees: Option<Trees>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Trees {
    head: String,
    staged: String,
    snapshot: String,
}

impl Rescue {
    fn load(folder: &Path) -> Result<Option<Self>> {
        let rescue = files::read_json::<Self>(&folder.join(RECORD))?;
        ensure!(
            rescue.iter().all(|rescue| rescue.node.as_worktree().is_some()),
            "the rescue in {} is damaged",
            folder.display()
        );
        Ok(rescue)
    }

    /// The one kept in `folder`, unless it has been restored.
    pub fn kept_in(folder: &Path) -> Result<Option<Self>> {
        let is_there = |rescue: &Self| rescue.format == FORMAT || folder.join(sync::RECORD).exists();
        Ok(Self::load(folder)?.filter(is_there).map(|rescue| Self { folder: folder.into(), ..rescue }))
    }

    /// Writes the record into `folder`, which is the rescue's own or its node's.
    fn save_in(&self, store: &Store, folder: &Path) -> Result<()> {
        let relative = self.folder.strip_prefix(store.root()).unwrap_or(&self.folder);
        files::write_json(&folder.join(RECORD), &Self { folder: relative.into(), ..self.clone() })
    }

    fn of_submodules(&self) -> Result<Vec<Self>> {
        let load = |number| {
            Self::kept_in(&submodules::folder_of(&self.folder, number))?
                .context("a submodule's rescue is missing")
        };
        (0..self.record().submodules.len()).map(load).collect()
    }

    pub fn record(&self) -> WorktreeRecord {
        self.node
            .as_worktree()
            .cloned()
            .unwrap_or_else(|| unreachable!("`load` has seen that it is a worktree"))
    }

    fn own_refs(&self) -> Result<Refs> {
        self.refs
            .iter()
            .map(|(name, id)| Ok((Vec::unescape_bytes(name).into(), git::parse_id(id)?)))
            .collect()
    }

    /// The commit that the worktree was cut from.
    pub fn origin(&self) -> Result<Option<ObjectId>> {
        self.refs.get(refs::ORIGIN).map(git::parse_id).transpose()
    }

    /// The folders that have its objects.
    pub fn object_folders(&self) -> [PathBuf; 2] {
        [self.folder.join(OBJECTS), History::kept_in(&self.folder).objects()]
    }

    /// The repository, with this rescue's objects to read. Nothing new goes into it.
    pub fn open(&self) -> Result<Repo> {
        Repo::open(&self.record().git_dir)?.with_scratch_objects(&self.object_folders())
    }

    /// Its ledger. If that is lost, all that it holds counts as unreviewed.
    pub fn ledger(&self) -> Result<Ledger> {
        Ledger::load(&self.folder).or_else(|_| {
            let (repo, origin) = (self.open()?, self.origin()?);
            let tips = self.own_refs()?.into_iter().filter(|(name, _)| !name.starts_with_str(refs::KEPT));
            let mut commits = repo.commits_between(tips.map(|(_, id)| id), origin)?;
            if let Some(trees) = &self.trees {
                let (snapshot, head) = (git::parse_id(&trees.snapshot)?, git::parse_id(&trees.head)?);
                commits.insert(0, repo.scratch_commit(snapshot, &[head], "Uncommitted")?);
            }
            Ledger::start_over(&self.folder, &repo, commits.into_iter().rev())
        })
    }

    /// What the worktree proposed when it was removed. `repo` comes from [`Self::open`].
    pub fn proposal<'a>(&self, repo: &'a Repo) -> Result<Proposal<'a>> {
        let origin = self.origin()?;
        let mut target =
            Target::find(repo, &self.record().base, || origin.context("the rescue has no commits"))?;
        let provenance = Provenance::new(target.tip, &self.own_refs()?, self.folder.clone());
        target.provenance = target.exists.then_some(provenance);
        let (head, snapshot) = match (&self.trees, &self.branch) {
            (Some(trees), _) => (git::parse_id(&trees.head)?, git::parse_id(&trees.snapshot)?),
            (None, branch) => git::parse_id(branch.as_deref().unwrap_or_default())
                .and_then(|tip| Ok((tip, repo.tree_of(tip)?)))?,
        };
        Proposal::new(repo, head, snapshot, target)
    }

    /// Adds `commit` and all that it reaches to the rescue, as a review of it has to.
    pub fn keep(&self, store: &Store, repo: &Repo, commit: ObjectId) -> Result<()> {
        let mut rescue = self.clone();
        rescue.add_objects(repo, &self.folder, &History::kept_in(&self.folder), commit)?;
        rescue.save_in(store, &self.folder)
    }

    /// Packs what `commit` reaches and `history` lacks into the objects of `folder`, and checks that
    /// those two need nothing else.
    fn add_objects(&mut self, repo: &Repo, folder: &Path, history: &History, commit: ObjectId) -> Result<()> {
        let (objects, shared) = (folder.join(OBJECTS), history.objects());
        let pack = |known: Vec<ObjectId>| {
            repo.pack_into(&objects, [commit], known.clone(), &[&shared])?;
            let check =
                repo.git(["rev-list", "--objects", "--quiet", "--stdin"])?.objects_in(&objects, &[&shared]);
            check.feed(git::revisions([commit], known))
        };
        // If the history is damaged, the pack has to do without it.
        pack(history.tips().into_iter().collect()).or_else(|_| pack(Vec::new()))?;
        crate::store::flush_trees(&[objects, history.packs()])?;
        self.refs.insert(format!("{}{commit}", refs::KEPT), commit.to_string());
        Ok(())
    }

    /// Points the rescue at where its repository has been moved.
    pub fn relocate(&self, store: &Store, relocation: &Relocation) -> Result<()> {
        self.of_submodules()?.iter().try_for_each(|inner| inner.relocate(store, relocation))?;
        let mut rescue = self.clone();
        rescue.node.relocate(relocation);
        rescue.save_in(store, &self.folder)
    }

    /// Makes a rescue of format 1 whole, and takes its refs out of the repository. It can run again.
    pub fn upgrade(&self, store: &Store) -> Result<()> {
        self.upgrade_from(store, &History::shared(store, &self.node.project, None))
    }

    fn upgrade_from(&self, store: &Store, shared: &History) -> Result<()> {
        for inner in self.of_submodules()? {
            inner.upgrade_from(store, &History::shared(store, &self.node.project, Some(&inner.record())))?;
        }
        let history = History::kept_in(&self.folder);
        if !history.exists() {
            history.inherit(shared)?;
        }
        let mut rescue = Self { format: FORMAT, ..self.clone() };
        let (mut edits, repo) = (Edits::default(), Repo::open(&self.record().git_dir).ok());
        if let Some(repo) = &repo {
            let (pin, prefix) = (format!("refs/dabs/undo/{}", self.node.id), refs::prefix(&self.node.id));
            let reviews =
                repo.refs_under(&prefix)?.into_iter().map(|(name, id)| (format!("{prefix}{name}"), id));
            let pins: Vec<_> = reviews.chain(repo.tip(&pin)?.map(|id| (pin, id))).collect();
            for (name, id) in pins {
                rescue.add_objects(repo, &self.folder, &history, id)?;
                edits.delete(name, id);
            }
        }
        rescue.save_in(store, &self.folder)?;
        repo.map_or(Ok(()), |repo| edits.apply(&repo, "upgrade"))
    }

    pub fn holds_work(&self) -> bool {
        !self.summary.starts_with(&State::NoDiff.to_string())
    }

    pub fn needs_upgrade(&self) -> bool {
        self.format < FORMAT
    }
}

fn move_belongings(from: &Path, to: &Path) -> Result<()> {
    for name in BELONGINGS.into_iter().chain(MADE).filter(|name| from.join(name).exists()) {
        let (from, to) = (from.join(name), to.join(name));
        let moved = if from.is_dir() { files::move_out(&from, &to) } else { fs::rename(&from, &to) };
        moved.with_context(|| format!("cannot move {}", from.display()))?;
    }
    Ok(())
}
