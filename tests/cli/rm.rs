//! `rm`: its preview, its consents, and what it takes.

use crate::world::{World, assert_has, blank_ids};

#[test]
fn without_a_terminal_it_previews_and_names_the_flag() {
    let w = World::new();
    w.boot("w");
    let expected = "\
╭──────────────────────────────────────────────────────────╮
│ Removing w reaps 2 node(s):                              │
│   NODE                 KIND      VOL  HELD  TMP  STATE   │
│   w (myproj-________)  worktree       ●          no-diff │
│   └─ wtbox-________    box                       live    │
│ ⚠ 1 node(s) hold a held space — deleted on proceed       │
╰──────────────────────────────────────────────────────────╯";
    assert_eq!(blank_ids(&w.ok("git dabs rm w --dry")), expected);
    assert_has(&blank_ids(&w.refused("yes | git dabs rm w")), &[expected, "pass `-y`"]);
    w.exec("w", "true");
}

#[test]
fn work_of_any_kind_needs_force() {
    for work in [
        "commit b",
        "echo edit >a",
        "rm a",
        "chmod +x a",
        "touch new",
        "echo edit >a; git stash -q",
        "echo edit >a; git add a; git show HEAD:a >a",
        "echo '*' >>/run/dabs/git/info/exclude; touch new",
        "git switch -qc side; commit b; git switch -q -",
        "git switch -q --detach; commit b; git switch -q -",
        "commit b; git tag -am keep attempt; git reset -q --hard main",
        "git switch -q --detach; commit b; git rebase -q main dabs/w",
        "git worktree add -q --detach /tmp/x main; cd /tmp/x; git log main; commit b",
        "mkdir hidden; echo '*' >hidden/.gitignore; git worktree add -q hidden/x; touch hidden/x/new",
        "cp -p a /tmp/a; echo two >a; touch -r /tmp/a a",
    ] {
        let w = World::new();
        w.boot("w");
        w.exec("w", work);
        assert_has(
            &w.refused(&format!("git dabs rm w -y # after {work}")),
            &["nothing was removed", "--force"],
        );
        w.exec("w", "true");
        w.ok("git dabs rm w -y --force");
        assert_eq!(w.ok("git branch --list 'dabs/*'; git worktree list | wc -l"), "1", "{work}");
    }
}

#[test]
fn ignored_files_are_named_but_are_not_work() {
    let w = World::new();
    w.ok("commit .gitignore 'build/'; git dabs up --name w -- sh -c 'mkdir build; touch a build/out'");
    assert_has(&w.ok("git dabs rm w --dry"), &["w has ignored files: build/"]);
    w.ok("git dabs rm w -y");
}

#[test]
fn a_refusal_anywhere_removes_nothing() {
    let w = World::new();
    w.ok("git dabs up wt --name w1; git dabs up --name w2 -- touch new");
    assert_has(&w.refused("git dabs rm w -y"), &["--multiple"]);
    w.refused("git dabs rm w1 w2 -y");
    w.refused("git dabs rm w1 nonesuch -y");
    assert_eq!(w.ok("state w1; state w2"), "no-diff\nhas work");
    assert_eq!(w.ok("git dabs rm w2 -y --force; git dabs up wt --name w3; git dabs rm w -y --multiple; git dabs ls --json"), "[]");
}

#[test]
fn keep_only_stops_and_dry_does_not_even_that() {
    let w = World::new();
    let id = w.boot("w");
    w.exec("w", "commit b; echo edit >a");
    let files = "find .git ~/.dabs -type f -exec cksum {} + | sort";
    let before = w.ok(files);
    w.ok("git dabs rm w --keep --dry; git dabs rm w --dry -y --force");
    assert_eq!(w.ok(files), before);
    assert_eq!(
        w.ok(&format!("state {id}; git dabs rm w --keep -y; state {id}; state w")),
        "live\ngone\nunmerged"
    );
    assert_has(&w.refused("git dabs exec w -- true"), &["no live box", "--worktree w"]);
}

#[test]
fn only_the_branch_that_dabs_made_is_deleted() {
    let w = World::new();
    w.ok(r#"git branch other; git dabs up --name w -- git checkout -q main; git dabs up wt --name v
            git -C "$(git dabs cd v)" switch -q other; git dabs rm w v -y"#);
    assert_eq!(w.ok("git branch --format='%(refname:short)' | xargs"), "main other");
}

#[test]
fn a_locked_worktree_is_refused() {
    let w = World::new();
    w.ok(r#"git dabs up wt --name w; git worktree lock --reason 'on a stick' "$(git dabs cd w)""#);
    assert_has(&w.refused("git dabs rm w -y --force"), &["locked: on a stick", "git worktree unlock"]);
}

#[test]
fn commits_are_guarded_after_the_checkout_was_deleted_by_hand() {
    let w = World::new();
    w.ok(r#"git dabs up wt --name w; inside w 'commit b'; rm -r "$(git dabs cd w)"; git worktree prune"#);
    assert_has(&w.refused("git dabs rm w -y"), &["1 commit", "--force"]);
    w.ok("git dabs rm w -y --force");
}

#[test]
fn folders_that_nobody_may_enter_go_too() {
    let w = World::new();
    w.ok(r#"git dabs up wt --name w
            inside w 'for top in /work /tmp; do mkdir -p $top/ro/none/x; touch $top/ro/none/x/f; chmod 0 $top/ro/none; chmod 555 $top/ro; done; chmod 0 /work /'
            git dabs rm w -y --force"#);
    assert_eq!(w.ok("ls ~/.dabs/nodes | wc -l"), "1");
}

#[test]
fn removing_a_project_leaves_its_folder() {
    let w = World::new();
    w.boot("w");
    w.ok("git dabs rm $(git dabs ls --json | jq -r '.[0].id') -y");
    w.assert_nothing_left();
    assert_eq!(w.ok("git status --short; cat a"), "one");
}

#[test]
fn a_commit_left_behind_on_the_host_is_guarded() {
    let w = World::new();
    w.ok(r#"git dabs up wt --name w; cd "$(git dabs cd w)"; git switch -q --detach; commit b; git switch -q -"#);
    assert_has(&w.refused("git dabs rm w -y"), &["1 commit"]);
}
