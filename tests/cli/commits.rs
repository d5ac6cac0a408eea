//! Commits on their way between a box and the host.

use crate::world::{World, assert_has};

#[test]
fn a_commit_lands_on_the_branch_and_nowhere_else() {
    let w = World::new();
    w.ok("git config --global commit.gpgsign true
          git dabs up --name try -- sh -c 'echo 1 >v && git add v && git commit -m v'");
    assert_eq!(w.ok("git log --format='%s %an %ae' main..dabs/try"), "v Test User test@example.com");
    assert_eq!(w.ok("git status --short --branch; git log --format=%s; ls"), "## main\na\na");
    assert_eq!(
        w.ok(r#"git -C "$(git dabs cd try)" status --short --branch; git fsck --strict"#),
        "## dabs/try"
    );
}

#[test]
fn a_fresh_box_sees_a_clean_checkout_with_history_and_tags() {
    let w = World::new();
    w.ok("git tag -am one v1; commit b; git tag light; git switch -qc other; commit c; git tag elsewhere; git switch -q main
          echo '*.log' >.git/info/exclude; mkdir -p ~/.config/git; echo '*.bak' >~/.config/git/ignore");
    w.boot("w");
    assert_eq!(w.exec("w", "touch x.log x.bak; git status --short --branch; git remote"), "## dabs/w");
    assert_eq!(
        w.exec("w", "git log --format=%s main; git tag; git describe --abbrev=0; git fsck"),
        "b\na\nlight\nv1\nv1"
    );
}

#[test]
fn the_branch_follows_amend_stash_and_switch() {
    let w = World::new();
    w.boot("w");
    w.exec("w", "commit b; git commit -q --amend -m amended; echo dirty >a; git stash -q");
    assert_eq!(w.ok("git log --format=%s main..dabs/w; git stash list"), "amended");
    w.exec("w", "git switch -qc side main; commit c; git stash pop -q");
    assert_eq!(
        w.ok(r#"git log --format=%s main..dabs/w; git -C "$(git dabs cd w)" status --short"#),
        "c\n M a"
    );
    assert_eq!(w.ok("git log --format=%s --glob=refs/dabs --not main | grep -v ' ' | sort"), "amended\nb\nc");
}

#[test]
fn a_branch_can_take_the_place_of_a_folder_of_branches() {
    let w = World::new();
    w.boot("w");
    w.exec("w", "git branch x/y");
    w.exec("w", "git branch -D x/y; git branch x; commit b");
    assert_eq!(w.ok("git for-each-ref --format='%(refname:strip=4)' 'refs/dabs/*/heads/**'"), "dabs/w\nx");
}

#[test]
fn a_live_box_rebases_onto_a_main_that_has_moved() {
    let w = World::new();
    w.boot("w");
    w.exec("w", "commit b");
    for n in 0..20 {
        w.ok(&format!("commit m{n}; git dabs exec w -- true"));
    }
    w.ok("git gc -q --prune=now");
    w.exec("w", "git rebase -q main; git fsck; git gc -q");
    assert_eq!(w.ok("git log -2 --format=%s dabs/w"), "b\nm19");
    assert!(w.ok("ls ~/.dabs/nodes/*/history/objects/pack/*.pack").lines().count() <= 16);
}

#[test]
fn commits_come_home_while_the_command_runs() {
    let w = World::new();
    let script = r#"git dabs up --name w -- sh -c "$FUNCTIONS commit b; until git cat-file -e main:seen; do sleep 0.1; done""#;
    std::thread::scope(|scope| {
        scope.spawn(|| w.ok(script));
        w.until("git cat-file -e dabs/w:b");
        w.ok("commit seen");
    });
}

#[test]
fn a_large_commit_arrives_as_a_pack() {
    let w = World::new();
    w.boot("w");
    w.exec("w", "for n in $(seq 150); do echo $n >f$n; done; git add .; git commit -qm many");
    assert_eq!(w.ok("git ls-tree dabs/w | wc -l; ls .git/objects/pack/*.pack | wc -l"), "151\n1");
}

#[test]
fn a_commit_on_the_host_reaches_the_box() {
    let w = World::new();
    w.boot("w");
    w.exec("w", "echo staged >s; git add s");
    w.ok(r#"cd "$(git dabs cd w)"; commit h"#);
    assert_eq!(w.exec("w", "git log --format=%s; git status --short"), "h\na\nA  s");
    w.exec("w", "git commit -qm s");
    assert_eq!(w.ok("git log --format=%s dabs/w"), "s\nh\na");
}

#[test]
fn when_both_sides_move_the_box_wins_and_the_hosts_commit_is_kept() {
    let w = World::new();
    w.ok(r#"git dabs up wt --name w; node=$(git dabs cd w)/../..
            inside w 'commit b; cp -a /run/dabs/git /work/later; git reset -q --soft HEAD~'
            cd "$(git dabs cd w)"; git reset -q; commit h
            rm -rf "$node/git"; mv later "$node/git""#);
    assert_eq!(w.ok("state w; git log --format=%s main..dabs/w"), "unmerged\nb");
    assert_eq!(w.ok("git for-each-ref --format='%(subject)' 'refs/dabs/*/host/*'"), "h");
}

#[test]
fn a_commit_on_the_base_is_refused_and_the_files_stay() {
    let w = World::new();
    w.boot("w");
    w.exits(128, "git dabs exec w 'git switch -q main; echo x >x; git add x; git commit -m x'");
    assert_eq!(w.exec("w", "git status --short; git log --format=%s"), "A  x\na");
    w.ok("commit moved");
    assert_eq!(w.exec("w", "git status --short"), "A  x");
}

#[test]
fn a_malformed_commit_stays_out_and_counts_as_work() {
    let w = World::new();
    w.boot("w");
    let forge = r#"git dabs exec w 'tree=$(printf "100644 blob %s\t.git\n" $(git rev-parse HEAD:a) | git mktree)
                   git update-ref HEAD $(git commit-tree -p HEAD -m forged $tree)'"#;
    assert_has(&w.exits(0, forge).stderr, &["cannot bring the box's commits home"]);
    assert_eq!(w.ok("git log --format=%s dabs/w; state w"), "a\nunreadable");
    w.exec("w", "git update-ref HEAD main; commit b");
    assert_eq!(w.ok("git log --format=%s dabs/w; git fsck --no-dangling"), "b\na");
}

#[test]
fn base_cuts_from_another_branch() {
    let w = World::new();
    w.ok("git switch -qc dev; commit d; git update-ref refs/remotes/origin/dev dev; git switch -q --detach main");
    assert_eq!(w.ok("git dabs up --base dev -- git log --format=%s dev"), "d\na");
    assert_eq!(w.ok("git dabs up --base origin/dev -- git log --format=%s origin/dev"), "d\na");
}

#[test]
fn up_says_when_edits_stay_behind() {
    let w = World::new();
    assert!(!w.exits(0, "git dabs up wt").stderr.contains("uncommitted"));
    let outcome = w.exits(0, "echo edited >a; touch new; git dabs up -- sh -c 'cat a; ls'");
    assert_eq!(outcome.stdout, "one\na");
    assert_has(&outcome.stderr, &["your uncommitted edits stay behind (2 files)"]);
}

#[test]
fn a_branch_that_the_user_has_checked_out_elsewhere_is_left_alone() {
    let w = World::new();
    w.boot("w");
    w.ok(r#"git -C "$(git dabs cd w)" switch -q --detach; git switch -q dabs/w; commit a mine"#);
    assert_eq!(w.exec("w", "git status --short; git log --format=%s"), "a");
    assert_has(
        &w.exits(0, "git dabs exec w 'git commit -q --allow-empty -m b'").stderr,
        &["checked out in another"],
    );
    assert_eq!(w.ok("git status --short; cat a"), "mine");
}

#[test]
fn what_the_user_staged_survives_a_commit_in_the_box() {
    let w = World::new();
    w.boot("w");
    w.ok(r#"cd "$(git dabs cd w)"; echo staged >a; git add a"#);
    w.exec("w", "commit a boxed");
    assert_eq!(w.ok("git log --glob=refs/dabs -S staged --format=%s"), "Staged on the host");
}

#[test]
fn a_sync_that_died_before_its_record_does_not_rewind_the_host() {
    let w = World::new();
    w.ok(r#"git dabs up wt --name w; cd "$(git dabs cd w)"; cp ../../sync.json ~
            inside w 'commit b'; cp ~/sync.json ../..; commit h"#);
    assert_eq!(w.ok("inside w 'git log --format=%s'; git log -1 --format=%s dabs/w"), "h\nb\na\nh");
}

#[test]
fn a_side_branch_that_cannot_come_home_holds_back_no_other() {
    let w = World::new();
    w.boot("w");
    w.exec("w", "git init -q /tmp/r; cd /tmp/r; for n in 1 2; do git -c user.name=n -c user.email=n@n commit -q --allow-empty -m $n; done
                 cd /work; git fetch -q --depth 1 file:///tmp/r HEAD:theirs; commit b");
    assert_eq!(w.ok("git log -1 --format=%s dabs/w; state w"), "b\nunreadable");
}

#[test]
fn a_shallow_base_can_move() {
    let w = World::new();
    let id = w.ok("git clone -q --depth 1 file://$PWD ../r; commit b; commit c; cd ../r
          git dabs up --no-command --base origin/main --name w; git fetch -q --depth 1");
    assert_eq!(w.exec(&id, "git log --format=%s origin/main"), "c");
}
