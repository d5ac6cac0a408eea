//! `doctor`: what this host can do, found out by doing it.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;

use super::guard::install::Hooks;
use super::{Context, Request, up};
use crate::Problem;
use crate::recipe::{Egress, File, Layer, Registry};
use crate::sandbox::init::MAX_PROCESSES;
use crate::sandbox::{APPARMOR_FIX, Command, Host, Instance, NAMESPACE_FIXES, helper};
use crate::store::{Kind, Node, Store, files};
use crate::text::some_of;
use crate::worktree::Worktree;

const OLDEST_GIT: [u32; 2] = [2, 36];
const LOW_ON_BYTES: u64 = 100 << 20;

#[derive(Serialize)]
pub struct Finding {
    pub subject: &'static str,
    pub health: Health,
    pub detail: String,
    pub fixes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Failed,
}

pub fn examine(cx: &Context) -> Vec<Finding> {
    let (must, should) = (
        |subject, outcome| finding(subject, Health::Failed, outcome),
        |subject, outcome| finding(subject, Health::Warning, outcome),
    );
    let host = Host::find(&Egress::None);
    let has_overlay = host.as_ref().ok().map(Host::has_overlay);
    let booted = host.is_ok().then(|| boot(Egress::None));
    let boots = matches!(booted, Some(Ok(())));

    let mut findings = vec![must("bwrap", host.and_then(|_| version_of("bwrap")))];
    findings.push(must("user namespaces", namespaces(boots)));
    findings.push(must("AppArmor", apparmor(boots)));
    findings.extend(booted.map(|booted| must("box", booted.map(|()| "one booted and ran a command".into()))));
    findings.extend(has_overlay.map(|has_overlay| should("overlay", overlay(has_overlay))));
    let network = if boots { boot(Egress::Open) } else { Host::find(&Egress::Open).map(drop) };
    findings
        .extend(has_overlay.map(|_| must("slirp4netns", network.and_then(|()| version_of("slirp4netns")))));
    findings.push(should("process limit", process_limit()));
    findings.push(must("git", git(boots)));
    findings.extend(cx.checkout.as_ref().map(|_| should("guard", guard(cx))));
    findings.push(must("store", store(&cx.store)));
    findings.extend(worktrees(cx));
    if cx.store.has_image("shell") {
        let staged = Problem::new("a staged image stands in for the built-in one");
        findings.push(should(
            "shell",
            Err(staged
                .hint(format!("if you did not mean that, rename {}", cx.store.image("shell").display()))
                .into()),
        ));
    }
    findings
}

fn finding(subject: &'static str, if_not: Health, outcome: Result<String>) -> Finding {
    match outcome {
        Ok(detail) => Finding { subject, health: Health::Ok, detail, fixes: Vec::new() },
        Err(error) => Finding {
            subject,
            health: if_not,
            detail: format!("{error:#}"),
            fixes: Problem::hints_in(&error).cloned().collect(),
        },
    }
}

/// In a store of its own, so that the user's stays as it is. No traffic is sent.
fn boot(egress: Egress) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let cx = Context::at(Store::at(&scratch.path().join("store"))?, scratch.path())?;
    let file = File::parse(Path::new("doctor"), Layer::Global, "recipes: {doctor: {image: shell}}".into());
    let registry = Registry::of_user(&cx.store)?.with(file);
    let recipe = cx.choose(registry.select(Some("doctor"), "")?)?.approve(&cx)?;
    let request = Request { egress: Some(egress), ..Request::default() };
    let booted = up(&cx, &recipe, &request, &|_| ())?.booted.context("no box booted")?;
    let exit = Instance::of(&booted.node).run_aside(&Command::shell("true"), |_| Ok(()));
    booted.end(&cx.store)?;
    ensure!(exit?.code() == 0, "`sh -c true` fails in a box");
    Ok(())
}

fn version_of(program: &str) -> Result<String> {
    let missing = || {
        Problem::new(format!("there is no `{program}` on PATH"))
            .hint(format!("`sudo apt install {program}`, or the like"))
    };
    let said = std::process::Command::new(files::find_program(program).ok_or_else(missing)?)
        .arg("--version")
        .output()?
        .stdout;
    let said = String::from_utf8_lossy(&said);
    let version = said.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    Ok(version.with_context(|| format!("`{program} --version` gives none"))?.into())
}

fn setting(name: &str) -> Option<String> {
    std::fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/")))
        .ok()
        .map(|value| value.trim().into())
}

fn namespaces(boots: bool) -> Result<String> {
    for name in ["user.max_user_namespaces", "kernel.unprivileged_userns_clone"] {
        ensure!(
            boots || setting(name).as_deref() != Some("0"),
            Problem::new(format!("{name} is 0")).hint(NAMESPACE_FIXES[0])
        );
    }
    Ok(if boots { "they work" } else { "no kernel setting forbids them" }.into())
}

