//! Files by their content: versions, changes between them, and whether one has another's change.

mod markers;
mod text;
mod trees;

use std::fmt;

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice, ByteVec};
use gix::objs::tree::{EntryKind, EntryMode};
use serde::{Deserialize, Serialize};

pub use text::{Body, Verdict};
pub use trees::Merge;

/// What is at a path: a file, a symlink, a gitlink, or nothing.
pub type Version = Option<(EntryKind, ObjectId)>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Change {
    pub path: BString,
    pub old: Version,
    pub new: Version,
}

/// `OLD NEW PATH`, where a version is `MODE:ID` or `-`.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for version in [self.old, self.new] {
            match version {
                Some((kind, id)) => write!(f, "{}:{id} ", kind.as_octal_str())?,
                None => f.write_str("- ")?,
            }
        }
        write!(f, "{}", self.path.escape_bytes())
    }
}

impl From<Change> for String {
    fn from(change: Change) -> Self {
        change.to_string()
    }
}

impl TryFrom<String> for Change {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        let version =
            |word: &str| word.split_once(':').map_or(Ok(None), |(mode, id)| parse_version(mode, id));
        let (old, rest) = text.split_once(' ').context("not a change")?;
        let (new, path) = rest.split_once(' ').context("not a change")?;
        Ok(Self { path: Vec::unescape_bytes(path).into(), old: version(old)?, new: version(new)? })
    }
}

/// From an octal mode and an id, as git lists them. A mode of zeros is nothing.
pub fn parse_version(mode: &str, id: &str) -> Result<Version> {
    match u32::from_str_radix(mode, 8)? {
        0 => Ok(None),
        mode => Ok(Some((
            EntryMode::try_from(mode).ok().context("no such mode")?.kind(),
            super::git::parse_id(id)?,
        ))),
    }
}
