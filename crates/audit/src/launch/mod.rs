//! Reads launch configuration into the agent model: scripts, schedules, host settings and workflows.

pub(crate) mod allowed;
mod document;
mod fixes;
mod hooks;
mod invocation;
mod kind;
mod permissions;
mod programs;
mod reader;
mod recipes;
mod runners;
mod schedules;
mod settings;
mod shell;
mod signs;
mod started;
mod supervised;
mod survey;
mod tree;
mod uncatalogued;
mod workflow;

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use self::invocation::Invocation;
use self::kind::Kind;
use self::permissions::Permissions;
use self::reader::{Reader, Start};
use self::schedules::{Job, Passage};
use self::shell::{Role, Trace};
use self::tree::Tree;
use crate::model::{Confidence, Executor, Hop, Model, Place, Run, Support};
use crate::sources::{Sources, Unread, name_of};

/// What was read beside source code.
pub(crate) struct Launched {
    pub(crate) files: usize,
    /// How many of the executors are only a developer's own settings for a host.
    pub(crate) settings: usize,
    pub(crate) unread: Vec<Unread>,
}

/// Adds to the model of the source code.
pub(crate) fn read(sources: &Sources, model: &mut Model) -> Launched {
    let tree = Tree::new(sources);
    let has_foreign_model = sources.foreign_packages().iter().any(|package| package.model(sources).is_some());
    let survey = survey::survey(&tree, !model.executors.is_empty() || has_foreign_model);
    let runs_in_source = model.runs.len();
    let (mut reader, mut own_settings) = (Reader::new(&tree, model), 0);
    let (mut jobs, mut scripts, mut entered) = (Vec::new(), Vec::new(), HashSet::new());
    for &(file, kind) in &survey.relevant {
        match kind {
            Kind::Settings => {
                let before = reader.model.executors.len();
                settings::read(&tree, file, reader.model);
                own_settings += reader.model.executors.len() - before;
            }
            Kind::Workflow => entered.extend(workflow::read(&mut reader, file)),
            Kind::Crontab | Kind::Unit | Kind::Plist | Kind::Compose | Kind::Manifest => {
                jobs.extend(schedules::read(&tree, file, kind))
            }
            // What is kept there is run by workflows, and judged with them.
            _ if file.starts_with(".github/") => {}
            Kind::Script if name_of(file).split(['.', '-', '_']).any(|word| word == "test") => {}
            _ => scripts.extend(recipes::read(&tree, file, kind).into_iter().map(|recipe| {
                (recipes::id(file, &recipe.name), shell::trace(&tree, file, recipe.line, &recipe.text, &[]))
            })),
        }
    }
    jobs.extend(scripts.iter().flat_map(|(_, trace)| installed(trace)));
    for Job { trigger, periodic, at, command, variables, notice } in jobs {
        let trace = shell::trace(&tree, &at.place.file, at.place.line, &command, &variables);
        reader.script(&trace.steps, Some(&Start { trigger, path: Vec::new(), periodic, notice }));
        entered.extend(trace.entered);
    }
    // A script that something else starts is judged as started there.
    scripts.sort_by_key(|(_, trace)| std::cmp::Reverse(trace.entered.len()));
    for (id, mut trace) in scripts {
        if entered.contains(&id) {
            trace.steps.retain(|step| !reader.has_seen(step));
            // Only a host is judged in a mode that its starter does not choose.
            for step in trace.steps.iter_mut().filter(|step| Invocation::of(&step.words).is_none()) {
                Rc::make_mut(&mut step.route).retain(|frame| frame.role != Role::Loop);
            }
        }
        reader.script(&trace.steps, None);
        entered.extend(trace.entered);
    }
    reader.finish();
    let triggers: BTreeSet<String> =
        model.runs[runs_in_source..].iter().map(|run| run.trigger.place.to_string()).collect();
    model.entry_points += triggers.len();
    Launched { files: survey.files, settings: own_settings, unread: tree.unread() }
}

/// The crontab lines, units and launchd jobs that a script writes out.
fn installed(trace: &Trace) -> Vec<Job> {
    let uses_cron = trace.steps.iter().any(|step| step.source.contains("cron"));
    let passages = trace.steps.iter().filter(|step| matches!(step.program(), "cat" | "tee" | "echo" | "crontab"));
    let passages = passages.filter_map(|step| match step.words.last() {
        _ if !step.input.is_empty() => Some(Passage {
            file: &step.file,
            line: step.line + u32::from(step.source.contains("<<")),
            text: &step.input,
        }),
        last => last.filter(|_| uses_cron).map(|text| Passage { file: &step.file, line: step.line, text }),
    });
    let (mut jobs, mut seen) = (schedules::installed(&passages.collect::<Vec<_>>()), HashSet::new());
    jobs.retain(|job| seen.insert((job.command.clone(), job.periodic)));
    jobs
}

/// Judges one argument vector, if it starts an agent host. `'\0'` stands for a part whose value is not known.
pub(crate) fn host_command(sources: &Sources, words: &[String], at: Place) -> Option<Executor> {
    let (words, is_supervised) = shell::launch(words);
    let invocation = Invocation::of(words)?;
    let at = Hop { place: at, note: starts(&invocation) };
    // Code starts a host in any folder, so the project's settings count only where the host asks nothing without them.
    let mut permissions = match invocation.agent.asks_only_if() {
        Some(_) => settings::for_invocation(&Tree::new(sources), &invocation, &at),
        None => Permissions::default(),
    };
    permissions.add_flags(&invocation, &at);
    let confidence = if invocation.guessed { Confidence::Medium } else { Confidence::High };
    let mut executor = permissions.executor(invocation.agent, at.clone(), confidence);
    if is_supervised {
        supervised::guard(&mut executor, &Hop { note: shell::SUPERVISES.into(), ..at });
    }
    Some(executor)
}

fn starts(invocation: &Invocation) -> String {
    let title = invocation.agent.title();
    match invocation.agent.bypass_flags().find(|flag| invocation.has(flag)) {
        Some(flag) => format!("starts {title} with `{flag}`"),
        None => format!("starts {title}"),
    }
}

/// A place here is a whole line.
fn hop(file: &str, line: u32, note: impl Into<String>) -> Hop {
    Hop { place: Place { file: file.into(), line, ..Place::default() }, note: note.into() }
}

fn run(trigger: Hop, executor: usize, confidence: Confidence) -> Run {
    let (path, boundary, notice) = (Vec::new(), Support::Missing, Support::Missing);
    Run {
        trigger,
        executor,
        path,
        as_called: None,
        boundary,
        notice,
        in_workflow: false,
        confidence,
        consent_fix: fixes::CONSENT,
    }
}

/// Whether `text` holds one of the space-separated `parts`.
fn holds_any(text: &str, parts: &str) -> bool {
    parts.split(' ').any(|part| text.contains(part))
}
