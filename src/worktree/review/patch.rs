//! Changes and commits as git prints them. The text is a box's, so it is not yet safe to show.

use anyhow::Result;
use gix::ObjectId;

use crate::worktree::Repo;
use crate::worktree::content::Change;

#[derive(Clone, Copy)]
pub enum Patch {
    Full,
    /// For a terminal of this width.
    Stat(usize),
}

impl Repo {
    /// Two trees with only the files of `changes`, before and after.
    pub(super) fn trees_of(&self, changes: &[Change]) -> Result<(ObjectId, ObjectId)> {
        let empty = self.object_hash().empty_tree();
        let side = |version: fn(&Change) -> _| {
            self.edit(
                empty,
                changes
                    .iter()
                    .map(|change| (&change.path, version(change)))
                    .filter(|(_, v): &(_, Option<_>)| v.is_some()),
            )
        };
        Ok((side(|change| change.old)?, side(|change| change.new)?))
    }

    pub fn patch(&self, changes: &[Change], form: Patch) -> Result<Vec<u8>> {
        let (old, new) = self.trees_of(changes)?;
        let form = match form {
            Patch::Full => "--patch".to_owned(),
            Patch::Stat(width) => format!("--stat={width}"),
        };
        let options = [
            "--no-color",
            "--no-ext-diff",
            "--no-textconv",
            "--no-relative",
            "--ignore-submodules=none",
            "--submodule=short",
        ];
        let git =
            self.git([&["diff", &form][..], &options, &[&old.to_string(), &new.to_string(), "--"]].concat())?;
        // With no index to find attributes in, `-diff` hides nothing.
        git.env("GIT_INDEX_FILE", self.git_dir().join("no-index"))
            .config("core.attributesFile=/dev/null")
            .run()
    }

    /// Each commit's id, author and message.
    pub fn describe(&self, commits: &[ObjectId]) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        for id in commits {
            let commit = self.find_commit(*id)?;
            let author = commit.author()?;
            text.extend(
                format!("commit {} by {} <{}>\n", id.to_hex_with_len(8), author.name, author.email).bytes(),
            );
            for line in commit.message_raw()?.trim_ascii().split(|byte| *byte == b'\n') {
                text.extend([b"    ", line, b"\n"].concat());
            }
        }
        Ok(text)
    }
}
