//! The store: nodes and their spaces on disk, and the locks and journal that guard them.
//!
//! Other programs keep things in the same folder, so only a folder with our record is a node.

mod copy;
mod erase;
pub mod files;
mod flush;
mod handle;
mod journal;
mod lock;
mod node;
mod projects;
mod space;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use copy::copy_tree;
pub use erase::erase;
pub use flush::flush_trees;
pub use handle::{Handles, Prefixes, check_name};
pub use journal::{Action, Entry};
pub use lock::Lock;
pub use node::{BoxRecord, Kind, Node, NodeId, Project, Workdir, WorktreeRecord, now, random_hex, slug};
pub use projects::{Inode, Relocation, Sighting, mark_project, marked_project};
pub use space::{Place, Space, Spaces};

const MOUNT_POINTS: &str = "mount-points.json";

#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// The store at `$DABS_HOME`, or else `~/.dabs`. Nothing is created.
    pub fn locate() -> Result<Self> {
        let root = match std::env::var_os("DABS_HOME").filter(|path| !path.is_empty()) {
            Some(path) => PathBuf::from(path),
            None => std::env::home_dir().context("neither DABS_HOME nor HOME is set")?.join(".dabs"),
        };
        Self::at(&root)
    }

    pub fn at(root: &Path) -> Result<Self> {
        Ok(Self { root: files::resolve(root)? })
    }

    /// The store's folder, free of symlinks.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The packs from which a project's worktrees get their histories. It can be deleted at any time.
    pub fn pack_cache(&self, project: &NodeId) -> PathBuf {
        self.root.join("packs").join(project.as_str())
    }

    /// The packs that all of a project's worktrees shared in store format 1.
    pub fn shared_history(&self, project: &NodeId) -> PathBuf {
        self.root.join("history").join(project.as_str())
    }

    /// The folder of the staged image `name`, which has its `rootfs`.
    pub fn image(&self, name: &str) -> PathBuf {
        self.root.join("images").join(name)
    }

    /// The names of the staged images.
    pub fn images(&self) -> Vec<String> {
        let names = files::names_in(&self.root.join("images")).unwrap_or_default();
        names
            .into_iter()
            .filter_map(|name| name.into_string().ok())
            .filter(|name| self.has_image(name))
            .collect()
    }

    pub fn has_image(&self, name: &str) -> bool {
        self.image(name).join("rootfs").is_dir()
    }

    pub fn undo_entries(&self, project: &NodeId) -> PathBuf {
        self.root.join("undo").join(project.as_str())
    }

    pub fn projects_with_undo_entries(&self) -> Result<Vec<NodeId>> {
        self.ids_in("undo")
    }

    pub fn node_dir(&self, id: &NodeId) -> PathBuf {
        self.root.join("nodes").join(id.as_str())
    }

    /// Held while nodes join or leave a project, so that a name is taken once and nothing comes
    /// to stand on a node that is being removed.
    pub fn lock_project(&self, project: &NodeId) -> Result<Lock> {
        Lock::wait(&self.folder("locks")?.join(project.as_str()))
    }

    /// Held while a review is given or revoked, and from the last look at the reviews until they have landed.
    pub fn lock_reviews(&self, project: &NodeId) -> Result<Lock> {
        Lock::wait(&self.folder("locks")?.join(format!("{project}.reviews")))
    }

    /// The node `id`, also while it is being made or removed.
    pub fn node(&self, id: &NodeId) -> Option<Node> {
        Node::load(id, self.node_dir(id))
    }

    /// Every node, also those being made or removed: the projects, then the rest, oldest first.
    pub fn all_nodes(&self) -> Result<Vec<Node>> {
        let mut nodes: Vec<_> = self.ids_in("nodes")?.iter().filter_map(|id| self.node(id)).collect();
        nodes.sort_by_cached_key(|node| {
            (node.parent.is_some(), node.created, node.as_box().is_some(), node.id.clone())
        });
        Ok(nodes)
    }

    /// Every node that is ready for use, in the same order.
    pub fn nodes(&self) -> Result<Vec<Node>> {
        let mut nodes = self.all_nodes()?;
        let pending = self.ids_in(journal::FOLDER)?;
        nodes.retain(|node| !pending.contains(&node.id));
        Ok(nodes)
    }

    /// The node in whose folder `path` lies.
    pub fn node_holding(&self, path: &Path) -> Option<Node> {
        let folder = path.strip_prefix(self.root.join("nodes")).ok()?.iter().next()?;
        self.node(&NodeId::parse(folder.to_str()?)?)
    }

    /// Makes the node's folder and spaces, then its record.
    pub fn add(&self, node: &Node) -> Result<()> {
        self.folder("nodes")?;
        for space in Space::ALL {
            files::make_dirs(&node.space(space))?;
        }
        node.save()?;
        Ok(files::flush(&self.root.join("nodes"))?)
    }

    /// The empty files and folders that a project's boots have made to mount things on.
    /// If the list is lost, they stay where they are.
    pub fn mount_points(&self, project: &NodeId) -> BTreeSet<PathBuf> {
        let points: Option<Vec<PathBuf>> =
            files::read_json(&self.node_dir(project).join(MOUNT_POINTS)).ok().flatten();
        points.iter().flatten().map(|point| self.root.join(point)).collect()
    }

    pub fn set_mount_points(&self, project: &NodeId, points: &BTreeSet<PathBuf>) -> Result<()> {
        // Those in the store are listed from its root, so that it can be moved.
        let points: Vec<_> =
            points.iter().map(|point| point.strip_prefix(&self.root).unwrap_or(point)).collect();
        files::write_derived(&self.node_dir(project).join(MOUNT_POINTS), serde_json::to_vec(&points)?)
    }

    /// One of the store's own folders, made on first use.
    pub(crate) fn folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.root.join(name);
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)
            .with_context(|| format!("cannot create {}", path.display()))?;
        Ok(path)
    }

    fn ids_in(&self, folder: &str) -> Result<Vec<NodeId>> {
        let names = files::names_in(&self.root.join(folder))?;
        Ok(names.iter().filter_map(|name| NodeId::parse(name.to_str()?)).collect())
    }
}
