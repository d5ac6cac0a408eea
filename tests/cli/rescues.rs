//! A rescue is whole in the store, whatever goes wrong during `rm` and whatever becomes of the repository.

use crate::world::{World, assert_has};

const FORGET: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

/// Puts a `git` on PATH that runs `line` in place of each `update-ref`, while `~/armed` exists.
fn with_broken_update_ref(w: &World, line: &str) -> &'static str {
    let script = format!(
        "#!/bin/sh\nPATH=${{PATH#*:}}\ncase $* in *update-ref*) [ ! -e ~/armed ] || {{ {line}; }};; esac\nexec git \"$@\""
    );
    w.write("../bin/git", script);
    w.ok("chmod +x ~/bin/git; touch ~/armed");
    "PATH=~/bin:$PATH; "
}

#[test]
fn an_rm_that_meets_a_lock_changes_nothing_and_can_be_run_again() {
    let w = World::with_work();
    let refusal = w.refused("touch .git/packed-refs.lock; git dabs rm w -y --force");
    assert_has(&refusal, &["nothing was removed", "packed-refs.lock"]);
    w.ok(&format!("rm .git/packed-refs.lock; git dabs rm w -y --force; {FORGET}; git dabs undo -y"));
    w.assert_work_is_whole();
}

#[test]
fn an_rm_that_fails_half_way_is_finished_later() {
    let w = World::with_work();
    let path = with_broken_update_ref(&w, "exit 1");
    assert_has(&w.refused(&format!("{path}git-dabs rm w -y --force")), &["only half removed"]);
    w.refused(&format!("{path}git-dabs rm w -y --force"));
    w.ok(&format!(
        "git dabs status; git branch --list 'dabs/*' | cmp - /dev/null; {FORGET}; git dabs undo -y"
    ));
    w.assert_work_is_whole();
}

#[test]
fn the_locks_of_a_killed_update_ref_are_cleared() {
    for victims in ["$$", "$$ $PPID"] {
        let w = World::with_work();
        let locks = "touch packed-refs.lock refs/heads/dabs/w.lock";
        let path = with_broken_update_ref(&w, &format!("rm ~/armed; {locks}; kill -9 {victims}"));
        w.run(&format!("{path}git-dabs rm w -y --force"));
        assert_eq!(w.ok("git dabs status --json; find .git -name '*.lock' -o -name 'dabs.editing*'"), "[]");
        w.ok(&format!("{FORGET}; git dabs undo -y"));
        w.assert_work_is_whole();
    }
}

