//! Lifting stops, which is signed. Giving one is [`Gate::stop`], and free.

use gate::{Claim, Error, Gate, Result, Statement, text};
use ledger::{NoticeId, StopRow};

/// This owner's stops, and the operator's, which bind them too.
pub fn binding(gate: &Gate) -> Result<Vec<StopRow>> {
    gate.read(|book| Ok(book.binding_stops()?))
}

/// Ends one run of this machine within a second. Its job is not stopped, so there is nothing to resume.
pub fn stop_run(gate: &Gate, id: NoticeId, reason: &str) -> Result<()> {
    let run = crate::notices::find(gate, id)?.notice.run;
    let stopped = run.and_then(|run| run::stop_run(gate.home(), &run, reason).ok());
    stopped.ok_or_else(|| Error::conflict(format!("{id} is not running on this machine")))
}

pub fn resume_statement(gate: &Gate, stops: &[StopRow]) -> Statement {
    let lifted = stops.iter().map(|row| format!("{} (stopped because: {})", row.stop.covers(), row.stop.reason));
    let sentence = format!("Resume {}.", text::list(lifted, usize::MAX));
    gate.statement(sentence, Claim::Resume { stops: stops.iter().map(|row| row.id.clone()).collect() })
}
