//! The first page: what waits for the owner, then what was done.

use axum::response::{Html, IntoResponse};
use gate::{FullNotice, FullQuestion, text};
use ledger::{QuestionId, State};
use maud::{Markup, html};
use owner::triage::{self, Group, QuestionFilter};

use super::markup::{choices, empty, href, plain, prose};
use super::questions::{self, filter_fields, filters};
use super::review::MOST_AT_ONCE;
use super::visit::{PageError, Reply, Visit};
use super::{layout, notices};

const QUESTIONS: usize = 100;
const QUESTIONS_READ: u64 = 1000;
/// With fewer, filters would only be in the way.
const FILTERED_FROM: usize = 5;
const APPROVED: u64 = 30;
const NOTICES: usize = 20;
/// Enough that a day's snapshots do not hide what was done before them.
const NOTICES_READ: u64 = 500;

fn filter(visit: &Visit) -> QuestionFilter<'_> {
    let [job, kind, text] = filters(visit).map(|(_, value)| value);
    QuestionFilter { job, kind, text }
}

pub(super) fn page(visit: &Visit) -> Reply {
    let content = html! {
        @for trouble in notify::troubles(&visit.gate) { p.banner.hard { span { (prose(&trouble)) } } }
        (waiting(visit)?)
        (approved(visit)?)
        (done(visit)?)
    };
    layout::page(visit, "Inbox", &content)
}

fn waiting(visit: &Visit) -> Result<Markup, PageError> {
    let filter = filter(visit);
    let open = owner::questions::list(&visit.gate, &[State::Open], filter.job, QUESTIONS_READ)?;
    let matching: Vec<_> = open.iter().filter(|asked| filter.admits(asked)).collect();
    let groups = triage::groups(matching.iter().copied().take(QUESTIONS));
    let is_filtered = filters(visit).iter().any(|(_, value)| value.is_some());
    let kinds: Vec<_> = open.iter().map(|asked| triage::kind(&asked.question)).collect();
    let newest = open.first().map_or(QuestionId(0), |asked| asked.question.id);
    Ok(html! {
        div.heading {
            h1 { "Waiting for you" }
            @if is_filtered { a href="/" { "Clear the filters" } }
            @if groups.len() > 1 { (select_all("questions", "Select all")) }
        }
        @if is_filtered || open.len() >= FILTERED_FROM {
            form.filters action="/" role="search" {
                (choices("job", "All jobs", filter.job, open.iter().map(|asked| asked.question.job.as_str())))
                (choices("kind", "All kinds", filter.kind, kinds.iter().map(String::as_str)))
                input type="search" name="text" value=[filter.text] aria-label="Text" placeholder="Text";
                button { "Filter" }
            }
        }
        div #questions.stack data-news=(href(&format!("/news?after={newest}"), filters(visit))) {
            @for (index, group) in groups.iter().enumerate() { (section(visit, index, group, matching.len() > 1)) }
            section #arrived.stack hidden { h2.group { "Since you opened this page" } }
            @if groups.is_empty() && is_filtered { (empty("No match", "No open question fits these filters.")) }
            @else if groups.is_empty() { (empty("Nothing waits for you", "When an agent needs your yes, it appears here.")) }
        }
        @if matching.len() > QUESTIONS || open.len() as u64 == QUESTIONS_READ {
            p.quiet {
                "These are the latest " (matching.len().min(QUESTIONS)) ". For earlier ones, filter by job, or deal with these and reload. "
                code { "sayso questions" } " lists them all."
            }
        }
        // Enter in the reason presses the first button.
        form #chosen method="post" action="/deny" data-in-place aria-label="The selected questions" {
            (filter_fields(visit))
            input type="hidden" name="seen" value=(State::Open.name());
            input name="reason" data-keep="reason" aria-label="Why you deny them" placeholder="Why deny? (optional)" autocomplete="off";
            button { "Deny selected" }
            button formaction="/defaults" { "Accept defaults" }
            button.primary formaction="/review" formmethod="get" { "Approve " output { "selected" } "…" }
        }
    })
}

fn select_all(within: &str, words: &str) -> Markup {
    html! { label.tick.all { input type="checkbox" data-selects=(within); (words) } }
}

