//! Merges and rebases that stop half way, and work that is not finished.

use crate::world::{World, assert_has};

/// A worktree `w` whose `a` conflicts with main's, which also has a new file `landed`.
fn diverged() -> World {
    let w = World::new();
    w.ok("git dabs up wt --name w; inside w 'commit a theirs'; commit a ours; commit landed");
    w
}

#[test]
fn committed_conflict_markers_are_pointed_out_and_do_not_land() {
    let w = diverged();
    w.ok("inside w 'git merge main || git commit -qam merged'");
    assert_has(&w.exits(0, "git dabs review w --approve").stderr, &["conflict markers: a"]);
    assert_eq!(w.ok("outcomes -y; cat a"), "w conflict a\nours");
    assert_eq!(w.ok("inside w 'commit a both'; outcomes -y --unreviewed"), "w landed");
}

#[test]
fn files_that_had_markers_on_the_base_land() {
    let w = World::new();
    w.write("guide", "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> other\n");
    w.ok("cp guide fixture; git add .; git commit -qm guide
          agent w 'echo more >>guide; git mv fixture moved; printf \"Title\\n=======\\n\" >doc.rst'");
    assert_eq!(w.ok("outcomes -y"), "w landed");
}

#[test]
fn the_branch_stays_while_a_rebase_is_stopped_in_a_box() {
    let w = diverged();
    let before = w.ok("git rev-parse dabs/w");
    w.ok("inside w '! git rebase main'");
    assert_eq!(w.ok("git rev-parse dabs/w"), before);
    let evidence = w.ok("field w evidence");
    assert!(evidence.contains("a rebase in progress") && !evidence.contains("merged into"), "{evidence}");
    w.ok("inside w 'echo both >a; git add a; GIT_EDITOR=true git rebase --continue'");
    assert_eq!(w.ok("git log --format=%s main..dabs/w; field w evidence"), "a\n\"1 commit\"");
}

#[test]
fn a_merge_can_be_finished_on_the_other_side() {
    for (begins, ends) in [("inside", "at"), ("at", "inside")] {
        let w = diverged();
        w.ok(&format!("{begins} w '! git merge main'; {ends} w '! git commit -qm early'"));
        w.ok(&format!("{ends} w 'echo both >a; git add a; git commit -q --no-edit'"));
        assert_eq!(w.ok("git log -1 --format=%p dabs/w | wc -w; field w evidence"), "2\n\"2 commits\"");
        w.ok(&format!("{begins} w '! git merge --abort; test -z \"$(git status --short)\"'"));
        assert_eq!(w.ok("outcomes -y --unreviewed; cat a landed"), "w landed\nboth\nlanded");
    }
}

#[test]
fn a_merge_can_be_aborted_on_either_side() {
    for (begins, ends) in [("inside", "at"), ("at", "inside"), ("inside", "inside"), ("at", "at")] {
        let w = diverged();
        w.ok(&format!(
            "{begins} w '! git merge main'; git dabs status; {ends} w 'git status; git merge --abort'"
        ));
        let look = "git status --short; ! git rev-parse -q --verify MERGE_HEAD";
        assert_eq!(w.ok(&format!("field w evidence; inside w '{look}'; at w '{look}'")), "\"1 commit\"");
    }
}

#[test]
fn a_commit_on_a_side_that_has_not_heard_of_the_merge_reverts_nothing() {
    let w = diverged();
    w.ok("inside w '! git merge main'; at w 'git merge --quit; git reset -q; echo both >a; git commit -qam one-parent'");
    w.ok("inside w '! git merge --abort'");
    assert_eq!(w.ok("state w; at w 'cat a landed'"), "unmerged\nboth\nlanded");
}

#[test]
fn an_agent_that_was_started_with_exec_counts_as_running() {
    for start in [
        "git dabs exec w 'echo half >file; exec sleep 600' >/dev/null 2>&1 &",
        "git dabs exec w 'echo half >file; sleep 600 &'",
    ] {
        let w = World::new();
        w.boot("w");
        w.ok(start);
        w.until("git dabs exec w 'pgrep sleep'");
        assert_eq!(w.ok("outcomes -y --unreviewed"), "w running");
        w.ok("git dabs exec w 'pkill sleep'");
        w.until("[ \"$(outcomes -y --unreviewed)\" = 'w landed' ]");
    }
}

#[test]
fn a_review_that_is_revoked_or_replaced_after_the_plan_stops_the_landing() {
    for meanwhile in [
        "git dabs review w --revoke",
        "git dabs review w --revoke; at w 'echo good >b'; git dabs review w --approve",
    ] {
        let w = World::new();
        w.ok("agent w 'commit b bad'; mkdir ~/pipes; mkfifo ~/pipes/planned ~/pipes/go");
        w.write("../.dabs/recipes.yaml", "reconcile: {recipe: r}\nrecipes: {r: {image: shell, egress: none, sources: [{worktree: ., path: /work}, {mount: ~/pipes, path: /p}]}}");
        let said = w.refused(&format!(
            "git dabs reconcile -y --check 'echo >/p/planned; read _ </p/go' & read _ <~/pipes/planned; {meanwhile}; echo >~/pipes/go; wait $!"
        ));
        assert_has(&said, &["has lost its review"]);
        w.ok("test ! -e b");
    }
}

#[test]
fn the_checks_network_can_be_chosen() {
    let w = World::new();
    w.ok("agent w 'commit b'");
    let has_way_out = "--check 'grep -q tap /proc/net/dev'";
    assert_eq!(w.ok(&format!("outcomes -y --egress none {has_way_out}")), "w check-failed");
    assert_eq!(w.ok("outcomes -y --allow example.com --check 'test -n \"$HTTPS_PROXY\"'"), "w landed");
}

#[test]
fn a_merge_that_is_finished_on_the_other_side_follows_a_rename() {
    for (begins, ends) in [("inside", "at"), ("at", "inside")] {
        let w = World::new();
        w.ok("seq 20 >old; git add old; commit a start; git dabs up wt --name w; inside w 'git mv old new; commit a theirs'
              echo edit >>old; git add old; commit a ours");
        w.ok(&format!(
            "{begins} w '! git merge main'; {ends} w 'echo both >a; git add a; git commit -q --no-edit'"
        ));
        assert_eq!(w.ok("git show dabs/w:new | tail -1; field w evidence"), "edit\n\"2 commits\"");
    }
}

#[test]
fn the_branch_stays_during_a_bisection_and_not_for_a_forgotten_one() {
    let w = World::new();
    w.ok("git dabs up wt --name w; inside w 'git bisect start; commit b; commit c; commit d'");
    assert_eq!(
        w.ok("inside w 'git bisect bad; git bisect good main' >&2; git log -1 --format=%s dabs/w"),
        "d"
    );
}
