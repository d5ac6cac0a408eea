//! Finding what is broken in a worktree, and making it again from the rest.
//!
//! A worktree's commits are in two places, the repository and the private git dir, and each can
//! restore the other. Its other records follow from those and from the checkout. Every sync starts
//! here, so no command has to be typed, and `doctor` asks the same questions.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::git::Edits;
use super::history::History;
use super::{Worktree, git, refs};
use crate::Problem;
use crate::sandbox::Instance;
use crate::store::{Action, Lock, Node, erase, files, marked_project};

/// How hard to look for damage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// At a few small files. A live box's keeper does this twice a second.
    Quick,
    /// Also at the indexes, the ledger, and every object of the worktree's commits.
    Full,
}

/// Something of a worktree's that can be made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The small files that a box is given, and the note of where the worktree was cut.
    Notes,
    History,
    PrivateGitDir,
    /// The branch, the refs under `refs/dabs/`, and their objects, all in the user's repository.
    Commits,
    SyncRecord,
    /// The checkout's git dir on the host, and the links between the two.
    Registration,
    Ledger,
}

/// Each is made from those before it.
const PARTS: [Part; 7] = [
    Part::Notes,
    Part::History,
    Part::PrivateGitDir,
    Part::Commits,
    Part::SyncRecord,
    Part::Registration,
    Part::Ledger,
];

