//! `reconcile`: the plan, the strategies and the check.

use crate::world::tmux::Tmux;
use crate::world::{World, assert_has};

#[test]
fn five_worktrees_under_each_strategy() {
    for (flag, merges) in [("", "2"), ("--squash", "0"), ("--rebase", "0")] {
        let w = World::new();
        w.ok("agent left 'commit a left'; agent right 'commit a right'; agent one 'commit 1; commit 1b'
              agent broken 'commit bad'; agent two 'echo loose >2'");
        let planned = "one landed\nbroken landed\ntwo landed\nleft landed\nright conflict a";
        assert_eq!(w.ok(&format!("outcomes {flag} --dry; git log --format=%s")), format!("{planned}\na"));

        let done = w.exits(
            1,
            &format!("git dabs reconcile -y --json {flag} --check 'git rev-parse HEAD; ! cat bad'"),
        );
        w.write("../done", &done.stdout);
        let outcomes = w.ok(r#"jq -r '.worktrees[] | .name + " " + .outcome' ~/done"#);
        assert_eq!(outcomes, "one landed\nbroken check-failed\ntwo landed\nleft landed\nright conflict");
        assert_eq!(
            w.ok("jq -c '.worktrees[4] | .paths, .with[]' ~/done"),
            w.ok(r#"echo '["a"]'; field left id"#)
        );
        assert_eq!(w.ok(r#"tail -n 1 "$(jq -r '.worktrees[1].log' ~/done)""#), "bad");
        assert_has(
            &done.stderr,
            &[&w.ok("git rev-parse main"), "git dabs up --worktree right", "git merge main"],
        );

        assert_eq!(
            w.ok("ls | xargs; cat a; git status --short; git reflog main | wc -l"),
            "1 1b 2 a\nleft\n2"
        );
        assert_eq!(w.ok("git rev-list --merges --count main"), merges);
        assert_eq!(
            w.ok("git dabs status --json | jq -r '.[].state' | xargs"),
            "no-diff unmerged no-diff unmerged no-diff"
        );
        assert_eq!(w.ok("git branch | wc -l; git dabs ls --inactive --json | jq length"), "6\n6");
    }
}

#[test]
fn only_reviewed_work_lands_unless_waived() {
    let w = World::new();
    w.ok("agent good 'commit g'; agent lapsed 'commit l'; inside lapsed 'touch more'; git dabs up --name new -- touch n; git dabs up wt --name empty
          git dabs up --name busy --detach -- sh -c 'touch b; sleep 600'");
    assert_has(
        &w.refused("git dabs reconcile"),
        &["good  lands", "it has changed since its review", "pass `-y`"],
    );
    assert_eq!(
        w.ok("outcomes -y"),
        "good landed\nlapsed unreviewed\nnew unreviewed\nempty no-diff\nbusy running"
    );
    w.ok("git dabs reconcile -y --unreviewed");
    assert_eq!(w.ok("ls | xargs"), "a g l more n");
}

#[test]
fn a_terminal_is_offered_the_missing_review() {
    let w = World::new();
    w.ok("git dabs up --name w -- sh -c 'echo hello >new'; git config core.pager cat");
    let t = Tmux::open(&w);
    t.enter("git dabs reconcile");
    for question in ["Review it now? [y/N]", "Approve w? [y/N]", "Proceed? [y/N]"] {
        t.expect_prompt(question);
        t.press("y");
    }
    t.expect("w  landed");
    assert_eq!(w.ok("cat new"), "hello");
}

#[test]
fn the_snapshot_in_the_plan_lands_while_a_box_writes_on() {
    let w = World::new();
    w.boot("w");
    w.exec("w", "echo st >a; git stash -q; git switch -qc side; commit s; git switch -q -; echo planned >f");
    w.ok("git dabs review w --approve");
    let t = Tmux::open(&w);
    t.enter("git dabs reconcile w --rm");
    t.expect_prompt("Proceed? [y/N]");
    w.exec("w", "echo later >>f");
    t.press("y");
    t.expect("not landing, in w: 1 commit on the box's branch side");
    t.expect("1 stash");
    assert_eq!(w.ok("cat a f; ls | xargs"), "one\nplanned\na f");
    assert_eq!(
        w.exec("w", "git log -1 --format=%s; git status --short; cat f"),
        "Uncommitted work in w\n M f\nplanned\nlater"
    );
}

#[test]
fn authors_signing_and_message_settings_apply() {
    for (flag, expected) in [
        ("", "Test User G Merge branch 'dabs/w'"),
        ("--squash", "Agent G b"),
        ("--rebase", "Second G c\nAgent G b"),
    ] {
        let w = World::new();
        w.ok(r#"agent w 'GIT_AUTHOR_NAME=Agent commit b; GIT_AUTHOR_NAME=Second commit c'; commit m; git tag start
                ssh-keygen -q -t ed25519 -N '' -f ~/key; echo "test@example.com $(cat ~/key.pub)" >~/signers
                git config gpg.format ssh; git config user.signingKey ~/key; git config gpg.ssh.allowedSignersFile ~/signers
                git config commit.gpgSign true; git config merge.log true"#);
        assert_eq!(
            w.ok(&format!(
                "git dabs reconcile -y {flag} >&2; git log --first-parent --format='%an %G? %s' start.."
            )),
            expected
        );
        let detail = [("", "* dabs/w:\n  c\n  b"), ("--squash", "Co-authored-by: Second"), ("--rebase", "c")];
        assert_has(
            &w.ok("git log -1 --format=%B"),
            &[detail.iter().find(|(each, _)| *each == flag).unwrap().1],
        );
    }
}

#[test]
fn a_failing_signer_lands_nothing() {
    let w = World::new();
    w.ok("agent w 'touch new'; git config commit.gpgSign true; git config gpg.program false");
    assert_has(&w.refused("git dabs reconcile -y"), &["nothing has landed", "sign"]);
    assert_eq!(w.ok("git log --format=%s; state w; git dabs undo --list"), "a\nhas work");
}

#[test]
fn renames_binaries_and_modes_merge_as_in_git() {
    for flag in ["", "--squash", "--rebase"] {
        let w = World::new();
        w.ok(r"seq 30 >f; printf '\0old' >bin; git add .; git commit -qm f
               agent moves 'git mv f g; git commit -qm move'; agent edits 'sed -i 9s/9/nine/ f; chmod +x a; git commit -qam edit'
               agent bin1 'printf \\0one >bin'; agent bin2 'printf \\0two >bin'; agent file 'commit x'; agent folder 'commit x/y'");
        let outcomes = w.ok(&format!("outcomes -y {flag}"));
        assert_has(
            &outcomes,
            &["moves landed\nedits landed\nbin1 landed\nbin2 conflict bin\nfile landed\nfolder conflict x"],
        );
        assert_eq!(w.ok("sed -n 9p g; test -x a; tail -c 3 bin; git status --short"), "nine\none");
    }
}

#[test]
fn a_worktree_goes_on_after_a_squash() {
    let w = World::new();
    w.ok("agent w 'commit a two'; git dabs reconcile -y --squash; inside w 'commit a three'; git dabs review w --approve");
    assert_eq!(w.ok("outcomes -y --squash; cat a; state w"), "w landed\nthree\nno-diff");
}

#[test]
fn a_rebase_lands_what_a_merge_in_the_worktree_resolved() {
    let w = World::new();
    w.ok("git dabs up wt --name w; inside w 'commit b; commit a theirs'; commit a ours
          inside w 'git merge main >&2 || commit a both'; git dabs review w --approve");
    assert_eq!(
        w.ok("outcomes -y --rebase; cat a b; git rev-list --merges --count main; state w"),
        "w landed\nboth\nb\n0\nno-diff"
    );
}

#[test]
fn each_base_moves_and_onto_overrides() {
    let w = World::new();
    w.ok("git branch dev; git branch other; agent m 'commit m'; agent o 'commit o'
          git dabs up wt --base dev --name d; inside d 'commit d'; git dabs review d --approve");
    w.ok("git dabs reconcile -y o --onto other; git dabs reconcile -y m d");
    assert_eq!(
        w.ok("for branch in main dev other; do git log -1 --format=%s $branch; done | xargs; ls | xargs"),
        "m d o\na m"
    );
    assert_has(&w.refused("git dabs reconcile -y --onto nonesuch"), &["no branch `nonesuch`"]);
}

#[test]
fn another_agents_work_does_not_ride_along() {
    let w = World::new();
    w.ok("git dabs up wt --name under; inside under 'commit unseen'
          git dabs up wt --base dabs/under --name w; inside w 'commit b'; git dabs review w --approve");
    assert_eq!(w.ok("outcomes -y w --onto main"), "w unreviewed");
    assert_eq!(w.ok("outcomes -y w; inside under 'git status --short; ls | xargs'"), "w landed\na b unseen");
}

#[test]
fn two_that_pass_alone_can_fail_together() {
    let w = World::new();
    w.ok("agent x 'commit x'; agent y 'commit y'; agent z 'commit z'");
    let shown = w.exits(1, "git dabs reconcile -y --check '! ls x y'").stdout;
    assert_has(&shown, &["y  check-failed  it passes the check alone, and fails it together with x"]);
    assert_eq!(w.ok("ls | xargs"), "a x z");
    assert_has(
        &w.exits(1, "git dabs reconcile -y --check false").stdout,
        &["main fails the check by itself"],
    );
}

#[test]
fn the_check_and_its_recipe_come_from_the_base() {
    let w = World::new();
    let yaml = "reconcile: {check: 'test -e ready -a ! -e bad -a $SET = yes', recipe: ci, strategy: squash}\n\
                recipes: {ci: {image: shell, env: {SET: yes}, setup: [touch ready], sources: [{worktree: ., path: /work}]}}";
    w.write("dabs.yaml", yaml);
    w.ok("git add .; git commit -qm ci; agent cheat 'commit bad; commit dabs.yaml \"reconcile: {check: exit 0}\"'; agent fair 'commit 1; commit 2'
          echo 'reconcile: {check: exit 0}' >dabs.yaml; git dabs reconcile --dry >&2; git checkout -q dabs.yaml");
    assert_eq!(
        w.ok("outcomes -y; git rev-list --count main; ls | xargs"),
        "cheat check-failed\nfair landed\n3\n1 2 a dabs.yaml"
    );
}

#[test]
fn two_reconciles_at_once_land_everything_once() {
    let w = World::new();
    w.ok("for n in 1 2 3 4; do agent w$n \"commit f$n\"; done
          git dabs reconcile -y --squash w1 w2 w3 & first=$!; git dabs reconcile -y --squash w2 w3 w4; wait $first");
    assert_eq!(w.ok("git log --format=%s | sort | xargs; git status --short"), "a f1 f2 f3 f4");
}

#[test]
fn a_commit_on_the_base_during_the_check_stops_the_landing() {
    let w = World::new();
    w.ok("agent w 'commit b'");
    std::thread::scope(|scope| {
        let landing = scope.spawn(|| {
            w.exits(1, "git dabs reconcile -y --check 'touch waiting; until test -e go; do sleep 0.02; done'")
        });
        w.until("ls ~/.dabs/nodes/*/held/worktree/waiting");
        w.ok("commit mine; touch $(dirname ~/.dabs/nodes/*/held/worktree/waiting)/go");
        assert_has(&landing.join().unwrap().stdout, &["blocked  main has moved on"]);
    });
    assert_eq!(w.ok("git log --format=%s | xargs; outcomes -y"), "mine a\nw landed");
}

#[test]
fn a_stacked_worktree_lands_once_the_one_under_it_has() {
    let w = World::new();
    w.ok("agent under 'commit u'; git dabs up wt --base dabs/under --name w; inside w 'commit b'; git dabs review w --approve
          git dabs reconcile -y under --squash --rm");
    assert_eq!(w.ok("outcomes -y w --onto main"), "w landed");
}

#[test]
fn the_plan_names_what_rides_along_and_what_rm_takes_for_good() {
    let w = World::new();
    let plan = w.exits(0, "git branch release; commit .gitignore '*.env'; agent w 'commit b; touch my.env; truncate -s 17M big.env'; git dabs reconcile --dry --rm --onto release");
    assert_has(
        &(plan.stdout + &plan.stderr),
        &["with 1 commit of its own base", "ignored files of w for good: big.env"],
    );
}

#[test]
fn a_locked_index_in_the_worktree_spoils_neither_the_landing_nor_its_undo() {
    let w = World::new();
    w.ok("agent w 'touch new'; touch $(echo .git/worktrees/*)/index.lock; git dabs reconcile -y; test -e new; git dabs undo -y; test ! -e new");
}

#[test]
fn a_review_that_is_revoked_after_the_plan_stops_it() {
    let w = World::new();
    w.ok("agent w 'commit b'");
    let tmux = crate::world::tmux::Tmux::open(&w);
    tmux.enter("git dabs reconcile");
    tmux.expect("Proceed?");
    w.ok("git dabs review w --revoke");
    tmux.press("y");
    tmux.expect("has lost its review");
    assert_eq!(w.ok("ls"), "a");
}

#[test]
fn a_second_reconcile_block_stops_the_landing_whatever_the_recipes_are_called() {
    let w = World::new();
    w.ok("agent w 'commit b'");
    w.write(
        "dabs.yaml",
        "recipes: {reconcile: {image: shell}}\nreconcile: {strategy: merge}\nreconcile: {check: 'false'}\n",
    );
    let refusal = w.refused("git add dabs.yaml; git commit -qm recipes; git dabs reconcile -y");
    assert_has(&refusal, &["`reconcile` is given twice"]);
    w.ok("test ! -e b");
}