fn apparmor(boots: bool) -> Result<String> {
    let restricts = setting("kernel.apparmor_restrict_unprivileged_userns").as_deref() == Some("1");
    ensure!(boots || !restricts, Problem::new("it restricts user namespaces").hint(APPARMOR_FIX));
    Ok(if restricts { "it lets bwrap make user namespaces" } else { "it does not restrict user namespaces" }
        .into())
}

fn overlay(has_overlay: bool) -> Result<String> {
    let lacking =
        Problem::new("this bwrap has none, so each boot copies its image, and toolchains are read-only");
    ensure!(has_overlay, lacking.hint("install bubblewrap 0.11 or later"));
    Ok("images and toolchains take throwaway writes".into())
}

fn process_limit() -> Result<String> {
    // In a container, uid 0 may be an ordinary user of the host's.
    let map = std::fs::read_to_string("/proc/self/uid_map")?;
    let is_hosts_root = rustix::process::getuid().is_root() && map.split_whitespace().take(2).eq(["0", "0"]);
    ensure!(
        !is_hosts_root,
        Problem::new("the kernel does not apply it to root's boxes").hint("run dabs as an ordinary user")
    );
    Ok(format!("{MAX_PROCESSES} to a box"))
}

fn git(boots: bool) -> Result<String> {
    let version = version_of("git")?;
    let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
    let [major, minor] = OLDEST_GIT;
    ensure!(
        numbers[..] >= OLDEST_GIT[..],
        Problem::new(format!("{version} is too old")).hint(format!("install git {major}.{minor} or later"))
    );
    if boots && helper::run("git --version", &[], &[], Stdio::null(), Stdio::null()).is_err() {
        let problem = Problem::new("there is none under /usr, so a box's commits cannot come home");
        return Err(problem.hint("install your system's own, as in `sudo apt install git`").into());
    }
    Ok(version)
}

fn guard(cx: &Context) -> Result<String> {
    ensure!(
        Hooks::of(cx)?.is_complete(),
        Problem::new("it is not installed in this repository").hint("`git dabs hook install`")
    );
    Ok("it is installed in this repository".into())
}

/// One finding for each worktree that is damaged. Nothing is mended here.
fn worktrees(cx: &Context) -> Vec<Finding> {
    let examine = |node: &Node| {
        let name = if node.project == cx.project_id { node.handle() } else { node.id.as_str() };
        let (health, error) = match Worktree::of(&cx.store, node)?.damage() {
            Ok(parts) if parts.is_empty() => return None,
            Ok(parts) => {
                let damage = Problem::new(format!("`{name}` has damage to {}", some_of(&parts)));
                (
                    Health::Warning,
                    damage.hint(format!("`git dabs info {name}`, or any other use, mends it")).into(),
                )
            }
            // Another project's repository may be on a disk that is not plugged in.
            Err(error) if node.project != cx.project_id => {
                (Health::Warning, error.context(format!("`{name}`")))
            }
            Err(error) => (Health::Failed, error.context(format!("`{name}`"))),
        };
        Some(finding("worktree", health, Err(error)))
    };
    cx.store.nodes().unwrap_or_default().iter().filter_map(examine).collect()
}

fn store(store: &Store) -> Result<String> {
    let (root, shown) = (store.root(), store.root().display());
    let existing = root.ancestors().find(|folder| folder.exists()).unwrap_or(root);
    let elsewhere = "point DABS_HOME at a folder of yours, on a disk with room";
    tempfile::tempfile_in(existing)
        .map_err(|error| Problem::new(format!("{shown} cannot be written: {error}")).hint(elsewhere))?;
    let is_private = existing != root || root.metadata()?.permissions().mode() & 0o077 == 0;
    let chmod = format!("`chmod 700 {}`", shell_words::quote(&root.to_string_lossy()));
    ensure!(is_private, Problem::new(format!("other users can look into {shown}")).hint(chmod));

    let nodes = store.nodes()?;
    let damaged: Vec<_> =
        nodes.iter().filter(|node| matches!(node.kind, Kind::Unreadable(_))).map(|node| &node.id).collect();
    let unreadable = Problem::new(format!("these nodes' records are unreadable: {}", some_of(&damaged)));
    ensure!(
        damaged.is_empty(),
        unreadable.hint(
            "`git dabs info NODE` says why; save what its spaces hold, then `git dabs rm NODE --force`"
        )
    );
    let disk = rustix::fs::statvfs(existing)?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let full = Problem::new(format!("its disk has only {} MiB left", free >> 20));
    ensure!(
        free >= LOW_ON_BYTES,
        full.hint("`git dabs prune` and `git dabs rm --clean-worktrees` make room")
    );
    Ok(format!("{shown}, with {} free", indicatif::HumanBytes(free)))
}
