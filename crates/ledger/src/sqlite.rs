//! The embedded database, tuned for a process that opens it, commits once and exits, and for a server that shares commits.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, Statement};

use crate::flush::{Log, Unflushed};
use crate::sql::{Access, Bulk, Database, Ids, Locked, Output, Row, Session, Value};
use crate::{Error, Result, migrate};

const RETRY_AFTER: Duration = Duration::from_millis(4);
const RETRIES: i32 = 1000;

/// Each opening reads the whole write-ahead log, so it is folded into the database at this size.
const MAX_LOG_BYTES: u64 = 512 << 10;

/// A server folds its log seldom, since each fold rewrites every page that has changed. Its cache is 16 MB.
/// What it erases is overwritten.
const FOR_A_SERVER: &str = "PRAGMA wal_autocheckpoint = 8000; PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY; \
    PRAGMA secure_delete = ON";

#[derive(Clone)]
pub(crate) struct Sqlite(Arc<(Mutex<Option<Link>>, Condvar)>);

struct Link {
    connection: Connection,
    log_path: PathBuf,
    /// Set once SQLite has stopped flushing it.
    log: Option<Arc<Log>>,
    is_servers: bool,
    /// How many rows this connection had changed at its last commit.
    changes: u64,
    /// SQLite's count of other connections' commits, if the last to write here was a shared transaction.
    others_commits: Option<i64>,
    /// Whether the open transaction is [`Access::Lazy`].
    is_lazy: bool,
}

impl Link {
    /// Flushing the log is all that `FULL` adds to `NORMAL`.
    fn take_over_flushing(&mut self) -> Result<()> {
        if self.log.is_none() {
            self.log = Some(Arc::new(Log::new(File::open(&self.log_path).map_err(log_fault)?)));
            self.connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        }
        Ok(())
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
        let is_ready = format(&connection)? == migrate::FORMAT && log_path.exists();
        if log_path.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
            connection.busy_handler(Some(|_| false))?;
            // When the log is in use or the disk is full, a later call folds it.
            let _ = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
            connection.busy_handler(Some(wait_for_lock))?;
        }
        let mut link = Link {
            connection,
            log_path,
            log: None,
            is_servers: false,
            changes: 0,
            others_commits: None,
            is_lazy: false,
        };
        // SQLite would flush the log's folder too, at each opening. Only a new log needs that.
        if is_ready && link.log_path.metadata().is_ok_and(|log| log.len() > 0) {
            link.take_over_flushing()?;
        }
        let database = Self(Arc::new((Mutex::new(Some(link)), Condvar::new())));
        if !is_ready {
            database.take().migrate()?;
        }
        Ok(database)
    }

    /// Waits for the one connection.
    fn take(&self) -> Box<Transaction> {
        let (slot, returned) = &*self.0;
        let slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let link = returned.wait_while(slot, |link| link.is_none()).unwrap_or_else(PoisonError::into_inner).take();
        Box::new(Transaction { database: self.clone(), link })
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

fn format(connection: &Connection) -> Result<usize> {
    Ok(connection.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0))? as usize)
}

fn command(connection: &Connection, sql: &str) -> Result<()> {
    Ok(connection.prepare_cached(sql)?.execute([]).map(drop)?)
}

impl Database for Sqlite {
    fn begin(&self, access: Access, _owner: &str) -> Result<Box<dyn Session>> {
        let mut transaction = self.take();
        let link = transaction.link()?;
        link.others_commits = None;
        link.is_lazy = access == Access::Lazy;
        command(&link.connection, if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" })?;
        Ok(transaction)
    }

    fn begin_shared(&self, _owners: &[&str]) -> Result<(Box<dyn Session>, Locked)> {
        let mut transaction = self.take();
        let link = transaction.link()?;
        if !link.is_servers {
            link.take_over_flushing()?;
            link.connection.execute_batch(FOR_A_SERVER)?;
            link.is_servers = true;
        }
        link.log.iter().try_for_each(|log| log.ensure_sound())?;
        command(&link.connection, "BEGIN IMMEDIATE")?;
        let commits = link.connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
        let is_unchanged = link.others_commits.replace(commits) == Some(commits);
        Ok((transaction, Locked::Everyone { is_unchanged }))
    }

    fn has_one_writer(&self) -> bool {
        true
    }

    fn check(&self) -> Result<()> {
        let finding: String =
            self.take().link()?.connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if finding == "ok" { Ok(()) } else { Err(Error::Damaged(finding)) }
    }
}

/// It has the connection until it is dropped.
struct Transaction {
    database: Sqlite,
    link: Option<Link>,
}

fn ended() -> Error {
    Error::Other("the transaction was rolled back".into())
}

impl Transaction {
    fn link(&mut self) -> Result<&mut Link> {
        self.link.as_mut().ok_or_else(ended)
    }

    /// Some errors, such as a full disk, make SQLite roll back by itself.
    fn open(&self) -> Result<&Connection> {
        self.link.as_ref().map(|link| &link.connection).filter(|open| !open.is_autocommit()).ok_or_else(ended)
    }

