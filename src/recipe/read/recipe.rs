//! Reading one recipe.

use std::collections::{BTreeMap, BTreeSet};

use super::{Entry, Object, Reader};
use crate::recipe::{Code, Diagnostic, Egress, Recipe, Source, Spanned, Template, fields};

pub(super) fn read(entry: Entry<'_>) -> Recipe {
    let mut reader = Reader::default();
    let object = reader.object(entry.value, "a recipe", fields::RECIPE);
    let has_box = object.get("image").is_some();
    let sources = object.get("sources").map(|list| reader.list(list)).unwrap_or_default();
    let written = sources.len();
    let mut sources: Vec<_> =
        sources.into_iter().filter_map(|source| reader.source(source, has_box)).collect();
    if has_box {
        let sockets = object.get("sockets").map(|list| reader.list(list)).unwrap_or_default();
        sources.extend(sockets.into_iter().filter_map(|socket| reader.socket(socket)));
        reader.check_fit(&sources);
    } else if written == sources.len() {
        reader.check_boxless(entry, &object, &sources);
    }
    let (ports, host_ports) = reader.ports(&object);
    let egress = object.get("egress");
    Recipe {
        name: Spanned { value: entry.name.into(), span: entry.key.clone() },
        description: object
            .get("description")
            .and_then(|entry| reader.scalar(entry))
            .map(|text| text.value)
            .unwrap_or_default(),
        image: object.get("image").and_then(|entry| reader.image(entry)),
        workdir: object
            .get("workdir")
            .and_then(|entry| reader.box_path(entry))
            .map(|path| path.value)
            .unwrap_or_default(),
        command: Some(reader.strings(object.get("command")))
            .filter(|words| !words.is_empty())
            .unwrap_or(vec!["sh".into()]),
        setup: reader.strings(object.get("setup")),
        keep: object.get("keep").and_then(|entry| reader.boolean(entry)).unwrap_or_default(),
        clipboard: object
            .get("clipboard")
            .filter(|entry| reader.boolean(*entry) == Some(true))
            .map(|entry| entry.key.clone()),
        env: object.get("env").map(|entry| reader.env(entry)).unwrap_or_default(),
        pass_env: object.get("pass_env").map(|entry| reader.pass_env(entry)).unwrap_or_default(),
        egress: Spanned {
            value: egress.map_or(Egress::Open, |entry| reader.egress(entry).unwrap_or(Egress::None)),
            span: egress.unwrap_or(entry).key.clone(),
        },
        ports,
        host_ports,
        sources,
        yaml: entry.value.clone(),
        diagnostics: reader.problems,
    }
}

impl Reader {
    fn strings(&mut self, list: Option<Entry<'_>>) -> Vec<String> {
        let items = list.map(|list| self.list(list)).unwrap_or_default();
        items.into_iter().filter_map(|item| Some(self.scalar(item)?.value)).collect()
    }

    fn env(&mut self, entry: Entry<'_>) -> BTreeMap<String, String> {
        let mut env = BTreeMap::new();
        for entry in self.map(entry.value, "`env`") {
            self.check_name(&Spanned { value: entry.name.into(), span: entry.key.clone() });
            let template = Template::parse(entry.value).unwrap_or_default();
            for variable in template.variables().filter(|variable| variable.space().is_some()) {
                let message = format!("`${}` is never expanded in `env`", variable.value);
                let help = "mount the space with a source, and write its box path here";
                self.problems
                    .push(Diagnostic::new(Code::UnexpandedVariable, &variable.span, message).help(help));
            }
            env.extend(self.scalar(entry).map(|text| (entry.name.to_owned(), text.value)));
        }
        env
    }

    fn pass_env(&mut self, entry: Entry<'_>) -> Vec<Spanned<String>> {
        let names: Vec<_> = self.list(entry).into_iter().filter_map(|item| self.text(item)).collect();
        names.iter().for_each(|name| self.check_name(name));
        names
    }

    fn check_name(&mut self, Spanned { value: name, span }: &Spanned<String>) {
        if name.is_empty() || name.contains(['=', '$', '\0']) || name.contains(char::is_whitespace) {
            let problem =
                Diagnostic::new(Code::BadValue, span, format!("`{name}` is not the name of a variable"));
            self.problems.push(match name.strip_prefix('$') {
                Some(bare) => problem.fix(span, bare.trim_matches(['{', '}'])),
                None => problem,
            });
        }
    }

    /// Whether the sources fit into one box.
    fn check_fit(&mut self, sources: &[Source]) {
        for extra in sources.iter().filter(|source| source.kind.value.place().is_some()).skip(1) {
            let message = "a box stands on one worktree or copy, and this is a second";
            self.problems.push(
                Diagnostic::new(Code::SeveralPlaces, &extra.kind.span, message)
                    .help("`mount` it with `ro: true` instead"),
            );
        }
        let mut taken = BTreeSet::new();
        for path in sources.iter().filter_map(|source| source.path.as_ref()) {
            if let Some(again) = taken.replace(path.value.as_written()) {
                let message = format!("an earlier source is at {} already", again.display());
                self.problems.push(Diagnostic::new(Code::RepeatedBoxPath, &path.span, message));
            }
        }
    }

    fn check_boxless(&mut self, recipe: Entry<'_>, object: &Object<'_>, sources: &[Source]) {
        let help = "add `image: shell` to boot a box";
        if sources.iter().all(|source| source.kind.value.place().is_none()) {
            let message =
                format!("`{}` makes nothing: it has no `image`, and no worktree or copy", recipe.name);
            return self.problems.push(Diagnostic::new(Code::MissingKey, recipe.key, message).help(help));
        }
        let fields = object.0.iter().filter(|entry| !["description", "sources"].contains(&entry.name));
        let mounts = sources.iter().filter(|source| source.kind.value.place().is_none());
        let unused = fields
            .map(|entry| (entry.name, entry.key))
            .chain(mounts.map(|source| (source.kind.value.name(), &source.kind.span)));
        for (name, span) in unused {
            self.problems.push(
                Diagnostic::new(
                    Code::Unused,
                    span,
                    format!("`{name}` does nothing in a recipe with no `image`"),
                )
                .help(help),
            );
        }
    }
}
