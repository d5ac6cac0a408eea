//! The only code that opens gix or runs git on the host.
//!
//! Git runs programs that a repository names, and a box can write those. So a repository is always
//! opened by its recorded git dir, and both gix and git see only the config that [`config`] allows.

mod command;
mod config;
mod display;
mod edits;
pub mod locks;
mod lookup;
mod programs;
mod stand_in;

use std::cell::OnceCell;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::index::State as Index;

pub use command::Git;
pub use config::{PINNED_CONFIG, Scope, Setting, UserConfig};
pub use display::Display;
pub use edits::{Edits, clear_dead_edits};
pub use lookup::peek;

use self::stand_in::StandIn;
use crate::Problem;
use crate::store::files;

const CACHE_BYTES: usize = 16 << 20;

pub struct Repo {
    gix: gix::Repository,
    /// The git dir that all of the checkouts share, with no `..` in it.
    common_dir: PathBuf,
    config: UserConfig,
    /// Made for the first git command.
    stand_in: OnceCell<Arc<StandIn>>,
    /// Where new objects go, if not into the repository.
    scratch: Option<tempfile::TempDir>,
    in_memory: bool,
}

impl Repo {
    pub fn open(git_dir: &Path) -> Result<Self> {
        if git_dir.join("reftable").is_dir() {
            bail!(
                Problem::new("this repository keeps its refs in a reftable, which dabs cannot read")
                    .hint("`git refs migrate --ref-format=files` converts it")
            );
        }
        // It may look for the user's attributes file, and for nothing else outside the repository.
        let mut permissions = gix::open::Permissions::isolated();
        permissions.attributes = gix::open::permissions::Attributes::all();
        permissions.env.home = gix::sec::Permission::Allow;
        permissions.env.xdg_config_home = gix::sec::Permission::Allow;
        let options = gix::open::Options::isolated()
            .permissions(permissions)
            .with_enforced_trust(gix::sec::Trust::Full);
        let opened = gix::open_opts(git_dir, options.open_path_as_is(true));
        let mut gix =
            opened.with_context(|| format!("cannot open the repository at {}", git_dir.display()))?;

        let top = gix.workdir().filter(|top| top.is_dir()).unwrap_or(git_dir);
        let config = UserConfig::of(git_dir, top)?;
        let allowed = config.allowed(gix.object_hash())?;
        let mut seen_by_gix = gix.config_snapshot_mut();
        *seen_by_gix = allowed;
        seen_by_gix.commit()?;
        gix.objects.ignore_replacements = true;
        gix.object_cache_size(CACHE_BYTES);
        let common_dir = files::resolve(gix.common_dir())?;
        Ok(Self { gix, common_dir, config, stand_in: OnceCell::new(), scratch: None, in_memory: false })
    }

    /// The user's settings. They are only data here: no git that dabs starts in a checkout gets them.
    pub fn config(&self) -> &UserConfig {
        &self.config
    }

    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// Where new objects go. Git finds all the others from there.
    pub fn objects_dir(&self) -> PathBuf {
        self.scratch.as_ref().map_or(self.common_dir.join("objects"), |folder| folder.path().into())
    }

    /// From now on new objects go to a temporary folder, and last as long as this does. Those in the
    /// folders `borrowed` can be read as well.
    pub fn with_scratch_objects(mut self, borrowed: &[PathBuf]) -> Result<Self> {
        let (folder, own) = (files::private_temp_dir()?, self.objects_dir());
        let alternates = [&own].into_iter().chain(borrowed).filter(|path| path.exists());
        let alternates: Vec<_> = alternates.map(|path| command::quoted(path)).collect();
        files::make_dirs(&folder.path().join("info"))?;
        files::write_derived(&folder.path().join("info/alternates"), alternates.join("\n"))?;
        let objects = gix::odb::at(folder.path(), self.object_hash())?;
        self.gix.objects = gix::odb::memory::Proxy::new(objects, self.object_hash()).with_write_passthrough();
        self.gix
            .objects
            .set_pack_cache(|| Box::<gix::odb::pack::cache::lru::StaticLinkedList<64>>::default());
        self.gix.object_cache_size(CACHE_BYTES);
        Ok(Self { scratch: Some(folder), ..self })
    }

