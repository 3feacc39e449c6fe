//! Reading a snapshot back, whether it has been settled or not, and in either format.

use std::io;
use std::path::PathBuf;

use crate::manifest;
use crate::record::Record;
use crate::repository::GitState;
use crate::store::{Header, Saved, Store};

#[derive(Debug)]
pub(crate) struct Loaded {
    pub(crate) saved: Saved,
    pub(crate) header: Header,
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
    pub(crate) fn load(&self, saved: &Saved) -> io::Result<Loaded> {
        if self.file(saved, "before.json").exists() {
            let (header, record, git) = crate::format1::read(self, saved)?;
            let git = git.map(|(before, after, packs)| StoredGit { before, after, packs });
            return Ok(Loaded { saved: saved.clone(), header, record, git });
        }
        let header = self.header(saved)?;
        let record = manifest::read(&self.file(saved, "record"))?.map_or_else(|| self.open_record(saved), Ok)?;
        Ok(Loaded { saved: saved.clone(), header, record, git: None })
    }
}
