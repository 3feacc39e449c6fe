//! Carrying out a previewed undo. What it replaces is saved first, and one failure does not stop the rest.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::manifest::{Entry, Manifest, Place};
use crate::plan::{Change, Plan, copy_database};
use crate::record::{Author, LeftAlone, Record, Why};
use crate::repository::{HEAD, Reader, run_git};
use crate::store::{Saved, Store};
use crate::{database, refs, write};

/// On a full disk a larger file stays where the owner can delete it. A link in the store would keep the disk full.
const LARGEST_LINKED_WHEN_FULL: u64 = 1 << 20;

#[derive(Debug, Default)]
pub struct Applied {
    pub files: usize,
    pub refs: usize,
    pub staged: usize,
    /// The refs that keep the commits which it took off their branches.
    pub kept: Vec<String>,
    /// What the plan had, but could not be changed after all.
    pub failed: Vec<LeftAlone>,
    /// How things stood before, to undo the undo.
    pub saved: Option<Saved>,
}

struct Restore<'a> {
    store: &'a Store,
    reader: Reader<'a>,
    applied: Applied,
    /// For each saved file, by its inode and time, where it has been put back.
    restored: HashMap<(u64, i64), &'a Path>,
}

impl Store {
    pub fn apply(&self, plan: &Plan) -> io::Result<Applied> {
        let loaded = &plan.loaded;
        let mut header = loaded.header.clone();
        header.scope.searched.clone_from(&header.scope.roots);
        let paths = plan.changes.iter().flat_map(|change| match change.is_database {
            true => database::parts(&change.path).to_vec(),
            false => vec![change.path.clone()],
        });
        let paths: HashSet<PathBuf> = paths.collect();
        // Files are replaced and never written to, so a link saves one of any size.
        let has_room = self.contents.room()? > 0;
        let is_small = |path: &Path| path.symlink_metadata().is_ok_and(|file| file.len() <= LARGEST_LINKED_WHEN_FULL);
        let taken = self.take(&header, "", |path| paths.contains(path) && (has_room || is_small(path)))?;
        let reader = self.reader(&loaded.saved, &loaded.record.before);
        let mut restore = Restore { store: self, reader, applied: Applied::default(), restored: HashMap::new() };
        let changes: Vec<_> = plan.changes.iter().filter(|change| restore.is_safe(change, &taken.manifest)).collect();
        let saved = self.flush(taken)?;

        let detached = keep_detached(plan);
        restore.files(plan, &changes);
        let Restore { mut reader, mut applied, .. } = restore;
        for history in &plan.histories {
            let git = &history.repository.git;
            applied
                .failed
                .extend(history.recover_objects(loaded, &mut reader).err().map(|error| LeftAlone::new(git, error)));
            let (refs, kept) = history.apply_refs(&mut applied.failed);
            applied.refs += refs;
            applied.kept.extend(kept);
            let is_its = |path: &Path| {
                history
                    .repository
                    .tree
                    .as_ref()
                    .and_then(|tree| path.strip_prefix(tree).ok())
                    .is_some_and(|name| history.index.contains_key(name))
            };
            match history.apply_index(&mut reader) {
                Ok(()) => applied.staged += plan.staged.iter().filter(|staged| is_its(staged.path())).count(),
                Err(error) => applied.failed.push(LeftAlone::new(git.join("index"), error)),
            }
        }
        applied.kept.extend(detached.iter().filter_map(|(folder, commit)| refs::keep_only_if_needed(folder, commit)));
        applied.kept.sort();
        applied.kept.dedup();

        let settled = self.settle_with(&saved, &header, |before, after| {
            Record::between(before, after, [], |path, _, _| {
                let is_gits = plan.histories.iter().any(|history| path.starts_with(&history.repository.common));
                if is_gits || paths.contains(path) { Author::Agent } else { Author::Other }
            })
        });
        // Unsettled, it still holds all that was replaced.
        if settled.is_ok_and(|record| record.changes().next().is_none()) {
            self.discard(&saved);
        } else {
            applied.saved = Some(saved);
        }
        Ok(applied)
    }
}

/// Keeps the commit of each linked worktree that is about to go, and gives it with its repository.
fn keep_detached(plan: &Plan) -> Vec<(PathBuf, String)> {
    let goes = |path: PathBuf| plan.changes.iter().any(|change| change.path == path && change.wanted.is_none());
    let linked =
        plan.loaded.record.after.repositories.iter().filter(|it| it.git != it.common && goes(it.git.join(HEAD)));
    let commits = linked
        .filter_map(|it| Some((it.common.to_path_buf(), run_git(&it.git, &["rev-parse", "--verify", HEAD]).ok()?)));
    commits.filter(|(common, commit)| refs::keep(common, commit).is_ok()).collect()
}

