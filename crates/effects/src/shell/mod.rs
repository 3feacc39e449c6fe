//! Shell text: a parser, and a walk that resolves what it can and runs nothing.

mod builtins;
mod control;
mod expand;
mod marks;
mod parse;
mod parse_word;
mod patterns;
mod printers;
mod state;
mod stream;
mod syntax;
pub mod trace;
mod visitor;
mod walk;

pub(crate) use marks::Secret;
pub use parse::Script;
pub(crate) use patterns::{brace_choices, name_fits};
pub(crate) use state::shared;
pub use visitor::Input;
pub(crate) use walk::Walk;

use crate::findings::Findings;
pub use crate::text::{MAX_BYTES, UNKNOWN};
use crate::{Label, Report, World};

/// Text that is nested more deeply than this is `opaque`.
pub const MAX_DEPTH: usize = 48;
/// So is text with more words, expansions and commands than this.
pub const MAX_WORDS: usize = 40_000;

pub(crate) fn classify(text: &str, world: &dyn World, labels: &[Label]) -> Report {
    let mut walk = Walk::new(Findings::new(world, labels, &text[..text.floor_char_boundary(parse::SHOWN_BYTES)]));
    walk.whole(&crate::text::literal(text));
    walk.found.finish()
}

pub(crate) fn is_well_formed(text: &str) -> bool {
    text.len() <= MAX_BYTES && parse::parse(text).1.is_none()
}
