//! The journal: one locked file for each node that is being made or removed.
//!
//! An entry whose lock is free was left by a command that died, and the next command clears up.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Lock, NodeId, Store, files};

pub(super) const FOLDER: &str = "journal";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Action {
    Create {
        project: NodeId,
    },
    Remove {
        project: NodeId,
    },
    Restore {
        project: NodeId,
    },
    /// A branch moves as the undo entry `entry` says. This is about no node.
    Move {
        project: NodeId,
        entry: String,
        branch: String,
        backward: bool,
    },
}

impl Action {
    pub fn project(&self) -> &NodeId {
        let (Self::Create { project }
        | Self::Remove { project }
        | Self::Restore { project }
        | Self::Move { project, .. }) = self;
        project
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    owner: u32,
    action: Action,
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
        // After a power cut, an entry that came back would have a finished node rolled back.
        let remove = || {
            fs::remove_file(&self.path).and_then(|()| files::flush(self.path.parent().unwrap_or(&self.path)))
        };
        remove().with_context(|| format!("cannot remove {}", self.path.display()))
    }
}

impl Store {
    /// Call it with the project locked.
    pub fn journal(&self, node: &NodeId, action: Action) -> Result<Entry> {
        let path = self.folder(FOLDER)?.join(node.as_str());
        // It is locked before it gets its name, so that it never looks abandoned.
        let draft = path.with_extension("new");
        let mut lock = Lock::wait(&draft)?;
        while lock.file().metadata()?.nlink() == 0 {
            lock = Lock::wait(&draft)?;
        }
        // A git that we start holds it too, so that nobody clears up while that still works.
        rustix::io::fcntl_setfd(lock.file(), rustix::io::FdFlags::empty())?;
        lock.file().set_len(0)?;
        lock.file()
            .write_all(&serde_json::to_vec(&Record { owner: std::process::id(), action: action.clone() })?)
            .context("cannot write to the store's journal")?;
        lock.file().sync_all()?;
        fs::rename(&draft, &path)?;
        files::flush(&self.root.join(FOLDER))?;
        Ok(Entry { node: node.clone(), action, path, _lock: lock })
    }

    pub fn is_pending(&self, node: &NodeId) -> bool {
        self.root.join(FOLDER).join(node.as_str()).exists()
    }

    /// What is being done to the node.
    pub fn pending(&self, node: &NodeId) -> Option<Action> {
        let record: Record = files::read_json(&self.root.join(FOLDER).join(node.as_str())).ok()??;
        Some(record.action)
    }

    /// Takes over the entries of commands that died.
    pub fn abandoned(&self) -> Result<Vec<Entry>> {
        let take_over = |node: NodeId| {
            let path = self.root.join(FOLDER).join(node.as_str());
            let is_orphaned = || {
                files::read_json::<Record>(&path).is_ok_and(|record| {
                    record.is_some_and(|record| !Path::new(&format!("/proc/{}/cwd", record.owner)).exists())
                })
            };
            // If its command has died, only a git of that one's can still hold it, and not for long.
            let lock = (0..200).take_while(|round| *round == 0 || is_orphaned()).find_map(|round| {
                std::thread::sleep(Duration::from_millis(if round == 0 { 0 } else { 10 }));
                Lock::if_free(&path)
            })?;
            // Read by name and under the lock: an owner that has just finished has unlinked it.
            let Record { action, .. } = files::read_json(&path).ok()??;
            Some(Entry { node, action, path, _lock: lock })
        };
        for draft in files::glob(&self.root.join(FOLDER), "*.new") {
            // If its command is only now about to lock it, that makes another.
            if let Some(_lock) = Lock::if_free(&draft) {
                files::if_present(fs::remove_file(draft))?;
            }
        }
        Ok(self.ids_in(FOLDER)?.into_iter().filter_map(take_over).collect())
    }
}
