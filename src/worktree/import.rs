//! Bringing a box's commits into the repository.
//!
//! Git in a helper box lists the private git dir and packs it. The host takes that as it would a
//! stranger's push: every object is hashed and checked, and so is every link between them.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use anyhow::{Result, bail, ensure};
use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::git::Edits;
use super::reflog::Reflog;
use super::refs::{self, Refs};
use super::{Worktree, git};
use crate::store::files;

const MAX_LISTING_BYTES: u64 = 8 << 20;

/// What the helper box says of the private git dir.
#[derive(Default)]
struct Listing {
    head: Option<ObjectId>,
    merging: Option<ObjectId>,
    /// By the names that they get in the repository.
    refs: Refs,
    log: Reflog,
}

pub struct Imported {
    /// The box's `HEAD`, and the commit that it is merging.
    pub head: Option<ObjectId>,
    pub merging: Option<ObjectId>,
    /// Why its other refs could not be brought along.
    pub left_out: Option<anyhow::Error>,
}

impl Worktree<'_> {
    /// Copies and pins the box's commits.
    pub(super) fn import(&self, synced: ObjectId) -> Result<Imported> {
        let known = self.own_refs()?;
        let have: BTreeSet<_> =
            known.values().copied().chain([synced]).chain(self.repo()?.tip(&self.record.base)?).collect();
        // One broken commit, dropped since or on a side branch, must not hold back all the others.
        let (listing, left_out) = match self
            .fetch(&have, &[], "all")
            .or_else(|_| self.fetch(&have, &[], "refs"))
        {
            Ok(listing) => (listing, None),
            Err(error) => (Listing { refs: known.clone(), ..self.fetch(&have, &[], "head")? }, Some(error)),
        };
        let own =
            listing.refs.iter().filter(|(name, _)| !name.starts_with_str(refs::STASH)).map(|(_, id)| *id);
        let (repo, shown) = (self.repo()?, self.base_in_box()?);
        let theirs = have.iter().copied().chain(repo.has_object(shown).then_some(shown));
        let new = repo.commits_between(own.chain(listing.head).chain(listing.log.commits()), theirs)?;
        self.note_written(new.into_iter().rev())?;
        self.pin(&known, &listing)?;
        self.import_lfs()?;
        let merging = listing.merging.filter(|id| repo.find_commit(*id).is_ok());
        Ok(Imported { head: listing.head, merging, left_out })
    }

    /// Copies all of the box's objects again but for what `have` reaches, and `wanted` if it has those.
    pub(super) fn fetch_again(&self, have: &BTreeSet<ObjectId>, wanted: &[ObjectId]) -> Result<()> {
        self.fetch(have, wanted, "all").or_else(|_| self.fetch(have, wanted, "head")).map(drop)
    }

    /// Copies the commits of the box's `HEAD`, and returns that.
    pub(super) fn fetch_head(&self, have: ObjectId) -> Result<Option<ObjectId>> {
        let have = [have].into_iter().chain(self.origin()?).collect();
        Ok(self.fetch(&have, &[], "head")?.head)
    }

    fn fetch(&self, have: &BTreeSet<ObjectId>, wanted: &[ObjectId], how_much: &str) -> Result<Listing> {
        let revisions = git::revisions(wanted.to_vec(), have.clone());
        let mut spool = tempfile::tempfile_in(&self.dir)?;
        let arguments = [how_much, &self.base_in_box()?.to_string()];
        let stdin = files::in_memory(revisions.as_bytes())?;
        self.read_private_dir(include_str!("import.sh"), &arguments, stdin, spool.try_clone()?)?;

        spool.rewind()?;
        let mut reader = BufReader::new(&spool);
        let listing = Listing::read((&mut reader).take(MAX_LISTING_BYTES))?;
        let start = reader.stream_position()?;
        spool.seek(SeekFrom::Start(start))?;
        self.repo()?.unpack(spool).map(|()| listing)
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
        let tips = repo.tips_among(seen.collect(), known.get(refs::ORIGIN.as_bytes()).copied())?;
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
            let replaceable = ![refs::ORIGIN, refs::DETACHED, refs::HOST, refs::FORKS, refs::KEPT]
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
                Some(b"merging") => listing.merging = Some(id),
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
