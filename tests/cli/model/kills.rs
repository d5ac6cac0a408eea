//! Killing a command, or a git that it has started, part of the way through.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

/// How often a kill has come before the command's end.
pub static STRIKES: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Victims {
    Dabs,
    Git,
    Both,
}

impl Victims {
    /// Runs `command`, and strikes once it has been seen to start more than `starts` gits. Returns
    /// whether it succeeded all the same.
    pub fn kill_during(self, mut command: Command, starts: usize) -> bool {
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut seen = BTreeSet::new();
        while child.try_wait().unwrap().is_none() {
            let gits = gits_of(child.id());
            seen.extend(gits.iter().copied());
            if seen.len() > starts {
                // A descriptor cannot come to mean another process, as an id can once that has ended.
                let handles = gits
                    .iter()
                    .filter_map(|id| Some((id, pidfd_open(Pid::from_raw(*id)?, PidfdFlags::empty()).ok()?)));
                let handles: Vec<_> = handles.filter(|(id, _)| gits_of(child.id()).contains(id)).collect();
                if self != Self::Git {
                    child.kill().unwrap();
                }
                for (_, handle) in handles.iter().filter(|_| self != Self::Dabs) {
                    let _ = pidfd_send_signal(handle, Signal::KILL);
                }
                STRIKES.fetch_add(1, Ordering::Relaxed);
                break;
            }
            std::thread::sleep(Duration::from_micros(400));
        }
        child.wait().unwrap().success()
    }
}

/// The gits among the children of the process `parent`.
fn gits_of(parent: u32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: Vec<_> =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let is_git = |id: &i32| fs::read(format!("/proc/{id}/comm")).is_ok_and(|name| name == b"git\n");
    lists
        .iter()
        .flat_map(|list| list.split_whitespace())
        .filter_map(|id| id.parse().ok())
        .filter(is_git)
        .collect()
}
