//! A recipe's `setup`: lines that make a new worktree or copy ready to run.

use std::io;

use anyhow::{Result, bail};

use super::boxes;
use crate::Problem;
use crate::sandbox::{Command, Instance};
use crate::store::{Lock, Node, Store, files};

/// Runs `lines` in the box `node`, unless they have all passed in an earlier box on its place.
/// `starting` hears each line, and `output` what it prints.
pub fn set_up(
    store: &Store,
    node: &Node,
    lines: &[String],
    starting: impl Fn(&str),
    output: impl Fn(&[u8]) -> io::Result<()> + Sync,
) -> Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    // With no worktree or copy under it, a box has nowhere to keep the results.
    let place = boxes::parent(store, node).filter(|parent| parent.place().is_some());
    let folder = &place.as_ref().unwrap_or(node).dir;
    let _lock = Lock::wait(&folder.join("setup.lock"))?;
    let passed = folder.join(format!("setup-{}", &files::digest(lines.join("\0").as_bytes())?[..16]));
    if passed.exists() {
        return Ok(());
    }
    for (number, line) in (1..).zip(lines) {
        starting(line);
        let exit = Instance::of(node).run_aside(&Command::shell(line), &output)?;
        if exit.code() != 0 {
            let problem = Problem::new(format!(
                "setup line {number} failed with exit code {}: {}",
                exit.code(),
                line.trim()
            ));
            bail!(problem.hint("the setup runs again in the next box"));
        }
    }
    files::write(&passed, "")
}
