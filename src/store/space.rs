//! The three spaces of a node.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Space {
    /// `rm` keeps it, unless told `--volume`.
    Volume,
    /// `rm` asks before it takes files from here.
    Held,
    /// `rm` clears it, and no decision depends on it.
    Tmp,
}

impl Space {
    pub const ALL: [Self; 3] = [Self::Volume, Self::Held, Self::Tmp];

    pub fn name(self) -> &'static str {
        match self {
            Self::Volume => "volume",
            Self::Held => "held",
            Self::Tmp => "tmp",
        }
    }
}

/// A path inside one of a node's spaces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub space: Space,
    /// Relative and free of `..`; empty for the space itself.
    pub path: PathBuf,
}

impl Place {
    pub fn under(&self, node_dir: &Path) -> PathBuf {
        node_dir.join(self.space.name()).join(&self.path).components().collect()
    }
}

/// Which of a node's spaces hold files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Spaces {
    pub volume: bool,
    pub held: bool,
    pub tmp: bool,
}

impl Spaces {
    pub fn holds(self, space: Space) -> bool {
        match space {
            Space::Volume => self.volume,
            Space::Held => self.held,
            Space::Tmp => self.tmp,
        }
    }
}

impl Node {
    pub fn spaces(&self) -> Spaces {
        Spaces {
            volume: self.holds_files(Space::Volume),
            held: self.holds_files(Space::Held),
            tmp: self.holds_files(Space::Tmp),
        }
    }

    /// Empty folders do not count, since every `mkmount` leaves one. A folder that cannot be read
    /// does.
    pub fn holds_files(&self, space: Space) -> bool {
        has_files(&self.space(space), None)
    }

    /// Whether the held space has files other than the checkout or the copy.
    pub fn holds_files_beside_its_place(&self) -> bool {
        has_files(&self.space(Space::Held), Some(&self.path()))
    }
}

fn has_files(folder: &Path, except: Option<&Path>) -> bool {
    let mut entries =
        walkdir::WalkDir::new(folder).into_iter().filter_entry(|entry| Some(entry.path()) != except);
    folder.exists() && entries.any(|entry| !entry.is_ok_and(|entry| entry.file_type().is_dir()))
}
