//! What classifying one action found.

use std::collections::BTreeSet;
use std::path::PathBuf;

use consent::{Capability, Effect};

use crate::Push;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// In the order that they would happen.
    ///
    /// A `git.discard` has the work tree as its `path`. Its `branch` is a local branch that would be deleted or
    /// moved, and its `name` a stash entry that would be dropped (`stash@{1}`, or `stash` for all of them).
    pub effects: Vec<Effect>,
    /// Existing files and folders inside the workspace that would be deleted, overwritten or discarded.
    /// A folder stands for anything beneath it. Edits in place (`sed -i`, `>>`) are not listed.
    pub at_risk: Vec<PathBuf>,
    /// Every write and deletion inside the workspace, with the capability that it would need elsewhere.
    pub changed: BTreeSet<(Capability, PathBuf)>,
    /// Existing files in temporary folders that the action names, such as the body of a comment.
    pub temp_files: Vec<PathBuf>,
    /// The source of each push from this machine.
    pub pushes: Vec<Push>,
    /// What else its text and files say that it would send.
    pub pins: consent::Pins,
}

impl Report {
    /// Adds the findings of another part of the same action, such as a patch's next file.
    pub fn merge(&mut self, other: Self) {
        self.effects.extend(other.effects);
        self.pushes.extend(other.pushes);
        self.pins.extend(other.pins);
        self.changed.extend(other.changed);
        for (mine, theirs) in [(&mut self.at_risk, other.at_risk), (&mut self.temp_files, other.temp_files)] {
            mine.extend(theirs);
            mine.sort();
            mine.dedup();
        }
    }
}
