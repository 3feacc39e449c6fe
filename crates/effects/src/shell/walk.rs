//! Walks the tree as the shell would run it. Each step returns what it would print.

use std::collections::BTreeMap;
use std::rc::Rc;

use consent::Quantity;

use super::marks::Mark;
use super::parse::parse;
use super::state::{State, Values};
use super::syntax::{Kind, Node, Part, Pipeline, Redirect, Word};
use super::visitor::{Input, Site, Trace, plain};
use super::{MAX_BYTES, MAX_DEPTH};
use crate::findings::Findings;
use crate::paths::Change;
use crate::text::{has_hole, unknown};
use crate::world::Nowhere;

/// Work is counted in bytes handled, and each command costs at least `STEP`.
const FUEL: usize = 40_000 * STEP;
pub(super) const STEP: usize = 1024;
/// A trace reads whole projects, and nobody waits for it before each command.
const TRACE_FUEL: usize = 25 * FUEL;
const TRACE_DEPTH: usize = 8 * MAX_DEPTH;

/// Why the rest of a list would not run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Flow {
    Next,
    Continue,
    Break,
    Return,
    Exit,
}

pub(crate) struct Walk<'a> {
    pub(crate) found: Findings<'a>,
    pub(crate) state: State,
    /// Whether the last command succeeded, if the text shows it.
    pub(crate) status: Option<bool>,
    pub(super) flow: Flow,
    pub(super) marks: Vec<Mark>,
    /// What the commands so far would have written.
    pub(super) files: BTreeMap<String, String>,
    /// The folders that they would have made.
    pub(super) made: Vec<String>,
    /// In a container, each folder there that is a folder of this machine's.
    pub(crate) mounts: Vec<(String, String)>,
    /// The branches and tags that they would have made at `HEAD`.
    pub(crate) new_refs: Vec<String>,
    /// Whether they may have moved a ref in any other way than by committing.
    pub(crate) refs_moved: bool,
    pub(crate) has_committed: bool,
    /// Each with where it was set, in a trace.
    pub(super) traps: Vec<(String, Option<Site>)>,
    /// What `local` has hidden in each function or sourced file being walked.
    pub(super) hidden: Vec<Vec<(String, Option<Values>)>>,
    /// How many loops are being walked. Outside any, `break` does nothing.
    pub(super) loops: usize,
    /// The scripts, functions and tasks being walked. One that starts itself is not read again.
    active: Vec<String>,
    /// One pass stands for many, so a test's result on this pass proves nothing.
    pub(super) approximate: bool,
    pub(super) trace: Option<Trace<'a>>,
    /// How many more levels it may go down.
    depth: usize,
    fuel: usize,
}

impl<'a> Walk<'a> {
    pub(super) fn new(found: Findings<'a>) -> Self {
        let cwd = found.world.cwd().to_string_lossy().into_owned();
        let state = State { cwd, arguments: vec!["bash".into(), unknown()], ..State::default() };
        Self {
            found,
            state,
            status: None,
            flow: Flow::Next,
            marks: Vec::new(),
            files: BTreeMap::new(),
            made: Vec::new(),
            mounts: Vec::new(),
            new_refs: Vec::new(),
            refs_moved: false,
            has_committed: false,
            traps: Vec::new(),
            hidden: Vec::new(),
            loops: 0,
            active: Vec::new(),
            approximate: false,
            trace: None,
            depth: 2 * MAX_DEPTH,
            fuel: FUEL,
        }
    }

    /// A script whose `$0` is `name`, on a machine of which nothing is known.
    pub(super) fn tracing(trace: Trace<'a>, name: String) -> Self {
        let mut walk = Self::new(Findings { elsewhere: true, ..Findings::new(&Nowhere, &[], "") });
        (walk.state.cwd, walk.state.arguments[0]) = (unknown(), name);
        Self { trace: Some(trace), depth: TRACE_DEPTH, fuel: TRACE_FUEL, ..walk }
    }

    pub(super) fn whole(&mut self, text: &str) {
        let output = self.shell_text(text, None) + &self.run_traps(0);
        self.reveal(&output, |_| true);
        if self.is_spent() {
            self.found.opaque("more work than can be checked");
        }
    }

    /// Whether there is enough fuel left.
    pub(crate) fn spend(&mut self, cost: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(cost);
        self.fuel > 0
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.fuel == 0
    }

    pub(crate) fn deeper(&mut self, walk: impl FnOnce(&mut Self) -> String) -> String {
        if self.depth == 0 {
            self.fuel = 0;
        }
        if !self.spend(STEP) {
            return String::new();
        }
        self.depth -= 1;
        let output = walk(self);
        self.depth += 1;
        if self.spend(output.len()) { output } else { String::new() }
    }

