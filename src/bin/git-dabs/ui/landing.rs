//! A reconcile's plan and outcome.

use dabs::ops::reconcile::{Item, Outcome, Plan, Reporter};
use dabs::store::Node;
use dabs::text::{some_of, visible};
use serde_json::{Value, json};

use super::table::{Cell, Table};
use super::{BAD, DIM, GOOD, WARNING, hint, note, warn};

pub fn json(plan: &Plan) -> Value {
    let one = |item: &Item| {
        json!({
            "id": item.node.id,
            "name": item.node.name,
            "base": item.base,
            "outcome": item.outcome,
            "paths": item.paths.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "with": item.with.iter().map(|node| &node.id).collect::<Vec<_>>(),
            "reason": item.why,
            "log": item.log.as_ref().map(|log| log.to_string_lossy()),
            "removed": item.removed,
        })
    };
    json!({ "worktrees": plan.items().map(one).collect::<Vec<_>>() })
}

/// With `predicted`, nothing has happened yet.
pub fn describe(plan: &Plan, predicted: bool) -> String {
    let mut parts = Vec::new();
    for queue in &plan.queues {
        let (base, strategy) = (queue.base.short_name(), queue.strategy);
        parts.push(visible(&match (queue.moved_to, &queue.check) {
            (Some(tip), _) => format!(
                "{base} moved from {} to {}:",
                queue.base.tip.to_hex_with_len(8),
                tip.to_hex_with_len(8)
            ),
            (None, _) if !predicted => format!("{base} has not moved:"),
            (None, Some(check)) => format!("Onto {base}, by {strategy}, if `{check}` passes:"),
            (None, None) => format!("Onto {base}, by {strategy}:"),
        }));
        parts.push(table(&queue.items, predicted));
    }
    if !plan.others.is_empty() {
        parts.extend(["Passed over:".to_owned(), table(&plan.others, predicted)]);
    }
    parts.join("\n")
}

fn table(items: &[Item], predicted: bool) -> String {
    let mut table = Table::default();
    for item in items {
        let (word, style) = match item.outcome {
            Outcome::Landed => (if predicted { "lands" } else { "landed" }, GOOD),
            Outcome::NoDiff => ("no-diff", DIM),
            Outcome::Running => ("running", DIM),
            Outcome::Unreviewed => ("unreviewed", WARNING),
            Outcome::Conflict => ("conflict", BAD),
            Outcome::CheckFailed => ("check-failed", BAD),
            Outcome::Blocked => ("blocked", BAD),
        };
        let paths = if item.paths.is_empty() { String::new() } else { format!(": {}", some_of(&item.paths)) };
        let riders = format!("with {} of its own base", dabs::text::count(item.riders, "commit"));
        let extras = [
            (item.riders > 0, &*riders),
            (item.has_uncommitted_work(), "with its uncommitted files"),
            (item.removed, "removed"),
        ];
        let extras: Vec<_> =
            extras.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect();
        let detail = item.why.as_ref().map_or(extras.join(", "), |why| format!("{why}{paths}"));
        table.row([item.node.handle().into(), Cell::new(word, style), detail.into()]);
    }
    table.render("  ")
}

/// Names what `--rm` would take for good.
pub fn warn_of_ignored(plan: &Plan) {
    for item in plan.items().filter(|item| item.outcome == Outcome::Landed && !item.ignored.is_empty()) {
        warn(format!(
            "--rm deletes the large ignored files of {} for good: {}",
            item.node.handle(),
            some_of(&item.ignored)
        ));
    }
}

/// Says what is left to do.
pub fn advise(plan: &Plan, predicted: bool) {
    for item in plan.items() {
        let (handle, base) = (item.node.handle(), &item.base);
        if !item.asides.is_empty() {
            warn(format!("not landing, in {handle}: {}", item.asides.join(", ")));
        }
        if !predicted && item.outcome == Outcome::Landed && item.moves_submodule() {
            hint(format!(
                "{handle} has moved a submodule: `git submodule update` checks that out, and it needs its own push"
            ));
        }
        match (item.outcome, &item.log) {
            (Outcome::Unreviewed, _) => hint(format!("`git dabs review {handle}` shows it and asks")),
            (Outcome::Conflict, _) if item.has_markers => {
                hint(format!("take the markers out of {handle} in a box: `git dabs up --worktree {handle}`"));
            }
            (Outcome::Conflict, _) if !predicted || item.with.is_empty() => {
                let merge = format!(
                    "{}git merge {base}",
                    if item.has_uncommitted_work() { "git add -A && git commit -m WIP && " } else { "" }
                );
                hint(format!(
                    "resolve {handle} in a box: `git dabs up --worktree {handle}`, and there `{merge}`"
                ));
                if !item.moves_submodule() {
                    hint(format!("or on the host: `cd \"$(git dabs cd {handle})\" && {merge}`"));
                }
            }
            (_, Some(log)) => hint(format!("the failing output for {handle} is in {}", super::path(log))),
            _ => {}
        }
    }
    if plan.queues.iter().any(|queue| queue.moved_to.is_some()) {
        hint("`git dabs undo` puts it all back");
    }
}

pub const CHECKS: Reporter = Reporter { starting: announce_check, output: super::pass_on };

fn announce_check(base: &str, worktrees: &[&Node]) {
    let names: Vec<_> = worktrees.iter().map(|node| node.handle()).collect();
    note(if names.is_empty() {
        format!("Checking {base} by itself…")
    } else {
        format!("Checking {base} with {}…", some_of(&names))
    });
}
