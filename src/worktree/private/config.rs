//! The config that a private git dir starts with.

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::{EXCLUDE_IN_BOX, HISTORY, LFS};
use crate::worktree::{Repo, Worktree, lfs};

const SETTINGS: [&str; 7] = [
    "core.autocrlf",
    "core.eol",
    "core.fileMode",
    "core.ignoreCase",
    "core.symlinks",
    "core.sparseCheckout",
    "core.sparseCheckoutCone",
];

impl Worktree<'_> {
    /// The user's name and the settings that shape a checkout. No remotes, hooks or signing.
    pub(super) fn private_config(&self, start: ObjectId) -> Result<Vec<u8>> {
        let checkout = Repo::open(&self.admin_dir()).or_else(|_| Repo::open(&self.record.git_dir))?;
        let mut config = gix::config::File::default();
        // `git init` sets the version back to 0 for SHA-1, and git then refuses any extension.
        if checkout.object_hash() != gix::hash::Kind::Sha1 {
            config.set_raw_value("core.repositoryFormatVersion", "1")?;
            config.set_raw_value("extensions.objectFormat", checkout.object_hash().to_string().as_str())?;
        }
        config.set_raw_value("core.logAllRefUpdates", "true")?;
        config.set_raw_value("core.excludesFile", EXCLUDE_IN_BOX)?;
        for key in SETTINGS {
            if let Some(value) = checkout.config().string(key) {
                config.set_raw_value(key, value.as_bstr())?;
            }
        }
        for (part, fallback) in [("name", "dabs"), ("email", "dabs@localhost")] {
            let variable = std::env::var(format!("GIT_AUTHOR_{}", part.to_uppercase())).ok();
            let configured = |section| checkout.config().string(&format!("{section}.{part}"));
            let value = variable.as_deref().map(Into::into).or(configured("author")).or(configured("user"));
            config.set_raw_value_by("user", None, part, value.unwrap_or(fallback.into()))?;
        }
        if checkout.has_filter(lfs::FILTER) {
            let (lfs, history) = (self.in_box(LFS), self.in_box(HISTORY));
            let filter = |way| format!("sh {lfs}/filter {way} {history}/lfs {lfs}/objects");
            config.set_raw_value("filter.lfs.clean", filter("clean").as_str())?;
            config.set_raw_value("filter.lfs.smudge", filter("smudge").as_str())?;
            config.set_raw_value("filter.lfs.required", "true")?;
        }
        for declared in checkout.declared_submodules(start).unwrap_or_default() {
            if self.submodules().any(|submodule| submodule.path_in_outer() == declared.path) {
                config.set_raw_value_by("submodule", Some(declared.name.as_bstr()), "active", "true")?;
            }
        }
        Ok(config.to_bstring().into())
    }
}
