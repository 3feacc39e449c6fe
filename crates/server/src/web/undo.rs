//! Previewing an undo, and carrying it out. Putting back a snapshot needs a login; anything else needs the passkey.

use std::path::Path;

use axum::http::StatusCode;
use gate::{Claim, text};
use ledger::{Item, ItemId, NoticeId};
use maud::{Markup, html};
use serde::Deserialize;
use undo::{Saved, Store};

use super::layout::{self, place, plain, prose, with_tildes};
use super::visit::{Fault, Reply, Visit};
use super::{cli, notices, yes};

const MOST_FILES: usize = 200;

/// What `sayso undo --json` prints.
#[derive(Deserialize)]
struct Report {
    applied: bool,
    items: Vec<Plan>,
    failed: Vec<Left>,
}

#[derive(Deserialize)]
struct Plan {
    id: ItemId,
    #[serde(default)]
    files: Vec<Change>,
    #[serde(default)]
    refs: Vec<Ref>,
    #[serde(default)]
    left_alone: Vec<Left>,
    remote: Option<String>,
}

#[derive(Deserialize)]
struct Change {
    change: String,
    path: String,
}

/// A branch or a tag, or a stash by its message.
#[derive(Deserialize)]
struct Ref {
    #[serde(alias = "message")]
    name: String,
}

#[derive(Deserialize)]
struct Left {
    name: String,
    why: String,
}

fn run(id: impl ToString, flag: &str) -> Result<Report, String> {
    cli::ask(Path::new("/"), &["undo".into(), id.to_string(), "--json".into(), flag.into()])
}

/// Those that the path names and that have a way back, the latest first.
fn undoable(visit: &Visit) -> Result<Vec<Item>, Fault> {
    let mut items = match visit.id::<NoticeId>() {
        Ok(notice) => notices::find(visit, notice)?.items,
        Err(_) => {
            let id = visit.id()?;
            visit.gate.read(|book| Ok(book.item(id)?))?.into_iter().collect()
        }
    };
    let store = Store::new(visit.gate.home());
    items.retain(|item| notices::way_back(item, &store).is_ok());
    items.reverse();
    match items.is_empty() {
        true => Err(Fault(StatusCode::CONFLICT, "nothing there can be undone".into())),
        false => Ok(items),
    }
}

fn is_local(item: &Item) -> bool {
    item.deed.inverse.as_ref().and_then(Saved::of).is_some()
}

fn steps(Plan { files, refs, left_alone, remote, .. }: &Plan) -> Markup {
    html! {
        ul.steps {
            @if let Some(remote) = remote { li { span.tag.hard { "remote" } span { (plain(remote)) } } }
            @for Change { change, path } in files.iter().take(MOST_FILES) { li { span.tag.easy { (change) } code { (place(path)) } } }
            @if files.len() > MOST_FILES { li.quiet { "and " (files.len() - MOST_FILES) " more" } }
            @for Ref { name } in refs { li { span.tag.easy { "restore" } code { (plain(name)) } } }
            @for Left { name, why } in left_alone.iter().take(MOST_FILES) {
                li { span.tag { "leave" } span { code { (place(name)) } " " (plain(why)) } }
            }
            @if remote.is_none() && files.is_empty() && refs.is_empty() { li.quiet { "There is nothing to put back." } }
        }
    }
}

pub(super) fn preview(visit: &Visit) -> Reply {
    let items = undoable(visit)?;
    let report = run(visit.id::<String>()?, "--dry-run").map_err(|why| Fault(StatusCode::CONFLICT, why))?;
    let plan_of = |id| report.items.iter().find(|plan| plan.id == id);
    let planned: Vec<_> = items.iter().filter_map(|item| Some((item, plan_of(item.id)?))).collect();
    let confirm = if planned.iter().all(|(item, _)| is_local(item)) {
        html! {
            p.quiet { "Later work is left alone, and this can itself be undone." }
            form method="post" action=(visit.path()) {
                @for (item, _) in &planned { input type="hidden" name="item" value=(item.id); }
                button.primary { "Undo" }
            }
        }
    } else {
        let each = planned
            .iter()
            .map(|(item, plan)| format!("{} ({})", item.id, plan.remote.as_deref().unwrap_or("put back files")));
        let sentence = format!("Undo {}, with your credentials.", text::list(each, usize::MAX));
        let claim = Claim::Undo { items: planned.iter().map(|(item, _)| item.id).collect() };
        yes::form(visit, visit.path(), &visit.gate.statement(sentence, claim), "Undo", &html! {})?
    };
    let content = html! {
        h1 { "What undoing would change" }
        @for (item, plan) in &planned { section.card { h2 { (with_tildes(&item.deed.summary)) } (steps(plan)) } }
        section.card { (confirm) }
    };
    layout::page(visit, "Undo", &content)
}

/// Only what was previewed is undone, though a run may have added to its notice since.
pub(super) fn apply(visit: &Visit) -> Reply {
    let mut items = undoable(visit)?;
    if visit.field("statement").is_some() {
        let is_here = |id: &ItemId| items.iter().any(|item| item.id == *id);
        let claim = yes::accept(visit, |claim| matches!(claim, Claim::Undo { items } if items.iter().all(is_here)))?;
        items.retain(|item| matches!(&claim, Claim::Undo { items } if items.contains(&item.id)));
    } else {
        items.retain(|item| visit.all("item").any(|id| id.parse() == Ok(item.id)));
        if items.is_empty() || !items.iter().all(is_local) {
            return Err(Fault::refused("an undo that writes to a remote needs your passkey"));
        }
    }
    let reports: Vec<_> = items.iter().map(|item| (item, run(item.id, "--yes"))).collect();
    let is_whole = reports.iter().all(|(_, report)| {
        report.as_ref().is_ok_and(|report| {
            report.applied && report.failed.is_empty() && report.items.iter().all(|plan| plan.left_alone.is_empty())
        })
    });
    let content = html! {
        h1 { @if is_whole { "Undone" } @else { "Not everything was undone" } }
        @for (item, report) in &reports {
            section.card {
                h2 { (with_tildes(&item.deed.summary)) }
                @match report {
                    Ok(Report { items, failed, .. }) => {
                        @for plan in items { (steps(plan)) }
                        @for Left { name, why } in failed { p.banner.final { (place(name)) " failed: " (plain(why)) } }
                    },
                    Err(why) => p.banner.final { span { (prose(why)) } },
                }
            }
        }
        p.more { a href="/" { "Go to the inbox" } }
    };
    layout::page(visit, "Undo", &content)
}
