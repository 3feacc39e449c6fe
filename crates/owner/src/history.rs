//! Looking back: the log, and what each job did day by day.

use std::collections::BTreeSet;

use consent::Time;
use gate::{Gate, Result};
use ledger::{Entry, Tally};

/// Newest first, of one job or of all.
pub fn log(gate: &Gate, job: Option<&str>, most: u64) -> Result<Vec<Entry>> {
    gate.read(|book| Ok(book.entries(job, most)?))
}

/// Newest first, from just before the entry `before`.
pub fn log_before(gate: &Gate, before: i64, most: u64) -> Result<Vec<Entry>> {
    gate.read(|book| Ok(book.entries_before(before, most)?))
}

pub fn tallies(gate: &Gate, start: Time) -> Result<Vec<Tally>> {
    gate.read(|book| Ok(book.tallies(start)?))
}

/// The names of the credentials that runs have used.
pub fn credentials_used(gate: &Gate) -> Result<BTreeSet<String>> {
    gate.read(|book| Ok(book.runs(u64::MAX)?.into_iter().flat_map(|run| run.body.credentials).collect()))
}
