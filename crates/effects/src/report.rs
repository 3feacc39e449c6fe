//! What classifying one action found.

use std::collections::BTreeSet;
use std::path::PathBuf;

use consent::{Capability, Effect};
use serde::{Deserialize, Serialize};

use crate::Push;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// In the order that they would happen.
    ///
    /// A `git.discard` has the work tree as its `path`. Its `branch` is a local branch that would be deleted or
    /// moved, and its `name` a stash entry that would be dropped (`stash@{1}`, or `stash` for all of them).
    pub effects: Vec<Effect>,
    /// What it would do to files that need no consent. A folder stands for anything beneath it.
    pub at_risk: Vec<Risk>,
    /// Every write and deletion inside the workspace, with the capability that it would need elsewhere.
    pub changed: BTreeSet<(Capability, PathBuf)>,
    /// Existing files in temporary folders that the action names, such as the body of a comment. A body in the
    /// workspace is here too, by a path from the current folder.
    pub temp_files: Vec<PathBuf>,
    /// The other files in the workspace that it names, but for secrets. Empty if it has no effects.
    pub named_files: BTreeSet<PathBuf>,
    /// The branch by which it names a pull request to merge.
    pub merged_branch: Option<String>,
    /// The source of each push from this machine.
    pub pushes: Vec<Push>,
    /// What else its text and files say that it would send.
    pub pins: consent::Pins,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Risk {
    pub path: PathBuf,
    pub harm: Harm,
}

/// Snapshots store these by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Harm {
    /// Unlinks files, and writes to none.
    Delete,
    Overwrite,
    /// A host's tool writes this one file afresh.
    Replace,
    /// Overwrites the files that git tracks.
    Discard,
    /// Drops branches, stashes or commits.
    History,
    /// Changes a file in place, or adds to it.
    Edit,
    /// May delete or overwrite files that the text does not name.
    Unnamed,
    /// Brings in another commit's files, and git lets those replace ignored ones without a word.
    Checkout,
    /// Drops staged versions, and leaves the files.
    Unstage,
    /// Writes in place, so that a link saves nothing. It comes beside another harm, and `*` in its path is any text.
    InPlace,
    /// Makes or changes it, and loses nothing.
    Create,
}

impl Report {
    /// Adds the findings of another part of the same action, such as a patch's next file.
    pub fn merge(&mut self, other: Self) {
        self.effects.extend(other.effects);
        self.pushes.extend(other.pushes);
        self.pins.extend(other.pins);
        self.changed.extend(other.changed);
        self.at_risk.extend(other.at_risk);
        self.temp_files.extend(other.temp_files);
        self.temp_files.sort();
        self.temp_files.dedup();
    }

    /// Whether files are to be saved first.
    pub fn may_destroy(&self) -> bool {
        self.at_risk.iter().any(|risk| risk.harm != Harm::Create)
    }
}
