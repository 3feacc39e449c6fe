//! Calls in a trial: those that lead on to the dispatch, and those that are given the tool's call.

use program::{Kind, Modifier, Node};

use super::questions::{is_named_as_a_gate, is_tested_unawaited, parks_a_question};
use super::site::Site;
use super::state::{Facets, History, Path, Val, Voice};
use super::trial::{Checked, Results, Trial};
use crate::agents::flow::{Part, is_remote};
use crate::agents::syntax::{each_argument, is_capitalised, is_statement};
use crate::link::{Env, Value, is_abstract, is_constructor};
use crate::words;

/// How many calls deep a check is followed.
const MAX_DEPTH: usize = 7;
/// The steps after which only the way to the dispatch is followed.
const MAX_STEPS: usize = 20_000;
/// With more implementations than this, a call is not followed into any.
const MAX_CALLEES: usize = 6;

impl<'p> Trial<'_, 'p> {
    pub(super) fn call(&mut self, call: Node<'p>, path: Path<'p>, env: Env) -> Results<'p> {
        let keyword = |argument: Node<'p>| argument.under(Kind::Property).map_or("", Node::name);
        let thrown_before = self.exits.thrown.len();
        let ways = self.all(call.receiver().or(call.callee()).into_iter().chain(each_argument(call)), path, env);
        let mut results = Results::new();
        if let Some(handler) = call.argument(0).filter(|it| call.verb() == "catch" && it.is(Kind::Function)) {
            for mut path in self.exits.thrown.split_off(thrown_before) {
                path.history.cause = path.history.asked.map(|_| handler);
                results.extend(self.run(handler, &[], path, env));
            }
        }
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
        if self.dispatch == Some(call) || is_next(&site.on) || calls_its_base || self.runs_the_wrapped(site) {
            self.outcome.ran.push(path.history);
            return Vec::new();
        }
        if call.verb() == "exit" && call.receiver().is_none_or(|it| matches!(it.name(), "process" | "sys" | "Deno")) {
            self.outcome.stopped.push(path.history);
            return Vec::new();
        }
        if let Some(results) = self.wrapping(site, &path) {
            return results;
        }
        if let Some(&(_, function)) = self.route.iter().find(|it| it.0 == call && !self.stack.contains(&it.1)) {
            return self.enter_decorated(function, site, path);
        }
        if self.code.is_sayso(call)
            && self.outcome.by_sayso.is_none_or(|it| it == call)
            && matches!(call.verb(), "check" | "act" | "allows")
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

    fn runs_the_wrapped(&self, site: &Site<'p>) -> bool {
        let is_a_run = site.call.receiver().is_none() || words::INVOKES.within(site.call.verb());
        let is_relayed = || site.facets().name && is_remote(site.call) && self.code.link.callees(site.call).is_empty();
        self.is_of_a_wrapper && (site.on == Val::Part(Part::Tool) && is_a_run || is_relayed())
    }

    /// The calls that copy a tool, or make another of it.
    fn wrapping(&mut self, site: &Site<'p>, path: &Path<'p>) -> Option<Results<'p>> {
        self.listed.as_ref()?;
        let (call, link) = (site.call, &self.code.link);
        let is_copy = matches!(call.verb(), "copy" | "deepcopy") && call.argument(0).is_some();
        let made = match link.callees(call)[..] {
            _ if is_copy || call.callee().is_some_and(|it| it.verb() == "wraps") => site.first(),
            [maker] if site.facets().tool && !is_constructor(maker) && self.may_enter(maker) => {
                let env = link.enter(maker, site.env, call, site.env);
                return Some(self.run(maker, &site.arguments, path.clone(), env));
            }
            [] if words::WRAPS_A_TOOL.within(call.verb()) => Val::Record(site.arguments.iter().cloned().collect()),
            _ => return None,
        };
        Some(vec![(path.clone(), made)])
    }

    /// A call that is neither on the way to the dispatch nor one of the language's own.
    fn elsewhere(&mut self, site: &Site<'p>, mut path: Path<'p>) -> Results<'p> {
        let call = site.call;
        if let (Val::Closure(function, env), None) = (&site.on, call.receiver()) {
            if !self.may_enter(*function) && !self.leads_on(*function) || self.stack.contains(function) {
                return vec![(path, site.unknown())];
            }
            let asked_before = self.outcome.questions.len();
            let results = self.run(*function, &site.arguments, path.clone(), *env);
            let has_asked = self.outcome.questions.len() > asked_before;
            let is_unawaited = has_asked && function.has(Modifier::Async) && is_tested_unawaited(self, call);
            return if is_unawaited { self.ask_unawaited(site, path) } else { results };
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
            None if words::CALLS_ITS_ARGUMENT.is(call.verb())
                && let Some(results) = self.in_a_thread(site, &path) =>
            {
                return results;
            }
            None => self.given_callback(site).unwrap_or_else(|| self.code.link.callees(call).to_vec()),
        };
        if callees.is_empty()
            && is_of_the_tool
            && words::RISK_FLAG.within(call.verb())
            && !words::PARSES.is(call.verb())
        {
            return vec![(path, self.field(&site.on, call, call.verb(), site.env))];
        }
        let parks = |function: &Node<'p>| function.all(Kind::Call).any(parks_a_question);
        let is_parked = || parks_a_question(call) || self.may_ask(call) && callees.iter().any(parks);
        if self.conditions.any_tool && concerns_the_call && is_parked() && !self.is_tested(call) {
            return self.ask(site, Voice::Awaited, path);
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
        if !is_worth_it || self.code.is_a_log(call) {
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
            results = self.ask_unawaited(site, path.clone());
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

    /// `asyncio.to_thread(check, call)`
    fn in_a_thread(&mut self, site: &Site<'p>, path: &Path<'p>) -> Option<Results<'p>> {
        let link = &self.code.link;
        let function = |it: Node<'p>| link.functions_in(&link.values(it, Env::TYPES)).first().copied();
        let (position, function) =
            site.call.arguments().enumerate().take(2).find_map(|it| Some((it.0, function(it.1)?)))?;
        let is_a_check = site.call.verb() != "partial" && self.may_enter(function) && self.is_tested(site.call);
        is_a_check.then(|| self.run(function, &site.arguments[position + 1..], path.clone(), site.env))
    }

    fn ask_unawaited(&mut self, site: &Site<'p>, path: Path<'p>) -> Results<'p> {
        self.outcome.unawaited = Some(site.call);
        self.ask(site, Voice::Picked, path).into_iter().map(|it| (it.0, Val::flag(true))).collect()
    }

    /// Calls a function on the way through the wrappers that the project's own decorators put around it.
    fn enter_decorated(&mut self, function: Node<'p>, site: &Site<'p>, path: Path<'p>) -> Results<'p> {
        let env = self.code.link.enter(function, site.env, site.call, site.env);
        let (bare, mut around) = (Val::Closure(function, env), path.clone());
        let mut wrapped = bare.clone();
        for decorator in function.decorators().collect::<Vec<_>>().into_iter().rev() {
            let link = &self.code.link;
            let values = link.values(decorator, site.env);
            let Some(Value::Literal(own, env)) = values.iter().copied().find(|it| it.literal(Kind::Function).is_some())
            else {
                continue;
            };
            let made = self.run(own, &[("", wrapped.clone())], around.clone(), env).into_iter();
            (around, wrapped) =
                made.into_iter().find(|it| matches!(it.1, Val::Closure(..))).unwrap_or((around, wrapped));
        }
        match wrapped {
            Val::Closure(wrapper, env) if wrapped != bare => self.run(wrapper, &site.arguments, around, env),
            _ => self.enter(function, site, path),
        }
    }

    /// The functions that this root's own calls pass for a callback.
    fn given_callback(&self, site: &Site<'p>) -> Option<Vec<Node<'p>>> {
        let values = self.code.link.values(site.call.callee().filter(|_| site.env.has_calls())?, site.env);
        Some(self.code.link.functions_in(&values)).filter(|it| !it.is_empty())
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

    pub(super) fn may_enter(&self, function: Node<'p>) -> bool {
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

    /// A constructor's arguments, under the names of its parameters or fields.
    pub(super) fn fields_of_record(&self, site: &Site<'p>) -> Vec<(&'p str, Val<'p>)> {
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
}

/// A function's results, without repeats. Where it has very many, only those that follow a question are kept apart.
fn condensed(results: Results<'_>) -> Vec<(History<'_>, Val<'_>)> {
    let mut kept: Vec<(History, Val)> = Vec::new();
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
