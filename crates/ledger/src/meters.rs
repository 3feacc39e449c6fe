//! What each grant has been charged. The uses of one minute leave a rolling period together, as that minute ends.

use consent::{Meter, Period, Time};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::sql::{Row, Value};
use crate::table::Table;
use crate::{Book, GrantId, Result};

pub(crate) const MINUTE: Time = 60;
const DAY: Time = 24 * 60 * MINUTE;

/// A use leaves its period this much early. Otherwise a job whose schedule is that period would be held whenever it
/// starts sooner than the last time. The longer grace covers a change of the clocks.
const DAYS_GRACE: Time = 15 * 60;
const LONGER_GRACE: Time = 2 * 60 * 60;

/// The same time of the month before, in UTC. From a month's last day that is the last day, because east of Greenwich
/// a job that runs early on the first runs then. Where it cannot be told, everything counts.
fn month_before(time: Time) -> Time {
    let earlier = || {
        let present = TimeZone::UTC.to_datetime(Timestamp::from_second(time)?);
        let before = present.checked_sub(jiff::Span::new().months(1))?;
        let is_last_day = present == present.last_of_month();
        TimeZone::UTC.to_timestamp(if is_last_day { before.last_of_month() } else { before })
    };
    earlier().map_or(0, Timestamp::as_second)
}

/// The last second whose uses have left a day, a week and a month. It is the same all through a minute.
pub(crate) fn period_starts(now: Time) -> [Time; 3] {
    let now = now - now.rem_euclid(MINUTE);
    [now - DAY + DAYS_GRACE, now - 7 * DAY + LONGER_GRACE, month_before(now + LONGER_GRACE)].map(|start| start - 1)
}

/// The columns of a [`Gauge`], for the meter `m`, where `$4` to `$6` are [`period_starts`].
macro_rules! gauge_columns {
    () => {
        concat!("m.at, m.total, m.skew, m.notice", gauge_columns!("$4"), gauge_columns!("$5"), gauge_columns!("$6"))
    };
    ($start:literal) => {
        concat!(
            ", CASE WHEN m.at > ",
            $start,
            " THEN m.total - COALESCE((SELECT r.total FROM readings r WHERE r.owner = $1 ",
            "AND r.grant_id = m.grant_id AND r.meter = m.meter AND r.at <= ",
            $start,
            " ORDER BY r.at DESC LIMIT 1), 0) ELSE 0 END"
        )
    };
}
pub(crate) use gauge_columns;

/// Servers' clocks may differ by this much, which counts as no step.
const CLOCK_SLACK: Time = 60 * MINUTE;

/// A meter as it stands in one minute.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gauge {
    /// When it was last charged.
    at: Option<Time>,
    total: u64,
    /// As it was last stored.
    skew: Time,
    /// The latest of the notices that are found from it, or 0.
    notice: i64,
    /// In the day, the week and the month.
    lately: [u64; 3],
}

pub(crate) fn gauge(row: &mut Row) -> Result<Gauge> {
    let (at, total, skew, notice) = (Some(row.integer()?), row.count()?, row.integer()?, row.integer()?);
    Ok(Gauge { at, total, skew, notice, lately: [row.count()?, row.count()?, row.count()?] })
}

