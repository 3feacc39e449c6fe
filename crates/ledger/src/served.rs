//! What a server keeps besides: credentials, idempotency keys, and undos that wait for an application's handlers.

use consent::Time;

use crate::sql::Row;
use crate::table::Table;
use crate::{Book, ItemId, Result, Signed, StopRow};

pub(crate) const BINDING_STOPS: &str = "SELECT id, body, created_at FROM stops WHERE owner = $1 AND resumed_by IS NULL \
    UNION ALL SELECT id, body, created_at FROM stops WHERE owner = $2 AND $2 <> $1 AND resumed_by IS NULL";
pub(crate) const ATTEMPT: &str = "SELECT item FROM attempts WHERE owner = $1 AND job = $2 AND idempotency_key = $3";

/// Where an application's undo stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Undoing {
    pub state: String,
    pub updated_at: Time,
}

impl Undoing {
    pub const REQUESTED: &str = "requested";
    pub const CLAIMED: &str = "claimed";
    pub const DONE: &str = "done";
    pub const FAILED: &str = "failed";
}

impl Book<'_> {
    /// The statements that make worker tokens and consent keys, unless revoked. Oldest first.
    pub fn credentials(&self) -> Result<Vec<Signed>> {
        let sql = "SELECT digest, body, scheme, signature FROM statements \
            WHERE owner = $1 AND kind = 'credential' AND revoked_at IS NULL ORDER BY id";
        self.all(sql, &[], crate::grants::signed)
    }

    /// The same, revoked ones included.
    pub fn every_credential(&self) -> Result<Vec<Signed>> {
        let sql = "SELECT digest, body, scheme, signature FROM statements WHERE owner = $1 AND kind = 'credential'";
        self.all(sql, &[], crate::grants::signed)
    }

    /// For the record of who said yes, which a revocation does not change.
    pub fn statement_text(&self, digest: &str) -> Result<Option<String>> {
        self.first("SELECT body FROM statements WHERE owner = $1 AND digest = $2", &[digest.into()], Row::text)
    }

    /// Revoked or not.
    pub fn has_statement(&self, digest: &str) -> Result<bool> {
        let sql = "SELECT digest FROM statements WHERE owner = $1 AND digest = $2";
        Ok(self.first(sql, &[digest.into()], Row::text)?.is_some())
    }

    /// The stops in force of this owner and of the operator.
    pub fn binding_stops(&self) -> Result<Vec<StopRow>> {
        match self.recall(|account| Some(account.stops.clone())) {
            Some(stops) => Ok(stops),
            None => self.all(BINDING_STOPS, &[crate::LOCAL_OWNER.into()], crate::stops::stop),
        }
    }

    /// The stops in force of every owner, each with its owner.
    pub fn everyones_stops(&self) -> Result<Vec<(String, StopRow)>> {
        let sql = "SELECT owner, id, body, created_at FROM stops WHERE resumed_by IS NULL";
        self.all(sql, &[], |row| Ok((row.text()?, crate::stops::stop(row)?)))
    }

    /// The action that went ahead under `key`.
    pub fn attempt(&self, job: &str, key: &str) -> Result<Option<ItemId>> {
        if self.recall(|account| Some(account.is_unused(job, key))) == Some(true) {
            return Ok(None);
        }
        self.first(ATTEMPT, &[job.into(), key.into()], |row| row.integer().map(ItemId))
    }

    pub fn set_attempt(&self, job: &str, key: &str, item: ItemId) -> Result<()> {
        self.recall(|account| account.unused_keys.take(key));
        self.put(Table::Attempts, [job.to_owned().into(), key.to_owned().into(), item.0.into()]);
        Ok(())
    }

    pub fn undoing(&self, item: ItemId) -> Result<Option<Undoing>> {
        let sql = "SELECT state, updated_at FROM undos WHERE owner = $1 AND item = $2";
        self.first(sql, &[item.0.into()], |row| Ok(Undoing { state: row.text()?, updated_at: row.integer()? }))
    }

    pub fn request_undo(&self, item: ItemId, job: &str, tool: &str) -> Result<()> {
        let sql = "INSERT INTO undos (owner, item, job, tool, state, updated_at) \
            VALUES ($1, $2, $3, $4, 'requested', $5) \
            ON CONFLICT (owner, item) DO UPDATE SET state = 'requested', updated_at = $5";
        self.execute(sql, &[item.0.into(), job.into(), tool.into(), self.now.into()]).map(drop)
    }

    /// False if it does not stand at `from`.
    pub fn advance_undo(&self, item: ItemId, from: &str, to: &str) -> Result<bool> {
        let sql = "UPDATE undos SET state = $4, updated_at = $5 WHERE owner = $1 AND item = $2 AND state = $3";
        Ok(self.execute(sql, &[item.0.into(), from.into(), to.into(), self.now.into()])? > 0)
    }

    /// Across owners, unless one is named. Each comes with its owner.
    pub fn requested_undos(
        &self,
        tool: &str,
        owner: Option<&str>,
        job: Option<&str>,
        limit: u64,
    ) -> Result<Vec<(String, ItemId)>> {
        let sql = "SELECT owner, item FROM undos WHERE state = 'requested' AND tool = $2 \
            AND owner = COALESCE($3, owner) AND job = COALESCE($4, job) ORDER BY updated_at LIMIT $5";
        let values = [tool.into(), owner.into(), job.into(), limit.into()];
        self.all(sql, &values, |row| Ok((row.text()?, ItemId(row.integer()?))))
    }
}
