//! File operations that survive a crash, and that a box cannot redirect.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, Mode, OFlags, ResolveFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// Replaces `path` by rename, so that a reader sees the old bytes or the new. When this returns, the
/// new ones are on the disk.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let replace = || {
        let draft = draft_of(path, bytes.as_ref())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        flush(path.parent().unwrap_or(path))
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// The same without waiting for the disk, for a file that is made again if a power cut empties it.
pub fn write_derived(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let replace = || io::Result::Ok(draft_of(path, bytes.as_ref())?.persist(path)?);
    replace().map(drop).with_context(|| format!("cannot write {}", path.display()))
}

fn draft_of(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    // Git passes over a `.lock` file, also in a folder of refs.
    let mut draft = tempfile::Builder::new().suffix(".lock").tempfile_in(path.parent().unwrap_or(path))?;
    draft.write_all(bytes).map(|()| draft)
}

/// Waits until a file's bytes, or a folder's list of names, are on the disk.
pub fn flush(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// What changes whenever the file at `path` is written or replaced: its inode and change time.
pub fn version(path: &Path) -> Option<(u64, i64, i64)> {
    path.metadata().ok().map(|found| (found.ino(), found.ctime(), found.ctime_nsec()))
}

/// Gives the file `from` the second name `to`, in place of what is there. Across file systems it is copied.
pub fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().unwrap_or(to);
    make_dirs(folder)?;
    let make = |draft: &Path| fs::hard_link(from, draft).or_else(|_| fs::copy(from, draft).map(drop));
    let draft = tempfile::Builder::new().make_in(folder, make)?;
    // If both are one file already, the rename does nothing and the draft's name stays.
    fs::rename(draft.path(), to).with_context(|| format!("cannot write {}", to.display()))
}

/// A temporary folder that other users cannot look into.
pub fn private_temp_dir() -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("dabs-").permissions(fs::Permissions::from_mode(0o700)).tempdir()
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}

/// The bytes of `path`, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_present(fs::read(path)).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parsed = read(path)?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
    parsed.with_context(|| format!("{} is damaged", path.display()))
}

pub fn make_dirs(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

/// Renames a folder into another one. That needs the right to write it, which a box may have removed.
pub fn move_out(folder: &Path, to: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    fs::rename(folder, to)
}

/// Gives the owner back the right to change `root` and the folders on the way `down` from it.
/// No box may be running there.
pub fn make_enterable(root: &Path, down: &Path) -> io::Result<()> {
    let mut way: Vec<_> = down.ancestors().skip(1).map(|folder| root.join(folder)).collect();
    way.reverse();
    let mut folders =
        way.iter().take_while(|folder| folder.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()));
    folders.try_for_each(|folder| fs::set_permissions(folder, fs::Permissions::from_mode(0o700)))
}

/// The names in a folder; none if it does not exist.
pub fn names_in(folder: &Path) -> Result<Vec<OsString>> {
    let names =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    Ok(if_present(names).with_context(|| format!("cannot list {}", folder.display()))?.unwrap_or_default())
}

/// What exists under `root` that `pattern` names, in order. Each of its parts may have one `*`.
pub fn glob(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let step = |folder: &PathBuf, part: &str| -> Vec<PathBuf> {
        let Some((start, end)) = part.split_once('*') else {
            return vec![folder.join(part).components().collect()];
        };
        let mut names = names_in(folder).unwrap_or_default();
        names.retain(|name| name.to_str().is_some_and(|name| name.starts_with(start) && name.ends_with(end)));
        names.sort();
        names.iter().map(|name| folder.join(name)).collect()
    };
    let mut found = pattern.split('/').fold(vec![root.to_owned()], |found, part| {
        found.iter().flat_map(|folder| step(folder, part)).collect()
    });
    found.retain(|path| path.exists());
    found
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// The absolute spelling of `path` with no symlinks, as far as it exists.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let real =
        if_present(path.canonicalize()).with_context(|| format!("cannot resolve {}", path.display()))?;
    match (real, path.parent(), path.file_name()) {
        (Some(real), ..) => Ok(real),
        (None, Some(parent), Some(name)) => Ok(resolve(parent)?.join(name)),
        (None, ..) => anyhow::bail!("{} does not exist", path.display()),
    }
}

/// Opens `path` under `dir`, following no symlink on the way: a box may have planted one.
pub fn open_beneath(dir: impl AsFd, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    Ok(rustix::fs::openat2(dir, path, flags | OFlags::CLOEXEC, Mode::empty(), resolve)?)
}

/// Opens a folder that no box could have replaced, to reach things beneath it.
pub fn open_dir(path: &Path) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)
}

/// Opens a file that a box could write. A FIFO in its place is an error, not a hang.
pub fn open_untrusted(dir: impl AsFd, path: &Path) -> io::Result<File> {
    let file = File::from(open_beneath(dir, path, OFlags::RDONLY | OFlags::NONBLOCK)?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

/// The entries of a newly opened folder, but for `.` and `..`.
pub fn entries(dir: impl AsFd) -> io::Result<Vec<rustix::fs::DirEntry>> {
    let mut entries =
        rustix::fs::Dir::new(dir.as_fd().try_clone_to_owned()?)?.collect::<Result<Vec<_>, _>>()?;
    entries.retain(|entry| ![c".", c".."].contains(&entry.file_name()));
    Ok(entries)
}

/// Reads a file that a box could write, unless it is longer than `limit` bytes.
pub fn read_untrusted(dir: impl AsFd, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = open_untrusted(dir, path)?;
    let length = file.metadata()?.len();
    if length > limit {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let mut bytes = Vec::with_capacity(length.try_into().unwrap_or_default());
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Finds a program on `PATH`. Relative entries are passed over: the current folder may be a
/// checkout that a box has written.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let runnable =
        |path: &PathBuf| path.metadata().is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0);
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).filter(|dir| dir.is_absolute()).map(|dir| dir.join(name)).find(runnable)
}

/// A path that leads to what `fd` names, and that nobody can redirect.
pub fn path_of(fd: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_raw_fd()).into()
}

/// A file with no name that holds `bytes`, for another program to read.
pub fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(rustix::fs::memfd_create("dabs", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

/// SHA-256, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The same for all that `from` has, which goes on to `to`. Also returns its length.
pub fn copy_with_digest(mut from: impl Read, mut to: impl Write) -> io::Result<(String, u64)> {
    let (mut hasher, mut buffer, mut total) = (Sha256::new(), [0; 32 << 10], 0);
    while let length @ 1.. = from.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
        total += length as u64;
    }
    Ok((hex::encode(hasher.finalize()), total))
}
