//! How a checkout's files differ from an index.
//!
//! A box may be writing while this reads, so the walk goes from descriptor to descriptor and
//! follows no symlink. It starts no program, and writes nothing.

mod content;
mod unchanged;

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use anyhow::Result;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::glob::pattern::Case;
use gix::index::entry::{Flags, Mode};
use gix::index::{Entry, State};
use rustix::fs::{AtFlags, FileType, OFlags, ResolveFlags, Stat};

pub use content::Reader;
pub use unchanged::UnchangedFolders;

use super::Repo;
use crate::store::files;

const MAX_DEPTH: usize = 200;
const MAX_IGNORE_BYTES: u64 = 8 << 20;

/// Paths from the top of the checkout, each list in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scan {
    pub changed: Vec<BString>,
    pub deleted: Vec<BString>,
    pub untracked: Vec<BString>,
    /// A folder stands for all that it holds, and ends in `/`.
    pub ignored: Vec<BString>,
    /// Repositories inside the checkout. Git run in one obeys the config that it finds there.
    pub nested: Vec<BString>,
    /// What could not be read, or has a name that git refuses.
    pub opaque: Vec<BString>,
}

impl Scan {
    /// Compares the folder `top` with `index`. Files in `also_tracked` are never ignored.
    pub fn of(
        repo: &Repo,
        top: BorrowedFd<'_>,
        index: &State,
        also_tracked: Option<&State>,
        unchanged: Option<&UnchangedFolders>,
    ) -> Result<Self> {
        let mut ignore = gix::ignore::Search::default();
        ignore.add_patterns_buffer(&repo.ignore_rules()?, "exclude", None, Default::default())?;
        let folds_case = repo.config().boolean("core.ignoreCase") == Some(true);
        let mut walk = Walk {
            index,
            also_tracked,
            unchanged,
            reader: Reader::new(repo, index),
            ignore,
            case: if folds_case { Case::Fold } else { Case::Sensitive },
            present: vec![false; index.entries().len()],
            scan: Self::default(),
        };
        walk.folder(
            files::open_beneath(top, Path::new(""), OFlags::DIRECTORY)?.as_fd(),
            b"".into(),
            false,
            0,
        )?;

        let Walk { present, mut scan, .. } = walk;
        let left_out = |entry: &Entry| entry.flags.contains(Flags::SKIP_WORKTREE);
        for (entry, _) in index.entries().iter().zip(present).filter(|(_, present)| !present) {
            let path = entry.path(index);
            if !left_out(entry)
                && !also_tracked.and_then(|other| other.entry_by_path(path)).is_some_and(left_out)
            {
                scan.deleted.push(path.to_owned());
            }
        }
        scan.deleted.dedup();
        for list in
            [&mut scan.changed, &mut scan.untracked, &mut scan.ignored, &mut scan.nested, &mut scan.opaque]
        {
            list.sort();
        }
        Ok(scan)
    }

    /// How many files a commit of everything would add, change or delete.
    pub fn edits(&self) -> usize {
        self.changed.len() + self.deleted.len() + self.untracked.len()
    }
}

struct Walk<'a> {
    index: &'a State,
    also_tracked: Option<&'a State>,
    unchanged: Option<&'a UnchangedFolders>,
    reader: Reader<'a>,
    /// The rules of the folders from the top down to the current one.
    ignore: gix::ignore::Search,
    case: Case,
    /// For each of the index's entries, whether it was found.
    present: Vec<bool>,
    scan: Scan,
}

