//! `reconcile` and the user's checkout.

use crate::world::{World, assert_has};

pub const USERS: &str = "git status --short --ignored; git diff; git diff --cached; git rev-parse HEAD; find . -name .git -prune -o -type f -exec cksum {} + | sort";

#[test]
fn unrelated_changes_survive() {
    let w = World::new();
    w.ok("commit staged; commit edited; commit gone; agent w 'commit a new; commit d/b; git rm -q gone; git commit -qm rm'
          echo 1 >staged; git add staged; echo 2 >staged; echo 3 >edited; echo 4 >untracked; touch a");
    assert_eq!(
        w.ok("outcomes -y; git status --short; cat a d/b staged edited | xargs"),
        "w landed\n M edited\nMM staged\n?? untracked\nnew d/b 2 3"
    );
}

#[test]
fn a_file_in_the_way_is_named_and_nothing_of_the_users_changes() {
    for (mine, path) in [
        ("echo mine >a", "a"),
        ("echo mine >a; git add a; git show HEAD:a >a", "a"),
        ("rm a", "a"),
        ("echo mine >new", "new"),
        ("echo new >.git/info/exclude; echo mine >new", "new"),
        ("echo new >.git/info/exclude; mkdir new; echo mine >new/x", "new/x"),
        ("echo d >.git/info/exclude; echo mine >d", "d"),
        ("mkdir ../out; ln -s ../out d", "d"),
    ] {
        let w = World::new();
        w.ok(&format!("agent w 'commit a theirs; commit new; commit d/f'; {mine}"));
        let before = w.ok(USERS);
        assert_eq!(w.ok("outcomes -y"), format!("w blocked {path}"), "{mine}");
        assert_eq!(w.ok(USERS), before);
        assert_eq!(w.ok("agent other 'commit o'; outcomes -y | tail -n 1"), "other landed");
    }
}

#[test]
fn a_merge_or_rebase_in_progress_blocks() {
    for (start, what) in [("git merge side", "a merge"), ("git rebase side", "a rebase")] {
        let w = World::new();
        w.ok(&format!("git switch -qc side; commit a side; git switch -q main; commit a main; agent w 'commit b'; ! {start}"));
        assert_has(
            &w.exits(1, "git dabs reconcile -y").stdout,
            &[&format!("blocked  {what} is in progress")],
        );
    }
}

#[test]
fn the_base_may_be_checked_out_anywhere_or_nowhere() {
    for (layout, look) in [
        (
            "git switch -qc other; git worktree add -q ../r main",
            "cat ../r/b; git -C ../r status --short; test ! -e b",
        ),
        ("git switch -q --detach", "git show main:b; git status --short; test ! -e b"),
        ("git init -q --separate-git-dir ../elsewhere", "cat b; git status --short"),
        ("git sparse-checkout set --no-cone /a", "git show main:b; git status --short; test ! -e b"),
    ] {
        let w = World::new();
        w.ok(&format!("{layout}; git dabs up wt --base main --name w; inside w 'echo b >b; git add --sparse b; git commit -qm b'"));
        assert_eq!(w.ok(&format!("outcomes -y --unreviewed; {look}")), "w landed\nb", "{layout}");
    }
}

#[test]
fn nothing_from_the_worktree_runs_and_filters_come_from_the_base() {
    for flag in ["", "--squash", "--rebase"] {
        let w = World::new();
        w.ok(r#"commit filter.sh 'tr a-z A-Z'; commit .gitattributes '*.up filter=f'; seq 20 >f; git add f; git commit -qm f
                git config core.hooksPath .husky; git config filter.f.smudge 'sh filter.sh'; git config merge.m.driver 'sh filter.sh'
                git config core.fsmonitor false; git dabs up --no-command --name w -e ROOT; sed -i 1s/1/one/ f; git commit -qam one"#);
        w.exec(
            "w",
            r#"printf '#!/bin/sh\ntouch %s/ran\ncat\n' "$ROOT" >filter.sh; chmod +x filter.sh; mkdir .husky
               for hook in post-index-change reference-transaction post-checkout post-merge pre-commit commit-msg; do cp filter.sh .husky/$hook; done
               echo '* filter=f merge=m' >.gitattributes; echo quiet >z.up; sed -i 20s/20/last/ f; git add .; git commit -qm trap; echo loose >zz"#,
        );
        w.ok(&format!("git dabs reconcile -y --unreviewed {flag} --check true"));
        assert_eq!(w.ok("cat z.up zz; sed -n '1p;20p' f"), "QUIET\nloose\none\nlast");
        assert!(!w.root.join("ran").exists());
    }
}

#[test]
fn a_file_that_needs_a_clean_filter_never_lands_without_it() {
    let w = World::new();
    w.ok("for key in clean smudge; do git config filter.c.$key 'tr a-z n-za-m'; done
          commit .gitattributes '*.sec filter=c'; commit x.sec one; commit y.sec two; git dabs up wt --name w");
    assert_eq!(
        w.ok("state w; inside w 'echo secret >x.sec'; outcomes -y --unreviewed"),
        "no-diff\nw blocked x.sec"
    );
    assert_eq!(
        w.ok(
            "at w 'sleep 0.02; git commit -qam x'; outcomes -y --unreviewed; cat x.sec; git show main:x.sec"
        ),
        "w landed\nsecret\nfrperg"
    );
}

#[test]
fn a_landing_that_fails_half_way_is_taken_back() {
    let w = World::new();
    // No file system takes a name this long, and git finds that out after it has written `a`.
    w.ok("git dabs up wt --name w; inside w 'commit a new; commit b
          git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:a),m$(printf %0300d 0); git update-index --skip-worktree m$(printf %0300d 0); git commit -qm long'");
    let before = w.ok(USERS);
    w.refused("git dabs reconcile -y --unreviewed");
    assert_eq!(w.ok(USERS), before);
}
