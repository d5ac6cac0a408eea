//! A stand-in for a repository's shared git dir, through which git gets no config but ours.
//!
//! Git has no switch that skips a repository's own config. It reads that, and looks for hooks, in
//! `GIT_COMMON_DIR`. So that variable names a temporary folder with our config, no hooks, and links
//! to the repository's data.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};

use crate::store::files;

const LINKED: [&str; 7] = ["info", "logs", "objects", "packed-refs", "refs", "shallow", "worktrees"];

pub struct StandIn(tempfile::TempDir);

impl StandIn {
    pub fn new(common_dir: &Path, config: &gix::config::File) -> Result<Self> {
        let make = || -> std::io::Result<_> {
            let folder = files::private_temp_dir()?;
            fs::write(folder.path().join("config"), config.to_bstring())?;
            for name in LINKED {
                symlink(common_dir.join(name), folder.path().join(name))?;
            }
            Ok(Self(folder))
        };
        make().context("cannot make a temporary git dir")
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}
