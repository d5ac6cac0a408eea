//! Handles: the names, ids, instance names and prefixes by which a user points at a node.

use anyhow::{Result, bail};

use super::{Node, NodeId};
use crate::Problem;

/// The nodes among which a handle is looked up.
pub struct Handles {
    pub nodes: Vec<Node>,
    /// Names repeat across projects, so a match in this one wins.
    pub project: Option<NodeId>,
}

impl Handles {
    /// Every node that `handle` could mean; at least one.
    pub fn all(&self, handle: &str) -> Result<Vec<&Node>> {
        let matching = |test: &dyn Fn(&str) -> bool| -> Vec<&Node> {
            self.nodes.iter().filter(|node| spellings(node).any(test)).collect()
        };
        let mut found = matching(&|spelling| spelling == handle);
        let ours = |node: &&Node| Some(&node.project) == self.project.as_ref();
        if found.iter().any(ours) {
            found.retain(ours);
        }
        if found.is_empty() && !handle.is_empty() {
            found = matching(&|spelling| spelling.starts_with(handle));
        }
        if found.is_empty() {
            bail!(Problem::new(format!("no node matches `{handle}`")).hint("`git dabs ls` lists them"));
        }
        Ok(found)
    }

    pub fn one(&self, handle: &str) -> Result<&Node> {
        match self.all(handle)?[..] {
            [node] => Ok(node),
            ref several => bail!(Self::ambiguous(handle, several)),
        }
    }

    pub fn ambiguous(handle: &str, matches: &[&Node]) -> Problem {
        let ids: Vec<_> = matches.iter().map(|node| &node.id).collect();
        Problem::new(format!("`{handle}` matches {} nodes: {}", ids.len(), crate::text::some_of(&ids)))
            .hint("give more of the id")
    }

    /// The worktree that `handle` names, or the one that its box stands on.
    pub fn worktree(&self, handle: &str) -> Result<&Node> {
        let node = self.one(handle)?;
        let place = self.nodes.iter().find(|place| node.as_box().is_some() && node.stands_on(place));
        match place.unwrap_or(node) {
            place if place.as_worktree().is_some() => Ok(place),
            _ => bail!(
                Problem::new(format!("`{handle}` is not a worktree, nor a box on one"))
                    .hint("`git dabs ls` shows each node's kind")
            ),
        }
    }

    /// The box that `node` is, or else the boxes that stand on it, oldest first.
    pub fn boxes<'a>(&'a self, node: &'a Node) -> Vec<&'a Node> {
        let meant = |other: &&Node| other.id == node.id || other.stands_on(node);
        self.nodes.iter().filter(meant).filter(|node| node.as_box().is_some()).collect()
    }
}

fn spellings(node: &Node) -> impl Iterator<Item = &str> {
    let instance = node.as_box().map(|record| record.instance.as_str());
    [Some(node.id.as_str()), node.name.as_deref(), instance].into_iter().flatten()
}

/// Refuses a name that would need quoting in a shell, or that git would not take as a branch.
pub fn check_name(name: &str) -> Result<()> {
    let plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
        && name.chars().count() <= 60
        && gix::validate::reference::name_partial(name.into()).is_ok();
    if !plain {
        bail!(
            Problem::new(format!("`{name}` cannot be a name"))
                .hint("use up to 60 letters, digits, `.`, `_` and `-`, starting with a letter or digit, as in a branch name")
        );
    }
    Ok(())
}
