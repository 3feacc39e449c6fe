//! The walk as the audit uses it: not what one run would do, but every command that a script can reach.
//!
//! A trace differs in three ways. It also visits the branches that the text rules out. A variable has one value, the one
//! that it ships with. And a [`Visitor`], not the catalog, says what each program starts.

use std::collections::HashMap;
use std::rc::Rc;

use super::syntax::{Kind, List, Node, Part, Script};
use super::walk::{Flow, Input, Walk};
use crate::text::{ITEM, PLAIN, UNKNOWN, has_hole, is_hole, unknown};

/// How many items of an array a loop is followed for.
const MAX_ITEMS: usize = 64;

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
struct Origin {
    file: Rc<str>,
    /// Text that variables were put into can have more lines than were written.
    lines: (u32, u32),
    function_line: Option<u32>,
}

impl Origin {
    fn of(source: &Source) -> Self {
        Self { file: Rc::clone(&source.file), lines: (source.line, u32::MAX), function_line: None }
    }
}

pub(super) struct Trace<'a> {
    pub(super) visitor: &'a mut dyn Visitor,
    pub(super) site: Site,
    origin: Origin,
    /// Where each function's body was written.
    bodies: HashMap<*const Node, Origin>,
}

/// Walks a script that is given some variables. Returns whether it got to the end within its limits.
pub fn trace(visitor: &mut dyn Visitor, source: &Source, variables: &[(String, String)]) -> bool {
    let trace = Trace { visitor, site: Site::default(), origin: Origin::of(source), bodies: HashMap::new() };
    let mut walk = Walk::tracing(trace, format!("{UNKNOWN}/{}", source.file));
    variables.iter().for_each(|(name, value)| walk.state.export(name, value.clone()));
    walk.list(&source.script.commands, None);
    walk.run_traps(0);
    walk.leftovers(&source.file);
    !walk.is_spent()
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

impl Walk<'_> {
    /// Tells the visitor, if there is one, of the way to some commands. Nothing, if it declines.
    pub(super) fn via(&mut self, via: Via<'_>, walk: impl FnOnce(&mut Self) -> String) -> Option<String> {
        let Some(trace) = &mut self.trace else { return Some(walk(self)) };
        trace.visitor.enter(via, &trace.site).then_some(())?;
        let output = walk(self);
        self.trace.as_mut()?.visitor.leave();
        Some(output)
    }

    pub(super) fn branch(&mut self, walk: impl FnOnce(&mut Self) -> String) -> String {
        self.via(Via::Branch, walk).unwrap_or_default()
    }

    /// Commands that the text rules out, by `guard`. Only a trace visits them, and they change nothing.
    pub(super) fn ruled_out(&mut self, guard: impl FnOnce() -> String, walk: impl FnOnce(&mut Self) -> String) {
        if self.trace.as_ref().is_some_and(|trace| !trace.visitor.is_opt_in(&guard())) {
            let before = (std::mem::replace(&mut self.flow, Flow::Next), self.status);
            self.apart(walk);
            (self.flow, self.status) = before;
        }
    }

    fn written_at(&mut self, origin: Origin, walk: impl FnOnce(&mut Self) -> String) -> String {
        let outer = self.trace.as_mut().map(|trace| std::mem::replace(&mut trace.origin, origin));
        let output = walk(self);
        if let Some((trace, outer)) = self.trace.as_mut().zip(outer) {
            trace.origin = outer;
        }
        output
    }

    /// Walks a function's body, unless the visitor declines.
    pub(super) fn in_function(
        &mut self,
        (name, arguments): (&str, &[String]),
        body: &Rc<Node>,
        walk: impl FnOnce(&mut Self) -> String,
    ) -> Option<String> {
        let Some(trace) = &self.trace else { return Some(walk(self)) };
        let origin = trace.bodies.get(&Rc::as_ptr(body))?.clone();
        let via = Via::Function { name, file: &Rc::clone(&origin.file), arguments };
        self.via(via, |inner| inner.written_at(origin, walk))
    }

    /// Shell text that the current command holds.
    pub(super) fn trace_text(&mut self, text: &str, input: Input<'_>) -> String {
        let Some(Trace { visitor, site, .. }) = &self.trace else { return unknown() };
        let mut script = visitor.parse(text);
        // A prompt that is pasted into a command can spoil its quoting, but not the flags before it.
        if let (Some(_), Some(quote)) = (script.fault, text.find(['"', '\''])) {
            script = visitor.parse(&text[..quote]);
        }
        let lines = (site.line, site.line + site.text.matches('\n').count() as u32);
        let origin = Origin { file: Rc::clone(&site.file), lines, function_line: site.function_line };
        self.via(Via::Text, |walk| walk.written_at(origin, |walk| walk.list(&script.commands, input)))
            .unwrap_or_else(unknown)
    }

    /// A builtin or program.
    pub(super) fn trace_command(&mut self, words: &[String], input: Input<'_>) -> String {
        let (name, arguments) = (words[0].as_str(), &words[1..]);
        let printed = match name {
            // What follows these is reached on another run.
            "exit" | "break" | "continue" => return String::new(),
            "trap" if arguments.iter().any(|signal| signal == "ERR") => return String::new(),
            "source" | "." => None,
            _ => match self.builtin(name, arguments, input) {
                Some(output) if name != "read" => return output,
                output => output.or_else(|| self.printer(name, arguments)),
            },
        };
        let (functions, Some(trace)) = (&self.state.functions, &mut self.trace) else { return unknown() };
        let (shown, given): (Vec<_>, _) = (words.iter().map(|word| plain(word)).collect(), input.map(plain));
        let follow = trace.visitor.command(&shown, given.as_deref(), &trace.site, &|name| functions.contains_key(name));
        self.spend(given.map_or(0, |given| given.len()));
        let output = printed.or_else(|| self.follow(follow, words, input));
        self.status = None;
        output.unwrap_or_else(unknown)
    }

    fn follow(&mut self, follow: Follow, words: &[String], input: Input<'_>) -> Option<String> {
        let list = |walk: &mut Self, source: &Source| {
            walk.written_at(Origin::of(source), |walk| walk.list(&source.script.commands, input))
        };
        let named = |source: &Source| format!("{UNKNOWN}/{}", source.file);
        match follow {
            Follow::Prints(output) => output,
            Follow::Inner(at) => self.via(Via::Wrapper(&words[..at]), |walk| walk.command(&words[at..], input)),
            Follow::Texts(texts) => {
                Some(texts.iter().map(|text| self.apart(|walk| walk.trace_text(text, None))).collect())
            }
            Follow::Script(source, arguments) => self.via(Via::Script { id: &source.id, words }, |walk| {
                walk.in_new_shell(&[vec![named(&source)], arguments].concat(), |walk| list(walk, &source))
            }),
            Follow::Sourced(source) => self.via(Via::Script { id: &source.id, words }, |walk| {
                walk.sourced(&named(&source), &words[2..], |walk| list(walk, &source))
            }),
        }
    }

    /// One pass stands for all, except over an array, since that is how lists of flags get built.
    pub(super) fn trace_loop(&mut self, kind: &Kind, input: Input<'_>) -> String {
        let maybe = |walk: &mut Self, lists: &[&List]| {
            walk.one_of(2, |walk, choice| {
                lists.iter().filter(|_| choice == 0).map(|list| walk.list(list, input)).collect()
            })
        };
        let output = self.via(Via::Loop, |walk| match kind {
            Kind::While { condition, body, .. } => maybe(walk, &[condition, body]),
            Kind::Count { body, .. } => maybe(walk, &[body]),
            Kind::For { name, items, body } => {
                let is_array = |part: &Part| matches!(part, Part::Parameter { name, .. } if name.ends_with('@'));
                let words = items.iter().flatten();
                let mut items: Vec<String> = words.clone().flat_map(|word| walk.fields(word)).collect();
                items.truncate(if words.flatten().any(is_array) { MAX_ITEMS } else { 1 });
                if items.len() < 2 && items.first().is_none_or(|item| item.parse::<i64>().is_ok()) {
                    items = vec![PLAIN.into()];
                }
                let pass = |item: String| {
                    walk.state.set(name, item);
                    walk.flow = Flow::Next;
                    walk.list(body, input)
                };
                items.into_iter().map(pass).collect()
            }
            _ => String::new(),
        });
        (self.flow, self.status) = (Flow::Next, None);
        output.unwrap_or_default()
    }

    fn leftovers(&mut self, file: &str) {
        let Some(trace) = &self.trace else { return };
        let is_own = |body: &Rc<Node>| trace.bodies.get(&Rc::as_ptr(body)).is_some_and(|origin| *origin.file == *file);
        let mut own: Vec<_> = self.state.functions.iter().filter(|(_, body)| is_own(body)).collect();
        // Callers are usually defined after what they call.
        own.sort_by_key(|(_, body)| std::cmp::Reverse(body.line));
        let (names, bodies): (Vec<_>, Vec<_>) =
            own.into_iter().map(|(name, body)| (name.clone(), body.clone())).unzip();
        for (name, body) in names.iter().zip(bodies) {
            if self.trace.as_mut().is_some_and(|trace| trace.visitor.is_left_over(name, &names)) {
                self.apart(|walk| {
                    walk.hidden.push(Vec::new());
                    let output = walk.node(&body, None);
                    walk.hidden.pop();
                    output
                });
            }
        }
    }
}
