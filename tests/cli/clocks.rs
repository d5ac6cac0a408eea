//! No verdict rests on the order of two clock times.

use crate::world::{World, assert_has};

/// `at_time OFFSET ARGUMENT…` runs git-dabs with its clock off by so much.
const AT_TIME: &str = r#"at_time() { offset=$1; shift; NO_FAKE_STAT=1 faketime -f "$offset" git-dabs "$@"; }
    rescue() { git dabs up wt --name $2; at $2 'touch new'; at_time $1 rm $2 -y --force; }
    entries() { git dabs undo --list | awk 'NR > 1 { print $NF }' | xargs; }
"#;

#[test]
fn a_new_file_in_a_subfolder_is_seen_whatever_the_times_say() {
    let w = World::new();
    w.ok("commit folder/old; git dabs up wt --name w
          inside w 'echo new >folder/new; touch -d 2001-01-01 folder/new folder'
          find ~/.dabs/nodes .git/worktrees -maxdepth 2 -type f -exec touch -d '+1 year' {} +");
    assert_eq!(w.ok("git dabs rm --clean-worktrees; state w; field w files"), "has work\n1");
    assert_eq!(w.ok("git dabs rm w -y --force; git dabs undo -y; at w 'cat folder/new'"), "new");
}

#[test]
fn undo_takes_the_latest_command_after_the_clock_has_stepped_back() {
    let w = World::new();
    let script =
        "rescue +0 first; rescue -2h second; rescue -400d third; entries; git dabs undo -y; state third";
    assert_eq!(w.ok(&format!("{AT_TIME}{script}")), "third second first\nhas work");
}

#[test]
fn worktrees_keep_their_order_after_the_clock_has_stepped_back() {
    let w = World::new();
    let script = "git dabs up wt --name first; at_time -2h up wt --name second; git dabs status --json | jq -r '.[].name'";
    assert_eq!(w.ok(&format!("{AT_TIME}{script}")), "first\nsecond");
}

#[test]
fn entries_expire_after_thirty_days_but_for_the_newest() {
    let w = World::new();
    let run = |script: &str| w.ok(&format!("{AT_TIME}{script}"));
    run("for n in $(seq 11); do rescue +0 w$n; done");
    assert_eq!(run("at_time +29d prune >&2; entries | wc -w"), "11");
    assert_has(&run("at_time +31d prune --dry; entries | wc -w"), &["expired undo entries  1\n11"]);
    // Removals of nothing do not push work out.
    run("for n in $(seq 11); do git dabs up wt --name e$n; at_time +400d rm e$n -y; done");
    assert_eq!(
        run("entries | cut -d ' ' -f 12-; ls ~/.dabs/undo/* | wc -l"),
        "w11 w10 w9 w8 w7 w6 w5 w4 w3 w2\n21"
    );
}
