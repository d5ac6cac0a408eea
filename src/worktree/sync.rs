//! Keeping the branch on the host and the box's `HEAD` at one commit.

use std::io::Seek;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use gix::ObjectId;
use serde::{Deserialize, Serialize};

use super::git::Edits;
use super::lfs::Audience;
use super::reflog::Reflog;
use super::refs;
use super::{Worktree, Writes, git};
use crate::sandbox::Access;
use crate::store::{Lock, files};

/// Where both sides last stood. It is written last, so a sync that dies is simply done again.
#[derive(Serialize, Deserialize)]
struct Synced {
    format: u32,
    #[serde(with = "git::as_hex")]
    commit: ObjectId,
    /// Of the private git dir, taken before it was imported.
    fingerprint: String,
}

impl Worktree<'_> {
    /// Imports the box's commits, and moves the side that has stood still to the other's commit.
    ///
    /// If both have moved the box's line wins, and the host's tip is kept as a side branch.
    pub fn sync(&self) -> Result<()> {
        // Theirs go first, so that no link on the branch leads to a commit that the host lacks.
        let inner: Vec<_> = self.submodules().map(|submodule| submodule.sync()).collect();
        self.sync_own().and(inner.into_iter().collect())
    }

    pub(super) fn sync_own(&self) -> Result<()> {
        if self.repos.is_some_and(|repos| repos.writes == Writes::Memory) {
            return Ok(());
        }
        let _lock = self.lock()?;
        if self.outer.is_some() && !self.admin_dir().join("index").exists() {
            let start = self.base_in_box()?;
            self.save_synced(start, String::new())?;
            self.lasting().rejoin(start)?;
        }
        let last: Synced =
            files::read_json(&self.sync_record())?.context("the worktree's node has lost a file")?;
        let (synced, fingerprint) = (last.commit, self.fingerprint()?);
        let host = git::peek(&self.record.git_dir, synced.kind(), &self.branch_ref())?;
        if fingerprint == last.fingerprint
            && !host.map_or(Ok(false), |host| self.has_moved_on_host(synced, host))?
        {
            return Ok(());
        }

        // What a sync writes must last, whatever this worktree's repository was opened for.
        self.lasting().catch_up(synced, fingerprint)
    }

    fn catch_up(&self, synced: ObjectId, fingerprint: String) -> Result<()> {
        let on_host = || git::peek(&self.record.git_dir, synced.kind(), &self.branch_ref());
        let repo = self.repo()?;
        self.note_written(Reflog::on_host(&self.admin_dir())?.made_here().filter(|id| repo.has_object(id)))?;

        let failure = "cannot bring the box's commits home";
        let (in_box, rest) = self.import(synced).context(failure)?;
        // The host is ahead if the box stood still, or if a sync that died had got as far as the box.
        let follows = |in_box, host| {
            anyhow::Ok(
                in_box == synced || repo.is_ancestor(synced, in_box)? && repo.is_ancestor(in_box, host)?,
            )
        };
        let commit = match (in_box, on_host()?) {
            (Some(in_box), host) if host == Some(in_box) => in_box,
            (Some(in_box), Some(host)) if self.has_moved_on_host(synced, host)? && follows(in_box, host)? => {
                self.move_box(in_box, host).context("cannot give the box the host's commits")?;
                host
            }
            (Some(in_box), host) if in_box != synced => {
                self.move_host(synced, host, in_box)
                    .with_context(|| format!("cannot move {}", self.record.branch))?;
                in_box
            }
            _ => synced,
        };
        self.save_synced(commit, if rest.is_ok() { fingerprint } else { String::new() })?;
        rest.context(failure)
    }

    /// Unless the branch is checked out here, a commit on it has not changed the box's files.
    fn has_moved_on_host(&self, synced: ObjectId, host: ObjectId) -> Result<bool> {
        Ok(host != synced && self.is_on_branch()?)
    }

    /// Moves the branch from `head` to `tip`, a commit of files that are already in the checkout.
    /// If the box has committed meanwhile, its commit stands.
    pub fn adopt(&self, head: ObjectId, tip: ObjectId) -> Result<()> {
        if head == tip {
            return Ok(());
        }
        self.note_written([tip])?;
        // Whatever keeps the box from being synced shows in the worktree's state.
        let _ = self.sync();
        let lock = self.lock()?;
        if self.is_on_branch()? && self.repo()?.tip(&self.branch_ref())? == Some(head) {
            self.move_host(head, Some(head), tip)?;
        }
        drop(lock);
        let _ = self.sync();
        Ok(())
    }

    pub(super) fn mark_synced(&self, commit: ObjectId) -> Result<()> {
        let _lock = self.lock()?;
        self.save_synced(commit, self.fingerprint()?)
    }

    pub(super) fn last_synced(&self) -> Result<Option<ObjectId>> {
        Ok(files::read_json::<Synced>(&self.sync_record())?.map(|last| last.commit))
    }

    fn save_synced(&self, commit: ObjectId, fingerprint: String) -> Result<()> {
        files::write_json(&self.sync_record(), &Synced { format: 1, commit, fingerprint })
    }

    pub(super) fn lock(&self) -> Result<Lock> {
        Lock::wait(&self.dir.join("sync.lock"))
    }

    fn sync_record(&self) -> PathBuf {
        self.dir.join("sync.json")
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
        ensure!(!self.is_branch_elsewhere()?, "it is checked out in another worktree");
        if self.is_on_branch()? {
            self.move_host_index(from.unwrap_or(synced), to)?;
        }
        edits.swap(self.branch_ref(), from, to);
        edits.apply(repo, "commit from the box")
    }

    fn move_box(&self, from: ObjectId, to: ObjectId) -> Result<()> {
        let (repo, base) = (self.repo()?, self.base_in_box()?);
        let mut revisions = format!("{to}\n^{from}\n");
        if repo.has_object(base) {
            revisions += &format!("^{base}\n");
        }
        let mut pack = tempfile::tempfile_in(&self.dir)?;
        repo.git(["pack-objects", "--revs", "--stdout", "--quiet"])?.feed_into(revisions, &pack)?;
        pack.rewind()?;
        self.show_lfs(repo.tree_of(to)?, Audience::Worktree)?;
        let (from, to) = (from.to_string(), to.to_string());
        self.helper(include_str!("export.sh"), &[&from, &to], Access::Writable, pack, Stdio::null())
    }
}
