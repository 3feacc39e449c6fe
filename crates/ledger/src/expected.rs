//! Reading the accounts of many checks in one round trip.

use consent::Time;

use crate::account::{Account, MOST_ASKED};
use crate::meters::{gauge_columns, period_starts};
use crate::served::{ATTEMPT, BINDING_STOPS};
use crate::sql::{Bulk, Row, Value};
use crate::transaction::Transaction;
use crate::{Error, LOCAL_OWNER, Result};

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

/// What the index at the start of `row` stands for.
fn indexed<'a, T>(list: &'a mut [T], row: &mut Row) -> Result<&'a mut T> {
    let found = usize::try_from(row.integer()?).ok().and_then(|at| list.get_mut(at));
    found.ok_or_else(|| Error::Other("a row answers no query".into()))
}

/// Opens an account for each owner who has none for their first check's job.
pub(crate) fn load<'a>(transaction: &Transaction, checks: impl Iterator<Item = Expected<'a>>, now: Time) -> Result<()> {
    let (mut new, mut keys) = (Vec::<(&str, Account)>::new(), Vec::new());
    for Expected { owner, job, key } in checks {
        if transaction.accounts.borrow_mut().has(owner, job, now) {
            continue;
        }
        let at = new.iter().position(|(known, _)| *known == owner).unwrap_or_else(|| {
            new.push((owner, Account::new(job)));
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
    transaction.accounts.borrow_mut().add(new, now);
    Ok(())
}
