//! What an owner should know of a grant before signing it.

use consent::{Capability, Dimension, Effect, Grant, Meter, Rule, Severity, Target};
use gate::INTERACTIVE;

/// A way in which a grant reaches less, or more, than its owner is likely to think. Each front end has its own words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    /// It holds only for agents that are started outside any project.
    NoWorkspace,
    /// The hook cannot see a pull request's base or author.
    NeedsLookUp,
    /// It allows any number of something that cannot be taken back.
    Unlimited(Capability),
}

pub fn of(grant: &Grant) -> Vec<Warning> {
    let needs_look_up = |rule: &Rule| {
        let is_narrowed = |dimension| rule.scope.get(&dimension).is_some_and(|patterns| patterns != &["*"]);
        is_narrowed(Dimension::Author) || is_narrowed(Dimension::Base) && rule.capability != Capability::PullCreate
    };
    let is_unlimited = |&capability: &Capability| {
        grant.rules.iter().any(|rule| rule.capability == capability)
            && !grant.limits.iter().any(|limit| limit.meter == Meter::Count(capability))
    };
    let costly =
        [Capability::PaymentSend, Capability::MessageSend, Capability::ReleasePublish, Capability::InfraDestroy];
    let mut warnings = Vec::from_iter(grant.repository.is_none().then_some(Warning::NoWorkspace));
    warnings
        .extend((grant.job == INTERACTIVE && grant.rules.iter().any(needs_look_up)).then_some(Warning::NeedsLookUp));
    warnings.extend(costly.into_iter().filter(is_unlimited).map(Warning::Unlimited));
    warnings
}

/// That of the gravest single action which the rule would allow.
pub fn severity(rule: &Rule) -> Severity {
    let excepted = rule.except.get(&Dimension::Branch).map_or(&[][..], Vec::as_slice);
    let named = rule.scope.get(&Dimension::Branch).into_iter().flatten();
    // A pattern stands for itself, and for the usual shared branches that it takes in.
    let reached = named.flat_map(|pattern| {
        let usual = ["main", "production"].into_iter().filter(|usual| consent::glob::matches(pattern, usual));
        usual.chain([pattern.as_str()]).filter(|branch| !excepted.iter().any(|except| except == branch))
    });
    let of = |branch: &str| {
        Effect::once(rule.capability, Target { branch: Some(branch.into()), ..Target::default() }, "").severity()
    };
    reached.map(of).max().unwrap_or(rule.capability.severity())
}
