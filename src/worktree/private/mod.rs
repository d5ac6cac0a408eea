//! The private git dir: the repository as a box knows it.
//!
//! A box can write all of it, so after seeding the host never opens it as a repository. It reads
//! single files from it as untrusted bytes, and leaves the rest to git in a helper box.

mod config;

use std::fs::{self, File};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use rustix::fs::OFlags;

use super::{Base, Worktree, git, lfs};
use crate::sandbox::{Access, Content, Mount, Plan, RUN_DIR, helper};
use crate::store::files;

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

    /// Fills the private git dir, but for its index.
    pub(super) fn seed(&self, base: &Base, start: ObjectId) -> Result<()> {
        let repo = self.repo()?;
        let format = "--format=%(objectname) %(refname)";
        let tags =
            repo.git(["for-each-ref", format, &format!("--merged={}", base.tip), "refs/tags"])?.run()?;
        let mut reached = vec![(base.name.clone(), base.tip)];
        for (id, name) in tags.lines().filter_map(|line| line.split_once_str(" ")) {
            reached.push((name.to_str_lossy().into_owned(), git::parse_id(id)?));
        }
        self.history().extend(repo, &reached)?;

        let dir = self.private_dir();
        let write = |name: &Path, bytes: &[u8]| {
            files::make_dirs(dir.join(name).parent().unwrap_or(&dir))?;
            fs::write(dir.join(name), bytes)
                .with_context(|| format!("cannot write {}", dir.join(name).display()))
        };
        if start != base.tip {
            // What has not landed stays out of the history that other boxes read.
            files::make_dirs(&dir.join("objects/pack"))?;
            let pack = repo.git(["pack-objects", "--revs", "--quiet"])?.arg(dir.join("objects/pack/pack"));
            pack.objects_in(&dir.join("objects"), &[&repo.objects_dir()])
                .feed(format!("{start}\n^{}\n", base.tip))?;
        }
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
        write("packed-refs".as_ref(), &tags)?;
        write("info/exclude".as_ref(), &repo.ignore_rules()?)?;
        let (shared, own) = (&self.record.git_dir, &self.admin_dir());
        for (from, name) in [(shared, "shallow"), (shared, "info/attributes"), (own, "info/sparse-checkout")]
        {
            if let Some(bytes) = files::read(&from.join(name))? {
                write(name.as_ref(), &bytes)?;
            }
        }
        files::make_dirs(&dir.join("refs/worktree"))?;
        symlink(self.in_box(BASE), dir.join(BASE_LINK))?;
        files::make_dirs(&self.dir.join("base"))?;
        files::write(&self.base_file(), format!("{}\n", base.tip))?;
        if repo.has_filter(lfs::FILTER) {
            files::make_dirs(&self.dir.join(LFS))?;
            files::write(&self.dir.join(LFS).join("filter"), include_str!("lfs.sh"))?;
        }
        files::write(&self.dir.join("gitfile"), format!("gitdir: {}\n", self.in_box(GIT)))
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

    /// Runs a shell `script` on the private git dir, in a helper box.
    pub(super) fn helper(
        &self,
        script: &str,
        arguments: &[&str],
        access: Access,
        stdin: File,
        stdout: Stdio,
    ) -> Result<()> {
        let script = format!("export GIT_DIR={} GIT_NO_REPLACE_OBJECTS=1\n{script}", self.in_box(GIT));
        helper::run(&script, arguments, &self.git_mounts(access), stdin.into(), stdout)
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
            let extended = self.history().extend(self.repo()?, &[(self.record.base.clone(), tip)]);
            extended.with_context(|| format!("cannot show the box the new {}", self.record.base_name()))?;
            // A shallow fetch has cut the history off at new places.
            if let Some(shallow) = files::if_present(File::open(self.record.git_dir.join("shallow")))? {
                let merge = r#"touch "$GIT_DIR/shallow"; sort -u -o "$GIT_DIR/shallow" "$GIT_DIR/shallow" -"#;
                self.helper(merge, &[], Access::Writable, shallow, Stdio::null())?;
            }
            self.show_lfs(self.repo()?.tree_of(tip)?, lfs::Audience::Project)?;
            files::write(&self.base_file(), format!("{tip}\n"))?;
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

    /// A digest that changes whenever the box's `HEAD`, branches or stash do.
    pub(super) fn fingerprint(&self) -> Result<String> {
        let dir =
            files::open_dir(&self.private_dir()).context("cannot open the worktree's private git dir")?;
        let mut seen = Vec::new();
        for name in ["HEAD", "refs/heads", "refs/tags", "refs/stash", "worktrees", "reftable/tables.list"] {
            gather(dir.as_fd(), name.as_ref(), &mut seen);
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
