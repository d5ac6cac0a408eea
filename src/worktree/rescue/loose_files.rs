//! The files that a rescue keeps as they lie: uncommitted ones, small ignored ones such as notes
//! or a `.env`, and those that only a filter could make again.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use rustix::fs::{AtFlags, FileType};

use crate::sandbox::Origin;
use crate::store::files;
use crate::worktree::{Work, Worktree, lfs};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_TOTAL_BYTES: u64 = 64 << 20;
const MAX_TOTAL_FILES: usize = 10_000;

/// A fuller folder is something installed or built, and half of that would be worse than none.
const MAX_FILES_IN_FOLDER: usize = 1000;

/// The limits above, for a message.
pub const IGNORED_LIMITS: &str = "16 MiB a file, 1,000 files a folder, 64 MiB in all";

/// A checkout's ignored files, by what a rescue does with them.
#[derive(Clone, Debug, Default)]
pub struct Ignored {
    kept: Vec<PathBuf>,
    /// Files, and whole folders, that are over the limits.
    pub lost: Vec<BString>,
}

impl Worktree<'_> {
    pub fn ignored(&self, work: &Work) -> Ignored {
        let (top, mut sorted, mut found) = (self.checkout().path(), Ignored::default(), Vec::new());
        for path in &work.files.scan.ignored {
            match files_at(&top, &path.trim_end_with(|c| c == '/').to_path_lossy()) {
                Some(files) => found.extend(files),
                None => sorted.lost.push(path.clone()),
            }
        }
        // What people write by hand tends to be near the top, and small.
        found.sort_by_key(|(path, bytes)| (path.components().count(), *bytes));
        let mut total = 0;
        for (path, bytes) in found {
            if bytes <= MAX_FILE_BYTES
                && total + bytes <= MAX_TOTAL_BYTES
                && sorted.kept.len() < MAX_TOTAL_FILES
            {
                total += bytes;
                sorted.kept.push(path);
            } else {
                sorted.lost.push(path.as_os_str().as_bytes().into());
            }
        }
        sorted
    }

    /// Links the loose files into `folder`. No box may be live.
    pub(super) fn keep_loose_files(&self, work: &Work, snapshot: ObjectId, folder: &Path) -> Result<()> {
        // The outermost worktree's list has the submodules' ignored files too.
        let mut paths = if self.outer.is_none() { self.ignored(work).kept } else { Vec::new() };
        paths.extend(self.inexact_files(work, snapshot)?);
        files::make_dirs(folder)?;
        paths.iter().try_for_each(|path| link(&self.checkout().join(path), &Origin::new(folder, path)))
    }

    /// The files that `snapshot` may not have as they are: it has no modes and only converted line
    /// endings, and what a filter other than LFS has written is in no commit.
    fn inexact_files(&self, work: &Work, snapshot: ObjectId) -> Result<Vec<PathBuf>> {
        let (repo, scan) = (self.repo()?, &work.files.scan);
        let mut found: Vec<_> = scan
            .changed
            .iter()
            .chain(&scan.untracked)
            .map(|path| path.to_path_lossy().into_owned())
            .collect();
        if repo.config().filters().iter().any(|name| *name != lfs::FILTER) {
            let index = repo.index_from_tree(&snapshot)?;
            let mut tracking = repo.tracking(&index)?;
            for path in index.entries().iter().map(|entry| entry.path(&index)) {
                if tracking.filter_of(path)?.is_some_and(|name| repo.has_filter(&name) && name != lfs::FILTER)
                {
                    found.push(path.to_path()?.to_owned());
                }
            }
        }
        // A sparse checkout lacks some of its tracked files.
        found.retain(|path| {
            self.checkout().join(path).path().symlink_metadata().is_ok_and(|found| !found.is_dir())
        });
        Ok(found)
    }

    /// Links the files in `folder` back into the checkout, in place of what a snapshot has for them.
    pub(super) fn restore_loose_files(&self, folder: &Path) -> Result<()> {
        let mut restored = Vec::new();
        for entry in folder.exists().then(|| walkdir::WalkDir::new(folder)).into_iter().flatten() {
            let entry = entry?;
            let path = entry.path().strip_prefix(folder)?;
            if !entry.file_type().is_dir() {
                link(&Origin::new(folder, path), &self.checkout().join(path))?;
                restored.push(path.as_os_str().as_bytes().into());
            }
        }
        if restored.is_empty() || !self.admin_dir().exists() { Ok(()) } else { self.forget_stats(&restored) }
    }
}

/// The files and symlinks at or under `path`, with their sizes, unless they are too many or unreadable.
fn files_at(top: &Path, path: &Path) -> Option<Vec<(PathBuf, u64)>> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(top.join(path)).follow_root_links(false) {
        let entry = entry.ok()?;
        if entry.file_type().is_file() || entry.file_type().is_symlink() {
            found.push((entry.path().strip_prefix(top).ok()?.to_owned(), entry.metadata().ok()?.len()));
        }
        if found.len() > MAX_FILES_IN_FOLDER {
            return None;
        }
    }
    Some(found)
}

/// Makes `to` a hard link to `from`, following no symlink on the way to either.
fn link(from: &Origin, to: &Origin) -> Result<()> {
    let folder_of = |file: &Origin| Origin::new(&file.root, file.beneath.parent().unwrap_or(Path::new("")));
    let name = from.beneath.file_name().unwrap_or_default();
    let make = || {
        folder_of(to).create(FileType::Directory)?;
        let (source, destination) = (folder_of(from).open()?, folder_of(to).open()?);
        files::if_present(rustix::fs::unlinkat(&destination, name, AtFlags::empty()).map_err(Into::into))?;
        anyhow::Ok(rustix::fs::linkat(&source, name, &destination, name, AtFlags::empty())?)
    };
    make().with_context(|| format!("cannot link {}", from.path().display()))
}
