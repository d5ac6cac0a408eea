//! Boxes on a real terminal.

use crate::world::World;
use crate::world::tmux::Tmux;

#[test]
fn up_opens_a_shell_that_follows_the_window() {
    let w = World::new();
    let t = Tmux::open(&w);
    t.enter("git dabs up --name w");
    t.expect_prompt("#");
    t.enter("stty size; tty");
    t.expect("50 100\n/dev/pts/0");
    t.resize(90, 40);
    t.enter("until [ \"$(stty size)\" = '40 90' ]; do sleep 0.05; done; exit 5");
    t.expect_prompt("host$");
    t.enter("echo code $?");
    t.expect("code 5");
}

#[test]
fn ctrl_c_ends_only_the_foreground_box() {
    let w = World::new();
    w.boot("other");
    let t = Tmux::open(&w);
    t.enter("git dabs up --name w -- sh -c 'echo run$((1))ning; sleep 600'");
    t.expect("run1ning");
    t.press("C-c");
    t.expect_prompt("host$");
    t.enter("echo code $?");
    t.expect("code 130");
    assert_eq!(w.ok("git dabs ls --json | jq -r '.[].state' | xargs"), "null no-diff live no-diff");
}

#[test]
fn ctrl_z_suspends_the_job_and_fg_resumes_it() {
    let w = World::new();
    let t = Tmux::open(&w);
    t.enter("git dabs up -- sh -c 'echo run$((1))ning; read line; echo got $line'");
    t.expect("run1ning");
    t.press("C-z");
    t.expect("Stopped");
    t.expect_prompt("host$");
    t.enter("fg");
    t.enter("it");
    t.expect("got it");
}

#[test]
fn keys_reach_the_box_raw_and_its_shell_has_job_control() {
    let w = World::new();
    let t = Tmux::open(&w);
    t.enter("git dabs up");
    t.expect_prompt("#");
    t.enter("sh -c 'echo run$((1))ning; sleep 600'");
    t.expect("run1ning");
    t.press("C-z");
    t.expect("Stopped");
    t.enter("stty raw; echo r$((1))w; head -c 1 | od -An -tx1; stty sane");
    t.expect("r1w");
    t.press("C-c");
    t.expect(" 03");
}

#[test]
fn the_terminal_is_restored_however_the_command_ends() {
    let w = World::new();
    let t = Tmux::open(&w);
    for ending in [
        "git dabs rm w --keep -y",
        "git dabs exec w 'until pkill -9 sleep; do :; done' || true",
        "kill $(cat ~/pid)",
    ] {
        w.ok("git dabs up wt --name w");
        w.write("../run", r"echo $$ >~/pid; exec git-dabs up --worktree w -- sh -c 'stty raw; printf \\033[?1049h\\033[?25lready; sleep 600'");
        t.enter("clear; stty -g >~/before; sh ~/run; stty -g >~/after");
        t.expect("ready");
        w.ok(ending);
        t.expect_prompt("host$");
        w.until("cmp ~/before ~/after && rm ~/after");
        assert_eq!(t.run(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1", "{ending}");
        w.until("git dabs rm w -y");
    }
}

#[test]
fn a_leftover_process_gets_no_later_keys() {
    let w = World::new();
    w.boot("w");
    let t = Tmux::open(&w);
    t.enter("git dabs exec w 'exec 3<&0; setsid cat <&3 >/tmp/stolen &'; echo ba$((1))k");
    t.expect("ba1k");
    t.enter("echo pass$((1))word");
    t.expect("pass1word");
    assert_eq!(w.exec("w", "cat /tmp/stolen"), "");
}

#[test]
fn rm_asks_and_takes_no_for_an_answer() {
    let w = World::new();
    w.boot("w");
    let t = Tmux::open(&w);
    t.enter("git dabs rm w; git dabs rm w");
    t.expect_prompt("Proceed? [y/N]");
    t.press("n");
    t.expect("nothing was done");
    t.expect_prompt("Proceed? [y/N]");
    w.exec("w", "true");
    t.press("y");
    t.expect("w removed");
}

#[test]
fn work_that_appears_after_consent_stops_rm() {
    let w = World::new();
    w.boot("w");
    let t = Tmux::open(&w);
    t.enter("git dabs rm w");
    t.expect_prompt("Proceed? [y/N]");
    w.exec("w", "touch late");
    t.press("y");
    t.expect("nothing was removed");
    assert_eq!(w.ok("state w"), "has work");
}
