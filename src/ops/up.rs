//! `up`: making the nodes that a recipe asks for, and booting a box on them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Result, bail};

use super::keeper::Brief;
use super::{Context, boxes, destroy};
use crate::recipe::{Egress, Recipe};
use crate::sandbox::{Access, Content, Host, Instance, Mount, Plan, Tether};
use crate::store::{
    Action, BoxRecord, Entry, Kind, Node, NodeId, Place, Space, Store, WorktreeRecord, check_name, files,
    random_hex,
};
use crate::worktree::scan::Scan;
use crate::worktree::{Base, Checkout, Repo, Worktree};
use crate::{Problem, image};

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

pub struct Up {
    pub place: Node,
    pub fresh: bool,
    /// How many of the user's uncommitted files a fresh worktree lacks.
    pub left_behind: usize,
    pub booted: Option<Booted>,
}

/// A live box, which ends when this is dropped or its process dies.
pub struct Booted {
    pub node: Node,
    /// Where under the workdir the command should start.
    pub subfolder: PathBuf,
    tether: Tether,
}

impl Booted {
    /// Lets the box live until it is removed.
    pub fn release(self) -> Result<Node> {
        self.tether.release().map(|()| self.node)
    }

    pub fn end(self, store: &Store) -> Result<()> {
        self.tether.cut()?;
        Instance::of(&self.node).stop()?;
        // The keeper has done this, unless it was killed.
        boxes::retire(store, &self.node)
    }
}

pub fn up(cx: &Context, recipe: &Recipe, request: &Request) -> Result<Up> {
    let mut entries = Vec::new();
    match provision(cx, recipe, request, &mut entries) {
        Ok(up) => entries.into_iter().try_for_each(Entry::close).map(|()| up),
        Err(error) => {
            // What cannot be undone now stays in the journal, for the next command.
            entries.into_iter().rev().for_each(|entry| drop(destroy::roll_back(&cx.store, entry)));
            Err(error)
        }
    }
}

fn provision(cx: &Context, recipe: &Recipe, request: &Request, entries: &mut Vec<Entry>) -> Result<Up> {
    let store = &cx.store;
    request.name.as_deref().map(check_name).transpose()?;
    let egress = request.egress.unwrap_or(recipe.egress);
    let host = recipe.image.map(|_| Host::find(egress)).transpose()?;
    let existing = match &request.worktree {
        Some(handle) => Some(cx.handles()?.worktree(handle)?.clone()),
        None => cx.inside.clone().filter(|node| node.as_worktree().is_some() && request.base.is_none()),
    };
    let fresh = existing.is_none();
    let mut left_behind = 0;
    let place = match existing {
        Some(node) => node,
        None => {
            let Some(checkout) = &cx.checkout else {
                bail!(
                    Problem::new(format!("{} is not in a git repository", cx.folder.display()))
                        .hint("`git init` makes one")
                );
            };
            let repo = Repo::open(&checkout.common_dir)?;
            repo.check_complete()?;
            let base = match &request.base {
                Some(name) => Base::named(&repo, name)?,
                None => Base::current(&repo, &checkout.git_dir)?,
            };
            let id = NodeId::random(cx.project_id.label())?;
            let branch = format!("dabs/{}", request.name.as_deref().unwrap_or(id.as_str()));
            let record = WorktreeRecord {
                origin: checkout.top.clone(),
                git_dir: checkout.common_dir.clone(),
                branch: branch.clone(),
                base: base.name.clone(),
                at: Place { space: Space::Held, path: "worktree".into() },
                gone: false,
            };
            let project = Node::new(store, cx.project_id.clone(), None, Kind::Project(cx.project.clone()));
            let mut node = Node::new(store, id, Some(&project), Kind::Worktree(record));
            node.name.clone_from(&request.name);
            enrol(store, &project, &node, entries)?;
            Worktree::check_branch_is_free(&repo, &branch)?;
            left_behind = thread::scope(|scope| {
                let counting = scope.spawn(|| uncommitted_files(checkout).unwrap_or_default());
                Worktree::of(store, &node)
                    .map_or(Ok(()), |worktree| worktree.cut(&base, base.tip, checkout))?;
                anyhow::Ok(crate::joined(counting))
            })?;
            node
        }
    };
    let Some((host, worktree)) = host.zip(Worktree::of(store, &place)) else {
        return Ok(Up { place, fresh, left_behind, booted: None });
    };

    let name = format!("shell-{}", random_hex(6)?);
    let record = BoxRecord {
        instance: name.clone(),
        recipe: "wtbox".into(),
        recipe_text: serde_yaml::to_string(recipe)?,
        lasting: request.lasting,
    };
    let mut node = Node::new(store, NodeId::random("wtbox")?, Some(&place), Kind::Box(record));
    node.name = request.name.clone().filter(|_| !fresh);
    enrol(store, &place, &node, entries)?;
    if !fresh {
        worktree.protect_checkout()?;
    }
    let instance = Instance::of(&node);
    let image::Layout { mut mounts, mut env } = image::shell::lay_out(&instance.root(), &name)?;
    mounts.push(Mount::new(&recipe.workdir, Content::Given(worktree.checkout(), Access::Writable)));
    env.extend([("HOME".into(), "/root".into()), ("DABS_NAME".into(), name.clone().into())]);
    env.extend(terminal_and_locale());
    env.extend(request.env.clone());
    let mut plan = Plan { hostname: name, mounts, env, workdir: recipe.workdir.clone(), egress };
    worktree.equip(&mut plan);
    let tether = host.boot(&instance, &plan, &Brief { store: store.root().into(), node: node.id.clone() })?;
    let top = cx.checkout.as_ref().map(|checkout| &checkout.top);
    let subfolder = top.and_then(|top| cx.folder.strip_prefix(top).ok()).unwrap_or(Path::new("")).into();
    Ok(Up { place, fresh, left_behind, booted: Some(Booted { node, subfolder, tether }) })
}

