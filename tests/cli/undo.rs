//! `undo` after `rm`.

use crate::world::{World, assert_has};

const LOOK: &str = "git log --format=%s --all --not main; git status --short --branch; git stash list; git diff; git diff --cached; ls -l | cut -c1-10";

#[test]
fn everything_comes_back_after_a_gc() {
    let w = World::new();
    w.ok("git dabs up wt --name w; inside w 'commit b; git switch -qc side; commit s; git switch -q -; echo st >a; git stash -q
          echo staged >b; git add b; echo edited >b; rm a; echo new >new; chmod +x new; ln -s b link'
          at w 'echo host >h; git add h; echo more >>h'; git dabs review w --approve");
    let look =
        format!("inside w '{LOOK}'; at w 'git status --short --branch; git diff'; git dabs status --json");
    let before = w.ok(&look);
    w.ok("git dabs rm $(git dabs ls --json | jq -r '.[0].id') -y --force; git reflog expire --expire=now --all; git gc -q --prune=now");
    w.assert_nothing_left();
    assert_has(&w.refused("git dabs undo"), &["brings back w (unmerged: 1 commit", "-y"]);
    assert_eq!(w.ok(&format!("git dabs undo -y; git fsck --no-dangling; {look}")), before);
    assert_has(&w.refused("git dabs undo -y"), &["nothing to undo"]);
    assert_eq!(w.ok("inside w 'commit later'; git log -1 --format=%s dabs/w"), "later");
}

#[test]
fn commits_that_the_box_dropped_stay_reachable() {
    let w = World::new();
    let dropped =
        w.ok("git dabs up wt --name w; inside w 'commit b; git rev-parse HEAD; git reset -q --hard main'");
    w.ok("git dabs rm w -y; git gc -q --prune=now; git dabs undo -y; git gc -q --prune=now");
    w.ok(&format!("git cat-file -e {dropped}:b; inside w 'git reset -q --hard {dropped}; cat b'"));
}

#[test]
fn nested_repositories_unreadable_files_and_a_stopped_rebase_come_back() {
    let w = World::new();
    w.ok("git dabs up wt --name w; inside w 'commit a theirs'; commit a ours
          inside w 'git rebase main || true; git init -q nest; echo inner >nest/f; mkdir shut; echo in >shut/f; chmod 0 shut'
          git dabs rm w -y --force; git dabs undo -y");
    assert_eq!(
        w.ok("inside w 'cat nest/f shut/f; test -d nest/.git; git rebase --abort; cat a'"),
        "inner\nin\ntheirs"
    );
}

#[test]
fn a_checkout_that_was_deleted_by_hand_comes_back_with_its_commits() {
    let w = World::new();
    w.ok(r#"git dabs up wt --name w; inside w 'commit b'; rm -r "$(git dabs cd w)"; git worktree prune; git dabs rm w -y --force"#);
    assert_eq!(w.ok("git dabs undo -y; field w evidence; at w ls"), "\"1 commit\"\na\nb");
}

#[test]
fn one_command_is_one_entry() {
    let w = World::new();
    w.ok("for name in x y z; do git dabs up --name $name -- touch $name; done; git dabs rm x y -y --force; git dabs rm z -y --force");
    assert_eq!(w.ok("git dabs undo --list | sed 's/.*  //'"), "COMMAND\nrm z\nrm x, y");
    w.ok("git dabs undo --dry; git dabs undo -y $(git dabs undo --list | awk 'END { print $1 }')");
    assert_eq!(w.ok("git dabs status --json | jq -r '.[].name' | xargs"), "x y");
}

#[test]
fn a_taken_name_is_left_to_its_new_owner() {
    let w = World::new();
    let id = w.ok("git dabs up wt --name w; inside w 'commit old'; field w id | xargs; git dabs rm w -y --force; git dabs up wt --name w");
    assert_has(&w.exits(0, "git dabs undo -y").stderr, &["its name is taken"]);
    assert_eq!(
        w.ok(&format!("state w; inside {id} 'commit more'; git log --format=%s main..dabs/{id}")),
        "no-diff\nmore\nold"
    );
}

#[test]
fn a_worktree_comes_back_around_its_kept_volume() {
    let w = World::new();
    w.recipe("sources: [{worktree: ., path: /work}, {mkmount: $PARENT_VOLUME, path: /v}]");
    w.ok("git dabs up r --name w -- touch /v/kept new; git dabs rm w -y --force; git dabs undo -y");
    assert_eq!(w.ok("git dabs up r --worktree w -- ls /v/kept new"), "/v/kept\nnew");
}

#[test]
fn without_a_rescue_nothing_is_removed() {
    let w = World::new();
    w.ok("git dabs up --name x -- touch new; git dabs up wt --name y; touch ~/.dabs/undo");
    assert_has(&w.refused("git dabs rm x y -y --force"), &["nothing was removed", "rescue"]);
    assert_eq!(w.ok("rm ~/.dabs/undo; state x; state y; git dabs undo --list"), "has work\nno-diff");
}

#[test]
fn a_restore_that_fails_can_be_tried_again() {
    let w = World::new();
    w.ok("git dabs up --name w -- touch new; git dabs rm w -y --force; rmdir .git/worktrees; touch .git/worktrees");
    w.refused("git dabs undo -y");
    assert_eq!(w.ok("rm .git/worktrees; git dabs undo -y; state w"), "has work");
}

#[test]
fn a_conflict_on_the_host_and_a_file_that_cannot_be_converted_come_back() {
    for work in [
        "inside w 'commit a theirs'; commit a ours; at w '! git merge main'",
        "inside w 'commit .gitattributes \"x working-tree-encoding=UTF-16\"; echo odd >x; chmod 0 x'",
    ] {
        let w = World::new();
        let before = w.ok(&format!("git dabs up wt --name w; ({work}) >&2; at w 'git status --short'"));
        assert_eq!(w.ok("git dabs rm w -y --force; git dabs undo -y; at w 'git status --short'"), before);
    }
}
