//! From YAML to recipes. Reading goes on past a mistake, so that one run finds them all.

mod image;
mod network;
mod recipe;
mod source;

use std::sync::Arc;

use super::fields::{self, Field, Shape};
use super::yaml::{Value, Yaml};
use super::{Code, Diagnostic, File, Reconcile, Span, Spanned, Strategy};

/// Fills in `file` from its document.
pub fn file(mut file: File) -> File {
    let Some(root) = file.document.root.clone() else { return file };
    let mut reader = Reader::default();
    let top = reader.object(&root, "the file", fields::FILE);
    file.default = top.get("default").and_then(|entry| reader.text(entry));
    file.reconcile = top.get("reconcile").map(reconcile).unwrap_or_default();
    if let Some(recipes) = top.get("recipes") {
        let mut names = Reader::default();
        file.recipes = names.map(recipes.value, "`recipes`").into_iter().map(recipe::read).collect();
        // A name that is given twice spoils only that recipe.
        for problem in names.problems {
            let twin = file
                .recipes
                .iter_mut()
                .find(|recipe| recipes.value.has_key_at(&recipe.name.value, &problem.span));
            twin.map_or(&mut file.diagnostics, |recipe| &mut recipe.diagnostics).push(problem);
        }
    }
    file.diagnostics.extend(reader.problems);
    file
}

fn reconcile(entry: Entry<'_>) -> Reconcile {
    let mut reader = Reader::default();
    let object = reader.object(entry.value, "`reconcile`", fields::RECONCILE);
    let strategies = [("merge", Strategy::Merge), ("squash", Strategy::Squash), ("rebase", Strategy::Rebase)];
    Reconcile {
        check: object.get("check").and_then(|entry| reader.text(entry)).map(|text| text.value),
        recipe: object.get("recipe").and_then(|entry| reader.text(entry)),
        strategy: object.get("strategy").and_then(|entry| reader.choice(entry, &strategies)),
        diagnostics: reader.problems,
    }
}

/// A value, and the key under which it stands.
#[derive(Clone, Copy)]
struct Entry<'a> {
    name: &'a str,
    key: &'a Span,
    value: &'a Arc<Yaml>,
}

impl Entry<'_> {
    /// What to underline: the value, or the key if there is none.
    fn span(&self) -> &Span {
        if self.value.span.is_empty() { self.key } else { &self.value.span }
    }
}

/// The entries of a map whose keys are known.
struct Object<'a>(Vec<Entry<'a>>);

impl<'a> Object<'a> {
    fn get(&self, name: &str) -> Option<Entry<'a>> {
        self.0.iter().find(|entry| entry.name == name).copied()
    }
}

#[derive(Default)]
struct Reader {
    problems: Vec<Diagnostic>,
}

impl Reader {
    fn report<T>(&mut self, problem: Diagnostic) -> Option<T> {
        self.problems.push(problem);
        None
    }

