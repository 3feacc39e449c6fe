//! The executors: where tools are handed to a library, and where a reply picks what the project's own code does.

use std::collections::BTreeMap;

use program::{Kind, Node};

use super::code::Code;
use super::control::{Control, Judged};
use super::effects::{Deed, Effects, Tool, Toolbox};
use super::flow::{Choice, Flow, Part, Route, Sink};
use super::inventory::{Handover, Inventory};
use super::syntax::{each_argument, is_statement, routine, spelled};
use crate::facts::Effect;
use crate::link::{Env, Value, is_constructor};
use crate::model::{self, Confidence, Fault, Gate, Hop, Stakes, Support};
use crate::rules::fixes;
use crate::words;

/// How many wrappers deep the caller that chooses the tools is looked for.
const MAX_WRAPPERS: usize = 4;

const MAX_CALLS_IN_A_WRAPPER: usize = 6;

const ENOUGH_LOOPS: usize = 3;

/// A branch that acts only this far down goes on with other work, and does not carry out an answer.
const MAX_ACTION_DISTANCE: u8 = 3;

/// How many of one loop's ways to a tool are tried.
const MAX_WAYS: usize = 8;

pub(super) struct Found<'p> {
    pub(super) site: Node<'p>,
    pub(super) form: Form<'p>,
    /// The calls that set it going.
    pub(super) starts: Vec<Node<'p>>,
    /// The model calls whose replies it carries out.
    pub(super) models: Vec<Node<'p>>,
    pub(super) executor: model::Executor,
    pub(super) judged: Judged<'p>,
}

#[derive(Clone)]
pub(super) enum Form<'p> {
    /// With the calls of the wrappers that choose its tools, outermost first.
    Handed(Handover<'p>, Route<'p>),
    Written(Choice, Vec<Route<'p>>),
    /// A host's process, or an executor whose body is not here.
    Opaque,
}

pub(super) struct Executors<'c, 'p> {
    pub(super) code: &'c Code<'p>,
    pub(super) flow: &'c Flow<'p>,
    pub(super) effects: &'c Effects<'c, 'p>,
    pub(super) inventory: &'c Inventory<'p>,
    pub(super) control: &'c Control<'c, 'p>,
}

