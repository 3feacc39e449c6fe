//! Listing notices. The operator's are all in the index. A customer's may instead be linked from a meter, as the
//! second migration tells, and are never cleared.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::notices::{NOTICE, notice};
use crate::sql::{Bulk, Row};
use crate::{Book, Notice, NoticeId, Result};

const UNCLEARED: i64 = 0;
const CLEARED: i64 = 1;

/// The newest `$3` of each of the newest `$3` chains, of the job `$2` or of all.
const LINKED: &str = "SELECT id FROM (WITH RECURSIVE chain (id, depth) AS ( \
        SELECT notice, 1 FROM (SELECT m.notice FROM grants g CROSS JOIN meters m \
            WHERE g.owner = $1 AND g.job = COALESCE($2, g.job) AND m.owner = $1 AND m.grant_id = g.id \
            ORDER BY m.notice DESC LIMIT $3) AS latest \
        UNION ALL SELECT (SELECT previous FROM notices WHERE owner = $1 AND id = chain.id), depth + 1 \
            FROM chain WHERE chain.id > 0 AND depth < $3 \
    ) SELECT id FROM chain WHERE id > 0) AS linked";

impl Book<'_> {
    /// Newest first, cleared ones included.
    pub fn notices(&self, job: Option<&str>, limit: u64) -> Result<Vec<Notice>> {
        let mut ids = self.indexed(&[UNCLEARED, CLEARED], job, i64::MAX, limit)?;
        if !self.is_local() {
            ids.extend(self.all(LINKED, &[job.into(), limit.into()], Row::integer)?);
        }
        self.newest(ids, limit)
    }

    /// The same for the operator, from just before the notice `before`.
    pub fn notices_before(&self, job: Option<&str>, before: NoticeId, limit: u64) -> Result<Vec<Notice>> {
        self.newest(self.indexed(&[UNCLEARED, CLEARED], job, before.0, limit)?, limit)
    }

    /// The operator's, newest first.
    pub fn uncleared_notices(&self, job: Option<&str>, limit: u64) -> Result<Vec<Notice>> {
        self.newest(self.indexed(&[UNCLEARED], job, i64::MAX, limit)?, limit)
    }

    /// Every job of the operator's that has a notice.
    pub fn jobs(&self) -> Result<BTreeSet<String>> {
        Ok(self.jobs_in(UNCLEARED)?.into_iter().chain(self.jobs_in(CLEARED)?).collect())
    }

    /// Steps through the index, so that it reads one row for each job.
    fn jobs_in(&self, state: i64) -> Result<Vec<String>> {
        let sql = "SELECT job FROM notices WHERE owner = $1 AND cleared = $2 AND job > $3 AND previous IS NULL \
            ORDER BY job LIMIT 1";
        let mut jobs: Vec<String> = Vec::new();
        while let Some(job) =
            self.first(sql, &[state.into(), jobs.last().map_or("", String::as_str).into()], Row::text)?
        {
            jobs.push(job);
        }
        Ok(jobs)
    }

    /// The index is in order only within a state and a job, so this gives the ids of the newest of each.
    fn indexed(&self, states: &[i64], job: Option<&str>, before: i64, limit: u64) -> Result<Vec<i64>> {
        let sql = "SELECT id FROM notices WHERE owner = $1 AND cleared = $2 AND job = $3 AND id < $4 \
            AND previous IS NULL ORDER BY id DESC LIMIT $5";
        let mut ids = Vec::new();
        for &state in states {
            for job in job.map_or_else(|| self.jobs_in(state), |job| Ok(vec![job.to_owned()]))? {
                ids.extend(self.all(sql, &[state.into(), job.into(), before.into(), limit.into()], Row::integer)?);
            }
        }
        Ok(ids)
    }

    /// A chain may end at one that has been pruned, which is left out.
    fn newest(&self, mut ids: Vec<i64>, limit: u64) -> Result<Vec<Notice>> {
        ids.sort_unstable_by_key(|&id| Reverse(id));
        ids.truncate(usize::try_from(limit).unwrap_or(usize::MAX));
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let each = Bulk { sql: NOTICE, sets: ids.into_iter().map(|id| vec![self.owner.into(), id.into()]).collect() };
        let rows = self.transaction.select_bulk(&[each])?.into_iter().flatten();
        let mut found = rows.map(|mut row| row.integer().and_then(|_| notice(&mut row))).collect::<Result<Vec<_>>>()?;
        found.sort_unstable_by_key(|notice| Reverse(notice.id));
        Ok(found)
    }
}
