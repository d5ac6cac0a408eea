//! Mount points inside sources.
//!
//! Left to itself, bubblewrap before 0.12 would follow a symlink that a box planted on the way to
//! one, and create it anywhere on the host.

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;

use super::{Access, Content, Origin, Plan};
use crate::store::files;

/// Makes sure that each mount inside a source has a real file or folder to land on.
pub fn prepare(plan: &Plan) -> Result<()> {
    for (mount, point) in plan.mount_points() {
        let outer = mount.at.parent().and_then(|parent| plan.mount_holding(parent));
        let may_write =
            outer.is_some_and(|outer| matches!(outer.content, Content::Given(_, Access::Writable)));
        let ready = match point.open() {
            Err(error) if error.kind() == io::ErrorKind::NotFound && may_write => point
                .create(if is_file(&mount.content) { FileType::RegularFile } else { FileType::Directory }),
            opened => opened.map(drop),
        };
        ready.with_context(|| {
            format!("cannot mount on {}, at {}", mount.at.display(), point.path().display())
        })?;
    }
    Ok(())
}

fn is_file(content: &Content) -> bool {
    match content {
        Content::Fixed(path, _) => !path.is_dir(),
        Content::Given(origin, _) => !origin.path().is_dir(),
        Content::Overlay { .. } | Content::Symlink(_) | Content::Empty => false,
    }
}

impl Origin {
    /// Makes what is missing of the path, for its owner alone, following no symlink.
    pub fn create(&self, kind: FileType) -> io::Result<()> {
        let mut dir = files::open_dir(&self.root)?;
        let mut names = self.beneath.iter().peekable();
        while let Some(name) = names.next() {
            let made = match names.peek() {
                None if kind != FileType::Directory => {
                    rustix::fs::mknodat(&dir, name, kind, Mode::RUSR | Mode::WUSR, 0)
                }
                _ => rustix::fs::mkdirat(&dir, name, Mode::RWXU),
            };
            match made {
                Ok(()) | Err(Errno::EXIST) => dir = files::open_beneath(&dir, Path::new(name), OFlags::PATH)?,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