    pub(super) fn with_objects_in_memory(self) -> Self {
        Self { gix: self.gix.with_object_memory(), in_memory: true, ..self }
    }

    /// Whether new objects go into the repository.
    pub(super) fn writes_last(&self) -> bool {
        self.scratch.is_none() && !self.in_memory
    }

    /// Refuses a repository whose history a box could not be given.
    pub fn check_complete(&self) -> Result<()> {
        let is_promisor = |setting: &Setting| setting.section == "remote" && setting.name == "promisor";
        if self.config.string("extensions.partialClone").is_some()
            || self.config.settings().iter().any(is_promisor)
        {
            bail!(
                Problem::new("this is a partial clone, and a box cannot fetch the objects that it lacks")
                    .hint("clone again without `--filter`; a shallow clone (`--depth`) works")
            );
        }
        Ok(())
    }

    /// The commit that the checkout with this git dir is at.
    pub fn head_of(&self, git_dir: &Path) -> Result<Option<ObjectId>> {
        match current_branch(git_dir)? {
            Some(branch) => self.tip(&branch),
            None => files::read(&git_dir.join("HEAD"))?.map(parse_id).transpose(),
        }
    }

    /// The commits with no parents that `git rev-list` finds from `revisions`.
    pub fn roots(&self, revisions: &[&str]) -> Result<Vec<ObjectId>> {
        let listed = self.git([&["rev-list", "--max-parents=0"], revisions, &["--"]].concat())?.run()?;
        listed.lines().map(parse_id).collect()
    }

    pub fn tree_of(&self, commit: ObjectId) -> Result<ObjectId> {
        Ok(self.find_commit(commit)?.tree_id()?.detach())
    }

    /// The index in a checkout's git dir on the host.
    pub fn index_in(&self, git_dir: &Path) -> Result<gix::index::File> {
        self.index_at(&git_dir.join("index"))
    }

    pub fn index_at(&self, path: &Path) -> Result<gix::index::File> {
        let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
        gix::index::File::at(path, self.object_hash(), true, options).context("cannot read the index")
    }

    /// Whether nothing is staged on top of `tree`.
    pub fn index_holds(&self, index: &Index, tree: ObjectId) -> Result<bool> {
        Ok(match index.tree().filter(|cached| cached.num_entries.is_some()) {
            Some(cached) => cached.id == tree,
            None => same_entries(index, &self.index_from_tree(&tree)?.into()),
        })
    }

    /// The ignore rules that do not live in the checkout: the user's, then the repository's.
    pub fn ignore_rules(&self) -> Result<Vec<u8>> {
        let configured = self.config.path("core.excludesFile")?;
        let users = configured.or_else(|| gix::path::env::xdg_config("ignore", &mut gix::path::env::var));
        let mut rules = Vec::new();
        for path in users.into_iter().chain([self.common_dir().join("info/exclude")]) {
            let text = files::read(&path)?.unwrap_or_default();
            rules.extend(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text));
            rules.push(b'\n');
        }
        Ok(rules)
    }

    /// The git dirs of the checkouts that are on the branch with this full name.
    pub fn checkouts_on(&self, branch: &str) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for git_dir in self.checkout_git_dirs()? {
            found.extend((current_branch(&git_dir)?.as_deref() == Some(branch)).then_some(git_dir));
        }
        Ok(found)
    }

    pub fn checkout_git_dirs(&self) -> Result<Vec<PathBuf>> {
        let linked = self.common_dir().join("worktrees");
        let main = (self.config.boolean("core.bare") != Some(true)).then(|| self.common_dir().to_owned());
        Ok(main.into_iter().chain(files::names_in(&linked)?.iter().map(|name| linked.join(name))).collect())
    }

    /// The folder of the checkout with this git dir. With `--separate-git-dir`, git keeps no record
    /// of the main one, which is then known only to a command that runs in it.
    pub fn top_of(&self, git_dir: &Path) -> Result<Option<PathBuf>> {
        let link = gix::discover::path::from_plain_file(&git_dir.join("gitdir"))
            .transpose()?
            .map(|link| git_dir.join(link));
        let usual = link
            .or(git_dir.ends_with(".git").then(|| git_dir.into()))
            .and_then(|link| link.parent()?.canonicalize().ok());
        let here = || {
            super::Checkout::around(&std::env::current_dir().ok()?)
                .ok()?
                .filter(|here| here.git_dir == git_dir)
        };
        Ok(usual.or_else(|| Some(here()?.top)))
    }

    pub fn has_filters(&self) -> bool {
        !self.config.filters().is_empty()
    }

    pub fn has_filter(&self, name: &[u8]) -> bool {
        self.config.filters().contains(name.as_bstr())
    }

    /// A commit of dabs's own, which only keeps things reachable and never lands on a branch.
    pub fn scratch_commit(&self, tree: ObjectId, parents: &[ObjectId], message: &str) -> Result<ObjectId> {
        if tree.is_empty_tree() {
            // Git knows this tree without a file, but `git fsck` wants one.
            self.write_object(gix::objs::Tree::empty())?;
        }
        let dabs = gix::actor::Signature {
            name: "dabs".into(),
            email: "dabs@localhost".into(),
            time: gix::date::Time::now_utc(),
        };
        let commit = gix::objs::Commit {
            tree,
            parents: parents.into(),
            author: dabs.clone(),
            committer: dabs,
            encoding: None,
            message: format!("{message}\n").into(),
            extra_headers: Vec::new(),
        };
        Ok(self.write_object(commit)?.detach())
    }
}

