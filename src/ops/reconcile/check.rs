//! Running the check on a commit, in a fresh box.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use gix::ObjectId;

use super::{Options, Queue};
use crate::Progress;
use crate::ops::{Chosen, Context, Request, SetupFailed, Trusted, set_up, up};
use crate::recipe::Layer;
use crate::sandbox::{Command, Instance};
use crate::store::{Node, files};

/// Hears how the checks go.
#[derive(Clone, Copy)]
pub struct Reporter {
    /// With the base, and the worktrees that are on top of it.
    pub starting: fn(&str, &[&Node]),
    pub output: fn(&[u8]) -> io::Result<()>,
}

pub struct Check<'a> {
    pub recipe: Trusted<'a>,
    pub line: String,
    pub options: &'a Options,
}

impl Queue {
    /// The recipe for the check's box. With none named, it is the bundled one, whoever replaces that.
    pub fn check_recipe<'a>(cx: &Context, registry: &'a crate::recipe::Registry) -> Result<Chosen<'a>> {
        match registry.for_check() {
            Some(found) => cx.choose(found?),
            None => cx.choose(*registry.up_to(Layer::Bundled).get("wtbox").context("no bundled recipe")?),
        }
    }
}

impl Check<'_> {
    /// Whether the check passes on `commit`. Its output goes to `log` as well.
    pub(super) fn passes(
        &self,
        cx: &Context,
        queue: &Queue,
        commit: ObjectId,
        log: &Path,
        reporter: Reporter,
    ) -> Result<bool> {
        files::make_dirs(log.parent().unwrap_or(log))?;
        let file = File::create(log)?;
        let output = |bytes: &[u8]| (&file).write_all(bytes).and_then(|()| (reporter.output)(bytes));
        // If the image has to be built first, that shows as the check's own output does.
        let listener = |progress: Progress<'_>| {
            if let Progress::Output(bytes) = progress {
                let _ = output(bytes);
            }
        };
        let (egress, allow) = (self.options.egress.clone(), self.options.allow.clone());
        let request = Request { egress, allow, is_trial: true, ..Request::default() };
        up::trial(cx, &self.recipe, &request, &queue.base, commit, &listener, |booted| {
            match set_up(&cx.store, &booted.node, &self.recipe.resolved.found.recipe.setup, |_| (), output) {
                // The work under test may be what broke it.
                Err(error) if error.is::<SetupFailed>() => {
                    return Ok(output(format!("{error}\n").as_bytes()).map(|()| false)?);
                }
                other => other?,
            }
            // The line is written for the folder of the file that it comes from.
            let file = queue
                .registry
                .layer(Layer::Project)
                .filter(|file| file.reconcile.check.as_ref() == Some(&self.line));
            let subfolder = file
                .and_then(|file| file.path.parent()?.strip_prefix(cx.top()).ok())
                .map(PathBuf::from)
                .unwrap_or_default();
            Ok(Instance::of(&booted.node)
                .run_aside(&Command { subfolder, ..Command::shell(&self.line) }, output)?
                .code()
                == 0)
        })
    }
}
