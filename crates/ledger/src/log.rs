//! Every decision, and everything that the owner did.

use consent::{Code, Effect, Time};
use serde::{Deserialize, Serialize};

use crate::sql::{Row, Value};
use crate::{Book, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    /// A verdict (`proceed`, `hold`, `refuse`), or a command's name (`grant`, `deny`, `undo`).
    pub event: String,
    /// The action, or what the owner said.
    pub text: String,
    pub code: Option<Code>,
    /// Why it was held or refused. Format 1 has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub effects: Vec<Effect>,
    /// The grants, questions and notices concerned.
    pub ids: Vec<String>,
    pub door: Option<crate::Door>,
}

impl Event {
    pub fn new(event: &str, text: impl Into<String>, ids: impl IntoIterator<Item = impl ToString>) -> Self {
        let ids = ids.into_iter().map(|id| id.to_string()).collect();
        Self { event: event.into(), text: text.into(), ids, ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Entry {
    pub id: i64,
    pub at: Time,
    pub job: Option<String>,
    pub run: Option<String>,
    #[serde(flatten)]
    pub event: Event,
}

pub(crate) const ENTRIES: &str = "SELECT id, at, job, run, body FROM log WHERE owner = $1";

pub(crate) fn entry(row: &mut Row) -> Result<Entry> {
    let (id, at) = (row.integer()?, row.integer()?);
    Ok(Entry { id, at, job: row.optional_text()?, run: row.optional_text()?, event: row.json()? })
}

impl Book<'_> {
    pub fn log(&self, job: Option<&str>, run: Option<&str>, event: &Event) -> Result<()> {
        let sql = "INSERT INTO log (owner, at, job, run, body) VALUES ($1, $2, $3, $4, $5)";
        self.execute(sql, &[self.now.into(), job.into(), run.into(), Value::json(event)?]).map(drop)
    }

    /// Logs `event` and returns true, unless the job has used `key` before.
    pub fn log_once(&self, job: &str, key: &str, event: &Event) -> Result<bool> {
        let sql = "INSERT INTO log (owner, at, job, idempotency_key, body) VALUES ($1, $2, $3, $4, $5) \
            ON CONFLICT DO NOTHING";
        Ok(self.execute(sql, &[self.now.into(), job.into(), key.into(), Value::json(event)?])? > 0)
    }

    /// Newest first. One job's entries include those that concern every job.
    pub fn entries(&self, job: Option<&str>, limit: u64) -> Result<Vec<Entry>> {
        let sql = format!("{ENTRIES} AND (job IS NULL OR job = COALESCE($2, job)) ORDER BY id DESC LIMIT $3");
        self.all(&sql, &[job.into(), limit.into()], entry)
    }

    /// Oldest first.
    pub fn entries_of_run(&self, run: &str) -> Result<Vec<Entry>> {
        self.all(&format!("{ENTRIES} AND run = $2 ORDER BY id"), &[run.into()], entry)
    }
}
