//! Shell text: a parser, and a walk that resolves what it can and runs nothing.

mod builtins;
mod control;
mod expand;
mod parse;
mod parse_word;
mod patterns;
mod printers;
mod state;
mod stream;
pub mod syntax;
mod walk;

pub use builtins::test;
pub(crate) use parse_word::unescape;
pub use patterns::name_fits;
pub(crate) use stream::Secret;
pub(crate) use walk::{Input, Walk};

use crate::findings::Findings;
pub use crate::text::UNKNOWN;
use crate::{Label, Report, World};

/// Longer text is `opaque`.
pub const MAX_BYTES: usize = 1 << 20;

/// So is text that is nested more deeply than this.
pub const MAX_DEPTH: usize = 48;
/// So is text with more words and commands than this, outside quotes and here-documents.
pub const MAX_WORDS: usize = 40_000;

/// A simple command. One started by a wrapper (`timeout 60 claude -p`) is listed again on its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// The program and its arguments, with quotes removed and variables expanded.
    /// [`UNKNOWN`] stands for each part whose value the text does not show.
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
/// A loop over known items gives its commands once for each.
pub fn commands(text: &str, world: &dyn World) -> Vec<Command> {
    let mut walk = Walk::new(Findings::new(world, &[], ""));
    walk.trace = Some(Vec::new());
    walk.whole(text);
    walk.trace.unwrap_or_default()
}

pub(crate) fn classify(text: &str, world: &dyn World, labels: &[Label]) -> Report {
    let mut walk = Walk::new(Findings::new(world, labels, &text[..text.floor_char_boundary(parse::SHOWN_BYTES)]));
    walk.whole(text);
    walk.found.finish()
}
