//! Diagnostics, and the server's manners.

use serde_json::json;

use super::client::{Client, each, range, uri};
use crate::world::World;

const BROKEN: &str = "recipes:\r\n  é😀: {imag: shell, sources: [{mount: data, path: /d}]}\r\n";

#[test]
fn diagnostics_are_those_of_check_in_either_encoding() {
    let w = World::under("a b%é");
    w.write("dabs.yaml", BROKEN);
    let codes = w.ok("git dabs check --json | jq -r '.[].code' | xargs");
    for (encodings, text, at) in
        [(["utf-16"], BROKEN.to_owned(), "1:8-12"), (["utf-8"], format!("\u{feff}{BROKEN}"), "1:11-15")]
    {
        let found = Client::with(&w, json!({ "general": { "positionEncodings": encodings } })).open(&text);
        assert_eq!((each(&found, "/code"), &*range(&found[0]["range"])), (codes.clone(), at));
    }
    assert_eq!(codes, "unknown-key missing-origin untrusted");
    assert!(!w.store.exists());
}

#[test]
fn diagnostics_follow_the_host_and_clear_on_close() {
    let w = World::new();
    let mut client = Client::start(&w);
    w.write("dabs.yaml", BROKEN.replace("imag", "image"));
    client.open(&BROKEN.replace("imag", "image"));
    w.ok("mkdir data; git dabs trust");
    client.next(|message| message["params"]["diagnostics"] == json!([]) && message["params"]["version"] == 1);
    client.open(BROKEN);
    client.notify("textDocument/didClose", json!({ "textDocument": { "uri": client.uri } }));
    assert_eq!(
        client.next(|message| message["params"]["version"].is_null())["params"]["diagnostics"],
        json!([])
    );
}

#[test]
fn what_the_host_cannot_do_is_a_warning() {
    let w = World::new();
    w.write("dabs.yaml", "recipes: {r: {image: shell}}");
    let without = r#"mkdir ~/bin; ln -s "$(command -v bwrap)" ~/bin; dabs=$(command -v git-dabs); PATH=~/bin $dabs check --json"#;
    assert_eq!(w.ok(&format!("{without} | jq -r '.[] | .severity, .code'")), "warning\nhost-cannot");
}

#[test]
fn a_burst_of_edits_ends_with_the_last_versions_diagnostics() {
    let w = World::new();
    let mut client = Client::start(&w);
    client.open("{😀: 1}");
    let at = json!({ "line": 0, "character": 3 });
    for version in 2..=201 {
        let changes = json!([{ "range": { "start": at, "end": at }, "text": "x" }]);
        let document = json!({ "uri": client.uri, "version": version });
        client
            .notify("textDocument/didChange", json!({ "textDocument": document, "contentChanges": changes }));
    }
    let last = client.next(|message| message["params"]["version"] == 201);
    assert_eq!(range(&last["params"]["diagnostics"][0]["range"]), "0:1-203");
}

#[test]
fn untitled_global_and_other_projects_files_are_each_judged_where_they_are() {
    let w = World::new();
    w.ok("mkdir data ../other");
    let mut client = Client::start(&w);
    let text = "recipes: {r: {image: shell, sources: [{mount: data, path: /d}]}}";
    for (place, codes) in [
        ("untitled:Untitled-1".to_owned(), "untrusted"),
        (uri(&w.home.join("other/dabs.yaml")), "missing-origin untrusted"),
        (uri(&w.store.join("recipes.yaml")), "missing-origin"),
    ] {
        client.uri = place;
        assert_eq!(each(&client.open(text), "/code"), codes);
    }
}

#[test]
fn bad_messages_and_huge_files_get_errors_and_the_server_lives_on() {
    let w = World::new();
    let mut client = Client::start(&w);
    for (body, code) in
        [("{oops".to_owned(), -32700), ("[]".to_owned(), -32600), (" ".repeat(17 << 20), -32600)]
    {
        client.send(&body);
        assert_eq!(client.next(|message| message.get("error").is_some())["error"]["code"], code);
    }
    assert_eq!(each(&client.open(&"#\n".repeat(600_000)), "/code"), "limit");
    client.request("shutdown", json!(null));
    client.notify("exit", json!(null));
    let _input_stays_open = client.server.stdin.take();
    assert!(client.server.wait().unwrap().success());
}
