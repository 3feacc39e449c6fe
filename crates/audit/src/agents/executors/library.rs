//! Calls that hand tools to a framework, judged at each caller that chooses the tools.

use program::{Kind, Language, Node};

use super::Found;
use crate::agents::Reader;
use crate::agents::gates::Judged;
use crate::agents::syntax::{routine, spelled};
use crate::agents::tools::Toolbox;
use crate::facts::{self, Agent, FRAMEWORKS, Framework};
use crate::link::{Env, External, Keys, Role, Value, is_constructor, returned};
use crate::model::{Confidence, Fault, Gate, Stakes};
use crate::words;

/// How many of the project's own wrappers may stand around a framework's call.
const MAX_WRAPPERS: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct Handover<'p> {
    pub(super) call: Node<'p>,
    pub(super) framework: &'static Framework,
    pub(super) facts: &'static Agent,
    confidence: Confidence,
}

/// Each wrapper and the call to it, innermost first.
pub(super) type Wrappers<'p> = Vec<(Node<'p>, Node<'p>)>;

impl<'p> Reader<'p> {
    pub(super) fn library_executors(&self) -> Vec<Found<'p>> {
        let mut handovers: Vec<Handover<'p>> = Vec::new();
        for framework in FRAMEWORKS.iter().filter(|framework| !framework.agent.is_empty()) {
            let importers = self.importers_of(framework);
            for facts in framework.agent {
                let found = |confidence| move |call| Handover { call, framework, facts, confidence };
                let imported = self.imported_calls(framework, &importers, facts);
                if imported.is_empty() && !importers.is_empty() {
                    handovers.extend(self.relayed_calls(facts).into_iter().map(found(Confidence::Medium)));
                }
                handovers.extend(imported.into_iter().map(found(Confidence::High)));
                handovers.extend(self.named_calls(facts).into_iter().map(found(Confidence::Low)));
            }
        }
        handovers.extend(self.unlisted_agents());
        handovers.sort_by_key(|it| (it.call, std::cmp::Reverse(it.confidence)));
        handovers.dedup_by_key(|it| it.call);
        let judged =
            |handover: Handover<'p>| self.contexts(handover, Vec::new()).into_iter().map(move |it| (handover, it));
        handovers
            .into_iter()
            .flat_map(judged)
            .map(|(handover, (wrappers, found))| self.placed(handover, &wrappers, found))
            .collect()
    }

    /// The files whose text imports one of a framework's packages.
    pub(in crate::agents) fn importers_of(&self, framework: &Framework) -> Vec<u32> {
        let sources = self.link.sources;
        let mut files = Vec::new();
        for (python, leads) in [(false, ["\"", "'"]), (true, ["from ", "import "])] {
            for package in framework.packages(python) {
                files.extend(sources.mentioning(package).filter(|&file| {
                    let file = sources.file(file);
                    let is_import =
                        |at: usize| leads.iter().any(|lead| file.text[..at].trim_end_matches("npm:").ends_with(lead));
                    (file.language == Language::Python) == python
                        && memchr::memmem::find_iter(file.text.as_bytes(), package).any(is_import)
                }));
            }
        }
        files.sort_unstable();
        files.dedup();
        files
    }

    fn imported_calls(&self, framework: &Framework, importers: &[u32], facts: &Agent) -> Vec<Node<'p>> {
        let sources = self.link.sources;
        let mut calls = Vec::new();
        for &name in facts.calls {
            let modules =
                importers.iter().filter(|&&file| sources.holds(file, name)).filter_map(|&file| sources.module(file));
            let imports = modules.flat_map(|module| module.root().all(Kind::Import));
            for import in
                imports.filter(|&it| framework.owns(it.name(), self.is_python(it)) && self.link.is_dependency(it))
            {
                let uses = Keys::NONE.under(name).map(|keys| self.link.uses(import, keys)).unwrap_or_default();
                let is_call = |it: &&crate::link::Use| {
                    it.role == Role::Called
                        && (it.keys == Keys::NONE || it.call.verb() == name || it.call.verb().starts_with("from"))
                };
                calls.extend(uses.iter().filter(is_call).map(|it| it.call).filter(|call| call.is(Kind::Call)));
                calls.extend(import.module().mentions(name).filter_map(|base| self.call_to_base(base, framework)));
            }
        }
        calls
    }

    /// The `super(…)` or `super().__init__(…)` of a class that extends a framework's agent.
    fn call_to_base(&self, base: Node<'p>, framework: &Framework) -> Option<Node<'p>> {
        let class = base.under(Kind::Base)?.parent()?;
        self.externals(base).iter().find(|it| framework.owns(it.package, self.is_python(base)))?;
        let constructor = class.all(Kind::Function).find(|&it| is_constructor(it))?;
        constructor.all(Kind::Call).find(|call| call.source().starts_with("super") && call.child(1).is_some())
    }

    /// A library that is imported and never seen called is reached through a stand-in that keeps its name and shape.
    fn relayed_calls(&self, facts: &Agent) -> Vec<Node<'p>> {
        let names =
            facts.calls.iter().filter(|_| !facts.nested.is_empty()).flat_map(|name| self.link.mentions(name).to_vec());
        let has_shape = |call: &Node| {
            call.child(1).is_some_and(|it| {
                it.field("prompt").is_some() && facts.nested.iter().any(|key| it.field(key).is_some())
            })
        };
        names.filter_map(Node::called).filter(has_shape).collect()
    }

    /// A client's own methods, and a fragment's calls to names that it does not import.
    fn named_calls(&self, facts: &'static Agent) -> Vec<Node<'p>> {
        let methods =
            facts.methods.iter().flat_map(|name| self.link.mentions(name).to_vec()).filter(|it| it.is(Kind::Member));
        let mut calls: Vec<_> =
            methods.filter_map(Node::called).filter(|&call| self.link.callees(call).is_empty()).collect();
        for &name in facts.calls {
            let cues: &[&str] = if words::split(name).count() > 1 {
                &[name]
            } else if facts.host {
                &["permissionMode", "canUseTool", "allowedTools"]
            } else {
                &[]
            };
            let sources = self.link.sources;
            let files =
                cues.iter().flat_map(|cue| sources.mentioning(cue)).filter(|&file| !sources.holds(file, "import"));
            let names = files.filter_map(|file| sources.module(file)).flat_map(|module| module.mentions(name));
            calls.extend(names.filter(|it| it.is(Kind::Name) && it.variable().is_none()).filter_map(Node::called));
        }
        calls
    }

    /// `new SomeAgent({ tools })`, from a library that no file of facts describes.
    fn unlisted_agents(&self) -> Vec<Handover<'p>> {
        let (sources, framework) = (self.link.sources, facts::named("an agent library"));
        let is_imported = |line: &str| {
            let is_import = line.starts_with("import ") || line.starts_with("from ") || line.contains("require(");
            is_import
                && line.contains("Agent")
                && !["\"./", "'./", "\"../", "'../", "from .", "\"@/", "'@/"].iter().any(|own| line.contains(own))
        };
        let may_make_one = |&file: &u32| {
            let text = &sources.file(file).text;
            memchr::memmem::find(text.as_bytes(), b"Agent(").is_some() && text.lines().any(is_imported)
        };
        let modules = sources.mentioning("tools").filter(may_make_one).filter_map(|file| sources.module(file));
        let is_unlisted = |call: &Node<'p>| {
            let is_known = |it: &External| {
                it.is_undefined() || FRAMEWORKS.iter().any(|known| known.owns(it.package, self.is_python(*call)))
            };
            call.verb().ends_with("Agent")
                && call.arguments().any(|it| it.field("tools").is_some())
                && call.first().is_some_and(|callee| {
                    callee.is(Kind::Name) && self.externals(callee).iter().any(|it| !is_known(it))
                })
        };
        let calls = modules.flat_map(|it| it.root().all(Kind::Call)).filter(is_unlisted);
        calls
            .filter_map(|call| {
                Some(Handover { call, framework, facts: framework.agent.first()?, confidence: Confidence::Low })
            })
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
        let is_settled = !handover.facts.host && own.toolbox.stakes() == Stakes::OneWay;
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
            let names: Vec<_> = found.executor.tools.iter().map(|it| it.name.clone()).collect();
            (std::mem::discriminant(&found.executor.gate), found.executor.boundary.strength(), names)
        };
        let (same, mut different): (Vec<_>, Vec<_>) = all.partition(|(_, found)| summary(found) == summary(&own));
        different.extend(same.into_iter().next().map(|(_, found)| (wrappers, found)));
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
        found.executor.gate_fix = handover.framework.gate_fix(self.is_python(handover.call));
        Found { sites: vec![site], object: Some(site), ..found }
    }

    pub(super) fn options_of(&self, Handover { call, facts, .. }: Handover<'p>, env: Env) -> Vec<Value<'p>> {
        let objects = call.arguments().filter(|it| !matches!(it.kind(), Kind::Text | Kind::Template | Kind::List));
        let objects = objects.filter(|it| it.is(Kind::Keywords) || !self.is_python(call));
        let mut options: Vec<_> = objects
            .flat_map(|argument| {
                self.link
                    .values(argument.first().filter(|_| argument.is(Kind::Spread)).unwrap_or(argument), env)
                    .to_vec()
            })
            .collect();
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

    fn configured_gate(
        &self,
        handover: Handover<'p>,
        options: &[Value<'p>],
        env: Env,
        toolbox: &Toolbox<'p>,
    ) -> Judged<'p> {
        let Handover { call, facts, .. } = handover;
        if toolbox.tools.is_empty() {
            return Judged::of(Gate::Absent);
        }
        let named_only = |at| self.named_only(at);
        let mut gates =
            vec![self.checkpoint(options, facts.checkpoint, env), self.checkpoint(options, facts.wraps, env)];
        gates.extend(self.setting(options, facts.opt_in).map(named_only));
        let subclass = call.enclosing(Kind::Class).filter(|_| call.source().starts_with("super"));
        gates.extend(
            subclass
                .map(|class| self.middleware_gate(Value::Instance(class, env), facts, env))
                .filter(|_| !facts.wraps.is_empty()),
        );
        for item in self.link.items(&self.option(options, facts.middleware, env.closed())) {
            let written = item.written.unwrap_or(call);
            gates.push(match item.value {
                _ if self.is_sayso(written) => self.gate_by_sayso(written),
                Value::External(it) if facts.opt_in.contains(&it.name) => named_only(written),
                value => self.middleware_gate(value, facts, env),
            });
        }
        let file_wide = facts.file_checkpoint.iter().flat_map(|name| call.module().mentions(name));
        gates.extend(file_wide.filter_map(|mention| self.file_gate(mention)));
        gates.extend(toolbox.wrappers.iter().map(|wrapper| self.wrapper_gate(wrapper)));
        let by_sayso = self.setting(options, facts.tools).and_then(Node::first).filter(|&tools| self.is_sayso(tools));
        gates.extend(by_sayso.or_else(|| self.guarded_later(call)).map(|at| self.gate_by_sayso(at)));
        let best = gates.into_iter().fold(Judged::of(Gate::Absent), Judged::or);
        if best.is_absent() { self.gate_in_tools(toolbox) } else { best }
    }

    /// Where an agent is handed to sayso's `guard`, or given its adapter in every call that runs it.
    fn guarded_later(&self, agent: Node<'p>) -> Option<Node<'p>> {
        let uses = self.uses_sayso.then(|| self.link.uses(agent, Keys::INSIDE))?;
        let calls = || uses.iter().map(|it| it.call).filter(|it| it.is(Kind::Call));
        let adapter =
            |run: Node<'p>| run.all(Kind::Call).find(|&it| it.verb().starts_with("Sayso") && self.is_sayso(it));
        let runs = calls().filter(|it| (words::RUNS | words::INVOKES).starts(it.verb()));
        let adapters: Option<Vec<_>> = runs.map(adapter).collect();
        calls().find(|&it| it.verb() == "guard" && self.is_sayso(it)).or_else(|| adapters?.pop())
    }

    /// An option that answers for each tool call: a function, a table by tool name, or one answer for all.
    pub(super) fn checkpoint(&self, options: &[Value<'p>], keys: &[&'static str], env: Env) -> Judged<'p> {
        let Some(setting) = self.setting(options, keys) else { return Judged::of(Gate::Absent) };
        let mut values = self.option(options, keys, env.closed());
        if values.iter().any(|value| value.literal(Kind::Function).is_some()) {
            values.retain(|value| !value.is_opaque());
        }
        let values = values.iter().flat_map(|&it| {
            if it.literal(Kind::List).is_some() {
                self.link.items(&[it]).iter().map(|it| it.value).collect()
            } else {
                vec![it]
            }
        });
        values.map(|value| self.gate_in(value, setting)).fold(Judged::of(Gate::Absent), Judged::or)
    }

    pub(super) fn gate_in(&self, value: Value<'p>, setting: Node<'p>) -> Judged<'p> {
        match value {
            Value::Literal(function, _) if function.is(Kind::Function) => self.gate_of(function),
            Value::Literal(table, _) if table.is(Kind::Object) => self.named_only(setting),
            Value::Literal(..) => Judged::of(Gate::Absent),
            _ if setting.children().last().is_some_and(|it| self.is_sayso(it)) => self.gate_by_sayso(setting),
            _ => Judged::of(Gate::Unknown(self.hop(setting, "sets a checkpoint whose code is not in the project"))),
        }
    }

    fn named_only(&self, table: Node<'p>) -> Judged<'p> {
        let gate = Gate::Faulty(Fault::FailsOpen, self.hop(table, "asks only about the tools that it names"));
        Judged { table: Some(table), ..Judged::of(gate) }
    }

    fn middleware_gate(&self, middleware: Value<'p>, facts: &Agent, env: Env) -> Judged<'p> {
        let objects = match middleware {
            Value::External(it) => it
                .call
                .map(|(call, env)| call.arguments().flat_map(|it| self.link.values(it, env).to_vec()).collect())
                .unwrap_or_default(),
            other => vec![other],
        };
        let members: Vec<_> = facts.wraps.iter().flat_map(|key| self.link.members(&objects, key, env)).collect();
        let wraps = |function: &Node| {
            facts.wraps.is_empty()
                || function.children_of(Kind::Decorator).flat_map(Node::walk).any(|it| facts.wraps.contains(&it.name()))
        };
        let decorated = self.link.functions_in(&objects).into_iter().filter(wraps);
        let functions = decorated.chain(self.link.functions_in(&members));
        functions.map(|function| self.gate_around_handler(function)).fold(Judged::of(Gate::Absent), Judged::or)
    }

    fn file_gate(&self, mention: Node<'p>) -> Option<Judged<'p>> {
        let is_set = mention.is(Kind::Property)
            && mention.first().is_some_and(|it| !(it.is(Kind::False) || it.is(Kind::List) && it.first().is_none()));
        let hook = mention.ancestors().take(2).find(|it| it.is(Kind::Decorator)).and_then(Node::parent);
        match (hook, mention.called()) {
            (Some(function), _) => Some(self.gate_of(function)),
            (_, Some(call)) if mention.name() == "interrupt" => Some(self.gate_at(call)),
            (_, call) if is_set || call.is_some() => {
                Some(Judged::of(Gate::Sound(self.hop(mention, "pauses before every tool call"))))
            }
            _ => None,
        }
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
