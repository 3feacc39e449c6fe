//! How hard an action is to reverse, and so how much is asked before the passkey is.

use std::collections::BTreeSet;

use consent::{Capability, Grant, Severity};
use ledger::Question;
use maud::{Markup, html};

use super::visit::{PageError, Visit};

pub(super) fn tag(severity: Severity) -> Markup {
    match severity {
        Severity::Easy => html! { span.tag.easy { "Usually reversible" } },
        Severity::Hard => html! { span.tag.hard { "Hard to reverse" } },
        Severity::Final => html! { span.tag.final { "May be irreversible" } },
    }
}

/// The same for one action, for many, and for a grant of them.
pub(super) struct Ceremony {
    pub(super) severity: Severity,
    /// Those that may be irreversible. Each must be typed.
    typed: BTreeSet<Capability>,
}

impl Ceremony {
    fn new(weighed: Vec<(Severity, Capability)>) -> Self {
        let typed =
            weighed.iter().filter(|(severity, _)| *severity == Severity::Final).map(|(_, name)| *name).collect();
        Self { severity: weighed.iter().map(|(severity, _)| *severity).max().unwrap_or(Severity::Easy), typed }
    }

    pub(super) fn of<'a>(questions: impl IntoIterator<Item = &'a Question>) -> Self {
        let mut weighed = Vec::new();
        for Question { body, .. } in questions {
            weighed.extend(body.effects.is_empty().then_some((Severity::Final, Capability::Opaque)));
            weighed.extend(body.effects.iter().map(|effect| (effect.severity(), effect.capability)));
        }
        Self::new(weighed)
    }

    pub(super) fn of_grant(grant: &Grant) -> Self {
        Self::new(grant.rules.iter().map(|rule| (owner::warnings::severity(rule), rule.capability)).collect())
    }

    pub(super) fn fields(&self) -> Markup {
        html! {
            @if self.severity >= Severity::Hard {
                label.tick { input type="checkbox" name="read" required; "I have read exactly what this allows" }
            }
            @for capability in &self.typed {
                label.field {
                    span { "To confirm, type " code { (capability) } }
                    input name="typed" required pattern=(capability.name().replace('.', "\\.")) autocomplete="off"
                        autocapitalize="none" spellcheck="false";
                }
            }
        }
    }

    pub(super) fn check(&self, visit: &Visit) -> Result<(), PageError> {
        let is_kept = (self.severity < Severity::Hard || visit.field("read").is_some())
            && self.typed.iter().all(|capability| visit.all("typed").any(|typed| typed == capability.name()));
        let why = "this is not easy to reverse, so it needs the confirmation above the button";
        if is_kept { Ok(()) } else { Err(PageError::refused(why)) }
    }
}
