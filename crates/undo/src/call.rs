//! After a tool call: whose each change was, and a notice of any loss that was not foreseen.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use effects::Harm;
use gate::{Gate, text};
use ledger::Origin;
use serde::{Deserialize, Serialize};

use crate::capture::Capture;
use crate::id::Id;
use crate::manifest::{Entry, Manifest, Place, Tracking, alike};
use crate::record::{Attribution, Author, Record};
use crate::store::{Header, Saved, Store};
use crate::{database, prune, reserve};

/// The file, in a snapshot that no notice names yet, that says whom to tell of a loss.
pub(crate) const PENDING_NOTICE: &str = "pending-notice";
pub(crate) const CALL_SUFFIX: &str = "-call";
/// A call that has destroyed nothing by then, and has not been reported as ended, never ran.
const LONGEST_CALL: Duration = Duration::from_hours(1);
/// In a call that takes longer, an edit to a file that it does not name could well be the owner's.
const BRIEF: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PendingNotice {
    pub(crate) job: String,
    pub(crate) origin: Origin,
    pub(crate) title: String,
}

impl Header {
    /// Whether the action's text speaks of a path. A database's log goes with it.
    fn names(&self, path: &Path, is_tracked: bool, trusts_unnamed: bool) -> bool {
        let path = database::of_log(path).into_iter().chain([path.to_owned()]);
        path.into_iter().any(|path| {
            self.risks.iter().any(|(named, harm)| match harm {
                Harm::Discard => is_tracked && path.starts_with(named),
                Harm::History | Harm::Checkout | Harm::Unstage => false,
                Harm::Unnamed => trusts_unnamed && path.starts_with(named),
                _ => path.starts_with(named),
            })
        })
    }

    /// The call has ended. What changed beyond what it names may be the work of the owner or of another call.
    fn reported(&self, before: &Manifest, after: &Manifest, took: Duration) -> Record {
        // It may go on in the background, so what it was to destroy stays saved.
        let destroyed = self.risks.iter().filter(|(_, harm)| matches!(harm, Harm::Delete | Harm::Overwrite));
        let also = destroyed.filter(|(path, _)| before.repositories.iter().all(|it| it.tree.as_ref() != Some(path)));
        let also =
            also.flat_map(|(path, _)| before.under(path, |entry| entry.place == Place::Copy)).map(|(path, _)| path);
        let has_new_index = |path: &Path| {
            let index = before.repository_of(path).map(|repository| repository.git.join("index"));
            index.is_some_and(|index| !alike(before.get(&index), after.get(&index)))
        };
        // A write in place shows under each of the file's names.
        let written =
            self.risks.iter().filter(|(_, harm)| matches!(harm, Harm::Overwrite | Harm::Replace | Harm::Edit));
        let written: HashSet<_> = written.filter_map(|(path, _)| Some(after.get(path)?.stamp)).collect();
        Record::between(before, after, also, |path, old, new| {
            let mut versions = old.into_iter().chain(new);
            let is_tracked = versions.clone().any(|entry| entry.tracking != Tracking::Untracked);
            // The files that git checked out go with its index, and folders go with their files.
            let is_from_git = is_tracked && new.is_none_or(|new| new.tracking == Tracking::Clean)
                || old.is_some_and(|old| is_displaced(path, old, after));
            let is_checked_out = is_from_git && has_new_index(path);
            let is_gits =
                path.ends_with(".git") || [before, after].iter().any(|side| side.repository_storing(path).is_some());
            let is_named = self.names(path, is_tracked, new.is_none() || took < BRIEF)
                || new.is_some_and(|new| written.contains(&new.stamp));
            let is_its_own = is_named || is_gits || is_checked_out || versions.all(|entry| entry.stamp.is_folder());
            if is_its_own { Author::Agent } else { Author::Either }
        })
    }

