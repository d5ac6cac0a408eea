//! A recipe file's diagnostics, drawn under its lines or as JSON.

use annotate_snippets::{AnnotationKind, Group, Level, Patch, Renderer, Snippet};
use dabs::recipe::{Diagnostic, Lines, Report, Severity, Span};
use dabs::text::visible;
use serde_json::{Value, json};

/// More than this is no longer read by anyone. JSON has them all.
const MOST_SHOWN: usize = 100;

pub fn json(report: &Report) -> Vec<Value> {
    let lines = Lines::of(&report.text);
    let position = |offset| {
        let (line, before) = lines.locate(offset);
        (line + 1, before.chars().count() + 1)
    };
    let one = |diagnostic: &Diagnostic| {
        let ((line, column), (end_line, end_column)) =
            (position(diagnostic.span.start), position(diagnostic.span.end));
        json!({
            "file": report.path.to_string_lossy(),
            "line": line, "column": column, "end_line": end_line, "end_column": end_column,
            "severity": diagnostic.code.severity(),
            "code": diagnostic.code,
            "message": diagnostic.message,
            "help": diagnostic.help,
            "fix": diagnostic.fix.as_ref().map(|fix| &fix.text),
        })
    };
    report.diagnostics.iter().map(one).collect()
}

pub fn render(report: &Report) -> String {
    // Same length as the original, so that the spans hold, and with nothing that steers a terminal.
    let harmless =
        |c: char| if c.is_control() && !"\n\r\t".contains(c) { "?".repeat(c.len_utf8()) } else { c.into() };
    let text: String = report.text.chars().map(harmless).collect();
    let here = std::env::current_dir().unwrap_or_default();
    let path = visible(
        &report
            .path
            .strip_prefix(here)
            .map_or_else(|_| super::path(&report.path), |path| path.display().to_string()),
    );
    let drawing = Drawing { lines: Lines::of(&text), text: &text, path: &path };

    let mut drawn: Vec<_> = report
        .diagnostics
        .iter()
        .take(MOST_SHOWN)
        .map(|diagnostic| drawing.draw(diagnostic) + "\n")
        .collect();
    if let more @ 1.. = report.diagnostics.len() - drawn.len() {
        drawn.push(format!("… and {more} more\n"));
    }
    drawn.join("\n")
}

struct Drawing<'a> {
    text: &'a str,
    lines: Lines<'a>,
    path: &'a str,
}

impl<'a> Drawing<'a> {
    fn draw(&self, diagnostic: &Diagnostic) -> String {
        let level = match diagnostic.code.severity() {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Hint => Level::HELP,
        };
        let title = level.primary_title(visible(&diagnostic.message)).id(diagnostic.code.to_string());
        let (snippet, span) = self.excerpt(&diagnostic.span);
        let help = diagnostic.help.as_ref().map(|help| Level::HELP.message(super::worded(help)));
        let mut groups = vec![
            Group::with_title(title)
                .element(snippet.annotation(AnnotationKind::Primary.span(span)))
                .elements(help),
        ];
        if let Some(fix) = &diagnostic.fix {
            let (snippet, span) = self.excerpt(&fix.span);
            let title = Level::HELP.secondary_title(format!("write `{}`", visible(&fix.text)));
            groups
                .push(Group::with_title(title).element(snippet.patch(Patch::new(span, visible(&fix.text)))));
        }
        Renderer::styled().render(&groups)
    }

    /// The lines that `span` touches, and where it is in them.
    fn excerpt<T: Clone>(&self, span: &Span) -> (Snippet<'a, T>, Span) {
        let (first, last) = (self.lines.locate(span.start).0, self.lines.locate(span.end).0);
        let (start, end) = (self.lines.span(first).start, self.lines.span(last).end.max(span.end));
        (
            Snippet::source(&self.text[start..end]).line_start(first + 1).path(self.path),
            span.start - start..span.end - start,
        )
    }
}
