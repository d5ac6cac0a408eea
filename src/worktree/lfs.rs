//! Git LFS, with no run of git-lfs: that obeys a `.lfsconfig` and fetches, wherever it is started.
//!
//! A pointer is a file's SHA-256 and length, and the bytes lie in a folder under that digest.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::index::State as Index;
use gix::index::entry::Mode;
use gix::worktree::stack::state::attributes::Source;
use rustix::fs::OFlags;

use super::{Repo, Worktree};
use crate::store::files;

pub const FILTER: &[u8] = b"lfs";
const VERSION: &str = "version https://git-lfs.github.com/spec/v1\n";
const MAX_POINTER_BYTES: u64 = 1024;

#[derive(Clone, PartialEq, Eq)]
pub struct Pointer {
    digest: String,
    size: u64,
}

impl Pointer {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let lines = str::from_utf8(bytes).ok()?.strip_prefix(VERSION)?.lines();
        let value = |key| lines.clone().find_map(|line| line.strip_prefix(key));
        let digest = value("oid sha256:").filter(|digest| is_digest(digest))?;
        Some(Self { digest: digest.into(), size: value("size ")?.parse().ok()? })
    }

    fn place(&self, objects: &Path) -> PathBuf {
        objects.join(&self.digest[..2]).join(&self.digest[2..4]).join(&self.digest)
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{VERSION}oid sha256:{}\nsize {}", self.digest, self.size)
    }
}

fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Which filter an index's attributes give to each path.
pub struct Tracking<'a>(gix::AttributeStack<'a>);

impl Tracking<'_> {
    pub fn filter_of(&mut self, path: &BStr) -> Result<Option<BString>> {
        let mut found = self.0.selected_attribute_matches(["filter"]);
        self.0.at_entry(path, Some(Mode::FILE))?.matching_attributes(&mut found);
        Ok(found.iter_selected().find_map(|each| each.assignment.state.as_bstr().map(ToOwned::to_owned)))
    }

    /// Whether that is LFS.
    pub fn has(&mut self, path: &BStr) -> Result<bool> {
        Ok(self.filter_of(path)?.is_some_and(|name| name == FILTER))
    }
}

impl Repo {
    pub(super) fn tracking(&self, index: &Index) -> Result<Tracking<'_>> {
        Ok(Tracking(self.attributes_only(index, Source::IdMapping)?))
    }

    /// `None` unless the user has set LFS up.
    pub(super) fn lfs_tracking(&self, index: &Index) -> Result<Option<Tracking<'_>>> {
        self.has_filter(FILTER).then(|| self.tracking(index)).transpose()
    }

    fn lfs_objects(&self) -> PathBuf {
        let storage = self.config().string("lfs.storage").unwrap_or("lfs".into());
        self.common_dir().join(storage.to_path_lossy()).join("objects")
    }

    pub fn has_lfs_objects(&self) -> bool {
        self.has_filter(FILTER) && files::names_in(&self.lfs_objects()).is_ok_and(|names| !names.is_empty())
    }

    /// What git-lfs would store for `file`, if that is not the file itself. With `keep`, the bytes go
    /// to the repository.
    pub(super) fn lfs_clean(&self, mut file: &File, keep: bool) -> Result<Option<Pointer>> {
        let mut start = Vec::new();
        file.take(MAX_POINTER_BYTES).read_to_end(&mut start)?;
        file.rewind()?;
        if start.is_empty() || start.len() < MAX_POINTER_BYTES as usize && Pointer::parse(&start).is_some() {
            return Ok(None);
        }
        let whole = file.take(file.metadata()?.len());
        if !keep {
            return Ok(Some(
                files::copy_with_digest(whole, io::sink()).map(|(digest, size)| Pointer { digest, size })?,
            ));
        }
        self.lfs_keep(whole).map(Some)
    }

    /// The object is named after the bytes that were read, whatever a box has called it.
    fn lfs_keep(&self, from: impl Read) -> Result<Pointer> {
        let objects = self.lfs_objects();
        files::make_dirs(&objects.with_file_name("tmp"))?;
        let draft = tempfile::NamedTempFile::new_in(objects.with_file_name("tmp"))?;
        let (digest, size) = files::copy_with_digest(from, &draft).context("cannot save an LFS object")?;
        let pointer = Pointer { digest, size };
        let place = pointer.place(&objects);
        if !place.exists() {
            files::make_dirs(place.parent().unwrap_or(&objects))?;
            draft.persist(place)?;
        }
        Ok(pointer)
    }

    pub(super) fn pointer_in(&self, blob: ObjectId) -> Result<Option<Pointer>> {
        let is_small = self.find_header(blob)?.size() < MAX_POINTER_BYTES;
        Ok(if is_small { Pointer::parse(&self.find_blob(blob)?.data) } else { None })
    }

    /// The LFS files of `tree`, each with where its bytes are: in the repository, or else in one of `spares`.
    pub(super) fn lfs_files(
        &self,
        tree: ObjectId,
        spares: &[PathBuf],
    ) -> Result<Vec<(BString, Pointer, PathBuf)>> {
        let (objects, mut found) = (self.lfs_objects(), Vec::new());
        let has_any = objects.exists() || spares.iter().any(|folder| folder.exists());
        let Some(index) = has_any.then(|| self.index_from_tree(&tree)).transpose()? else {
            return Ok(found);
        };
        let Some(mut tracking) = self.lfs_tracking(&index)? else { return Ok(found) };
        for entry in
            index.entries().iter().filter(|entry| matches!(entry.mode, Mode::FILE | Mode::FILE_EXECUTABLE))
        {
            let path = entry.path(&index);
            if tracking.has(path)?
                && let Some(pointer) = self.pointer_in(entry.id)?
            {
                let object = [&objects]
                    .into_iter()
                    .chain(spares)
                    .map(|folder| pointer.place(folder))
                    .find(|place| place.exists());
                found.extend(object.map(|object| (path.to_owned(), pointer, object)));
            }
        }
        Ok(found)
    }
}

