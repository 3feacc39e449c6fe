//! The durable record of grants, uses, questions, notices and stops. Never knows wire formats, and verifies nothing.
//!
//! Every query is a method of [`Book`]: one owner's records inside one transaction. The queries are plain SQL that
//! SQLite and PostgreSQL both accept, and a `sql::Database` is all that differs. Calls block, so async code makes
//! them from a blocking thread.

mod activity;
mod events;
mod flush;
mod grants;
mod id;
mod log;
mod logins;
mod meters;
mod notices;
mod outbox;
mod owners;
mod postgres;
mod postgres_address;
mod prune;
mod questions;
mod search;
mod served;
mod sql;
mod sqlite;
mod stops;
mod tasks;

use std::cell::Cell;
use std::path::Path;

use consent::Time;

pub use activity::Tally;
pub use events::{FEED, Happening};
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

use sql::{Commit, Database, Row, Session, Value};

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

pub struct Ledger(Box<dyn Database>);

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
        Self(Box::new(database))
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

    /// Whether [`Ledger::together`] saves any work.
    pub fn shares_commits(&self) -> bool {
        self.0.shares_commits()
    }

    /// This thread's transactions during `work` stay whole or nothing, but may share one commit.
    pub fn together<T>(&self, work: impl FnOnce() -> T) -> Result<Unflushed<T>> {
        let (shared, log) = self.0.begin_shared()?.unzip();
        let value = work();
        shared.map_or(Ok(()), Commit::commit).map(|()| Unflushed::new(value, log))
    }

    /// Looks for damage throughout.
    pub fn check(&self) -> Result<()> {
        self.0.check()
    }

    /// [`Ledger::read`] or [`Ledger::write`], with any access.
    pub fn transact<T, E: From<Error>>(
        &self,
        access: Access,
        owner: &str,
        now: Time,
        work: impl FnOnce(&Book<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let session = self.0.begin(access, owner)?;
        let value = work(&Book { session: &*session, owner, now, changes: &Changes::default() })?;
        session.commit()?;
        Ok(value)
    }
}

/// One owner's records inside one transaction. In every query, `$1` is the owner.
pub struct Book<'a> {
    session: &'a dyn Session,
    owner: &'a str,
    now: Time,
    changes: &'a Changes,
}

/// What others should hear of, once the transaction is committed.
#[derive(Default)]
struct Changes {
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

    fn with_owner<'a>(&'a self, values: &'a [Value]) -> Vec<Value<'a>> {
        std::iter::once(self.owner.into()).chain(values.iter().map(Value::borrowed)).collect()
    }

    fn run(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<u64> {
        self.session.run(sql, &self.with_owner(values), each)
    }

    /// Returns the new row's id.
    fn insert(&self, sql: &str, values: &[Value]) -> Result<i64> {
        self.session.insert(sql, &self.with_owner(values))
    }

    /// Returns how many rows changed.
    fn execute(&self, sql: &str, values: &[Value]) -> Result<u64> {
        self.run(sql, values, &mut |_| Ok(()))
    }

    fn all<T>(&self, sql: &str, values: &[Value], read: impl Fn(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.run(sql, values, &mut |mut row| {
            found.push(read(&mut row)?);
            Ok(())
        })?;
        Ok(found)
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
