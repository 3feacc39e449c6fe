//! The grants in force, what is left of their limits, and when they end.

use consent::{Limit, Period};
use gate::{GrantState, Listed, time};
use maud::{Markup, html};

use super::layout::{self, empty, place, plain, with_tildes};
use super::visit::{Reply, Visit, back_to};

pub(super) fn page(visit: &Visit) -> Reply {
    let grants = visit.gate.current_grants()?;
    let content = html! {
        div.heading { h1 { "Grants" } a.button.primary href="/grants/new" { "New grant" } }
        @for listed in grants.iter().rev() { (card(listed)) }
        @if grants.is_empty() { (empty("Nothing is granted", "Whatever cannot be taken back is held, and you are asked.")) }
    };
    layout::page(visit, "Grants", &content)
}

fn card(Listed { id, state, grant, used, .. }: &Listed) -> Markup {
    let left = grant.expires - time::now();
    html! {
        article.card id=(id) aria-label={ "Grant " (id) } {
            div.top {
                p.about {
                    strong { (plain(&grant.job)) } span { (id) }
                    @if let Some(repository) = &grant.repository { span { (place(repository)) } }
                }
                @if *state == GrantState::Active { span.tag.hard[left < time::HOUR] { "Ends in " (time::span(left)) } }
            }
            @if let GrantState::Ignored(cause) = state { p.banner.final { "It is ignored, because " (plain(cause)) "." } }
            ul.clauses {
                @for clause in grant.clauses() { li { "May " (with_tildes(clause)) } }
                @if let Some(command) = &grant.command { li { "Only when it runs " code { (plain(command.join(" "))) } } }
                @if let Some(reviewer) = &grant.review { li { "Reviewed by " code { (plain(reviewer)) } } }
            }
            @for (limit, &used) in grant.limits.iter().zip(used).filter(|(limit, _)| limit.per != Period::Run) {
                (gauge(limit, used))
            }
            div.actions {
                form method="post" action={ "/grants/" (id) "/revoke" } { button { "Revoke" } }
                @if *state == GrantState::Active { span.quiet { "Until " (time::moment(grant.expires)) } }
            }
        }
    }
}

fn gauge(Limit { meter, max, per }: &Limit, used: u64) -> Markup {
    let left = max.saturating_sub(used);
    html! {
        label.gauge {
            span { code { (plain(meter.name())) } " " (per.phrase()) }
            strong { (meter.show(left)) " of " (meter.show(*max)) " left" }
            progress value=(left) max=(max) {}
        }
    }
}

pub(super) fn revoke(visit: &Visit) -> Reply {
    visit.gate.revoke(visit.id()?)?;
    back_to("/grants", "revoked")
}
