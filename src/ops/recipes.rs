//! The recipes in force where a command runs: finding, checking and trusting them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Context;
use crate::Problem;
use crate::image::{self, Shelf};
use crate::recipe::trust::{Grant, Trust};
use crate::recipe::{
    Code, Diagnostic, Egress, FILE_NAME, File, Found, Layer, Registry, Report, Resolved, Site, SourceKind,
    Spanned,
};
use crate::sandbox::Host;
use crate::store::files;
use crate::worktree::Checkout;
use crate::worktree::include::{self, Include};

/// A recipe that can boot here, once its pending grants are approved.
pub struct Chosen<'a> {
    pub resolved: Resolved<'a>,
    pending: Vec<Spanned<Grant>>,
    include: Include,
    pending_include: Vec<Grant>,
}

/// A recipe that has all the trust it needs. Only this can boot.
pub struct Trusted<'a> {
    pub(super) resolved: Resolved<'a>,
    pub(super) include: Include,
}

impl Context {
    /// The top of the user's checkout; outside a repository, the current folder.
    pub fn top(&self) -> &Path {
        self.checkout.as_ref().map_or(&self.project.path, |checkout| &checkout.top)
    }

    pub fn registry(&self) -> Result<Registry> {
        let project = Registry::project_file(&self.folder, self.top())?;
        Ok(project.into_iter().fold(Registry::of_user(&self.store)?, Registry::with))
    }

    /// The registry with the file at `path`, or the `dabs.yaml` in that folder, and the layer it is.
    pub fn registry_with(&self, path: &Path) -> Result<(Registry, Layer)> {
        let path = if path.is_dir() { &path.join(FILE_NAME) } else { path };
        let (identity, layer) = self.identify(path)?;
        Ok((Registry::of_user(&self.store)?.with(File::read_as(path, &identity, layer)?), layer))
    }

    /// What the recipe file at `path` counts as. One in a dabs checkout is judged as if it were in the
    /// user's, where it would land.
    pub fn identify(&self, path: &Path) -> Result<(PathBuf, Layer)> {
        // Its folder is resolved, and not the file: relative paths start beside a link to it.
        let absolute = std::path::absolute(path)?;
        let mut folder = files::resolve(absolute.parent().unwrap_or(&absolute))?;
        if self.store.node_holding(&folder).is_some() {
            folder = Self::at(self.store.clone(), &folder)?.folder;
        }
        let path = folder.join(path.file_name().unwrap_or_default());
        let layer = if path == Registry::global_path(&self.store) { Layer::Global } else { Layer::Project };
        Ok((path, layer))
    }

