//! Moving objects into and out of the repository, in packs.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::{Repo, git};
use crate::store::files;

/// Smaller packs are unpacked, as `git fetch` would.
const UNPACK_LIMIT: u32 = 100;

/// A pack in the repository that `git gc` leaves alone until this is dropped, by when refs must reach it.
#[must_use]
pub struct KeptPack(PathBuf);

impl Drop for KeptPack {
    fn drop(&mut self) {
        // If it stays, the pack only takes up room.
        let _ = std::fs::remove_file(&self.0);
    }
}

impl Repo {
    /// The commits that `tips` reach and `known` do not, newest first.
    pub fn commits_between(
        &self,
        tips: impl IntoIterator<Item = ObjectId>,
        known: impl IntoIterator<Item = ObjectId>,
    ) -> Result<Vec<ObjectId>> {
        self.rev_walk(tips).with_hidden(known).all()?.map(|commit| Ok(commit?.id)).collect()
    }

    /// Those of `commits` that no other one reaches, nor `known`. Fails on anything but a commit.
    pub(super) fn tips_among(
        &self,
        mut commits: BTreeSet<ObjectId>,
        known: Option<ObjectId>,
    ) -> Result<BTreeSet<ObjectId>> {
        commits.iter().try_for_each(|id| self.find_commit(*id).map(drop))?;
        let mut walked = BTreeSet::new();
        for commit in self.rev_walk(commits.clone()).with_hidden(known).all()? {
            let commit = commit?;
            walked.insert(commit.id);
            for parent in &commit.parent_ids {
                commits.remove(parent);
            }
        }
        Ok(&commits & &walked)
    }

    /// Whether the repository has every commit, tree and file that `tips` add to `known`.
    pub(super) fn has_all(&self, tips: impl IntoIterator<Item = ObjectId>, known: &[ObjectId]) -> bool {
        let has_its_files = |commit: &ObjectId| {
            self.changes_of(*commit)
                .is_ok_and(|changes| changes.iter().all(|change| self.has_version(change.new)))
        };
        self.commits_between(tips, known.to_vec()).is_ok_and(|commits| commits.iter().all(has_its_files))
    }

    /// A pack of what `tips` reach and `known` do not, in a nameless file in `folder`. It can read the
    /// object folders `borrowed` too.
    pub(super) fn pack_of(
        &self,
        tips: impl IntoIterator<Item = ObjectId>,
        known: impl IntoIterator<Item = ObjectId>,
        borrowed: &[&Path],
        folder: &Path,
    ) -> Result<File> {
        let mut pack = tempfile::tempfile_in(folder)?;
        let git = self.git(["pack-objects", "--revs", "--stdout", "--quiet", "--window=0"])?;
        git.objects_in(&self.objects_dir(), borrowed).feed_into(git::revisions(tips, known), &pack)?;
        pack.rewind()?;
        Ok(pack)
    }

    /// Packs the same into the object folder `folder`, and returns the pack's path.
    pub(super) fn pack_into(
        &self,
        folder: &Path,
        tips: impl IntoIterator<Item = ObjectId>,
        known: impl IntoIterator<Item = ObjectId>,
        borrowed: &[&Path],
    ) -> Result<PathBuf> {
        files::make_dirs(&folder.join("pack"))?;
        let git = self.git(["pack-objects", "--revs", "--quiet", "--window=0", "--delta-base-offset"])?;
        let git = git.objects_in(folder, &[&[&*self.objects_dir()], borrowed].concat());
        let name = git.arg(folder.join("pack/pack")).feed(git::revisions(tips, known))?;
        Ok(folder.join(format!("pack/pack-{}.pack", name.trim().as_bstr())))
    }

    /// Takes in a box's pack, which starts at the position of `pack`. Every object is checked, and so
    /// is every link between them.
    pub(super) fn unpack(&self, mut pack: File) -> Result<()> {
        let (start, mut header) = (pack.stream_position()?, [0; 12]);
        pack.read_exact(&mut header).context("git sent no pack")?;
        pack.seek(SeekFrom::Start(start))?;
        let [.., a, b, c, d] = header;
        let arguments = match u32::from_be_bytes([a, b, c, d]) {
            0 => return Ok(()),
            1..UNPACK_LIMIT => ["unpack-objects", "--strict", "-q"],
            _ => ["index-pack", "--strict", "--stdin"],
        };
        self.git(arguments)?.connect(pack, Stdio::null()).map(drop)
    }

    /// Copies in what `tips` reach from the object folders `from`, leaving out what the user's branches have.
    pub(super) fn bring_back(&self, tips: Vec<ObjectId>, from: &[&Path], spool: &Path) -> Result<KeptPack> {
        let mut branches = self.refs_under("refs/heads/")?;
        branches.retain(|(name, id)| !name.starts_with(b"dabs/") && self.has_object(id));
        let pack = self.pack_of(tips, branches.into_iter().map(|(_, id)| id), from, spool)?;
        // They were in the repository before, and old commits may break the rules of `--strict`.
        let said = self.git(["index-pack", "--stdin", "--keep=git dabs"])?.connect(pack, Stdio::piped())?;
        let name = said.fields().last().context("git named no pack")?.as_bstr();
        Ok(KeptPack(self.objects_dir().join(format!("pack/pack-{name}.keep"))))
    }

    /// Deletes the loose objects that a power cut has left empty. Git would never write them again.
    pub(super) fn delete_empty_objects(&self) -> Result<()> {
        let is_hex = |name: Option<&std::ffi::OsStr>| {
            name.is_some_and(|name| name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit))
        };
        for path in files::glob(&self.objects_dir(), "*/*") {
            let is_object = is_hex(path.file_name()) && is_hex(path.parent().and_then(Path::file_name));
            if is_object && path.metadata().is_ok_and(|found| found.len() == 0) {
                files::if_present(std::fs::remove_file(path))?;
            }
        }
        Ok(())
    }
}
