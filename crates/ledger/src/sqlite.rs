//! The embedded database, tuned for a process that opens it, commits once and exits.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode};

use crate::sql::{Access, Database, Row, Session, Value};
use crate::{Error, Result};

const MIGRATIONS: &[&str] = &[include_str!("../migrations/sqlite/001_start.sql")];

const RETRY_AFTER: Duration = Duration::from_millis(4);
const RETRIES: i32 = 1000;

/// Each opening reads the whole write-ahead log, so it is folded into the database at this size.
const MAX_LOG_BYTES: u64 = 512 << 10;

pub(crate) struct Sqlite(Mutex<Connection>);

impl Sqlite {
    pub(crate) fn open(file: &Path) -> Result<Self> {
        let mut connection = Connection::open(file)?;
        connection.busy_handler(Some(wait_for_lock))?;
        connection.set_prepared_statement_cache_capacity(64);
        // Folding the log at every close would cost each call two more disk flushes.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
        if version(&connection)? != MIGRATIONS.len() {
            migrate(&connection)?;
        }
        let mut log = PathBuf::from(file).into_os_string();
        log.push("-wal");
        if std::fs::metadata(log).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
            connection.busy_handler(Some(|_| false))?;
            // When the log is in use or the disk is full, a later call folds it.
            let _ = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
            connection.busy_handler(Some(wait_for_lock))?;
        }
        Ok(Self(Mutex::new(connection)))
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        // A session rolls back as a panic unwinds, so the connection is still sound.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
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
        let connection = self.connection();
        connection.execute_batch(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
        Ok(Box::new(Transaction(connection)))
    }

    fn check(&self) -> Result<()> {
        let finding: String = self.connection().query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if finding == "ok" { Ok(()) } else { Err(Error::Damaged(finding)) }
    }
}

struct Transaction<'a>(MutexGuard<'a, Connection>);

impl Session for Transaction<'_> {
    fn run(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<u64> {
        let mut statement = self.0.prepare_cached(sql)?;
        // To SQLite `$2` is a name, and is numbered by where it first appears.
        for position in 1..=statement.parameter_count() {
            let number = statement.parameter_name(position).and_then(|name| name[1..].parse::<usize>().ok());
            match number.and_then(|number| values.get(number.checked_sub(1)?)) {
                Some(Value::Integer(integer)) => statement.raw_bind_parameter(position, integer)?,
                Some(Value::Text(text)) => statement.raw_bind_parameter(position, text)?,
                None => return Err(Error::Other(format!("a value is missing for {sql}"))),
            }
        }
        let columns = statement.column_count();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            let values = (0..columns).map(|column| match row.get_ref(column)? {
                ValueRef::Integer(integer) => Ok(Value::from(integer)),
                ValueRef::Text(text) | ValueRef::Blob(text) => Ok(String::from_utf8_lossy(text).into_owned().into()),
                ValueRef::Null => Ok(Value::Text(None)),
                ValueRef::Real(_) => Err(Error::Damaged("a column has the wrong type".into())),
            });
            each(values.collect::<Result<Vec<_>>>()?.into())?;
        }
        Ok(self.0.changes())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        Ok(self.0.execute_batch("COMMIT")?)
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit() {
            // If this fails, the next `BEGIN` fails too, and reports it.
            let _ = self.0.execute_batch("ROLLBACK");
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
