//! The first page: what waits for the owner, then what was done.

use axum::response::{Html, IntoResponse};
use gate::{FullNotice, FullQuestion, text};
use ledger::{QuestionId, State};
use maud::{Markup, html};
use owner::triage::{self, Group, QuestionFilter};

use super::markup::{choices, empty, href, linked, plain, prose, with_tildes};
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
    let job = filter(visit).job;
    let unread = owner::notices::unread(&visit.gate, job, NOTICES_READ)?;
    let approved = owner::questions::list(&visit.gate, &[State::Approved], job, APPROVED)?;
    let content = html! {
        @for trouble in notify::troubles(&visit.gate) { p.banner.hard { span { (prose(&trouble)) } } }
        (waiting(visit, &further_down(&approved, &unread))?)
        (not_yet_done(&approved))
        (done(visit, &unread))
    };
    layout::page(visit, "Inbox", &content)
}

/// Links to the rest of the page, for when many questions come before it.
fn further_down(approved: &[FullQuestion], unread: &[FullNotice]) -> Markup {
    let totals = totals(unread);
    html! {
        @if !approved.is_empty() { a href="#approved" { (approved.len()) " approved, and not yet done" } }
        @if !unread.is_empty() { a href="#done" { "Done while you were away" @if let Some(totals) = totals { ": " (totals) } } }
    }
}

fn totals(unread: &[FullNotice]) -> Option<String> {
    let totals = owner::notices::totals(&unread.iter().collect::<Vec<_>>());
    let bound = if unread.len() as u64 == NOTICES_READ { "at least " } else { "" };
    (!totals.is_empty()).then(|| format!("{bound}{}", totals.join(", ")))
}

fn waiting(visit: &Visit, further_down: &Markup) -> Result<Markup, PageError> {
    let filter = filter(visit);
    let open = owner::questions::list(&visit.gate, &[State::Open], filter.job, QUESTIONS_READ)?;
    let matching: Vec<_> = open.iter().filter(|asked| filter.admits(asked)).collect();
    let groups = triage::groups(matching.iter().copied().take(QUESTIONS));
    let is_filtered = filters(visit).iter().any(|(_, value)| value.is_some());
    let kinds: Vec<_> = open.iter().map(|asked| triage::kind(&asked.question)).collect();
    let has_several_jobs = groups.iter().any(|group| group.job != groups[0].job);
    let newest = open.first().map_or(QuestionId(0), |asked| asked.question.id);
    Ok(html! {
        div.heading {
            h1 { "Waiting for you" }
            @if is_filtered { a href="/" { "Clear the filters" } }
            @if groups.len() > 1 { (select_all("questions", "Select all")) }
        }
        @if is_filtered || open.len() >= FILTERED_FROM {
            p.further { (further_down) }
            form.filters action="/" role="search" {
                (choices("job", "All jobs", filter.job, open.iter().map(|asked| asked.question.job.as_str())))
                (choices("kind", "All kinds", filter.kind, kinds.iter().map(String::as_str)))
                input type="search" name="text" value=[filter.text] aria-label="Text" placeholder="Text";
                button { "Filter" }
            }
        }
        div #questions.stack data-news=(href(&format!("/news?after={newest}"), filters(visit))) {
            @for (index, group) in groups.iter().enumerate() {
                @if has_several_jobs && groups[..index].last().is_none_or(|before| before.job != group.job) { h2.group { (plain(group.job)) } }
                @if let [only] = group.asked[..] { (questions::card(visit, only)) } @else { (alike(visit, index, group)) }
            }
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
            input name="reason" data-keep="reason" aria-label="Why you deny them" placeholder="Why deny?" autocomplete="off";
            button { "Deny selected" }
            button formaction="/defaults" { "Accept defaults" }
            button.primary formaction="/review" formmethod="get" { "Approve " output { "selected" } "…" }
        }
    })
}

fn select_all(within: &str, words: &str) -> Markup {
    html! { label.tick.all { input type="checkbox" data-selects=(within); (words) } }
}

fn alike(visit: &Visit, index: usize, Group { job, likeness, asked }: &Group<'_>) -> Markup {
    let id = format!("group-{index}");
    html! {
        section.rows id=(id) aria-label={ (plain(job)) ": " (plain(likeness)) } {
            div.top {
                h2 { (plain(likeness)) " " (questions::tag(&asked[0].question)) }
                (select_all(&id, &format!("Select these {}", asked.len())))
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

fn not_yet_done(approved: &[FullQuestion]) -> Markup {
    html! {
        @if !approved.is_empty() {
            div #approved.heading {
                h2 { "Approved, and not yet done" }
                a.button.small href=(href("/review", approved.iter().map(|asked| ("q", Some(asked.question.id))))) { "Carry out…" }
            }
            ul.card.lines {
                @for FullQuestion { question, .. } in approved {
                    li { (linked(question.id)) " " (with_tildes(owner::questions::subject(question))) }
                }
                @if approved.len() as u64 == APPROVED { li.quiet { "These are the latest " (APPROVED) "." } }
            }
        }
    }
}

fn done(visit: &Visit, unread: &[FullNotice]) -> Markup {
    let (mut snapshots, mut done): (Vec<_>, Vec<_>) = unread.iter().partition(|full| full.is_snapshot());
    // A whole night's run is one notice, and must not be buried under single actions.
    done.sort_by_key(|full| full.notice.run.is_none());
    done.truncate(NOTICES);
    snapshots.truncate(NOTICES);
    let closed = done.iter().chain(&snapshots).filter(|full| full.notice.closed_at.is_some());
    let closed: Vec<_> = closed.map(|full| full.notice.id.to_string()).collect();
    let hidden = unread.len() - done.len() - snapshots.len();
    let (runs, others) = done.split_at(done.partition_point(|full| full.notice.run.is_some()));
    html! {
        div #done.heading {
            h2 { "Done while you were away" }
            @if !closed.is_empty() {
                form method="post" action="/clear" {
                    (filter_fields(visit))
                    button.link name="n" value=(closed.join(" ")) {
                        @if hidden == 0 { "Mark all as read" } @else { "Mark these " (closed.len()) " as read" }
                    }
                }
            }
        }
        @if let Some(totals) = totals(unread) { p.quiet { (prose(&totals)) } }
        @for full in runs { (notices::card(visit, full)) }
        @if !others.is_empty() { div.rows { @for full in others { (notices::card(visit, full)) } } }
        @if done.is_empty() { (empty("Nothing new", "What agents do under a grant appears here, with the way back.")) }
        @if !snapshots.is_empty() {
            details.fold {
                summary { (text::count(snapshots.len(), "snapshot")) " of ordinary work" }
                div.rows { @for full in &snapshots { (notices::card(visit, full)) } }
            }
        }
        p.more {
            @if hidden > 0 { @if unread.len() as u64 == NOTICES_READ { "At least " } (hidden) " more unread. " }
            a href=(href("/notices", [("job", filter(visit).job)])) { "See all notices" }
        }
    }
}
