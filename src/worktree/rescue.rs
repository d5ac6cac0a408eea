//! A worktree's rescue: all that it takes to bring it back after `rm`.
//!
//! Its commits and a snapshot stay in the repository, under one ref. Its git dirs go to a folder of
//! the store's, and so does the checkout if it has anything that a snapshot cannot hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gix::bstr::{ByteSlice, ByteVec};
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::git::Edits;
use super::lfs::Audience;
use super::proposal::Proposal;
use super::reflog::Reflog;
use super::refs;
use super::review::Ledger;
use super::{Repo, State, Work, Worktree, git, submodules};
use crate::store::{Kind, Node, NodeId, WorktreeRecord, copy_tree, erase, files};

const RECORD: &str = "rescue.json";

/// What moves between the node's folder and the rescue's.
const BELONGINGS: [&str; 7] = ["git", "base", "lfs", "gitfile", "sync.json", Ledger::FILE, ADMIN];
const ADMIN: &str = "admin";
const CHECKOUT: &str = "checkout";

#[derive(Serialize, Deserialize)]
pub struct Rescue {
    format: u32,
    pub node: Node,
    /// Its state and evidence when it was removed.
    pub summary: String,
    /// Where it is kept.
    pub folder: PathBuf,
    keeps_checkout: bool,
    /// The rest are commit and tree ids.
    branch: Option<String>,
    refs: BTreeMap<String, String>,
    trees: Option<Trees>,
}

#[derive(Serialize, Deserialize)]
struct Trees {
    head: String,
    staged: String,
    snapshot: String,
}

