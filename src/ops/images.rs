//! `build` and `prune`.

use anyhow::{Context as _, Result};

use super::{Trusted, UndoEntry};
use crate::Listener;
use crate::image::{Freshness, Ready, Reclaimed, Shelf};
use crate::store::Store;

/// Builds or pulls the recipe's image, even if the last one looks current.
pub fn build(store: &Store, recipe: &Trusted<'_>, listener: Listener<'_>) -> Result<Ready> {
    let name = &recipe.resolved.found.recipe.name.value;
    let blueprint = recipe.resolved.image.as_ref().with_context(|| format!("`{name}` has no image"))?;
    Ready::get(store, blueprint, Freshness::Latest, listener)
}

pub struct Pruned {
    pub images: Vec<Reclaimed>,
    pub undo_entries: usize,
}

/// In every project. With `dry`, it only says what would go.
pub fn prune(store: &Store, dry: bool) -> Result<Pruned> {
    let mut undo_entries = 0;
    for project in store.projects_with_undo_entries()? {
        undo_entries += match dry {
            true => UndoEntry::all(store, &project)?.iter().filter(|entry| entry.has_expired).count(),
            false => store.lock_project(&project).and_then(|_lock| UndoEntry::expire(store, &project))?,
        };
    }
    Ok(Pruned { images: Shelf::of(store).prune(dry)?, undo_entries })
}
