//! What happened to a server's customers, in one order across owners.

use std::fmt::Display;

use consent::Time;

use crate::sql::{Row, Value};
use crate::table::Table;
use crate::{Book, GrantId, Result};

/// No owner has this name. Work that is for all of them writes as it, so that one server does at a time.
pub const FEED: &str = "";

/// A grant is about to end in the last quarter of its life, and no sooner than this.
const LONGEST_WARNING: Time = 3 * 24 * 60 * 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeedEvent {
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
        if !self.is_local() {
            let [job, kind, subject] = [job.into(), kind.into(), subject.to_string()].map(Value::from);
            self.put(Table::Events, [self.now.into(), job, kind, subject]);
        }
        Ok(())
    }

    /// Some of every customer's grants that are about to end and have no event yet, each with its owner and job.
    pub fn ending_grants(&self) -> Result<Vec<(String, GrantId, String)>> {
        let sql = "SELECT g.owner, g.id, g.job FROM grants g CROSS JOIN statements s \
            WHERE g.reminded_at IS NULL AND g.expires_at > $5 AND g.expires_at <= $3 AND g.owner <> $4 \
            AND s.owner = g.owner AND s.id = g.statement AND s.revoked_at IS NULL \
            AND 4 * (g.expires_at - $2) <= g.expires_at - s.created_at LIMIT 200";
        // One that ended while no server ran still gets its event.
        let [earliest, latest] = [self.now - LONGEST_WARNING, self.now + LONGEST_WARNING].map(Value::from);
        let values = [self.now.into(), latest, crate::LOCAL_OWNER.into(), earliest];
        self.all(sql, &values, |row| Ok((row.text()?, GrantId(row.integer()?), row.text()?)))
    }

    pub fn publish_endings(&self) -> Result<()> {
        for (owner, grant, job) in &self.ending_grants()? {
            let book = Book { owner, ..*self };
            if book.mark_reminded(*grant)? {
                book.publish(job, "grant.ending", grant)?;
            }
        }
        Ok(())
    }

    /// The newest event's position. No later transaction finds an earlier one still to come.
    pub fn last_position(&self) -> Result<i64> {
        let last = self.first("SELECT COALESCE(MAX(id), 0) FROM events", &[], Row::integer)?.unwrap_or(0);
        self.transaction.await_events().map(|()| last)
    }

    /// Of every owner, oldest first. `last` is from [`Book::last_position`], in an earlier transaction.
    pub fn events_between(&self, after: i64, last: i64, limit: u64) -> Result<Vec<FeedEvent>> {
        let sql = "SELECT id, owner, at, job, kind, subject FROM events WHERE id > $2 AND id <= $3 AND kind <> '' \
            ORDER BY id LIMIT $4";
        self.all(sql, &[after.into(), last.into(), limit.into()], |row| {
            let (position, owner, at) = (row.integer()?, row.text()?, row.integer()?);
            Ok(FeedEvent { position, owner, at, job: row.text()?, kind: row.text()?, subject: row.text()? })
        })
    }

    /// Blanks the newest of all events if it is this owner's, so that erasing the rest frees no position.
    pub(crate) fn blank_last_event(&self) -> Result<u64> {
        let sql = "UPDATE events SET owner = $2, job = '', kind = '', subject = '' \
            WHERE owner = $1 AND id = (SELECT MAX(id) FROM events)";
        self.execute(sql, &[FEED.into()])
    }

    /// Makes `holder` the one server that sends to the webhook, and notes how far it has come. Returns how far any has
    /// come, or `None` while another holds it. A new webhook starts at the present.
    pub fn hold_webhook(&self, holder: &str, until: Time, reached: i64) -> Result<Option<i64>> {
        let sql = "INSERT INTO cursors (name, position, holder, held_until) VALUES ('webhook', (SELECT COALESCE(MAX(id), 0) FROM events), $2, $3) \
            ON CONFLICT (name) DO UPDATE SET holder = $2, held_until = $3, \
                position = CASE WHEN cursors.position < $4 THEN $4 ELSE cursors.position END \
            WHERE cursors.holder = $2 OR cursors.held_until < $5 RETURNING position";
        self.first(sql, &[holder.into(), until.into(), reached.into(), self.now.into()], Row::integer)
    }
}
