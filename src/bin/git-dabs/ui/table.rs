//! Columns that line up, and a frame to put round them.

use anstyle::Style;
use dabs::text::visible;
use unicode_width::UnicodeWidthStr;

use super::{DIM, PLAIN};

#[derive(Default)]
pub struct Table(Vec<Vec<Cell>>);

pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn new(text: impl AsRef<str>, style: Style) -> Self {
        Self { text: visible(text.as_ref()), style }
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::new(text, PLAIN)
    }
}

impl Table {
    pub fn with_header(titles: &[&str]) -> Self {
        Self(vec![titles.iter().map(|title| Cell::new(title, DIM)).collect()])
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.0.push(cells.into_iter().collect());
    }

    pub fn render(&self, indent: &str) -> String {
        let width = |column: usize| {
            self.0.iter().filter_map(|row| row.get(column)).map(|cell| cell.text.width()).max()
        };
        let widths: Vec<_> = (0..).map_while(width).collect();
        let line = |row: &Vec<Cell>| {
            let pad = |(Cell { text, style }, width): (&Cell, &usize)| match text.is_empty() {
                true => " ".repeat(width + 2),
                false => format!("{style}{text}{style:#}{}", " ".repeat(width + 2 - text.width())),
            };
            format!("{indent}{}", row.iter().zip(&widths).map(pad).collect::<String>().trim_end())
        };
        self.0.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

/// Draws a frame round `text`, which may be styled.
pub fn frame(text: &str) -> String {
    let width = |line: &str| anstream::adapter::strip_str(line).to_string().width();
    let widest = text.lines().map(width).max().unwrap_or_default();
    let lines: String =
        text.lines().map(|line| format!("│ {line}{} │\n", " ".repeat(widest - width(line)))).collect();
    let rule = "─".repeat(widest + 2);
    format!("╭{rule}╮\n{lines}╰{rule}╯")
}
