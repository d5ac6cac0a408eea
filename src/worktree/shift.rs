//! Moving a branch of the user's, together with the checkout that is on it.
//!
//! The ref moves first, by compare-and-swap, and that decides it. The files follow.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::content::Change;
use super::git::Edits;
use super::git::locks::IndexLock;
use super::landing::Divergence;
use super::obstacles::{Obstacle, UsersCheckout};
use super::{Repo, Target, git};
use crate::sandbox::Origin;
use crate::store::files;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shift {
    pub git_dir: PathBuf,
    /// In full.
    pub branch: String,
    #[serde(with = "git::as_hex")]
    pub from: ObjectId,
    #[serde(with = "git::as_hex")]
    pub to: ObjectId,
}

impl Shift {
    #[must_use]
    pub fn reversed(&self) -> Self {
        Self { from: self.to, to: self.from, ..self.clone() }
    }

    pub fn short_name(&self) -> &str {
        super::base::short_name(&self.branch)
    }

    /// Takes the branch's new name, if the user has renamed it since.
    pub fn follow_rename(&mut self, repo: &Repo) -> Result<()> {
        self.branch = Target::find(repo, &self.branch, || Ok(self.to))?.name;
        Ok(())
    }

    /// Whether the branch still has the changes of this move, in these commits or in rewritten ones.
    pub fn still_stands(&self, repo: &Repo) -> Result<bool> {
        let Some(tip) = repo.tip(&self.branch)?.filter(|_| repo.has_object(self.to)) else {
            return Ok(false);
        };
        Divergence::of(repo, self.to, tip)?.has_landed()
    }

    fn changes(&self, repo: &Repo) -> Result<Vec<Change>> {
        repo.changes(repo.tree_of(self.from)?, repo.tree_of(self.to)?)
    }

    /// What keeps the branch from moving now.
    pub fn obstacle(&self, repo: &Repo) -> Result<Option<Obstacle>> {
        if repo.tip(&self.branch)? != Some(self.from) {
            return Ok(Some(Obstacle::new(format!("{} has moved on", self.short_name()))));
        }
        UsersCheckout::all_on(repo, &self.branch)?.obstacle(&self.changes(repo)?)
    }

    /// Call it right after [`Self::obstacle`] has found none. If it fails, [`Self::finish`] sorts out
    /// what is left.
    pub fn run(&self, repo: &Repo, reason: &str) -> Result<()> {
        let (checkouts, changes) = (UsersCheckout::all_on(repo, &self.branch)?, self.changes(repo)?);
        let filtered = checkouts
            .iter()
            .map(|checkout| self.filter(repo, checkout, &changes))
            .collect::<Result<Vec<_>>>()?;
        self.move_ref(repo, reason)?;
        checkouts
            .iter()
            .zip(filtered)
            .try_for_each(|(checkout, filtered)| self.move_files(repo, checkout, filtered))
    }

    /// Ends a move that was cut short, forward if it can and otherwise back. Says whether it stands.
    pub fn finish(&self, repo: &Repo) -> Result<bool> {
        git::clear_dead_edits(repo.common_dir())?;
        let tip = repo.tip(&self.branch)?;
        if tip != Some(self.to) {
            return Ok(tip != Some(self.from)
                && tip.map(|tip| repo.is_ancestor(self.to, tip)).transpose()? == Some(true));
        }
        let changes = self.changes(repo)?;
        for checkout in UsersCheckout::all_on(repo, &self.branch)?.iter() {
            if checkout.has_staged(&changes)? {
                continue;
            }
            // Some of the new files may be there already, so no filter can be trusted to run.
            if !checkout.in_the_way(&changes, true)?.is_empty()
                || self
                    .lfs_files(repo, &changes)
                    .and_then(|lfs| self.move_files(repo, checkout, lfs))
                    .is_err()
            {
                checkout.take_back(&changes)?;
                return self.reversed().move_ref(repo, "roll back").map(|()| false);
            }
        }
        Ok(true)
    }

    fn move_ref(&self, repo: &Repo, reason: &str) -> Result<()> {
        let mut edits = Edits::default();
        edits.swap(&self.branch, Some(self.from), self.to);
        edits.apply(repo, reason)
    }

