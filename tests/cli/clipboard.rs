//! What a box prints cannot give the user's terminal orders. tmux stands in for one with a clipboard.

use crate::world::World;
use crate::world::tmux::Tmux;

/// A terminal whose clipboard holds `mine`, in a project with a script that sets it to `box` and asks for it.
fn terminal(w: &World) -> Tmux<'_> {
    w.write("set", r"printf '\033]52;c;Ym94\007'; printf '\033]52;c;Ym94\007' >&2; echo printed-$1");
    w.write(
        "ask",
        r"stty raw -echo; printf '\033]52;c;?\007\033[6n'; head -c 2 | tail -c 1 >answer; stty sane",
    );
    w.ok("git add .; git commit -qm scripts");
    let t = Tmux::open(w);
    t.enter("tmux set -s set-clipboard on; tmux set-buffer mine; echo ready-$?");
    t.expect("ready-0");
    t
}

fn assert_clipboard(t: &Tmux<'_>, step: usize, expected: &str) {
    t.enter(&format!("echo clipboard-{step}=$(tmux show-buffer)"));
    t.expect(&format!("clipboard-{step}={expected}"));
}

#[test]
fn a_box_cannot_set_the_clipboard_by_any_way() {
    let w = World::new();
    let t = terminal(&w);
    w.recipe("egress: none, setup: [sh set setup], sources: [{worktree: ., path: /work}]");
    w.ok("agent w 'commit b'; git dabs up --egress none --name d --detach -- sh -c 'echo waiting; read _; sh set attach'");
    for (step, (line, way)) in [
        ("git dabs up --egress none -- sh set up", "up"),
        ("git dabs up --egress none -- sh set piped </dev/null", "piped"),
        ("git dabs up --egress none -- sh -c 'sh set stderr >&2' >/dev/null", "stderr"),
        ("git dabs up r -- true", "setup"),
        ("git dabs reconcile w -y --egress none --check 'sh set check'", "check"),
    ]
    .into_iter()
    .enumerate()
    {
        t.enter(&format!("clear; {line}; echo done-$?"));
        t.expect(&format!("printed-{way}"));
        t.expect("done-0");
        assert_clipboard(&t, step, "mine");
    }
    t.enter("clear; git dabs attach d; echo left-$?");
    t.expect("waiting");
    t.enter("");
    t.expect("left-0");
    assert_clipboard(&t, 9, "mine");
}

#[test]
fn with_the_grant_it_can_set_the_clipboard_and_still_not_read_it() {
    let w = World::new();
    let t = terminal(&w);
    w.recipe("egress: none, clipboard: true, sources: [{mount: ., path: /work}]");
    t.enter("git dabs up r -- sh ask; echo asked-$?");
    t.expect("asked-0");
    // The first answer is the cursor's position, and not the clipboard, which would start with `]`.
    assert_eq!(w.ok("cat answer"), "[");
    t.enter("git dabs up r -- sh set granted; echo done-$?");
    t.expect("done-0");
    assert_clipboard(&t, 0, "box");
}
