//! `status`.

use crate::world::{World, assert_has};

#[test]
fn each_worktree_gets_a_row_that_fits() {
    let w = World::new();
    w.ok(r#"for name in clean clash a-very-long-name-for-a-worktree; do git dabs up wt --name $name; done
            inside clash 'commit a theirs'; git dabs review clash --approve; inside clash 'touch more'
            inside a-very 'seq 20000 >big'; git dabs review a-very-long-name-for-a-worktree --approve
            git dabs up --worktree a-very --detach -- sh -c 'exit 143'; git dabs wait a-very || true
            git dabs up --name busy --detach -- sleep 600; commit a ours"#);
    let expected = "\
WORKTREE            STATE     REVIEW  FILES  LINES    BASE   BOX       MERGE
clean               no-diff                           ↑0 ↓1
clash               unmerged  lapsed  2      +1 -1    ↑1 ↓1            clash
a-very-long-name-…  has work  yes     1      +20k -0  ↑0 ↓1  exit 143  ok
busy                no-diff                           ↑0 ↓1  running

clash: conflicts with its base in a
next: git dabs reconcile";
    for verb in ["status", "", "worktrees", "worktrees ls"] {
        assert_eq!(w.ok(&format!("git dabs {verb}")), expected);
    }
    assert!(expected.lines().all(|line| line.chars().count() <= 80));
    let clash = w.ok("git dabs worktrees --json | jq -c '.[1] | {name, state, branch, base, ahead, behind, uncommitted, reviewed, conflicts, boxes}'");
    assert_eq!(
        clash,
        r#"{"name":"clash","state":"unmerged","branch":"dabs/clash","base":"main","ahead":1,"behind":1,"uncommitted":true,"reviewed":false,"conflicts":["a"],"boxes":[]}"#
    );
    assert_eq!(w.ok("field busy 'boxes | length'"), "1");
}

#[test]
fn looking_changes_nothing() {
    let w = World::new();
    w.ok("git dabs up wt --name w; inside w 'commit b; echo edit >a; touch new'; commit c; git dabs hook install");
    let files = "find .git ~/.dabs -type f -exec cksum {} + | sort";
    let before = w.ok(files);
    w.ok("mkdir ../tmp; export TMPDIR=$HOME/tmp; git dabs status; git dabs ls; git dabs diff w; git dabs rm w --dry; rmdir ../tmp");
    assert_eq!(w.ok(files), before);
}

#[test]
fn an_unreadable_worktree_is_shown_beside_the_others() {
    let w = World::new();
    w.ok(r#"for name in bad lost good; do git dabs up wt --name $name; done
            echo '{' >"$(git dabs cd bad)/../../node.json"; rm -r "$(git dabs cd lost)""#);
    assert_eq!(w.ok("git dabs status --json | jq -r '.[].state' | xargs"), "unreadable no-diff unreadable");
    assert_has(&w.ok("git dabs status"), &["lost: its checkout is gone"]);
}

#[test]
fn clean_worktrees_sweeps_only_what_has_nothing_to_lose() {
    let w = World::new();
    w.recipe("sources: [{worktree: ., path: /work}, {mkmount: $NODE_HELD, path: /node}, {mkmount: $PARENT_HELD/x, path: /parent}]");
    w.boot("live");
    w.ok("git dabs up wt --name clean; git dabs up --name dirty -- touch new
          git dabs up r --name boxed -- touch /node/f; git dabs up r --name beside -- touch /parent/f
          git dabs up --name landed -- git commit -q --allow-empty -m x; git dabs rm --clean-worktrees");
    assert_eq!(w.ok("git dabs status --json | jq -r '.[].name' | xargs"), "live dirty boxed beside");
    w.refused("echo '*.log' >.git/info/exclude; git dabs up -- truncate -s 17M x.log; git dabs rm --clean-worktrees");
}

#[test]
fn up_rm_removes_only_a_no_diff_worktree() {
    let w = World::new();
    w.exits(3, "git dabs up --rm --name clean -- sh -c 'exit 3'");
    assert_eq!(
        w.ok("git dabs up --rm --name dirty -- touch new; git dabs status --json | jq -r '.[].name'"),
        "dirty"
    );
}
