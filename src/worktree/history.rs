//! A project's history pack: what its bases reach, and nothing else.
//!
//! Private git dirs borrow from it. The repository's own objects would show a box the user's
//! stashes and other agents' work, and a `git gc` there could take objects from under it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::git::Git;
use super::{Repo, Worktree};
use crate::store::{Lock, erase, files};

/// With more packs than this, all but the largest become one.
const MAX_PACKS: usize = 16;

pub struct History(PathBuf);

/// What the packs hold: everything that these reach, down to the shallow boundary.
#[derive(Default, Serialize, Deserialize)]
struct Contents {
    tips: BTreeMap<String, String>,
    shallow: String,
}

impl Worktree<'_> {
    pub(super) fn history(&self) -> History {
        let project = self.store.history(&self.node.project);
        History(match self.outer {
            Some(_) => project
                .join("modules")
                .join(files::digest(self.record.git_dir.as_os_str().as_encoded_bytes())),
            None => project,
        })
    }
}

impl History {
    pub fn objects(&self) -> PathBuf {
        self.0.join("objects")
    }

    /// Adds what `refs` reach.
    pub fn extend(&self, repo: &Repo, refs: &[(String, ObjectId)]) -> Result<()> {
        files::make_dirs(&self.packs())?;
        let _lock = Lock::wait(&self.0.join("lock"))?;
        let record = self.0.join("contents.json");
        let shallow =
            files::read(&repo.common_dir().join("shallow"))?.unwrap_or_default().to_str_lossy().into_owned();
        // Without a sound record the history is packed afresh, which costs only time.
        let known = files::read_json::<Contents>(&record)
            .unwrap_or_default()
            .filter(|known| known.shallow == shallow);
        let mut tips = known.unwrap_or_default().tips;

        let mut revisions: String = tips.values().map(|id| format!("^{id}\n")).collect();
        let before = revisions.len();
        for (name, id) in refs {
            if tips.insert(name.clone(), id.to_string()) != Some(id.to_string()) {
                writeln!(revisions, "{id}")?;
            }
        }
        if revisions.len() > before {
            self.pack(repo, "--revs")?.feed(revisions).context("cannot pack the history for the box")?;
            files::write_json(&record, &Contents { tips, shallow })?;
            self.consolidate(repo)?;
        }
        Ok(())
    }

    fn consolidate(&self, repo: &Repo) -> Result<()> {
        let mut packs: Vec<_> =
            files::names_in(&self.packs())?.iter().map(|name| self.packs().join(name)).collect();
        packs.retain(|path| {
            path.extension().is_some_and(|extension| extension == "pack")
                && path.with_extension("idx").exists()
        });
        if packs.len() <= MAX_PACKS {
            return Ok(());
        }
        packs.sort_by_cached_key(|path| path.metadata().map_or(0, |metadata| metadata.len()));
        packs.pop();
        let names: String =
            packs.iter().filter_map(|path| Some(format!("{}\n", path.file_name()?.to_str()?))).collect();
        // The repository is left out here: git would pass over a pack with the same name in both.
        let git = self.pack(repo, "--stdin-packs")?.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", "");
        let merged = self.packs().join(format!("pack-{}.pack", git.feed(names)?.trim().as_bstr()));
        for pack in packs.iter().filter(|pack| **pack != merged) {
            ["idx", "rev", "pack"].iter().try_for_each(|extension| erase(&pack.with_extension(extension)))?;
        }
        Ok(())
    }

    fn pack(&self, repo: &Repo, input: &str) -> Result<Git> {
        let git =
            repo.git(["pack-objects", input, "--quiet", "--non-empty", "--window=0", "--delta-base-offset"])?;
        let git = git.config("pack.packSizeLimit=0").arg(self.packs().join("pack"));
        Ok(git.objects_in(&self.objects(), &[&repo.objects_dir()]))
    }

    fn packs(&self) -> PathBuf {
        self.objects().join("pack")
    }
}
