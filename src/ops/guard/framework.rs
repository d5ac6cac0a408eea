//! The refs of a push under the pre-commit framework, which tells a hook of only one of them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use gix::bstr::ByteSlice;

use super::Update;
use crate::Problem;
use crate::store::files;

/// Finds the `git push` that this hook runs under, and asks it again as a dry run.
///
/// `named` makes an update from the names of a local and a remote ref.
pub fn updates(named: impl Fn(&str, &str) -> Result<Update>) -> Result<Vec<Update>> {
    let failure = || {
        Problem::new("pre-commit shows the guard only one ref, and the others cannot be found out")
            .hint("`git dabs hook install` puts the guard where it sees them all")
    };
    let arguments = enclosing_push().with_context(failure)?;
    // The last of these options wins, and nothing may follow a `--`.
    let end = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
    let mut git = Command::new(files::find_program("git").context("there is no `git` on PATH")?);
    git.arg("push").args(&arguments[..end]);
    git.args(["--dry-run", "--porcelain", "--no-verify", "--no-quiet", "--recurse-submodules=no"]);
    let listed = git.args(&arguments[end..]).stdin(Stdio::null()).output()?.stdout;

    // Each ref's line is `FLAG <tab> LOCAL:REMOTE <tab> SUMMARY`.
    let lines = listed.to_str_lossy().into_owned();
    let refs: Vec<_> = lines.lines().filter_map(|line| line.split_once('\t')).collect();
    ensure!(!refs.is_empty(), failure());
    let sent = refs.into_iter().filter(|(flag, _)| [" ", "+", "*"].contains(flag));
    sent.filter_map(|(_, rest)| rest.split('\t').next()?.rsplit_once(':'))
        .map(|(local, remote)| named(local, remote))
        .collect()
}

/// The arguments after `push` of the nearest such git among this process's ancestors.
fn enclosing_push() -> Option<Vec<OsString>> {
    let parent_of = |process: &PathBuf| {
        let status = std::fs::read(process.join("status")).ok()?;
        let pid = status.lines().find_map(|line| line.strip_prefix(b"PPid:"))?.trim();
        Some(Path::new("/proc").join(OsStr::from_bytes(pid)))
    };
    std::iter::successors(Some(PathBuf::from("/proc/self")), parent_of).find_map(|process| {
        let line = std::fs::read(process.join("cmdline")).ok()?;
        let mut words = line.strip_suffix(b"\0")?.split_str("\0").map(OsStr::from_bytes);
        Path::new(words.next()?).file_name().filter(|name| *name == "git")?;
        // Git's own options come first, and the hook has inherited their effect.
        while let word = words.next()?
            && word != "push"
        {
            if word == "-C" || word == "-c" {
                words.next();
            } else if !word.as_bytes().starts_with(b"-") {
                return None;
            }
        }
        Some(words.map(OsStr::to_owned).collect())
    })
}
