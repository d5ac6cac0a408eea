//! The commits that put a worktree's work on a base. Git makes them, with the user's signing and
//! message settings, from trees that were merged in memory.

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};

use super::landing::Divergence;
use super::{Repo, git};
use crate::recipe::Strategy;

/// One worktree's landing.
pub struct Landing<'a> {
    /// The worktree's last commit, and its branch.
    pub tip: ObjectId,
    pub branch: &'a str,
    /// The commit to go on from, and the name of its branch.
    pub onto: ObjectId,
    pub base: &'a str,
    /// What the two come to together.
    pub tree: ObjectId,
    /// Ancestors of `tip` that the base has dropped, and must not get back.
    pub dropped: &'a [ObjectId],
}

impl Repo {
    /// Returns the new tip of the base, which has `landing.tree` under every strategy.
    pub fn land(&self, landing: &Landing<'_>, strategy: Strategy) -> Result<ObjectId> {
        let Landing { tip, onto, tree, .. } = *landing;
        let divergence = Divergence::of(self, tip, onto)?;
        let is_ahead = divergence.is_ahead() && landing.dropped.is_empty() && self.tree_of(tip)? == tree;
        // A merge would make the dropped commits ancestors of the base again.
        let strategy = if strategy == Strategy::Merge && !landing.dropped.is_empty() {
            Strategy::Rebase
        } else {
            strategy
        };
        let list = self.git([
            "rev-list",
            "--reverse",
            "--topo-order",
            "--no-merges",
            &tip.to_string(),
            &format!("^{onto}"),
        ])?;
        let own = || {
            let mut commits = list.run()?.lines().map(git::parse_id).collect::<Result<Vec<_>>>()?;
            commits.retain(|id| !landing.dropped.contains(id));
            anyhow::Ok(commits)
        };
        match strategy {
            Strategy::Merge if is_ahead && self.config().boolean("merge.ff") != Some(false) => Ok(tip),
            Strategy::Merge => self.commit_tree(tree, &[onto, tip], &self.merge_message(landing)?, None),
            Strategy::Squash => self.squash(&own()?, onto, landing),
            Strategy::Rebase => match own()? {
                own if is_ahead && own.len() == divergence.commits.len() && !self.signs() => Ok(tip),
                own => self.rebase(&own, landing),
            },
        }
    }

    fn merge_message(&self, landing: &Landing<'_>) -> Result<Vec<u8>> {
        let merged = format!("{}\t\tbranch '{}' of .\n", landing.tip, landing.branch);
        self.git(["fmt-merge-msg", "--into-name", landing.base])?.feed(merged)
    }

    /// A commit that conflicts by itself, though the whole does not, is squashed with those after it.
    /// So is whatever a merge commit changed.
    fn rebase(&self, commits: &[ObjectId], landing: &Landing<'_>) -> Result<ObjectId> {
        let mut onto = landing.onto;
        for (index, id) in commits.iter().enumerate() {
            let (commit, before) = (self.find_commit(*id)?, self.tree_of(onto)?);
            let parent =
                commit.parent_ids().next().map(|parent| self.tree_of(parent.detach())).transpose()?;
            match self.merge(
                parent.unwrap_or(self.object_hash().empty_tree()),
                before,
                commit.tree_id()?.detach(),
            )? {
                Ok(tree) if tree == before => {}
                Ok(tree) => onto = self.commit_tree(tree, &[onto], commit.message_raw()?, Some(*id))?,
                Err(_) => return self.squash(&commits[index..], onto, landing),
            }
        }
        self.squash(&[], onto, landing)
    }

    /// One commit by the author of the first, which credits the authors of the others.
    fn squash(&self, commits: &[ObjectId], onto: ObjectId, landing: &Landing<'_>) -> Result<ObjectId> {
        if self.tree_of(onto)? == landing.tree {
            return Ok(onto);
        }
        let (mut messages, mut authors) = (Vec::<BString>::new(), Vec::new());
        for id in commits {
            let commit = self.find_commit(*id)?;
            let author = commit
                .author()
                .map(|author| format!("Co-authored-by: {} <{}>", author.name, author.email))?;
            authors.extend((!authors.contains(&author)).then_some(author));
            messages.push(commit.message_raw()?.trim_ascii().into());
        }
        messages.extend(
            commits.is_empty().then(|| format!("Keep what the merges in {} changed", landing.branch).into()),
        );
        messages.extend((authors.len() > 1).then(|| authors[1..].join("\n").into()));
        let message = [&gix::bstr::join("\n\n", messages)[..], b"\n"].concat();
        self.commit_tree(landing.tree, &[onto], &message, commits.first().copied())
    }

    /// A commit of the user's. With `like`, it has that commit's author and date.
    pub fn commit_tree(
        &self,
        tree: ObjectId,
        parents: &[ObjectId],
        message: &[u8],
        like: Option<ObjectId>,
    ) -> Result<ObjectId> {
        let arguments = ["commit-tree", &tree.to_string()];
        // A signer is the user's own program, and may read any of their config. It gets no files.
        let mut git = if self.signs() {
            self.users_git(arguments).arg("-S").may_prompt()
        } else {
            self.git(arguments)?
        };
        git = parents.iter().fold(git, |git, parent| git.arg("-p").arg(parent.to_string()));
        if let Some(commit) = like.map(|id| self.find_commit(id)).transpose()? {
            let author = commit.author()?;
            git = git
                .env("GIT_AUTHOR_NAME", author.name.to_os_str()?)
                .env("GIT_AUTHOR_EMAIL", author.email.to_os_str()?);
            git = git.env("GIT_AUTHOR_DATE", format!("@{}", author.time));
        }
        git::parse_id(git.feed(message).context("nothing has landed: cannot make a commit")?)
    }

    pub fn signs(&self) -> bool {
        self.config().boolean("commit.gpgsign") == Some(true)
    }
}
