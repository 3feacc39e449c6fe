//! The embedded database, tuned for a process that opens it, commits once and exits, and for a server that shares commits.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode};

use crate::flush::{Log, Unflushed};
use crate::sql::{Access, Commit, Database, MIGRATIONS, Row, Session, SharedCommit, Value};
use crate::{Error, Result};

const RETRY_AFTER: Duration = Duration::from_millis(4);
const RETRIES: i32 = 1000;

/// Each opening reads the whole write-ahead log, so it is folded into the database at this size.
const MAX_LOG_BYTES: u64 = 512 << 10;

/// A server folds its log seldom, since each fold rewrites every page that has changed. Its cache is 16 MB.
/// What it erases is overwritten.
/// It flushes the log itself, which is all that `FULL` adds to `NORMAL`.
const FOR_A_SERVER: &str = "PRAGMA wal_autocheckpoint = 8000; PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY; \
    PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON";

pub(crate) struct Sqlite(Mutex<Link>);

struct Link {
    connection: Connection,
    /// The thread whose transactions are now parts of one.
    shared_by: Option<ThreadId>,
    log_path: PathBuf,
    /// Set from the first shared transaction on, when SQLite stops flushing it.
    log: Option<Arc<Log>>,
}

impl Link {
    fn command(&self, sql: &str) -> Result<()> {
        Ok(self.connection.prepare_cached(sql)?.execute([]).map(drop)?)
    }

    fn roll_back(&self, sql: &str) {
        // If a part cannot be taken back, the whole must be. If that fails too, so does the next `BEGIN`, and says why.
        if !self.connection.is_autocommit() && self.connection.execute_batch(sql).is_err() {
            let _ = self.connection.execute_batch("ROLLBACK");
        }
    }

    /// Some errors, such as a full disk, make SQLite roll back by itself.
    fn ensure_open(&self) -> Result<()> {
        if self.connection.is_autocommit() {
            Err(Error::Other("the transaction was rolled back".into()))
        } else {
            Ok(())
        }
    }
}

impl Sqlite {
    pub(crate) fn open(file: &Path) -> Result<Self> {
        let mut connection = Connection::open(file)?;
        connection.busy_handler(Some(wait_for_lock))?;
        connection.set_prepared_statement_cache_capacity(128);
        // Folding the log at every close would cost each call two more disk flushes.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        // Otherwise a query is planned again whenever its values change.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
        // SQLite follows links, and puts the log beside the file itself.
        let mut log_path = file.canonicalize().map_err(log_fault)?;
        log_path.as_mut_os_string().push("-wal");
        // A ledger that was restored from a backup has no log yet.
        if version(&connection)? != MIGRATIONS.len() || !log_path.exists() {
            migrate(&connection)?;
        }
        if log_path.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
            connection.busy_handler(Some(|_| false))?;
            // When the log is in use or the disk is full, a later call folds it.
            let _ = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
            connection.busy_handler(Some(wait_for_lock))?;
        }
        Ok(Self(Mutex::new(Link { connection, shared_by: None, log_path, log: None })))
    }

    fn link(&self) -> MutexGuard<'_, Link> {
        // A session rolls back as a panic unwinds, so the connection is still sound.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn log_fault(cause: std::io::Error) -> Error {
    Error::Other(format!("its write-ahead log cannot be opened: {cause}"))
}

/// SQLite's own handler backs off to 100 ms, which starves the longest waiter.
fn wait_for_lock(attempts: i32) -> bool {
    std::thread::sleep(RETRY_AFTER);
    attempts < RETRIES
}

fn version(connection: &Connection) -> Result<usize> {
    let version: u32 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    Ok(version as usize)
}

fn migrate(connection: &Connection) -> Result<()> {
    // Changing the journal mode can report a lock without waiting for it.
    let deadline = std::time::Instant::now() + RETRY_AFTER * RETRIES.unsigned_abs();
    loop {
        match connection.query_row("PRAGMA journal_mode = WAL", [], |_| Ok(())).map_err(Error::from) {
            Err(Error::Locked) if std::time::Instant::now() < deadline => std::thread::sleep(RETRY_AFTER),
            done => break done?,
        }
    }
    connection.execute_batch("BEGIN IMMEDIATE")?;
    for migration in MIGRATIONS.get(version(connection)?..).ok_or(Error::TooNew)? {
        connection.execute_batch(migration)?;
    }
    Ok(connection.execute_batch(&format!("PRAGMA user_version = {}; COMMIT", MIGRATIONS.len()))?)
}

