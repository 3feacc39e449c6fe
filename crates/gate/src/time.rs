//! The clock, and times as people write and read them.

use consent::Time;
use jiff::Timestamp;
use jiff::tz::TimeZone;

pub const HOUR: Time = 60 * 60;
pub const DAY: Time = 24 * HOUR;

pub fn now() -> Time {
    Timestamp::now().as_second()
}

/// In the local zone, by a `strftime` pattern.
pub fn local(time: Time, pattern: &str) -> String {
    match Timestamp::from_second(time) {
        Ok(time) => time.to_zoned_datetime(TimeZone::system()).strftime(pattern).to_string(),
        Err(_) => "an impossible time".into(),
    }
}

/// Such as `Sat 2 Jan 2027 18:30 CET`.
pub fn moment(time: Time) -> String {
    local(time, "%a %-d %b %Y %H:%M %Z")
}

/// Such as `2 January 2027, 18:30 CET`, in a zone such as `Europe/Berlin`.
pub fn moment_in(time: Time, zone: &str) -> Result<String, String> {
    let zone = if zone == "UTC" { Ok(TimeZone::UTC) } else { TimeZone::get(zone) };
    let zone = zone.map_err(|_| "this machine knows no such zone; they are named like Europe/Berlin")?;
    let time = Timestamp::from_second(time).map_err(|_| "the time is impossible")?;
    Ok(time.to_zoned_datetime(zone).strftime("%-d %B %Y, %H:%M %Z").to_string())
}

/// Such as `3 hours`, to the nearest unit.
pub fn span(seconds: Time) -> String {
    let (unit, name) = match seconds {
        ..90 => (1, "second"),
        90..3570 => (60, "minute"),
        3570..172_800 => (HOUR, "hour"),
        _ => (DAY, "day"),
    };
    crate::text::count(((seconds.max(0) + unit / 2) / unit).unsigned_abs(), name)
}

pub fn ago(then: Time) -> String {
    match now() - then {
        ..60 => "just now".into(),
        seconds => format!("{} ago", span(seconds)),
    }
}

/// Seconds, from such as `90s`, `10h`, `1h30m` or `30d`.
pub fn parse_span(text: &str) -> Result<Time, String> {
    let span = text.parse::<jiff::Span>().ok();
    let seconds = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    let seconds = seconds.map(|duration| duration.as_secs()).filter(|seconds| (1..=3660 * DAY).contains(seconds));
    seconds.ok_or_else(|| "write a time from one second to ten years, like 45m, 10h, 30d or 2w".into())
}

/// A date (its start), a local date and time, a time with an offset, or the next time that the clock shows `07:00`.
pub fn parse_moment(text: &str) -> Result<Time, String> {
    let parse = || -> Result<Timestamp, jiff::Error> {
        if let Ok(exact) = text.parse::<Timestamp>() {
            return Ok(exact);
        }
        if let Ok(local) = text.parse::<jiff::civil::DateTime>() {
            return TimeZone::system().to_timestamp(local);
        }
        let present = TimeZone::system().to_datetime(Timestamp::now());
        let today = present.date().to_datetime(text.parse()?);
        TimeZone::system().to_timestamp(if today > present { today } else { today.tomorrow()? })
    };
    parse().map(Timestamp::as_second).map_err(|_| "write a time like 07:00, 2027-03-01 or '2027-03-01 18:00'".into())
}
