//! What must hold after every step.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::Model;

/// The refs whose commits a user can find: the worktrees' branches, their other lines, and stashes.
/// Those that only keep old commits from `git gc` do not count.
const LINES: &str = "git for-each-ref --format='%(objectname)' refs/heads/dabs 'refs/dabs/*/heads/**' \
    'refs/dabs/*/stash/*' 'refs/dabs/*/host/*'; git stash list --format=%H";

impl Model {
    fn ask(&self, script: &str) -> Result<String, String> {
        let outcome = self.world.run(&format!("{}{script}", self.path));
        if outcome.code == 0 {
            Ok(outcome.stdout)
        } else {
            Err(format!("`{script}` failed:\n{}\n{}", outcome.stdout, outcome.stderr))
        }
    }

    pub(super) fn check(&mut self) -> Result<(), String> {
        let missing = self.missing_pieces()?;
        let is_in_entry = |worktree: &str| {
            !self.worktrees.iter().any(|id| id == worktree)
                && self.ask(&format!("git-dabs diff {worktree} --stat")).is_ok()
        };
        let removed: BTreeSet<_> = missing.iter().map(|(_, worktree)| worktree).collect();
        let lost: Vec<_> = removed.into_iter().filter(|worktree| !is_in_entry(worktree)).collect();
        report_lost(missing.iter().filter(|(_, worktree)| lost.contains(&worktree)))
    }

    /// An entry whose base has moved on refuses, and then its work is on that base.
    pub(super) fn check_that_undo_brings_all_back(&mut self) -> Result<(), String> {
        self.shell("git gc -q --prune=now || true
            for entry in $(git-dabs undo --list | awk 'NR > 1 { print $1 }'); do git-dabs undo -y $entry || true; done");
        let mut missing = self.missing_pieces()?;
        // An ignored file does not land, so it stays in such an entry.
        missing.retain(|(file, worktree)| {
            !file.ends_with(".note")
                || self.ask(&format!("test -f ~/.dabs/undo/*/*/{worktree}/files/{file}")).is_err()
        });
        report_lost(missing.iter())
    }

    /// Checks the base and the repository. Returns the pieces that are neither on the base nor in a
    /// worktree, each with the worktree that it was made in.
    fn missing_pieces(&mut self) -> Result<Vec<(String, String)>, String> {
        let base = &self.base;
        let said = self.ask(&format!(
            "git-dabs status --json; echo =; git fsck --no-dangling >&2; git status --porcelain; echo =
             git ls-tree --name-only {base}; echo =; git log --format= --name-only {base}; echo =
             {{ {LINES}; }} | git rev-list --objects --stdin | cut -s -d ' ' -f 2"
        ))?;
        let parts: Vec<_> = said.split("=\n").map(|part| part.trim_end_matches('=')).chain([""]).collect();
        let [on_base, in_history, in_commits] =
            [2, 3, 4].map(|part| BTreeSet::from_iter(parts[part].lines()));
        let worktrees: Vec<Value> = serde_json::from_str(parts[0]).unwrap();
        self.worktrees = worktrees.iter().map(|each| each["id"].as_str().unwrap().into()).collect();

        if !parts[1].is_empty() {
            return Err(format!("the user's checkout has changed:\n{}", parts[1]));
        }
        if let Some(file) = self.dropped.iter().find(|file| in_history.contains(&***file)) {
            return Err(format!("the base has got back {file}, which it had dropped"));
        }
        let mut missing = Vec::new();
        for piece in &mut self.pieces {
            let file = &*piece.file;
            if in_history.contains(file) && !piece.is_reviewed {
                return Err(format!("{file} is on the base unreviewed"));
            }
            let own = worktrees.iter().find(|each| each["id"] == piece.worktree);
            let content = own.and_then(|own| std::fs::read(Path::new(own["path"].as_str()?).join(file)).ok());
            let is_in_checkout = content.is_some_and(|content| content == format!("{file}\n").as_bytes());
            let is_work = is_in_checkout && !on_base.contains(file) && !file.ends_with(".note");
            if is_work && own.is_some_and(|own| own["state"] == "no-diff") {
                return Err(format!("{} has {file} and reads no-diff", piece.worktree));
            }
            if is_in_checkout || on_base.contains(file) || in_commits.contains(file) {
                piece.is_doubtful = false;
            } else if !piece.is_doubtful {
                missing.push((piece.file.clone(), piece.worktree.clone()));
            }
        }
        // The released version had no repair, and its test is about what it loses.
        match worktrees.iter().find(|each| each["state"] == "unreadable" && self.path.is_empty()) {
            Some(worktree) => Err(format!("{} is unreadable: {}", worktree["id"], worktree["evidence"])),
            None => Ok(missing),
        }
    }
}

fn report_lost<'a>(pieces: impl Iterator<Item = &'a (String, String)>) -> Result<(), String> {
    let files: Vec<_> = pieces.map(|(file, _)| &**file).collect();
    if files.is_empty() { Ok(()) } else { Err(format!("lost: {}", files.join(" "))) }
}
