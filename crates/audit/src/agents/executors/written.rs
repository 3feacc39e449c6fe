//! The executors that the project wrote itself: one for each loop, judged by its worst way to a tool.

use std::collections::BTreeMap;

use program::{Kind, Node};

use super::{Executors, Form, Found};
use crate::agents::control::Judged;
use crate::agents::effects::{Tool, Toolbox};
use crate::agents::flow::{Choice, Route, Sink};
use crate::agents::syntax::{routine, spelled};
use crate::link::Env;
use crate::model::{Confidence, Fault, Gate, Hop, Stakes};

const ENOUGH_LOOPS: usize = 3;

/// How many of one loop's ways to a tool are tried.
const MAX_WAYS: usize = 8;

impl<'p> Executors<'_, 'p> {
    /// One executor for each loop: its worst way to a tool. Loops that share a dispatch and its fault are one.
    pub(super) fn written(&self) -> Vec<Found<'p>> {
        let is_in_a_chain = |sink: &&Sink<'p>| self.flow.sinks.iter().any(|it| it.site.otherwise() == Some(sink.site));
        let mut loops: BTreeMap<Node<'p>, Vec<(&Sink<'p>, &Route<'p>)>> = BTreeMap::new();
        let mut toolboxes = BTreeMap::new();
        for sink in self.flow.sinks.iter().filter(|it| !is_in_a_chain(it)) {
            let toolbox = self.tools_at(sink.site, sink.choice, Env::VALUES);
            if self.carries_out(sink, &toolbox) {
                toolboxes.insert(sink.site, toolbox);
                sink.routes.iter().for_each(|route| {
                    loops.entry(routine(route.first().map_or(sink.site, |it| it.0))).or_default().push((sink, route))
                });
            }
        }
        let (mut all, mut each) = (Vec::<Found<'p>>::new(), Vec::new());
        for ways in loops.values() {
            each.extend(self.worst_way(ways, &toolboxes, &each));
        }
        let met: Vec<_> = each.iter().flat_map(|it| it.judged.met.iter().copied()).collect();
        for mut found in each {
            self.doubt(&mut found, &met);
            let same = all
                .iter_mut()
                .find(|it| it.site == found.site && (it.judged.strength() < 2) == (found.judged.strength() < 2));
            match (same, found) {
                (
                    Some(Found { form: Form::Written(_, routes), starts, models, executor, .. }),
                    Found { form: Form::Written(_, more), starts: others, models: theirs, executor: other, .. },
                ) => {
                    let new = other.path.into_iter().filter(|hop| !executor.path.contains(hop));
                    let also: Vec<_> = new.map(|hop| Hop { note: format!("also {}", hop.note), ..hop }).collect();
                    executor.path.extend(also);
                    routes.extend(more);
                    starts.extend(others);
                    models.extend(theirs);
                }
                (_, found) => all.push(found),
            }
        }
        self.mark_second_paths(&mut all);
        all
    }

    /// A way with no gate on it may yet be taken only by calls that were cleared before.
    fn doubt(&self, found: &mut Found<'p>, met: &[Node<'p>]) {
        let Form::Written(Choice::Lookup | Choice::Tool, routes) = &found.form else { return };
        let sites: Vec<_> = routes.iter().flatten().map(|it| it.0).chain([found.site]).collect();
        if let Some(check) = matches!(found.judged.gate, Gate::Absent)
            .then(|| self.control.earlier_pass(&sites, &|it| met.contains(&it)))
            .flatten()
        {
            found.judged.gate = Gate::Unknown(
                self.code.hop(check, "may clear each call beforehand, but could not be followed to the dispatch"),
            );
            (found.executor.gate, found.executor.boundary) = (found.judged.gate.clone(), found.judged.boundary());
        }
    }

    /// A runner that several loops have been seen to pass with no sound gate is not tried again for each further loop.
    fn judge_way(&self, site: Node<'p>, route: &Route<'p>, toolbox: &Toolbox<'p>, earlier: &[Found<'p>]) -> Judged<'p> {
        let as_before = (0..route.len().saturating_sub(1)).find_map(|own| {
            let shares_the_rest = |it: &&Found<'p>| {
                let is_shared = matches!(&it.form, Form::Written(_, routes) if routes[0].ends_with(&route[own + 1..]));
                it.site == site && it.judged.strength() <= 1 && is_shared
            };
            let before = earlier.iter().filter(shares_the_rest).nth(ENOUGH_LOOPS - 1)?;
            Some((own, before))
        });
        let has_no_gate_of_its_own = |own: usize| {
            self.control.dispatch(route[own].0, &route[..own].to_vec(), toolbox, Env::VALUES).strength() == 0
        };
        match as_before {
            Some((own, before)) if has_no_gate_of_its_own(own) => before.judged.clone(),
            _ => self.control.dispatch(site, route, toolbox, Env::VALUES),
        }
    }

    /// With no registry to add a tool to, it is enough that each action has a gate, however far in it stands.
    fn judge_actions(&self, route: &Route<'p>, toolbox: &Toolbox<'p>) -> Option<Judged<'p>> {
        let judge = |tool: &Tool<'p>| {
            let whole = [route.clone(), self.effects.route_in(tool)?].concat();
            Some(self.control.dispatch(tool.deed.call?, &whole, &Toolbox::default(), Env::VALUES))
                .filter(|it| it.strength() > 1)
        };
        let judged: Option<Vec<_>> = toolbox.tools.iter().filter(|it| it.deed.is_grave()).map(judge).collect();
        judged?.into_iter().min_by_key(Judged::strength)
    }

    fn worst_way(
        &self,
        ways: &[(&Sink<'p>, &Route<'p>)],
        toolboxes: &BTreeMap<Node<'p>, Toolbox<'p>>,
        earlier: &[Found<'p>],
    ) -> Option<Found<'p>> {
        // Making a tool, or asking it something, is also a call out of the registry.
        let runs = |sink: &Sink<'p>| sink.choice == Choice::Lookup && self.runs_a_tool(sink, &toolboxes[&sink.site]);
        let is_any_run = ways.iter().any(|it| runs(it.0));
        let ways: Vec<_> =
            ways.iter().copied().filter(|it| it.0.choice != Choice::Lookup || !is_any_run || runs(it.0)).collect();
        let plainest = ways.iter().map(|it| it.0.choice).min()?;
        let acts = |sink: &Sink<'p>| toolboxes[&sink.site].stakes() > Stakes::Reversible;
        // Beside a registry, a branch on one name is a special case, which matters only if it acts and the registry does not.
        let counts = |sink: &Sink<'p>| {
            sink.choice == plainest || acts(sink) && !ways.iter().any(|it| it.0.choice == plainest && acts(it.0))
        };
        let judge = |&(sink, route): &(&Sink<'p>, &Route<'p>)| {
            let toolbox = &toolboxes[&sink.site];
            let inside = (sink.choice == Choice::Action).then(|| self.judge_actions(route, toolbox)).flatten();
            (sink.site, inside.unwrap_or_else(|| self.judge_way(sink.site, route, toolbox, earlier)))
        };
        let is_any_acting = ways.iter().any(|it| acts(it.0));
        let mut candidates: Vec<_> =
            ways.iter().filter(|it| counts(it.0) && (acts(it.0) || !is_any_acting)).take(MAX_WAYS).collect();
        // Of ways that are as weak, one that plainly acts makes the clearest finding.
        candidates
            .sort_by_key(|it| toolboxes[&it.0.site].stakes() <= Stakes::Unresolved || it.0.choice == Choice::Lookup);
        let mut tried = Vec::new();
        for way in candidates {
            tried.push((way, judge(way)));
            if tried.last().is_some_and(|(_, (_, judged))| judged.strength() <= 1) {
                break;
            }
        }
        let (&(sink, route), (site, judged)) = tried.into_iter().min_by_key(|(_, (_, it))| it.strength().max(1))?;
        let note = match sink.choice {
            Choice::Lookup => "runs the tool that the model names",
            Choice::Tool => "branches on the tool that the model names",
            Choice::Action => "acts on what the model chose",
            Choice::Command | Choice::Input => "carries out what the model wrote",
        };
        let mut found = self.found(site, note, &toolboxes[&site], judged);
        let start = route.first().map_or(site, |it| it.0);
        let asked = sink
            .models
            .iter()
            .filter(|&&it| routine(it) == routine(start) || sink.models.len() == 1)
            .map(|&it| self.code.hop(it, "asks the model"));
        let calls =
            route.iter().map(|it| self.code.hop(it.0, format!("passes the model's choice to `{}`", spelled(it.0))));
        found.executor.path.splice(0..0, asked.chain(calls));
        let mut others: Vec<_> = ways.iter().map(|it| it.0).filter(|it| it.site != site && acts(it)).collect();
        others.sort_by_key(|it| (it.choice, it.site));
        others.dedup_by_key(|it| it.site);
        for other in others {
            let route = ways.iter().find(|it| it.0.site == other.site).and_then(|it| it.1.last());
            let passing =
                route.map(|it| self.code.hop(it.0, format!("passes the model's choice to `{}`", spelled(it.0))));
            found.executor.path.extend(passing.filter(|it| !found.executor.path.contains(it)));
            found.executor.path.push(self.code.hop(other.site, "also carries out the model's choice"));
            found.executor.tools.extend(toolboxes[&other.site].modelled(self.code));
        }
        found.executor.confidence = if sink.is_guessed {
            Confidence::Low
        } else if sink.models.is_empty() {
            Confidence::Medium
        } else {
            Confidence::High
        };
        let models = ways.iter().flat_map(|it| it.0.models.iter().copied()).collect();
        Some(Found { form: Form::Written(sink.choice, vec![route.clone()]), starts: vec![start], models, ..found })
    }

    /// An ungated way to the tools of a gated dispatch goes around that gate. Gated ways must each remember to ask.
    fn mark_second_paths(&self, all: &mut [Found<'p>]) {
        let registry = |found: &Found<'p>| {
            let lookups = self.code.origins(found.site).into_iter().flat_map(|it| it.all(Kind::Index));
            lookups.filter_map(Node::object).map(Node::name).next()
        };
        let gated: Vec<_> = all
            .iter()
            .filter(|it| it.judged.strength() > 3)
            .map(|it| (it.site, registry(it), it.executor.gate.clone()))
            .collect();
        for found in all {
            let is_beside =
                |it: &&(Node<'p>, Option<&str>, Gate)| it.0 == found.site || it.1.is_some() && it.1 == registry(found);
            let Some((site, _, Gate::Sound(gate) | Gate::Faulty(_, gate))) =
                gated.iter().filter(is_beside).find(|it| it.0 != found.site || found.judged.strength() == 0)
            else {
                continue;
            };
            match found.executor.gate {
                Gate::Absent => found.executor.gate = Gate::Faulty(Fault::SecondPath, gate.clone()),
                Gate::Sound(_) if routine(*site) != routine(found.site) => {
                    found.executor.gate = Gate::Faulty(Fault::SeveralPaths, gate.clone())
                }
                _ => {}
            }
            // The dispatch itself is gated, so the finding sits on the way round.
            if *site == found.site {
                found.executor.at = self.code.hop(found.starts[0], "reaches the tools by a way of its own");
            }
        }
    }
}
