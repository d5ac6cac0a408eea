//! Between the engine's byte offsets and the protocol's positions.

use dabs::recipe::{Lines, Span};
use lsp_types::{Position, Range};

/// What a position's `character` counts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    #[default]
    Utf16,
}

pub struct Positions<'a> {
    text: &'a str,
    lines: Lines<'a>,
    encoding: Encoding,
}

impl<'a> Positions<'a> {
    pub fn of(text: &'a str, encoding: Encoding) -> Self {
        Self { text, lines: Lines::of(text), encoding }
    }

    fn units(&self, c: char) -> usize {
        if self.encoding == Encoding::Utf8 { c.len_utf8() } else { c.len_utf16() }
    }

    pub fn range(&self, span: &Span) -> Range {
        let position = |offset| {
            let (line, before) = self.lines.locate(offset);
            Position::new(line as u32, before.chars().map(|c| self.units(c)).sum::<usize>() as u32)
        };
        Range::new(position(span.start), position(span.end))
    }

    /// A position past the end of its line means that end.
    pub fn offset(&self, position: Position) -> usize {
        let (line, mut left) = (self.lines.span(position.line as usize), position.character as usize);
        let is_within = |c: &char| left.checked_sub(self.units(*c)).map(|rest| left = rest).is_some();
        line.start + self.text[line].chars().take_while(is_within).map(char::len_utf8).sum::<usize>()
    }
}
