//! A helper box: one script, run with no network on files that a box has written.

use std::io::{Read, Seek};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, bail};
use rustix::process::{Pid, PidfdFlags};

use super::bwrap::Bwrap;
use super::{Mount, spawn, system_folders};
use crate::store::files;

/// The files may be rigged to make the script hang.
const PATIENCE: Duration = Duration::from_secs(300);

/// Runs a shell `script` that sees the host's programs and `mounts`, and nothing else.
pub fn run(script: &str, arguments: &[&str], mounts: &[Mount], stdin: Stdio, stdout: Stdio) -> Result<()> {
    let mut invocation = Bwrap::find()?.isolate(&[&system_folders(), mounts].concat())?;
    invocation.options(["--die-with-parent", "--setenv", "PATH", "/usr/local/bin:/usr/bin:/bin"]);
    let mut complaints = files::in_memory(b"")?;
    let argv = [&["/bin/sh", "-c", script, "helper"], arguments].concat();
    let mut child = invocation.spawn(&argv, [stdin, stdout, complaints.try_clone()?.into()])?;

    let pidfd = rustix::process::pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
    if spawn::readable([pidfd.as_fd()], Some(PATIENCE))? == [false] {
        child.kill()?;
    }
    let status = child.wait()?;
    if !status.success() {
        let mut said = Vec::new();
        complaints.rewind()?;
        complaints.take(2000).read_to_end(&mut said)?;
        let said = String::from_utf8_lossy(&said);
        bail!(said.lines().next().map_or_else(|| status.to_string(), str::to_owned));
    }
    Ok(())
}
