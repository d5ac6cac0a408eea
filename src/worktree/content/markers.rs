//! Conflict markers in files.

use anyhow::Result;
use gix::bstr::{BString, ByteSlice};

use super::{Body, Change, Version};
use crate::worktree::Repo;

impl Repo {
    /// The files that `changes` give markers. One that had some before, under this name or as it was
    /// moved, is about markers.
    pub fn files_with_markers(&self, changes: &[Change]) -> Result<Vec<BString>> {
        let mut found = Vec::new();
        for change in changes {
            let was_moved = || changes.iter().any(|other| other.old == change.new);
            if self.has_markers(change.new)? && !self.has_markers(change.old)? && !was_moved() {
                found.push(change.path.clone());
            }
        }
        Ok(found)
    }

    pub fn has_markers(&self, version: Version) -> Result<bool> {
        Ok(Body::from(version).text(self)?.is_some_and(|text| text.lines().any(is_marker)))
    }
}

/// The first or last line of a conflict. The one in the middle also underlines headings.
fn is_marker(line: &[u8]) -> bool {
    let rest = line.strip_prefix(b"<<<<<<<").or(line.strip_prefix(b">>>>>>>"));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b" ") && !rest.starts_with(b" >"))
}
