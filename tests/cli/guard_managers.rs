//! The guard beside the real lefthook, pre-commit and git-lfs.

use crate::guard_install::{AGENT, SLIP};
use crate::world::{World, assert_has, tools};

const UNREVIEWED: &str = "unreviewed changes of the worktree w";

/// A project that uses `version` of the pre-commit framework, and the two ways to give that the guard:
/// the lines that `hook install` prints, and this repository as one of hooks.
fn with_pre_commit(version: u8) -> (World, [String; 2]) {
    let w = World::new();
    w.write("../hooks/.pre-commit-hooks.yaml", include_str!("../../.pre-commit-hooks.yaml"));
    for (name, script) in dabs::ops::guard::install::HOOKS {
        w.write(&format!("../hooks/git-hooks/{name}"), script);
    }
    let rev = w.ok(
        "cd ~/hooks; chmod +x git-hooks/*; git init -q; git add .; git commit -qm hooks; git rev-parse HEAD",
    );
    let program = tools(&format!("pre-commit-{version}"));
    w.ok(&format!("{AGENT}; {program}/pre-commit install -t pre-commit -t pre-merge-commit -t pre-push"));
    let hooks = "[{id: dabs-commit}, {id: dabs-push}]";
    let shipped = format!("- {{repo: {}/hooks, rev: '{rev}', hooks: {hooks}}}", w.home.display());
    let printed = w.exits(1, "git dabs hook install").stdout;
    (w, [printed, shipped])
}

fn configure(w: &World, config: &str) {
    w.write(".pre-commit-config.yaml", format!("repos:\n{config}\n"));
    let said = w.ok("git add .pre-commit-config.yaml; git commit -qm config 2>&1; git push -q");
    assert!(!said.contains("hook id `dabs-commit` uses deprecated"), "{said}");
}

#[test]
fn old_and_new_pre_commit_run_it() {
    for version in [2, 4] {
        let (w, configs) = with_pre_commit(version);
        for config in configs {
            configure(&w, &config);
            w.ok("git dabs hook install");
            assert_has(&w.refused(SLIP), &[UNREVIEWED]);
            assert_has(&w.refused("git commit -qnm slip; git push >&2"), &["this push has unreviewed"]);
            w.ok("git reset -q --hard origin/main");
        }
    }
}

#[test]
fn pre_commit_hides_no_ref_of_a_push() {
    // Without what `hook install` adds, the guard has only the framework's config to run it.
    for setup in ["true", "rm .git/hooks/pre-push.legacy"] {
        let (w, [config, _]) = with_pre_commit(4);
        w.ok(setup);
        configure(&w, &config);
        w.ok("git switch -qc aaa; commit mine; git switch -q main; git merge -q --no-verify dabs/w");
        for push in ["push origin aaa main", "-C . push -q -- origin aaa HEAD:refs/heads/zzz", "push --all"] {
            assert_has(&w.refused(&format!("git {push} >&2")), &[UNREVIEWED]);
        }
        assert_eq!(
            w.ok("git push -q origin aaa >&2; git -C ../up log --format=%s --all | xargs"),
            "mine config a"
        );
    }
}

#[test]
fn pre_commit_hides_no_commit_that_the_remote_has_for_review() {
    let (w, [config, _]) = with_pre_commit(4);
    configure(&w, &config);
    w.ok("inside w 'git rebase -q main'; git push -q origin dabs/w; git merge -q dabs/w");
    assert_has(&w.refused("git push >&2"), &[UNREVIEWED]);
    w.ok("git rm -q .pre-commit-config.yaml; git dabs hook uninstall; test ! -e .git/hooks/pre-push.legacy");
}

#[test]
fn lefthook_never_skips_it() {
    for config in ["lefthook.yml", "lefthook.yaml", ".config/lefthook.yml"] {
        let (w, path) = (World::new(), format!("PATH=$PATH:{}; ", tools("lefthook")));
        w.write(config, "pre-commit: {commands: {dabs: {run: git dabs hook run pre-commit}}}");
        w.ok(&format!(
            "{path}commit old; {AGENT}; inside w 'git rm -q old; git commit -qm delete'; lefthook install"
        ));
        w.write(config, w.exits(1, "git dabs hook install").stdout);
        w.ok(&format!(
            "{path}lefthook install; git dabs hook install; git add .; git commit -qm hooks; git push -q"
        ));
        let refuses = |line: &str| assert_has(&w.refused(&format!("{path}({line}) >&2")), &[UNREVIEWED]);
        refuses("git cherry-pick -n dabs/w; git commit -m delete");
        refuses("git commit -qnm delete; git push");
        refuses("git switch -qc other origin/main; git push origin main");
        refuses("git worktree add -q ../linked -b linked; cd ../linked; git push origin main");
        refuses("git merge --no-ff -m merge dabs/w");
    }
}

#[test]
fn lfs_files_are_uploaded_when_the_guard_was_there_first() {
    let w = World::new();
    w.ok("git lfs install --skip-repo; git init -q --bare ../up; git remote add origin ../up; git dabs hook install
          git lfs track '*.bin'; git add .; commit x.bin large; git push -q origin main");
    assert_eq!(w.ok("git clone -q ../up ../clone; cat ../clone/x.bin"), "large");
}

#[test]
fn a_push_needs_no_git_lfs_where_that_is_not_set_up() {
    let w = World::new();
    w.write("../bin/git-lfs", "#!/bin/sh\nexit 1");
    w.ok("chmod +x ~/bin/git-lfs; git init -q --bare ../up; git dabs hook install; mkdir -p .git/lfs/objects/aa
          PATH=~/bin:$PATH git push -q ../up main");
}

#[test]
fn another_pre_push_hook_beside_pre_commit_is_not_taken_for_the_guard() {
    let w = World::new();
    w.ok(&format!("{}/pre-commit install; git lfs install --local", tools("pre-commit-4")));
    assert_has(
        &w.ok("git dabs hook install >&2 || git dabs hook status"),
        &["pre-push          not installed"],
    );
}
