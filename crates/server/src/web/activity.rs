//! What each job did and spent, day by day, and its latest runs.

use std::collections::BTreeMap;

use consent::{Time, dollars};
use gate::time::{self, DAY, HOUR};
use gate::{FullNotice, text};
use ledger::Tally;
use maud::{Markup, html};

use super::layout;
use super::markup::{ago, capitalized, empty, href, linked, plain, with_tildes};
use super::visit::{Reply, Visit};

const DAYS: usize = 14;
const MOST_JOBS: usize = 30;
const LATEST: u64 = 4;

/// The chart's own units. It is stretched to fit.
const BAR: usize = 10;
const HEIGHT: u64 = 100;

#[derive(Default)]
struct JobActivity {
    actions: [u64; DAYS],
    spend: [u64; DAYS],
    /// Newest first.
    latest: Vec<FullNotice>,
}

pub(super) fn page(visit: &Visit) -> Reply {
    let this_hour = time::now() / HOUR * HOUR;
    let midnight = this_hour - time::local(this_hour, "%H").parse().unwrap_or(0) * HOUR;
    let start = midnight - (DAYS as Time - 1) * DAY;
    let mut jobs: BTreeMap<String, JobActivity> = BTreeMap::new();
    for Tally { job, day, actions, spend_micros } in owner::history::tallies(&visit.gate, start)? {
        let (job, day) = (jobs.entry(job).or_default(), (day as usize).min(DAYS - 1));
        job.actions[day] += actions;
        job.spend[day] += spend_micros;
    }
    for name in owner::notices::jobs(&visit.gate)? {
        let mut latest = owner::notices::all(&visit.gate, Some(&name), LATEST)?;
        latest.retain(|full| full.notice.created_at >= start);
        if !latest.is_empty() {
            jobs.entry(name).or_default().latest = latest;
        }
    }
    let mut jobs: Vec<_> = jobs.into_iter().collect();
    jobs.sort_by_key(|(_, job)| std::cmp::Reverse(job.latest.first().map(|full| full.notice.id)));
    let noons: Vec<_> = (0..DAYS as Time).map(|day| start + day * DAY + DAY / 2).collect();
    let days: Vec<_> = noons.iter().map(|&noon| time::local(noon, "%-d %b")).collect();
    let content = html! {
        h1 { "The last " (DAYS) " days" }
        @for (name, job) in jobs.iter().take(MOST_JOBS) {
            section.card aria-label={ "Job " (plain(name)) } {
                div.top {
                    h2 { (plain(name)) }
                    form method="post" action="/stop" { button.small name="job" value=(name) { "Stop this job" } }
                }
                @if job.actions.iter().chain(&job.spend).any(|&value| value > 0) {
                    div.columns {
                        (chart("done", &job.actions, &days, |count| text::count(count, "action")))
                        // Outside a run spend is not seen, which is not the same as none.
                        @if job.spend.iter().any(|&micros| micros > 0) { (chart("spend", &job.spend, &days, dollars)) }
                    }
                    (figures(name, job, &noons))
                } @else { p.quiet { "It has finished nothing that needed a yes, and no spend is on record." } }
                ul.items { @for full in &job.latest { (row(visit, full)) } }
                p.about {
                    span { a href=(href("/notices", [("job", Some(name))])) { "All its runs and notices" } }
                    span { a href=(href("/log", [("job", Some(name))])) { "Its log" } }
                }
            }
        }
        @if jobs.len() > MOST_JOBS { p.quiet { "Only the " (MOST_JOBS) " latest of " (jobs.len()) " jobs are shown." } }
        @if jobs.is_empty() { (empty("Nothing yet", "Each job's runs, actions and spend appear here, day by day.")) }
    };
    layout::page(visit, "Activity", &content)
}

/// The days on which it did or spent something, the latest first.
fn figures(name: &str, JobActivity { actions, spend, .. }: &JobActivity, noons: &[Time]) -> Markup {
    html! {
        details.fold {
            summary { "Day by day" }
            table {
                tr { th { "Day" } th { "Actions" } th { "Spent" } }
                @for day in (0..DAYS).rev().filter(|&day| actions[day] > 0 || spend[day] > 0) {
                    @let log = href("/log", [("job", Some(name)), ("day", Some(time::local(noons[day], "%F").as_str()))]);
                    tr { td { a href=(log) { (time::local(noons[day], "%a %-d %b")) } } td { (actions[day]) } td { @if spend[day] > 0 { (dollars(spend[day])) } @else { "–" } } }
                }
            }
        }
    }
}

fn row(visit: &Visit, full: &FullNotice) -> Markup {
    let FullNotice { notice, items } = full;
    let mut did = owner::notices::totals(&[full]);
    did.extend(items.iter().filter(|item| item.body.effect.is_none()).take(2).map(|item| item.body.summary.clone()));
    let did = match &items[..] {
        [only] if notice.run.is_none() && only.body.counted().is_some() => only.body.summary.clone(),
        _ => did.join(", "),
    };
    html! {
        li { div {
            @if !did.is_empty() { (text::line(&with_tildes(did), 200)) }
            @else if notice.run.is_some() { code { (text::line(&notice.body.title, 100)) } }
            @else { (text::line(&notice.body.title, 200)) }
            p.about {
                span { @if notice.run.is_some() { "run " } (linked(notice.id)) }
                span { (ago(notice.created_at)) }
                @if let Some(ending) = owner::runs::ending(&visit.gate, notice) { span { (capitalized(&ending)) } }
            }
        } }
    }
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
            div.axis { span { (days[0]) } span { "yesterday " (show(values[DAYS - 2])) ", today " (show(values[DAYS - 1])) } }
        }
    }
}
