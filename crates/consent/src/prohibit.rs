//! The two kinds of no that outrank every yes.

use serde::{Deserialize, Serialize};

use crate::{Capability, Dimension, Effect, Scope, Target, glob};

/// What no grant or approval reaches. Everything that it names must match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Never {
    /// Empty for every capability.
    pub capabilities: Vec<Capability>,
    pub scope: Scope,
    pub reason: Option<String>,
    /// The file and line that say so.
    pub source: String,
}

impl Never {
    pub fn matches(&self, effect: &Effect) -> bool {
        let names = |capability| self.capabilities.contains(&capability);
        let named =
            names(effect.capability) || (effect.capability == Capability::GitRewrite && names(Capability::GitPush));
        if !named && !self.capabilities.is_empty() {
            return false;
        }
        let target = &effect.target;
        let other_kind_of_secret =
            effect.capability == Capability::SecretRead && (target.path.is_some() || target.name.is_some());
        self.scope.iter().all(|(&dimension, patterns)| match part_of(target, dimension) {
            Some(value) => patterns.iter().any(|pattern| touches(effect.capability, dimension, pattern, value)),
            None => !other_kind_of_secret && (named || effect.capability.dimensions().contains(&dimension)),
        })
    }
}

/// A repository is at a host too.
fn part_of(target: &Target, dimension: Dimension) -> Option<&str> {
    let host_of_repo = || match target.repo.as_deref()?.split_once('/')? {
        ("" | "." | "..", _) => Some("localhost"),
        (host, rest) if rest.contains('/') || host.contains('.') => Some(host),
        _ => Some("github.com"),
    };
    dimension.of(target).or_else(|| host_of_repo().filter(|_| dimension == Dimension::Host))
}

/// Wider than a grant's match: any letter case, a host on any port, and a deletion that takes the protected path with it.
fn touches(capability: Capability, dimension: Dimension, pattern: &str, value: &str) -> bool {
    let (pattern, value) = (&pattern.to_lowercase(), &value.to_lowercase());
    dimension.matches(pattern, value)
        || match dimension {
            Dimension::Host => {
                // Of a request, only the host is known.
                let (pattern, host) = match value.rsplit_once(':') {
                    Some((host, _port)) => (pattern.as_str(), host),
                    None => (pattern.rsplit_once(':').map_or(pattern.as_str(), |(host, _port)| host), value.as_str()),
                };
                dimension.matches(pattern, host.trim_end_matches('.'))
            }
            Dimension::Path if capability == Capability::FsDelete => {
                dimension.matches(value, &glob::plain_prefix(pattern))
            }
            // Either half of `PROJECT/ENVIRONMENT`.
            Dimension::Name if capability == Capability::Deploy => {
                value.split('/').any(|half| glob::matches(pattern, half))
            }
            // Such as `refs/tags/*`, for every tag.
            Dimension::Branch => value.contains('*') && glob::matches(value, &glob::plain_prefix(pattern)),
            _ => false,
        }
}

/// Stored in the ledger and in marker files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    /// `None` stops every job.
    pub job: Option<String>,
    /// A pattern for one thread, host or branch. `None` stops every call.
    pub target: Option<String>,
    pub reason: String,
}

impl Stop {
    /// Completes "stopped …".
    pub fn covers(&self) -> String {
        match (&self.job, &self.target) {
            (None, None) => "all work".into(),
            (Some(job), None) => format!("the job \"{job}\""),
            (None, Some(target)) => format!("work on {target}"),
            (Some(job), Some(target)) => format!("work on {target} in the job \"{job}\""),
        }
    }

    pub fn halts(&self, job: &str, effects: &[Effect]) -> bool {
        self.job.as_deref().is_none_or(|stopped| stopped == job)
            && self.target.as_deref().is_none_or(|pattern| effects.iter().any(|effect| may_land_on(effect, pattern)))
    }
}

fn may_land_on(effect: &Effect, pattern: &str) -> bool {
    let target = &effect.target;
    let named = Dimension::ALL.into_iter().any(|dimension| match part_of(target, dimension) {
        Some(value) => touches(effect.capability, dimension, pattern, value),
        None => {
            matches!(dimension, Dimension::Branch | Dimension::Host)
                && effect.capability.dimensions().contains(&dimension)
        }
    });
    let thread = target.number.is_some_and(|number| {
        let repo = target.repo.as_deref().unwrap_or_default();
        let names = [format!("{repo}#{number}"), format!("#{number}"), number.to_string()];
        names.iter().any(|name| Dimension::Repo.matches(pattern, name))
    });
    named || thread || may_be_thread(effect, pattern)
}

/// `gh pr merge` with no number may be about any thread of its repository.
fn may_be_thread(effect: &Effect, pattern: &str) -> bool {
    let Some((repo, number)) = pattern.rsplit_once('#') else { return false };
    matches!(effect.capability.name().split_once('.'), Some(("issue" | "pull", verb)) if verb != "create")
        && effect.target.repo.as_deref().is_none_or(|known| repo.is_empty() || Dimension::Repo.matches(repo, known))
        && effect.target.number.is_none_or(|known| glob::matches(number, &known.to_string()))
}
