//! One transaction. The rows that each use adds are held back, so that many uses cost one statement for each table.

use std::cell::{Cell, RefCell};

use crate::account::Accounts;
use crate::flush::Unflushed;
use crate::sql::{Bulk, Ids, Output, Row, Session, Value};
use crate::table::Table;
use crate::{Error, LOCAL_OWNER, Result};

const EVENTS: usize = Table::Events as usize;

pub(crate) struct Transaction {
    session: Box<dyn Session>,
    /// By table. Each row starts with its owner.
    unwritten: RefCell<[Vec<Vec<Value<'static>>>; Table::ALL.len()]>,
    /// For notices, and for items.
    ids: RefCell<[Option<Ids>; 2]>,
    /// How many calls share it.
    calls: usize,
    pub(crate) accounts: RefCell<Accounts>,
    changes: Cell<u64>,
    /// Something was lost or half done, so nothing may be committed.
    is_spoiled: Cell<bool>,
}

/// Where a part of a shared transaction began.
pub(crate) struct Mark {
    changes: u64,
    /// How many events there were, if it has a savepoint.
    saved: Option<usize>,
}

impl Transaction {
    pub(crate) fn new(session: Box<dyn Session>, calls: usize, accounts: Accounts) -> Self {
        let (unwritten, ids, changes, is_spoiled) = Default::default();
        Self { session, unwritten, ids, calls, accounts: accounts.into(), changes, is_spoiled }
    }

    fn session(&self) -> Result<&dyn Session> {
        match self.is_spoiled.get() {
            true => Err(Error::Other("a call that shared this transaction failed".into())),
            false => Ok(&*self.session),
        }
    }

    /// `$1` is `owner`, and `values` follow it.
    pub(crate) fn run(&self, owner: &str, sql: &str, values: &[Value]) -> Result<Output> {
        self.write_if_any_are(&owner.into())?;
        if !sql.starts_with("SELECT") {
            self.changes.update(|changes| changes + 1);
            self.forget_account(owner);
        }
        let values: Vec<_> = std::iter::once(owner.into()).chain(values.iter().map(Value::borrowed)).collect();
        self.session()?.run(sql, &values)
    }

    /// For queries alone, each of whose sets of values starts with an owner.
    pub(crate) fn select_bulk(&self, queries: &[Bulk]) -> Result<Vec<Vec<Row>>> {
        for owner in queries.iter().flat_map(|query| &query.sets).filter_map(|set| set.first()) {
            self.write_if_any_are(owner)?;
        }
        self.session()?.run_bulk(queries)
    }

    fn forget_account(&self, owner: &str) {
        // Every account has the operator's stops.
        self.accounts.borrow_mut().forget((owner != LOCAL_OWNER).then_some(owner));
    }

    pub(crate) fn put(&self, table: Table, row: Vec<Value<'static>>) {
        self.changes.update(|changes| changes + 1);
        let rows = &mut self.unwritten.borrow_mut()[table as usize];
        match table.key().and_then(|key| rows.iter_mut().find(|earlier| earlier[..key] == row[..key])) {
            Some(earlier) => *earlier = row,
            None => rows.push(row),
        }
    }

    /// Has the notice `id` name the one before it. False if it has been written, and so is in the index.
    pub(crate) fn link_notice(&self, id: i64, before: i64) -> bool {
        match self.unwritten.borrow_mut()[Table::Notices as usize].last_mut().map(Vec::as_mut_slice) {
            Some([_, last, .., previous]) if *last == id.into() => *previous = before.into(),
            _ => return false,
        }
        true
    }

    pub(crate) fn forget_events(&self, owner: &str) {
        // Blanked and not removed, since a mark counts them.
        let mut unwritten = self.unwritten.borrow_mut();
        unwritten[EVENTS].iter_mut().filter(|row| row.first() == Some(&owner.into())).for_each(Vec::clear);
    }

    /// For a notice or an item.
    pub(crate) fn new_id(&self, table: Table) -> Result<i64> {
        let (mut ids, at) = (self.ids.borrow_mut(), table as usize);
        if let Some(id) = ids[at].as_mut().and_then(Iterator::next) {
            return Ok(id);
        }
        // Checks that share a commit each add one of both, so one round trip draws for the two.
        let is_for_both = self.calls > 1 && ids.iter().all(Option::is_none);
        let drawn = if is_for_both { 0..2 } else { at..at + 1 };
        let new = self.session()?.new_ids(&["notices", "items"][drawn.clone()], self.calls)?;
        ids[drawn].iter_mut().zip(new).for_each(|(known, new)| *known = Some(new));
        ids[at].as_mut().and_then(Iterator::next).ok_or_else(|| Error::Other("the database gave no id".into()))
    }

    fn take(&self, tables: &[Table]) -> Vec<Bulk<'static>> {
        let mut unwritten = self.unwritten.borrow_mut();
        let bulk = |&table: &Table| {
            let mut sets = std::mem::take(&mut unwritten[table as usize]);
            sets.retain(|row| !row.is_empty());
            (!sets.is_empty()).then(|| Bulk { sql: table.insert(), sets })
        };
        tables.iter().filter_map(bulk).collect()
    }

    fn write_if_any_are(&self, owner: &Value) -> Result<()> {
        let has_any = self.unwritten.borrow()[..EVENTS].iter().flatten().any(|row| row[0] == *owner);
        if has_any { self.write() } else { Ok(()) }
    }

    /// All that was held back, but events.
    fn write(&self) -> Result<()> {
        let rows = self.take(&Table::ALL[..EVENTS]);
        if rows.is_empty() {
            return Ok(());
        }
        self.session()?.run_bulk(&rows).map(drop).inspect_err(|_| self.is_spoiled.set(true))
    }

    pub(crate) fn await_events(&self) -> Result<()> {
        self.session()?.await_events()
    }

    /// Begins a part that cannot be taken back alone. A savepoint would copy each page that it changes.
    pub(crate) fn mark(&self) -> Result<Mark> {
        self.session().map(|_| Mark { changes: self.changes.get(), saved: None })
    }

    pub(crate) fn save(&self) -> Result<Mark> {
        self.write()?;
        self.session()?.script("SAVEPOINT part")?;
        Ok(Mark { changes: self.changes.get(), saved: Some(self.unwritten.borrow()[EVENTS].len()) })
    }

    pub(crate) fn keep(&self, mark: &Mark) -> Result<()> {
        mark.saved.map_or(Ok(()), |_| self.session()?.script("RELEASE part"))
    }

    /// If the part cannot be taken back, the whole must be.
    pub(crate) fn take_back(&self, mark: &Mark, owner: &str) {
        let is_taken_back = match mark.saved {
            None => mark.changes == self.changes.get(),
            Some(events) => {
                self.take(&Table::ALL[..EVENTS]);
                self.unwritten.borrow_mut()[EVENTS].truncate(events);
                self.forget_account(owner);
                self.session.script("ROLLBACK TO part; RELEASE part").is_ok()
            }
        };
        self.is_spoiled.update(|is_spoiled| is_spoiled || !is_taken_back);
    }

    /// Gives the accounts back, as they now stand.
    pub(crate) fn commit(self) -> Result<(Unflushed<()>, Accounts)> {
        let last = self.session().map(|_| self.take(&Table::ALL))?;
        Ok((self.session.commit(&last)?, self.accounts.into_inner()))
    }
}
