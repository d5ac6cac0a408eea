//! YAML as a tree in which every node knows its place in the text.
//!
//! It is built from the parser's events, since a loader would lose duplicate keys and the spelling
//! of scalars, and would copy each alias.

use std::collections::HashMap;
use std::sync::Arc;

use yaml_rust2::parser::{Event, Parser, Tag};
use yaml_rust2::scanner::{Marker, ScanError, TScalarStyle};

use super::{Code, Diagnostic, Lines, Span};

pub const MAX_DEPTH: usize = 64;
pub const MAX_NODES: usize = 100_000;

#[derive(Debug)]
pub struct Yaml {
    pub span: Span,
    pub value: Value,
}

#[derive(Debug)]
pub enum Value {
    Scalar(Scalar),
    List(Vec<Arc<Yaml>>),
    Map(Vec<(Arc<Yaml>, Arc<Yaml>)>),
}

#[derive(Debug)]
pub struct Scalar {
    pub text: String,
    /// Written with no quotes.
    pub plain: bool,
    /// Where `text` starts in the file, if it stands there letter for letter.
    verbatim: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Document {
    pub root: Option<Arc<Yaml>>,
    /// Each alias, and the node that it stands for.
    pub aliases: Vec<(Span, Span)>,
}

impl Yaml {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(scalar) => Some(&scalar.text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Scalar(Scalar { text, plain: true, .. }) if ["", "~", "null"].contains(&&**text))
    }

    /// Where a part of a scalar's text is; the whole scalar if escapes or folding have moved it.
    pub fn part(&self, part: &Span) -> Span {
        match self.value {
            Value::Scalar(Scalar { verbatim: Some(start), .. }) => start + part.start..start + part.end,
            _ => self.span.clone(),
        }
    }

    /// The same data for writing out, with aliases and merges spelled out.
    pub fn to_value(&self) -> serde_yaml::Value {
        match &self.value {
            Value::Scalar(Scalar { text, plain, .. }) => match (text.parse::<bool>(), text.parse::<i64>()) {
                (Ok(flag), _) if *plain => flag.into(),
                (_, Ok(number)) if *plain && number.to_string() == *text => number.into(),
                _ => text.as_str().into(),
            },
            Value::List(items) => items.iter().map(|item| item.to_value()).collect(),
            Value::Map(_) => {
                let pair = |(key, value): (&Self, &Arc<Self>)| {
                    (key.text().unwrap_or_default().into(), value.to_value())
                };
                serde_yaml::Value::Mapping(self.entries(&mut Vec::new()).into_iter().map(pair).collect())
            }
        }
    }

    /// Whether this is a map in which the key `name` is written at `span`.
    pub fn has_key_at(&self, name: &str, span: &Span) -> bool {
        let Value::Map(written) = &self.value else { return false };
        written.iter().any(|(key, _)| key.span == *span && key.text() == Some(name))
    }

    /// A map's own entries, then those that `<<` brings in and that it does not override.
    pub fn entries(&self, problems: &mut Vec<Diagnostic>) -> Vec<(&Self, &Arc<Self>)> {
        let Value::Map(written) = &self.value else { return Vec::new() };
        let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), std::collections::BTreeSet::new());
        for (key, value) in written {
            match (key.text(), &value.value) {
                (None, _) => problems.push(Diagnostic::new(Code::WrongType, &key.span, "a key must be text")),
                (Some(name), _) if !seen.insert(name) => {
                    problems.push(Diagnostic::new(
                        Code::DuplicateKey,
                        &key.span,
                        format!("`{name}` is given twice"),
                    ));
                }
                (Some("<<"), Value::List(maps)) => merged.extend(maps),
                (Some("<<"), _) => merged.push(value),
                (Some(_), _) => entries.push((&**key, value)),
            }
        }
        for map in merged {
            if !matches!(map.value, Value::Map(_)) {
                problems.push(Diagnostic::new(
                    Code::WrongType,
                    &map.span,
                    "`<<` takes a map, or a list of maps",
                ));
            }
            entries.extend(
                map.entries(problems)
                    .into_iter()
                    .filter(|(key, _)| key.text().is_some_and(|name| seen.insert(name))),
            );
        }
        entries
    }
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        // An editor may leave the byte order mark in the text.
        let skipped = text.len() - text.trim_start_matches('\u{feff}').len();
        let mut builder = Builder {
            text,
            lines: Lines::of(text),
            parser: Parser::new_from_str(&text[skipped..]),
            cursor: (0, 0, skipped),
            skipped,
            last_end: 0,
            anchors: HashMap::new(),
            nodes: 0,
            document: Self::default(),
        };
        loop {
            match builder.next()? {
                (Event::StreamEnd, _) => return Ok(builder.document),
                (Event::StreamStart | Event::DocumentStart | Event::DocumentEnd, _) => {}
                (event, at) => match builder.node(event, at, 0)?.yaml {
                    empty if empty.is_null() => {}
                    second if builder.document.root.is_some() => {
                        return Err(Diagnostic::new(
                            Code::Syntax,
                            &second.span,
                            "a second YAML document starts here",
                        )
                        .help("remove the `---` before it"));
                    }
                    root => builder.document.root = Some(root),
                },
            }
        }
    }
}

