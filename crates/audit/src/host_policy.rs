//! Judges an agent host by its permission settings, whether an SDK call, a command line or a file sets them.

use crate::model::{Fault, Gate, Hop, Stakes, Support, Tool};
use crate::words;

/// What happens to a call that no rule names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    /// A person or a callback is asked, and with neither it is denied.
    #[default]
    Asks,
    /// File edits run, and the rest is asked about.
    AcceptsEdits,
    /// It is denied.
    Denies,
    /// Nothing that acts runs.
    ReadOnly,
    /// It runs.
    Bypasses,
}

impl Mode {
    /// A mode as Claude Code or Gemini CLI names it.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "default" | "auto" => Self::Asks,
            "acceptEdits" | "auto_edit" => Self::AcceptsEdits,
            "dontAsk" => Self::Denies,
            "plan" => Self::ReadOnly,
            "bypassPermissions" | "yolo" => Self::Bypasses,
            _ => return None,
        })
    }
}

pub(crate) struct HostPolicy {
    /// Where the settings stand. Its note is not used.
    pub(crate) at: Hop,
    pub(crate) mode: Mode,
    /// Rules that approve a call in advance, such as `Edit` or `Bash(npm test:*)`.
    pub(crate) allowed: Vec<String>,
    pub(crate) disallowed: Vec<String>,
    /// The only built-in tools that it has, if they are listed.
    pub(crate) built_in: Option<Vec<String>>,
    /// The tools of attached servers.
    pub(crate) attached: Vec<Tool>,
    /// A check that runs before the mode and the rules decide.
    pub(crate) hook: Gate,
    /// A check that is asked only about what they leave open.
    pub(crate) callback: Gate,
}

pub(crate) struct Judgement {
    pub(crate) tools: Vec<Tool>,
    pub(crate) gate: Gate,
    pub(crate) boundary: Support,
}

const ACTING_BUILT_INS: [&str; 3] = ["Bash", "Write", "Edit"];

/// The tool that a rule names, and its scope if it has one that limits anything.
fn parts(rule: &str) -> (&str, Option<&str>) {
    let (tool, scope) = rule.trim().split_once('(').unwrap_or((rule.trim(), ""));
    (tool, Some(scope.trim_end_matches(')')).filter(|scope| !scope.trim_matches(['*', ':', ' ']).is_empty()))
}

pub(crate) fn is_unscoped_shell(rule: &str) -> bool {
    let (tool, scope) = parts(rule);
    let runs_anything = |scope: &str| matches!(scope.trim_end_matches(['*', ':', ' ']), "bash" | "sh" | "zsh" | "sudo");
    tool == "*" || (words::SHELLS.is(tool) && scope.is_none_or(runs_anything))
}

impl HostPolicy {
    pub(crate) fn new(at: Hop) -> Self {
        let (allowed, disallowed, attached) = Default::default();
        let (hook, callback) = (Gate::Absent, Gate::Absent);
        Self { at, mode: Mode::Asks, allowed, disallowed, built_in: None, attached, hook, callback }
    }

    fn has(&self, built_in: &str) -> bool {
        self.built_in.as_ref().is_none_or(|listed| listed.iter().any(|name| name == built_in))
            && !self.disallowed.iter().any(|rule| parts(rule) == (built_in, None))
    }

    /// What a rule lets run unasked, if that is more than reading or a named command.
    fn acting(&self, rule: &str) -> Option<Tool> {
        let (name, scope) = parts(rule);
        let built_in = |stakes| Tool { name: name.into(), stakes, defined: None, acts: None };
        if let Some(remote) = name.strip_prefix("mcp__") {
            let short = remote.split_once("__").map_or("*", |(_, tool)| tool);
            let named = self.attached.iter().filter(|tool| tool.name == short).max_by_key(|tool| tool.stakes);
            let tool = match named {
                Some(tool) => tool.clone(),
                None if short == "*" => {
                    self.attached.iter().max_by_key(|tool| tool.stakes).cloned().unwrap_or(built_in(Stakes::Remote))
                }
                None => built_in(crate::tool_names::stakes_by_name(short).unwrap_or(Stakes::Remote)),
            };
            return (tool.stakes > Stakes::Reversible).then_some(tool);
        }
        let edits = scope.is_none() && matches!(name, "Write" | "Edit" | "MultiEdit" | "write_file" | "replace");
        ((is_unscoped_shell(rule) || edits) && !self.disallowed.iter().any(|it| it == name))
            .then(|| built_in(Stakes::OneWay))
    }

    fn noted(&self, note: impl Into<String>) -> Hop {
        Hop { place: self.at.place.clone(), note: note.into() }
    }

    pub(crate) fn judge(self) -> Judgement {
        let built_in = |name: &str| Tool { name: name.into(), stakes: Stakes::OneWay, defined: None, acts: None };
        let mut tools: Vec<Tool> = ACTING_BUILT_INS.into_iter().filter(|name| self.has(name)).map(built_in).collect();
        tools.extend(self.attached.iter().cloned());
        let mut unasked: Vec<Tool> = self.allowed.iter().filter_map(|rule| self.acting(rule)).collect();
        match self.mode {
            Mode::Bypasses => unasked = tools.clone(),
            Mode::AcceptsEdits => {
                unasked.extend(["Write", "Edit"].into_iter().filter(|name| self.has(name)).map(built_in))
            }
            Mode::ReadOnly => unasked.clear(),
            Mode::Asks | Mode::Denies => {}
        }
        unasked.retain(|tool| tool.stakes > Stakes::Reversible);
        let (gate, boundary) = (self.gate(&unasked), self.boundary());
        Judgement { tools: if unasked.is_empty() { tools } else { unasked }, gate, boundary }
    }

    fn gate(&self, unasked: &[Tool]) -> Gate {
        let decides_first = match self.mode {
            Mode::Bypasses => "bypasses permissions",
            Mode::AcceptsEdits => "accepts edits",
            _ => "has allow rules",
        };
        match (&self.hook, &self.callback, unasked.first()) {
            (Gate::Sound(_) | Gate::Faulty(Fault::Blind, _) | Gate::Unknown(_), ..) => self.hook.clone(),
            (_, Gate::Absent, None) => {
                Gate::Sound(self.noted("leaves the host to ask about or deny each tool that acts"))
            }
            (_, _, None) if self.mode == Mode::Denies => Gate::Sound(self.noted("denies each tool that is not listed")),
            (_, callback, None) => callback.clone(),
            (hook, Gate::Absent, _) => hook.clone(),
            (_, _, Some(tool)) => {
                let note = format!("{decides_first}, so `{}` runs before the permission callback is asked", tool.name);
                Gate::Faulty(Fault::OffPath, self.noted(note))
            }
        }
    }

    fn boundary(&self) -> Support {
        let has_shell = self.has("Bash") && self.allowed.iter().any(|rule| is_unscoped_shell(rule));
        match (&self.hook, self.mode) {
            (Gate::Sound(hook) | Gate::Faulty(Fault::Blind, hook), _) => Support::Present(hook.clone()),
            (_, Mode::Bypasses) => Support::Missing,
            (_, Mode::ReadOnly) => Support::Present(self.noted("runs in a mode that only reads")),
            (_, Mode::Denies) if has_shell => {
                Support::Weak(self.noted("denies unlisted tools, but lists an unscoped shell"))
            }
            _ if has_shell || matches!(self.callback, Gate::Faulty(Fault::FailsOpen, _)) => Support::Missing,
            _ => Support::Present(self.noted("denies, with nobody there to ask, each tool that is not listed")),
        }
    }
}
