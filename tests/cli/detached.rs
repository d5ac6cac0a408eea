//! `--detach`, `attach`, `logs` and `wait`.

use crate::world::tmux::Tmux;
use crate::world::{World, assert_has};

#[test]
fn wait_gives_the_code_and_finds_the_commits_home() {
    let w = World::new();
    let id = w.ok(r#"git dabs up --name w --detach -- sh -c "$FUNCTIONS sleep 0.2; commit b; echo out; echo err >&2; exit 4""#);
    w.exits(4, "git dabs wait w");
    assert_eq!(
        w.ok(&format!("git log -1 --format=%s dabs/w; state {id}; git dabs logs w")),
        "b\ngone\nout\nerr"
    );
    w.exits(4, &format!("git dabs wait {id}"));
    w.exits(127, "git dabs up --worktree w --detach -- nonesuch; git dabs wait w");
    assert_eq!(w.ok("git dabs logs w"), "dabs: `nonesuch` is not in the box");
    assert_has(&w.refused("git dabs attach w"), &["has ended", "git dabs logs w"]);
}

#[test]
fn wait_returns_when_the_command_of_a_kept_box_ends_or_is_stopped() {
    let w = World::new();
    w.ok("git dabs recipe sh --detach --name k -y -c true; git dabs wait k; git dabs exec k -- true");
    w.exits(137, "git dabs up --name w --detach -- sleep 600; git dabs rm w --keep -y; git dabs wait w");
    assert_has(
        &w.refused("git dabs up sh --no-command --name idle; git dabs wait idle"),
        &["no detached command"],
    );
}

#[test]
fn logs_follow_to_the_end_and_steer_no_terminal() {
    let w = World::new();
    w.ok(r#"git dabs up --name w --detach -- sh -c 'printf "\033]0;title\007\033[2J\033[31mone\n"; until test -e go; do sleep 0.02; done; echo two'"#);
    let script =
        r#"git dabs logs -f w | { read -r first; echo "$first"; touch "$(git dabs cd w)/go"; cat; }"#;
    assert_eq!(w.ok(script), "one\ntwo");
}

#[test]
fn a_log_is_bounded_and_keeps_the_end() {
    let w = World::new();
    let id = w.ok("git dabs up --name w --detach -- sh -c 'yes $(seq -s x 200) | head -c 14000000; echo; echo end'; git dabs wait w");
    assert!(w.ok(&format!("du -sk ~/.dabs/nodes/{id} | cut -f1")).parse::<u32>().unwrap() < 8300);
    assert_eq!(w.ok("git dabs logs w | tail -n 1"), "end");
}

#[test]
fn a_terminal_attaches_resizes_leaves_and_attaches_again() {
    let w = World::new();
    let first = Tmux::open(&w);
    first.enter(
        "git dabs up --name w --detach -- sh -c 'echo ear$((1))y; PS1=box# exec sh' && git dabs attach w",
    );
    first.expect("ear1y\nbox#");
    first.enter("stty size");
    first.expect("50 100");
    first.resize(90, 40);
    first.enter("until [ \"$(stty size)\" = '40 90' ]; do sleep 0.05; done; kept=yes; echo re$((1))ized");
    first.expect("re1ized");
    first.press("C-]");
    first.expect("It runs on");
    first.enter("git dabs attach w");
    first.expect_prompt("box#");
    drop(first);

    let second = Tmux::open(&w);
    second.enter("git dabs attach w; echo code $?");
    second.expect("re1ized");
    second.enter("echo $kept $(stty size); exit 6");
    second.expect("yes 50 100");
    second.expect("code 6");
}

#[test]
fn after_a_reboot_the_box_is_gone_and_its_worktree_whole() {
    let w = World::new();
    // All of the box's processes die at once with the pid namespace that they were started in.
    w.write(
        "../before",
        r#"git dabs up --name w --detach --egress none -- sh -c "$FUNCTIONS commit b; touch new; echo busy; sleep 600"
           until git dabs logs w | grep -q busy; do sleep 0.01; done"#,
    );
    let id = w.ok("unshare -rpf --mount-proc sh -e ~/before");
    assert_eq!(w.ok(&format!("state {id}; state w; git dabs logs w")), "gone\nunmerged\nbusy");
    assert_has(&w.refused("git dabs wait w"), &["cut off"]);
    assert_eq!(w.ok("inside w 'git log -1 --format=%s; git status --short'"), "b\n?? new");
}
