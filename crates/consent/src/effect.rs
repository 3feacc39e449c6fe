//! One one-way thing that an action would do.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Capability, Route, Severity, Target, glob};

pub const RELEASE_BRANCHES: [&str; 11] = [
    "production",
    "prod",
    "staging",
    "stable",
    "live",
    "gh-pages",
    "release",
    "release/*",
    "release-*",
    "releases/*",
    "deploy/*",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    pub capability: Capability,
    pub target: Target,
    pub quantity: Quantity,
    /// The part of the action that shows this effect.
    pub text: String,
}

/// How many things an effect touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    Exactly(u64),
    /// A loop of unknown length, which fits no counted limit.
    Unbounded,
}

impl Effect {
    /// One thing of this capability, done to `target`.
    pub fn once(capability: Capability, target: Target, text: impl Into<String>) -> Self {
        Self { capability, target, quantity: Quantity::Exactly(1), text: text.into() }
    }

    /// How many things it adds to a tally. A loop of unknown length adds one.
    pub fn count(&self) -> u64 {
        match self.quantity {
            Quantity::Exactly(count) => count,
            Quantity::Unbounded => 1,
        }
    }

    /// How it leaves a run. That also depends on where its repository is.
    pub fn route(&self) -> Route {
        let repo = self.target.repo.as_deref().unwrap_or_default();
        match self.capability.route() {
            _ if repo.starts_with(['/', '.']) => Route::Local,
            Route::Forge if repo.matches('/').count() > 1 => Route::Request,
            route => route,
        }
    }

    /// Whether every part of its target that a grant could name is known.
    pub fn is_fully_known(&self) -> bool {
        let is_incidental = |part| matches!(part, crate::Dimension::Base | crate::Dimension::Author);
        let parts = self.capability.dimensions();
        !parts.is_empty()
            && parts.iter().all(|&part| is_incidental(part) || part.of(&self.target).is_some())
            && !self.target.repo.as_ref().is_some_and(|repo| repo.starts_with('.'))
    }

    /// Whether it acts on a pull request that has no number here, which tools take to be that of the present branch.
    pub fn depends_on_branch(&self) -> bool {
        use Capability::{PullClose, PullComment, PullEdit, PullMerge, PullReview};
        matches!(self.capability, PullEdit | PullComment | PullReview | PullMerge | PullClose)
            && self.target.number.is_none()
    }

    /// As an application names it: its own tool, and not `tool.call`.
    pub fn by_tool_name(&self) -> String {
        let amount = self.target.amount.map(|amount| format!(" for {amount}")).unwrap_or_default();
        self.target.tool.as_ref().map_or_else(|| self.to_string(), |tool| format!("{tool}{}{amount}", self.quantity))
    }

    /// How hard it is to reverse. Others fetch a tag or a long-lived branch at once, and pipelines deploy them.
    pub fn severity(&self) -> Severity {
        match self.capability {
            Capability::GitPush if self.target.branch.as_deref().is_none_or(is_shared) => Severity::Hard,
            capability => capability.severity(),
        }
    }
}

/// Such as `production`, `release/2.1`, `env/prod` or `v3`, but not `fix/production-crash`.
fn is_shared(branch: &str) -> bool {
    const OTHERS: [&str; 8] = ["main", "master", "trunk", "develop", "dev", "next", "prod-*", "production-*"];
    let branch = branch.to_lowercase();
    let last = branch.rsplit('/').next().unwrap_or_default();
    let is_named = |pattern: &&str| *pattern == last || glob::matches(pattern, &branch);
    let is_version = branch.trim_start_matches('v').split('.').all(|part| part == "x" || part.parse::<u32>().is_ok());
    branch.starts_with("refs/") || is_version || RELEASE_BRANCHES.iter().chain(&OTHERS).any(is_named)
}

/// Such as `git.push to acme/widgets fix/123`.
impl fmt::Display for Effect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let link = self.capability.preposition();
        write!(out, "{}", self.capability)?;
        match self.target.to_string() {
            known if !known.is_empty() && self.capability == Capability::Opaque => write!(out, " ({known})")?,
            known if !known.is_empty() => write!(out, " {link} {known}")?,
            _ if !self.capability.dimensions().is_empty() => write!(out, " {link} an unknown target")?,
            _ => {}
        }
        self.quantity.fmt(out)
    }
}

/// Follows the name of what is done. Once goes without saying.
impl fmt::Display for Quantity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(1) => Ok(()),
            Self::Exactly(count) => write!(out, " ({count} times)"),
            Self::Unbounded => write!(out, " (an unknown number of times)"),
        }
    }
}
