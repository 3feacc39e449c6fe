//! The gates of tools that a library runs: its checkpoints, middleware and pauses.

use program::{Kind, Node};

use super::state::{CLASS, Path, SPREAD, Val, Voice};
use super::trial::{Conditions, Reply, Results, Trial};
use super::{Control, Judged, Seen};
use crate::agents::effects::Toolbox;
use crate::agents::flow::{Part, Route};
use crate::agents::graphs;
use crate::agents::inventory::Handover;
use crate::agents::shipped::{Constant, Shipped};
use crate::agents::syntax::{each_argument, routine};
use crate::facts::Refusal;
use crate::link::{Env, Value};
use crate::model::{Aspect, Fault, Gate, Outcome};
use crate::words;

/// A function that a library calls before each tool, and how it is heard.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint<'p> {
    pub(super) given: &'static [&'static str],
    pub(super) refusal: Refusal,
    /// In a graph, the node that runs the tools.
    pub(super) next_node: Option<&'p str>,
    /// In a graph, the edge that leads on from the checkpoint's own node.
    pub(super) edge: Option<Node<'p>>,
}

impl<'p> Control<'_, 'p> {
    pub(in crate::agents) fn handover(&self, handover: Handover<'p>, toolbox: &Toolbox<'p>, env: Env) -> Judged<'p> {
        let (code, facts) = (self.code, handover.facts);
        let runs = handover.uses(code);
        let mut options = handover.options(code, env);
        // An option may also be given to each run.
        options.extend(runs.iter().take(1).filter(|_| runs.len() == 1).flat_map(|&run| code.passed(run, env)));
        let tools = code.setting(&options, facts.tools).and_then(Node::value);
        if let Some(guard) = handover.call.passed_to().into_iter().chain(tools).find(|&it| code.is_sayso(it)) {
            return self.by_sayso(guard);
        }
        let how = Checkpoint { given: facts.given, refusal: facts.refusal, next_node: None, edge: None };
        let package = handover.framework.and_then(|it| it.packages(code.is_python(handover.call)).first());
        let version = package.and_then(|it| code.sources.major_version(handover.call.file(), it));
        let is_heeded = version.is_none_or(|(major, _)| major >= facts.since);
        let own = is_heeded.then(|| self.option_checkpoint(&options, facts.checkpoint, how, toolbox, env));
        let wrappers = self
            .wrappers(handover, &options, env)
            .into_iter()
            .map(|it| self.checkpoint(it, handover.call, how, toolbox));
        let by_name =
            code.link.items(&code.option(&options, facts.middleware, env)).into_iter().filter_map(|it| it.written);
        let opt_in =
            code.setting(&options, facts.opt_in).or(by_name.clone().find(|it| facts.opt_in.contains(&it.verb())));
        let positional = facts.position.checked_sub(1).and_then(|it| handover.call.argument(it));
        let has_other_tools = !facts.built_in.is_empty()
            || code.setting(&options, facts.remote).is_some()
            || runs.iter().any(|it| facts.registers.contains(&it.callee().unwrap_or(*it).name()));
        let all_tools = tools.or(positional).filter(|_| !has_other_tools);
        let runner = all_tools.and_then(|it| self.effects.handover_at(code.definition(it)));
        let others = [
            // It may be given what runs the tools, in place of the tools.
            runner.filter(|it| it.facts.in_graph && !facts.in_graph).map(|it| self.handover(it, toolbox, env)),
            by_name.clone().find(|&it| code.is_sayso(it)).map(|it| self.by_sayso(it)),
            self.pause(handover),
            self.graph_gate(handover, toolbox),
            all_tools.and_then(|it| self.mapped(it, toolbox, env)).or_else(|| self.around_every_tool(toolbox)),
            opt_in.map(|it| self.opted_in(it, toolbox)),
            toolbox.tools.iter().find_map(|it| it.opts_in).map(|it| self.opted_in(it, toolbox)),
            toolbox
                .tools
                .iter()
                .flat_map(|it| &it.bodies)
                .find_map(|&it| self.question_in(it))
                .map(|it| self.asked_by_tools(it, toolbox)),
        ];
        own.into_iter().chain(wrappers).chain(others.into_iter().flatten()).fold(Judged::of(Gate::Absent), Judged::or)
    }

    pub(super) fn by_sayso(&self, at: Node<'p>) -> Judged<'p> {
        Judged {
            seen: Seen::by_sayso(at),
            by_sayso: Some(at),
            ..Judged::of(Gate::Sound(self.code.hop(at, "puts each tool to sayso")))
        }
    }

    fn opted_in(&self, at: Node<'p>, toolbox: &Toolbox<'p>) -> Judged<'p> {
        let gate = Gate::Faulty(Fault::FailsOpen, self.code.hop(at, "asks only about the tools that opt in"));
        let mut seen = self.not_opted_in(at, toolbox);
        let interrupts = at.name().starts_with("interrupt") || at.verb().ends_with("InTheLoopMiddleware");
        seen.extend(interrupts.then(|| self.interruption(at)));
        Judged { seen, ..Judged::of(gate) }
    }

    pub(super) fn option_checkpoint(
        &self,
        options: &[Value<'p>],
        keys: &[&'static str],
        how: Checkpoint<'p>,
        toolbox: &Toolbox<'p>,
        env: Env,
    ) -> Judged<'p> {
        let Some(setting) = self.code.setting(options, keys) else { return Judged::of(Gate::Absent) };
        let values = self.code.option(options, keys, env).into_iter().filter(|it| it.literal(Kind::Null).is_none());
        let judged = values.map(|it| self.checkpoint(it, setting, how, toolbox));
        judged.min_by_key(Judged::strength).unwrap_or(Judged::of(Gate::Absent))
    }

    /// The functions that wrap every tool call: in options, in middleware, in a subclass, and in hooks for all agents.
    fn wrappers(&self, handover: Handover<'p>, options: &[Value<'p>], env: Env) -> Vec<Value<'p>> {
        let (code, facts) = (self.code, handover.facts);
        let mut all = code.option(options, facts.wraps, env);
        let made =
            || code.link.values(handover.call.callee()?, Env::TYPES).iter().find_map(|it| it.literal(Kind::Class));
        let subclass = made().or(handover.call.enclosing(Kind::Class)).map(|class| Value::Instance(class, env));
        for item in
            code.link.items(&code.option(options, facts.middleware, env)).iter().map(|it| it.value).chain(subclass)
        {
            match item {
                Value::Literal(function, _) if function.is(Kind::Function) => {
                    all.extend(
                        function
                            .decorators()
                            .all(|it| facts.wraps.contains(&it.callee().unwrap_or(it).name()))
                            .then_some(item),
                    );
                }
                Value::External(made) => all.extend(
                    made.call
                        .into_iter()
                        .flat_map(|(call, env)| code.option(&code.passed(call, env), facts.wraps, env)),
                ),
                _ => all.extend(code.option(&[item], facts.wraps, env)),
            }
        }
        let hooks = facts.global_hooks.iter().flat_map(|name| code.link.mentions(name).to_vec());
        for hook in hooks
            .map(|it| it.called().or(it.passed_to()).unwrap_or(it))
            .filter(|it| code.sources.are_near(it.file(), handover.call.file()))
        {
            all.extend(
                hook.under(Kind::Decorator)
                    .and_then(Node::parent)
                    .map_or_else(|| code.passed(hook, env), |it| vec![Value::Literal(it, env)]),
            );
        }
        all.retain(|it| !matches!(it, Value::External(event) if facts.global_hooks.contains(&event.name)));
        all
    }

    pub(super) fn checkpoint(
        &self,
        value: Value<'p>,
        setting: Node<'p>,
        how: Checkpoint<'p>,
        toolbox: &Toolbox<'p>,
    ) -> Judged<'p> {
        let (function, env) = match value {
            Value::Literal(function, env) if function.is(Kind::Function) => (function, env),
            Value::Literal(table, _) if table.is(Kind::Object) => return self.opted_in(setting, toolbox),
            Value::External(it) if crate::sources::is_sayso_sdk(it.package) => return self.by_sayso(setting),
            _ => return Judged::of(Gate::Unknown(self.code.hop(setting, "is a check whose body could not be found"))),
        };
        let is_next = |pattern: Node<'p>| {
            self.code.link.references(pattern).iter().any(|it| it.called().is_some())
                || matches!(pattern.name(), "handler" | "next")
        };
        let argument = |(position, pattern): (usize, Node<'p>)| match how.given.get(position) {
            Some(&"name") => Val::Part(Part::Name),
            Some(&"input") => Val::Part(Part::Data),
            Some(&"tool") => Val::Part(Part::Tool),
            _ if position > 0 && is_next(pattern) => Val::Next,
            None if !how.given.is_empty() => Val::Unknown,
            _ => Val::Part(Part::Call),
        };
        let arguments: Vec<_> =
            function.params().filter_map(Node::target).enumerate().map(|it| ("", argument(it))).collect();
        let is_middleware = arguments.iter().any(|it| it.1 == Val::Next) || function.all(Kind::Super).next().is_some();
        let (route, stamp) = (Route::new(), std::cell::Cell::new(None));
        let attempt = |conditions: Conditions| {
            let mut trial = Trial::new(self.code, self.flow, conditions, None, &route);
            let results = trial.start(function, &arguments, env);
            let results: Results = results.into_iter().flat_map(|it| trial.along(how.edge, it)).collect();
            for (mut path, value) in results {
                let refuses = if is_middleware || path.history.is_cancelled {
                    Some(true)
                } else {
                    refuses(&mut trial, &value, how)
                };
                stamp.set(stamp.get().or(written_yes(&value)));
                match refuses {
                    Some(true) => {
                        trial.outcome.always_holds = !is_middleware;
                        path.history.judged = path.history.judged.or(Some(function).filter(|_| !is_middleware));
                        trial.outcome.stopped.push(path.history);
                    }
                    Some(false) => trial.outcome.ran.push(path.history),
                    None => trial.outcome.lost = Some(function),
                }
            }
            // The library says which tool it is, and may be asked what it declares.
            trial.outcome.knows_the_tool = true;
            trial.outcome
        };
        let mut judged = self.verdict(&attempt, toolbox);
        if let Some(yes) = stamp.get().filter(|_| {
            matches!(judged.gate, Gate::Absent)
                && !function.walk().any(|it| matches!(it.kind(), Kind::If | Kind::Switch))
        }) {
            judged.seen.push(Seen::new(Aspect::Treatment, Outcome::Fail, yes, "approves every call"));
            judged.gate = Gate::Elsewhere;
        }
        judged
    }

    /// An option with which the library itself waits before every tool.
    fn pause(&self, handover: Handover<'p>) -> Option<Judged<'p>> {
        let mentions = handover.facts.pauses.iter().flat_map(|name| handover.call.module().mentions(name));
        let is_on = |it: &Node<'p>| match it.value().filter(|_| it.is(Kind::Property)) {
            Some(value) => Shipped::new(self.code).holds(value, Env::VALUES) != Some(false),
            None => it.called().is_some() && it.called().and_then(|it| it.argument(1)).is_none(),
        };
        let in_each_run = || {
            let runs = handover.uses(self.code).into_iter().filter(|it| words::RUNS_AN_AGENT.is(it.verb()));
            let options = |run: Node<'p>| {
                run.arguments()
                    .flat_map(Node::children)
                    .filter(|it| handover.facts.pauses.contains(&it.name()))
                    .find(is_on)
            };
            runs.map(options).collect::<Option<Vec<_>>>()?.pop()
        };
        let pause = mentions.into_iter().find(is_on).or_else(in_each_run)?;
        if let Some(resume) = pause.name().starts_with("interrupt").then(|| self.resumed_unasked(pause)).flatten() {
            let seen = vec![Seen::new(Aspect::Treatment, Outcome::Fail, resume, "ends the pause with nobody asked")];
            return Some(Judged { seen, ..Judged::of(Gate::Elsewhere) });
        }
        let seen = Vec::from_iter(pause.name().starts_with("interrupt").then(|| self.interruption(pause)));
        Some(Judged { seen, ..Judged::of(Gate::Sound(self.code.hop(pause, "pauses before every tool"))) })
    }

    /// `graph.invoke(None, config)`, in the function that started the run and waits for nothing else.
    fn resumed_unasked(&self, pause: Node<'p>) -> Option<Node<'p>> {
        let is_a_run = |call: &Node| matches!(call.verb(), "invoke" | "ainvoke" | "stream" | "astream");
        let resumes = |call: &Node| call.argument(0).is_some_and(|it| it.is(Kind::Null));
        let may_wait = |call: Node<'p>| {
            !is_a_run(&call)
                && !call.verb().to_lowercase().ends_with("state")
                && !self.code.is_a_log(call)
                && call.enclosing(Kind::Call).is_none_or(|it| !is_a_run(&it))
        };
        let made = pause.enclosing(Kind::Call)?;
        let mut runs = self.code.link.uses(made, crate::link::Keys::INSIDE).to_vec().into_iter().map(|it| it.call);
        let all: Vec<_> = runs.by_ref().filter(is_a_run).collect();
        all.iter().copied().filter(resumes).find(|&resume| {
            let start = all.iter().find(|it| !resumes(it) && it.owner() == resume.owner() && it.precedes(resume));
            start.is_some_and(|start| {
                !resume.owner().all(Kind::Call).any(|it| start.precedes(it) && it.precedes(resume) && may_wait(it))
            })
        })
    }

    /// A node of the same graph that interrupts, and then says where to go.
    fn graph_gate(&self, handover: Handover<'p>, toolbox: &Toolbox<'p>) -> Option<Judged<'p>> {
        let link = &self.code.link;
        let uses = link.uses(handover.call, crate::link::Keys::NONE);
        let mut added =
            uses.iter().filter(|it| handover.facts.in_graph && matches!(it.call.verb(), "addNode" | "add_node"));
        // What a graph holds seems to be given to each later call of that graph too.
        let added = added.clone().find(|it| !it.keys.is_inside()).or_else(|| added.next())?.call;
        let next_node = link.texts(added.argument(0)?, Env::VALUES).first().copied().or(Some("tools"));
        let siblings = routine(added).all(Kind::Call).filter(|it| matches!(it.verb(), "addNode" | "add_node"));
        let named = siblings.flat_map(each_argument).flat_map(|it| [it].into_iter().chain(it.receiver()));
        let nodes = named.flat_map(|it| link.functions_in(&link.values(it, Env::TYPES)));
        let reviews = nodes.filter(|node| node.all(Kind::Call).any(|it| it.verb() == "interrupt"));
        let how = |node| Checkpoint {
            given: &[],
            refusal: Refusal::Verdict,
            next_node,
            edge: graphs::edge_from(self.code, node),
        };
        reviews.map(|it| self.checkpoint(Value::Literal(it, Env::VALUES), added, how(it), toolbox)).reduce(Judged::or)
    }
}

