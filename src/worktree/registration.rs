//! What makes a checkout a linked worktree of the repository: its git dir on the host, and the
//! links between the two.

use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gix::ObjectId;
use gix::bstr::ByteSlice;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};

use super::git::locks::IndexLock;
use super::repair::Depth;
use super::{Worktree, git};
use crate::Problem;
use crate::store::{erase, files, flush_trees};

/// In the node's folder, while a lost checkout is being written again.
const UNFINISHED: &str = "checking-out";

impl Worktree<'_> {
    /// Writes what `git worktree add` would, whole before it gets its name: another git that lists
    /// worktrees fails on a half-made one.
    pub(super) fn register(&self, start: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let draft = self.draft_dir();
        erase(&draft)?;
        files::make_dirs(&draft)?;
        start(&draft)?;
        self.write_links(&draft)?;
        self.link_checkout()?;
        // `git gc` removes the folder of worktrees whenever it finds that empty.
        git::retrying(|| {
            files::make_dirs(&self.record.git_dir.join("worktrees"))?;
            fs::rename(&draft, self.admin_dir()).context("cannot register the worktree")
        })
    }

    pub(super) fn unregister(&self) -> Result<()> {
        erase(&self.draft_dir())?;
        files::if_present(fs::rename(self.admin_dir(), self.draft_dir()))?;
        erase(&self.draft_dir())
    }

    fn draft_dir(&self) -> PathBuf {
        self.record.git_dir.join(format!("{}.dabs-draft", self.node.id))
    }

    /// Writes the files by which git knows `folder` as the checkout's git dir.
    fn write_links(&self, folder: &Path) -> Result<()> {
        if !has_head(folder) {
            files::write_derived(&folder.join("HEAD"), format!("ref: {}\n", self.branch_ref()))?;
        }
        files::write_derived(&folder.join("commondir"), "../..\n")?;
        files::write_derived(&folder.join("gitdir"), self.way_to_checkout())
    }

    fn way_to_checkout(&self) -> Vec<u8> {
        [self.checkout().path().as_os_str().as_bytes(), b"/.git\n"].concat()
    }

    /// What the checkout's `.git` file should say.
    fn way_to_git_dir(&self) -> Vec<u8> {
        [b"gitdir: ", self.admin_dir().as_os_str().as_bytes(), b"\n"].concat()
    }

    fn git_file(&self) -> Option<Vec<u8>> {
        files::read_untrusted(self.checkout().open().ok()?, ".git".as_ref(), 1 << 16).ok()
    }

    pub(super) fn is_linked(&self) -> bool {
        self.git_file() == Some(self.way_to_git_dir())
    }

    /// Whether the checkout's `.git` file is ours to put right. A box can replace a submodule's folder,
    /// and what it puts there is a nested repository like any other.
    fn needs_link(&self) -> bool {
        let was_ours =
            |text: Vec<u8>| text.is_empty() || text.ends_with_str(format!("/{}.dabs\n", self.node.id));
        !self.is_linked() && (self.outer.is_none() || self.git_file().is_some_and(was_ours))
    }

    /// Makes the checkout's `.git` file lead to its git dir on the host.
    pub(super) fn link_checkout(&self) -> Result<()> {
        let path = self.checkout().path();
        let checkout =
            self.checkout().open().with_context(|| format!("cannot open the checkout {}", path.display()))?;
        if self.is_linked() {
            return Ok(());
        }
        // Replacing the file would lift the mask on it in a live box, so it is written in place.
        let is_plain = files::open_untrusted(&checkout, ".git".as_ref())
            .is_ok_and(|file| file.metadata().is_ok_and(|found| found.nlink() == 1));
        if !is_plain {
            // If it cannot go, opening it fails and says why.
            let _ = rustix::fs::unlinkat(&checkout, ".git", AtFlags::empty());
        }
        let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let flags = flags | if is_plain { OFlags::TRUNC } else { OFlags::CREATE | OFlags::EXCL };
        let write = || {
            fs::File::from(rustix::fs::openat(&checkout, ".git", flags, Mode::from_raw_mode(0o644))?)
                .write_all(&self.way_to_git_dir())
        };
        write().with_context(|| format!("cannot write {}/.git", path.display()))
    }

    fn has_checkout(&self) -> bool {
        self.checkout().path().symlink_metadata().is_ok()
    }

    /// Where `git worktree move` has taken the checkout.
    pub fn moved_to(&self) -> Option<PathBuf> {
        if self.has_checkout() {
            return None;
        }
        let link = gix::discover::path::from_plain_file(&self.admin_dir().join("gitdir"))?.ok()?;
        Some(self.admin_dir().join(link).canonicalize().ok()?.parent()?.to_owned())
    }

    /// Fails if the user has moved or deleted the checkout and git still knows it. To check it out
    /// again unasked would keep them from moving it back.
    pub fn check_checkout_is_in_place(&self) -> Result<()> {
        if self.has_checkout() || !self.admin_dir().exists() || self.outer.is_some() {
            return Ok(());
        }
        let (path, handle) = (self.checkout().path(), self.node.handle());
        let quoted = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
        bail!(match self.moved_to() {
            Some(now) => Problem::new(format!("its checkout has been moved to {}", now.display()))
                .hint(format!("`git worktree move {} {}` brings it back", quoted(&now), quoted(&path))),
            None => Problem::new(format!("its checkout is gone from {}", path.display())).hint(format!(
                "move it back, or check it out again with `git dabs up wt --worktree {handle}`"
            )),
        })
    }

    /// Fails if the user has switched the checkout to a branch that has no commits, or is gone.
    pub(super) fn check_other_branch_exists(&self) -> Result<()> {
        let other = git::current_branch(&self.admin_dir())?.filter(|name| *name != self.branch_ref());
        let Some(other) = other else { return Ok(()) };
        let back = format!(
            "git -C \"$(git dabs cd {})\" symbolic-ref HEAD {}",
            self.node.handle(),
            self.branch_ref()
        );
        ensure!(
            self.repo()?.tip(&other)?.is_some(),
            Problem::new(format!(
                "its checkout is on {}, which has no commits",
                super::base::short_name(&other)
            ))
            .hint(format!("`{back}` puts it back on its own, with the files as they are"))
        );
        Ok(())
    }

    /// Mends all that can be mended, and checks out again a checkout that the user has deleted.
    pub fn prepare_for_box(&self) -> Result<()> {
        // A box is where the user mends what a sync cannot, so a failure here must not keep one from booting.
        let synced = self.sync_to(Depth::Full);
        if !self.has_checkout() && self.moved_to().is_none() {
            synced?;
            let _lock = self.lock()?;
            self.check_out_again()?;
        }
        self.check_checkout_is_in_place()
    }

    pub(super) fn is_registered(&self, depth: Depth) -> bool {
        let admin = self.admin_dir();
        let says = |name: &str, text: &[u8]| fs::read(admin.join(name)).is_ok_and(|found| found == text);
        let has_index = match depth {
            Depth::Quick => admin.join("index").metadata().is_ok_and(|index| index.len() > 0),
            Depth::Full => self.repo().is_ok_and(|repo| repo.index_in(&admin).is_ok()),
        };
        let has_links = !self.has_checkout() || says("gitdir", &self.way_to_checkout()) && !self.needs_link();
        has_head(&admin)
            && says("commondir", b"../..\n")
            && has_index
            && has_links
            && !self.dir.join(UNFINISHED).exists()
    }

    pub(super) fn mend_registration(&self) -> Result<()> {
        let (repo, admin) = (self.repo()?, self.admin_dir());
        if !admin.exists() && !self.has_checkout() && self.outer.is_none()
            || self.dir.join(UNFINISHED).exists()
        {
            return self.check_out_again();
        }
        self.make_checkout_enterable()?;
        if !admin.exists() {
            self.register(|_| Ok(()))?;
        } else if self.moved_to().is_none() {
            self.write_links(&admin)?;
        }
        if self.has_checkout() && self.needs_link() {
            self.link_checkout()?;
        }
        if repo.index_in(&admin).is_err() {
            erase(&admin.join("index"))?;
            let is_empty =
                |folder| files::names_in(&files::path_of(&folder)).is_ok_and(|names| names == [".git"]);
            let tree = repo.tree_of(self.head()?.context("its branch is gone")?)?;
            // Git follows symlinks on the way to a checkout, so no box may be there to plant one.
            if self.outer.is_some() && self.checkout().open().is_ok_and(is_empty) && !self.has_live_box() {
                self.check_out(tree)?;
            }
            self.reset_host_index(tree)?;
        }
        if self.is_linked() { self.protect_own_checkout() } else { Ok(()) }
    }

    /// A box can take all rights off the checkout's top folder.
    fn make_checkout_enterable(&self) -> Result<()> {
        let Ok(top) = self.checkout().open() else { return Ok(()) };
        let mode = Mode::from_raw_mode(rustix::fs::fstat(&top)?.st_mode);
        Ok(rustix::fs::chmod(files::path_of(&top), mode | Mode::RWXU)?)
    }

    /// Makes a new checkout of the branch, where the old one is gone.
    fn check_out_again(&self) -> Result<()> {
        ensure!(
            !self.has_live_box(),
            Problem::new("its checkout is gone, and a box is still live on it")
                .hint(format!("`git dabs rm {} --keep -y` stops that", self.node.handle()))
        );
        // Half of the files would read as the rest having been deleted, so this stays until all are there.
        files::write(&self.dir.join(UNFINISHED), "")?;
        self.checkout().create(FileType::Directory)?;
        self.fill_new_checkout()?;
        flush_trees(&[self.checkout().path()])?;
        erase(&self.dir.join(UNFINISHED))
    }

    fn fill_new_checkout(&self) -> Result<()> {
        if !self.admin_dir().exists() {
            self.register(|_| Ok(()))?;
        }
        self.protect_own_checkout()?;
        let tree = self.repo()?.tree_of(self.head()?.context("its branch is gone")?)?;
        self.check_out(tree)?;
        self.reset_host_index(tree)?;
        for submodule in self.submodules().filter(|each| each.has_checkout() && each.record.git_dir.exists())
        {
            submodule.fill_new_checkout()?;
        }
        Ok(())
    }

    /// Writes the files of `tree` into an empty checkout, with no filter but LFS. No box may be live.
    pub(super) fn check_out(&self, tree: ObjectId) -> Result<()> {
        let (admin, top) = (self.admin_dir(), self.checkout().path());
        self.clear_stale_host_locks()?;
        let lock = IndexLock::take(&admin)?;
        erase(&lock.draft())?;
        let git =
            self.repo()?.in_checkout(&admin, &top)?.git(["read-tree", "--reset", "-u", &tree.to_string()]);
        git.env("GIT_INDEX_FILE", lock.draft()).run()?;
        lock.commit()?;
        self.fill_lfs(tree)
    }

    /// The reason given to `git worktree lock`, while the worktree is locked.
    pub fn lock_reason(&self) -> Result<Option<String>> {
        Ok(files::read(&self.admin_dir().join("locked"))?
            .map(|reason| reason.trim().to_str_lossy().into_owned()))
    }
}

fn has_head(git_dir: &Path) -> bool {
    fs::read(git_dir.join("HEAD"))
        .is_ok_and(|head| head.starts_with(b"ref: refs/") || git::parse_id(head).is_ok())
}
