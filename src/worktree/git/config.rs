//! The user's git config, and the part of it that dabs's own git may see.
//!
//! Config can name programs, and each release of git adds ways to do that. So nothing is turned off
//! by name here: a key has no effect unless it is in [`ALLOWED`].

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gix::bstr::{BStr, BString, ByteSlice};

use super::Git;

/// Keys that hold plain data, by section. None of them names a program.
const ALLOWED: [(&str, &str); 10] = [
    ("author", "name email"),
    ("checkout", "workers thresholdforparallelism"),
    ("committer", "name email"),
    (
        "core",
        "abbrev attributesfile autocrlf bigfilethreshold checkroundtripencoding checkstat compression eol \
         filemode fsync fsyncmethod ignorecase logallrefupdates loosecompression quotepath \
         sharedrepository sparsecheckout sparsecheckoutcone symlinks trustctime",
    ),
    (
        "diff",
        "algorithm context dstprefix indentheuristic interhunkcontext noprefix renamelimit renames srcprefix",
    ),
    ("i18n", "commitencoding"),
    ("index", "version"),
    ("merge", "directoryrenames log renamelimit renames renormalize suppressdest"),
    ("pack", "compression threads windowmemory"),
    ("user", "name email useconfigonly"),
];

/// What dabs needs of git, whatever the user has set.
const FIXED: [(&str, &str); 6] = [
    ("core.useReplaceRefs", "false"),
    ("core.safecrlf", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    // Many boxes share one repository.
    ("core.filesRefLockTimeout", "5000"),
    ("core.packedRefsTimeout", "10000"),
];

/// The file in the shared git dir with dabs's settings for the user's own git in a worktree's checkout.
pub const PINNED_CONFIG: &str = "dabs.config";

/// All of the config that the user has given git in one checkout, as plain data.
pub struct UserConfig(Vec<Setting>);

/// One line of config. Git gives the section and the name in lower case.
#[derive(Clone)]
pub struct Setting {
    pub section: String,
    pub subsection: Option<BString>,
    pub name: String,
    pub value: BString,
    pub scope: Scope,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The repository's own config, or a file that this includes.
    Repository,
    /// `git -c`, or the environment.
    Command,
    Other,
}

impl UserConfig {
    /// Asks git, which alone knows where its system config is and which conditional includes apply.
    pub fn of(git_dir: &Path, top: &Path) -> Result<Self> {
        let listed = Git::as_user(git_dir, ["config", "--list", "--show-scope", "--show-origin", "-z"])
            .work_tree(top)
            .run()?;
        Ok(Self::parse(&listed))
    }

    fn parse(listed: &[u8]) -> Self {
        let setting = |&[scope, origin, entry]: &[&[u8]; 3]| {
            if origin.ends_with_str(format!("/{PINNED_CONFIG}")) {
                return None;
            }
            // A key with no value is true.
            let (key, value) = entry.split_once_str("\n").unwrap_or((entry, b"true"));
            let (section, subsection, name) = split_key(key)?;
            Some(Setting {
                section: section.to_string(),
                subsection: subsection.map(ToOwned::to_owned),
                name: name.to_string(),
                value: value.into(),
                scope: match scope {
                    b"local" => Scope::Repository,
                    b"command" => Scope::Command,
                    _ => Scope::Other,
                },
            })
        };
        let fields: Vec<_> = listed.split_str("\0").collect();
        Self(fields.as_chunks().0.iter().filter_map(setting).collect())
    }

    /// The part that holds beyond this one command.
    #[must_use]
    pub fn lasting(&self) -> Self {
        Self(self.0.iter().filter(|setting| setting.scope != Scope::Command).cloned().collect())
    }

    /// Every setting, in the order in which git reads them.
    pub fn settings(&self) -> &[Setting] {
        &self.0
    }

    /// Every value of a key that can have several.
    pub fn values<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a BStr> {
        self.0.iter().filter(move |setting| setting.has_key(key)).map(|setting| setting.value.as_bstr())
    }

    pub fn string(&self, key: &str) -> Option<&BStr> {
        self.values(key).last()
    }

    /// `None` also if the value is not a boolean.
    pub fn boolean(&self, key: &str) -> Option<bool> {
        gix::config::Boolean::try_from(self.string(key)?).ok().map(bool::from)
    }

    /// The value with a leading `~` expanded.
    pub fn path(&self, key: &str) -> Result<Option<PathBuf>> {
        let Some(value) = self.string(key).filter(|value| !value.is_empty()) else { return Ok(None) };
        let home = std::env::home_dir();
        let context =
            gix::config::path::interpolate::Context { home_dir: home.as_deref(), ..Default::default() };
        let path = gix::config::Path::from(value.to_owned()).interpolate(context);
        path.map(Some).with_context(|| format!("cannot expand `{key}`"))
    }

    /// The names of the configured filters.
    pub fn filters(&self) -> BTreeSet<&BStr> {
        let filters = self.0.iter().filter(|setting| setting.section == "filter");
        filters.filter_map(|setting| setting.subsection.as_ref().map(|name| name.as_bstr())).collect()
    }

    /// The full name of the remote-tracking branch that the local `branch`, in full, follows.
    pub fn upstream_of(&self, branch: &str) -> Option<String> {
        let branch = branch.strip_prefix("refs/heads/")?;
        let remote = self.string(&format!("branch.{branch}.remote"))?;
        let merged = self.string(&format!("branch.{branch}.merge"))?.to_str().ok()?;
        self.values(&format!("remote.{remote}.fetch")).find_map(|refspec| {
            let (from, to) = refspec.to_str().ok()?.trim_start_matches('+').split_once(':')?;
            match from.split_once('*') {
                Some((start, end)) => Some(to.replace('*', merged.strip_prefix(start)?.strip_suffix(end)?)),
                None => (from == merged).then(|| to.to_owned()),
            }
        })
    }

    /// The whole config for a git process or a gix handle that works on what a box has written.
    pub(super) fn allowed(&self, hash: gix::hash::Kind) -> Result<gix::config::File> {
        let mut file = gix::config::File::default();
        if hash != gix::hash::Kind::Sha1 {
            file.set_raw_value("core.repositoryFormatVersion", "1")?;
            file.set_raw_value("extensions.objectFormat", hash.to_string().as_str())?;
        }
        // Git takes its default for this from `core.bare`, which would forbid every checkout.
        let keeps_reflogs = self.boolean("core.bare") != Some(true);
        file.set_raw_value("core.logAllRefUpdates", keeps_reflogs.to_string().as_str())?;
        for setting in self.0.iter().filter(|setting| setting.is_allowed()) {
            setting.add_to(&mut file, setting.value.as_ref())?;
        }
        for (key, value) in FIXED {
            file.set_raw_value(key, value)?;
        }
        Ok(file)
    }
}

impl Setting {
    pub fn has_key(&self, key: &str) -> bool {
        split_key(key.as_bytes()).is_some_and(|(section, subsection, name)| {
            section.eq_ignore_ascii_case(self.section.as_bytes())
                && subsection == self.subsection.as_ref().map(|name| name.as_bstr())
                && name.eq_ignore_ascii_case(self.name.as_bytes())
        })
    }

    /// Whether it is the shell line of a clean or smudge filter.
    pub fn is_filter_command(&self) -> bool {
        self.section == "filter" && ["clean", "smudge", "process"].contains(&&*self.name)
    }

    /// Adds this key to the end of `file`, with `value`.
    pub fn add_to(&self, file: &mut gix::config::File, value: &BStr) -> Result<()> {
        file.new_section(&self.section, self.subsection.clone())?.push(&self.name, Some(value))?;
        Ok(())
    }

    fn is_allowed(&self) -> bool {
        let is_listed = |(section, names): &(&str, &str)| {
            *section == self.section && names.split_whitespace().any(|name| name == self.name)
        };
        self.subsection.is_none() && ALLOWED.iter().any(is_listed)
    }
}

/// The section, subsection and name of a key. Only the subsection can have dots.
fn split_key(key: &[u8]) -> Option<(&BStr, Option<&BStr>, &BStr)> {
    let (section, rest) = key.split_once_str(".")?;
    Some(match rest.rsplit_once_str(".") {
        Some((subsection, name)) => (section.into(), Some(subsection.into()), name.into()),
        None => (section.into(), None, rest.into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(entries: &[u8]) -> UserConfig {
        let scoped =
            entries.split_str("\0").flat_map(|entry| [b"local\0file:config\0", entry, b"\0"].concat());
        UserConfig::parse(&scoped.collect::<Vec<_>>())
    }

    #[test]
    fn only_listed_keys_get_through() -> Result<()> {
        let config = parse(
            b"core.autocrlf\ninput\0core.fsmonitor\n./x\0hook.a.command\n./x\0diff.d.algorithm\n./x\0\
              invented.program\n./x\0user.name\nA \"B\" #\nC\0",
        );
        let allowed = config.allowed(gix::hash::Kind::Sha1)?.to_bstring();
        assert!(!allowed.contains_str("./x"), "{allowed}");
        let read = gix::config::File::try_from(allowed.as_bstr())?;
        assert_eq!(read.raw_value("core.autocrlf")?, "input");
        assert_eq!(read.raw_value("user.name")?, "A \"B\" #\nC");
        Ok(())
    }

    #[test]
    fn the_last_value_wins_and_a_bare_key_is_true() {
        let config = parse(b"merge.ff\nfalse\0merge.ff\0filter.A.b.clean\ncat\0");
        assert_eq!(config.boolean("merge.FF"), Some(true));
        assert_eq!(config.string("filter.A.b.clean"), Some("cat".into()));
        assert_eq!(config.string("filter.a.b.clean"), None);
    }

    #[test]
    fn an_upstream_is_found_through_the_refspec() {
        let config = parse(
            b"branch.a/b.remote\nup\0branch.a/b.merge\nrefs/heads/c/d\0\
              remote.up.fetch\n+refs/heads/*:refs/remotes/up/*\0",
        );
        assert_eq!(config.upstream_of("refs/heads/a/b").as_deref(), Some("refs/remotes/up/c/d"));
        assert_eq!(config.upstream_of("refs/heads/main"), None);
    }
}
