//! Signed statements, and the grants among them.

use consent::Time;

use crate::sql::Row;
use crate::{Book, Error, GrantId, Result};

/// A statement as it was signed. Whoever reads one must verify it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signed {
    /// The SHA-256 of the body, in hex.
    pub digest: String,
    pub body: String,
    /// How to verify it, such as `ssh`.
    pub scheme: String,
    pub signature: String,
}

#[derive(Clone, Debug)]
pub struct GrantRow {
    pub id: GrantId,
    pub job: String,
    pub signed: Signed,
    pub revoked_at: Option<Time>,
}

/// To SQLite, `CROSS` says which table to start from.
const GRANTS: &str = "SELECT g.id, g.job, s.digest, s.body, s.scheme, s.signature, s.revoked_at FROM grants g \
    CROSS JOIN statements s WHERE s.id = g.statement AND s.owner = $1 AND g.owner = $1";

pub(crate) fn signed(row: &mut Row) -> Result<Signed> {
    Ok(Signed { digest: row.text()?, body: row.text()?, scheme: row.text()?, signature: row.text()? })
}

fn grant(row: &mut Row) -> Result<GrantRow> {
    let (id, job) = (GrantId(row.integer()?), row.text()?);
    Ok(GrantRow { id, job, signed: signed(row)?, revoked_at: row.optional_integer()? })
}

impl Book<'_> {
    /// Fails if the statement was stored before, so that a signature works once.
    pub fn add_statement(&self, kind: &str, statement: &Signed) -> Result<()> {
        self.store(kind, statement).map(drop)
    }

    fn store(&self, kind: &str, Signed { digest, body, scheme, signature }: &Signed) -> Result<i64> {
        let sql = "INSERT INTO statements (owner, digest, kind, body, scheme, signature, created_at) \
            VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id";
        let [digest, body, scheme, signature] = [digest, body, scheme, signature].map(|text| text.as_str().into());
        let id = self.first(sql, &[digest, kind.into(), body, scheme, signature, self.now.into()], Row::integer)?;
        id.ok_or_else(|| Error::Other("a statement was given no id".into()))
    }

    /// `None` once it is revoked.
    pub fn statement(&self, digest: &str) -> Result<Option<Signed>> {
        let sql = "SELECT digest, body, scheme, signature FROM statements \
            WHERE owner = $1 AND digest = $2 AND revoked_at IS NULL";
        self.first(sql, &[digest.into()], signed)
    }

    pub fn revoke(&self, digest: &str) -> Result<()> {
        let sql = "UPDATE statements SET revoked_at = $3 WHERE owner = $1 AND digest = $2 AND revoked_at IS NULL";
        self.execute(sql, &[digest.into(), self.now.into()]).map(drop)
    }

    /// Ends every statement, of whatever kind.
    pub fn revoke_all(&self) -> Result<()> {
        self.end_logins()?;
        let sql = "UPDATE statements SET revoked_at = $2 WHERE owner = $1 AND revoked_at IS NULL";
        self.execute(sql, &[self.now.into()]).map(drop)
    }

    pub fn add_grant(&self, job: &str, expires: Time, statement: &Signed) -> Result<GrantId> {
        let (statement, id) = (self.store("grant", statement)?, self.next_id("grants")?);
        let sql = "INSERT INTO grants (owner, id, job, statement, expires_at) VALUES ($1, $2, $3, $4, $5)";
        self.execute(sql, &[id.into(), job.into(), statement.into(), expires.into()])?;
        Ok(GrantId(id))
    }

    pub fn grant(&self, id: GrantId) -> Result<Option<GrantRow>> {
        self.first(&format!("{GRANTS} AND g.id = $2"), &[id.0.into()], grant)
    }

    /// Oldest first, ended ones included.
    pub fn grants(&self) -> Result<Vec<GrantRow>> {
        self.all(&format!("{GRANTS} ORDER BY g.id"), &[], grant)
    }

    /// Those of every job that have neither expired nor been revoked, oldest first.
    pub fn unended_grants(&self) -> Result<Vec<GrantRow>> {
        self.all(
            &format!("{GRANTS} AND g.expires_at > $2 AND s.revoked_at IS NULL ORDER BY g.id"),
            &[self.now.into()],
            grant,
        )
    }

    /// The same for one job.
    pub fn live_grants(&self, job: &str) -> Result<Vec<GrantRow>> {
        if let Some(grants) = self.recall(|account| account.live_grants(job, self.now)) {
            return Ok(grants);
        }
        let sql = format!("{GRANTS} AND g.job = $2 AND g.expires_at > $3 AND s.revoked_at IS NULL");
        let mut grants = self.all(&sql, &[job.into(), self.now.into()], grant)?;
        // Sorting in SQL tempts the planner to walk every grant that the owner ever made.
        grants.sort_by_key(|grant| grant.id);
        Ok(grants)
    }

    /// True the first time only.
    pub fn mark_reminded(&self, id: GrantId) -> Result<bool> {
        let sql = "UPDATE grants SET reminded_at = $3 WHERE owner = $1 AND id = $2 AND reminded_at IS NULL";
        Ok(self.execute(sql, &[id.0.into(), self.now.into()])? > 0)
    }

    /// `object` is as [`consent::Target::object`] names it.
    pub fn add_created(&self, job: &str, object: &str) -> Result<()> {
        let sql = "INSERT INTO created_objects (owner, job, object) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.execute(sql, &[job.into(), object.into()]).map(drop)
    }

    pub fn has_created(&self, job: &str, object: &str) -> Result<bool> {
        let sql = "SELECT object FROM created_objects WHERE owner = $1 AND job = $2 AND object = $3";
        Ok(self.first(sql, &[job.into(), object.into()], Row::text)?.is_some())
    }
}
