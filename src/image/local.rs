//! A `/usr/local` that takes throwaway installs.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Ground, Layout};
use crate::sandbox::{Access, Content, Mount};
use crate::store::files;

const LOCAL: &str = "/usr/local";

/// Where the real folders are, when the box's are made of links to them.
const ALIAS: &str = "/run/dabs/local";

/// Installers write here.
const STANDARD: [&str; 9] = ["bin", "etc", "include", "lib", "lib64", "libexec", "sbin", "share", "src"];

/// As deep as `lib/python3.13/site-packages` and `share/man/man1`.
const DEPTH: usize = 3;

pub fn lay_out(ground: &Ground, layout: &mut Layout) -> Result<()> {
    let local = Path::new(LOCAL);
    if local.is_symlink() || !local.is_dir() {
        return Ok(());
    }
    if !ground.can_overlay(local) {
        return of_links(&ground.new_folder()?, layout);
    }
    let mut layers = vec![local.to_owned()];
    if !rustix::process::geteuid().is_root() {
        // The box can write only into folders of the caller's, and the top layer's owner counts.
        let folders = ground.new_folder()?;
        for entry in standard_entries().filter(|entry| entry.file_type().is_dir()) {
            files::make_dirs(&folders.join(entry.path().strip_prefix(local)?))?;
        }
        layers.push(folders);
    }
    layout.mounts.push(Mount::new(local, ground.overlay(layers)?));
    Ok(())
}

/// Without overlay: folders of the box's own, with a link to each thing in the host's.
fn of_links(own: &Path, layout: &mut Layout) -> Result<()> {
    layout.mounts.push(Mount::new(LOCAL, Content::Fixed(own.into(), Access::Writable)));
    for name in files::names_in(LOCAL.as_ref())? {
        let (real, alias) = (Path::new(LOCAL).join(&name), Path::new(ALIAS).join(&name));
        if real.is_symlink() {
            symlink(real.read_link()?, own.join(&name))?;
        } else if STANDARD.iter().any(|standard| name == *standard) {
            layout.mounts.push(Mount::read_only(real, alias));
            continue;
        } else {
            layout.mounts.push(Mount::read_only(&real, &real));
        }
        layout.mounts.push(Mount::new(alias, Content::Symlink(real)));
    }
    for entry in standard_entries() {
        let inner = entry.path().strip_prefix(LOCAL)?;
        if entry.file_type().is_dir() && inner.iter().count() < DEPTH {
            files::make_dirs(&own.join(inner))?;
        } else {
            symlink(Path::new(ALIAS).join(inner), own.join(inner))?;
        }
    }
    Ok(())
}

/// What is in the standard folders, as far as the caller can read them.
fn standard_entries() -> impl Iterator<Item = walkdir::DirEntry> {
    let folders =
        STANDARD.iter().map(|name| Path::new(LOCAL).join(name)).filter(|folder| !folder.is_symlink());
    folders.flat_map(|folder| walkdir::WalkDir::new(folder).max_depth(DEPTH - 1)).filter_map(Result::ok)
}

/// The second place at which the box sees the host's `path`, if there is one.
pub fn alias(path: &Path, layout: &Layout) -> Option<PathBuf> {
    let alias = Path::new(ALIAS).join(path.strip_prefix(LOCAL).ok()?);
    layout
        .mounts
        .iter()
        .any(|mount| {
            matches!(mount.content, Content::Fixed(..))
                && alias.starts_with(&mount.at)
                && mount.at.starts_with(ALIAS)
        })
        .then_some(alias)
}
