//! Making a worktree's branch and checkout, and taking them out of the repository again.

use std::fs;
use std::os::fd::AsFd;
use std::path::Path;
use std::thread;

use anyhow::{Context, Result, bail};
use gix::ObjectId;
use rustix::fs::FileType;

use super::git::Edits;
use super::lfs::Audience;
use super::review::Ledger;
use super::scan::UnchangedFolders;
use super::{Base, Checkout, Repo, Worktree, git, refs};
use crate::Problem;
use crate::store::files;

impl Worktree<'_> {
    /// Refuses a branch name that the repository has no room for.
    pub fn check_branch_is_free(repo: &Repo, branch: &str) -> Result<()> {
        let below = repo
            .refs_under(&format!("refs/heads/{branch}/"))?
            .into_iter()
            .map(|(rest, _)| format!("{branch}/{rest}"));
        for taken in ["dabs".to_owned(), branch.to_owned()].into_iter().chain(below) {
            if repo.tip(&format!("refs/heads/{taken}"))?.is_some() {
                bail!(
                    Problem::new(format!("the branch `{taken}` is in the way of a new `{branch}`")).hint(
                        format!("rename it with `git branch -m {taken} NEW`, or choose another `--name`")
                    )
                );
            }
        }
        Ok(())
    }

    /// Makes the branch at `start`, checks it out as `like` is, and seeds the private git dir.
    /// The user's filters run only if `is_trusted`: no box has written any of the files.
    pub fn cut(&self, base: &Base, start: ObjectId, like: &Checkout, is_trusted: bool) -> Result<()> {
        let repo = self.repo()?;
        let mut edits = Edits::default();
        edits.swap(self.own_ref(refs::ORIGIN), None, start);
        edits.swap(self.branch_ref(), None, start);
        edits.apply(repo, &format!("cut from {}", self.record.base_name()))?;

        let checkout = self.checkout();
        checkout.create(FileType::Directory)?;
        self.register(|draft| copy_sparseness(like, draft))?;
        let (admin, folder) = (self.admin_dir(), checkout.path());
        let git = match is_trusted {
            true => repo.in_trusted_checkout(&admin, &folder)?,
            false => repo.in_checkout(&admin, &folder)?,
        };
        let read_tree = git.git(["read-tree", "--reset", "-u", &start.to_string()]);
        let read_tree = match repo.config().string("checkout.workers") {
            Some(_) => read_tree,
            None => read_tree.config("checkout.workers=0"),
        };
        let (checked_out, seeded) = thread::scope(|scope| {
            let checking_out = scope.spawn(|| read_tree.run());
            let seeded = self.seed(base, start);
            (crate::joined(checking_out), seeded)
        });
        checked_out.context("cannot check the worktree out")?;
        seeded?;
        if !is_trusted {
            self.fill_lfs(repo.tree_of(start)?)?;
        }
        self.show_lfs(repo.tree_of(base.tip)?, Audience::Project)?;
        if start != base.tip {
            self.show_lfs(repo.tree_of(start)?, Audience::Worktree)?;
        }
        self.cut_submodules(base, start, is_trusted)?;
        if repo.has_filters() {
            // A filtered file matches its blob only by the index's word, which counts once the clock
            // has moved past the file's.
            thread::sleep(std::time::Duration::from_millis(20));
            fs::File::open(admin.join("index"))?.set_modified(std::time::SystemTime::now())?;
        }
        self.seed_index()?;
        let index = repo.index_in(&admin)?;
        UnchangedFolders::save(&self.folders_note(), checkout.open()?.as_fd(), &index)?;
        if index.entries().iter().any(|entry| entry.mode.is_submodule()) {
            self.edit_host_index(|_| Ok(()))?;
        }
        self.note_origin(start)?;
        Ledger::start_over(&self.dir, repo, [])?;
        self.mark_synced(start, Some(self.fingerprint()?))?;
        self.protect_own_checkout()
    }

    /// Fails if another git's lock would stop [`Self::dismantle`] half way.
    pub fn check_refs_can_go(&self) -> Result<()> {
        git::clear_dead_edits(&self.record.git_dir)?;
        git::locks::check_free(&self.record.git_dir.join("packed-refs.lock"))?;
        self.submodules().try_for_each(|submodule| submodule.check_refs_can_go())
    }

    /// Takes all that [`Self::cut`] made out of the repository, however far that got.
    pub fn dismantle(&self) -> Result<()> {
        self.submodules().try_for_each(|submodule| submodule.dismantle())?;
        if !self.record.git_dir.exists() {
            return Ok(());
        }
        self.unregister()?;

        let (repo, own, branch) = (self.repo()?, self.own_refs()?, self.branch_ref());
        let in_use = self.is_branch_elsewhere()?;
        let mut edits = Edits::default();
        self.keep_linked_commits(&own, &mut edits)?;
        let tip = git::peek(&self.record.git_dir, repo.object_hash(), &branch)?;
        if let Some(tip) = tip.filter(|_| own.contains_key(refs::ORIGIN.as_bytes()) && !in_use) {
            edits.delete(&branch, tip);
            edits.end_step();
        }
        for (name, id) in own {
            edits.delete(self.own_ref(name), id);
        }
        edits.apply(repo, "rm")
    }
}

/// Makes the new git dir `to` as sparse as the checkout `like`.
fn copy_sparseness(like: &Checkout, to: &Path) -> Result<()> {
    let Some(patterns) = files::read(&like.git_dir.join("info/sparse-checkout"))? else { return Ok(()) };
    let repo = Repo::open(&like.git_dir)?;
    let is_on = |key| repo.config().boolean(key) == Some(true);
    if is_on("core.sparseCheckout") {
        let cone = is_on("core.sparseCheckoutCone");
        files::make_dirs(&to.join("info"))?;
        fs::write(to.join("info/sparse-checkout"), patterns)?;
        fs::write(
            to.join("config.worktree"),
            format!("[core]\nsparseCheckout = true\nsparseCheckoutCone = {cone}\n"),
        )?;
    }
    Ok(())
}
