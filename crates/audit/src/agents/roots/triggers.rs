//! Matches a handler's registration against the known triggers, and says who is behind it.

use program::{Kind, Node};

use super::{Caller, NEAR, Roots, Start};
use crate::agents::syntax::{around, chain, names, routine, spelled};
use crate::facts::{Effect, FRAMEWORKS, Framework, Trigger, TriggerKind};
use crate::link::{Env, Use, holder_of};
use crate::model::Confidence;
use crate::words;

#[derive(Clone, Copy)]
pub(super) struct Match {
    pub(super) kind: TriggerKind,
    confidence: Confidence,
}

pub(super) fn triggers() -> impl Iterator<Item = (&'static Framework, &'static Trigger)> + Clone {
    FRAMEWORKS.iter().flat_map(|framework| framework.trigger.iter().map(move |trigger| (framework, trigger)))
}

/// The name that a call or a bare decorator goes by, and what it is made on.
fn verb_and_receiver(node: Node<'_>) -> (&str, &str) {
    let mut names = chain(node);
    (names.next().unwrap_or(""), names.next().unwrap_or(""))
}

/// `worker.register_task_handler("callback", handle)`
fn registers_a_job(call: Node) -> bool {
    let verb = call.verb();
    verb.starts_with("register")
        && verb.ends_with("andler")
        && chain(call).take(2).any(|name| words::A_JOB.within(name) || words::ends_with(name, "worker"))
        && call.argument(1).is_some()
}

