//! What a trace tells its visitor, and what it asks of it.

use std::collections::HashMap;
use std::rc::Rc;

use super::parse::Script;
use super::syntax::Node;
use crate::text::{ITEM, UNKNOWN, has_hole, is_hole, unknown};

/// What a command reads, if it is given anything.
pub type Input<'a> = Option<&'a str>;

/// Where a command stands.
#[derive(Clone, Default)]
pub struct Site {
    pub file: Rc<str>,
    pub line: u32,
    /// The first line of the function around it.
    pub function_line: Option<u32>,
    /// As it is written.
    pub text: Rc<str>,
    /// The files that its output is sent to.
    pub writes: Vec<String>,
}

/// Shell text that starts on a line of a file.
pub struct Source {
    /// Names the file, or one recipe in it.
    pub id: String,
    pub file: Rc<str>,
    pub line: u32,
    pub script: Rc<Script>,
}

/// How the walk comes to more commands.
#[derive(Clone, Copy)]
pub enum Via<'a> {
    /// They may not run, or run in a process of their own.
    Branch,
    Loop,
    Function {
        name: &'a str,
        file: &'a str,
        arguments: &'a [String],
    },
    Script {
        id: &'a str,
        words: &'a [String],
    },
    /// They are text that a command holds.
    Text,
    /// These words come before the command, and start it.
    Wrapper(&'a [String]),
}

/// What a program leads to.
pub enum Follow {
    /// Nothing. It prints this, if that is known.
    Prints(Option<String>),
    /// The command that starts at this word.
    Inner(usize),
    Texts(Vec<String>),
    /// A script in a new shell, with these arguments.
    Script(Source, Vec<String>),
    Sourced(Source),
}

/// In all that a visitor is given, [`UNKNOWN`] stands for a part that the text does not show.
pub trait Visitor {
    fn parse(&self, text: &str) -> Rc<Script>;
    /// Whether to go there. If so, [`Self::leave`] follows.
    fn enter(&mut self, via: Via<'_>, site: &Site) -> bool;
    fn leave(&mut self);
    fn command(
        &mut self,
        words: &[String],
        input: Input<'_>,
        site: &Site,
        is_function: &dyn Fn(&str) -> bool,
    ) -> Follow;
    fn contents(&self, path: &str, site: &Site) -> Option<String>;
    /// Whether a test or pattern selects a branch that counts only if the defaults take it.
    fn is_opt_in(&self, guard: &str) -> bool;
    /// What a variable with no known value is taken to hold. It is `missing` if the text never sets it.
    fn assumed(&self, name: &str, missing: bool) -> Option<String>;
    /// The one value that stands for several different ones.
    fn choose(&self, values: &[String]) -> Option<usize>;
    /// The value of a substitution that prints this.
    fn substituted(&self, output: String) -> String;
    /// Whether to walk a function of the first file after all else, as one that is called from out of sight.
    fn is_left_over(&mut self, name: &str, all: &[Rc<str>]) -> bool;
}

/// Where the text being walked stands.
#[derive(Clone)]
pub(super) struct Origin {
    pub(super) file: Rc<str>,
    /// Text that variables were put into can have more lines than were written.
    pub(super) lines: (u32, u32),
    pub(super) function_line: Option<u32>,
}

impl Origin {
    pub(super) fn of(source: &Source) -> Self {
        Self { file: Rc::clone(&source.file), lines: (source.line, u32::MAX), function_line: None }
    }
}

pub(super) struct Trace<'a> {
    pub(super) visitor: &'a mut dyn Visitor,
    pub(super) site: Site,
    pub(super) origin: Origin,
    /// Where each function's body was written.
    pub(super) bodies: HashMap<*const Node, Origin>,
}

/// A value without the walk's own notes on its unknown parts.
pub(super) fn plain(value: &str) -> String {
    value
        .chars()
        .map(|next| {
            if is_hole(next) {
                UNKNOWN
            } else if next == ITEM {
                ' '
            } else {
                next
            }
        })
        .collect()
}

impl Trace<'_> {
    /// Moves to a command, and gives the site that it left.
    pub(super) fn move_to(&mut self, node: &Node) -> Site {
        let Origin { file, lines: (first, last), function_line } = self.origin.clone();
        let line = (first + node.line as u32 - 1).min(last);
        std::mem::replace(
            &mut self.site,
            Site { file, line, function_line, text: Rc::clone(&node.text), writes: Vec::new() },
        )
    }

    pub(super) fn define(&mut self, body: &Rc<Node>) {
        self.bodies.insert(Rc::as_ptr(body), Origin { function_line: Some(self.site.line), ..self.origin.clone() });
    }

    pub(super) fn choose(&self, values: &[String]) -> String {
        if values.windows(2).all(|pair| pair[0] == pair[1]) {
            return values.first().cloned().unwrap_or_default();
        }
        let shown: Vec<String> = values.iter().map(|value| plain(value)).collect();
        self.visitor.choose(&shown).map_or_else(unknown, |at| values[at].clone())
    }

    /// What comes from outside is not given, so a default applies.
    pub(super) fn shipped(
        &self,
        name: &str,
        value: Option<String>,
        operator: &str,
        has_default: bool,
    ) -> Option<String> {
        if value.as_ref().is_some_and(|value| !value.chars().all(is_hole)) {
            return value;
        }
        match operator.trim_start_matches(':') {
            "-" | "=" => value.filter(|_| !has_default),
            "+" => None,
            _ => self.visitor.assumed(name, value.is_none()).or(value),
        }
    }

    /// By default the user passes no option.
    pub(super) fn is_option_not_given(&self, subject: &str, patterns: &[String]) -> bool {
        let is_option = |pattern: &String| {
            pattern.starts_with('-') || pattern.len() == 1 && pattern != "*" || self.visitor.is_opt_in(pattern)
        };
        has_hole(subject) && patterns.iter().any(is_option)
    }
}
