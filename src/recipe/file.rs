//! One file of recipes.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::yaml::Document;
use super::{Code, Diagnostic, Recipe, Reconcile, Report, Spanned, read};

pub const MAX_BYTES: usize = 1 << 20;

/// A later layer's recipe replaces an earlier one's of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    Bundled,
    Global,
    /// Anyone may have written it, so what it asks of the host needs trust.
    Project,
}

impl std::fmt::Display for Layer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

#[derive(Debug)]
pub struct File {
    pub path: PathBuf,
    pub layer: Layer,
    pub text: String,
    pub document: Document,
    pub default: Option<Spanned<String>>,
    pub recipes: Vec<Recipe>,
    pub reconcile: Reconcile,
    /// What is wrong with the file as a whole. Nobody can tell which recipes that hides.
    pub diagnostics: Vec<Diagnostic>,
}

impl File {
    pub fn read(path: &Path, layer: Layer) -> Result<Self> {
        Self::read_as(path, path, layer)
    }

    /// The file at `path`, as if it were at `identity`.
    pub fn read_as(path: &Path, identity: &Path, layer: Layer) -> Result<Self> {
        let read = || -> Result<_> {
            ensure!(path.metadata()?.is_file(), "it is not a regular file");
            let mut bytes = Vec::new();
            std::fs::File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        Ok(Self::decode(identity, layer, &read().with_context(|| format!("cannot read {}", path.display()))?))
    }

    pub fn decode(path: &Path, layer: Layer, bytes: &[u8]) -> Self {
        if bytes.len() > MAX_BYTES {
            return Self::refused(path, layer, String::new(), too_long());
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        match text.find('\u{fffd}').filter(|_| malformed) {
            Some(at) => Self::refused(path, layer, text.into(), not_utf8(at, '\u{fffd}')),
            None => Self::parse(path, layer, text.into()),
        }
    }

    pub fn parse(path: &Path, layer: Layer, text: String) -> Self {
        if path.ends_with("dabs.yml") || path.ends_with("recipes.yml") {
            let [wrong, right] = [path, &path.with_extension("yaml")]
                .map(|path| path.file_name().unwrap_or_default().display().to_string());
            let problem = Diagnostic::new(
                Code::FileName,
                &(0..0),
                format!("this file is named {wrong}, and dabs reads only {right}"),
            );
            return Self::refused(path, layer, text, problem.help("rename it"));
        }
        let document = match text.find('\0') {
            _ if text.len() > MAX_BYTES => Err(too_long()),
            Some(at) => Err(not_utf8(at, '\0')),
            None => Document::parse(&text),
        };
        match document {
            Ok(document) => read::file(Self { document, ..Self::empty(path, layer, text) }),
            Err(problem) => Self::refused(path, layer, text, problem),
        }
    }

    fn refused(path: &Path, layer: Layer, text: String, problem: Diagnostic) -> Self {
        Self { diagnostics: vec![problem], ..Self::empty(path, layer, text) }
    }

    fn empty(path: &Path, layer: Layer, text: String) -> Self {
        Self {
            path: path.into(),
            layer,
            text,
            document: Document::default(),
            default: None,
            recipes: Vec::new(),
            reconcile: Reconcile::default(),
            diagnostics: Vec::new(),
        }
    }

    /// All that is wrong with the text, on any host.
    pub fn own_diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        let in_recipes = self.recipes.iter().flat_map(|recipe| &recipe.diagnostics);
        self.diagnostics.iter().chain(&self.reconcile.diagnostics).chain(in_recipes)
    }

    /// In the order of the text. Recipes that share an anchor share its mistakes, which show once.
    pub fn report(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Report {
        let mut diagnostics: Vec<_> = diagnostics.into_iter().collect();
        diagnostics
            .sort_by(|a, b| (a.span.start, a.code, &a.message).cmp(&(b.span.start, b.code, &b.message)));
        diagnostics.dedup();
        Report { path: self.path.clone(), text: self.text.clone(), diagnostics }
    }
}

fn too_long() -> Diagnostic {
    Diagnostic::new(Code::Limit, &(0..0), "the file is larger than 1 MiB")
}

fn not_utf8(at: usize, found: char) -> Diagnostic {
    Diagnostic::new(Code::Encoding, &(at..at + found.len_utf8()), "the file is not UTF-8 text")
        .help("save it as UTF-8, or as UTF-16 with a byte order mark")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const SAMPLE: &str = "x-a: &a {image: shell, env: {É: \"$NODE_TMP\\n\"}}\r\ndefault: d\nrecipes:\n  d:\n    <<: *a\n    \
        description: >\n      😀 folded\n      text\n    command: [sh, 'it''s']\n    sources:\n      \
        - {mkmount: $NODE_VOLUME/é, path: /c, ro: yes}\n      - worktree: .\n        path: \"/w/${NODE_ID}\"\n        at: $NODE_HELD/w\n";

    const PIECES: &[&str] = &[
        "", "\n", "\r", "\t", " ", ": ", "- ", "? ", "[", "]", "{", "}", ",", "'", "\"", "\\", "#", "|", ">",
        "&a ", "*a", "<<: ", "!", "!!str ", "---\n", "...\n", "%", "$", "${", "..", "~", "é", "😀", "\u{a0}",
        "\u{85}", "\u{feff}",
    ];

    proptest! {
        #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn parsing_never_panics_and_every_range_lies_inside_the_text(
            edits in prop::collection::vec((0..SAMPLE.len(), 0..12usize, prop::sample::select(PIECES)), 0..5),
        ) {
            let mut text = SAMPLE.to_owned();
            for (at, length, piece) in edits {
                text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + length), piece);
            }
            let file = File::parse(Path::new("dabs.yaml"), Layer::Project, text.clone());
            for diagnostic in file.own_diagnostics() {
                prop_assert!(text.get(diagnostic.span.clone()).is_some(), "{diagnostic:?}");
                prop_assert!(diagnostic.fix.iter().all(|fix| text.get(fix.span.clone()).is_some()), "{diagnostic:?}");
            }
        }
    }
}
