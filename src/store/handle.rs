//! Handles: the names, ids, instance names and prefixes by which a user points at a node.

use anyhow::{Result, bail};

use super::{Kind, Node, NodeId};
use crate::Problem;

/// The nodes among which a handle is looked up.
pub struct Handles {
    pub nodes: Vec<Node>,
    /// Names repeat across projects, so inside one they mean its nodes alone.
    pub project: Option<NodeId>,
    pub prefixes: Prefixes,
}

/// Which starts of a node's spellings stand for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prefixes {
    Any,
    /// For what discards or approves work. Once `fix` is gone, it must not come to mean `fix-login`.
    OfIdsOnly,
}

impl Handles {
    /// Every node that `handle` could mean; at least one.
    pub fn all(&self, handle: &str) -> Result<Vec<&Node>> {
        let is_ours = |node: &Node| self.project.as_ref().is_none_or(|project| node.project == *project);
        let is_named = |node: &Node| node.name.as_deref() == Some(handle);
        let starts_any = |node: &Node| {
            !handle.is_empty() && ids(node).chain(node.name.as_deref()).any(|whole| whole.starts_with(handle))
        };
        // An id begins with a word that may as well be a name, so only its digits make it an id.
        let starts_id = |node: &Node| {
            ids(node)
                .any(|id| id.starts_with(handle) && id.rfind('-').is_some_and(|dash| handle.len() > dash + 1))
        };
        let tests: [&dyn Fn(&Node) -> bool; 4] = [
            &|node| is_ours(node) && is_named(node),
            &|node| ids(node).any(|id| id == handle),
            &|node| is_ours(node) && self.prefixes == Prefixes::Any && starts_any(node),
            &starts_id,
        ];
        let matching =
            |test: &dyn Fn(&Node) -> bool| self.nodes.iter().filter(|node| test(node)).collect::<Vec<_>>();
        if let Some(found) = tests.into_iter().map(matching).find(|found| !found.is_empty()) {
            return Ok(found);
        }

        let mut problem = Problem::new(format!("no node matches `{handle}`"));
        let longer: Vec<_> =
            matching(&|node| is_ours(node) && starts_any(node)).into_iter().map(Node::handle).collect();
        if !longer.is_empty() {
            problem = problem.hint(format!("this takes a whole name: {}", crate::text::some_of(&longer)));
        }
        for node in matching(&is_named) {
            problem = problem.hint(format!("another project has one: {}", self.describe(node)));
        }
        bail!(problem.hint("`git dabs ls` lists them"))
    }

    /// The node with its project, for a message about one that is not this project's.
    pub fn describe(&self, node: &Node) -> String {
        let folder = self.nodes.iter().find_map(|project| match &project.kind {
            Kind::Project(found) if project.id == node.project => Some(found.path.display().to_string()),
            _ => None,
        });
        let name = node.name.as_ref().map_or(String::new(), |name| format!(" ({name})"));
        format!("{}{name}, of the project {}", node.id, folder.unwrap_or(node.project.to_string()))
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

/// The spellings that are unique in the whole store.
fn ids(node: &Node) -> impl Iterator<Item = &str> {
    [node.id.as_str()].into_iter().chain(node.as_box().map(|record| record.instance.as_str()))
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
