//! `check`: every problem in a recipe file, each at its exact place.

use crate::world::{World, assert_has};

/// Each diagnostic but the hints, as `code «marked text» fix`.
fn problems(w: &World, yaml: impl AsRef<[u8]>) -> Vec<String> {
    w.write("dabs.yaml", &yaml);
    let outcome = w.run("git dabs check --json");
    let found: Vec<serde_json::Value> = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    assert_eq!(outcome.code, i32::from(found.iter().any(|problem| problem["severity"] == "error")));
    assert_eq!(w.run("git dabs check").code, outcome.code);
    let text = String::from_utf8_lossy(yaml.as_ref());
    let describe = |problem: &serde_json::Value| {
        let [line, from, to] =
            ["line", "column", "end_column"].map(|key| problem[key].as_u64().unwrap() as usize - 1);
        let marked: String = text.lines().nth(line).unwrap_or_default().chars().take(to).skip(from).collect();
        format!(
            "{} «{marked}» {}",
            problem["code"].as_str().unwrap(),
            problem["fix"].as_str().unwrap_or_default()
        )
        .trim()
        .to_owned()
    };
    found.iter().filter(|problem| problem["severity"] != "hint").map(describe).collect()
}

#[test]
fn mistakes_in_a_source() {
    let w = World::new();
    for (sources, expected) in [
        ("{path: /w}", "source-kind «{path: /w}»"),
        ("{mount: ., copy: ., path: /w}", "source-kind «copy»"),
        ("{mont: ., path: /w}", "unknown-key «mont» mount"),
        ("{Mount: ., path: /w}", "unknown-key «Mount» mount"),
        ("./data:/data", "wrong-type «./data:/data»"),
        ("{mount: .}", "missing-key «mount»"),
        ("{mount: ., path: work}", "bad-box-path «work» /work"),
        ("{mount: ., path: ~/x}", "bad-box-path «~/x» /root/x"),
        ("{mount: ., path: /a/../b}", "bad-box-path «/a/../b»"),
        ("{mount: ., path: /}", "bad-box-path «/»"),
        ("{mount: ., path: /run/dabs/git}", "bad-box-path «/run/dabs/git»"),
        ("{mount: ., path: /w}, {mount: ., path: /w/}", "repeated-box-path «/w/»"),
        ("{mount: ., path: '/é😀/$NODE_TMP/x'}", "misplaced-variable «$NODE_TMP»"),
        ("{mount: ., path: /$HOME}", "misplaced-variable «$HOME»"),
        ("{mkmount: $NODE_VOLUM/x, path: /w}", "unknown-variable «$NODE_VOLUM» $NODE_VOLUME"),
        ("{mkmount: \"${NODE_ROOT}/x\", path: /w}", "unset-variable «${NODE_ROOT}»"),
        ("{mkmount: x/$NODE_TMP, path: /w}", "misplaced-variable «$NODE_TMP»"),
        ("{mkmount: $NODE_TMP/a/../.., path: /w}", "escapes-space «$NODE_TMP/a/../..»"),
        ("{mount: nothing, path: /w}", "missing-origin «nothing» mkmount"),
        ("{copy: nothing, path: /w}", "missing-origin «nothing»"),
        ("{mount: ~, path: /w}", "unsafe-origin «~»"),
        ("{mkmount: ~/.dabs/nodes, path: /w}", "unsafe-origin «~/.dabs/nodes»"),
        ("{mount: ., path: /w, at: $NODE_HELD/x}", "at-on-mount «at»"),
        ("{worktree: ., path: /w, at: $NODE_TMP/x}", "worktree-in-tmp «$NODE_TMP/x»"),
        ("{worktree: ., path: /w, at: $NODE_HELD/..}", "escapes-space «$NODE_HELD/..»"),
        ("{worktree: ., path: /w, at: $PARENT_HELD/x}", "escapes-space «$PARENT_HELD/x»"),
        ("{worktree: /usr, path: /w}", "not-a-repository «/usr»"),
        ("{worktree: ., path: /w}, {copy: ., path: /c}", "several-places «copy»"),
        ("{copy: ., path: /w, at: $NODE_TMP}", "copy-in-tmp «$NODE_TMP»"),
        ("{mount: ., path: /w, ro: maybe}", "wrong-type «maybe»"),
        ("{mkmount: $NODE_TMP, path: /w/new}, {mount: ., path: /w, ro: true}", "mount-point «/w/new»"),
    ] {
        assert_eq!(
            problems(&w, format!("recipes:\n  r: {{image: shell, sources: [{sources}]}}")),
            [expected]
        );
    }
}

