//! GitHub's operations, as `gh`, REST and GraphQL ask for them.

use consent::{Capability, Target};

use crate::Request;

/// One write that a request asks of GitHub.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The operation's name in the catalog, such as `merge-pull`, or `unknown`.
    pub operation: &'static str,
    /// What it needs. An `issue.*` capability becomes its `pull.*` twin if the subject turns out to be a pull
    /// request: see [`on_pull_request`].
    pub capability: Capability,
    /// As much as the request itself shows.
    pub target: Target,
    /// For GraphQL, the node that it acts on (`pullRequestId`, `subjectId`, `repositoryId`, …). Look this up for
    /// the rest of the target.
    pub node_id: Option<String>,
    /// For GraphQL, the mutation's field, such as `mergePullRequest`.
    pub mutation: Option<String>,
}

/// The writes in a request to GitHub's API. Empty for a read, and `None` for a request to anywhere else.
pub fn calls(_request: &Request<'_>) -> Option<Vec<Call>> {
    None
}

/// GitHub's operations on issues also work on pull requests.
pub fn on_pull_request(capability: Capability) -> Capability {
    match capability {
        Capability::IssueComment => Capability::PullComment,
        Capability::IssueEdit => Capability::PullEdit,
        Capability::IssueClose => Capability::PullClose,
        other => other,
    }
}