    /// Nobody said when it ended, so only what is gone, or what git itself put there, can be told from later work.
    /// `run` is the run that it was made in, if that has ended.
    pub(crate) fn unreported(&self, before: &Manifest, now: &Manifest, run: Option<&dyn Attribution>) -> Record {
        let mut record = Record::between(before, now, [], |path, old, new| {
            let is_tracked = old.into_iter().chain(new).any(|entry| entry.tracking != Tracking::Untracked);
            let is_gits = before.repository_storing(path).is_some();
            let [from, to] = [old, new].map(|entry| entry.map(|entry| entry.stamp));
            match (old, new) {
                _ if run.is_some_and(|run| run.author(path, from, to) == Author::Other) => Author::Other,
                _ if !is_gits && !self.names(path, is_tracked, true) => Author::Other,
                (Some(_), None) => Author::Agent,
                (Some(Entry { tracking: Tracking::Modified(id @ Some(_)), .. }), Some(new)) if new.id == *id => {
                    Author::Agent
                }
                (None, _) if !is_gits && !is_tracked && self.risks.iter().all(|(named, _)| **named != *path) => {
                    Author::Other
                }
                _ => Author::Either,
            }
        });
        record.is_open = true;
        record
    }
}

impl Store {
    /// Notes how a call left things. If that shows a loss which no notice names yet, it tells the owner.
    pub fn settle(&self, gate: &Gate, saved: &Saved) -> io::Result<()> {
        let took = prune::age(&self.file(saved, "about")).unwrap_or_default();
        self.settle_call(gate, saved, |header, before, after| header.reported(before, after, took))
    }

    /// The same as a run ends, for a call in it whose end was never reported. Nothing later is then taken for its work.
    pub fn settle_unreported(&self, gate: &Gate, saved: &Saved, run: &dyn Attribution) -> io::Result<()> {
        if !self.file(saved, "before").exists() {
            return Ok(());
        }
        self.settle_call(gate, saved, |header, before, after| header.unreported(before, after, Some(run)))
    }

    fn settle_call(
        &self,
        gate: &Gate,
        saved: &Saved,
        compare: impl FnOnce(&Header, &Manifest, &Manifest) -> Record,
    ) -> io::Result<()> {
        reserve::free_reserve_if_full(gate.home());
        let header = self.header(saved)?;
        let record = self.settle_with(saved, &header, |before, after| compare(&header, before, after))?;
        if let Some(pending) = self.pending_notice(saved)
            && !self.report_losses(gate, saved, &pending, &record)?
        {
            self.discard(saved);
        }
        Ok(())
    }

    /// Prunes what is old, and tells of losses in calls whose end the host never reported.
    pub fn tidy(&self, gate: &Gate) {
        reserve::maintain(gate.home());
        let names = prune::list(&self.contents.snapshots).filter_map(|entry| entry.file_name().into_string().ok());
        for saved in names.filter(|name| name.ends_with(CALL_SUFFIX)).map(|snapshot| Saved { snapshot, path: None }) {
            // A run settles its own.
            let Some(pending) = self.pending_notice(&saved).filter(|it| it.origin.run.is_none()) else { continue };
            let reported =
                self.open_record(&saved).and_then(|record| self.report_losses(gate, &saved, &pending, &record));
            if reported.is_ok_and(|reported| !reported)
                && prune::age(&self.file(&saved, "")).is_some_and(|age| age > LONGEST_CALL)
            {
                self.discard(&saved);
            }
        }
        prune::prune_if_due(&self.contents);
    }

    /// Compares a snapshot that has not been settled with the present.
    pub(crate) fn open_record(&self, saved: &Saved) -> io::Result<Record> {
        let (_lock, header, before) = (self.contents.lock()?, self.header(saved)?, self.before(saved)?);
        let now = Capture::of(&self.contents, &header.scope, &before, header.largest_copy)?;
        Ok(header.unreported(&before, &now.manifest, None))
    }

    fn pending_notice(&self, saved: &Saved) -> Option<PendingNotice> {
        serde_json::from_slice(&fs::read(self.file(saved, PENDING_NOTICE)).ok()?).ok()
    }

