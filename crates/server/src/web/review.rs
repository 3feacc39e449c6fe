//! The pages on which a yes is given: to one question, or to several with one signature.

use std::collections::BTreeSet;

use gate::{FullQuestion, text};
use ledger::{Question, QuestionId, State};
use maud::{Markup, html};
use owner::triage::Selection;

use super::ceremony::Ceremony;
use super::changes::{self, Detail};
use super::markup::{linked, plain, prose};
use super::questions::{filter_fields, in_full};
use super::visit::{PageError, Reply, Visit};
use super::{layout, yes};

pub(super) const MOST_AT_ONCE: usize = 200;
const THREADS: usize = 8;

/// The one that the path names, or else those that were selected.
pub(super) fn chosen(visit: &Visit) -> Result<BTreeSet<QuestionId>, PageError> {
    let ids: BTreeSet<_> =
        if visit.path().starts_with("/questions/") { [visit.id()?].into() } else { visit.ids("q")? };
    match ids.len() {
        0 => Err(PageError::invalid("no question was selected")),
        1..=MOST_AT_ONCE => Ok(ids),
        _ => Err(PageError::invalid(format!("select at most {MOST_AT_ONCE} questions at once"))),
    }
}

fn standing(Question { id, state, reply, .. }: &Question, selection: &Selection) -> Markup {
    html! {
        @if *state == State::Approved && selection.approved.iter().all(|signed| signed.id != *id) {
            p.banner.hard { "It was approved, but that approval no longer counts." }
        } @else if *state != State::Open {
            p.banner { "This is " (state.name()) @if let Some(reply) = reply { ": " (plain(reply)) } @else { "." } }
        }
    }
}

pub(super) fn one(visit: &Visit) -> Reply {
    let asked = owner::questions::find(&visit.gate, visit.id()?)?;
    let question @ Question { id, body, state, .. } = &asked.question;
    let selection = Selection::of(&visit.gate, &BTreeSet::from([*id]))?;
    let run = body.origin.run.as_ref().map(|key| owner::runs::id_of(&visit.gate, key)).transpose()?.flatten();
    let content = html! {
        h1 { @if body.action.is_some() { "An action was held" } @else { "An agent asks" } }
        (standing(question, &selection))
        article.card id=(id) {
            (in_full(visit, &asked))
            @if let Some(run) = run { p.quiet { "From the run " (linked(run)) } }
            (changes::pushes(question, Detail::Patches))
        }
        @if gate::Approval::of(question).is_err() {
            p.banner.hard { "It cannot be approved until it names an existing branch or tag." }
        }
        (say_yes(visit, &format!("/questions/{id}/approve"), &selection)?)
        @if matches!(state, State::Open | State::Approved) {
            section.card {
                h2 { "Say no" }
                form.inline method="post" action={ "/questions/" (id) "/deny" } {
                    (filter_fields(visit))
                    input name="reason" aria-label="Reason" placeholder="Why? (optional)" autocomplete="off";
                    button name="seen" value=(state.name()) { "Deny" }
                }
            }
        }
    };
    layout::page(visit, &id.to_string(), &content)
}

pub(super) fn several(visit: &Visit) -> Reply {
    let selection = Selection::of(&visit.gate, &chosen(visit)?)?;
    let held: Vec<_> = selection.unsigned.iter().chain(&selection.approved).collect();
    let cards = in_parallel(&held, |&question| {
        html! {
            article.card id=(question.id) {
                (standing(question, &selection))
                (in_full(visit, &FullQuestion { question: question.clone(), parks: Vec::new() }))
                (changes::pushes(question, Detail::Names))
            }
        }
    });
    let content = html! {
        div.heading { h1 { "Review " (text::count(held.len(), "held action")) } @if held.len() > 2 { a href="#yes" { "Go to the end" } } }
        @if !selection.left_out.is_empty() {
            div.receipt.hard {
                strong { "Left out" }
                ul { @for (id, why) in &selection.left_out { li { (prose(&why.message)) " See " (linked(id)) } } }
            }
        }
        @for card in cards { (card) }
        (say_yes(visit, "/approve", &selection)?)
    };
    layout::page(visit, "Review", &content)
}

/// For work that starts git, and so mostly waits.
fn in_parallel<T: Sync, V: Send>(all: &[T], work: impl Fn(&T) -> V + Sync) -> Vec<V> {
    let work = &work;
    std::thread::scope(|scope| {
        let shares = all.chunks(all.len().div_ceil(THREADS).max(1));
        let workers: Vec<_> =
            shares.map(|share| scope.spawn(move || share.iter().map(work).collect::<Vec<_>>())).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

fn say_yes(visit: &Visit, action: &str, Selection { unsigned, approved, .. }: &Selection) -> Result<Markup, PageError> {
    let held: Vec<_> = unsigned.iter().chain(approved).collect();
    let checks = in_parallel(&held, |question| owner::carry_out::check(question).map(|()| question.id.to_string()));
    let (ready, waiting): (Vec<_>, Vec<_>) = checks.into_iter().partition(Result::is_ok);
    let ready = ready.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let notes = html! {
        @if !ready.is_empty() {
            p.quiet { "Carrying out does it now: confined, at its commit, and with only its own effects allowed." }
        }
        @for why in waiting.into_iter().filter_map(Result::err) {
            p.quiet { (prose(&why.message)) " It waits for the agent to try it again." }
        }
    };
    if unsigned.is_empty() {
        return Ok(html! {
            @if !approved.is_empty() {
                section #yes.card {
                    h2 { "Approved, and not yet done" }
                    @if !ready.is_empty() {
                        form method="post" action="/carry-out" { button.primary name="carry" value=(ready) { "Carry out now" } }
                    }
                    (notes)
                }
            }
        });
    }
    let controls = html! {
        (filter_fields(visit))
        (Ceremony::of(unsigned).fields())
        div.actions {
            (yes::button("Approve"))
            @if !ready.is_empty() { button name="carry" value=(ready) { "Approve and carry out" } }
        }
    };
    let statement = owner::questions::approval_statement(&visit.gate, unsigned)?;
    Ok(
        html! { section #yes.card { h2 { "Say yes, once" } (yes::form(visit, action, &statement, &controls)?) (notes) } },
    )
}
