//! The changes that a commit or a push is about to bring.

use std::path::Path;

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::ByteSlice;

use crate::worktree::content::{Change, parse_version};
use crate::worktree::{Repo, git};

/// One ref in a push.
pub struct Update {
    pub local_ref: String,
    /// `None` deletes the remote's.
    pub local: Option<ObjectId>,
    pub remote_ref: String,
    /// `None` if the remote has no such ref yet.
    pub remote: Option<ObjectId>,
}

impl Update {
    /// From the refs' names alone, with the remote's commit as it was last fetched.
    pub(super) fn named(
        cx: &crate::ops::Context,
        remote: &str,
        local_ref: String,
        remote_ref: String,
    ) -> Result<Self> {
        let repo = Repo::open(&cx.checkout.as_ref().context("this is not a git repository")?.git_dir)?;
        let tracking =
            remote_ref.strip_prefix("refs/heads/").map(|branch| format!("refs/remotes/{remote}/{branch}"));
        let remote = tracking.and_then(|name| repo.tip(&name).ok()?);
        Ok(Self { local: Some(repo.rev_parse_single(&*local_ref)?.detach()), local_ref, remote_ref, remote })
    }

    /// A line as git gives it to `pre-push`.
    pub fn parse(line: &str) -> Result<Self> {
        // The first field is whatever the user typed, spaces and all.
        let mut fields = line.rsplitn(4, ' ');
        let mut next = || fields.next().with_context(|| format!("`{line}` is not what git tells pre-push"));
        let id = |hex: &str| hex.bytes().any(|digit| digit != b'0').then(|| git::parse_id(hex)).transpose();
        Ok(Self {
            remote: id(next()?)?,
            remote_ref: next()?.into(),
            local: id(next()?)?,
            local_ref: next()?.into(),
        })
    }
}

/// From the `HEAD` of the checkout with this git dir to an index, which is only read.
pub fn staged(repo: &Repo, git_dir: &Path, index: Option<&Path>) -> Result<Vec<Change>> {
    let head = repo.head_of(git_dir)?.unwrap_or(repo.object_hash().empty_tree());
    let git = repo.git([
        "diff-index",
        "--cached",
        "--raw",
        "--no-abbrev",
        "--ita-invisible-in-index",
        "-z",
        &head.to_string(),
        "--",
    ])?;
    let listed = git.env("GIT_INDEX_FILE", index.unwrap_or(&git_dir.join("index"))).run()?;
    let fields: Vec<_> = listed.split_str("\0").collect();
    let change = |pair: &[&[u8]]| {
        let words: Vec<_> = pair[0].to_str()?.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old, new, _] = words[..] else {
            anyhow::bail!("git listed something unexpected")
        };
        Ok(Change {
            path: pair[1].into(),
            old: parse_version(old_mode, old)?,
            new: parse_version(new_mode, new)?,
        })
    };
    fields.chunks_exact(2).map(change).collect()
}

/// What each commit that the remote lacks changes. Nothing before `since` can matter.
pub fn pushed(
    repo: &Repo,
    remote: &str,
    updates: &[&Update],
    since: Option<ObjectId>,
) -> Result<Vec<Change>> {
    let commit = |id: ObjectId| Some(repo.find_object(id).ok()?.peel_to_commit().ok()?.id);
    let mut known = repo.refs_under("refs/remotes/")?;
    let own = |name: &[u8]| {
        name.strip_prefix(format!("{remote}/").as_bytes()).is_some_and(|branch| !branch.starts_with(b"dabs/"))
    };
    known.retain(|(name, _)| own(name));

    let mut changes = Vec::new();
    for update in updates {
        // An existing branch gains all that it lacks, even what another branch there has.
        let there: Vec<_> = update
            .remote
            .and_then(commit)
            .map_or_else(|| known.iter().map(|(_, id)| *id).collect(), |id| vec![id]);
        for info in
            repo.rev_walk(update.local.and_then(commit)).with_hidden(there.into_iter().chain(since)).all()?
        {
            let info = info?;
            for change in repo.changes_of(info.id)? {
                // What a merge takes whole from one side is in that side's commits.
                let mut others = info
                    .parent_ids
                    .iter()
                    .rev()
                    .skip(1)
                    .map(|parent| repo.version(repo.tree_of(*parent)?, change.path.as_ref()));
                if others.all(|version| !version.is_ok_and(|version| version == change.new)) {
                    changes.push(change);
                }
            }
        }
    }
    Ok(changes)
}
