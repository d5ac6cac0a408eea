//! A project is its repository, wherever that is.

use crate::world::{World, assert_has};

/// A project with the guard, a trusted recipe `r`, a file in its volume, the worktree `w`, and a removed one.
fn project() -> World {
    let w = World::with_work();
    w.recipe("egress: none, sources: [{mount: ., path: /work}, {mkmount: $PROJECT_VOLUME/v, path: /v}]");
    w.ok("git add dabs.yaml; git commit -qm recipes; git dabs hook install; git dabs up r -- sh -c 'echo kept >/v/file'
          git dabs up wt --name old; inside old 'echo old >old'; git dabs rm old -y --force");
    w
}

const NAMES: &str = "git dabs status --json | jq -r '.[].name' | xargs";

#[test]
fn everything_follows_a_move() {
    // A copy whose original is deleted is how a move to another disk looks.
    for moving in ["mv myproj new", "cp -a myproj new; rm -rf myproj"] {
        let mut w = project();
        w.ok(&format!("cd ..; {moving}"));
        w.repo = w.home.join("new");
        assert_has(&w.refused("git checkout dabs/w -- b; git commit -qm slip"), &["unreviewed changes"]);
        w.ok("git reset -q --hard");
        w.assert_work_is_whole();
        assert_eq!(w.ok("git dabs up r -- cat /v/file; git dabs undo -y; at old 'cat old'"), "kept\nold");
    }
}

#[test]
fn a_landing_can_be_undone_after_a_move() {
    let w = World::with_work();
    w.ok("git dabs reconcile -y --unreviewed --rm; mv ../myproj ../new; cd ../new; git dabs undo -y; test ! -e b; at w 'cat b'");
}

#[test]
fn a_live_box_and_its_submodule_follow_a_move() {
    let mut w = World::new();
    w.ok("git init -q ../lib; (cd ../lib; commit l); git submodule -q add ../lib; git commit -qm lib");
    w.boot("w");
    // The first command after the move runs in the worktree's own checkout.
    w.ok(r#"path=$(git dabs cd w); mv ../myproj ../new; cd "$path"; git-dabs exec w -- true; git -C lib status"#);
    w.repo = w.home.join("new");
    assert_eq!(w.exec("w", "cat .git; commit b; cd lib; commit inner"), "gitdir: /run/dabs/git");
    assert_eq!(w.ok("git log -1 --format=%s dabs/w; at w 'git -C lib log -1 --format=%s'"), "b\ninner");
}

#[test]
fn a_copy_is_a_new_project() {
    for (copying, original) in [("cp -a myproj copy", "myproj"), ("cp -a myproj copy; mv myproj new", "new")]
    {
        let mut w = project();
        w.ok(&format!("cd ..; {copying}"));
        w.repo = w.home.join("copy");
        assert_eq!(w.ok(&format!("{NAMES}; git dabs undo --list; git dabs rm --clean-worktrees")), "");
        w.refused("git dabs rm w -y --force");
        assert_has(&w.refused("git dabs up r -- true"), &["trust"]);
        assert_eq!(w.ok("git dabs trust >&2; git dabs up r -- ls /v"), "");
        w.ok("git dabs up wt --name x; inside x 'commit x'; git dabs reconcile -y --unreviewed --onto dabs/w; git dabs rm x -y --force");

        w.repo = w.home.join(original);
        w.assert_work_is_whole();
        assert_eq!(w.ok("git dabs up r -- cat /v/file"), "kept");
    }
}

#[test]
fn a_new_clone_gets_the_worktrees_back_and_is_asked_for_trust() {
    let w = project();
    w.ok("git clone -q --no-local --bare --single-branch . ../origin; cd ..; rm -rf myproj; git clone -q origin myproj");
    w.assert_work_is_whole();
    assert_has(&w.refused("git dabs up r -- true"), &["trust"]);
    assert_eq!(
        w.ok("git dabs trust >&2; git dabs up r -- cat /v/file; git dabs undo -y; at old 'cat old'"),
        "kept\nold"
    );
    w.ok("inside w 'commit c'; git dabs rm w -y --force; git gc -q --prune=now; git dabs undo -y");
    assert_eq!(w.ok("outcomes -y --unreviewed w; cat b c loose"), "w landed\nb\nc\nloose");
}

#[test]
fn a_new_clone_that_lacks_the_worktrees_base_gets_that_too() {
    let w = World::new();
    w.ok("git clone -q --bare . ../origin; commit unpushed; git dabs up wt --name w; inside w 'commit b'
          cd ..; rm -rf myproj; git clone -q origin myproj");
    assert_eq!(
        w.ok("state w; git fsck --no-dangling; git log --format=%s dabs/w"),
        "unmerged\nb\nunpushed\na"
    );
}

#[test]
fn an_unrelated_repository_at_the_same_path_is_a_new_project() {
    let mut w = project();
    w.ok("cd ..; mkdir away; mv myproj away; git init -q myproj; cd myproj; cp ../away/myproj/dabs.yaml .; commit other");
    assert_eq!(
        w.ok(&format!("git dabs ls --json >&2; {NAMES}; git dabs undo --list; git for-each-ref | wc -l")),
        "\n1"
    );
    assert_has(&w.refused("git dabs up r -- true"), &["trust"]);
    assert_eq!(
        w.ok("git dabs trust >&2; git dabs up r -- ls /v; git dabs up wt --name w; state w"),
        "no-diff"
    );

    w.repo = w.home.join("away/myproj");
    w.assert_work_is_whole();
    assert_eq!(w.ok("cd ~/myproj; state w"), "no-diff");
}

#[test]
fn a_lost_id_is_found_again() {
    let w = project();
    assert_eq!(w.ok("rm .git/dabs.id; git dabs up r -- cat /v/file; rm -r ~/.dabs/projects; git dabs up r -- cat /v/file"), "kept\nkept");
    w.assert_work_is_whole();
}

#[test]
fn a_moved_store_loses_nothing() {
    for meanwhile in ["true", "git worktree prune; git gc -q --prune=now"] {
        let w = project();
        let script = format!(
            "mv ~/.dabs ~/store; {meanwhile}; export DABS_HOME=~/store; field w evidence; at w 'git status --short'
             git dabs undo -y; at old 'cat old'; git dabs up r -- cat /v/file; mv ~/store ~/.dabs"
        );
        assert_eq!(w.ok(&script), "\"1 commit, 1 uncommitted file\"\n?? loose\nold\nkept");
        w.assert_work_is_whole();
    }
}

#[test]
fn a_filter_is_not_skipped_once_the_users_checkout_has_moved() {
    let w = World::new();
    w.ok("git config filter.f.clean 'tr a-z n-za-m'; commit .gitattributes '*.txt filter=f'; git worktree add -q ../side
          (cd ../side; git dabs up --base main --name w -- sh -c 'echo plain >x.txt'); git worktree move ../side ../moved");
    assert_eq!(w.ok("outcomes -y --unreviewed"), "w blocked x.txt");
}

#[test]
fn the_guard_in_a_copy_still_knows_the_originals_work() {
    let w = project();
    let said = w.refused("cp -a . ../copy; cd ../copy; git checkout dabs/w -- b; git commit -qm slip");
    assert_has(&said, &["unreviewed changes of the worktree myproj-"]);
}

#[test]
fn a_copy_that_is_put_in_the_originals_place_gets_the_worktrees() {
    let w = project();
    w.ok("cp -a . ../copy; cd ../copy; git dabs status; cd ..; rm -rf myproj; mv copy myproj");
    w.assert_work_is_whole();
}

#[test]
fn a_worktree_that_is_removed_while_its_repository_is_gone_comes_back_in_a_new_clone() {
    let w = World::with_work();
    w.ok("git clone -q --no-local --bare --single-branch . ../origin; cd ..; rm -rf myproj
          git dabs rm w -y --force; git clone -q origin myproj; cd myproj; git dabs undo -y");
    w.assert_work_is_whole();
}
