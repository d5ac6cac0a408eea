//! A worktree that is ready to run: `.worktreeinclude` and `setup`.

use crate::world::{World, assert_has};

#[test]
fn only_ignored_files_that_match_are_copied_in() {
    let w = World::new();
    for file in [".env", "sub/.env", "key.pem", "certs/a.pem", "certs/root.pem", "untracked.env"] {
        w.write(file, "x");
    }
    w.ok("commit .gitignore '.env\n*.pem\nlink'; ln -s ~/.gitconfig link");
    w.write(".worktreeinclude", "\u{feff}# for boxes\r\n*.env\r\ncerts/\r\n!root.pem\r\nlink\r\n");
    assert_has(&w.refused("git dabs up wt"), &["match `*.env`", "git dabs trust"]);
    w.ok("git dabs trust; git dabs up wt --name w");
    let files = w.ok(r#"cd "$(git dabs cd w)"; find . -type f -o -type l -printf '%p@\n' -o -type d | sort; git ls-files -o | xargs"#);
    assert_eq!(files, "./link@\n.env certs/a.pem link sub/.env");
    assert_eq!(w.ok("state w"), "no-diff");
}

#[test]
fn only_wider_patterns_ask_again() {
    let w = World::new();
    w.ok(r"printf 'a\n!b\nc\n' >.worktreeinclude; git dabs trust; printf 'a\n!b\n!d\n' >.worktreeinclude; git dabs up wt");
    w.refused("echo a >.worktreeinclude; git dabs up wt");
    w.ok("git dabs up sh -- true");
}

#[test]
fn setup_runs_once_in_the_box_with_its_output_on_stderr() {
    let w = World::new();
    w.recipe("setup: ['echo noise', 'echo ${DABS_NAME%-*} >>log'], sources: [{worktree: ., path: /work}]");
    let first = w.exits(0, "git dabs up wt --name w; echo input | git dabs up r --worktree w -- cat - log");
    assert_eq!(first.stdout, "input\nshell");
    assert_has(&first.stderr, &["setup: echo noise\nnoise"]);
    assert_eq!(w.ok("git dabs up r --worktree w -- cat log; git dabs up r -- cat log"), "shell\nshell");
}

#[test]
fn a_failed_setup_names_its_line_and_runs_again() {
    let w = World::new();
    w.recipe("setup: ['echo x >>log', 'test -e ready', 'touch last'], sources: [{worktree: ., path: /work}]");
    let failed = w.exits(1, "git dabs up r --name w --no-command");
    assert_has(&failed.stderr, &["setup line 2 failed with exit code 1: test -e ready"]);
    assert_eq!(w.ok("git dabs ls --inactive --json | jq length"), "2");
    assert_eq!(w.ok(r#"touch "$(git dabs cd w)/ready"; git dabs up r --worktree w -- cat log last"#), "x\nx");
}
