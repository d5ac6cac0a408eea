//! Images: what a box's `/` starts as.

mod ground;
mod local;
mod shell;
mod staged;
mod toolchains;

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::Result;

pub use ground::Ground;

use crate::sandbox::Mount;
use crate::store::Store;

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// An image made ready for one box.
#[derive(Default)]
pub struct Layout {
    pub mounts: Vec<Mount>,
    pub env: BTreeMap<String, OsString>,
    /// It lacks the host's libraries.
    pub is_foreign: bool,
    /// The host's toolchains that it has, each with its folder.
    pub carried: Vec<String>,
}

/// The image `name` from the store. `shell` is built in, unless one of that name is staged.
pub fn lay_out(store: &Store, name: &str, ground: &Ground) -> Result<Layout> {
    if name == "shell" && !store.has_image(name) {
        shell::lay_out(ground)
    } else {
        staged::lay_out(&store.image(name), ground)
    }
}
