//! How hard an action is to reverse, and so how much is asked before the passkey is.

use consent::{Capability, Effect};
use maud::{Markup, html};

use super::visit::Visit;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    Easy,
    Hard,
    Final,
}

impl Weight {
    /// Whatever is not known to have a way back has none.
    pub(super) fn of(capability: Capability) -> Self {
        use Capability::*;
        match capability {
            FsWrite | GitPush | IssueCreate | IssueEdit | IssueComment | IssueClose | PullCreate | PullEdit
            | PullComment | PullReview | PullClose | ChecksRerun => Self::Easy,
            FsDelete | GitRewrite | PullMerge | ChecksBypass | WorkflowRun | Deploy | DbWrite | DbMigrate
            | FlagChange | ScheduleChange | SystemChange => Self::Hard,
            _ => Self::Final,
        }
    }

    pub(super) fn class(self) -> &'static str {
        match self {
            Self::Easy => "easy",
            Self::Hard => "hard",
            Self::Final => "final",
        }
    }

    pub(super) fn words(self) -> &'static str {
        match self {
            Self::Easy => "Usually reversible",
            Self::Hard => "Hard to reverse",
            Self::Final => "May be irreversible",
        }
    }
}

/// Set by an action's gravest effect.
pub(super) struct Ceremony {
    pub(super) weight: Weight,
    gravest: Capability,
}

impl Ceremony {
    pub(super) fn of(effects: &[Effect]) -> Self {
        let weigh = |Effect { capability, target, .. }: &Effect| {
            // Others fetch these at once, and pipelines deploy them.
            let is_shared = |branch: &str| matches!(branch, "main" | "master") || branch.starts_with("refs/");
            let is_published = *capability == Capability::GitPush && target.branch.as_deref().is_none_or(is_shared);
            (if is_published { Weight::Hard } else { Weight::of(*capability) }, *capability)
        };
        let (weight, gravest) = effects.iter().map(weigh).max().unwrap_or((Weight::Final, Capability::Opaque));
        Self { weight, gravest }
    }

    pub(super) fn fields(&self) -> Markup {
        let name = self.gravest.name();
        html! {
            @if self.weight >= Weight::Hard {
                label.tick { input type="checkbox" name="read" required; "I have read exactly what it will do" }
            }
            @if self.weight == Weight::Final {
                label.field {
                    span { "To confirm, type " code { (name) } }
                    input name="typed" required pattern=(name.replace('.', "\\.")) autocomplete="off"
                        autocapitalize="none" spellcheck="false";
                }
            }
        }
    }

    pub(super) fn is_kept(&self, visit: &Visit) -> bool {
        (self.weight < Weight::Hard || visit.field("read").is_some())
            && (self.weight < Weight::Final || visit.field("typed") == Some(self.gravest.name()))
    }
}
