//! A five-field cron expression, as cron reads it and as a systemd timer spells it.

use std::str::FromStr;

use jiff::civil::DateTime;

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const WEEKDAYS: [&str; 7] = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cron {
    text: String,
    minutes: Vec<u8>,
    hours: Vec<u8>,
    days: Vec<u8>,
    months: Vec<u8>,
    weekdays: Vec<u8>,
    /// When both kinds of day are restricted, cron takes either.
    either_day: bool,
}

fn field(text: &str, first: u8, last: u8, names: &[&str]) -> Result<Vec<u8>, String> {
    let value = |word: &str| {
        let named = names.iter().position(|name| name.eq_ignore_ascii_case(word)).map(|place| place as u8 + first);
        named.or(word.parse().ok()).filter(|value| (first..=last).contains(value))
    };
    let part = |part: &str| {
        let (range, step) = part.split_once('/').unwrap_or((part, "1"));
        let (from, to) = match range.split_once('-') {
            Some((from, to)) => (value(from)?, value(to)?),
            None if range == "*" => (first, last),
            None if range == part => (value(range)?, value(range)?),
            None => return None,
        };
        let step = step.parse().ok().filter(|&step| step > 0 && from <= to)?;
        Some((from..=to).step_by(step).collect::<Vec<_>>())
    };
    let parts: Option<Vec<_>> = text.split(',').map(part).collect();
    let mut values = parts.ok_or(format!("`{text}` is not a list of values from {first} to {last}"))?.concat();
    values.sort_unstable();
    values.dedup();
    Ok(values)
}

impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = match text.trim() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            other => other,
        };
        let fields: Vec<_> = text.split_whitespace().collect();
        let [minutes, hours, days, months, weekdays] = fields[..] else {
            return Err("write minute, hour, day, month and weekday, like '0 2 * * 1-5'".into());
        };
        let mut week: Vec<_> = field(weekdays, 0, 7, &WEEKDAYS)?.into_iter().map(|day| day % 7).collect();
        week.sort_unstable();
        week.dedup();
        Ok(Self {
            text: fields.join(" "),
            minutes: field(minutes, 0, 59, &[])?,
            hours: field(hours, 0, 23, &[])?,
            days: field(days, 1, 31, &[])?,
            months: field(months, 1, 12, &MONTHS)?,
            weekdays: week,
            either_day: !days.starts_with('*') && !weekdays.starts_with('*'),
        })
    }
}

impl std::fmt::Display for Cron {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}

impl Cron {
    pub(super) fn matches(&self, time: DateTime) -> bool {
        let has = |values: &[u8], value: i8| values.contains(&value.unsigned_abs());
        let (day, weekday) = (has(&self.days, time.day()), has(&self.weekdays, time.weekday().to_sunday_zero_offset()));
        has(&self.minutes, time.minute())
            && has(&self.hours, time.hour())
            && has(&self.months, time.month())
            && if self.either_day { day || weekday } else { day && weekday }
    }

    /// The values of `OnCalendar`. A timer fires at each.
    pub(super) fn calendars(&self) -> Vec<String> {
        let list = |values: &[u8], all: usize| match values.len() == all {
            true => "*".to_owned(),
            false => values.iter().map(|value| format!("{value:02}")).collect::<Vec<_>>().join(","),
        };
        let week = self.weekdays.iter().map(|&day| WEEKDAYS[usize::from(day)]).collect::<Vec<_>>().join(",");
        let date = |days: &str| {
            format!("*-{}-{days} {}:{}:00", list(&self.months, 12), list(&self.hours, 24), list(&self.minutes, 60))
        };
        let days = list(&self.days, 31);
        if self.either_day {
            vec![date(&days), format!("{week} {}", date("*"))]
        } else {
            vec![format!("{week} {}", date(&days))]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calendars(text: &str) -> Vec<String> {
        text.parse::<Cron>().unwrap().calendars()
    }

    #[test]
    fn a_timer_fires_when_cron_would() {
        assert_eq!(calendars("0 2 * * 1-5"), ["Mon,Tue,Wed,Thu,Fri *-*-* 02:00:00"]);
        assert_eq!(calendars("*/20  * * JAN 7"), ["Sun *-01-* *:00,20,40:00"]);
        assert_eq!(calendars("5 4 1 * mon"), ["*-*-01 04:05:00", "Mon *-*-* 04:05:00"]);
    }

    #[test]
    fn bad_expressions_are_errors() {
        for text in
            ["", "* * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "0 2 * * 1-5 rm", "0 0 0 * *", "@reboot"]
        {
            assert!(text.parse::<Cron>().is_err(), "{text}");
        }
    }
}
