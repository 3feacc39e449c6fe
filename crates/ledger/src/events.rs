//! What happened to a server's customers, in one order across owners.

use std::fmt::Display;

use consent::Time;

use crate::sql::Row;
use crate::{Book, GrantId, Result};

/// No owner has this name. Whoever numbers events or moves a cursor writes as it, so that one does at a time.
pub const FEED: &str = "";

const MOST_NUMBERED: u64 = 5000;
/// A grant is about to end in the last quarter of its life, and no sooner than this.
const LONGEST_WARNING: Time = 3 * 24 * 60 * 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Happening {
    pub position: i64,
    pub owner: String,
    pub at: Time,
    pub job: String,
    /// Such as `question.open`.
    pub kind: String,
    /// Such as `q-17`.
    pub subject: String,
}

impl Book<'_> {
    /// The operator has channels instead.
    pub fn publish(&self, job: &str, kind: &str, subject: impl Display) -> Result<()> {
        if self.is_local() {
            return Ok(());
        }
        let sql = "INSERT INTO events (owner, at, job, kind, subject) VALUES ($1, $2, $3, $4, $5)";
        self.execute(sql, &[self.now.into(), job.into(), kind.into(), subject.to_string().into()]).map(drop)
    }

    /// Adds the grants that are about to end, and numbers what is new. False once all is numbered. For [`FEED`].
    pub fn number_events(&self) -> Result<bool> {
        let sql = "SELECT g.owner, g.id, g.job FROM grants g CROSS JOIN statements s \
            WHERE g.reminded_at IS NULL AND g.expires_at > $2 AND g.expires_at <= $3 AND g.owner <> $4 \
            AND s.owner = g.owner AND s.id = g.statement AND s.revoked_at IS NULL \
            AND 4 * (g.expires_at - $2) <= g.expires_at - s.created_at LIMIT 200";
        let values = [self.now.into(), (self.now + LONGEST_WARNING).into(), crate::LOCAL_OWNER.into()];
        let ending = self.all(sql, &values, |row| Ok((row.text()?, GrantId(row.integer()?), row.text()?)))?;
        for (owner, grant, job) in &ending {
            let book = Book { owner, ..*self };
            book.mark_reminded(*grant)?;
            book.publish(job, "grant.ending", grant)?;
        }
        let sql = "UPDATE events SET position = fresh.place FROM (SELECT owner, id, $2 + ROW_NUMBER() OVER (ORDER BY id) AS place \
            FROM (SELECT owner, id FROM events WHERE position = 0 ORDER BY id LIMIT $3) AS oldest) AS fresh \
            WHERE events.id = fresh.id AND events.owner = fresh.owner";
        let numbered = self.execute(sql, &[self.last_position()?.into(), MOST_NUMBERED.into()])?;
        if numbered > 0 {
            self.execute("UPDATE cursors SET position = position + $2 WHERE name = 'last'", &[numbered.into()])?;
        }
        Ok(numbered == MOST_NUMBERED || !ending.is_empty())
    }

    pub fn last_position(&self) -> Result<i64> {
        Ok(self.first("SELECT position FROM cursors WHERE name = 'last'", &[], Row::integer)?.unwrap_or(0))
    }

    /// Of every owner, oldest first.
    pub fn events_after(&self, position: i64, limit: u64) -> Result<Vec<Happening>> {
        let sql =
            "SELECT position, owner, at, job, kind, subject FROM events WHERE position > $2 ORDER BY position LIMIT $3";
        self.all(sql, &[position.max(0).into(), limit.into()], |row| {
            let (position, owner, at) = (row.integer()?, row.text()?, row.integer()?);
            Ok(Happening { position, owner, at, job: row.text()?, kind: row.text()?, subject: row.text()? })
        })
    }

    /// Makes `holder` the one server that sends to the webhook, and notes how far it has come. Returns how far any has
    /// come, or `None` while another holds it. A new webhook starts at the present.
    pub fn hold_webhook(&self, holder: &str, until: Time, reached: i64) -> Result<Option<i64>> {
        let sql = "INSERT INTO cursors (name, position, holder, held_until) VALUES ('webhook', $6, $2, $3) \
            ON CONFLICT (name) DO UPDATE SET holder = $2, held_until = $3, \
                position = CASE WHEN cursors.position < $4 THEN $4 ELSE cursors.position END \
            WHERE cursors.holder = $2 OR cursors.held_until < $5 RETURNING position";
        let values = [holder.into(), until.into(), reached.into(), self.now.into(), self.last_position()?.into()];
        self.first(sql, &values, Row::integer)
    }
}
