//! Variables in paths.

use std::path::{Component, Path, PathBuf};

use super::yaml::Yaml;
use super::{Code, Diagnostic, Span, Spanned};
use crate::store::Space;

pub const NODE_ID: &str = "NODE_ID";

/// Whose spaces a variable names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Node,
    Parent,
    Project,
}

pub const SPACE_VARIABLES: [(&str, Owner, Space); 11] = [
    ("NODE_VOLUME", Owner::Node, Space::Volume),
    ("NODE_HELD", Owner::Node, Space::Held),
    ("NODE_TMP", Owner::Node, Space::Tmp),
    ("PARENT_VOLUME", Owner::Parent, Space::Volume),
    ("PARENT_HELD", Owner::Parent, Space::Held),
    ("PARENT_TMP", Owner::Parent, Space::Tmp),
    ("PROJECT_VOLUME", Owner::Project, Space::Volume),
    ("PROJECT_HELD", Owner::Project, Space::Held),
    ("PROJECT_TMP", Owner::Project, Space::Tmp),
    ("NODE_EPHEMERAL", Owner::Node, Space::Held),
    ("PARENT_EPHEMERAL", Owner::Parent, Space::Held),
];

/// Text with `$NAME` or `${NAME}` in it. `$$` is a dollar sign.
#[derive(Clone, Debug, Default)]
pub struct Template {
    /// Each variable, with the text before it.
    pub parts: Vec<(String, Variable)>,
    pub tail: String,
}

pub type Variable = Spanned<String>;

impl Template {
    pub(super) fn parse(node: &Yaml) -> Result<Self, Diagnostic> {
        let text = node.text().unwrap_or_default();
        let (mut template, mut rest) = (Self::default(), text);
        while let Some((before, after)) = rest.split_once('$') {
            template.tail += before;
            let start = text.len() - after.len() - 1;
            let inner = after.strip_prefix('{').unwrap_or(after);
            let name =
                &inner[..inner.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(inner.len())];
            rest = &inner[name.len()..];
            if after.starts_with('{') {
                rest = rest.strip_prefix('}').filter(|_| !name.is_empty()).ok_or_else(|| {
                    Diagnostic::new(
                        Code::BadValue,
                        &node.part(&(start..text.len())),
                        "a variable is written `$NAME` or `${NAME}`",
                    )
                    .help("`$$` is a dollar sign")
                })?;
            }
            if name.is_empty() {
                template.tail.push('$');
                rest = rest.strip_prefix('$').unwrap_or(rest);
            } else {
                let span: Span = node.part(&(start..text.len() - rest.len()));
                template
                    .parts
                    .push((std::mem::take(&mut template.tail), Variable { value: name.into(), span }));
            }
        }
        template.tail += rest;
        Ok(template)
    }

    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.parts.iter().map(|(_, variable)| variable)
    }

    pub fn expand(&self, value: impl Fn(&Variable) -> std::ffi::OsString) -> PathBuf {
        let mut text = std::ffi::OsString::new();
        for (before, variable) in &self.parts {
            text.push(before);
            text.push(value(variable));
        }
        text.push(&self.tail);
        text.into()
    }

    /// Takes off the space variable that this starts with, if it does.
    pub(super) fn take_space(&mut self) -> Option<(Owner, Space)> {
        let space = self.parts.first().filter(|(before, _)| before.is_empty())?.1.space()?;
        let next = self.parts.get(1).map_or(&self.tail, |(before, _)| before);
        let ends_there = next.starts_with('/') || next.is_empty() && self.parts.len() == 1;
        ends_there.then(|| self.parts.remove(0)).map(|_| space)
    }
}

impl Variable {
    pub fn space(&self) -> Option<(Owner, Space)> {
        SPACE_VARIABLES
            .iter()
            .find(|(name, ..)| *name == self.value)
            .map(|(_, owner, space)| (*owner, *space))
    }

    /// If this looks like a slip for one of dabs's own variables, says so.
    pub(super) fn misspelling(&self) -> Option<Diagnostic> {
        let ours = SPACE_VARIABLES.iter().map(|(name, ..)| *name).chain([NODE_ID]);
        if ours.clone().any(|name| name == self.value) {
            return None;
        }
        let is_slip =
            |name: &&str| strsim::osa_distance(name, &self.value.to_ascii_uppercase()) <= name.len() / 5;
        let meant = crate::text::closest(&self.value, ours).filter(is_slip)?;
        let message = format!("there is no variable `${}`", self.value);
        Some(Diagnostic::new(Code::UnknownVariable, &self.span, message).fix(&self.span, format!("${meant}")))
    }
}

/// `path` as a way down from some folder, with no `.` or `..`; `None` if it climbs out of that.
pub fn downward(path: &Path) -> Option<PathBuf> {
    let mut down = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => down.push(name),
            Component::ParentDir if !down.pop() => return None,
            _ => {}
        }
    }
    Some(down)
}
