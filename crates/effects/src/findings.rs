//! Collects the effects of one action.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use consent::{Capability, Effect, Quantity, Target};

use crate::text::is_hole;
use crate::{Harm, Label, Report, Risk, World};

/// Past this many, further effects lose their target and count, which no narrow grant covers.
const MAX_EFFECTS: usize = 512;

pub(crate) const ONCE: Quantity = Quantity::Exactly(1);

pub(crate) struct Findings<'a> {
    pub(crate) world: &'a dyn World,
    pub(crate) labels: &'a [Label],
    pub(crate) report: Report,
    /// The part of the action being read.
    pub(crate) text: Rc<str>,
    /// How often that part would run.
    pub(crate) times: Quantity,
    /// In a container or on another machine, whose files and services are not this one's.
    pub(crate) elsewhere: bool,
    /// On another machine, whose `localhost` is not this one.
    pub(crate) remote: bool,
    /// How many things so far have done more than read, on any machine and whether or not they are effects.
    pub(crate) acts: usize,
    /// Symbolic links that the action has made so far.
    pub(crate) links: BTreeMap<String, String>,
    /// The work trees that it has added so far.
    pub(crate) new_trees: Vec<PathBuf>,
    /// What it has moved so far: where to, and where from.
    pub(crate) moves: Vec<(String, String)>,
    /// Its words that may name a file, as whole paths. They are looked up only if it has effects.
    pub(crate) words: Vec<String>,
}

impl<'a> Findings<'a> {
    pub(crate) fn new(world: &'a dyn World, labels: &'a [Label], text: &str) -> Self {
        let (report, links) = (Report::default(), BTreeMap::new());
        Self {
            world,
            labels,
            report,
            text: text.into(),
            times: ONCE,
            elsewhere: false,
            remote: false,
            acts: 0,
            new_trees: Vec::new(),
            moves: Vec::new(),
            words: Vec::new(),
            links,
        }
    }

    pub(crate) fn add(&mut self, capability: Capability, target: Target) {
        self.add_many(capability, target, ONCE);
    }

    pub(crate) fn add_many(&mut self, capability: Capability, mut target: Target, quantity: Quantity) {
        use Capability::{ConsentChange, FsDelete, FsWrite, GitDiscard, Opaque, ScheduleChange, SystemChange};
        self.acts += 1;
        if self.elsewhere
            && matches!(
                capability,
                FsWrite | FsDelete | GitDiscard | ScheduleChange | SystemChange | ConsentChange | Opaque
            )
        {
            return;
        }
        target.host.take_if(|host| self.remote && crate::url::is_local(host));
        if let Some(host) = target.host.as_mut().filter(|host| crate::url::is_local(host)) {
            "localhost".clone_into(host);
        }
        let mut quantity = combine(self.times, quantity, u64::saturating_mul);
        let effects = &mut self.report.effects;
        let full = effects.len() >= MAX_EFFECTS;
        if full {
            (target, quantity) = (Target::default(), Quantity::Unbounded);
        }
        let text = self.text.replace(is_hole, "…");
        let same =
            |seen: &&mut Effect| seen.capability == capability && seen.target == target && (full || seen.text == text);
        match effects.iter_mut().rev().find(same) {
            Some(seen) => seen.quantity = combine(seen.quantity, quantity, u64::saturating_add),
            None => effects.push(Effect { capability, target, quantity, text }),
        }
    }

    pub(crate) fn risk(&mut self, path: &str, harm: Harm) {
        if !self.elsewhere {
            self.report.at_risk.push(Risk { path: path.into(), harm });
        }
    }

    pub(crate) fn opaque(&mut self, what: &str) {
        self.add(Capability::Opaque, named(Some(what.to_owned())));
    }

    pub(crate) fn finish(mut self) -> Report {
        self.report.at_risk.sort();
        self.report.at_risk.dedup();
        self.report.temp_files.sort();
        self.report.temp_files.dedup();
        if !self.report.effects.is_empty() {
            self.report.named_files = self.words.iter().filter_map(|word| self.named_file(word)).collect();
        }
        self.report
    }

    fn named_file(&self, word: &str) -> Option<PathBuf> {
        self.entry(word)?;
        let path = self.resolve("/", word, true).filter(|path| self.entry(path) == Some(crate::Entry::File))?;
        let is_kept = self.report.temp_files.iter().any(|kept| self.world.cwd().join(kept) == Path::new(&path));
        (self.in_workspace(&path) && !is_kept && !self.is_secret(&path)).then(|| path.into())
    }
}

pub(crate) fn named(name: Option<String>) -> Target {
    Target { name, ..Target::default() }
}

pub(crate) fn on_host(host: Option<String>) -> Target {
    Target { host, ..Target::default() }
}

pub(crate) fn at_path(path: Option<String>) -> Target {
    Target { path, ..Target::default() }
}

fn combine(left: Quantity, right: Quantity, with: fn(u64, u64) -> u64) -> Quantity {
    match (left, right) {
        (Quantity::Exactly(left), Quantity::Exactly(right)) => Quantity::Exactly(with(left, right)),
        _ => Quantity::Unbounded,
    }
}

/// The part of a target that a capability's scope uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Repo,
    Host,
    Name,
}

pub(crate) fn scope(capability: Capability) -> Scope {
    match capability.name().split('.').next() {
        Some("git" | "issue" | "pull" | "checks" | "workflow" | "repo") => Scope::Repo,
        Some("db" | "net" | "remote") => Scope::Host,
        _ => Scope::Name,
    }
}
