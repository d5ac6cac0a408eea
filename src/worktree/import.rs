//! Bringing a box's commits into the repository.
//!
//! Git in a helper box lists the private git dir and packs it. The host takes that as it would a
//! stranger's push: every object is hashed and checked, and so is every link between them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::git::Edits;
use super::reflog::Reflog;
use super::refs::{self, Refs};
use super::{Repo, Worktree, git};
use crate::sandbox::Access;
use crate::store::files;

const MAX_LISTING_BYTES: u64 = 8 << 20;

/// Smaller packs are unpacked, as `git fetch` would.
const UNPACK_LIMIT: u32 = 100;

/// What the helper box says of the private git dir.
#[derive(Default)]
struct Listing {
    head: Option<ObjectId>,
    /// By the names that they get in the repository.
    refs: Refs,
    log: Reflog,
}

impl Worktree<'_> {
    /// Copies and pins the box's commits. Returns its `HEAD`, and why other refs were left out.
    pub(super) fn import(&self, synced: ObjectId) -> Result<(Option<ObjectId>, Result<()>)> {
        let known = self.own_refs()?;
        let have: BTreeSet<_> =
            known.values().copied().chain([synced]).chain(self.repo()?.tip(&self.record.base)?).collect();
        // One broken commit, dropped since or on a side branch, must not hold back all the others.
        let (listing, rest) = match self.fetch(&have, "all").or_else(|_| self.fetch(&have, "refs")) {
            Ok(listing) => (listing, Ok(())),
            Err(error) => (Listing { refs: known.clone(), ..self.fetch(&have, "head")? }, Err(error)),
        };
        let own =
            listing.refs.iter().filter(|(name, _)| !name.starts_with_str(refs::STASH)).map(|(_, id)| *id);
        let (repo, shown) = (self.repo()?, self.base_in_box()?);
        let theirs = have.iter().copied().chain(repo.has_object(shown).then_some(shown));
        let new =
            repo.rev_walk(own.chain(listing.head).chain(listing.log.commits())).with_hidden(theirs).all()?;
        self.note_written(new.map(|commit| Ok(commit?.id)).collect::<Result<Vec<_>>>()?.into_iter().rev())?;
        self.pin(&known, &listing)?;
        self.import_lfs()?;
        Ok((listing.head, rest))
    }

    fn fetch(&self, have: &BTreeSet<ObjectId>, how_much: &str) -> Result<Listing> {
        let have: String = have.iter().map(|id| format!("^{id}\n")).collect();
        let mut spool = tempfile::tempfile_in(&self.dir)?;
        let (stdin, stdout) = (files::in_memory(have.as_bytes())?, spool.try_clone()?.into());
        self.helper(
            include_str!("import.sh"),
            &[how_much, &self.base_in_box()?.to_string()],
            Access::ReadOnly,
            stdin,
            stdout,
        )?;

        spool.rewind()?;
        let mut reader = BufReader::new(&spool);
        let listing = Listing::read((&mut reader).take(MAX_LISTING_BYTES))?;
        let start = reader.stream_position()?;
        let mut header = [0; 12];
        reader.read_exact(&mut header).context("git sent no pack")?;
        spool.seek(SeekFrom::Start(start))?;
        let [.., a, b, c, d] = header;
        unpack(self.repo()?, spool, u32::from_be_bytes([a, b, c, d]))?;
        Ok(listing)
    }

    fn pin(&self, known: &Refs, listing: &Listing) -> Result<()> {
        let repo = self.repo()?;
        let mut wanted = listing.refs.clone();
        let is_branch = |name: &[u8]| listing.refs.contains_key(&[refs::HEADS.as_bytes(), name].concat()[..]);
        wanted.extend(
            listing
                .log
                .left_behind(is_branch)
                .into_iter()
                .map(|id| (format!("{}{id}", refs::DETACHED).into(), id)),
        );
        let seen =
            known.values().chain(wanted.values()).copied().chain(listing.head).chain(listing.log.commits());
        let tips = tips(repo, seen.collect(), known.get(refs::ORIGIN.as_bytes()).copied())?;
        let tips: Refs = tips.into_iter().map(|id| (format!("{}{id}", refs::TIPS).into(), id)).collect();

        // Tips come first, so nothing is ever unreachable. Deletions come next, to make room for a
        // branch `a/b` where `a` was.
        let mut edits = Edits::default();
        let set = |edits: &mut Edits, refs: &Refs| {
            let changed = refs.iter().filter(|(name, id)| known.get(*name) != Some(id));
            changed.for_each(|(name, id)| edits.set(self.own_ref(name), *id));
            edits.end_step();
        };
        set(&mut edits, &tips);
        for (name, id) in known {
            let replaceable = ![refs::ORIGIN, refs::DETACHED, refs::HOST, refs::KEPT]
                .iter()
                .any(|kind| name.starts_with_str(kind));
            if replaceable && !wanted.contains_key(name) && !tips.contains_key(name) {
                edits.delete(self.own_ref(name), *id);
            }
        }
        edits.end_step();
        set(&mut edits, &wanted);
        edits.apply(repo, "import")
    }
}

fn unpack(repo: &Repo, pack: File, objects: u32) -> Result<()> {
    let arguments = match objects {
        0 => return Ok(()),
        1..UNPACK_LIMIT => ["unpack-objects", "--strict", "-q"],
        _ => ["index-pack", "--strict", "--stdin"],
    };
    repo.git(arguments)?.connect(pack, Stdio::null()).map(drop)
}

/// Those of `commits` that no other one reaches, nor `origin`. Fails on anything but a commit.
fn tips(
    repo: &Repo,
    mut commits: BTreeSet<ObjectId>,
    origin: Option<ObjectId>,
) -> Result<BTreeSet<ObjectId>> {
    commits.iter().try_for_each(|id| repo.find_commit(*id).map(drop))?;
    let mut walked = BTreeSet::new();
    for commit in repo.rev_walk(commits.clone()).with_hidden(origin).all()? {
        let commit = commit?;
        walked.insert(commit.id);
        for parent in &commit.parent_ids {
            commits.remove(parent);
        }
    }
    Ok(&commits & &walked)
}

impl Listing {
    fn read(reader: impl BufRead) -> Result<Self> {
        let mut listing = Self::default();
        for line in reader.split(b'\n') {
            let line = line?;
            if line.is_empty() {
                listing.log.0.reverse();
                return Ok(listing);
            }
            let mut words = line.splitn_str(3, " ");
            let (kind, id) = (words.next(), git::parse_id(words.next().unwrap_or_default())?);
            let rest = words.next().unwrap_or_default();
            match kind {
                Some(b"head") => listing.head = Some(id),
                Some(b"log") => listing.log.0.push((id, rest.into())),
                Some(b"stash") => listing.refs.extend([(format!("{}{id}", refs::STASH).into(), id)]),
                Some(b"ref")
                    if [refs::HEADS, refs::TAGS, refs::WORKTREES]
                        .iter()
                        .any(|kind| rest.starts_with_str(kind)) =>
                {
                    ensure!(gix::validate::reference::name(rest.as_bstr()).is_ok(), "a ref has a bad name");
                    listing.refs.insert(rest.into(), id);
                }
                _ => bail!("git listed something unexpected"),
            }
        }
        bail!("the box has too many refs")
    }
}
