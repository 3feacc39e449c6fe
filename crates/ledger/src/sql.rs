//! What a database must provide: transactions over text, 64-bit integers and nulls, with `$1` placeholders.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::flush::Log;
use crate::{Error, Result};

pub(crate) const MIGRATIONS: &[&str] =
    &[include_str!("../migrations/001_start.sql"), include_str!("../migrations/002_events.sql")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Excludes every other writer of the same owner until the session ends.
    Write,
    /// The same, for work that fails only if the database does. Nothing is kept to take it back alone, so such a
    /// failure takes back all that shares its commit.
    Record,
}

pub(crate) trait Database: Send + Sync {
    fn begin(&self, access: Access, owner: &str) -> Result<Box<dyn Session + '_>>;

    fn check(&self) -> Result<()>;

    fn shares_commits(&self) -> bool {
        false
    }

    /// A transaction that takes in those which this thread begins while it is open.
    fn begin_shared(&self) -> Result<Option<SharedCommit<'_>>> {
        Ok(None)
    }
}

/// With the log that it leaves unflushed.
pub(crate) type SharedCommit<'a> = (Box<dyn Commit + 'a>, Arc<Log>);

/// Dropping it instead rolls it back.
pub(crate) trait Commit {
    fn commit(self: Box<Self>) -> Result<()>;
}

/// One transaction. Unless it is part of a shared one, its commit returns once it would survive a power cut.
pub(crate) trait Session: Commit {
    /// Passes each row to `each`, and returns how many rows changed.
    fn run(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<u64>;

    /// Runs an `INSERT` of one row, and returns the `id` that the database gave it.
    fn insert(&self, sql: &str, values: &[Value]) -> Result<i64>;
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
