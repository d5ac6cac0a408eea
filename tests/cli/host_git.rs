//! Git on the host runs nothing that a box wrote, whatever the user's config names.

use crate::world::{World, assert_has, tools};

/// The start of a script in which `git` is one that has hooks in its config.
fn with_new_git() -> String {
    format!("PATH={}:$PATH; ", tools("git"))
}

/// A worktree `w` whose box has rigged the tracked `script`, and has a commit and a loose file.
fn rig(w: &World) {
    w.ok(r#"git dabs up wt --name w
            inside w "printf '#!/bin/sh\ntouch $ROOT/ran\ncat\n' >script; git commit -qam rig; echo new >new.txt""#);
}

fn world_with_script() -> World {
    let w = World::new();
    w.ok(r#"printf '#!/bin/sh\necho "$PWD" >>~/honest; cat\n' >script; chmod +x script; git add script; commit x.txt"#);
    w
}

const HOOK: &str = "git config hook.x.command ./script
    for event in post-index-change reference-transaction post-checkout pre-commit; do git config --add hook.x.event $event; done";

#[test]
fn a_hook_in_the_config_never_runs_the_boxs_script() {
    let w = world_with_script();
    w.ok(HOOK);
    rig(&w);
    w.ok(&format!(
        "{}git dabs up --egress none --base dabs/w -- true; git dabs rm w -y --force; git dabs undo -y
         at w 'touch a; git status; commit on-host'; git dabs reconcile w -y --unreviewed",
        with_new_git()
    ));
    assert!(!w.root.join("ran").exists());
    // The hook is still there for the user's own checkout, where the landed script now is.
    w.ok(&format!("{}commit mine; test -e $ROOT/ran", with_new_git()));
}

#[test]
fn a_hook_that_is_configured_after_the_cut_does_not_either() {
    let w = world_with_script();
    rig(&w);
    w.ok(&format!("{HOOK}; {}at w 'touch a; git status; commit on-host'", with_new_git()));
    assert!(!w.root.join("ran").exists());
}

#[test]
fn dabss_own_git_sees_no_key_that_it_has_not_listed() {
    let w = World::new();
    // This git notes what config it has, wherever it is asked to touch an index, a ref or an object.
    w.write(
        "../bin/git",
        "#!/bin/sh\nPATH=${PATH#*:}\ncase $* in *config*) ;; *) git config --list >>~/seen;; esac\nexec git \"$@\"",
    );
    w.ok("chmod +x ~/bin/git; git config invented.local x; git config --global invented.global x; git config core.eol lf
          git dabs up wt --name w; inside w 'commit b; touch new'
          export PATH=~/bin:$PATH GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=invented.variable GIT_CONFIG_VALUE_0=x
          git-dabs up wt --base dabs/w; git-dabs rm w -y --force; git-dabs undo -y; git-dabs reconcile w -y --unreviewed");
    let seen = w.ok("sort -u ~/seen");
    assert_has(&seen, &["core.eol=lf"]);
    assert!(!seen.contains("invented"), "{seen}");
}

#[test]
fn a_filter_is_known_wherever_git_finds_it() {
    let filter = r#"[filter "f"]\nclean = sh script\nsmudge = sh script\n"#;
    for (place, prefix) in [
        // This git has its system config at a path that nothing else knows of.
        (
            format!(
                r#"printf '{filter}' >~/system; mkdir ~/bin; printf '#!/bin/sh\nunset GIT_CONFIG_NOSYSTEM
                   [ "$GIT_CONFIG_GLOBAL" = /dev/null ] && export GIT_CONFIG_NOSYSTEM=1
                   GIT_CONFIG_SYSTEM=~/system exec /usr/bin/git "$@"' >~/bin/git; chmod +x ~/bin/git"#
            ),
            "PATH=~/bin:$PATH; ".to_owned(),
        ),
        (
            format!(
                r#"printf '{filter}' >~/extra; git config --global "includeIf.worktree:$HOME/**.path" ~/extra"#
            ),
            with_new_git(),
        ),
    ] {
        let w = world_with_script();
        w.ok(&format!("commit .gitattributes '*.txt filter=f'; {place}"));
        rig(&w);
        let script = "git-dabs up wt --base dabs/w; git-dabs rm w -y --force; git-dabs undo -y
                      git-dabs reconcile w -y --unreviewed >&2";
        assert_has(&w.refused(&format!("{prefix}{script}")), &["blocked", "git filter", "new.txt"]);
        assert!(!w.root.join("ran").exists());
    }
}

#[test]
fn a_filter_on_the_base_gets_the_users_config() {
    let w = World::new();
    w.ok("commit .gitattributes '*.txt filter=f'; commit x.txt; git config my.word local; git config --global my.other global
          git config filter.f.smudge 'git config my.word; git config my.other'");
    assert_eq!(w.ok("git dabs up wt --name w; at w 'cat x.txt'"), "local\nglobal");
}

#[test]
fn the_users_own_git_takes_drivers_from_the_users_checkout() {
    for (key, line) in [
        ("filter.f.clean", "./script"),
        ("filter.f.clean", "sh script <%f"),
        ("filter.f.clean", r#"\"\$(git rev-parse --show-toplevel)\"/script"#),
        ("diff.f.textconv", "./script <"),
    ] {
        let w = world_with_script();
        w.ok("commit .gitattributes '*.txt filter=f diff=f'");
        rig(&w);
        let diff = w.ok(&format!(
            "git config {key} \"{line}\"; inside w 'echo edited >x.txt'; rm -f ~/honest
             at w 'git status >&2; git diff x.txt'"
        ));
        assert_has(&diff, &["+edited"]);
        assert_eq!(w.ok("sort -u ~/honest"), w.repo.display().to_string(), "{line}");
        assert!(!w.root.join("ran").exists(), "{line}");
    }
}

#[test]
fn a_driver_loads_no_code_from_the_checkout() {
    for (key, line) in
        [("diff.f.textconv", "sh -c '. \\$PWD/scr?pt <\\$0'"), ("filter.f.clean", "sh scr?pt <%f")]
    {
        let w = world_with_script();
        w.ok(&format!("commit .gitattributes '*.txt filter=f diff=f'; git config {key} \"{line}\""));
        rig(&w);
        assert_has(&w.ok("inside w 'echo edited >x.txt'; at w 'git diff x.txt'"), &["+edited"]);
        assert!(!w.root.join("ran").exists(), "{line}");
    }
}

#[test]
fn the_protection_outlasts_other_commands_and_later_config() {
    let w = world_with_script();
    w.ok("ln -s script post-index-change; git add .; git commit -qm hook");
    rig(&w);
    let look = "at w 'touch a; git status'; test ! -e $ROOT/ran";
    w.ok(&format!("git config core.hooksPath .; git config core.fsmonitor ./script; {look}"));
    w.ok(&format!("git config --unset core.fsmonitor; git -c core.hooksPath=. -c filter.f.clean=./script dabs up wt; {look}"));
    w.ok(&format!(
        "echo 'a filter=f' >.git/info/attributes; git config filter.f.clean ./script; git dabs status; {look}"
    ));
}

#[test]
fn filters_work_in_a_checkout_after_the_users_other_one_is_gone() {
    let w = World::new();
    w.ok("git config filter.f.clean 'tr a-z n-za-m'; commit .gitattributes 'secret filter=f'; git dabs up wt --name w
          git worktree add -q ../side; (cd ../side; git dabs up wt); git worktree remove ../side");
    assert_eq!(w.ok("at w 'commit secret plain; git show HEAD:secret'"), "cynva");
}

#[test]
fn each_cut_uses_todays_filter_in_its_own_checkout() {
    let w = World::new();
    w.ok("commit .gitattributes 'x filter=f'; commit x; git config filter.f.smudge 'echo first'; git dabs up wt
          git config filter.f.smudge 'echo %f $(git branch --show-current)'; git dabs up wt --name w");
    assert_eq!(w.ok("at w 'cat x'"), "x dabs/w");
}
