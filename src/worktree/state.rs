//! What a worktree holds that would be lost with it.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, ensure};
use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use serde::Serialize;

use super::reflog::Reflog;
use super::snapshot::Files;
use super::{Depth, Worktree, git, refs};
use crate::Problem;
use crate::text::{count, some_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub enum State {
    NoDiff,
    HasWork,
    Unmerged,
    /// Nobody can say, so it counts as work.
    Unreadable,
}

/// A worktree's state, with the evidence for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// How many commits the branch has, if the base lacks any of their content.
    pub commits: usize,
    /// Other lines of commits with content that the base lacks: what each is, and its own commits.
    pub side_lines: Vec<(String, usize)>,
    pub stashes: usize,
    pub files: Files,
    /// In the order of the worktree's record.
    pub submodules: Vec<Submodule>,
    /// A merge, rebase or the like that has stopped half way.
    pub operation: Option<&'static str>,
    /// How the base came to have the branch's commits, as in `squashed into main`.
    pub landed: Option<String>,
    /// What has become of the base, if it is not as it was recorded.
    pub base_note: Option<String>,
    /// Why the rest may be incomplete.
    pub unreadable: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submodule {
    pub path: BString,
    pub work: Work,
    /// The outer worktree's snapshot links to its branch's tip, so a diff shows those commits.
    is_linked: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Something is deleted, approved or landed on this word, so every folder is listed.
    Act,
    Show,
}

impl Worktree<'_> {
    /// The one state function. It syncs first, so it speaks of the box's commits too.
    pub fn work(&self) -> Work {
        self.work_for(Purpose::Act)
    }

    /// The same, only to be shown.
    pub fn glance(&self) -> Work {
        self.work_for(Purpose::Show)
    }

    fn work_for(&self, purpose: Purpose) -> Work {
        let mut work = Work::default();
        // The failure is in the last result too.
        let _ = git::retrying(|| {
            work = self.look(purpose);
            ensure!(work.state() != State::Unreadable);
            Ok(())
        });
        work
    }

    fn look(&self, purpose: Purpose) -> Work {
        // Theirs go first, as in a sync.
        let inner: Vec<_> = self
            .submodules()
            .map(|submodule| (submodule.path_in_outer().to_owned(), submodule.look(purpose)))
            .collect();
        let synced = self.sync_own(Depth::Full);
        let operation = git::operation_in(&self.admin_dir()).or(git::operation_in(&self.private_dir()));
        let mut work = Work { operation, ..Work::default() };
        let steps =
            [synced, self.weigh_commits(&mut work), self.files(purpose).map(|files| work.files = files)];
        work.unreadable = steps.into_iter().find_map(Result::err).map(|error| self.explain(&error));
        for (path, inner) in inner {
            let is_linked = self
                .link_at(&work.files, path.as_ref())
                .is_ok_and(|link| link.is_some() && link == inner.files.head);
            work.files
                .scan
                .ignored
                .extend(inner.files.scan.ignored.iter().map(|ignored| format!("{path}/{ignored}").into()));
            work.submodules.push(Submodule { path, work: inner, is_linked });
        }
        work
    }

    /// Why the worktree is unreadable, and a way out.
    pub fn explain(&self, error: &anyhow::Error) -> String {
        let why = Problem::in_one_line(error);
        if Problem::hints_in(error).next().is_some() {
            return why;
        }
        format!(
            "{why}; if you cannot mend that, `git dabs rm {} -y --force` saves all that it has in a rescue",
            self.node.handle()
        )
    }

    fn weigh_commits(&self, work: &mut Work) -> Result<()> {
        let (repo, own, target) = (self.repo()?, self.own_refs()?, self.target()?);
        work.stashes = own.keys().filter(|name| name.starts_with_str(refs::STASH)).count();
        work.base_note.clone_from(&target.note);
        let origin = own.get(refs::ORIGIN.as_bytes()).copied();

        let mut counted = BTreeSet::new();
        for (label, tip) in self.lines(&own)? {
            if counted.contains(&tip) {
                continue;
            }
            let local = target.divergence(repo, tip, target.tip)?;
            if label.is_none() && !local.dropped.is_empty() {
                let dropped = count(local.dropped.len(), "commit");
                work.base_note = Some(format!("{} has dropped {dropped} of its own", target.short_name()));
            }
            let landed = match &target.upstream {
                _ if local.has_landed()? => Some((target.short_name(), local.commits.is_empty())),
                Some(upstream) => {
                    let remote = target.divergence(repo, tip, upstream.tip)?;
                    remote.has_landed()?.then(|| (upstream.short_name(), remote.commits.is_empty()))
                }
                None => None,
            };
            match (label, landed) {
                (None, Some((base, is_ancestor))) if Some(tip) != origin && self.has_written()? => {
                    work.landed =
                        Some(format!("{} into {base}", if is_ancestor { "merged" } else { "squashed" }));
                }
                (_, Some(_)) => {}
                (None, None) => work.commits = local.commits.len().max(1),
                (Some(label), None) => work
                    .side_lines
                    .push((label, local.commits.iter().filter(|id| !counted.contains(*id)).count())),
            }
            // An earlier commit of a landed line may itself have content that the base lacks, and
            // rightly so: a later one replaced it.
            counted.extend(local.commits.into_iter().chain(local.dropped).chain([tip]));
        }
        Ok(())
    }

    /// The tip of each line of work: first the branch, then the others, each with what to call it.
    pub(super) fn lines(&self, own: &refs::Refs) -> Result<Vec<(Option<String>, ObjectId)>> {
        let repo = self.repo()?;
        let mut lines: Vec<_> = repo.tip(&self.branch_ref())?.map(|tip| (None, tip)).into_iter().collect();
        for (name, tip) in
            own.iter().filter(|(name, _)| refs::LINES.iter().any(|kind| name.starts_with_str(kind)))
        {
            lines.push((Some(describe(name, *tip)), *tip));
        }
        let is_ref = |name: &[u8]| repo.try_find_reference(name.as_bstr()).is_ok_and(|found| found.is_some());
        let left_behind = Reflog::on_host(&self.admin_dir())?.left_behind(is_ref);
        for tip in self
            .last_synced()
            .into_iter()
            .chain(self.head()?)
            .chain(left_behind.into_iter().filter(|id| repo.has_object(id)))
        {
            lines.push((Some(describe(&refs::DETACHED.into(), tip)), tip));
        }
        Ok(lines)
    }
}

