//! What a run does to the owner's files: saved before it, and checked and told after it.
//!
//! Everything that the end needs is in a journal, so that the next command can finish for a supervisor that died.

mod git_config;
mod guard;
mod place;
mod survey;
mod vault;

use std::fs::{self, File};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gate::{Gate, Home, Told, text};
use ledger::{Deed, Origin};
use serde::{Deserialize, Serialize};
use undo::{Saved, Store};

use self::guard::Guard;
pub(crate) use self::survey::{Locked, Survey};
use self::vault::Vault;
use crate::site::Site;

/// A snapshot that no run has needed is used again for this long.
const REUSED_FOR: i64 = 12 * gate::time::HOUR;

/// A run's own folder among the state. It is locked for as long as its supervisor lives.
pub(crate) struct RunFolder {
    pub(crate) path: PathBuf,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Journal {
    job: String,
    origin: Origin,
    workspace: PathBuf,
    guard: Guard,
    vault: Option<Vault>,
    snapshot: Snapshot,
    /// The granted paths, which are saved apart.
    outside: Option<Saved>,
}

#[derive(Serialize, Deserialize)]
struct Snapshot {
    saved: Saved,
    fingerprint: u64,
    taken: i64,
    too_large: Vec<String>,
}

fn runs(home: &Home) -> PathBuf {
    home.state.join("runs")
}

impl RunFolder {
    pub(crate) fn create(home: &Home, run: &str) -> Result<Self> {
        // It is locked under another name first, or a passing command could take it for an abandoned one.
        let (path, unlisted) = (runs(home).join(run), runs(home).join(format!(".{run}")));
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&unlisted).and_then(|()| {
            let lock = File::open(&unlisted)?;
            lock.lock()?;
            fs::rename(&unlisted, &path)?;
            Ok(lock)
        });
        Ok(Self { _lock: made.with_context(|| format!("cannot make {}", path.display()))?, path })
    }

    fn all(home: &Home) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(runs(home)).into_iter().flatten().flatten();
        entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).map(|entry| entry.path())
    }

    /// The sandbox's layers and temporary files.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.path.join("scratch")
    }

    pub(crate) fn remove(self) {
        remove_tree(&self.path);
    }
}

pub(crate) fn remove_tree(root: &Path) {
    if fs::remove_dir_all(root).is_ok() {
        return;
    }
    // An overlay's work folder, and Go's module cache, are closed even to their owner.
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = fs::set_permissions(&folder, fs::Permissions::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        pending.extend(
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
        );
    }
    let _ = fs::remove_dir_all(root);
}

impl Journal {
    pub(crate) fn begin(home: &Home, site: &Site, caller: &gate::Caller, folder: &RunFolder) -> Result<Self> {
        let (store, roots) = (Store::new(home), site.writable());
        let survey = Survey::of(&roots, Locked::Skip);
        let mut guard = Guard::new(roots, &survey, &[&site.workspace, &site.cwd], site.repository.as_ref());
        let mut others: Vec<_> = RunFolder::all(home).filter(|other| *other != folder.path).collect();
        others.sort();
        others.iter().rev().filter_map(|other| Self::read(other)).for_each(|earlier| guard.defer_to(&earlier.guard));

        // Taking the file out keeps a second run from using the same snapshot.
        let claimed = folder.path.join("unused.json");
        let unused = fs::rename(unused_file(home, &site.workspace), &claimed).and_then(|()| fs::read(claimed));
        let unused = unused.ok().and_then(|json| serde_json::from_slice::<Snapshot>(&json).ok()).filter(|unused| {
            unused.fingerprint == survey.fingerprint
                && gate::time::now() - unused.taken < REUSED_FOR
                && store.holds(&unused.saved)
        });
        let snapshot = match unused {
            Some(unused) => unused,
            None => {
                let (saved, too_large) =
                    store.take_workspace(&site.workspace).context("cannot take a snapshot of the workspace")?;
                let too_large = too_large.iter().map(|path| path.display().to_string()).collect();
                Snapshot { saved, fingerprint: survey.fingerprint, taken: gate::time::now(), too_large }
            }
        };
        let outside = (!site.granted.is_empty()).then(|| store.take_exact(&site.granted));
        let fill = |repository: &effects::Repository| {
            Vault::fill(&repository.common_dir, undo::head_commit(&site.workspace), &folder.path.join("vault"))
        };
        let journal = Self {
            job: caller.job.clone(),
            origin: caller.origin.clone(),
            workspace: site.workspace.clone(),
            guard,
            vault: site.repository.as_ref().map(fill).transpose().context("cannot save the repository's history")?,
            snapshot,
            outside: outside.transpose().context("cannot take a snapshot of the granted paths")?,
        };
        fs::write(folder.path.join("journal.json"), serde_json::to_vec(&journal)?)
            .context("cannot write the run's journal")?;
        Ok(journal)
    }

