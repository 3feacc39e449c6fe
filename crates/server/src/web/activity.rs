//! Looking back: a chart of actions and spend for each job, and the log.

use std::collections::BTreeMap;

use consent::{Time, dollars};
use gate::text;
use gate::time::{self, DAY, HOUR};
use ledger::{Entry, Tally};
use maud::{Markup, html};

use super::layout::{self, empty, plain, with_tildes};
use super::visit::{Reply, Visit};

const DAYS: usize = 14;
const MOST_JOBS: usize = 30;
const LOG_PAGE: u64 = 50;

/// The chart's own units. It is stretched to fit.
const BAR: usize = 10;
const HEIGHT: u64 = 100;

#[derive(Default)]
struct Series {
    actions: [u64; DAYS],
    spend: [u64; DAYS],
}

pub(super) fn charts(visit: &Visit) -> Reply {
    let this_hour = time::now() / HOUR * HOUR;
    let midnight = this_hour - time::local(this_hour, "%H").parse().unwrap_or(0) * HOUR;
    let start = midnight - (DAYS as Time - 1) * DAY;
    let mut jobs: BTreeMap<String, Series> = BTreeMap::new();
    for Tally { job, day, actions, spend_micros } in owner::history::tallies(&visit.gate, start)? {
        let (series, day) = (jobs.entry(job).or_default(), (day as usize).min(DAYS - 1));
        series.actions[day] += actions;
        series.spend[day] += spend_micros;
    }
    let mut jobs: Vec<_> = jobs.into_iter().collect();
    jobs.sort_by_key(|(_, series)| std::cmp::Reverse(series.actions.iter().sum::<u64>()));
    let days: Vec<_> = (0..DAYS as Time).map(|day| time::local(start + day * DAY + DAY / 2, "%-d %b")).collect();
    let content = html! {
        h1 { "The last " (DAYS) " days" }
        @for (job, Series { actions, spend }) in jobs.iter().take(MOST_JOBS) {
            section.card {
                div.top {
                    h2 { (plain(job)) }
                    form method="post" action="/stop" { button.small name="job" value=(job) { "Stop this job" } }
                }
                div.columns {
                    (chart("deeds", actions, &days, |count| text::count(count, "action")))
                    (chart("spend", spend, &days, dollars))
                }
            }
        }
        @if jobs.len() > MOST_JOBS { p.quiet { "Only the " (MOST_JOBS) " busiest jobs are shown." } }
        @if jobs.is_empty() { (empty("Nothing yet", "Each job's actions and spend appear here, day by day.")) }
    };
    layout::page(visit, "Activity", &content)
}

fn chart(class: &str, values: &[u64; DAYS], days: &[String], show: fn(u64) -> String) -> Markup {
    let peak = values.iter().copied().max().unwrap_or(0);
    let labels: Vec<_> = days.iter().zip(values).map(|(day, &value)| format!("{day}: {}", show(value))).collect();
    html! {
        figure.chart.(class) {
            figcaption {
                strong { (show(values.iter().sum())) }
                span { @if peak > 0 { "busiest day: " (show(peak)) } }
            }
            svg viewBox={ "0 0 " (DAYS * BAR) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label=(labels.join(", ")) {
                @for (day, (&value, label)) in values.iter().zip(&labels).enumerate() {
                    @let height = (value.saturating_mul(HEIGHT) / peak.max(1)).max(2);
                    rect.none[value == 0] x=(day * BAR + 1) y=(HEIGHT - height) width=(BAR - 2) height=(height) { title { (label) } }
                }
            }
            div.axis { span { (days[0]) } span { "today" } }
        }
    }
}

pub(super) fn log(visit: &Visit) -> Reply {
    let before = visit.field("before").and_then(|id| id.parse().ok()).unwrap_or(i64::MAX);
    let entries = owner::history::log_before(&visit.gate, before, LOG_PAGE)?;
    let content = html! {
        h1 { "Every decision" }
        @if entries.is_empty() { (empty("Nothing yet", "Each verdict, and each yes and no of yours, appears here.")) } @else {
            ol.card.log { @for entry in &entries { (line(entry)) } }
        }
        @if let Some(last) = entries.get(LOG_PAGE as usize - 1) { p.more { a href={ "/log?before=" (last.id) } { "Earlier" } } }
    };
    layout::page(visit, "Log", &content)
}

fn line(Entry { at, job, event, .. }: &Entry) -> Markup {
    let class = match event.event.as_str() {
        "proceed" | "approve" | "grant" | "resume" => "easy",
        "hold" => "hard",
        "refuse" | "deny" | "stop" | "revoke" => "final",
        _ => "",
    };
    let page = |id: &str| {
        let question = id.parse::<ledger::QuestionId>().ok().map(|id| format!("/questions/{id}"));
        question.or_else(|| id.parse::<ledger::NoticeId>().ok().map(|id| format!("/notices/{id}")))
    };
    html! {
        li {
            span.tag.(class) { (plain(&event.event)) }
            div {
                @if !event.text.is_empty() { code { (text::line(&with_tildes(&event.text), 400)) } }
                p.about {
                    span { time title=(time::moment(*at)) { (time::local(*at, "%-d %b %H:%M")) } }
                    @if let Some(job) = job { span { (plain(job)) } }
                    @for id in event.ids.iter().take(6) {
                        span { @if let Some(page) = page(id) { a href=(page) { (id) } } @else { (plain(id)) } }
                    }
                }
            }
        }
    }
}
