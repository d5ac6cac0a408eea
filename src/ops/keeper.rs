//! What a box's keeper does: sync while the box runs, and tidy up when it has ended.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::boxes;
use crate::sandbox::Instance;
use crate::sandbox::keeper::Keeper;
use crate::store::{NodeId, Store};
use crate::worktree::Worktree;

pub use crate::sandbox::keeper::ARGUMENT;

#[derive(Serialize, Deserialize)]
pub(super) struct Brief {
    pub store: PathBuf,
    pub node: NodeId,
}

/// The life of a keeper process.
pub fn keep() -> Result<()> {
    let (keeper, brief) = Keeper::take_over::<Brief>()?;
    let store = Store::at(&brief.store)?;
    let node = store.node(&brief.node).context("the box has no node")?;
    // Read anew each time, so that an idle keeper holds no repository in memory, and follows a moved one.
    let on_worktree = |act: fn(&Worktree<'_>) -> Result<()>| {
        boxes::parent(&store, &node)
            .and_then(|parent| Some(act(&Worktree::of(&store, &parent)?)))
            .unwrap_or(Ok(()))
    };

    // The next command to sync meets the same failure and reports it. Here it only slows the pace.
    let watched = keeper.watch(&Instance::of(&node), || on_worktree(boxes::refresh).is_ok());
    // The box may have filled the disk, and the sync needs room. `retire` tries this again.
    let _ = Instance::of(&node).clear();
    let synced = on_worktree(|worktree| worktree.sync());
    boxes::retire(&store, &node).and(watched).and(synced)
}
