//! Reading a snapshot back, whether it has been settled or not, and in either format.

use std::io;
use std::path::PathBuf;

use crate::manifest;
use crate::record::Record;
use crate::repository::GitState;
use crate::store::{About, Saved, Store};

#[derive(Debug)]
pub(crate) struct Recalled {
    pub(crate) saved: Saved,
    pub(crate) about: About,
    pub(crate) record: Record,
    /// Format 1 stored these itself, in place of git's files.
    pub(crate) git: Option<StoredGit>,
}

#[derive(Debug)]
pub(crate) struct StoredGit {
    pub(crate) before: GitState,
    pub(crate) after: GitState,
    pub(crate) packs: Vec<PathBuf>,
}

impl Store {
    pub(crate) fn recall(&self, saved: &Saved) -> io::Result<Recalled> {
        if self.file(saved, "before.json").exists() {
            let (about, record, git) = crate::format1::read(self, saved)?;
            let git = git.map(|(before, after, packs)| StoredGit { before, after, packs });
            return Ok(Recalled { saved: saved.clone(), about, record, git });
        }
        let about = self.about(saved)?;
        let record = manifest::read(&self.file(saved, "record"))?.map_or_else(|| self.open_record(saved), Ok)?;
        Ok(Recalled { saved: saved.clone(), about, record, git: None })
    }
}
