//! Saving the contents of what a walk found: whatever git does not have, smallest first, while there is room.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::contents::{self, Contents};
use crate::git::{self, Index, MOST_PATHSPECS};
use crate::manifest::{Entry, Manifest, Place, Repository, Stamp, Tracking, Unsaved, is_absent};
use crate::walk::{Scope, walk};
use crate::{database, parallel};

/// The most that one snapshot copies of the files, and again of git's own.
pub(crate) const MOST_COPIED: u64 = 512 << 20;
/// The least that a file takes on a disk.
const BLOCK: u64 = 4096;
/// A link to one of git's objects shares any damage to it, so they are copied unless they are large or many.
const LARGEST_COPIED_OBJECT: u64 = 1 << 20;
const MOST_COPIED_OBJECTS: usize = 2000;
const ATTEMPTS: usize = 4;

pub(crate) struct Capture<'a> {
    contents: &'a Contents,
    largest_copy: u64,
    pub(crate) manifest: Manifest,
    /// The store's new files, which have yet to be flushed.
    pub(crate) added: Vec<PathBuf>,
    pub(crate) added_bytes: u64,
}

fn cost(entry: &Entry) -> u64 {
    entry.stamp.size.max(BLOCK)
}

fn is_unsaved(entry: &Entry) -> bool {
    matches!(entry.place, Place::Unsaved(_) | Place::Link) && !entry.stamp.is_folder()
}

impl<'a> Capture<'a> {
    /// Hold the store's lock until something refers to the manifest.
    pub(crate) fn of(contents: &'a Contents, scope: &Scope, earlier: &Manifest, largest_copy: u64) -> io::Result<Self> {
        let mut capture =
            Self { contents, largest_copy, manifest: Manifest::default(), added: Vec::new(), added_bytes: 0 };
        let mut is_steady = capture.attempt(scope, earlier)?;
        for _ in 1..ATTEMPTS {
            if !is_steady {
                let so_far = std::mem::take(&mut capture.manifest);
                is_steady = capture.attempt(scope, &so_far)?;
            }
        }
        Ok(capture)
    }

    /// The manifest that a capture would give, with nothing copied.
    pub(crate) fn predict(contents: &'a Contents, scope: &Scope, earlier: &Manifest) -> io::Result<Manifest> {
        let manifest = walk(scope, earlier, &contents.snapshots)?;
        let mut capture = Self { contents, largest_copy: MOST_COPIED, manifest, added: Vec::new(), added_bytes: 0 };
        capture.compare_with_git(scope, earlier);
        capture.link_objects();
        capture.share_out_room()?.into_iter().for_each(|(path, entry)| capture.manifest.set(&path, Some(entry)));
        Ok(capture.manifest)
    }

    /// Says whether every file held still.
    fn attempt(&mut self, scope: &Scope, earlier: &Manifest) -> io::Result<bool> {
        self.manifest = walk(scope, earlier, &self.contents.snapshots)?;
        self.compare_with_git(scope, earlier);
        self.link_objects();
        let copied = self.copy()?;
        self.keep_databases_whole(&copied);
        Ok(self.manifest.all(|entry| entry.place == Place::Unsaved(Unsaved::Busy)).next().is_none())
    }

