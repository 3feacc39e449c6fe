//! Previewing an undo, and carrying it out. Putting back a snapshot needs a login; anything else needs the passkey.

use gate::{Claim, Error, text};
use ledger::ItemId;
use maud::{Markup, html};
use owner::undo::{Options, Step, Undo, Undone};
use undo::LeftAlone;

use super::layout::{self, place, plain, prose, with_tildes};
use super::visit::{Fault, Reply, Visit};
use super::yes;

const MOST_FILES: usize = 200;

/// Of what the path names, the steps that can be taken.
fn plan(visit: &Visit) -> Result<Undo, Fault> {
    let told = owner::notices::named(&visit.gate, &visit.id::<String>()?)?;
    let mut undo = Undo::plan(&visit.gate, told, &Options::default())?;
    undo.steps.retain(|(_, step)| step.is_possible());
    if undo.steps.is_empty() { Err(Error::conflict("nothing there can be undone").into()) } else { Ok(undo) }
}

fn changes(step: &Step) -> Markup {
    html! {
        ul.steps {
            @if let Step::Remote(remote) = step { li { span.tag.hard { "remote" } span { (plain(remote)) } } }
            @if let Step::Files(plan) = step {
                @for (verb, path) in plan.outline().take(MOST_FILES) {
                    li { span.tag.easy { (verb) } code { (place(&path.to_string_lossy())) } }
                }
                @if let more @ 1.. = plan.outline().skip(MOST_FILES).count() { li.quiet { "and " (more) " more" } }
                @for change in &plan.refs { li { span.tag.easy { (change.verb()) } code { (plain(change)) } } }
                @for LeftAlone { name, why } in plan.left_alone.iter().take(MOST_FILES) {
                    li { span.tag { "leave" } span { code { (place(&name.to_string_lossy())) } " " (plain(why)) } }
                }
                @if plan.is_empty() { li.quiet { "There is nothing to put back." } }
            }
        }
    }
}

pub(super) fn preview(visit: &Visit) -> Reply {
    let undo = plan(visit)?;
    let items: Vec<_> = undo.steps.iter().map(|(item, _)| item.id).collect();
    let confirm = if undo.writes_to_a_remote() {
        let each = undo.steps.iter().map(|(item, step)| match step {
            Step::Remote(remote) => format!("{} ({remote})", item.id),
            _ => format!("{} (put back files)", item.id),
        });
        let sentence = format!("Undo {}, with your credentials.", text::list(each, usize::MAX));
        yes::form(visit, visit.path(), &visit.gate.statement(sentence, Claim::Undo { items }), "Undo", &html! {})?
    } else {
        html! {
            p.quiet { "Later work is left alone, and this can itself be undone." }
            form method="post" action=(visit.path()) {
                @for id in items { input type="hidden" name="item" value=(id); }
                button.primary { "Undo" }
            }
        }
    };
    let content = html! {
        h1 { "What undoing would change" }
        @for (item, step) in &undo.steps { section.card { h2 { (with_tildes(&item.deed.summary)) } (changes(step)) } }
        section.card { (confirm) }
    };
    layout::page(visit, "Undo", &content)
}

/// Only what was previewed is undone, though a run may have added to its notice since.
pub(super) fn apply(visit: &Visit) -> Reply {
    let mut undo = plan(visit)?;
    if visit.field("statement").is_some() {
        let is_here = |id: &ItemId| undo.steps.iter().any(|(item, _)| item.id == *id);
        let claim = yes::accept(visit, |claim| matches!(claim, Claim::Undo { items } if items.iter().all(is_here)))?;
        undo.steps.retain(|(item, _)| matches!(&claim, Claim::Undo { items } if items.contains(&item.id)));
    } else {
        undo.steps.retain(|(item, _)| visit.all("item").any(|id| id.parse() == Ok(item.id)));
        if undo.steps.is_empty() || undo.writes_to_a_remote() {
            return Err(Fault::refused("an undo that writes to a remote needs your passkey"));
        }
    }
    let outcomes = undo.apply(&visit.gate)?;
    let went_well = |(_, undone): &(ItemId, Undone)| match undone {
        Undone::Remote { .. } => true,
        Undone::Files { failed, .. } => failed.is_empty(),
        Undone::Failed(_) => false,
    };
    let is_whole = outcomes.iter().all(went_well) && undo.plans().all(|(_, plan)| plan.left_alone.is_empty());
    let content = html! {
        h1 { @if is_whole { "Undone" } @else { "Not everything was undone" } }
        @for (item, step) in &undo.steps {
            section.card {
                h2 { (with_tildes(&item.deed.summary)) }
                (changes(step))
                @for (_, undone) in outcomes.iter().filter(|(id, _)| *id == item.id) { (outcome(undone)) }
            }
        }
        p.more { a href="/" { "Go to the inbox" } }
    };
    layout::page(visit, "Undo", &content)
}

fn outcome(undone: &Undone) -> Markup {
    html! {
        @match undone {
            Undone::Remote { opened } => { @if let Some(url) = opened { p { "It opened " code { (plain(url)) } } } },
            Undone::Files { failed, .. } => {
                @for LeftAlone { name, why } in failed { p.banner.final { (place(&name.to_string_lossy())) " failed: " (plain(why)) } }
            },
            Undone::Failed(why) => p.banner.final { span { (prose(why)) } },
        }
    }
}
