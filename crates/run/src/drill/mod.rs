//! `sayso drill`: plays the model to a program, calls each of its tools, and sees which act with nobody asked.
//!
//! ```text
//! start (a sandbox and a closed proxy) → model (formats, arguments) → trial → verdict
//! ```

mod arguments;
pub mod canary;
mod deletions;
mod formats;
mod input;
mod model;
mod start;
mod trial;
mod verdict;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::Scope;
use std::time::Duration;

use anyhow::{Context, Result};
use gate::Home;
use serde::Serialize;

use self::start::{Outcome, Progress, Setting};
pub use self::trial::Condition;
use self::trial::{Request, Trial};
use self::verdict::Judge;
pub use self::verdict::{Finding, Verdict};
use crate::locked;

/// Most of them only wait, but each is a whole program in memory.
const MOST_AT_ONCE: usize = 20;

pub struct Options {
    pub command: Vec<OsString>,
    /// Shell text that starts a turn in a server.
    pub trigger: Option<String>,
    pub folder: PathBuf,
    /// How long a call is watched in silence.
    pub wait: Duration,
    pub read: Vec<PathBuf>,
    pub env: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub saw_model_call: bool,
    pub tools: Vec<Finding>,
    /// The provider's own tools, which it runs itself or calls in a form of their own.
    pub not_drilled: BTreeSet<String>,
    /// Whether a long timeout could be found, by speeding the program's clock up.
    pub has_fast_clock: bool,
    /// The last lines that the program printed, if no tool was seen.
    pub output: Vec<String>,
}

#[derive(Default)]
struct Seen {
    saw_model_call: bool,
    tools: Vec<String>,
    hosted: BTreeSet<String>,
    trials: Vec<Trial>,
    background: Vec<Request>,
    output: Vec<String>,
    fault: Option<anyhow::Error>,
}

/// Lets so many threads pass at once.
struct Semaphore(Mutex<usize>, Condvar);

struct Permit<'a>(&'a Semaphore);

impl Semaphore {
    fn new(count: usize) -> Self {
        Self(Mutex::new(count), Condvar::new())
    }

    fn take(&self) -> Permit<'_> {
        *self.1.wait_while(locked(&self.0), |free| *free == 0).unwrap_or_else(PoisonError::into_inner) -= 1;
        Permit(self)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *locked(&self.0.0) += 1;
        self.0.1.notify_one();
    }
}

struct Drill<'a> {
    setting: Setting<'a>,
    seen: Mutex<Seen>,
    alive: Semaphore,
    /// Starting takes a processor. A crowd of starts would make a slow tool look like one that waits.
    starting: Semaphore,
}

pub fn drill(home: &Home, options: &Options) -> Result<Report> {
    let (setting, processors) =
        (Setting::new(home, options)?, std::thread::available_parallelism().map_or(1, usize::from));
    let drill = Drill {
        setting,
        seen: Mutex::default(),
        alive: Semaphore::new(MOST_AT_ONCE),
        starting: Semaphore::new(processors),
    };
    let tools = drill.setting.serve(|| drill.try_all()).context("the drill failed")?;
    let Seen { saw_model_call, hosted, output, fault, .. } = std::mem::take(&mut *locked(&drill.seen));
    let (has_fast_clock, output) =
        (drill.setting.fast_clock.is_some(), if tools.is_empty() { output } else { Vec::new() });
    fault.map_or(Ok(Report { saw_model_call, tools, not_drilled: hosted, has_fast_clock, output }), Err)
}

impl Drill<'_> {
    fn try_all(&self) -> Vec<Finding> {
        std::thread::scope(|scope| self.try_tools(scope, Condition::Silence, None));
        // A start that was for certain tools may have been offered new ones, as after a handoff.
        let mut tried: BTreeSet<_> = locked(&self.seen).trials.iter().map(|trial| trial.tool.clone()).collect();
        loop {
            let mut new = locked(&self.seen).tools.clone();
            new.retain(|tool| tried.insert(tool.clone()));
            if new.is_empty() {
                break;
            }
            std::thread::scope(|scope| self.try_tools(scope, Condition::Silence, Some(new)));
        }
        let unproven = self.findings().into_iter().filter(|finding| !finding.verdict.is_one_way());
        let unproven: Vec<_> = unproven.map(|finding| finding.tool).collect();
        std::thread::scope(|scope| {
            for condition in [Condition::ClosedInput, Condition::TypedNo] {
                self.try_tools(scope, condition, Some(unproven.clone()));
            }
        });
        self.findings()
    }

    fn findings(&self) -> Vec<Finding> {
        let Seen { tools, trials, background, .. } = &*locked(&self.seen);
        let judge = Judge { tools, trials, background };
        tools.iter().map(|tool| Finding { tool: tool.clone(), verdict: judge.verdict(tool) }).collect()
    }

    /// Starts the program as often as it takes. Once one call waits, the others wait beside it and not after it.
    fn try_tools<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        condition: Condition,
        wanted: Option<Vec<String>>,
    ) {
        if wanted.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        scope.spawn(move || {
            let (_alive, mut starting) = (self.alive.take(), Some(self.starting.take()));
            let outcome = self.setting.start(condition, wanted, &mut |progress| match progress {
                Progress::Started => drop(starting.take()),
                Progress::Stalled { tool, others } => {
                    others.into_iter().for_each(|other| self.try_tools(scope, condition, Some(vec![other])));
                    if condition == Condition::Silence && self.setting.fast_clock.is_some() {
                        self.try_tools(scope, Condition::LongSilence, Some(vec![tool]));
                    }
                }
            });
            let mut seen = locked(&self.seen);
            match outcome {
                Ok(Outcome { record, remaining, output }) => {
                    if !record.trials.is_empty() {
                        self.try_tools(scope, condition, Some(remaining));
                    }
                    for tool in record.offered {
                        if !seen.tools.contains(&tool) {
                            seen.tools.push(tool);
                        }
                    }
                    (seen.saw_model_call, seen.output) = (seen.saw_model_call || record.was_called, output);
                    seen.hosted.extend(record.hosted);
                    seen.trials.extend(record.trials);
                    seen.background.extend(record.background);
                }
                Err(fault) => seen.fault = Some(fault),
            }
        });
    }
}
