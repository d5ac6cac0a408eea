//! What can be derived is made again when it is found broken.

use crate::world::{World, assert_has};

/// After `damage`, `doctor` names `part`, and the next command mends it all.
#[track_caller]
fn mends(damage: &str, part: &str) {
    let w = World::with_work();
    w.ok(&format!("node=$(node w) admin=$(echo .git/worktrees/*); {damage}"));
    let findings = "git dabs doctor --json | jq -r '.[] | select(.subject == \"worktree\").detail'";
    assert_has(&w.ok(findings), &["`w` has damage", part]);
    w.assert_work_is_whole();
    assert_eq!(w.ok(findings), "", "{damage}");
    assert_eq!(
        w.ok("inside w 'commit c'; outcomes -y --unreviewed; cat b c loose"),
        "w landed\nb\nc\nloose",
        "{damage}"
    );
}

#[test]
fn emptied_and_deleted_records() {
    mends(": >$node/sync.json", "sync.json");
    mends("rm $node/sync.json", "sync.json");
    mends(": >$node/ledger.json", "ledger.json");
    mends(
        "truncate -s 0 $node/origin $node/gitfile $node/base/tip $node/sync.json $node/ledger.json",
        "records",
    );
    mends("rm -r $node/history ~/.dabs/packs", "history");
}

#[test]
fn a_broken_private_git_dir() {
    for damage in [
        "rm -r $node/git",
        "cd $node/git; truncate -s 0 HEAD config index refs/heads/dabs/w",
        "cd $node/git; rm -r objects",
        "cd $node/git; echo '[' >config",
        "cd $node/git; echo garbage >index",
        "cd $node/git; touch HEAD.lock index.lock refs/heads/dabs/w.lock",
    ] {
        mends(damage, "box's git dir");
    }
}

#[test]
fn lost_refs_and_objects() {
    let delete = |name: &str| format!("rm -f .git/objects/$(git rev-parse {name} | sed 's|..|&/|')");
    for damage in [
        delete("dabs/w"),
        delete("dabs/w^{tree}"),
        delete("dabs/w:b"),
        "object=.git/objects/$(git rev-parse dabs/w | sed 's|..|&/|'); rm -f $object; : >$object".into(),
        "git update-ref -d refs/heads/dabs/w".into(),
        ": >.git/refs/heads/dabs/w".into(),
        "rm -r .git/refs/dabs".into(),
        "truncate -s 0 .git/refs/dabs/*/tips/* .git/refs/dabs/*/origin".into(),
    ] {
        mends(&damage, "in your repository");
    }
}

#[test]
fn a_broken_git_dir_on_the_host() {
    for damage in [
        "rm -r $admin",
        "cd $admin; truncate -s 0 HEAD index gitdir commondir",
        "rm $node/held/worktree/.git",
    ] {
        mends(damage, "checkout's git dir");
    }
}

#[test]
fn git_init_in_a_box_changes_nothing() {
    let w = World::new();
    w.ok("git dabs up wt --name w; inside w 'commit b; git init -q; git status; echo loose >loose'");
    w.assert_work_is_whole();
}

#[test]
fn an_emptied_git_dir_gets_its_branches_and_stashes_back() {
    let w = World::with_work();
    w.ok("git tag -am one v1; git dabs up --egress none --worktree w --no-command");
    let look =
        "git branch --format='%(refname:short) %(subject)'; git stash list --format=%s; git describe main";
    w.exec(
        "w",
        "git switch -qc side; commit s; git switch -q -; echo two >a; git stash -q; git tag -am one v1 main",
    );
    let before = (w.exec("w", look), w.ok("field w evidence"));
    w.exec("w", "find /run/dabs/git -mindepth 1 -delete");
    assert_eq!((w.exec("w", look), w.ok("field w evidence")), before);
    assert_eq!(w.ok("outcomes -y --unreviewed; cat b loose"), "w landed\nb\nloose");
}

#[test]
fn commits_that_are_not_yet_imported_outlast_a_lost_head() {
    let w = World::new();
    w.ok("git dabs up wt --name w; inside w 'commit b; echo loose >loose; rm /run/dabs/git/HEAD /run/dabs/git/config'");
    w.assert_work_is_whole();
}

#[test]
fn with_a_lost_ledger_all_work_is_unreviewed_and_the_users_commits_pass() {
    let w = World::with_work();
    w.ok("git dabs hook install; git dabs review w --approve; git merge -q dabs/w; : >$(node w)/ledger.json; commit mine");
    assert_eq!(
        w.ok("field w reviewed; git init -q --bare ../up; outcomes -y || true"),
        "false\nw unreviewed"
    );
    assert_has(&w.refused("git push ../up main"), &["unreviewed changes of the worktree w: b"]);
}

#[test]
fn with_a_lost_sync_record_the_commits_of_both_sides_stay() {
    let w = World::with_work();
    w.ok("node=$(node w); at w 'commit host'; : >$node/sync.json");
    assert_eq!(w.ok("inside w 'git log --format=%s; git status --short'"), "host\nb\na\n?? loose");
}

