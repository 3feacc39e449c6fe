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
mod syntax;
pub mod trace;
mod walk;

pub(crate) use parse_word::unescape;
pub(crate) use patterns::{brace_choices, name_fits};
pub(crate) use state::shared;
pub(crate) use stream::Secret;
pub use syntax::Script;
pub use walk::Input;
pub(crate) use walk::Walk;

use crate::findings::Findings;
pub use crate::text::UNKNOWN;
use crate::{Label, Report, World};

/// Longer text is `opaque`.
pub const MAX_BYTES: usize = 1 << 20;

/// So is text that is nested more deeply than this.
pub const MAX_DEPTH: usize = 48;
/// So is text with more words, expansions and commands than this.
pub const MAX_WORDS: usize = 40_000;

pub(crate) fn classify(text: &str, world: &dyn World, labels: &[Label]) -> Report {
    let mut walk = Walk::new(Findings::new(world, labels, &text[..text.floor_char_boundary(parse::SHOWN_BYTES)]));
    walk.whole(text);
    walk.found.finish()
}
