//! Every key of a recipe file, with its meaning. The reader, the JSON Schema and the editor's help
//! all come from this one table.

use serde_json::{Value, json};

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub doc: &'static str,
}

#[derive(Debug)]
pub enum Shape {
    Text,
    Boolean,
    Choice(&'static [&'static str]),
    List(&'static Shape),
    /// Keys of the user's choosing.
    Map(&'static Shape),
    Object(&'static [Field]),
    Either(&'static [Shape]),
    /// A field of the original dabs that this one refuses.
    Foreign,
}

use Shape::{Boolean, Choice, Either, Foreign, List, Map, Object, Text};

const fn field(name: &'static str, shape: Shape, doc: &'static str) -> Field {
    Field { name, shape, doc }
}

pub const FILE: &[Field] = &[
    field("default", Text, "The recipe that `git dabs up` boots when none is named."),
    field(
        "recipes",
        Map(&Object(RECIPE)),
        "Recipes by name. One replaces a bundled or global recipe of its name.",
    ),
    field(
        "reconcile",
        Object(RECONCILE),
        "How `git dabs reconcile` lands worktrees. It is read from the base.",
    ),
];

pub const RECONCILE: &[Field] = &[
    field("check", Text, "A shell line that must pass, in a fresh box, on what would land."),
    field("recipe", Text, "The recipe for the check's box."),
    field("strategy", Choice(&["merge", "squash", "rebase"]), "How a worktree's commits get onto the base."),
];

pub const RECIPE: &[Field] = &[
    field("description", Text, "One line for `git dabs recipes`."),
    field("image", Either(&[Text, Object(IMAGE)]), "What the box's `/` starts as. With none, no box boots."),
    field("workdir", Text, "Where commands start: `/work` unless given. It may name `$NODE_ID`."),
    field("command", List(&Text), "The program and its arguments: `[sh]` unless given."),
    field("setup", List(&Text), "Shell lines that run in the first box on a new worktree or copy."),
    field("keep", Boolean, "Whether the box stays live after its command ends."),
    field("clipboard", Boolean, "Whether the box may set your clipboard. It can never read it."),
    field("env", Map(&Text), "Variables for the box. Nothing in a value is expanded."),
    field("pass_env", List(&Text), "Variables whose values are taken from the host at boot, if set."),
    field(
        "egress",
        Either(&[Choice(&["open", "none"]), Object(EGRESS)]),
        "Where the box may connect: `open` unless given.",
    ),
    field("ports", List(&Text), "Box ports to reach from the host's loopback: `PORT` or `HOST:BOX`."),
    field("host_ports", List(&Text), "Host loopback ports that the box may reach, at the same numbers."),
    field("sockets", List(&Object(SOCKET)), "Unix sockets of the host's that the box may reach."),
    field("sources", List(&Object(SOURCE)), "What is put into the box, and where."),
    field("target", Foreign, "Another machine to boot on."),
    field("publish", Foreign, "Services to publish."),
];

pub const IMAGE: &[Field] = &[
    field("dockerfile", Text, "The Dockerfile to build."),
    field("context", Text, "The folder that the build sees: the Dockerfile's own unless given."),
    field("ref", Text, "An image to pull, as in `registry/name:tag`."),
];

const HOSTS: Shape = Either(&[List(&Text), Text]);

pub const EGRESS: &[Field] = &[
    field(
        "allow",
        HOSTS,
        "The only hosts that the box may reach: `x.com`, `*.x.com`, `x.com:443`, or a group such as `@npm`.",
    ),
    field("deny", HOSTS, "Hosts that the box may not reach."),
    field("http_proxy", Foreign, "A chain of proxies."),
];

pub const SOCKET: &[Field] =
    &[field("socket", Text, "The socket on the host."), field("path", Text, "Where it appears in the box.")];

/// The keys of which a source has exactly one.
pub const KINDS: [&str; 4] = ["mount", "mkmount", "copy", "worktree"];

pub const SOURCE: &[Field] = &[
    field("mount", Text, "A file or folder of the host's, live: the box's writes reach it, unless `ro`."),
    field("mkmount", Text, "A `mount` whose folder is made if it is missing."),
    field("copy", Text, "A snapshot in a workdir node, which outlives the box. The original is untouched."),
    field("worktree", Text, "A fresh branch and checkout of this repository, which outlive the box."),
    field("path", Text, "Where it appears in the box. It may name `$NODE_ID`."),
    field("ro", Boolean, "Whether the box may only read it."),
    field(
        "at",
        Text,
        "Where in its own node's spaces a worktree or copy lands: under `$NODE_HELD` unless given.",
    ),
];

/// The JSON Schema of a recipe file.
pub fn schema() -> Value {
    let mut schema = Object(FILE).schema();
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("dabs.yaml");
    schema["patternProperties"]["^x-"] = json!({});
    schema
}

impl Shape {
    /// The forms that a value can take.
    pub fn forms(&self) -> &[Self] {
        if let Either(forms) = self { forms } else { std::slice::from_ref(self) }
    }

    fn schema(&self) -> Value {
        match self {
            Text => json!({ "type": ["string", "number", "boolean"] }),
            Boolean => json!({ "anyOf": [{ "type": "boolean" }, { "enum": ["yes", "no", "on", "off"] }] }),
            Choice(words) => json!({ "enum": words }),
            List(item) => json!({ "type": ["array", "null"], "items": item.schema() }),
            Map(value) => json!({ "type": ["object", "null"], "additionalProperties": value.schema() }),
            Either(shapes) => json!({ "anyOf": shapes.iter().map(Self::schema).collect::<Vec<_>>() }),
            Foreign => json!({ "deprecated": true }),
            Object(fields) => {
                let mut schema = json!({ "type": ["object", "null"], "additionalProperties": false });
                for field in *fields {
                    schema["properties"][field.name] = field.shape.schema();
                    schema["properties"][field.name]["description"] = json!(field.doc);
                }
                schema
            }
        }
    }
}
