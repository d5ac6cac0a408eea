//! What a project's file asks of the host, and what the user has approved.
//!
//! Approval is by recipe: one that may read a key and has no network must not lend that to another.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::mem::take;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::egress::EgressRecord;
use super::{Blueprint, Found, Layer, Location, Owner, Resolved, Site, SourceKind, Spanned, shared_spaces};
use crate::Problem;
use crate::store::{Lock, NodeId, Relocation, Store, erase, files};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "grant", rename_all = "snake_case")]
pub enum Grant {
    Origin {
        kind: String,
        path: PathBuf,
        ro: bool,
    },
    Variable {
        name: String,
    },
    PassEnv {
        name: String,
    },
    Egress {
        to: String,
    },
    Clipboard,
    /// The project's check runs in a bundled or global recipe that has something of the user's.
    Check,
    /// A path in a space that overlaps one of the bundled or global recipe `with`.
    SharedSpace {
        path: PathBuf,
        with: String,
        ro: bool,
    },
    /// Its path, or else the variable that is all of it, whose value may differ at each login.
    Socket {
        socket: String,
    },
    HostPort {
        port: u16,
    },
    /// A fixed port of the host's, where the box could pose as one of the user's services.
    Listen {
        port: u16,
    },
    /// `content` is a digest of the Dockerfile.
    Build {
        dockerfile: PathBuf,
        content: String,
        context: PathBuf,
    },
    /// A private image is a secret too.
    Login {
        image: String,
    },
    /// A pattern of `.worktreeinclude`, and the `!` patterns after it.
    Include {
        pattern: String,
        except: BTreeSet<String>,
    },
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Origin { kind, path, ro } => {
                let access = if *ro || kind == "copy" { "read" } else { "read and write" };
                write!(f, "{access} {} ({kind})", path.display())
            }
            Self::Variable { name } => write!(f, "use ${name} in an origin"),
            Self::PassEnv { name } => write!(f, "pass ${name} into the box"),
            Self::Build { dockerfile, context, .. } => {
                write!(
                    f,
                    "build {} as it now reads, with the files in {}",
                    dockerfile.display(),
                    context.display()
                )
            }
            Self::SharedSpace { path, with, ro } => {
                let access = if *ro { "read" } else { "read and write" };
                write!(f, "{access} {}, where the recipe `{with}` keeps files", path.display())
            }
            Self::Check => f.write_str("run this project's check, with all that it has of yours"),
            Self::Clipboard => f.write_str("set your clipboard"),
            Self::Socket { socket } => write!(f, "connect to the socket {socket}"),
            Self::HostPort { port } => write!(f, "connect to the host's port {port}"),
            Self::Listen { port } => write!(f, "listen on the host's port {port}"),
            Self::Login { image } => write!(f, "pull {image} with your registry login"),
            Self::Include { pattern, .. } => {
                write!(f, "copy ignored files that match `{pattern}` into new worktrees")
            }
            Self::Egress { to } => write!(f, "widen its egress to {to}"),
        }
    }
}

/// One project's approvals.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trust {
    format: u32,
    /// By file, then by recipe.
    grants: BTreeMap<PathBuf, BTreeMap<String, BTreeSet<Grant>>>,
    #[serde(flatten)]
    egress: EgressRecord,
    include: Vec<Grant>,
}

impl Trust {
    pub fn load(store: &Store, project: &NodeId) -> Result<Self> {
        let damaged = || {
            Problem::new("cannot tell what you have trusted").hint("`git dabs trust --revoke` starts over")
        };
        Ok(files::read_json(&record(store, project)).with_context(damaged)?.unwrap_or_default())
    }

    pub fn update(store: &Store, project: &NodeId, change: impl FnOnce(&mut Self)) -> Result<()> {
        let _lock = Lock::wait(&store.folder("trust")?.join("lock"))?;
        let before = Self::load(store, project)?;
        let mut trust = before.clone();
        change(&mut trust);
        if trust == before {
            return Ok(());
        }
        files::write_json(&record(store, project), &Self { format: 1, ..trust })
    }