    /// The two-tree form leaves alone every path that the move does not change.
    fn move_files(
        &self,
        repo: &Repo,
        checkout: &UsersCheckout<'_>,
        filtered: Vec<(Change, Filtered)>,
    ) -> Result<()> {
        let (lock, confined) =
            (IndexLock::take(&checkout.git_dir)?, repo.in_checkout(&checkout.git_dir, &checkout.top)?);
        let git = |arguments: &[&str]| confined.git(arguments).env("GIT_INDEX_FILE", lock.draft());
        git(&["read-tree", "--reset", "-u", &self.from.to_string(), &self.to.to_string()]).run()?;
        let mut entries = BString::default();
        for (Change { path, new, .. }, content) in filtered {
            // A sparse checkout may have left it out.
            let Ok(file) = Origin::new(&checkout.top, path.to_path()?).open() else { continue };
            io::copy(&mut File::open((*content).as_ref())?, &mut File::create(files::path_of(&file))?)?;
            entries.extend(new.iter().flat_map(|(kind, id)| {
                [format!("{} {id}\t", kind.as_octal_str()).as_bytes(), &path, b"\0"].concat()
            }));
        }
        // Entered afresh, they lose the size that git noted, and git looks at them again.
        if !entries.is_empty() {
            git(&["update-index", "-z", "--index-info"]).feed(entries)?;
        }
        lock.commit()
    }

    /// Whether a remote's copy of the branch has any of the commits that this move brought.
    pub fn is_pushed(&self, repo: &Repo) -> Result<bool> {
        let upstream = repo.config().upstream_of(&self.branch).unwrap_or_default();
        for (name, tip) in repo.refs_under("refs/remotes/")? {
            let is_copy =
                name.split_once_str("/").is_some_and(|(_, branch)| branch == self.short_name().as_bytes());
            if (is_copy || upstream == format!("refs/remotes/{name}"))
                && let Some(shared) = repo.merge_base(tip, self.to)?
                && !repo.is_ancestor(shared, self.from)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A command that takes this move's changes out again, with new commits.
    pub fn how_to_revert(&self, repo: &Repo) -> Result<String> {
        let own_line = repo
            .rev_walk([self.to])
            .first_parent_only()
            .with_hidden([self.from])
            .all()?
            .last()
            .transpose()?;
        let (from, to) = (self.from.to_hex_with_len(12), self.to.to_hex_with_len(12));
        Ok(match own_line.is_some_and(|oldest| oldest.parent_ids.first() == Some(&self.from)) {
            true => format!("git revert -m 1 --first-parent {from}..{to}"),
            false => format!("git diff --binary {to} {from} | git apply --3way && git commit -m Revert"),
        })
    }
}

/// Where the bytes are that a file should be checked out with.
type Filtered = Box<dyn AsRef<Path>>;

impl Shift {
    /// The new files that need one of the user's filters, each with what that makes of it.
    ///
    /// This runs before any of them is written, so the filter's script and the attributes that call for
    /// it are still the base's.
    fn filter(
        &self,
        repo: &Repo,
        checkout: &UsersCheckout<'_>,
        changes: &[Change],
    ) -> Result<Vec<(Change, Filtered)>> {
        let mut filtered = self.lfs_files(repo, changes)?;
        if checkout.is_agents() {
            return Ok(filtered);
        }
        let trusted = repo.in_trusted_checkout(&checkout.git_dir, &checkout.top)?;
        let done: BTreeSet<_> = filtered.iter().map(|(change, _)| change.path.clone()).collect();
        for (change, _) in repo.filtered(&checkout.git_dir, &checkout.top, changes)? {
            let Some((_, id)) = change.new.filter(|_| !done.contains(&change.path)) else { continue };
            let content = tempfile::NamedTempFile::new_in(&checkout.git_dir)?;
            let path = [b"--path=", change.path.as_bytes()].concat();
            let run = trusted
                .git(["cat-file", "--filters"])
                .arg(path.to_os_str()?)
                .arg(id.to_string())
                .feed_into("", content.as_file());
            run.with_context(|| format!("nothing has landed: cannot check {} out", change.path))?;
            filtered.push((change.clone(), Box::new(content.into_temp_path())));
        }
        Ok(filtered)
    }

    /// Those that need only their bytes from LFS, which takes no program.
    fn lfs_files(&self, repo: &Repo, changes: &[Change]) -> Result<Vec<(Change, Filtered)>> {
        let files = repo.lfs_files(repo.tree_of(self.to)?, &[])?;
        let mut objects: BTreeMap<_, _> = files.into_iter().map(|(path, _, object)| (path, object)).collect();
        let with_object =
            |change: &Change| Some((change.clone(), Box::new(objects.remove(&change.path)?) as Filtered));
        Ok(changes.iter().filter_map(with_object).collect())
    }
}