impl Deref for Repo {
    type Target = gix::Repository;

    fn deref(&self) -> &gix::Repository {
        &self.gix
    }
}

/// The full name of the branch that the checkout with this git dir is on; `None` when detached.
pub fn current_branch(git_dir: &Path) -> Result<Option<String>> {
    let head = files::read(&git_dir.join("HEAD"))?.unwrap_or_default();
    Ok(head.strip_prefix(b"ref: ").map(|name| name.trim().to_str_lossy().into_owned()))
}

const OPERATIONS: [(&str, &str); 6] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a cherry-pick"),
];

/// What git keeps in its git dir while it takes `HEAD` through commits that are not the checkout's work.
pub const REPLAY_MARKERS: [&str; 3] = ["rebase-merge", "rebase-apply", "BISECT_LOG"];

/// The merge, rebase or the like that has stopped half way in the checkout with this git dir.
pub fn operation_in(git_dir: &Path) -> Option<&'static str> {
    OPERATIONS
        .into_iter()
        .find(|(marker, _)| git_dir.join(marker).symlink_metadata().is_ok())
        .map(|(_, name)| name)
}

/// Runs `attempt` up to three times. `git gc` moves refs and objects as it works, and a reader can miss
/// one in passing. A slow failure is not of that kind.
pub fn retrying<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    for pause in [10, 100] {
        match attempt() {
            Err(_) if start.elapsed() < Duration::from_secs(5) => {
                std::thread::sleep(Duration::from_millis(pause))
            }
            other => return other,
        }
    }
    attempt()
}

/// The input for a git that lists or packs what `tips` reach and `known` do not.
pub fn revisions(
    tips: impl IntoIterator<Item = ObjectId>,
    known: impl IntoIterator<Item = ObjectId>,
) -> String {
    tips.into_iter()
        .map(|id| format!("{id}\n"))
        .chain(known.into_iter().map(|id| format!("^{id}\n")))
        .collect()
}

/// Whether the folder of objects, which belongs to no repository, has the object `id`.
pub fn folder_has_object(folder: &Path, id: ObjectId) -> bool {
    gix::odb::at(folder, id.kind()).is_ok_and(|objects| gix::objs::Exists::exists(&objects, &id))
}

pub fn same_entries(a: &Index, b: &Index) -> bool {
    fn listed(index: &Index) -> impl Iterator<Item = impl PartialEq> {
        index.entries().iter().map(|entry| (entry.path(index), entry.id, entry.mode, entry.stage_raw()))
    }
    listed(a).eq(listed(b))
}

pub fn parse_id(hex: impl AsRef<[u8]>) -> Result<ObjectId> {
    let hex = hex.as_ref().trim();
    ObjectId::from_hex(hex).with_context(|| format!("`{}` is not an object id", hex.as_bstr()))
}

/// An object id in a record, for `#[serde(with)]`.
pub mod as_hex {
    use gix::ObjectId;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(id: &ObjectId, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(id)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectId, D::Error> {
        super::parse_id(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
