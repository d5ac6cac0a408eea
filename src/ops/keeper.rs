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
    let parent = boxes::parent(&store, &node);
    // Opened anew each time, so that an idle keeper holds no repository in memory.
    let worktree = || Worktree::of(&store, parent.as_ref()?);

    // The next command to sync meets the same failure and reports it. Here it only slows the pace.
    let watched = keeper
        .watch(&Instance::of(&node), || worktree().is_none_or(|worktree| boxes::refresh(&worktree).is_ok()));
    let synced = worktree().map_or(Ok(()), |worktree| worktree.sync());
    boxes::retire(&store, &node).and(watched).and(synced)
}
