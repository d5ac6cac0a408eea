//! Where a command runs: the store, the project, and the folder in it.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::identity::{self, Standing};
use crate::store::{Handles, Kind, Node, NodeId, Prefixes, Project, Store, files};
use crate::worktree::Checkout;

pub struct Context {
    pub store: Store,
    pub project: Project,
    pub project_id: NodeId,
    pub(super) standing: Standing,
    /// The user's own checkout, never one that dabs cut.
    pub checkout: Option<Checkout>,
    /// The current folder. Inside a dabs checkout, the matching path in the user's.
    pub folder: PathBuf,
    /// The node in whose folder the command runs.
    pub inside: Option<Node>,
}

impl Context {
    pub fn current() -> Result<Self> {
        Self::at(Store::locate()?, &std::env::current_dir().context("the current folder is gone")?)
    }

    pub fn at(store: Store, folder: &Path) -> Result<Self> {
        let folder = files::resolve(folder)?;
        let inside = store.node_holding(&folder);
        // What a box has written must not decide which repository this is.
        let (top, folder) = match &inside {
            Some(node) => {
                let top = users_folder(&store, node);
                let below = folder.strip_prefix(node.path()).unwrap_or(Path::new(""));
                (top.clone(), top.join(below).components().collect())
            }
            None => (folder.clone(), folder),
        };
        let checkout = Checkout::around(&top)?;
        let project = match &checkout {
            Some(checkout) => {
                Project { path: checkout.main_folder().into(), git_dir: Some(checkout.common_dir.clone()) }
            }
            None => Project { path: top, git_dir: None },
        };
        let (project_id, standing) = match &inside {
            // The repository may be gone, and names here are still those of the node's project.
            Some(node) if checkout.is_none() => (node.project.clone(), Standing::Known),
            _ => identity::identify(&store, &project)?,
        };
        Ok(Self { store, project, project_id, standing, checkout, folder, inside })
    }

    /// The nodes that a user can name from here.
    pub fn handles(&self) -> Result<Handles> {
        let nodes = self.store.nodes()?;
        let is_in_project =
            self.checkout.is_some() || nodes.iter().any(|node| node.project == self.project_id);
        Ok(Handles {
            nodes,
            project: is_in_project.then(|| self.project_id.clone()),
            prefixes: Prefixes::Any,
        })
    }
}

/// The folder of the user's from which `node` came.
fn users_folder(store: &Store, node: &Node) -> PathBuf {
    match &node.kind {
        Kind::Worktree(record) if record.origin.is_dir() => record.origin.clone(),
        _ if let Some(folder) = identity::whereabouts(store, &node.project) => folder,
        Kind::Project(project) => project.path.clone(),
        _ => match store.node(&node.project).map(|project| project.kind) {
            Some(Kind::Project(project)) => project.path,
            _ => store.root().to_owned(),
        },
    }
}