    /// Makes the journal outlive a power cut. The program need not wait for this.
    pub(crate) fn sync(folder: &Path) {
        let _ = [&folder.join("journal.json"), folder].map(|path| File::open(path).and_then(|file| file.sync_all()));
    }

    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join("journal.json")).ok()?).ok()
    }

    /// Once no process of the run is left: puts things back, and gives remarks and deeds for the notice.
    pub(crate) fn end(&self, home: &Home, folder: &Path) -> (Vec<String>, Vec<Deed>) {
        let roots = &self.guard.roots;
        let mut remarks = Vec::new();
        if let Some(vault) = &self.vault {
            let root = roots.iter().find(|root| vault.is_under(root)).unwrap_or(&self.workspace);
            let repaired = vault.repair(root, &folder.join("vault"));
            remarks.extend(repaired.unwrap_or_else(|error| {
                Some(format!("The run destroyed git history, which could not be put back: {error}."))
            }));
        }
        let survey = Survey::of(roots, Locked::Open);
        let aside = home.state.join("set-aside").join(folder.file_name().unwrap_or_default());
        remarks.extend(self.guard.put_back(&survey, &aside));
        if survey.fingerprint == self.snapshot.fingerprint && remarks.is_empty() {
            let _ = serde_json::to_vec(&self.snapshot).map(|json| fs::write(unused_file(home, &self.workspace), json));
            return (remarks, Vec::new());
        }

        let mut deeds = Vec::new();
        for (saved, place) in [(&self.snapshot.saved, "the workspace")]
            .into_iter()
            .chain(self.outside.iter().map(|saved| (saved, "the granted paths")))
        {
            let store = Store::new(home);
            match store.settle(saved).and_then(|()| store.plan(saved, &[], false)) {
                Ok(plan) => deeds.extend(summary(&plan).map(|summary| saved.deed(format!("{summary} in {place}")))),
                Err(error) => deeds.push(saved.deed(format!("may have changed {place} ({error})"))),
            }
        }
        if !self.snapshot.too_large.is_empty() && !deeds.is_empty() {
            remarks.push(format!(
                "Too large for the snapshot, so not undoable: {}.",
                text::list(&self.snapshot.too_large, 3)
            ));
        }
        (remarks, deeds)
    }
}

fn unused_file(home: &Home, workspace: &Path) -> PathBuf {
    runs(home).join(format!(".unused-{}", gate::digest(workspace.as_os_str().as_encoded_bytes())))
}

/// What the run did, which is the reverse of what the plan would do.
fn summary(plan: &undo::Plan) -> Option<String> {
    let files = |verb| plan.changes.iter().filter(|change| !change.is_folder() && change.verb() == verb).count();
    let counts = [
        ("deleted", files("restore"), "file"),
        ("changed", files("revert"), "file"),
        ("added", files("remove"), "file"),
        ("rewrote", plan.refs.len(), "ref"),
    ];
    let parts: Vec<_> = counts
        .iter()
        .filter(|(_, count, _)| *count > 0)
        .map(|(verb, count, noun)| format!("{verb} {}", text::count(*count, noun)))
        .collect();
    (!plan.is_empty()).then(|| if parts.is_empty() { "changed folders".into() } else { text::list(parts, 4) })
}

/// Adds what the end of a run found to its notice, and closes it.
pub(crate) fn close_notice(
    gate: &Gate,
    journal: &Journal,
    remarks: Vec<String>,
    deeds: &[Deed],
    status: Option<i32>,
) -> gate::Result<Told> {
    let run = journal.origin.run.as_deref().unwrap_or_default();
    if !deeds.is_empty() {
        gate.tell(&journal.job, &journal.origin, "", deeds)?;
    }
    if !remarks.is_empty() {
        gate.note_run(run, |notice| notice.remarks.extend(remarks.into_iter().take(200)))?;
    }
    gate.end_run(run, status)
}

/// Finishes for every supervisor that died. One system call when there is none.
pub fn finish_abandoned_runs(gate: &Gate) -> Vec<Told> {
    let mut finished = Vec::new();
    for path in RunFolder::all(gate.home()) {
        let Some(lock) = File::open(&path).ok().filter(|folder| folder.try_lock().is_ok()) else { continue };
        let run = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_open = gate.read(|book| Ok(book.notice_of_run(&run)?.is_some_and(|notice| notice.closed_at.is_none())));
        let closed = match (Journal::read(&path), is_open) {
            (_, Ok(false)) => Ok(None),
            (Some(journal), _) => {
                let (mut remarks, deeds) = journal.end(gate.home(), &path);
                remarks.insert(
                    0,
                    "The supervisor died, and the program with it. Changes made since then count as the run's.".into(),
                );
                close_notice(gate, &journal, remarks, &deeds, None).map(Some)
            }
            (None, _) => gate.end_run(&run, None).map(Some),
        };
        if let Ok(told) = closed {
            finished.extend(told);
            RunFolder { path, _lock: lock }.remove();
        }
    }
    finished
}
