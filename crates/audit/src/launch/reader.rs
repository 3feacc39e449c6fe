//! Turns the commands that a script would run into executors, runs and conduct.

use std::collections::{HashMap, HashSet};
use std::mem::discriminant;

use super::invocation::Invocation;
use super::shell::{Role, Step};
use super::started::Launch;
use super::tree::Tree;
use super::uncatalogued::{self, Suspect, model_key};
use super::{programs, runners, signs, supervised};
use crate::model::{Aspect, Confidence, Executor, Hop, Lost, Model, Run, Support, Unknown};
use crate::rule::Rule;

/// How many imports away from its entry file a supervised program may keep its agent.
const PROGRAM_DEPTH: usize = 12;

pub(super) struct Reader<'a, 's> {
    pub(super) tree: &'a Tree<'s>,
    pub(super) model: &'a mut Model,
    /// These stand unless a known agent accounts for the key.
    keys_within_reach: Vec<Unknown>,
    /// The model's first executors are those of the source code.
    in_source: usize,
    /// Executors in source code, and the `sayso run` that starts each.
    supervised: Vec<(usize, Hop)>,
    /// Those that a schedule also starts without it.
    unsupervised: Vec<usize>,
    known: HashMap<String, Vec<usize>>,
    seen: HashSet<String>,
    /// The model's key that each file names.
    keys: HashMap<String, Option<String>>,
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

impl<'a, 's> Reader<'a, 's> {
    pub(super) fn new(tree: &'a Tree<'s>, model: &'a mut Model) -> Self {
        let (keys_within_reach, supervised, unsupervised, known, seen, keys) = Default::default();
        let in_source = model.executors.len();
        Self { tree, model, keys_within_reach, in_source, supervised, unsupervised, known, seen, keys }
    }

    /// Gives the launch of a suspect that is seen to be an agent, and records any other as unknown at its trigger.
    pub(super) fn settle(&mut self, suspect: Suspect, rule: Rule, trigger: &Hop, path: &[Hop]) -> Option<Launch> {
        let (list, at) = match suspect {
            Suspect::Agent(launch) => return Some(*launch),
            Suspect::Unknown(at) => (&mut self.model.unknowns, at),
            Suspect::WithinReach(at) => (&mut self.keys_within_reach, at),
        };
        let note = format!("{}, and {}, which may be an agent", trigger.note, at.note);
        let path = [std::slice::from_ref(trigger), path, &[at]].concat();
        list.push(Unknown { rule, at: Hop { place: trigger.place.clone(), note }, path, lost: Lost::Program });
        None
    }

    /// An unprompted command that starts neither a host nor source code that is read.
    fn other_agent(&mut self, step: &Step, later: &[Step], start: Option<&Start>) -> Option<Launch> {
        // What is only kept running may be waiting for its user.
        let repeats = start.is_some_and(|start| start.periodic) || step.within(Role::Loop).is_some();
        let (trigger, path) =
            entry_point(step, start).filter(|_| repeats && programs::entry(self.tree, step).is_none())?;
        let files =
            [&*step.file, &trigger.place.file].into_iter().chain(start.map(|it| it.trigger.place.file.as_str()));
        let tree = self.tree;
        let key = files.into_iter().find_map(|file| {
            let read = || Some(model_key(&tree.text(file)?)?.to_owned());
            self.keys.entry(file.into()).or_insert_with(read).clone()
        });
        let suspect = uncatalogued::suspect(self.tree, step, later, key.as_deref())?;
        self.settle(suspect, Rule::NoConsent, &trigger, &path)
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
            let later = &steps[index + 1..];
            let launch = Launch::of(self.tree, step, later).or_else(|| self.other_agent(step, later, start));
            let Some(Launch { mut executor, boundary, notice }) = launch else {
                self.program(step, later, start);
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
        let is_periodic = start.is_some_and(|start| start.periodic);
        if self.in_source == 0 || (sayso.is_none() && !is_periodic && step.within(Role::Loop).is_none()) {
            return;
        }
        let entry = programs::entry(self.tree, step);
        if let Some(sayso) = sayso {
            let files =
                programs::imported(sources, runners::entries(self.tree, &step.words, &step.file, entry), PROGRAM_DEPTH);
            let executors = programs::executors(sources, &files, self.model, self.in_source);
            self.supervised.extend(executors.into_iter().map(|number| (number, sayso.clone())));
        }
        let repeats = |&entry: &u32| {
            is_periodic || (step.within(Role::Loop).is_some() && !programs::waits_for_people(sources, entry))
        };
        let Some((entry, (trigger, route))) = entry.filter(repeats).zip(entry_point(step, start)) else { return };
        self.see(step);
        let notice = programs::notice(sources, entry).or(signs::notice(later));
        let notice = notice.or(start.map_or(Support::Missing, |start| start.notice.clone()));
        let runs = step.hop(format!("runs {}", sources.file(entry).path));
        for (number, relays) in programs::led_to(self.tree, entry, self.model, self.in_source) {
            match sayso {
                Some(sayso) => self.supervised.push((number, sayso.clone())),
                None => self.unsupervised.push(number),
            }
            if self.model.executors[number].attended {
                let (path, notice) = ([route.clone(), vec![runs.clone()], relays].concat(), notice.clone());
                self.model.runs.push(Run { path, notice, ..super::run(trigger.clone(), number, Confidence::Medium) });
            }
        }
    }

    /// Passes the programs that start under `sayso run`.
    pub(super) fn finish(mut self) {
        let runs = &self.model.runs;
        self.keys_within_reach.retain(|unknown| runs.iter().all(|run| run.trigger.place != unknown.at.place));
        self.model.unknowns.append(&mut self.keys_within_reach);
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
