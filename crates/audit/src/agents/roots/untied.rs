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
            Some((at, self.wake_up_from(bodies, is_explained).filter(|_| !is_stated)?))
        };
        all.into_iter().filter_map(wake_up).collect()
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
                if self.trigger_of(call).is_some_and(|it| it.kind == trigger.kind) {
                    let given = each_argument(call).flat_map(|it| link.functions_in(&link.values(it, Env::TYPES)));
                    all.push((call, given.chain(call.under(Kind::Decorator).and_then(Node::parent)).collect()));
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

    fn wake_up_from(&self, bodies: Vec<Node<'p>>, is_explained: &dyn Fn(Node<'p>) -> bool) -> Option<Node<'p>> {
        let mut seen: FxHashSet<_> = bodies.iter().copied().collect();
        let mut waiting = VecDeque::from(bodies);
        while let Some(body) = waiting.pop_front() {
            for call in body.all(Kind::Call).filter(|&it| !is_explained(it)) {
                let callees = self.code.link.callees(call);
                if self.seems_to_run_an_agent(call, !callees.is_empty()) {
                    return Some(call);
                }
                waiting.extend(callees.iter().filter(|&&it| seen.len() < MAX_FUNCTIONS && seen.insert(it)));
            }
        }
        None
    }

    /// Names may raise this doubt, since they clear nothing.
    fn seems_to_run_an_agent(&self, call: Node<'p>, is_resolved: bool) -> bool {
        let is_given_a_prompt = || {
            let mut names = each_argument(call).flat_map(|it| [it.name(), it.parent().map_or("", Node::name)]);
            names.any(|it| words::ends_with(it, "prompt")) && self.code.listed_effect(call) != Some(Effect::Reads)
        };
        let is_of_an_agent = chain(call).take(2).any(|it| words::AN_AGENT.within(it));
        (words::RUNS_AN_AGENT | words::WAKES).starts(call.verb())
            && (is_of_an_agent || !is_resolved && is_given_a_prompt())
    }
}
