//! Images: what a box's `/` starts as.

pub mod shell;

use std::collections::BTreeMap;
use std::ffi::OsString;

use crate::sandbox::Mount;

/// An image made ready for one box.
pub struct Layout {
    pub mounts: Vec<Mount>,
    pub env: BTreeMap<String, OsString>,
}
