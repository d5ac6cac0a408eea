//! What `git dabs check` would say.

use anyhow::Result;
use dabs::recipe::{self, Severity};
use lsp_types::{Diagnostic, DiagnosticSeverity, NumberOrString, Range};

use crate::document::Document;
use crate::positions::Positions;

pub fn of(document: &Document) -> Vec<Diagnostic> {
    let positions = document.positions();
    match check(document) {
        Ok(found) => found.iter().map(|diagnostic| convert(diagnostic, &positions)).collect(),
        Err(error) => {
            vec![Diagnostic::new_simple(Range::default(), format!("dabs cannot check this file: {error:#}"))]
        }
    }
}

pub fn check(document: &Document) -> Result<Vec<recipe::Diagnostic>> {
    let analysis = document.analyse()?;
    Ok(analysis.cx.check(&analysis.registry, analysis.file())?.diagnostics)
}

pub fn convert(diagnostic: &recipe::Diagnostic, positions: &Positions<'_>) -> Diagnostic {
    let advice =
        diagnostic.help.clone().or(diagnostic.fix.as_ref().map(|fix| format!("write `{}`", fix.text)));
    Diagnostic {
        range: positions.range(&diagnostic.span),
        severity: Some(match diagnostic.code.severity() {
            Severity::Error => DiagnosticSeverity::ERROR,
            Severity::Warning => DiagnosticSeverity::WARNING,
            Severity::Hint => DiagnosticSeverity::HINT,
        }),
        code: Some(NumberOrString::String(diagnostic.code.to_string())),
        source: Some("dabs".into()),
        message: dabs::text::visible(
            &[diagnostic.message.clone()].into_iter().chain(advice).collect::<Vec<_>>().join("; "),
        ),
        ..Diagnostic::default()
    }
}
