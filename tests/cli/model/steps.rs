//! What can happen to a project.

use super::kills::Victims;
use super::{Model, Piece};

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Cut,
    BootLastingBox,
    CommitInBox,
    EditInBox,
    StashInBox,
    MergeBaseInBox,
    CommitOnHost,
    EditOnHost,
    StashOnHost,
    MoveBase,
    AmendBase,
    RenameBase,
    Review,
    Reconcile,
    Rm,
    /// It fails on another git's lock, and is run again once that is gone.
    RetriedRm,
    Undo,
    Gc,
    MoveRepository,
    LeaveStaleLock,
    EmptyDerivedFile,
}

use Step::*;

/// Each with how often it happens.
const WEIGHTS: [(Step, usize); 21] = [
    (Cut, 2),
    (BootLastingBox, 1),
    (CommitInBox, 5),
    (EditInBox, 4),
    (StashInBox, 2),
    (MergeBaseInBox, 2),
    (CommitOnHost, 2),
    (EditOnHost, 1),
    (StashOnHost, 1),
    (MoveBase, 3),
    (AmendBase, 2),
    (RenameBase, 1),
    (Review, 5),
    (Reconcile, 5),
    (Rm, 4),
    (RetriedRm, 1),
    (Undo, 4),
    (Gc, 2),
    (MoveRepository, 1),
    (LeaveStaleLock, 1),
    (EmptyDerivedFile, 3),
];

/// Paths in which `$node` is a worktree's folder in the store, and `$admin` its git dir on the host.
const LOCKS: [&str; 5] = [
    "$admin/index.lock",
    "$admin/HEAD.lock",
    "$node/git/HEAD.lock",
    "$node/git/index.lock",
    ".git/$branch.lock",
];
const DERIVED_FILES: [&str; 12] = [
    "$node/sync.json",
    "$node/ledger.json",
    "$node/base/tip",
    "$node/gitfile",
    "$node/origin",
    "$node/history/layers.json",
    "$node/git/HEAD",
    "$node/git/config",
    "$node/git/index",
    "$admin/HEAD",
    "$admin/index",
    "$admin/gitdir",
];

impl Model {
    pub(super) fn random_step(&mut self) -> Step {
        let steps: Vec<_> = WEIGHTS.iter().flat_map(|(step, weight)| vec![*step; *weight]).collect();
        match self.one_of(&steps) {
            step @ (Undo | Gc | MoveBase | AmendBase | MoveRepository) => step,
            _ if self.worktrees.is_empty() && !self.pieces.is_empty() => self.one_of(&[Cut, Undo]),
            _ if self.worktrees.is_empty() => Cut,
            step => step,
        }
    }

