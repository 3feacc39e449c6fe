//! Stopping, which is free, and resuming, which is signed.

use consent::Stop;
use gate::Claim;
use ledger::StopRow;
use maud::html;

use super::layout;
use super::markup::{ago, empty, plain};
use super::receipt::{Receipt, ReceiptLine};
use super::visit::{Reply, Visit};
use super::yes::{self, Yes};

const REASON: &str = "the owner pressed stop in the web inbox";

/// Each press is a stop of its own, so that a page which was opened before it cannot lift it.
pub(super) fn stop(visit: &Visit) -> Reply {
    let stop = Stop { job: visit.field("job").map(str::to_owned), target: None, reason: REASON.into() };
    let line = ReceiptLine::new(format!("You stopped {}.", stop.covers()));
    visit.gate.stop(stop)?;
    layout::back_to(visit, "/", &Receipt::new("Stopped.", vec![line]))
}

pub(super) fn stop_run(visit: &Visit) -> Reply {
    let id = visit.id()?;
    let receipt = match owner::stops::stop_run(&visit.gate, id, REASON) {
        Ok(()) => Receipt::new(
            "Stopping.",
            vec![ReceiptLine::new(format!("The run {id} is told to end. Its job is not stopped."))],
        ),
        Err(why) => Receipt::new("Nothing was stopped.", vec![ReceiptLine::new(format!("{why}.")).amiss()]),
    };
    layout::back_to(visit, &format!("/notices/{id}"), &receipt)
}

/// Those that differ only in when they were given are lifted together.
fn alike(stops: Vec<StopRow>) -> Vec<Vec<StopRow>> {
    let mut groups: Vec<Vec<StopRow>> = Vec::new();
    for row in stops {
        match groups.iter_mut().find(|group| group[0].stop == row.stop) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    groups
}

pub(super) fn page(visit: &Visit) -> Reply {
    let groups = alike(visit.gate.stops()?);
    let content = html! {
        h1 { "Resume" }
        @for rows in &groups {
            section.card {
                p.about {
                    strong { "Stopped: " (plain(rows[0].stop.covers())) }
                    span { (ago(rows.iter().map(|row| row.created_at).max().unwrap_or_default())) }
                }
                (yes::form(visit, "/resume", &owner::stops::resume_statement(&visit.gate, rows), &yes::button("Resume"))?)
            }
        }
        @if groups.is_empty() { (empty("Nothing is stopped", "Agents are working under their grants.")) }
    };
    layout::page(visit, "Resume", &content)
}

pub(super) fn resume(visit: &Visit) -> Reply {
    let yes = Yes::posted(visit)?;
    let Claim::Resume { stops } = &yes.claim else { return Err(yes::for_something_else()) };
    let mut lifted = visit.gate.stops()?;
    lifted.retain(|row| stops.contains(&row.id));
    yes.accept(visit)?;
    let lifted = alike(lifted)
        .into_iter()
        .map(|rows| ReceiptLine::new(format!("You lifted a stop of {}.", rows[0].stop.covers())));
    let mut lines: Vec<_> = lifted.collect();
    if lines.is_empty() {
        lines.push(ReceiptLine::new("That stop had already been lifted."));
    }
    let others = alike(visit.gate.stops()?);
    for stop in others.iter().map(|rows| &rows[0].stop) {
        let line =
            ReceiptLine::new(format!("Another stop still holds for {}, because: {}.", stop.covers(), stop.reason));
        lines.push(line.amiss().linked("See it", "/resume"));
    }
    layout::back_to(visit, "/", &Receipt::new(if others.is_empty() { "Resumed." } else { "Still stopped." }, lines))
}
