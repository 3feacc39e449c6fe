//! Lists the commands that a script can reach, each with the calls and loops that lead to it.
//!
//! The walk is the gate's. What the audit adds is where scripts are found, and which defaults a script ships with.

mod defaults;
mod visitor;
mod wrappers;

use std::rc::Rc;

use effects::shell::trace::{self, Site, Source};

use self::visitor::Tracer;
pub(super) use self::wrappers::{launch, starts_another};
use super::hop;
use super::tree::Tree;
use crate::model::Hop;
use crate::sources::name_of;
use crate::sources::seems_to_launch;

pub(super) const SUPERVISES: &str = "starts it under `sayso run`";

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
    fn at(site: &Site) -> Self {
        let (source, file) = (Rc::clone(&site.text), Rc::clone(&site.file));
        Self { source, file, line: site.line, function_line: site.function_line, ..Self::default() }
    }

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

/// `text` starts on `line` of `file`.
pub(super) fn trace(tree: &Tree<'_>, file: &str, line: u32, text: &str, given: &[(String, String)]) -> Trace {
    let source = Source { id: file.into(), file: file.into(), line, script: tree.script(text) };
    let mut tracer = Tracer::new(tree, file, text);
    let is_whole = trace::trace(&mut tracer, &source, given);
    match source.script.fault {
        Some(fault) if seems_to_launch(text) => tree.could_not_read(file, format!("syntax error: {fault}")),
        _ if !is_whole => tree.could_not_read(file, "more commands and text than can be followed".into()),
        _ => {}
    }
    tracer.trace
}

/// The words of an action's input that holds flags.
pub(super) fn split(tree: &Tree<'_>, flags: &str) -> Vec<String> {
    let lines: Vec<&str> = flags.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    let command = format!("flags {}", lines.join(" ").replace(" \\ ", " "));
    if tree.script(&command).fault.is_some() {
        // Actions accept `Bash(npm test)` with no quotes, which a shell would not.
        return super::invocation::split_rules(&lines.join(" ").replace(['"', '\''], "")).collect();
    }
    let step = trace(tree, "", 1, &command, &[]).steps.into_iter().find(|step| step.program() == "flags");
    step.map(|step| step.words[1..].to_vec()).unwrap_or_default()
}
