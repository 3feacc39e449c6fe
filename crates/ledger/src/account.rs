//! All that a granted check reads, remembered. What an account cannot answer is asked of the database, and a statement
//! that changes an owner's records ends their account.

use std::collections::{HashMap, HashSet};

use consent::Time;

use crate::grants::signed;
use crate::meters::{Gauge, MINUTE, gauge};
use crate::sql::Row;
use crate::{Book, GrantId, GrantRow, Result, StopRow};

const MOST_ACCOUNTS: usize = 16_000;
pub(crate) const MOST_ASKED: usize = 32;

/// One for each owner. They hold for one minute of the clock, in which no use leaves a period.
#[derive(Default)]
pub(crate) struct Accounts {
    minute: Time,
    by_owner: HashMap<String, Account>,
}

#[derive(Default)]
pub(crate) struct Account {
    pub(crate) job: String,
    /// The job's that are not revoked, oldest first, each with its expiry.
    grants: Vec<(GrantRow, Time)>,
    gauges: Vec<(GrantId, String, Gauge)>,
    pub(crate) stops: Vec<StopRow>,
    /// The job and fingerprint of each question whose action has not gone ahead, or of [`MOST_ASKED`] of them.
    pub(crate) asked: Vec<(String, String)>,
    pub(crate) unused_keys: HashSet<String>,
}

impl Accounts {
    /// One owner's, or all.
    pub(crate) fn forget(&mut self, owner: Option<&str>) {
        match owner {
            Some(owner) => drop(self.by_owner.remove(owner)),
            None => self.by_owner.clear(),
        }
    }

    pub(crate) fn has(&mut self, owner: &str, job: &str, now: Time) -> bool {
        self.at(now).get(owner).is_some_and(|account| account.job == job)
    }

    pub(crate) fn add(&mut self, new: Vec<(&str, Account)>, now: Time) {
        if self.by_owner.len() > MOST_ACCOUNTS {
            self.forget(None);
        }
        self.at(now).extend(new.into_iter().map(|(owner, account)| (owner.into(), account)));
    }

    fn at(&mut self, now: Time) -> &mut HashMap<String, Account> {
        if std::mem::replace(&mut self.minute, now.div_euclid(MINUTE)) != self.minute {
            self.forget(None);
        }
        &mut self.by_owner
    }
}

impl Account {
    pub(crate) fn new(job: &str) -> Self {
        Self { job: job.into(), ..Self::default() }
    }

    pub(crate) fn live_grants(&self, job: &str, now: Time) -> Option<Vec<GrantRow>> {
        let live = self.grants.iter().filter(|(_, expires)| *expires > now);
        (self.job == job).then(|| live.map(|(grant, _)| grant.clone()).collect())
    }

    pub(crate) fn gauge(&mut self, grant: GrantId, meter: &str) -> Option<&mut Gauge> {
        self.grants.iter().find(|(known, _)| known.id == grant)?;
        let found = self.gauges.iter().position(|(of, name, _)| (*of, name.as_str()) == (grant, meter));
        let at = found.unwrap_or_else(|| {
            self.gauges.push((grant, meter.into(), Gauge::default()));
            self.gauges.len() - 1
        });
        Some(&mut self.gauges[at].2)
    }

    pub(crate) fn is_unasked(&self, job: &str, fingerprint: &str) -> bool {
        self.asked.len() < MOST_ASKED && !self.asked.iter().any(|asked| asked.0 == job && asked.1 == fingerprint)
    }

    pub(crate) fn is_unused(&self, job: &str, key: &str) -> bool {
        self.job == job && self.unused_keys.contains(key)
    }

    /// There is a row for each of a grant's meters.
    pub(crate) fn add_grant(&mut self, row: &mut Row) -> Result<()> {
        let (id, expires, signed) = (GrantId(row.integer()?), row.integer()?, signed(row)?);
        if let Err(at) = self.grants.binary_search_by_key(&id, |(grant, _)| grant.id) {
            self.grants.reserve_exact(1);
            self.grants.insert(at, (GrantRow { id, job: self.job.clone(), signed, revoked_at: None }, expires));
        }
        if let Some(meter) = row.optional_text()? {
            self.gauges.reserve_exact(1);
            self.gauges.push((id, meter, gauge(row)?));
        }
        Ok(())
    }
}

impl Book<'_> {
    /// `None` if the owner has no account, or it cannot say.
    pub(crate) fn recall<T>(&self, read: impl FnOnce(&mut Account) -> Option<T>) -> Option<T> {
        self.transaction.accounts.borrow_mut().at(self.now).get_mut(self.owner).and_then(read)
    }
}
