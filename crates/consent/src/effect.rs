//! One one-way thing that an action would do.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Capability, Route, Severity};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    pub capability: Capability,
    pub target: Target,
    pub quantity: Quantity,
    /// The part of the action that shows this effect.
    pub text: String,
}

/// What an effect lands on. A field that the capability's scope uses is `None` when it is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    /// `owner/name` on github.com, else `host/owner/name`.
    pub repo: Option<String>,
    pub branch: Option<String>,
    pub base: Option<String>,
    pub author: Option<String>,
    /// The number of an issue or pull request.
    pub number: Option<u64>,
    /// Lower case, with `:port` for `net.connect`.
    pub host: Option<String>,
    /// Absolute, with symbolic links resolved.
    pub path: Option<String>,
    pub name: Option<String>,
    pub tool: Option<String>,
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

    /// As an application names it: its own tool, and not `tool.call`.
    pub fn by_tool_name(&self) -> String {
        self.target.tool.as_ref().map_or_else(|| self.to_string(), |tool| format!("{tool}{}", self.quantity))
    }

    /// How hard it is to reverse. Others fetch a tag or a main branch at once, and pipelines deploy them.
    pub fn severity(&self) -> Severity {
        let is_shared = |branch: &str| matches!(branch, "main" | "master") || branch.starts_with("refs/");
        match self.capability {
            Capability::GitPush if self.target.branch.as_deref().is_none_or(is_shared) => Severity::Hard,
            capability => capability.severity(),
        }
    }
}

impl Target {
    /// Names the issue, pull request or branch, in the form that records which job created it.
    pub fn object(&self) -> Option<String> {
        let repo = self.repo.as_ref()?.to_lowercase();
        match (self.number, &self.branch) {
            (Some(number), _) => Some(format!("{repo}#{number}")),
            (None, Some(branch)) => Some(format!("{repo}:{branch}")),
            (None, None) => None,
        }
    }
}

/// What is known of the target, such as `acme/widgets fix/123`. Empty when nothing is.
impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let thread = match (&self.repo, self.number) {
            (repo, Some(number)) => Some(format!("{}#{number}", repo.as_deref().unwrap_or_default())),
            (repo, None) => repo.clone(),
        };
        let base = self.base.as_ref().map(|base| format!("into {base}"));
        let author = self.author.as_ref().map(|author| format!("by {author}"));
        let parts = [&thread, &self.branch, &base, &author, &self.host, &self.path, &self.name, &self.tool];
        out.write_str(&parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" "))
    }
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
