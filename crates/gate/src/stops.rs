//! Stops. Each is a marker file as well as a record, so that a call with no effects sees it without the ledger.

use std::fs;
use std::path::{Path, PathBuf};

use consent::Stop;
use ledger::{Event, StopRow};

use crate::home::{is_absent, json_files};
use crate::{Error, Gate, LOCAL_OWNER, Result, digest, time, unique_id, write_atomically};

pub(crate) const FOLDER: &str = "stops";

impl Gate {
    /// Needs no signature, and holds if either the marker or the record could be written.
    pub fn stop(&self, stop: Stop) -> Result<()> {
        let row = StopRow { id: unique_id(), stop, created_at: time::now() };
        let json = serde_json::to_vec(&row)?;
        let marker = self.markers().join(&row.id).with_extension("json");
        // On a full disk an empty file may still be made, and it stops everything.
        let mark =
            || write_atomically(&marker, &json).or_else(|_| fs::write(&marker, "").map_err(Error::file(&marker)));
        let marked = self.has_files().then(mark);
        let recorded = self.write(|book| {
            book.add_stop(&row)?;
            Ok(book.log(row.stop.job.as_deref(), None, &Event::new("stop", &row.stop.reason, &row.stop.target))?)
        });
        if matches!(marked, Some(Ok(()))) { Ok(()) } else { recorded }
    }

    /// The stops that have a marker. One system call when there are none, so a supervisor can poll it.
    pub fn marked_stops(&self) -> Result<Vec<StopRow>> {
        marked_in(&self.markers())
    }

    /// Every stop in force, marked or recorded.
    pub fn stops(&self) -> Result<Vec<StopRow>> {
        let mut stops = self.marked_stops()?;
        for recorded in self.read(|book| Ok(book.stops()?))? {
            stops.retain(|marked| marked.id != recorded.id);
            stops.push(recorded);
        }
        Ok(stops)
    }

    pub(crate) fn remove_markers(&self, ids: &[String]) -> Result<()> {
        for file in json_files(&self.markers())? {
            if ids.iter().any(|id| file.file_stem().is_some_and(|stem| stem == id.as_str())) {
                fs::remove_file(&file).map_err(Error::file(&file))?;
            }
        }
        Ok(())
    }

    fn markers(&self) -> PathBuf {
        self.folder(FOLDER)
    }

    /// A folder of this owner's among the state.
    pub(crate) fn folder(&self, name: &str) -> PathBuf {
        match self.owner.as_str() {
            LOCAL_OWNER => self.home.state.join(name),
            other => self.home.state.join("owners").join(digest(other)).join(name),
        }
    }
}

pub(crate) fn marked_in(folder: &Path) -> Result<Vec<StopRow>> {
    let mut stops = Vec::new();
    for file in json_files(folder)? {
        let bytes = match fs::read(&file) {
            Err(error) if is_absent(&error) => continue,
            bytes => bytes.unwrap_or_default(),
        };
        stops.push(serde_json::from_slice(&bytes).unwrap_or_else(|_| StopRow {
            id: file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            stop: Stop { job: None, target: None, reason: "the reason could not be read".into() },
            created_at: time::now(),
        }));
    }
    Ok(stops)
}
