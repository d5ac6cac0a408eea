//! The user's toolchains in the `shell` image.

use crate::world::{World, assert_has};

/// For each kind: a folder of programs, and a secret beside it. All are under the home folder.
const KINDS: [(&str, &str); 16] = [
    (".rustup/toolchains/stable/bin", ".rustup/downloads/private"),
    (".cargo/bin", ".cargo/credentials.toml"),
    (".cargo/bin", ".cargo/git/db/private/config"),
    (".cargo/bin", ".cargo/registry/src/corp.example-1/crate/lib.rs"),
    (".pyenv/shims", ".pyenv/plugins/x/.git/config"),
    (".pyenv/versions/3.13/bin", ".pyenv/versions/3.13/pip.conf"),
    (".local/share/uv/python/cpython/bin", ".local/share/uv/credentials/credentials.toml"),
    (".nvm/versions/node/v22/bin", ".nvm/versions/node/v22/etc/npmrc"),
    (".local/share/fnm/node-versions/v22/installation/bin", ".local/share/fnm/.npmrc"),
    (".volta/bin", ".volta/hooks.json"),
    (".bun/bin", ".bun/install/global/bunfig.toml"),
    (".local/share/mise/shims", ".local/share/mise/plugins/private/token"),
    (".asdf/shims", ".asdf/plugins/x/.git/config"),
    (".sdkman/candidates/maven/3/bin", ".sdkman/candidates/maven/3/conf/settings.xml"),
    ("go/bin", "go/pkg/mod/cache/vcs/private/config"),
    (".local/bin", ".local/share/keyrings/login"),
];

/// `tool FOLDER NAME` installs a program that prints its own path, and puts it on PATH.
const TOOL: &str = r#"tool() { mkdir -p "$1"; printf '#!/bin/sh\necho "$0"\n' >"$1/$2"; chmod +x "$1/$2"; PATH=$1:$PATH; };"#;

fn has_overlay(w: &World) -> bool {
    w.ok("bwrap --help").contains("--overlay")
}

#[test]
fn each_kind_runs_at_its_path_and_its_secrets_stay_out() {
    let w = World::under("a b");
    let (mut install, mut expected) = (TOOL.to_owned(), String::new());
    for (number, (programs, secret)) in KINDS.iter().enumerate() {
        w.write(&format!("../{secret}"), "hunter2");
        install += &format!("tool ~/{programs} t{number};");
        expected += &format!("{}/{programs}/t{number}\n", w.home.display());
    }
    w.write(
        "../.rustup/settings.toml",
        "default_toolchain = \"stable\"\n[overrides]\n\"/hunter2\" = \"beta\"\n",
    );
    w.write("../.config/mise/config.toml", "[env]\nKEY = 'hunter2'\n[tools]\nnode = '22'\n");
    let id = w.ok(&format!("{install} git dabs up --no-command -e ROOT"));

    assert_eq!(w.exec(&id, "for n in $(seq 0 15); do t$n; done"), expected.trim_end());
    assert_eq!(w.exec(&id, r#"grep -rl hunter2 "$ROOT" ~ || true"#), "");
    let settings = w.exec(&id, r#"cat "$RUSTUP_HOME/settings.toml" ~/.config/mise/config.toml"#);
    assert_eq!(settings, "default_toolchain = \"stable\"\n[tools]\nnode = '22'");
    assert_has(&w.ok(&format!("git dabs info {id}")), &["toolchains", "rustup: ", "sdkman: "]);
}

#[test]
fn writes_never_reach_a_toolchain_or_its_cache() {
    let w = World::new();
    w.write("../.cargo/registry/src/index.crates.io-1/crate/lib.rs", "cached");
    let id = w.ok(&format!("{TOOL} tool ~/.cargo/bin t; git dabs up --no-command"));
    let before = w.ok("find ~/.cargo -type f -exec cksum {} +");
    let seen = w.exec(
        &id,
        "cd $CARGO_HOME; crate=registry/src/index.crates.io-1/crate; cat $crate/lib.rs || true
         mkdir -p $crate; echo changed >$crate/lib.rs; rm bin/t || true",
    );
    assert_eq!(seen, if has_overlay(&w) { "cached" } else { "" });
    assert_eq!(w.ok("find ~/.cargo -type f -exec cksum {} +"), before);
}

#[test]
fn gos_cache_stays_out_once_it_may_be_private() {
    let w = World::new();
    w.write("../go/pkg/mod/corp.example/x/x.go", "source");
    let look = format!("{TOOL} tool ~/go/bin t; git dabs up -- sh -c 'cat $GOPATH/pkg/mod/*/x/x.go || true'");
    assert_eq!(w.ok(&look), if has_overlay(&w) { "source" } else { "" });
    w.write("../.config/go/env", "GOPRIVATE=corp.example\n");
    assert_eq!(w.ok(&look), "");
}

#[test]
fn a_moved_toolchain_and_a_symlinked_home_work() {
    let w = World::new();
    let script = format!(
        r#"{TOOL} ln -s home ../../link; HOME=$ROOT/link; tool ~/.local/bin a; export CARGO_HOME=$ROOT/cargo; tool $CARGO_HOME/bin b
           git dabs up -- sh -c "~/../$HOME/.local/bin/a; a; b" | sed "s|.*$ROOT||""#
    );
    assert_eq!(w.ok(&script), "/link/.local/bin/a\n/home/.local/bin/a\n/cargo/bin/b");
}

#[test]
fn installations_in_opt_and_usr_local_are_carried_without_their_secrets() {
    let w = World::new();
    w.write(
        "../script",
        format!(
            r#"{TOOL} mount -t tmpfs none /opt; mount -t tmpfs none /usr/local
               tool /opt/kit/bin kit; mkdir -p /opt/kit/lib /opt/other; echo data >/opt/kit/lib/data
               export CARGO_HOME=/usr/local/cargo; tool $CARGO_HOME/bin crate
               for secret in /opt/kit/credentials /opt/other/x $CARGO_HOME/credentials.toml; do echo hunter2 >$secret; done
               git dabs up --egress none -- sh -c 'kit; crate; cat /opt/kit/lib/data; ! grep -rl hunter2 /opt /usr/local /run/dabs/loca[l]'"#
        ),
    );
    assert_eq!(w.ok("unshare -rm sh -e ~/script"), "/opt/kit/bin/kit\n/usr/local/cargo/bin/crate\ndata");
}

#[test]
fn a_compiled_program_installs_into_usr_local_for_one_box() {
    let w = World::new();
    w.write("hi.c", "#include <stdio.h>\nint main(void) { puts(\"hi\"); }\n");
    let name = format!("dabs-test-{}", std::process::id());
    assert_eq!(w.ok(&format!("git dabs up sh -- sh -c 'cc hi.c -o /usr/local/bin/{name} && {name}'")), "hi");
    w.exits(127, &format!("test ! -e /usr/local/bin/{name}; git dabs up sh -- {name}"));
}

#[test]
fn the_hint_for_a_missing_command_works_when_pasted() {
    let w = World::new();
    let said = w.exits(127, &format!("{TOOL} tool ~/tools mine; git dabs up -- mine")).stderr;
    let source =
        said.lines().find(|line| line.contains("the host has it")).unwrap().split('`').nth(1).unwrap();
    w.recipe(&format!("sources: [{source}]"));
    assert_eq!(w.ok("git dabs up r -- mine"), "/usr/local/bin/mine");
}
