//! The project's worktrees, removed ones too, as places that a change may have come from.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::{BStr, BString};

use crate::ops::{Context, UndoEntry};
use crate::store::Node;
use crate::worktree::content::{Body, Change};
use crate::worktree::review::Ledger;
use crate::worktree::{Depth, Repo, Repos, Worktree};

/// A shorter hunk, such as one import, is too likely to be the user's own.
const LEAST_LETTERS: usize = 20;
const MOST_HUNKS: usize = 50;

pub struct Suspects<'a> {
    /// It can read the objects of the rescues too.
    repo: Rc<Repo>,
    all: Vec<Suspect<'a>>,
}

struct Suspect<'a> {
    node: Node,
    ledger: Ledger,
    /// Unless it has been removed.
    live: Option<Worktree<'a>>,
    origin: Option<ObjectId>,
}

impl<'a> Suspects<'a> {
    pub fn gather(cx: &'a Context, nodes: &'a [Node], repos: &'a Repos, mut repo: Rc<Repo>) -> Result<Self> {
        let is_ours = |node: &Node| {
            node.as_worktree().is_some_and(|record| Some(&record.git_dir) == cx.project.git_dir.as_ref())
        };
        let mut all = Vec::new();
        for worktree in
            nodes.iter().filter(|node| is_ours(node)).filter_map(|node| repos.worktree(&cx.store, node))
        {
            // It is of another repository, which once had this path.
            if worktree.check_repository().is_err() {
                continue;
            }
            // Commits that cannot be imported cannot be merged either, and its files are still looked at.
            let _ = worktree.sync();
            let mut ledger = worktree.ledger()?;
            if !ledger.is_readable_in(&repo) {
                let _ = worktree.sync_to(Depth::Full);
                ledger = worktree.ledger()?;
                ledger.keep_what_is_in(&repo);
            }
            all.push(Suspect { node: worktree.node.clone(), ledger, origin: None, live: Some(worktree) });
        }
        // A copy of a repository has the branches of the original's worktrees too.
        let is_listed = |node: &&Node| {
            !is_ours(node) && repo.common_dir().join(format!("worktrees/{}.dabs", node.id)).exists()
        };
        for worktree in nodes.iter().filter(is_listed).filter_map(|node| Worktree::of(&cx.store, node)) {
            let Ok(mut ledger) = worktree.ledger() else { continue };
            ledger.keep_what_is_in(&repo);
            // From here, only its id leads to it.
            let node = Node { name: None, ..worktree.node.clone() };
            all.push(Suspect { node, ledger, origin: None, live: None });
        }
        let (live, mut folders) = (all.len(), Vec::new());
        for rescue in UndoEntry::list(&cx.store, &cx.project_id)?.into_iter().flat_map(|entry| entry.rescues)
        {
            let ledger = rescue.ledger()?;
            if !ledger.is_empty() && Some(&rescue.record().git_dir) == cx.project.git_dir.as_ref() {
                folders.extend(rescue.object_folders());
                all.push(Suspect { ledger, origin: rescue.origin()?, node: rescue.node, live: None });
            }
        }
        if !folders.is_empty() {
            repo = Repo::open(repo.common_dir())?.with_scratch_objects(&folders)?.into();
            all[live..].iter_mut().for_each(|suspect| suspect.ledger.keep_what_is_in(&repo));
        }
        Ok(Self { repo, all })
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.all.iter().map(|suspect| &suspect.node)
    }

    /// Whether any has commits or files that a review may not have shown.
    pub fn has_unreviewed(&self) -> bool {
        self.all.iter().any(|suspect| suspect.live.is_some() || suspect.ledger.unreviewed().next().is_some())
    }

    /// The commit that one of them was cut from.
    pub fn origin_of(&self, node: &Node) -> Result<Option<ObjectId>> {
        let Some(suspect) = self.all.iter().find(|suspect| suspect.node.id == node.id) else {
            return Ok(None);
        };
        suspect.live.as_ref().map_or(Ok(suspect.origin), Worktree::origin)
    }

    /// The worktrees with commits that no review has shown.
    pub fn waiting(&self) -> Result<Vec<Node>> {
        let mut waiting = Vec::new();
        for Suspect { node, ledger, .. } in self.all.iter().filter(|suspect| suspect.live.is_some()) {
            for Change { path, old, new } in ledger.unreviewed() {
                if !ledger.covers(&self.repo, path.as_ref(), &(*old).into(), &(*new).into())? {
                    waiting.push(node.clone());
                    break;
                }
            }
        }
        Ok(waiting)
    }

