//! What an action would send, beyond its effects. The owner is shown it, and an approval holds only while it stands.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Signed and stored: add kinds, and rename none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pin {
    /// What is checked out, for an action that may ship it.
    Commit,
    /// The commit of a pull request.
    Head,
    /// The branch that a pull request goes into.
    Base,
    /// `merge`, `squash` or `rebase`.
    Method,
    /// A name and a version.
    Package,
    /// Further flags that change what is done.
    Options,
    /// The uncommitted changes that would be shipped with the commit. Empty when there are none.
    Edits,
    /// The workspace's files that a command names, such as a script or an upload.
    Files,
}

pub type Pins = BTreeSet<(Pin, String)>;

impl Pin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Commit => "commit",
            Self::Head => "head",
            Self::Base => "base",
            Self::Method => "method",
            Self::Package => "package",
            Self::Options => "options",
            Self::Edits => "edits",
            Self::Files => "files",
        }
    }

    /// Whether the agent chooses it, where the others are found.
    pub fn is_chosen(self) -> bool {
        matches!(self, Self::Method | Self::Options)
    }
}

/// One refspec of a push.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Push {
    /// As in its effect's target.
    pub repo: Option<String>,
    pub branch: Option<String>,
    /// The remote's name, unless the push gives an address.
    pub remote: Option<String>,
    /// The top of the work tree. `None` is the action's own, reached by no absolute path, so a copy can stand in for it.
    pub folder: Option<PathBuf>,
    pub source: Source,
    /// What the source was when the action was judged: an object's id, or a digest of several.
    pub pin: Option<String>,
    /// Set when the action commits before it pushes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<Pending>,
}

/// The changes that are not committed yet, staged or not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    /// Of every file's name, mode and contents.
    pub digest: String,
    /// The first of them.
    pub files: Vec<String>,
    pub count: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// It deletes the remote's ref.
    Nothing,
    /// A branch, tag or commit, as the repository stands before the action. What is checked out is `HEAD`.
    Revision(String),
    /// The refs that fit a pattern, such as `refs/tags/*`.
    Refs(String),
    /// The action moves refs before it pushes this, so its commits may come from any branch or tag.
    Derived(String),
    /// The text does not show the source or its repository.
    #[default]
    Unknown,
}

impl Push {
    /// Whether a change in what it sends would be noticed.
    pub fn is_pinned(&self) -> bool {
        self.pin.is_some() || self.source == Source::Nothing
    }

    /// What it sends where, whatever the source is called and wherever it is checked out.
    pub fn sends(&self) -> [Option<&String>; 4] {
        [self.repo.as_ref(), self.branch.as_ref(), self.pin.as_ref(), self.pending.as_ref().map(|it| &it.digest)]
    }

    pub fn is_to(&self, target: &crate::Target) -> bool {
        (&self.repo, &self.branch) == (&target.repo, &target.branch)
    }

    /// Whether it sends commits that do not exist yet, or nobody knows which.
    pub fn is_open_ended(&self) -> bool {
        self.pending.is_some() || matches!(self.source, Source::Derived(_) | Source::Unknown)
    }

    /// The one commit or tag that it sends, or that it commits on top of.
    pub fn commit(&self) -> Option<&str> {
        self.pin.as_deref().filter(|_| matches!(self.source, Source::Revision(_)))
    }
}
