//! Commits that came from the base, and that it has dropped, are not a worktree's work.

use crate::world::{World, assert_has};

const LEAK: &str = "echo SECRET >secret; git add secret; commit feature";
const AMEND: &str = "git rm -q secret; git commit -q --amend --no-edit";
const ON_MAIN: &str = "git log -p main | grep -c SECRET || true; ls | xargs";

#[test]
fn an_amended_secret_does_not_land_by_any_strategy() {
    for strategy in ["--merge", "--squash", "--rebase", "--onto other"] {
        let w = World::new();
        w.ok(&format!("{LEAK}; git dabs up wt --name idle; agent w 'commit b; echo loose >loose'; {AMEND}; git branch other"));
        assert_eq!(w.ok("state idle; field w reviewed; git dabs diff w --stat | wc -l"), "no-diff\ntrue\n3");
        assert_has(&w.ok("field w evidence"), &["1 commit,", "main has dropped 1 commit"]);
        assert_eq!(
            w.ok(&format!("outcomes -y {strategy}; git merge -q other; {ON_MAIN}; state w")),
            "w landed\nidle no-diff\n0\na b feature loose\nno-diff"
        );
    }
}

#[test]
fn nor_does_one_that_the_worktree_took_in_later() {
    for taking in
        ["inside w 'git merge -q main'", "inside w 'git rebase -q main'", "at w 'git merge -q main'"]
    {
        let w = World::new();
        w.ok(&format!("git dabs up wt --name w; inside w 'commit b'; {LEAK}; {taking}; {AMEND}"));
        assert_eq!(
            w.ok(&format!("outcomes -y --unreviewed; {ON_MAIN}")),
            "w landed\n0\na b feature",
            "{taking}"
        );
    }
}

#[test]
fn nor_one_that_the_box_has_merged_with_the_amended_base() {
    let w = World::new();
    w.ok(&format!("{LEAK}; git dabs up wt --name w; {AMEND}; git reflog expire --expire=now --all; git gc -q --prune=now"));
    w.ok(
        "inside w 'commit b; git merge -q main; test -e secret'; git dabs rm w -y --force; git dabs undo -y",
    );
    assert_eq!(w.ok(&format!("outcomes -y --unreviewed; {ON_MAIN}")), "w landed\n0\na b feature");
}

#[test]
fn the_worktrees_own_commits_stay_its_work_after_the_base_has_lost_them() {
    for strategy in ["--merge", "--squash"] {
        let w = World::new();
        w.ok(&format!(
            "git tag start; agent w 'commit b; commit b again'; git dabs reconcile -y {strategy}; {LEAK}
             inside w 'git merge -q main'; git reset -q --hard start"
        ));
        assert_eq!(
            w.ok(&format!("state w; outcomes -y --unreviewed; {ON_MAIN}; cat b")),
            "unmerged\nw landed\n0\na b\nagain"
        );
    }
}

#[test]
fn an_edit_to_a_dropped_file_is_a_conflict() {
    let w = World::new();
    w.ok(&format!("{LEAK}; agent w 'echo more >>secret'; {AMEND}"));
    assert_eq!(w.ok("outcomes -y --unreviewed"), "w conflict secret");
}

#[test]
fn nor_does_it_land_by_a_longer_way() {
    for (before, after) in [
        ("LEAK; git dabs up wt --name w; inside w 'commit b'", "inside w 'git rebase -q main'"),
        (
            "git dabs up wt --name w; inside w 'commit b'; LEAK; inside w 'git merge -q main'",
            ": >$(node w)/ledger.json",
        ),
        (
            "git dabs up wt --name w; inside w 'commit b'; LEAK; at w 'git merge -q main'",
            "git reflog expire --expire=now --all",
        ),
        // The leaking commit also has a change that the worktree made by itself.
        (
            "git dabs up wt --name w; inside w 'commit b'; echo b >b; git add b; LEAK; inside w 'git merge -q main'",
            "inside w 'commit b more'",
        ),
    ] {
        let w = World::new();
        w.ok(&format!("{}; {AMEND}; {after}", before.replace("LEAK", LEAK)));
        assert_eq!(
            w.ok(&format!("outcomes -y --unreviewed; {ON_MAIN}")),
            "w landed\n0\na b feature",
            "{after}"
        );
    }
}

#[test]
fn what_the_box_has_amended_into_a_dropped_commit_is_its_work() {
    let w = World::new();
    w.ok(&format!("{LEAK}; git dabs up wt --name w; inside w 'touch b; git add b; git commit -q --amend --no-edit'; {AMEND}"));
    assert_has(&w.ok("state w; git dabs diff w --stat"), &["unmerged", " b "]);
}
