//! `ports`, `host_ports` and `sockets`, and the limit on processes.

use crate::network::with_internet;
use crate::world::{World, assert_has};

/// `port BOX` is the host's port for its 3000.
const PORT: &str = r#"port() { git dabs info $1 --json | jq '.ports["3000"]'; };"#;

#[test]
fn boxes_serve_on_one_port_under_any_egress_and_on_either_loopback() {
    let w = World::new();
    w.recipe("ports: [3000]");
    let script = r#"serve() { git dabs up r --detach --name $1 $2 -- socat $3,fork "SYSTEM:cat; echo $1" 2>>~/said >/dev/null; }
        serve a '--egress none' TCP4-LISTEN:3000,bind=127.0.0.1; serve b '--egress open' TCP4-LISTEN:3000; serve c '--allow x.test' TCP6-LISTEN:3000,bind=[::1]
        for box in a b c; do until echo to | socat -t 5 - TCP:127.0.0.1:$(port $box) 2>/dev/null | xargs | grep "to $box"; do sleep 0.02; done; done
        grep -c "port 3000 is at http://127.0.0.1:$(port a)" ~/said; git dabs ls | grep -c "3000 at 127.0.0.1:$(port b)"; git dabs info c | grep -c ":$(port c)"
        socat -u TCP:198.51.100.1:$(port a) - 2>/dev/null || echo loopback only; git dabs rm a --keep -y; port a"#;
    assert_eq!(
        with_internet(&w, &format!("{PORT}{script}")),
        "to a\nto b\nto c\n1\n1\n1\nloopback only\nnull"
    );
}

#[test]
fn a_fixed_port_that_is_taken_fails_the_boot_cleanly_and_is_free_again_with_its_box() {
    let w = World::new();
    w.recipe("ports: ['8080:3000'], egress: none, sources: [{worktree: ., path: /work}]");
    let script = r#"box=$(git dabs up r --no-command --name first); port $box; git dabs up r --name second -- true 2>&1 || true
        git branch --list 'dabs/*' --format='%(refname:short)'; git dabs rm first -y; git dabs up r --rm -- echo free"#;
    let said = with_internet(&w, &format!("{PORT}{script}"));
    assert_has(&said, &["8080\nerror: cannot listen on 127.0.0.1:8080", "free port\ndabs/first\nfree"]);
}

#[test]
fn a_declared_host_port_is_reached_and_its_neighbour_is_not() {
    let w = World::new();
    w.recipe("host_ports: [5432, 80]");
    let script = "for port in 5432 5433; do socat TCP-LISTEN:$port,fork,bind=127.0.0.1 SYSTEM:'echo db' 2>/dev/null & await 127.0.0.1:$port; done
        for flag in '--egress none' '--egress open' '--allow *'; do set -f
            git dabs up r --no-command --name w $flag >&2; for to in localhost:5432 127.0.0.1:80 localhost:5433 10.0.2.2:5433; do reach $to; done | xargs; git dabs rm w -y
        done | uniq";
    assert_eq!(with_internet(&w, script), "db host nobody nobody");
}

#[test]
fn a_declared_socket_is_reached_and_cannot_be_changed() {
    let w = World::new();
    w.write(
        "dabs.yaml",
        "recipes:\n  r: {image: shell, egress: none, sockets: [{socket: $AGENT, path: /run/agent.sock}]}",
    );
    let script = "for name in one two; do socat UNIX-LISTEN:$HOME/$name,fork SYSTEM:\"echo $name\" & until [ -S ~/$name ]; do sleep 0.02; done; done
        export AGENT=~/one; git dabs up r 2>&1 | grep socket; git dabs trust >&2
        for AGENT in ~/one ~/two; do git dabs up r -- sh -c 'socat -u UNIX:/run/agent.sock -; chmod 777 /run/agent.sock 2>/dev/null || ls /run | xargs'; done
        AGENT=~ git dabs up r 2>&1 | grep -c 'is not a socket'";
    assert_eq!(
        with_internet(&w, script),
        "  connect to the socket $AGENT\none\nagent.sock dabs\ntwo\nagent.sock dabs\n1"
    );
}

#[test]
fn the_hosts_ports_need_trust_and_mistakes_are_named() {
    let w = World::new();
    w.write("dabs.yaml", "recipes:\n  r: {image: shell, ports: [3000, '81:80'], host_ports: [5432]}");
    assert_has(
        &w.refused("git dabs up r"),
        &["to:\n  connect to the host's port 5432\n  listen on the host's port 81\nerror"],
    );
    w.write("dabs.yaml", "recipes:\n  r: {image: shell, ports: [0, 70000, a:1, 1, '2:1'], host_ports: [1], sockets: [{socket: x}]}");
    assert_eq!(
        w.ok(r#"git dabs check --json | jq -r '.[] | select(.severity == "error").code' | uniq -c | xargs"#),
        "5 bad-value 1 missing-key"
    );
}

#[test]
fn processes_are_limited_where_the_host_can_and_a_full_box_still_answers() {
    let w = World::new();
    w.boot("w");
    assert_eq!(
        w.exec(
            "w",
            "prlimit --nproc=5000 true 2>/dev/null || prlimit --nproc --noheadings -o soft,hard | xargs"
        ),
        "4096 4096"
    );
    // The same mechanism with a lower number, which spares the machine.
    let flood = "prlimit --nproc=20 sh -c 'for n in $(seq 30); do sleep 600 & echo $n >/tmp/n; done' 2>/dev/null || true; cat /tmp/n";
    let started: usize = w.exec("w", flood).parse().unwrap();
    assert_eq!(started < 20, w.ok("id -u") != "0", "{started}");
}
