//! An open file, and what the engine makes of it where it lies.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use dabs::ops::Context;
use dabs::recipe::{FILE_NAME, File, Found, Layer, Registry, Span};
use dabs::store::Store;
use lsp_types::Url;

use crate::positions::{Encoding, Positions};

#[derive(Clone)]
pub struct Document {
    pub uri: Url,
    /// For one that was never saved, where it would go.
    pub path: PathBuf,
    pub text: String,
    pub version: i32,
    pub encoding: Encoding,
}

/// The file that `uri` names, if it is one of recipes. An untitled one is taken to be in `folder`.
pub fn path_of(uri: &Url, folder: &Path) -> Option<PathBuf> {
    let Ok(path) = uri.to_file_path() else { return Some(folder.join(FILE_NAME)) };
    let is_global = || {
        Some(
            dabs::store::files::resolve(path.parent()?).ok()?.join(path.file_name()?)
                == Registry::global_path(&Store::locate().ok()?),
        )
    };
    (path.ends_with(FILE_NAME) || path.ends_with("dabs.yml") || is_global() == Some(true)).then_some(path)
}

pub struct Analysis {
    pub cx: Context,
    pub registry: Registry,
    layer: Layer,
}

impl Document {
    pub fn positions(&self) -> Positions<'_> {
        Positions::of(&self.text, self.encoding)
    }

    pub fn analyse(&self) -> Result<Analysis> {
        let store = Store::locate()?;
        let folder = dabs::store::files::resolve(self.path.parent().context("the file is in no folder")?)?;
        // The global recipes belong to no project, and their relative paths start where a command runs.
        let cx = if folder == store.root() { Context::current()? } else { Context::at(store, &folder)? };
        let (path, layer) = cx.identify(&self.path)?;
        let file = File::parse(&path, layer, self.text.clone());
        Ok(Analysis { registry: Registry::of_user(&cx.store)?.with(file), cx, layer })
    }
}

impl Analysis {
    pub fn file(&self) -> &File {
        self.registry.layer(self.layer).unwrap_or(&self.registry.files[0])
    }

    /// The file's recipes, in its order.
    pub fn recipes(&self) -> Vec<Found<'_>> {
        let merged = self.registry.up_to(self.layer);
        self.file().recipes.iter().filter_map(|recipe| merged.get(&*recipe.name.value).copied()).collect()
    }
}

/// The cursor may stand just after what it points at.
pub fn touches(span: &Span, offset: usize) -> bool {
    (span.start..=span.end).contains(&offset)
}
