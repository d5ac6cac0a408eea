//! A worktree's state, history by history.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::world::{World, assert_has};

/// `set N TEXT` commits a new line N of `f`, which has twenty.
const SET: &str = r#"set_line() { sed -i "$1s/.*/$2/" f; git commit -qam "$2"; }; squash() { git merge -q --squash dabs/w; git commit -qm squash; };"#;
const TWO: &str = "at w 'set_line 3 first; set_line 15 second';";

fn world() -> World {
    let w = World::new();
    w.ok("seq 20 >f; echo '*.log' >.gitignore; git add .; git commit -qm f; git dabs up wt --name w");
    w
}

#[track_caller]
fn expect(state: &str, histories: &[&str]) {
    for history in histories {
        let w = world();
        w.ok(&format!("{SET} {}", history.replace("TWO;", TWO)));
        assert_eq!(w.ok("state w"), state, "{history}");
        assert_eq!(w.ok("field w state"), format!("\"{state}\""), "{history}");
        w.exits(i32::from(state != "no-diff"), "git dabs rm w -y");
    }
}

#[test]
fn nothing_to_lose() {
    expect(
        "no-diff",
        &[
            "true",
            "inside w 'git commit -q --allow-empty -m empty'",
            "inside w 'touch x.log'",
            "inside w 'commit b; git reset -q --hard main'",
            "commit b; inside w 'git merge -q main'",
        ],
    );
}

#[test]
fn landed_work() {
    expect(
        "no-diff",
        &[
            "TWO; git merge -q dabs/w",
            "TWO; commit b; git merge -q --no-edit dabs/w",
            "TWO; squash",
            "TWO; commit b; git cherry-pick main..dabs/w",
            "TWO; squash; set_line 3 later; set_line 3 still-later",
            "TWO; squash; git rm -q f; git commit -qm gone",
            "TWO; at w 'set_line 3 again'; squash",
            "inside w 'commit b old; echo new >b; git commit -qa --amend -m b'; squash",
            "TWO; set_line 9 other; at w 'git merge -q --no-edit main'; squash",
            "TWO; git clone -q . ../up; git remote add origin ../up; (cd ../up; git merge -q --squash origin/dabs/w; git commit -qm s)
             git fetch -q; git branch -qu origin/main",
        ],
    );
}

#[test]
fn uncommitted_work() {
    expect(
        "has work",
        &[
            "inside w 'echo x >f'",
            "inside w 'touch new'",
            "inside w 'echo x >f; git stash -q'",
            "git config status.showUntrackedFiles no; inside w 'touch new'",
            "inside w 'touch x.log; git add -f x.log'",
            "at w 'git update-index --assume-unchanged f; echo x >f'",
            "commit b; inside w 'git merge -q --no-ff --no-commit -s ours main'",
            "inside w 'git init -q nested'",
        ],
    );
}

#[test]
fn work_that_the_base_lacks() {
    expect(
        "unmerged",
        &[
            "TWO;",
            "inside w 'chmod +x f; git commit -qam mode'",
            "TWO; git cherry-pick dabs/w~",
            "TWO; squash; git revert --no-edit HEAD",
            "TWO; squash; git revert --no-edit HEAD; set_line 3 mine; set_line 15 mine",
            "TWO; squash; at w 'set_line 15 15'",
            "TWO; set_line 3 mine; set_line 15 mine",
            "git config merge.ours.driver true; commit .gitattributes 'f merge=ours'; TWO; set_line 9 other",
            "inside w 'git rm -q f; git commit -qm gone'; set_line 9 other",
            "set_line 9 fix; inside w 'git merge -q --no-ff --no-edit -s ours main'",
            "inside w 'git switch -q --detach; commit b; git switch -q -'",
            "inside w 'git switch -qc side; commit b; git switch -q -'",
            "TWO; set_line 3 mine; inside w '! git rebase main'",
            "TWO; git switch -qc trial; git merge -q dabs/w",
            "TWO; git switch -qc old main~",
            "TWO; git switch -qc trial dabs/w; git branch -qD main",
        ],
    );
}

