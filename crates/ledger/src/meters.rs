//! What each grant has been charged. The uses of one minute leave a rolling period together, with the last of them.

use consent::{Meter, Period, Time};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::sql::Row;
use crate::{Book, GrantId, Result};

const DAY: Time = 24 * 60 * 60;

/// A use leaves its period this much early. Otherwise a job whose schedule is that period would be held whenever it
/// starts sooner than the last time. The longer grace covers a change of the clocks.
const DAYS_GRACE: Time = 15 * 60;
const LONGER_GRACE: Time = 2 * 60 * 60;

/// The same time of the month before, in UTC. Where that cannot be told, everything counts.
fn month_before(time: Time) -> Time {
    let earlier = || {
        let present = TimeZone::UTC.to_datetime(Timestamp::from_second(time)?);
        TimeZone::UTC.to_timestamp(present.checked_sub(jiff::Span::new().months(1))?)
    };
    earlier().map_or(0, Timestamp::as_second)
}

/// Servers' clocks may differ by this much. A use that is dated later still was made while a clock was wrong.
const CLOCK_SLACK: Time = 60 * 60;

/// One charge, as it would have to be taken back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charged {
    pub meter: Meter,
    pub amount: u64,
    pub at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
}

impl Book<'_> {
    /// `run` is what [`Period::Run`] counts by, if a limit needs that.
    pub fn charge(&self, grant: GrantId, meter: Meter, amount: u64, run: Option<&str>) -> Result<()> {
        let values = [grant.0.into(), meter.name().into(), amount.into(), self.now.into()];
        // A clock that steps back counts as the same minute, so the readings stay in order.
        let sql = "UPDATE meters SET total = total + $4, at = CASE WHEN at < $5 THEN $5 ELSE at END \
            WHERE owner = $1 AND grant_id = $2 AND meter = $3 AND at >= $5 - $5 % 60 AND at <= $6";
        let add =
            || self.execute(sql, &[&values[..], &[(self.now + CLOCK_SLACK).into()]].concat()).map(|rows| rows > 0);
        if !(add()? || self.correct_dates(grant)? && add()?) {
            let sql = "INSERT INTO readings (owner, grant_id, meter, at, total) \
                SELECT owner, grant_id, meter, at, total FROM meters WHERE owner = $1 AND grant_id = $2 AND meter = $3";
            self.execute(sql, &values[..2])?;
            let sql = "INSERT INTO meters (owner, grant_id, meter, total, at) VALUES ($1, $2, $3, $4, $5) \
                ON CONFLICT (owner, grant_id, meter) DO UPDATE SET total = meters.total + $4, at = $5";
            self.execute(sql, &values)?;
        }
        let Some(run) = run else { return Ok(()) };
        let sql = "INSERT INTO run_charges (owner, grant_id, meter, run, total) VALUES ($1, $2, $3, $4, $5) \
            ON CONFLICT (owner, grant_id, meter, run) DO UPDATE SET total = run_charges.total + $5";
        self.execute(sql, &[grant.0.into(), meter.name().into(), run.into(), amount.into()]).map(drop)
    }

    /// Has a new grant count on from where `earlier` stands.
    pub fn carry_counts(&self, earlier: GrantId, new: GrantId) -> Result<()> {
        for (table, extent) in [("meters", "at"), ("readings", "at"), ("run_charges", "run")] {
            let sql = format!(
                "INSERT INTO {table} (owner, grant_id, meter, {extent}, total) \
                 SELECT owner, $3, meter, {extent}, total FROM {table} WHERE owner = $1 AND grant_id = $2"
            );
            self.execute(&sql, &[earlier.0.into(), new.0.into()])?;
        }
        Ok(())
    }

    pub fn refund(&self, grant: GrantId, Charged { meter, amount, at, run }: &Charged) -> Result<()> {
        let less = "SET total = total - $4 WHERE owner = $1 AND grant_id = $2 AND meter = $3 AND total >= $4";
        let values = |last| [grant.0.into(), meter.name().into(), (*amount).into(), last];
        self.execute(&format!("UPDATE meters {less}"), &values((*at).into())[..3])?;
        self.execute(&format!("UPDATE readings {less} AND at >= $5"), &values((*at).into()))?;
        self.execute(&format!("UPDATE run_charges {less} AND run = $5"), &values(run.as_deref().into())).map(drop)
    }

    /// Dates uses from the future to now, so that they leave a period one period from now, and not a year later.
    /// Returns whether there were any.
    pub fn correct_dates(&self, grant: GrantId) -> Result<bool> {
        let values = [grant.0.into(), self.now.into()];
        let sql = format!("UPDATE meters SET at = $3 WHERE owner = $1 AND grant_id = $2 AND at > $3 + {CLOCK_SLACK}");
        let were_any = self.execute(&sql, &values)? > 0;
        if were_any {
            self.execute("DELETE FROM readings WHERE owner = $1 AND grant_id = $2 AND at >= $3", &values)?;
        }
        Ok(were_any)
    }

    pub fn used(&self, grant: GrantId, meter: Meter, period: Period, run: &str) -> Result<u64> {
        let since = "SELECT total - COALESCE((SELECT r.total FROM readings r \
                WHERE r.owner = $1 AND r.grant_id = $2 AND r.meter = $3 AND r.at <= $4 ORDER BY r.at DESC LIMIT 1), 0) \
            FROM meters WHERE owner = $1 AND grant_id = $2 AND meter = $3 AND at > $4";
        let in_run = "SELECT total FROM run_charges WHERE owner = $1 AND grant_id = $2 AND meter = $3 AND run = $4";
        let (sql, extent) = match period {
            Period::Grant => (since, Time::MIN.into()),
            Period::Day => (since, (self.now - DAY + DAYS_GRACE).into()),
            Period::Week => (since, (self.now - 7 * DAY + LONGER_GRACE).into()),
            Period::Month => (since, month_before(self.now + LONGER_GRACE).into()),
            Period::Run => (in_run, run.into()),
        };
        Ok(self.first(sql, &[grant.0.into(), meter.name().into(), extent], Row::count)?.unwrap_or(0))
    }
}