    fn map<'a>(&mut self, node: &'a Yaml, what: &str) -> Vec<Entry<'a>> {
        if !matches!(node.value, Value::Map(_)) && !node.is_null() {
            self.problems.push(Diagnostic::new(
                Code::WrongType,
                &node.span,
                format!("{what} must be a map of `key: value`"),
            ));
        }
        let entry = |(key, value): (&'a Yaml, _)| Entry {
            name: key.text().unwrap_or_default(),
            key: &key.span,
            value,
        };
        node.entries(&mut self.problems).into_iter().map(entry).collect()
    }

    /// A misspelt key is reported, and then read as the one that was meant.
    fn object<'a>(&mut self, node: &'a Yaml, what: &str, fields: &'static [Field]) -> Object<'a> {
        let is_top = fields[0].name == fields::FILE[0].name;
        let names =
            fields.iter().filter(|field| !matches!(field.shape, Shape::Foreign)).map(|field| field.name);
        let mut entries = self.map(node, what);
        let written: Vec<_> = entries.iter().map(|entry| entry.name).take(64).collect();
        entries.retain_mut(|entry| match fields.iter().find(|field| field.name == entry.name) {
            Some(Field { shape: Shape::Foreign, .. }) => {
                let message = format!("`{}` is unsupported, so this recipe will not boot", entry.name);
                self.problems.push(Diagnostic::new(Code::Unsupported, entry.key, message));
                false
            }
            Some(_) => true,
            None if is_top && entry.name.starts_with("x-") => false,
            None => {
                let missing = names.clone().filter(|name| !written.contains(name));
                let mut problem = Diagnostic::new(
                    Code::UnknownKey,
                    entry.key,
                    format!("{what} has no key `{}`", entry.name),
                );
                problem = problem.suggest(entry.name, missing.clone());
                if entry.name.starts_with(char::is_whitespace) {
                    problem = problem
                        .help("it starts with a non-breaking or other unusual space; indent with plain ones");
                }
                self.problems.push(problem);
                crate::text::closest(entry.name, missing).map(|meant| entry.name = meant).is_some()
            }
        });
        Object(entries)
    }

    /// Any scalar as it was spelled, even an empty one.
    fn scalar(&mut self, entry: Entry<'_>) -> Option<Spanned<String>> {
        let problem =
            |code, message| Diagnostic::new(code, entry.span(), format!("`{}` {message}", entry.name));
        match entry.value.text() {
            Some(text) if text.contains('\0') => self.report(problem(Code::BadValue, "cannot hold a NUL")),
            Some(text) => Some(Spanned { value: text.to_owned(), span: entry.span().clone() }),
            None => self.report(
                problem(Code::WrongType, "takes text here, not a list or a map")
                    .help("quote text that has `: ` in it"),
            ),
        }
    }

    fn text(&mut self, entry: Entry<'_>) -> Option<Spanned<String>> {
        match self.scalar(entry)? {
            text if text.value.is_empty() => {
                self.report(Diagnostic::new(Code::BadValue, &text.span, format!("`{}` is empty", entry.name)))
            }
            text => Some(text),
        }
    }

    fn choice<T: Copy>(&mut self, entry: Entry<'_>, choices: &[(&'static str, T)]) -> Option<T> {
        let word = self.text(entry)?;
        choices.iter().find(|(name, _)| *name == word.value).map(|(_, value)| *value).or_else(|| {
            let problem = Diagnostic::new(
                Code::BadValue,
                &word.span,
                format!("`{}` cannot be `{}`", entry.name, word.value),
            );
            self.report(problem.suggest(&word.value, choices.iter().map(|(name, _)| *name)))
        })
    }

    fn boolean(&mut self, entry: Entry<'_>) -> Option<bool> {
        match &*entry.value.text().unwrap_or_default().to_ascii_lowercase() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => self.report(Diagnostic::new(
                Code::WrongType,
                entry.span(),
                format!("`{}` must be true or false", entry.name),
            )),
        }
    }

    /// Each item, under the list's own key.
    fn list<'a>(&mut self, entry: Entry<'a>) -> Vec<Entry<'a>> {
        let problem =
            || Diagnostic::new(Code::WrongType, entry.span(), format!("`{}` must be a list", entry.name));
        match &entry.value.value {
            Value::List(items) => return items.iter().map(|value| Entry { value, ..entry }).collect(),
            _ if entry.value.is_null() => {}
            Value::Map(_) => self.problems.push(problem().help("start each item with `- `")),
            Value::Scalar(scalar) => {
                let words = match entry.name {
                    "command" if !scalar.text.contains(['|', '&', ';', '<', '>', '$', '*', '\n']) => {
                        shell_words::split(&scalar.text).ok()
                    }
                    "command" => Some(vec!["sh".into(), "-c".into(), scalar.text.clone()]),
                    _ => None,
                };
                let words = words.unwrap_or_else(|| vec![scalar.text.clone()]);
                let list = words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(", ");
                let mut problem = problem();
                problem.message += ", not a string";
                // A block scalar's span leaves out its `|`.
                let is_block = !scalar.plain && scalar.text.ends_with('\n');
                self.problems.push(if is_block {
                    problem
                } else {
                    problem.fix(entry.span(), format!("[{list}]"))
                });
            }
        }
        Vec::new()
    }
}

/// A word as it can stand in a flow list.
fn quoted(word: &str) -> String {
    let is_plain = word.len() > 1 && word.chars().all(|c| c.is_alphanumeric() || "-_./=".contains(c))
        || word.chars().all(char::is_alphanumeric);
    if is_plain && !word.is_empty() { word.to_owned() } else { serde_json::Value::from(word).to_string() }
}
