//! Starting git for a repository, with as much of the user's config as is safe for the job.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use gix::bstr::ByteSlice;

use super::stand_in::StandIn;
use super::{Git, Repo, UserConfig, command};

/// Runs git commands in one checkout.
pub struct CheckoutGit<'a> {
    git_dir: &'a Path,
    top: &'a Path,
    stand_in: Arc<StandIn>,
}

impl CheckoutGit<'_> {
    pub fn git(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git {
        Git::confined(self.git_dir, self.stand_in.clone(), arguments).work_tree(self.top)
    }
}

impl Repo {
    /// A git command that needs no checkout.
    pub fn git(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Git> {
        let stand_in = match self.stand_in.get() {
            Some(stand_in) => stand_in,
            None => {
                let made = StandIn::new(&self.common_dir, &self.config.allowed(self.object_hash())?)?;
                self.stand_in.get_or_init(|| made.into())
            }
        };
        Ok(Git::confined(self.git_dir(), stand_in.clone(), arguments)
            .env("GIT_OBJECT_DIRECTORY", self.objects_dir()))
    }

    /// A git command with all of the user's config, for what needs the user's own programs, such as
    /// a signer. It starts in the git dir, and must touch no file that a box has written.
    pub fn users_git(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git {
        Git::as_user(self.git_dir(), arguments)
    }

    /// Git for the checkout at `top`, whose own git dir is `git_dir`. It runs no filter.
    pub fn in_checkout<'a>(&self, git_dir: &'a Path, top: &'a Path) -> Result<CheckoutGit<'a>> {
        let config = self.with_config_of(git_dir, top, |config| config.allowed(self.object_hash()))?;
        Ok(CheckoutGit { git_dir, top, stand_in: StandIn::new(&self.common_dir, &config)?.into() })
    }

    /// The same with the user's filters, which start in `top`. No box may have written there.
    pub fn in_trusted_checkout<'a>(&self, git_dir: &'a Path, top: &'a Path) -> Result<CheckoutGit<'a>> {
        let config = self.with_config_of(git_dir, top, |config| {
            let mut file = config.allowed(self.object_hash())?;
            for setting in config.settings().iter().filter(|setting| setting.section == "filter") {
                let has_line = setting.is_filter_command() && !setting.value.is_empty();
                let prefix = if has_line { command::filter_prefix() } else { String::new() };
                setting.add_to(&mut file, [prefix.as_bytes(), &setting.value].concat().as_bstr())?;
            }
            Ok(file)
        })?;
        Ok(CheckoutGit { git_dir, top, stand_in: StandIn::new(&self.common_dir, &config)?.into() })
    }

    /// Each checkout can have config of its own, such as whether it is sparse.
    fn with_config_of<T>(
        &self,
        git_dir: &Path,
        top: &Path,
        read: impl FnOnce(&UserConfig) -> Result<T>,
    ) -> Result<T> {
        if git_dir == self.git_dir() { read(&self.config) } else { read(&UserConfig::of(git_dir, top)?) }
    }
}
