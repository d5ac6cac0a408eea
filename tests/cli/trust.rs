//! A project's file reaches the host only as far as the user has approved.

use crate::world::tmux::Tmux;
use crate::world::{World, assert_has};

fn edit(w: &World, fields: &str) {
    w.write("dabs.yaml", format!("recipes:\n  r: {{image: shell, command: [echo, booted], {fields}}}\n"));
}

#[test]
fn each_kind_of_grant_is_asked_for() {
    for (fields, asked) in [
        ("sources: [{mount: ., path: /w, ro: true}]", "myproj (mount)"),
        ("sources: [{copy: ., path: /w}]", "myproj (copy)"),
        ("sources: [{mkmount: ~/new, path: /w}]", "new (mkmount)"),
        ("sources: [{worktree: ../other, path: /w}]", "other (worktree)"),
        ("sources: [{mkmount: $NODE_TMP/$LANG, path: /w}]", "use $LANG"),
        ("pass_env: [LANG]", "pass $LANG"),
        ("clipboard: true", "set your clipboard"),
    ] {
        let w = World::new();
        w.ok("git clone -q . ../other");
        edit(&w, fields);
        assert_has(&w.refused("yes | git dabs recipe r -y"), &[asked, "git dabs trust"]);
        assert_eq!(
            w.ok("git dabs check --json | jq -r '.[] | .severity, .code'; test ! -e ~/new"),
            "hint\nuntrusted"
        );
        w.assert_nothing_left();
        assert_has(&w.ok("git dabs trust"), &[asked]);
        assert_eq!(w.ok("git dabs up r; git dabs check --json"), "booted\n[]");
        w.refused("git dabs trust --revoke; git dabs up r");
    }
}

#[test]
fn a_worktree_the_spaces_and_global_recipes_are_free() {
    let w = World::new();
    edit(&w, "env: {A: b}, sources: [{worktree: ., path: /w}, {mkmount: $PROJECT_VOLUME/x, path: /x}]");
    w.write(
        "../.dabs/recipes.yaml",
        "recipes:\n  g: {image: shell, pass_env: [LANG], sources: [{mount: ., path: /w}]}",
    );
    assert_eq!(w.ok("git dabs up r; git dabs up g -- cat /w/a"), "booted\none");
}

#[test]
fn only_an_edit_that_adds_a_grant_asks_again() {
    let w = World::new();
    w.ok("mkdir data ../private");
    w.recipe("sources: [{mount: data, path: /d, ro: true}, {mount: ., path: /w}]");
    edit(
        &w,
        "env: {A: b}, sources: [{mount: ./data/, path: /other, ro: true}, {mount: ., path: /w, ro: true}]",
    );
    w.ok("git dabs up r");
    w.refused("rmdir data; ln -s ../private data; git dabs up r");
    edit(&w, "sources: [{mount: data, path: /d}]");
    w.refused("rm data; mkdir data; git dabs up r");
}

#[test]
fn trust_approves_exactly_what_is_asked_now_and_by_whom() {
    let w = World::new();
    w.recipe("pass_env: [KEY]");
    w.refused("sed -i 's/ r:/ other:/' dabs.yaml; git dabs up other");
    w.recipe("pass_env: [LANG]");
    edit(&w, "pass_env: [KEY]");
    w.refused("git dabs up r");
}

#[test]
fn wider_egress_is_a_grant() {
    let w = World::new();
    for _ in 0..2 {
        edit(&w, "egress: none");
        w.ok("git dabs up r");
        edit(&w, "");
        assert_has(&w.refused("git dabs up r"), &["widen its egress to open"]);
        w.ok("git dabs trust; git dabs up r");
    }
    let w = World::new();
    w.write("../.dabs/recipes.yaml", "recipes:\n  r: {image: shell, egress: none}");
    edit(&w, "");
    w.refused("git dabs up r");
    w.ok("git dabs trust; git dabs up r; git dabs up r");
}

#[test]
fn a_terminal_is_asked_once() {
    let w = World::new();
    edit(&w, "pass_env: [LANG]");
    let t = Tmux::open(&w);
    t.enter("git dabs up r");
    t.expect_prompt("Trust it? [y/N]");
    t.press("y");
    t.expect("booted");
    assert_eq!(w.ok("git dabs up r"), "booted");
}

#[test]
fn another_files_recipe_of_the_same_name_lends_no_egress() {
    let w = World::new();
    w.recipe("egress: none, pass_env: [TOKEN]");
    w.write("sub/dabs.yaml", "recipes: {r: {image: shell}}");
    w.ok("(cd sub; git dabs trust); sed -i s/none/open/ dabs.yaml");
    assert_has(&w.refused("git dabs up r -- true"), &["widen its egress to open"]);
}

