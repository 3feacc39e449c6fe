//! Schedules from which no path was found. Followed forwards, some still seem to set an agent going.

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
    /// Each schedule that is on none of these reaches, with the call at which it seems to wake an agent.
    pub(in crate::agents) fn untied(
        &self,
        reaches: &[Reach<'p>],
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
        let wake_up = |(at, bodies): (Node<'p>, Vec<Node<'p>>)| {
            let is_stated = self.code.settings.says_user_started(at.owner().name());
            Some((at, self.wake_up_from(bodies, is_explained, starts_a_process).filter(|_| !is_stated)?))
        };
        all.into_iter().filter_map(wake_up).collect()
    }

    /// Texts of launchd jobs and systemd timers that the code writes out, one for each file.
    pub(in crate::agents) fn installed_schedules(&self) -> Vec<Node<'p>> {
        let sources = self.code.sources;
        let in_file =
            |(key, file): (&str, u32)| sources.module(file)?.root().all(Kind::Text).find(|it| it.name().contains(key));
        let keys = ["StartCalendarInterval</key>", "StartInterval</key>", "OnCalendar="].into_iter();
        let mut texts: Vec<_> =
            keys.flat_map(|key| sources.mentioning(key).map(move |file| (key, file))).filter_map(in_file).collect();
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
            triggers().filter(|it| matches!(it.1.kind, TriggerKind::Schedule | TriggerKind::Timeout))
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

    fn wake_up_from(
        &self,
        bodies: Vec<Node<'p>>,
        is_explained: &dyn Fn(Node<'p>) -> bool,
        starts_a_process: &dyn Fn(Node<'p>) -> bool,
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
                if seems_to_run_an_agent(call) || is_given_a_prompt(call) && leaves() {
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
        && chain(call).take(2).any(|it| words::AN_AGENT.within(it))
}

fn is_given_a_prompt(call: Node) -> bool {
    let given =
        each_argument(call).flat_map(|it| it.children_of(Kind::Property).chain([it]).chain(it.under(Kind::Property)));
    given.map(Node::name).any(|it| words::ends_with(it, "prompt") || words::ends_with(it, "instruction"))
}