#[test]
fn a_stale_lock_in_the_checkouts_git_dir_does_not_come_back() {
    let w = World::with_work();
    w.ok("for admin in .git/worktrees/*; do touch $admin/index.lock $admin/HEAD.lock; done
          git dabs rm w -y --force; git dabs undo -y");
    assert_eq!(w.ok("find .git -name '*.lock'"), "");
    w.assert_work_is_whole();
}

#[test]
fn a_rescue_leaves_nothing_in_the_repository_and_needs_nothing_there() {
    let w = World::with_work();
    let objects = "git cat-file --batch-all-objects --batch-check";
    let before = w.ok(objects);
    assert_eq!(w.ok(&format!("git dabs rm w -y --force; git for-each-ref refs/dabs; {objects}")), before);
    w.ok(&format!("git commit -q --amend -m other; {FORGET}"));
    assert_has(&w.ok("git dabs diff w"), &["+loose", "+b"]);
    assert_eq!(
        w.ok("git dabs undo -y; git fsck --no-dangling; at w 'git log --format=%s; cat loose'"),
        "b\na\nloose"
    );
}

#[test]
fn the_guard_and_review_work_on_a_rescue_after_a_gc() {
    let w = World::with_work();
    w.ok(&format!("git dabs hook install; git dabs rm w -y --force; {FORGET}"));
    assert_has(&w.refused("commit loose loose"), &["unreviewed changes of the worktree w"]);
    w.ok(&format!("git reset -q --hard; git dabs review w --approve; {FORGET}"));
    assert_eq!(w.ok("git for-each-ref refs/dabs; git dabs undo -y; field w reviewed"), "true");
}

#[test]
fn everything_is_on_the_disk_before_the_checkout_goes() {
    let w = World::with_work();
    let trace = |line: &str| {
        w.ok(&format!("strace -f -y -o ~/trace -e trace=fsync,syncfs,rename,renameat,renameat2,unlinkat git-dabs {line}; cat ~/trace"))
    };
    let calls = trace("review w --approve");
    let before_mark = calls.split_once("/ledger.json\")").unwrap().0.lines().rev().nth(1).unwrap();
    assert_has(before_mark, &["fsync("]);

    let calls = trace("rm w -y --force");
    let (before, rest) = calls.split_once("/doomed/held").unwrap();
    let flushed: Vec<_> = before.lines().filter(|line| line.contains("fsync(")).collect();
    assert_has(
        &flushed.join("\n"),
        &["/objects/pack/pack-", "/admin/index", "/git/HEAD", "/journal", "/undo/"],
    );
    assert_has(before, &["/rescue.json"]);
    let (stowing, _) = rest.split_once("\"loose\"").unwrap();
    assert!(stowing.lines().any(|line| line.contains("fsync(") && line.contains("/undo/")), "{stowing}");
}

#[test]
fn small_ignored_files_come_back_and_large_ones_are_named() {
    let w = World::new();
    w.ok(r"commit .gitignore '/.env
/data/
/modules/'; git dabs up wt --name w
          inside w 'umask 077; echo key >.env; mkdir -p data/deep modules; echo note >data/deep/notes; ln -s deep data/link
                    truncate -s 17M data/dump; cd modules; seq 1001 | xargs touch'");
    assert_has(&w.ok("git dabs rm w --dry"), &["too large for `undo`", "modules/, data/dump", "16 MiB"]);
    assert_has(&w.exits(0, "git dabs rm w -y").stderr, &["modules/, data/dump"]);
    assert_eq!(
        w.ok(
            "git dabs undo -y; state w; at w 'stat -c %a .env; cat .env data/link/notes; ls . data | xargs'"
        ),
        "no-diff\n600\nkey\nnote\n.: a data data: deep link"
    );
}

#[test]
fn filtered_files_come_back_as_they_were() {
    let w = World::new();
    w.ok("git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
          commit .gitattributes '*.txt filter=rot'; commit x.txt plain; git dabs up --name w -- sh -c 'echo new >y.txt'");
    assert_eq!(w.ok("git dabs rm w -y --force; git dabs undo -y; at w 'cat x.txt y.txt'"), "plain\nnew");
}

#[test]
fn a_landing_that_the_base_has_lost_still_gives_its_worktree_back() {
    let w = World::with_work();
    w.ok(&format!(
        "git dabs reconcile -y --unreviewed --rm; git reset -q --hard HEAD~2; commit other; {FORGET}"
    ));
    assert_eq!(
        w.ok("git dabs undo -y; git log -1 --format=%s; state w; at w 'cat b loose'"),
        "other\nunmerged\nb\nloose"
    );
}

#[test]
fn a_rescue_whose_records_are_emptied_still_comes_back() {
    let w = World::with_work();
    w.ok("git dabs hook install; git dabs review w --approve; git dabs rm w -y --force
          cd ~/.dabs/undo/*/*; truncate -s 0 entry.json */ledger.json */sync.json");
    assert_has(&w.refused("commit loose loose"), &["unreviewed changes"]);
    assert_eq!(w.ok("git reset -q --hard; git dabs undo -y; field w reviewed"), "false");
    w.assert_work_is_whole();
}

#[test]
fn a_box_that_has_filled_the_disk_can_be_stopped() {
    let script = r#"export DABS_HOME=/mnt/store; git dabs up wt --name w
        for how in 'w --keep' '$box' 'w --force'; do
            box=$(git dabs up --egress none --worktree w --no-command)
            git dabs exec w 'echo kept >loose; cat /dev/zero >/tmp/big; for n in $(seq 99); do echo >/tmp/$n; done' 2>/dev/null || true
            [ $(df --output=avail /mnt | tail -1) = 0 ]
            eval "git dabs rm $how -y"
            [ $(df --output=avail /mnt | tail -1) -gt 10000 ]
            git dabs ls --json | jq 'any(.state == "live")'
        done
        git dabs undo -y; at w 'cat loose'"#;
    assert_eq!(World::new().apart(script), "false\nfalse\nfalse\nkept");
}

#[test]
fn commands_work_beside_git_gc() {
    let w = World::with_work();
    let script = r#"(until [ -e ~/done ]; do git pack-refs --all; git gc -q --prune=now || true; done 2>/dev/null) &
        trap 'touch ~/done; wait' EXIT
        for round in $(seq 12); do
            for look in 1 2 3; do [ "$(field w evidence)" = '"1 commit, 1 uncommitted file"' ]; done
            git dabs rm w -y --force; git dabs undo -y
        done"#;
    w.ok(script);
    w.assert_work_is_whole();
}

#[test]
fn uncommitted_files_come_back_with_their_modes_and_line_endings() {
    let w = World::new();
    w.ok(r#"commit .gitattributes '* text=auto'; git dabs up --name w -- sh -c 'umask 077; printf "key\r\n" >key'"#);
    assert_eq!(w.ok("git dabs rm w -y --force; git dabs undo -y; at w 'stat -c %a,%s key'"), "600,5");
}

#[test]
fn a_rescue_that_cannot_be_read_is_kept_and_named() {
    let w = World::with_work();
    w.ok("id=$(field w id | xargs); git dabs up wt --name v; git dabs rm v w -y --force; cd ~/.dabs/undo/*/*; : >$id/rescue.json");
    assert_has(&w.refused("git dabs undo -y"), &["is damaged", "`files`"]);
    assert_eq!(w.ok("state v; cat ~/.dabs/undo/*/*/*/files/loose"), "no-diff\nloose");
}

#[test]
fn a_checkout_that_was_on_another_branch_comes_back_with_its_files() {
    for meanwhile in ["git branch -D mine", "git switch -q mine; commit later"] {
        let w = World::with_work();
        w.ok(&format!("at w 'git switch -qc mine'; git dabs rm w -y --force; {meanwhile}; git dabs undo -y"));
        w.assert_work_is_whole();
    }
}

#[test]
fn undo_follows_a_renamed_base_and_refuses_a_rebased_one() {
    let w = World::with_work();
    w.ok("git dabs reconcile -y --unreviewed --rm; git branch -m trunk; git dabs undo -y; test ! -e b");
    w.ok("git dabs reconcile -y --unreviewed --rm; git commit -q --amend -m reworded");
    assert_has(&w.refused("git dabs undo -y"), &["trunk has moved on"]);
}
