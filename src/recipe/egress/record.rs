//! The egress that a project's recipes have had, so that no edit widens it unasked.
//!
//! A limit can also be lost without touching its line: by renaming the recipe, by deleting one that
//! replaced a bundled recipe, or by making another one the default.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Egress;
use crate::recipe::{Found, Layer};

/// Among a file's recipes, this stands for whichever one is its default. No recipe has this name.
const DEFAULT: &str = "";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EgressRecord {
    /// By recipe: what it had when it last booted or was approved.
    egress: BTreeMap<String, Egress>,
    /// The same by file, so that another file's recipe of that name cannot widen one that has secrets.
    #[serde(default)]
    pub(in crate::recipe) egress_in: BTreeMap<PathBuf, BTreeMap<String, Egress>>,
}

impl EgressRecord {
    /// Whether the recipe reaches more than what was booted in its place before.
    pub fn is_widened_by(&self, found: Found<'_>) -> bool {
        let (name, registry) = (&*found.recipe.name.value, found.registry);
        let is_projects = found.file.layer == Layer::Project;
        let is_new = !self.egress_in.get(&found.file.path).is_some_and(|recipes| recipes.contains_key(name));
        let is_gone = |earlier: &str| {
            earlier != DEFAULT && !found.file.recipes.iter().any(|recipe| recipe.name.value == earlier)
        };
        let was_in_its_place = |earlier: &str| {
            earlier == name
                || earlier == DEFAULT && found.is_default()
                || is_projects && is_new && is_gone(earlier)
        };
        let files = self.egress_in.iter().filter(|(file, _)| is_in_force(file, found));
        let earlier = files.flat_map(|(_, recipes)| recipes).filter(|(earlier, _)| was_in_its_place(earlier));
        let mut earlier =
            earlier.map(|(_, egress)| egress).chain(self.egress.get(name).filter(|_| is_projects));
        // A check asks for the bundled recipe whoever replaces that, and so takes nothing's place.
        let is_replaced =
            || registry.recipes().get(name).is_some_and(|other| other.file.layer != found.file.layer);
        earlier.any(|earlier| found.recipe.egress.value.is_wider_than(earlier)) && !is_replaced()
    }

    /// Makes the recipe's egress the one to compare with.
    pub fn note(&mut self, found: Found<'_>) {
        let (name, egress) = (&found.recipe.name.value, &found.recipe.egress.value);
        let names = [Some(&**name), found.is_default().then_some(DEFAULT)];
        if self.is_widened_by(found) {
            for (_, recipes) in self.egress_in.iter_mut().filter(|(file, _)| is_in_force(file, found)) {
                recipes.retain(|earlier, _| !names.contains(&Some(earlier)));
            }
        }
        let Some(file) = found.registry.layer(Layer::Project) else { return };
        let is_projects = found.file.layer == Layer::Project;
        let recipes = self.egress_in.entry(file.path.clone()).or_default();
        if found.is_default() && (is_projects || file.default.is_some()) {
            recipes.insert(DEFAULT.into(), egress.clone());
        }
        if is_projects {
            recipes.insert(name.clone(), egress.clone());
            self.egress.insert(name.clone(), egress.clone());
        }
        // Once each recipe has a record, none can be another one under a new name.
        if file.recipes.iter().all(|recipe| recipes.contains_key(&recipe.name.value)) {
            let in_force = found.registry.recipes();
            for (_, recipes) in self.egress_in.iter_mut().filter(|(file, _)| is_in_force(file, found)) {
                recipes.retain(|name, _| name == DEFAULT || in_force.contains_key(&**name));
            }
        }
    }
}

/// Whether what was recorded for `file` bears on the recipe: it is the project's file here, or is gone.
fn is_in_force(file: &Path, found: Found<'_>) -> bool {
    found.registry.layer(Layer::Project).is_some_and(|own| own.path == file) || !file.exists()
}
