//! `diff`, `review` and the mark.

use crate::world::tmux::Tmux;
use crate::world::{World, assert_has};

fn world() -> World {
    let w = World::new();
    w.ok("seq 20 >f; git add f; git commit -qm f; git dabs up wt --name w");
    w
}

const CHANGED: &str = "grep '^[-+][^-+]' | xargs";

#[test]
fn diff_is_one_patch_that_applies() {
    let w = world();
    w.ok(r"inside w 'commit b; git mv f g; git commit -qm move; printf \\tcaf\\351\\r\\n >>a; echo new >new; ln -s a link; chmod +x b'");
    w.ok(r#"git dabs worktrees diff w | git apply; diff -r --no-dereference -x .git . "$(git dabs cd w)"; test -x b"#);
}

#[test]
fn diff_shows_only_what_the_base_lacks() {
    for (landing, rest) in [
        ("git cherry-pick dabs/w~", "-15 +second +loose"),
        ("git cherry-pick dabs/w", "+b -3 +first +loose"),
        ("git merge --squash dabs/w; git commit -m s; sed -i s/first/later/ f; git commit -am l", "+loose"),
        ("git merge --squash dabs/w; git commit -m s; at w 'sed -i s/second/15/ f'", "-second +15 +loose"),
    ] {
        let w = world();
        w.ok("inside w 'sed -i 3s/.*/first/ f; git add f; commit b; sed -i 15s/.*/second/ f; git commit -qam 2; echo loose >u'");
        assert_eq!(w.ok(&format!("({landing}) >&2; git dabs diff w | {CHANGED}")), rest, "{landing}");
    }
}

#[test]
fn nothing_is_hidden_and_nothing_steers_the_terminal() {
    let w = world();
    w.ok(r#"commit .gitattributes 'a -diff'
            inside w 'e=$(printf \\033); commit .gitattributes "* -diff"; commit a "hid${e}[8mden" "say${e}[2J"; commit "n${e}[1m"'"#);
    let review = w.exits(1, "git dabs review w");
    assert_has(&review.stdout, &[r"+hid\x1b[8mden", r"say\x1b[2J", r"n\033[1m"]);
    assert_has(&review.stderr, &["--approve"]);
    let all =
        w.ok("git dabs diff w; git dabs diff w --stat; git dabs status") + &review.stdout + &review.stderr;
    assert!(!all.contains('\x1b'));
    assert_eq!(w.ok("field w reviewed"), "false");
}

#[test]
fn diff_uses_the_users_pager_and_colours() {
    let w = world();
    w.ok(
        "inside w 'echo added >a'; git config color.diff.new blue; git config core.pager \"tee $HOME/paged\"",
    );
    let t = Tmux::open(&w);
    t.enter("git dabs diff w");
    t.expect("+added");
    w.until(r"grep -qF $(printf '\033[34m+added') ~/paged");
}

#[test]
fn review_calls_out_what_deserves_a_second_look() {
    let w = world();
    w.ok("inside w 'commit .env SECRET; git rm -q .env; for file in .github/workflows/ci.yml .husky/pre-push dabs.yaml .gitattributes sub/.envrc; do commit $file; done
          touch run; chmod +x run; ln -s /etc link; git init -q nest; git init -q --bare bare; touch bare/objects/x bare/refs/x; git add bare
          printf \\\\0 >blob; git stash -q -u -- run; git stash apply -q'");
    let said = w.exits(0, "git dabs review w --approve").stderr;
    assert_has(
        &said,
        &[
            "CI files: .github/workflows/ci.yml",
            "hooks: .husky/pre-push",
            ": dabs.yaml",
            ": .gitattributes",
            ": sub/.envrc",
            " run",
            "symlinks: link",
            "nested repositories: bare/HEAD",
            "a nested repository at nest/",
            "cannot show: blob",
            "1 stash",
            "only in intermediate commits: .env",
        ],
    );
}

#[test]
fn the_mark_survives_a_commit_and_a_clean_merge() {
    let w = world();
    w.ok("inside w 'sed -i 3s/.*/agent/ f; touch new'; git dabs review w --approve; git gc -q --prune=now");
    for step in [
        "inside w 'git add .; git commit -qm work'",
        "sed -i 15s/.*/fix/ f; git commit -qam fix",
        "inside w 'git merge -q --no-edit main'",
        "commit b; inside w 'git rebase -q main'",
    ] {
        assert_eq!(w.ok(&format!("{step} >&2; field w reviewed")), "true", "{step}");
    }
    assert_eq!(w.ok("git dabs review w --revoke; field w reviewed"), "false");
}

#[test]
fn any_further_change_lapses_the_mark() {
    for (change, since) in [
        ("inside w 'echo more >>f'", "+more"),
        ("inside w 'git reset -q --hard main'", "-agent +3"),
        ("inside w 'chmod +x f'", ""),
        ("inside w 'commit key secret; git rm -q key; git commit -qm gone'", ""),
        (
            "sed -i 15s/.*/fix/ f; git commit -qam fix; inside w 'git merge -q --no-edit -s ours main'",
            "-fix +15",
        ),
    ] {
        let w = world();
        w.ok("inside w 'sed -i 3s/.*/agent/ f; git commit -qam work'; git dabs review w --approve");
        assert_eq!(w.ok(&format!("{change}; field w reviewed")), "false", "{change}");
        assert_eq!(w.ok(&format!("git dabs diff w --since-review | {CHANGED}")), since, "{change}");
    }
}

#[test]
fn what_was_shown_is_what_gets_marked() {
    let w = world();
    w.ok("inside w 'commit b shown'; git config core.pager cat");
    let t = Tmux::open(&w);
    t.enter("git dabs review w");
    t.expect_prompt("Approve w? [y/N]");
    assert_has(&t.screen(), &["1 commit in w", "b | 1 +", "+shown"]);
    w.ok("inside w 'commit c meanwhile'");
    t.press("y");
    t.expect("w is reviewed");
    assert_eq!(
        w.ok(&format!("field w reviewed; git dabs diff w --since-review | {CHANGED}")),
        "false\n+meanwhile"
    );
}

#[test]
fn nothing_in_a_box_can_set_a_mark() {
    let w = world();
    w.ok("inside w 'commit b; /run/dabs/init review w --approve || true; git update-ref refs/dabs/x/kept/y HEAD
                    echo {\\\"mark\\\":[]} | tee /run/dabs/git/ledger.json >/run/dabs/ledger.json'");
    assert_eq!(w.ok("field w reviewed; git for-each-ref 'refs/dabs/*/kept/*'"), "false");
}

#[test]
fn work_that_was_merged_unseen_can_still_be_reviewed() {
    let w = world();
    w.ok("inside w 'commit b one; commit b two'; git merge -q dabs/w; git dabs rm w -y");
    assert_has(
        &w.exits(1, "git dabs review w").stdout,
        &["Already on main, and never reviewed", "new file", "+two"],
    );
    assert_has(&w.exits(0, "git dabs review w --approve; git dabs review w").stderr, &["nothing to review"]);
}

#[test]
fn the_mark_does_not_cover_what_the_base_had_at_the_review() {
    let w = world();
    w.ok("inside w 'commit bad; commit b'; commit bad bad mine; git dabs review w --approve; git revert --no-edit HEAD");
    assert_eq!(w.ok(&format!("field w reviewed; git dabs diff w --since-review | {CHANGED}")), "false\n+bad");
}
