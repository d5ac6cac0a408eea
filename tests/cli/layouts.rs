//! Repositories and homes as people really have them.

use crate::world::{World, assert_has};

/// From a box, through a commit and a merge, to a clean removal.
const LOOP: &str = r#"
    git dabs up --name loop -- sh -ec "test -z \"\$(git status --short)\"; git log >/dev/null; $FUNCTIONS commit looped"
    test "$(git -C "$(git dabs cd loop)" status --short)" = ""
    test "$(state loop)" = unmerged
    git merge -q dabs/loop; git dabs rm loop -y; git fsck --no-dangling; git log -1 --format=%s"#;

#[test]
fn awkward_paths() {
    assert_eq!(World::under("My Projé/it's a:b,c").ok(LOOP), "looped");
    assert_eq!(World::under(&"long/".repeat(30)).ok(LOOP), "looped");
    assert_eq!(
        World::new().ok(&format!("ln -s home ../../link; HOME=$ROOT/link; cd ~/myproj; {LOOP}")),
        "looped"
    );
}

#[test]
fn kinds_of_repository() {
    for setup in [
        "commit b; git clone -q --depth 1 file://$PWD ../r",
        "git clone -q --shared . ../r",
        "git clone -q --separate-git-dir ../elsewhere . ../r",
        "git clone -q --bare . ../r.git; git -C ../r.git worktree add -q ../r main",
        "git init -q --object-format sha256 ../r; cd ../r; commit a",
        "git clone -q . ../r; cd ../r; git update-index --split-index; git config feature.manyFiles true",
        "git clone -q -c core.autocrlf=true . ../r",
    ] {
        assert_eq!(World::new().ok(&format!("{setup}; cd ~/r; {LOOP}")), "looped", "{setup}");
    }
}

#[test]
fn sparse_checkouts_stay_sparse() {
    for flag in ["--no-sparse-index", "--sparse-index"] {
        let w = World::new();
        w.ok(&format!("commit in/x; commit out/y; git sparse-checkout set {flag} in"));
        assert_eq!(w.ok("git dabs up --name w -- ls; state w"), "a\nin\nno-diff");
        assert_eq!(
            w.ok(&format!("{LOOP}; git ls-tree -r --name-only HEAD | xargs")),
            "looped\na in/x looped out/y"
        );
    }
}

#[test]
fn every_way_in_finds_one_project() {
    let w = World::new();
    w.ok("commit sub/deep/x; git worktree add -q ../linked; ln -s myproj ../link");
    assert_eq!(w.ok("cd sub/deep; git dabs up --name w -- pwd"), "/work/sub/deep");
    assert_eq!(w.ok("cd ../linked/sub; git dabs up -- pwd"), "/work/sub");
    assert_eq!(w.ok("mkdir ../link/untracked; cd ../link/untracked; git dabs up -- pwd"), "/work");
    assert_eq!(
        w.ok(r#"cd "$(git dabs cd w)/sub"; git dabs up -- sh -c 'pwd; git branch --show-current'"#),
        "/work/sub\ndabs/w"
    );
    assert_eq!(w.ok("git dabs ls --json | jq -r '.[].kind' | xargs"), "project worktree worktree worktree");
}

#[test]
fn unsupported_repositories_are_named_before_anything_is_made() {
    let w = World::new();
    w.ok("git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD ../partial");
    assert_has(&w.refused("cd ../partial; git dabs up"), &["partial clone"]);
    // Older gits cannot make one, so this is laid out as they are on disk.
    w.ok("git init -q ../table; cd ../table/.git; git config core.repositoryFormatVersion 1; git config extensions.refStorage reftable
          mkdir reftable; rmdir refs/heads; touch refs/heads reftable/tables.list; echo 'ref: refs/heads/.invalid' >HEAD");
    assert_has(&w.refused("cd ../table; git-dabs up"), &["reftable", "git refs migrate"]);
    w.assert_nothing_left();
}

#[test]
fn sixteen_boots_at_once() {
    let w = World::new();
    w.ok(r#"git config core.hooksPath .husky
            for n in $(seq 16); do git dabs up -- sh -c "$FUNCTIONS commit f$n" & pids="$pids $!"; done
            for pid in $pids; do wait $pid; done"#);
    assert_eq!(
        w.ok("git dabs ls --inactive --json | jq -r '.[].kind' | uniq -c | xargs"),
        "1 project 16 worktree"
    );
    assert_eq!(w.ok("git branch | wc -l; git log --branches --format=%s | wc -l"), "17\n17");
}

#[test]
fn one_name_goes_to_one_of_many_boots() {
    let w = World::new();
    assert_eq!(w.ok("for n in $(seq 8); do git dabs up wt --name same && echo won & done; wait"), "won");
    assert_eq!(w.ok("state same; git for-each-ref refs/dabs | wc -l"), "no-diff\n1");
}
