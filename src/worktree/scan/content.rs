//! A checkout's file as git would store it.

use std::io::Read;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::{BStr, ByteSlice};
use gix::filter::plumbing::pipeline::convert::ToGitOutcome;
use gix::index::State;
use gix::index::entry::Mode;
use gix::object::Kind;
use gix::objs::tree::EntryKind;
use gix::worktree::stack::state::attributes::Source;
use rustix::fs::{FileType, OFlags};

use crate::store::files;
use crate::worktree::{Repo, lfs};

/// Larger files are streamed as they are, with no line endings converted.
const MAX_CONVERTED_BYTES: u64 = 128 << 20;

/// Applies the built-in conversions that the index's attributes ask for, and LFS, but no filter program.
pub struct Reader<'a> {
    repo: &'a Repo,
    index: &'a State,
    /// Made for the first file, since a clean checkout has none to read.
    pipeline: Option<gix::filter::Pipeline<'a>>,
    lfs: Option<lfs::Tracking<'a>>,
}

impl<'a> Reader<'a> {
    pub fn new(repo: &'a Repo, index: &'a State) -> Self {
        Self { repo, index, pipeline: None, lfs: None }
    }

    /// The mode and blob id of the file at `name` beneath `dir`, whose path in the checkout is `path`.
    pub fn hash(&mut self, dir: BorrowedFd<'_>, name: &Path, path: &BStr) -> Result<(EntryKind, ObjectId)> {
        self.read(dir, name, path, &gix::odb::sink(self.repo.object_hash()), false)
    }

    /// The same, with the blob written to the repository.
    pub fn store(&mut self, dir: BorrowedFd<'_>, name: &Path, path: &BStr) -> Result<(EntryKind, ObjectId)> {
        self.read(dir, name, path, &self.repo.objects, self.repo.writes_last())
    }

    fn read(
        &mut self,
        dir: BorrowedFd<'_>,
        name: &Path,
        path: &BStr,
        objects: &dyn gix::objs::Write,
        keep_lfs: bool,
    ) -> Result<(EntryKind, ObjectId)> {
        let handle = files::open_beneath(dir, name, OFlags::PATH | OFlags::NOFOLLOW)?;
        if FileType::from_raw_mode(rustix::fs::fstat(&handle)?.st_mode) == FileType::Symlink {
            let target = rustix::fs::readlinkat(&handle, "", Vec::new())?;
            return Ok((EntryKind::Link, objects.write_buf(Kind::Blob, target.as_bytes())?));
        }
        let file = files::open_untrusted(dir, name)?;
        let metadata = file.metadata()?;
        let (kind, length) = (self.kind(path, metadata.mode()), metadata.len());
        if self.is_lfs(path)?
            && let Some(pointer) = self.repo.lfs_clean(&file, keep_lfs)?
        {
            return Ok((kind, objects.write_buf(Kind::Blob, pointer.to_string().as_bytes())?));
        }
        if length > MAX_CONVERTED_BYTES {
            return Ok((kind, objects.write_stream(Kind::Blob, length, &mut file.take(length))?));
        }
        let mut bytes = Vec::new();
        file.take(length).read_to_end(&mut bytes)?;
        let index = self.index;
        let id = match self.pipeline()?.convert_to_git(&bytes[..], path.to_path()?, index)? {
            ToGitOutcome::Buffer(converted) => objects.write_buf(Kind::Blob, converted),
            ToGitOutcome::Unchanged(_) | ToGitOutcome::Process(_) => objects.write_buf(Kind::Blob, &bytes),
        };
        Ok((kind, id?))
    }

    /// Where the file system cannot show a mode, git keeps the one in the index.
    fn kind(&self, path: &BStr, permissions: u32) -> EntryKind {
        let is_off = |key| self.repo.config().boolean(key) == Some(false);
        let known = self.index.entry_by_path(path).map(|entry| entry.mode);
        let executable = match is_off("core.fileMode") {
            true => known == Some(Mode::FILE_EXECUTABLE),
            false => permissions & 0o100 != 0,
        };
        match known {
            Some(Mode::SYMLINK) if is_off("core.symlinks") => EntryKind::Link,
            _ if executable => EntryKind::BlobExecutable,
            _ => EntryKind::Blob,
        }
    }

    fn is_lfs(&mut self, path: &BStr) -> Result<bool> {
        if self.lfs.is_none() {
            self.lfs = self.repo.lfs_tracking(self.index)?;
        }
        self.lfs.as_mut().map_or(Ok(false), |tracking| tracking.has(path))
    }

    fn pipeline(&mut self) -> Result<&mut gix::filter::Pipeline<'a>> {
        let pipeline = match self.pipeline.take() {
            Some(pipeline) => pipeline,
            None => gix::filter::Pipeline::new(
                self.repo,
                self.repo.attributes_only(self.index, Source::IdMapping)?.detach(),
            )?,
        };
        Ok(self.pipeline.insert(pipeline))
    }
}
