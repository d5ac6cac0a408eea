//! The guard: whether a commit or a push brings in changes of a worktree that nobody has reviewed.

mod framework;
mod incoming;
pub mod install;
mod lfs;
mod status;
mod suspects;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};

pub use incoming::Update;
pub use status::LEFTHOOK_FILES;

use self::suspects::Suspects;
use super::{Context, UndoEntry};
use crate::recipe::{FILE_NAME, File, Layer, Report, Severity};
use crate::store::Node;
use crate::worktree::content::Change;
use crate::worktree::{Repo, Repos, Worktree};

#[derive(Default)]
pub struct Verdict {
    /// Each worktree whose unreviewed changes are coming in, and in which files.
    pub offences: Vec<(Node, Vec<BString>)>,
    /// The worktrees that are known to have unreviewed work.
    pub waiting: Vec<Node>,
    /// Those block the commit, because `dabs.guard` is `strict`.
    pub is_strict: bool,
    /// A staged `dabs.yaml` with errors.
    pub broken: Option<Report>,
}

impl Verdict {
    pub fn passes(&self) -> bool {
        self.offences.is_empty() && self.broken.is_none() && (!self.is_strict || self.waiting.is_empty())
    }
}

/// Judges what is staged in `index`, or else in the checkout's own.
pub fn commit(cx: &Context, index: Option<&Path>) -> Result<Verdict> {
    let Some(checkout) = &cx.checkout else { return Ok(Verdict::default()) };
    let repos = Repos::default();
    let repo = repos.open(&checkout.common_dir)?;
    let inside = cx.inside.as_ref().and_then(|node| Worktree::of(&cx.store, node));
    let git_dir = inside.as_ref().map_or(checkout.git_dir.clone(), Worktree::admin_dir);
    let changes = incoming::staged(&repo, &git_dir, index)?;

    let mut verdict = Verdict::default();
    for change in
        changes.iter().filter(|change| change.path.rsplit_str("/").next() == Some(FILE_NAME.as_bytes()))
    {
        let Some((_, id)) = change.new.filter(|(kind, _)| gix::objs::tree::EntryMode::from(*kind).is_blob())
        else {
            continue;
        };
        let file =
            File::decode(&cx.top().join(change.path.to_path()?), Layer::Project, &repo.find_blob(id)?.data);
        verdict.broken =
            verdict.broken.or(Some(file.report(file.own_diagnostics().cloned()))
                .filter(|report| report.has(Severity::Error)));
    }
    if inside.map(|worktree| worktree.is_on_branch()).transpose()? == Some(true) {
        return Ok(verdict);
    }

    let nodes = cx.store.nodes()?;
    let suspects = Suspects::gather(cx, &nodes, &repos, repo.clone())?;
    verdict.offences = suspects.offences(&changes)?;
    verdict.is_strict = is_strict(&repo)?;
    verdict.waiting = if verdict.is_strict { all_unreviewed(cx)? } else { suspects.waiting()? };
    Ok(verdict)
}

/// Judges the commits that `updates` would send to `remote`. With none given, the hook runs under the
/// pre-commit framework, and they are found out if there is unreviewed work to look for.
pub fn push(cx: &Context, remote: &str, updates: Option<Vec<Update>>) -> Result<Verdict> {
    let Some(checkout) = &cx.checkout else { return Ok(Verdict::default()) };
    let (repos, nodes) = (Repos::default(), cx.store.nodes()?);
    let repo = repos.open(&checkout.common_dir)?;
    let suspects = Suspects::gather(cx, &nodes, &repos, repo.clone())?;
    let Some(oldest) = suspects.nodes().min_by_key(|node| node.created) else {
        return Ok(Verdict::default());
    };

    let updates = match updates {
        Some(updates) => updates,
        None if !suspects.has_unreviewed() || install::Hooks::of(cx)?.sees_whole_push() => {
            return Ok(Verdict::default());
        }
        None => framework::updates(|local, theirs| Update::named(cx, remote, local.into(), theirs.into()))?,
    };

    // That is how teams review, unless it goes straight onto a base.
    let is_for_review = |update: &&Update| {
        let branch = update.remote_ref.strip_prefix("refs/heads/").unwrap_or_default();
        let is_base = suspects
            .nodes()
            .filter_map(Node::as_worktree)
            .any(|record| record.base.ends_with(&format!("/{branch}")));
        branch.starts_with("dabs/")
            || update.local_ref.starts_with("refs/heads/dabs/") && !is_base && update.remote.is_none()
    };
    let updates: Vec<_> = updates.iter().filter(|update| !is_for_review(update)).collect();
    let changes = incoming::pushed(
        &repo,
        remote,
        &updates,
        suspects.origin_of(oldest)?.filter(|id| repo.has_object(id)),
    )?;
    Ok(Verdict { offences: suspects.offences(&changes)?, ..Verdict::default() })
}

/// Whether `commit` has any file as a worktree wrote it, with no review since, and as that worktree's
/// base has never had it.
pub(super) fn has_unreviewed_files(cx: &Context, repo: &Repo, commit: ObjectId) -> Result<bool> {
    let (nodes, entries) = (cx.store.nodes()?, UndoEntry::list(&cx.store, &cx.project_id)?);
    let live = nodes.iter().filter_map(|node| Worktree::of(&cx.store, node));
    let live = live.filter(|worktree| worktree.record.git_dir == repo.common_dir());
    let live = live.map(|worktree| (worktree.record.base.clone(), worktree.ledger()));
    let removed =
        entries.iter().flat_map(|entry| &entry.rescues).map(|rescue| (rescue.record().base, rescue.ledger()));
    let tree = repo.tree_of(commit)?;
    for (base, ledger) in live.chain(removed) {
        let (Ok(ledger), base) = (ledger, repo.tip(&base)?.map(|tip| repo.tree_of(tip)).transpose()?) else {
            continue;
        };
        let mut at_first = BTreeMap::new();
        for Change { path, old, new } in ledger.unreviewed() {
            let is_put_back = at_first.entry(path).or_insert(old) == &new;
            if new.is_some()
                && !is_put_back
                && repo.version(tree, path.as_ref())? == *new
                && base.map(|base| repo.version(base, path.as_ref())).transpose()? != Some(*new)
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn is_strict(repo: &Repo) -> Result<bool> {
    match repo.config().string("dabs.guard") {
        Some(mode) if mode.eq_ignore_ascii_case(b"strict") => Ok(true),
        Some(mode) if !mode.is_empty() && mode != "default" => {
            anyhow::bail!("`dabs.guard` is `{mode}`, and can be `strict` or `default`")
        }
        _ => Ok(false),
    }
}

fn all_unreviewed(cx: &Context) -> Result<Vec<Node>> {
    let (mut all, unreadable) = super::status(cx, Repos::scratch)?;
    all.retain(super::Status::awaits_review);
    Ok(all.into_iter().map(|status| status.node).chain(unreadable).collect())
}
