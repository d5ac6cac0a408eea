//! Mount points that a boot makes inside a source. They are nobody's work, and go with the boxes.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use rustix::fs::AtFlags;

use crate::sandbox::{Content, Instance, Mount, Origin, Plan};
use crate::store::{Node, NodeId, Store, files};
use crate::worktree::EXCLUDE_IN_BOX;

/// Records the mount points that `plan` is about to make, and hides the mounts inside a worktree
/// from the box's git.
pub(super) fn note(store: &Store, node: &Node, plan: &mut Plan, place: Option<&Node>) -> Result<()> {
    let mut points = plan.mount_points();
    points.retain(|(mount, point)| !matches!(&mount.content, Content::Given(from, _) if from == point));
    let points: Vec<_> = points.into_iter().map(|(_, point)| point.path()).collect();

    let is_missing = |path: &&Path| path.symlink_metadata().is_err();
    let made: Vec<_> = points.iter().flat_map(|point| point.ancestors().take_while(is_missing)).collect();
    if !made.is_empty() {
        let _lock = store.lock_project(&node.project)?;
        let mut all = store.mount_points(&node.project);
        all.extend(made.into_iter().map(Path::to_owned));
        store.set_mount_points(&node.project, &all)?;
    }

    let Some(checkout) = place.filter(|node| node.as_worktree().is_some()).map(Node::path) else {
        return Ok(());
    };
    let inside = points.iter().filter_map(|point| point.strip_prefix(&checkout).ok());
    let rules: Vec<_> = inside
        .filter(|path| path.file_name().is_some_and(|name| name != ".git"))
        .flat_map(ignore_rule)
        .collect();
    if !rules.is_empty() {
        let file = Instance::of(node).scratch().join("exclude");
        files::write_derived(&file, rules)?;
        plan.mounts.push(Mount::read_only(file, EXCLUDE_IN_BOX));
    }
    Ok(())
}

fn ignore_rule(path: &Path) -> Vec<u8> {
    let escaped = path
        .as_os_str()
        .as_bytes()
        .iter()
        .flat_map(|byte| br"\*?[ ".contains(byte).then_some(b'\\').into_iter().chain([*byte]));
    [b'/'].into_iter().chain(escaped).chain([b'\n']).collect()
}

/// Deletes the project's mount points that are still empty, once it has no box left to use one.
/// Call it with the project locked.
pub(super) fn sweep(store: &Store, project: &NodeId) -> Result<()> {
    let points = store.mount_points(project);
    let may_use = |node: &Node| {
        node.project == *project && (Instance::of(node).is_live() || store.is_pending(&node.id))
    };
    if points.is_empty() || store.all_nodes()?.iter().any(may_use) {
        return Ok(());
    }
    for (folder, name) in points.iter().rev().filter_map(|point| point.parent().zip(point.file_name())) {
        let Ok(folder) = Origin::real(folder).open() else { continue };
        let is_empty = files::read_untrusted(&folder, name.as_ref(), 0).is_ok();
        // One that cannot go has been put to use.
        let _ =
            rustix::fs::unlinkat(&folder, name, if is_empty { AtFlags::empty() } else { AtFlags::REMOVEDIR });
    }
    store.set_mount_points(project, &Default::default())
}
