//! Stops, from when they are given until a signed statement lifts them.

use consent::{Stop, Time};
use serde::{Deserialize, Serialize};

use crate::sql::{Row, Value};
use crate::{Book, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StopRow {
    /// Chosen by the caller, since a stop must work while the ledger is down.
    pub id: String,
    #[serde(flatten)]
    pub stop: Stop,
    pub created_at: Time,
}

pub(crate) fn stop(row: &mut Row) -> Result<StopRow> {
    Ok(StopRow { id: row.text()?, stop: row.json()?, created_at: row.integer()? })
}

impl Book<'_> {
    pub fn add_stop(&self, row: &StopRow) -> Result<()> {
        let sql = "INSERT INTO stops (owner, id, body, created_at) VALUES ($1, $2, $3, $4)";
        self.execute(sql, &[row.id.as_str().into(), Value::json(&row.stop)?, row.created_at.into()]).map(drop)
    }

    /// Those in force, oldest first.
    pub fn stops(&self) -> Result<Vec<StopRow>> {
        let sql = "SELECT id, body, created_at FROM stops WHERE owner = $1 AND resumed_by IS NULL ORDER BY created_at";
        self.all(sql, &[], stop)
    }

    pub fn lift_stop(&self, id: &str, statement: &str) -> Result<()> {
        let sql = "UPDATE stops SET resumed_by = $3 WHERE owner = $1 AND id = $2";
        self.execute(sql, &[id.into(), statement.into()]).map(drop)
    }
}
