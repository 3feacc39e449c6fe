//! How hard an action is to reverse, and so how much is asked before the passkey is.

use consent::{Capability, Effect, Severity};
use maud::{Markup, html};

use super::visit::Visit;

pub(super) fn tag(severity: Severity) -> Markup {
    match severity {
        Severity::Easy => html! { span.tag.easy { "Usually reversible" } },
        Severity::Hard => html! { span.tag.hard { "Hard to reverse" } },
        Severity::Final => html! { span.tag.final { "May be irreversible" } },
    }
}

/// Set by an action's gravest effect.
pub(super) struct Ceremony {
    pub(super) severity: Severity,
    gravest: Capability,
}

impl Ceremony {
    pub(super) fn of(effects: &[Effect]) -> Self {
        let (severity, gravest) = owner::questions::gravest(effects);
        Self { severity, gravest }
    }

    pub(super) fn fields(&self) -> Markup {
        let name = self.gravest.name();
        html! {
            @if self.severity >= Severity::Hard {
                label.tick { input type="checkbox" name="read" required; "I have read exactly what it will do" }
            }
            @if self.severity == Severity::Final {
                label.field {
                    span { "To confirm, type " code { (name) } }
                    input name="typed" required pattern=(name.replace('.', "\\.")) autocomplete="off"
                        autocapitalize="none" spellcheck="false";
                }
            }
        }
    }

    pub(super) fn is_kept(&self, visit: &Visit) -> bool {
        (self.severity < Severity::Hard || visit.field("read").is_some())
            && (self.severity < Severity::Final || visit.field("typed") == Some(self.gravest.name()))
    }
}