    fn migrate(&mut self) -> Result<()> {
        let connection = &self.link()?.connection;
        // Changing the journal mode can report a lock without waiting for it.
        let deadline = std::time::Instant::now() + RETRY_AFTER * RETRIES.unsigned_abs();
        loop {
            match connection.query_row("PRAGMA journal_mode = WAL", [], |_| Ok(())).map_err(Error::from) {
                Err(Error::Locked) if std::time::Instant::now() < deadline => std::thread::sleep(RETRY_AFTER),
                done => break done?,
            }
        }
        connection.execute_batch("BEGIN IMMEDIATE")?;
        migrate::from(format(connection)?, &*self, str::to_owned)?;
        self.script(&format!("PRAGMA user_version = {}; COMMIT", migrate::FORMAT))
    }
}

/// Which of the values each of the statement's parameters takes. To SQLite `$2` is a name, and is numbered by where it
/// first appears.
fn places(statement: &Statement<'_>) -> Vec<Option<usize>> {
    let place = |position| statement.parameter_name(position)?[1..].parse::<usize>().ok()?.checked_sub(1);
    (1..=statement.parameter_count()).map(place).collect()
}

/// Adds its rows to `found`, each after `index` if there is one.
fn query(
    statement: &mut Statement<'_>,
    places: &[Option<usize>],
    values: &[Value],
    index: Option<i64>,
    found: &mut Vec<Row>,
) -> Result<()> {
    for (position, place) in (1..).zip(places) {
        match place.and_then(|place| values.get(place)) {
            Some(Value::Integer(integer)) => statement.raw_bind_parameter::<usize, _>(position, integer)?,
            Some(Value::Text(text)) => statement.raw_bind_parameter(position, text.as_deref())?,
            None => return Err(Error::Other("a query lacks a value".into())),
        }
    }
    let columns = statement.column_count();
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next()? {
        let mut values = Vec::with_capacity(columns + 1);
        values.extend(index.map(Value::from));
        for column in 0..columns {
            values.push(match row.get_ref(column)? {
                ValueRef::Integer(integer) => integer.into(),
                ValueRef::Text(text) | ValueRef::Blob(text) => {
                    String::from_utf8(text.into()).map_err(|error| Error::Damaged(error.to_string()))?.into()
                }
                ValueRef::Null => Value::Text(None),
                ValueRef::Real(_) => return Err(Error::Damaged("a column has the wrong type".into())),
            });
        }
        found.push(values.into());
    }
    Ok(())
}

impl Session for Transaction {
    fn script(&self, sql: &str) -> Result<()> {
        Ok(self.open()?.execute_batch(sql)?)
    }

    fn run(&self, sql: &str, values: &[Value]) -> Result<Output> {
        let connection = self.open()?;
        let (mut statement, mut rows) = (connection.prepare_cached(sql)?, Vec::new());
        let places = places(&statement);
        query(&mut statement, &places, values, None, &mut rows)?;
        Ok(Output { rows, changed: connection.changes() })
    }

    fn run_bulk(&self, statements: &[Bulk]) -> Result<Vec<Vec<Row>>> {
        let run = |Bulk { sql, sets }: &Bulk| {
            let (mut statement, mut rows) = (self.open()?.prepare_cached(sql)?, Vec::new());
            let places = places(&statement);
            for (index, values) in (0..).zip(sets) {
                query(&mut statement, &places, values, Some(index), &mut rows)?;
            }
            Ok(rows)
        };
        statements.iter().map(run).collect()
    }

    fn new_ids(&self, tables: &[&str], _count: usize) -> Result<Vec<Ids>> {
        let ids = |table| -> Result<Ids> {
            let mut statement =
                self.open()?.prepare_cached(&format!("SELECT COALESCE(MAX(id), 0) + 1 FROM {table}"))?;
            Ok(Box::new(statement.query_row([], |row| row.get::<_, i64>(0))?..))
        };
        tables.iter().map(ids).collect()
    }

    /// With one writer, ids are committed in order.
    fn await_events(&self) -> Result<()> {
        Ok(())
    }

    fn commit(mut self: Box<Self>, last: &[Bulk]) -> Result<Unflushed<()>> {
        self.run_bulk(last)?;
        command(self.open()?, "COMMIT")?;
        let link = self.link()?;
        let changes = link.connection.total_changes();
        let has_written = std::mem::replace(&mut link.changes, changes) != changes;
        // What a server has only read may be an earlier commit's, which still waits for its flush.
        let must_flush = has_written && !link.is_lazy || link.is_servers;
        Ok(Unflushed::new((), link.log.clone().filter(|_| must_flush)))
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // If that fails, so does the next `BEGIN`, and says why.
        let _ = self.script("ROLLBACK");
        let (slot, returned) = &*self.database.0;
        *slot.lock().unwrap_or_else(PoisonError::into_inner) = self.link.take();
        returned.notify_one();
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
