//! The log, and its filters.

use std::collections::BTreeMap;
use std::time::Duration;

use gate::{text, time};
use ledger::{Entry, NoticeId};
use maud::{Markup, html};
use owner::history::{self, LogFilter, LogPage};

use super::layout;
use super::markup::{choices, empty, href, linked, plain, with_tildes};
use super::visit::{PageError, Reply, Visit};

const PAGE: u64 = 50;
const MOST_IDS: usize = 12;
/// A search of a long log stops here, and says how far it got.
const PATIENCE: Duration = Duration::from_millis(50);
const FILTERS: [&str; 4] = ["job", "run", "day", "text"];

pub(super) fn page(visit: &Visit) -> Reply {
    let [job, run, day, text] = FILTERS.map(|name| visit.field(name));
    let before = visit.field("before").and_then(|id| id.parse().ok());
    let filter = LogFilter {
        job,
        run: run.map(str::parse::<NoticeId>).transpose().map_err(PageError::invalid)?,
        day,
        text,
        before,
    };
    let LogPage { entries, rest } = history::search(&visit.gate, &filter, PAGE, PATIENCE)?;
    let mut runs = BTreeMap::new();
    for key in entries.iter().filter_map(|entry| entry.run.as_ref()) {
        runs.insert(key, owner::runs::id_of(&visit.gate, key)?);
    }
    let jobs = owner::notices::jobs(&visit.gate)?;
    let jobs = jobs.iter().chain(entries.iter().filter_map(|entry| entry.job.as_ref()));
    let is_filtered = [job, run, day, text].iter().any(Option::is_some);
    let content = html! {
        div.heading { h1 { "Every decision" } @if is_filtered { a href="/log" { "Clear the filters" } } }
        form.filters action="/log" role="search" {
            (choices("job", "All jobs", job, jobs.map(String::as_str)))
            input name="run" value=[run] aria-label="Run" placeholder="Run, as n-4" pattern="[nN]-[0-9]+" autocapitalize="none";
            input type="date" name="day" value=[day] aria-label="Day";
            input type="search" name="text" value=[text] aria-label="Text" placeholder="Text";
            button { "Filter" }
        }
        @if !entries.is_empty() {
            ol.card.log { @for entry in &entries { (line(entry, entry.run.as_ref().and_then(|key| runs[key]))) } }
        } @else if rest.is_some() {
            (empty("No match so far", "The log is long, and the search has not reached its start."))
        } @else if is_filtered || before.is_some() {
            (empty("No match", "The search reached the start of the log."))
        } @else {
            (empty("Nothing yet", "Each verdict, and each yes and no of yours, appears here."))
        }
        @if let Some((id, reached)) = rest {
            @let link = href(&format!("/log?before={id}"), FILTERS.map(|name| (name, visit.field(name))));
            p.more {
                @if entries.len() as u64 == PAGE { a href=(link) { "Earlier" } } @else {
                    "Searched back to " (time::moment(reached)) ". " a href=(link) { "Search further" }
                }
            }
        }
    };
    layout::page(visit, "Log", &content)
}

fn line(Entry { at, job, event, .. }: &Entry, run: Option<NoticeId>) -> Markup {
    let class = match event.event.as_str() {
        "proceed" | "approve" | "grant" | "resume" => "easy",
        "hold" => "hard",
        "refuse" | "deny" | "stop" | "revoke" => "final",
        _ => "",
    };
    html! {
        li {
            span.tag.(class) { (plain(&event.event)) }
            div {
                @if !event.text.is_empty() { code { (text::line(&with_tildes(&event.text), 400)) } }
                @if let Some(reason) = history::reason(event) { p.quiet { (text::line(&with_tildes(reason), 400)) } }
                p.about {
                    span { time title=(time::moment(*at)) { (time::local(*at, "%-d %b %H:%M")) } }
                    @if let Some(job) = job { span { a href=(href("/log", [("job", Some(job))])) { (plain(job)) } } }
                    @if let Some(run) = run.filter(|run| !event.ids.contains(&run.to_string())) { span { "run " (linked(run)) } }
                    @for id in event.ids.iter().take(MOST_IDS) { span { (linked(id)) } }
                    @if event.ids.len() > MOST_IDS { span { (event.ids.len() - MOST_IDS) " more" } }
                }
            }
        }
    }
}
