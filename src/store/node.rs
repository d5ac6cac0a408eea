//! A node's record: `nodes/<id>/node.json`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Place, Space, Store, files};

const FORMAT: u32 = 1;
const RECORD: &str = "node.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub format: u32,
    pub id: NodeId,
    pub name: Option<String>,
    pub parent: Option<NodeId>,
    pub project: NodeId,
    /// Milliseconds since the Unix epoch. In a project it only ever grows, whatever the clock does.
    pub created: u64,
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(skip)]
    pub dir: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Kind {
    Project(Project),
    Workdir(Workdir),
    Worktree(WorktreeRecord),
    Box(BoxRecord),
    /// Stands in for a record that cannot be read, and says why.
    #[serde(skip)]
    Unreadable(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    /// The user's folder, which dabs never deletes.
    pub path: PathBuf,
    /// The git dir that all of the repository's checkouts share.
    pub git_dir: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workdir {
    /// What was copied.
    pub origin: PathBuf,
    pub at: Place,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeRecord {
    /// The user's checkout from which it was cut.
    pub origin: PathBuf,
    /// The repository's shared git dir.
    pub git_dir: PathBuf,
    /// The branch that dabs made, as in `dabs/fix`.
    pub branch: String,
    /// The recipe that cut it.
    pub recipe: String,
    /// The full name of the ref that it was cut from.
    pub base: String,
    pub at: Place,
    /// The checkout and the branch are removed, and the node stays only for a volume.
    pub gone: bool,
    /// Each is a worktree of the submodule's own repository, at its path inside this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub submodules: Vec<WorktreeRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BoxRecord {
    pub instance: String,
    pub recipe: String,
    /// The recipe as it was at boot, in YAML.
    pub recipe_text: String,
    /// The toolchains that it was given from the host.
    pub carried: Vec<String>,
    /// The id of the built or pulled image that it stands on.
    #[serde(default)]
    pub image: Option<String>,
    /// Each published port of its own, and the one on the host's loopback that leads there.
    #[serde(default)]
    pub ports: Vec<(u16, u16)>,
    /// It may set the user's clipboard.
    #[serde(default)]
    pub clipboard: bool,
    /// The node stays after the box has ended, even with empty spaces.
    pub lasting: bool,
}

impl Node {
    /// A node that is not yet in the store.
    pub fn new(store: &Store, id: NodeId, parent: Option<&Node>, kind: Kind) -> Self {
        Self {
            format: FORMAT,
            name: None,
            parent: parent.map(|parent| parent.id.clone()),
            project: parent.map_or(&id, |parent| &parent.project).clone(),
            created: now(),
            kind,
            dir: store.node_dir(&id),
            id,
        }
    }

    pub(super) fn load(id: &NodeId, dir: PathBuf) -> Option<Self> {
        let node = Self::read(id, &dir).unwrap_or_else(|error| {
            Some(Self {
                format: FORMAT,
                id: id.clone(),
                name: None,
                parent: None,
                project: id.clone(),
                created: 0,
                kind: Kind::Unreadable(format!("{error:#}")),
                dir: PathBuf::new(),
            })
        })?;
        Some(Self { dir, ..node })
    }

    fn read(id: &NodeId, dir: &Path) -> Result<Option<Self>> {
        let Some(json) = files::read_json::<serde_json::Value>(&dir.join(RECORD))? else {
            return Ok(None);
        };
        if json["format"].as_u64() > Some(FORMAT.into()) {
            bail!("a newer git-dabs wrote its record");
        }
        let node: Self = serde_json::from_value(json)?;
        ensure!(node.id == *id, "its record is that of {}", node.id);
        Ok(Some(node))
    }

    pub fn save(&self) -> Result<()> {
        files::write_json(&self.dir.join(RECORD), self)
    }

    /// Changes and saves the record, if it is a box's.
    pub fn update_box(&mut self, change: impl FnOnce(&mut BoxRecord)) -> Result<()> {
        let Kind::Box(record) = &mut self.kind else { return Ok(()) };
        change(record);
        self.save()
    }

    /// What to call the node in a message: its name, or else its id.
    pub fn handle(&self) -> &str {
        self.name.as_deref().unwrap_or(self.id.as_str())
    }

    pub fn space(&self, space: Space) -> PathBuf {
        self.dir.join(space.name())
    }

    /// Where the checkout of a worktree or the copy of a workdir lies.
    pub fn place(&self) -> Option<&Place> {
        match &self.kind {
            Kind::Workdir(Workdir { at, .. }) | Kind::Worktree(WorktreeRecord { at, gone: false, .. }) => {
                Some(at)
            }
            _ => None,
        }
    }

    /// The project's folder, the checkout, the copy, or else the node's own folder.
    pub fn path(&self) -> PathBuf {
        match (&self.kind, self.place()) {
            (Kind::Project(project), _) => project.path.clone(),
            (_, Some(at)) => at.under(&self.dir),
            (_, None) => self.dir.clone(),
        }
    }

    pub fn as_box(&self) -> Option<&BoxRecord> {
        match &self.kind {
            Kind::Box(record) => Some(record),
            _ => None,
        }
    }

    /// The record of a worktree that still has its checkout and branch.
    pub fn as_worktree(&self) -> Option<&WorktreeRecord> {
        match &self.kind {
            Kind::Worktree(record) if !record.gone => Some(record),
            _ => None,
        }
    }

    pub fn stands_on(&self, other: &Node) -> bool {
        self.parent.as_ref() == Some(&other.id)
    }
}

impl Kind {
    pub fn name(&self) -> Option<&'static str> {
        match self {
            Self::Project(_) => Some("project"),
            Self::Workdir(_) => Some("workdir"),
            Self::Worktree(_) => Some("worktree"),
            Self::Box(_) => Some("box"),
            Self::Unreadable(_) => None,
        }
    }
}

/// A slug such as `myproj-a5e689c8`, safe as a file name and inside a ref name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct NodeId(String);

impl NodeId {
    pub fn parse(text: &str) -> Option<Self> {
        let (label, digits) = text.rsplit_once('-')?;
        let valid =
            label == slug(label) && digits.len() == 8 && digits.bytes().all(|b| b.is_ascii_hexdigit());
        valid.then(|| Self(text.to_owned()))
    }

    pub fn random(label: &str) -> Result<Self> {
        Ok(Self(format!("{}-{}", slug(label), random_hex(4)?)))
    }

    /// An id for a project that has none yet. `salt` tells it from others that have been at its path.
    pub fn of_project(project: &Project, salt: &str) -> Result<Self> {
        let key = project.git_dir.as_ref().unwrap_or(&project.path);
        let hidden = key.file_name().is_some_and(|name| name == ".git" || name == ".bare");
        let named = key.parent().filter(|_| hidden).unwrap_or(key);
        let label = named.file_name().unwrap_or_default().to_string_lossy();
        let digest = files::digest([key.as_os_str().as_encoded_bytes(), salt.as_bytes()].concat());
        Ok(Self(format!("{}-{}", slug(label.trim_end_matches(".git")), &digest[..8])))
    }

    /// The part before the digits.
    pub fn label(&self) -> &str {
        &self.0[..self.0.len() - "-12345678".len()]
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for NodeId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("`{text}` is not a node id"))
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Milliseconds since the Unix epoch.
pub fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis()
        .try_into()
        .unwrap_or(u64::MAX)
}

pub fn random_hex(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    rustix::rand::getrandom(&mut random[..], rustix::rand::GetRandomFlags::empty())?;
    Ok(hex::encode(random))
}

/// Up to 24 lower-case letters, digits and dashes that recall `label`.
pub fn slug(label: &str) -> String {
    let words = label.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    slug.truncate(24);
    match slug.trim_end_matches('-') {
        "" => "node".to_owned(),
        slug => slug.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_label_gives_a_valid_id() -> Result<()> {
        for (label, slug) in [("it's a:b,c", "it-s-a-b-c"), ("../..", "node"), ("My Projé", "my-proj")] {
            let id = NodeId::random(label)?;
            assert_eq!(id.label(), slug);
            assert_eq!(NodeId::parse(id.as_str()), Some(id));
        }
        assert_eq!(NodeId::parse("../x-12345678"), None);
        Ok(())
    }
}
