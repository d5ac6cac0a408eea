//! The checkout's files as they are now, and as a tree. No index is touched for either.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::index::State as Index;
use gix::objs::tree::EntryKind;
use rustix::fs::OFlags;

use super::content::{Body, Version};
use super::scan::{Reader, Scan, UnchangedFolders};
use super::state::Purpose;
use super::{Worktree, git};
use crate::store::files;

const MAX_COMPARED_BYTES: u64 = 128 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Files {
    /// Against the index on the host.
    pub scan: Scan,
    /// An index, the host's or the box's, holds something that `head` does not.
    pub staged: bool,
    /// The host's index has, which no tree can hold.
    pub has_conflicts: bool,
    /// What the host's index has in place of `head`'s files.
    staged_on_host: BTreeMap<BString, Version>,
    /// The submodules that have gone on, each with its commit. The scan counts them as changed.
    advanced: BTreeMap<BString, ObjectId>,
    pub head: Option<ObjectId>,
}

impl Files {
    pub fn is_committed(&self) -> bool {
        !self.staged && self.scan.edits() == 0
    }
}

impl Worktree<'_> {
    /// The commit that the checkout is at on the host.
    pub(super) fn head(&self) -> Result<Option<ObjectId>> {
        self.repo()?.head_of(&self.admin_dir())
    }

    /// The commit that a snapshot would have for the submodule at `path`.
    pub(super) fn link_at(&self, files: &Files, path: &BStr) -> Result<Option<ObjectId>> {
        let (repo, Some(head)) = (self.repo()?, files.head) else { return Ok(None) };
        let committed = repo.version(repo.tree_of(head)?, path)?;
        Ok(files.advanced.get(path).copied().or(files
            .staged_on_host
            .get(path)
            .unwrap_or(&committed)
            .map(|(_, id)| id)))
    }

    /// One file as it was committed and as it is now, if those differ. This takes no scan, and does not
    /// ask whether git would convert line endings: a file with CRLF is given both ways.
    pub fn uncommitted_at(&self, path: &BStr) -> Result<Vec<(Body, Body)>> {
        let (repo, Some(head)) = (self.repo()?, self.head()?) else { return Ok(Vec::new()) };
        let (old, now) = (Body::from(repo.version(repo.tree_of(head)?, path)?), self.bodies_at(path)?);
        let differs = now.iter().all(|new| new.version != old.version);
        Ok(now.into_iter().filter(|_| differs).map(|new| (old.clone(), new)).collect())
    }

    /// None, if it cannot be told.
    fn bodies_at(&self, path: &BStr) -> Result<Vec<Body>> {
        let (repo, name, Ok(checkout)) = (self.repo()?, path.to_path()?, self.checkout().open()) else {
            return Ok(Vec::new());
        };
        let Ok(found) =
            files::open_beneath(&checkout, name, OFlags::PATH | OFlags::NOFOLLOW).map(std::fs::File::from)
        else {
            let is_sparse = self.admin_dir().join("info/sparse-checkout").exists();
            return Ok((!is_sparse).then(|| None.into()).into_iter().collect());
        };
        let metadata = found.metadata()?;
        if metadata.is_symlink() {
            return Ok(vec![Body::of_bytes(
                repo,
                EntryKind::Link,
                rustix::fs::readlinkat(&found, "", Vec::new())?.into_bytes(),
            )?]);
        }
        if metadata.is_dir() && !self.record.submodules.is_empty() {
            let advanced = self.advanced_submodules(&*repo.index_in(&self.admin_dir())?)?.into_iter();
            return Ok(advanced
                .filter(|(at, _)| at == path)
                .map(|(_, id)| Some((EntryKind::Commit, id)).into())
                .collect());
        }
        let pointer = self.lfs_pointer_at(path)?.map(|pointer| pointer.to_string().into_bytes());
        let bytes = pointer.or_else(|| files::read_untrusted(&checkout, name, MAX_COMPARED_BYTES).ok());
        let converted = bytes
            .as_ref()
            .filter(|bytes| !bytes.contains(&0) && bytes.contains_str("\r\n"))
            .map(|text| text.replace("\r\n", "\n"));
        let kind = if metadata.mode() & 0o100 != 0 { EntryKind::BlobExecutable } else { EntryKind::Blob };
        bytes.into_iter().chain(converted).map(|bytes| Body::of_bytes(repo, kind, bytes)).collect()
    }

    pub(super) fn files(&self, purpose: Purpose) -> Result<Files> {
        self.check_checkout_is_in_place()?;
        self.check_other_branch_exists()?;
        let (repo, checkout) = (self.repo()?, self.checkout().open().context("cannot open the checkout")?);
        // A sync moves the index and then the branch, and must not be seen half way.
        let lock = self.lock()?;
        let (index, head) =
            (repo.index_in(&self.admin_dir())?, self.head()?.context("the checkout's branch is gone")?);
        drop(lock);
        let in_box = self.private_index()?;

        let committed = repo.tree_of(head)?;
        let staged_on_host = match repo.index_holds(&index, committed)? {
            true => BTreeMap::new(),
            false => differences(&repo.index_from_tree(&committed)?.into(), &index),
        };

        let unchanged = (purpose == Purpose::Show).then(|| UnchangedFolders::load(&self.folders_note()));
        let mut scan = Scan::of(repo, checkout.as_fd(), &index, in_box.as_ref(), unchanged.as_ref())?;
        scan.nested.extend(self.worktrees_in_box(checkout.as_fd())?);
        scan.nested.sort();
        scan.nested.dedup();
        scan.nested.retain(|path| {
            self.present_submodules().all(|known| path.strip_suffix(b"/") != Some(known.path_in_outer()))
        });
        let advanced: BTreeMap<_, _> = self.advanced_submodules(&index)?.into_iter().collect();
        scan.changed.extend(advanced.keys().cloned());
        let mount_points = self.store.mount_points(&self.node.project);
        scan.untracked.retain(|path| {
            let path = path.to_path_lossy();
            !mount_points.contains(&self.checkout().path().join(&path))
                || files::read_untrusted(&checkout, &path, 0).is_err()
        });

        let staged =
            !staged_on_host.is_empty() || in_box.is_some_and(|in_box| !git::same_entries(&index, &in_box));
        let has_conflicts = index.entries().iter().any(|entry| entry.stage_raw() != 0);
        Ok(Files { scan, staged, has_conflicts, staged_on_host, advanced, head: Some(head) })
    }

    /// The tree of what the host's index holds.
    pub(super) fn staged_tree(&self, files: &Files) -> Result<ObjectId> {
        let repo = self.repo()?;
        let head = repo.tree_of(files.head.context("the checkout cannot be read")?)?;
        repo.edit(head, files.staged_on_host.iter().map(|(path, version)| (path, *version)))
    }

    /// The tree of the tracked files and the unignored ones.
    pub fn snapshot(&self, files: &Files) -> Result<ObjectId> {
        let (repo, scan, staged) = (self.repo()?, &files.scan, self.staged_tree(files)?);
        if scan.edits() == 0 {
            return Ok(staged);
        }
        let written =
            scan.changed.iter().chain(&scan.untracked).filter(|path| !files.advanced.contains_key(*path));
        let (rules, rest): (Vec<_>, Vec<_>) = written.partition(|path| path.ends_with(b".gitattributes"));
        let mut edits: Vec<_> = scan.deleted.iter().map(|path| (path, None)).collect();
        edits.extend(files.advanced.iter().map(|(path, id)| (path, Some((EntryKind::Commit, *id)))));
        let mut index = repo.index_in(&self.admin_dir())?;
        if !rules.is_empty() {
            // As with `git add`, attributes count before they are committed.
            edits.extend(self.store_files(&index, rules)?);
            index = repo.index_from_tree(&repo.edit(staged, edits.clone())?)?;
        }
        edits.extend(self.store_files(&index, rest)?);
        repo.edit(staged, edits)
    }

    fn store_files<'p>(&self, index: &Index, paths: Vec<&'p BString>) -> Result<Vec<(&'p BString, Version)>> {
        let (checkout, mut reader) = (self.checkout().open()?, Reader::new(self.repo()?, index));
        let is_missing = |error: &anyhow::Error| {
            error.downcast_ref::<std::io::Error>().is_some_and(|e| e.kind() == std::io::ErrorKind::NotFound)
        };
        let store = |path: &'p BString| match reader.store(checkout.as_fd(), path.to_path()?, path.as_ref()) {
            // A box is at work, and has deleted it since the scan.
            Err(error) if is_missing(&error) => Ok((path, None)),
            stored => Ok((path, Some(stored.with_context(|| format!("cannot read {path}"))?))),
        };
        paths.into_iter().map(store).collect()
    }
}

/// What `new` has in place of `old`'s entries. Of a conflict's entries, the last counts.
fn differences(old: &Index, new: &Index) -> BTreeMap<BString, Version> {
    let listed = |index: &Index| -> BTreeMap<BString, Version> {
        let version =
            |entry: &gix::index::Entry| entry.mode.to_tree_entry_mode().map(|mode| (mode.kind(), entry.id));
        let real = index
            .entries()
            .iter()
            .filter(|entry| !entry.flags.contains(gix::index::entry::Flags::INTENT_TO_ADD));
        real.map(|entry| (entry.path(index).to_owned(), version(entry))).collect()
    };
    let (mut old, mut new) = (listed(old), listed(new));
    new.retain(|path, version| old.remove(path) != Some(*version));
    new.extend(old.into_keys().map(|path| (path, None)));
    new
}
