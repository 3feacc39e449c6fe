//! What was done, and whether there is a way back.

use std::collections::{BTreeMap, BTreeSet};

use consent::{Capability, dollars};
use gate::{Error, FullNotice, Gate, Result, text};
use ledger::{Book, Item, ItemId, Notice, NoticeId, Outcome};
use undo::{Saved, Store};

fn with_items(gate: &Gate, choose: impl FnOnce(&Book<'_>) -> ledger::Result<Vec<Notice>>) -> Result<Vec<FullNotice>> {
    gate.read(|book| {
        choose(book)?.into_iter().map(|notice| Ok(FullNotice { items: book.items(notice.id)?, notice })).collect()
    })
}

/// Newest first, of one job or of all.
pub fn all(gate: &Gate, job: Option<&str>, most: u64) -> Result<Vec<FullNotice>> {
    with_items(gate, |book| book.notices(job, most))
}

/// The same, less those that have been cleared.
pub fn unread(gate: &Gate, job: Option<&str>, most: u64) -> Result<Vec<FullNotice>> {
    with_items(gate, |book| book.uncleared_notices(job, most))
}

/// Newest first, from just before `before`.
pub fn before(gate: &Gate, job: Option<&str>, before: NoticeId, most: u64) -> Result<Vec<FullNotice>> {
    with_items(gate, |book| book.notices_before(job, before, most))
}

pub fn find(gate: &Gate, id: NoticeId) -> Result<FullNotice> {
    let found = with_items(gate, |book| Ok(book.notice(id)?.into_iter().collect()))?.pop();
    found.ok_or_else(|| Error::missing(format!("notice {id}")).hint("`sayso inbox --all` lists them"))
}

pub(crate) fn item_in(book: &Book<'_>, id: ItemId) -> Result<(Notice, Item)> {
    let missing = || Error::missing(format!("action {id}")).hint("`sayso inbox --all` lists them");
    let item = book.item(id)?.ok_or_else(missing)?;
    Ok((book.notice(item.notice)?.ok_or_else(missing)?, item))
}

/// An action with its notice.
pub fn of_item(gate: &Gate, id: ItemId) -> Result<FullNotice> {
    gate.read(|book| item_in(book, id)).map(|(notice, item)| FullNotice { notice, items: vec![item] })
}

/// A whole notice such as `n-4`, or one action such as `a-31`.
pub fn named(gate: &Gate, id: &str) -> Result<FullNotice> {
    match (id.parse(), id.parse()) {
        (Ok(item), _) => of_item(gate, item),
        (_, Ok(notice)) => find(gate, notice),
        _ => Err(Error::invalid(format!("there is no action or notice {id}: they are named like a-7 and n-7"))),
    }
}

/// Every job that has a notice.
pub fn jobs(gate: &Gate) -> Result<BTreeSet<String>> {
    gate.read(|book| Ok(book.jobs()?))
}

/// Takes these out of the inbox, if they are closed. Returns how many were in it.
pub fn clear(gate: &Gate, shown: &[NoticeId]) -> Result<u64> {
    gate.write(|book| shown.iter().map(|&id| Ok(u64::from(book.clear_notice(id)?))).sum())
}

/// The same for every notice up to `newest`, shown or not.
pub fn clear_all(gate: &Gate, job: Option<&str>, newest: NoticeId) -> Result<u64> {
    gate.write(|book| Ok(book.clear_notices(job, newest)?))
}

/// Such as `6 pull requests opened`, `1 failed action` and `$23`. What failed is not counted as done.
pub fn totals(full: &[&FullNotice]) -> Vec<String> {
    let bodies = || full.iter().flat_map(|full| &full.items).map(|item| &item.body);
    let mut counts = BTreeMap::<Capability, u64>::new();
    for effect in bodies().filter_map(ledger::ItemBody::counted) {
        let count = counts.entry(effect.capability).or_default();
        *count = count.saturating_add(effect.count());
    }
    let failed = bodies().filter(|body| body.effect.is_some() && body.outcome == Outcome::Failed).count();
    let spend = full.iter().filter_map(|full| full.notice.body.spend_micros).fold(0, u64::saturating_add);
    let mut parts: Vec<_> = counts.into_iter().map(|(capability, count)| capability.tally(count)).collect();
    parts.extend((failed > 0).then(|| text::count(failed, "failed action")));
    parts.extend((spend > 0).then(|| dollars(spend)));
    parts
}

/// Why an action has no way back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoWayBack {
    Undone,
    NeverHadOne,
    Pruned,
}

impl std::fmt::Display for NoWayBack {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Undone => "undone",
            Self::NeverHadOne => "cannot be undone",
            Self::Pruned => "cannot be undone: its snapshot was pruned",
        })
    }
}

pub fn way_back(gate: &Gate, item: &Item) -> Result<(), NoWayBack> {
    let is_pruned = |saved: Saved| !Store::new(gate.home()).holds(&saved);
    match &item.body.inverse {
        _ if item.undone_at.is_some() => Err(NoWayBack::Undone),
        None => Err(NoWayBack::NeverHadOne),
        Some(inverse) if Saved::of(inverse).is_some_and(is_pruned) => Err(NoWayBack::Pruned),
        Some(_) => Ok(()),
    }
}
