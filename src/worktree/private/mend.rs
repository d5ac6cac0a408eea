//! Finding and mending damage in a private git dir, which a box can empty and a kill can leave locked.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use gix::bstr::ByteSlice;

use super::{BASE_LINK, HISTORY};
use crate::sandbox::Mount;
use crate::store::{Lock, files};
use crate::worktree::{Base, Worktree, git, refs};

/// Where the helper box finds the fresh git dir.
const FRESH: &str = "/run/dabs/fresh";

const MAX_TEXT_BYTES: u64 = 64 << 20;

impl Worktree<'_> {
    /// Whether the files that git cannot do without are there. This starts no program.
    pub(in crate::worktree) fn is_private_dir_sound(&self) -> bool {
        let read = |name: &str| self.read_private(name, MAX_TEXT_BYTES).unwrap_or_default();
        let (head, branch) = (read("HEAD"), self.branch_ref());
        let has_head = match head.trim().strip_prefix(b"ref: ") {
            Some(name) if name == branch.as_bytes() => {
                let loose = read(&branch);
                git::parse_id(&loose).is_ok()
                    || loose.starts_with(b"ref: ")
                    || read("packed-refs").contains_str(format!(" {branch}\n"))
            }
            Some(name) => name.starts_with(b"refs/"),
            None => git::parse_id(&head).is_ok(),
        };
        let Ok(dir) = files::open_dir(&self.private_dir()) else { return false };
        let has_index = files::open_untrusted(&dir, "index".as_ref())
            .is_ok_and(|index| index.metadata().is_ok_and(|index| index.len() > 0));
        has_head
            && has_index
            && has_entry(&dir, BASE_LINK)
            && read("objects/info/alternates").lines().any(|line| line == self.in_box(HISTORY).as_bytes())
            && is_usable_config(&read("config"))
            && !self.has_stale_private_lock(&dir)
    }

    fn has_stale_private_lock(&self, dir: &std::os::fd::OwnedFd) -> bool {
        let locked = ["HEAD", "index", "config", "packed-refs", "refs/stash", &self.branch_ref()];
        locked.iter().any(|name| has_entry(dir, &format!("{name}.lock"))) && !self.has_busy_box()
    }

    /// Puts back what is missing, from what the host has imported. The checkout's files stay as they are.
    pub(in crate::worktree) fn mend_private_dir(&self, lock: &Lock) -> Result<()> {
        let (repo, fresh) = (self.repo()?, files::private_temp_dir()?);
        let base = Base { name: self.record.base.clone(), tip: self.base_in_box()? };
        let last_known =
            [self.last_synced(), git::peek(&self.record.git_dir, base.tip.kind(), &self.branch_ref())?];
        let head = last_known.into_iter().flatten().next().unwrap_or(base.tip);
        self.write_private_dir(fresh.path(), &base, head)?;

        let (mut known, mut stashes, mut tips) = (String::new(), Vec::new(), vec![head]);
        for (name, id) in self.own_refs()?.into_iter().filter(|(_, id)| repo.has_object(id)) {
            let is = |kind: &str| name.starts_with_str(kind);
            if is(refs::HEADS) || is(refs::TAGS) {
                writeln!(known, "{id} refs/{name}")?;
            } else if is(refs::STASH) {
                stashes.push((repo.find_commit(id)?.time()?.seconds, id));
            } else if !is(refs::TIPS) && !is(refs::DETACHED) {
                // The rest was never the box's.
                continue;
            }
            tips.push(id);
        }
        stashes.sort();
        let stashes: String = stashes.iter().map(|(_, id)| format!("{id}\n")).collect();
        fs::write(fresh.path().join("known-refs"), known)?;
        fs::write(fresh.path().join("known-stashes"), stashes)?;

        let (history, mut shared) = (self.history(), self.history().tips().into_iter().collect::<Vec<_>>());
        shared.retain(|id| repo.has_object(id));
        tips.retain(|id| repo.has_all([*id], &shared));
        let pack = repo.pack_of(tips, shared, &[&history.objects()], &self.dir)?;

        files::make_dirs(&self.private_dir())?;
        fs::set_permissions(self.private_dir(), fs::Permissions::from_mode(0o755))?;
        let arguments = [FRESH, if self.has_busy_box() { "busy" } else { "idle" }];
        let mounts = [Mount::read_only(fresh.path(), FRESH)];
        self.change_private_dir(lock, include_str!("mend.sh"), &arguments, &mounts, pack)
    }
}

fn has_entry(dir: &std::os::fd::OwnedFd, name: &str) -> bool {
    files::open_beneath(dir, Path::new(name), rustix::fs::OFlags::PATH | rustix::fs::OFlags::NOFOLLOW).is_ok()
}

/// Git refuses a config that names SHA-1 as the object format, once `git init` has been run on it.
fn is_usable_config(text: &[u8]) -> bool {
    let names_sha1 = |config: &gix::config::File| {
        config.raw_value("extensions.objectFormat").is_ok_and(|name| name == "sha1")
    };
    !text.is_empty() && gix::config::File::try_from(text.as_bstr()).is_ok_and(|config| !names_sha1(&config))
}
