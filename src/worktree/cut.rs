//! Making a worktree's branch and checkout, and taking them out of the repository again.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::thread;

use anyhow::{Context, Result, bail};
use gix::ObjectId;
use gix::bstr::ByteSlice;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};

use super::git::Edits;
use super::lfs::Audience;
use super::refs;
use super::scan::Pristine;
use super::{Base, Checkout, Repo, Worktree};
use crate::Problem;
use crate::store::{erase, files};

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
    pub fn cut(&self, base: &Base, start: ObjectId, like: &Checkout) -> Result<()> {
        self.cut_with(base, start, like, !base.is_agents() && start == base.tip)
    }

    /// The user's filters run only if `is_trusted`: no box has written any of the files.
    pub(super) fn cut_with(
        &self,
        base: &Base,
        start: ObjectId,
        like: &Checkout,
        is_trusted: bool,
    ) -> Result<()> {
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
        Pristine::stamp(&self.cut_stamp())?;
        self.seed_index()?;
        if repo.index_in(&admin)?.entries().iter().any(|entry| entry.mode.is_submodule()) {
            self.edit_host_index(|_| Ok(()))?;
        }
        self.mark_synced(start)?;
        self.protect_own_checkout()
    }

    /// Writes what `git worktree add` would, whole before it gets its name: another git that lists
    /// worktrees fails on a half-made one.
    pub(super) fn register(&self, start: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let draft = self.draft_dir();
        files::make_dirs(&draft)?;
        start(&draft)?;
        if !draft.join("HEAD").exists() {
            fs::write(draft.join("HEAD"), format!("ref: {}\n", self.branch_ref()))?;
        }
        fs::write(draft.join("commondir"), "../..\n")?;
        fs::write(
            draft.join("gitdir"),
            [self.checkout().path().as_os_str().as_bytes(), b"/.git\n"].concat(),
        )?;
        self.link_checkout()?;
        files::make_dirs(&self.record.git_dir.join("worktrees"))?;
        fs::rename(&draft, self.admin_dir()).context("cannot register the worktree")
    }

    fn draft_dir(&self) -> std::path::PathBuf {
        self.record.git_dir.join(format!("{}.dabs-draft", self.node.id))
    }

    fn link(&self) -> Vec<u8> {
        [b"gitdir: ", self.admin_dir().as_os_str().as_bytes(), b"\n"].concat()
    }

    pub(super) fn is_linked(&self) -> bool {
        let found = self
            .checkout()
            .open()
            .and_then(|checkout| files::read_untrusted(checkout, ".git".as_ref(), 1 << 16));
        found.is_ok_and(|found| found == self.link())
    }

    /// Makes the checkout's `.git` file lead to its git dir on the host.
    pub(super) fn link_checkout(&self) -> Result<()> {
        let path = self.checkout().path();
        let checkout =
            self.checkout().open().with_context(|| format!("cannot open the checkout {}", path.display()))?;
        // Replacing it would lift the mask in a live box, so a sound one is left alone.
        if self.is_linked() {
            return Ok(());
        }
        // If it cannot go, creating it fails and says why.
        let _ = rustix::fs::unlinkat(&checkout, ".git", AtFlags::empty());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let created = rustix::fs::openat(&checkout, ".git", flags, Mode::from_raw_mode(0o644));
        created
            .and_then(|file| rustix::io::write(file, &self.link()))
            .with_context(|| format!("cannot write {}/.git", path.display()))?;
        Ok(())
    }

    /// The reason given to `git worktree lock`, while the worktree is locked.
    pub fn lock_reason(&self) -> Result<Option<String>> {
        Ok(files::read(&self.admin_dir().join("locked"))?
            .map(|reason| reason.trim().to_str_lossy().into_owned()))
    }

    /// Takes all that [`Self::cut`] made out of the repository, however far that got.
    pub fn dismantle(&self) -> Result<()> {
        self.submodules().try_for_each(|submodule| submodule.dismantle())?;
        if !self.record.git_dir.exists() {
            return Ok(());
        }
        erase(&self.draft_dir())?;
        files::if_present(fs::rename(self.admin_dir(), self.draft_dir()))?;
        erase(&self.draft_dir())?;

        let (repo, own, branch) = (self.repo()?, self.own_refs()?, self.branch_ref());
        let in_use = self.is_branch_elsewhere()?;
        let mut edits = Edits::default();
        self.keep_linked_commits(&own, &mut edits)?;
        if let Some(tip) = repo.tip(&branch)?.filter(|_| own.contains_key(refs::ORIGIN.as_bytes()) && !in_use)
        {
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