    fn report_losses(&self, gate: &Gate, saved: &Saved, pending: &PendingNotice, record: &Record) -> io::Result<bool> {
        let (Record { before, after, .. }, header) = (record, self.header(saved)?);
        let checks_out = header.risks.iter().any(|(_, harm)| *harm == Harm::Checkout);
        let still_there: HashSet<_> = after.all(|entry| entry.id.is_some()).map(|(_, entry)| entry.id).collect();
        let reader = self.reader(saved, before);
        let (mut rescued, mut lost) = (Vec::new(), Vec::new());
        for (path, author) in record.changes() {
            let Some(old) = before.get(path).filter(|old| old.is_only_copy()) else { continue };
            // git's own files come and go, unless the whole repository went.
            let is_routine = before
                .repository_storing(path)
                .is_some_and(|it| after.repositories.iter().any(|now| now.git == it.git));
            let is_within_reach = header.names(path, old.tracking != Tracking::Untracked, true);
            let is_anothers = author == Author::Either && !record.is_open && !is_within_reach;
            let is_kept = after
                .get(path)
                .is_some_and(|new| is_anothers || old.has_contents_of(new) || was_added_to(path, old, new));
            // Around a checkout, work is stashed or committed. Only what git wrote over is lost.
            let is_put_away = checks_out && !is_displaced(path, old, after) && !is_within_reach;
            if !is_routine && !is_kept && !is_put_away && !still_there.contains(&old.id) {
                let is_saved = old.place == Place::Git || reader.file(old).is_some();
                if is_saved { rescued.push(path.to_owned()) } else { lost.push(path.to_owned()) }
            }
        }
        let is_gone = |path: &&Path| {
            after.get(path).is_none() && before.get(path).is_some_and(|old| old.place == Place::Rebuildable)
        };
        let gone = record.changes().map(|(path, _)| path).filter(is_gone).map(Path::to_owned).collect();
        let parts = [("saved", &rescued), ("could not save", &lost)].into_iter().filter(|(_, paths)| !paths.is_empty());
        let parts = parts.map(|(verb, paths)| format!("{verb} {}", names(paths, &header)));
        let summary = parts.chain(left_out(gone, &header)).collect::<Vec<_>>().join("; ");
        if summary.is_empty() {
            return Ok(false);
        }
        gate.tell(&pending.job, &pending.origin, &pending.title, &[saved.deed(summary)]).map_err(io::Error::other)?;
        fs::remove_file(self.file(saved, PENDING_NOTICE))?;
        Ok(true)
    }
}

/// Whether an untracked file has given way to a tracked one: at its path, at a folder's above it, or beneath it.
fn is_displaced(path: &Path, old: &Entry, after: &Manifest) -> bool {
    let is_tracked = |entry: &Entry| entry.tracking != Tracking::Untracked;
    !is_tracked(old)
        && (path.ancestors().any(|above| after.get(above).is_some_and(is_tracked))
            || after.under(path, is_tracked).next().is_some())
}

/// A file that was too large to name counts if it is the same file, and has grown.
fn was_added_to(path: &Path, old: &Entry, new: &Entry) -> bool {
    let start = || Id::of_copy(&mut crate::contents::open(path, &new.stamp)?, old.stamp.size, &mut io::sink());
    new.stamp.size > old.stamp.size
        && old.id.map_or(new.stamp.inode == old.stamp.inode, |id| start().is_ok_and(|start| start == id))
}

/// Python writes its bytecode again unasked, so that is not worth a word.
pub(crate) fn left_out(mut folders: Vec<PathBuf>, header: &Header) -> Option<String> {
    folders.retain(|folder| !folder.ends_with("__pycache__"));
    (!folders.is_empty()).then(|| format!("left out what a tool makes again in {}", names(&folders, header)))
}

/// The first few, each from the folder that was saved. A repository's own files count as one.
pub(crate) fn names(paths: &[PathBuf], header: &Header) -> String {
    let short = |path: &PathBuf| {
        let path = path.ancestors().filter(|above| above.ends_with(".git")).last().unwrap_or(path);
        let root = header.scope.roots.iter().find(|root| path.starts_with(root));
        let base = root.and_then(|root| if **root == *path { path.parent() } else { Some(&**root) });
        base.and_then(|base| path.strip_prefix(base).ok()).unwrap_or(path).display().to_string()
    };
    let mut names: Vec<_> = paths.iter().map(short).collect();
    names.sort();
    names.dedup();
    text::list(names, 3)
}
