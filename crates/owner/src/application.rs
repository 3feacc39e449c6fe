//! The undo of an application's action, which only that application's workers can carry out.

use consent::Time;
use gate::{Gate, Result};
use ledger::{Event, Inverse, Item, ItemBody, ItemId, Outcome, Undoing};
use serde_json::Value;

use crate::notices::item_in;

/// The kind of an inverse whose data is the token for the application's own handler.
const APPLICATION_UNDO: &str = "application";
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
pub fn tool_of(body: &ItemBody) -> &str {
    body.effect.as_ref().map_or(&body.summary, |effect| &effect.text)
}

pub fn inverse(token: Value) -> Inverse {
    Inverse { kind: APPLICATION_UNDO.into(), data: token }
}

/// What the application's handler needs to undo it, until it has.
pub fn undo_token(item: &Item) -> Option<&Value> {
    let inverse = item.body.inverse.as_ref().filter(|inverse| inverse.kind == APPLICATION_UNDO);
    inverse.filter(|_| item.undone_at.is_none()).map(|inverse| &inverse.data)
}

/// Gives each item of a batch its own way back, as a further action of the same notice. The first report stands.
pub fn add_parts(gate: &Gate, id: ItemId, tokens: impl IntoIterator<Item = (String, Value)>) -> Result<()> {
    gate.write(|book| {
        let (notice, batch) = item_in(book, id)?;
        if batch.body.outcome != Outcome::Allowed || book.items(notice.id)?.iter().any(|item| item.body.part.is_some())
        {
            return Ok(());
        }
        for (item, token) in tokens {
            let (summary, part) = (tool_of(&batch.body).into(), Some(ledger::Part { of: id, item }));
            let body = ItemBody {
                summary,
                part,
                inverse: Some(inverse(token)),
                outcome: Outcome::Done,
                ..ItemBody::default()
            };
            book.add_item(notice.id, &body)?;
        }
        Ok(())
    })
}

pub fn undoing(gate: &Gate, id: ItemId) -> Result<Option<Undoing>> {
    gate.read(|book| Ok(book.undoing(id)?))
}

pub fn has_stalled(undo: &Undoing, now: Time) -> bool {
    undo.state == Undoing::CLAIMED && now - undo.updated_at >= CLAIM_LIFE
}

/// Queues an undo for the workers. False if it has none, or one is under way.
pub fn request_undo(gate: &Gate, id: ItemId) -> Result<bool> {
    gate.write(|book| {
        let (notice, item) = item_in(book, id)?;
        let is_under_way = |undo: Undoing| undo.state == Undoing::CLAIMED && !has_stalled(&undo, book.now());
        if undo_token(&item).is_none() || book.undoing(id)?.is_some_and(is_under_way) {
            return Ok(false);
        }
        book.request_undo(id, &notice.job, tool_of(&item.body))?;
        book.publish(&notice.job, "undo.requested", id)?;
        book.log(Some(&notice.job), None, &Event::new("undo", "requested", [id]))?;
        Ok(true)
    })
}

/// The oldest requests for one tool, each with its owner. They are of every owner and job, unless one is named.
pub fn requested_undos(
    gate: &Gate,
    tool: &str,
    owner: Option<&str>,
    job: Option<&str>,
    most: u64,
) -> Result<Vec<(String, ItemId)>> {
    gate.read(|book| Ok(book.requested_undos(tool, owner, job, most)?))
}

/// `None` if another worker was first.
pub fn claim_undo(gate: &Gate, id: ItemId) -> Result<Option<ClaimedUndo>> {
    gate.write(|book| {
        let (notice, item) = item_in(book, id)?;
        let won = book.advance_undo(id, Undoing::REQUESTED, Undoing::CLAIMED)?;
        let (owner, tool) = (gate.owner().to_owned(), tool_of(&item.body).to_owned());
        let token = undo_token(&item).filter(|_| won).cloned();
        Ok(token.map(|token| ClaimedUndo { owner, job: notice.job, action: id, tool, token }))
    })
}

pub fn report_undo(gate: &Gate, id: ItemId, outcome: Outcome) -> Result<()> {
    let state = if outcome == Outcome::Done { Undoing::DONE } else { Undoing::FAILED };
    gate.write(|book| {
        let (notice, _) = item_in(book, id)?;
        if book.undoing(id)?.is_some_and(|undo| undo.state == state) {
            return Ok(());
        }
        if !book.advance_undo(id, Undoing::CLAIMED, state)? {
            return Err(gate::Error::conflict(format!("no undo of {id} has been claimed")));
        }
        if outcome == Outcome::Done {
            book.mark_undone(id)?;
        }
        book.publish(&notice.job, &format!("undo.{state}"), id)?;
        Ok(book.log(Some(&notice.job), None, &Event::new("undo", state, [id]))?)
    })
}
