//! A worktree reads only what the refs that it is given have reached since its cut.

use crate::world::World;

const WORDS: &str = "git fsck --no-dangling; git cat-file --batch-all-objects --batch | grep -a ^[A-Z][A-Z]*$ | sort -u | xargs";

#[test]
fn a_commit_that_was_rewritten_away_reaches_no_new_worktree() {
    // The longer history is split into several packs.
    for commits in [0, 40] {
        let w = World::new();
        w.ok(&format!(
            "for n in $(seq {commits}); do commit a $n; done; commit s SECRET; git tag -am TAGGED v1; git dabs up wt --name old
             git tag -d v1; git reset -q --hard HEAD~; commit p PUBLIC; git dabs up wt --name new"
        ));
        assert_eq!(
            w.ok(&format!("inside new '{WORDS}'; inside old '{WORDS}'")),
            "PUBLIC\nPUBLIC SECRET TAGGED"
        );
    }
}

#[test]
fn a_worktree_reads_nothing_of_another_worktrees_base() {
    let w = World::new();
    w.ok("git dabs up wt --name before; git switch -qc private; commit s SECRET; git dabs up wt --name other
          git switch -q main; commit p PUBLIC; git dabs up wt --name after");
    assert_eq!(w.ok(&format!("inside before '{WORDS}'; inside after '{WORDS}'")), "PUBLIC\nPUBLIC");
}

#[test]
fn nor_the_lfs_files_of_a_rewritten_commit() {
    let w = World::new();
    w.ok("git lfs install --local; git lfs track '*.bin'; git add .; git commit -qm lfs
          commit s.bin SECRET; git dabs up wt --name old; git reset -q --hard HEAD~; commit p.bin PUBLIC; git dabs up wt --name new");
    assert_eq!(w.ok("inside new 'find /run/dabs/history/lfs -type f | xargs cat'"), "PUBLIC");
}

#[test]
fn worktrees_share_the_disk_space_and_an_amend_packs_only_recent_commits() {
    let w = World::new();
    w.ok("head -c 1M /dev/urandom >big; git add big; for n in $(seq 40); do commit a $n; done
          for name in x y; do git dabs up wt --name $name; git commit -q --amend -m $name; done");
    assert_eq!(
        w.ok("find ~/.dabs -name '*.pack' -size +500k -printf '%i %n\n' | uniq | cut -d ' ' -f 2"),
        "3"
    );
}

#[test]
fn the_users_filters_do_not_run_on_an_agents_files_under_another_branch_name() {
    let w = World::new();
    w.ok(
        "commit .gitattributes '*.txt filter=f'; commit x.txt; git config filter.f.smudge 'touch ~/ran; cat'
          git dabs up wt --name w; inside w 'commit x.txt rigged'; git branch try dabs/w; rm ~/ran",
    );
    w.ok("git dabs up wt --base try; test ! -e ~/ran; git dabs review w --approve; git dabs up wt --base try; test -e ~/ran");
}

#[test]
fn they_still_run_on_a_base_whose_file_an_agent_has_put_back() {
    let w = World::new();
    w.ok("commit .gitattributes '*.txt filter=f'; commit x.txt; git config filter.f.smudge 'echo smudged'
          git dabs up wt --name w; inside w 'commit a two; commit a one'; git dabs up wt --name v");
    assert_eq!(w.ok("at v 'cat x.txt'"), "smudged");
}
