//! Folders that need not be listed, because nothing in them has come or gone since the cut.
//!
//! Adding, removing or renaming an entry gives a folder a new change time, which a box cannot set. So a
//! folder that has the inode and the very time that it had at the cut still has the same entries.

use std::collections::HashSet;
use std::ffi::CString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::BorrowedFd;
use std::path::Path;

use anyhow::Result;
use gix::bstr::{BStr, ByteSlice};
use gix::index::State;
use gix::index::entry::{Flags, Mode};
use rustix::fs::{AtFlags, FileType, Stat};

use crate::store::files;

pub type Listing = Vec<(CString, FileType)>;

/// A digest of each folder as it was at the cut.
pub struct UnchangedFolders(HashSet<u64>);

impl UnchangedFolders {
    /// Notes in the file at `path` the folders of a checkout that has just the files of `index`.
    pub fn save(path: &Path, top: BorrowedFd<'_>, index: &State) -> Result<()> {
        let paths = index.entries().iter().map(|entry| entry.path(index));
        let prefixes: HashSet<_> =
            paths.flat_map(|path| path.find_iter("/").map(|slash| &path[..=slash])).collect();
        let digest_of = |prefix: &BStr| {
            let folder = rustix::fs::statat(top, prefix.to_path().ok()?, AtFlags::empty()).ok()?;
            Some(digest(&folder, &listing_in(index, prefix)?).to_le_bytes())
        };
        files::write_derived(path, prefixes.into_iter().filter_map(digest_of).collect::<Vec<_>>().concat())
    }

    /// With no such file, every folder is listed.
    pub fn load(path: &Path) -> Self {
        let bytes = std::fs::read(path).unwrap_or_default();
        Self(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }

    /// What the folder `dir` holds, if it and the index's entries for it are as they were.
    pub fn listing(&self, dir: BorrowedFd<'_>, index: &State, prefix: &BStr) -> Option<Listing> {
        let listing = listing_in(index, prefix)?;
        self.0.contains(&digest(&rustix::fs::fstat(dir).ok()?, &listing)).then_some(listing)
    }
}

fn digest(folder: &Stat, listing: &Listing) -> u64 {
    let mut hasher = DefaultHasher::new();
    (folder.st_ino, folder.st_ctime, folder.st_ctime_nsec).hash(&mut hasher);
    listing.iter().for_each(|(name, kind)| (name, kind.is_dir()).hash(&mut hasher));
    hasher.finish()
}

/// What the index says that the folder `prefix` holds, unless some of that is not checked out.
fn listing_in(index: &State, prefix: &BStr) -> Option<Listing> {
    let mut listing = Listing::new();
    for entry in index.prefixed_entries(prefix)? {
        let rest = &entry.path(index)[prefix.len()..];
        let (name, kind) = match (rest.split_once_str("/"), entry.mode) {
            _ if entry.flags.intersects(Flags::SKIP_WORKTREE | Flags::INTENT_TO_ADD) => return None,
            (Some((folder, _)), _) => (folder, FileType::Directory),
            (None, Mode::COMMIT) => (rest.as_bytes(), FileType::Directory),
            (None, _) => (rest.as_bytes(), FileType::RegularFile),
        };
        if listing.last().is_none_or(|(last, _)| last.as_bytes() != name) {
            listing.push((CString::new(name).ok()?, kind));
        }
    }
    Some(listing)
}
