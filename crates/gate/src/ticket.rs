//! Leave for one action, and the report of how it went.

use consent::{Effect, Target};
use ledger::{Access, Book, Inverse, ItemId, Outcome, QuestionId, State};
use serde::{Deserialize, Serialize};

use crate::{Error, Gate, Result};

/// Leave to go ahead, already on record. Only a [`crate::Checkpoint`] makes one:
///
/// ```compile_fail,E0624
/// let forged = sayso_gate::Ticket::free();
/// ```
#[must_use]
pub struct Ticket {
    items: Vec<ItemId>,
    pub(crate) authority: Authority,
    /// Why it would have been held, for a request that only observes.
    pub would_hold: Option<Box<crate::Denial>>,
    /// Set when it was split from a tool call's ticket. It puts that back as it was, and says whether it could.
    pub(crate) restore: Option<Box<dyn FnOnce() -> bool + Send + Sync>>,
}

/// On what authority an action went through.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Authority {
    pub(crate) approval: Option<QuestionId>,
    /// By the index of the effect.
    pub(crate) grants: Vec<(usize, i64)>,
}

/// How one effect went.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub ending: Ending,
    pub inverse: Option<Inverse>,
    /// The issue, pull request or branch that it made, as [`Target::object`] names it.
    pub created: Option<String>,
    /// The number of that issue or pull request.
    pub number: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Done,
    /// Part of it may have been done, or whoever says otherwise cannot be believed.
    Failed,
    /// Nothing happened, so its count and its approval come back. Only say this for a reporter that could gain nothing
    /// by lying: the proxy, or an application, which need not have asked at all.
    NotDone,
}

impl From<Ending> for Report {
    fn from(ending: Ending) -> Self {
        Self { ending, ..Self::default() }
    }
}

impl Ticket {
    pub(crate) fn new(items: Vec<ItemId>, authority: Authority) -> Self {
        Self { items, authority, would_hold: None, restore: None }
    }

    /// For what leaves no record here.
    pub(crate) fn free() -> Self {
        Self::new(Vec::new(), Authority::default())
    }

    /// What its notice lists, in the order of the effects. A discard, or opaque text in confinement, has no item.
    pub fn items(&self) -> &[ItemId] {
        &self.items
    }

    /// What a server tells the runner that asked.
    pub fn into_authority(self) -> Authority {
        self.authority
    }

    pub(crate) fn finish(self, gate: &Gate, reports: &[Report]) -> Result<()> {
        let did_nothing = !reports.is_empty() && reports.iter().all(|report| report.ending == Ending::NotDone);
        let Some(restore) = self.restore else { return gate.report(&self.items, reports) };
        // Other steps may have gone ahead on this one's count.
        let is_restored = did_nothing && restore();
        let mut reports = reports.to_vec();
        let unbelieved = reports.iter_mut().filter(|report| report.ending == Ending::NotDone && !is_restored);
        unbelieved.for_each(|report| report.ending = Ending::Failed);
        // Its approval is the tool call's, which gives it back when it ends.
        gate.write(|book| report_each(book, &self.items, &reports).map(drop))
    }
}

impl Gate {
    /// Finishes a ticket that was given in another process, by its items. There is one report for each, or one for all.
    pub fn report(&self, items: &[ItemId], reports: &[Report]) -> Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        // The action is on disk already. Losing a bare "done" leaves it listed as allowed.
        let is_bare = |report: &Report| {
            matches!(report, Report { ending: Ending::Done, inverse: None, created: None, number: None })
        };
        let access = if reports.iter().all(is_bare) { Access::Lazy } else { Access::Write };
        self.change(access, |book| match report_each(book, items, reports)? {
            // A server's questions are not this ledger's, and it takes no runner's word.
            Some(unused) if !self.is_remote() => give_back(book, unused),
            _ => Ok(()),
        })
    }

    /// The same for only those items of whose effects `report` has something to say.
    pub fn report_by_effect(&self, items: &[ItemId], report: impl Fn(&Effect) -> Option<Report>) -> Result<()> {
        self.write(|book| {
            for &id in items {
                if let Some(report) = book.item(id)?.and_then(|item| report(item.body.effect.as_ref()?)) {
                    report_each(book, &[id], &[report])?;
                }
            }
            Ok(())
        })
    }
}

/// The first report stands, since a key that was done must never come free. Returns the approval, if none of it was used.
fn report_each(book: &Book<'_>, items: &[ItemId], reports: &[Report]) -> Result<Option<QuestionId>> {
    let (mut approval, mut has_acted) = (None, false);
    for (at, &id) in items.iter().enumerate() {
        let report =
            reports.get(at).or(reports.first().filter(|only| reports.len() == 1 && only.ending != Ending::Done));
        let Report { ending, inverse, created, number } = report.cloned().unwrap_or_default();
        let item = book.item(id)?.ok_or_else(|| Error::missing(format!("action {id}")))?;
        let (mut body, outcome) = (item.body, if ending == Ending::Done { Outcome::Done } else { Outcome::Failed });
        has_acted |= ending != Ending::NotDone || body.outcome != Outcome::Allowed;
        match body.outcome {
            Outcome::Allowed => {}
            earlier if earlier == outcome => continue,
            _ => return Err(Error::conflict(format!("another outcome has been reported for {id}"))),
        }
        if let (Ending::NotDone, Some(grant)) = (ending, body.grant) {
            body.charged.drain(..).try_for_each(|charged| book.refund(grant, &charged))?;
        }
        if let (Outcome::Failed, Some(effect)) = (outcome, &body.effect) {
            book.uncount(item.notice, effect)?;
        }
        if let Some(effect) = body.effect.as_mut().filter(|_| number.is_some()) {
            effect.target = Target { number, ..effect.target.clone() };
            body.summary = effect.to_string();
        }
        if let Some(object) = created {
            book.notice(item.notice)?.iter().try_for_each(|notice| book.add_created(&notice.job, &object))?;
        }
        (approval, body.outcome, body.inverse) = (approval.or(body.question), outcome, body.inverse.or(inverse));
        book.update_item(id, &body)?;
        if !book.is_local() {
            let kind = if outcome == Outcome::Done { "action.done" } else { "action.failed" };
            book.notice(item.notice)?.iter().try_for_each(|notice| book.publish(&notice.job, kind, id))?;
        }
    }
    Ok(approval.filter(|_| !has_acted))
}

/// Makes a used approval good again. Its signature and its expiry are checked at its next use, as ever.
pub(crate) fn give_back(book: &Book<'_>, id: QuestionId) -> Result<()> {
    let used = book.question(id)?.filter(|question| question.state == State::Done);
    match used.and_then(|question| question.statement) {
        Some(statement) => Ok(book.set_state(id, State::Approved, None, Some(&statement))?),
        None => Ok(()),
    }
}
