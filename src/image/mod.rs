//! Images: what a box's `/` starts as.

mod ground;
mod shell;
mod staged;

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::Result;

pub use ground::Ground;

use crate::sandbox::Mount;
use crate::store::Store;

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// An image made ready for one box.
pub struct Layout {
    pub mounts: Vec<Mount>,
    pub env: BTreeMap<String, OsString>,
    /// It lacks the host's libraries.
    pub is_foreign: bool,
}

/// The image `name` from the store. `shell` is built in, unless one of that name is staged.
pub fn lay_out(store: &Store, name: &str, ground: &Ground) -> Result<Layout> {
    if name == "shell" && !is_staged(store, name) {
        shell::lay_out(ground)
    } else {
        staged::lay_out(&store.image(name), ground)
    }
}

pub fn is_staged(store: &Store, name: &str) -> bool {
    store.image(name).join("rootfs").is_dir()
}
