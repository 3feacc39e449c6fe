//! Calls in a trial: those that lead on to the dispatch, those that are given the tool's call, and those that ask.

use std::rc::Rc;

use program::{Kind, Modifier, Node};

use super::expressions::flags;
use super::state::{Facets, Path, Val, Voice};
use super::trial::{Checked, Question, Reply, Results, Trial};
use crate::agents::code::Code;
use crate::agents::flow::Part;
use crate::agents::shipped::Constant;
use crate::agents::syntax::{chain, each_argument, ends_in, is_capitalised, is_statement, option_of};
use crate::facts::Effect;
use crate::link::{Env, is_abstract, is_constructor};
use crate::words;

/// How many calls deep a check is followed.
const MAX_DEPTH: usize = 7;
/// The steps after which only the way to the dispatch is followed.
const MAX_STEPS: usize = 20_000;
/// With more implementations than this, a call is not followed into any.
const MAX_CALLEES: usize = 6;

/// A call with what it is given.
struct Site<'p> {
    call: Node<'p>,
    /// The receiver, or the callee if there is none.
    on: Val<'p>,
    arguments: Vec<(&'p str, Val<'p>)>,
    env: Env,
}

impl<'p> Site<'p> {
    fn facets(&self) -> Facets {
        Val::facets_of(self.arguments.iter().map(|it| &it.1)).and(self.on.facets())
    }

    fn first(&self) -> Val<'p> {
        self.arguments.first().map_or(Val::Unknown, |it| it.1.clone())
    }

    fn unknown(&self) -> Val<'p> {
        if self.facets().any() { Val::About(self.facets()) } else { Val::Unread(self.call, self.env) }
    }
}

