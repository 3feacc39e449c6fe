//! How a question is shown: as a card in a list, in full, and on one line once it is settled.

use gate::{FullQuestion, text};
use ledger::{Invocation, Question, State};
use maud::{Markup, html};
use owner::questions;

use super::ceremony::{self, Ceremony};
use super::markup::{capitalized, href, plain, quote, with_tildes};
use super::receipt::ReceiptLine;
use super::visit::Visit;

const GLANCE_LINES: usize = 6;
const GLANCE_CHARACTERS: usize = 400;

/// The inbox's filters, which its links and forms carry so that each comes back to the same list.
pub(super) fn filters(visit: &Visit) -> [(&'static str, Option<&str>); 3] {
    ["job", "kind", "text"].map(|name| (name, visit.field(name)))
}

pub(super) fn filter_fields(visit: &Visit) -> Markup {
    html! { @for (name, value) in filters(visit) { @if let Some(value) = value { input type="hidden" name=(name) value=(value); } } }
}

pub(super) fn tag(question: &Question) -> Markup {
    html! { @if question.body.action.is_some() { (ceremony::tag(Ceremony::of([question]).severity)) } @else { span.tag { "Question" } } }
}

fn heading(question: &Question, name: &Markup) -> Markup {
    html! {
        div.top {
            p.about {
                (name) span.job { (plain(&question.job)) }
                @for part in questions::circumstances(question) { span { (plain(part)) } }
            }
            (tag(question))
        }
    }
}

fn needs(question: &Question, most: usize) -> Markup {
    let needs = questions::needs(question);
    html! {
        @if !needs.is_empty() {
            ul.needs {
                @for need in needs.iter().take(most) { li { (with_tildes(need)) } }
                @if needs.len() > most { li.quiet { "and " (needs.len() - most) " more" } }
            }
        }
    }
}

fn parks(FullQuestion { question, parks }: &FullQuestion, most: usize) -> Markup {
    html! {
        @if !parks.is_empty() && question.state == State::Open {
            p.quiet { "Parked until you reply: " strong { (plain(text::list(parks, most))) } }
        }
    }
}

fn answer_form(visit: &Visit, Question { id, body, .. }: &Question) -> Markup {
    html! {
        p.quiet { "Assumed until you answer: " strong { (plain(&body.default)) } }
        form.inline method="post" action={ "/questions/" (id) "/answer" } data-in-place {
            (filter_fields(visit))
            input name="answer" required data-keep=(id) aria-label={ "Your answer to " (id) } placeholder="Your answer" autocomplete="off";
            button { "Answer" }
        }
    }
}

/// An open question in the inbox. Its box belongs to the form `chosen`.
pub(super) fn card(visit: &Visit, asked: &FullQuestion) -> Markup {
    let question @ Question { id, body, .. } = &asked.question;
    let whole = questions::gist(question);
    let glance: String =
        whole.split_inclusive('\n').take(GLANCE_LINES).flat_map(str::chars).take(GLANCE_CHARACTERS).collect();
    let page = href(&format!("/questions/{id}"), filters(visit));
    let name = html! {
        label.pick {
            input type="checkbox" form="chosen" name="q" value=(id) data-keep={ "chosen " (id) } aria-label={ "Select " (id) };
            strong { (id) }
        }
    };
    html! {
        article.card id=(id) data-open aria-label={ "Question " (id) } {
            (heading(question, &name))
            (needs(question, 4))
            (quote(&glance))
            @if glance.len() < whole.len() { p.quiet { a href=(page) { "There is more. Read all of it" } } }
            (parks(asked, 8))
            @if gate::Approval::of(question).is_err() { p.quiet { "It cannot be approved, since it does not show what it would push." } }
            @if body.action.is_some() {
                div.actions {
                    a.button.primary href=(page) { "Review…" }
                    form method="post" action={ "/questions/" (id) "/deny" } data-in-place {
                        (filter_fields(visit))
                        button name="seen" value=(question.state.name()) { "Deny" }
                    }
                }
            } @else { (answer_form(visit, question)) }
        }
    }
}

/// All that is recorded of it.
pub(super) fn in_full(visit: &Visit, asked: &FullQuestion) -> Markup {
    let question @ Question { id, body, state, .. } = &asked.question;
    html! {
        (heading(question, &html! { strong { (id) } }))
        @if let Some(action) = &body.action {
            (needs(question, usize::MAX))
            (exactly(action))
            @for (name, value) in questions::pins(question) { p.quiet { (name) " " code { (plain(value)) } } }
            @if let Some(told) = questions::remarks(question) { p.quiet { "The agent was told: " (with_tildes(told)) } }
        } @else { (quote(&body.text)) }
        (parks(asked, usize::MAX))
        @if body.action.is_none() && *state == State::Open { (answer_form(visit, question)) }
    }
}

fn exactly(action: &Invocation) -> Markup {
    let fields = questions::fields(action);
    html! {
        @for (name, text) in &fields { p.quiet { (capitalized(name)) } (quote(text)) }
        @if fields.is_empty() { (quote(&action.text)) } @else {
            details.fold open[action.tool != "request"] { summary { "The whole call" } (quote(&action.text)) }
        }
        @for file in &action.files {
            p.quiet { "With the file " code { (plain(&file.path)) } @if file.text.is_none() { ", which was not kept" } }
            @if let Some(contents) = &file.text { (quote(contents)) }
        }
        @if action.altered { p.quiet { "Secrets or excess length were taken out of this before it was stored." } }
    }
}

/// How it stands, what it is about, and the way to change that.
pub(super) fn line(question: &Question) -> ReceiptLine {
    let Question { id, state, reply, body, .. } = question;
    let stands = match state {
        State::Done => "has gone ahead".into(),
        State::Failed | State::Lapsed => format!("has {}", state.name()),
        _ => format!("is {}", state.name()),
    };
    let reply = reply.as_ref().map(|reply| format!(" (“{}”)", text::line(reply, 120))).unwrap_or_default();
    let words = match state {
        State::Denied if body.action.is_some() && gate::Approval::of(question).is_ok() => "Approve it after all…",
        State::Approved => "See it or take it back…",
        _ => "See it",
    };
    let stop = if body.action.is_some() { "." } else { "" };
    let line = ReceiptLine::new(format!("{id} {stands}{reply}: {}{stop}", questions::subject(question)));
    ReceiptLine { settles: (*state != State::Open).then(|| id.to_string()), ..line }
        .linked(words, format!("/questions/{id}"))
}
