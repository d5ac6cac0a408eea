//! Nodes in the making. They are hidden until all are ready, and undone if that moment never comes.

use anyhow::{Result, bail};

use crate::Problem;
use crate::ops::{Context, Trusted, destroy};
use crate::store::{Action, Entry, Kind, Node, NodeId};

pub struct Draft<'a> {
    pub cx: &'a Context,
    pub recipe: &'a str,
    entries: Vec<Entry>,
}

impl<'a> Draft<'a> {
    pub fn new(cx: &'a Context, recipe: &'a Trusted<'_>) -> Self {
        Self { cx, recipe: &recipe.resolved.found.recipe.name.value, entries: Vec::new() }
    }

    /// Adds a node that stands on `parent`, or else on the project, whose node is made on demand.
    pub fn add(
        &mut self,
        label: &str,
        name: Option<String>,
        parent: Option<&Node>,
        kind: Kind,
    ) -> Result<Node> {
        let store = &self.cx.store;
        self.cx.claim()?;
        let project =
            Node::new(store, self.cx.project_id.clone(), None, Kind::Project(self.cx.project.clone()));
        let parent = parent.unwrap_or(&project);
        let mut node = Node::new(store, NodeId::random(label)?, Some(parent), kind);
        if let Kind::Worktree(record) = &mut node.kind {
            record.name_branches(name.as_deref().unwrap_or(node.id.as_str()), node.id.as_str());
        }
        node.name = name;

        let _lock = store.lock_project(&node.project)?;
        let mut siblings = store.all_nodes()?;
        siblings.retain(|other| other.project == node.project);
        Self::check_name_is_free(&node, &siblings)?;
        node.created =
            siblings.iter().map(|other| other.created.saturating_add(1)).fold(node.created, u64::max);
        self.entries.push(store.journal(&node.id, Action::Create { project: node.project.clone() })?);
        match (&parent.kind, store.node(&parent.id)) {
            (Kind::Project(_), Some(Node { kind: Kind::Project(_), .. })) => {}
            (Kind::Project(_), _) => store.add(parent)?,
            (_, Some(now)) if now.place().is_some() && (self.has(&now) || !store.is_pending(&now.id)) => {}
            _ => bail!("`{}` was removed meanwhile", parent.handle()),
        }
        store.add(&node).map(|()| node)
    }

    fn check_name_is_free(node: &Node, siblings: &[Node]) -> Result<()> {
        let Some(name) = &node.name else { return Ok(()) };
        let Some(owner) = siblings.iter().find(|other| other.name == node.name) else { return Ok(()) };
        let mut problem = Problem::new(format!("the name `{name}` is taken by {}", owner.id));
        if owner.as_worktree().is_some() {
            problem = problem.hint(format!("to go on working there: `git dabs up --worktree {name}`"));
        }
        bail!(problem.hint(format!("choose another, or free it with `git dabs rm {name}`")))
    }

    pub fn has(&self, node: &Node) -> bool {
        self.entries.iter().any(|entry| entry.node == node.id)
    }

    pub fn commit(mut self) -> Result<()> {
        self.entries.drain(..).try_for_each(Entry::close)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        for entry in self.entries.drain(..).rev() {
            // What cannot be undone now stays in the journal, for the next command.
            let _ = destroy::roll_back(&self.cx.store, entry);
        }
    }
}