impl<'p> Trial<'_, 'p> {
    pub(super) fn call(&mut self, call: Node<'p>, path: Path<'p>, env: Env) -> Results<'p> {
        let keyword = |argument: Node<'p>| argument.under(Kind::Property).map_or("", Node::name);
        let ways = self.all(call.receiver().or(call.callee()).into_iter().chain(each_argument(call)), path, env);
        let mut results = Results::new();
        for (path, mut values) in ways {
            let on = values.remove(0);
            let site = Site { call, on, arguments: each_argument(call).map(keyword).zip(values).collect(), env };
            results.extend(self.apply(&site, path));
        }
        results
    }

    fn apply(&mut self, site: &Site<'p>, path: Path<'p>) -> Results<'p> {
        let call = site.call;
        let is_next = |it: &Val| *it == Val::Next;
        let calls_its_base =
            self.dispatch.is_none() && call.receiver().is_some_and(|it| it.is(Kind::Super)) && self.stack.len() == 1;
        if self.dispatch == Some(call) || is_next(&site.on) || calls_its_base {
            self.outcome.ran.push(path.history);
            return Vec::new();
        }
        if let Some(&(_, function)) = self.route.iter().find(|it| it.0 == call && !self.stack.contains(&it.1)) {
            return self.enter(function, site, path);
        }
        if self.code.is_sayso(call)
            && self.outcome.by_sayso.is_none_or(|it| it == call)
            && matches!(call.verb(), "check" | "act")
        {
            return self.by_sayso(site, path);
        }
        if let Some(results) = self.built_in(site, &path) {
            return results;
        }
        let onward = site.arguments.iter().find_map(|it| match it.1 {
            Val::Closure(function, env) if self.leads_on(function) && !self.stack.contains(&function) => {
                Some((function, env))
            }
            _ => None,
        });
        let runs_before = (self.outcome.ran.len(), self.outcome.questions.len());
        let results = self.elsewhere(site, path);
        let is_untouched = runs_before == (self.outcome.ran.len(), self.outcome.questions.len());
        match onward {
            // A callback that holds the way on runs, unless what it was given to was seen to decide that.
            Some((function, env)) if is_untouched => {
                results.into_iter().take(1).flat_map(|it| self.run(function, &[], it.0, env)).collect()
            }
            None if is_untouched && site.arguments.iter().any(|it| is_next(&it.1)) => {
                self.outcome.ran.extend(results.into_iter().map(|it| it.0.history));
                Vec::new()
            }
            _ => results,
        }
    }

    /// A call that is neither on the way to the dispatch nor one of the language's own.
    fn elsewhere(&mut self, site: &Site<'p>, mut path: Path<'p>) -> Results<'p> {
        let call = site.call;
        if let (Val::Closure(function, env), None) = (&site.on, call.receiver()) {
            return if self.may_enter(*function) {
                self.run(*function, &site.arguments, path, *env)
            } else {
                vec![(path, site.unknown())]
            };
        }
        if is_named_as_a_gate(self.code, call) {
            self.outcome.met.push(call);
        }
        if self.code.settings.names_a_gate(call.verb()) {
            return self.ask(site, Voice::Unseen, path);
        }
        let is_of_the_tool = site.on == Val::Part(Part::Tool) && call.receiver().is_some();
        let is_within_a_check = self.is_in_a_check() && (self.dispatch.is_some() || self.stack.len() > 1);
        let concerns_the_call = site.facets().any() || site.arguments.iter().any(|it| it.1.holds_an_answer());
        if !concerns_the_call && !is_within_a_check && !self.may_ask(call) && !is_capitalised(call.verb()) {
            return vec![(path, site.unknown())];
        }
        let callees = match call.callee().filter(|_| is_of_the_tool) {
            Some(method) => self
                .base_member(method, method.name(), site.env)
                .filter(|&it| it.is(Kind::Function) && !is_abstract(it))
                .into_iter()
                .collect(),
            None => self.code.link.callees(call).to_vec(),
        };
        if callees.is_empty()
            && is_of_the_tool
            && words::RISK_FLAG.within(call.verb())
            && !words::PARSES.is(call.verb())
        {
            return vec![(path, self.field(&site.on, call, call.verb(), site.env))];
        }
        if callees.is_empty() || callees.iter().any(|&it| is_constructor(it)) {
            return self.outside(site, path);
        }
        let may_refuse = |function: &Node<'p>| {
            function.walk().any(|it| {
                it.is(Kind::Throw) || it.is(Kind::Call) && (self.may_ask(it) || matches!(it.verb(), "Promise" | "wait"))
            })
        };
        let is_worth_it = self.may_ask(call)
            || self.is_tested(call) && (concerns_the_call || callees.iter().all(|it| it.walk().count() < 200))
            || concerns_the_call && callees.iter().any(may_refuse);
        if !is_worth_it || chain(call).any(|name| words::LOGS.is(name)) {
            self.printed =
                self.printed.and(if words::SHOWS.within(call.verb()) { site.facets() } else { Facets::default() });
            return vec![(path, site.unknown())];
        }
        if callees.len() > MAX_CALLEES || !callees.iter().all(|&it| self.may_enter(it)) {
            path.history.is_unsure |= site.arguments.iter().any(|it| it.1.holds_an_answer());
            return if is_named_as_a_gate(self.code, call) && concerns_the_call {
                self.ask(site, Voice::Unfollowed, path)
            } else {
                vec![(path, site.unknown())]
            };
        }
        let asked_before = self.outcome.questions.len();
        let mut results: Results =
            callees.iter().flat_map(|&function| self.enter(function, site, path.clone())).collect();
        let has_asked = self.outcome.questions.len() > asked_before;
        if (has_asked || is_named_as_a_gate(self.code, call))
            && callees.iter().all(|it| it.has(Modifier::Async))
            && is_tested_unawaited(self, call)
        {
            results = self.ask(site, Voice::Picked, path.clone());
            self.outcome.unawaited = Some(call);
            results.iter_mut().for_each(|it| it.1 = Val::flag(true));
        }
        let is_unread = |it: &Val| matches!(it, Val::Unknown | Val::Unread(..) | Val::About(_));
        if !has_asked
            && concerns_the_call
            && results.iter().all(|it| is_unread(&it.1))
            && self.is_tested(call)
            && is_named_as_a_gate(self.code, call)
            && !is_statement(call)
        {
            return self.ask(site, Voice::Unfollowed, path);
        }
        results
    }

    /// Whether a call's result may decide a branch, here or in the caller of a check.
    fn is_tested(&self, call: Node<'p>) -> bool {
        let decides = |node: Node<'p>| {
            let whole = node
                .ancestors()
                .take_while(|it| !matches!(it.kind(), Kind::Block | Kind::Scope | Kind::Module | Kind::Function));
            whole.into_iter().any(|it| {
                it.test().or(it.collection()).is_some_and(|test| test.contains(node))
                    || it.is(Kind::Return) && !self.leads_on(it.owner())
            })
        };
        let binds = call
            .enclosing(Kind::Assign)
            .filter(|it| it.owner() == call.owner())
            .and_then(Node::target)
            .into_iter()
            .flat_map(Node::walk);
        let mut variables = binds.filter(|it| matches!(it.kind(), Kind::Bind | Kind::Name)).filter_map(Node::variable);
        let is_passed_on = |it: Node<'p>| self.route.iter().any(|step| step.0.contains(it));
        decides(call)
            || variables.any(|it| self.code.link.references(it).iter().any(|&it| decides(it) || is_passed_on(it)))
    }

    fn may_enter(&self, function: Node<'p>) -> bool {
        !self.stack.contains(&function) && self.stack.len() < self.route.len() + MAX_DEPTH && self.steps < MAX_STEPS
    }

    fn may_ask(&self, call: Node<'p>) -> bool {
        words::MAY_ASK.within(call.verb())
    }

    fn enter(&mut self, function: Node<'p>, site: &Site<'p>, path: Path<'p>) -> Results<'p> {
        if site.facets().any() && !self.outcome.entered.contains(&function) {
            self.outcome.entered.push(function);
        }
        let env = self.code.link.enter(function, site.env, site.call, site.env);
        let shares_variables = function.owner().is(Kind::Function)
            || site.arguments.iter().any(|it| matches!(it.1, Val::Closure(..) | Val::Next));
        if shares_variables || self.leads_on(function) {
            return self.run(function, &site.arguments, path, env);
        }
        let asked = (site.call, site.arguments.clone(), path.history);
        let known =
            self.checks.iter().position(|it| it.asked == asked && it.function == function).unwrap_or_else(|| {
                let outer = std::mem::take(&mut self.exits.thrown);
                let results = self.run(function, &site.arguments, Path::default().with(path.history), env);
                let thrown =
                    std::mem::replace(&mut self.exits.thrown, outer).into_iter().map(|it| it.history).collect();
                self.checks.push(Checked { function, asked, returned: condensed(results), thrown });
                self.checks.len() - 1
            });
        let Checked { returned, thrown, .. } = &self.checks[known];
        self.exits.thrown.extend(thrown.iter().map(|&it| path.with(it)));
        returned.iter().map(|(history, value)| (path.with(*history), value.clone())).collect()
    }

    /// A library's call, a record's constructor, or a callback that could not be resolved.
    fn outside(&mut self, site: &Site<'p>, mut path: Path<'p>) -> Results<'p> {
        let (call, verb) = (site.call, site.call.verb());
        let effect = self.code.listed_effect(call);
        if effect == Some(Effect::Reads) || words::SHOWS.is(verb) {
            self.printed = self.printed.and(if words::SHOWS.within(verb) { site.facets() } else { Facets::default() });
        }
        let is_about_the_call = site.facets().any()
            || self.printed.any()
            || self.stack.last().is_some_and(|it| self.outcome.entered.contains(it) && !self.leads_on(*it));
        let voice = match effect {
            Some(Effect::Asks) if verb.starts_with("elicit") => Some(Voice::Named("decline")),
            Some(Effect::Asks) if ends_in(call, "Prompt.ask") && option_of(call, "choices").is_none() => {
                Some(Voice::Typed)
            }
            Some(Effect::Asks) => Some(Voice::Picked),
            Some(Effect::Prompts) => Some(Voice::Typed),
            _ if self.is_waited_for(call) => Some(Voice::Awaited),
            None if is_named_as_a_gate(self.code, call)
                && !is_capitalised(verb)
                && (is_statement(call) || !words::OBJECTS.starts(verb)) =>
            {
                let is_enforced = words::ENFORCES.starts(verb);
                Some(if words::SEEKS_APPROVAL.within(name_of(self.code, call)) { Voice::Picked } else { Voice::Unseen })
                    .filter(|_| !is_statement(call) || is_enforced)
            }
            _ => None,
        };
        let is_declared_safe_to_skip = effect.is_none()
            && words::OBJECTS.starts(verb)
            && is_named_as_a_gate(self.code, call)
            && site.facets().any();
        match voice {
            Some(voice)
                if is_about_the_call
                    || effect.is_none() && words::SEEKS_CONSENT.within(verb) && !verb.starts_with("get") =>
            {
                self.ask(site, voice, path)
            }
            _ if is_declared_safe_to_skip => self.ask(site, Voice::Unfollowed, path),
            _ if is_capitalised(verb) && verb != "Promise" => {
                let class = (CLASS, Val::Const(Constant::Word(verb), Some(call)));
                let fields = self.fields_of_record(site);
                vec![(path, Val::Record([class].into_iter().chain(fields).collect()))]
            }
            _ => {
                path.history.is_unsure |=
                    site.arguments.iter().any(|it| it.1.holds_an_answer()) && effect != Some(Effect::Reads);
                vec![(path, site.unknown())]
            }
        }
    }

    /// A constructor's arguments, under the names of its parameters or fields.
    fn fields_of_record(&self, site: &Site<'p>) -> Vec<(&'p str, Val<'p>)> {
        let link = &self.code.link;
        let class =
            site.call.callee().and_then(|it| link.values(it, Env::TYPES).iter().find_map(|it| it.literal(Kind::Class)));
        let declared: Vec<_> = class
            .into_iter()
            .flat_map(|it| it.children_of(Kind::Property))
            .filter(|it| it.value().is_none_or(|it| !it.is(Kind::Function)))
            .collect();
        let mut names: Vec<_> = link
            .callees(site.call)
            .iter()
            .flat_map(|it| it.params())
            .filter_map(Node::target)
            .map(Node::name)
            .collect();
        names.extend(declared.iter().map(|it| it.name()));
        let defaults = declared.iter().filter_map(|it| Some((it.name(), Val::Unread(it.value()?, Env::VALUES))));
        let named = site.arguments.iter().enumerate().flat_map(|(position, (key, value))| match value {
            Val::Record(options) if key.is_empty() && class.is_none() => options.to_vec(),
            _ => vec![(if key.is_empty() { names.get(position).copied().unwrap_or("") } else { key }, value.clone())],
        });
        defaults.chain(named).collect()
    }

    /// A promise, future or event that something else must settle.
    fn is_waited_for(&self, call: Node<'p>) -> bool {
        let is_handed_on = |settle: Node<'p>| {
            let is_timer = |it: Node| it.ancestors().take_while(|&up| up != call).any(|up| up.verb() == "setTimeout");
            let is_a_stream = |it: Node| {
                it.ancestors()
                    .take_while(|&up| up != call)
                    .any(|up| up.verb() == "on" && up.argument(0).is_some_and(|it| words::STREAM_EVENT.is(it.name())))
            };
            self.code
                .link
                .references(settle)
                .iter()
                .any(|&it| !is_timer(it) && !is_a_stream(it) && (it.called().is_none() || it.owner() != settle.owner()))
        };
        match call.verb() {
            "Promise" => call.argument(0).and_then(|it| it.params().next()?.target()).is_some_and(is_handed_on),
            "create_future" | "Future" | "withResolvers" => true,
            "wait" => call.receiver().is_some_and(|on| on.name() != "asyncio" && !on.name().contains("proc")),
            _ => false,
        }
    }

    fn ask(&mut self, site: &Site<'p>, voice: Voice, mut path: Path<'p>) -> Results<'p> {
        let given = self.stack.last().into_iter().flat_map(|it| it.params()).filter_map(|it| path.get(it.target()?));
        let held = if voice == Voice::Awaited { Val::facets_of(given) } else { Facets::default() };
        let shows = site.facets().and(self.printed).and(held);
        self.outcome.knows_the_tool |=
            shows.tool || each_argument(site.call).any(|it| crate::agents::syntax::names(it, words::RISK_FLAG));
        if self.outcome.questions.iter().all(|it| it.at != site.call) {
            self.outcome.questions.push(Question { at: site.call, voice, shows });
        }
        // A person's answer counts for more than a check's that came before it.
        if path.history.asked.is_none_or(|it| it.1 != Voice::Picked && it.1 != Voice::Typed) {
            path.history = super::state::History {
                asked: Some((site.call, voice)),
                is_unsure: false,
                cause: None,
                ..path.history
            };
        }
        let is_timed_wait = site.call.verb() == "wait";
        let refuses_by_throwing =
            is_statement(site.call) && !is_timed_wait && matches!(voice, Voice::Unseen | Voice::Picked);
        match self.conditions.reply {
            _ if is_timed_wait => vec![(path, Val::flag(self.conditions.reply != Reply::Silence))],
            Reply::Yes => vec![(path, Val::Answer(voice))],
            Reply::No if !refuses_by_throwing || site.call.verb() == "interrupt" => vec![(path, Val::Answer(voice))],
            _ => {
                self.exits.thrown.push(path);
                Vec::new()
            }
        }
    }

    /// `check` gives a verdict, which in JavaScript is an object and so always true. `act` runs its callback on a yes.
    fn by_sayso(&mut self, site: &Site<'p>, path: Path<'p>) -> Results<'p> {
        (self.outcome.by_sayso, self.outcome.knows_the_tool) = (Some(site.call), true);
        let mut results = self.ask(site, Voice::Picked, path);
        for it in results.iter_mut().filter(|_| !self.code.is_python(site.call)) {
            it.1 = Val::Record([("allowed", it.1.clone()), ("status", it.1.clone())].into());
        }
        let work = site
            .arguments
            .iter()
            .find_map(|it| if let Val::Closure(work, env) = it.1 { Some((work, env)) } else { None });
        match work.filter(|_| self.conditions.reply == Reply::Yes) {
            Some((work, env)) => results.into_iter().flat_map(|it| self.run(work, &[], it.0, env)).collect(),
            None => results,
        }
    }

    /// The languages' own functions and methods, where they bear on the call or the answer.
    fn built_in(&mut self, site: &Site<'p>, path: &Path<'p>) -> Option<Results<'p>> {
        let (call, verb, first, env) = (site.call, site.call.verb(), site.first(), site.env);
        let just = |value: Val<'p>| Some(vec![(path.clone(), value)]);
        let is_followed =
            |it: &Val| it.facets().any() || it.holds_an_answer() || matches!(it, Val::Const(..) | Val::Record(_));
        let Some(receiver) = call
            .receiver()
            .filter(|it| !matches!(it.name(), "Promise" | "asyncio" | "Object" | "Array" | "JSON" | "json" | "re"))
        else {
            return match verb {
                "getattr" => match (&first, call.argument(1).filter(|it| it.is(Kind::Text))) {
                    (whole, Some(key)) if is_followed(whole) => {
                        let value = self.field(whole, call, key.name(), env);
                        just(
                            site.arguments.get(2).filter(|_| value == Val::Undeclared).map_or(value, |it| it.1.clone()),
                        )
                    }
                    _ => None,
                },
                "bool" | "Boolean" => Some(flags(self.truth(&first, call, path.clone()))),
                "len" if matches!(first, Val::Record(_)) => just(self.field(&first, call, "length", env)),
                "any" | "all" if call.receiver().is_none() => {
                    self.element(&first).map_or(just(Val::flag(verb == "all")), just)
                }
                "search" | "match" | "fullmatch" if site.arguments.iter().any(|it| is_matched(&it.1)) => {
                    Some(flags(self.judged(call, path.clone())))
                }
                "isinstance" if matches!(first, Val::Part(Part::Call | Part::Reply)) => None,
                "race" | "any" => self.element(&first).and_then(|_| answer_in(&first)).and_then(just),
                "set" | "list" | "dict" | "Set" | "Map" if site.arguments.is_empty() => {
                    just(Val::Record(Rc::default()))
                }
                _ if (words::PASSES_ON | words::KEEPS_ARGUMENTS | words::PARSES).is(verb)
                    && is_followed(&first)
                    && !matches!(verb, "run" | "stringify" | "dumps")
                    && self.code.link.callees(call).is_empty() =>
                {
                    just(first)
                }
                _ => None,
            };
        };
        let on = &site.on;
        match verb {
            _ if (words::TIDIES_TEXT | words::KEEPS_RECEIVER).is(verb) && verb != "filter" && is_followed(on) => {
                just(on.clone())
            }
            "catch" | "finally" | "result" | "at" | "pop" | "shift" if is_followed(on) => {
                just(if verb == "catch" || verb == "finally" { on.clone() } else { self.element(on)? })
            }
            "includes" | "has" if is_followed(&first) || is_followed(on) => {
                Some(flags(self.contains(on, receiver, &first, call, path.clone(), env)))
            }
            _ if words::MATCHES_TEXT.is(verb) && matches!(on, Val::Answer(_)) => {
                Some(flags(self.contains(on, receiver, &first, call, path.clone(), env)))
            }
            _ if words::MATCHES_TEXT.is(verb)
                && (is_matched(on) || is_matched(&first))
                && self.code.link.callees(call).is_empty() =>
            {
                Some(flags(self.judged(call, path.clone())))
            }
            "test" | "match" if matches!(first, Val::Answer(_)) => just(Val::Answer(Voice::Picked)),
            "get" if call.argument(0).is_some_and(|it| it.is(Kind::Text)) && is_followed(on) => {
                let value = self.field(on, call, call.argument(0)?.name(), env);
                let is_missing = matches!(value, Val::Undeclared | Val::Const(Constant::Nothing, None));
                just(site.arguments.get(1).filter(|_| is_missing).map_or(value, |it| it.1.clone()))
            }
            "get" if first.facets().any() && self.code.link.callees(call).is_empty() => {
                let (path, value) = self.look_up(call, &[on.clone(), first], path.clone(), env);
                Some(vec![(
                    path,
                    site.arguments.get(1).filter(|_| value == Val::Undeclared).map_or(value, |it| it.1.clone()),
                )])
            }
            _ if words::ADDS.is(verb) && matches!(on, Val::Record(_)) => {
                let mut path = path.clone();
                self.add_to(receiver, "", site.arguments.last()?.1.clone(), &mut path);
                Some(vec![(path, Val::Unknown)])
            }
            _ if words::ITERATES.is(verb) || verb == "then" => self.iterate(site, path),
            _ => None,
        }
    }

    fn iterate(&mut self, site: &Site<'p>, path: &Path<'p>) -> Option<Results<'p>> {
        let (callback, env) = match site.first() {
            Val::Closure(callback, env) => (callback, env),
            Val::Unread(name, env) => {
                (*self.code.link.functions_in(&self.code.link.values(name, Env::TYPES)).first()?, env)
            }
            _ => return None,
        };
        self.outcome.met.push(site.call);
        let verb = site.call.verb();
        let looks_at_the_call = || {
            callback
                .all(Kind::Name)
                .any(|it| it.variable().and_then(|it| path.get(it)).is_some_and(|it| it.facets().any()))
        };
        let is_followed = site.on.facets().any()
            || site.on.holds_an_answer()
            || matches!(&site.on, Val::Record(items) if items.is_empty());
        if !(is_followed || self.leads_on(callback) || matches!(verb, "some" | "every") && looks_at_the_call())
            || !self.may_enter(callback) && !self.leads_on(callback)
        {
            return None;
        }
        let nothing = || match verb {
            "some" | "every" => Val::flag(verb == "every"),
            "find" => Val::Const(Constant::Nothing, None),
            _ => Val::Record(Rc::default()),
        };
        let element = if verb == "then" { Some(site.on.clone()) } else { self.element(&site.on) };
        let Some(element) = element else { return Some(vec![(path.clone(), nothing())]) };
        let mut results = Results::new();
        for (path, value) in self.run(callback, &[("", element.clone())], path.clone(), env) {
            match verb {
                "filter" | "find" => {
                    let kept = |holds| if holds { element.clone() } else { nothing() };
                    results.extend(
                        self.truth(&value, callback, path).into_iter().map(|(path, holds)| (path, kept(holds))),
                    );
                }
                "map" | "flatMap" => results.push((path, Val::Record([("", value)].into()))),
                _ => results.push((path, value)),
            }
        }
        Some(results)
    }
}

