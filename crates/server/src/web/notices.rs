//! What was done, under which yes, and the way back.

use consent::dollars;
use gate::{FullNotice, Gate, text};
use ledger::{Item, Notice, NoticeId, Outcome, UndoResult};
use maud::{Markup, html};
use owner::notices::NoWayBack;
use owner::undone;

use super::layout;
use super::markup::{ago, capitalized, empty, href, linked, place, plain, prose, with_tildes};
use super::questions::filters;
use super::receipt::{Receipt, ReceiptLine};
use super::visit::{Reply, Visit};

/// How many a card shows.
const ITEMS: usize = 8;
const PAGE: u64 = 30;

/// Why there is none, if there is none and that needs saying.
fn way_back(gate: &Gate, item: &Item) -> Result<(), Option<&'static str>> {
    match owner::notices::way_back(gate, item) {
        Ok(()) if owner::application::undo_token(item).is_some() => Err(Some("undo it in the terminal")),
        Ok(()) => Ok(()),
        Err(NoWayBack::Undone) => Err(None),
        Err(NoWayBack::NeverHadOne | NoWayBack::Pruned) => Err(Some("cannot be undone")),
    }
}

/// How many of its actions can be undone from here.
pub(super) fn undoable(gate: &Gate, items: &[Item]) -> usize {
    items.iter().filter(|item| way_back(gate, item).is_ok()).count()
}

/// Whose it is, how it ended, its command, and what stands out.
pub(super) fn summary(visit: &Visit, full @ FullNotice { notice, items }: &FullNotice, width: usize) -> Markup {
    let Notice { id, job, body, created_at, run, .. } = notice;
    html! {
        div.top {
            p.about {
                strong { (plain(job)) } span { @if run.is_some() { "run " } (linked(id)) } span { (ago(*created_at)) }
                @if let Some(repository) = &body.origin.repository { span { (place(repository)) } }
                @if let Some(spend) = body.spend_micros { span { (dollars(spend)) } }
            }
            @if let Some(ending) = owner::runs::ending(&visit.gate, notice) {
                span.tag.wraps.hard[notice.closed_at.is_some()] { (capitalized(&ending)) }
            }
        }
        @if items.is_empty() && run.is_none() { p { (plain(&body.title)) } } @else {
            pre.quote.command tabindex="0" { (text::line(&body.title, width)) }
        }
        @for sentence in full.unusual() { p.banner.hard { (sentence) } }
        @for remark in &body.remarks { p.quiet { (with_tildes(remark)) } }
    }
}

pub(super) fn card(visit: &Visit, full: &FullNotice) -> Markup {
    let (id, items) = (full.notice.id, &full.items);
    let can_undo_all = undoable(&visit.gate, items) > 1;
    html! {
        article.card id=(id) aria-label={ "Notice " (id) } {
            (summary(visit, full, 160))
            @if !items.is_empty() { ul.items { @for item in items.iter().take(ITEMS) { (row(&visit.gate, item)) } } }
            @if items.len() > ITEMS { p { a href={ "/notices/" (id) } { "See all " (items.len()) " actions" } } }
            @if can_undo_all || full.notice.run.is_some() {
                div.actions {
                    @if full.notice.run.is_some() { a.button href={ "/notices/" (id) } { "See the run" } }
                    @if can_undo_all { a.button href={ "/undo/" (id) } { "Undo all…" } }
                }
            }
        }
    }
}

pub(super) fn row(gate: &Gate, item: &Item) -> Markup {
    let (Item { id, body, .. }, back) = (item, way_back(gate, item));
    html! {
        li id=(id) {
            div {
                (failure(item))
                (text::line(&with_tildes(&body.summary), 300))
                p.about {
                    span { (linked(id)) }
                    @if let Some(grant) = body.grant { span { "under " (linked(grant)) } }
                    @if let Some(question) = body.question { span { "your yes to " (linked(question)) } }
                    @if let Some(undone) = body.undoes { span { "your undo of " (linked(undone)) } }
                    @if let Err(Some(why)) = back { @if body.outcome != Outcome::Failed { span { (why) } } }
                }
            }
            @if back.is_ok() { a.button.small href={ "/undo/" (id) } aria-label={ "Undo " (id) } { "Undo…" } }
            (undo_state(item))
        }
    }
}

pub(super) fn failure(item: &Item) -> Markup {
    html! { @if item.body.outcome == Outcome::Failed { span.tag.final { "Command failed" } " " } }
}

/// What came of undoing it, if that was tried.
pub(super) fn undo_state(item: &Item) -> Markup {
    let Some(words) = undone::describe(item) else { return html! {} };
    let (tone, url) = match &item.body.last_undo {
        Some(UndoResult::Failed { .. }) => ("final", None),
        Some(UndoResult::Proposed { url }) => ("hard", Some(url).filter(|url| url.starts_with("https://"))),
        _ => (if undone::is_whole(item) { "easy" } else { "hard" }, None),
    };
    html! {
        p.state.(tone) {
            (prose(&with_tildes(words)))
            @if let Some(url) = url { " " a href=(url) rel="noreferrer" { "Open the pull request" } }
            @if let Some(redo) = undone::redo(item) { " " a href={ "/undo/" (redo) } { "Take that back…" } }
        }
    }
}

pub(super) fn history(visit: &Visit) -> Reply {
    let before = visit.field("before").and_then(|id| id.parse().ok()).unwrap_or(NoticeId(i64::MAX));
    let job = visit.field("job");
    let full = owner::notices::before(&visit.gate, job, before, PAGE)?;
    let content = html! {
        h1 { "All notices" @if let Some(job) = job { " of " (plain(job)) } }
        @for full in &full { (card(visit, full)) }
        @if full.is_empty() { (empty("No notices", "What agents do under a grant appears here.")) }
        @if let Some(last) = full.get(PAGE as usize - 1) {
            p.more { a href=(href(&format!("/notices?before={}", last.notice.id), [("job", job)])) { "Earlier" } }
        }
    };
    layout::page(visit, "Notices", &content)
}

/// Only those that were shown.
pub(super) fn clear(visit: &Visit) -> Reply {
    let shown: Vec<NoticeId> = visit.ids("n")?;
    owner::notices::clear(&visit.gate, &shown)?;
    let line = ReceiptLine::new(format!("{}: {}.", text::count(shown.len(), "notice"), text::list(&shown, 5)));
    let receipt = Receipt::new("Marked as read. Undo still works.", vec![line.linked("See all notices", "/notices")]);
    layout::back_to(visit, &href("/", filters(visit)), &receipt)
}
