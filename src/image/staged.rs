//! An image in the store: a `rootfs` folder, and perhaps an `image.json` beside it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{Ground, Layout, PATH};
use crate::sandbox::{Access, Content, Mount};
use crate::store::{copy_tree, files};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    /// Each as `KEY=VALUE`.
    env: Vec<String>,
}

pub fn lay_out(image: &Path, ground: &Ground) -> Result<Layout> {
    let settings: Settings = files::read_json(&image.join("image.json"))?.unwrap_or_default();
    let mut env = BTreeMap::from([("PATH".to_owned(), PATH.into())]);
    for setting in &settings.env {
        let (key, value) =
            setting.split_once('=').with_context(|| format!("the image's `{setting}` is not KEY=VALUE"))?;
        env.insert(key.into(), value.into());
    }

    let (rootfs, own) = (files::resolve(&image.join("rootfs"))?, ground.new_folder()?);
    let root = if ground.can_overlay(&rootfs) {
        ground.overlay(vec![rootfs.clone(), own.clone()])?
    } else {
        copy_tree(&files::open_dir(&rootfs)?, &own, &|_| ()).context("cannot copy the image")?;
        Content::Fixed(own.clone(), Access::Writable)
    };
    ground.furnish(&own, &rootfs)?;
    Ok(Layout { mounts: vec![Mount::new("/", root)], env, is_foreign: true, carried: Vec::new() })
}