    pub fn offences(&self, incoming: &[Change]) -> Result<Vec<(Node, Vec<BString>)>> {
        let mut offences = Vec::new();
        for suspect in &self.all {
            let mut by_path: HashMap<&BStr, Vec<&Change>> = HashMap::new();
            suspect
                .ledger
                .unreviewed()
                .for_each(|change| by_path.entry(change.path.as_ref()).or_default().push(change));
            let fresh = self.fresh_blobs(suspect, incoming);

            let displaced = self.displaced(suspect, incoming)?;
            let mut paths = BTreeSet::new();
            for change in incoming {
                let path = change.path.as_ref();
                let committed =
                    by_path.get(path).into_iter().flatten().map(|made| (made.old.into(), made.new.into()));
                let uncommitted =
                    suspect.live.as_ref().map(|worktree| worktree.uncommitted_at(path)).transpose()?;
                let source = change
                    .new
                    .and_then(|(_, id)| Some((id, *fresh.get(&id)?)))
                    .filter(|(_, source)| *source != path);
                let mut is_theirs = source.is_some_and(|(id, _)| !self.says_nothing(id));
                for (old, new) in committed.chain(uncommitted.into_iter().flatten()) {
                    is_theirs = is_theirs || self.brings(change, path, &old, &new)?;
                }
                for Change { path, old, new } in &displaced {
                    is_theirs =
                        is_theirs || self.brings(change, path.as_ref(), &(*old).into(), &(*new).into())?;
                }
                paths.extend(is_theirs.then(|| change.path.clone()));
            }
            offences.extend((!paths.is_empty()).then(|| (suspect.node.clone(), paths.into_iter().collect())));
        }
        Ok(offences)
    }

    /// Content that is the suspect's wherever it is copied to, and where it is there. A file that
    /// either side has only moved is not.
    fn fresh_blobs<'s>(&self, suspect: &'s Suspect<'_>, incoming: &[Change]) -> BTreeMap<ObjectId, &'s BStr> {
        let made =
            suspect.ledger.unreviewed().filter_map(|change| Some((change.new?.1, change.path.as_ref())));
        let mut fresh: BTreeMap<_, _> = made.collect();
        let moved = suspect.ledger.unreviewed().filter(|change| change.new.is_none()).chain(incoming);
        for id in moved.filter_map(|change| Some(change.old?.1)).chain([self.repo.object_hash().empty_blob()])
        {
            fresh.remove(&id);
        }
        fresh
    }

    /// Such as `{}`, which anybody may write.
    fn says_nothing(&self, blob: ObjectId) -> bool {
        let is_short = self.repo.find_header(blob).is_ok_and(|header| header.size() < LEAST_LETTERS as u64);
        is_short
            && self.repo.find_blob(blob).is_ok_and(|blob| !blob.data.iter().any(u8::is_ascii_alphanumeric))
    }

    /// The suspect's edits to files that the user's side has deleted, and so may have renamed.
    fn displaced<'s>(&self, suspect: &'s Suspect<'_>, incoming: &[Change]) -> Result<Vec<&'s Change>> {
        let deleted: BTreeSet<_> =
            incoming.iter().filter(|change| change.new.is_none()).map(|change| &change.path).collect();
        let (tree, mut found) = (self.repo.head_tree_id_or_empty()?.detach(), Vec::new());
        // A file that the suspect made itself was never on the user's side.
        let made: BTreeSet<_> = suspect
            .ledger
            .unreviewed()
            .filter(|change| change.old.is_none())
            .map(|change| &change.path)
            .collect();
        for change in
            suspect.ledger.unreviewed().filter(|change| change.new.is_some() && !made.contains(&change.path))
        {
            if deleted.contains(&change.path) || self.repo.version(tree, change.path.as_ref())?.is_none() {
                found.push(change);
            }
        }
        Ok(found)
    }

    /// Whether `incoming` has some part of the change at `path` from `old` to `new` that no review has shown.
    fn brings(&self, incoming: &Change, path: &BStr, old: &Body, new: &Body) -> Result<bool> {
        let hunks = self.repo.hunks(old, new, incoming, LEAST_LETTERS, MOST_HUNKS)?;
        // Under another name, only what plainly shows is worth a merge.
        let parts = [(new.clone(), false)]
            .into_iter()
            .chain(hunks)
            .filter(|(_, shows)| *shows || incoming.path == path);
        'parts: for (part, _) in parts {
            if !self.repo.carries(incoming, old, &part)? {
                continue;
            }
            for Suspect { ledger, .. } in &self.all {
                if ledger.covers(&self.repo, path, old, &part)? {
                    continue 'parts;
                }
            }
            return Ok(true);
        }
        Ok(false)
    }
}
