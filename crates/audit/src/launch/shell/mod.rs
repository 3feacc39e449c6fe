//! Lists the commands that a script can reach, each with the calls and loops that lead to it.
//!
//! The gate walks the same syntax to learn what one run would do. The audit asks something else: it visits every
//! branch, and gives each variable the value that it ships with.

mod command;
mod control;
mod variables;
mod words;
mod wrappers;

use std::collections::HashMap;
use std::rc::Rc;

use effects::shell::syntax::{self, Kind, List, Node};

use self::variables::Variables;
pub(super) use self::wrappers::{launch, starts_another};
use super::tree::Tree;
use super::{hop, recipes, survey};
use crate::model::Hop;
use crate::sources::name_of;

pub(super) const SUPERVISES: &str = "starts it under `sayso run`";
/// How many commands one trace may visit.
const FUEL: usize = 200_000;
/// Handling this much text costs as much as a command.
const BYTES_PER_FUEL: usize = 1024;
/// How deep functions, scripts and quoted commands may call each other.
const MAX_CALLS: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Call,
    /// A loop that goes on by itself.
    Loop,
    Supervisor,
    Sandbox,
}

#[derive(Clone)]
pub(super) struct Frame {
    pub(super) hop: Hop,
    pub(super) role: Role,
}

/// One command, without the wrappers around it.
#[derive(Clone, Default)]
pub(super) struct Step {
    pub(super) words: Vec<String>,
    /// As it is written.
    pub(super) source: Rc<str>,
    pub(super) file: Rc<str>,
    pub(super) line: u32,
    /// The first line of the function that it stands in.
    function_line: Option<u32>,
    pub(super) route: Rc<Vec<Frame>>,
    pub(super) input: String,
    /// The files that its output is sent to.
    pub(super) writes: Vec<String>,
}

impl Step {
    pub(super) fn program(&self) -> &str {
        self.words.first().map_or("", |program| name_of(program))
    }

    pub(super) fn hop(&self, note: impl Into<String>) -> Hop {
        let mut hop = hop(&self.file, self.line, note);
        hop.place.enclosing_lines.extend(self.function_line);
        hop
    }

    pub(super) fn within(&self, role: Role) -> Option<&Hop> {
        self.route.iter().find(|frame| frame.role == role).map(|frame| &frame.hop)
    }
}

#[derive(Default)]
pub(super) struct Trace {
    pub(super) steps: Vec<Step>,
    /// The other scripts and recipes that it runs.
    pub(super) entered: Vec<String>,
}

/// Where the text being walked stands.
#[derive(Clone)]
struct Origin {
    file: Rc<str>,
    first_line: u32,
    /// Text that variables were put into can have more lines than were written.
    last_line: u32,
    function_line: Option<u32>,
}

impl Origin {
    fn new(file: &str, first_line: u32) -> Self {
        Self { file: file.into(), first_line, last_line: u32::MAX, function_line: None }
    }
}

struct Walk<'a, 's> {
    tree: &'a Tree<'s>,
    origin: Origin,
    variables: Variables,
    functions: HashMap<String, (Rc<Node>, Origin)>,
    /// How often each function and script has been walked: outside or inside a loop, and handed a command that matters or not.
    visits: HashMap<String, [u8; 4]>,
    active: Vec<String>,
    route: Rc<Vec<Frame>>,
    /// Where the arguments of the current function were written.
    caller: Option<Step>,
    /// Whether the last command succeeded, if the defaults decide it.
    status: Option<bool>,
    /// Whether the defaults have led to a `return`.
    returned: bool,
    traps: Vec<(String, Origin)>,
    trace: Trace,
    fuel: usize,
}

/// `text` starts on `line` of `file`.
pub(super) fn trace(tree: &Tree<'_>, file: &str, line: u32, text: &str, given: &[(String, String)]) -> Trace {
    let mut walk = Walk::new(tree, Origin::new(file, line));
    given.iter().for_each(|(name, value)| walk.variables.set(name, vec![value.clone()]));
    walk.active.push(file.into());
    let script = tree.script(text);
    walk.list(&script.commands, None);
    walk.leftovers(text);
    match script.fault {
        Some(fault) if survey::seems_to_launch(text) => tree.could_not_read(file, format!("syntax error: {fault}")),
        _ if walk.fuel == 0 => tree.could_not_read(file, "more commands and text than can be followed".into()),
        _ => {}
    }
    walk.trace
}

/// The words of an action's input that holds flags.
pub(super) fn split(tree: &Tree<'_>, flags: &str) -> Vec<String> {
    let lines: Vec<&str> = flags.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    let script = Script::parse(&format!("flags {}", lines.join(" ").replace(" \\ ", " ")));
    let node = script.commands.first().and_then(|chain| chain.links.first()?.1.nodes.first());
    match node.map(|node| &node.kind) {
        Some(Kind::Simple { words, .. }) if script.fault.is_none() => {
            Walk::new(tree, Origin::new("", 1)).fields(&words[1..])
        }
        // Actions accept `Bash(npm test)` with no quotes, which a shell would not.
        _ => super::invocation::split_rules(&lines.join(" ").replace(['"', '\''], "")).collect(),
    }
}

pub(super) struct Script {
    /// Those before any fault.
    commands: List,
    fault: Option<&'static str>,
}

impl Script {
    pub(super) fn parse(text: &str) -> Self {
        let (commands, fault) = syntax::parse(text);
        Self { commands, fault }
    }
}

impl<'a, 's> Walk<'a, 's> {
    fn new(tree: &'a Tree<'s>, origin: Origin) -> Self {
        let (variables, functions, visits, active, route, traps, trace) = Default::default();
        let (caller, status, returned, fuel) = (None, None, false, FUEL);
        Self { tree, origin, variables, functions, visits, active, route, caller, status, returned, traps, trace, fuel }
    }

    fn spend(&mut self, bytes: usize) {
        self.fuel = self.fuel.saturating_sub(bytes / BYTES_PER_FUEL);
    }

    fn line(&self, node: &Node) -> u32 {
        (self.origin.first_line + node.line as u32 - 1).min(self.origin.last_line)
    }

    fn push(&mut self, node: &Node, role: Role, note: impl Into<String>) {
        let hop = self.site(node).hop(note);
        Rc::make_mut(&mut self.route).push(Frame { hop, role });
    }

    /// Walks the traps, and the functions that are called in ways that cannot be followed, or from other files.
    fn leftovers(&mut self, text: &str) {
        for (trap, origin) in std::mem::take(&mut self.traps) {
            self.text(&trap, origin, None);
        }
        let mut own: Vec<_> = self.functions.iter().filter(|(_, it)| it.1.file == self.origin.file).collect();
        own.sort_by_key(|(_, it)| it.0.line);
        let own: Vec<(String, Rc<Node>)> =
            own.into_iter().map(|(name, it)| (recipes::id(&it.1.file, name), Rc::clone(&it.0))).collect();
        let is_library = own.iter().all(|(name, _)| !self.visits.contains_key(name));
        let is_dispatched =
            text.lines().any(|line| line.trim_start().starts_with("\"$@\"") || line.contains("\"cmd_$"));
        // Callers are usually defined after what they call.
        for (name, body) in own.into_iter().rev().filter(|_| is_library || is_dispatched) {
            if !self.visits.contains_key(&name) {
                self.apart(|walk| walk.node(&body, None));
            }
        }
    }
}
