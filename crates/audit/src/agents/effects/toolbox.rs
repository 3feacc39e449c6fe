//! The tools of one executor.

use program::Node;
use rustc_hash::FxHashSet;

use super::Deed;
use crate::agents::code::Code;
use crate::agents::syntax::spelled;
use crate::link::Value;
use crate::model::{self, Stakes};
use crate::tool_names::stakes_by_name;
use crate::words;

pub(in crate::agents) struct Tool<'p> {
    pub(in crate::agents) name: String,
    pub(in crate::agents) defined: Option<Node<'p>>,
    pub(in crate::agents) bodies: Vec<Node<'p>>,
    pub(in crate::agents) deed: Deed<'p>,
    /// The option with which it asks its library for approval.
    pub(in crate::agents) opts_in: Option<Node<'p>>,
}

#[derive(Default)]
pub(in crate::agents) struct Toolbox<'p> {
    pub(in crate::agents) tools: Vec<Tool<'p>>,
    /// The functions whose callers choose the tools.
    pub(in crate::agents) chosen_by: Vec<Node<'p>>,
    pub(super) seen: FxHashSet<Value<'p>>,
}

impl<'p> Toolbox<'p> {
    pub(in crate::agents) const UNRESOLVED: &'static str = "tools that could not be resolved";

    pub(in crate::agents) fn assume(&mut self, name: &str, defined: Option<Node<'p>>, stakes: Stakes) {
        self.tools.push(Tool {
            name: name.into(),
            defined,
            bodies: Vec::new(),
            deed: Deed::assumed(stakes),
            opts_in: None,
        });
    }

    pub(super) fn assume_by_name(&mut self, name: &str, defined: Option<Node<'p>>) {
        match stakes_by_name(name) {
            _ if defined.is_some() && words::REMOTE_TOOLS.within(name) || name == "tools" => {
                self.assume("another server's tools", defined, Stakes::Remote)
            }
            stakes => {
                self.assume(name, defined, stakes.filter(|&it| it != Stakes::Reversible).unwrap_or(Stakes::Unresolved))
            }
        }
    }

    pub(in crate::agents) fn stakes(&self) -> Stakes {
        self.tools.iter().map(|tool| tool.deed.stakes).max().unwrap_or(Stakes::Read)
    }

    /// Leaves only the tools of these names. One that was not seen is taken to be remote.
    pub(in crate::agents) fn keep(&mut self, names: &[&str]) {
        let has_others = self.tools.iter().any(|it| it.bodies.is_empty() && it.name.contains(' '));
        let missing: Vec<_> =
            names.iter().filter(|name| has_others && self.tools.iter().all(|it| it.name != **name)).collect();
        self.tools.retain(|tool| names.contains(&tool.name.as_str()));
        missing.into_iter().for_each(|name| self.assume_by_name(name, None));
    }

    /// The tools as the rules see them.
    pub(in crate::agents) fn modelled(&self, code: &Code<'p>) -> Vec<model::Tool> {
        let tool = |it: &Tool<'p>| model::Tool {
            name: if it.name.is_empty() { "a tool with no name".into() } else { it.name.clone() },
            stakes: it.deed.stakes,
            defined: it.defined.map(|it| code.place(it)),
            acts: it.deed.call.filter(|_| it.deed.stakes > Stakes::Read).map(|call| {
                let certainty = if it.deed.stakes == Stakes::Unresolved { ", which is not known to read" } else { "" };
                code.hop(call, format!("calls `{}`{certainty}", spelled(call)))
            }),
        };
        self.tools.iter().map(tool).collect()
    }
}
