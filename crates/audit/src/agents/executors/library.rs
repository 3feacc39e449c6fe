//! Calls that hand tools to a framework, judged at each caller that chooses the tools.

use program::{Kind, Node};

use super::Found;
use super::handovers::Handover;
use crate::agents::Reader;
use crate::agents::syntax::{routine, spelled, unspread};
use crate::agents::tools::Toolbox;
use crate::facts::Agent;
use crate::link::{Env, Keys, Value, is_constructor, returned};
use crate::model::Stakes;
use crate::words;

/// How many of the project's own wrappers may stand around a framework's call.
const MAX_WRAPPERS: usize = 6;

/// Each wrapper and the call to it, innermost first.
pub(super) type Wrappers<'p> = Vec<(Node<'p>, Node<'p>)>;

impl<'p> Reader<'p> {
    pub(super) fn library_executors(&self) -> Vec<Found<'p>> {
        let judged =
            |handover: Handover<'p>| self.contexts(handover, Vec::new()).into_iter().map(move |it| (handover, it));
        self.handovers()
            .into_iter()
            .flat_map(judged)
            .map(|(handover, (wrappers, found))| self.placed(handover, &wrappers, found))
            .collect()
    }

    /// The handover as each chain of wrappers makes it. Callers that change nothing are not told apart.
    fn contexts(&self, handover: Handover<'p>, wrappers: Wrappers<'p>) -> Vec<(Wrappers<'p>, Found<'p>)> {
        let env =
            wrappers.iter().rev().fold(Env::OPEN, |env, &(function, call)| self.link.enter(function, env, call, env));
        let caller = wrappers.last().map(|&(_, call)| call);
        let own = self.handed_over(handover, env, caller);
        let Some(open) = own.toolbox.open else { return vec![(wrappers, own)] };
        let site = wrappers.last().map_or(handover.call, |&(_, call)| call);
        let is_around = open.contains(site)
            || (open.enclosing(Kind::Class).is_some()
                && open.enclosing(Kind::Class) == site.enclosing(Kind::Class)
                && is_constructor(open));
        let is_settled = !handover.facts.host && own.toolbox.stakes() == Stakes::OneWay && !takes_a_flag(open);
        let is_new = self.link.step()
            && is_around
            && !is_settled
            && wrappers.len() < MAX_WRAPPERS
            && wrappers.iter().all(|&(function, _)| function != open);
        let mut callers = if is_new { self.link.calls_of(open) } else { Vec::new() };
        callers.retain(|&call| !open.contains(call));
        if callers.is_empty() {
            return vec![(wrappers, self.handed_over(handover, env.closed(), caller))];
        }
        let all =
            callers.into_iter().flat_map(|call| self.contexts(handover, [&wrappers[..], &[(open, call)]].concat()));
        let summary = |found: &Found| {
            let mut names: Vec<_> = found.executor.tools.iter().map(|it| it.name.clone()).collect();
            names.sort_unstable();
            (std::mem::discriminant(&found.executor.gate), found.executor.boundary.strength(), names)
        };
        let is_no_milder = |found: &Found| {
            !handover.facts.host && own.toolbox.stakes() == Stakes::OneWay && found.toolbox.stakes() == Stakes::OneWay
        };
        let (same, mut different): (Vec<_>, Vec<_>) = all.partition(|(_, found)| {
            summary(found) == summary(&own) || is_no_milder(found) && summary(found).0 == summary(&own).0
        });
        let judged_apart =
            different.iter().filter_map(|(wrappers, _)| wrappers.last()).map(|&(_, call)| call).collect();
        different.extend(same.into_iter().next().map(|(_, found)| (wrappers, Found { judged_apart, ..found })));
        different
    }

    fn placed(&self, handover: Handover<'p>, wrappers: &Wrappers<'p>, mut found: Found<'p>) -> Found<'p> {
        let mut site = handover.call;
        // Past a constructor or a factory, a caller only configures the agent, and something else runs it.
        let mut runs = true;
        for &(function, call) in wrappers {
            runs &= function == routine(site) || function == site.owner();
            site = if runs { call } else { site };
            let hop =
                self.hop(call, format!("{} `{}`", if runs { "hands tools to" } else { "sets up" }, spelled(call)));
            if runs || !handover.facts.host {
                found.executor.at = hop.clone();
            }
            found.executor.path.insert(0, hop);
        }
        found.executor.confidence = handover.confidence;
        let (name, call) = (handover.framework.name, handover.call);
        let mut packages = crate::rules::fixes::versioned_packages(name).iter();
        let version = packages.find_map(|package| self.link.sources.major_version(call.file(), package));
        found.executor.gate_fix = crate::rules::fixes::gate(name, call.verb(), version, self.is_python(call));
        Found { sites: vec![site], object: Some(site), ..found }
    }

    pub(super) fn options_of(&self, Handover { call, facts, .. }: Handover<'p>, env: Env) -> Vec<Value<'p>> {
        let objects = call.arguments().filter(|it| !matches!(it.kind(), Kind::Text | Kind::Template | Kind::List));
        let objects = objects.filter(|it| it.is(Kind::Keywords) || !self.is_python(call));
        let mut options: Vec<_> =
            objects.flat_map(|argument| self.link.values(unspread(argument), env).to_vec()).collect();
        if let Some(variable) = call.under(Kind::Assign).and_then(Node::first).and_then(Node::variable) {
            options.extend(self.link.values(variable, env).iter().filter(|value| matches!(value, Value::Added(..))));
        }
        let nested = self.option(&options, facts.nested, env);
        [options, nested].concat()
    }

    /// `caller` is the call to the outermost wrapper.
    fn handed_over(&self, handover: Handover<'p>, env: Env, caller: Option<Node<'p>>) -> Found<'p> {
        let Handover { call, facts, framework, .. } = handover;
        let at = self.hop(call, format!("hands tools to {}", framework.name));
        let options = self.options_of(handover, env);
        if facts.host {
            return self.claude_session(handover, &options, env, at);
        }
        let mut toolbox = Toolbox::default();
        let mut lists = self.option(&options, facts.tools, env);
        if let Some(argument) = call
            .child(facts.position)
            .filter(|it| facts.position > 0 && !matches!(it.kind(), Kind::Object | Kind::Keywords))
        {
            lists.extend_from_slice(&self.link.values(argument, env));
        }
        // Some frameworks take a function that gives the tools for each run.
        let made = |list: &Value<'p>| match *list {
            Value::Literal(function, env) if function.is(Kind::Function) => {
                returned(function).flat_map(|it| self.link.values(it, env).to_vec()).collect()
            }
            other => vec![other],
        };
        lists = lists.iter().flat_map(made).collect();
        self.collect_tools(&lists, &mut toolbox);
        // A branch of a wrapper that could not be followed says nothing about what its caller passes.
        if let Some(caller) = caller.filter(|&it| states_its_tools(it, facts)) {
            toolbox.tools.retain(|tool| tool.deed.stakes != Stakes::Unresolved);
            toolbox.wrappers.retain(|wrapper| self.wrapper_gate(wrapper).covers());
            let passed: Vec<_> = caller.arguments().flat_map(|it| self.link.values(it, env).to_vec()).collect();
            self.collect_tools(&self.option(&passed, facts.tools, env), &mut toolbox);
        }
        // A project that hands over bare schemas runs its tools itself, and that is judged where it happens.
        if toolbox.has_schemas && toolbox.stakes() == Stakes::Unresolved {
            toolbox.tools.retain(|tool| tool.deed.stakes != Stakes::Unresolved);
        }
        self.collect_tools(&self.registered_tools(call, facts), &mut toolbox);
        if self
            .link
            .items(&self.option(&options, facts.remote, env))
            .iter()
            .any(|server| !matches!(server.value, Value::Open(_)))
        {
            toolbox.assume("an attached server's tools", self.setting(&options, facts.remote), Stakes::Remote);
        }
        facts.built_in.iter().filter(|_| lists.is_empty()).for_each(|name| toolbox.assume(name, None, Stakes::OneWay));
        self.keep_only(&self.option(&options, facts.only, env), &mut toolbox);
        // `const { refund, ...rest } = tools`
        let given = self.setting(&options, facts.tools).and_then(Node::first).filter(|it| it.is(Kind::Name));
        if let Some(pattern) = given.and_then(|it| it.variable()?.under(Kind::Rest)?.under(Kind::Unpack)) {
            toolbox.tools.retain(|tool| pattern.children_of(Kind::Pick).all(|it| it.name() != tool.name));
        }
        let judged = self.configured_gate(handover, &options, env, &toolbox);
        self.found(call, at, toolbox, judged)
    }

    /// Functions that are added with `@agent.tool`.
    fn registered_tools(&self, call: Node<'p>, facts: &Agent) -> Vec<Value<'p>> {
        let uses = if facts.registers.is_empty() { Default::default() } else { self.link.uses(call, Keys::INSIDE) };
        let registering = uses
            .iter()
            .map(|it| it.call)
            .filter(|&it| facts.registers.contains(&if it.is(Kind::Call) { it.verb() } else { it.name() }));
        let tool = |it: Node<'p>| it.under(Kind::Decorator).map_or(it.child(1), |decorator| decorator.parent());
        registering.filter_map(tool).map(|function| Value::Added("", function, Env::VALUES)).collect()
    }

    fn keep_only(&self, listed: &[Value<'p>], toolbox: &mut Toolbox<'p>) {
        let names = self.link.listed_texts(listed);
        if names.is_empty() || self.link.items(listed).iter().any(|item| item.value.is_opaque()) {
            return;
        }
        toolbox.tools.retain(|tool| names.contains(&tool.name.as_str()));
        names.iter().for_each(|name| {
            toolbox.assume(name, None, crate::agents::stakes_by_name(name).unwrap_or(Stakes::Unresolved))
        });
    }
}

/// Whether a call's arguments are written out, so that any tools among them are in plain sight.
fn states_its_tools(call: Node, facts: &Agent) -> bool {
    let is_other_tools = |it: Node| words::DISPATCHED.within(it.name()) && !facts.tools.contains(&it.name());
    let has_options = call.arguments().any(|it| matches!(it.kind(), Kind::Object | Kind::Keywords));
    has_options
        && !call
            .arguments()
            .flat_map(|it| {
                if it.is(Kind::Object) || it.is(Kind::Keywords) {
                    it.children().collect()
                } else {
                    it.walk().collect::<Vec<_>>()
                }
            })
            .any(|it| is_other_tools(it) && !it.name().ends_with("hoice"))
}

/// Whether a parameter is declared as a boolean, or has one as its default.
fn takes_a_flag(function: Node) -> bool {
    function.children_of(Kind::Param).any(|param| {
        param.source().contains("bool") || param.walk().any(|it| matches!(it.kind(), Kind::True | Kind::False))
    })
}