fn section(visit: &Visit, index: usize, Group { job, likeness, asked }: &Group<'_>, is_headed: bool) -> Markup {
    let id = format!("group-{index}");
    html! {
        section.stack id=(id) aria-label={ (plain(job)) ": " (plain(likeness)) } {
            @if is_headed {
                div.heading.group {
                    h2 { (plain(job)) " " span.quiet { (plain(likeness)) } }
                    @if asked.len() > 1 { (select_all(&id, &format!("Select these {}", asked.len()))) }
                }
            }
            @for asked in asked { (questions::card(visit, asked)) }
        }
    }
}

/// What the page's script asks for: which of its cards are settled, and the cards that it lacks.
pub(super) fn news(visit: &Visit) -> Reply {
    let (shown, after): (Vec<QuestionId>, Vec<QuestionId>) = (visit.ids("q")?, visit.ids("after")?);
    let mut settled = Vec::new();
    for &id in shown.iter().take(2 * MOST_AT_ONCE) {
        let FullQuestion { question, .. } = owner::questions::find(&visit.gate, id)?;
        settled.extend((question.state != State::Open).then(|| questions::line(&question)));
    }
    let open = owner::questions::list(&visit.gate, &[State::Open], filter(visit).job, QUESTIONS as u64)?;
    let is_new =
        |asked: &&FullQuestion| !shown.contains(&asked.question.id) && after.iter().all(|&id| asked.question.id > id);
    let news = html! {
        (layout::badge(visit))
        ul { @for line in settled { (line.item()) } }
        @for asked in open.iter().rev().filter(is_new).filter(|asked| filter(visit).admits(asked)) { (questions::card(visit, asked)) }
    };
    Ok(Html(news.into_string()).into_response())
}

fn approved(visit: &Visit) -> Result<Markup, PageError> {
    let approved = owner::questions::list(&visit.gate, &[State::Approved], filter(visit).job, APPROVED)?;
    Ok(html! {
        @if !approved.is_empty() {
            div.heading {
                h2 { "Approved, and not yet done" }
                a.button.small href=(href("/review", approved.iter().map(|asked| ("q", Some(asked.question.id))))) { "Carry out…" }
            }
            ul.card.lines {
                @for FullQuestion { question, .. } in &approved {
                    li { (super::markup::linked(question.id)) " " (super::markup::with_tildes(owner::questions::subject(question))) }
                }
                @if approved.len() as u64 == APPROVED { li.quiet { "These are the latest " (APPROVED) "." } }
            }
        }
    })
}

fn done(visit: &Visit) -> Result<Markup, PageError> {
    let job = filter(visit).job;
    let full = owner::notices::unread(&visit.gate, job, NOTICES_READ)?;
    let (snapshots, done): (Vec<_>, Vec<_>) = full.iter().partition(|full| full.is_snapshot());
    let shown: Vec<&FullNotice> = done.iter().take(NOTICES).chain(snapshots.iter().take(NOTICES)).copied().collect();
    let closed: Vec<_> =
        shown.iter().filter(|full| full.notice.closed_at.is_some()).map(|full| full.notice.id.to_string()).collect();
    let (totals, is_all_read) = (owner::notices::totals(&done), (full.len() as u64) < NOTICES_READ);
    Ok(html! {
        div.heading {
            h2 { "Done while you were away" }
            @if !closed.is_empty() {
                form method="post" action="/clear" {
                    (filter_fields(visit))
                    button.link name="n" value=(closed.join(" ")) {
                        @if shown.len() == full.len() { "Mark all as read" } @else { "Mark these " (closed.len()) " as read" }
                    }
                }
            }
        }
        @if !totals.is_empty() { p.quiet { @if !is_all_read { "In the latest " (NOTICES_READ) " notices: " } (totals.join(", ")) "." } }
        @for full in done.iter().take(NOTICES) { (notices::card(visit, full)) }
        @if done.is_empty() { (empty("Nothing new", "What agents do under a grant appears here, with the way back.")) }
        @if !snapshots.is_empty() {
            details.fold {
                summary { (text::count(snapshots.len().min(NOTICES), "snapshot")) " of ordinary work" }
                @for full in snapshots.iter().take(NOTICES) { (notices::card(visit, full)) }
            }
        }
        p.more {
            @if shown.len() < full.len() { @if !is_all_read { "At least " } (full.len() - shown.len()) " more unread. " }
            a href=(href("/notices", [("job", job)])) { "See all notices" }
        }
    })
}
