//! What a box does in git stays out of the user's repository, and off the host.

use crate::world::{World, assert_has};

const EVERYTHING: &str =
    "git for-each-ref refs/heads/main refs/heads/keep refs/stash refs/tags; git worktree list | wc -l
                          cat .git/config; ls .git/hooks; git stash list; git status --short";

#[test]
fn refs_config_hooks_stash_and_other_worktrees_are_out_of_reach() {
    let w = World::new();
    w.ok("git branch keep; git tag v1; echo secret >a; git stash -q; git worktree add -q ../other");
    w.boot("w");
    let before = w.ok(EVERYTHING);
    w.exec(
        "w",
        "commit b; set +e; git update-ref refs/heads/main HEAD; git update-ref --no-deref refs/heads/main HEAD
         git branch -D keep; git tag -d v1; git config core.hooksPath /work; git worktree prune
         mkdir /run/dabs/git/hooks; touch /run/dabs/git/hooks/pre-commit; git gc --prune=now; git stash clear",
    );
    assert_eq!(w.ok(EVERYTHING), before);
    w.ok("git fsck");
}

#[test]
fn a_box_holds_only_the_bases_history_and_its_own() {
    let w = World::new();
    w.ok("echo STASHED >a; git stash -q; git dabs up wt --name other; inside other 'commit o OTHERS'");
    w.boot("w");
    let objects =
        w.exec("w", "commit b MINE; git cat-file --batch-all-objects --batch | grep -a '^[A-Z]\\{4,\\}$'");
    assert_eq!(objects, "MINE");
}

#[test]
fn the_git_file_cannot_be_replaced() {
    let w = World::new();
    w.boot("w");
    let before = w.ok(r#"cat "$(git dabs cd w)/.git""#);
    w.exec("w", "umount .git || rm -f .git || mv .git x || (echo x >.git) || git status");
    assert_eq!(w.ok(r#"cat "$(git dabs cd w)/.git""#), before);
}

#[test]
fn nothing_that_a_box_wrote_runs_on_the_host() {
    let w = World::new();
    w.ok(r#"commit filter.sh cat; commit .gitattributes '*.txt filter=f merge=m diff=d'; commit x.txt
            git config core.hooksPath .husky
            for key in filter.f.clean filter.f.smudge merge.m.driver diff.d.textconv; do git config $key 'sh filter.sh'; done"#);
    let id = w.ok(r#"git dabs up --no-command --name w -e RAN="$ROOT/ran""#);
    w.exec(
        "w",
        r#"printf '#!/bin/sh\ntouch %s\ncat\n' "$RAN" >filter.sh; chmod +x filter.sh; mkdir .husky
           for hook in post-index-change reference-transaction post-checkout pre-commit; do cp filter.sh .husky/$hook; done
           git init -q nest; (cd nest; git -c user.name=n -c user.email=n@n commit -q --allow-empty -m n)
           echo two >x.txt; git add . 2>/dev/null; git commit -qm trap; echo 333 >x.txt
           git -C nest config core.fsmonitor ../filter.sh
           git config core.fsmonitor ./filter.sh; git config uploadpack.packObjectsHook ./filter.sh"#,
    );
    w.ok(&format!(
        r#"git dabs ls; git dabs info w; git dabs rm w --dry; git dabs up --base dabs/w -- true
           cd "$(git dabs cd w)"; git dabs up -- true; cd nest; git-dabs ls; git-dabs exec {id} -- true"#
    ));
    assert_has(&w.refused("git dabs rm w -y"), &["1 commit", "a nested repository at nest/"]);
    w.ok("git dabs rm w -y --force");
    assert!(!w.root.join("ran").exists());
}

#[test]
fn the_users_own_git_runs_the_main_checkouts_hooks() {
    let w = World::new();
    w.ok(r#"commit .husky/pre-commit '#!/bin/sh
            echo trusted hook'; chmod +x .husky/*; git commit -qam mode; git config core.hooksPath .husky
            git dabs up wt --name w; inside w 'echo "echo from the box" >>.husky/pre-commit'"#);
    assert_eq!(w.ok(r#"cd "$(git dabs cd w)"; commit h 2>&1"#), "trusted hook");
    assert_eq!(w.ok("git config core.hooksPath"), ".husky");
}

#[test]
fn a_rigged_private_git_dir_reaches_nothing() {
    let w = World::new();
    let secret = w.ok("git init -q ../private; cd ../private; commit secret; git rev-parse HEAD");
    w.ok(r#"git dabs up --no-command --name w -e OTHER="$HOME/private/.git""#);
    w.exec("w", &format!("cd /run/dabs/git; echo $OTHER/objects >>objects/info/alternates; echo {secret} >refs/heads/dabs/w"));
    w.exec("w", "cd /run/dabs/git; rm index; mkfifo index; ln -sf $OTHER/HEAD HEAD; rm -r refs; ln -s $OTHER/refs refs");
    assert_eq!(w.ok("state w; git log --format=%s dabs/w"), "no-diff\na");
    w.exits(1, &format!("git cat-file -e {secret}"));
    w.ok("git dabs rm w -y --force; git -C ../private fsck; git -C ../private rev-parse main");
}

#[test]
fn inherited_git_variables_point_dabs_nowhere() {
    let w = World::new();
    w.ok(r#"git init -q ../decoy; cp .git/index ../index
            GIT_DIR=$HOME/decoy/.git GIT_INDEX_FILE=$HOME/index GIT_NAMESPACE=n git-dabs up --name w -- sh -c "$FUNCTIONS commit b"
            cmp .git/index ../index"#);
    assert_eq!(w.ok("git log -1 --format=%s dabs/w; git -C ../decoy for-each-ref"), "b");
}

#[test]
fn the_users_own_git_status_stays_out_of_a_boxs_gitlink() {
    let w = World::new();
    w.ok("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),old; git commit -qm old
          git dabs up --no-command --name w -e ROOT");
    let nest = |folder: &str| {
        format!(
            "git init -q {folder}; git -C {folder} -c user.name=n -c user.email=n@n commit -q --allow-empty -m n
             git add {folder} 2>/dev/null; git -C {folder} config core.fsmonitor \"touch $ROOT/ran\""
        )
    };
    let look = r#"cd "$(git dabs cd w)"; git status; git diff; test ! -e "$ROOT/ran""#;
    w.exec("w", &nest("old"));
    w.ok(look);
    w.exec("w", &format!("{}; git commit -qm new", nest("new")));
    w.ok(look);
}

#[test]
fn hooks_that_a_project_installs_later_do_not_come_from_the_box() {
    let w = World::new();
    w.ok("commit .husky/pre-commit; git dabs up wt --name w; git config core.hooksPath .husky");
    let hooks = w.ok(r#"git -C "$(git dabs cd w)" rev-parse --git-path hooks"#);
    assert_eq!(hooks, w.repo.join(".git/hooks").display().to_string());
}
