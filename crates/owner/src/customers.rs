//! A server's customers: their events, the calls that they have approved, and all that is kept of one.

use consent::Time;
use gate::{Gate, LOCAL_OWNER, Result};
use ledger::{Entry, Export, FEED, Happening, Question, State};

/// Gives positions to the events that have been committed. False once that is all of them.
pub fn number_events(gate: &Gate) -> Result<bool> {
    gate.for_owner(FEED).write(|book| Ok(book.number_events()?))
}

/// Of every customer, oldest first, with the last position that has been given.
pub fn events_after(gate: &Gate, position: i64, most: u64) -> Result<(Vec<Happening>, i64)> {
    gate.read(|book| Ok((book.events_after(position, most)?, book.last_position()?)))
}

/// As [`ledger::Book::hold_webhook`], for this many seconds.
pub fn hold_webhook(gate: &Gate, holder: &str, seconds: Time, reached: i64) -> Result<Option<i64>> {
    gate.for_owner(FEED).write(|book| Ok(book.hold_webhook(holder, book.now() + seconds, reached)?))
}

/// The approved questions that no stop holds back, each with its owner. Of every owner and job, unless one is named.
pub fn approved(gate: &Gate, owner: Option<&str>, job: Option<&str>) -> Result<Vec<(String, Question)>> {
    let (mut approved, stops) =
        gate.read(|book| Ok((book.everyones_approved(owner, job)?, book.everyones_stops()?)))?;
    approved.retain(|(owner, Question { job, body, .. })| {
        let mut binding = stops.iter().filter(|(whose, _)| whose == owner || whose == LOCAL_OWNER);
        !binding.any(|(_, row)| row.stop.halts(job, &body.effects))
    });
    Ok(approved)
}

/// Moves a question on, unless it has changed since it was read. No state allows anything without a signature.
fn advance(gate: &Gate, read: &Question, to: State, statement: Option<&str>) -> Result<()> {
    gate.write(|book| match gate::find_question(book, read.id)?.state == read.state {
        true => Ok(book.set_state(read.id, to, None, statement)?),
        false => Ok(()),
    })
}

/// For a denied action that its owner reaches for again in a conversation.
pub fn ask_again(gate: &Gate, denied: &Question) -> Result<()> {
    advance(gate, denied, State::Open, None)
}

/// For an approved action that has gone ahead by another way.
pub fn close_as_done(gate: &Gate, approved: &Question) -> Result<()> {
    advance(gate, approved, State::Done, approved.statement.as_deref())
}

/// Newest first, of one job or of all.
pub fn log(gate: &Gate, job: Option<&str>, most: u64) -> Result<Vec<Entry>> {
    gate.read(|book| Ok(book.history(job, most)?))
}

pub fn export(gate: &Gate) -> Result<Export> {
    gate.read(|book| Ok(book.export()?))
}

/// Returns how many rows there were.
pub fn erase(gate: &Gate) -> Result<u64> {
    gate.write(|book| Ok(book.erase()?))
}