impl<'p> Trial<'_, 'p> {
    /// The node that an edge leads to, after one that gave `update` and named no node itself.
    fn along(&mut self, edge: Option<Node<'p>>, (path, update): (Path<'p>, Val<'p>)) -> Results<'p> {
        let fields = if let Val::Record(fields) = &update { &fields[..] } else { &[] };
        let onward = edge.and_then(|it| it.argument(1)).filter(|_| fields.iter().all(|it| it.0 != "goto"));
        let Some(onward) = onward else { return vec![(path, update)] };
        let Some(&router) = self.code.link.functions_in(&self.code.link.values(onward, Env::TYPES)).first() else {
            return vec![(path, Val::Unread(onward, Env::VALUES))];
        };
        let state = Val::Record([(SPREAD, Val::Part(Part::Call))].into_iter().chain(fields.to_vec()).collect());
        let mut results = self.run(router, &[("", state)], path, Env::VALUES);
        for (_, label) in &mut results {
            if let Some(Constant::Word(word)) = self.constant(label)
                && let Some(node) = edge.and_then(|it| it.argument(2)?.field(word))
            {
                *label = Val::Unread(node, Env::VALUES);
            }
        }
        results
    }
}

/// Whether what a checkpoint returns stops the tool, if that can be told.
fn refuses<'p>(trial: &mut Trial<'_, 'p>, value: &Val<'p>, how: Checkpoint<'p>) -> Option<bool> {
    let is_no = trial.conditions.reply != Reply::Yes;
    match (value, how.refusal) {
        (_, Refusal::Throw) => Some(false),
        (Val::Unread(node, _), _) if how.next_node.is_some() && node.name() == "END" => Some(true),
        (Val::Answer(Voice::Typed), _) => None,
        (Val::Answer(_), _) => Some(is_no),
        (Val::Record(_), Refusal::Value) => Some(true),
        (Val::Record(fields), _) => {
            let says = |(key, value): &(&'p str, Val<'p>)| match value {
                Val::Const(Constant::Word(name), _) if *key == CLASS => Some(words::SAYS_NO.within(name))
                    .filter(|_| (words::SAYS_NO | words::SAYS_YES).within(name))
                    .map(Some),
                Val::Const(Constant::Flag(true), _) if words::SAYS_NO.is(key) => Some(Some(true)),
                _ => words::VERDICT_FIELD.is(key).then(|| refuses(trial, value, how)),
            };
            let said: Vec<_> = fields.iter().filter_map(says).collect();
            if said.contains(&Some(true)) {
                Some(true)
            } else {
                said.first().copied().unwrap_or(how.next_node.is_none().then_some(false))
            }
        }
        (_, refusal) => Some(match (trial.constant(value)?, refusal) {
            (Constant::Word(word), _) if how.next_node.is_some() => Some(word) != how.next_node,
            (Constant::Nothing, _) => false,
            (_, Refusal::Value) => true,
            (Constant::Word(word), _) => words::SAYS_NO.within(word) && word != "not-applicable",
            (constant, _) => constant == Constant::Flag(false),
        }),
    }
}

fn written_yes<'p>(value: &Val<'p>) -> Option<Node<'p>> {
    match value {
        Val::Const(Constant::Word(word), written) if words::SAYS_YES.within(word) => *written,
        Val::Record(fields) => fields.iter().find_map(|it| written_yes(&it.1)),
        _ => None,
    }
}
