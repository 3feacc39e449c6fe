//! Shell text: a parser, and a walk that resolves what it can and runs nothing.

use crate::World;

/// Longer text is `opaque`.
pub const MAX_BYTES: usize = 1 << 20;

/// Stands in a resolved word for a part whose value the text does not show.
pub const UNKNOWN: char = '\0';

/// A simple command. One started by a wrapper (`timeout 60 claude -p`) is listed again on its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// The program and its arguments, with quotes removed and variables expanded.
    pub words: Vec<String>,
    /// Variables set in front of it, or by `env`.
    pub environment: Vec<(String, String)>,
    /// Counted from 1. A command inside `bash -c '…'` or another script has the line that started it.
    pub line: usize,
    pub in_loop: bool,
    /// Whether a loop around it has no length that the text shows.
    pub unbounded: bool,
}

/// The simple commands that some text could run, in order. Text that does not parse gives those before the fault.
pub fn commands(_text: &str, _world: &dyn World) -> Vec<Command> {
    Vec::new()
}
