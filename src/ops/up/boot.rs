//! Booting a recipe's box.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Draft, Request, mounts};
use crate::image::{Ground, Ready};
use crate::ops::keeper::Brief;
use crate::ops::{Context, boxes};
use crate::recipe::{Egress, Location, Resolved, Source};
use crate::sandbox::{Command, Host, Instance, Plan, Published, Tether, proxy_variables};
use crate::store::{BoxRecord, Kind, Node, Store, random_hex};
use crate::worktree::Worktree;

/// A live box, which ends when this is dropped or its process dies.
pub struct Booted {
    pub node: Node,
    /// Where under the workdir the command should start.
    pub subfolder: PathBuf,
    tether: Tether,
}

pub struct Boot<'a> {
    pub host: Host,
    pub image: Ready,
    pub egress: Egress,
    pub resolved: &'a Resolved<'a>,
    /// The worktree or copy to stand on, with the source that shows it.
    pub place: Option<(&'a Source, &'a Node)>,
    pub request: &'a Request,
}

impl Boot<'_> {
    pub fn run(self, draft: &mut Draft<'_>, name: Option<String>) -> Result<Booted> {
        let Self { host, image, egress, resolved, place, request } = self;
        let (cx, recipe) = (draft.cx, resolved.found.recipe);
        let published =
            Published::claim(recipe.ports.iter().map(|port| port.value).filter(|_| !request.is_trial))?;
        let record = BoxRecord {
            instance: format!("{}-{}", image.label, random_hex(6)?),
            recipe: recipe.name.value.clone(),
            recipe_text: serde_yaml::to_string(&recipe.yaml.to_value())?,
            carried: Vec::new(),
            image: image.id.clone(),
            ports: published.ports()?,
            clipboard: recipe.clipboard.is_some(),
            lasting: request.lasting,
        };
        let hostname = record.instance.clone();
        let parent = place.map(|(_, node)| node);
        let mut node = draft.add(&recipe.name.value, name, parent, Kind::Box(record))?;
        if let Some(worktree) =
            parent.filter(|node| !draft.has(node)).and_then(|node| Worktree::of(&cx.store, node))
        {
            // A git dir that cannot be synced is no reason to keep the user from mending it in a box.
            let _ = boxes::refresh(&worktree);
            worktree.check_repository()?;
            worktree.protect_checkout()?;
        }

        let instance = Instance::of(&node);
        let layout = image.lay_out(&Ground::new(instance.scratch(), host.has_overlay(), &hostname)?)?;
        if !layout.carried.is_empty() {
            node.update_box(|record| record.carried = layout.carried)?;
        }
        let mut env = layout.env;
        env.insert("HOME".into(), "/root".into());
        env.extend(terminal_and_locale());
        env.extend(recipe.env.iter().map(|(key, value)| (key.clone(), value.into())));
        env.extend(
            recipe.pass_env.iter().filter_map(|key| Some((key.value.clone(), std::env::var_os(&key.value)?))),
        );
        // The host's own proxy is out of the box's reach, even if a recipe passes it in.
        env.extend(egress.has_proxy().then(proxy_variables).unwrap_or_default());
        env.extend(request.env.clone());
        env.insert("DABS_NAME".into(), hostname.clone().into());

        let workdir = recipe.workdir.for_node(node.id.as_str());
        let host_ports = recipe.host_ports.iter().map(|port| port.value).collect();
        let mut plan =
            Plan { hostname, mounts: layout.mounts, env, workdir, egress, host_ports, rootfs: layout.rootfs };
        mounts::add(&mut plan, cx, resolved, place, &node)?;
        let tether = host.boot(
            &instance,
            &plan,
            published,
            &Brief { store: cx.store.root().into(), node: node.id.clone() },
        )?;
        Ok(Booted { node, subfolder: subfolder(cx, resolved, place), tether })
    }
}

/// The way from the folder that the workdir shows down to the current one.
fn subfolder(cx: &Context, resolved: &Resolved<'_>, place: Option<(&Source, &Node)>) -> PathBuf {
    let workdir = resolved.found.recipe.workdir.as_written();
    let at_workdir =
        |source: &Source| source.path.as_ref().is_some_and(|path| path.value.as_written() == workdir);
    let worktree = place.filter(|(source, _)| at_workdir(source)).and_then(|(_, node)| node.as_worktree());
    let shown = match (worktree, resolved.sources.iter().find(|(source, _)| at_workdir(source))) {
        (Some(worktree), _) if cx.project.git_dir.as_ref() == Some(&worktree.git_dir) => cx.top(),
        (None, Some((_, Location::Host(origin)))) => origin,
        _ => return PathBuf::new(),
    };
    cx.folder.strip_prefix(shown).unwrap_or(Path::new("")).into()
}

fn terminal_and_locale() -> impl Iterator<Item = (String, OsString)> {
    let is_wanted =
        |key: &String| ["TERM", "COLORTERM", "LANG", "LANGUAGE"].contains(&&**key) || key.starts_with("LC_");
    std::env::vars_os()
        .filter_map(move |(key, value)| Some((key.into_string().ok().filter(is_wanted)?, value)))
}

impl Booted {
    /// Lets the box live until it is removed.
    pub fn release(self) -> Result<Node> {
        self.tether.release().map(|()| self.node)
    }

    /// Hands `command` to the keeper. Unless told to `keep` it, the box ends with the command.
    pub fn detach(self, command: Command, keep: bool) -> Result<Node> {
        self.tether.detach(command, keep).map(|()| self.node)
    }

    /// Ends a box that was meant to last, and never got to run its command.
    pub fn discard(mut self, store: &Store) -> Result<()> {
        self.node.update_box(|record| record.lasting = false)?;
        self.end(store)
    }

    pub fn end(self, store: &Store) -> Result<()> {
        self.tether.cut()?;
        Instance::of(&self.node).stop()?;
        // The keeper has done this, unless it was killed.
        boxes::retire(store, &self.node)
    }
}
