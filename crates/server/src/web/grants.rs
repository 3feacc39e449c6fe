//! The grants in force, what is left of their limits, and when they end.

use consent::{Limit, Period};
use gate::{GrantState, ListedGrant, time};
use maud::{Markup, html};

use super::layout;
use super::markup::{empty, linked, place, plain, prose, with_tildes};
use super::receipt::{Receipt, ReceiptLine};
use super::visit::{Reply, Visit};

pub(super) fn page(visit: &Visit) -> Reply {
    let grants = visit.gate.current_grants()?;
    let content = html! {
        div.heading { h1 { "Grants" } a.button.primary href="/grants/new" { "New grant" } }
        @for listed in grants.iter().rev() { (card(listed)) }
        @if grants.is_empty() { (empty("Nothing is granted", "Whatever cannot be taken back is held, and you are asked.")) }
    };
    layout::page(visit, "Grants", &content)
}

/// Also one that has ended, with the way to make it again.
pub(super) fn one(visit: &Visit) -> Reply {
    let listed = visit.gate.grant(visit.id()?)?;
    let content = html! {
        h1 { "The grant " (listed.id) }
        (card(&listed))
        @if matches!(listed.state, GrantState::Revoked | GrantState::Expired) {
            h2 { "Grant it again" }
            @match owner::grants::renewal(listed.clone()) {
                Ok(grant) => (super::grant_form::to_sign(visit, grant)?),
                Err(why) => p.quiet { (prose(&why.to_string())) },
            }
        }
    };
    layout::page(visit, &listed.id.to_string(), &content)
}

fn card(ListedGrant { id, state, grant, used, .. }: &ListedGrant) -> Markup {
    let (left, has_ended) = (grant.expires - time::now(), matches!(state, GrantState::Revoked | GrantState::Expired));
    html! {
        article.card id=(id) aria-label={ "Grant " (id) } {
            div.top {
                p.about {
                    strong { (plain(&grant.job)) } span { (linked(id)) }
                    @if let Some(repository) = &grant.repository { span { (place(repository)) } }
                }
                @match state {
                    GrantState::Active => span.tag.hard[left < time::HOUR] { "Ends in " (time::span(left)) },
                    GrantState::Expired => span.tag { "Expired" },
                    GrantState::Revoked => span.tag.final { "Revoked" },
                    GrantState::Ignored(_) => {},
                }
            }
            @if let GrantState::Ignored(cause) = state { p.banner.final { "It is ignored, because " (plain(cause)) "." } }
            ul.clauses {
                @for clause in grant.clauses() { li { "May " (with_tildes(clause)) } }
                @if let Some(command) = &grant.command { li { "Only when it runs " code { (plain(command.join(" "))) } } }
                @if let Some(reviewer) = &grant.review { li { "Reviewed by " code { (plain(reviewer)) } } }
            }
            @for (limit, &used) in grant.limits.iter().zip(used).filter(|(limit, _)| limit.per != Period::Run && !has_ended) {
                (gauge(limit, used))
            }
            @if *state == GrantState::Active { p.quiet { "Until " (time::moment(grant.expires)) } }
            @if !has_ended {
                div.actions { form method="post" action={ "/grants/" (id) "/revoke" } data-in-place { button { "Revoke" } } }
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
    let ListedGrant { id, grant, state, .. } = owner::grants::revoke(&visit.gate, visit.id()?)?;
    let how = if state == GrantState::Expired { "had already expired" } else { "is revoked" };
    let line = ReceiptLine {
        settles: Some(id.to_string()),
        ..ReceiptLine::new(format!("{id} {how}: {}.", owner::grants::summary(&grant)))
    };
    let line = line.linked("Grant it again…", format!("/grants/{id}"));
    let line = if state == GrantState::Expired { line.amiss() } else { line };
    layout::back_to(visit, "/grants", &Receipt::of_each("revoked", "Revoked.", vec![line]))
}
