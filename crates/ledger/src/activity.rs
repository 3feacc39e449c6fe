//! Looking back over many records without reading them all.

use consent::{Effect, Time};

use crate::sql::Row;
use crate::{Book, Notice, NoticeBody, NoticeId, Result, State};

const HOUR: Time = 60 * 60;

/// What one job did in 24 hours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally {
    pub job: String,
    /// Counted from the start that was asked for.
    pub day: u64,
    pub actions: u64,
    pub spend_micros: u64,
}

impl Book<'_> {
    /// Adds a closing notice to its job's hour.
    pub(crate) fn tally(&self, id: NoticeId, body: &NoticeBody) -> Result<()> {
        // The cap keeps a sum from overflowing, which would fail the action that is being recorded.
        let capped = |amount: u64| amount.min(1 << 40);
        let actions = capped(body.counts.values().copied().fold(0, u64::saturating_add));
        let spend = capped(body.spend_micros.unwrap_or(0));
        if !self.is_local() || (actions == 0 && spend == 0) {
            return Ok(());
        }
        let sql = "INSERT INTO tallies (owner, hour, job, actions, spend) \
            SELECT owner, $3, job, $4, $5 FROM notices WHERE owner = $1 AND id = $2 \
            ON CONFLICT (owner, hour, job) DO UPDATE SET actions = tallies.actions + $4, spend = tallies.spend + $5";
        self.execute(sql, &[id.0.into(), (self.now / HOUR).into(), actions.into(), spend.into()]).map(drop)
    }

    /// Takes an effect that failed out of the counts that were made when its notice closed.
    pub fn uncount(&self, id: NoticeId, effect: &Effect) -> Result<()> {
        let Some(Notice { job, mut body, closed_at: Some(closed_at), .. }) = self.notice(id)? else { return Ok(()) };
        body.counts.entry(effect.capability).and_modify(|count| *count = count.saturating_sub(effect.count()));
        body.counts.retain(|_, count| *count > 0);
        self.update_notice(id, &body)?;
        let sql =
            "UPDATE tallies SET actions = actions - $4 WHERE owner = $1 AND hour = $2 AND job = $3 AND actions >= $4";
        self.execute(sql, &[(closed_at / HOUR).into(), job.into(), effect.count().into()]).map(drop)
    }

    /// For each job, each day since the hour of `start` on which it did or spent something.
    pub fn tallies(&self, start: Time) -> Result<Vec<Tally>> {
        let sql = "SELECT job, (hour - $2) / 24, CAST(SUM(actions) AS BIGINT), CAST(SUM(spend) AS BIGINT) \
            FROM tallies WHERE owner = $1 AND hour >= $2 GROUP BY 1, 2";
        self.all(sql, &[(start / HOUR).into()], |row| {
            Ok(Tally { job: row.text()?, day: row.count()?, actions: row.count()?, spend_micros: row.count()? })
        })
    }

    /// Stops counting at `most`.
    pub fn count_questions(&self, state: State, most: u64) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM (SELECT 1 FROM questions WHERE owner = $1 AND state = $2 LIMIT $3) AS found";
        Ok(self.first(sql, &[state.name().into(), most.into()], Row::count)?.unwrap_or(0))
    }
}
