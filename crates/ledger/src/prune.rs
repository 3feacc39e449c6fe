//! Keeping the ledger within bounds, for every owner at once.

use consent::Time;

use crate::sql::Row;
use crate::{Book, QuestionId, Result};

/// How many rows of a large table one transaction looks at, so that no check waits long for it.
const BATCH: u64 = 2000;

impl Book<'_> {
    /// Closes the questions that have waited, unchanged, since before `time`. Returns this owner's, with their jobs.
    pub fn lapse_questions(&self, time: Time, reply: &str) -> Result<Vec<(QuestionId, String)>> {
        let waiting = "state IN ('open', 'approved') AND updated_at < $2";
        let sql = format!(
            "UPDATE questions SET state = 'lapsed', reply = $3, updated_at = $4 WHERE {waiting} RETURNING owner, id, job"
        );
        let read = |row: &mut Row| Ok((row.text()?, QuestionId(row.integer()?), row.text()?));
        let mut own = Vec::new();
        for (owner, id, job) in self.all(&sql, &[time.into(), reply.into(), self.now.into()], read)? {
            Book { owner: &owner, ..*self }.publish(&job, "question.lapsed", id)?;
            own.extend((owner == self.owner).then_some((id, job)));
        }
        own.sort();
        self.changes.has_replied.set(!own.is_empty());
        Ok(own)
    }

    /// Deletes the oldest log entries and notices from before `time`. False once there are no more.
    pub fn prune_oldest(&self, time: Time) -> Result<bool> {
        // The newest row stays, since SQLite would give its id to the next.
        let old = |table: &str, at: &str| {
            format!(
                "SELECT id FROM (SELECT id, {at} FROM {table} ORDER BY id LIMIT {BATCH}) AS oldest \
                 WHERE {at} < $2 AND id < (SELECT MAX(id) FROM {table})"
            )
        };
        let with_last_item = "SELECT COALESCE(MAX(notice), 0) FROM items WHERE id = (SELECT MAX(id) FROM items)";
        let notices = format!("{} AND id <> ({with_last_item})", old("notices", "created_at"));
        let delete = |sql: String| self.execute(&sql, &[time.into()]);
        delete(format!("DELETE FROM items WHERE notice IN ({notices})"))?;
        let entries = delete(format!("DELETE FROM log WHERE id IN ({})", old("log", "at")))?;
        let events = delete(format!("DELETE FROM events WHERE id IN ({})", old("events", "at")))?;
        Ok(entries + events + delete(format!("DELETE FROM notices WHERE id IN ({notices})"))? > 0)
    }

    /// Deletes what else is from before `time`, or belongs to something that has been deleted.
    pub fn prune_the_rest(&self, time: Time) -> Result<()> {
        let first_item = self.first("SELECT COALESCE(MIN(id), 0) FROM items", &[], Row::integer)?.unwrap_or(0);
        for table in ["attempts", "undos"] {
            self.execute(&format!("DELETE FROM {table} WHERE item < $2"), &[first_item.into()])?;
        }
        let old_rows = [
            // Ids count on from an owner's newest question.
            "questions WHERE updated_at < $2 AND state NOT IN ('open', 'approved') \
                AND id < (SELECT MAX(q.id) FROM questions q WHERE q.owner = questions.owner)",
            "parked_tasks WHERE NOT EXISTS (SELECT 1 FROM questions q WHERE q.owner = parked_tasks.owner \
                AND q.id = parked_tasks.question)",
            // The last of the old readings is where a period's count starts.
            "readings WHERE at < (SELECT MAX(r.at) FROM readings r WHERE r.owner = readings.owner \
                AND r.grant_id = readings.grant_id AND r.meter = readings.meter AND r.at < $2)",
            "run_charges WHERE EXISTS (SELECT 1 FROM grants g WHERE g.owner = run_charges.owner \
                AND g.id = run_charges.grant_id AND g.expires_at < $2)",
            "tallies WHERE hour < $2 / 3600",
            "outbox WHERE created_at < $2",
            "deliveries WHERE created_at < $2",
        ];
        old_rows.iter().try_for_each(|rows| self.execute(&format!("DELETE FROM {rows}"), &[time.into()]).map(drop))
    }
}
