//! Carrying out approved actions, and following how each goes.

use std::collections::BTreeSet;

use axum::response::{IntoResponse, Redirect};
use ledger::{NoticeId, Question, QuestionId, State};
use maud::{Markup, html};
use owner::carry_out::Progress;

use super::layout;
use super::markup::{href, linked, quote, with_tildes};
use super::questions::line;
use super::review::chosen;
use super::visit::{PageError, Reply, Visit};

/// How many of a job's notices are looked through for the run that carried an action out.
const LATEST: u64 = 50;

fn find(visit: &Visit, ids: &BTreeSet<QuestionId>) -> Result<Vec<Question>, PageError> {
    ids.iter().map(|&id| Ok(owner::questions::find(&visit.gate, id)?.question)).collect()
}

/// It needs no signature of its own: each supervisor uses up the approval, and does nothing without one.
pub(super) fn start(visit: &Visit) -> Reply {
    let ids: BTreeSet<QuestionId> = visit.ids("carry")?;
    visit.site.queue.add(&visit.gate, find(visit, &ids)?);
    Ok(Redirect::to(&href("/carry-out", ids.iter().map(|id| ("q", Some(id))))).into_response())
}

pub(super) fn page(visit: &Visit) -> Reply {
    let ids = chosen(visit)?;
    let progress: Vec<_> = ids.iter().map(|&id| visit.site.queue.progress(id)).collect();
    let is_pending = progress.iter().flatten().any(Progress::is_pending);
    let headline = match progress.iter().filter(|it| matches!(it, Some(Progress::Succeeded(_)))).count() {
        _ if is_pending => "Carrying out…",
        done if done == ids.len() => "Carried out",
        _ if progress.contains(&None) => "How each stands",
        _ => "Not everything was carried out",
    };
    let content = html! {
        div #progress.stack data-live[is_pending] {
            h1 { (headline) }
            @if is_pending { p.quiet { "It goes on if you leave this page. One that fails stops those after it." } }
            @for (question, progress) in find(visit, &ids)?.iter().zip(&progress) {
                (card(question, progress.as_ref(), run_of(visit, question)?))
            }
        }
        p.more { a href="/" { "Go to the inbox" } }
    };
    layout::page(visit, "Carrying out", &content)
}

fn run_of(visit: &Visit, question: &Question) -> Result<Option<NoticeId>, PageError> {
    let full = owner::notices::all(&visit.gate, Some(&question.job), LATEST)?;
    let mut items = full.iter().flat_map(|full| &full.items);
    Ok(items.find(|item| item.body.question == Some(question.id)).map(|item| item.notice))
}

fn card(question: &Question, progress: Option<&Progress>, run: Option<NoticeId>) -> Markup {
    let (tone, word) = match progress {
        None if question.state == State::Done => ("easy", "Done"),
        None => ("", "Not under way"),
        Some(Progress::Waiting) => ("", "Waiting"),
        Some(Progress::Running) => ("hard", "Running"),
        Some(Progress::Succeeded(_)) => ("easy", "Done"),
        Some(Progress::Failed(_)) => ("final", "Failed"),
        Some(Progress::Skipped(_)) => ("hard", "Not tried"),
    };
    html! {
        section.card aria-label=(question.id) {
            div.top {
                p.about { span { (linked(question.id)) } @if let Some(run) = run { span { "what it did: " (linked(run)) } } }
                span.tag.(tone) { (word) }
            }
            @if progress.is_some() { h2 { (with_tildes(owner::questions::subject(question))) } }
            @match progress {
                Some(Progress::Succeeded(printed)) => details.fold { summary { "What it printed" } (quote(printed)) },
                Some(Progress::Failed(printed)) => { (quote(printed)) ul { (line(question).item()) } },
                Some(Progress::Skipped(failed)) => p.quiet { (failed) " failed first, and this may build on it." },
                None => ul { (line(question).item()) },
                Some(Progress::Waiting | Progress::Running) => {},
            }
        }
    }
}
