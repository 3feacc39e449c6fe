//! What was done, under which yes, and the way back.

use consent::dollars;
use gate::{Gate, Told, text};
use ledger::{Item, Notice, NoticeId, Outcome, Unusual};
use maud::{Markup, html};
use owner::notices::NoWayBack;

use super::layout::{self, ago, empty, place, plain, with_tildes};
use super::visit::{Reply, Visit, back_to};

/// How many a list shows of each notice.
pub(super) const ITEMS: usize = 8;
const PAGE: u64 = 30;

/// Why there is none, if there is none.
fn way_back(gate: &Gate, item: &Item) -> Result<(), &'static str> {
    match owner::notices::way_back(gate, item) {
        Ok(()) if owner::application::undo_token(item).is_some() => Err("Undo it in the terminal"),
        Ok(()) => Ok(()),
        Err(NoWayBack::Undone) => Err("Undone"),
        Err(NoWayBack::NeverHadOne | NoWayBack::Pruned) => Err("Cannot be undone"),
    }
}

pub(super) fn card(visit: &Visit, Told { notice, items }: &Told, most_items: usize) -> Markup {
    let Notice { id, job, body, created_at, closed_at, run } = notice;

    let ending = match (closed_at, body.exit_status) {
        (None, _) => Some("Still running".into()),
        (Some(_), None) => run.as_ref().map(|_| "Cut short".into()),
        (Some(_), Some(0)) => None,
        (Some(_), Some(75)) => Some("Stopped at a limit".into()),
        (Some(_), Some(76)) => Some("Some actions held".into()),
        (Some(_), Some(status)) => Some(format!("Exit status {status}")),
    };
    html! {
        article.card id=(id) aria-label={ "Notice " (id) } {
            div.top {
                p.about {
                    strong { (plain(job)) } span { (id) } span { (ago(*created_at)) }
                    @if let Some(repository) = &body.origin.repository { span { (place(repository)) } }
                    @if let Some(spend) = body.spend_micros { span { (dollars(spend)) } }
                }
                @if let Some(ending) = ending { span.tag { (ending) } }
            }
            @if items.is_empty() && run.is_none() { p { (plain(&body.title)) } } @else {
                pre.quote { (text::line(&body.title, 300)) }
            }
            @for Unusual { capability, count, median } in &body.unusual {
                p.banner.hard { "Unusual: " (count) " × " (capability) ", where this job's median is " (median) "." }
            }
            @if !items.is_empty() { ul.items { @for item in items.iter().take(most_items) { (row(&visit.gate, item)) } } }
            @if items.len() > most_items { p { a href={ "/notices/" (id) } { "See all " (items.len()) " actions" } } }
            @for remark in &body.remarks { p.quiet { (plain(remark)) } }
            @if items.iter().filter(|item| way_back(&visit.gate, item).is_ok()).nth(1).is_some() {
                div.actions { a.button href={ "/undo/" (id) } { "Undo all…" } }
            }
        }
    }
}

fn row(gate: &Gate, item: &Item) -> Markup {
    let Item { id, deed, .. } = item;
    html! {
        li {
            div {
                (text::line(&with_tildes(&deed.summary), 300))
                p.about {
                    span { (id) }
                    @if let Some(grant) = deed.grant { span { "under " (grant) } }
                    @if let Some(question) = deed.question { span { "your yes to " (question) } }
                    @if deed.outcome == Outcome::Failed { span { "it failed" } }
                }
            }
            @match way_back(gate, item) {
                Ok(()) => a.button.small href={ "/undo/" (id) } aria-label={ "Undo " (id) } { "Undo…" },
                Err(why) => span.quiet { (why) },
            }
        }
    }
}

pub(super) fn page(visit: &Visit) -> Reply {
    let told = owner::notices::find(&visit.gate, visit.id()?)?;
    layout::page(visit, &told.notice.id.to_string(), &html! { h1 { "What was done" } (card(visit, &told, usize::MAX)) })
}

pub(super) fn history(visit: &Visit) -> Reply {
    let before = visit.field("before").and_then(|id| id.parse().ok()).unwrap_or(NoticeId(i64::MAX));
    let told = owner::notices::before(&visit.gate, before, PAGE)?;
    let content = html! {
        h1 { "All notices" }
        @for told in &told { (card(visit, told, ITEMS)) }
        @if told.is_empty() { (empty("No notices", "What agents do under a grant appears here.")) }
        @if let Some(last) = told.get(PAGE as usize - 1) { p.more { a href={ "/notices?before=" (last.notice.id) } { "Earlier" } } }
    };
    layout::page(visit, "Notices", &content)
}

pub(super) fn clear(visit: &Visit) -> Reply {
    owner::notices::clear(&visit.gate, None, visit.id()?)?;
    back_to("/", "cleared")
}
