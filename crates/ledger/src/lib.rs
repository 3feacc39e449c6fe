//! The durable record of grants, uses, questions, notices and stops. Never knows wire formats, and verifies nothing.
//!
//! Every query is a method of [`Book`]: one owner's records inside one transaction. The queries are plain SQL that
//! SQLite and PostgreSQL both accept, and a `sql::Database` is all that differs. Calls block, so async code makes
//! them from a blocking thread.

mod account;
mod activity;
mod events;
mod expected;
mod flush;
mod grants;
mod id;
mod log;
mod logins;
mod meters;
mod migrate;
mod notice_lists;
mod notices;
mod outbox;
mod owners;
mod postgres;
mod postgres_address;
mod postgres_pipeline;
mod prune;
mod questions;
mod search;
mod served;
mod shared;
mod sql;
mod sqlite;
mod stops;
mod table;
mod tasks;
mod transaction;

use std::cell::Cell;
use std::path::Path;
use std::sync::Mutex;

use consent::Time;

pub use activity::Tally;
pub use events::{FEED, FeedEvent};
pub use expected::Expected;
pub use flush::Unflushed;
pub use grants::{GrantRow, Signed};
pub use id::{GrantId, ItemId, NoticeId, QuestionId};
pub use log::{Entry, Event};
pub use meters::Charged;
pub use notices::{Inverse, Item, ItemBody, Notice, NoticeBody, Outcome, Part, UndoResult, Unusual};
pub use outbox::{Batch, ChannelState, Failure};
pub use owners::Export;
pub use questions::{ApplicationCall, Attachment, Door, Invocation, Origin, Question, QuestionBody, State};
pub use search::Sieve;
pub use served::Undoing;
pub use sql::Access;
pub use stops::StopRow;

use sql::{Database, Output, Row, Value};
use table::Table;
use transaction::Transaction;

/// The owner of everything on a person's own machine, and a server's operator. Only they have channels and charts.
pub const LOCAL_OWNER: &str = "local";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the ledger is locked by another program")]
    Locked,
    #[error("the ledger cannot be written because the disk is full")]
    Full,
    #[error("the ledger is damaged ({0})")]
    Damaged(String),
    #[error("the ledger was written by a newer sayso; upgrade to read it")]
    TooNew,
    #[error("the ledger cannot be used ({0})")]
    Other(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(format!("a record does not parse: {error}"))
    }
}

pub struct Ledger {
    database: Box<dyn Database>,
    sharing: Mutex<shared::Sharing>,
}

impl Ledger {
    /// Opens the embedded database, creating and migrating it as needed.
    pub fn open(file: &Path) -> Result<Self> {
        Ok(Self::on(sqlite::Sqlite::open(file)?))
    }

    /// Connects to PostgreSQL, and migrates it as needed.
    pub fn connect(url: &str) -> Result<Self> {
        Ok(Self::on(postgres::Postgres::connect(url)?))
    }

    fn on(database: impl Database + 'static) -> Self {
        Self { database: Box::new(database), sharing: Mutex::default() }
    }

    pub fn read<T, E: From<Error>>(
        &self,
        owner: &str,
        now: Time,
        work: impl FnOnce(&Book<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.transact(Access::Read, owner, now, work)
    }

    /// Runs `work` while nobody else writes this owner's records. On `Ok`, all of it is on disk; else none is.
    pub fn write<T, E: From<Error>>(
        &self,
        owner: &str,
        now: Time,
        work: impl FnOnce(&Book<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.transact(Access::Write, owner, now, work)
    }

    /// True of the embedded database. In PostgreSQL, different owners' records can be written at once.
    pub fn has_one_writer(&self) -> bool {
        self.database.has_one_writer()
    }

    /// Looks for damage throughout.
    pub fn check(&self) -> Result<()> {
        self.database.check()
    }

    /// [`Ledger::read`] or [`Ledger::write`], with any access.
    pub fn transact<T, E: From<Error>>(
        &self,
        access: Access,
        owner: &str,
        now: Time,
        work: impl FnOnce(&Book<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let work = |transaction: &Transaction| work(&Book { transaction, owner, now, changes: &Changes::default() });
        if let Some(shared) = self.sharing().of_this_thread() {
            return shared.part(access, owner, work);
        }
        let transaction = Transaction::new(self.database.begin(access, owner)?, 1, Default::default());
        let value = work(&transaction)?;
        transaction.commit()?.0.flush()?;
        Ok(value)
    }
}

/// One owner's records inside one transaction. In every query, `$1` is the owner.
pub struct Book<'a> {
    transaction: &'a Transaction,
    owner: &'a str,
    now: Time,
    changes: &'a Changes,
}

/// What this book has done so far.
#[derive(Default)]
struct Changes {
    /// A customer's new notice, until a meter takes it.
    notice: Cell<Option<NoticeId>>,
    has_announced: Cell<bool>,
    has_replied: Cell<bool>,
}

impl Book<'_> {
    pub fn now(&self) -> Time {
        self.now
    }

    /// The same transaction, for recording what happened at another time.
    pub fn at(&self, now: Time) -> Self {
        Self { now, ..*self }
    }

    /// Whether this transaction has put something in the outbox.
    pub fn has_announced(&self) -> bool {
        self.changes.has_announced.get()
    }

    /// Whether this transaction has changed a question in a way that its agent should hear of.
    pub fn has_replied(&self) -> bool {
        self.changes.has_replied.get()
    }

    pub fn is_local(&self) -> bool {
        self.owner == LOCAL_OWNER
    }

    fn run(&self, sql: &str, values: &[Value]) -> Result<Output> {
        self.transaction.run(self.owner, sql, values)
    }

    /// Returns how many rows changed.
    fn execute(&self, sql: &str, values: &[Value]) -> Result<u64> {
        Ok(self.run(sql, values)?.changed)
    }

    /// Adds a row, which is written before any query could miss it.
    fn put<const N: usize>(&self, table: Table, values: [Value<'static>; N]) {
        self.transaction.put(table, std::iter::once(self.owner.to_owned().into()).chain(values).collect());
    }

    fn all<T>(&self, sql: &str, values: &[Value], read: impl Fn(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        self.run(sql, values)?.rows.iter_mut().map(read).collect()
    }

    fn first<T>(&self, sql: &str, values: &[Value], read: impl Fn(&mut Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.all(sql, values, read)?.into_iter().next())
    }

    fn next_id(&self, table: &str) -> Result<i64> {
        let sql = format!("SELECT id FROM {table} WHERE owner = $1 ORDER BY id DESC LIMIT 1");
        Ok(self.first(&sql, &[], Row::integer)?.unwrap_or(0) + 1)
    }

    fn announce(&self, subject: impl ToString) -> Result<()> {
        if !self.is_local() {
            return Ok(());
        }
        self.changes.has_announced.set(true);
        let sql = "INSERT INTO outbox (owner, subject, created_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.execute(sql, &[subject.to_string().into(), self.now.into()]).map(drop)
    }
}
