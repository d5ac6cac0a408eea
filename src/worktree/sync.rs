//! Keeping the branch on the host and the box's `HEAD` at one commit.

use std::fs::File;
use std::io::Seek;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use gix::ObjectId;
use serde::{Deserialize, Serialize};

use super::refs::{self, Edits};
use super::{Worktree, git};
use crate::sandbox::Access;
use crate::store::{Lock, files};

/// Where both sides last stood. It is written last, so a sync that dies is simply done again.
#[derive(Serialize, Deserialize)]
struct Synced {
    format: u32,
    commit: String,
    /// Of the private git dir, taken before it was imported.
    fingerprint: String,
}

impl Worktree<'_> {
    /// Imports the box's commits, and moves the side that has stood still to the other's commit.
    ///
    /// If both have moved the box's line wins, and the host's tip is kept as a side branch.
    pub fn sync(&self) -> Result<()> {
        let _lock = self.lock()?;
        let last: Synced =
            files::read_json(&self.sync_record())?.context("the worktree's node has lost a file")?;
        let (synced, fingerprint) = (git::parse_id(&last.commit)?, self.fingerprint()?);
        let on_host = || git::peek(&self.record.git_dir, synced.kind(), &self.branch_ref());
        if fingerprint == last.fingerprint && on_host()?.is_none_or(|host| host == synced) {
            return Ok(());
        }

        let in_box = self.import(synced).context("cannot bring the box's commits home")?;
        let commit = match (in_box, on_host()?) {
            (Some(in_box), host) if host == Some(in_box) => in_box,
            (Some(in_box), host) if in_box != synced => {
                self.move_host(synced, host, in_box)
                    .with_context(|| format!("cannot move {}", self.record.branch))?;
                in_box
            }
            (Some(_), Some(host)) => {
                self.move_box(synced, host).context("cannot give the box the host's commits")?;
                host
            }
            // The box is on a branch with no commits yet, or the host's branch is gone.
            _ => synced,
        };
        self.save_synced(commit, fingerprint)
    }

    pub(super) fn mark_synced(&self, commit: ObjectId) -> Result<()> {
        let _lock = self.lock()?;
        self.save_synced(commit, self.fingerprint()?)
    }

    pub(super) fn last_synced(&self) -> Result<Option<ObjectId>> {
        files::read_json::<Synced>(&self.sync_record())?.map(|last| git::parse_id(last.commit)).transpose()
    }

    fn save_synced(&self, commit: ObjectId, fingerprint: String) -> Result<()> {
        files::write_json(&self.sync_record(), &Synced { format: 1, commit: commit.to_string(), fingerprint })
    }

    fn lock(&self) -> Result<Lock> {
        Lock::wait(&self.node.dir.join("sync.lock"))
    }

    fn sync_record(&self) -> PathBuf {
        self.node.dir.join("sync.json")
    }

    fn move_host(&self, synced: ObjectId, from: Option<ObjectId>, to: ObjectId) -> Result<()> {
        let repo = self.repo()?;
        let mut edits = Edits::default();
        if let Some(host) = from.filter(|host| *host != synced)
            && !repo.is_ancestor(host, to)?
        {
            edits.set(self.own_ref(format!("{}{host}", refs::HOST)), host);
            edits.end_step();
        }
        if git::current_branch(&self.admin_dir())? == Some(self.branch_ref()) {
            self.move_host_index(from.unwrap_or(synced), to)?;
        }
        edits.swap(self.branch_ref(), from, to);
        edits.apply(repo, "commit from the box")
    }

    /// The files are already there, and git is kept from looking at them.
    fn move_host_index(&self, from: ObjectId, to: ObjectId) -> Result<()> {
        let (repo, admin, nothing) = (self.repo()?, self.admin_dir(), self.node.dir.join("empty"));
        files::make_dirs(&nothing)?;
        let written = admin.join("index").metadata()?.modified()?;
        let read_tree = || repo.git_in(&admin, &nothing, ["read-tree", "-m", "-i"]);
        // The two-tree form keeps what the user has staged, and fails if that is in the way.
        let carried = read_tree().arg(from.to_string()).arg(to.to_string()).run();
        carried.or_else(|_| read_tree().arg(to.to_string()).run())?;
        // Git trusts an entry that is older than the index, and it has checked none of them.
        Ok(File::open(admin.join("index"))?.set_modified(written)?)
    }

    fn move_box(&self, from: ObjectId, to: ObjectId) -> Result<()> {
        let (repo, base) = (self.repo()?, self.base_in_box()?);
        let mut revisions = format!("{to}\n^{from}\n");
        if repo.has_object(base) {
            revisions += &format!("^{base}\n");
        }
        let mut pack = tempfile::tempfile_in(&self.node.dir)?;
        repo.git(["pack-objects", "--revs", "--stdout", "--quiet"]).feed_into(revisions, &pack)?;
        pack.rewind()?;
        let (from, to) = (from.to_string(), to.to_string());
        self.helper(include_str!("export.sh"), &[&from, &to], Access::Writable, pack, Stdio::null())
    }
}
