//! Talking to the user. Results go to stdout, and all else to stderr.
//!
//! A message may quote what a box wrote, so each one has its control characters spelled out.

pub mod boot;
pub mod diagnostics;
pub mod landing;
pub mod nodes;
pub mod pager;
pub mod progress;
pub mod removal;
pub mod table;

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use anstyle::{AnsiColor, Style};
use anyhow::{Result, bail};
use dabs::Problem;
use dabs::ops::Context;
use dabs::sandbox::EscapeFilter;
use dabs::store::{Handles, Node};
use dabs::text::visible;

pub const PLAIN: Style = Style::new();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
const HINT: Style = AnsiColor::Cyan.on_default();

/// How the user calls this program.
pub fn program() -> &'static str {
    let called = std::env::args_os().next().unwrap_or_default();
    if Path::new(&called).file_name().is_some_and(|name| name == "dabs") { "dabs" } else { "git dabs" }
}

/// Prints a result, which may be styled and must already be safe for a terminal.
pub fn print(text: impl AsRef<str>) -> Result<()> {
    Ok(writeln!(anstream::stdout(), "{}", text.as_ref())?)
}

pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    Ok(io::stdout().write_all(bytes)?)
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    // JSON escapes only the C0 controls by itself.
    let escape =
        |c: char| if c > '~' && c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    let text: String = serde_json::to_string_pretty(value)?.chars().chain(['\n']).map(escape).collect();
    print_bytes(text.as_bytes())
}

/// [`print`] for stderr.
pub fn show(text: &str) {
    // With stderr gone there is nobody left to tell.
    let _ = progress::aside(|| writeln!(anstream::stderr(), "{text}"));
}

/// Shows the output of a box's command that is not the result, as it comes.
pub fn pass_on(bytes: &[u8]) -> io::Result<()> {
    static FILTER: Mutex<EscapeFilter> = Mutex::new(EscapeFilter::new(false));
    let bytes = &FILTER.lock().unwrap_or_else(PoisonError::into_inner).pass(bytes);
    if bytes.ends_with(b"\n") {
        return progress::aside(|| io::stderr().write_all(bytes));
    }
    // Our line would be drawn over the rest of this one.
    progress::stop();
    io::stderr().write_all(bytes)
}

fn say(style: Style, label: &str, message: &str) {
    let line = format!("{style}{label}{style:#}{}", worded(message));
    show(&columns(io::stderr()).map_or(line.clone(), |columns| wrap(&line, columns, "  ")));
}

/// A message that is safe to show, and calls this program what the user does.
fn worded(message: &str) -> String {
    visible(message).replace("git dabs ", &format!("{} ", program()))
}

pub fn note(message: impl AsRef<str>) {
    say(PLAIN, "", message.as_ref());
}

pub fn done(message: impl AsRef<str>) {
    say(GOOD, "✓ ", message.as_ref());
}

pub fn warn(message: impl AsRef<str>) {
    say(WARNING, "⚠ ", message.as_ref());
}

pub fn error(message: impl AsRef<str>) {
    say(BAD, "error: ", message.as_ref());
}

pub fn hint(message: impl AsRef<str>) {
    say(HINT, "hint: ", message.as_ref());
}

/// Says whose `node` is, before a command acts on one that is not this project's.
pub fn name_other_project(cx: &Context, handles: &Handles, node: &Node) {
    if node.project != cx.project_id && node.parent.is_some() {
        note(format!("This is {}.", handles.describe(node)));
    }
}

pub fn warn_of(problem: &anyhow::Error) {
    warn(format!("{problem:#}"));
    Problem::hints_in(problem).for_each(hint);
}

/// Reports the failure of a command. A reader that has had enough is not one.
pub fn fail(failure: &anyhow::Error) -> ExitCode {
    if failure.chain().len() == 1
        && failure.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    if let Some(report) = failure.downcast_ref::<dabs::recipe::Report>() {
        show(&diagnostics::render(report));
    }
    error(format!("{failure:#}"));
    Problem::hints_in(failure).for_each(hint);
    ExitCode::FAILURE
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Succeeds only on a yes. Without a terminal it fails, and names the `flag` that consents.
pub fn confirm(question: &str, flag: &str) -> Result<()> {
    if !can_ask() {
        bail!(
            Problem::new("nothing was done: there is no terminal to ask on")
                .hint(format!("pass `{flag}` to consent"))
        );
    }
    if !ask(question)? {
        bail!("nothing was done");
    }
    Ok(())
}

pub fn ask(question: &str) -> Result<bool> {
    let answer = progress::aside(|| {
        dialoguer::Confirm::new().with_prompt(visible(question)).default(false).interact_opt()
    })?;
    Ok(answer == Some(true))
}

/// A path for people to read, with `~` for the home folder.
pub fn path(path: &Path) -> String {
    let home =
        std::env::home_dir().and_then(|home| home.canonicalize().ok()).filter(|home| home != Path::new("/"));
    match home.and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) => Path::new("~").join(rest).components().as_path().display().to_string(),
        None => path.display().to_string(),
    }
}

/// How wide `stream` is, if it is a terminal.
fn columns(stream: impl AsFd) -> Option<usize> {
    rustix::termios::tcgetwinsize(stream).ok().map(|size| usize::from(size.ws_col)).filter(|width| *width > 0)
}

/// Of the terminal, or else 80.
pub fn width() -> usize {
    columns(io::stdout()).unwrap_or(80)
}

/// A message as a result, in lines that fit.
pub fn wrapped(message: &str) -> String {
    wrap(&worded(message), width(), "  ")
}

/// Breaks lines between words, but never inside backticks: a command must stay fit to paste.
fn wrap(text: &str, columns: usize, indent: &str) -> String {
    const GLUE: &str = "\u{e000}";
    let glued =
        text.split('`').zip([" ", GLUE].into_iter().cycle()).map(|(part, space)| part.replace(' ', space));
    let options = textwrap::Options::new(columns).subsequent_indent(indent).break_words(false);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&glued.collect::<Vec<_>>().join("`"), options).replace(GLUE, " ")
}

/// `text` in at most `columns`. The start of a handle is a handle too.
pub fn shortened(text: &str, columns: usize) -> String {
    let fits = |text: &str, columns| unicode_width::UnicodeWidthStr::width(text) <= columns;
    match fits(text, columns) {
        true => text.to_owned(),
        false => {
            text.char_indices()
                .map(|(at, _)| &text[..at])
                .take_while(|start| fits(start, columns - 1))
                .last()
                .unwrap_or_default()
                .to_owned()
                + "…"
        }
    }
}