/// The key under which a record keeps the name of its class.
pub(super) const CLASS: &str = "class";

fn is_matched(subject: &Val) -> bool {
    matches!(subject, Val::Part(Part::Name | Part::Data))
}

fn answer_in<'p>(list: &Val<'p>) -> Option<Val<'p>> {
    let Val::Record(items) = list else { return None };
    items.iter().map(|it| &it.1).find(|it| it.holds_an_answer()).cloned()
}

/// A promise is true whatever it will hold.
fn is_tested_unawaited<'p>(trial: &Trial<'_, 'p>, call: Node<'p>) -> bool {
    let is_tested = |it: Node| {
        !it.has(Modifier::Awaited) && it.parent().is_some_and(|up| up.is(Kind::Not) || up.test() == Some(it))
    };
    let variable =
        call.under(Kind::Assign).and_then(Node::target).filter(|it| it.is(Kind::Bind) && !call.has(Modifier::Awaited));
    is_tested(call)
        || variable
            .and_then(Node::variable)
            .is_some_and(|it| trial.code.link.references(it).iter().any(|&it| is_tested(it)))
}

/// A function's results, without repeats. Where it has very many, only those that follow a question are kept apart.
fn condensed(results: Results<'_>) -> Vec<(super::state::History<'_>, Val<'_>)> {
    let mut kept: Vec<(super::state::History, Val)> = Vec::new();
    for (path, value) in results {
        let is_crowded = kept.len() >= 8 && path.history.asked.is_none();
        match kept.iter_mut().find(|it| it.0 == path.history && (it.1 == value || is_crowded)) {
            Some(like) if like.1 != value => like.1 = Val::made_from(&[like.1.clone(), value]),
            Some(_) => {}
            None => kept.push((path.history, value)),
        }
    }
    kept
}

/// A callback may be known only by the name of what it was got from.
fn name_of<'p>(code: &Code<'p>, call: Node<'p>) -> &'p str {
    let source = call.callee().map(|it| code.definition(it)).filter(|it| Some(*it) != call.callee());
    source.map(|it| it.callee().unwrap_or(it).name()).filter(|it| words::GATE.within(it)).unwrap_or(call.verb())
}

/// A name only suggests where to look: what it leads to is no more than `Unseen` or `Unfollowed`.
pub(super) fn is_named_as_a_gate<'p>(code: &Code<'p>, call: Node<'p>) -> bool {
    let (name, on) = (name_of(code, call), chain(call).nth(1).unwrap_or(""));
    let is_a_check = words::CHECKS.starts(name) && words::GATE.within(on);
    (words::GATE.within(name) || is_a_check) && !words::NOT_GATE.within(name)
}
