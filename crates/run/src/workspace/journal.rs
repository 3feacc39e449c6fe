//! The end of a run. All that it needs is on the disk, so that the next command can finish for a supervisor that died.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gate::{FullNotice, Gate, Home, text};
use ledger::{ItemBody, Origin};
use serde::{Deserialize, Serialize};
use undo::{Plan, Repair, Saved, Store, Why};

use super::authorship::Authorship;
use super::baseline::{Baseline, Evidence, root_of};
use super::content::Content;
use super::folder::{self, CallLog, RunFolder};
use super::git_folders::{GitFolders, Locked};
use super::protection::{self, Copies};
use super::published::{Published, Sources};
use super::{config_link, worktrees};

const JOURNAL: &str = "journal.json";
const MOST_REMARKS: usize = 200;

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    pub(super) job: String,
    pub(super) origin: Origin,
    pub(super) workspace: PathBuf,
    /// The git directory that the workspace's worktrees share.
    pub(super) common: Option<PathBuf>,
    pub(super) is_confined: bool,
    pub(super) saved: Saved,
    /// When that snapshot was begun.
    pub(super) began: SystemTime,
    pub(super) baseline: Baseline,
    pub(super) copies: Copies,
    pub(super) sources: Sources,
}

/// A run's journal, and what has been learnt since it began.
pub(super) struct Progress {
    pub(super) journal: Journal,
    pub(super) folder: PathBuf,
    scratch: PathBuf,
    calls: CallLog,
    store: Store,
    evidence: Evidence,
    remarks: BTreeSet<String>,
    /// The worktrees that have been moved into place.
    added: Vec<PathBuf>,
}

impl Progress {
    pub(super) fn new(journal: Journal, home: &Home, folder: &RunFolder) -> Self {
        let (store, aside) = (Store::new(home), folder.aside(home));
        let rejected = home.state.join("rejected-settings");
        let published = Published::new(journal.sources.clone(), store.clone(), journal.saved.clone(), rejected);
        let authorship = Authorship::new(folder.write_log(), journal.is_confined, journal.began);
        let evidence = Evidence { authorship, published, aside };
        let (remarks, added) = Default::default();
        Self {
            journal,
            folder: folder.path.clone(),
            scratch: folder.scratch(),
            calls: folder.calls(),
            store,
            evidence,
            remarks,
            added,
        }
    }

    /// Gives the file, which has yet to be flushed.
    pub(super) fn write(&self) -> io::Result<PathBuf> {
        let (file, new) = (self.folder.join(JOURNAL), self.folder.join("journal.new"));
        fs::write(&new, serde_json::to_vec(&self.journal)?)?;
        fs::rename(new, &file).map(|()| file)
    }

    /// Puts back what cannot wait for the end. The journal's time is the run's last sign of life.
    pub(super) fn check(&mut self, git: &GitFolders, judged: &mut BTreeMap<PathBuf, Content>) {
        let before = self.journal.baseline.clone();
        self.remarks.extend(self.journal.baseline.put_back_meanwhile(git, judged, &mut self.evidence));
        let _ = match self.journal.baseline == before {
            true => File::open(self.folder.join(JOURNAL)).and_then(|file| file.set_modified(SystemTime::now())),
            false => self.write().map(drop),
        };
    }

    /// Once no process of the run is left: takes out of the scratch folder what is to be kept. `died` is the last sign
    /// of life of a supervisor that did.
    pub(super) fn collect(&mut self, died: Option<i64>) -> Vec<String> {
        let Self { journal, evidence, scratch, .. } = self;
        evidence.authorship.finish(died);
        let (baseline, mut remarks) = journal.baseline.where_still_in_place(died.is_some());
        journal.baseline = baseline;
        remarks.extend(crate::sessions::keep_new(scratch));
        if root_of(&journal.baseline.roots, &journal.workspace).is_none() {
            return remarks;
        }
        let is_the_runs = |path: &Path| evidence.authorship.wrote_last(path);
        if evidence.authorship.may_have_written() {
            let repairs = self.store.repair(&journal.saved, is_the_runs).unwrap_or_default();
            remarks.extend(repairs.iter().map(repair_remark).collect::<BTreeSet<_>>());
        }
        remarks.extend(journal.copies.merge_layers(&journal.baseline, scratch, evidence));
        if let Some(common) = &journal.common {
            let (moved, on_worktrees) = worktrees::move_out(&journal.workspace, common, scratch, &evidence.authorship);
            moved.iter().for_each(|tree| evidence.authorship.claim(tree, None));
            journal.baseline.add_worktrees(&moved);
            self.added = moved;
            remarks.extend(on_worktrees);
        }
        remarks
    }