impl Worktree<'_> {
    /// Makes everything safe for a removal, after which the rescue will be in `folder`.
    pub fn prepare_rescue(&self, work: &Work, folder: &Path) -> Result<()> {
        for (number, (submodule, inner)) in self.submodules().zip(&work.submodules).enumerate() {
            submodule.prepare_rescue(&inner.work, &submodules::folder_of(folder, number))?;
        }
        let mut rescue = Rescue {
            format: 1,
            node: Node { kind: Kind::Worktree(self.record.clone()), ..self.node.clone() },
            summary: [work.state().to_string(), work.evidence()].join(": ").trim_end_matches(": ").into(),
            folder: folder.into(),
            keeps_checkout: true,
            branch: None,
            refs: BTreeMap::new(),
            trees: None,
        };
        if self.record.git_dir.exists() {
            self.pin_for_rescue(work, &mut rescue)?;
        }
        erase(&self.dir.join(ADMIN))?;
        if let Some(admin) = files::if_present(files::open_dir(&self.admin_dir()))? {
            copy_tree(&admin, &self.dir.join(ADMIN), &|_| ())?;
        }
        files::make_dirs(folder)?;
        files::write_json(&self.dir.join(RECORD), &rescue)
    }

    fn pin_for_rescue(&self, work: &Work, rescue: &mut Rescue) -> Result<()> {
        let (repo, own) = (self.repo()?, self.own_refs()?);
        let branch = repo.tip(&self.branch_ref())?;
        let mut commits: Vec<_> =
            self.lines(&own)?.into_iter().map(|(_, tip)| tip).chain(own.values().copied()).collect();
        commits.extend(Reflog::on_host(&self.admin_dir())?.commits());
        if let Some(head) = work.files.head {
            // What cannot be read into a snapshot is kept as it lies.
            let (staged, taken) = (self.staged_tree(&work.files)?, self.snapshot(&work.files).ok());
            let snapshot = taken.unwrap_or(staged);
            for tree in BTreeSet::from([repo.tree_of(head)?, staged, snapshot]) {
                self.show_lfs(tree, Audience::Worktree)?;
            }
            for (tree, message) in [(staged, "Staged"), (snapshot, "Uncommitted")] {
                if tree != repo.tree_of(head)? {
                    commits.push(repo.scratch_commit(tree, &[head], message)?);
                    self.note_written(commits.last().copied())?;
                }
            }
            rescue.trees = Some(Trees {
                head: head.to_string(),
                staged: staged.to_string(),
                snapshot: snapshot.to_string(),
            });
            let (scan, is_sparse) =
                (&work.files.scan, self.admin_dir().join("info/sparse-checkout").exists());
            // People delete a submodule's copy lightly, and the snapshot would go with it.
            rescue.keeps_checkout = taken.is_none()
                || self.outer.is_some() && work.state() != State::NoDiff
                || work.files.has_conflicts
                || !scan.nested.is_empty()
                || !scan.opaque.is_empty()
                || is_sparse && scan.edits() > 0;
        }
        commits.sort();
        commits.dedup();
        commits.retain(|id| repo.has_object(id));
        let message = format!("Rescue of {}", self.node.handle());
        let mut edits = Edits::default();
        edits.set(
            Rescue::pin(&self.node.id),
            repo.scratch_commit(repo.write_object(gix::objs::Tree::empty())?.detach(), &commits, &message)?,
        );
        edits.apply(repo, "rescue")?;
        rescue.branch = branch.map(|tip| tip.to_string());
        rescue.refs =
            own.iter().map(|(name, id)| (name.escape_bytes().to_string(), id.to_string())).collect();
        Ok(())
    }

    /// Moves what the prepared rescue keeps out of the node. The checkout's space is now at `space`.
    /// It can run any number of times.
    pub fn stow(&self, space: &Path) -> Result<()> {
        let Some(rescue) = Rescue::load(&self.dir)? else { return Ok(()) };
        files::make_dirs(&rescue.folder)?;
        self.submodules().try_for_each(|submodule| submodule.stow(space))?;
        let checkout = crate::sandbox::Origin::new(space, &self.record.at.path);
        if rescue.keeps_checkout && !rescue.folder.join(CHECKOUT).exists() {
            files::make_enterable(space, &checkout.beneath)?;
            if checkout.open().is_ok() && !checkout.path().is_symlink() {
                files::move_out(&checkout.path(), &rescue.folder.join(CHECKOUT))?;
                files::make_dirs(space)?;
            }
        }
        move_belongings(&self.dir, &rescue.folder)?;
        Ok(fs::rename(self.dir.join(RECORD), rescue.folder.join(RECORD))?)
    }

    /// Brings back what `rescue` has, into a node with empty spaces. If that stops half way,
    /// removing the node puts it all back.
    pub fn restore(&self, rescue: &Rescue) -> Result<()> {
        let (admin, checkout) = (self.admin_dir(), self.checkout());
        files::make_dirs(&self.dir)?;
        files::write_json(&self.dir.join(RECORD), rescue)?;
        erase(&self.cut_stamp())?;
        move_belongings(&rescue.folder, &self.dir)?;
        if self.outer.is_some() && !self.repo().is_ok_and(|repo| rescue.is_whole_in(repo)) {
            // Its copy has been deleted since. The next sync with a new one goes on from the private git dir.
            checkout.create(FileType::Directory)?;
            files::if_present(fs::rename(rescue.folder.join(CHECKOUT), checkout.path()))?;
            return self.restore_submodules(rescue);
        }
        let repo = self.repo()?;
        self.import_lfs()?;
        let mut edits = Edits::default();
        for (name, id) in &rescue.refs {
            edits.set(self.own_ref(Vec::unescape_bytes(name)), git::parse_id(id)?);
        }
        if let Some(tip) = rescue.branch.as_ref().map(git::parse_id).transpose()?.or(self.last_synced()?) {
            edits.swap(self.branch_ref(), None, tip);
        }
        edits.apply(repo, "undo")?;

        checkout.create(FileType::Directory)?;
        let has_files =
            files::if_present(fs::rename(rescue.folder.join(CHECKOUT), checkout.path()))?.is_some();
        let saved = self.dir.join(ADMIN);
        let was_on_branch = git::current_branch(&saved)?
            .is_none_or(|name| name == format!("refs/heads/{}", rescue.record().branch));
        self.register(|draft| {
            files::if_present(files::open_dir(&saved))?
                .map(|saved| copy_tree(&saved, draft, &|_| ()))
                .transpose()?;
            if was_on_branch && (git::current_branch(draft)?.is_some() || !saved.exists()) {
                erase(&draft.join("HEAD"))?;
            }
            Ok(())
        })?;
        if !has_files || !admin.join("index").exists() {
            let ends = rescue.trees.as_ref().map(|trees| [trees.snapshot.as_str(), trees.staged.as_str()]);
            let [snapshot, staged] = ends.unwrap_or(["HEAD"; 2]);
            erase(&admin.join("index"))?;
            let update = if has_files { "-i" } else { "-u" };
            repo.in_checkout(&admin, &checkout.path())?
                .git(["read-tree", "--reset", update, snapshot])
                .run()?;
            self.reset_host_index(
                git::parse_id(staged).or_else(|_| self.head()?.context("it has no commit"))?,
            )?;
            self.fill_lfs(
                git::parse_id(snapshot)
                    .or_else(|_| repo.tree_of(self.head()?.context("it has no commit")?))?,
            )?;
        }
        self.restore_submodules(rescue)?;
        self.protect_own_checkout()
    }

    fn restore_submodules(&self, rescue: &Rescue) -> Result<()> {
        self.submodules().enumerate().try_for_each(|(number, submodule)| {
            submodule.restore(&rescue.of_submodule(number)?.context("a submodule's rescue is missing")?)
        })
    }
}

