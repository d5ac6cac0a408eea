//! Keeping the branch on the host and the box's `HEAD` at one commit.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use gix::ObjectId;
use serde::{Deserialize, Serialize};

use super::git::Edits;
use super::lfs::Audience;
use super::reflog::Reflog;
use super::repair::Depth;
use super::{Worktree, Writes, git, refs};
use crate::Problem;
use crate::sandbox::Mount;
use crate::store::{Lock, files};

pub const RECORD: &str = "sync.json";

/// Where both sides last stood. It is written last, so a sync that dies is simply done again.
#[derive(Serialize, Deserialize)]
struct Synced {
    format: u32,
    #[serde(with = "git::as_hex")]
    commit: ObjectId,
    /// Of the private git dir, taken before it was imported.
    fingerprint: String,
    /// The commit that both sides were merging.
    #[serde(default)]
    merging: Option<String>,
}

impl Synced {
    fn merging(&self) -> Option<ObjectId> {
        git::parse_id(self.merging.as_ref()?).ok()
    }
}

impl Worktree<'_> {
    /// Imports the box's commits, and moves the side that has stood still to the other's commit.
    ///
    /// If both have moved the box's line wins, and the host's tip is kept as a side branch.
    pub fn sync(&self) -> Result<()> {
        self.sync_to(Depth::Quick)
    }

    /// The same, after a search for damage that goes as deep as `depth`.
    pub fn sync_to(&self, depth: Depth) -> Result<()> {
        // Theirs go first, so that no link on the branch leads to a commit that the host lacks.
        let inner: Vec<_> = self.submodules().map(|submodule| submodule.sync_to(depth)).collect();
        self.sync_own(depth).and(inner.into_iter().collect())
    }

    pub(super) fn sync_own(&self, depth: Depth) -> Result<()> {
        if self.is_read_only() {
            return Ok(());
        }
        let lock = self.lock()?;
        self.repair(&lock, depth)?;
        let last = self.synced()?;
        let host = git::peek(&self.record.git_dir, last.commit.kind(), &self.branch_ref())?;
        if self.fingerprint()? == last.fingerprint
            && self.merging_on_host() == last.merging()
            && !host.map_or(Ok(false), |host| self.has_moved_on_host(last.commit, host))?
        {
            return Ok(());
        }

        // What a sync writes must last, whatever this worktree's repository was opened for.
        let lasting = self.lasting();
        lasting.check_not_removed()?;
        lasting.catch_up(&lock).or_else(|error| {
            lasting.repair_after_failure(&lock).map_err(|_| error)?;
            lasting.catch_up(&lock)
        })
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.repos.is_some_and(|repos| repos.writes == Writes::Memory)
    }

    fn catch_up(&self, lock: &Lock) -> Result<()> {
        let (repo, last, fingerprint) = (self.repo()?, self.synced()?, self.fingerprint()?);
        let synced = last.commit;
        self.note_written(Reflog::on_host(&self.admin_dir())?.made_here().filter(|id| repo.has_object(id)))?;

        let failure = || {
            let cause = Problem::new("cannot bring the box's commits home");
            cause.hint(format!(
                "`git dabs up --worktree {}` opens a box in which to mend them",
                self.node.handle()
            ))
        };
        let was_replaying = self.is_box_replaying();
        let imported = self.import(synced).with_context(failure)?;
        // Half way through a rebase, `HEAD` is at the base and has none of the work.
        let in_box = imported.head.filter(|_| !was_replaying && !self.is_box_replaying());

        // The host is ahead if the box stood still, or if a sync that died had got as far as the box.
        let follows = |in_box, host| {
            anyhow::Ok(
                in_box == synced || repo.is_ancestor(synced, in_box)? && repo.is_ancestor(in_box, host)?,
            )
        };
        let mut merging_in_box = imported.merging;
        let commit = match (in_box, git::peek(&self.record.git_dir, synced.kind(), &self.branch_ref())?) {
            (Some(in_box), host) if host == Some(in_box) => in_box,
            (Some(in_box), Some(host)) if self.has_moved_on_host(synced, host)? && follows(in_box, host)? => {
                self.export(lock, in_box, host, &["move", &in_box.to_string(), &host.to_string()], &[])
                    .context("cannot give the box the host's commits")?;
                merging_in_box = None;
                host
            }
            (Some(in_box), host) if in_box != synced => {
                self.move_host(synced, host, in_box)
                    .with_context(|| format!("cannot move {}", self.record.branch))?;
                in_box
            }
            _ => synced,
        };
        if commit != synced {
            self.note_forks(synced, commit)?;
        }
        let merging = match in_box.is_some() && self.is_on_branch()? {
            true => {
                self.share_merge(lock, commit, merging_in_box, last.merging().filter(|_| commit == synced))?
            }
            false => None,
        };
        let fingerprint = if imported.left_out.is_none() { fingerprint } else { String::new() };
        self.save_synced(&Synced { commit, fingerprint, merging: merging.map(|id| id.to_string()), ..last })?;
        imported.left_out.map_or(Ok(()), |error| Err(error.context(failure())))
    }

    /// Whether the box is in a rebase or a bisection, which pass over commits that are not its work.
    fn is_box_replaying(&self) -> bool {
        !self.read_private("HEAD", 4096).unwrap_or_default().starts_with(b"ref: ")
            && git::REPLAY_MARKERS.iter().any(|name| self.private_dir().join(name).symlink_metadata().is_ok())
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
        // Whatever keeps the box from being synced shows in the worktree's state.
        let _ = self.sync();
        self.note_written([tip])?;
        let lock = self.lock()?;
        if self.is_on_branch()? && self.repo()?.tip(&self.branch_ref())? == Some(head) {
            self.move_host(head, Some(head), tip)?;
        }
        drop(lock);
        let _ = self.sync();
        Ok(())
    }

    /// Records that both sides are at `commit`. With no fingerprint, the next sync imports all the same.
    pub(super) fn mark_synced(&self, commit: ObjectId, fingerprint: Option<String>) -> Result<()> {
        self.save_synced(&Synced {
            format: 1,
            commit,
            fingerprint: fingerprint.unwrap_or_default(),
            merging: None,
        })
    }

    /// `None` if the record of it is lost.
    pub(super) fn last_synced(&self) -> Option<ObjectId> {
        self.synced().ok().map(|last| last.commit)
    }

    fn synced(&self) -> Result<Synced> {
        files::read_json(&self.sync_record())?.context("the worktree's node has lost a file")
    }

    fn save_synced(&self, synced: &Synced) -> Result<()> {
        files::write_derived(&self.sync_record(), serde_json::to_vec(synced)?)
    }

    /// Held by whoever syncs, repairs or takes apart the worktree.
    pub fn lock(&self) -> Result<Lock> {
        Lock::wait(&self.dir.join("sync.lock"))
    }

    fn sync_record(&self) -> PathBuf {
        self.dir.join(RECORD)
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
        ensure!(
            !self.is_branch_elsewhere()?,
            Problem::new("it is checked out in another worktree").hint("switch that one to another branch")
        );
        if self.is_on_branch()? {
            self.move_host_index(from.unwrap_or(synced), to)?;
            self.end_operation_on_host()?;
        }
        edits.swap(self.branch_ref(), from, to);
        edits.apply(repo, "commit from the box")
    }

    /// Runs `export.sh` on a private git dir that has the commit `from`, and sends `to` along.
    pub(super) fn export(
        &self,
        lock: &Lock,
        from: ObjectId,
        to: ObjectId,
        arguments: &[&str],
        mounts: &[Mount],
    ) -> Result<()> {
        let repo = self.repo()?;
        let base = Some(self.base_in_box()?).filter(|base| repo.has_object(base));
        let pack = repo.pack_of([to], base.into_iter().chain([from]), &[], &self.dir)?;
        self.show_lfs(repo.tree_of(to)?, Audience::Worktree)?;
        self.change_private_dir(lock, include_str!("export.sh"), arguments, mounts, pack)
    }
}
