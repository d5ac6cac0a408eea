//! What `HEAD`'s reflog says of commits that no ref points at.

use std::path::Path;

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};

use crate::store::files;

/// Each commit that `HEAD` moved to, oldest first, with git's note on why.
#[derive(Default)]
pub struct Reflog(pub Vec<(ObjectId, BString)>);

impl Reflog {
    /// That of a checkout's git dir on the host.
    pub fn on_host(git_dir: &Path) -> Result<Self> {
        Self::at(&git_dir.join("logs/HEAD"))
    }

    pub fn at(path: &Path) -> Result<Self> {
        Ok(Self::parse(&files::read(path)?.unwrap_or_default()))
    }

    /// Like git, it passes over a line that a crash has cut short.
    pub fn parse(bytes: &[u8]) -> Self {
        let lines = gix::refs::file::log::iter::forward(bytes).flatten();
        Self(lines.map(|line| (line.new_oid(), line.message.to_owned())).collect())
    }

    pub fn commits(&self) -> impl Iterator<Item = ObjectId> {
        self.0.iter().map(|(id, _)| *id).filter(|id| !id.is_null())
    }

    /// The commits that `git commit` made in this checkout.
    pub fn made_here(&self) -> impl Iterator<Item = ObjectId> {
        self.0.iter().filter(|(_, why)| why.starts_with(b"commit")).map(|(id, _)| *id)
    }

    /// Those, and the ones that a rebase, a cherry-pick or the like wrote here.
    pub fn written_here(&self) -> impl Iterator<Item = ObjectId> {
        let only_moves = |why: &BString| {
            ["checkout", "reset", "dabs"].iter().any(|verb| why.starts_with_str(verb))
                || ["Fast-forward", "(start)", "(finish)", "(abort)"]
                    .iter()
                    .any(|words| why.contains_str(words))
        };
        self.0
            .iter()
            .filter(move |(_, why)| why.starts_with(b"commit") || !only_moves(why))
            .map(|(id, _)| *id)
    }

    /// The commits that `HEAD` had moved on to while detached, when it went elsewhere. Those that an
    /// amend, reset or rebase replaced are not among them.
    pub fn left_behind(&self, is_branch: impl Fn(&[u8]) -> bool) -> Vec<ObjectId> {
        let mut left = Vec::new();
        // What was last checked out, and the commit that it then was.
        let (mut target, mut arrived) = (None, None);
        let (mut at, mut before_rebase) = (None, None);
        for (id, message) in &self.0 {
            let was = at.replace(*id).filter(|was| Some(*was) != arrived);
            if let Some((from, to)) =
                message.strip_prefix(b"checkout: moving from ").and_then(|rest| rest.split_once_str(" to "))
            {
                left.extend(was.filter(|was| from == was.to_string().as_bytes()));
                (target, arrived) = (Some(to), Some(*id));
                continue;
            }
            let up_to_date = message.strip_prefix(b"rebase: checkout ");
            if up_to_date.is_some() || message.contains_str(" (start): checkout ") {
                before_rebase = was;
            }
            if let Some(branch) =
                up_to_date.or(message.split_once_str("): returning to refs/heads/").map(|(_, name)| name))
            {
                // `git rebase BASE BRANCH` switches to the branch with no entry of its own.
                left.extend(
                    before_rebase
                        .take()
                        .filter(|_| target.is_some_and(|target| target != branch && !is_branch(target))),
                );
                (target, arrived) = (Some(branch), Some(*id));
            }
        }
        left
    }
}
