//! A box's processes, as the host's `/proc` lists them.

use std::fs;

struct Process {
    pid: i32,
    parent: i32,
    name: String,
}

/// Whether the box whose PID 1 is `init` has any process besides that and its sessions, which are
/// copies of it.
pub fn has_commands(init: i32) -> bool {
    let all: Vec<_> =
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| read(&entry)).collect();
    let Some(init) = all.iter().find(|process| process.pid == init) else { return false };
    let mut children = all.iter().filter(|process| process.parent == init.pid);
    children.any(|child| child.name != init.name || all.iter().any(|process| process.parent == child.pid))
}

/// `None` for what is no process, or one that has ended.
fn read(entry: &fs::DirEntry) -> Option<Process> {
    let pid = entry.file_name().to_str()?.parse().ok()?;
    let stat = fs::read(entry.path().join("stat")).ok()?;
    // The line is `PID (NAME) STATE PARENT …`, and the name can have any bytes.
    let stat = String::from_utf8_lossy(&stat);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let mut fields = rest.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    Some(Process { pid, parent: fields.next()?.parse().ok()?, name: name.into() })
}
