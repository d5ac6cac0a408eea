//! What a box can see and change of the host.

use crate::world::World;

#[test]
fn a_box_sees_no_files_of_the_users() {
    let w = World::new();
    w.ok(r#"echo secret >~/secret; git dabs up --no-command --name w -e WORLD="$ROOT""#);
    assert_eq!(w.exec("w", r#"ls -d "$WORLD" /etc/shadow /etc/ssh /etc/ssl/private /home /sys || true"#), "");
    assert_eq!(
        w.exec("w", "cut -d: -f1 /etc/passwd; ls /run /var"),
        "root\nnobody\n/run:\ndabs\n\n/var:\ntmp"
    );
}

#[test]
fn a_box_sees_no_variables_processes_or_descriptors_of_the_users() {
    let w = World::new();
    w.ok("exec 7<a; SECRET=hunter2 TERM=vt100 git dabs up --no-command --name w");
    assert_eq!(
        w.ok("SECRET=hunter2 git dabs exec w -- env | cut -d= -f1 | xargs"),
        "DABS_NAME HOME LANG PATH TERM"
    );
    assert_eq!(w.ok("git dabs exec w -- ps -eo comm= | xargs"), "init init ps");
    assert_eq!(w.ok("git dabs exec w -- ls /proc/self/fd 8<a | xargs"), "0 1 2 3");
    w.exec("w", "if cat /proc/1/environ || readlink /proc/1/fd/*; then exit 1; fi");
}

#[test]
fn a_box_changes_nothing_that_it_was_not_given() {
    let w = World::new();
    w.boot("w");
    // Each of these would change nothing even if it were let through.
    for attempt in [
        "test -w /usr/bin",
        "test -w /run/dabs/history/pack",
        "test -w /run/dabs/init",
        "test -w /proc/sys/kernel/core_pattern",
        "test -w /proc/sysrq-trigger",
        "chmod 666 /dev/null",
        "chmod 444 /proc/cpuinfo",
        "mount -o remount,rw /usr",
        "mknod /tmp/null c 1 3",
        "unshare --user true",
    ] {
        assert_eq!(w.exec("w", &format!("if {attempt}; then echo allowed; fi")), "", "{attempt}");
    }
}

#[test]
fn variables_reach_no_command_line_and_no_file() {
    let w = World::new();
    w.ok("TOKEN=s3cr3t-4711 git dabs up --no-command --name w -e TOKEN");
    assert_eq!(w.exec("w", "echo $TOKEN"), "s3cr3t-4711");
    w.exits(1, "pgrep -f 's3cr3t-471[1]' || grep -rs 's3cr3t-471[1]' ~/.dabs || exit 1");
}

#[test]
fn the_store_is_private() {
    let w = World::new();
    assert_eq!(w.ok("git dabs up wt; stat -c %a ~/.dabs"), "700");
}
