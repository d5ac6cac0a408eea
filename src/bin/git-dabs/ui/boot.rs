//! What a boot says before and after its command.

use std::time::{Duration, Instant};

use dabs::ops::{Context, Seen, Up};
use dabs::store::{Kind, Node};
use dabs::text::count;
use dabs::worktree::State;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{done, hint, note, path, warn};

pub fn announce(up: &Up) {
    for node in &up.made {
        let (handle, folder) = (node.handle(), path(&node.path()));
        match &node.kind {
            Kind::Worktree(record) => done(format!(
                "worktree {handle} on {}, cut from {}: {folder}",
                record.branch,
                record.base_name()
            )),
            Kind::Workdir(record) => {
                done(format!("workdir {handle}, a copy of {}: {folder}", path(&record.origin)))
            }
            _ => {}
        }
    }
    if up.included > 0 {
        done(format!("{} copied in, as .worktreeinclude asks", count(up.included, "ignored file")));
    }
    if up.left_behind > 0 {
        warn(format!(
            "your uncommitted edits stay behind ({}): a worktree starts from a commit",
            count(up.left_behind, "file")
        ));
    }
}

/// Says what the node now holds, if it is still there, and what to run next.
pub fn sum_up(cx: &Context, node: &Node) {
    let Some(node) = cx.store.node(&node.id) else { return };
    let (seen, handle) = (Seen::of(&cx.store, &node), node.handle());
    match seen.work() {
        Some(work) if work.state() == State::NoDiff => {
            note(format!("{handle} is no-diff"));
            hint(format!(
                "`git dabs up --worktree {handle}` goes on there, and `git dabs rm {handle}` removes it"
            ));
        }
        Some(work) => {
            note(format!("{handle}: {} ({})", work.state(), work.evidence()));
            hint(format!(
                "`git dabs review {handle}` shows it, and `git dabs up --worktree {handle}` goes on there"
            ));
        }
        _ if seen.spaces.held || seen.spaces.volume => {
            note(format!("{handle} keeps its files: {}", path(&node.path())));
            hint(format!("`git dabs rm {handle}` removes it"));
        }
        _ => {}
    }
}

/// Shows up on a terminal once a copy has proved slow.
pub struct CopyProgress {
    bar: ProgressBar,
    started: Instant,
}

impl CopyProgress {
    pub fn new() -> Self {
        Self { bar: ProgressBar::hidden(), started: Instant::now() }
    }

    pub fn add(&self, bytes: u64) {
        if self.bar.message().is_empty() && self.started.elapsed() > Duration::from_millis(500) {
            let style = ProgressStyle::with_template("{spinner} {msg} {bytes}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            self.bar.set_style(style);
            self.bar.set_message("copying");
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
            self.bar.enable_steady_tick(Duration::from_millis(100));
        }
        self.bar.inc(bytes);
    }
}

impl Drop for CopyProgress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
