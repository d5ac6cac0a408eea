//! The lifetimes of the three spaces.

use crate::world::{World, assert_has, blank_ids};

const SPACEY: &str = "\
recipes:
  spacey:
    image: shell
    sources:
      - {mount: ., path: /work}
      - {mkmount: $NODE_VOLUME/cache, path: /cache}
      - {mkmount: $NODE_HELD/results, path: /results}
      - {mkmount: $NODE_TMP/scratch, path: /scratch}
      - {mkmount: $PARENT_VOLUME/keepers, path: /keepers}
";

fn boot_spacey(w: &World) -> String {
    w.write("dabs.yaml", SPACEY);
    w.ok("git dabs trust >&2; git dabs recipe spacey --detach | sed -n 's/^id: //p'")
}

#[test]
fn each_space_meets_its_own_fate() {
    let w = World::new();
    let id = boot_spacey(&w);
    w.exec(&id, "for space in cache results scratch keepers; do echo keep-me >/$space/f; done");
    let listed = "\
local (bwrap, this machine)
  NODE                KIND     VOL  HELD  TMP  STATE  WHERE
  myproj-________     project  ●                      ~/myproj
  └─ spacey-________  box      ●    ●     ●    live   ~/.dabs/nodes/spacey-________  (shell-____________)";
    assert_eq!(blank_ids(&w.ok("git dabs ls")), listed);
    let preview = "\
╭─────────────────────────────────────────────────────────────╮
│ Removing spacey-________ reaps 1 node(s):                   │
│   NODE             KIND  VOL  HELD  TMP  STATE              │
│   spacey-________  box   ●    ●     ●    live               │
│ ⚠ 1 node(s) hold a held space — deleted on proceed          │
│ 1 node(s) hold volume data — kept (pass --volume to delete) │
│ 1 node(s) hold tmp scratch — always cleared                 │
╰─────────────────────────────────────────────────────────────╯";
    assert_has(&blank_ids(&w.refused("git dabs rm spacey")), &[preview]);

    let said = "\
✓ shell-____________ stopped
⚠ volume kept: ~/.dabs/nodes/spacey-________/volume   (`git dabs rm spacey-________ -y --volume` to reap it)";
    assert_eq!(blank_ids(&w.exits(0, "git dabs rm spacey -y").stderr), said);
    let left = w.ok("git dabs ls --json | jq -c '.[1] | [.state, .spaces]'");
    assert_eq!(left, r#"["gone",{"held":false,"tmp":false,"volume":true}]"#);

    w.ok("git dabs rm spacey -y --volume");
    assert_eq!(w.exec(&boot_spacey(&w), "cat /keepers/f; ls /cache"), "keep-me");
}

#[test]
fn only_held_files_and_live_boxes_need_a_yes() {
    let w = World::new();
    for (space, code) in [("scratch", 0), ("cache", 0), ("results", 1)] {
        let id = boot_spacey(&w);
        w.exec(&id, &format!("touch /{space}/f"));
        w.refused(&format!("git dabs rm {id}"));
        w.exits(code, &format!("git dabs rm {id} --keep -y; git dabs rm {id}"));
    }
}

#[test]
fn a_box_that_ends_stays_only_for_its_volume_or_held_files() {
    let w = World::new();
    w.write("dabs.yaml", SPACEY);
    let boxes = "git dabs ls --inactive --json | jq length";
    assert_eq!(w.ok(&format!("git dabs trust >&2; git dabs up spacey -- touch /scratch/f; {boxes}")), "1");
    assert_eq!(
        w.ok(&format!(
            "git dabs up spacey -- touch /results/f; git dabs up spacey -- touch /cache/f; {boxes}"
        )),
        "3"
    );
}

#[test]
fn a_node_whose_child_keeps_a_volume_stays_as_its_parent() {
    let w = World::new();
    w.recipe("sources: [{worktree: ., path: /work}, {mkmount: $NODE_VOLUME, path: /v}]");
    let project = w.ok("git dabs up r --name w -- touch /v/f; git dabs ls --json | jq -r '.[0].id'");
    w.ok(&format!("git dabs rm {project} -y; git dabs up wt --name w; git dabs rm w -y"));
    assert_eq!(
        w.ok("git dabs ls --json | jq -r '.[] | .kind, .state' | xargs"),
        "project null worktree gone box gone"
    );
    w.ok(&format!("git dabs rm {project} --volume; cat a"));
    w.assert_nothing_left();
}

#[test]
fn variables_name_the_right_spaces() {
    let w = World::new();
    let names =
        ["NODE_EPHEMERAL", "PARENT_EPHEMERAL", "PARENT_TMP", "PROJECT_VOLUME", "PROJECT_HELD", "PROJECT_TMP"];
    let sources = names.map(|name| format!("{{mkmount: ${name}/x, path: /s/{name}}}")).join(", ");
    w.recipe(&format!("sources: [{{worktree: ., path: /work}}, {sources}]"));
    let id = w.ok("git dabs up r --name w --no-command");
    w.exec(&id, "cd /s; for name in *; do touch $name/$name; done; test -z \"$NODE_HELD\"");
    let found =
        w.ok("for id in $(git dabs ls --json | jq -r '.[].id'); do (cd ~/.dabs/nodes/$id; echo */x/*); done");
    let expected = "held/x/PROJECT_HELD tmp/x/PROJECT_TMP volume/x/PROJECT_VOLUME\nheld/x/PARENT_EPHEMERAL tmp/x/PARENT_TMP\nheld/x/NODE_EPHEMERAL";
    assert_eq!(found, expected);
}

#[test]
fn inactive_sweeps_this_projects_empty_markers() {
    let w = World::new();
    w.recipe("sources: [{mkmount: $PROJECT_TMP, path: /t}]");
    w.ok("git dabs up r -- touch /t/f; git clone -q . ../other; cd ../other; git dabs up sh -- true
          git clone -q . ../busy; cd ../busy; git dabs up wt");
    let projects =
        "git dabs ls --inactive --json | jq -r '.[] | select(.kind == \"project\").id[:-9]' | xargs";
    assert_eq!(w.ok(&format!("git dabs rm --inactive; {projects}")), "other busy");
    assert_eq!(w.ok(&format!("git dabs rm --inactive --all; {projects}")), "busy");
}
