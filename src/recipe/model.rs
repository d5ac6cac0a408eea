use std::path::PathBuf;

use serde::Serialize;

/// A fresh worktree, and perhaps a box on it.
#[derive(Clone, Debug, Serialize)]
pub struct Recipe {
    pub description: &'static str,
    /// With none, the worktree is made and no box boots.
    pub image: Option<&'static str>,
    pub workdir: PathBuf,
    pub command: Vec<String>,
    pub egress: Egress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Egress {
    /// Anywhere but the host itself.
    Open,
    None,
}

pub fn bundled(name: &str) -> Option<Recipe> {
    let (description, image) = match name {
        "wt" => ("a fresh worktree, with no box", None),
        "wtbox" => ("a shell in a box on a fresh worktree", Some("shell")),
        _ => return None,
    };
    Some(Recipe {
        description,
        image,
        workdir: "/work".into(),
        command: vec!["sh".into()],
        egress: Egress::Open,
    })
}
