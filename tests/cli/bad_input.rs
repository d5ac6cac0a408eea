//! Each mistake gets one message with its fix, and leaves nothing behind.

use crate::world::{World, assert_has};

/// Sets PATH to a folder with the programs that dabs needs, but for `$1`.
const WITHOUT: &str = r#"without() {
    mkdir -p ~/bin; for p in git git-dabs bwrap slirp4netns; do ln -sf "$(command -v $p)" ~/bin; done; rm ~/bin/$1; PATH=~/bin
};"#;

#[track_caller]
fn refuses(w: &World, script: &str, message: &[&str]) {
    let outcome = w.exits(1, &format!("{WITHOUT} {script}"));
    assert_has(&outcome.stderr, message);
    assert_eq!(
        (outcome.stderr.lines().filter(|line| line.starts_with("error:")).count(), &*outcome.stdout),
        (1, ""),
        "{}",
        outcome.stderr
    );
    w.assert_nothing_left();
}

#[test]
fn missing_programs() {
    let w = World::new();
    refuses(&w, "without bwrap; git dabs up -- echo ran", &["no `bwrap`", "apt install bubblewrap"]);
    refuses(
        &w,
        "without slirp4netns; git dabs up -- echo ran",
        &["apt install slirp4netns", "--egress none"],
    );
    assert_eq!(w.ok(&format!("{WITHOUT} without slirp4netns; git dabs up --egress none -- echo ran")), "ran");
}

#[test]
fn forbidden_user_namespaces() {
    let script = "unshare -r sh -c 'echo 0 >/proc/sys/user/max_user_namespaces; git dabs up -- echo ran'";
    refuses(&World::new(), script, &["user namespace", "user.max_user_namespaces"]);
}

#[test]
fn no_repository_commit_or_branch() {
    let w = World::new();
    refuses(&w, "mkdir ../plain; cd ../plain; git dabs up", &["not in a git repository", "git init"]);
    refuses(&w, "git init -q ../new; cd ../new; git dabs up", &["no commits yet", "git commit"]);
    refuses(&w, "git dabs up --base nonesuch", &["no branch `nonesuch`"]);
    refuses(&w, "git dabs up --base ../HEAD", &["no branch"]);
    refuses(&w, "git switch -q --detach; git dabs up", &["detached", "--base"]);
}

#[test]
fn bad_names_recipes_and_variables() {
    let w = World::new();
    for name in ["../x", "a b", "x.lock", "", "a..b"] {
        refuses(&w, &format!("git dabs up --name '{name}'"), &["cannot be a name"]);
    }
    refuses(&w, "git dabs up nonesuch", &["no recipe `nonesuch`"]);
    refuses(&w, "git dabs up -e UNSET", &["UNSET", "not set"]);
    refuses(&w, "git dabs up --worktree nonesuch", &["no node matches `nonesuch`"]);
    w.exits(2, "git dabs up --egress some");
    w.exits(2, "git dabs exec box");
}

#[test]
fn a_failing_checkout() {
    let w = World::new();
    w.ok("commit .gitattributes 'a filter=f'; git config filter.f.smudge false; git config filter.f.required true");
    refuses(&w, "git dabs up --name w", &["cannot check the worktree out", "filter"]);
}

#[test]
fn a_taken_name() {
    let w = World::new();
    w.ok("git dabs up wt --name w; git branch dabs/mine");
    assert_has(&w.refused("git dabs up --name w"), &["`w` is taken", "git dabs up --worktree w"]);
    assert_has(&w.refused("git dabs up --name mine"), &["`dabs/mine` is in the way"]);
    assert_eq!(
        w.ok("git branch --format='%(refname:short)' | xargs; ls ~/.dabs/nodes | wc -l"),
        "dabs/mine dabs/w main\n2"
    );
}

#[test]
fn a_boot_that_is_killed_is_undone_by_the_next_command() {
    let w = World::new();
    w.ok(r#"commit .gitattributes 'a filter=f'; git config filter.f.smudge 'kill -9 $(cat ~/pid); cat'"#);
    w.exits(137, "sh -c 'echo $$ >~/pid; exec git-dabs up --name w'");
    w.until("! pgrep -f \"read-tree --reset -u $(git rev-parse HEAD)\"");
    w.ok("git rev-parse dabs/w; git dabs ls");
    w.assert_nothing_left();
}