impl Worktree<'_> {
    /// What the next command will mend. An error is damage that needs the user, and says what to do.
    pub fn damage(&self) -> Result<Vec<Part>> {
        self.check_repository()?;
        self.check_checkout_is_in_place()?;
        self.check_other_branch_exists()?;
        let mut found: Vec<_> = PARTS.into_iter().filter(|part| !self.is_sound(*part, Depth::Full)).collect();
        for submodule in self.submodules() {
            let path = submodule.path_in_outer();
            found.extend(submodule.damage().with_context(|| format!("in the submodule {path}"))?);
        }
        Ok(PARTS.into_iter().filter(|part| found.contains(part)).collect())
    }

    pub(super) fn repair(&self, lock: &Lock, depth: Depth) -> Result<()> {
        self.check_repository()?;
        let lasting = self.lasting();
        for part in PARTS {
            if !self.is_sound(part, depth) {
                self.check_not_removed()?;
                self.delete_broken_refs()?;
                lasting.mend(part, lock).with_context(|| format!("cannot mend {part}"))?;
            }
        }
        if depth == Depth::Full && self.is_linked() {
            // They would stop the user's `git gc`, too.
            self.clear_stale_host_locks()?;
            git::locks::clear_if_stale([self.record.git_dir.join(self.branch_ref() + ".lock")])?;
            // The user's config may have changed. A git dir that cannot be written is no reason to
            // withhold the state, and a boot insists on this.
            let _ = self.protect_own_checkout();
        }
        Ok(())
    }

    /// For damage that shows only when git trips over it, such as a ref in the box to a missing commit.
    pub(super) fn repair_after_failure(&self, lock: &Lock) -> Result<()> {
        self.delete_broken_refs()?;
        self.mend_private_dir(lock)?;
        self.repair(lock, Depth::Full)
    }

    fn is_sound(&self, part: Part, depth: Depth) -> bool {
        let is_quick = depth == Depth::Quick;
        match part {
            Part::Notes => self.has_box_files() && self.noted_origin().is_some(),
            Part::History if History::kept_in(&self.dir).exists() => {
                is_quick || !self.history().tips().is_empty()
            }
            // A live box that an older dabs booted has the shared packs mounted.
            Part::History => self.shared_history().exists() && self.has_live_box(),
            Part::PrivateGitDir => self.is_private_dir_sound() && (is_quick || self.private_index().is_ok()),
            Part::Commits => self.has_refs() && (is_quick || self.has_objects()),
            Part::SyncRecord => self.last_synced().is_some(),
            Part::Registration => self.is_registered(depth),
            Part::Ledger => is_quick || self.is_ledger_sound(),
        }
    }

    fn mend(&self, part: Part, lock: &Lock) -> Result<()> {
        match part {
            Part::Notes => self.mend_notes(),
            Part::History => self.mend_history(),
            Part::PrivateGitDir => self.mend_private_dir(lock),
            Part::Commits => self.mend_commits(),
            Part::SyncRecord => self.mend_sync_record(),
            Part::Registration => self.mend_registration(),
            Part::Ledger => self.mend_ledger(),
        }
    }

    /// Fails unless the repository at the recorded path is the worktree's own, or a new clone of that.
    pub fn check_repository(&self) -> Result<()> {
        let git_dir = &self.record.git_dir;
        let is_related = || {
            let has_origin = |origin: ObjectId| {
                self.repo().is_ok_and(|repo| repo.object_hash() == origin.kind() && repo.has_object(origin))
            };
            self.noted_origin().or(self.base_in_box().ok()).is_some_and(has_origin)
        };
        if self.admin_dir().exists()
            || marked_project(git_dir).as_ref() == Some(&self.node.project)
            || git_dir.exists() && is_related()
        {
            return Ok(());
        }
        bail!(match self.outer {
            Some(_) =>
                Problem::new("your copy of it is gone").hint("`git submodule update --init` brings that back"),
            None => Problem::new(format!("its repository is no longer at {}", git_dir.display()))
                .hint("run `git dabs status` where it is now, or put it or a new clone of it back there"),
        })
    }

    /// Keeps a command that looked before `rm` began from bringing back what that has taken apart.
    pub(super) fn check_not_removed(&self) -> Result<()> {
        let is_removing = matches!(self.store.pending(&self.node.id), Some(Action::Remove { .. }));
        let is_there = self.store.node(&self.node.id).is_some_and(|node| node.as_worktree().is_some());
        ensure!(is_there && !is_removing, "it has just been removed");
        Ok(())
    }

    pub(super) fn has_live_box(&self) -> bool {
        self.has_box_that(Instance::is_live)
    }

    pub(super) fn has_busy_box(&self) -> bool {
        self.has_box_that(Instance::is_busy)
    }

    fn has_box_that(&self, test: fn(&Instance) -> bool) -> bool {
        let passes = |other: &Node| other.stands_on(self.node) && test(&Instance::of(other));
        self.store.all_nodes().map_or(true, |nodes| nodes.iter().any(passes))
    }

    /// The commit that the worktree was cut from, as the store has it. A new clone has no ref for it.
    fn noted_origin(&self) -> Option<ObjectId> {
        git::parse_id(std::fs::read(self.dir.join(ORIGIN_NOTE)).ok()?).ok()
    }

    pub(super) fn note_origin(&self, origin: ObjectId) -> Result<()> {
        files::write_derived(&self.dir.join(ORIGIN_NOTE), format!("{origin}\n"))
    }

    /// What a ref of the worktree's points at, even if that object is missing.
    fn peek(&self, name: &str) -> Option<ObjectId> {
        // Any id of the worktree's shows the kind of hash, at less cost than opening the repository.
        let hash =
            self.base_in_box().map(|id| id.kind()).or_else(|_| self.repo().map(|repo| repo.object_hash()));
        git::peek(&self.record.git_dir, hash.ok()?, name).ok()?
    }

    fn origin_ref(&self) -> String {
        self.own_ref(refs::ORIGIN).to_string()
    }

    fn mend_notes(&self) -> Result<()> {
        let (repo, shown) = (self.repo()?, self.base_in_box().ok());
        let base = shown.or(self.peek(&self.record.base));
        let fork = || Some(repo.merge_base(self.last_synced()?, base?).ok()??.detach());
        let origin = self.noted_origin().or(self.peek(&self.origin_ref())).or_else(fork).or(base);
        let origin = origin.context("nothing says what it was cut from")?;
        self.note_origin(origin)?;
        // The history has the origin for sure, and the box is shown the rest at its next command.
        self.write_box_files(shown.unwrap_or(origin))
    }

    fn mend_history(&self) -> Result<()> {
        let (repo, history) = (self.repo()?, History::kept_in(&self.dir));
        if !history.exists() {
            history.inherit(&self.shared_history())?;
        }
        if history.tips().is_empty() {
            let bases = self.noted_origin().into_iter().chain([self.base_in_box()?]);
            bases.filter(|tip| repo.has_object(tip)).try_for_each(|tip| self.extend_history(tip))?;
        }
        Ok(())
    }

    fn has_refs(&self) -> bool {
        self.peek(&self.branch_ref()).is_some() && self.peek(&self.origin_ref()).is_some()
    }

    /// The commits that the worktree needs in the repository, but for those that a review keeps.
    fn needed_commits(&self) -> Result<Vec<ObjectId>> {
        let own = self.own_refs()?.into_iter().filter(|(name, _)| !name.starts_with_str(refs::KEPT));
        Ok(own.map(|(_, id)| id).chain(self.peek(&self.branch_ref())).chain(self.last_synced()).collect())
    }

    /// The base's commit, whose history is the user's to look after.
    fn base_tip(&self) -> Vec<ObjectId> {
        let base = self.peek(&self.record.base).or(self.noted_origin());
        base.into_iter().filter(|id| self.repo().is_ok_and(|repo| repo.has_object(id))).collect()
    }

    fn has_objects(&self) -> bool {
        let check = || {
            let repo = self.repo()?;
            let has_pins = self.own_refs()?.values().all(|id| repo.has_object(id));
            anyhow::Ok(has_pins && repo.has_all(self.needed_commits()?, &self.base_tip()))
        };
        check().unwrap_or(false)
    }

    fn mend_commits(&self) -> Result<()> {
        let (repo, history) = (self.repo()?, self.history());
        let origin = self.noted_origin().context("nothing says what it was cut from")?;
        // As after a new clone, or when an older backup of the repository has been restored.
        let is_outdated = self.peek(&self.origin_ref()).is_none()
            || self.last_synced().is_some_and(|id| !repo.has_object(id));
        let mut _kept = None;
        if !repo.has_all(self.needed_commits()?.into_iter().chain([origin]), &self.base_tip()) {
            repo.delete_empty_objects()?;
            _kept = Some(repo.bring_back(
                history.tips().into_iter().collect(),
                &[&history.objects()],
                &self.dir,
            )?);
            // What the box does not have either is dealt with below.
            let _ = self.fetch_again(&history.tips(), &self.needed_commits()?);
        }

        let known = self.base_tip();
        // Refs are dropped on this word, so an object that `git gc` is just moving must not count as lost.
        let is_whole = |id: &ObjectId| {
            git::retrying(|| repo.has_all([*id], &known).then_some(()).context("an object is missing"))
                .is_ok()
        };
        let mut edits = Edits::default();
        // A ref to what is lost for good would only make the user's `git gc` fail.
        for (name, _) in self.own_refs()?.iter().filter(|(_, id)| !is_whole(id)) {
            edits.discard(self.own_ref(name));
        }
        edits.end_step();

        let synced = self.last_synced().filter(is_whole).unwrap_or(origin);
        let found = self.peek(&self.branch_ref());
        // The branch in an outdated repository is not what the checkout's files are from.
        let is_current = |tip: &ObjectId| {
            is_whole(tip) && (!is_outdated || repo.is_ancestor(synced, *tip).unwrap_or(false))
        };
        if found.filter(is_current).is_none() {
            if let Some(other) = found.filter(is_whole) {
                // Nor is the index. The next part of the repair writes a new one.
                erase(&self.admin_dir().join("index"))?;
                edits.set(self.own_ref(format!("{}{other}", refs::HOST)), other);
            }
            edits.set(self.branch_ref(), synced);
        }
        edits.set(self.origin_ref(), origin);
        edits.apply(repo, "repair")?;
        self.last_synced().map_or(Ok(()), |_| self.mark_synced(synced, None))
    }

    /// Git can neither read nor replace a ref whose file a power cut has left empty, or full of zeros.
    fn delete_broken_refs(&self) -> Result<()> {
        let tops =
            [refs::prefix(&self.node.id), self.branch_ref()].map(|name| self.record.git_dir.join(name));
        for entry in tops.iter().flat_map(walkdir::WalkDir::new).flatten() {
            let is_lock = entry.path().extension().is_some_and(|extension| extension == "lock");
            if !is_lock && std::fs::read(entry.path()).is_ok_and(|bytes| bytes.iter().all(|byte| *byte == 0))
            {
                files::if_present(std::fs::remove_file(entry.path()))?;
            }
        }
        Ok(())
    }

    /// With no record of which side has moved, both count as having moved since they parted. So
    /// the sync that follows keeps the commits of both.
    fn mend_sync_record(&self) -> Result<()> {
        let host = self.peek(&self.branch_ref()).context("its branch is gone")?;
        let in_box = self.fetch_head(host).ok().flatten();
        let parted = in_box.map(|in_box| self.repo()?.merge_base(host, in_box).map_err(anyhow::Error::from));
        self.mark_synced(parted.transpose()?.flatten().map_or(host, gix::Id::detach), None)
    }
}

pub const ORIGIN_NOTE: &str = "origin";

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Notes => "its records in the store",
            Self::History => "the history that its box reads",
            Self::PrivateGitDir => "its box's git dir",
            Self::Commits => "its branch and commits in your repository",
            Self::SyncRecord => "its sync.json",
            Self::Registration => "its checkout's git dir",
            Self::Ledger => "its ledger.json",
        })
    }
}
