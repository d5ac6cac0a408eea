//! A throwaway home, store and repository, and a shell to drive them with.

pub mod registry;
pub mod tmux;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub struct World {
    pub root: PathBuf,
    pub home: PathBuf,
    /// Where scripts start.
    pub repo: PathBuf,
    pub store: PathBuf,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Functions that every script can call. `inside WT LINE` runs a line in a new box on a worktree, and
/// `at WT LINE` in its checkout on the host. `agent NAME LINE` makes a reviewed worktree, and `node WT`
/// prints a worktree's folder in the store.
const PRELUDE: &str = r#"
commit() { mkdir -p "$(dirname "$1")"; printf '%s\n' "${2:-$1}" >"$1"; git add -f "$1"; git commit -qm "${3:-$1}"; }
inside() { git dabs up --egress none --worktree "$1" -- sh -ec "$FUNCTIONS$2" 2>"$HOME/stderr" || { cat "$HOME/stderr" >&2; return 1; }; }
at() { (cd "$(git dabs cd "$1")"; eval "$2"); }
field() { git dabs status --json | jq -c ".[] | select(.name == \"$1\") | .$2"; }
agent() { git dabs up wt --name "$1" 2>/dev/null; inside "$1" "$2"; git dabs review "$1" --approve 2>/dev/null; }
outcomes() { git dabs reconcile --json "$@" | jq -r '.worktrees[] | [.name, .outcome] + .paths | join(" ")'; }
node() { (cd "$(git dabs cd "$1")/../.."; pwd); }
state() { git dabs info "$1" --json | jq -r .state; }
"#;

impl World {
    /// A repository `myproj` whose `main` has one commit, with the file `a`.
    pub fn new() -> Self {
        Self::under("")
    }

    /// The same, with the home and the project inside `folder`.
    pub fn under(folder: &str) -> Self {
        let root = tempfile::tempdir().unwrap().keep().canonicalize().unwrap();
        let home = root.join(folder).join("home");
        let world = Self { repo: home.join("myproj"), store: home.join(".dabs"), home, root };
        fs::create_dir_all(&world.repo).unwrap();
        let config = "[user]\nname = Test User\nemail = test@example.com\n[init]\ndefaultBranch = main\n\
                      [advice]\ndetachedHead = false\n[protocol.file]\nallow = always\n";
        fs::write(world.home.join(".gitconfig"), config).unwrap();
        world.ok("git init -q; commit a one");
        world
    }

    pub fn command(&self, program: &str) -> Command {
        let path = format!("{}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", programs().display());
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.repo).stdin(Stdio::null());
        command.env("PATH", path).env("HOME", &self.home).env("ROOT", &self.root).env("FUNCTIONS", PRELUDE);
        command.env("LANG", "C.UTF-8").env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-ec", &format!("{PRELUDE}{script}")]);
        command
    }

