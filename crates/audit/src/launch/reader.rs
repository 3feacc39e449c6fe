//! Turns the commands that a script would run into executors, runs and conduct.

use std::collections::{HashMap, HashSet};
use std::mem::discriminant;

use super::invocation::Invocation;
use super::permissions::Permissions;
use super::shell::{Role, Step};
use super::tree::Tree;
use super::{hooks, programs, runners, settings, signs, supervised};
use crate::model::{Aspect, Confidence, Executor, Gate, Hop, Model, Run, Support};

/// How many imports away from its entry file a supervised program may keep its agent.
const PROGRAM_DEPTH: usize = 12;

pub(super) struct Reader<'a, 's> {
    pub(super) tree: &'a Tree<'s>,
    pub(super) model: &'a mut Model,
    /// The model's first executors are those of the source code.
    in_source: usize,
    /// Executors in source code, and the `sayso run` that starts each.
    supervised: Vec<(usize, Hop)>,
    /// Those that a schedule also starts without it.
    unsupervised: Vec<usize>,
    known: HashMap<String, Vec<usize>>,
    seen: HashSet<String>,
}

/// What starts a script with nobody asking.
#[derive(Clone)]
pub(super) struct Start {
    pub(super) trigger: Hop,
    /// From the trigger to the script.
    pub(super) path: Vec<Hop>,
    /// False for what is only kept running, whose own loop is then the entry point.
    pub(super) periodic: bool,
    pub(super) notice: Support,
}

/// An agent that one command starts.
pub(super) struct Launch {
    pub(super) executor: Executor,
    pub(super) boundary: Support,
    pub(super) notice: Support,
}

impl Launch {
    pub(super) fn new(
        tree: &Tree<'_>,
        invocation: &Invocation,
        at: Hop,
        prepare: impl FnOnce(&mut Permissions),
    ) -> Self {
        let mut permissions = settings::for_invocation(tree, invocation, &at);
        prepare(&mut permissions);
        permissions.add_flags(invocation, &at);
        let lifted_elsewhere = permissions.lifted.as_ref().is_some_and(|it| settings::owner(&it.place.file).is_some());
        let noted = |note: &str| Hop { place: at.place.clone(), note: note.into() };
        let budget = invocation.value(&["--max-budget-usd"]).map(|_| noted("limits only what the model may cost"));
        let notice = match &permissions.hook {
            Some(Gate::Sound(hook)) if hook.note == hooks::SAYSO_DECIDES => Support::Present(hook.clone()),
            _ => Support::Missing,
        };
        let confidence = if invocation.guessed { Confidence::Medium } else { Confidence::High };
        let mut executor = permissions.executor(invocation.agent, at, confidence);
        if lifted_elsewhere && !matches!(executor.gate, Gate::Sound(_)) {
            executor.gate = Gate::Elsewhere;
        }
        Self { executor, boundary: budget.map_or(Support::Missing, Support::Weak), notice }
    }

    /// `later` holds the commands that follow it.
    pub(super) fn of(tree: &Tree<'_>, step: &Step, later: &[Step]) -> Option<Self> {
        let invocation = Invocation::of(&step.words)?;
        let mut launch = Self::new(tree, &invocation, step.hop(super::starts(&invocation)), |_| {});
        launch.notice = launch.notice.or(signs::notice(later));
        if let Some(sandbox) = step.within(Role::Sandbox) {
            launch.boundary = Support::Present(sandbox.clone());
        }
        if let Some(sayso) = step.within(Role::Supervisor) {
            supervised::guard(&mut launch.executor, sayso);
            launch.notice = Support::Present(sayso.clone());
        }
        Some(launch)
    }
}

impl<'a, 's> Reader<'a, 's> {
    pub(super) fn new(tree: &'a Tree<'s>, model: &'a mut Model) -> Self {
        let (supervised, unsupervised, known, seen) = Default::default();
        Self { tree, in_source: model.executors.len(), model, supervised, unsupervised, known, seen }
    }

    /// The source file that a command starts, in a project whose source code holds an agent.
    pub(super) fn entry(&self, step: &Step) -> Option<u32> {
        (self.in_source > 0).then(|| programs::entry(self.tree, step))?
    }

    /// One line that is reached twice with the same permissions is one executor.
    pub(super) fn add(&mut self, executor: Executor) -> usize {
        let likeness = |it: &Executor| (discriminant(&it.gate), it.boundary.strength(), it.stakes(), it.attended);
        let at_place = self.known.entry(executor.at.place.to_string()).or_default();
        at_place.iter().copied().find(|&it| likeness(&self.model.executors[it]) == likeness(&executor)).unwrap_or_else(
            || {
                at_place.push(self.model.executors.len());
                self.model.executors.push(executor);
                self.model.executors.len() - 1
            },
        )
    }

    /// Whether a launch has been seen before in the same loop.
    pub(super) fn has_seen(&self, step: &Step) -> bool {
        self.seen.contains(&sighting(step))
    }

