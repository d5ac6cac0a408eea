//! `.worktreeinclude`: ignored files of the user's, such as `.env`, that a fresh worktree needs.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use gix::bstr::{BString, ByteSlice};
use gix::glob::pattern::Case;
use rustix::fs::{FileType, OFlags};

use super::Worktree;
use crate::sandbox::Origin;
use crate::store::{copy_tree, files};

pub const FILE_NAME: &str = ".worktreeinclude";

/// Patterns in the syntax of `.gitignore`, in their order.
#[derive(Clone, Debug, Default)]
pub struct Include(pub Vec<String>);

impl Include {
    /// Those of the checkout at `top`.
    pub fn read(top: &Path) -> Result<Self> {
        let bytes =
            files::open_dir(top).and_then(|top| files::read_untrusted(top, FILE_NAME.as_ref(), 1 << 20));
        let bytes = files::if_present(bytes)
            .with_context(|| format!("cannot read {}", top.join(FILE_NAME).display()))?
            .unwrap_or_default();
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Ok(Self(
            text.lines()
                .filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
                .map(str::to_owned)
                .collect(),
        ))
    }
}

impl Worktree<'_> {
    /// Copies in the matching ones among the `ignored` files and folders of the user's checkout.
    /// Returns how many.
    pub fn include(&self, include: &Include, ignored: &[BString], copied: &dyn Fn(u64)) -> Result<usize> {
        let mut patterns = gix::ignore::Search::default();
        patterns.add_patterns_buffer(include.0.join("\n").as_bytes(), FILE_NAME, None, Default::default())?;
        // The nearest of the file and its folders that any pattern names decides.
        let is_wanted = |path: &Path| {
            let mut levels = path.ancestors().filter(|level| !level.as_os_str().is_empty());
            let verdict = levels.find_map(|level| {
                patterns.pattern_matching_relative_path(
                    level.as_os_str().as_bytes().into(),
                    Some(level != path),
                    Case::Sensitive,
                )
            });
            verdict.is_some_and(|found| !found.pattern.is_negative())
        };

        let (top, mut count) = (&self.record.origin, 0);
        let source = files::open_dir(top)?;
        for ignored in ignored.iter().filter(|_| !include.0.is_empty()) {
            let walk = walkdir::WalkDir::new(top.join(ignored.trim_end_with(|c| c == '/').to_path()?))
                .follow_root_links(false);
            let is_ours =
                |entry: &walkdir::DirEntry| entry.path() == self.store.root() || entry.file_name() == ".git";
            for entry in walk.into_iter().filter_entry(|entry| !is_ours(entry)).filter_map(Result::ok) {
                let path = entry.path().strip_prefix(top)?;
                let to = self.checkout().join(path);
                if entry.file_type().is_dir() || !is_wanted(path) || to.path().symlink_metadata().is_ok() {
                    continue;
                }
                let copy = || {
                    Origin::new(&to.root, to.beneath.parent().unwrap_or(&to.beneath))
                        .create(FileType::Directory)?;
                    copy_tree(
                        &files::open_beneath(&source, path, OFlags::PATH | OFlags::NOFOLLOW)?,
                        &to.path(),
                        copied,
                    )
                };
                copy().with_context(|| format!("cannot include {}", entry.path().display()))?;
                count += 1;
            }
        }
        Ok(count)
    }
}