#[test]
fn a_space_path_that_overlaps_one_of_the_users_recipes_is_a_grant() {
    let w = World::new();
    w.write(
        "../.dabs/recipes.yaml",
        "recipes: {g: {image: shell, sources: [{mkmount: $PARENT_HELD/own/$LANG, path: /o}]}}",
    );
    for origin in [
        "$PROJECT_VOLUME/claude",
        "$PROJECT_VOLUME",
        "$PROJECT_VOLUME/./codex/sessions",
        "$PROJECT_VOLUME/opencode",
        "$PARENT_VOLUME/claude",
        "$PROJECT_HELD/own/x",
    ] {
        edit(&w, &format!("egress: none, sources: [{{mkmount: {origin}, path: /x}}]"));
        assert_has(&w.refused("git dabs up r"), &["where the recipe `", "git dabs trust"]);
        assert_eq!(w.ok("git dabs trust >&2; git dabs up r"), "booted");
    }
    for sources in [
        "{mkmount: $PROJECT_VOLUME/claudette, path: /x}",
        "{mkmount: $NODE_VOLUME/claude, path: /x}",
        "{worktree: ., path: /work}, {mkmount: $PARENT_VOLUME/claude, path: /x}",
    ] {
        edit(&w, &format!("egress: none, sources: [{sources}]"));
        assert_eq!(w.ok("git dabs up r"), "booted");
    }
}

#[test]
fn a_limit_on_egress_cannot_be_lost_by_a_rename_or_a_deletion() {
    let shut = "{image: shell, egress: none}";
    for (before, after, boot) in [
        (
            format!("recipes: {{r: {shut}}}"),
            Some("recipes: {renamed: {image: shell}}".to_owned()),
            ["r", "renamed"],
        ),
        (format!("recipes: {{sh: {shut}}}"), Some("recipes: {}".to_owned()), ["sh", "sh"]),
        (format!("recipes: {{wtbox: {shut}}}"), None, ["", ""]),
        (
            format!("{{default: r, recipes: {{r: {shut}}}}}"),
            Some(format!("recipes: {{r: {shut}}}")),
            ["", ""],
        ),
        (
            format!("{{default: r, recipes: {{r: {shut}}}}}"),
            Some(format!("{{default: s, recipes: {{r: {shut}, s: {{image: shell}}}}}}")),
            ["", ""],
        ),
    ] {
        let w = World::new();
        w.write("dabs.yaml", &before);
        w.ok(&format!("git dabs up {} -- true; rm dabs.yaml", boot[0]));
        after.iter().for_each(|text| w.write("dabs.yaml", text));
        let boot = format!("git dabs up {} -- true", boot[1]);
        assert_has(&w.refused(&boot), &["widen its egress to open"]);
        assert_has(&w.ok(&format!("git dabs trust; {boot}; {boot}")), &["widen its egress to open"]);
    }
}

#[test]
fn a_projects_default_cannot_widen_the_users() {
    let w = World::new();
    w.write("../.dabs/recipes.yaml", "{default: g, recipes: {g: {image: shell, egress: none}}}");
    for file in ["{default: r, recipes: {r: {image: shell}}}", "default: sh"] {
        w.write("dabs.yaml", file);
        assert_has(&w.refused("git dabs up -- true"), &["widen its egress to open"]);
        w.ok("git dabs trust; git dabs up -- true");
    }
}

#[test]
fn a_default_that_was_a_bundled_recipe_is_a_limit_too() {
    let w = World::new();
    w.ok("echo 'default: codex' >dabs.yaml; git dabs up -- true; echo '{default: r, recipes: {r: {image: shell}}}' >dabs.yaml");
    assert_has(&w.refused("git dabs up -- true"), &["widen its egress to open"]);
}

#[test]
fn a_deleted_recipe_is_forgotten_once_the_file_is_trusted() {
    let w = World::new();
    w.recipe("egress: none");
    w.ok("echo 'recipes: {a: {image: shell}}' >dabs.yaml; git dabs trust
          echo 'recipes: {a: {image: shell}, b: {image: shell}}' >dabs.yaml; git dabs up b -- true");
}

#[test]
fn a_projects_check_does_not_get_an_agents_login_unasked() {
    let w = World::new();
    w.ok("git dabs up claude -- touch /agent/login; agent w 'commit b'
          commit dabs.yaml 'reconcile: {recipe: claude, check: test -e /agent/login}'");
    assert_has(&w.refused("git dabs reconcile -y"), &["run this project's check", "git dabs trust"]);
    assert_eq!(w.ok("git dabs up claude -- true; git dabs trust >&2; outcomes -y w"), "w landed");
}
