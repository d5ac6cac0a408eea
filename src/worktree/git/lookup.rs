//! Reading refs while `git pack-refs` may be moving them.
//!
//! A reader that has the old `packed-refs` and then misses a loose ref would take that ref for
//! deleted. So every read is done again until `packed-refs` has stood still throughout.

use std::path::Path;

use anyhow::Result;
use gix::ObjectId;
use gix::bstr::BString;
use gix::refs::Target;
use gix::refs::file::Store;

use super::Repo;
use crate::store::files;

const TRIES: usize = 20;

/// Git's own limit on a chain of symbolic refs.
const MAX_LINKS: usize = 5;

impl Repo {
    /// The commit at the ref with this full name.
    pub fn tip(&self, name: &str) -> Result<Option<ObjectId>> {
        let Some(id) = peek(self.common_dir(), self.object_hash(), name)? else { return Ok(None) };
        Ok(Some(self.find_object(id)?.peel_to_commit()?.id))
    }

    /// The refs under `prefix`, by the rest of their names.
    pub fn refs_under(&self, prefix: &str) -> Result<Vec<(BString, ObjectId)>> {
        read_steadily(self.common_dir(), self.object_hash(), |refs| {
            let mut found = Vec::new();
            for reference in refs.iter()?.prefixed(prefix.try_into()?)? {
                let reference = reference?;
                let name = reference.name.as_bstr()[prefix.len()..].to_owned();
                found.extend(reference.target.try_id().map(|id| (name, id.to_owned())));
            }
            Ok(found)
        })
    }
}

/// What the ref with this full name points at. It needs no open repository, nor the object.
pub fn peek(common_dir: &Path, hash: gix::hash::Kind, name: &str) -> Result<Option<ObjectId>> {
    read_steadily(common_dir, hash, |refs| {
        let mut found = refs.try_find(name)?;
        for _ in 0..MAX_LINKS {
            match found.map(|reference| reference.target) {
                Some(Target::Symbolic(next)) => found = refs.try_find(next.as_ref())?,
                Some(Target::Object(id)) => return Ok(Some(id)),
                None => break,
            }
        }
        Ok(None)
    })
}

fn read_steadily<T>(
    common_dir: &Path,
    hash: gix::hash::Kind,
    read: impl Fn(&Store) -> Result<T>,
) -> Result<T> {
    let (packed, mut tries) = (common_dir.join("packed-refs"), 0);
    loop {
        let before = files::version(&packed);
        let found = read(&Store::at(common_dir.to_owned(), hash));
        tries += 1;
        // An error may be that of a loose ref that went away while its folder was being listed.
        if tries == TRIES || found.is_ok() && files::version(&packed) == before {
            return found;
        }
    }
}
