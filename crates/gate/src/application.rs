//! What follows an application's action: its outcome, and its undo, which only the application can carry out.

use consent::Time;
use ledger::{Book, Deed, Event, Inverse, Item, ItemId, Outcome, Undoing};
use serde_json::Value;

use crate::{Error, Gate, Result};

/// The kind of an inverse whose data is the token for the application's own handler.
pub const APPLICATION_UNDO: &str = "application";

/// After this long, the worker that claimed an undo is taken to have died, and the owner may ask again.
const CLAIM_LIFE: Time = 10 * 60;

/// An undo that one worker now has to carry out.
#[derive(Clone, Debug, serde::Serialize)]
pub struct ClaimedUndo {
    pub owner: String,
    pub job: String,
    pub action: ItemId,
    pub tool: String,
    pub token: Value,
}

/// The application's tool that did it.
pub fn tool_of(deed: &Deed) -> &str {
    deed.effect.as_ref().map_or(&deed.summary, |effect| &effect.text)
}

/// What the application's handler needs to undo it, until it has.
pub fn undo_token(item: &Item) -> Option<&Value> {
    let inverse = item.deed.inverse.as_ref().filter(|inverse| inverse.kind == APPLICATION_UNDO);
    inverse.filter(|_| item.undone_at.is_none()).map(|inverse| &inverse.data)
}

fn find(book: &Book<'_>, id: ItemId) -> Result<(Item, String)> {
    let missing = || Error::Refused(format!("there is no action {id}"));
    let item = book.item(id)?.ok_or_else(missing)?;
    let job = book.notice(item.notice)?.ok_or_else(missing)?.job;
    Ok((item, job))
}

/// Whether JSON holds a number past 64 bits. It is read rounded, so an approval of it would cover its neighbours too.
pub fn may_be_rounded(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(may_be_rounded),
        Value::Object(fields) => fields.values().any(may_be_rounded),
        number => number.is_f64() && number.as_f64().is_some_and(|it| it.abs() >= i64::MAX as f64),
    }
}

impl Gate {
    /// The first report stands, since a key that was done must never come free.
    pub fn report_outcome(&self, id: ItemId, outcome: Outcome, undo: Option<Value>) -> Result<()> {
        self.write(|book| {
            let (Item { deed, .. }, _) = find(book, id)?;
            let reported = undo.map(|data| Inverse { kind: APPLICATION_UNDO.into(), data });
            match deed.outcome {
                Outcome::Allowed => {
                    Ok(book.update_item(id, &Deed { outcome, inverse: deed.inverse.or(reported), ..deed })?)
                }
                earlier if earlier == outcome => Ok(()),
                _ => Err(Error::Refused(format!("another outcome has been reported for {id}"))),
            }
        })
    }

    /// Queues an undo for the application's workers. False if it has none, or one is under way.
    pub fn request_application_undo(&self, id: ItemId) -> Result<bool> {
        self.write(|book| {
            let (item, job) = find(book, id)?;
            let is_under_way =
                |undo: Undoing| undo.state == Undoing::CLAIMED && book.now() - undo.updated_at < CLAIM_LIFE;
            if undo_token(&item).is_none() || book.undoing(id)?.is_some_and(is_under_way) {
                return Ok(false);
            }
            book.request_undo(id, &job, tool_of(&item.deed))?;
            book.log(Some(&job), None, &Event::new("undo", "requested", [id]))?;
            Ok(true)
        })
    }

    /// `None` if another worker was first.
    pub fn claim_application_undo(&self, id: ItemId) -> Result<Option<ClaimedUndo>> {
        self.write(|book| {
            let (item, job) = find(book, id)?;
            let won = book.advance_undo(id, Undoing::REQUESTED, Undoing::CLAIMED)?;
            let (owner, tool) = (self.owner.clone(), tool_of(&item.deed).to_owned());
            let token = undo_token(&item).filter(|_| won).cloned();
            Ok(token.map(|token| ClaimedUndo { owner, job, action: id, tool, token }))
        })
    }

    pub fn report_application_undo(&self, id: ItemId, outcome: Outcome) -> Result<()> {
        let state = if outcome == Outcome::Done { Undoing::DONE } else { Undoing::FAILED };
        self.write(|book| {
            let (_, job) = find(book, id)?;
            if book.undoing(id)?.is_some_and(|undo| undo.state == state) {
                return Ok(());
            }
            if !book.advance_undo(id, Undoing::CLAIMED, state)? {
                return Err(Error::Refused(format!("no undo of {id} has been claimed")));
            }
            if outcome == Outcome::Done {
                book.mark_undone(id)?;
            }
            Ok(book.log(Some(&job), None, &Event::new("undo", state, [id]))?)
        })
    }
}
