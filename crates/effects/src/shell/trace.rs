//! The walk as the audit uses it: not what one run would do, but every command that a script can reach.
//!
//! A trace differs in three ways. It also visits the branches that the text rules out. A variable has one value, the one
//! that it ships with. And a [`Visitor`], not the catalog, says what each program starts.

use std::collections::HashMap;
use std::rc::Rc;

use super::syntax::{Kind, List, Node, Part};
pub use super::visitor::{Follow, Site, Source, Via, Visitor};
use super::visitor::{Input, Origin, Trace, plain};
use super::walk::{Flow, Walk};
use crate::text::{PLAIN, UNKNOWN, unknown};

/// How many items of an array a loop is followed for.
const MAX_ITEMS: usize = 64;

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
            self.in_subshell(walk);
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
                Some(texts.iter().map(|text| self.in_subshell(|walk| walk.trace_text(text, None))).collect())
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
                self.in_subshell(|walk| {
                    walk.hidden.push(Vec::new());
                    let output = walk.node(&body, None);
                    walk.hidden.pop();
                    output
                });
            }
        }
    }
}