impl Database for Sqlite {
    fn begin(&self, access: Access, _owner: &str) -> Result<Box<dyn Session + '_>> {
        let link = self.link();
        let extent = match link.shared_by {
            None => {
                link.command(if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" })?;
                Extent::Whole
            }
            Some(sharer) if sharer != thread::current().id() => return Err(Error::Locked),
            Some(_) if access == Access::Write => {
                link.ensure_open().and_then(|()| link.command("SAVEPOINT part"))?;
                Extent::Savepoint
            }
            Some(_) => link.ensure_open().map(|()| Extent::Unmarked { changes: link.connection.total_changes() })?,
        };
        Ok(Box::new(Transaction { link, extent, committed: false }))
    }

    fn shares_commits(&self) -> bool {
        true
    }

    fn begin_shared(&self) -> Result<Option<SharedCommit<'_>>> {
        let mut link = self.link();
        let log = match link.log.clone() {
            Some(log) => log,
            None => {
                let log = Arc::new(Log::new(File::open(&link.log_path).map_err(log_fault)?));
                link.log = Some(log.clone());
                link.connection.execute_batch(FOR_A_SERVER).map(|()| log)?
            }
        };
        log.ensure_sound()?;
        link.command("BEGIN IMMEDIATE")?;
        link.shared_by = Some(thread::current().id());
        Ok(Some((Box::new(Shared(self)), log)))
    }

    fn check(&self) -> Result<()> {
        let finding: String = self.link().connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if finding == "ok" { Ok(()) } else { Err(Error::Damaged(finding)) }
    }
}

struct Shared<'a>(&'a Sqlite);

impl Commit for Shared<'_> {
    fn commit(self: Box<Self>) -> Result<()> {
        let link = self.0.link();
        link.command("COMMIT")
    }
}

impl Drop for Shared<'_> {
    fn drop(&mut self) {
        let mut link = self.0.link();
        link.roll_back("ROLLBACK");
        link.shared_by = None;
    }
}

enum Extent {
    Whole,
    /// Part of a shared transaction.
    Savepoint,
    /// The same without a savepoint, which would copy each page that it changes. It began after this many changes.
    Unmarked {
        changes: u64,
    },
}

struct Transaction<'a> {
    link: MutexGuard<'a, Link>,
    extent: Extent,
    committed: bool,
}

impl Session for Transaction<'_> {
    fn run(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<u64> {
        let mut statement = self.link.connection.prepare_cached(sql)?;
        // To SQLite `$2` is a name, and is numbered by where it first appears.
        for position in 1..=statement.parameter_count() {
            let number = statement.parameter_name(position).and_then(|name| name[1..].parse::<usize>().ok());
            match number.and_then(|number| values.get(number.checked_sub(1)?)) {
                Some(Value::Integer(integer)) => statement.raw_bind_parameter(position, integer)?,
                Some(Value::Text(text)) => statement.raw_bind_parameter(position, text.as_deref())?,
                None => return Err(Error::Other(format!("a value is missing for {sql}"))),
            }
        }
        let columns = statement.column_count();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            let values = (0..columns).map(|column| match row.get_ref(column)? {
                ValueRef::Integer(integer) => Ok(Value::from(integer)),
                ValueRef::Text(text) | ValueRef::Blob(text) => {
                    String::from_utf8(text.into()).map(Value::from).map_err(|error| Error::Damaged(error.to_string()))
                }
                ValueRef::Null => Ok(Value::Text(None)),
                ValueRef::Real(_) => Err(Error::Damaged("a column has the wrong type".into())),
            });
            each(values.collect::<Result<Vec<_>>>()?.into())?;
        }
        Ok(self.link.connection.changes())
    }

    fn insert(&self, sql: &str, values: &[Value]) -> Result<i64> {
        self.run(sql, values, &mut |_| Ok(())).map(|_| self.link.connection.last_insert_rowid())
    }
}

impl Commit for Transaction<'_> {
    fn commit(mut self: Box<Self>) -> Result<()> {
        match self.extent {
            Extent::Whole => {
                self.link.command("COMMIT")?;
                Unflushed::new((), self.link.log.clone()).flush()?;
            }
            Extent::Savepoint => self.link.command("RELEASE part")?,
            Extent::Unmarked { .. } => {}
        }
        self.committed = true;
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        match self.extent {
            _ if self.committed => {}
            Extent::Savepoint => self.link.roll_back("ROLLBACK TO part; RELEASE part"),
            Extent::Unmarked { changes } if changes == self.link.connection.total_changes() => {}
            Extent::Whole | Extent::Unmarked { .. } => self.link.roll_back("ROLLBACK"),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Other(error.to_string()),
        }
    }
}
