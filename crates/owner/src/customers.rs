//! A server's customers: their events, the calls that they have approved, and all that is kept of one.

use consent::Time;
use gate::{Gate, LOCAL_OWNER, Result};
use ledger::{Entry, Export, FEED, FeedEvent, Question, QuestionId, State};

const MOST_PAUSED: u64 = 100;

/// Adds an event for each customer's grant that is about to end, once.
pub fn publish_endings(gate: &Gate) -> Result<()> {
    let feed = gate.for_owner(FEED);
    // Most times there is none, and no writer need wait.
    while !feed.read(|book| Ok(book.ending_grants()?))?.is_empty() {
        feed.write(|book| Ok(book.publish_endings()?))?;
    }
    Ok(())
}

/// As [`ledger::Book::last_position`].
pub fn last_position(gate: &Gate) -> Result<i64> {
    gate.write(|book| Ok(book.last_position()?))
}

/// Of every customer, oldest first. `last` is from [`last_position`].
pub fn events_between(gate: &Gate, after: i64, last: i64, most: u64) -> Result<Vec<FeedEvent>> {
    gate.read(|book| Ok(book.events_between(after, last, most)?))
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

/// Whether the last action under `key` went ahead on this question's approval.
pub fn has_been_tried(gate: &Gate, question: &Question, key: &str) -> Result<bool> {
    gate.read(|book| {
        let last = book.attempt(&question.job, key)?.map(|id| book.item(id)).transpose()?.flatten();
        Ok(last.is_some_and(|item| item.body.question == Some(question.id)))
    })
}

/// For an approved action that has gone ahead by another way.
pub fn close_as_done(gate: &Gate, id: QuestionId) -> Result<()> {
    gate.write(|book| match gate::find_question(book, id)? {
        Question { state: State::Approved, statement, .. } => {
            Ok(book.set_state(id, State::Done, None, statement.as_deref())?)
        }
        _ => Ok(()),
    })
}

/// Marks a held batch as divided, so that its part cannot be done a second time with the whole.
pub fn note_part(gate: &Gate, whole: QuestionId, part: QuestionId) -> Result<()> {
    gate.write(|book| {
        let mut body = gate::find_question(book, whole)?.body;
        body.origin.call.get_or_insert_default().part = Some(part);
        Ok(book.update_question(whole, &body)?)
    })
}

/// Those of the job's latest questions for which a conversation paused, newest first.
pub fn paused(gate: &Gate, job: &str) -> Result<Vec<Question>> {
    let mut latest = gate.read(|book| Ok(book.questions(&State::ALL, Some(job), MOST_PAUSED)?))?;
    latest.retain(|question| question.body.origin.is_paused());
    Ok(latest)
}

/// For a call that is no longer what its owner was shown.
pub fn close_as_changed(gate: &Gate, id: QuestionId) -> Result<()> {
    gate.write(|book| match gate::find_question(book, id)? {
        Question { state: State::Open | State::Approved, statement, .. } => {
            let why = "its items, amount or label changed before it ran";
            Ok(book.set_state(id, State::Withdrawn, Some(why), statement.as_deref())?)
        }
        _ => Ok(()),
    })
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
