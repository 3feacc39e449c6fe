//! What an effect lands on.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A field that the capability's scope uses is `None` when it is unknown.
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
    /// What an application says that its call moves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<crate::Amount>,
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
        // What has no name of its own is named by its host or its repository.
        let name = self.name.clone().filter(|_| self.name != self.host && self.name != self.repo);
        let parts = [&thread, &self.branch, &base, &author, &self.host, &self.path, &name, &self.tool];
        out.write_str(&parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" "))
    }
}
