//! What `rm` says before it acts.

use dabs::Problem;
use dabs::ops::{Condition, Doomed, Removal};
use dabs::text::{some_of, visible};
use dabs::worktree::IGNORED_LIMITS;

use super::{nodes, table};

pub fn preview(plan: &Removal) -> String {
    let seen: Vec<_> = plan.nodes.iter().map(|doomed| &doomed.seen).collect();
    let tops = seen.iter().filter(|child| !seen.iter().any(|parent| child.node.stands_on(&parent.node)));
    let tops: Vec<_> = tops.map(|seen| seen.node.handle()).collect();
    let mut lines = vec![format!("Removing {} reaps {} node(s):", some_of(&tops), seen.len())];
    lines.push(nodes::tree(&seen, false).render("  "));

    let mut tally = |sign: &str, fate: &str, applies: fn(&Doomed) -> bool| {
        if let count @ 1.. = plan.nodes.iter().filter(|doomed| applies(doomed)).count() {
            lines.push(format!("{sign}{count} node(s) hold {fate}"));
        }
    };
    tally("⚠ ", "a held space — deleted on proceed", |doomed| doomed.seen.spaces.held);
    tally("⚠ ", "volume data — deleted on proceed", |doomed| {
        doomed.seen.spaces.volume && !doomed.keeps_volume
    });
    tally("", "volume data — kept (pass --volume to delete)", |doomed| doomed.keeps_volume);
    tally("", "tmp scratch — always cleared", |doomed| doomed.seen.spaces.tmp);

    for doomed in plan.nodes.iter().filter(|doomed| !doomed.keeps_checkout()) {
        lines.extend(doomed.loses_work().then(|| visible(&format!("⚠ {}", loss(doomed)))));
        if let Some(work) = doomed.seen.work().filter(|work| !work.files.scan.ignored.is_empty()) {
            lines.push(visible(&format!(
                "{} has ignored files: {}",
                doomed.seen.node.handle(),
                some_of(&work.files.scan.ignored)
            )));
        }
        lines.extend(lost_files(doomed).map(|line| visible(&format!("⚠ {line}"))));
    }
    if plan.nodes.iter().any(|doomed| lost_files(doomed).is_some()) {
        lines.push(format!("  it keeps {IGNORED_LIMITS}"));
    }
    table::frame(&lines.join("\n"))
}

/// Names the ignored files that are too large for the rescue, if there are any.
pub fn lost_files(doomed: &Doomed) -> Option<String> {
    (!doomed.lost_files.is_empty() && !doomed.keeps_checkout()).then(|| {
        format!("too large for `undo`, in {}: {}", doomed.seen.node.handle(), some_of(&doomed.lost_files))
    })
}

/// The answer to a plan that would discard work.
pub fn refusal(plan: &Removal, also_yes: bool) -> Problem {
    let losses: Vec<_> = plan.nodes.iter().filter(|doomed| doomed.loses_work()).map(loss).collect();
    let flags = if also_yes { "--force -y" } else { "--force" };
    Problem::new(format!("nothing was removed: {}", losses.join("; ")))
        .hint(format!("pass `{flags}` to discard that"))
}

fn loss(doomed: &Doomed) -> String {
    let evidence = match &doomed.seen.condition {
        Condition::Worktree(work) => work.evidence(),
        Condition::Unreadable(why) => why.clone(),
        Condition::Plain | Condition::Live | Condition::Gone => String::new(),
    };
    format!(
        "{}: {} ({evidence})",
        doomed.seen.node.handle(),
        doomed.seen.condition.word().unwrap_or_default()
    )
}