    pub fn revoke(store: &Store, project: &NodeId) -> Result<()> {
        match Self::load(store, project) {
            // The egress of earlier boots is a limit, not an approval.
            Ok(_) => Self::update(store, project, |trust| (trust.grants, trust.include) = Default::default()),
            Err(_) => erase(&record(store, project)),
        }
    }

    /// Carries the approvals for a repository's own files to where it has been moved.
    pub fn relocate(store: &Store, project: &NodeId, relocation: &Relocation) -> Result<()> {
        let moved = |mut path: PathBuf| {
            relocation.apply(&mut path);
            path
        };
        let moved_grant = |grant| match grant {
            Grant::Origin { kind, path, ro } => Grant::Origin { kind, path: moved(path), ro },
            Grant::Socket { socket } => Grant::Socket { socket: moved(socket.into()).display().to_string() },
            Grant::Build { dockerfile, content, context } => {
                Grant::Build { dockerfile: moved(dockerfile), content, context: moved(context) }
            }
            other => other,
        };
        Self::update(store, project, |trust| {
            for grants in trust.grants.values_mut().flat_map(BTreeMap::values_mut) {
                *grants = take(grants).into_iter().map(moved_grant).collect();
            }
            trust.grants =
                take(&mut trust.grants).into_iter().map(|(file, rest)| (moved(file), rest)).collect();
            trust.egress.egress_in = take(&mut trust.egress.egress_in)
                .into_iter()
                .map(|(file, rest)| (moved(file), rest))
                .collect();
        })
    }

    /// All that the recipe asks, approved or not.
    pub fn asked(&self, resolved: &Resolved<'_>, site: &Site<'_>) -> Vec<Spanned<Grant>> {
        let (recipe, mut asked) = (resolved.found.recipe, Vec::<Spanned<Grant>>::new());
        let mut ask = |value, span: &super::Span| asked.push(Spanned { value, span: span.clone() });
        let is_projects = resolved.found.file.layer == Layer::Project;
        let replaced = resolved.found.replaces.filter(|_| is_projects).map(|(replaced, _)| replaced);
        let mut replaced = replaced.into_iter().chain(resolved.found.replaced_default());
        let is_wider = self.widens(resolved)
            || replaced.any(|replaced| recipe.egress.value.is_wider_than(&replaced.egress.value));
        let value = Grant::Egress { to: recipe.egress.value.to_string() };
        let egress = is_wider.then(|| Spanned { value, span: recipe.egress.span.clone() });
        if !is_projects {
            let is_lent = resolved.found.is_projects_check && has_something_of_users(resolved);
            let check = is_lent.then(|| Spanned { value: Grant::Check, span: recipe.name.span.clone() });
            return egress.into_iter().chain(check).collect();
        }
        for (source, location) in &resolved.sources {
            for variable in source.origin.value.variables() {
                ask(Grant::Variable { name: variable.value.clone() }, &variable.span);
            }
            match (location, &source.kind.value) {
                (Location::Space(owner, place), _) => {
                    if let Some(other) =
                        shared_spaces::user_of(resolved.found.registry, recipe, *owner, place)
                    {
                        let variable = format!("${owner:?}_{}", place.space.name()).to_uppercase();
                        let path = Path::new(&variable).join(&place.path).components().collect();
                        let (with, ro) = (other.name.value.clone(), source.read_only);
                        ask(Grant::SharedSpace { path, with, ro }, &source.origin.span);
                    }
                }
                (Location::Host(path), SourceKind::Worktree(_)) if site.is_this_repository(path) => {}
                (Location::Host(path), SourceKind::Socket) => {
                    let socket = match (&source.origin.value.parts[..], &*source.origin.value.tail) {
                        ([(before, variable)], "") if before.is_empty() => format!("${}", variable.value),
                        _ => path.display().to_string(),
                    };
                    ask(Grant::Socket { socket }, &source.origin.span);
                }
                (Location::Host(path), kind) => {
                    ask(
                        Grant::Origin { kind: kind.name().into(), path: path.clone(), ro: source.read_only },
                        &source.origin.span,
                    );
                }
            }
        }
        match resolved.image.as_ref().zip(recipe.image.as_ref()) {
            Some((Blueprint::Dockerfile(file), written)) => {
                let (dockerfile, context) = (file.path.clone(), file.context.clone());
                ask(Grant::Build { dockerfile, content: files::digest(&file.text), context }, &written.span);
            }
            Some((Blueprint::Ref(image), written)) if (site.has_login)(image) => {
                ask(
                    Grant::Login { image: format!("{}/{}", image.registry(), image.repository()) },
                    &written.span,
                );
            }
            _ => {}
        }
        recipe.clipboard.iter().for_each(|span| ask(Grant::Clipboard, span));
        for port in &recipe.host_ports {
            ask(Grant::HostPort { port: port.value }, &port.span);
        }
        for Spanned { value, span } in &recipe.ports {
            value.on_host.into_iter().for_each(|port| ask(Grant::Listen { port }, span));
        }
        for name in &recipe.pass_env {
            ask(Grant::PassEnv { name: name.value.clone() }, &name.span);
        }
        asked.extend(egress);
        asked
    }

