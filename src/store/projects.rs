//! Which repository each project is.
//!
//! A repository carries its project's id in a file in its git dir, and the store notes where it last
//! saw that. The note outlasts the project's node, as its trust and its undo entries do.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Kind, Node, NodeId, Project, Store, WorktreeRecord, files};

const FOLDER: &str = "projects";
const MARK: &str = "dabs.id";

/// A repository as the store last saw it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub format: u32,
    pub project: Project,
    pub inode: Option<Inode>,
    /// A commit with no parents, by which to know another clone.
    pub root: Option<String>,
}

/// A folder's number and time of birth. A rename keeps both, and no copy has both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inode(u64, SystemTime);

impl Inode {
    /// `None` also on a file system that keeps no such time.
    pub fn of(folder: &Path) -> Option<Self> {
        let found = folder.metadata().ok()?;
        Some(Self(found.ino(), found.created().ok()?))
    }
}

/// The project that the repository with this git dir says it is.
pub fn marked_project(git_dir: &Path) -> Option<NodeId> {
    NodeId::parse(std::fs::read_to_string(git_dir.join(MARK)).ok()?.trim())
}

pub fn mark_project(git_dir: &Path, id: &NodeId) -> Result<()> {
    files::write(&git_dir.join(MARK), format!("{id}\n"))
}

impl Store {
    /// `None` also if the note is damaged, since it is made again from the project's node.
    pub fn sighting(&self, project: &NodeId) -> Option<Sighting> {
        files::read_json(&self.root.join(FOLDER).join(project.as_str())).ok()?
    }

    pub fn sightings(&self) -> Result<Vec<(NodeId, Sighting)>> {
        let with_sighting = |id: NodeId| Some((self.sighting(&id)?, id)).map(|(sighting, id)| (id, sighting));
        Ok(self.ids_in(FOLDER)?.into_iter().filter_map(with_sighting).collect())
    }

    pub fn save_sighting(&self, project: &NodeId, sighting: &Sighting) -> Result<()> {
        files::write_json(&self.folder(FOLDER)?.join(project.as_str()), sighting)
    }
}

/// Where the folders of a repository were, and where they are now.
pub struct Relocation(Vec<(PathBuf, PathBuf)>);

impl Relocation {
    pub fn between(old: &Project, new: &Project) -> Self {
        let git_dirs = old.git_dir.clone().zip(new.git_dir.clone());
        // With a bare repository, `path` is whichever checkout a command has run in, and that may have stayed.
        let has_moved =
            !old.path.exists() || old.git_dir.as_ref().is_some_and(|dir| dir.starts_with(&old.path));
        Self(git_dirs.into_iter().chain(has_moved.then(|| (old.path.clone(), new.path.clone()))).collect())
    }

    /// Changes `path` if it is in a folder that has moved. A second call changes nothing.
    pub fn apply(&self, path: &mut PathBuf) {
        for (from, to) in &self.0 {
            if to.starts_with(from) && path.starts_with(to) {
                return;
            }
            if let Ok(rest) = path.strip_prefix(from) {
                *path = to.join(rest).components().collect();
                return;
            }
        }
    }

    fn apply_to_worktree(&self, record: &mut WorktreeRecord) {
        self.apply(&mut record.origin);
        self.apply(&mut record.git_dir);
        record.submodules.iter_mut().for_each(|submodule| self.apply_to_worktree(submodule));
    }
}

impl Node {
    /// Changes the paths in the record, and does not save it.
    pub fn relocate(&mut self, relocation: &Relocation) {
        match &mut self.kind {
            Kind::Project(project) => {
                project.git_dir.iter_mut().chain([&mut project.path]).for_each(|path| relocation.apply(path));
            }
            Kind::Workdir(workdir) => relocation.apply(&mut workdir.origin),
            Kind::Worktree(record) => relocation.apply_to_worktree(record),
            Kind::Box(_) | Kind::Unreadable(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relocation_can_be_applied_twice() {
        let at = |path: &str| Project { path: path.into(), git_dir: Some(Path::new(path).join(".git")) };
        for (old, new) in [("/a", "/b"), ("/a", "/a/main"), ("/a/main", "/a")] {
            let (relocation, mut path) = (Relocation::between(&at(old), &at(new)), Path::new(old).join("x"));
            for _ in 0..2 {
                relocation.apply(&mut path);
                assert_eq!(path, Path::new(new).join("x"));
            }
        }
        let mut neighbour = PathBuf::from("/ab");
        Relocation::between(&at("/a"), &at("/b")).apply(&mut neighbour);
        assert_eq!(neighbour, Path::new("/ab"));
    }
}