impl Gauge {
    /// What to add to the clock to get the meter's own time, which never runs backwards.
    ///
    /// A clock that is behind a meter's last use either has stepped back, or has been put right after a jump ahead. The
    /// two look alike, so no use is ever dated again. Instead the meter's time goes on from that use at the clock's pace,
    /// until the clock catches up.
    fn skew_at(&self, now: Time) -> Time {
        match self.at.map_or(0, |at| at - now) {
            ahead if ahead <= CLOCK_SLACK => 0,
            ahead if ahead <= CLOCK_SLACK + self.skew => self.skew,
            ahead => ahead,
        }
    }
}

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
    fn gauge(&self, grant: GrantId, meter: Meter) -> Result<Gauge> {
        let is_on_time = |gauge: &Gauge| gauge.skew == 0 && gauge.skew_at(self.now) == 0;
        if let Some(gauge) = self.recall(|account| account.gauge(grant, meter.name()).copied()).filter(is_on_time) {
            return Ok(gauge);
        }
        let read = |skew| -> Result<Gauge> {
            let sql = concat!(
                "SELECT ",
                gauge_columns!(),
                " FROM meters m WHERE m.owner = $1 AND m.grant_id = $2 AND m.meter = $3"
            );
            let [day, week, month] = period_starts(self.now + skew).map(Value::from);
            Ok(self.first(sql, &[grant.0.into(), meter.name().into(), day, week, month], gauge)?.unwrap_or_default())
        };
        let by_the_clock = read(0)?;
        match by_the_clock.skew_at(self.now) {
            0 => Ok(by_the_clock),
            skew => read(skew),
        }
    }

    fn set_gauge(&self, grant: GrantId, meter: Meter, gauge @ Gauge { at, total, skew, notice, .. }: Gauge) {
        let (name, at) = (meter.name().to_owned().into(), Value::Integer(at));
        self.put(Table::Meters, [grant.0.into(), name, at, total.into(), skew.into(), notice.into()]);
        self.recall(|account| account.gauge(grant, meter.name()).map(|known| *known = gauge));
    }

    /// `run` is what [`Period::Run`] counts by, if a limit needs that.
    pub fn charge(&self, grant: GrantId, meter: Meter, amount: u64, run: Option<&str>) -> Result<()> {
        let before = self.gauge(grant, meter)?;
        let skew = before.skew_at(self.now);
        let now = self.now + skew;
        if let Some(at) = before.at.filter(|at| at / MINUTE < now / MINUTE) {
            self.put(Table::Readings, [grant.0.into(), meter.name().to_owned().into(), at.into(), before.total.into()]);
        }
        // A clock that is a little behind counts as the same minute, so the readings stay in order.
        let (at, add) = (before.at.max(Some(now)), |used: u64| used.saturating_add(amount));
        let linked = self.changes.notice.take().filter(|id| self.transaction.link_notice(id.0, before.notice));
        let (total, notice) = (add(before.total), linked.map_or(before.notice, |id| id.0));
        self.set_gauge(grant, meter, Gauge { at, total, skew, notice, lately: before.lately.map(add) });
        let Some(run) = run else { return Ok(()) };
        let sql = "INSERT INTO run_charges (owner, grant_id, meter, run, total) VALUES ($1, $2, $3, $4, $5) \
            ON CONFLICT (owner, grant_id, meter, run) DO UPDATE SET total = run_charges.total + $5";
        self.execute(sql, &[grant.0.into(), meter.name().into(), run.into(), amount.into()]).map(drop)
    }

    /// Has a new grant count on from where `earlier` stands.
    pub fn carry_counts(&self, earlier: GrantId, new: GrantId) -> Result<()> {
        for (table, extent) in [("meters", "at, skew"), ("readings", "at"), ("run_charges", "run")] {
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

    /// Notes a step of the clock when a limit is full, and so no charge does.
    pub fn note_clock(&self, grant: GrantId, meter: Meter) -> Result<()> {
        let gauge = self.gauge(grant, meter)?;
        let skew = gauge.skew_at(self.now);
        if skew != gauge.skew {
            self.set_gauge(grant, meter, Gauge { skew, ..gauge });
        }
        Ok(())
    }

    pub fn used(&self, grant: GrantId, meter: Meter, period: Period, run: &str) -> Result<u64> {
        let gauge = || self.gauge(grant, meter);
        Ok(match period {
            Period::Grant => gauge()?.total,
            Period::Day => gauge()?.lately[0],
            Period::Week => gauge()?.lately[1],
            Period::Month => gauge()?.lately[2],
            Period::Run => {
                let sql =
                    "SELECT total FROM run_charges WHERE owner = $1 AND grant_id = $2 AND meter = $3 AND run = $4";
                self.first(sql, &[grant.0.into(), meter.name().into(), run.into()], Row::count)?.unwrap_or(0)
            }
        })
    }
}
