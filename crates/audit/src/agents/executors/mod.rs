//! Finds where a model's tool calls get run.

mod actions;
mod checkpoints;
mod claude;
mod dispatch;
mod dispatch_gates;
mod dispatch_sites;
mod handovers;
mod library;
mod own_formats;
mod processes;
mod undefined;

use program::{Kind, Node};

use super::Reader;
use super::gates::Judged;
use super::syntax::chain;
use super::tools::Toolbox;
use crate::facts::FRAMEWORKS;
use crate::model::{Confidence, Executor, Fault, Gate, Hop, Stakes, Support};

/// An executor, with the nodes that the rest of the reading starts from.
pub(super) struct Found<'p> {
    pub(super) executor: Executor,
    /// The calls that set it going.
    pub(super) sites: Vec<Node<'p>>,
    /// The calls inside it that relay or run each tool call.
    pub(super) dispatches: Vec<Node<'p>>,
    /// The call that builds it, if it is an object to be run later.
    pub(super) object: Option<Node<'p>>,
    pub(super) judged: Judged<'p>,
    pub(super) toolbox: Toolbox<'p>,
    /// It is an executor only on paths that consult a model first.
    pub(super) needs_model: bool,
    /// Limits that a caller passes in have no effect on it.
    pub(super) ignores_limits: bool,
    /// Callers that give it other tools, and so are executors of their own.
    pub(super) judged_apart: Vec<Node<'p>>,
}

impl<'p> Reader<'p> {
    pub(super) fn executors(&self) -> Vec<Found<'p>> {
        let mut all = self.library_executors();
        all.extend(self.host_processes());
        all.extend(self.dispatchers(&all));
        all.extend(self.undefined_executors(&all));
        all.extend(self.action_pickers());
        all.retain(|found| !found.executor.tools.is_empty() && !found.sites.iter().all(|&site| self.is_dead(site)));
        all
    }

    fn found(&self, site: Node<'p>, at: Hop, toolbox: Toolbox<'p>, judged: Judged<'p>) -> Found<'p> {
        let boundary = match &judged.gate {
            Gate::Sound(gate) | Gate::Faulty(Fault::Blind, gate) if judged.rubber_stamp.is_none() => {
                Support::Present(gate.clone())
            }
            _ => self.boundary_in_tools(&toolbox),
        };
        let executor = Executor {
            path: vec![at.clone()],
            at,
            tools: self.modelled(&toolbox),
            gate: judged.gate.clone(),
            boundary,
            attended: true,
            confidence: Confidence::Medium,
            gate_fix: crate::rules::fixes::gate("", "", None, self.is_python(site)),
        };
        Found {
            executor,
            sites: vec![site],
            dispatches: Vec::new(),
            object: None,
            judged,
            toolbox,
            needs_model: false,
            ignores_limits: false,
            judged_apart: Vec::new(),
        }
    }

    /// A gate that each tool has to bring along itself.
    fn gate_in_tools(&self, toolbox: &Toolbox<'p>) -> Judged<'p> {
        let mut best = Judged::of(Gate::Absent);
        for tool in toolbox.tools.iter().filter(|tool| tool.opt_in.is_some() || tool.deed.stakes != Stakes::Read) {
            let own = tool.bodies.iter().filter(|body| body.is(Kind::Function)).map(|&body| self.gate_of_tool(body));
            let own = own.fold(Judged::of(Gate::Absent), Judged::or);
            if let Some(at) = tool.opt_in.or(own.checks.first().map(|check| check.node)) {
                let note = format!("asks for `{}` alone, so a tool that does not opt in just runs", tool.name);
                best = best.or(Judged { gate: Gate::Faulty(Fault::FailsOpen, self.hop(at, note)), ..own });
            }
        }
        best
    }

    /// Whether a call asks a model, going by the end of its callee.
    pub(super) fn asks_model(&self, call: Node<'p>) -> bool {
        let is_end = |known: &&str| known.rsplit('.').eq(chain(call).take(known.matches('.').count() + 1));
        let is_messaging =
            || call.verb() == "create" && call.arguments().any(|it| it.field("body").or(it.field("to")).is_some());
        FRAMEWORKS.iter().flat_map(|framework| framework.model_calls).any(is_end) && !is_messaging()
    }

    /// Code under `if (false)`, or in a function that its own module neither uses nor exports.
    pub(super) fn is_dead(&self, node: Node<'p>) -> bool {
        let is_never = |it: Node| {
            it.is(Kind::If)
                && it.first().is_some_and(|test| test.is(Kind::False))
                && it.child(1).is_some_and(|branch| branch.contains(node))
        };
        if node.ancestors().any(is_never) {
            return true;
        }
        let top = node.ancestors().find(|it| it.under(Kind::Module).is_some() && it.is(Kind::Assign));
        let Some(top) = top.filter(|it| it.child(1).is_some_and(|value| value.is(Kind::Function))) else {
            return false;
        };
        let is_module = !self.is_python(node) && node.module().root().children_of(Kind::Export).next().is_some();
        let unused = |variable: Node<'p>| self.link.references(variable).iter().all(|&it| top.contains(it));
        is_module && top.first().filter(|it| it.is(Kind::Bind)).is_some_and(unused)
    }
}
