//! Executors whose bodies are not in the tree: a fragment's `runAgent`, and those that `sayso.toml` names.

use program::{Kind, Node};

use super::Found;
use crate::agents::Reader;
use crate::agents::gates::Judged;
use crate::agents::syntax::spelled;
use crate::agents::tools::Toolbox;
use crate::link::Env;
use crate::model::{Confidence, Gate, Stakes};

const FUNCTIONS: &str = "runAgent run_agent executeAgent execute_agent invokeAgent invoke_agent startAgent runAgentLoop \
    executeTool execute_tool invokeTool invokeTools";
const OBJECTS: [&str; 4] = ["agent.run", "agent.invoke", "agent.execute", "orchestrator.run"];

impl<'p> Reader<'p> {
    pub(super) fn undefined_executors(&self, others: &[Found<'p>]) -> Vec<Found<'p>> {
        let calls_to = |name| self.link.mentions(name).iter().filter_map(|it| it.called()).collect::<Vec<_>>();
        let mut calls: Vec<_> = FUNCTIONS.split(' ').flat_map(calls_to).collect();
        for phrase in OBJECTS {
            let modules = self.link.sources.mentioning(phrase).filter_map(|file| self.link.sources.module(file));
            calls.extend(modules.flat_map(|it| it.root().all(Kind::Call)).filter(|&call| spelled(call) == phrase));
        }
        calls.retain(|&call| self.is_undefined(call) && !others.iter().any(|other| other.sites.contains(&call)));
        calls.extend(self.settings.executors.iter().flat_map(|name| calls_to(name)));
        calls.sort_unstable();
        calls.dedup();
        calls.into_iter().map(|call| self.undefined_executor(call)).collect()
    }

    /// Whether a call goes to a name that is defined nowhere, or to an empty stub.
    pub(super) fn is_undefined(&self, call: Node<'p>) -> bool {
        let callees = self.link.callees(call);
        let is_stub = |function: &Node| {
            function.body().is_some_and(|body| body.all(Kind::Call).next().is_none() && body.source().len() < 80)
        };
        let root = call.first().and_then(|callee| callee.walk().last());
        match &callees[..] {
            [] => root.is_some_and(|it| {
                it.is(Kind::Name)
                    && matches!(self.externals(it)[..], [only] if only.is_undefined() && only.call.is_none())
            }),
            [only] => is_stub(only) && only.under(Kind::Property).is_none(),
            _ => false,
        }
    }

    fn undefined_executor(&self, call: Node<'p>) -> Found<'p> {
        let options: Vec<_> = call.arguments().flat_map(|it| self.link.values(it, Env::VALUES).to_vec()).collect();
        let mut toolbox = Toolbox { schemas_count: true, ..Toolbox::default() };
        let tools = self.option(&options, &["tools"], Env::VALUES);
        let named = call.child(1).filter(|it| it.is(Kind::Text) && call.verb().ends_with("ool")).map(Node::name);
        for name in self.link.listed_texts(&tools).into_iter().chain(named) {
            toolbox.assume(name, Some(call), crate::agents::stakes_by_name(name).unwrap_or(Stakes::Unresolved));
        }
        self.collect_tools(&tools, &mut toolbox);
        if toolbox.tools.is_empty() && tools.is_empty() {
            toolbox.assume(Toolbox::UNRESOLVED, None, Stakes::Unresolved);
        }
        let at = self.hop(call, format!("runs the agent through `{}`", spelled(call)));
        let mut found = self.found(call, at, toolbox, Judged::of(Gate::Elsewhere));
        found.executor.confidence = Confidence::Low;
        found
    }
}
