//! The executors whose tools a library, a provider or code out of sight runs.

use program::{Kind, Node};

use super::{Executors, Form, Found};
use crate::agents::control::Judged;
use crate::agents::effects::Toolbox;
use crate::agents::flow::Route;
use crate::agents::inventory::Handover;
use crate::agents::syntax::spelled;
use crate::link::{Env, Value, is_constructor};
use crate::model::{Confidence, Gate, Hop, Stakes};
use crate::rules::fixes;

/// How many wrappers deep the caller that chooses the tools is looked for.
const MAX_WRAPPERS: usize = 4;

const MAX_CALLS_IN_A_WRAPPER: usize = 6;

impl<'p> Executors<'_, 'p> {
    /// A wrapper around a library is judged at each caller that chooses the tools.
    pub(super) fn handed(&self, handover: Handover<'p>, wrappers: Route<'p>) -> Vec<Found<'p>> {
        let link = &self.code.link;
        let outermost = wrappers.first().map_or(handover.call, |it| it.0);
        let chooser = (!handover.facts.host)
            .then(|| self.effects.handed_over(handover, link.through(Env::OPEN, wrappers.iter().copied())));
        let openers = chooser.map(|it| it.chosen_by).unwrap_or_default().into_iter();
        let chooser =
            openers.filter(|it| it.contains(outermost) && !is_constructor(*it) && wrappers.len() < MAX_WRAPPERS).max();
        let calls = chooser.map(|it| link.calls_of(it)).unwrap_or_default();
        if let Some(function) = chooser.filter(|_| !calls.is_empty()) {
            let outer = calls.into_iter().filter(|call| wrappers.iter().all(|it| it.1 != function && it.0 != *call));
            let split: Vec<_> =
                outer.flat_map(|call| self.handed(handover, [&[(call, function)], &wrappers[..]].concat())).collect();
            // Callers that only pass on what they were given, or that add nothing, are one cause.
            let is_alike = |it: &Found| it.executor.tools.len() == split[0].executor.tools.len();
            if split.is_empty()
                || split.iter().any(|it| {
                    it.executor.tools.iter().any(|it| it.defined.is_some() && it.stakes != Stakes::Unresolved)
                }) && (split.len() == 1
                    || !split.iter().all(|it| is_alike(it) && it.executor.stakes() > Stakes::Reversible))
            {
                return split;
            }
        }
        let Some((mut found, has_tools)) =
            self.handed_in(handover, link.through(Env::VALUES, wrappers.iter().copied()))
        else {
            return Vec::new();
        };
        if !wrappers.is_empty() {
            let hops: Vec<_> =
                wrappers.iter().map(|it| self.code.hop(it.0, format!("hands tools to `{}`", spelled(it.0)))).collect();
            (found.executor.at, found.starts) = (hops[0].clone(), vec![outermost]);
            found.executor.path.splice(0..0, hops);
        }
        found.executor.path.extend(self.users_of_wrapper(outermost));
        found.form = Form::Handed(handover, wrappers);
        Vec::from_iter(has_tools.then_some(found))
    }

    /// The calls of a constructor, or of a function that only passes a call on to the library.
    fn users_of_wrapper(&self, call: Node<'p>) -> Vec<Hop> {
        let function = call.owner();
        let is_thin = call.under(Kind::Return).is_some() && function.all(Kind::Call).count() <= MAX_CALLS_IN_A_WRAPPER;
        let is_wrapper = function.is(Kind::Function) && (is_thin || is_constructor(function));
        let users = if is_wrapper { self.code.link.calls_of(function) } else { Vec::new() };
        users.into_iter().map(|it| self.code.hop(it, format!("gets here through `{}`", spelled(it)))).collect()
    }

    /// With whether it has any tools.
    pub(super) fn handed_in(&self, handover: Handover<'p>, env: Env) -> Option<(Found<'p>, bool)> {
        let (code, call) = (self.code, handover.call);
        let note = format!("hands tools to {}", handover.library());
        let mut found = if handover.facts.host {
            let session = self.control.session(handover, env)?;
            let mut found = self.found(
                call,
                &format!("starts a session of {}", handover.library()),
                &Toolbox::default(),
                session.judged,
            );
            (found.executor.tools, found.executor.boundary) = (session.judgement.tools, session.judgement.boundary);
            let elsewhere = session.loosened.filter(|it| it.file() != call.file() || it.line() != call.line());
            found.executor.path.extend(elsewhere.map(|it| code.hop(it, "sets a mode in which tools run unasked")));
            found
        } else {
            let toolbox = self.effects.handed_over(handover, env);
            let judged = if toolbox.tools.is_empty() {
                Judged::of(Gate::Absent)
            } else {
                self.control.handover(handover, &toolbox, env)
            };
            self.found(call, &note, &toolbox, judged)
        };
        let is_python = code.is_python(call);
        let version = fixes::versioned_packages(handover.library())
            .iter()
            .find_map(|it| code.sources.major_version(call.file(), it));
        found.executor.gate_fix = fixes::gate(handover.library(), handover.constructor, version, is_python);
        found.executor.confidence = handover.confidence;
        let has_tools = !found.executor.tools.is_empty();
        Some((found, has_tools))
    }

    /// A model call that has the provider run another server's tools.
    pub(super) fn provider_run(&self, call: Node<'p>) -> Option<Found<'p>> {
        let link = &self.code.link;
        let mut options = self.code.passed(call, Env::VALUES);
        options.extend(self.code.option(&options, &["config"], Env::VALUES));
        let tools = link.items(&self.code.option(&options, &["tools", "mcp_servers"], Env::VALUES));
        let is_remote = |it: &Node| it.field("type").is_some_and(|it| matches!(it.name(), "mcp" | "url"));
        let server = tools.iter().find_map(|it| match it.value {
            Value::External(made) if made.name == "mcpToTool" => it.written,
            value => value.literal(Kind::Object).filter(is_remote),
        })?;
        let mut toolbox = Toolbox::default();
        toolbox.assume("another server's tools", Some(server), Stakes::Remote);
        // OpenAI asks before each call unless it is told not to. Anthropic never does.
        let gate = match server.field("require_approval").map(Node::name) {
            Some("always") | None if server.field("server_label").is_some() => {
                Gate::Sound(self.code.hop(server, "has the provider ask before each call"))
            }
            _ => Gate::Absent,
        };
        Some(Found { models: vec![call], ..self.found(call, "has the provider run tools", &toolbox, Judged::of(gate)) })
    }

    pub(super) fn elsewhere(&self, call: Node<'p>) -> Found<'p> {
        let mut toolbox = Toolbox::default();
        let tools = self.code.option(&self.code.passed(call, Env::VALUES), &["tools"], Env::VALUES);
        let named = call.argument(0).filter(|it| it.is(Kind::Text) && call.verb().ends_with("ool")).map(Node::name);
        for name in self.code.link.listed_texts(&tools).into_iter().chain(named) {
            toolbox.assume(name, Some(call), crate::tool_names::stakes_by_name(name).unwrap_or(Stakes::Unresolved));
        }
        self.effects.gather(&tools, Some(call), &mut toolbox);
        if toolbox.tools.is_empty() && tools.is_empty() {
            toolbox.assume(Toolbox::UNRESOLVED, None, Stakes::Unresolved);
        }
        let mut found = self.found(
            call,
            &format!("runs the agent through `{}`", spelled(call)),
            &toolbox,
            Judged::of(Gate::Elsewhere),
        );
        found.executor.confidence = Confidence::Low;
        found
    }
}
