//! `up`: making the nodes that a recipe asks for, and booting a box on them.

mod boot;
mod draft;
mod mounts;
mod place;

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::{Context as _, Result, bail};
use gix::ObjectId;

pub use boot::Booted;

use self::boot::Boot;
use self::draft::Draft;
use self::place::Start;
use super::{Context, Trusted};
use crate::image::{Freshness, Ready};
use crate::recipe::egress::Rule;
use crate::recipe::{Egress, Location, Resolved, Source, SourceKind};
use crate::sandbox::Host;
use crate::store::{Node, Place, Space, check_name};
use crate::worktree::{Base, Worktree};
use crate::{Listener, Problem, Progress};

/// What the command line adds to a recipe.
#[derive(Default)]
pub struct Request {
    pub name: Option<String>,
    /// The handle of a worktree to stand on.
    pub worktree: Option<String>,
    pub base: Option<String>,
    pub egress: Option<Egress>,
    pub allow: Vec<Rule>,
    pub env: BTreeMap<String, OsString>,
    pub freshness: Freshness,
    /// The box's node stays when the box ends.
    pub lasting: bool,
    /// Nobody will visit it, so it publishes no ports, which another box may have.
    pub is_trial: bool,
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
    /// The submodules that stay empty, since the repository has no copy of their commit.
    pub absent: Vec<std::path::PathBuf>,
    pub booted: Option<Booted>,
}

/// Does all of it, or leaves nothing behind.
pub fn up(cx: &Context, recipe: &Trusted<'_>, request: &Request, listener: Listener<'_>) -> Result<Up> {
    let (mut draft, stand_in) = (Draft::new(cx, recipe), stand_in(cx, &recipe.resolved, request)?);
    let up = provision(&mut draft, recipe, request, stand_in, listener)?;
    draft.commit().map(|()| up)
}

/// Hands `test` a box on a checkout of `commit`. Both stay hidden, and go afterwards.
pub(super) fn trial<T>(
    cx: &Context,
    recipe: &Trusted<'_>,
    request: &Request,
    base: &Base,
    commit: ObjectId,
    listener: Listener<'_>,
    test: impl FnOnce(&Booted) -> Result<T>,
) -> Result<T> {
    let name = &recipe.resolved.found.recipe.name.value;
    let dot = dot(&recipe.resolved)
        .with_context(|| format!("`{name}` has no `.` source, where the check would find the work"))?;
    let mut draft = Draft::new(cx, recipe);
    let cut = place::cut(
        &mut draft,
        cx.top(),
        Start::At(base, commit),
        &Place { space: Space::Held, path: "worktree".into() },
        None,
    )?;
    Worktree::of(&cx.store, &cut.node)
        .map(|worktree| worktree.include(&recipe.include, &cut.ignored, &|_| ()))
        .transpose()?;
    let up = provision(&mut draft, recipe, request, Some((dot, cut.node)), listener)?;
    test(&up.booted.with_context(|| format!("`{name}` has no image, so no check can run in it"))?)
}

fn provision(
    draft: &mut Draft<'_>,
    recipe: &Trusted<'_>,
    request: &Request,
    stand_in: Option<(&Source, Node)>,
    listener: Listener<'_>,
) -> Result<Up> {
    let (cx, Trusted { resolved, include }) = (draft.cx, recipe);
    let recipe = resolved.found.recipe;
    request.name.as_deref().map(check_name).transpose()?;
    let egress =
        request.egress.as_ref().unwrap_or(&recipe.egress.value).clone().allowing(&request.allow).ok_or_else(
            || {
                Problem::new(format!(
                    "`--allow` adds to an allow list, and `{}` has a deny list",
                    recipe.name.value
                ))
                .hint("with `--egress none` as well, the box reaches only what `--allow` names")
            },
        )?;
    let host = recipe.image.as_ref().map(|_| Host::find(&egress)).transpose()?;
    let is_cut = |(source, _): &(&Source, _)| matches!(source.kind.value, SourceKind::Worktree(_));
    if request.base.is_some() && !resolved.sources.iter().any(is_cut) {
        bail!("`--base` says where a worktree starts, and `{}` cuts none", recipe.name.value);
    }

    let image = resolved
        .image
        .as_ref()
        .map(|image| Ready::get(&cx.store, image, request.freshness, listener))
        .transpose()?;
    let stage = |what| listener(Progress::Stage { what, bytes: None });
    let copied = &|bytes| listener(Progress::Advanced(bytes));

    let mut up = Up::default();
    let mut name = request.name.clone();
    let mut shown = None;
    for (source, location) in &resolved.sources {
        let stand_in =
            stand_in.as_ref().filter(|(replaced, _)| std::ptr::eq(*replaced, *source)).map(|(_, node)| node);
        let node = match (&source.kind.value, location, stand_in) {
            (SourceKind::Copy(at), Location::Host(path), _) => {
                stage("copying");
                place::copy(draft, path, stand_in, at, name.take(), copied)?
            }
            (_, _, Some(worktree)) => worktree.clone(),
            (SourceKind::Worktree(at), Location::Host(path), _) => {
                stage("cutting the worktree");
                let cut = place::cut(
                    draft,
                    path,
                    request.base.as_deref().map_or(Start::Current, Start::Named),
                    at,
                    name.take(),
                )?;
                up.left_behind += cut.left_behind;
                up.absent.extend(cut.absent);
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
    if let Some((host, image)) = host.zip(image) {
        stage("booting");
        let place = shown.zip(up.place.as_ref());
        up.booted = Some(Boot { host, image, egress, resolved, place, request }.run(draft, name)?);
    }
    Ok(up)
}

/// The worktree that takes the place of the recipe's `.`, and the source that says `.`.
fn stand_in<'a>(
    cx: &Context,
    resolved: &Resolved<'a>,
    request: &Request,
) -> Result<Option<(&'a Source, Node)>> {
    let name = &resolved.found.recipe.name.value;
    match (&request.worktree, &cx.inside, dot(resolved)) {
        (Some(handle), _, Some(dot)) => Ok(Some((dot, existing_worktree(cx, handle)?))),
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

/// The worktree that `handle` names, ready for a box.
fn existing_worktree(cx: &Context, handle: &str) -> Result<Node> {
    let handles = cx.handles()?;
    let node = handles.worktree(handle)?;
    // Its box would have this project's recipe and trust, and the other one's volumes.
    if node.project != cx.project_id {
        bail!(Problem::new(format!("`{handle}` is {}", handles.describe(node))).hint("run this from there"));
    }
    Worktree::of(&cx.store, node).map(|worktree| worktree.prepare_for_box()).transpose()?;
    Ok(node.clone())
}

/// The source that says `.`, if a box can stand on it.
fn dot<'a>(resolved: &Resolved<'a>) -> Option<&'a Source> {
    let is_place = |source: &Source| source.kind.value.place().is_some();
    let has_place = resolved.sources.iter().any(|(source, _)| is_place(source));
    let is_dot = |(source, from): &&(&Source, _)| {
        *from == Location::Host(resolved.dot.clone()) && is_place(source) == has_place
    };
    resolved.sources.iter().find(is_dot).map(|(source, _)| *source)
}
