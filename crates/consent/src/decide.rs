//! The decision: stop, then never, then grants, then limits.

use serde::{Deserialize, Serialize};

use crate::assign::{Need, assign};
use crate::grant::Unknown;
use crate::{Capability, Charge, Effect, Grant, Never, Route, Shortfall, Standing, Stop, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Proceed,
    Hold,
    Refuse,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Proceed => "proceed",
            Self::Hold => "hold",
            Self::Refuse => "refuse",
        }
    }
}

/// Why an action did not proceed. Programs rely on these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    NeedsConsent,
    OverLimit,
    Never,
    Stopped,
    Unavailable,
}

impl Code {
    pub fn name(self) -> &'static str {
        match self {
            Self::NeedsConsent => "needs_consent",
            Self::OverLimit => "over_limit",
            Self::Never => "never",
            Self::Stopped => "stopped",
            Self::Unavailable => "unavailable",
        }
    }

    pub fn verdict(self) -> Verdict {
        match self {
            Self::NeedsConsent | Self::OverLimit => Verdict::Hold,
            Self::Never | Self::Stopped | Self::Unavailable => Verdict::Refuse,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    #[default]
    OutsideRun,
    Confined,
    /// A run that was started without its sandbox.
    Unconfined,
}

/// All that the decision depends on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts<'a> {
    pub effects: &'a [Effect],
    /// The proxy will see what it can of these exactly, and charge it. Here that needs only a grant that could cover it.
    pub defers: bool,
    pub now: Time,
    pub job: &'a str,
    pub repository: Option<&'a str>,
    pub run: Option<&'a str>,
    /// The command that the run supervises.
    pub command: Option<&'a [String]>,
    pub confinement: Confinement,
    pub stops: &'a [Stop],
    pub never: &'a [Never],
    /// Oldest first.
    pub grants: &'a [Standing],
    /// Objects that this job created, as [`crate::Target::object`] names them.
    pub created: &'a [String],
    /// The owner has said yes to this very action.
    pub approved: bool,
    /// What the action would discard has been saved.
    pub snapshotted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Decision {
    Proceed(Vec<Charge>),
    /// Proceed by using up the approval. No grant is charged.
    Approved,
    Hold(Vec<Shortfall>),
    Never(Never, Box<Effect>),
    Stopped(Stop),
}

impl Decision {
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Proceed(_) | Self::Approved => None,
            Self::Hold(short) if short.iter().all(|one| one.limit.is_some()) => Some(Code::OverLimit),
            Self::Hold(_) => Some(Code::NeedsConsent),
            Self::Never(..) => Some(Code::Never),
            Self::Stopped(_) => Some(Code::Stopped),
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.code().map_or(Verdict::Proceed, Code::verdict)
    }
}

pub fn decide(facts: &Facts<'_>) -> Decision {
    if let Some(stop) = facts.stops.iter().find(|stop| stop.halts(facts.job, facts.effects)) {
        return Decision::Stopped(stop.clone());
    }
    for effect in facts.effects {
        if let Some(rule) = facts.never.iter().find(|rule| rule.matches(effect)) {
            return Decision::Never(rule.clone(), Box::new(effect.clone()));
        }
    }
    // An approval left unused would let the action happen a second time, once the grant has run out.
    if facts.approved {
        return Decision::Approved;
    }
    let grants: Vec<_> = facts.grants.iter().filter(|standing| facts.admits(&standing.grant)).collect();
    let unknown = |effect: &Effect| {
        if facts.defers && effect.route() != Route::Local { Unknown::CheckedLater } else { Unknown::NeedsStar }
    };
    let needs = facts.effects.iter().enumerate().filter(|(_, effect)| !facts.is_free(effect));
    let needs: Vec<_> = needs.map(|(index, effect)| Need { index, effect, unknown: unknown(effect) }).collect();
    assign(&needs, &grants, facts.created).map_or_else(Decision::Hold, Decision::Proceed)
}

impl Facts<'_> {
    /// Whether `grant` holds for this job, here and now.
    pub fn admits(&self, grant: &Grant) -> bool {
        grant.job == self.job
            && self.now < grant.expires
            && grant.holds_in(self.repository)
            && grant.run.as_deref().is_none_or(|run| Some(run) == self.run)
            && grant.command.as_deref().is_none_or(|command| Some(command) == self.command)
            && (grant.unconfined || self.confinement != Confinement::Unconfined)
    }

    fn is_free(&self, effect: &Effect) -> bool {
        match effect.capability {
            Capability::GitDiscard => self.snapshotted,
            Capability::Opaque => self.confinement == Confinement::Confined,
            _ => false,
        }
    }
}