    pub(super) fn see(&mut self, step: &Step) {
        self.seen.insert(sighting(step));
    }

    pub(super) fn script(&mut self, steps: &[Step], start: Option<&Start>) {
        for (index, step) in steps.iter().enumerate() {
            self.model.conduct.extend(signs::minted(self.tree, step));
            let Some(Launch { mut executor, boundary, notice }) = Launch::of(self.tree, step, &steps[index + 1..])
            else {
                self.program(step, &steps[index + 1..], start.filter(|start| start.periodic));
                continue;
            };
            self.see(step);
            let entry = entry_point(step, start);
            let is_headless = Invocation::of(&step.words).is_some_and(|invocation| invocation.is_headless());
            if entry.is_none() && !is_headless && executor.tools.is_empty() && step.within(Role::Supervisor).is_none() {
                continue;
            }
            executor.attended = entry.is_none();
            if entry.is_none() {
                executor.path.splice(..0, step.route.iter().map(|frame| frame.hop.clone()));
            }
            let (at, confidence) = (executor.at.clone(), executor.confidence);
            let number = self.add(executor);
            self.model
                .conduct
                .extend(steps[..index].iter().filter_map(|it| signs::timed_prompt(self.tree, it, number)));
            self.model.conduct.extend(step.within(Role::Supervisor).into_iter().flat_map(supervised::answers));
            if let Some((trigger, path)) = entry {
                let notice = notice.or(start.map_or(Support::Missing, |start| start.notice.clone()));
                let notice = notice.or(signs::proposal_in_loop(step, &steps[..index]));
                self.model.runs.push(Run { path, boundary, notice, ..super::run(trigger, number, confidence) });
                self.model.conduct.extend(signs::landing(&(step.words.join("\n") + "\n" + &step.input), &at, number));
            }
        }
    }

    /// A command that starts one of the project's own programs.
    pub(super) fn program(&mut self, step: &Step, later: &[Step], start: Option<&Start>) {
        let (sources, sayso) = (self.tree.sources, step.within(Role::Supervisor));
        if self.in_source == 0 || (sayso.is_none() && start.is_none()) {
            return;
        }
        let entry = self.entry(step);
        let files = match sayso {
            Some(_) => programs::imported(sources, runners::entries(self.tree, step, entry), PROGRAM_DEPTH),
            None => programs::imported(sources, Vec::from_iter(entry), 1),
        };
        for number in programs::executors(sources, &files, self.model, self.in_source) {
            match sayso {
                Some(sayso) => self.supervised.push((number, sayso.clone())),
                None => self.unsupervised.push(number),
            }
            if let Some((start, entry)) = start.zip(entry).filter(|_| self.model.executors[number].attended) {
                let mut path = start.path.clone();
                path.extend(step.route.iter().map(|frame| frame.hop.clone()));
                path.push(step.hop(format!("runs {}", sources.file(entry).path)));
                let notice = programs::notice(sources, entry).or(signs::notice(later)).or(start.notice.clone());
                self.model.runs.push(Run {
                    path,
                    notice,
                    ..super::run(start.trigger.clone(), number, Confidence::Medium)
                });
            }
        }
    }

    /// Passes the programs that start under `sayso run`.
    pub(super) fn finish(self) {
        for (number, sayso) in self.supervised.iter().filter(|(number, _)| !self.unsupervised.contains(number)) {
            supervised::guard(&mut self.model.executors[*number], sayso);
            for run in self.model.runs.iter_mut().filter(|run| run.executor == *number) {
                run.notice = Support::Present(sayso.clone());
            }
            // Whatever the program's own gate lets through, sayso still decides.
            self.model.conduct.retain(|seen| seen.executor != Some(*number) || seen.aspect == Aspect::Payload);
            self.model.conduct.extend(supervised::answers(sayso));
        }
    }
}

fn sighting(step: &Step) -> String {
    let own_loop = step.route.iter().rfind(|frame| frame.role == Role::Loop && frame.hop.place.file == *step.file);
    format!("{}:{}:{:?}", step.file, step.line, own_loop.map(|frame| frame.hop.place.line))
}

/// The trigger and the path from it. A service, its loop and its launch line are one entry point: the loop.
fn entry_point(step: &Step, start: Option<&Start>) -> Option<(Hop, Vec<Hop>)> {
    let route = step.route.iter().map(|frame| frame.hop.clone());
    let repeats = step.route.iter().position(|frame| frame.role == Role::Loop);
    match (start, repeats) {
        (Some(start), None) => Some((start.trigger.clone(), start.path.iter().cloned().chain(route).collect())),
        (Some(start), _) if start.periodic => {
            Some((start.trigger.clone(), start.path.iter().cloned().chain(route).collect()))
        }
        (_, Some(at)) => {
            let kept =
                start.map(|start| Hop { place: start.trigger.place.clone(), note: "keeps that loop running".into() });
            Some((step.route[at].hop.clone(), kept.into_iter().chain(route.skip(at + 1)).collect()))
        }
        (None, None) => None,
    }
}
