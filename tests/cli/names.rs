//! Inside a project, a name means that project's node.

use crate::world::{World, assert_has};

/// The id of the worktree `fix`, which has work and belongs to the project `~/fixtures`.
fn others_worktree(w: &World) -> String {
    w.ok("git init -q ../fixtures; cd ../fixtures; commit a; git dabs up --name fix -- touch new; field fix id | xargs")
}

#[test]
fn another_projects_name_means_nothing_here() {
    let w = World::new();
    let id = others_worktree(&w);
    for command in
        ["rm fix -y --force", "rm fix -y", "review fix --approve", "up --worktree fix -- true", "diff fix"]
    {
        assert_has(&w.refused(&format!("git dabs {command}")), &["no node matches", &id, "home/fixtures"]);
    }
    assert_eq!(
        w.ok("cd ../fixtures; state fix; field fix reviewed; cd; state fix"),
        "has work\nfalse\nhas work"
    );
}

#[test]
fn another_projects_node_takes_its_id_and_is_named_with_its_project() {
    let w = World::new();
    let id = others_worktree(&w);
    assert_has(
        &w.refused(&format!("git dabs up --worktree {id} -- true")),
        &["home/fixtures", "run this from there"],
    );
    for command in [format!("review {id} --approve"), format!("rm {} -y --force", &id[..id.len() - 3])] {
        assert_has(&w.exits(0, &format!("git dabs {command}")).stderr, &["home/fixtures"]);
    }
}

#[test]
fn force_and_approve_take_no_prefix_of_a_name() {
    let w = World::new();
    w.ok("for name in fix fix-login; do git dabs up --name $name -- touch new; done; git dabs rm fix -y --force");
    for command in ["rm fix -y --force", "rm fix -y --force --multiple", "review fix-l --approve"] {
        assert_has(&w.refused(&format!("git dabs {command}")), &["a whole name: fix-login"]);
    }
    assert_eq!(
        w.ok("git dabs review fix --approve; field fix-login reviewed; state fix-l"),
        "false\nhas work"
    );
}
