//! A worktree's history: packs of what its base has reached since the cut, and of nothing else.
//!
//! The private git dir borrows from them. The repository's own objects would show a box the user's
//! stashes and other agents' work, and a `git gc` there could take objects from under it.
//!
//! Each pack is a *layer*: what one commit reaches, less what an earlier layer's commit does. A project
//! keeps a cache of layers, and a worktree has hard links to those whose commits its base reaches. So
//! worktrees share the disk space, and a commit that was rewritten away reaches no new one.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gix::ObjectId;
use serde::{Deserialize, Serialize};

use super::{Repo, Worktree, git};
use crate::store::{Lock, NodeId, Store, WorktreeRecord, erase, files};

pub const FOLDER: &str = "history";

/// A longer chain of layers is replaced by its first and one more.
const MAX_CHAIN: usize = 16;

/// With more layers than this, the cache drops those that no worktree has.
const MAX_CACHED: usize = 64;

/// The first layer ends this many commits back, so that an amend does not cost a whole new history.
const RECENT_COMMITS: usize = 32;

const LAYERS: &str = "layers.json";

/// In store format 1, a project's worktrees shared one folder of packs. This file said what they held.
const SHARED_CONTENTS: &str = "contents.json";

/// A folder of layers: a worktree's, a rescue's, or a project's cache.
pub struct History(PathBuf);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Layer {
    #[serde(with = "git::as_hex")]
    tip: ObjectId,
    /// The name of the layer that has the rest of what `tip` reaches.
    parent: Option<String>,
    /// A digest of where the repository's history was cut off, as in a shallow clone.
    shallow: String,
}

impl Layer {
    /// It looks like git's own names for packs, since some libraries insist on that.
    fn name(&self) -> String {
        let digest = files::digest(format!("{} {:?} {}", self.tip, self.parent, self.shallow));
        format!("pack-{}", &digest[..40])
    }
}

impl Worktree<'_> {
    /// A worktree of store format 1 uses the shared packs until repair can give it its own.
    pub(super) fn history(&self) -> History {
        let (own, shared) = (History::kept_in(&self.dir), self.shared_history());
        if !own.0.exists() && shared.0.exists() { shared } else { own }
    }

    pub fn has_own_history(&self) -> bool {
        History::kept_in(&self.dir).exists() && self.submodules().all(|submodule| submodule.has_own_history())
    }

    pub(super) fn shared_history(&self) -> History {
        History::shared(self.store, &self.node.project, self.outer.map(|_| self.record))
    }

    /// Adds what `tip` reaches to the worktree's history.
    pub(super) fn extend_history(&self, tip: ObjectId) -> Result<()> {
        let (repo, cache) = (self.repo()?, History(self.store.pack_cache(&self.node.project)));
        files::make_dirs(&cache.packs())?;
        let _lock = Lock::wait(&cache.0.join("lock"))?;
        let chain = cache.chain_for(repo, tip).context("cannot pack the history for the box")?;
        self.history().link(repo, &cache, &chain)
    }
}

impl History {
    /// That of the worktree or rescue whose folder is `folder`.
    pub fn kept_in(folder: &Path) -> Self {
        Self(folder.join(FOLDER))
    }

    /// The packs that all worktrees of a project, or of one of its submodules, shared in store format 1.
    pub fn shared(store: &Store, project: &NodeId, submodule: Option<&WorktreeRecord>) -> Self {
        let top = store.shared_history(project);
        Self(submodule.map_or(top.clone(), |record| {
            top.join("modules").join(files::digest(record.git_dir.as_os_str().as_encoded_bytes()))
        }))
    }

    /// Starts this history with links to all that `shared` has, any of which a box may have used.
    pub fn inherit(&self, shared: &Self) -> Result<()> {
        let draft = self.0.with_extension("new");
        erase(&draft)?;
        files::make_dirs(&Self(draft.clone()).packs())?;
        let _lock = shared.0.exists().then(|| Lock::wait(&shared.0.join("lock"))).transpose()?;
        let is_wanted =
            |entry: &walkdir::DirEntry| !["modules", "lock"].iter().any(|name| entry.file_name() == *name);
        for entry in walkdir::WalkDir::new(&shared.0).into_iter().filter_entry(is_wanted).flatten() {
            if entry.file_type().is_file() {
                files::link_or_copy(entry.path(), &draft.join(entry.path().strip_prefix(&shared.0)?))?;
            }
        }
        Ok(fs::rename(draft, &self.0)?)
    }

    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    pub fn objects(&self) -> PathBuf {
        self.0.join("objects")
    }

    pub fn packs(&self) -> PathBuf {
        self.objects().join("pack")
    }

    /// The objects whose whole history is here.
    pub fn tips(&self) -> BTreeSet<ObjectId> {
        let shared = files::read_json::<serde_json::Value>(&self.0.join(SHARED_CONTENTS)).ok().flatten();
        let shared =
            shared.iter().filter_map(|contents| contents["tips"].as_object()).flat_map(|tips| tips.values());
        let shared = shared.filter_map(|id| git::parse_id(id.as_str()?).ok());
        self.layers().iter().map(|layer| layer.tip).chain(shared).collect()
    }

    /// Those that are whole, each after its parent. A lost list costs only the time to pack again.
    fn layers(&self) -> Vec<Layer> {
        let mut layers: Vec<Layer> =
            files::read_json(&self.0.join(LAYERS)).ok().flatten().unwrap_or_default();
        let mut whole = BTreeSet::new();
        layers.retain(|layer| {
            self.files_of(layer).iter().all(|path| path.metadata().is_ok_and(|found| found.len() > 0))
                && layer.parent.as_ref().is_none_or(|parent| whole.contains(parent))
                && whole.insert(layer.name())
        });
        layers
    }