fn move_belongings(from: &Path, to: &Path) -> Result<()> {
    for name in BELONGINGS.into_iter().filter(|name| from.join(name).exists()) {
        let (from, to) = (from.join(name), to.join(name));
        let moved = if from.is_dir() { files::move_out(&from, &to) } else { fs::rename(&from, &to) };
        moved.with_context(|| format!("cannot move {}", from.display()))?;
    }
    Ok(())
}

impl Rescue {
    pub fn load(folder: &Path) -> Result<Option<Self>> {
        let rescue = files::read_json::<Self>(&folder.join(RECORD))?;
        ensure!(
            rescue.iter().all(|rescue| rescue.node.as_worktree().is_some()),
            "the rescue in {} is damaged",
            folder.display()
        );
        Ok(rescue)
    }

    /// The one kept in `folder`, unless it has been restored.
    pub fn kept_in(folder: &Path) -> Result<Option<Self>> {
        Ok(Self::load(folder)?
            .filter(|_| folder.join("sync.json").exists())
            .map(|rescue| Self { folder: folder.into(), ..rescue }))
    }

    fn is_whole_in(&self, repo: &Repo) -> bool {
        self.refs.contains_key(refs::ORIGIN)
            && repo.tip(&Self::pin(&self.node.id)).is_ok_and(|pin| pin.is_some())
    }

    fn of_submodule(&self, number: usize) -> Result<Option<Self>> {
        let folder = submodules::folder_of(&self.folder, number);
        Ok(Self::load(&folder)?.map(|rescue| Self { folder, ..rescue }))
    }

    fn pin(node: &NodeId) -> String {
        format!("refs/dabs/undo/{node}")
    }

    pub fn record(&self) -> WorktreeRecord {
        self.node
            .as_worktree()
            .cloned()
            .unwrap_or_else(|| unreachable!("`load` has seen that it is a worktree"))
    }

    /// The commit that the worktree was cut from.
    pub fn origin(&self) -> Result<Option<gix::ObjectId>> {
        self.refs.get(refs::ORIGIN).map(git::parse_id).transpose()
    }

    /// What the worktree proposed when it was removed.
    pub fn proposal<'a>(&self, repo: &'a Repo) -> Result<Proposal<'a>> {
        let origin = self.origin()?;
        let target = super::base::Target::find(repo, &self.record().base, || {
            origin.context("the rescue has no commits")
        })?;
        let (head, snapshot) = match (&self.trees, &self.branch) {
            (Some(trees), _) => (git::parse_id(&trees.head)?, git::parse_id(&trees.snapshot)?),
            (None, branch) => git::parse_id(branch.as_deref().unwrap_or_default())
                .and_then(|tip| Ok((tip, repo.tree_of(tip)?)))?,
        };
        Proposal::new(repo, head, snapshot, target)
    }

    /// Deletes the rescue, once it has expired or the node folder `restored` has what was in it.
    pub fn discard(&self, restored: Option<&Path>) -> Result<()> {
        for number in 0..self.record().submodules.len() {
            let restored = restored.map(|folder| submodules::folder_of(folder, number));
            self.of_submodule(number)?.map(|inner| inner.discard(restored.as_deref())).transpose()?;
        }
        let git_dir = self.record().git_dir;
        if git_dir.exists() {
            let (repo, mut edits) = (Repo::open(&git_dir)?, Edits::default());
            let (name, prefix) = (Self::pin(&self.node.id), refs::prefix(&self.node.id));
            if let Some(pin) = repo.tip(&name)? {
                // Commits that only the host's reflog knew stay pinned, as all others do.
                restored.iter().for_each(|_| edits.set(format!("{prefix}{}{pin}", refs::KEPT), pin));
                edits.delete(name, pin);
            }
            for (name, id) in repo.refs_under(&prefix)?.into_iter().filter(|_| restored.is_none()) {
                edits.delete([prefix.as_bytes(), &name].concat(), id);
            }
            edits.apply(&repo, "undo")?;
        }
        erase(&self.folder)?;
        restored
            .iter()
            .flat_map(|folder| [RECORD, ADMIN].map(|name| folder.join(name)))
            .try_for_each(|path| erase(&path))
    }
}
