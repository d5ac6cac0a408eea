//! Taking a `reconcile` back, on purpose or after a crash.

use crate::reconcile_checkout::USERS;
use crate::world::{World, assert_has};

#[test]
fn undo_puts_back_the_base_the_checkout_and_the_worktrees() {
    let w = World::new();
    w.ok("commit mine; agent x 'commit a new; commit d/x'; agent y 'touch y'; git dabs up --no-command --worktree y; echo edit >mine");
    let before = w.ok(USERS);
    assert_eq!(
        w.ok("git dabs reconcile -y --rm --squash >&2; git dabs status --json | jq -r '.[].name'"),
        "y"
    );
    assert_has(&w.ok("git dabs undo --list"), &["reconcile x, y"]);
    w.ok("git dabs undo -y");
    assert_eq!(w.ok(USERS), before);
    assert_eq!(w.ok("state x; state y; outcomes -y"), "unmerged\nunmerged\nx landed\ny landed");
}

#[test]
fn undo_refuses_what_it_cannot_take_back_and_shows_the_revert() {
    for (later, why) in [
        ("commit later", "main has moved on"),
        (
            "git init -q --bare ../up; git remote add origin ../up; git push -q origin main",
            "main has been pushed",
        ),
        ("echo edit >x", "in the way"),
    ] {
        let w = World::new();
        w.ok(&format!("agent x 'commit x'; agent y 'commit y'; git dabs reconcile -y; {later}"));
        let before = w.ok(USERS);
        let said = w.refused("git dabs undo -y");
        assert_has(&said, &[why, "git revert"]);
        assert_eq!(w.ok(USERS), before);
        w.ok(&format!(
            "git checkout -q .; GIT_EDITOR=true {}; test ! -e x -a ! -e y",
            said.split('`').nth(1).unwrap()
        ));
    }
}

/// Puts a `git` on PATH that kills its caller at the `$1`th call: before it runs, or with `$2`, after.
const KILLER: &str = r#"killer() {
    mkdir -p ~/bin; : >~/calls
    printf '#!/bin/sh\necho >>~/calls; test $(wc -l <~/calls) = %s || exec %s "$@"\n%s %s "$@"; kill -9 $PPID\n' \
        "$1" "$(command -v git)" "${2:-:}" "$(command -v git)" >~/bin/git; chmod +x ~/bin/git
};"#;

/// Kills `command` around each git call in turn, until it gets through. `then` checks what is left.
fn kill_at_every_step(setup: &str, command: &str, then: &str) {
    for (step, after) in (1..).flat_map(|step| [(step, ""), (step, "env")]) {
        let w = World::new();
        w.ok(&format!("commit mine; agent x 'commit a new; echo loose >x'; echo edit >mine; {setup}"));
        let code =
            w.run(&format!("{KILLER} killer {step} {after}; PATH=~/bin:$PATH git-dabs {command}")).code;
        let said = w.exits(0, "git dabs ls").stderr;
        assert!(!said.contains('⚠'), "step {step} {after}: {said}");
        let checkout = w.ok("git status --short; git fsck --no-dangling; cat a x 2>/dev/null | xargs");
        assert!(
            [" M mine\none", " M mine\nnew loose"].contains(&&*checkout),
            "step {step} {after}: {checkout}"
        );
        w.ok(&format!("{then} # step {step} {after}"));
        if code == 0 {
            return assert!(step > 3);
        }
    }
}

#[test]
fn a_reconcile_killed_at_any_step_loses_nothing() {
    let then = "git dabs reconcile -y; test $(cat x) = loose; git dabs undo -y; test ! -e x; at x 'test $(cat x) = loose'";
    kill_at_every_step("", "reconcile -y --squash --rm", then);
}

#[test]
fn an_undo_killed_at_any_step_loses_nothing() {
    let then =
        "git dabs undo -y || true; test ! -e x; test $(state x) = unmerged; at x 'test $(cat x) = loose'";
    kill_at_every_step("git dabs reconcile -y --squash --rm", "undo -y", then);
}