struct Builder<'a> {
    text: &'a str,
    lines: Lines<'a>,
    parser: Parser<std::str::Chars<'a>>,
    /// The line, column and offset of the last mark, from which the next one is a short way.
    cursor: (usize, usize, usize),
    skipped: usize,
    last_end: usize,
    anchors: HashMap<usize, Built>,
    /// So far, with each alias counted at its full size.
    nodes: usize,
    document: Document,
}

#[derive(Clone)]
struct Built {
    yaml: Arc<Yaml>,
    nodes: usize,
    height: usize,
}

impl Builder<'_> {
    fn next(&mut self) -> Result<(Event, usize), Diagnostic> {
        match self.parser.next_token() {
            Ok((event, mark)) => Ok((event, self.offset(&mark))),
            Err(error) => Err(self.explain(&error)),
        }
    }

    fn node(&mut self, event: Event, at: usize, depth: usize) -> Result<Built, Diagnostic> {
        let before = self.nodes;
        self.grow(1, depth, at)?;
        let (yaml, height, anchor, tag) = match event {
            Event::Alias(anchor) => return self.alias(anchor, at, depth),
            Event::Scalar(text, style, anchor, tag) => (self.scalar(text, style, at), 0, anchor, tag),
            Event::SequenceStart(anchor, tag) => {
                let (span, items, height) = self.children(at, depth)?;
                (Yaml { span, value: Value::List(items) }, height, anchor, tag)
            }
            Event::MappingStart(anchor, tag) => {
                let (span, items, height) = self.children(at, depth)?;
                let mut items = items.into_iter();
                let pairs = std::iter::from_fn(|| items.next().zip(items.next())).collect();
                (Yaml { span, value: Value::Map(pairs) }, height, anchor, tag)
            }
            _ => return Err(Diagnostic::new(Code::Syntax, &(at..at), "a value is missing")),
        };
        if let Some(Tag { suffix, .. }) = tag.filter(|tag| tag.handle == "!") {
            return Err(Diagnostic::new(
                Code::Syntax,
                &yaml.span,
                format!("the tag `!{suffix}` means nothing here"),
            )
            .help("quote a value that starts with `!`"));
        }
        self.last_end = yaml.span.end;
        let built = Built { yaml: Arc::new(yaml), nodes: self.nodes - before, height };
        if anchor != 0 {
            self.anchors.insert(anchor, built.clone());
        }
        Ok(built)
    }

    fn children(&mut self, at: usize, depth: usize) -> Result<(Span, Vec<Arc<Yaml>>, usize), Diagnostic> {
        let (mut start, mut items, mut height) = (at, Vec::new(), 0);
        self.last_end = at;
        loop {
            let (event, at) = self.next()?;
            if let Event::SequenceEnd | Event::MappingEnd = event {
                let bracketed =
                    self.text[start..].starts_with(['[', '{']) && self.text[at..].starts_with([']', '}']);
                let end = if bracketed { at + 1 } else { self.last_end };
                return Ok((start..end.max(start), items, height));
            }
            // A block map's own mark is at its first colon.
            start = start.min(at);
            let child = self.node(event, at, depth + 1)?;
            height = height.max(child.height + 1);
            items.push(child.yaml);
        }
    }

    fn alias(&mut self, anchor: usize, at: usize, depth: usize) -> Result<Built, Diagnostic> {
        let rest = &self.text[at..];
        let span =
            at..at + rest.find(|c: char| c.is_whitespace() || ",[]{}".contains(c)).unwrap_or(rest.len());
        let Some(built) = self.anchors.get(&anchor).cloned() else {
            return Err(Diagnostic::new(Code::Syntax, &span, "this alias is inside what it stands for"));
        };
        self.grow(built.nodes - 1, depth + built.height, at)?;
        self.last_end = span.end;
        self.document.aliases.push((span, built.yaml.span.clone()));
        Ok(built)
    }

    fn grow(&mut self, nodes: usize, depth: usize, at: usize) -> Result<(), Diagnostic> {
        self.nodes += nodes;
        if depth > MAX_DEPTH {
            Err(too_deep(at))
        } else if self.nodes > MAX_NODES {
            Err(Diagnostic::new(
                Code::Limit,
                &(at..at),
                "the file has more than 100,000 nodes, counting aliases in full",
            ))
        } else {
            Ok(())
        }
    }

    /// The parser marks only where a scalar starts.
    fn scalar(&self, text: String, style: TScalarStyle, at: usize) -> Yaml {
        let rest = &self.text[at..];
        let (quote, length) = match style {
            TScalarStyle::SingleQuoted => (1, quoted_length(rest, '\'')),
            TScalarStyle::DoubleQuoted => (1, quoted_length(rest, '"')),
            _ if rest.starts_with(&text) => (0, text.len()),
            _ => {
                let letters = text.chars().filter(|c| !c.is_whitespace()).count();
                let last = rest.char_indices().filter(|(_, c)| !c.is_whitespace()).take(letters).last();
                (0, last.map_or(0, |(at, c)| at + c.len_utf8()))
            }
        };
        // A missing value is marked at whatever follows, which may be lines away.
        let span = if length == 0 { self.last_end..self.last_end } else { at..at + length };
        let verbatim =
            rest.get(quote..).is_some_and(|rest| length > 0 && rest.starts_with(&text)).then_some(at + quote);
        Yaml { span, value: Value::Scalar(Scalar { text, plain: style == TScalarStyle::Plain, verbatim }) }
    }

    /// A mark's own index drifts after non-ASCII text, so this goes by its line and column.
    fn offset(&mut self, mark: &Marker) -> usize {
        let (line, wanted) = (mark.line().saturating_sub(1), mark.col());
        let span = self.lines.span(line);
        let span = span.start.max(self.skipped)..span.end;
        let (mut column, mut offset) =
            if self.cursor.0 == line { (self.cursor.1, self.cursor.2) } else { (0, span.start) };
        for c in self.text[span.start..offset].chars().rev().take(column.saturating_sub(wanted)) {
            (column, offset) = (column - 1, offset - c.len_utf8());
        }
        for c in self.text[offset..span.end].chars().take(wanted.saturating_sub(column)) {
            (column, offset) = (column + 1, offset + c.len_utf8());
        }
        self.cursor = (line, column, offset);
        offset
    }

    fn explain(&mut self, error: &ScanError) -> Diagnostic {
        let at = self.offset(error.marker());
        if error.info().contains("recursion limit") {
            return too_deep(at);
        }
        let odd_indent = (0..=self.lines.locate(at).0 + 1).rev().take(3).find_map(|line| {
            let span = self.lines.span(line);
            let line = &self.text[span.clone()];
            let indent = &line[..line.len() - line.trim_start().len()];
            indent.contains(|c| c != ' ').then_some((indent, span.start..span.start + indent.len()))
        });
        if let Some(colon) =
            self.text[..self.lines.span(self.lines.locate(at).0).end.max(at)].rfind(":\u{a0}")
        {
            let span = colon + 1..colon + 3;
            return Diagnostic::new(Code::Syntax, &span, "a non-breaking space follows this colon")
                .fix(&span, " ");
        }
        let bare = &self.text[at..];
        let bare = &bare[..bare.find(|c: char| c.is_whitespace() || ",]}".contains(c)).unwrap_or(bare.len())];
        if bare.starts_with('@') || bare == "*" || bare.starts_with("*.") {
            let span = at..at + bare.len();
            return Diagnostic::new(Code::Syntax, &span, format!("in YAML, `{bare}` needs quotes"))
                .fix(&span, format!("\"{bare}\""));
        }
        match odd_indent {
            Some((indent, span)) => {
                let what =
                    if indent.contains('\t') { "a tab" } else { "a non-breaking or other unusual space" };
                Diagnostic::new(
                    Code::TabIndent,
                    &span,
                    format!("this line is indented with {what}, and YAML takes only spaces"),
                )
                .fix(&span, " ".repeat(indent.chars().count() + indent.matches('\t').count()))
            }
            None => Diagnostic::new(Code::Syntax, &(at..self.text.ceil_char_boundary(at + 1)), error.info()),
        }
    }
}

fn too_deep(at: usize) -> Diagnostic {
    Diagnostic::new(Code::Limit, &(at..at), format!("the file nests more than {MAX_DEPTH} levels deep"))
}

fn quoted_length(text: &str, quote: char) -> usize {
    let mut chars = text.char_indices().skip(1).peekable();
    while let Some((at, c)) = chars.next() {
        let escapes = if quote == '"' {
            c == '\\'
        } else {
            c == quote && chars.peek().is_some_and(|(_, next)| *next == quote)
        };
        if escapes {
            chars.next();
        } else if c == quote {
            return at + 1;
        }
    }
    text.len()
}
