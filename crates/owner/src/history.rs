//! Looking back: the log, and what each job did day by day.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use consent::{Code, Time};
use gate::time::{self, DAY};
use gate::{Error, Gate, Result, text};
use ledger::{Entry, Event, NoticeId, Sieve, Tally};

/// How many ids one query of a search looks through, and how many entries it may read.
const STRETCH: i64 = 5000;
const BATCH: u64 = 500;

#[derive(Default)]
pub struct LogFilter<'a> {
    pub job: Option<&'a str>,
    pub run: Option<NoticeId>,
    /// A local date such as `2027-01-02`, or `today` or `yesterday`.
    pub day: Option<&'a str>,
    /// Matched in any letter case.
    pub text: Option<&'a str>,
    /// Only entries before the one with this id.
    pub before: Option<i64>,
}

pub struct LogPage {
    /// Newest first.
    pub entries: Vec<Entry>,
    /// Unless it reached the start: the id to go on before, and the time that it had got back to.
    pub rest: Option<(i64, Time)>,
}

/// Stops at `most` entries, or when its `patience` runs out.
pub fn search(gate: &Gate, filter: &LogFilter<'_>, most: u64, patience: Duration) -> Result<LogPage> {
    let (began, day) = (Instant::now(), filter.day.map(bounds_of).transpose()?);
    let run = filter.run.map(|id| crate::runs::key_of(gate, id)).transpose()?;
    let text = filter.text.unwrap_or_default().to_lowercase();
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let sieve = Sieve { job: filter.job, run: run.as_deref(), word: words.max_by_key(|word| word.len()).unwrap_or("") };
    let is_indexed = run.is_some() || filter.job.is_none() && text.is_empty();
    gate.read(|book| {
        let mut ids = book.entry_ids()?;
        if let Some((start, end)) = day {
            ids = book.first_entry_from(start, ids.clone())?..book.first_entry_from(end, ids)?;
        }
        ids.end = ids.end.min(filter.before.unwrap_or(i64::MAX));
        let mut entries = Vec::new();
        while !ids.is_empty() {
            let start = if is_indexed { ids.start } else { ids.start.max(ids.end - STRETCH) };
            let limit = BATCH.min(most - entries.len() as u64);
            let batch = book.sift_entries(&sieve, start..ids.end, limit)?;
            ids.end = batch.last().filter(|_| batch.len() as u64 == limit).map_or(start, |last| last.id);
            entries.extend(batch.into_iter().filter(|entry| text.is_empty() || mentions(&entry.event, &text)));
            if entries.len() as u64 == most || began.elapsed() > patience {
                break;
            }
        }
        let reached = book.time_of_entry(ids.end)?.filter(|_| !ids.is_empty());
        Ok(LogPage { entries, rest: reached.map(|time| (ids.end, time)) })
    })
}

/// Only stored text is searched, since that is all that the ledger can sift by.
fn mentions(event: &Event, text: &str) -> bool {
    let capabilities = event.effects.iter().map(|effect| effect.capability.name());
    let words = [&event.event, &event.text].into_iter().chain(&event.reason).chain(&event.ids).map(String::as_str);
    words.chain(capabilities).chain(event.code.map(Code::name)).any(|words| words.to_lowercase().contains(text))
}

/// A day's start and its end.
fn bounds_of(day: &str) -> Result<(Time, Time)> {
    let start_of = |time| time::parse_moment(&time::local(time, "%F"));
    let within = match day {
        "today" => Ok(time::now()),
        "yesterday" => start_of(time::now()).map(|midnight| midnight - 1),
        date => time::parse_moment(date),
    };
    // A day has 23 to 25 hours.
    let bounds = within.and_then(start_of).and_then(|start| Ok((start, start_of(start + DAY + DAY / 2)?)));
    bounds.map_err(|_| Error::invalid("write a day like 2027-03-01, today or yesterday"))
}

/// Why an action was held or refused. An entry of format 1 has only what it needed.
pub fn reason(event: &Event) -> Option<String> {
    let needs = || (!event.effects.is_empty()).then(|| format!("It needs {}.", text::list(&event.effects, 8)));
    event.code.and_then(|_| event.reason.clone().or_else(needs))
}

pub fn tallies(gate: &Gate, start: Time) -> Result<Vec<Tally>> {
    gate.read(|book| Ok(book.tallies(start)?))
}

/// The names of the credentials that runs have used.
pub fn credentials_used(gate: &Gate) -> Result<BTreeSet<String>> {
    gate.read(|book| Ok(book.runs(u64::MAX)?.into_iter().flat_map(|run| run.body.credentials).collect()))
}

/// Whether this very statement has been put into effect.
pub fn has_accepted(gate: &Gate, signed: &ledger::Signed) -> Result<bool> {
    gate.read(|book| Ok(book.has_statement(&signed.digest)?))
}
