//! Above each recipe: what has come of it in this project.

use anyhow::Result;
use dabs::ops::{self, Context, Status};
use dabs::sandbox::Instance;
use dabs::store::Node;
use dabs::text::count;
use dabs::worktree::Repos;
use lsp_types::{CodeLens, Command};

use crate::document::Document;

pub fn of(document: &Document) -> Result<Vec<CodeLens>> {
    let (analysis, positions) = (document.analyse()?, document.positions());
    let activity = Activity::of(&analysis.cx)?;
    let lens = |recipe: &dabs::recipe::Recipe| {
        let name = &recipe.name.value;
        let unreviewed = activity.worktrees(name).filter(|status| status.awaits_review()).count();
        let title = format!(
            "{}, {}",
            count(activity.boxes(name).count(), "live box"),
            count(unreviewed, "unreviewed worktree")
        );
        CodeLens {
            range: positions.range(&recipe.name.span),
            command: Some(Command::new(title, String::new(), None)),
            data: None,
        }
    };
    Ok(analysis.file().recipes.iter().map(lens).collect())
}

/// The project's live boxes and its worktrees.
pub struct Activity {
    live: Vec<Node>,
    worktrees: Vec<Status>,
}

impl Activity {
    pub fn of(cx: &Context) -> Result<Self> {
        let mut live = cx.store.nodes()?;
        live.retain(|node| node.project == cx.project_id && Instance::of(node).is_live());
        Ok(Self { live, worktrees: ops::status(cx, Repos::read_only)?.0 })
    }

    pub fn boxes(&self, recipe: &str) -> impl Iterator<Item = &Node> {
        self.live.iter().filter(move |node| node.as_box().is_some_and(|record| record.recipe == recipe))
    }

    /// Those that the recipe cut, or that one of its boxes stands on.
    pub fn worktrees(&self, recipe: &str) -> impl Iterator<Item = &Status> {
        self.worktrees.iter().filter(move |status| {
            status.node.as_worktree().is_some_and(|record| record.recipe == recipe)
                || self.boxes(recipe).any(|node| node.stands_on(&status.node))
        })
    }
}
