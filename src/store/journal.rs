//! The journal: one locked file for each node that is being made or removed.
//!
//! An entry whose lock is free was left by a command that died, and the next command clears up.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Lock, NodeId, Store, files};

pub(super) const FOLDER: &str = "journal";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Action {
    Create { project: NodeId },
    Remove { project: NodeId },
    Restore { project: NodeId },
}

impl Action {
    pub fn project(&self) -> &NodeId {
        let (Self::Create { project } | Self::Remove { project } | Self::Restore { project }) = self;
        project
    }
}

/// While this exists its node is hidden from listings and handles.
#[derive(Debug)]
pub struct Entry {
    pub node: NodeId,
    pub action: Action,
    path: PathBuf,
    _lock: Lock,
}

impl Entry {
    pub fn close(self) -> Result<()> {
        fs::remove_file(&self.path).with_context(|| format!("cannot remove {}", self.path.display()))
    }
}

impl Store {
    /// Call it with the project locked.
    pub fn journal(&self, node: &NodeId, action: Action) -> Result<Entry> {
        let path = self.folder(FOLDER)?.join(node.as_str());
        // It is locked before it gets its name, so that it never looks abandoned.
        let draft = path.with_extension("new");
        let lock = Lock::wait(&draft)?;
        lock.file().set_len(0)?;
        lock.file()
            .write_all(&serde_json::to_vec(&action)?)
            .context("cannot write to the store's journal")?;
        fs::rename(&draft, &path)?;
        Ok(Entry { node: node.clone(), action, path, _lock: lock })
    }

    pub fn is_pending(&self, node: &NodeId) -> bool {
        self.root.join(FOLDER).join(node.as_str()).exists()
    }

    /// Takes over the entries of commands that died.
    pub fn abandoned(&self) -> Result<Vec<Entry>> {
        let take_over = |node: NodeId| {
            let path = self.root.join(FOLDER).join(node.as_str());
            let lock = Lock::if_free(&path)?;
            // Read by name and under the lock: an owner that has just finished has unlinked it.
            let action = files::read_json(&path).ok()??;
            Some(Entry { node, action, path, _lock: lock })
        };
        Ok(self.ids_in(FOLDER)?.into_iter().filter_map(take_over).collect())
    }
}