    pub(super) fn take(&mut self, step: Step) {
        let id = if self.worktrees.is_empty() { String::new() } else { self.one_of(&self.worktrees.clone()) };
        let (base, new) = (self.base.clone(), self.names_used);
        self.names_used += 1;
        let in_box =
            |line: &str| format!("up --egress none --worktree {id} -- sh -ec \"$FUNCTIONS\"'{line}'");
        let places = format!(
            "node=~/.dabs/nodes/{id} admin=.git/worktrees/{id}.dabs; branch=$(cut -c 6- $admin/HEAD)"
        );
        let (piece, note) = (format!("piece-{new}"), format!("piece-{new}.note"));

        match step {
            Cut => drop(self.dabs(&format!("up wt --name w{}", new % 3))),
            BootLastingBox => drop(self.dabs(&format!("up --egress none --worktree {id} --no-command"))),
            CommitInBox | EditInBox | StashInBox => {
                let (file, line) = match step {
                    CommitInBox => (&piece, format!("commit {piece}")),
                    StashInBox => (&piece, format!("echo {piece} >{piece}; git stash -qu")),
                    _ if self.below(4) == 0 && self.path.is_empty() => {
                        (&note, format!("echo {note} >{note}"))
                    }
                    _ => (&piece, format!("echo {piece} >{piece}")),
                };
                let is_made = self.dabs(&in_box(&line));
                self.add_piece(file, &id, is_made);
            }
            MergeBaseInBox => drop(self.dabs(&in_box("git merge -q --no-edit main"))),
            CommitOnHost | EditOnHost | StashOnHost => {
                let line = match step {
                    CommitOnHost => format!("commit {piece}"),
                    StashOnHost => format!("echo {piece} >{piece}; git stash -qu"),
                    _ => format!("echo {piece} >{piece}"),
                };
                let is_made = self.shell(&format!("at {id} '{line}'"));
                self.add_piece(&piece, &id, is_made);
            }
            MoveBase => drop(self.shell(&format!("commit user-{new}"))),
            AmendBase => {
                let last = self.world.ok("git log -1 --format=%s");
                if last.starts_with("user-")
                    && self
                        .shell(&format!("git rm -q {last}; git commit -q --allow-empty --amend -m amended"))
                {
                    self.dropped.push(last);
                }
            }
            RenameBase => {
                if self.shell(&format!("git branch -m {base} base-{new}")) {
                    self.base = format!("base-{new}");
                }
            }
            Review => {
                // Even one that is killed may have got as far as the mark.
                self.dabs(&format!("review {id} --approve"));
                self.pieces
                    .iter_mut()
                    .filter(|piece| piece.worktree == id)
                    .for_each(|piece| piece.is_reviewed = true);
            }
            Reconcile => {
                let (strategy, rm) =
                    (self.one_of(&["--merge", "--squash", "--rebase"]), self.one_of(&["", "--rm"]));
                self.dabs(&format!("reconcile -y {strategy} {rm}"));
            }
            Rm => drop(self.dabs(&format!("rm {id} -y --force"))),
            RetriedRm => {
                let rm = format!("git-dabs rm {id} -y --force");
                self.shell(&format!(
                    "touch .git/packed-refs.lock; {rm} || true; rm .git/packed-refs.lock; {rm}"
                ));
            }
            Undo => drop(self.dabs("undo -y")),
            Gc => drop(self.shell("git gc -q --prune=now")),
            MoveRepository => {
                assert!(self.shell(&format!("mv \"$PWD\" ~/moved-{new}")));
                self.world.repo = self.world.home.join(format!("moved-{new}"));
            }
            LeaveStaleLock => {
                let lock = self.one_of(&LOCKS);
                self.shell(&format!("{places}; touch {lock}"));
            }
            EmptyDerivedFile => {
                let file = self.one_of(&DERIVED_FILES);
                self.shell(&format!("{places}; : >{file}"));
            }
        }
    }

    fn add_piece(&mut self, file: &str, worktree: &str, is_made: bool) {
        let (file, worktree) = (file.into(), worktree.into());
        self.pieces.push(Piece { file, worktree, is_doubtful: !is_made, is_reviewed: false });
    }

    /// Returns whether it succeeded. A step may well be refused, and the checks say if that did harm.
    pub(super) fn shell(&mut self, script: &str) -> bool {
        let outcome = self.world.run(&format!("{}{script}", self.path));
        let said = if outcome.code == 0 {
            String::new()
        } else {
            format!("\n    # {}", outcome.stderr.replace('\n', "\n    # "))
        };
        self.log.push(format!("{script}{said}"));
        outcome.code == 0
    }

    /// Runs git-dabs, and one time in four kills it or its gits on the way.
    fn dabs(&mut self, arguments: &str) -> bool {
        let script = format!("exec git-dabs {arguments}");
        if self.below(4) > 0 || !self.path.is_empty() || self.log.len() < 3 {
            return self.shell(&script);
        }
        let (victims, most) =
            (self.one_of(&[Victims::Dabs, Victims::Git, Victims::Both]), self.one_of(&[4, 10, 24]));
        let starts = self.below(most);
        self.log.push(format!("{script} # {victims:?} killed at git number {starts}"));
        let mut command = self.world.shell(&script);
        // A killed dabs leaves its temporary folders behind, and these go with the world.
        command.env("TMPDIR", &self.world.root);
        victims.kill_during(command, starts)
    }
}
