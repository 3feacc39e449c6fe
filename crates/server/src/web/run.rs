//! The page of one run, or of any other notice: what it did, changed, asked and spent.

use consent::dollars;
use gate::{FullNotice, text, time};
use ledger::{ItemId, Notice};
use maud::{Markup, html};

use super::changes::{self, Detail, FileChange};
use super::markup::{href, linked, place, plain};
use super::visit::{PageError, Reply, Visit};
use super::{layout, notices, questions};

const MOST_FILES: usize = 300;
const MOST_FILE_BYTES: usize = 40_000;
const MOST_BYTES: usize = 600_000;

/// An action's id leads to its whole notice.
fn full(visit: &Visit) -> Result<FullNotice, PageError> {
    let id = match visit.id::<ItemId>() {
        Ok(item) => owner::notices::of_item(&visit.gate, item)?.notice.id,
        Err(_) => visit.id()?,
    };
    Ok(owner::notices::find(&visit.gate, id)?)
}

pub(super) fn page(visit: &Visit) -> Reply {
    let (gate, full) = (&visit.gate, full(visit)?);
    let FullNotice { notice: notice @ Notice { id, run, .. }, items } = &full;
    let (did, changed): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.body.effect.is_some());
    let asked = run.as_ref().map(|key| owner::runs::questions(gate, key)).transpose()?.unwrap_or_default();
    let is_running = owner::runs::is_running(gate, notice);
    let content = html! { div #run.stack data-live[is_running] {
        h1 { @if run.is_some() { "The run " (id) } @else { "What was done" } }
        article.card {
            (notices::summary(visit, &full, usize::MAX))
            @if run.is_some() { (facts(notice)) }
            div.actions {
                @if is_running { form method="post" action={ "/notices/" (id) "/stop" } { button.stop { "Stop this run" } } }
                @if notices::undoable(gate, items) > 1 { a.button href={ "/undo/" (id) } { "Undo all…" } }
                @if run.is_some() { a.button href=(href("/log", [("run", Some(id))])) { "Its log" } }
            }
        }
        @if run.is_some() || !did.is_empty() {
            section.card {
                h2 { "What it did" }
                @if did.is_empty() { p.quiet { "Nothing that needed a yes." } } @else {
                    ul.items { @for item in did { (notices::row(gate, item)) } }
                }
            }
        }
        @if run.is_some() {
            section.card {
                h2 { "What it asked" }
                @if asked.is_empty() { p.quiet { "Nothing." } } @else {
                    ul.lines { @for asked in &asked { (questions::line(&asked.question).item()) } }
                }
            }
        }
        @if run.is_some() || items.iter().any(owner::undo::has_snapshot) || !changed.is_empty() {
            section.card {
                h2 { "What it changed" }
                @if !changed.is_empty() { ul.items { @for item in changed { (notices::row(gate, item)) } } }
                @if notice.closed_at.is_none() { p.quiet { "Its changes to files are known when it ends." } }
                // Comparing many files can take seconds, so the rest of the page does not wait for it.
                @else if items.iter().any(owner::undo::has_snapshot) { p { a href={ "/notices/" (id) "/diff" } data-load="diff" { "See the diff" } } }
                @else if items.iter().all(|item| item.body.effect.is_some()) { p.quiet { "No change to files is on record." } }
            }
        }
    } };
    layout::page(visit, &id.to_string(), &content)
}

fn facts(Notice { body, created_at, closed_at, .. }: &Notice) -> Markup {
    html! {
        dl.facts {
            div { dt { "Started" } dd { (time::local(*created_at, "%a %-d %b %H:%M")) } }
            // When a supervisor dies, its notice is closed only when someone next looks.
            @if let Some(end) = closed_at.filter(|_| body.exit_status.is_some()) { div { dt { "Took" } dd { (time::span(end - created_at)) } } }
            div { dt { "Spent by API key" } dd { (dollars(body.spend_micros.unwrap_or(0))) } }
            @if !body.credentials.is_empty() { div { dt { "Credentials" } dd { (plain(text::list(&body.credentials, 8))) } } }
        }
    }
}

pub(super) fn diff(visit: &Visit) -> Reply {
    let full = full(visit)?;
    let (id, patches) = (full.notice.id, owner::undo::patches(&visit.gate, &full, &[])?);
    let changed: Vec<_> = patches.iter().flat_map(|patch| &patch.files).collect();
    let workspace = full.notice.body.origin.repository.as_deref().map(|path| path.trim_end_matches("/.git"));
    let (mut files, mut room) = (Vec::new(), MOST_BYTES);
    for file in changed.iter().take(MOST_FILES) {
        let hunks = || file.text.lines().skip_while(|line| !line.starts_with("@@"));
        let [added, removed] = ['+', '-'].map(|sign| hunks().filter(|line| line.starts_with(sign)).count());
        let patch = &file.text[..file.text.floor_char_boundary(MOST_FILE_BYTES.min(room))];
        room -= patch.len();
        let path = workspace.and_then(|workspace| file.path.strip_prefix(workspace).ok()).unwrap_or(&file.path);
        let note = if file.may_be_yours { "may be yours" } else { "" }.into();
        files.push(FileChange {
            name: place(path),
            note,
            added,
            removed,
            patch,
            is_cut: patch.len() < file.text.len(),
        });
    }
    let content = html! {
        h1 { "What " (linked(id)) " changed" }
        div.card { div #diff.stack {
            @if patches.iter().any(|patch| patch.is_open) {
                p.quiet { "Its end was never reported, so this compares with the files as they are now." }
            }
            @if changed.len() > MOST_FILES {
                p.banner.hard { span { "These are " (MOST_FILES) " of " (changed.len()) " files. " code { "sayso diff " (id) } " has all." } }
            }
            @if files.is_empty() { p.quiet { "It changed no files." } } @else { (changes::files(&files, Detail::Patches)) }
        } }
    };
    layout::page(visit, &id.to_string(), &content)
}
