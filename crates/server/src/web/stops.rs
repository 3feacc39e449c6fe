//! Stopping, which is free, and resuming, which is signed.

use axum::response::{IntoResponse, Redirect};
use consent::Stop;
use gate::Claim;
use maud::html;

use super::layout::{self, ago, empty, plain};
use super::visit::{Reply, Visit, back_to};
use super::yes;

pub(super) fn stop(visit: &Visit) -> Reply {
    let job = visit.field("job").map(str::to_owned);
    let stop = Stop { job, target: None, reason: "the owner pressed stop in the web inbox".into() };
    if !visit.gate.marked_stops().is_ok_and(|stops| stops.iter().any(|row| row.stop == stop)) {
        visit.gate.stop(stop)?;
    }
    Ok(Redirect::to("/").into_response())
}

pub(super) fn page(visit: &Visit) -> Reply {
    let stops = visit.gate.stops()?;
    let content = html! {
        h1 { "Resume" }
        @for row in &stops {
            section.card {
                p.about { strong { "Stopped: " (plain(row.stop.covers())) } span { (ago(row.created_at)) } }
                (yes::form(visit, "/resume", &owner::stops::resume_statement(&visit.gate, std::slice::from_ref(row)), "Resume", &html! {})?)
            }
        }
        @if stops.is_empty() { (empty("Nothing is stopped", "Agents are working under their grants.")) }
    };
    layout::page(visit, "Resume", &content)
}

pub(super) fn resume(visit: &Visit) -> Reply {
    yes::accept(visit, |claim| matches!(claim, Claim::Resume { .. }))?;
    back_to("/", "resumed")
}
