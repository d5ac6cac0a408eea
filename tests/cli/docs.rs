//! The examples in the manual really run.
//!
//! A `yaml` block becomes the project's `dabs.yaml`. In a `console` block, each `$` line must print
//! the lines under it, with `_` for the digits of an id.

use crate::world::{World, blank_ids};

fn follow(page: &str) {
    let w = World::new();
    let mut commands = 0;
    for (language, block) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        match language {
            "yaml" => {
                w.write("dabs.yaml", block);
                w.ok("git add dabs.yaml; git commit -qm recipes");
            }
            "console" => {
                for step in format!("\n{block}").split("\n$ ").skip(1) {
                    let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
                    let printed = w
                        .run(&format!("set +e; exec 2>&1; {command}"))
                        .stdout
                        .replace(w.home.to_str().unwrap(), "/home/me");
                    assert_eq!(blank_ids(&printed), expected.trim_end(), "{command}");
                    commands += 1;
                }
            }
            _ => {}
        }
    }
    assert!(commands > 0);
}

#[test]
fn accidents() {
    follow(include_str!("../../docs/accidents.md"));
}

#[test]
fn recipes() {
    follow(include_str!("../../docs/recipes.md"));
}

#[test]
fn spaces() {
    follow(include_str!("../../docs/spaces.md"));
}

#[test]
fn boxes() {
    follow(include_str!("../../docs/boxes.md"));
}

#[test]
fn worktrees() {
    follow(include_str!("../../docs/worktrees.md"));
}

#[test]
fn reconcile() {
    follow(include_str!("../../docs/reconcile.md"));
}

#[test]
fn agents() {
    follow(include_str!("../../docs/agents.md"));
}

#[test]
fn network() {
    follow(include_str!("../../docs/network.md"));
}

#[test]
fn guard() {
    follow(include_str!("../../docs/guard.md"));
}
