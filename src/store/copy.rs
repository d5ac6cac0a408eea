//! Copying a tree of files with its modes, symlinks and times. A box may be writing the original.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, FileType, OFlags, Timespec, Timestamps};

use super::files;

/// Copies what the `O_PATH` descriptor `from` names to `to`, where no box can yet write.
/// `copied` hears the size of each file.
pub fn copy_tree(from: &OwnedFd, to: &Path, copied: &dyn Fn(u64)) -> Result<()> {
    let stat = rustix::fs::fstat(from)?;
    let open = || File::open(files::path_of(from));
    let kind = FileType::from_raw_mode(stat.st_mode);
    match kind {
        FileType::Directory => {
            files::make_dirs(to)?;
            for entry in files::entries(open()?)? {
                let name = Path::new(OsStr::from_bytes(entry.file_name().to_bytes()));
                let Some(child) =
                    files::if_present(files::open_beneath(from, name, OFlags::PATH | OFlags::NOFOLLOW))?
                else {
                    continue;
                };
                copy_tree(&child, &to.join(name), copied)
                    .with_context(|| format!("at {}", name.display()))?;
            }
        }
        // This becomes `copy_file_range`, which shares the blocks where the file system can.
        FileType::RegularFile => copied(std::io::copy(&mut open()?, &mut File::create_new(to)?)?),
        FileType::Symlink => {
            symlink(OsStr::from_bytes(rustix::fs::readlinkat(from, "", Vec::new())?.as_bytes()), to)?
        }
        // A socket, pipe or device has no content.
        _ => return Ok(()),
    }
    if kind != FileType::Symlink {
        // The copy is the caller's, so a set-id bit would lend the caller's rights.
        fs::set_permissions(to, fs::Permissions::from_mode(stat.st_mode & 0o1777))?;
    }
    let times = Timestamps {
        last_access: Timespec { tv_sec: stat.st_atime, tv_nsec: stat.st_atime_nsec.try_into()? },
        last_modification: Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec.try_into()? },
    };
    Ok(rustix::fs::utimensat(CWD, to, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}