    /// A file is left to git only while the index of this very manifest has its contents, since git prunes any others.
    fn compare_with_git(&mut self, scope: &Scope, earlier: &Manifest) {
        let manifest = &self.manifest;
        let is_same_layout = manifest.repositories == earlier.repositories;
        let has_same_index = |repository: &Repository| {
            let [now, then] = [manifest, earlier].map(|manifest| manifest.get(&repository.git.join("index")));
            is_same_layout && now == then && now.is_none_or(|index| index.changed.is_some())
        };
        let mut due: BTreeMap<Option<&Path>, (bool, Vec<_>)> = BTreeMap::new();
        for (folder, listing) in &manifest.folders {
            let repository = manifest.repository_of(folder).filter(|_| manifest.repository_storing(folder).is_none());
            let is_current = repository.map_or(is_same_layout, has_same_index);
            let stale = |entry: &Entry| !entry.stamp.is_folder() && (!is_current || entry.id.is_none());
            let mut files = listing.iter().filter(|(_, entry)| stale(entry)).peekable();
            if files.peek().is_none() {
                continue;
            }
            // A few files that were asked for alone have a repository that the manifest lacks.
            let is_apart = repository.is_none() && !folder.iter().any(|part| part == ".git");
            let outer = || {
                git::tree_of(folder).filter(|tree| is_apart && !scope.roots.iter().any(|root| tree.starts_with(root)))
            };
            let tree = repository.and_then(|repository| repository.tree.as_deref()).or_else(outer);
            let (has_objects, due) = due.entry(tree).or_default();
            *has_objects =
                repository.is_some_and(|repository| manifest.get(&repository.common.join("objects")).is_some());
            due.extend(files.map(|(name, entry)| (folder.join(name), *entry)));
        }
        let mut compared = Vec::new();
        for (tree, (has_objects, files)) in due {
            let named = files.iter().map(|(path, _)| path.as_path()).filter(|_| files.len() <= MOST_PATHSPECS);
            let index = tree.map(|tree| Index::of(tree, &named.collect::<Vec<_>>())).unwrap_or_default();
            let skipped = tree.map_or(0, |tree| tree.as_os_str().len() + 1);
            let entries = parallel::map(&files, |(path, entry)| {
                let indexed = path.as_os_str().as_bytes().get(skipped..).and_then(|relative| index.blob(relative));
                compare(path, *entry, indexed, has_objects)
            });
            compared.extend(files.into_iter().zip(entries).filter(|((_, old), new)| old != new));
        }
        compared.into_iter().for_each(|((path, _), entry)| self.manifest.set(&path, Some(entry)));
    }

    fn link_objects(&mut self) {
        let folders =
            self.manifest.repositories.iter().flat_map(|it| [it.git.join("objects"), it.git.join("lfs/objects")]);
        let unsaved_in = |folder: PathBuf| -> Vec<_> {
            let files = self.manifest.under(&folder, |entry| is_unsaved(entry) && entry.stamp.is_file());
            files.map(|(path, entry)| (path, *entry)).collect()
        };
        let mut objects: Vec<_> = folders.flat_map(unsaved_in).collect();
        if objects.len() <= MOST_COPIED_OBJECTS {
            objects.retain(|(_, entry)| entry.stamp.size > LARGEST_COPIED_OBJECT);
        }
        let keys = parallel::map(&objects, |(path, _)| self.contents.link(path).ok());
        for ((path, entry), key) in objects.into_iter().zip(keys).filter(|(_, key)| key.is_some()) {
            self.manifest.set(&path, Some(Entry { id: key, place: Place::LinkedObject, ..entry }));
        }
    }

    /// Gives each file that is not saved yet, with the place that it is to have.
    fn share_out_room(&self) -> io::Result<Vec<(PathBuf, Entry)>> {
        let mut files: Vec<_> = self.manifest.all(is_unsaved).map(|(path, entry)| (path, *entry)).collect();
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let is_gits = |path: &Path| usize::from(self.manifest.repository_storing(path).is_some());
        let (mut budgets, mut room) = ([MOST_COPIED; 2], self.contents.room()?);
        for (folder, listing) in &self.manifest.folders {
            let used: u64 =
                listing.iter().filter(|(_, it)| it.place == Place::Copy).map(|(_, entry)| cost(entry)).sum();
            let budget = &mut budgets[is_gits(folder)];
            *budget = budget.saturating_sub(used);
        }
        files.sort_by_key(|(_, entry)| entry.stamp.size);
        for (path, entry) in &mut files {
            let (budget, cost) = (&mut budgets[is_gits(path)], cost(entry));
            entry.place = if cost > self.largest_copy.min(*budget) {
                Place::Unsaved(Unsaved::TooLarge)
            // A few blocks for git's refs are worth more than the room.
            } else if cost > room && !(cost == BLOCK && is_gits(path) == 1) {
                Place::Unsaved(Unsaved::DiskFull)
            } else {
                (*budget, room) = (*budget - cost, room.saturating_sub(cost));
                Place::Copy
            };
        }
        Ok(files)
    }

