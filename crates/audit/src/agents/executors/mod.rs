//! The executors: where tools are handed to a library, and where a reply picks what the project's own code does.

mod handed;
mod sinks;
mod written;

use program::Node;

use super::code::Code;
use super::control::{Control, Judged};
use super::effects::{Effects, Toolbox};
use super::flow::{Choice, Flow, Route};
use super::inventory::{Handover, Inventory};
use crate::link::Env;
use crate::model::{self, Confidence, Stakes, Support};
use crate::rules::fixes;

pub(super) struct Found<'p> {
    pub(super) site: Node<'p>,
    pub(super) form: Form<'p>,
    /// The calls that set it going.
    pub(super) starts: Vec<Node<'p>>,
    /// The model calls whose replies it carries out.
    pub(super) models: Vec<Node<'p>>,
    pub(super) executor: model::Executor,
    pub(super) judged: Judged<'p>,
}

impl Found<'_> {
    /// Statements that each give the same agent a tool, as `useTool(…)` does, are one executor.
    fn takes_in(&mut self, next: &mut Self) -> bool {
        let gives_a_tool =
            |it: &Self| matches!(it.form, Form::Handed(handover, _) if handover.facts.adds_to_its_function);
        let is_the_same = gives_a_tool(self) && gives_a_tool(next) && self.site.owner() == next.site.owner();
        if is_the_same {
            self.executor.tools.append(&mut next.executor.tools);
            self.executor.path.append(&mut next.executor.path);
        }
        is_the_same
    }
}

#[derive(Clone)]
pub(super) enum Form<'p> {
    /// With the calls of the wrappers that choose its tools, outermost first.
    Handed(Handover<'p>, Route<'p>),
    Written(Choice, Vec<Route<'p>>),
    /// A host's process, or an executor whose body is not here.
    Opaque,
}

pub(super) struct Executors<'c, 'p> {
    pub(super) code: &'c Code<'p>,
    pub(super) flow: &'c Flow<'p>,
    pub(super) effects: &'c Effects<'c, 'p>,
    pub(super) inventory: &'c Inventory<'p>,
    pub(super) control: &'c Control<'c, 'p>,
}

impl<'p> Executors<'_, 'p> {
    pub(super) fn find(&self) -> Vec<Found<'p>> {
        let inventory = self.inventory;
        let mut all: Vec<_> = inventory.handovers.iter().flat_map(|&it| self.handed(it, Route::new())).collect();
        all.dedup_by(|later, earlier| earlier.takes_in(later));
        let written = self.written();
        // Tools with no body in sight are only schemas, if the project's own code goes on to run their calls.
        all.retain(|it| {
            let is_run_here = matches!(it.form, Form::Handed(handover, _) if written.iter().any(|own| own.models.contains(&handover.call) && matches!(own.form, Form::Written(Choice::Lookup | Choice::Tool, _)) && own.executor.stakes() > Stakes::Reversible));
            !is_run_here || it.executor.tools.iter().any(|it| it.acts.is_some())
        });
        all.extend(written);
        all.extend(
            inventory
                .calls
                .iter()
                .filter_map(|it| self.provider_run(it.call))
                .filter(|it| self.effects.handover_at(it.site).is_none()),
        );
        all.extend(inventory.hosts.iter().map(|(site, host)| Found {
            executor: host.clone(),
            ..self.found(*site, "", &Toolbox::default(), Judged::of(host.gate.clone()))
        }));
        all.extend(inventory.runners.iter().map(|&call| self.elsewhere(call)));
        all
    }

    fn found(&self, site: Node<'p>, note: &str, toolbox: &Toolbox<'p>, mut judged: Judged<'p>) -> Found<'p> {
        judged.seen.extend(self.control.self_approval(toolbox).filter(|_| judged.strength() <= 1));
        let at = self.code.hop(site, note);
        let executor = model::Executor {
            path: vec![at.clone()],
            at,
            tools: toolbox.modelled(self.code),
            gate: judged.gate.clone(),
            boundary: judged.boundary(),
            attended: true,
            started_by: None,
            confidence: Confidence::High,
            gate_fix: fixes::gate("", "", None, self.code.is_python(site)),
        };
        Found { site, form: Form::Opaque, starts: vec![site], models: Vec::new(), executor, judged }
    }

    /// The tools and the boundary of an executor, as one caller's own constants make them.
    pub(super) fn as_called(&self, found: &Found<'p>, start: Node<'p>, env: Env) -> Option<(Stakes, Support)> {
        let again = match &found.form {
            Form::Handed(handover, wrappers) => {
                self.handed_in(*handover, self.code.link.through(env, wrappers.iter().copied()))?.0
            }
            Form::Written(choice, routes) => {
                let route = routes.iter().find(|it| it.first().map_or(found.site, |it| it.0) == start)?;
                let toolbox = self.tools_at(found.site, *choice, self.code.link.through(env, route.iter().copied()));
                let is_worth_a_trial = found.judged.strength() > 0;
                let judged = if is_worth_a_trial {
                    self.control.dispatch(found.site, route, &toolbox, env)
                } else {
                    found.judged.clone()
                };
                let stakes = if *choice == Choice::Lookup { toolbox.stakes() } else { found.executor.stakes() };
                return Some((stakes, judged.boundary()));
            }
            Form::Opaque => return None,
        };
        Some((again.executor.stakes(), again.executor.boundary))
    }
}
