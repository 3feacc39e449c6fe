//! The regular expressions of `grep`, `rg` and `pgrep`.

use std::ops::Range;

use regex_automata::nfa::thompson::{self, pikevm::PikeVM};
use regex_automata::util::syntax;

use crate::text::has_hole;

const MAX_PATTERN_BYTES: usize = 2048;
const MAX_COMPILED_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Fixed,
    /// Plain `grep`, in which a backslash makes `|`, `+`, `?` and brackets special.
    Basic,
    Extended,
}

pub(crate) struct Pattern(PikeVM);

impl Pattern {
    /// Matches what any of `choices` does. Nothing, if one is not known or not understood.
    pub(crate) fn new(choices: &[&str], dialect: Dialect, ignores_case: bool) -> Option<Self> {
        let written = choices.join("\n");
        if has_hole(&written) || written.len() > MAX_PATTERN_BYTES {
            return None;
        }
        let choices: Vec<String> = written.split('\n').map(|choice| extended(choice, dialect)).collect();
        let syntax = syntax::Config::new().case_insensitive(ignores_case);
        let limit = thompson::Config::new().nfa_size_limit(Some(MAX_COMPILED_BYTES));
        PikeVM::builder().syntax(syntax).thompson(limit).build_many(&choices).ok().map(Self)
    }

    /// Where its last match in some text is.
    pub(crate) fn find_last(&self, text: &str) -> Option<Range<usize>> {
        self.0.find_iter(&mut self.0.create_cache(), text).last().map(|found| found.range())
    }
}

fn extended(pattern: &str, dialect: Dialect) -> String {
    let (mut result, mut characters) = (String::new(), pattern.chars().peekable());
    while let Some(next) = characters.next() {
        let is_swapped = |character: &char| "|+?(){}".contains(*character);
        match dialect {
            Dialect::Fixed if next.is_ascii_punctuation() && !"<>".contains(next) => result.extend(['\\', next]),
            Dialect::Basic if next == '\\' && characters.peek().is_some_and(is_swapped) => {
                result.extend(characters.next())
            }
            Dialect::Basic if next == '\\' => result.extend([next].into_iter().chain(characters.next())),
            Dialect::Basic if next == '*' && result.is_empty() => result.push_str("\\*"),
            Dialect::Extended if next == '\\' => result.extend([next].into_iter().chain(characters.next())),
            // A brace that opens no count stands for itself.
            Dialect::Extended if next == '{' && characters.peek().is_none_or(|after| " \"'\\".contains(*after)) => {
                result.push_str("\\{")
            }
            Dialect::Basic if is_swapped(&next) => result.extend(['\\', next]),
            _ => result.push(next),
        }
    }
    result
}
