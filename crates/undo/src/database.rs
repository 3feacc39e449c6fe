//! A SQLite database and its log, which are one thing: neither means anything without the other.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use crate::id::Id;

const LOGS: [&str; 2] = ["-wal", "-journal"];
/// An index of the log, which SQLite makes again.
const SHARED_MEMORY: &str = "-shm";
const MAGIC: &[u8; 16] = b"SQLite format 3\0";
/// It holds counters, which differ between copies of the same data.
const HEADER_BYTES: u64 = 100;

fn with_ending(file: &Path, ending: &str) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// The database, and then the logs that it may have.
pub(crate) fn parts(file: &Path) -> [PathBuf; 3] {
    ["", LOGS[0], LOGS[1]].map(|ending| with_ending(file, ending))
}

/// The file that `path` would belong to, going by its name.
pub(crate) fn of_log(path: &Path) -> Option<PathBuf> {
    let name = path.as_os_str().as_bytes();
    let file = LOGS.iter().chain([&SHARED_MEMORY]).find_map(|ending| name.strip_suffix(ending.as_bytes()))?;
    Some(OsStr::from_bytes(file).into())
}

pub(crate) fn is_at(file: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    file.is_file() && File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *MAGIC
}

fn open(file: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    Ok(connection)
}

/// Folds the log into a private copy of a database, and names its data.
pub(crate) fn fold(copy: &Path) -> io::Result<Id> {
    let checkpoint = || open(copy)?.execute_batch("PRAGMA schema_version; PRAGMA wal_checkpoint(TRUNCATE)");
    checkpoint().map_err(io::Error::other)?;
    let mut file = File::open(copy)?;
    let size = file.metadata()?.len().saturating_sub(HEADER_BYTES);
    file.seek(SeekFrom::Start(HEADER_BYTES))?;
    Id::of_copy(&mut file, size, &mut io::sink())
}

/// Replaces the data of `live` in one transaction, so a program that has it open sees the change.
pub(crate) fn overwrite(live: &Path, copy: &Path) -> io::Result<()> {
    let transfer = || Backup::new(&open(copy)?, &mut open(live)?)?.step(-1);
    match transfer().map_err(io::Error::other)? {
        StepResult::Done => Ok(()),
        _ => Err(io::Error::other("another program has the database locked")),
    }
}
