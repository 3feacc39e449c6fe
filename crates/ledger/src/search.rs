//! Searching the log, whose only indexes are by id and by run.

use std::ops::Range;

use consent::Time;

use crate::log::{ENTRIES, entry};
use crate::sql::Row;
use crate::{Book, Entry, Result};

/// Which entries of a stretch of the log to read.
#[derive(Default)]
pub struct Sieve<'a> {
    /// One job's entries include those that concern every job.
    pub job: Option<&'a str>,
    pub run: Option<&'a str>,
    /// Lower-case ASCII letters and digits, which must be somewhere in the stored entry.
    pub word: &'a str,
}

impl Book<'_> {
    /// The ids of all of the owner's entries.
    pub fn entry_ids(&self) -> Result<Range<i64>> {
        let end = |order| {
            self.first(&format!("SELECT id FROM log WHERE owner = $1 ORDER BY id {order} LIMIT 1"), &[], Row::integer)
        };
        Ok(end("ASC")?.zip(end("DESC")?).map_or(0..0, |(first, last)| first..last + 1))
    }

    /// The time of the first entry whose id is at least `id`.
    pub fn time_of_entry(&self, id: i64) -> Result<Option<Time>> {
        self.first("SELECT at FROM log WHERE owner = $1 AND id >= $2 ORDER BY id LIMIT 1", &[id.into()], Row::integer)
    }

    /// Where among `ids` the entries from `time` on begin. Entries are written in order of time.
    pub fn first_entry_from(&self, time: Time, mut ids: Range<i64>) -> Result<i64> {
        while !ids.is_empty() {
            let middle = ids.start.midpoint(ids.end);
            let is_earlier = self.time_of_entry(middle)?.is_some_and(|at| at < time);
            ids = if is_earlier { middle + 1..ids.end } else { ids.start..middle };
        }
        Ok(ids.start)
    }

    /// Newest first.
    pub fn sift_entries(
        &self,
        Sieve { job, run, word }: &Sieve<'_>,
        ids: Range<i64>,
        limit: u64,
    ) -> Result<Vec<Entry>> {
        // Only a plain comparison lets the index of runs be used.
        let of_run = if run.is_some() { "run = $5" } else { "CAST($5 AS TEXT) IS NULL" };
        let sql = format!(
            "{ENTRIES} AND id >= $2 AND id < $3 AND (job IS NULL OR job = COALESCE($4, job)) AND {of_run} \
             AND ($6 = '%%' OR LOWER(body) LIKE $6) ORDER BY id DESC LIMIT $7"
        );
        let pattern = format!("%{word}%");
        let values = [ids.start.into(), ids.end.into(), (*job).into(), (*run).into(), pattern.into(), limit.into()];
        self.all(&sql, &values, entry)
    }
}