    pub(super) fn may_have_written(&self) -> bool {
        self.evidence.authorship.may_have_written()
    }

    /// After [`Self::collect`]: puts things back, and gives remarks and the deed for the notice.
    pub(super) fn settle(&mut self) -> (Vec<String>, Option<ItemBody>) {
        let Self { journal: Journal { baseline, copies, saved, workspace, .. }, evidence, store, .. } = self;
        let git = GitFolders::under(&baseline.roots, Locked::Open);
        git.remove_stale_locks(&evidence.authorship);
        self.remarks.extend(baseline.put_back(&git, evidence));
        git.close_again(&mut evidence.authorship);
        let mut remarks: Vec<_> = std::mem::take(&mut self.remarks).into_iter().collect();
        remarks.extend(copies.merge_configs(baseline, &self.folder, evidence));
        if root_of(&baseline.roots, workspace).is_none() {
            return (remarks, None);
        }
        let authorship = &evidence.authorship;
        remarks.extend(changed_unsaved(authorship, workspace));
        let settled =
            if authorship.may_have_written() { store.settle_run(saved, &self.added, authorship) } else { Ok(false) };
        let deed = match settled.and_then(|has_changed| has_changed.then(|| store.plan(saved, &[], false)).transpose())
        {
            Ok(plan) => plan.and_then(|plan| {
                remarks.extend(losses(&plan, workspace));
                summary(&plan, workspace)
            }),
            Err(error) => Some(format!("may have changed the workspace ({error})")),
        };
        if deed.is_none() {
            store.discard(saved);
        }
        (remarks, deed.map(|summary| saved.deed(summary)))
    }

    /// Adds what the end of a run found to its notice, and closes it.
    pub(super) fn close_notice(
        &self,
        gate: &Gate,
        mut remarks: Vec<String>,
        deed: Option<ItemBody>,
        status: Option<i32>,
    ) -> gate::Result<FullNotice> {
        let Journal { job, origin, .. } = &self.journal;
        let run = origin.run.as_deref().unwrap_or_default();
        for call in self.calls.all() {
            // The run's own snapshot has whatever was there before it.
            let _ = self.store.settle_unreported(gate, &call, &self.evidence.authorship);
        }
        if let Some(deed) = deed {
            gate.tell(job, origin, "", &[deed])?;
        }
        let more = remarks.split_off(MOST_REMARKS.min(remarks.len())).len();
        remarks.extend((more > 0).then(|| format!("{more} more remarks are left out.")));
        if !remarks.is_empty() {
            gate.note_run(run, |notice| notice.remarks.extend(remarks))?;
        }
        gate.end_run(run, status)
    }
}

fn repair_remark(repair: &Repair) -> String {
    match repair {
        Repair::History(git) => format!("The run destroyed history in {}. It has been put back.", git.display()),
        Repair::Worktree(git) => {
            format!("The run pruned worktrees of {} that still exist. They have been put back.", git.display())
        }
        Repair::Failed(git, error) => {
            format!("The run destroyed history in {}, which could not be put back: {error}.", git.display())
        }
    }
}

/// What the run did, which is the reverse of what the plan would do.
fn summary(plan: &Plan, workspace: &Path) -> Option<String> {
    let files = || plan.changes.iter().filter(|change| !change.is_folder() && change.git_folder.is_none());
    let with = |verb| files().filter(|change| change.verb() == verb).count();
    let shared = plan.left_alone.iter().filter(|left| left.why == Why::MayBeYours).count();
    let counts = [
        ("deleted", with("restore"), "file"),
        ("changed", with("revert"), "file"),
        ("added", with("remove"), "file"),
        ("changed", plan.refs.len(), "ref"),
        ("may have changed", shared, "path"),
    ];
    let counts = counts.iter().filter(|(_, count, _)| *count > 0);
    let parts: Vec<_> = counts.map(|(verb, count, noun)| format!("{verb} {}", text::count(*count, noun))).collect();
    let place = match (
        files().any(|file| file.path.starts_with(workspace)),
        files().any(|file| !file.path.starts_with(workspace)),
    ) {
        (_, false) => "in the workspace",
        (true, true) => "in the workspace and outside it",
        (false, true) => "outside the workspace",
    };
    let what = match parts.is_empty() {
        false => text::list(parts, 5),
        true if plan.is_empty() => return None,
        true if plan.changes.iter().all(|change| change.is_folder()) && plan.staged.is_empty() => {
            "changed folders".into()
        }
        true => "changed git's own files".into(),
    };
    Some(format!("{what} {place}"))
}

