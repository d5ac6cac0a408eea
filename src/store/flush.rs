//! Getting whole trees of files onto the disk, before something that depends on them is done.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::files;

/// With more files than this, flushing their whole file system is faster.
const MAX_SINGLE_FLUSHES: usize = 200;

/// Waits until everything under each of `trees` is on the disk. No box may be writing there.
pub fn flush_trees(trees: &[PathBuf]) -> Result<()> {
    for tree in trees.iter().filter(|tree| tree.symlink_metadata().is_ok()) {
        let entries: Vec<_> = walkdir::WalkDir::new(tree)
            .follow_root_links(false)
            .into_iter()
            .take(MAX_SINGLE_FLUSHES)
            .collect();
        let flush = |entry: &walkdir::Result<walkdir::DirEntry>| {
            entry.as_ref().is_ok_and(|entry| {
                let has_content = entry.file_type().is_file() || entry.file_type().is_dir();
                !has_content || files::flush(entry.path()).is_ok()
            })
        };
        // A box may have left files that cannot be opened, and this way needs none of them.
        if entries.len() == MAX_SINGLE_FLUSHES || !entries.iter().all(flush) {
            let folder = File::open(tree.parent().unwrap_or(tree))?;
            rustix::fs::syncfs(folder).with_context(|| format!("cannot flush {}", tree.display()))?;
        }
    }
    Ok(())
}