impl<'p> Roots<'_, 'p> {
    /// `call` may also be a decorator with no arguments.
    pub(super) fn trigger_of(&self, call: Node<'p>) -> Option<Match> {
        let (verb, receiver) = verb_and_receiver(call);
        let callee = if call.is(Kind::Call) { call.callee()? } else { call };
        let python = self.code.is_python(call);
        let is_listed = |name: &str| triggers().any(|(_, trigger)| trigger.calls.contains(&name));
        if call.is(Kind::Call) && registers_a_job(call) {
            return Some(Match { kind: TriggerKind::Consumer, confidence: Confidence::Medium });
        }
        // A scheduler that the facts do not list is known by what it is called, and by being told a time.
        let by_its_words = || {
            let is_timed = words::REPEATS.within(verb)
                && !words::RETRIES.within(verb)
                && (!call.is(Kind::Call) || self.states_a_time(call));
            let is_unlisted = || self.code.link.callees(call).is_empty() && self.code.listed_effect(call).is_none();
            (is_timed && is_unlisted()).then_some(Match { kind: TriggerKind::Schedule, confidence: Confidence::Low })
        };
        if call.is(Kind::Export) {
            return None;
        } else if !(is_listed(verb) || callee.is(Kind::Name)) {
            return by_its_words();
        }
        let externals = self.code.externals(callee);
        let by_import = triggers().find(|(framework, trigger)| {
            let is_it = |name| trigger.calls.contains(&name) || (name == "default" && trigger.calls.contains(&verb));
            externals.iter().any(|it| framework.owns(it.package, python) && (is_it(it.name) || is_it(verb)))
        });
        let by_name = || {
            let fits = |known: &&str| *known == "*" || words::ends_with(receiver, known);
            let mut named =
                triggers().filter(|(_, trigger)| trigger.calls.contains(&verb) && trigger.receivers.iter().any(fits));
            named.clone().find(|(_, trigger)| !trigger.receivers.contains(&"*")).or_else(|| named.next())
        };
        match by_import {
            Some((_, trigger)) => Some(Match { kind: trigger.kind, confidence: Confidence::High }),
            None => by_name()
                .map(|(framework, trigger)| {
                    let is_built_in = framework.npm.is_empty() && framework.python.is_empty();
                    Match {
                        kind: trigger.kind,
                        confidence: if is_built_in { Confidence::High } else { Confidence::Low },
                    }
                })
                .or_else(by_its_words),
        }
    }

    /// False for a subscription with no name to a bus of the project's own, and for a worker loop of its own,
    /// whose code says more.
    pub(super) fn is_final(&self, call: Node<'p>, trigger: Match) -> bool {
        let runs_it_in_a_loop = |function: &Node| function.all(Kind::While).next().is_some();
        match trigger.kind {
            TriggerKind::Event => call.argument(1).is_some() || self.code.link.callees(call).is_empty(),
            TriggerKind::Consumer if trigger.confidence == Confidence::Low => {
                !self.code.link.callees(call).iter().any(runs_it_in_a_loop)
            }
            _ => true,
        }
    }

    pub(super) fn is_listener(&self, call: Node<'p>) -> bool {
        self.trigger_of(call).is_none_or(|it| it.kind == TriggerKind::Event)
    }

    /// The triggers that a function's decorators, or its name as a method, register it with.
    pub(super) fn declared_triggers(&self, function: Node<'p>) -> Vec<(Node<'p>, Match)> {
        let decorators = |node: Node<'p>| node.decorators();
        let mut all: Vec<_> = decorators(function)
            .filter_map(|it| Some((it, self.trigger_of(it).or_else(|| self.by_decorator(it))?)))
            .collect();
        let name = function.name();
        let Some(class) = holder_of(function).filter(|holder| holder.is(Kind::Class)) else { return all };
        let by_name =
            function.module().mentions(name).filter(|it| it.is(Kind::Text)).filter_map(|it| it.under(Kind::Call));
        let own =
            |call: Node<'p>| call.receiver().is_some_and(|on| on.is(Kind::This)) && call.verb().starts_with("schedule");
        all.extend(
            by_name
                .filter(|&call| own(call))
                .map(|call| (call, Match { kind: TriggerKind::Schedule, confidence: Confidence::Medium })),
        );
        if matches!(name, "get" | "post") && self.code.is_python(function) {
            let views = self
                .code
                .link
                .mentions(class.name())
                .to_vec()
                .into_iter()
                .filter_map(|it| it.under(Kind::Member)?.called());
            let routes =
                views.filter(|it| it.verb() == "as_view").flat_map(|it| it.ancestors().filter(|up| up.is(Kind::Call)));
            all.extend(routes.chain(decorators(class)).filter_map(|call| Some((call, self.trigger_of(call)?))));
        }
        for (_, trigger) in
            triggers().filter(|(_, trigger)| trigger.handlers.contains(&name) && trigger.kind != TriggerKind::Route)
        {
            let extends_library = || {
                name == "alarm"
                    || self
                        .code
                        .link
                        .lineage(class)
                        .iter()
                        .flat_map(|it| it.bases())
                        .any(|base| !self.code.externals(base).is_empty())
            };
            let at = match trigger.calls {
                [] => extends_library().then_some(function),
                calls => decorators(class).find(|it| calls.contains(&it.verb())),
            };
            all.extend(at.map(|at| (at, Match { kind: trigger.kind, confidence: Confidence::High })));
        }
        all
    }

    /// A decorator of a library that the facts do not list, which its name and options say is for a timer or an event.
    fn by_decorator(&self, decorator: Node<'p>) -> Option<Match> {
        let name = chain(decorator).next()?;
        let has_a_time = || {
            decorator
                .arguments()
                .flat_map(Node::children)
                .any(|it| it.is(Kind::Property) && words::SCHEDULE_OPTION.is(it.name()))
        };
        let kind = match () {
            () if words::DEFINES_A_JOB.within(name) && has_a_time() => TriggerKind::Schedule,
            () if words::TAKES_EVENTS.within(name) && !words::USER_EVENT.within(name) => TriggerKind::Watcher,
            () => return None,
        };
        let is_a_librarys =
            self.code.externals(decorator.callee().unwrap_or(decorator)).iter().any(|it| !it.is_undefined());
        is_a_librarys.then_some(Match { kind, confidence: Confidence::Medium })
    }

    /// A handler that a platform finds by its exported name.
    pub(super) fn exported_handler(&self, export: &Use<'p>, function: Node<'p>) -> Vec<Caller<'p>> {
        let (name, key) = (export.call.name(), export.keys.last_name());
        let known = |name: &str, is_route: bool| {
            triggers().find(|(_, it)| {
                it.handlers.contains(&name) && it.calls.is_empty() && (it.kind == TriggerKind::Route) == is_route
            })
        };
        if let Some((_, trigger)) = known(key, false).filter(|_| name == "default") {
            let at = function.under(Kind::Property).unwrap_or(export.call);
            return self.registered(at, Match { kind: trigger.kind, confidence: Confidence::High }, function, &[]);
        }
        let defined = export.call.value().map_or(export.call, |value| self.code.definition(value));
        let routed = known(name, true).and_then(|_| self.file_route(export.call, defined, function));
        routed.unwrap_or_else(|| self.referenced_by_path(export.call))
    }

    /// Who is behind a registration. `producers` are the calls already known to send to it.
    pub(super) fn registered(
        &self,
        call: Node<'p>,
        trigger: Match,
        handler: Node<'p>,
        producers: &[Node<'p>],
    ) -> Vec<Caller<'p>> {
        let start = |note: String| Start::new(call, note, trigger.confidence);
        let events =
            || call.argument(0).filter(|_| call.is(Kind::Call)).map(|name| self.event_names(name)).unwrap_or_default();
        match trigger.kind {
            TriggerKind::User | TriggerKind::Event if is_for_a_bot(handler) => {
                Start { only_for_bots: true, ..start("takes another bot's posts".into()) }.or_user()
            }
            TriggerKind::User => vec![Caller::User(call)],
            _ if self.code.is_in_browser(call) => vec![Caller::User(call)],
            // A scheduler that is told of no time only queues work.
            TriggerKind::Schedule if spelled(call).ends_with("cheduler.schedule") && !self.states_a_time(call) => {
                vec![Caller::by_name(call)]
            }
            TriggerKind::Schedule => start("runs on a schedule".into()).unprompted(),
            TriggerKind::Timeout if self.sets_itself_again(call, handler) => {
                start("runs on a timer that it sets again".into()).unprompted()
            }
            TriggerKind::Timeout => vec![Caller::Site { at: call, relay: None, certain: true }],
            TriggerKind::Route => self.route(call, handler, trigger.confidence),
            TriggerKind::Watcher => {
                Start { reach: NEAR, ..start("runs when mail arrives or something changes".into()) }.unprompted()
            }
            TriggerKind::Webhook if !events().is_empty() && events().iter().all(|name| is_users_own(name)) => {
                vec![Caller::User(call)]
            }
            TriggerKind::Webhook => start(described("takes a webhook", &events())).or_user(),
            TriggerKind::Consumer => match self.scheduling(call) {
                Some(start) => start.unprompted(),
                None => self.consumer(call, handler, producers, trigger.confidence),
            },
            TriggerKind::Event => self.listener(call, &events(), handler),
        }
    }

    fn listener(&self, call: Node<'p>, events: &[&'p str], handler: Node<'p>) -> Vec<Caller<'p>> {
        let (_, receiver) = verb_and_receiver(call);
        let sent = self.senders(call, handler, &[]);
        let is_stream = events.iter().all(|name| words::STREAM_EVENT.is(name))
            && (!events.is_empty() || self.code.link.callees(call).is_empty());
        match () {
            () if words::USER_CHANNEL.within(receiver) && !self.takes_work_from_a_service(call, handler) => {
                vec![Caller::User(call)]
            }
            () if words::USER_CHANNEL.within(receiver) => {
                Start::new(call, "takes work from another service's socket", Confidence::Medium).unprompted()
            }
            () if matches!(receiver, "process" | "parentPort") && events == ["message"] => vec![Caller::by_name(call)],
            () if receiver == "process" => Vec::new(),
            () if is_stream && sent.is_empty() && !words::OUTSIDER.within(receiver) => vec![Caller::by_name(call)],
            () if !sent.is_empty() => sent,
            () if chain(call).skip(1).any(|it| words::BROKERS.within(it)) && !self.is_chat_code(call) => {
                Start::new(call, "takes work from a queue", Confidence::Medium).unprompted()
            }
            () if !words::OUTSIDER.within(receiver)
                && (events.iter().all(|name| is_users_own(name)) || self.is_chat_code(call)) =>
            {
                vec![Caller::User(call)]
            }
            () => {
                Start { reach: NEAR, ..Start::new(call, described("listens for an event", events), Confidence::Medium) }
                    .unprompted()
            }
        }
    }

    /// A socket that the program dials itself, and on which tasks arrive.
    fn takes_work_from_a_service(&self, call: Node<'p>, handler: Node<'p>) -> bool {
        let is_dialled = |socket: Node<'p>| {
            self.code.externals(socket).iter().any(|it| it.call.is_some_and(|(made, _)| made.verb() == "WebSocket"))
        };
        handler.all(Kind::Member).any(|it| matches!(it.name(), "task" | "job"))
            && call.receiver().is_some_and(is_dialled)
            && !self.is_chat_code(call)
    }

    fn event_names(&self, name: Node<'p>) -> Vec<&'p str> {
        let texts = self.code.link.listed_texts(&self.code.link.values(name, Env::VALUES));
        if texts.is_empty() && name.is(Kind::Member) { vec![name.name()] } else { texts }
    }

    /// A call whose own options say when to run: `{ cron: "0 3 * * 1" }`, `{ repeat: … }`, `schedules.task(…)`.
    pub(super) fn scheduling(&self, call: Node<'p>) -> Option<Start<'p>> {
        let is_option = |it: Node| {
            matches!(it.kind(), Kind::Property) && words::SCHEDULE_OPTION.is(it.name())
                || it.is(Kind::Call) && it.verb() == "cron"
        };
        let has_option = call.is(Kind::Call)
            && call.arguments().flat_map(Node::walk_own).any(|it| {
                is_option(it)
                    && it.owner() == call.owner()
                    && !it.ancestors().any(|up| matches!(up.name(), "data" | "payload"))
            });
        let is_scheduler = match verb_and_receiver(call) {
            ("schedule" | "every" | "upsertJobScheduler", _) => self.states_a_time(call) && call.argument(1).is_some(),
            (verb, receiver) if words::ends_with(receiver, "scheduler") && words::ADDS_A_JOB.starts(verb) => {
                self.states_a_time(call) && call.argument(1).is_some()
            }
            (_, receiver) => receiver == "schedules",
        };
        ((has_option || is_scheduler)
            && !words::WRAPS_A_TOOL.within(call.verb())
            && self.code.listed_effect(call) != Some(Effect::Stores))
        .then(|| Start::new(call, format!("runs on a schedule, through `{}`", spelled(call)), Confidence::High))
    }

    fn states_a_time(&self, call: Node<'p>) -> bool {
        let is_time = |it: Node| {
            matches!(it.kind(), Kind::Text | Kind::Number) || (words::TIMED | words::SCHEDULE_OPTION).within(it.name())
        };
        call.arguments()
            .filter(|it| !it.is(Kind::Function))
            .flat_map(|it| [it, self.code.definition(it)])
            .flat_map(Node::walk_own)
            .any(is_time)
    }

    /// A timer that its handler sets again, or that waits for a time of day.
    fn sets_itself_again(&self, timeout: Node<'p>, handler: Node<'p>) -> bool {
        let (link, setter) = (&self.code.link, routine(timeout));
        let delay = timeout
            .arguments()
            .find(|it| !it.is(Kind::Function) && (it.name().is_empty() || it.name() != handler.name()));
        let sources = delay.map(|it| self.code.origins(it)).unwrap_or_default();
        // Under a second in JavaScript, and under ten in Python.
        let least = if self.code.is_python(timeout) { 10.0 } else { 1000.0 };
        let is_short = |time: Node| time.name().replace('_', "").parse().is_ok_and(|it: f64| it < least);
        let is_instant = delay.map(|it| self.code.definition(it)).is_none_or(|it| it.is(Kind::Number) && is_short(it));
        let is_retry =
            sources.iter().any(|&it| names(it, words::RETRIES)) || around(timeout).any(|it| it.is(Kind::Catch));
        let is_until = sources
            .iter()
            .any(|it| it.all(Kind::Call).any(|it| matches!(it.verb(), "now" | "getTime" | "total_seconds")));
        let leads_back = |function: Node<'p>| {
            function.all(Kind::Call).any(|call| !setter.name().is_empty() && call.verb() == setter.name())
        };
        let own_calls = handler.all(Kind::Call).filter(|call| call.receiver().is_none_or(|on| on.is(Kind::This)));
        let mut next = own_calls.flat_map(|call| link.callees(call).to_vec());
        !is_instant
            && !is_retry
            && (handler.contains(timeout) || is_until || leads_back(handler) || next.any(leads_back))
    }

    /// Code that belongs to a chat platform's adapter.
    pub(super) fn is_chat_code(&self, node: Node<'p>) -> bool {
        let own = || self.code.link.path(node).rsplit('/').take(2);
        own().any(|name| words::CHAT.within(name))
            && !own().any(|name| (words::OUTSIDER | words::SCHEDULED_ROUTE).within(name))
    }
}