    /// Gives the files that it read.
    fn copy(&mut self) -> io::Result<Vec<PathBuf>> {
        let files = self.share_out_room()?;
        let copies = parallel::map(&files, |(path, Entry { stamp, place, .. })| {
            (*place == Place::Copy).then(|| self.contents.add(&mut contents::open(path, stamp)?, stamp.size))
        });
        let mut copied = Vec::new();
        for ((path, mut entry), copy) in files.into_iter().zip(copies) {
            match copy {
                None => {}
                Some(Ok((id, is_new))) => {
                    // It changed between being compared and being copied.
                    if entry.id.is_some_and(|compared| compared != id) {
                        (entry.tracking, entry.changed) = (Tracking::Modified(None), None);
                    }
                    entry.id = Some(id);
                    self.added.extend(is_new.then(|| self.contents.file(id)));
                    self.added_bytes += if is_new { cost(&entry) } else { 0 };
                    copied.push(path.clone());
                }
                Some(Err(error)) if is_absent(&error) && path.symlink_metadata().is_err() => {
                    self.manifest.set(&path, None);
                    continue;
                }
                Some(Err(error)) => entry.place = Place::Unsaved(reason(&error)),
            }
            self.manifest.set(&path, Some(entry));
        }
        Ok(copied)
    }

    /// A database and its log are saved together or not at all, and only if the database held still meanwhile.
    fn keep_databases_whole(&mut self, copied: &[PathBuf]) {
        let unsaved = self.manifest.all(is_unsaved).map(|(path, _)| path);
        for path in unsaved.chain(copied.iter().cloned()).collect::<Vec<_>>() {
            let file = database::of_log(&path).unwrap_or(path);
            let Some(entry) = self.manifest.get(&file).filter(|entry| entry.stamp.is_file()) else { continue };
            let parts = database::parts(&file);
            let unsaved = parts.iter().filter_map(|part| self.manifest.get(part)).find(|entry| is_unsaved(entry));
            let has_changed = || file.metadata().is_ok_and(|now| Stamp::of(&now) != entry.stamp);
            let place =
                unsaved.map(|entry| entry.place).or_else(|| has_changed().then_some(Place::Unsaved(Unsaved::Busy)));
            let Some(place) = place.filter(|_| database::is_at(&file)) else { continue };
            for part in parts {
                let entry = self.manifest.get(&part).map(|entry| Entry { place, id: None, ..*entry });
                self.manifest.set(&part, entry);
            }
        }
    }
}

/// The bytes are hashed, since git's own record of a clean file says nothing of what its filters would make of them.
fn compare(path: &Path, mut entry: Entry, indexed: Option<Option<crate::id::Id>>, has_objects: bool) -> Entry {
    if indexed.is_some() && entry.id.is_none() {
        entry.id = contents::id_of(path, &entry.stamp).ok();
    }
    entry.tracking = match indexed {
        None => Tracking::Untracked,
        Some(blob) if blob.is_some() && blob == entry.id => Tracking::Clean,
        Some(blob) => Tracking::Modified(blob),
    };
    // `git add --intent-to-add` lists an empty blob that it does not store.
    if entry.tracking == Tracking::Clean && has_objects && entry.stamp.size > 0 {
        entry.place = Place::Git;
    } else if entry.place == Place::Git {
        entry.place = Place::Unsaved(Unsaved::TooLarge);
    }
    entry
}

fn reason(error: &io::Error) -> Unsaved {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Unsaved::DiskFull,
        io::ErrorKind::UnexpectedEof => Unsaved::Busy,
        _ => Unsaved::Unreadable,
    }
}