    /// What the recipe asks that is not yet approved.
    pub fn pending(&self, resolved: &Resolved<'_>, site: &Site<'_>) -> Vec<Spanned<Grant>> {
        let by_recipe = self.grants.get(&resolved.found.file.path);
        let approved = by_recipe.and_then(|by_recipe| by_recipe.get(&resolved.found.recipe.name.value));
        let has = |grant: &Grant| approved.is_some_and(|approved| approved.contains(grant));
        let mut asked = self.asked(resolved, site);
        asked.retain(|Spanned { value: grant, .. }| match grant {
            Grant::Egress { .. } => !has(grant) || self.widens(resolved),
            Grant::Origin { kind, path, .. } => {
                !has(grant) && !has(&Grant::Origin { kind: kind.clone(), path: path.clone(), ro: false })
            }
            _ => !has(grant),
        });
        asked
    }

    /// Approves `grants` for the recipe, and makes its egress the one to compare with.
    pub fn approve(&mut self, resolved: &Resolved<'_>, grants: &[Spanned<Grant>]) {
        let Found { file, recipe, .. } = resolved.found;
        if !grants.is_empty() {
            let by_recipe = self.grants.entry(file.path.clone()).or_default();
            by_recipe
                .entry(recipe.name.value.clone())
                .or_default()
                .extend(grants.iter().map(|grant| grant.value.clone()));
        }
        self.egress.note(resolved.found);
    }

    /// What these patterns of `.worktreeinclude` ask that is not yet approved.
    pub fn pending_include(&self, patterns: &[String]) -> Vec<Grant> {
        let covers = |approved: &Grant, asked: &Grant| match (approved, asked) {
            (Grant::Include { pattern: a, except: fewer }, Grant::Include { pattern: b, except }) => {
                a == b && fewer.is_subset(except)
            }
            _ => false,
        };
        include_grants(patterns)
            .filter(|asked| !self.include.iter().any(|approved| covers(approved, asked)))
            .collect()
    }

    pub fn approve_include(&mut self, patterns: &[String]) {
        self.include = include_grants(patterns).collect();
    }

    pub fn forget(&mut self, file: &Path) {
        self.grants.remove(file);
    }

    fn widens(&self, resolved: &Resolved<'_>) -> bool {
        self.egress.is_widened_by(resolved.found)
    }
}

/// Whether a box of the recipe gets more than the project's files and spaces of its own.
fn has_something_of_users(resolved: &Resolved<'_>) -> bool {
    let recipe = resolved.found.recipe;
    let is_users = |(_, location): &(_, Location)| match location {
        Location::Space(owner, _) => *owner == Owner::Project,
        Location::Host(path) => *path != resolved.dot,
    };
    !recipe.pass_env.is_empty() || !recipe.host_ports.is_empty() || resolved.sources.iter().any(is_users)
}

fn include_grants(patterns: &[String]) -> impl Iterator<Item = Grant> {
    let is_exception = |pattern: &&String| pattern.starts_with('!');
    patterns.iter().enumerate().filter(move |(_, pattern)| !is_exception(pattern)).map(
        move |(index, pattern)| Grant::Include {
            pattern: pattern.clone(),
            except: patterns[index..].iter().filter(is_exception).cloned().collect(),
        },
    )
}

fn record(store: &Store, project: &NodeId) -> PathBuf {
    store.root().join("trust").join(format!("{project}.json"))
}