/// git's own files come and go whenever the owner uses it.
fn changed_unsaved(authorship: &Authorship, workspace: &Path) -> Option<String> {
    let paths = authorship.changed_unsaved().map(|path| path.strip_prefix(workspace).unwrap_or(path));
    let paths: BTreeSet<_> = paths.filter(|path| path.iter().all(|part| part != ".git")).collect();
    let names = text::list(paths.iter().map(|path| path.display()), 5);
    (!paths.is_empty()).then(|| {
        format!(
            "It changed or deleted what something else wrote while it ran. Its snapshot lacks that version of {names}."
        )
    })
}

fn losses(plan: &Plan, workspace: &Path) -> Vec<String> {
    let sentence = |start: &str, is_so: fn(&Why) -> bool| {
        let left = plan.left_alone.iter().filter(|left| is_so(&left.why) && !left.name.ends_with("__pycache__"));
        let names: Vec<_> =
            left.map(|left| left.name.strip_prefix(workspace).unwrap_or(&left.name).display()).collect();
        (!names.is_empty()).then(|| format!("{start}: {}.", text::list(names, 5)))
    };
    let unsaved = sentence("Changed without being saved, so not undoable", |why| matches!(why, Why::Unsaved(_)));
    let rebuildable =
        sentence("Removed, and not saved because a tool can make it again", |why| *why == Why::Rebuildable);
    unsaved.into_iter().chain(rebuildable).collect()
}

/// Finishes for every supervisor that died.
pub fn finish_abandoned_runs(gate: &Gate) -> Vec<FullNotice> {
    folder::prune_set_aside(gate.home());
    let mut finished = Vec::new();
    for folder in RunFolder::abandoned(gate.home()) {
        undo::free_reserve_if_full(gate.home());
        let run = folder.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_open = gate.is_running(&run);
        let json = fs::read(folder.path.join(JOURNAL)).unwrap_or_default();
        let mut linked = protection::linked_files(&folder.path);
        let closed = match (serde_json::from_slice(&json), is_open) {
            (_, Ok(false)) => Ok(None),
            (Ok(journal), _) => finish_late(gate, Progress::new(journal, gate.home(), &folder), &folder).map(Some),
            (Err(_), _) => finish_format_1(gate, &run, &json, &mut linked).map(Some),
        };
        let is_given_back =
            linked.iter().all(|file| config_link::unlink(file).is_ok() || file.symlink_metadata().is_err());
        if let Ok(told) = closed {
            finished.extend(told);
            is_given_back.then(|| folder.remove());
        }
    }
    finished
}

fn finish_late(gate: &Gate, mut progress: Progress, folder: &RunFolder) -> gate::Result<FullNotice> {
    // The sandbox outlives its supervisor by a moment, to end the program and close the log.
    if let Ok(log) = File::open(folder.write_log()) {
        (0..200).take_while(|_| log.try_lock().is_err()).for_each(|_| std::thread::sleep(Duration::from_millis(10)));
    }
    let died = sandbox::file_state(&folder.path.join(JOURNAL)).map_or(0, |(.., modified)| modified);
    let collected = progress.collect(Some(died));
    let (settled, deed) = progress.settle();
    let remarks = [vec!["The supervisor died, and the program with it.".into()], collected, settled].concat();
    progress.close_notice(gate, remarks, deed, None)
}

/// The journal of 0.1.0 says nothing of whose each change is, so its snapshot is offered as it is.
fn finish_format_1(gate: &Gate, run: &str, json: &[u8], linked: &mut Vec<PathBuf>) -> gate::Result<FullNotice> {
    let journal: serde_json::Value = serde_json::from_slice(json).unwrap_or_default();
    let configs = journal["guard"]["shield"]["screened"].as_array().into_iter().flatten();
    linked.extend(configs.filter_map(|config| config["file"].as_str().map(PathBuf::from)));
    let stored = (
        journal["job"].as_str(),
        Origin::deserialize(&journal["origin"]),
        Saved::deserialize(&journal["snapshot"]["saved"]),
    );
    if let (Some(job), Ok(origin), Ok(saved)) = stored {
        gate.tell(job, &origin, "", &[saved.deed("may have changed the workspace".into())])?;
    }
    gate.end_run(run, None)
}
