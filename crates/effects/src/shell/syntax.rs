//! The tree that the parser builds.

use std::cell::OnceCell;
use std::rc::Rc;

pub(crate) type List = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
pub(crate) struct Chain {
    pub(crate) links: Vec<(Join, Pipeline)>,
    pub(crate) background: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Join {
    First,
    And,
    Or,
}

pub(crate) struct Pipeline {
    pub(crate) negated: bool,
    pub(crate) nodes: Vec<Node>,
}

pub(crate) struct Node {
    pub(crate) kind: Kind,
    pub(crate) redirects: Vec<Redirect>,
    pub(crate) text: Rc<str>,
    pub(crate) line: usize,
}

pub(crate) enum Kind {
    Simple {
        assignments: Vec<Word>,
        words: Vec<Word>,
    },
    Subshell(List),
    Group(List),
    If {
        condition: List,
        then: List,
        otherwise: List,
    },
    For {
        name: String,
        items: Option<Vec<Word>>,
        body: List,
    },
    /// `for ((…))`
    Count {
        header: Word,
        body: List,
    },
    While {
        until: bool,
        condition: List,
        body: List,
    },
    Case {
        subject: Word,
        arms: Vec<Arm>,
    },
    Function {
        name: String,
        body: Rc<Node>,
    },
    /// `[[ … ]]`
    Test(Vec<Word>),
    Arithmetic(Word),
}

pub(crate) struct Arm {
    pub(crate) patterns: Vec<Word>,
    pub(crate) body: List,
    pub(crate) falls_through: bool,
}

pub(crate) enum Redirect {
    Input(Word),
    /// A here-document, whose body comes after the line that names it.
    Document(Rc<OnceCell<Word>>),
    HereString(Word),
    Output {
        to: Word,
        append: bool,
        takes_stdout: bool,
    },
    /// `2>&1` and the like.
    Duplicate,
}

pub(crate) type Word = Vec<Part>;

pub(crate) enum Part {
    Text {
        text: String,
        quoted: bool,
    },
    Parameter {
        name: String,
        operator: &'static str,
        argument: Word,
        quoted: bool,
    },
    Substitution {
        list: List,
        quoted: bool,
    },
    /// `<(…)` or `>(…)`
    Process(List),
    Arithmetic(Word),
    /// The `(a b)` of `name=(a b)`.
    Array(Vec<Word>),
}

/// A word's text, if it is written with no quotes or expansions.
pub(crate) fn bare(word: &Word) -> Option<&str> {
    match word.as_slice() {
        [Part::Text { text, quoted: false }] => Some(text),
        _ => None,
    }
}

/// Whether a word starts with `name=`, `name+=` or `name[index]=`.
pub(crate) fn is_assignment(word: &[Part]) -> bool {
    let Some(Part::Text { text, quoted: false }) = word.first() else { return false };
    let end = text.find(['=', '[', '+']).unwrap_or(text.len());
    let closes = |part: &Part| matches!(part, Part::Text { text, quoted: false } if text.contains("]="));
    let rest = &text[end..];
    crate::text::is_name(&text[..end])
        && (rest.starts_with('=') || rest.starts_with("+=") || rest.starts_with('[') && word.iter().any(closes))
}

pub(super) fn continues_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
