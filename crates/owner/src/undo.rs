//! Taking back what was done: first a plan to show, then that very plan carried out.

use std::path::{Path, PathBuf};

use gate::{Error, FullNotice, Gate, Result, text};
use ledger::{Event, Item, ItemBody, ItemId, Notice, Origin, UndoResult};
use run::RemoteUndo;
use undo::{LeftAlone, Patch, Plan, Saved, Store};

use crate::notices::{NoWayBack, way_back};

#[derive(Default)]
pub struct UndoOptions {
    /// Only these files and folders, by their absolute paths. Empty is everything.
    pub only: Vec<PathBuf>,
    /// Also undo what has changed since, or may be the owner's own work.
    pub force: bool,
}

/// What undoing one action would take.
pub enum Step {
    Files(Plan),
    /// A write to a server, with the owner's credentials.
    Remote(RemoteUndo),
    /// Only some files were asked for, and this is none.
    NoFile,
    /// Only an application, or another release, knows how.
    Foreign,
    Impossible(NoWayBack),
}

pub struct Undo {
    notice: Notice,
    is_partial: bool,
    /// The latest action first.
    pub steps: Vec<(Item, Step)>,
}

/// What came of one step.
pub enum StepResult {
    /// With the address of anything that it opened, such as a pull request that reverts a merge.
    Remote {
        opened: Option<String>,
    },
    Files {
        /// Such as `1 ref and 2 files`.
        put_back: String,
        /// The refs that keep the commits which it took off their branches.
        kept: Vec<String>,
        failed: Vec<LeftAlone>,
        /// The action that takes this undo back.
        redo: Option<ItemId>,
    },
    Failed(String),
}

fn snapshot_of(item: &Item) -> Option<Saved> {
    Saved::of(item.body.inverse.as_ref()?)
}

pub fn has_snapshot(item: &Item) -> bool {
    snapshot_of(item).is_some()
}

/// A run's own snapshot takes in those of the calls that were made in it.
fn outermost(items: &[Item]) -> impl DoubleEndedIterator<Item = &Item> {
    let has_run = items.iter().filter_map(snapshot_of).any(|saved| saved.is_of_a_run());
    items.iter().filter(move |item| !has_run || snapshot_of(item).is_none_or(|saved| saved.is_of_a_run()))
}

/// What a notice's actions changed in files, the earliest first.
pub fn patches(gate: &Gate, FullNotice { notice, items }: &FullNotice, only: &[PathBuf]) -> Result<Vec<Patch>> {
    let snapshots: Vec<_> = outermost(items).filter_map(|item| Some((item.id, snapshot_of(item)?))).collect();
    if snapshots.is_empty() && notice.closed_at.is_none() {
        return Err(Error::conflict(format!("{} is still running", notice.id)));
    }
    let store = Store::new(gate.home());
    let patch = |(id, saved): &(ItemId, Saved)| {
        store.diff(saved, only).map_err(|cause| Error::conflict(format!("{id} cannot be shown: {cause}")))
    };
    snapshots.iter().map(patch).collect()
}

impl Undo {
    /// Changes nothing.
    pub fn plan(gate: &Gate, FullNotice { notice, items }: FullNotice, options: &UndoOptions) -> Result<Self> {
        let step = |item: &Item| {
            let inverse = item.body.inverse.as_ref();
            Ok(match (way_back(gate, item), inverse.and_then(Saved::of), inverse.and_then(RemoteUndo::of)) {
                (Err(why), ..) => Step::Impossible(why),
                (_, Some(saved), _) => {
                    let plan = Store::new(gate.home()).plan(&saved, &options.only, options.force);
                    Step::Files(
                        plan.map_err(|cause| Error::conflict(format!("{} cannot be undone: {cause}", item.id)))?,
                    )
                }
                (.., Some(_)) if !options.only.is_empty() => Step::NoFile,
                (.., Some(remote)) => Step::Remote(remote),
                (.., None) => Step::Foreign,
            })
        };
        let steps =
            outermost(&items).rev().map(|item| step(item).map(|step| (item.clone(), step))).collect::<Result<_>>()?;
        Ok(Self { notice, is_partial: !options.only.is_empty(), steps })
    }

