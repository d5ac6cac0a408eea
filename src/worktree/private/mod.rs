//! The private git dir: the repository as a box knows it.
//!
//! A box can write all of it, so after seeding the host never opens it as a repository. It reads
//! single files from it as untrusted bytes, and leaves the rest to git in a helper box.

mod config;
mod mend;

use std::fs::{self, File};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use rustix::fs::OFlags;

use super::history::History;
use super::{Base, Worktree, git, lfs};
use crate::sandbox::{Access, Content, Mount, Plan, RUN_DIR, helper};
use crate::store::{Lock, files};

/// What a box is given of git, each under [`Worktree::in_box`].
const GIT: &str = "git";
const HISTORY: &str = "history";
const BASE: &str = "base";
const LFS: &str = "lfs";
/// Ignore rules for one box alone, if it is given any.
pub const EXCLUDE_IN_BOX: &str = "/run/dabs/exclude";

/// A link to the read-only folder with the base's tip. Git never packs or prunes `refs/worktree`.
const BASE_LINK: &str = "refs/worktree/base";

const MAX_INDEX_BYTES: u64 = 512 << 20;

impl Worktree<'_> {
    pub(super) fn private_dir(&self) -> PathBuf {
        self.dir.join("git")
    }

    /// Where a box finds `part`. A submodule's folder is at the same path as in the node's.
    fn in_box(&self, part: &str) -> String {
        let inner = self.dir.strip_prefix(&self.node.dir).unwrap_or(&self.dir);
        Path::new(RUN_DIR).join(inner).join(part).display().to_string()
    }

    fn base_file(&self) -> PathBuf {
        self.dir.join("base/tip")
    }

    /// Gives the worktree its history, and fills the private git dir but for its index.
    pub(super) fn seed(&self, base: &Base, start: ObjectId) -> Result<()> {
        files::make_dirs(&History::kept_in(&self.dir).packs())?;
        self.extend_history(base.tip)?;
        if start != base.tip {
            // This has not landed, so it stays out of the cache that other worktrees share.
            self.repo()?.pack_into(&self.private_dir().join("objects"), [start], [base.tip], &[])?;
        }
        self.write_private_dir(&self.private_dir(), base, start)?;
        self.write_box_files(base.tip)
    }

    /// Writes a git dir whose branch is at `start` into `dir`, which no box can reach yet.
    fn write_private_dir(&self, dir: &Path, base: &Base, start: ObjectId) -> Result<()> {
        let repo = self.repo()?;
        let write = |name: &Path, bytes: &[u8]| {
            files::make_dirs(dir.join(name).parent().unwrap_or(dir))?;
            fs::write(dir.join(name), bytes)
                .with_context(|| format!("cannot write {}", dir.join(name).display()))
        };
        let branch = self.branch_ref();
        for (name, text) in [
            ("HEAD", format!("ref: {branch}\n")),
            (&branch, format!("{start}\n")),
            (&base.name, format!("ref: main-worktree/{BASE_LINK}/tip\n")),
            ("objects/info/alternates", self.in_box(HISTORY) + "\n"),
        ] {
            write(name.as_ref(), text.as_bytes())?;
        }
        write("config".as_ref(), &self.private_config(start)?)?;
        write("packed-refs".as_ref(), &self.share_tags(base.tip)?)?;
        write("info/exclude".as_ref(), &repo.ignore_rules()?)?;
        let (shared, own) = (&self.record.git_dir, &self.admin_dir());
        for (from, name) in [(shared, "shallow"), (shared, "info/attributes"), (own, "info/sparse-checkout")]
        {
            if let Some(bytes) = files::read(&from.join(name))? {
                write(name.as_ref(), &bytes)?;
            }
        }
        files::make_dirs(&dir.join("refs/worktree"))?;
        Ok(symlink(self.in_box(BASE), dir.join(BASE_LINK))?)
    }

    /// Lists the tags that `tip` reaches, in the form of `packed-refs`, and adds the annotated ones to
    /// the history.
    fn share_tags(&self, tip: ObjectId) -> Result<Vec<u8>> {
        let repo = self.repo()?;
        if !repo.has_object(tip) || repo.refs_under("refs/tags/")?.is_empty() {
            return Ok(Vec::new());
        }
        let format = "--format=%(objectname) %(refname)";
        let tags = repo.git(["for-each-ref", format, &format!("--merged={tip}"), "refs/tags"])?.run()?;
        let ids = tags.lines().filter_map(|line| git::parse_id(line.split_once_str(" ")?.0).ok());
        let is_annotated = |id: &ObjectId| repo.find_header(*id).is_ok_and(|header| header.kind().is_tag());
        let annotated: Vec<_> = ids.filter(is_annotated).collect();
        if !annotated.is_empty() {
            let draft = tempfile::tempdir_in(&self.dir)?;
            let pack = repo.pack_into(draft.path(), annotated, [tip], &[])?;
            for file in [pack.clone(), pack.with_extension("idx")] {
                fs::rename(&file, self.history().packs().join(file.file_name().unwrap_or_default()))?;
            }
        }
        Ok(tags)
    }

    /// Writes the files that are mounted into a box beside its git dir.
    pub(super) fn write_box_files(&self, base: ObjectId) -> Result<()> {
        files::make_dirs(&self.dir.join("base"))?;
        files::write_derived(&self.base_file(), format!("{base}\n"))?;
        if self.repo()?.has_filter(lfs::FILTER) {
            files::make_dirs(&self.dir.join(LFS))?;
            files::write_derived(&self.dir.join(LFS).join("filter"), include_str!("lfs.sh"))?;
        }
        files::write_derived(&self.dir.join("gitfile"), self.git_file_in_box())
    }

    pub(super) fn has_box_files(&self) -> bool {
        let is_empty = |path: PathBuf| path.metadata().is_ok_and(|found| found.len() == 0);
        self.base_in_box().is_ok()
            && fs::read(self.dir.join("gitfile")).is_ok_and(|text| text == self.git_file_in_box().as_bytes())
            && !is_empty(self.dir.join(LFS).join("filter"))
    }

    fn git_file_in_box(&self) -> String {
        format!("gitdir: {}\n", self.in_box(GIT))
    }

    /// Copies the host's index, so that the box's first `git status` need not read every file.
    pub(super) fn seed_index(&self) -> Result<()> {
        let (from, to) = (self.admin_dir().join("index"), self.private_dir().join("index"));
        let metadata = from.metadata()?;
        if (metadata.uid(), metadata.gid()) == (0, 0) {
            fs::copy(&from, &to)?;
        } else {
            let mut index = self.repo()?.index_in(&self.admin_dir())?;
            for entry in index.entries_mut() {
                (entry.stat.uid, entry.stat.gid) = (0, 0);
            }
            let mut bytes = Vec::new();
            index.write_to(&mut bytes, gix::index::write::Options::default())?;
            fs::write(&to, bytes)?;
        }
        // Git trusts an entry only if it is older than the index.
        Ok(File::open(to)?.set_modified(metadata.modified()?)?)
    }

    /// Adds the private git dir to a box, in place of the repository. The checkout's `.git` file is
    /// masked under every mount that shows it.
    pub fn equip(&self, plan: &mut Plan) {
        plan.mounts.extend(self.git_mounts(Access::Writable));
        plan.mounts.extend(
            self.dir.join(LFS).exists().then(|| Mount::read_only(self.dir.join(LFS), self.in_box(LFS))),
        );
        let mask = Content::Fixed(self.dir.join("gitfile"), Access::ReadOnly);
        // If a box moves a folder above a submodule, what it puts there is a nested repository like any other.
        let (checkout, root) = (self.checkout().path(), PathBuf::from("/"));
        plan.cover_from(if self.outer.is_some() { &checkout } else { &root }, &checkout.join(".git"), &mask);
        self.present_submodules().for_each(|each| each.equip(plan));
    }

    fn git_mounts(&self, access: Access) -> [Mount; 3] {
        [
            Mount::new(self.in_box(GIT), Content::Fixed(self.private_dir(), access)),
            Mount::read_only(self.history().objects(), self.in_box(HISTORY)),
            Mount::read_only(self.dir.join("base"), self.in_box(BASE)),
        ]
    }

    /// Runs a shell `script` in a helper box that can only read the private git dir.
    pub(super) fn read_private_dir(
        &self,
        script: &str,
        arguments: &[&str],
        stdin: File,
        stdout: File,
    ) -> Result<()> {
        let mounts = self.git_mounts(Access::ReadOnly);
        helper::run(&self.helper_script(script), arguments, &mounts, stdin.into(), stdout.into())
    }

    /// The same in one that can write it, and has `mounts` too. A helper outlives a dabs that is killed,
    /// so it holds the worktree's `lock` as well: as its stdout, where it prints nothing.
    pub(super) fn change_private_dir(
        &self,
        lock: &Lock,
        script: &str,
        arguments: &[&str],
        mounts: &[Mount],
        stdin: File,
    ) -> Result<()> {
        let mounts = [&self.git_mounts(Access::Writable), mounts].concat();
        helper::run(
            &self.helper_script(script),
            arguments,
            &mounts,
            stdin.into(),
            lock.file().try_clone()?.into(),
        )
    }

    /// A helper has no checkout, so an empty folder stands in for whichever one the config names.
    fn helper_script(&self, script: &str) -> String {
        format!(
            "export GIT_DIR={} GIT_WORK_TREE=/dev/shm GIT_NO_REPLACE_OBJECTS=1\n{script}",
            self.in_box(GIT)
        )
    }

    /// Shows the box where the base is now.
    pub fn follow_base(&self) -> Result<()> {
        self.follow_own_base()?;
        self.submodules().try_for_each(|submodule| submodule.follow_base())
    }

    fn follow_own_base(&self) -> Result<()> {
        let shown = self.base_in_box()?;
        let now = match self.outer {
            Some(outer) => self.recorded_in(outer.base_in_box()?)?,
            None => git::peek(&self.record.git_dir, shown.kind(), &self.record.base)?,
        };
        let Some(tip) = now.filter(|now| *now != shown) else { return Ok(()) };
        // Moving a branch that the box has checked out would make its files look changed.
        let head = self.read_private("HEAD", 4096).unwrap_or_default();
        if head.trim() != format!("ref: {}", self.record.base).as_bytes() {
            let lock = self.lock()?;
            self.check_not_removed()?;
            let extended = self.extend_history(tip);
            extended.with_context(|| format!("cannot show the box the new {}", self.record.base_name()))?;
            // A shallow fetch has cut the history off at new places.
            if let Some(shallow) = files::if_present(File::open(self.record.git_dir.join("shallow")))? {
                let merge = r#"touch "$GIT_DIR/shallow"; sort -u -o "$GIT_DIR/shallow" "$GIT_DIR/shallow" -"#;
                self.change_private_dir(&lock, merge, &[], &[], shallow)?;
            }
            self.show_lfs(self.repo()?.tree_of(tip)?, lfs::Audience::Project)?;
            files::write_derived(&self.base_file(), format!("{tip}\n"))?;
        }
        Ok(())
    }

    pub(super) fn base_in_box(&self) -> Result<ObjectId> {
        git::parse_id(files::read(&self.base_file())?.context("the worktree's node has lost a file")?)
    }

    pub(super) fn read_private(&self, name: &str, limit: u64) -> std::io::Result<Vec<u8>> {
        files::read_untrusted(files::open_dir(&self.private_dir())?, name.as_ref(), limit)
    }

    /// The box's index, unless it has deleted that.
    pub(super) fn private_index(&self) -> Result<Option<gix::index::State>> {
        let Some(bytes) = files::if_present(self.read_private("index", MAX_INDEX_BYTES))? else {
            return Ok(None);
        };
        let options = gix::index::decode::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: Some(MAX_INDEX_BYTES.try_into()?),
            ..Default::default()
        };
        let decoded = gix::index::State::from_bytes(
            &bytes,
            std::time::UNIX_EPOCH.into(),
            self.repo()?.object_hash(),
            options,
        );
        Ok(Some(decoded.context("the box's index is damaged")?.0))
    }

    /// Where in the checkout the box has added linked worktrees of its own, each ending in `/`.
    pub(super) fn worktrees_in_box(&self, checkout: BorrowedFd<'_>) -> Result<Vec<BString>> {
        let folder = files::open_beneath(
            files::open_dir(&self.private_dir())?,
            "worktrees".as_ref(),
            OFlags::DIRECTORY,
        );
        let Some(folder) = files::if_present(folder)? else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        for entry in files::entries(&folder)? {
            let link =
                files::read_untrusted(&folder, &entry.file_name().to_bytes().to_path()?.join("gitdir"), 4096)
                    .unwrap_or_default();
            // It is a path in the box, so only its end is also a path in the checkout.
            let mut ends = link.find_iter("/").map(|slash| link[slash + 1..].trim_end());
            let inner = ends.find(|end| {
                end.to_path().is_ok_and(|end| files::open_beneath(checkout, end, OFlags::PATH).is_ok())
            });
            found.extend(
                inner
                    .and_then(|end| end.strip_suffix(b".git"))
                    .filter(|folder| !folder.is_empty())
                    .map(BString::from),
            );
        }
        Ok(found)
    }

    /// A digest that changes whenever the box's `HEAD`, branches or stash do, or a merge or rebase
    /// begins or ends there.
    pub(super) fn fingerprint(&self) -> Result<String> {
        let dir =
            files::open_dir(&self.private_dir()).context("cannot open the worktree's private git dir")?;
        let mut seen = Vec::new();
        for name in [
            "HEAD",
            "refs/heads",
            "refs/tags",
            "refs/stash",
            "worktrees",
            "reftable/tables.list",
            "MERGE_HEAD",
        ] {
            gather(dir.as_fd(), name.as_ref(), &mut seen);
        }
        for name in
            git::REPLAY_MARKERS.iter().filter(|name| self.private_dir().join(name).symlink_metadata().is_ok())
        {
            seen.extend(name.bytes());
        }
        // These may be long, and git changes them only by appending or by renaming.
        for name in ["packed-refs", "logs/HEAD", "logs/refs/stash"] {
            let found = files::open_untrusted(&dir, name.as_ref()).and_then(|file| file.metadata());
            seen.extend(
                format!("{:?}", found.ok().map(|m| (m.ino(), m.len(), m.mtime(), m.mtime_nsec()))).bytes(),
            );
        }
        Ok(files::digest(&seen))
    }
}

/// Appends the names and contents of the refs at or under `path`. Its length bounds the depth.
fn gather(dir: BorrowedFd<'_>, path: &Path, seen: &mut Vec<u8>) {
    if let Ok(bytes) = files::read_untrusted(dir, path, 4096) {
        seen.extend([path.as_os_str().as_bytes(), &bytes].join(&0));
    } else if let Ok(folder) = files::open_beneath(dir, path, OFlags::DIRECTORY)
        && path.as_os_str().len() < 1024
    {
        for entry in files::entries(folder).unwrap_or_default() {
            gather(dir, &path.join(std::ffi::OsStr::from_bytes(entry.file_name().to_bytes())), seen);
        }
    }
}
