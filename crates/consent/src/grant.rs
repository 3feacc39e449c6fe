//! The owner's yes. These types are signed and stored: add optional fields only, and never rename one.
//!
//! Unknown fields are errors, so that an older release ignores a grant rather than a part that narrows it.

use serde::{Deserialize, Serialize};

use crate::{Amount, Capability, Dimension, Effect, Scope, Time, Unit};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub job: String,
    /// Where it holds: the git directory that a repository's worktrees share, else the workspace folder.
    /// Or [`Grant::EVERYWHERE`].
    pub repository: Option<String>,
    pub rules: Vec<Rule>,
    pub expires: Time,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limit>,
    /// A shell command that is shown each action, and can only narrow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<String>,
    /// The one run that may use it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The one command whose runs may use it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    /// The longest that a run may take, in seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_seconds: Option<u64>,
    /// Paths and variables that a run is handed as they are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expose: Vec<String>,
    /// Whether a run without confinement may use it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfined: bool,
}

impl Grant {
    /// In place of a repository: every workspace on this machine, but no server's callers.
    pub const EVERYWHERE: &str = "every repository";

    pub fn is_everywhere(&self) -> bool {
        self.repository.as_deref() == Some(Self::EVERYWHERE)
    }

    pub fn holds_in(&self, repository: Option<&str>) -> bool {
        self.repository.as_deref() == repository
            || self.is_everywhere() && repository.is_some_and(|path| path.starts_with('/'))
    }
}

/// One capability and where it reaches. A dimension with no pattern reaches nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub capability: Capability,
    pub scope: Scope,
    #[serde(default, skip_serializing_if = "Scope::is_empty")]
    pub except: Scope,
    /// Only objects that this job created.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub own: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    pub meter: Meter,
    pub max: u64,
    pub per: Period,
}

/// What a limit adds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Meter {
    /// Money, in millionths of a US dollar.
    Spend,
    /// What an application's calls move, in the parts of an [`Amount`].
    Amount(Unit),
    /// Things affected.
    #[serde(untagged)]
    Count(Capability),
}

/// Days, weeks and months roll: a calendar day would let a night's run take its limit twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Grant,
    Run,
    Day,
    Week,
    Month,
}

impl Meter {
    pub fn name(&self) -> &str {
        match self {
            Self::Spend => "spend",
            Self::Amount(unit) => unit.name(),
            Self::Count(capability) => capability.name(),
        }
    }

    /// An amount as a person reads it.
    pub fn show(self, amount: u64) -> String {
        match self {
            Self::Spend => dollars(amount),
            Self::Amount(unit) => Amount { parts: amount, unit }.to_string(),
            Self::Count(_) => amount.to_string(),
        }
    }
}

/// Millionths of a dollar as `$23` or `$0.42`, rounded up to the cent.
pub fn dollars(micros: u64) -> String {
    match micros.div_ceil(10_000) {
        cents if cents % 100 == 0 => format!("${}", cents / 100),
        cents => format!("${}.{:02}", cents / 100, cents % 100),
    }
}

impl Period {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Grant => "in all",
            Self::Run => "in one run",
            Self::Day => "in any 24 hours",
            Self::Week => "in any 7 days",
            Self::Month => "in any month",
        }
    }
}

/// What to make of a part of a target that is not known.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unknown {
    NeedsStar,
    /// Another door will learn it before the action takes effect.
    CheckedLater,
}

impl Rule {
    /// Branches to which a push usually deploys or releases.
    pub const RELEASE_BRANCHES: [&str; 11] = crate::effect::RELEASE_BRANCHES;

    /// Rewriting a branch includes pushing it. No other capability implies another.
    pub fn speaks_of(&self, capability: Capability) -> bool {
        self.capability == capability || (self.capability, capability) == (Capability::GitRewrite, Capability::GitPush)
    }

    /// The parts of the target that are unknown, where nothing else keeps this rule from covering `effect`.
    pub fn unseen(&self, effect: &Effect) -> Vec<Dimension> {
        let is_unseen = |&dimension: &Dimension| {
            dimension.of(&effect.target).is_none() && !self.reaches(dimension, None, Unknown::NeedsStar)
        };
        let could_cover = self.covers(effect, &[], Unknown::CheckedLater);
        effect.capability.dimensions().iter().copied().filter(|part| could_cover && is_unseen(part)).collect()
    }

    /// Greater for a rule that reaches less. In each dimension, its widest pattern counts.
    pub(crate) fn narrowness(&self) -> usize {
        let fixed =
            |pattern: &String| pattern.split('*').map(str::len).sum::<usize>() + usize::from(!pattern.contains('*'));
        let scope: usize = self.scope.values().filter_map(|patterns| patterns.iter().map(fixed).min()).sum();
        2 * scope + usize::from(self.own || !self.except.is_empty())
    }

    pub(crate) fn covers(&self, effect: &Effect, created: &[String], unknown: Unknown) -> bool {
        let mut dimensions = effect.capability.dimensions().iter();
        let reaches = |&dimension: &Dimension| self.reaches(dimension, dimension.of(&effect.target), unknown);
        let in_scope = match effect.capability {
            // A credential has a path or a name, and `*` for one says nothing of the other.
            Capability::SecretRead if effect.target.path.is_some() || effect.target.name.is_some() => {
                dimensions.filter(|dimension| dimension.of(&effect.target).is_some()).any(reaches)
            }
            _ => dimensions.all(reaches),
        };
        let is_own = || effect.target.object().map_or(unknown == Unknown::CheckedLater, |name| created.contains(&name));
        effect.capability.is_grantable() && self.speaks_of(effect.capability) && in_scope && (!self.own || is_own())
    }

    fn reaches(&self, dimension: Dimension, value: Option<&str>, unknown: Unknown) -> bool {
        let allowed = self.scope.get(&dimension).map_or(&[][..], Vec::as_slice);
        let excepted = self.except.get(&dimension).map_or(&[][..], Vec::as_slice);
        match (value, unknown) {
            // Its parts are optional, since grants were signed before it had any.
            _ if self.capability == Capability::SystemChange && !self.scope.contains_key(&dimension) => true,
            (Some(value), _) => {
                // A deploy is named `PROJECT/ENVIRONMENT`, and a project's name alone takes in all of its environments.
                let project = value.rsplit_once('/').filter(|_| self.capability == Capability::Deploy);
                let matches = |pattern: &String| {
                    dimension.matches(pattern, value)
                        || project.is_some_and(|(name, _)| dimension.matches(pattern, name))
                };
                allowed.iter().any(matches) && !excepted.iter().any(matches)
            }
            (None, Unknown::NeedsStar) => excepted.is_empty() && allowed.iter().any(|pattern| pattern == "*"),
            (None, Unknown::CheckedLater) => !allowed.is_empty(),
        }
    }
}
