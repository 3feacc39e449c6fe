//! The decision: stop, then never, then grants, then limits.

use serde::{Deserialize, Serialize};

use crate::grant::Unknown;
use crate::{Capability, Effect, Grant, Limit, Meter, Never, Quantity, Stop, Time};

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

/// A verified grant that has not been revoked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub id: i64,
    pub grant: Grant,
    /// What each of the grant's limits has counted in its current period, in their order.
    pub used: Vec<u64>,
}

/// All that the decision depends on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts<'a> {
    pub effects: &'a [Effect],
    /// Effects that another door will see exactly, and charge. Here they need only a grant that could cover them.
    pub deferred: &'a [Effect],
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

/// What one effect takes from one grant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charge {
    /// An index into [`Facts::effects`].
    pub effect: usize,
    pub grant: i64,
    pub meters: Vec<Meter>,
    pub amount: u64,
}

/// An effect that no grant can take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub effect: Effect,
    /// The limit of a covering grant that is in the way, and what remained of it before this action.
    pub limit: Option<(Limit, u64)>,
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
    let halts = |stop: &&Stop| stop.halts(facts.job, facts.effects) || stop.halts(facts.job, facts.deferred);
    if let Some(stop) = facts.stops.iter().find(halts) {
        return Decision::Stopped(stop.clone());
    }
    for effect in facts.effects.iter().chain(facts.deferred) {
        if let Some(rule) = facts.never.iter().find(|rule| rule.matches(effect)) {
            return Decision::Never(rule.clone(), Box::new(effect.clone()));
        }
    }

    let mut tally: Vec<Standing> =
        facts.grants.iter().filter(|standing| facts.admits(&standing.grant)).cloned().collect();
    let (mut charges, mut shortfalls) = (Vec::new(), Vec::new());
    let charged_here = facts.effects.iter().map(|effect| (effect, Unknown::NeedsStar));
    let charged_later = facts.deferred.iter().map(|effect| (effect, Unknown::CheckedLater));
    for (index, (effect, unknown)) in charged_here.chain(charged_later).enumerate() {
        if facts.is_free(effect) {
            continue;
        }
        match take(&mut tally, facts, (index, effect), unknown) {
            Ok(charge) => charges.extend((unknown == Unknown::NeedsStar).then_some(charge)),
            Err(limit) => shortfalls.push(Shortfall { effect: effect.clone(), limit }),
        }
    }
    match (shortfalls.is_empty(), facts.approved) {
        (true, false) => Decision::Proceed(charges),
        // An approval left unused would let the action happen a second time, once the grant has run out.
        (_, true) => Decision::Approved,
        (false, false) => Decision::Hold(shortfalls),
    }
}

impl Facts<'_> {
    /// Whether `grant` holds for this job, here and now.
    pub fn admits(&self, grant: &Grant) -> bool {
        grant.job == self.job
            && self.now < grant.expires
            && grant.repository.as_deref() == self.repository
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

/// Counts `effect` against the oldest covering grant that has room.
fn take(
    tally: &mut [Standing],
    facts: &Facts<'_>,
    (index, effect): (usize, &Effect),
    unknown: Unknown,
) -> Result<Charge, Option<(Limit, u64)>> {
    let amount = match (effect.quantity, unknown) {
        (Quantity::Exactly(count), _) => Some(count),
        (Quantity::Unbounded, Unknown::CheckedLater) => Some(1),
        (Quantity::Unbounded, Unknown::NeedsStar) => None,
    };
    let mut in_the_way = None;
    for Standing { id, grant, used } in tally {
        let covering = grant.rules.iter().filter(|rule| rule.covers(effect, facts.created, unknown));
        let Some(rule) = covering.min_by_key(|rule| rule.capability != effect.capability) else { continue };
        let mut meters = vec![Meter::Count(effect.capability), Meter::Count(rule.capability)];
        // Where pushing has no rule of its own, the sentence puts its limit on force-pushes too.
        if rule.speaks_of(Capability::GitPush) && grant.rules.iter().all(|rule| rule.capability != Capability::GitPush)
        {
            meters.push(Meter::Count(Capability::GitPush));
        }
        meters.sort();
        meters.dedup();
        // A count that is missing is a count that is full.
        used.resize(grant.limits.len(), u64::MAX);
        let applying: Vec<_> =
            grant.limits.iter().enumerate().filter(|(_, limit)| meters.contains(&limit.meter)).collect();
        let fits = |at: usize, limit: &Limit| amount.is_some_and(|amount| amount <= limit.max.saturating_sub(used[at]));
        if let Some(&(at, limit)) = applying.iter().find(|&&(at, limit)| !fits(at, limit)) {
            let before =
                facts.grants.iter().find(|standing| standing.id == *id).and_then(|standing| standing.used.get(at));
            in_the_way.get_or_insert((*limit, before.map_or(0, |&used| limit.max.saturating_sub(used))));
            continue;
        }
        let amount = amount.unwrap_or(1);
        for (at, _) in applying {
            used[at] = used[at].saturating_add(amount);
        }
        return Ok(Charge { effect: index, grant: *id, meters, amount });
    }
    Err(in_the_way)
}
