//! Paths in spaces that the user's own recipes use too. An agent keeps its login in one.

use std::path::Path;

use super::{Layer, Owner, Recipe, Registry, Source};
use crate::store::Place;

/// The first bundled or global recipe with a source that overlaps `place`, a path in the spaces
/// that `recipe` calls `owner`'s.
pub(super) fn user_of<'a>(
    registry: &'a Registry,
    recipe: &Recipe,
    owner: Owner,
    place: &Place,
) -> Option<&'a Recipe> {
    let overlaps = |other: &Recipe, source: &Source| {
        let path = fixed_part(source);
        source.space.is_some_and(|(other_owner, space)| {
            space == place.space
                && meanings(recipe, owner).iter().any(|node| meanings(other, other_owner).contains(node))
        }) && (path.starts_with(&place.path) || place.path.starts_with(path))
    };
    let mut others =
        registry.files.iter().filter(|file| file.layer != Layer::Project).flat_map(|file| &file.recipes);
    others.find(|other| other.sources.iter().any(|source| overlaps(other, source)))
}

/// The nodes that `owner` can mean, of those that several boxes share. With no worktree or copy of its
/// own, a box stands on the project, or on a worktree that `--worktree` names.
fn meanings(recipe: &Recipe, owner: Owner) -> &'static [Owner] {
    let has_place = recipe.sources.iter().any(|source| source.kind.value.place().is_some());
    match owner {
        Owner::Node => &[],
        Owner::Parent if has_place => &[Owner::Parent],
        Owner::Parent => &[Owner::Parent, Owner::Project],
        Owner::Project => &[Owner::Project],
    }
}

/// The way down from the source's space, as far as no variable has a say in it.
fn fixed_part(source: &Source) -> &Path {
    let template = &source.origin.value;
    let fixed = match template.parts.first() {
        Some((before, _)) => before.rsplit_once('/').map_or("", |(folder, _)| folder),
        None => &template.tail,
    };
    let path = Path::new(fixed.trim_start_matches('/'));
    path.strip_prefix(".").unwrap_or(path)
}