    pub fn writes_to_a_remote(&self) -> bool {
        self.steps.iter().any(|(_, step)| matches!(step, Step::Remote(_)))
    }

    pub fn plans(&self) -> impl Iterator<Item = (&Item, &Plan)> {
        self.steps
            .iter()
            .filter_map(|(item, step)| if let Step::Files(plan) = step { Some((item, plan)) } else { None })
    }

    pub fn changes_nothing(&self) -> bool {
        !self.writes_to_a_remote() && self.plans().all(|(_, plan)| plan.is_empty())
    }

    /// Remotes go first, while the commits that they need are still here. A step that fails does not stop the rest.
    pub fn apply(&self, gate: &Gate) -> Result<Vec<(ItemId, StepResult)>> {
        let mut undone = Vec::new();
        for (item, step) in &self.steps {
            if let Step::Remote(remote) = step {
                undone.push((item.id, self.undo_remote(gate, item.id, remote)?));
            }
        }
        for (item, plan) in self.plans().filter(|(_, plan)| !plan.is_empty()) {
            undone.push((item.id, self.put_back(gate, item, plan)?));
        }
        Ok(undone)
    }

    fn log(&self, gate: &Gate, id: ItemId, text: &str) -> Result<()> {
        gate.write(|book| Ok(book.log(Some(&self.notice.job), None, &Event::new("undo", text, [id]))?))
    }

    fn record(&self, gate: &Gate, id: ItemId, result: UndoResult) -> Result<()> {
        gate.write(|book| crate::undone::record(book, &self.notice.job, id, result))
    }

    fn fail(&self, gate: &Gate, id: ItemId, why: String) -> Result<StepResult> {
        self.record(gate, id, UndoResult::Failed { why: gate::redact(&why) }).map(|()| StepResult::Failed(why))
    }

    fn undo_remote(&self, gate: &Gate, id: ItemId, remote: &RemoteUndo) -> Result<StepResult> {
        self.log(gate, id, &remote.to_string())?;
        match run::undo_remote(remote, self.notice.body.origin.repository.as_deref().map(Path::new)) {
            Ok(opened) => {
                let result =
                    opened.clone().map_or(UndoResult::Whole { redo: None }, |url| UndoResult::Proposed { url });
                self.record(gate, id, result).map(|()| StepResult::Remote { opened })
            }
            Err(cause) => self.fail(gate, id, format!("Could not {remote}: {cause:#}")),
        }
    }

    fn put_back(&self, gate: &Gate, Item { id, body, .. }: &Item, plan: &Plan) -> Result<StepResult> {
        self.log(gate, *id, &body.summary)?;
        let applied = match Store::new(gate.home()).apply(plan) {
            Ok(applied) => applied,
            Err(cause) => return self.fail(gate, *id, format!("{id} could not be undone: {cause}")),
        };
        let counts = [(applied.refs, "ref"), (applied.files, "file"), (applied.staged, "staged version")];
        let counts: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|&(n, noun)| text::count(n, noun)).collect();
        let put_back = if counts.is_empty() { "no files".into() } else { text::list(counts, 3) };
        let repository = self.notice.body.origin.repository.clone();
        let origin = Origin { door: ledger::Door::Undo, repository, ..Origin::default() };
        let body = |saved: &Saved| ItemBody { undoes: Some(*id), ..saved.deed(format!("put back {put_back}")) };
        let bodies: Vec<_> = applied.saved.iter().map(body).collect();
        let redo = gate.tell(&self.notice.job, &origin, &format!("sayso undo {id}"), &bodies)?.first().copied();
        let left = plan.left_alone.iter().chain(&applied.failed);
        let left = gate::redact(&text::list(left.map(|left| format!("{} ({})", left.name.display(), left.why)), 5));
        let result = match self.is_partial || !left.is_empty() {
            true => UndoResult::Partial { put_back: put_back.clone(), left, redo },
            false => UndoResult::Whole { redo },
        };
        self.record(gate, *id, result)?;
        Ok(StepResult::Files { put_back, kept: applied.kept, failed: applied.failed, redo })
    }
}
