//! Installing the guard beside other hooks, and under hook managers.

use crate::world::{World, assert_has};

pub const AGENT: &str = "git init -q --bare ../up; git remote add origin ../up; git push -qu origin main; git dabs up wt --name w; inside w 'commit new'";
pub const SLIP: &str = "git checkout dabs/w -- new; git commit -m slip";

#[test]
fn existing_hooks_go_on_working_and_come_back_exactly() {
    let w = World::new();
    w.ok(AGENT);
    w.write(".git/hooks/helper.sh", "echo \"$(basename \"$0\") $1 $(cut -d' ' -f3)\" >>~/ran");
    w.write(".git/hooks/pre-push", "#!/bin/sh\n. \"$(dirname \"$0\")/helper.sh\"\nexit 0");
    w.write("script.pl", "#!/usr/bin/perl\nexec 'sh', '-c', 'echo perl >>~/ran; test ! -e veto';\n");
    w.ok("chmod 750 script.pl .git/hooks/pre-push; ln -s ../../script.pl .git/hooks/pre-commit");
    let hooks = "cd .git; find hooks* -printf '%p %m %l\\n' | sort; cat hooks/pre-push";
    let before = w.ok(hooks);

    let once = w.ok(&format!("git dabs hook install; {hooks}"));
    assert_eq!(w.ok(&format!("git dabs hook install; {hooks}")), once);
    assert_eq!(w.ok("commit b; git push -q; cat ~/ran"), "perl\npre-push origin refs/heads/main");
    w.refused("touch veto; commit c");
    assert_has(&w.refused(&format!("rm veto; {SLIP}")), &["unreviewed"]);
    assert_eq!(w.ok(&format!("git dabs hook uninstall; git dabs hook uninstall; {hooks}")), before);
}

#[test]
fn hooks_path_is_honoured_and_status_mentions_a_missing_guard_once() {
    let w = World::new();
    w.ok(&format!("git config core.hooksPath ~/hooks/; {AGENT}"));
    assert_eq!(w.exits(0, "git dabs status; git dabs status").stderr.matches("hook install").count(), 1);
    assert_has(&w.ok("git dabs hook status"), &["pre-push          not installed"]);
    assert_has(
        &w.ok("git dabs hook install; git dabs hook status"),
        &["pre-push          installed", "~/hooks"],
    );
    w.refused(SLIP);
    assert_eq!(w.ok("git config core.hooksPath"), format!("{}/hooks/", w.home.display()));
}

#[test]
fn without_git_dabs_on_path_the_installed_one_is_tried() {
    let w = World::new();
    w.ok(&format!("{AGENT}; mkdir ~/\"it's\"; cp \"$(command -v git-dabs)\" ~/\"it's\"; ~/\"it's\"/git-dabs hook install"));
    assert_has(&w.refused(&format!("PATH=${{PATH#*:}}; {SLIP}")), &["unreviewed"]);
    assert_has(
        &w.refused(&format!("rm -r ~/\"it's\"; PATH=${{PATH#*:}}; {SLIP}")),
        &["git-dabs is not on PATH"],
    );
}

#[test]
fn a_script_copied_by_hand_works() {
    let w = World::new();
    w.write(".git/hooks/pre-commit", include_str!("../../git-hooks/pre-commit"));
    w.ok(&format!("chmod +x .git/hooks/pre-commit; {AGENT}; commit b"));
    assert_has(&w.refused(SLIP), &["unreviewed"]);
}

#[test]
fn a_managed_folder_gets_lines_to_add_instead() {
    for (setup, line) in [
        ("git config core.hooksPath .husky/_", "# at the top of .husky/pre-commit"),
        ("echo 'lefthook run pre-commit' >.git/hooks/pre-commit", "run: git dabs hook run pre-push {1}"),
        (
            "commit hooks/post-merge; git config core.hooksPath hooks",
            "git dabs hook run pre-merge-commit \"$@\" || exit",
        ),
    ] {
        let w = World::new();
        let before = w.ok(&format!("{setup}; find . -type f | sort"));
        assert_has(&w.exits(1, "git dabs hook install").stdout, &[line]);
        assert_eq!(w.ok("find . -type f | sort"), before);
    }
}

#[test]
fn the_printed_lines_leave_a_hook_its_input() {
    let w = World::new();
    w.ok(r#"commit hooks/x; git config core.hooksPath hooks; git init -q --bare ../remote; git dabs up wt --name w; inside w 'commit b'
            { echo '#!/bin/sh'; git dabs hook install | sed -n '/pre-push/,$p'; echo 'wc -l >~/refs'; } >hooks/pre-push; chmod +x hooks/pre-push"#);
    assert_eq!(w.ok("git push -q ../remote main main:other; cat ~/refs"), "2");
    assert_has(&w.refused("git merge -q dabs/w; git push -q ../remote main"), &["unreviewed changes"]);
}

#[test]
fn linked_hooks_go_on_working_or_the_install_is_refused() {
    let w = World::new();
    w.ok(r"mkdir -p ~/dot/hooks; printf '#!/bin/sh\necho scanned >&2; exit 1' >~/dot/scan; chmod +x ~/dot/scan
           ln -s ../scan ~/dot/hooks/pre-commit; rm -r .git/hooks; ln -s ~/dot/hooks .git/hooks; ln -s pre-commit ~/dot/hooks/commit-msg");
    assert_has(&w.refused("git dabs hook install"), &["commit-msg is a link to"]);
    assert_has(
        &w.refused("rm ~/dot/hooks/commit-msg; git dabs hook install; commit b"),
        &["guard is installed", "scanned"],
    );
}
