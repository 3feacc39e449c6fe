//! Unprompted triggers from which no path was found. Followed forwards, some still seem to set an agent going.

use std::collections::VecDeque;

use program::{Kind, Node};
use rustc_hash::FxHashSet;

use super::triggers::triggers;
use super::{Caller, Reach, Roots};
use crate::agents::syntax::{chain, each_argument};
use crate::facts::{Effect, TriggerKind};
use crate::link::Env;
use crate::words;

/// How many functions are looked into from one schedule.
const MAX_FUNCTIONS: usize = 60;

impl<'p> Roots<'_, 'p> {
    /// Each trigger that is on none of these reaches, with the call at which it seems to wake an agent. `acting` are
    /// the reaches of the agents that may act.
    pub(in crate::agents) fn untied(
        &self,
        reaches: &[&Reach<'p>],
        acting: &[&Reach<'p>],
        is_explained: &dyn Fn(Node<'p>) -> bool,
        starts_a_process: &dyn Fn(Node<'p>) -> bool,
    ) -> Vec<(Node<'p>, Node<'p>)> {
        let is_passed = |body: &Node<'p>| reaches.iter().any(|it| it.passed.contains(body));
        let starts: FxHashSet<_> = reaches
            .iter()
            .flat_map(|it| &it.unprompted)
            .flat_map(|it| [Some(it.start.at), it.start.inner])
            .flatten()
            .collect();
        let mut all = self.schedules();
        all.retain(|(at, bodies)| !starts.contains(at) && !bodies.iter().any(is_passed));
        all.sort_unstable();
        all.dedup();
        let on_the_way = acting.iter().flat_map(|it| &it.passed).filter(|it| it.is(Kind::Function));
        let names: FxHashSet<_> = on_the_way.map(|it| it.name()).filter(|it| words::split(it).count() > 1).collect();
        // The name of a function that leads to an agent, as a method of something unknown or as an address.
        let is_a_namesake = |call: Node<'p>| {
            call.receiver().is_some() && names.contains(call.verb()) && self.code.link.callees(call).is_empty()
        };
        let leads_on = |call: Node<'p>| is_a_namesake(call) || self.asks_itself(call);
        let wake_up = |(at, bodies): (Node<'p>, Vec<Node<'p>>)| {
            let is_stated = self.code.settings.says_user_started(at.owner().name());
            Some((at, self.wake_up_from(bodies, is_explained, starts_a_process, &leads_on).filter(|_| !is_stated)?))
        };
        all.into_iter().filter_map(wake_up).collect()
    }

    /// Texts of launchd jobs, systemd timers and crontabs that the code writes out, one for each file.
    pub(in crate::agents) fn installed_schedules(&self) -> Vec<Node<'p>> {
        let sources = self.code.sources;
        let in_file =
            |(key, file): (&str, u32)| sources.module(file)?.root().all(Kind::Text).find(|it| it.name().contains(key));
        let keys = ["StartCalendarInterval</key>", "StartInterval</key>", "OnCalendar="].into_iter();
        let mut texts: Vec<_> =
            keys.flat_map(|key| sources.mentioning(key).map(move |file| (key, file))).filter_map(in_file).collect();
        let installs =
            |name: &Node<'p>| name.under(Kind::List).is_some_and(|it| it.children().any(|it| it.name() == "-"));
        texts.extend(self.code.link.quotations("crontab", |_| true).into_iter().filter(installs));
        texts.sort_unstable();
        texts.dedup_by_key(|it| it.file());
        texts
    }

    /// Registrations with a scheduler, and loops that never end, each with the code that it runs.
    fn schedules(&self) -> Vec<(Node<'p>, Vec<Node<'p>>)> {
        let (code, link, sources) = (self.code, &self.code.link, self.code.sources);
        let is_timed = |file| sources.file(file).path.rsplit('/').take(2).any(|it| words::BACKGROUND.within(it));
        let timed: FxHashSet<_> = sources.all().filter(|&file| is_timed(file)).collect();
        let mut all = Vec::new();
        for (framework, trigger) in
            triggers().filter(|it| !matches!(it.1.kind, TriggerKind::User | TriggerKind::Event | TriggerKind::Route))
        {
            let importers: FxHashSet<_> =
                framework.npm.iter().chain(framework.python).flat_map(|it| sources.mentioning(it)).collect();
            let is_built_in = framework.npm.is_empty() && framework.python.is_empty();
            let files = if is_built_in { &timed } else { &importers };
            let calls = trigger.calls.iter().filter(|_| !files.is_empty());
            for call in calls.flat_map(|verb| code.calls_named(verb, |file| files.contains(&file))) {
                let Some(found) = self.trigger_of(call).filter(|it| it.kind == trigger.kind) else { continue };
                let given = each_argument(call).flat_map(|it| link.functions_in(&link.values(it, Env::TYPES)));
                let bodies: Vec<_> = given.chain(call.under(Kind::Decorator).and_then(Node::parent)).collect();
                let repeats =
                    |&body: &Node<'p>| matches!(self.registered(call, found, body, &[])[..], [Caller::Unprompted(_)]);
                if bodies.iter().any(repeats) {
                    all.push((call, bodies));
                }
            }
            let defining = |name| {
                sources.using(name, None, |_, before, after| before.ends_with("async ") && after.starts_with('('))
            };
            let named = trigger.handlers.iter().flat_map(|&name| {
                defining(name).into_iter().filter_map(|file| sources.module(file)).flat_map(move |it| it.mentions(name))
            });
            for handler in named.filter(|it| it.is(Kind::Function)) {
                if let [Caller::Unprompted(start)] = &self.callers(handler)[..] {
                    all.push((start.at, vec![handler]));
                }
            }
        }
        let looping = sources.mentioning("while").filter(|file| timed.contains(file));
        for body in looping.filter_map(|file| sources.module(file)).flat_map(|it| it.root().all(Kind::While)) {
            let around = body.all(Kind::Call).last().and_then(|call| self.loop_around(call));
            if around.is_some_and(|(found, callers)| found == body && matches!(callers[..], [Caller::Unprompted(_)])) {
                all.push((body, vec![body]));
            }
        }
        all
    }

    /// A request to another part of the application: to an agent's stub, or with a message for this machine.
    fn asks_itself(&self, call: Node<'p>) -> bool {
        let given = || each_argument(call).flat_map(|it| self.code.origins(it));
        let is_local = |part: &&str| part.contains("//localhost") || part.contains("//127.0.0.1");
        let has_a_message =
            || given().flat_map(|it| it.all(Kind::Property)).any(|it| matches!(it.name(), "message" | "prompt"));
        let is_to_this_machine = || given().any(|it| self.code.text_parts(it, Env::VALUES).iter().any(is_local));
        call.verb() == "fetch" && call.receiver().is_some_and(names_an_agent)
            || matches!(call.verb(), "fetch" | "post") && has_a_message() && is_to_this_machine()
    }

    fn wake_up_from(
        &self,
        bodies: Vec<Node<'p>>,
        is_explained: &dyn Fn(Node<'p>) -> bool,
        starts_a_process: &dyn Fn(Node<'p>) -> bool,
        leads_on: &dyn Fn(Node<'p>) -> bool,
    ) -> Option<Node<'p>> {
        let mut seen: FxHashSet<_> = bodies.iter().copied().collect();
        let mut waiting = VecDeque::from(bodies);
        while let Some(body) = waiting.pop_front() {
            for call in body.all(Kind::Call).filter(|&it| !is_explained(it)) {
                let callees = self.code.link.callees(call);
                let leaves = || match callees.is_empty() {
                    true => {
                        !words::BUILT_IN_METHODS.is(call.verb())
                            && matches!(
                                self.code.effect_of(call, Env::TYPES),
                                Effect::Unknown | Effect::Runs | Effect::Acts
                            )
                    }
                    false => callees.iter().any(|&it| starts_a_process(it)),
                };
                if seems_to_run_an_agent(call) && (callees.is_empty() || names_an_agent(call))
                    || leads_on(call)
                    || is_given_a_prompt(call) && leaves()
                {
                    return Some(call);
                }
                waiting.extend(callees.iter().filter(|&&it| seen.len() < MAX_FUNCTIONS && seen.insert(it)));
            }
        }
        None
    }
}

/// Names may raise this doubt, since they clear nothing.
fn seems_to_run_an_agent(call: Node) -> bool {
    (words::RUNS_AN_AGENT | words::WAKES).starts(call.verb())
        && chain(call).take(2).any(|it| words::MAY_BE_AN_AGENT.within(it))
}

fn names_an_agent(call: Node) -> bool {
    chain(call).take(2).any(|it| words::AN_AGENT.within(it))
}

fn is_given_a_prompt(call: Node) -> bool {
    let given =
        each_argument(call).flat_map(|it| it.children_of(Kind::Property).chain([it]).chain(it.under(Kind::Property)));
    given.map(Node::name).any(|it| words::ends_with(it, "prompt") || words::ends_with(it, "instruction"))
}