    fn save(&self, layers: &[Layer]) -> Result<()> {
        files::write_derived(&self.0.join(LAYERS), serde_json::to_vec(layers)?)
    }

    /// The pack, and then its index, by which git finds it.
    fn files_of(&self, layer: &Layer) -> [PathBuf; 2] {
        ["pack", "idx"].map(|extension| self.packs().join(layer.name()).with_extension(extension))
    }

    fn delete(&self, layer: &Layer) -> Result<()> {
        self.files_of(layer).iter().rev().try_for_each(|path| erase(path))
    }

    /// Layers of this cache that hold exactly what `tip` reaches, first layer first. It packs what is missing.
    fn chain_for(&self, repo: &Repo, tip: ObjectId) -> Result<Vec<Layer>> {
        let shallow = files::digest(files::read(&repo.common_dir().join("shallow"))?.unwrap_or_default());
        let mut layers = self.layers();
        let alike: Vec<_> = layers.iter().filter(|layer| layer.shallow == shallow).cloned().collect();
        if let Some(exact) = alike.iter().find(|layer| layer.tip == tip) {
            return Ok(chain_to(exact, &layers));
        }
        let bytes = |layer: &Layer| self.files_of(layer)[0].metadata().map_or(0, |found| found.len());
        let chains = reached_by(repo, tip, &alike)?.into_iter().map(|layer| chain_to(layer, &layers));
        let mut chain = chains.max_by_key(|chain| chain.iter().map(bytes).sum::<u64>()).unwrap_or_default();
        if chain.len() >= MAX_CHAIN {
            chain.truncate(1);
        }
        let older = repo.rev_walk([tip]).first_parent_only().all()?.nth(RECENT_COMMITS).transpose()?;
        for tip in older.filter(|_| chain.is_empty()).map(|commit| commit.id).into_iter().chain([tip]) {
            let layer = Layer { tip, parent: chain.last().map(Layer::name), shallow: shallow.clone() };
            self.pack(repo, &layer, chain.last())?;
            layers.push(layer.clone());
            chain.push(layer);
        }
        if layers.len() > MAX_CACHED {
            let is_linked =
                |layer: &Layer| self.files_of(layer)[0].metadata().is_ok_and(|found| found.nlink() > 1);
            let unused = layers.extract_if(.., |layer| !chain.contains(layer) && !is_linked(layer));
            unused.collect::<Vec<_>>().iter().try_for_each(|layer| self.delete(layer))?;
        }
        self.save(&layers).map(|()| chain)
    }

    fn pack(&self, repo: &Repo, layer: &Layer, parent: Option<&Layer>) -> Result<()> {
        let draft = self.0.join("draft");
        erase(&draft)?;
        let pack = repo.pack_into(&draft, [layer.tip], parent.map(|parent| parent.tip), &[])?;
        for to in self.files_of(layer) {
            fs::rename(pack.with_extension(to.extension().unwrap_or_default()), to)?;
        }
        erase(&draft)
    }

    /// Links in the layers of `chain`, and drops those that it replaces.
    fn link(&self, repo: &Repo, cache: &Self, chain: &[Layer]) -> Result<()> {
        let (mut layers, Some(last)) = (self.layers(), chain.last()) else { return Ok(()) };
        let others: Vec<_> = layers.iter().filter(|layer| !chain.contains(layer)).cloned().collect();
        for layer in chain {
            if !layers.contains(layer) {
                for (from, to) in cache.files_of(layer).iter().zip(self.files_of(layer)) {
                    files::link_or_copy(from, &to)?;
                }
                layers.push(layer.clone());
            }
        }
        // What the base has dropped stays, with the layers under it: the box may have built on it.
        let replaced = reached_by(repo, last.tip, &others)?;
        let kept = others.iter().filter(|layer| !replaced.contains(layer) || layer.shallow != last.shallow);
        let kept: Vec<_> = kept.flat_map(|layer| chain_to(layer, &layers)).chain(chain.to_vec()).collect();
        let (kept, unused): (Vec<_>, Vec<_>) = layers.into_iter().partition(|layer| kept.contains(layer));
        self.save(&kept)?;
        unused.iter().try_for_each(|layer| self.delete(layer))
    }
}

/// `last` and the layers under it, first layer first.
fn chain_to(last: &Layer, layers: &[Layer]) -> Vec<Layer> {
    let parent = |layer: &&Layer| layers.iter().find(|other| Some(other.name()) == layer.parent);
    let mut chain: Vec<_> = std::iter::successors(Some(last), parent).cloned().collect();
    chain.reverse();
    chain
}

/// The layers whose commit `tip` reaches.
fn reached_by<'a>(repo: &Repo, tip: ObjectId, layers: &'a [Layer]) -> Result<Vec<&'a Layer>> {
    let is_at_hand = |layer: &&Layer| layer.tip.kind() == tip.kind() && repo.has_object(layer.tip);
    let mut reached: Vec<_> = layers.iter().filter(is_at_hand).collect();
    let beyond = repo.commits_between(reached.iter().map(|layer| layer.tip), [tip]);
    match beyond {
        Ok(beyond) => reached.retain(|layer| !beyond.contains(&layer.tip)),
        // `git gc` has taken a part of some dropped line, so each is asked by itself.
        Err(_) => reached.retain(|layer| repo.is_ancestor(layer.tip, tip).unwrap_or(false)),
    }
    Ok(reached)
}
