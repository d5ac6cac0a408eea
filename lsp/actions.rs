//! Quick fixes.

use anyhow::Result;
use lsp_types::{CodeAction, CodeActionKind, CodeActionOrCommand, Range, TextEdit, WorkspaceEdit};

use crate::diagnostics;
use crate::document::Document;

/// Those for the diagnostics on the lines of `range`: a cursor is seldom on the very word.
pub fn within(document: &Document, range: Range) -> Result<Vec<CodeActionOrCommand>> {
    let positions = document.positions();
    let action = |found: &dabs::recipe::Diagnostic| {
        let (fix, diagnostic) = (found.fix.as_ref()?, diagnostics::convert(found, &positions));
        let is_near =
            diagnostic.range.start.line <= range.end.line && range.start.line <= diagnostic.range.end.line;
        let edit = TextEdit::new(positions.range(&fix.span), fix.text.clone());
        is_near.then(|| CodeAction {
            title: if fix.text.trim().is_empty() {
                "Use spaces".into()
            } else {
                format!("Write `{}`", fix.text)
            },
            kind: Some(CodeActionKind::QUICKFIX),
            diagnostics: Some(vec![diagnostic]),
            edit: Some(WorkspaceEdit::new([(document.uri.clone(), vec![edit])].into())),
            is_preferred: Some(true),
            ..CodeAction::default()
        })
    };
    Ok(diagnostics::check(document)?.iter().filter_map(action).map(Into::into).collect())
}
