//! Which targets a rule speaks of.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Target, glob};

/// One part of a target that a scope can narrow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    Repo,
    Branch,
    Base,
    Author,
    Host,
    Path,
    Name,
    Tool,
}

/// Ways to write this machine. A pattern that matches one matches all.
const LOOPBACK: [&str; 5] = ["localhost", "127.0.0.1", "::1", "0.0.0.0", "host.docker.internal"];

/// Patterns for each dimension. See [`glob`].
pub type Scope = BTreeMap<Dimension, Vec<String>>;

impl Dimension {
    pub const ALL: [Self; 8] =
        [Self::Repo, Self::Branch, Self::Base, Self::Author, Self::Host, Self::Path, Self::Name, Self::Tool];

    pub fn name(self) -> &'static str {
        match self {
            Self::Repo => "repo",
            Self::Branch => "branch",
            Self::Base => "base",
            Self::Author => "author",
            Self::Host => "host",
            Self::Path => "path",
            Self::Name => "name",
            Self::Tool => "tool",
        }
    }

    pub fn of(self, target: &Target) -> Option<&str> {
        match self {
            Self::Repo => &target.repo,
            Self::Branch => &target.branch,
            Self::Base => &target.base,
            Self::Author => &target.author,
            Self::Host => &target.host,
            Self::Path => &target.path,
            Self::Name => &target.name,
            Self::Tool => &target.tool,
        }
        .as_deref()
    }

    /// A pattern as a person wrote it, in the form that targets have. One that could match nothing is an error.
    pub fn pattern(self, written: &str) -> Result<String, String> {
        let pattern = written.trim();
        let is_address = pattern.contains("://") || pattern.starts_with("git@");
        let is_list = pattern.contains(',') && pattern.contains('{')
            || !matches!(self, Self::Path | Self::Name) && pattern.contains([',', ' ', '|']);
        let repo = pattern.trim_start_matches("github.com/").trim_end_matches('/').trim_end_matches(".git");
        let is_regex = pattern.starts_with('^')
            || pattern.ends_with('$')
            || [".+", "\\.", "\\d", "\\w", "(?"].iter().any(|sign| pattern.contains(sign))
            || matches!(self, Self::Branch | Self::Base) && (pattern.contains('[') || pattern.contains("/.*"));
        match self {
            _ if is_regex && self != Self::Path || pattern.starts_with('^') => Err(format!(
                "`{pattern}` would match nothing: a pattern is the whole {}, with * for any text",
                self.name()
            )),
            _ if pattern.is_empty() => Err(format!("the {} is empty", self.name())),
            _ if is_list => Err(format!("`{pattern}` is read as one {}; give each by itself", self.name())),
            Self::Host if pattern.starts_with('.') => Err(format!("for the hosts under a name, write *{pattern}")),
            Self::Host if pattern.contains('/') => {
                Err("a host is written like example.com, with no scheme or path".into())
            }
            // Without its host, it would match every other host's repositories too.
            Self::Repo if pattern.starts_with("github.com/*") => Err("name the owner on GitHub, like acme/*".into()),
            Self::Repo if is_address || !repo.contains(['/', '*']) => {
                Err("a repo is written like owner/name on GitHub, and host/owner/name elsewhere".into())
            }
            Self::Branch | Self::Base if pattern.starts_with("origin/") => {
                Err("a branch is written without its remote, like main".into())
            }
            Self::Path if pattern.starts_with('$') => Err("a path holds no variable; the home folder is ~".into()),
            Self::Host => Ok(pattern.trim_end_matches('.').into()),
            Self::Repo => Ok(repo.into()),
            Self::Branch | Self::Base => Ok(pattern.strip_prefix("refs/heads/").unwrap_or(pattern).into()),
            _ => Ok(pattern.into()),
        }
    }

    /// A folder's pattern takes in all that lies under it. Repositories, authors and hosts have no letter case.
    pub(crate) fn matches(self, pattern: &str, value: &str) -> bool {
        match self {
            Self::Host if LOOPBACK.contains(&value) => {
                LOOPBACK.iter().any(|spelling| glob::matches(&pattern.to_lowercase(), spelling))
            }
            Self::Repo | Self::Author | Self::Host => glob::matches(&pattern.to_lowercase(), &value.to_lowercase()),
            Self::Path => {
                let folder = pattern.trim_end_matches('/');
                glob::matches(folder, value) || glob::matches(&format!("{folder}/*"), value)
            }
            Self::Branch | Self::Base | Self::Name | Self::Tool => glob::matches(pattern, value),
        }
    }
}
