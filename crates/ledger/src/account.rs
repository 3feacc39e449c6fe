//! All that a granted check reads, read for many owners at once and remembered. What an account cannot answer is asked
//! of the database, and a statement that changes an owner's records ends their account.

use std::collections::{HashMap, HashSet};

use consent::Time;

use crate::grants::signed;
use crate::meters::{Gauge, MINUTE, gauge, gauge_columns, period_starts};
use crate::served::{ATTEMPT, BINDING_STOPS};
use crate::sql::{Bulk, Row, Value};
use crate::transaction::Transaction;
use crate::{Book, Error, GrantId, GrantRow, LOCAL_OWNER, Result, StopRow};

const MOST_ACCOUNTS: usize = 16_000;
const MOST_ASKED: usize = 32;

const GRANTS: &str = concat!(
    "SELECT g.id, g.expires_at, s.digest, s.body, s.scheme, s.signature, m.meter, ",
    gauge_columns!(),
    " FROM grants g CROSS JOIN statements s LEFT JOIN meters m ON m.owner = $1 AND m.grant_id = g.id \
     WHERE g.owner = $1 AND g.job = $2 AND g.expires_at > $3 AND s.owner = $1 AND s.id = g.statement \
     AND s.revoked_at IS NULL"
);
const ASKED: &str =
    "SELECT job, fingerprint FROM questions WHERE owner = $1 AND state IN ('open', 'approved', 'denied') LIMIT $2";

/// A check that is about to be made.
#[derive(Clone, Copy)]
pub struct Expected<'a> {
    pub owner: &'a str,
    pub job: &'a str,
    pub key: Option<&'a str>,
}

/// One for each owner. They hold for one minute of the clock, in which no use leaves a period.
#[derive(Default)]
pub(crate) struct Accounts {
    minute: Time,
    by_owner: HashMap<String, Account>,
}

#[derive(Default)]
pub(crate) struct Account {
    job: String,
    /// The job's that are not revoked, oldest first, each with its expiry.
    grants: Vec<(GrantRow, Time)>,
    gauges: Vec<(GrantId, String, Gauge)>,
    pub(crate) stops: Vec<StopRow>,
    /// The job and fingerprint of each question whose action has not gone ahead, or of [`MOST_ASKED`] of them.
    asked: Vec<(String, String)>,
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

    fn at(&mut self, now: Time) -> &mut HashMap<String, Account> {
        if std::mem::replace(&mut self.minute, now.div_euclid(MINUTE)) != self.minute {
            self.forget(None);
        }
        &mut self.by_owner
    }
}

impl Account {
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
    fn add_grant(&mut self, row: &mut Row) -> Result<()> {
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

/// What the index at the start of `row` stands for.
fn indexed<'a, T>(list: &'a mut [T], row: &mut Row) -> Result<&'a mut T> {
    let found = usize::try_from(row.integer()?).ok().and_then(|at| list.get_mut(at));
    found.ok_or_else(|| Error::Other("a row answers no query".into()))
}

/// Opens an account for each owner who has none for their first check's job.
pub(crate) fn load<'a>(transaction: &Transaction, checks: impl Iterator<Item = Expected<'a>>, now: Time) -> Result<()> {
    let (mut new, mut keys) = (Vec::<(&str, Account)>::new(), Vec::new());
    for Expected { owner, job, key } in checks {
        if transaction.accounts.borrow_mut().at(now).get(owner).is_some_and(|account| account.job == job) {
            continue;
        }
        let at = new.iter().position(|(known, _)| *known == owner).unwrap_or_else(|| {
            new.push((owner, Account { job: job.into(), ..Account::default() }));
            new.len() - 1
        });
        if let Some(key) = key.filter(|_| new[at].1.job == job) {
            new[at].1.unused_keys.insert(key.into());
            keys.push((at, [owner, job, key]));
        }
    }
    if new.is_empty() {
        return Ok(());
    }
    let [day, week, month] = period_starts(now);
    let of_each = |sql, values: &dyn Fn(&Account) -> Vec<Value<'static>>| {
        let set = |(owner, account): &(&'a str, Account)| [vec![Value::from(*owner)], values(account)].concat();
        Bulk { sql, sets: new.iter().map(set).collect() }
    };
    let mut queries = vec![
        of_each(GRANTS, &|it| vec![it.job.clone().into(), now.into(), day.into(), week.into(), month.into()]),
        of_each(BINDING_STOPS, &|_| vec![LOCAL_OWNER.into()]),
        of_each(ASKED, &|_| vec![(MOST_ASKED as u64).into()]),
        Bulk { sql: ATTEMPT, sets: keys.iter().map(|(_, texts)| texts.map(Value::from).into()).collect() },
    ];
    queries.retain(|query| !query.sets.is_empty());
    let mut found = transaction.select_bulk(&queries)?.into_iter();
    let mut next = || found.next().unwrap_or_default();
    for mut row in next() {
        indexed(&mut new, &mut row)?.1.add_grant(&mut row)?;
    }
    for mut row in next() {
        indexed(&mut new, &mut row)?.1.stops.push(crate::stops::stop(&mut row)?);
    }
    for mut row in next() {
        indexed(&mut new, &mut row)?.1.asked.push((row.text()?, row.text()?));
    }
    for mut row in next() {
        let (at, [.., key]) = *indexed(&mut keys, &mut row)?;
        new[at].1.unused_keys.remove(key);
    }
    let mut accounts = transaction.accounts.borrow_mut();
    if accounts.by_owner.len() > MOST_ACCOUNTS {
        accounts.forget(None);
    }
    accounts.at(now).extend(new.into_iter().map(|(owner, account)| (owner.into(), account)));
    Ok(())
}
