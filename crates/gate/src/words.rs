//! What the model is told.

use std::fmt;

use consent::{Capability, Code, Dimension, Effect, Limit, Meter, Never, Rule, Shortfall, Standing, Stop, glob};

use ledger::Door;

use crate::{Denial, redact, text};

const MOST_LISTED: usize = 8;

impl Denial {
    /// The words for a call to a tool.
    pub fn of_call(&self) -> String {
        self.words("This call was not made.")
    }

    /// The words for a request on the wire.
    pub fn of_request(&self) -> String {
        self.words("This request was not sent.")
    }

    fn words(&self, not_done: &str) -> String {
        let lead = match self.code {
            Code::Unavailable => "the owner's gate could not decide, and silence is no.",
            _ => "this is the owner's policy, not a fault and not the target's defence.",
        };
        let next = match (self.question, self.code) {
            (Some(question), _) => &format!("Recorded as {question}. Carry on with work that does not depend on it."),
            (None, Code::Stopped) => "Leave that work as it is, and say where it stands.",
            (None, Code::Never) => "No answer could allow it. Carry on with work that does not depend on it.",
            (None, _) => "Tell the owner to run `sayso doctor`, and carry on with work that does not depend on it.",
        };
        let (code, reason) = (self.code.name(), text::line(&self.reason, 4000));
        format!("sayso [{code}]: {lead} Do not look for a way around it.\n{not_done} {reason}\n{next}")
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.words("Nothing in this command ran."))
    }
}

impl std::error::Error for Denial {}

impl From<&Stop> for Denial {
    fn from(stop: &Stop) -> Self {
        Self::new(Code::Stopped, format!("The owner has stopped {}: {}", stop.covers(), stop.reason))
    }
}

/// To the checkpoint, an application's capability is a `tool.call`. Its customers and models have never heard of that.
fn name(effect: &Effect, door: &Door) -> String {
    let effect = redact::effect(effect);
    if *door == Door::Http { effect.by_tool_name() } else { effect.to_string() }
}

pub(crate) fn never(rule: &Never, effect: &Effect, door: &Door) -> Denial {
    let reason = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let effect = name(effect, door);
    Denial::new(
        Code::Never,
        format!("It needs {effect}, which {} never allows{}.", rule.source, reason.trim_end_matches('.')),
    )
}

fn allowed_instead(effect: &Effect, rules: &[&Rule]) -> String {
    let same_repo = effect.target.repo.as_deref().map(|repo| vec![glob::escape(repo)]);
    let brief = |&rule: &&Rule| {
        let mut rule = rule.clone();
        rule.scope
            .retain(|dimension, patterns| *dimension != Dimension::Repo || Some(&*patterns) != same_repo.as_ref());
        rule.to_string()
    };
    let allowed = rules.iter().map(brief).collect::<Vec<_>>().join(", or ");
    let is_plain = rules.iter().all(|rule| rule.except.is_empty() && !rule.own);
    let allowed = if is_plain { format!("You may {allowed} only.") } else { format!("You may only {allowed}.") };
    match rules.iter().flat_map(|rule| rule.unseen(effect)).next() {
        Some(part @ (Dimension::Base | Dimension::Author)) => format!(
            "{allowed} Its text does not show the pull request's {0}, so the owner must approve it, grant --{0} '*', or \
             start the agent with `sayso run`, which looks that up.",
            part.name()
        ),
        Some(part) => format!("{allowed} Its text does not show the {}; written out, it can be judged.", part.name()),
        None if effect.capability == Capability::Deploy => {
            format!(
                "{allowed} A deployment is named PROJECT/ENVIRONMENT, so the owner grants an environment as '*/NAME'."
            )
        }
        None if effect.target.branch.as_ref().is_some_and(|name| name.starts_with("refs/tags/")) => {
            format!("{allowed} A tag is no branch; the owner grants tags as 'refs/tags/*'.")
        }
        None => allowed,
    }
}

/// What is missing.
pub(crate) fn needs(shortfalls: &[Shortfall], door: &Door) -> String {
    let mut needs: Vec<_> = shortfalls.iter().map(|short| name(&short.effect, door)).collect();
    needs.dedup();
    format!("It needs {}.", text::list(needs, MOST_LISTED))
}

/// What would have been allowed.
pub(crate) fn remedies(shortfalls: &[Shortfall], grants: &[Standing], door: &Door) -> Vec<String> {
    let mut sentences = Vec::new();
    for Shortfall { effect, limit } in shortfalls.iter().take(MOST_LISTED) {
        let rules = grants.iter().flat_map(|standing| &standing.grant.rules);
        let near: Vec<_> = rules.filter(|rule| rule.speaks_of(effect.capability)).collect();
        let sentence = match (limit, effect.capability) {
            (Some((limit @ Limit { meter: Meter::Amount(unit), .. }, _)), _)
                if effect.target.amount.is_none_or(|amount| amount.unit != *unit) =>
            {
                format!("The limit is {limit}, and this call states no amount in {}.", unit.name())
            }
            (Some((limit, left)), _) if *door == Door::Http => {
                format!("The limit is {limit}, with {} left.", limit.meter.show(*left))
            }
            (Some((limit, left)), _) => {
                let more = if *left > 0 { " All of this together needs more." } else { "" };
                format!("The limit on {} is {limit}, with {left} left.{more}", limit.meter.name())
            }
            (None, Capability::Opaque) => {
                "Its text does not show what would run; plainly written commands can be judged.".into()
            }
            (None, Capability::ConsentChange) => "Only the owner may change what agents may do.".into(),
            (None, _) if !near.is_empty() => allowed_instead(effect, &near),
            (None, _) => continue,
        };
        if !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
    }
    sentences
}