    pub(crate) fn unless_active(&mut self, name: String, walk: impl FnOnce(&mut Self) -> String) -> String {
        match self.active.iter().filter(|active| **active == name).count() {
            0 => self.active.push(name),
            // The second pass stands for every later one.
            1 => {
                self.active.push(name);
                let output = self.repeatedly(walk);
                self.active.pop();
                return output;
            }
            _ => return unknown(),
        }
        let output = walk(self);
        self.active.pop();
        output
    }

    /// Shell text, in this shell.
    pub(crate) fn shell_text(&mut self, text: &str, input: Input<'_>) -> String {
        if text.len() > MAX_BYTES {
            self.found.opaque("text that is too long");
            return unknown();
        }
        if !self.spend(4 * text.len()) {
            return unknown();
        }
        if self.trace.is_some() {
            return self.trace_text(text, input);
        }
        let (list, fault) = parse(&text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        let output = self.list(&list, input);
        if let Some(fault) = fault {
            self.found.opaque(if has_hole(text) { "a command that the text does not name" } else { fault.0 });
        }
        // Its author means the line to go on, and bash ends it there.
        if text.contains("\\\r\n") {
            self.found.opaque("a backslash before a CRLF line ending");
        }
        output
    }

    /// Shell text, in a new shell that is given `$0` and its arguments.
    pub(crate) fn new_shell(&mut self, text: &str, arguments: &[String], input: Input<'_>) -> String {
        self.in_new_shell(arguments, |walk| walk.shell_text(text, input))
    }

    pub(super) fn in_new_shell(&mut self, arguments: &[String], inner: impl FnOnce(&mut Self) -> String) -> String {
        self.in_subshell(|walk| {
            let State { variables, exported, functions, .. } = &mut walk.state;
            functions.retain(|name, _| exported.contains(name));
            variables.retain(|name, _| exported.contains(name) || walk.found.world.variable(name).is_some());
            walk.state.arguments = if arguments.is_empty() { vec!["bash".into()] } else { arguments.to_vec() };
            (walk.state.prints_commands, walk.state.matches_hidden) = (false, false);
            inner(walk)
        })
    }

    pub(super) fn copy_state(&mut self) -> State {
        self.spend(self.state.size());
        self.state.clone()
    }

    /// In a process of its own, whose folder and variables do not last.
    pub(crate) fn in_subshell(&mut self, walk: impl FnOnce(&mut Self) -> String) -> String {
        let (before, traps) = (self.copy_state(), self.traps.len());
        let output = self.branch(|inner| walk(inner) + &inner.run_traps(traps));
        self.state = State { repositories: std::mem::take(&mut self.state.repositories), ..before };
        output
    }

    /// In a container or on another machine.
    pub(crate) fn elsewhere(&mut self, walk: impl FnOnce(&mut Self) -> String) -> String {
        let before = std::mem::replace(&mut self.found.elsewhere, true);
        let output = self.in_subshell(|inner| {
            inner.state.cwd = unknown();
            walk(inner)
        });
        self.found.elsewhere = before;
        output
    }

    /// Any number of times.
    pub(crate) fn repeatedly(&mut self, walk: impl FnOnce(&mut Self) -> String) -> String {
        let before = (self.found.times, self.approximate);
        (self.found.times, self.approximate) = (Quantity::Unbounded, true);
        let output = walk(self);
        (self.found.times, self.approximate) = before;
        output
    }

    pub(super) fn run_traps(&mut self, from: usize) -> String {
        let (traps, status) = (self.traps.split_off(from.min(self.traps.len())), self.status);
        let mut output = String::new();
        for (trap, site) in traps {
            self.flow = Flow::Next;
            let outer = self.move_to_site(site);
            output += &self.shell_text(&trap, None);
            self.move_to_site(outer);
        }
        (self.flow, self.status) = (Flow::Next, status);
        output
    }

    fn move_to_site(&mut self, site: Option<Site>) -> Option<Site> {
        Some(std::mem::replace(&mut self.trace.as_mut()?.site, site?))
    }

    pub(super) fn pipeline(&mut self, pipeline: &Pipeline, input: Input<'_>) -> String {
        let mut output = None;
        if let [node] = pipeline.nodes.as_slice() {
            output = Some(self.node(node, input));
        } else {
            for node in &pipeline.nodes {
                output = Some(self.in_subshell(|walk| walk.node(node, output.as_deref().or(input))));
            }
            self.status = None;
        }
        self.status = self.status.map(|succeeded| succeeded != pipeline.negated);
        output.unwrap_or_default()
    }

    pub(super) fn node(&mut self, node: &Node, input: Input<'_>) -> String {
        let text = std::mem::replace(&mut self.found.text, Rc::clone(&node.text));
        let site = self.trace.as_mut().map(|trace| trace.move_to(node));
        let output = self.deeper(|walk| walk.for_each_value(node, input));
        self.found.text = text;
        self.move_to_site(site);
        output
    }

    /// A command that uses a variable with several possible values is walked once for each.
    fn for_each_value(&mut self, node: &Node, input: Input<'_>) -> String {
        let Kind::Simple { assignments, words } = &node.kind else { return self.redirected(node, input) };
        let targets = node.redirects.iter().filter_map(|redirect| match redirect {
            Redirect::Output { to, .. } => Some(to),
            _ => None,
        });
        let several = assignments.iter().chain(words).chain(targets).flatten().find_map(|part| match part {
            Part::Parameter { name, .. } => {
                self.state.variables.get_key_value(name.trim_end_matches('@')).filter(|(_, values)| values.len() > 1)
            }
            _ => None,
        });
        let Some((name, values)) = several.map(|(name, values)| (name.clone(), values.clone())) else {
            return self.redirected(node, input);
        };
        self.one_of(values.len(), |walk, choice| {
            walk.state.set(&name, values[choice].clone());
            walk.deeper(|walk| walk.for_each_value(node, input))
        })
    }

    fn redirected(&mut self, node: &Node, input: Input<'_>) -> String {
        let (mut given, mut sink, mut reader) = (None, None, None);
        for redirect in &node.redirects {
            match redirect {
                Redirect::Input(path) => {
                    let path = self.joined(path);
                    self.note_temporary_files(std::slice::from_ref(&path));
                    given = Some(self.contents(&path));
                }
                Redirect::Document(body) => given = Some(body.get().map(|body| self.joined(body)).unwrap_or_default()),
                Redirect::HereString(word) => given = Some(self.joined(word) + "\n"),
                // `> >(command)` is a pipe.
                Redirect::Output { to, takes_stdout: true, .. } if let [Part::Process(list)] = to.as_slice() => {
                    reader = Some(list);
                }
                Redirect::Output { to, append, takes_stdout } => {
                    let path = self.joined(to);
                    match &mut self.trace {
                        Some(trace) => trace.site.writes.extend(takes_stdout.then(|| plain(&path))),
                        None => self.change(&path, if *append { Change::Edit } else { Change::Overwrite }),
                    }
                    if *takes_stdout && !matches!(path.as_str(), "/dev/stdout" | "/dev/stderr" | "/dev/tty") {
                        sink = Some((self.resolve(&path), *append));
                    }
                }
                // The gate keeps what is printed as an error, since that is shown too.
                Redirect::Duplicate if self.trace.is_some() && node.text.contains(" >&2") => sink = Some((None, false)),
                Redirect::Duplicate => {}
            }
        }
        let input = given.as_deref().or(input);
        let output = match &node.kind {
            // `$(< file)`
            Kind::Simple { assignments, words } if assignments.is_empty() && words.is_empty() => {
                given.unwrap_or_default()
            }
            Kind::Simple { assignments, words } => self.simple(assignments, words, input),
            compound => self.compound(compound, input),
        };
        if node.redirects.iter().any(|redirect| matches!(redirect, Redirect::Input(_) | Redirect::Output { .. })) {
            // A file may fail to open.
            self.status = self.status.filter(|succeeded| !succeeded);
        }
        if let Some(list) = reader {
            return self.in_subshell(|walk| walk.list(list, Some(&output)));
        }
        let Some((path, append)) = sink else { return output };
        self.store(path, &output, append);
        String::new()
    }

    fn simple(&mut self, assignments: &[Word], words: &[Word], input: Input<'_>) -> String {
        self.status = Some(true);
        let words = self.command_words(words);
        let mut hidden = Vec::new();
        for assignment in assignments {
            let text = self.joined(assignment);
            let name = text.split(['=', '+', '[']).next().unwrap_or_default().to_owned();
            let before = self.state.variables.get(name.as_str()).cloned();
            self.assign(&text);
            if !words.is_empty() {
                hidden.push((self.state.exported.insert(name.as_str().into()), name, before));
            }
        }
        if words.is_empty() {
            return String::new();
        }
        let output = self.command(&words, input);
        for (newly_exported, name, before) in hidden.into_iter().rev() {
            if newly_exported {
                self.state.exported.remove(name.as_str());
            }
            self.restore(&name, before);
        }
        output
    }

    pub(super) fn restore(&mut self, name: &str, values: Option<Values>) {
        match values {
            Some(values) => self.state.variables.insert(name.into(), values),
            None => self.state.variables.remove(name),
        };
    }
}
