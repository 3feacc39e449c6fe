//! What a database must provide: transactions over text, 64-bit integers and nulls, with `$1` placeholders.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::flush::Unflushed;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Excludes every other writer of the same owner until the session ends.
    Write,
    /// The same, for work that fails only if the database does. Nothing is kept to take it back alone, so such a
    /// failure takes back all that shares its commit.
    Record,
    /// As `Write`, for what a power cut may take back. It reaches the disk with the next commit that waits for it.
    Lazy,
}

pub(crate) trait Database: Send + Sync {
    fn begin(&self, access: Access, owner: &str) -> Result<Box<dyn Session>>;

    /// One transaction for all of `owners`. It waits for no one owner's lock.
    fn begin_shared(&self, owners: &[&str]) -> Result<(Box<dyn Session>, Locked)>;

    fn has_one_writer(&self) -> bool;

    fn check(&self) -> Result<()>;
}

/// Whose records a shared transaction may write.
pub(crate) enum Locked {
    /// `is_unchanged` if nobody has written since the last shared transaction.
    Everyone {
        is_unchanged: bool,
    },
    Only(Vec<String>),
}

/// One transaction. Dropping it rolls it back.
pub(crate) trait Session: Send {
    /// Statements that take no values and give no rows.
    fn script(&self, sql: &str) -> Result<()>;

    fn run(&self, sql: &str, values: &[Value]) -> Result<Output>;

    /// In one round trip. It gives the rows of each, and a row starts with the index of the values that found it.
    fn run_bulk(&self, statements: &[Bulk]) -> Result<Vec<Vec<Row>>>;

    /// Rising ids for rows that this transaction will add to each of `tables`: at least `count`.
    fn new_ids(&self, tables: &[&str], count: usize) -> Result<Vec<Ids>>;

    /// Returns once every transaction that has given an id to an event has ended.
    fn await_events(&self) -> Result<()>;

    /// Runs `last` first, which alone may add events.
    fn commit(self: Box<Self>, last: &[Bulk]) -> Result<Unflushed<()>>;
}

pub(crate) type Ids = Box<dyn Iterator<Item = i64> + Send>;

#[derive(Default)]
pub(crate) struct Output {
    pub(crate) rows: Vec<Row>,
    pub(crate) changed: u64,
}

/// A `SELECT`, or an `INSERT` with one list of plain `VALUES`, to be run with each of several sets of values.
pub(crate) struct Bulk<'a> {
    pub(crate) sql: &'static str,
    /// Never empty.
    pub(crate) sets: Vec<Vec<Value<'a>>>,
}

/// A null keeps its type, which PostgreSQL asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value<'a> {
    Integer(Option<i64>),
    Text(Option<Cow<'a, str>>),
}

impl Value<'_> {
    pub(crate) fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Integer(integer) => Value::Integer(*integer),
            Self::Text(text) => text.as_deref().into(),
        }
    }

    pub(crate) fn owned(&self) -> Value<'static> {
        match self {
            Self::Integer(integer) => Value::Integer(*integer),
            Self::Text(text) => Value::Text(text.as_deref().map(|text| text.to_owned().into())),
        }
    }

    pub(crate) fn json(value: &impl Serialize) -> Result<Self> {
        Ok(serde_json::to_string(value)?.into())
    }
}

impl From<i64> for Value<'_> {
    fn from(integer: i64) -> Self {
        Self::Integer(Some(integer))
    }
}

impl From<u64> for Value<'_> {
    fn from(count: u64) -> Self {
        i64::try_from(count).unwrap_or(i64::MAX).into()
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(Some(text.into()))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Some(text).into()
    }
}

impl<'a> From<Option<&'a str>> for Value<'a> {
    fn from(text: Option<&'a str>) -> Self {
        Self::Text(text.map(Cow::Borrowed))
    }
}

/// Columns, read from left to right.
pub(crate) struct Row(std::vec::IntoIter<Value<'static>>);

impl From<Vec<Value<'static>>> for Row {
    fn from(values: Vec<Value<'static>>) -> Self {
        Self(values.into_iter())
    }
}

fn wrong_type() -> Error {
    Error::Damaged("a column has the wrong type".into())
}

impl Row {
    pub(crate) fn optional_integer(&mut self) -> Result<Option<i64>> {
        match self.0.next() {
            Some(Value::Integer(integer)) => Ok(integer),
            Some(Value::Text(None)) => Ok(None),
            _ => Err(wrong_type()),
        }
    }

    pub(crate) fn optional_text(&mut self) -> Result<Option<String>> {
        match self.0.next() {
            Some(Value::Text(text)) => Ok(text.map(Cow::into_owned)),
            Some(Value::Integer(None)) => Ok(None),
            _ => Err(wrong_type()),
        }
    }

    pub(crate) fn integer(&mut self) -> Result<i64> {
        self.optional_integer()?.ok_or_else(wrong_type)
    }

    pub(crate) fn count(&mut self) -> Result<u64> {
        u64::try_from(self.integer()?).map_err(|_| wrong_type())
    }

    pub(crate) fn text(&mut self) -> Result<String> {
        self.optional_text()?.ok_or_else(wrong_type)
    }

    pub(crate) fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(serde_json::from_str(&self.text()?)?)
    }
}