#[test]
fn all_mistakes_are_found_in_one_run() {
    let yaml = "\
default: dve
recipes:
  dev:
    image: shel
    command: sh -c x
    keep: 1
    keep: no
    egress: non
    target: remote
    env: {CACHE: $NODE_VOLUME/x, A: [1]}
    pass_env: [$KEY]
  bare:
    description: nothing
reconcile: {strategy: sqash}
colour: red
";
    let expected = [
        "unknown-recipe «dve» dev",
        "unknown-image «shel» shell",
        "wrong-type «sh -c x» [sh, -c, x]",
        "wrong-type «1»",
        "duplicate-key «keep»",
        "bad-value «non» none",
        "unsupported «target»",
        "unexpanded-variable «$NODE_VOLUME»",
        "wrong-type «[1]»",
        "bad-value «$KEY» KEY",
        "missing-key «bare»",
        "bad-value «sqash» squash",
        "unknown-key «colour»",
    ];
    assert_eq!(problems(&World::new(), yaml), expected);
}

#[test]
fn check_and_boot_show_the_same_drawing() {
    let w = World::new();
    w.write(
        "dabs.yaml",
        "recipes:\n  r:\n    image: shell\n    sources:\n      - mont: .\n        path: /work\n",
    );
    let expected = "\
error[unknown-key]: a source has no key `mont`
 --> dabs.yaml:5:9
  |
5 |       - mont: .
  |         ^^^^
  |
help: write `mount`
  |
5 |       - mount: .
  |           +";
    assert_eq!(w.exits(1, "git dabs check").stdout, expected);
    assert_has(&w.refused("git dabs up r"), &[expected]);
    w.assert_nothing_left();
}

const CLEAN: &str = "recipes:\n  r:\n    image: shell\n    keep: false\n    env:\n      MODE: 0755\n    sources:\n      - worktree: .\n        path: /work\n        ro: true\n";

#[test]
fn a_file_as_people_save_it_reads_like_the_clean_one() {
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(order).collect::<Vec<_>>()
    };
    let texts = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.trim_end().to_owned(),
        format!("# é\n---\n{}...\n", CLEAN.replace('\n', " # note\n")),
        CLEAN.replace("image:", "\"image\":").replace("path:", "'path':"),
        CLEAN.replace("true", "yes").replace("false", "No"),
        CLEAN.replace("true", "True"),
        "{recipes: {r: {image: shell, env: {MODE: 0755}, sources: [{worktree: ., path: /work, ro: true}]}}}"
            .to_owned(),
        format!("x-base: &base {{image: other, workdir: /work}}\n{CLEAN}    <<: *base\n"),
    ];
    let w = World::new();
    for bytes in
        texts.map(String::into_bytes).into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
    {
        assert_eq!(problems(&w, &bytes), [""; 0]);
        assert_eq!(w.ok("git dabs up r --egress none -- sh -c 'test -w a || echo $MODE'"), "0755");
    }
    for empty in ["", "# nothing\n", "---\n", "recipes:\n"] {
        assert_eq!(problems(&w, empty), [""; 0]);
        assert_eq!(w.ok("git dabs recipes --json | jq -r '.[].origin' | uniq"), "bundled");
    }
}

#[test]
fn a_file_that_cannot_be_read_gets_its_cause_named() {
    let w = World::new();
    let bomb: String =
        (1..9).map(|n| format!("x-{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    for (bytes, cause) in [
        (CLEAN.replace("  ", "\t").into_bytes(), "indented with a tab"),
        (CLEAN.replace("    keep", "\tkeep").into_bytes(), "indented with a tab"),
        (CLEAN.replace("  ", "\u{a0}\u{a0}").into_bytes(), "non-breaking"),
        (CLEAN.replace("image: ", "image:\u{a0}").into_bytes(), "non-breaking"),
        (b"# caf\xe9\nrecipes:\n".to_vec(), "not UTF-8"),
        (CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect(), "not UTF-8"),
        (format!("{CLEAN}---\n{CLEAN}").into_bytes(), "second YAML document"),
        (b"recipes: {r: \"\x1b[2J".to_vec(), "error[syntax]"),
        ("#\n".repeat(600_000).into_bytes(), "1 MiB"),
        (format!("x-a: {}", "[".repeat(100_000)).into_bytes(), "64 levels"),
        ("- ".repeat(100_000).into_bytes(), "64 levels"),
        (format!("x-0: &a0 x\n{bomb}").into_bytes(), "100,000 nodes"),
    ] {
        w.write("dabs.yaml", bytes);
        let shown = w.exits(1, "git dabs check").stdout;
        assert_has(&shown, &[cause]);
        assert!(!shown.contains('\x1b'));
        assert_has(&w.refused("git dabs up"), &[cause]);
    }
    assert_has(&w.refused("mv dabs.yaml dabs.yml; git dabs up"), &["named dabs.yml"]);
    assert_has(&w.refused("mkfifo dabs.yaml; git dabs check"), &["not a regular file"]);
}

#[test]
fn the_schema_has_every_field() {
    let keys = "git dabs schema | jq -r '.properties.recipes.additionalProperties.properties.sources.items.properties | keys[]' | xargs";
    assert_eq!(World::new().ok(keys), "at copy mkmount mount path ro worktree");
}
