//! Stores that released versions wrote. Every later one must open them whole. `scripts/store-fixture` makes one.

use crate::world::{World, assert_has, tools};

/// Defines `unpack`, which puts the home of the fixture at `/mnt`, and goes to its project.
const UNPACK: &str = r#"archive=~/store.tar.gz; export HOME=/mnt
    unpack() { cd /mnt; find . -mindepth 1 -delete; tar --extract --gzip --no-same-owner --no-overwrite-dir --file $archive; cd shop; }
"#;

/// Uses one of everything that the fixture has.
const USE_ALL: &str = r#"git gc -q --prune=now
        git dabs status --json | jq -r '.[] | "\(.name) \(.state) \(.reviewed)"'
        git dabs ls --json | jq -r '.[].kind' | sort | uniq -c | xargs
        git dabs logs loose; git dabs wait loose 2>&1 | grep -o 'refused.*'; cat ~/.dabs/nodes/*/volume/v/file $(git dabs cd copy)/src/a
        KEY=trusted git dabs up --worktree stashed -- sh -c 'echo $KEY; git stash pop -q; cat src/a lib/src/a /p/file'
        git dabs undo -y; git dabs undo -y; ls | xargs; at landed 'cat landed'; at removed 'cat src/removed src/loose'
        outcomes -y reviewed; git fsck --no-dangling"#;

const EXPECTED: [&str; 17] = [
    "reviewed unmerged true",
    "stashed unmerged false",
    "loose has work false",
    "1 box 1 project 1 workdir 3 worktree",
    "logged",
    "refused example.org:80",
    "volume",
    "one",
    "trusted",
    "stashed",
    "inner",
    "project",
    "dabs.yaml lib src",
    "landed",
    "removed",
    "loose",
    "reviewed landed",
];

fn run(script: &str) -> String {
    let w = World::new();
    w.write("../store.tar.gz", include_bytes!("../stores/0.1.0.tar.gz"));
    w.apart(&format!("{UNPACK}{script}"))
}

#[test]
fn a_store_of_0_1_0_opens_whole() {
    let script = format!("unpack; git dabs ls >&2; git for-each-ref refs/dabs/undo; {USE_ALL}");
    assert_eq!(run(&script), EXPECTED.join("\n"));
}

#[test]
fn also_when_the_upgrade_is_killed_half_way() {
    // This git kills the dabs that starts it for the nth time.
    let script = format!(
        r#"bin=$ROOT/bin; mkdir $bin
        echo '#!/bin/sh
        echo >>$ROOT/starts; [ $(wc -l <$ROOT/starts) != $N ] || kill -9 $PPID $$; PATH=${{PATH#*:}}; exec git "$@"' >$bin/git
        chmod +x $bin/git
        for N in $(seq 1 5 200); do
            unpack; : >$ROOT/starts
            if N=$N PATH=$bin:$PATH git-dabs undo --list >&2; then break; fi
            ({USE_ALL}); echo =
        done"#
    );
    let said = run(&script);
    let rounds: Vec<_> = said.split_terminator('=').map(str::trim).collect();
    assert!(rounds.len() >= 5, "only {} rounds were killed", rounds.len());
    rounds.iter().for_each(|round| assert_eq!(*round, EXPECTED.join("\n")));
}

#[test]
fn also_when_its_repository_was_moved_before_the_upgrade() {
    let script = format!("unpack; mv /mnt/shop /mnt/moved; cd /mnt/moved; git dabs ls >&2; {USE_ALL}");
    assert_eq!(run(&script), EXPECTED.join("\n"));
}

/// `old` is the released program.
fn with_old(script: &str) -> String {
    format!("old() {{ {}/git-dabs \"$@\"; }}\n{script}", tools("git-dabs-0.1.0"))
}

#[test]
fn a_live_box_of_0_1_0_goes_on_working() {
    let w = World::new();
    w.ok(&with_old(
        "old up --egress none --name w --detach -- sleep 600; old exec w -- sh -ec \"$FUNCTIONS commit b\"",
    ));
    w.ok("git dabs up --rm --egress none -- true; commit moved");
    assert_eq!(
        w.exec("w", "git rebase -q main; commit c; git fsck --no-dangling; git log --format=%s"),
        "c\nb\nmoved\na"
    );
    // From here on its own keeper, which is the old program, shows it the base.
    w.ok("commit again; git dabs exec w 'until git merge -q main; test -e again; do sleep 0.1; done; echo loose >loose'");
    w.ok("git dabs rm w -y --force; git gc -q --prune=now; git dabs undo -y; git dabs prune; test ! -e ~/.dabs/history/*");
    assert_eq!(
        w.ok("inside w 'git fsck --no-dangling; ls' | xargs; outcomes -y --unreviewed"),
        "a again b c loose moved\nw landed"
    );
}

#[test]
fn a_removal_that_0_1_0_left_half_done_is_finished() {
    let w = World::new();
    let script = "old up --egress none --name w -- sh -ec \"$FUNCTIONS commit b; echo loose >loose\"
        touch .git/packed-refs.lock; ! old rm w -y --force; rm .git/packed-refs.lock; git dabs undo --list";
    assert_has(&w.ok(&with_old(script)), &["rm w"]);
    w.ok("git gc -q --prune=now; git dabs undo -y");
    w.assert_work_is_whole();
}
