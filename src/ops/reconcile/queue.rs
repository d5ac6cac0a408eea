//! The worktrees that land on one base: their order, and what each merges to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};

use super::candidate::Offer;
use super::{Item, Options, Outcome};
use crate::ops::Context;
use crate::recipe::{FILE_NAME, File, Layer, Registry, Strategy};
use crate::worktree::{Base, Repo, UsersCheckout};

pub struct Queue {
    pub git_dir: PathBuf,
    pub base: Base,
    pub strategy: Strategy,
    /// A shell line.
    pub check: Option<String>,
    /// The recipes as the base has them. Nothing from a worktree has a say in its own check.
    pub(super) registry: Registry,
    pub items: Vec<Item>,
    /// Where the base is, once it has moved.
    pub moved_to: Option<ObjectId>,
}

impl Queue {
    pub(super) fn new(cx: &Context, options: &Options, repo: &Repo, first: Item) -> Result<Self> {
        let Offer { git_dir, base, .. } = first.offer.as_ref().context("it offers nothing")?;
        let mut registry = Registry::of_user(&cx.store)?;
        for folder in cx.folder.strip_prefix(cx.top()).unwrap_or(Path::new("")).ancestors() {
            let path = folder.join(FILE_NAME);
            if let Some((_, id)) =
                repo.version(repo.tree_of(base.tip)?, path.as_os_str().as_encoded_bytes().into())?
            {
                registry = registry.with(File::decode(
                    &cx.top().join(path),
                    Layer::Project,
                    &repo.find_blob(id)?.data,
                ));
                break;
            }
        }
        // A check that cannot be read must not be skipped.
        if options.check.is_none() {
            registry.check_readable()?;
            if let Some(file) = registry.files.iter().find(|file| !file.reconcile.diagnostics.is_empty()) {
                bail!(file.report(file.reconcile.diagnostics.clone()));
            }
        }
        let settings = || registry.files.iter().rev().map(|file| &file.reconcile);
        Ok(Self {
            git_dir: git_dir.clone(),
            base: base.clone(),
            strategy: options
                .strategy
                .or(settings().find_map(|settings| settings.strategy))
                .unwrap_or_default(),
            check: options.check.clone().or(settings().find_map(|settings| settings.check.clone())),
            registry,
            items: vec![first],
            moved_to: None,
        })
    }

    /// Puts those with the fewest conflicts first, and finds what stops the ones that cannot land.
    pub(super) fn arrange(&mut self, repo: &Repo) -> Result<()> {
        let start = repo.tree_of(self.base.tip)?;
        let mut clashes = vec![Vec::new(); self.items.len()];
        for (first, a) in self.offers() {
            let mut alone = None;
            for (second, b) in self.offers().skip(first + 1).filter(|(_, b)| !overlap(a, b).is_empty()) {
                let alone = match &alone {
                    Some(alone) => alone,
                    None => alone.insert(a.merge(repo, start)?),
                };
                if let Ok(tree) = alone
                    && b.merge(repo, *tree)?.is_err()
                    && b.merge(repo, start)?.is_ok()
                {
                    clashes[first].push(self.items[second].node.id.clone());
                    clashes[second].push(self.items[first].node.id.clone());
                }
            }
        }
        let mut ranked: Vec<_> = clashes.into_iter().zip(self.items.drain(..)).collect();
        ranked.sort_by_key(|(clashes, _)| clashes.len());
        self.items = ranked.into_iter().map(|(_, item)| item).collect();

        let (checkouts, mut tree) = (UsersCheckout::all_on(repo, &self.base.name)?, start);
        for index in 0..self.items.len() {
            let Some(merged) = self.step(repo, index, tree)? else { continue };
            match checkouts.obstacle(&repo.changes(start, merged)?)? {
                Some(obstacle) => {
                    self.items[index].stop(Outcome::Blocked, obstacle.why);
                    self.items[index].paths = obstacle.paths;
                }
                None => tree = merged,
            }
        }
        Ok(())
    }

    /// What `tree`, which has the items before this one, comes to with it. On a conflict it is marked.
    pub(super) fn step(&mut self, repo: &Repo, index: usize, tree: ObjectId) -> Result<Option<ObjectId>> {
        let (before, rest) = self.items.split_at_mut(index);
        let (item, base) = (&mut rest[0], self.base.short_name());
        let Some(offer) = item.offer.as_ref().filter(|_| item.outcome == Outcome::Landed) else {
            return Ok(None);
        };
        let paths = match offer.merge(repo, tree)? {
            Ok(merged) => return Ok(Some(merged)),
            Err(paths) => paths,
        };
        if let Err(paths) = offer.merge(repo, repo.tree_of(self.base.tip)?)? {
            item.paths = paths;
            item.stop(Outcome::Conflict, format!("it conflicts with {base}"));
            return Ok(None);
        }
        let landed = || before.iter().filter(|other| other.outcome == Outcome::Landed);
        let is_there = |other: &&Item| {
            other
                .offer
                .iter()
                .flat_map(|other| overlap(offer, other))
                .any(|path| paths.iter().any(|at| nested(at, &path)))
        };
        let with: Vec<_> = if landed().any(|other| is_there(&other)) {
            landed().filter(is_there).collect()
        } else {
            landed().collect()
        };
        let names: Vec<_> = with.iter().map(|other| other.node.handle()).collect();
        item.stop(Outcome::Conflict, format!("it conflicts with {}", crate::text::some_of(&names)));
        (item.paths, item.with) = (paths, with.into_iter().map(|other| other.node.clone()).collect());
        Ok(None)
    }

    fn offers(&self) -> impl Iterator<Item = (usize, &Offer)> {
        self.items.iter().filter_map(|item| item.offer.as_ref()).enumerate()
    }
}

impl Offer {
    pub(super) fn merge(&self, repo: &Repo, onto: ObjectId) -> Result<crate::worktree::content::Merge> {
        repo.merge(self.ancestor, onto, self.snapshot)
    }
}

/// The paths that both change, counting a file where the other has a folder.
fn overlap(a: &Offer, b: &Offer) -> BTreeSet<BString> {
    let touches = |offer: &Offer, path: &[u8]| {
        offer.changes.binary_search_by(|change| change.path.as_bytes().cmp(path)).is_ok()
    };
    let shared = |one: &Offer, other: &Offer| -> Vec<BString> {
        let paths = one.changes.iter().map(|change| change.path.as_bytes());
        let with_folders =
            paths.flat_map(|path| path.find_iter("/").map(move |slash| &path[..slash]).chain([path]));
        with_folders.filter(|path| touches(other, path)).map(BString::from).collect()
    };
    shared(a, b).into_iter().chain(shared(b, a)).collect()
}

/// Whether the two paths are the same, or one lies in the other.
fn nested(a: &BString, b: &BString) -> bool {
    let (a, b) = (a.to_path_lossy(), b.to_path_lossy());
    a.starts_with(&b) || b.starts_with(&a)
}
