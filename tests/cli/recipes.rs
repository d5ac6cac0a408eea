//! The registry, the `recipe` verb, and a recipe's plain fields.

use crate::world::{World, assert_has, blank_ids};

fn echo(name: &str, word: &str) -> String {
    format!("  {name}: {{image: shell, egress: none, command: [echo, {word}]}}\n")
}

#[test]
fn later_layers_replace_earlier_ones() {
    let w = World::new();
    w.write(
        "../.dabs/recipes.yaml",
        format!("default: g\nrecipes:\n{}{}{}", echo("g", "g"), echo("sh", "global"), echo("p", "no")),
    );
    w.write("dabs.yaml", format!("recipes:\n{}", echo("p", "project")));
    assert_eq!(w.ok("git dabs up; git dabs up sh; mkdir sub; cd sub; git dabs up p"), "g\nglobal\nproject");
    let origins =
        r#"git dabs recipes --json | jq -r '.[] | select(.name | test("^(g|p|sh|wt)$")) | .origin' | xargs"#;
    assert_eq!(w.ok(origins), "global project global bundled");
    assert_has(&w.ok("git dabs recipes"), &["g (default)", "scratchbox"]);
}

#[test]
fn inside_a_checkout_the_users_file_counts_and_not_the_agents() {
    let w = World::new();
    w.write("dabs.yaml", format!("recipes:\n{}", echo("r", "users")));
    w.ok("git add .; git commit -qm r; git dabs up --name w -- sed -i s/users/agents/ dabs.yaml");
    assert_eq!(w.ok(r#"cd "$(git dabs cd w)"; git dabs up r"#), "users");
}

#[test]
fn a_broken_recipe_does_not_disable_the_others() {
    let w = World::new();
    w.write(
        "dabs.yaml",
        format!("default: nonesuch\nrecipes:\n  bad: {{imag: shell}}\n{}", echo("good", "fine")),
    );
    assert_eq!(w.ok("git dabs up good"), "fine");
    assert_has(&w.refused("git dabs up bad"), &["no key `imag`"]);
    assert_has(&w.refused("git dabs up"), &["no recipe `nonesuch`"]);
    assert_has(&w.refused("git dabs up god"), &["did you mean `good`"]);
}

#[test]
fn fields_of_the_original_are_refused_at_boot() {
    let w = World::new();
    for field in ["target: far", "publish: true", "egress: {http_proxy: [x]}"] {
        w.recipe(field);
        assert_has(&w.refused("git dabs up r -- true"), &["is unsupported"]);
    }
    w.assert_nothing_left();
}

#[test]
fn printed_recipes_read_back_the_same() {
    let w = World::new();
    w.write("dabs.yaml", "x-a: &a {image: shell, keep: no}\nrecipes:\n  r: {<<: *a, env: {A: 0755, B: 1.10, C: yes, D: 7, E: ~, F: $HOME}}");
    let values = "git dabs up r -- sh -c 'echo $A $B $C $D $E $F'";
    assert_eq!(w.ok(values), "0755 1.10 yes 7 ~ $HOME");
    assert_eq!(
        w.ok(&format!("git dabs recipes --print >new; mv new dabs.yaml; git dabs check; {values}")),
        "0755 1.10 yes 7 ~ $HOME"
    );
    assert_eq!(w.ok("git dabs recipes --print wt | grep -c description"), "1");
}

#[test]
fn passed_values_stay_off_command_lines_and_the_disk() {
    let w = World::new();
    w.recipe("env: {PLAIN: plain-4712}, pass_env: [TOKEN, UNSET]");
    let id = w.ok("TOKEN=token-4712 git dabs up r --detach -e MORE=$(echo more)-4712 -- sleep 600");
    assert_eq!(
        w.exec(&id, "echo $PLAIN $TOKEN $MORE ${UNSET-unset}"),
        "plain-4712 token-4712 more-4712 unset"
    );
    w.exits(1, "pgrep -f '(plain|token|more)-471[2]' || grep -rsE '(token|more)-471[2]' ~/.dabs || exit 1");
}

#[test]
fn keep_leaves_the_box_live() {
    let w = World::new();
    w.recipe("keep: true");
    assert_has(
        &w.exits(3, "git dabs up r --name k -- sh -c 'touch /tmp/x; exit 3'").stderr,
        &["k stays live"],
    );
    w.exec("k", "test -e /tmp/x");
}

#[test]
fn boxless_recipes_make_their_places() {
    let w = World::new();
    w.write("dabs.yaml", "recipes:\n  both: {sources: [{worktree: .}, {copy: .}]}");
    w.ok("git dabs trust; git dabs up both; git dabs up scratch --name s; cmp a \"$(git dabs cd s)/a\"");
    assert_eq!(
        w.ok("git dabs ls --json | jq -r '.[].kind' | sort | xargs"),
        "project workdir workdir worktree"
    );
    assert_has(&w.refused("git dabs up wt -- true"), &["boots no box"]);
}

#[test]
fn the_recipe_verb_appends_after_a_confirmation() {
    let w = World::new();
    assert_has(&w.refused("git dabs recipe sh -c 'cat a'"), &["will run: sh -c 'cat a'", "-y"]);
    assert_eq!(w.ok("git dabs recipe sh -y -c 'cat a'"), "one");
    assert_eq!(w.ok("git dabs recipe -y -- -c 'touch here'; ls"), "a\nhere");
    w.write("other/dabs.yaml", format!("recipes:\n{}", echo("only", "from")));
    assert_eq!(w.ok("git dabs recipe -y other/dabs.yaml file; git dabs recipe ./other"), "from file\nfrom");
}

#[test]
fn the_recipe_verb_keeps_a_detached_box() {
    let w = World::new();
    w.recipe("command: [touch, /tmp/ran]");
    assert_eq!(
        blank_ids(&w.ok("git dabs recipe r --detach --name k")),
        "id: r-________\ninstance: shell-____________"
    );
    w.until("git dabs exec k 'test -e /tmp/ran'");
}

#[test]
fn a_detached_box_is_gone_when_its_command_ends() {
    let w = World::new();
    let id = w.ok(r#"git dabs up --name w --detach -- sh -c "$FUNCTIONS test -t 0; until test -e go; do sleep 0.05; done; commit b""#);
    assert_eq!(w.ok(&format!(r#"state {id}; touch "$(git dabs cd w)/go""#)), "live");
    w.until("test $(git dabs ls --json | jq -r '.[2].state') = gone");
    w.until("git cat-file -e dabs/w:b");
}

#[test]
fn a_failed_boot_leaves_nothing() {
    let w = World::new();
    w.recipe("workdir: /nowhere, sources: [{worktree: ., path: /work}]");
    assert_has(&w.refused("git dabs up r --name w"), &["/nowhere"]);
    w.recipe("sources: [{copy: ., path: /work}, {mount: $PARENT_VOLUME/nothing, path: /x}]");
    assert_has(&w.refused("git dabs up r --name w"), &["cannot mount", "nothing"]);
    assert_has(&w.refused("cd ~; git dabs up sh"), &["holds the store"]);
    w.assert_nothing_left();
}