/// Whom the bytes of a tree's LFS files are for.
#[derive(Clone, Copy)]
pub enum Audience {
    Project,
    Worktree,
}

impl Worktree<'_> {
    /// The read-only folders of objects that a box has, in the order of [`Audience`]. `git lfs prune`
    /// does not know them, so they keep a rescue's bytes too.
    fn lfs_shelves(&self) -> [PathBuf; 2] {
        [self.history().objects().join("lfs"), self.dir.join("lfs/objects")]
    }

    pub(super) fn show_lfs(&self, tree: ObjectId, audience: Audience) -> Result<()> {
        let shelves = self.lfs_shelves();
        for (_, pointer, object) in self.repo()?.lfs_files(tree, &[])? {
            let place = pointer.place(&shelves[audience as usize]);
            if !place.exists() && !pointer.place(&shelves[Audience::Project as usize]).exists() {
                let mut source = object;
                if let Audience::Project = audience {
                    // If the repository is on another disk, this is the one copy that all worktrees link to.
                    let cached = pointer.place(&self.store.pack_cache(&self.node.project).join("lfs"));
                    if !cached.exists() {
                        files::link_or_copy(&source, &cached)?;
                    }
                    source = cached;
                }
                files::link_or_copy(&source, &place)?;
            }
        }
        Ok(())
    }

    /// Copies the worktree's own objects that the repository lacks.
    pub(super) fn import_lfs(&self) -> Result<()> {
        let (repo, dir) = (self.repo()?, files::open_dir(&self.dir)?);
        if !repo.has_filter(FILTER) {
            return Ok(());
        }
        let below = |folder: PathBuf| -> Vec<_> {
            let entries = files::open_beneath(&dir, &folder, OFlags::DIRECTORY).and_then(files::entries);
            let named = |entry: &rustix::fs::DirEntry| {
                folder.join(std::ffi::OsStr::from_bytes(entry.file_name().to_bytes()))
            };
            entries.unwrap_or_default().iter().map(named).collect()
        };
        for path in ["git/lfs/objects", "lfs/objects"]
            .map(PathBuf::from)
            .into_iter()
            .flat_map(below)
            .flat_map(below)
            .flat_map(below)
        {
            let Some(digest) = path.file_name().and_then(|name| name.to_str()).filter(|name| is_digest(name))
            else {
                continue;
            };
            if !(Pointer { digest: digest.into(), size: 0 }).place(&repo.lfs_objects()).exists() {
                let file = files::open_untrusted(&dir, &path).context("cannot read an LFS object")?;
                repo.lfs_keep((&file).take(file.metadata()?.len()))?;
            }
        }
        Ok(())
    }

    /// What would be committed for the checkout's file at `path`, if it is one of LFS's.
    pub(super) fn lfs_pointer_at(&self, path: &BStr) -> Result<Option<Pointer>> {
        let repo = self.repo()?;
        let index = repo.lfs_objects().exists().then(|| repo.index_in(&self.admin_dir())).transpose()?;
        let tracking = index.as_ref().map(|index| repo.lfs_tracking(index)).transpose()?.flatten();
        match (
            tracking.map(|mut tracking| tracking.has(path)).transpose()?,
            files::open_untrusted(self.checkout().open()?, path.to_path()?),
        ) {
            (Some(true), Ok(file)) => repo.lfs_clean(&file, false),
            _ => Ok(None),
        }
    }

    /// Gives their bytes to the files of `tree` that were checked out as pointers. No box may be live.
    pub(super) fn fill_lfs(&self, tree: ObjectId) -> Result<()> {
        let (repo, checkout, mut filled) = (self.repo()?, self.checkout().open()?, Vec::new());
        for (path, pointer, object) in repo.lfs_files(tree, &self.lfs_shelves())? {
            let now = files::read_untrusted(&checkout, path.to_path()?, MAX_POINTER_BYTES);
            if now.is_ok_and(|now| Pointer::parse(&now) == Some(pointer)) {
                let flags = OFlags::WRONLY | OFlags::TRUNC;
                let mut file = File::from(files::open_beneath(checkout.as_fd(), path.to_path()?, flags)?);
                io::copy(&mut File::open(object)?, &mut file)?;
                filled.push(path);
            }
        }
        if filled.is_empty() { Ok(()) } else { self.forget_stats(&filled) }
    }
}