fn describe(name: &BString, tip: ObjectId) -> String {
    let short = tip.to_hex_with_len(8);
    match name.split_once_str("/") {
        Some((b"heads", branch)) => format!("the box's branch {} ({short})", branch.as_bstr()),
        Some((b"tags", tag)) => format!("the box's tag {} ({short})", tag.as_bstr()),
        Some((b"host", _)) => format!("the host's side of a race with the box ({short})"),
        _ => format!("a detached HEAD ({short})"),
    }
}

impl Work {
    pub fn state(&self) -> State {
        let inner = |state| self.submodules.iter().any(|submodule| submodule.work.state() == state);
        if self.unreadable.is_some() || inner(State::Unreadable) {
            State::Unreadable
        } else if self.commits > 0 || !self.side_lines.is_empty() || inner(State::Unmerged) {
            State::Unmerged
        } else if self.holdings().is_empty() {
            State::NoDiff
        } else {
            State::HasWork
        }
    }

    /// Why the state is what it is, as in `2 commits, 1 stash` or `squashed into main`.
    pub fn evidence(&self) -> String {
        let all = self.holdings().into_iter().chain(self.landed.clone()).chain(self.base_note.clone());
        all.collect::<Vec<_>>().join(", ")
    }

    fn holdings(&self) -> Vec<String> {
        self.holdings_with(self.commits)
    }

    fn holdings_with(&self, commits: usize) -> Vec<String> {
        let counted = [(commits, "commit"), (self.files.scan.edits(), "uncommitted file")];
        let counted = counted.into_iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(n, noun));
        counted.chain(self.asides()).collect()
    }

    /// What is neither on the branch nor in a snapshot, so that no diff shows it and it never lands.
    pub fn asides(&self) -> Vec<String> {
        let Files { scan, staged, .. } = &self.files;
        let mut asides: Vec<_> =
            self.side_lines.iter().map(|(line, n)| format!("{} on {line}", count(*n, "commit"))).collect();
        asides.extend((self.stashes > 0).then(|| count(self.stashes, "stash")));
        asides.extend((*staged && scan.edits() == 0).then(|| "staged changes".to_owned()));
        asides.extend(self.operation.map(|operation| format!("{operation} in progress")));
        for (paths, what) in [(&scan.nested, "a nested repository at"), (&scan.opaque, "unreadable files at")]
        {
            asides.extend((!paths.is_empty()).then(|| format!("{what} {}", some_of(paths))));
        }
        for Submodule { path, work, is_linked } in &self.submodules {
            let held = work.holdings_with(if *is_linked { 0 } else { work.commits });
            asides.extend(
                (!held.is_empty()).then(|| format!("{} in the submodule {path}", held.join(" and "))),
            );
        }
        asides.extend(self.unreadable.clone());
        asides
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoDiff => "no-diff",
            Self::HasWork => "has work",
            Self::Unmerged => "unmerged",
            Self::Unreadable => "unreadable",
        })
    }
}

impl From<State> for String {
    fn from(state: State) -> Self {
        state.to_string()
    }
}
