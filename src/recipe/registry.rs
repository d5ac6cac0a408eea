//! The bundled, global and project recipes as one set.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Code, Diagnostic, File, Layer, Recipe, Spanned};
use crate::Problem;
use crate::store::Store;
use crate::text::closest;

pub const FILE_NAME: &str = "dabs.yaml";

#[derive(Clone)]
pub struct Registry {
    /// At most one of each layer, in their order.
    pub files: Vec<Arc<File>>,
}

#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub recipe: &'a Recipe,
    pub file: &'a File,
    pub registry: &'a Registry,
    /// The project's file has chosen it for the check, whose shell line that file writes too.
    pub is_projects_check: bool,
    /// The recipe of that name in an earlier layer.
    pub replaces: Option<(&'a Recipe, Layer)>,
}

/// What `up` boots when no recipe is named and no file has a `default:`.
pub const FALLBACK: &str = "wtbox";

impl<'a> Found<'a> {
    /// Whether it is the one that a bare `up` boots.
    pub fn is_default(self) -> bool {
        self.recipe.name.value == self.registry.default().map_or(FALLBACK, |(_, name)| &name.value)
    }

    /// The recipe that the user's own file makes the default, if the project's file has put this in its place.
    pub fn replaced_default(self) -> Option<&'a Recipe> {
        let name = self.registry.layer(Layer::Global)?.default.as_ref().filter(|_| self.is_default())?;
        Some(self.registry.up_to(Layer::Global).get(&*name.value)?.recipe)
    }
}

impl Registry {
    /// The bundled and the global recipes.
    pub fn of_user(store: &Store) -> Result<Self> {
        let bundled =
            File::parse(Path::new("bundled recipes"), Layer::Bundled, include_str!("bundled.yaml").into());
        let global = find(&Self::global_path(store), Layer::Global)?;
        Ok(Self { files: [bundled].into_iter().chain(global).map(Arc::new).collect() })
    }

    pub fn global_path(store: &Store) -> PathBuf {
        store.root().join("recipes.yaml")
    }

    /// The nearest `dabs.yaml` from `folder` up to `top`.
    pub fn project_file(folder: &Path, top: &Path) -> Result<Option<File>> {
        let mut folders = folder.ancestors().take_while(|folder| folder.starts_with(top));
        folders.find_map(|folder| find(&folder.join(FILE_NAME), Layer::Project).transpose()).transpose()
    }

    /// Puts `file` in the place of its layer.
    #[must_use]
    pub fn with(mut self, file: File) -> Self {
        self.files.retain(|other| other.layer != file.layer);
        self.files.push(file.into());
        self.files.sort_by_key(|file| file.layer);
        self
    }

    pub fn layer(&self, layer: Layer) -> Option<&File> {
        self.files.iter().map(Arc::as_ref).find(|file| file.layer == layer)
    }

    /// Fails if a file is so broken that nobody can tell which recipes it has.
    pub fn check_readable(&self) -> Result<()> {
        match self.files.iter().find(|file| !file.diagnostics.is_empty()) {
            Some(file) => bail!(file.report(file.own_diagnostics().cloned())),
            None => Ok(()),
        }
    }

    /// The recipes that are in force, by name.
    pub fn recipes(&self) -> BTreeMap<&str, Found<'_>> {
        self.up_to(Layer::Project)
    }

    /// The same, as if there were no later layers.
    pub fn up_to(&self, layer: Layer) -> BTreeMap<&str, Found<'_>> {
        let mut merged: BTreeMap<&str, Found<'_>> = BTreeMap::new();
        for file in self.files.iter().filter(|file| file.layer <= layer) {
            for recipe in &file.recipes {
                let replaces =
                    merged.get(&*recipe.name.value).map(|earlier| (earlier.recipe, earlier.file.layer));
                merged.insert(
                    &recipe.name.value,
                    Found { recipe, file, registry: self, is_projects_check: false, replaces },
                );
            }
        }
        merged
    }

    pub fn default(&self) -> Option<(&File, &Spanned<String>)> {
        self.files.iter().rev().find_map(|file| Some((&**file, file.default.as_ref()?)))
    }

    /// The recipe `name`; with none, the `default:`, or else `fallback`.
    pub fn select(&self, name: Option<&str>, fallback: &str) -> Result<Found<'_>> {
        self.check_readable()?;
        let recipes = self.recipes();
        if let Some((file, default)) = self.default().filter(|_| name.is_none()) {
            return recipes
                .get(&*default.value)
                .copied()
                .ok_or_else(|| file.report(self.check_name(default)).into());
        }
        let name = name.unwrap_or(fallback);
        recipes.get(name).copied().ok_or_else(|| {
            let hint = match closest(name, recipes.keys().copied()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "`git dabs recipes` lists them; a command goes after `--`".to_owned(),
            };
            Problem::new(format!("there is no recipe `{name}`")).hint(hint).into()
        })
    }

    /// The recipe that a file names for the check's box, if any does.
    pub fn for_check(&self) -> Option<Result<Found<'_>>> {
        let (file, name) =
            self.files.iter().rev().find_map(|file| Some((file, file.reconcile.recipe.as_ref()?)))?;
        let is_projects_check = file.layer == Layer::Project;
        Some(self.select(Some(&name.value), "").map(|found| Found { is_projects_check, ..found }))
    }

    /// What is wrong with a name that should be a recipe's.
    pub fn check_name(&self, name: &Spanned<String>) -> Option<Diagnostic> {
        let names = self.files.iter().flat_map(|file| &file.recipes).map(|recipe| &*recipe.name.value);
        names.clone().all(|known| known != name.value).then(|| {
            Diagnostic::new(Code::UnknownRecipe, &name.span, format!("there is no recipe `{}`", name.value))
                .suggest(&name.value, names)
        })
    }
}

/// The file at `path`. One that ends in `.yml` instead is an error: passing over it could boot a
/// box with fewer limits than the user wrote.
fn find(path: &Path, layer: Layer) -> Result<Option<File>> {
    let names = [path.to_owned(), path.with_extension("yml")];
    names.iter().find(|path| path.symlink_metadata().is_ok()).map(|path| File::read(path, layer)).transpose()
}