impl<'a> Restore<'a> {
    /// Whether what it would replace is as the preview found it, and has been saved.
    fn is_safe(&mut self, change: &Change, present: &Manifest) -> bool {
        let now = present.get(&change.path);
        let stamp = |entry: Option<&Entry>| entry.map(|entry| entry.stamp);
        let is_unlisted =
            || now.is_none() && stamp(Entry::at(&change.path).ok().flatten().as_ref()) == stamp(change.found.as_ref());
        let has_changed =
            stamp(now) != stamp(change.found.as_ref()) && now.is_none_or(|now| now.place != Place::LinkedObject);
        let why = match now.map(|now| (now.unsaved(), now.place)) {
            Some((Some(reason), _)) => format!("what is there now is {reason}"),
            Some((_, Place::Link)) if change.is_database => "what is there now is too large to save".into(),
            _ if has_changed && !change.is_database && now.or(change.found.as_ref()).is_some() && !is_unlisted() => {
                "it changed after the preview".into()
            }
            _ => return true,
        };
        self.applied.failed.push(LeftAlone::new(&change.path, Why::Failed(why)));
        false
    }

    /// What the action made is removed last, and not if it is all that is left of something that did not come back.
    fn files(&mut self, plan: &Plan, changes: &[&'a Change]) {
        let (removals, restorations): (Vec<&Change>, Vec<_>) =
            changes.iter().partition(|change| change.wanted.is_none());
        let files: HashSet<_> =
            restorations.iter().filter(|change| !change.is_folder()).map(|change| &*change.path).collect();
        let (in_the_way, removals): (Vec<_>, Vec<_>) =
            removals.into_iter().partition(|change| change.path.ancestors().any(|above| files.contains(above)));
        let record = &plan.loaded.record;
        self.remove(&in_the_way, record, &plan.left_alone);
        for change in &restorations {
            let outcome = self.put(change);
            self.note(change, outcome);
        }
        self.remove(&removals, record, &plan.left_alone);
        for change in restorations.iter().rev().filter(|change| change.is_folder() && !change.path.is_symlink()) {
            let _ = change.wanted.map(|wanted| write::set_mode(&change.path, wanted.stamp.permissions()));
        }
    }

    fn remove(&mut self, changes: &[&Change], record: &Record, left_alone: &[LeftAlone]) {
        let stuck = left_alone
            .iter()
            .filter(|left| !matches!(left.why, Why::DeletedSince | Why::Rebuildable))
            .chain(&self.applied.failed);
        let stuck: Vec<_> =
            stuck.filter_map(|left| record.before.get(&left.name)).filter(|entry| entry.stamp.size > 0).collect();
        let ids: HashSet<_> = stuck.iter().filter_map(|entry| entry.id).collect();
        let files: HashSet<_> = stuck.iter().map(|entry| (entry.stamp.inode, entry.stamp.size)).collect();
        // One that was not saved may have been moved and then changed.
        let unsaved: HashSet<_> =
            stuck.iter().filter(|entry| entry.id.is_none()).map(|entry| entry.stamp.inode).collect();
        for change in changes.iter().rev() {
            let is_last = |Entry { id, stamp, .. }: &Entry| {
                id.is_some_and(|id| ids.contains(&id))
                    || files.contains(&(stamp.inode, stamp.size))
                    || stamp.is_file() && unsaved.contains(&stamp.inode)
            };
            if change.found.as_ref().is_some_and(is_last) {
                self.applied.failed.push(LeftAlone::new(&change.path, Why::OnlyCopy));
                continue;
            }
            let remove = |_: &Path| {
                if change.is_folder() { fs::remove_dir(&change.path) } else { fs::remove_file(&change.path) }
            };
            match write::in_folder_of(&change.path, remove) {
                // It holds later work, or what a tool makes again.
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {}
                outcome => self.note(change, outcome),
            }
        }
    }

    fn put(&mut self, change: &'a Change) -> io::Result<()> {
        let (path, Some(wanted)) = (&change.path, &change.wanted) else { return Ok(()) };
        if change.is_database {
            let (_folder, copy) = copy_database(&mut self.reader, self.store, path)?;
            return database::overwrite(path, &copy);
        }
        if change.found.is_some()
            && change.git_folder.as_deref() == path.parent()
            && path.with_extension("").ends_with("config")
        {
            return write::put_config(&mut self.reader, path, wanted);
        }
        let file = (wanted.stamp.inode, wanted.stamp.modified);
        if self.restored.get(&file).is_some_and(|first| write::link(first, path).is_ok()) {
            return Ok(());
        }
        write::put(&mut self.reader, path, wanted)?;
        if wanted.stamp.is_file() && wanted.stamp.inode != 0 {
            self.restored.insert(file, path);
        }
        Ok(())
    }

    fn note(&mut self, change: &Change, outcome: io::Result<()>) {
        match outcome {
            Ok(()) => self.applied.files += usize::from(!change.is_folder()),
            Err(error) => self.applied.failed.push(LeftAlone::new(&change.path, error)),
        }
    }
}
