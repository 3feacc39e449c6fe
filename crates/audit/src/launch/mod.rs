//! Reads launch configuration into the agent model: scripts, schedules, host settings and workflows.

use crate::model::{Executor, Model, Place};
use crate::sources::{Sources, Unread};

/// What was read beside source code.
#[derive(Default)]
pub(crate) struct Launched {
    pub(crate) files: usize,
    pub(crate) unread: Vec<Unread>,
}

/// Adds to the model of the source code.
pub(crate) fn read(_: &Sources, _: &mut Model) -> Launched {
    Launched::default()
}

/// Judges one argument vector, if it starts an agent host. `'\0'` stands for a part whose value is not known.
pub(crate) fn host_command(_words: &[String], _at: Place) -> Option<Executor> {
    None
}