#[test]
fn the_state_carries_its_evidence() {
    let w = world();
    w.ok(&format!("{SET} {TWO} inside w 'echo x >a; git stash -q'"));
    assert_eq!(w.ok("field w evidence"), r#""2 commits, 1 stash""#);
    assert_has(
        &w.refused("git dabs review w --approve; git dabs rm w -y"),
        &["w: unmerged (2 commits, 1 stash)"],
    );
    w.ok(&format!("{SET} squash; inside w 'git stash clear'; git branch -m main trunk"));
    assert_eq!(w.ok("field w evidence"), r#""squashed into trunk, its base main was renamed to trunk""#);
    w.ok("git switch -q --detach; git branch -qD trunk");
    assert_eq!(w.ok("field w evidence"), r#""2 commits, its base main is gone""#);
}

#[derive(Clone, Debug)]
enum Step {
    /// The worktree rewrites a line, or puts the original back.
    Write(u8),
    Restore(u8),
    TakeBase,
    Pick(u8),
    Squash,
    Merge,
    Revert,
    /// The base rewrites a line, on purpose replacing whatever is there.
    Overwrite(u8),
}

/// Git plays each history. A line is lost if the worktree's differs from the base's, unless the
/// worktree never touched it or the base knowingly overwrote exactly that text.
#[test]
fn generated_histories_never_read_as_no_diff_with_work_missing() {
    let line = || (0..4u8).prop_map(|n| 2 + 5 * n);
    let step = prop_oneof![
        3 => line().prop_map(Step::Write),
        1 => line().prop_map(Step::Restore),
        1 => Just(Step::TakeBase),
        1 => (0..2u8).prop_map(Step::Pick),
        3 => Just(Step::Squash),
        1 => Just(Step::Merge),
        2 => Just(Step::Revert),
        2 => line().prop_map(Step::Overwrite),
    ];
    let config = Config {
        cases: 60,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 30,
        ..Config::default()
    };
    let verdicts = std::cell::RefCell::new(std::collections::BTreeSet::new());
    let played = TestRunner::new(config).run(&prop::collection::vec(step, 3..9), |steps| {
        let mut script = format!("{SET} try() {{ eval \"$1\" || git reset -q --hard; rm -rf .git/sequencer; }} >&2; touch ../replaced\n");
        for (n, step) in [Step::Write(2)].iter().chain(&steps).enumerate() {
            script += &match step {
                Step::Write(line) => format!("at w 'set_line {line} w{n}'\n"),
                Step::Restore(line) => format!("at w 'try \"set_line {line} {line}\"'\n"),
                Step::TakeBase => "at w 'try \"git merge --no-edit main\"'\n".into(),
                Step::Pick(back) => format!("try 'git cherry-pick dabs/w~{back}'\n"),
                Step::Squash => "try squash\n".into(),
                Step::Merge => "try 'git merge --no-edit dabs/w'\n".into(),
                Step::Revert => "try 'git revert --no-edit HEAD'; test -e f || git revert --no-edit HEAD >&2\n".into(),
                Step::Overwrite(line) => format!("sed -n {line}p f >>../replaced; set_line {line} m{n}\n"),
            };
        }
        script += r#"git merge-base --is-ancestor dabs/w main || for n in 2 7 12 17; do
                         at_rev() { git show "$1:f" | sed -n ${n}p; }; ours=$(at_rev dabs/w)
                         touched=$(for commit in $(git rev-list --no-merges main..dabs/w); do test "$(at_rev $commit)" = "$(at_rev $commit~)" || echo y; done)
                         test -z "$touched" || test "$ours" = "$(at_rev main)" || grep -qx "$ours" ../replaced || echo lost
                     done; state w"#;
        let outcome = world().ok(&script);
        let (is_lost, is_no_diff) = (outcome.contains("lost"), outcome.ends_with("no-diff"));
        prop_assert!(!(is_lost && is_no_diff || outcome.ends_with("unreadable")), "{outcome}");
        verdicts.borrow_mut().insert((is_lost, is_no_diff));
        Ok(())
    });
    played.unwrap();
    assert!(verdicts.borrow().contains(&(true, false)) && verdicts.borrow().contains(&(false, true)));
}

#[test]
fn work_in_folders_that_look_untouched_is_found() {
    for (work, evidence) in [
        ("true", ""),
        ("echo edit >x/deep/f", "1 uncommitted file"),
        ("touch x/deep/new", "1 uncommitted file"),
        ("git rm -q --cached x/deep/g; git commit -qm untrack", "1 commit, 1 uncommitted file"),
        ("mv x swap; mv y x; mv swap y", "2 uncommitted files"),
    ] {
        let w = World::new();
        // With a filter configured, the cut waits until its folders are older than its stamp.
        w.ok("git config filter.f.smudge cat; commit x/deep/f same; commit x/deep/g; commit y/deep/f same; git dabs up wt --name w");
        assert_eq!(
            w.ok(&format!("inside w '{work}'; field w evidence")),
            format!("\"{evidence}\""),
            "{work}"
        );
    }
}

#[test]
fn a_new_file_that_the_base_renames_after_a_squash_has_landed() {
    for (then, state) in [
        ("git mv new moved", "no-diff"),
        ("git mv new moved; git commit -qm move; echo more >>moved", "no-diff"),
        ("git rm -q new; echo other >other", "unmerged"),
        ("git reset -q --hard HEAD~; seq 9 >twin", "unmerged"),
    ] {
        let w = World::new();
        w.ok("agent w 'seq 9 >new; git add new; git commit -qm own'; commit mine; git dabs reconcile -y --squash");
        assert_eq!(w.ok(&format!("{then}; git add -A; git commit -qm later; state w")), state, "{then}");
    }
}