    pub fn run(&self, script: &str) -> Outcome {
        let output = self.shell(script).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
        Outcome {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// The stdout of a script that must succeed.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        self.exits(0, script).stdout
    }

    /// The stderr of a script that must be refused.
    #[track_caller]
    pub fn refused(&self, script: &str) -> String {
        self.exits(1, script).stderr
    }

    #[track_caller]
    pub fn exits(&self, code: i32, script: &str) -> Outcome {
        let outcome = self.run(script);
        assert_eq!(
            outcome.code, code,
            "{script}\n--- stdout\n{}\n--- stderr\n{}",
            outcome.stdout, outcome.stderr
        );
        outcome
    }

    /// The stdout of a script that is PID 1 of new namespaces, with a small disk of its own at `/mnt`.
    #[track_caller]
    pub fn apart(&self, script: &str) -> String {
        self.write("../apart", format!("{PRELUDE}{script}"));
        self.ok(r#"[ "$(id -u)" = 0 ] || user='--map-current-user --keep-caps'
            timeout 600 unshare $user --pid --kill-child --mount-proc sh -ec \
                'mount -t tmpfs -o size=24m disk /mnt; exec setpriv --inh-caps=-all --ambient-caps=-all bash -e ~/apart'"#)
    }

    /// Waits until `script` succeeds.
    #[track_caller]
    pub fn until(&self, script: &str) {
        eventually(|| self.run(script).code == 0, || script.to_owned());
    }

    /// Writes a file, by its path from the repository.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes a `dabs.yaml` whose one recipe `r` has the `shell` image and these other `fields`, in
    /// flow style, and trusts it.
    pub fn recipe(&self, fields: &str) {
        self.write("dabs.yaml", format!("recipes:\n  r: {{image: shell, {fields}}}\n"));
        self.ok("git dabs trust");
    }

    /// Boots a lasting box on a new worktree `name`, and returns the box's id.
    pub fn boot(&self, name: &str) -> String {
        self.ok(&format!("git dabs up --egress none --no-command --name {name}"))
    }

    /// Makes the worktree `w`, whose box has committed `b` and left the untracked file `loose`.
    pub fn with_work() -> Self {
        let w = Self::new();
        w.ok("git dabs up wt --name w; inside w 'commit b; echo loose >loose'");
        w
    }

    /// Asserts that `w` has that work, in a box and on the host, and that the repository is sound.
    #[track_caller]
    pub fn assert_work_is_whole(&self) {
        let look = "git log --format=%s main..; git status --short; cat b loose";
        let expected = "b\n?? loose\nb\nloose";
        assert_eq!(
            self.ok("field w state; field w evidence"),
            "\"unmerged\"\n\"1 commit, 1 uncommitted file\""
        );
        assert_eq!(self.ok(&format!("inside w '{look}'")), expected);
        assert_eq!(self.ok(&format!("at w '{look}'")), expected);
        self.ok("git fsck --no-dangling; git gc --quiet");
    }

    /// Runs `line` in the live box `handle`, where it can call the prelude's functions.
    #[track_caller]
    pub fn exec(&self, handle: &str, line: &str) -> String {
        self.ok(&format!("git dabs exec {handle} -- sh -ec \"$FUNCTIONS\"'{}'", line.replace('\'', r"'\''")))
    }

    /// Asserts that no node, branch, ref or checkout of dabs's exists.
    #[track_caller]
    pub fn assert_nothing_left(&self) {
        assert_eq!(self.ok("find ~/.dabs/nodes ~/.dabs/journal -mindepth 1 2>/dev/null || true"), "");
        assert_eq!(
            self.ok("git for-each-ref refs/heads/dabs 'refs/dabs/*-*/**'; find .git -name '*.dabs*'"),
            ""
        );
    }
}

impl Drop for World {
    fn drop(&mut self) {
        for node in
            dabs::store::Store::at(&self.store).and_then(|store| store.all_nodes()).unwrap_or_default()
        {
            dabs::sandbox::Instance::of(&node).stop().unwrap();
        }
        dabs::store::erase(&self.root).unwrap();
    }
}

/// The folder with the built programs.
pub fn programs() -> PathBuf {
    let built = Path::new(env!("CARGO_BIN_EXE_git-dabs")).parent().unwrap();
    std::env::var_os("DABS_TEST_PROGRAMS").map_or(built.into(), PathBuf::from)
}

/// The folder with a program that `scripts/test` installs, and that is on no PATH.
pub fn tools(program: &str) -> String {
    let folder = format!("/opt/git-dabs-test-tools/{program}/bin");
    assert!(Path::new(&folder).exists(), "`scripts/test` installs {program}; run it once");
    folder
}

/// Waits for something that must happen. The limit only keeps a failing test from hanging.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool, what: impl FnOnce() -> String) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {}", what());
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

/// `text` with the random digits of ids, instance names and short commit ids blanked out.
pub fn blank_ids(text: &str) -> String {
    let blank = |part: &str| {
        let digits = part.bytes().take_while(u8::is_ascii_hexdigit).count();
        if [8, 12].contains(&digits) { "_".repeat(digits) + &part[digits..] } else { part.to_owned() }
    };
    let word = |word: &str| word.split('-').map(blank).collect::<Vec<_>>().join("-");
    text.split(' ').map(word).collect::<Vec<_>>().join(" ")
}
