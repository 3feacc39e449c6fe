//! What was done, and whether there is a way back.

use std::collections::BTreeMap;

use consent::Capability;
use gate::{Error, Gate, Result, Told};
use ledger::{Book, Item, ItemId, Notice, NoticeId};
use undo::{Saved, Store};

fn with_items(gate: &Gate, choose: impl FnOnce(&Book<'_>) -> ledger::Result<Vec<Notice>>) -> Result<Vec<Told>> {
    gate.read(|book| {
        choose(book)?.into_iter().map(|notice| Ok(Told { items: book.items(notice.id)?, notice })).collect()
    })
}

/// Newest first, of one job or of all.
pub fn all(gate: &Gate, job: Option<&str>, most: u64) -> Result<Vec<Told>> {
    with_items(gate, |book| book.notices(job, most))
}

/// The same, less those that have been cleared.
pub fn unread(gate: &Gate, job: Option<&str>, most: u64) -> Result<Vec<Told>> {
    with_items(gate, |book| book.uncleared_notices(job, most))
}

/// Newest first, from just before `before`.
pub fn before(gate: &Gate, before: NoticeId, most: u64) -> Result<Vec<Told>> {
    with_items(gate, |book| book.notices_before(before, most))
}

pub fn find(gate: &Gate, id: NoticeId) -> Result<Told> {
    let found = with_items(gate, |book| Ok(book.notice(id)?.into_iter().collect()))?.pop();
    found.ok_or_else(|| Error::missing(format!("notice {id}")).hint("`sayso inbox --all` lists them"))
}

pub(crate) fn item_in(book: &Book<'_>, id: ItemId) -> Result<(Notice, Item)> {
    let missing = || Error::missing(format!("action {id}")).hint("`sayso inbox --all` lists them");
    let item = book.item(id)?.ok_or_else(missing)?;
    Ok((book.notice(item.notice)?.ok_or_else(missing)?, item))
}

/// An action with its notice.
pub fn of_item(gate: &Gate, id: ItemId) -> Result<Told> {
    gate.read(|book| item_in(book, id)).map(|(notice, item)| Told { notice, items: vec![item] })
}

/// A whole notice such as `n-4`, or one action such as `a-31`.
pub fn named(gate: &Gate, id: &str) -> Result<Told> {
    match (id.parse(), id.parse()) {
        (Ok(item), _) => of_item(gate, item),
        (_, Ok(notice)) => find(gate, notice),
        _ => Err(Error::invalid(format!("there is no action or notice {id}: they are named like a-7 and n-7"))),
    }
}

/// Takes closed notices out of the inbox, up to one that the owner has seen. Returns how many.
pub fn clear(gate: &Gate, job: Option<&str>, newest: NoticeId) -> Result<u64> {
    gate.write(|book| Ok(book.clear_notices(job, newest)?))
}

/// How many things of each capability these notices tell of.
pub fn counts<'a>(told: impl IntoIterator<Item = &'a Told>) -> BTreeMap<Capability, u64> {
    let mut counts = BTreeMap::<_, u64>::new();
    for effect in told.into_iter().flat_map(|told| &told.items).filter_map(|item| item.deed.effect.as_ref()) {
        let count = counts.entry(effect.capability).or_default();
        *count = count.saturating_add(effect.count());
    }
    counts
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
    match &item.deed.inverse {
        _ if item.undone_at.is_some() => Err(NoWayBack::Undone),
        None => Err(NoWayBack::NeverHadOne),
        Some(inverse) if Saved::of(inverse).is_some_and(is_pruned) => Err(NoWayBack::Pruned),
        Some(_) => Ok(()),
    }
}
