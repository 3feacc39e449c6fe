//! Lifting stops, which is signed. Giving one is [`Gate::stop`], and free.

use gate::{Claim, Gate, Result, Statement, text};
use ledger::StopRow;

/// This owner's stops, and the operator's, which bind them too.
pub fn binding(gate: &Gate) -> Result<Vec<StopRow>> {
    gate.read(|book| Ok(book.binding_stops()?))
}

pub fn resume_statement(gate: &Gate, stops: &[StopRow]) -> Statement {
    let lifted = stops.iter().map(|row| format!("{} (stopped because: {})", row.stop.covers(), row.stop.reason));
    let sentence = format!("Resume {}.", text::list(lifted, usize::MAX));
    gate.statement(sentence, Claim::Resume { stops: stops.iter().map(|row| row.id.clone()).collect() })
}
