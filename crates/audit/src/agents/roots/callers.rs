//! What starts a function: other code, a person, or nobody.

use std::rc::Rc;

use program::{Kind, Node};

use super::{Caller, Roots, Start};
use crate::agents::syntax::{chain, given_name, option_of};
use crate::facts::TriggerKind;
use crate::link::{Env, Keys, Role, Use, holder_of};
use crate::model::Confidence;
use crate::sources::name_of;
use crate::words;

impl<'p> Roots<'_, 'p> {
    /// `function` may be a module, which is started as a program.
    pub(super) fn callers(&self, function: Node<'p>) -> Rc<[Caller<'p>]> {
        if let Some(known) = self.callers.borrow().get(&function) {
            return Rc::clone(known);
        }
        self.callers.borrow_mut().insert(function, Rc::default());
        let callers: Rc<[_]> =
            if function.is(Kind::Function) { self.find_callers(function) } else { self.starters(function) }.into();
        self.callers.borrow_mut().insert(function, Rc::clone(&callers));
        callers
    }

    fn find_callers(&self, function: Node<'p>) -> Vec<Caller<'p>> {
        if self.code.settings.names_a_trigger(function.name()) {
            return Start::new(function, "runs unprompted, as sayso.toml says", Confidence::High).unprompted();
        }
        if self.code.settings.says_user_started(function.name()) {
            return vec![Caller::User(function)];
        }
        let mut callers =
            self.callers_among(&self.code.link.uses(function, Keys::NONE), function, self.declared_triggers(function));
        callers.extend(self.proxied_calls(function).into_iter().map(Caller::by_name));
        if callers.is_empty() {
            callers = self.callers_among(&self.uses_by_dotted_path(function), function, Vec::new());
        }
        if callers.is_empty() {
            callers.extend(self.loose_callers(function).into_iter().map(Caller::by_name));
            callers.extend(self.deployed_with_a_trigger(function).map(Caller::Unprompted));
        }
        // A closure that was lost on the way is taken to run where it is defined.
        let is_method = holder_of(function).is_some_and(|holder| holder.is(Kind::Class));
        if callers.is_empty()
            && !is_method
            && (function.owner().is(Kind::Function) || given_name(function) == "onmessage")
            && !self.code.link.uses(function, Keys::NONE).iter().any(is_kept_for_later)
        {
            callers.push(Caller::by_name(function));
        }
        callers
    }

    /// `registrations` are the calls that are already known to take the function as a handler.
    fn callers_among(
        &self,
        uses: &[Use<'p>],
        function: Node<'p>,
        mut registrations: Vec<(Node<'p>, super::triggers::Match)>,
    ) -> Vec<Caller<'p>> {
        let (mut callers, mut sites) = (Vec::new(), Vec::new());
        for found in uses {
            // What a scheduler or a bus does with a handler has been said by its registration.
            if found.handed_to.is_some_and(|first| self.trigger_of(first).is_some_and(|it| self.is_final(first, it))) {
                continue;
            }
            let outer = found.handed_to.filter(|_| found.during).unwrap_or(found.call);
            match (
                found.role,
                self.trigger_of(found.call).filter(|&it| found.role != Role::Called && self.is_final(found.call, it)),
            ) {
                (Role::Exported, _) => callers.extend(self.exported_handler(found, function)),
                (Role::Listed, _) => callers.extend(self.listed_job(found.call)),
                (_, Some(trigger)) if outer == found.call => registrations.push((found.call, trigger)),
                (_, Some(trigger)) => callers.extend(
                    self.registered(found.call, trigger, function, &[]).into_iter().map(|it| it.moved_to(outer)),
                ),
                (Role::Followed, None) if outer == found.call => {}
                (Role::Passed, None)
                    if is_kept_for_later(found)
                        && let Some(start) = self.scheduling(outer) =>
                {
                    callers.push(Caller::Unprompted(start))
                }
                (Role::Passed, None)
                    if is_kept_for_later(found)
                        || chain(found.call).last().is_some_and(|it| words::INSPECTS.is(it)) => {}
                (_, None) if found.keys.is_inside() && !sets_going(found) && found.call.verb() != "serve" => {}
                (_, None) => {
                    let before = callers.len();
                    callers.extend(self.wakers_inside(found.call, outer));
                    sites.extend((callers.len() == before && found.role != Role::Followed).then_some((outer, found)));
                }
            }
        }
        let is_registered = !registrations.is_empty();
        let (sent, called): (Vec<_>, Vec<_>) =
            sites.into_iter().partition(|(_, found)| is_registered && found.keys.is_inside());
        let producers: Vec<_> = sent.into_iter().map(|(at, _)| at).filter(|at| words::PRODUCES.is(at.verb())).collect();
        let is_scheduled = registrations.iter().any(|(_, it)| it.kind == TriggerKind::Schedule);
        for (call, trigger) in registrations {
            callers.extend(match trigger.kind {
                TriggerKind::Consumer if is_scheduled => self.senders(call, function, &producers),
                _ => self.registered(call, trigger, function, &producers),
            });
        }
        for (at, found) in called {
            let start = self.scheduling(at).filter(|_| found.role == Role::Passed || at.verb() == "serve");
            callers.push(start.map_or(Caller::Site { at, relay: None, certain: found.certain }, Caller::Unprompted));
        }
        callers
    }

    /// The loops and timers through which the function that `outer` calls makes its own call `inner`.
    fn wakers_inside(&self, inner: Node<'p>, outer: Node<'p>) -> Vec<Caller<'p>> {
        let mut callers = match self.loop_around(inner) {
            _ if inner == outer => Vec::new(),
            Some((_, callers)) => callers,
            None => {
                let functions = inner.ancestors().filter(|it| it.is(Kind::Function));
                let callbacks = functions.take_while(|it| it.under(Kind::Call).is_some());
                callbacks.flat_map(|it| self.callers(it).to_vec()).map(|it| it.moved_to(outer)).collect()
            }
        };
        callers.retain(|it| matches!(it, Caller::Unprompted(_)));
        callers
    }

    /// What runs an agent that is built in one place and used in others.
    pub(super) fn users_of_agent(&self, built: Node<'p>) -> Vec<Caller<'p>> {
        let stated = built.arguments().flat_map(|it| ["id", "name"].map(|key| it.field(key))).flatten().map(Node::name);
        let names: Vec<&'p str> = stated.chain([given_name(built)]).filter(|name| !name.is_empty()).collect();
        let mut uses = self.code.link.uses(built, Keys::INSIDE).to_vec();
        // A registry of agents hands each out by name.
        uses.retain(|it| {
            !it.call.verb().starts_with("get") && it.call.under(Kind::Decorator).is_none() && it.call.is(Kind::Call)
        });
        let mut callers = self.callers_among(&uses, built, Vec::new());
        let lookups = ["getAgent", "getAgentById"]
            .into_iter()
            .flat_map(|name| self.code.link.mentions(name).to_vec())
            .filter_map(Node::called);
        callers.extend(
            lookups.filter(|call| call.argument(0).is_some_and(|key| names.contains(&key.name()))).map(Caller::by_name),
        );
        // An agent that a factory gives away, never to be seen again, may be the one of unknown type that is run.
        if callers.is_empty() && built.under(Kind::Return).is_some() {
            let (code, sources) = (self.code, self.code.sources);
            let may_run_it = |file| sources.are_near(file, built.file()) && sources.holds(file, "agent.run");
            let is_unknown = |on: Node<'p>| {
                on.name() == "agent"
                    && code.link.values(on, Env::TYPES).iter().all(|it| it.is_opaque())
                    && code.externals(on).iter().all(|it| it.call.is_none())
            };
            let runs = code.calls_named("run", may_run_it).into_iter().filter(|&it| code.link.callees(it).is_empty());
            callers.extend(runs.filter(|it| it.receiver().is_some_and(is_unknown)).map(Caller::by_name));
        }
        // A framework's own scheduler wakes an agent by its name.
        let wakes_it = |call: &Node<'p>| {
            option_of(*call, "agentId").is_some() && self.code.sources.are_near(call.file(), built.file())
        };
        let schedules = self.code.calls_named("create", |file| {
            self.code.sources.holds(file, "agentId") && self.code.sources.holds(file, "schedules")
        });
        let is_another = |call: &Node<'p>| {
            option_of(*call, "agentId")
                .is_some_and(|id| self.code.link.texts(id, Env::VALUES).iter().any(|it| !names.contains(it)))
        };
        callers.extend(
            schedules
                .into_iter()
                .filter(wakes_it)
                .filter(|it| !is_another(it))
                .filter_map(|it| self.scheduling(it))
                .map(Caller::Unprompted),
        );
        callers
    }

    /// What may call a method that nothing was seen to: whoever builds a class whose decorators collect its methods, or
    /// a call of that name on something unknown that shares a word with the method's file.
    fn loose_callers(&self, method: Node<'p>) -> Vec<Node<'p>> {
        let (code, Some(class)) = (self.code, holder_of(method).filter(|it| it.is(Kind::Class))) else {
            return Vec::new();
        };
        if class.decorators().next().and(method.decorators().next()).is_some() {
            return code.link.calls_of(class);
        }
        let stem = name_of(code.link.path(method)).split('.').next().unwrap_or("");
        let own: Vec<_> = words::split(stem)
            .map(|it| it.trim_end_matches('s').to_lowercase())
            .filter(|it| words::AN_AGENT.is(it))
            .collect();
        let is_near = |file| code.sources.package_of(file) == code.sources.package_of(method.file());
        let may_be_it = |call: &Node<'p>| {
            call.receiver().is_some_and(|on| words::split(on.name()).any(|it| own.contains(&it.to_lowercase())))
                && call.arguments().count() == method.params().count()
                && code.link.callees(*call).is_empty()
                && code.libraries(*call).is_empty()
        };
        let is_run = !own.is_empty() && words::RUNS_AN_AGENT.is(method.name());
        let calls = if is_run { code.calls_named(method.name(), is_near) } else { Vec::new() };
        calls.into_iter().filter(may_be_it).collect()
    }

    /// Calls that reach a function by its name alone: a workflow's activities, and Convex's function references.
    fn proxied_calls(&self, function: Node<'p>) -> Vec<Node<'p>> {
        let sources = self.code.sources;
        let name = function.name();
        if name.is_empty() || !function.owner().is(Kind::Module) {
            return Vec::new();
        }
        let files = self.files_with_proxies.iter().copied();
        let modules = files.filter(|&file| sources.holds(file, name)).filter_map(|file| sources.module(file));
        let calls = modules.flat_map(|module| module.mentions(name)).filter_map(Node::called);
        calls.filter(|&call| self.code.link.callees(call).is_empty()).collect()
    }

    /// `queue.enqueue("app.jobs.tidy")`, `scheduler.add_job("app.jobs:tidy")`
    fn uses_by_dotted_path(&self, function: Node<'p>) -> Vec<Use<'p>> {
        let (sources, Some(stem)) = (self.code.sources, name_of(self.code.link.path(function)).strip_suffix(".py"))
        else {
            return Vec::new();
        };
        let paths = ['.', ':'].map(|mark| format!("{stem}{mark}{}", function.name()));
        let paths = paths.iter().filter(|_| function.owner().is(Kind::Module) && !function.name().is_empty());
        let texts = paths.flat_map(|path| {
            let modules = sources.mentioning(path).filter_map(|file| sources.module(file));
            modules.flat_map(|it| it.root().all(Kind::Text)).filter(move |text| text.name().ends_with(path.as_str()))
        });
        texts.flat_map(|text| self.code.link.uses(text, Keys::NONE).to_vec()).collect()
    }

    /// `internal.jobs.tidy` stands for the export `tidy` of `convex/jobs.ts`.
    pub(super) fn referenced_by_path(&self, export: Node<'p>) -> Vec<Caller<'p>> {
        let path = self.code.link.path(export);
        let stem = name_of(path).split('.').next().unwrap_or(path);
        let is_reference = |it: &Node<'p>| {
            it.is(Kind::Member)
                && chain(*it).nth(1) == Some(stem)
                && matches!(chain(*it).last(), Some("api" | "internal"))
        };
        let mentions = if path.split('/').any(|folder| folder == "convex") {
            self.code.link.mentions(export.name())
        } else {
            Rc::default()
        };
        let uses: Vec<_> = mentions
            .iter()
            .copied()
            .filter(is_reference)
            .flat_map(|it| self.code.link.uses(it, Keys::NONE).to_vec())
            .collect();
        self.callers_among(&uses, export, Vec::new())
    }
}

/// A handler that is handed to a constructor or a registry runs when something happens, and not because of that call.
fn is_kept_for_later(found: &Use) -> bool {
    let verb = found.call.verb();
    let is_handler = words::split(found.keys.last_name()).next() == Some("on");
    let is_construction = verb.starts_with(|first: char| first.is_ascii_uppercase());
    found.role == Role::Passed
        && ((is_handler && is_construction) || words::REGISTERS.starts(verb) && !verb.starts_with("setI"))
}

/// Whether a call to an object, or with it, may run what is inside it.
fn sets_going(found: &Use) -> bool {
    let is_called_itself = found.role == Role::Called && found.call.receiver().is_none();
    is_called_itself
        || (words::INVOKES | words::PRODUCES | words::RUNS_AN_AGENT | words::BUILDS).within(found.call.verb())
}
