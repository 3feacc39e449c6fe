//! The first page: what waits for the owner, then what was done.

use gate::text;
use ledger::State;
use maud::html;

use super::layout::{self, empty, prose};
use super::visit::{Reply, Visit};
use super::{notices, questions};

const QUESTIONS: u64 = 30;
const NOTICES: usize = 20;
/// Enough that a day's snapshots do not hide what was done before them.
const NOTICES_READ: u64 = 500;

pub(super) fn page(visit: &Visit) -> Reply {
    let gate = &visit.gate;
    let asked = owner::questions::list(gate, &[State::Open], None, QUESTIONS + 1)?;
    let told = owner::notices::unread(gate, None, NOTICES_READ)?;
    let (snapshots, done): (Vec<_>, Vec<_>) = told.iter().partition(|told| told.is_snapshot());
    let troubles = match notify::Channel::all(gate.home()) {
        Ok(channels) => notify::health(gate, &channels)?.iter().filter_map(notify::Health::trouble).collect(),
        Err(fault) => vec![format!("Nothing is sent to you, because of {fault}")],
    };
    let content = html! {
        @for trouble in &troubles { p.banner.hard { span { (prose(trouble)) } } }
        h1 { "Waiting for you" }
        @for asked in asked.iter().take(QUESTIONS as usize) { (questions::card(&asked.question)) }
        @if asked.is_empty() { (empty("Nothing waits for you", "When an agent needs your yes, it appears here.")) }
        @if asked.len() as u64 > QUESTIONS {
            p.quiet { "Earlier ones appear as you deal with these. " code { "sayso questions" } " lists them all." }
        }
        div.heading {
            h2 { "Done while you were away" }
            @if let Some(newest) = told.first() {
                form method="post" action={ "/notices/" (newest.notice.id) "/clear" } { button.link { "Mark all as read" } }
            }
        }
        @for told in done.iter().take(NOTICES) { (notices::card(visit, told, notices::ITEMS)) }
        @if done.is_empty() { (empty("Nothing new", "What agents do under a grant appears here, with the way back.")) }
        @if !snapshots.is_empty() {
            details.fold {
                summary { (text::count(snapshots.len(), "snapshot")) " of ordinary work" }
                @for told in snapshots.iter().take(NOTICES) { (notices::card(visit, told, 1)) }
            }
        }
        p.more { a href="/notices" {
            @if done.len() > NOTICES { "More are unread. See all notices" } @else { "See all notices" }
        } }
    };
    layout::page(visit, "Inbox", &content)
}
