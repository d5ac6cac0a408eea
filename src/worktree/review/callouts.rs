//! What in a change deserves a second look.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use gix::bstr::{BString, ByteSlice};
use gix::objs::tree::EntryKind;

use crate::worktree::content::{Body, Change, Version};
use crate::worktree::landing::Trail;
use crate::worktree::proposal::Proposal;

/// Files that something runs or obeys unasked. A name matches any run of a path's parts.
const BY_NAME: [(&str, &[&str]); 6] = [
    (
        "CI files",
        &[
            ".github/workflows",
            ".github/actions",
            ".gitlab-ci.yml",
            ".circleci",
            ".buildkite",
            ".ci",
            ".travis.yml",
            ".woodpecker",
            "Jenkinsfile",
            "azure-pipelines.yml",
            "bitbucket-pipelines.yml",
        ],
    ),
    (
        "hooks",
        &[
            ".husky",
            ".githooks",
            "git-hooks",
            ".pre-commit-config.yaml",
            "lefthook.yml",
            ".lefthook.yml",
            ".lefthook",
        ],
    ),
    ("what dabs obeys", &["dabs.yaml", ".worktreeinclude"]),
    ("what git obeys", &[".gitattributes", ".gitmodules", ".lfsconfig"]),
    ("what a shell obeys", &[".envrc", "mise.toml", ".mise.toml"]),
    (
        "what editors and agents obey",
        &[
            ".vscode",
            ".devcontainer",
            ".claude",
            ".codex",
            ".gemini",
            ".opencode",
            "opencode.json",
            ".mcp.json",
        ],
    ),
];

impl Proposal<'_> {
    /// Each reason, with its paths.
    pub fn callouts(&self, changes: &[Change]) -> Result<BTreeMap<&'static str, Vec<BString>>> {
        let mut found: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for change in changes {
            let parts = format!("/{}/", change.path);
            let named = BY_NAME
                .iter()
                .filter(|(_, names)| names.iter().any(|name| parts.contains(&format!("/{name}/"))));
            for reason in named.map(|(reason, _)| *reason).chain(self.oddity(change)?) {
                found.entry(reason).or_default().push(change.path.clone());
            }
        }
        for path in self.conflict_markers(changes)? {
            found.entry("conflict markers").or_default().push(path);
        }
        for (path, trail) in &self.trails {
            if self.has_passing_content(trail, &[])? {
                found.entry("content that is only in intermediate commits").or_default().push(path.clone());
            }
        }
        Ok(found)
    }

    /// The files that `changes` give conflict markers and that have none on the base, as when a merge
    /// was committed unresolved.
    pub fn conflict_markers(&self, changes: &[Change]) -> Result<Vec<BString>> {
        let (repo, mut found) = (self.repo, Vec::new());
        for path in repo.files_with_markers(changes)? {
            let on_base = repo.version(repo.tree_of(self.divergence.base)?, path.as_ref())?;
            found.extend((!repo.has_markers(on_base)?).then_some(path));
        }
        Ok(found)
    }

    fn oddity(&self, Change { path, old, new }: &Change) -> Result<Option<&'static str>> {
        let beside = |name: &str| {
            let folder = path.strip_suffix(b"HEAD").filter(|folder| folder.ends_with(b"/"))?;
            self.repo.version(self.snapshot, [folder, name.as_bytes()].concat().as_bstr()).ok()?
        };
        Ok(match new.map(|(kind, _)| kind) {
            Some(EntryKind::Link) => Some("symlinks"),
            Some(EntryKind::Commit) => Some("submodules and nested repositories"),
            Some(_) if beside("config").or(beside("commondir")).is_some() => Some("nested repositories"),
            Some(kind @ EntryKind::BlobExecutable) if old.is_none_or(|(was, _)| was != kind) => {
                Some("new executables")
            }
            Some(_)
                if new.is_some_and(|(_, id)| self.repo.pointer_in(id).is_ok_and(|found| found.is_some())) =>
            {
                Some("LFS files, whose bytes the diff does not show")
            }
            Some(_) if Body::from(*new).text(self.repo)?.is_none() => {
                Some("binary files, which the diff cannot show")
            }
            _ => None,
        })
    }

    /// Whether the history would bring along lines that neither the diff nor a `seen` version has.
    pub(super) fn has_passing_content(&self, trail: &Trail, seen: &[Version]) -> Result<bool> {
        if trail.between.is_empty() {
            return Ok(false);
        }
        let text = |version| Body::from(version).text(self.repo);
        let ends = [trail.at_fork, trail.last]
            .iter()
            .chain(seen)
            .map(|version| text(*version))
            .collect::<Result<Vec<_>>>()?;
        let shown: HashSet<_> =
            ends.iter().flatten().flat_map(|text| text.lines()).map(<[u8]>::trim_ascii).collect();
        for version in trail.between.iter().filter(|version| !seen.contains(version)) {
            if text(*version)?.is_none_or(|text| {
                text.lines().map(<[u8]>::trim_ascii).any(|line| !line.is_empty() && !shown.contains(line))
            }) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