#[test]
fn stale_locks_on_the_host_do_not_hold_the_boxs_commits_back() {
    let w = World::with_work();
    w.ok("touch $(echo .git/worktrees/*)/index.lock .git/refs/heads/dabs/w.lock; inside w 'commit c'");
    assert_eq!(w.ok("git log -1 --format=%s dabs/w; find .git -name '*.lock'"), "c");
    w.ok("touch $(echo .git/worktrees/*)/HEAD.lock .git/refs/heads/dabs/w.lock; git dabs status; git gc -q");
}

#[test]
fn the_lock_of_a_commit_that_waits_for_its_editor_is_left_alone() {
    let w = World::with_work();
    let script = r#"mkfifo ~/editing ~/saved
        at w 'echo host >a; GIT_EDITOR="echo >~/editing; read _ <~/saved; echo host >" git commit -qa' &
        read _ <~/editing; inside w 'git commit -q --allow-empty -m box'; ls .git/worktrees/*/index.lock >&2
        echo >~/saved; wait $!; git dabs status >&2; git log --format=%s --glob='refs/dabs/*' dabs/w | sort | xargs"#;
    assert_has(&w.ok(script), &["box host"]);
}

#[test]
fn a_checkout_that_git_has_removed_is_checked_out_again() {
    let w = World::with_work();
    w.ok(r#"git worktree remove --force "$(git dabs cd w)"; git branch -D dabs/w"#);
    assert_eq!(w.ok("field w evidence; inside w 'cat b; git status --short'"), "\"1 commit\"\nb");
}

/// Runs the command that the worktree's evidence names in backticks.
const FOLLOW_HINT: &str = r#"eval "$(git dabs status --json | jq -r '.[0].evidence | split("`")[1]')""#;

#[test]
fn a_deleted_checkout_names_a_command_that_works() {
    let w = World::with_work();
    assert_eq!(w.ok(r#"rm -r "$(git dabs cd w)"; state w"#), "unreadable");
    assert_eq!(w.ok(&format!("{FOLLOW_HINT}; field w evidence; at w 'cat b'")), "\"1 commit\"\nb");
}

#[test]
fn a_moved_checkout_loses_nothing() {
    let w = World::with_work();
    w.ok(r#"git worktree move "$(git dabs cd w)" ~/"else where"; git dabs rm --clean-worktrees"#);
    assert_has(&w.refused("git dabs rm w -y --force"), &["has been moved to", "git worktree move"]);
    w.exits(1, "git dabs doctor");
    w.ok(FOLLOW_HINT);
    w.assert_work_is_whole();

    w.ok(r#"path=$(git dabs cd w); mv "$path" ~/away; git dabs rm --clean-worktrees; git gc -q; mv ~/away "$path""#);
    w.assert_work_is_whole();
}

#[test]
fn a_checkout_that_is_killed_half_way_is_finished() {
    let w = World::with_work();
    w.write(
        "../bin/git",
        "#!/bin/sh\ncase $* in *read-tree*-u*) kill -9 $PPID $$;; esac\nPATH=${PATH#*:} exec git \"$@\"",
    );
    w.exits(137, r#"chmod +x ~/bin/git; git worktree remove --force "$(git dabs cd w)"; PATH=~/bin:$PATH git-dabs status"#);
    assert_eq!(w.ok("field w evidence; at w ls"), "\"1 commit\"\na\nb");
}

#[test]
fn a_checkout_whose_other_branch_is_deleted_names_a_command_that_works() {
    let w = World::with_work();
    assert_eq!(w.ok("at w 'git switch -qc mine'; git update-ref -d refs/heads/mine; state w"), "unreadable");
    w.exits(1, "git dabs doctor");
    w.ok(FOLLOW_HINT);
    w.assert_work_is_whole();
}

#[test]
fn an_older_backup_of_the_repository_does_not_take_the_box_back() {
    let w = World::new();
    w.ok("git dabs up wt --name w; cp -a . ../backup; inside w 'commit b; echo loose >loose'; cd ..; rm -rf myproj; mv backup myproj");
    w.assert_work_is_whole();
}

#[test]
fn a_checkout_that_a_box_has_shut_is_opened_again() {
    let w = World::new();
    w.ok("git dabs up wt --name w; inside w 'commit b; echo loose >loose; chmod 0 /work /run/dabs/git'");
    w.assert_work_is_whole();
}

#[test]
fn damage_that_nothing_mends_still_names_a_command_that_works() {
    let w = World::with_work();
    assert_eq!(w.ok("at w 'rm .git; mkdir .git; touch .git/x'; state w"), "unreadable");
    assert_eq!(w.ok(&format!("{FOLLOW_HINT}; cat ~/.dabs/undo/*/*/*/*/loose")), "loose");
}