/// Whether a chat handler has a branch of its own for what other bots post.
fn is_for_a_bot(handler: Node) -> bool {
    handler.all(Kind::If).filter_map(Node::test).any(is_of_a_bot)
}

/// `if (event.bot_id === ALERTS) …`, or `if (message.webhookId !== ALERTS) return`.
pub(super) fn is_of_a_bot(test: Node) -> bool {
    let only_leaves = test.under(Kind::If).and_then(Node::then).is_some_and(|it| it.all(Kind::Call).next().is_none());
    let names_a_bot = |(left, right): (Node, Node)| words::BOT_ID.is(left.name()) && !right.is(Kind::Null);
    test.all(Kind::Equals).any(|it| it.under(Kind::Not).is_some() == only_leaves && it.sides().is_some_and(names_a_bot))
}

/// A message, mention, label or click, and not an outsider's mail or issue.
pub(super) fn is_users_own(event: &str) -> bool {
    let is_addressed = words::ADDRESSES_AGENT.within(event);
    is_addressed
        || (words::USER_EVENT.within(event) && !words::OUTSIDER.within(event) && !event.contains("pull_request"))
}

pub(super) fn described(what: &str, names: &[&str]) -> String {
    names.first().map_or(what.into(), |name| format!("{what}, `{name}`"))
}