impl<'p> Executors<'_, 'p> {
    pub(super) fn find(&self, inventory: &Inventory<'p>) -> Vec<Found<'p>> {
        let mut all: Vec<_> = inventory.handovers.iter().flat_map(|&it| self.handed(it, Route::new())).collect();
        let written = self.written();
        // Tools with no body in sight are only schemas, if the project's own code goes on to run their calls.
        all.retain(|it| {
            let is_run_here = matches!(it.form, Form::Handed(handover, _) if written.iter().any(|own| own.models.contains(&handover.call) && matches!(own.form, Form::Written(Choice::Lookup | Choice::Tool, _)) && own.executor.stakes() > Stakes::Reversible));
            !is_run_here || it.executor.tools.iter().any(|it| it.acts.is_some())
        });
        all.extend(written);
        all.extend(
            inventory
                .calls
                .iter()
                .filter_map(|it| self.provider_run(it.call))
                .filter(|it| !inventory.handovers.iter().any(|handover| handover.call == it.site)),
        );
        all.extend(inventory.hosts.iter().map(|(site, host)| Found {
            executor: host.clone(),
            ..self.found(*site, "", &Toolbox::default(), Judged::of(host.gate.clone()))
        }));
        all.extend(inventory.runners.iter().map(|&call| self.elsewhere(call)));
        all
    }

    fn found(&self, site: Node<'p>, note: &str, toolbox: &Toolbox<'p>, mut judged: Judged<'p>) -> Found<'p> {
        judged.seen.extend(self.control.self_approval(toolbox).filter(|_| judged.strength() <= 1));
        let at = self.code.hop(site, note);
        let executor = model::Executor {
            path: vec![at.clone()],
            at,
            tools: toolbox.modelled(self.code),
            gate: judged.gate.clone(),
            boundary: judged.boundary(),
            attended: true,
            started_by: None,
            confidence: Confidence::High,
            gate_fix: fixes::gate("", "", None, self.code.is_python(site)),
        };
        Found { site, form: Form::Opaque, starts: vec![site], models: Vec::new(), executor, judged }
    }

    /// The tools and the boundary of an executor, as one caller's own constants make them.
    pub(super) fn as_called(&self, found: &Found<'p>, start: Node<'p>, env: Env) -> Option<(Stakes, Support)> {
        let again = match &found.form {
            Form::Handed(handover, wrappers) => {
                self.handed_in(*handover, self.code.link.through(env, wrappers.iter().copied()))?.0
            }
            Form::Written(choice, routes) => {
                let route = routes.iter().find(|it| it.first().map_or(found.site, |it| it.0) == start)?;
                let toolbox = self.tools_at(found.site, *choice, self.code.link.through(env, route.iter().copied()));
                let is_worth_a_trial = found.judged.strength() > 0;
                let judged = if is_worth_a_trial {
                    self.control.dispatch(found.site, route, &toolbox, env)
                } else {
                    found.judged.clone()
                };
                let stakes = if *choice == Choice::Lookup { toolbox.stakes() } else { found.executor.stakes() };
                return Some((stakes, judged.boundary()));
            }
            Form::Opaque => return None,
        };
        Some((again.executor.stakes(), again.executor.boundary))
    }

    /// A wrapper around a library is judged at each caller that chooses the tools.
    fn handed(&self, handover: Handover<'p>, wrappers: Route<'p>) -> Vec<Found<'p>> {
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
    fn handed_in(&self, handover: Handover<'p>, env: Env) -> Option<(Found<'p>, bool)> {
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
    fn provider_run(&self, call: Node<'p>) -> Option<Found<'p>> {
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

    fn elsewhere(&self, call: Node<'p>) -> Found<'p> {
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

    fn tools_at(&self, site: Node<'p>, choice: Choice, env: Env) -> Toolbox<'p> {
        let mut toolbox = Toolbox::default();
        match choice {
            Choice::Lookup => return self.effects.dispatched(site, env),
            Choice::Tool => toolbox.tools = self.effects.branches(site),
            Choice::Action => toolbox.tools = self.effects.actions(site),
            Choice::Command | Choice::Input => {
                let deed = Deed {
                    stakes: Stakes::OneWay,
                    effect: self.code.effect_of(site, env),
                    call: Some(site),
                    distance: 0,
                };
                toolbox.tools.push(Tool {
                    name: spelled(site),
                    defined: None,
                    bodies: Vec::new(),
                    deed,
                    opts_in: None,
                });
            }
        }
        toolbox
    }

    /// Whether the code at a sink runs tools, and does not merely show, record or convert their calls.
    fn carries_out(&self, sink: &Sink<'p>, toolbox: &Toolbox<'p>) -> bool {
        let is_given_them = |call: Node<'p>| each_argument(call).flat_map(Node::walk).any(|it| self.is_arguments(it));
        let is_outward = toolbox.tools.iter().any(|it| it.deed.is_outward());
        let answers = |tool: &Tool<'p>| {
            // A helper that only computes, and that several branches share, puts their calls into words.
            let only_words = |helper: &Node<'p>| {
                let calls_it = |tool: &&Tool<'p>| {
                    tool.bodies.iter().flat_map(|it| it.all(Kind::Call)).any(|it| it.verb() == helper.name())
                };
                self.effects.is_stub(*helper) && toolbox.tools.iter().filter(calls_it).count() > 1
            };
            let is_work = |it: Node<'p>| {
                !self.code.link.callees(it).iter().all(only_words)
                    || self.code.link.callees(it).is_empty() && self.code.effect_of(it, Env::TYPES) != Effect::Reads
                    || self.code.is_undefined(it) && it.receiver().is_none() && it.verb().contains('_')
            };
            tool.bodies
                .iter()
                .flat_map(|it| it.all(Kind::Call))
                .any(|it| !is_statement(it) && (is_given_them(it) || it.argument(0).is_none()) && is_work(it))
        };
        // A library that runs the tools itself still shows their calls.
        let only_watches = || {
            !sink.models.is_empty()
                && sink.models.iter().all(|&call| self.inventory.calls.iter().all(|it| it.call != call))
        };
        // Functions that call nothing, beside libraries that run their own tools, put those tools' calls into words.
        let only_describes = || {
            sink.models.is_empty()
                && !self.inventory.handovers.is_empty()
                && self.inventory.calls.iter().all(|it| self.effects.handover_at(it.call).is_some())
                && toolbox.tools.iter().all(|it| !it.bodies.is_empty() && it.deed.call.is_none())
        };
        match sink.choice {
            Choice::Lookup if only_describes() => false,
            // With no model in sight, only a fragment's registry or a tool that plainly acts is worth a word.
            _ if self.inventory.places().next().is_none() && !is_outward && !self.is_a_fragment(sink.site) => false,
            Choice::Lookup => self.runs_a_tool(sink, toolbox) || !sink.is_guessed && sink.site.receiver().is_some(),
            Choice::Tool => {
                // A view of a call, with no model in sight, is passed the call's name and does nothing with its arguments.
                let is_given_any = || {
                    toolbox
                        .tools
                        .iter()
                        .flat_map(|it| &it.bodies)
                        .flat_map(|it| it.all(Kind::Call))
                        .any(|it| is_given_them(it) && !self.code.link.callees(it).is_empty())
                };
                let changes_what_it_names = |tool: &Tool<'p>| {
                    tool.deed.stakes == Stakes::OneWay
                        && tool.deed.distance == 0
                        && tool.deed.call.is_some_and(is_given_them)
                };
                is_outward && (!sink.is_guessed || is_given_any())
                    || toolbox.tools.iter().any(changes_what_it_names) && !sink.models.is_empty() && !only_watches()
                    || toolbox.tools.iter().any(answers) && !self.code.is_in_browser(sink.site) && !only_watches()
            }
            Choice::Action => {
                toolbox.tools.iter().any(|it| it.deed.is_grave() && it.deed.distance <= MAX_ACTION_DISTANCE)
            }
            // A host that is given the model's words as its prompt is judged as a host.
            Choice::Command => self.inventory.hosts.iter().all(|it| it.0 != sink.site),
            Choice::Input => !sink.models.is_empty() && words::DESTROYS.starts(sink.site.verb()),
        }
    }

    fn is_arguments(&self, node: Node<'p>) -> bool {
        match self.flow.part_of(node) {
            Some(Part::Call) => node.is(Kind::Name) && node.read_by().is_none(),
            part => part == Some(Part::Data),
        }
    }

    /// What is looked up by the model's word is given its arguments, or is seen to act whatever it is given.
    fn runs_a_tool(&self, sink: &Sink<'p>, toolbox: &Toolbox<'p>) -> bool {
        let acts = || !sink.models.is_empty() && toolbox.tools.iter().any(|it| it.deed.is_outward());
        self.is_given_arguments(sink.site) || sink.site.receiver().is_none() && acts()
    }

    fn is_given_arguments(&self, call: Node<'p>) -> bool {
        let prepared = call.receiver().map(|it| self.code.definition(it)).filter(|it| it.is(Kind::Call));
        call.arguments()
            .chain(prepared)
            .flat_map(|it| self.code.origins(it))
            .flat_map(Node::walk)
            .any(|it| self.is_arguments(it) || matches!(it.name(), "args" | "arguments" | "params" | "input"))
    }

    fn is_a_fragment(&self, site: Node<'p>) -> bool {
        let is_missing = |it: Node<'p>| {
            it.is(Kind::Name)
                && it.read_by().is_some()
                && self.code.is_undefined(it)
                && it.name().contains(char::is_alphabetic)
                && !matches!(it.name(), "JSON" | "console")
        };
        self.code.origins(site).into_iter().flat_map(Node::walk).any(is_missing) || super::flow::is_remote(site)
    }

    /// One executor for each loop: its worst way to a tool. Loops that share a dispatch and its fault are one.
    fn written(&self) -> Vec<Found<'p>> {
        let is_in_a_chain = |sink: &&Sink<'p>| self.flow.sinks.iter().any(|it| it.site.otherwise() == Some(sink.site));
        let mut loops: BTreeMap<Node<'p>, Vec<(&Sink<'p>, &Route<'p>)>> = BTreeMap::new();
        let mut toolboxes = BTreeMap::new();
        for sink in self.flow.sinks.iter().filter(|it| !is_in_a_chain(it)) {
            let toolbox = self.tools_at(sink.site, sink.choice, Env::VALUES);
            if self.carries_out(sink, &toolbox) {
                toolboxes.insert(sink.site, toolbox);
                sink.routes.iter().for_each(|route| {
                    loops.entry(routine(route.first().map_or(sink.site, |it| it.0))).or_default().push((sink, route))
                });
            }
        }
        let (mut all, mut each) = (Vec::<Found<'p>>::new(), Vec::new());
        for ways in loops.values() {
            each.extend(self.worst_way(ways, &toolboxes, &each));
        }
        let met: Vec<_> = each.iter().flat_map(|it| it.judged.met.iter().copied()).collect();
        for mut found in each {
            self.doubt(&mut found, &met);
            let same = all
                .iter_mut()
                .find(|it| it.site == found.site && (it.judged.strength() < 2) == (found.judged.strength() < 2));
            match (same, found) {
                (
                    Some(Found { form: Form::Written(_, routes), starts, models, executor, .. }),
                    Found { form: Form::Written(_, more), starts: others, models: theirs, executor: other, .. },
                ) => {
                    let new = other.path.into_iter().filter(|hop| !executor.path.contains(hop));
                    let also: Vec<_> = new.map(|hop| Hop { note: format!("also {}", hop.note), ..hop }).collect();
                    executor.path.extend(also);
                    routes.extend(more);
                    starts.extend(others);
                    models.extend(theirs);
                }
                (_, found) => all.push(found),
            }
        }
        self.mark_second_paths(&mut all);
        all
    }

    /// A way with no gate on it may yet be taken only by calls that were cleared before.
    fn doubt(&self, found: &mut Found<'p>, met: &[Node<'p>]) {
        let Form::Written(Choice::Lookup | Choice::Tool, routes) = &found.form else { return };
        let sites: Vec<_> = routes.iter().flatten().map(|it| it.0).chain([found.site]).collect();
        if let Some(check) = matches!(found.judged.gate, Gate::Absent)
            .then(|| self.control.earlier_pass(&sites, &|it| met.contains(&it)))
            .flatten()
        {
            found.judged.gate = Gate::Unknown(
                self.code.hop(check, "may clear each call beforehand, but could not be followed to the dispatch"),
            );
            (found.executor.gate, found.executor.boundary) = (found.judged.gate.clone(), found.judged.boundary());
        }
    }

    /// A runner that several loops have been seen to pass with no sound gate is not tried again for each further loop.
    fn judge_way(&self, site: Node<'p>, route: &Route<'p>, toolbox: &Toolbox<'p>, earlier: &[Found<'p>]) -> Judged<'p> {
        let as_before = (0..route.len().saturating_sub(1)).find_map(|own| {
            let shares_the_rest = |it: &&Found<'p>| {
                let is_shared = matches!(&it.form, Form::Written(_, routes) if routes[0].ends_with(&route[own + 1..]));
                it.site == site && it.judged.strength() <= 1 && is_shared
            };
            let before = earlier.iter().filter(shares_the_rest).nth(ENOUGH_LOOPS - 1)?;
            Some((own, before))
        });
        let has_no_gate_of_its_own = |own: usize| {
            self.control.dispatch(route[own].0, &route[..own].to_vec(), toolbox, Env::VALUES).strength() == 0
        };
        match as_before {
            Some((own, before)) if has_no_gate_of_its_own(own) => before.judged.clone(),
            _ => self.control.dispatch(site, route, toolbox, Env::VALUES),
        }
    }

    /// With no registry to add a tool to, it is enough that each action has a gate, however far in it stands.
    fn judge_actions(&self, route: &Route<'p>, toolbox: &Toolbox<'p>) -> Option<Judged<'p>> {
        let judge = |tool: &Tool<'p>| {
            let whole = [route.clone(), self.effects.route_in(tool)?].concat();
            Some(self.control.dispatch(tool.deed.call?, &whole, &Toolbox::default(), Env::VALUES))
                .filter(|it| it.strength() > 1)
        };
        let judged: Option<Vec<_>> = toolbox.tools.iter().filter(|it| it.deed.is_grave()).map(judge).collect();
        judged?.into_iter().min_by_key(Judged::strength)
    }

    /// Where an answer leads to a call that acts, too far off or too loosely to be called its choice.
    pub(super) fn doubted(&self, sink: &Sink<'p>) -> Option<Node<'p>> {
        let may_act = |call: &Node| (words::SENDS | words::DESTROYS | words::COMMITS).starts(call.verb());
        let acting = |tool: Tool<'p>| {
            tool.deed
                .call
                .filter(|call| tool.deed.is_outward() || tool.deed.stakes == Stakes::Unresolved && may_act(call))
        };
        match sink.choice {
            Choice::Action => self.effects.actions(sink.site).into_iter().find_map(acting),
            Choice::Input => Some(sink.site),
            _ => None,
        }
    }

    fn worst_way(
        &self,
        ways: &[(&Sink<'p>, &Route<'p>)],
        toolboxes: &BTreeMap<Node<'p>, Toolbox<'p>>,
        earlier: &[Found<'p>],
    ) -> Option<Found<'p>> {
        // Making a tool, or asking it something, is also a call out of the registry.
        let runs = |sink: &Sink<'p>| sink.choice == Choice::Lookup && self.runs_a_tool(sink, &toolboxes[&sink.site]);
        let is_any_run = ways.iter().any(|it| runs(it.0));
        let ways: Vec<_> =
            ways.iter().copied().filter(|it| it.0.choice != Choice::Lookup || !is_any_run || runs(it.0)).collect();
        let plainest = ways.iter().map(|it| it.0.choice).min()?;
        let acts = |sink: &Sink<'p>| toolboxes[&sink.site].stakes() > Stakes::Reversible;
        // Beside a registry, a branch on one name is a special case, which matters only if it acts and the registry does not.
        let counts = |sink: &Sink<'p>| {
            sink.choice == plainest || acts(sink) && !ways.iter().any(|it| it.0.choice == plainest && acts(it.0))
        };
        let judge = |&(sink, route): &(&Sink<'p>, &Route<'p>)| {
            let toolbox = &toolboxes[&sink.site];
            let inside = (sink.choice == Choice::Action).then(|| self.judge_actions(route, toolbox)).flatten();
            (sink.site, inside.unwrap_or_else(|| self.judge_way(sink.site, route, toolbox, earlier)))
        };
        let is_any_acting = ways.iter().any(|it| acts(it.0));
        let mut candidates: Vec<_> =
            ways.iter().filter(|it| counts(it.0) && (acts(it.0) || !is_any_acting)).take(MAX_WAYS).collect();
        // Of ways that are as weak, one that plainly acts makes the clearest finding.
        candidates
            .sort_by_key(|it| toolboxes[&it.0.site].stakes() <= Stakes::Unresolved || it.0.choice == Choice::Lookup);
        let mut tried = Vec::new();
        for way in candidates {
            tried.push((way, judge(way)));
            if tried.last().is_some_and(|(_, (_, judged))| judged.strength() <= 1) {
                break;
            }
        }
        let (&(sink, route), (site, judged)) = tried.into_iter().min_by_key(|(_, (_, it))| it.strength().max(1))?;
        let note = match sink.choice {
            Choice::Lookup => "runs the tool that the model names",
            Choice::Tool => "branches on the tool that the model names",
            Choice::Action => "acts on what the model chose",
            Choice::Command | Choice::Input => "carries out what the model wrote",
        };
        let mut found = self.found(site, note, &toolboxes[&site], judged);
        let start = route.first().map_or(site, |it| it.0);
        let asked = sink
            .models
            .iter()
            .filter(|&&it| routine(it) == routine(start) || sink.models.len() == 1)
            .map(|&it| self.code.hop(it, "asks the model"));
        let calls =
            route.iter().map(|it| self.code.hop(it.0, format!("passes the model's choice to `{}`", spelled(it.0))));
        found.executor.path.splice(0..0, asked.chain(calls));
        let mut others: Vec<_> = ways.iter().map(|it| it.0).filter(|it| it.site != site && acts(it)).collect();
        others.sort_by_key(|it| (it.choice, it.site));
        others.dedup_by_key(|it| it.site);
        for other in others {
            let route = ways.iter().find(|it| it.0.site == other.site).and_then(|it| it.1.last());
            let passing =
                route.map(|it| self.code.hop(it.0, format!("passes the model's choice to `{}`", spelled(it.0))));
            found.executor.path.extend(passing.filter(|it| !found.executor.path.contains(it)));
            found.executor.path.push(self.code.hop(other.site, "also carries out the model's choice"));
            found.executor.tools.extend(toolboxes[&other.site].modelled(self.code));
        }
        found.executor.confidence = if sink.is_guessed {
            Confidence::Low
        } else if sink.models.is_empty() {
            Confidence::Medium
        } else {
            Confidence::High
        };
        let models = ways.iter().flat_map(|it| it.0.models.iter().copied()).collect();
        Some(Found { form: Form::Written(sink.choice, vec![route.clone()]), starts: vec![start], models, ..found })
    }

    /// An ungated way to the tools of a gated dispatch goes around that gate. Gated ways must each remember to ask.
    fn mark_second_paths(&self, all: &mut [Found<'p>]) {
        let registry = |found: &Found<'p>| {
            let lookups = self.code.origins(found.site).into_iter().flat_map(|it| it.all(Kind::Index));
            lookups.filter_map(Node::object).map(Node::name).next()
        };
        let gated: Vec<_> = all
            .iter()
            .filter(|it| it.judged.strength() > 3)
            .map(|it| (it.site, registry(it), it.executor.gate.clone()))
            .collect();
        for found in all {
            let is_beside =
                |it: &&(Node<'p>, Option<&str>, Gate)| it.0 == found.site || it.1.is_some() && it.1 == registry(found);
            let Some((site, _, Gate::Sound(gate) | Gate::Faulty(_, gate))) =
                gated.iter().filter(is_beside).find(|it| it.0 != found.site || found.judged.strength() == 0)
            else {
                continue;
            };
            match found.executor.gate {
                Gate::Absent => found.executor.gate = Gate::Faulty(Fault::SecondPath, gate.clone()),
                Gate::Sound(_) if routine(*site) != routine(found.site) => {
                    found.executor.gate = Gate::Faulty(Fault::SeveralPaths, gate.clone())
                }
                _ => {}
            }
            // The dispatch itself is gated, so the finding sits on the way round.
            if *site == found.site {
                found.executor.at = self.code.hop(found.starts[0], "reaches the tools by a way of its own");
            }
        }
    }
}
