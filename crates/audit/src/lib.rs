//! Finds the paths on which an agent acts with no gate, or unprompted with no consent and no notice.
//! Runs none of the audited code, and never knows the ledger.

mod agents;
mod baseline;
mod facts;
mod finding;
mod history;
mod host_policy;
mod launch;
mod link;
mod model;
mod report;
mod rule;
mod rules;
mod settings;
mod sources;
mod suppress;
mod tool_names;
mod verdict;
mod words;

use std::path::{Path, PathBuf};
use std::{fs, io, thread};

pub use crate::baseline::Baseline;
use crate::finding::{Excerpt, Finding};
use crate::model::{Listed, Model, Outcome};
pub use crate::report::Format;
pub use crate::rule::{Rule, Tier};
use crate::rules::Answer;
use crate::settings::{Settings, Statement};
use crate::sources::{Sources, Unread};
pub use crate::verdict::Verdict;

/// Parsers recurse. Only the pages that a deep file touches are ever backed by memory.
const STACK_BYTES: usize = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{}:{line}: {message}", path.display())]
    Settings { path: PathBuf, line: usize, message: String },
    #[error("cannot compare with `{reference}`: {cause}")]
    Compare { reference: String, cause: io::Error },
    #[error("cannot start the audit: {0}")]
    Start(io::Error),
    #[error("the audit stopped on a fault of its own; please report it")]
    Fault,
}

/// The result of auditing one folder.
pub struct Audit {
    findings: Vec<Finding>,
    answers: [Answer; 4],
    coverage: Coverage,
    inventory: Vec<Listed>,
    /// Whether the application has an agent, or a gate for one. A developer's own settings for a host are neither.
    has_agents: bool,
    /// How many findings `--diff` left out.
    unchanged: usize,
    /// The folder's path in its repository, with a closing `/` unless it is empty.
    prefix: String,
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Coverage {
    files: usize,
    unreadable: Vec<Unread>,
    entry_points: usize,
    executors: usize,
    unresolved_calls: usize,
    /// The statements in `sayso.toml` that were relied on.
    statements: Vec<Statement>,
}

impl Audit {
    /// Audits a folder or one file. With `since`, a git commit, only findings that are new since then are kept.
    pub fn run(target: &Path, since: Option<&str>) -> Result<Self, Error> {
        thread::scope(|scope| {
            let worker = thread::Builder::new().stack_size(STACK_BYTES);
            let worker = worker.spawn_scoped(scope, || Self::run_here(target, since)).map_err(Error::Start)?;
            worker.join().unwrap_or(Err(Error::Fault))
        })
    }

    fn run_here(target: &Path, since: Option<&str>) -> Result<Self, Error> {
        let whole = fs::canonicalize(target).map_err(|cause| Error::Read { path: target.into(), cause })?;
        let folder = if whole.is_dir() { &whole } else { whole.parent().unwrap_or(&whole) };
        let path = folder.join("sayso.toml");
        let settings = Settings::load(&path).map_err(|fault| match fault {
            settings::Fault::Unreadable(cause) => Error::Read { path, cause },
            settings::Fault::Malformed { line, message } => {
                Error::Settings { path, line, message: report::plain(&message) }
            }
        })?;
        let mut audit = Self::of(target, &settings)?;
        audit.prefix = prefix_in_repository(folder);
        if let Some(reference) = since {
            let past = history::unpack(folder, reference);
            let past = past.map_err(|cause| Error::Compare { reference: reference.into(), cause })?;
            let old_target = past.folder.path().join(whole.strip_prefix(folder).unwrap_or(&whole));
            let mut old = if old_target.exists() { Self::of(&old_target, &settings)?.findings } else { Vec::new() };
            baseline::fingerprint(&mut old, |file| past.renamed.get(file).map_or(file, String::as_str).into());
            audit.leave_out(&Baseline::of(&old));
        }
        Ok(audit)
    }

    fn of(target: &Path, settings: &Settings) -> Result<Self, Error> {
        let sources = Sources::load(target, &settings.exclude);
        let sources = sources.map_err(|cause| Error::Read { path: target.into(), cause })?;
        let mut model = agents::read(&sources, settings);
        let launched = launch::read(&sources, &mut model);
        let Model { entry_points, unresolved_calls, .. } = model;

        let mut findings = rules::check(&model);
        let answers = rules::answers(&findings);
        suppress::apply(&sources, &mut findings);
        Excerpt::add_to(&mut findings, &sources);
        baseline::fingerprint(&mut findings, str::to_owned);
        findings.sort_by_key(|finding| (finding.result, std::cmp::Reverse(finding.tier())));

        let mut unreadable =
            [sources.unread(!model.executors.is_empty()), launched.unread, sources::foreign(&sources)].concat();
        if model.is_partial {
            unreadable.push(Unread {
                file: ".".into(),
                reason: "too tangled to follow within the limit of work".into(),
                matters: true,
            });
        }
        unreadable.sort_by_cached_key(|it| (it.file.clone(), !it.matters));
        unreadable.dedup_by(|later, earlier| later.file == earlier.file);
        let (files, executors) = (sources.files.len() + launched.files, model.executors.len());
        let coverage =
            Coverage { files, unreadable, entry_points, executors, unresolved_calls, statements: settings.relied_on() };
        let is_of_a_gate = |answer: &Answer| !answer.evidence.is_empty();
        let has_agents = executors > launched.settings || executors == 0 && answers.iter().any(is_of_a_gate);
        Ok(Self {
            has_agents,
            findings,
            answers,
            coverage,
            inventory: rules::inventory(&model),
            unchanged: 0,
            prefix: String::new(),
        })
    }

    /// What `--write-baseline` records.
    pub fn baseline(&self) -> Baseline {
        Baseline::of(&self.findings)
    }

    /// Keeps the findings that a baseline records, but takes them out of the verdict.
    pub fn accept(&mut self, baseline: &Baseline) {
        for finding in self.findings.iter_mut().filter(|finding| finding.result != Outcome::Pass) {
            finding.baselined = finding.suppressed.is_none() && baseline.accepts(finding);
        }
    }

    fn leave_out(&mut self, old: &Baseline) {
        let before = self.findings.len();
        self.findings.retain(|finding| finding.result == Outcome::Pass || !old.accepts(finding));
        self.unchanged = before - self.findings.len();
    }
}

fn prefix_in_repository(folder: &Path) -> String {
    let top = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder);
    folder.strip_prefix(top).into_iter().flatten().map(|name| format!("{}/", name.to_string_lossy())).collect()
}
