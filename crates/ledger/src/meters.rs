//! What each grant has been charged. The uses of one minute leave a rolling period together, with the last of them.

use consent::{Meter, Period, Time};
use serde::{Deserialize, Serialize};

use crate::sql::Row;
use crate::{Book, GrantId, Result};

const DAY: Time = 24 * 60 * 60;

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
            Period::Day => (since, (self.now - DAY).into()),
            Period::Week => (since, (self.now - 7 * DAY).into()),
            Period::Run => (in_run, run.into()),
        };
        Ok(self.first(sql, &[grant.0.into(), meter.name().into(), extent], Row::count)?.unwrap_or(0))
    }
}
