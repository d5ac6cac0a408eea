//! A recipe's sources as a box's mounts, with every git dir in them out of the box's reach.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use rustix::fs::FileType;

use crate::ops::{Context, mount_points};
use crate::recipe::{Location, Owner, Resolved, Source, SourceKind};
use crate::sandbox::{Access, Content, Instance, Mount, Origin, Plan};
use crate::store::{Node, files};
use crate::worktree::{Checkout, Worktree};

pub fn add(
    plan: &mut Plan,
    cx: &Context,
    resolved: &Resolved<'_>,
    place: Option<(&Source, &Node)>,
    node: &Node,
) -> Result<()> {
    let mut from_host = Vec::new();
    for (source, location) in &resolved.sources {
        let Some(path) = &source.path else { continue };
        let place = place
            .filter(|(shown, _)| std::ptr::eq(*shown, *source))
            .and_then(|(_, node)| Origin::of_place(node));
        let origin = match (place, location) {
            (Some(place), _) => place,
            (None, Location::Host(path)) => {
                from_host.push(path);
                Origin::real(path)
            }
            (None, Location::Space(owner, at)) => {
                let owner = match owner {
                    Owner::Node => &node.id,
                    Owner::Parent => node.parent.as_ref().unwrap_or(&node.project),
                    Owner::Project => &node.project,
                };
                Origin::new(cx.store.node_dir(owner).join(at.space.name()), &at.path)
            }
        };
        // Any other failure to open it is for the mount to explain.
        if source.kind.value == SourceKind::Mkmount
            && files::if_present(origin.open()).is_ok_and(|found| found.is_none())
        {
            origin
                .create(FileType::Directory)
                .with_context(|| format!("cannot create {}", origin.path().display()))?;
        }
        let access = if source.read_only { Access::ReadOnly } else { Access::Writable };
        plan.mounts.push(Mount::new(path.value.for_node(node.id.as_str()), Content::Given(origin, access)));
    }

    let scratch = Instance::of(node).scratch();
    let holds_project = from_host.iter().any(|folder| cx.top().starts_with(folder));
    let mut tops: Vec<_> =
        from_host.into_iter().map(PathBuf::as_path).chain(holds_project.then(|| cx.top())).collect();
    tops.sort();
    tops.dedup();
    for (number, top) in
        tops.into_iter().enumerate().filter(|(_, top)| top.join(".git").symlink_metadata().is_ok())
    {
        shield_repository(plan, top, &scratch.join(format!("gitfile-{number}")))?;
    }
    let place = place.map(|(_, node)| node);
    match (place.and_then(|node| Worktree::of(&cx.store, node)), place.and_then(Origin::of_place)) {
        (Some(worktree), _) => worktree.equip(plan),
        (None, Some(copy)) if copy.join(".git").open().is_ok() => plan.freeze(copy.join(".git")),
        _ => {}
    }
    plan.follow_links()?;
    plan.spare_sources();
    mount_points::note(&cx.store, node, plan, place)
}

/// Lets the box read the repository whose checkout is at `top`, and change none of its git dirs.
fn shield_repository(plan: &mut Plan, top: &Path, gitfile: &Path) -> Result<()> {
    let link = top.join(".git");
    let Some(checkout) = Checkout::around(top)?.filter(|checkout| checkout.top == top) else {
        plan.freeze(Origin::real(&link));
        return Ok(());
    };
    plan.freeze(Origin::real(&checkout.common_dir));
    if link != checkout.common_dir {
        // The git dir lives elsewhere, and the way there may be relative.
        files::write_derived(
            gitfile,
            [b"gitdir: ", checkout.git_dir.as_os_str().as_bytes(), b"\n"].concat(),
        )?;
        plan.cover(&link, &Content::Fixed(gitfile.into(), Access::ReadOnly));
        if plan.mounts.iter().all(|mount| mount.at != checkout.common_dir) {
            plan.mounts.push(Mount::new(
                &checkout.common_dir,
                Content::Given(Origin::real(&checkout.common_dir), Access::ReadOnly),
            ));
        }
    }
    for other in checkout.other_git_links()? {
        plan.freeze(Origin::real(&other));
    }
    Ok(())
}
