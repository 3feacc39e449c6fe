//! Previewing an undo, and carrying it out. Putting back a snapshot needs a login; anything else needs the passkey.

use axum::response::{IntoResponse, Redirect};
use gate::{Claim, text};
use ledger::{Item, ItemId, UndoResult};
use maud::{Markup, html};
use owner::undo::{Step, Undo, UndoOptions};
use owner::undone;
use undo::LeftAlone;

use super::markup::{capitalized, linked, place, plain, with_tildes};
use super::visit::{PageError, Reply, Visit};
use super::yes::{self, Accepted, Yes};
use super::{layout, notices};

const MOST_FILES: usize = 200;

fn plan(visit: &Visit) -> Result<Undo, PageError> {
    let full = owner::notices::named(&visit.gate, &visit.id::<String>()?)?;
    Ok(Undo::plan(&visit.gate, full, &UndoOptions::default())?)
}

fn would_change(step: &Step) -> bool {
    matches!(step, Step::Remote(_)) || matches!(step, Step::Files(plan) if !plan.is_empty())
}

fn changes(step: &Step) -> Markup {
    html! {
        ul.steps {
            @if let Step::Remote(remote) = step { li { span.tag.hard { "remote" } span { (plain(remote)) } } }
            @if let Step::Files(plan) = step {
                @for (verb, path) in plan.outline().take(MOST_FILES) {
                    li { span.tag.easy { (verb) } code { (place(path)) } }
                }
                @if let more @ 1.. = plan.outline().skip(MOST_FILES).count() { li.quiet { "and " (more) " more" } }
                @for change in &plan.refs { li { span.tag.easy { (change.verb()) } code { (plain(change)) } } }
                @for LeftAlone { name, why } in plan.left_alone.iter().take(MOST_FILES) {
                    li { span.tag { "leave" } span { code { (place(name)) } " (" (plain(why)) ")" } }
                }
                @if plan.is_empty() { li.quiet { "Nothing is left to put back." } }
            }
        }
    }
}

/// How the actions stand, by the record and not by what was asked for.
fn headline(undo: &Undo) -> &'static str {
    let items = || undo.steps.iter().map(|(item, _)| item);
    let is_proposed = |item: &Item| matches!(item.body.last_undo, Some(UndoResult::Proposed { .. }));
    let has_changed =
        |item: &Item| item.undone_at.is_some() || matches!(item.body.last_undo, Some(UndoResult::Partial { .. }));
    let has_failed = |item: &Item| matches!(item.body.last_undo, Some(UndoResult::Failed { .. }));
    if items().any(has_changed) {
        match (items().all(undone::is_whole), items().all(|item| undone::is_whole(item) || is_proposed(item))) {
            (true, _) => "Undone",
            (_, true) => "A revert waits to be merged",
            _ => "Not everything was undone",
        }
    } else if items().any(has_failed) {
        "The undo failed"
    } else if undo.changes_nothing() {
        "There is nothing to undo"
    } else {
        "What undoing would change"
    }
}

fn confirm(visit: &Visit, undo: &Undo) -> Result<Markup, PageError> {
    let steps = || undo.steps.iter().filter(|(_, step)| would_change(step));
    let items: Vec<_> = steps().map(|(item, _)| item.id).collect();
    if !undo.writes_to_a_remote() {
        return Ok(html! {
            p.quiet { "Later work is left alone, and this can itself be undone." }
            form method="post" action=(visit.path()) {
                @for id in items { input type="hidden" name="item" value=(id); }
                button.primary { "Undo" }
            }
        });
    }
    let each = steps().map(|(item, step)| match step {
        Step::Remote(remote) => format!("{} ({remote})", item.id),
        _ => format!("{} (put back files)", item.id),
    });
    let sentence = format!("Undo {}, with your credentials.", text::list(each, usize::MAX));
    yes::form(visit, visit.path(), &visit.gate.statement(sentence, Claim::Undo { items }), &yes::button("Undo"))
}

/// What earlier undos came to, and what one would change now. It is the preview and the result alike.
pub(super) fn page(visit: &Visit) -> Reply {
    let undo = plan(visit)?;
    let content = html! {
        h1 { (headline(&undo)) }
        @for (item, step) in &undo.steps {
            section.card {
                h2 { (notices::failure(item)) (with_tildes(&item.body.summary)) }
                p.about { span { (linked(item.id)) } span { "in " (linked(item.notice)) } }
                (notices::undo_state(item))
                @match step {
                    Step::Files(_) | Step::Remote(_) => (changes(step)),
                    Step::Impossible(_) if item.undone_at.is_some() => {},
                    Step::Impossible(why) => p.quiet { (capitalized(&why.to_string())) "." },
                    Step::NoFile | Step::Foreign => p.quiet { "It cannot be undone from here. Try " code { "sayso undo " (item.id) } "." },
                }
            }
        }
        @if !undo.changes_nothing() { section.card { (confirm(visit, &undo)?) } }
        p.more { a href="/" { "Go to the inbox" } }
    };
    layout::page(visit, "Undo", &content)
}

/// Only what was previewed is undone, though a run may have added to its notice since.
pub(super) fn apply(visit: &Visit) -> Reply {
    let _turn = visit.site.undoing.lock();
    let mut undo = plan(visit)?;
    let is_here = |id: &ItemId| undo.steps.iter().any(|(item, _)| item.id == *id);
    let is_signed = visit.field("statement").is_some();
    let chosen = if is_signed {
        let yes = Yes::posted(visit)?;
        match &yes.claim {
            Claim::Undo { items } if items.iter().all(is_here) => match yes.accept(visit)? {
                Accepted::Now(_) => items.clone(),
                Accepted::Earlier => Vec::new(),
            },
            _ => return Err(yes::for_something_else()),
        }
    } else {
        visit.ids("item")?
    };
    undo.steps.retain(|(item, _)| chosen.contains(&item.id));
    if undo.writes_to_a_remote() && !is_signed {
        return Err(PageError::refused("an undo that writes to a remote needs your passkey"));
    }
    undo.apply(&visit.gate)?;
    Ok(Redirect::to(visit.path()).into_response())
}
