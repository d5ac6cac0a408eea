//! `up`: making the nodes that a recipe asks for, and booting a box on them.

mod boot;
mod draft;
mod mounts;
mod place;

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::{Result, bail};

pub use boot::Booted;

use self::draft::Draft;
use super::{Context, Trusted};
use crate::Problem;
use crate::recipe::{Egress, Location, Resolved, Source, SourceKind};
use crate::sandbox::Host;
use crate::store::{Node, check_name};
use crate::worktree::Worktree;

/// What the command line adds to a recipe.
#[derive(Default)]
pub struct Request {
    pub name: Option<String>,
    /// The handle of a worktree to stand on.
    pub worktree: Option<String>,
    pub base: Option<String>,
    pub egress: Option<Egress>,
    pub env: BTreeMap<String, OsString>,
    /// The box's node stays when the box ends.
    pub lasting: bool,
}

#[derive(Default)]
pub struct Up {
    /// The worktrees and copies that were made.
    pub made: Vec<Node>,
    /// The worktree or copy under the box, new or not.
    pub place: Option<Node>,
    /// How many of the user's uncommitted files a fresh worktree lacks.
    pub left_behind: usize,
    /// How many ignored files it was given.
    pub included: usize,
    pub booted: Option<Booted>,
}

/// Does all of it, or leaves nothing behind. `copied` hears the size of each file that is copied.
pub fn up(cx: &Context, recipe: &Trusted<'_>, request: &Request, copied: &dyn Fn(u64)) -> Result<Up> {
    let Trusted { resolved, include } = recipe;
    let recipe = resolved.found.recipe;
    request.name.as_deref().map(check_name).transpose()?;
    let egress = request.egress.unwrap_or(recipe.egress.value);
    let host = recipe.image.as_ref().map(|_| Host::find(egress)).transpose()?;
    let stand_in = stand_in(cx, resolved, request)?;
    let is_cut = |(source, _): &(&Source, _)| matches!(source.kind.value, SourceKind::Worktree(_));
    if request.base.is_some() && !resolved.sources.iter().any(is_cut) {
        bail!("`--base` says where a worktree starts, and `{}` cuts none", recipe.name.value);
    }

    let (mut draft, mut up) = (Draft::new(cx), Up::default());
    let mut name = request.name.clone();
    let mut shown = None;
    for (source, location) in &resolved.sources {
        let stand_in =
            stand_in.as_ref().filter(|(replaced, _)| std::ptr::eq(*replaced, *source)).map(|(_, node)| node);
        let node = match (&source.kind.value, location, stand_in) {
            (SourceKind::Copy(at), Location::Host(path), _) => {
                place::copy(&mut draft, path, stand_in, at, name.take(), copied)?
            }
            (_, _, Some(worktree)) => worktree.clone(),
            (SourceKind::Worktree(at), Location::Host(path), _) => {
                let cut = place::cut(&mut draft, path, request.base.as_deref(), at, name.take())?;
                up.left_behind += cut.left_behind;
                if let Some(worktree) =
                    Worktree::of(&cx.store, &cut.node).filter(|worktree| worktree.record.origin == cx.top())
                {
                    up.included += worktree.include(include, &cut.ignored, copied)?;
                }
                cut.node
            }
            _ => continue,
        };
        up.made.extend(draft.has(&node).then(|| node.clone()));
        (up.place, shown) = (Some(node), Some(*source));
    }
    if let Some(host) = host {
        let place = shown.zip(up.place.as_ref());
        up.booted = Some(boot::boot(&mut draft, &host, resolved, place, name, egress, request)?);
    }
    draft.commit().map(|()| up)
}

/// The worktree that takes the place of the recipe's `.`, and the source that says `.`.
fn stand_in<'a>(
    cx: &Context,
    resolved: &Resolved<'a>,
    request: &Request,
) -> Result<Option<(&'a Source, Node)>> {
    let mut dots: Vec<_> =
        resolved.sources.iter().filter(|(_, from)| *from == Location::Host(resolved.dot.clone())).collect();
    dots.sort_by_key(|(source, _)| source.kind.value.place().is_none());
    let has_place = resolved.sources.iter().any(|(source, _)| source.kind.value.place().is_some());
    let dot = dots
        .first()
        .map(|(source, _)| *source)
        .filter(|source| source.kind.value.place().is_some() || !has_place);
    let name = &resolved.found.recipe.name.value;
    match (&request.worktree, &cx.inside, dot) {
        (Some(handle), _, Some(dot)) => Ok(Some((dot, cx.handles()?.worktree(handle)?.clone()))),
        (Some(_), _, None) => {
            bail!("`--worktree` takes the place of the `.` that a box stands on, and `{name}` has none")
        }
        (None, Some(node), Some(dot)) if node.as_worktree().is_some() => {
            Ok(request.base.is_none().then(|| (dot, node.clone())))
        }
        (None, Some(node), Some(_)) => bail!(
            Problem::new(format!(
                "this folder belongs to `{}`, so it cannot be the `.` of a new box",
                node.handle()
            ))
            .hint(format!("run this in the project, at {}", cx.project.path.display()))
        ),
        (None, ..) => Ok(None),
    }
}