    pub fn site(&self) -> Site<'_> {
        fn repository_of(folder: &Path) -> Option<PathBuf> {
            Some(Checkout::around(folder).ok()??.common_dir)
        }
        // Inside a dabs checkout, the user's own may lack the matching folder.
        let folder = self.folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(self.top());
        Site {
            store: &self.store,
            folder,
            top: self.top(),
            repository_of: &repository_of,
            has_login: &image::has_login,
            staged: Default::default(),
            seen: Default::default(),
        }
    }

    /// All that is wrong with one of the registry's files, on this host.
    pub fn check(&self, registry: &Registry, file: &File) -> Result<Report> {
        let (site, trust) = (self.site(), Trust::load(&self.store, &self.project_id)?);
        let lacking = [Egress::None, Egress::Open, Egress::Allow(Vec::new())]
            .map(|egress| Host::find(&egress).err().and_then(|error| error.downcast::<Problem>().ok()));
        let mut found: Vec<_> = file.own_diagnostics().cloned().collect();
        found.extend(
            file.default.iter().chain(&file.reconcile.recipe).filter_map(|name| registry.check_name(name)),
        );
        for resolved in resolve_all(registry, file, &site) {
            let mut pending = trust.pending(&resolved, &site);
            // Any new recipe may be a deleted one renamed, which is not worth saying until it can boot.
            if resolved.diagnostics.iter().any(|diagnostic| diagnostic.code.refuses_boot()) {
                pending.retain(|grant| !matches!(grant.value, Grant::Egress { .. }));
            }
            found.extend(pending.into_iter().map(|grant| {
                let message = match (&grant.value, &file.text[grant.span.clone()]) {
                    (Grant::Origin { kind, .. }, written) if written.contains('$') => {
                        format!("not yet trusted to {kind} {written}")
                    }
                    (grant, _) => format!("not yet trusted to {grant}"),
                };
                Diagnostic::new(Code::Untrusted, &grant.span, message).help("`git dabs trust` approves it")
            }));
            let recipe = resolved.found.recipe;
            if let Some(image) = &recipe.image {
                if resolved.image.as_ref().is_some_and(|image| Shelf::of(&self.store).lacks(image)) {
                    let help =
                        format!("the next boot gets it, and so does `git dabs build {}`", recipe.name.value);
                    found.push(
                        Diagnostic::new(Code::NotBuilt, &image.span, "this image is not built yet")
                            .help(help),
                    );
                }
                let problem = match recipe.egress.value {
                    Egress::None => lacking[0].as_ref(),
                    Egress::Open => lacking[1].as_ref(),
                    Egress::Allow(_) | Egress::Deny(_) => lacking[2].as_ref(),
                };
                let span = if lacking[0].is_some() { &image.span } else { &recipe.egress.span };
                found.extend(problem.map(|problem| {
                    Diagnostic::new(Code::HostCannot, span, problem.to_string())
                        .help(problem.hints().join("; "))
                }));
            }
            found.extend(resolved.diagnostics);
        }
        Ok(file.report(found))
    }

    /// Fails with a [`Report`] on a recipe that cannot boot.
    pub fn choose<'a>(&self, found: Found<'a>) -> Result<Chosen<'a>> {
        let site = self.site();
        let resolved = found.resolve(&site);
        if resolved.diagnostics.iter().any(|diagnostic| diagnostic.code.refuses_boot()) {
            bail!(found.file.report(resolved.diagnostics));
        }
        let trust = Trust::load(&self.store, &self.project_id)?;
        let cuts =
            found.recipe.sources.iter().any(|source| matches!(source.kind.value, SourceKind::Worktree(_)));
        let include = if cuts { Include::read(self.top())? } else { Include::default() };
        Ok(Chosen {
            pending: trust.pending(&resolved, &site),
            pending_include: trust.pending_include(&include.0),
            resolved,
            include,
        })
    }

    fn update_trust(&self, change: impl FnOnce(&mut Trust)) -> Result<()> {
        self.claim()?;
        Trust::update(&self.store, &self.project_id, change)
    }

    /// Approves what the project now asks, and no longer anything else. Returns that, by who asks.
    pub fn trust(&self, registry: &Registry) -> Result<Vec<(String, Vec<Grant>)>> {
        let (of_file, include) = (self.trust_file(registry)?, Include::read(self.top())?);
        self.update_trust(|trust| trust.approve_include(&include.0))?;
        Ok([vec![(include::FILE_NAME.to_owned(), Trust::default().pending_include(&include.0))], of_file]
            .concat())
    }

    /// The same for the project's `dabs.yaml` alone.
    pub fn trust_file(&self, registry: &Registry) -> Result<Vec<(String, Vec<Grant>)>> {
        registry.check_readable()?;
        let (site, mut approved) = (self.site(), Vec::new());
        self.update_trust(|trust| {
            registry.layer(Layer::Project).iter().for_each(|file| trust.forget(&file.path));
            // One of the user's own asks for something only where it has come to replace the project's, or
            // is to run the project's check.
            let check =
                registry.for_check().and_then(Result::ok).filter(|found| found.file.layer != Layer::Project);
            for found in registry.recipes().into_values().chain(check) {
                let resolved = found.resolve(&site);
                let asked = trust.asked(&resolved, &site);
                trust.approve(&resolved, &asked);
                if found.file.layer == Layer::Project || !asked.is_empty() {
                    approved.push((
                        found.recipe.name.value.clone(),
                        asked.into_iter().map(|grant| grant.value).collect(),
                    ));
                }
            }
        })?;
        Ok(approved)
    }
}

impl<'a> Chosen<'a> {
    /// The grants that are not yet approved.
    pub fn asks(&self) -> impl Iterator<Item = &Grant> {
        self.pending.iter().map(|grant| &grant.value).chain(&self.pending_include)
    }

    /// Records those as approved. Call it only if there are none, or the user has agreed.
    pub fn approve(self, cx: &Context) -> Result<Trusted<'a>> {
        if self.resolved.found.registry.layer(Layer::Project).is_some() || !self.pending.is_empty() {
            cx.update_trust(|trust| trust.approve(&self.resolved, &self.pending))?;
        }
        if !self.pending_include.is_empty() {
            cx.update_trust(|trust| trust.approve_include(&self.include.0))?;
        }
        Ok(Trusted { resolved: self.resolved, include: self.include })
    }
}

fn resolve_all<'a>(
    registry: &'a Registry,
    file: &File,
    site: &Site<'_>,
) -> impl Iterator<Item = Resolved<'a>> {
    let layer = file.layer;
    registry
        .up_to(layer)
        .into_values()
        .filter(move |found| found.file.layer == layer)
        .map(|found| found.resolve(site))
}
