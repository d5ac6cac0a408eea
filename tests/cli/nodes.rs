//! `ls`, `info`, `cd` and handles.

use crate::world::{World, assert_has, blank_ids};

#[test]
fn ls_draws_the_tree() {
    let w = World::new();
    w.boot("fix");
    w.ok("git dabs up --name docs -- touch new");
    let expected = "\
local (bwrap, this machine)
  NODE                       KIND      VOL  HELD  TMP  STATE     WHERE
  myproj-________            project                             ~/myproj
  ├─ fix (myproj-________)   worktree       ●          no-diff   ~/.dabs/nodes/myproj-________/held/worktree
  │  └─ wtbox-________       box                       live      ~/.dabs/nodes/wtbox-________  (shell-____________)
  └─ docs (myproj-________)  worktree       ●          has work  ~/.dabs/nodes/myproj-________/held/worktree";
    assert_eq!(blank_ids(&w.ok("git dabs ls")), expected);
}

#[test]
fn json_has_the_documented_fields() {
    let w = World::new();
    let id = w.boot("w");
    let listed = w.ok("git dabs ls --json | jq -c '.[2] | del(.path)'");
    let expected = r#"{"id":"wtbox-________","instance":"shell-____________","kind":"box","name":null,"parent":"myproj-________","ports":{},"spaces":{"held":false,"tmp":false,"volume":false},"state":"live"}"#;
    assert_eq!(blank_ids(&listed), expected);
    assert_eq!(w.ok(&format!("git dabs info {id} --json | jq -r .instance")), w.exec("w", "echo $DABS_NAME"));
    assert_eq!(w.ok("git dabs info w --json | jq -r '.branch, .base'"), "dabs/w\nmain");
    assert_has(&w.ok(&format!("git dabs info {id}")), &["live", "image: shell"]);
}

#[test]
fn handles_are_names_ids_instances_and_prefixes() {
    let w = World::new();
    let id = w.boot("fix");
    w.boot("fix2");
    let instance = w.exec("fix", "echo $DABS_NAME");
    for handle in [&id, &id[..id.len() - 2], &instance, &instance[..14]] {
        assert_eq!(w.exec(handle, "echo $DABS_NAME"), instance);
    }
    assert_eq!(w.ok(&format!("git dabs up --worktree {id} -- git branch --show-current")), "dabs/fix");
    assert_has(&w.refused("git dabs exec fi -- true"), &["`fi` matches 2 nodes"]);
    assert_has(&w.refused("git dabs cd nonesuch"), &["no node matches `nonesuch`", "git dabs ls"]);
    w.ok("git dabs up --worktree fix --no-command");
    assert_has(&w.refused("git dabs exec fix -- true"), &[&id]);
}

#[test]
fn a_name_means_this_projects_node() {
    let w = World::new();
    w.ok("git dabs up wt --name w; git clone -q . ../other; cd ../other; git dabs up wt --name w");
    assert_has(&w.ok("git dabs cd w"), &["/myproj-"]);
    assert_has(&w.ok("cd ../other; git dabs cd w"), &["/other-"]);
}

#[test]
fn empty_markers_are_hidden_and_counted() {
    let w = World::new();
    let outcome = w.exits(0, "git dabs up wt --name w; git dabs rm w -y; git dabs ls");
    assert_eq!(outcome.stdout, "");
    assert_has(&outcome.stderr, &["1 inactive node hidden"]);
    assert_has(&w.ok("git dabs ls --inactive"), &["project"]);
}

#[test]
fn one_unreadable_node_spoils_no_other() {
    let w = World::new();
    w.ok(r#"for name in bad lost good; do git dabs up wt --name $name; done
            echo '{' >"$(git dabs cd bad)/../../node.json"; rm -r "$(git dabs cd lost)""#);
    assert_eq!(w.ok("git dabs ls --json | jq -r '.[].state' | xargs"), "unreadable null unreadable no-diff");
    let bad = w.ok("git dabs ls --json | jq -r '.[0].id'");
    assert_has(&w.refused(&format!("git dabs rm {bad} -y")), &["damaged", "--force"]);
    w.ok("inside good 'commit b'");
}

#[test]
fn folders_of_other_programs_are_left_alone() {
    let w = World::new();
    w.ok("mkdir -p ~/.dabs/nodes/theirs-12345678/held; echo x >~/.dabs/nodes/theirs-12345678/held/x");
    assert_eq!(w.ok("git dabs ls --inactive --json"), "[]");
    w.refused("git dabs rm theirs -y --force");
    w.ok("git dabs up wt; git dabs rm myproj --multiple -y; cat ~/.dabs/nodes/theirs-12345678/held/x");
}

#[test]
fn hints_say_dabs_when_called_so() {
    let w = World::new();
    assert_has(&w.refused(r#"ln -s "$(command -v git-dabs)" ../dabs; ../dabs cd x"#), &["hint: `dabs ls`"]);
}