/// Adds `node` to the store, hidden until its journal entry is closed. A project is added on demand.
fn enrol(store: &Store, parent: &Node, node: &Node, entries: &mut Vec<Entry>) -> Result<()> {
    let _lock = store.lock_project(&node.project)?;
    if let Some(name) = &node.name
        && let Some(owner) =
            store.all_nodes()?.iter().find(|other| other.project == node.project && other.name == node.name)
    {
        let mut problem = Problem::new(format!("the name `{name}` is taken by {}", owner.id));
        if owner.as_worktree().is_some() {
            problem = problem.hint(format!("to go on working there: `git dabs up --worktree {name}`"));
        }
        bail!(problem.hint(format!("choose another, or free it with `git dabs rm {name}`")));
    }
    entries.push(store.journal(&node.id, Action::Create { project: node.project.clone() })?);
    match (&parent.kind, store.node(&parent.id)) {
        (Kind::Project(_), Some(Node { kind: Kind::Project(_), .. })) => {}
        (Kind::Project(_), _) => store.add(parent)?,
        (_, Some(now)) if now.place().is_some() => {}
        _ => bail!("`{}` was removed meanwhile", parent.handle()),
    }
    store.add(node)
}

fn uncommitted_files(checkout: &Checkout) -> Result<usize> {
    let repo = Repo::open(&checkout.git_dir)?;
    let index = repo.index_in(&checkout.git_dir)?;
    let scan = Scan::of(&repo, files::open_dir(&checkout.top)?.as_fd(), &index, None)?;
    let staged = !repo.index_holds(&index, repo.head_tree_id()?.detach())?;
    Ok(scan.edits().max(staged.into()))
}

fn terminal_and_locale() -> impl Iterator<Item = (String, OsString)> {
    let is_wanted =
        |key: &str| ["TERM", "COLORTERM", "LANG", "LANGUAGE"].contains(&key) || key.starts_with("LC_");
    std::env::vars_os()
        .filter_map(move |(key, value)| Some((key.into_string().ok().filter(|key| is_wanted(key))?, value)))
}
