//! Where in a recipe file the cursor is, from the text before it alone.
//!
//! A file is seldom valid while someone types, and the parser stops at the first mistake. So this
//! goes by indentation and brackets, and forgives everything.

use dabs::recipe::fields::{self, Field, Shape};

#[derive(Debug)]
pub struct Cursor<'a> {
    frames: Vec<Frame<'a>>,
    /// The word that is being typed, up to the cursor.
    pub word: &'a str,
    /// It follows its key's colon, with no line or bracket between.
    pub is_value: bool,
}

#[derive(Debug)]
struct Frame<'a> {
    step: Step<'a>,
    /// A line that is indented less has left it.
    indent: usize,
    /// The keys seen so far directly inside it.
    keys: Vec<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step<'a> {
    Top,
    Key(&'a str),
    Item,
    FlowList,
    FlowMap,
}

impl<'a> Cursor<'a> {
    pub fn after(text: &'a str) -> Self {
        let mut cursor = Self {
            frames: vec![Frame { step: Step::Top, indent: 0, keys: Vec::new() }],
            word: "",
            is_value: false,
        };
        let mut lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).peekable();
        while let Some(line) = lines.next() {
            if lines.peek().is_none() || !line.trim().is_empty() && !line.trim_start().starts_with('#') {
                cursor.line(line);
            }
        }
        cursor
    }

    fn line(&mut self, line: &'a str) {
        let mut rest = line.trim_start();
        let column = |rest: &str| line.len() - rest.len();
        // A list may stand at the indentation of its key.
        let is_item = rest.starts_with("- ") || rest == "-";
        while self
            .frames
            .pop_if(|frame| {
                frame.indent > column(rest) + usize::from(is_item && matches!(frame.step, Step::Key(_)))
            })
            .is_some()
        {}
        while let Some(after) = rest.strip_prefix("- ").filter(|_| !self.in_flow()) {
            self.push(Step::Item, column(rest) + 1);
            rest = after.trim_start();
        }

        let (indent, mut start, mut quote) = (column(rest), 0, None);
        self.is_value = false;
        for (at, c) in rest.char_indices() {
            let word = rest[start..at].trim();
            let inside = self.frames.last().map_or(0, |frame| frame.indent);
            match c {
                _ if quote.is_some() => quote = quote.filter(|open| *open != c),
                '"' | '\'' if word.is_empty() => quote = Some(c),
                '#' if at == 0 || rest[..at].ends_with(' ') => return self.word = "#",
                ':' if !self.is_value && (rest[at + 1..].is_empty() || rest[at + 1..].starts_with(' ')) => {
                    let key = word.trim_matches(['"', '\'']);
                    self.frames.last_mut().into_iter().for_each(|frame| frame.keys.push(key));
                    self.push(Step::Key(key), if self.in_flow() { inside } else { indent + 1 });
                    (start, self.is_value) = (at + 1, true);
                }
                '[' | '{' if word.is_empty() || word.starts_with('&') => {
                    self.push(if c == '[' { Step::FlowList } else { Step::FlowMap }, inside);
                    (start, self.is_value) = (at + 1, false);
                }
                ',' | ']' | '}' if self.in_flow() && (c != '}' || !word.contains("${")) => {
                    let open = self
                        .frames
                        .iter()
                        .rposition(|frame| matches!(frame.step, Step::FlowList | Step::FlowMap));
                    self.frames.truncate(open.unwrap_or(1) + usize::from(c == ','));
                    (start, self.is_value) = (at + 1, false);
                }
                _ => {}
            }
        }
        self.word = rest[start..].trim_start().trim_start_matches(['"', '\'']);
    }

    fn push(&mut self, step: Step<'a>, indent: usize) {
        self.frames.push(Frame { step, indent, keys: Vec::new() });
    }

    pub fn in_flow(&self) -> bool {
        self.frames.iter().any(|frame| matches!(frame.step, Step::FlowList | Step::FlowMap))
    }

    pub fn in_flow_map(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.step == Step::FlowMap)
    }

    /// The keys before the cursor in the map that it is in.
    pub fn siblings(&self) -> &[&'a str] {
        self.frames.last().map_or(&[], |frame| &frame.keys)
    }

    /// The innermost known field that the cursor is under, and the shape of what belongs here.
    pub fn expected(&self) -> Option<(Option<&'static Field>, &'static Shape)> {
        static FILE: Shape = Shape::Object(fields::FILE);
        self.frames.iter().try_fold((None, &FILE), |(field, shape), frame| match frame.step {
            Step::Top | Step::FlowMap => Some((field, shape)),
            Step::Item | Step::FlowList => shape
                .forms()
                .iter()
                .find_map(|form| if let Shape::List(item) = form { Some((field, *item)) } else { None }),
            Step::Key(key) => shape.forms().iter().find_map(|form| match form {
                Shape::Map(value) => Some((None, *value)),
                Shape::Object(fields) => {
                    fields.iter().find(|field| field.name == key).map(|field| (Some(field), &field.shape))
                }
                _ => None,
            }),
        })
    }
}
