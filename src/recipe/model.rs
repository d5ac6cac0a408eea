//! A recipe as written, before the host is consulted.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::yaml::Yaml;
use super::{Diagnostic, Egress, Owner, Span, Spanned, Template};
use crate::store::{Place, Space};

#[derive(Debug)]
pub struct Recipe {
    pub name: Spanned<String>,
    pub description: String,
    /// With none, the worktree or copy is made and no box boots.
    pub image: Option<Spanned<Image>>,
    pub workdir: BoxPath,
    pub command: Vec<String>,
    pub setup: Vec<String>,
    pub keep: bool,
    /// Where it says that the box may set the clipboard.
    pub clipboard: Option<Span>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<Spanned<String>>,
    pub egress: Spanned<Egress>,
    pub ports: Vec<Spanned<Port>>,
    pub host_ports: Vec<Spanned<u16>>,
    /// With the sockets.
    pub sources: Vec<Source>,
    pub yaml: Arc<Yaml>,
    /// What is wrong with its text. The fields above hold what could be read.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug)]
pub enum Image {
    Named(String),
    Dockerfile { dockerfile: Spanned<Template>, context: Option<Spanned<Template>> },
    Ref(oci_client::Reference),
}

/// A port in the box that the host's loopback leads to.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    /// With none, any that is free.
    pub on_host: Option<u16>,
    pub in_box: u16,
}

#[derive(Debug)]
pub struct Source {
    pub kind: Spanned<SourceKind>,
    /// The space that `origin` lies in. With none, it is a path of the host's.
    pub space: Option<(Owner, Space)>,
    pub origin: Spanned<Template>,
    /// Only a recipe with no box can do without.
    pub path: Option<Spanned<BoxPath>>,
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceKind {
    Mount,
    Mkmount,
    Copy(Place),
    Worktree(Place),
    Socket,
}

impl SourceKind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Mount => "mount",
            Self::Mkmount => "mkmount",
            Self::Copy(_) => "copy",
            Self::Worktree(_) => "worktree",
            Self::Socket => "socket",
        }
    }

    /// Where it lands in the node that it makes, if it makes one.
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Copy(at) | Self::Worktree(at) => Some(at),
            Self::Mount | Self::Mkmount | Self::Socket => None,
        }
    }
}

/// An absolute path in a box, free of `..`, whose only variable is `$NODE_ID`.
#[derive(Clone, Debug)]
pub struct BoxPath(pub(super) Template);

impl BoxPath {
    pub fn for_node(&self, id: &str) -> PathBuf {
        self.0.expand(|_| id.into()).components().collect()
    }

    /// For comparing and showing, before there is a node.
    pub fn as_written(&self) -> PathBuf {
        self.for_node("$NODE_ID")
    }
}

impl Default for BoxPath {
    fn default() -> Self {
        Self(Template { parts: Vec::new(), tail: "/work".into() })
    }
}

/// The top-level `reconcile`.
#[derive(Debug, Default)]
pub struct Reconcile {
    pub check: Option<String>,
    pub recipe: Option<Spanned<String>>,
    pub strategy: Option<Strategy>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    #[default]
    Merge,
    Squash,
    Rebase,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
