//! The outline: recipes, and their sources.

use anyhow::Result;
use dabs::recipe::{Recipe, Source, Span};
use lsp_types::{DocumentSymbol, SymbolKind};

use crate::document::Document;

pub fn of(document: &Document) -> Result<Vec<DocumentSymbol>> {
    let (analysis, positions) = (document.analyse()?, document.positions());
    #[expect(deprecated, reason = "the struct has no default, and must be given its deprecated field")]
    let symbol =
        |name: String, detail: String, kind, selection: &Span, end: usize, children| DocumentSymbol {
            name: if name.trim().is_empty() { "\"\"".into() } else { name },
            detail: Some(detail),
            kind,
            tags: None,
            deprecated: None,
            range: positions.range(&(selection.start..end.max(selection.end))),
            selection_range: positions.range(selection),
            children,
        };
    let source = |Source { kind, origin, path, .. }: &Source| {
        let written = document.text[origin.span.clone()].to_owned();
        let name =
            path.as_ref().map_or(written.clone(), |path| path.value.as_written().display().to_string());
        let end = path.as_ref().map_or(0, |path| path.span.end).max(origin.span.end);
        symbol(name, format!("{} {written}", kind.value.name()), SymbolKind::FIELD, &kind.span, end, None)
    };
    let recipe = |recipe: &Recipe| {
        // Sources that come from an anchor are written somewhere else.
        let own = recipe.sources.iter().filter(|source| {
            (recipe.name.span.start..recipe.yaml.span.end).contains(&source.kind.span.start)
        });
        let children = Some(own.map(source).collect());
        symbol(
            recipe.name.value.clone(),
            recipe.description.clone(),
            SymbolKind::CLASS,
            &recipe.name.span,
            recipe.yaml.span.end,
            children,
        )
    };
    Ok(analysis.file().recipes.iter().map(recipe).collect())
}
