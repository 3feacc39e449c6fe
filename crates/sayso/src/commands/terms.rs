//! The flags that give the terms of a grant.

use consent::{Dimension, Time};
use gate::time;
pub(super) use owner::terms::{Terms, WantedScope, capability, count_limit, spend_limit};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Scope (globs; repeat a flag for several)")]
pub(crate) struct ScopeArgs {
    /// Repositories, as owner/name [default: this one]
    #[arg(long, value_name = "GLOB")]
    repo: Vec<String>,
    /// Branches to push to [default: any but the default branch and the usual release branches]
    #[arg(long, value_name = "GLOB")]
    branch: Vec<String>,
    /// Base branches of pull requests
    #[arg(long, value_name = "GLOB")]
    base: Vec<String>,
    /// Authors of pull requests
    #[arg(long, value_name = "GLOB")]
    author: Vec<String>,
    /// Hosts of requests, databases and remote commands
    #[arg(long, value_name = "GLOB")]
    host: Vec<String>,
    /// Files and folders outside the workspace
    #[arg(long, value_name = "GLOB")]
    path: Vec<String>,
    /// Names of releases, deployments, channels and secrets, or parts of system.change
    #[arg(long, value_name = "GLOB")]
    name: Vec<String>,
    /// Tools, such as 'mcp__github__get_*'
    #[arg(long, value_name = "GLOB")]
    tool: Vec<String>,
    /// Only issues, pull requests and branches that this job created
    #[arg(long)]
    own: bool,
}

impl From<ScopeArgs> for WantedScope {
    fn from(ScopeArgs { repo, branch, base, author, host, path, name, tool, own }: ScopeArgs) -> Self {
        let given = Dimension::ALL.into_iter().zip([repo, branch, base, author, host, path, name, tool]);
        Self {
            scope: given.filter(|(_, patterns)| !patterns.is_empty()).collect(),
            own,
            everywhere: false,
            prefix: "--",
        }
    }
}

#[derive(clap::Args, Clone, Copy, Default)]
pub(crate) struct Expiry {
    /// How long it lasts, such as 10h or 30d
    #[arg(long = "for", value_name = "TIME", value_parser = time::parse_span)]
    pub(crate) life: Option<Time>,
    /// When it ends, such as 07:00 or 2027-03-01
    #[arg(long, value_name = "WHEN", value_parser = time::parse_moment, conflicts_with = "life")]
    pub(crate) until: Option<Time>,
}

impl Expiry {
    pub(crate) fn given(self) -> Option<Time> {
        self.until.or(self.life.map(|life| time::now() + life))
    }

    pub(crate) fn or_after(self, life: Time) -> gate::Result<Time> {
        owner::terms::expiry(self.given(), life)
    }
}