impl Walk<'_> {
    /// `prefix` is empty or ends in `/`.
    fn folder(&mut self, dir: BorrowedFd<'_>, prefix: &BStr, ignored: bool, depth: usize) -> Result<()> {
        let known =
            self.unchanged.filter(|_| depth > 0).and_then(|folders| folders.listing(dir, self.index, prefix));
        let entries = match known {
            Some(entries) => entries,
            None => files::entries(dir)?
                .iter()
                .map(|entry| (entry.file_name().to_owned(), entry.file_type()))
                .collect(),
        };
        let has = |name: &CStr| entries.iter().any(|(other, _)| **other == *name);
        if depth > 0
            && (has(c".git") || has(c"HEAD") && (has(c"commondir") || has(c"objects") && has(c"refs")))
        {
            let tracked = self.tracks_under(prefix);
            if has(c".git") || !tracked {
                self.scan.nested.push(prefix.to_owned());
            }
            if !tracked {
                return Ok(());
            }
        }
        let outer_rules = self.ignore.patterns.len();
        // Git passes over a `.gitignore` that is not a plain file, too.
        if has(c".gitignore")
            && let Ok(rules) = files::read_untrusted(dir, ".gitignore".as_ref(), MAX_IGNORE_BYTES)
        {
            let source = prefix.to_path()?.join(".gitignore");
            self.ignore.add_patterns_buffer(&rules, source, Some("".as_ref()), Default::default())?;
        }
        let (mut path, within) =
            (prefix.to_owned(), self.index.prefixed_entries_range(prefix).unwrap_or_default());
        for entry in entries.iter().filter(|(name, _)| **name != *c".git") {
            path.truncate(prefix.len());
            path.extend(entry.0.to_bytes());
            let tracked = self.find(within.clone(), prefix.len(), entry.0.to_bytes());
            if self.entry(dir, entry, path.as_ref(), tracked, ignored, depth).is_err() {
                self.scan.opaque.push(path.clone());
                let under = self.index.prefixed_entries_range(format!("{path}/").as_bytes().into());
                self.present[under.unwrap_or_default()].fill(true);
            }
        }
        self.ignore.patterns.truncate(outer_rules);
        Ok(())
    }

    fn entry(
        &mut self,
        dir: BorrowedFd<'_>,
        (name, kind): &(CString, FileType),
        path: &BStr,
        tracked: Option<Range<usize>>,
        ignored: bool,
        depth: usize,
    ) -> Result<()> {
        let stat = || rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW);
        let kind = match *kind {
            FileType::Unknown => FileType::from_raw_mode(stat()?.st_mode),
            kind => kind,
        };
        match (kind, tracked) {
            (FileType::Directory, Some(range)) if self.index.entry(range.start).mode == Mode::COMMIT => {
                self.present[range].fill(true);
                if !files::entries(open_folder(dir, name)?)?.is_empty() {
                    self.scan.nested.push(as_folder(path));
                }
            }
            (FileType::Directory, _) => {
                let (prefix, ignored) = (as_folder(path), ignored || self.is_ignored(path, true));
                if ignored && !self.tracks_under(prefix.as_ref()) {
                    self.scan.ignored.push(prefix);
                } else {
                    anyhow::ensure!(depth < MAX_DEPTH);
                    check_name(name, kind)?;
                    self.folder(open_folder(dir, name)?.as_fd(), prefix.as_ref(), ignored, depth + 1)?;
                }
            }
            (FileType::RegularFile | FileType::Symlink, Some(range)) => {
                let tracked = self.index.entry(range.start);
                self.present[range].fill(true);
                if !self.is_unchanged(dir, name, &stat()?, path, tracked)? {
                    self.scan.changed.push(path.to_owned());
                }
            }
            (FileType::RegularFile | FileType::Symlink, None) => {
                let tracked = self.also_tracked.is_some_and(|other| other.entry_range(path).is_some());
                if !tracked && (ignored || self.is_ignored(path, false)) {
                    self.scan.ignored.push(path.to_owned());
                } else {
                    check_name(name, kind)?;
                    self.scan.untracked.push(path.to_owned());
                }
            }
            // Git keeps no sockets, pipes or devices.
            _ => {}
        }
        Ok(())
    }

    fn is_unchanged(
        &mut self,
        dir: BorrowedFd<'_>,
        name: &CStr,
        stat: &Stat,
        path: &BStr,
        tracked: &Entry,
    ) -> Result<bool> {
        if tracked.stage_raw() != 0 || tracked.flags.contains(Flags::INTENT_TO_ADD) {
            return Ok(false);
        }
        if is_untouched(stat, tracked, self.index) {
            return Ok(true);
        }
        let (mode, id) = self.reader.hash(dir, name.to_bytes().to_path()?, path)?;
        Ok(Some(mode.into()) == tracked.mode.to_tree_entry_mode() && id == tracked.id)
    }

    /// The entries for `name` among those `within` one folder, whose path takes `skip` bytes.
    fn find(&self, within: Range<usize>, skip: usize, name: &[u8]) -> Option<Range<usize>> {
        let (entries, rest) =
            (&self.index.entries()[within.clone()], |entry: &Entry| &entry.path(self.index)[skip..]);
        let first = entries.partition_point(|entry| rest(entry).as_bytes() < name);
        let stages = entries[first..].iter().take_while(|entry| rest(entry) == name).count();
        (stages > 0).then(|| within.start + first..within.start + first + stages)
    }

    fn is_ignored(&self, path: &BStr, is_folder: bool) -> bool {
        let found = self.ignore.pattern_matching_relative_path(path, Some(is_folder), self.case);
        found.is_some_and(|found| !found.pattern.is_negative())
    }

    fn tracks_under(&self, prefix: &BStr) -> bool {
        [Some(self.index), self.also_tracked]
            .into_iter()
            .flatten()
            .any(|index| index.prefixed_entries(prefix).is_some())
    }
}

/// Whether the file's inode is as it was when the index was written. Unlike the time of the last
/// write, the time of the last change is beyond a box's control.
///
/// Times are only compared for equality, since a clock can step back. One that equals the index's own
/// proves nothing: the file may have changed again within that tick.
pub(super) fn is_untouched(stat: &Stat, tracked: &Entry, index: &State) -> bool {
    let (known, written) = (&tracked.stat, index.timestamp());
    let changed = (stat.st_ctime as u32, stat.st_ctime_nsec as u32);
    changed == (known.ctime.secs, known.ctime.nsecs)
        && (stat.st_ino as u32, stat.st_size as u32) == (known.ino, known.size)
        && changed != (written.unix_seconds() as u32, written.nanoseconds())
}

fn open_folder(dir: BorrowedFd<'_>, name: &CStr) -> rustix::io::Result<std::os::fd::OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    rustix::fs::openat2(dir, name, flags, rustix::fs::Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

fn as_folder(path: &BStr) -> BString {
    [path.as_bytes(), b"/"].concat().into()
}

/// Fails on the other spellings of `.git`, and on a `.gitmodules` that is a symlink.
fn check_name(name: &CStr, kind: FileType) -> Result<()> {
    use gix::validate::path::component::{Mode, Options};
    let options = Options { protect_windows: false, protect_hfs: true, protect_ntfs: true };
    gix::validate::path::component(
        name.to_bytes().into(),
        (kind == FileType::Symlink).then_some(Mode::Symlink),
        options,
    )?;
    Ok(())
}
