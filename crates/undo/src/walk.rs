//! Listing trees of files without reading any. What an earlier manifest knows of an unchanged file is carried over.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::manifest::{
    Entry, Listing, Manifest, Place, Repository, Stamp, StoredPath, Unsaved, find, is_absent, nanoseconds,
};
use crate::rebuildable::Generated;
use crate::{git, parallel};

const MOST_ENTRIES: usize = 5_000_000;
/// File times lag the clock by up to one of its ticks, or by seconds where they count whole ones.
const TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: i64 = 3_000_000_000;

/// What a snapshot covers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Scope {
    /// Each with all that is beneath it. They need not exist.
    pub(crate) roots: Vec<StoredPath>,
    /// Each without what is beneath it.
    pub(crate) single: Vec<StoredPath>,
    /// A rebuildable folder is searched for other files only if it overlaps one of these.
    pub(crate) searched: Vec<StoredPath>,
    /// Or if git tracks files in it.
    #[serde(default)]
    pub(crate) searches_tracked: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Zone {
    Plain,
    /// Git's object files, which never change.
    Objects,
    Rebuildable(Generated),
}

#[derive(Default)]
struct Visit {
    listing: Listing,
    folders: Vec<(PathBuf, Zone)>,
    /// What the folder itself turned out to be, if not an ordinary one.
    place: Option<Place>,
    is_git: bool,
    is_tree: bool,
}

struct Walk<'a> {
    scope: &'a Scope,
    earlier: &'a Manifest,
    /// sayso's own store, should it lie within a root.
    store: &'a Path,
    /// A file that changed after this may change again unseen.
    trusted_until: i64,
}

/// Whether a folder is a git directory, given whether it has an entry of some name.
pub fn is_git_folder(has: impl Fn(&str) -> bool) -> bool {
    has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

pub(crate) fn walk(scope: &Scope, earlier: &Manifest, store: &Path) -> io::Result<Manifest> {
    let trusted = (SystemTime::now() - TICK).duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let walk = Walk { scope, earlier, store, trusted_until: trusted.as_nanos() as i64 };
    let (mut manifest, mut level) = (Manifest::default(), Vec::new());
    for (path, is_root) in
        scope.roots.iter().map(|root| (root, true)).chain(scope.single.iter().map(|one| (one, false)))
    {
        let entry = match path.symlink_metadata() {
            Err(error) if is_absent(&error) => None,
            file => walk.entry(&file?, earlier.get(path)),
        };
        level.extend(
            entry.filter(|entry| is_root && entry.stamp.is_folder()).map(|_| (path.to_path_buf(), Zone::Plain)),
        );
        manifest.set(path, entry);
    }
    let (mut git_folders, mut trees, mut count) = (Vec::new(), Vec::new(), 0);
    while !level.is_empty() {
        let visits = parallel::map(&level, |(folder, zone)| walk.visit(folder, *zone));
        for ((folder, _), visit) in std::mem::take(&mut level).into_iter().zip(visits) {
            let visit = visit.unwrap_or_else(|error| {
                let place = (!is_absent(&error)).then_some(Place::Unsaved(Unsaved::Unreadable));
                Visit { place, ..Visit::default() }
            });
            if let Some((place, entry)) = visit.place.zip(manifest.get(&folder).copied()) {
                manifest.set(&folder, Some(Entry { place, ..entry }));
            }
            git_folders.extend(visit.is_git.then(|| folder.clone()));
            trees.extend(visit.is_tree.then(|| folder.clone()));
            level.extend(visit.folders);
            count += visit.listing.len();
            if !visit.listing.is_empty() {
                manifest.folders.insert(folder.into(), visit.listing);
            }
        }
        if count > MOST_ENTRIES {
            return Err(io::Error::other(format!("there are over {MOST_ENTRIES} files")));
        }
    }
    manifest.repositories = repositories(&git_folders, &trees);
    Ok(manifest)
}

fn repositories(git_folders: &[PathBuf], trees: &[PathBuf]) -> Vec<Repository> {
    let trees: Vec<_> = trees.iter().map(|tree| (git::git_folder_of(tree), tree)).collect();
    let repository = |git: &PathBuf| Repository {
        git: git.into(),
        common: git::common_folder_of(git).into(),
        tree: trees.iter().find(|(own, _)| own.as_ref() == Some(git)).map(|(_, tree)| tree.into()),
    };
    let mut repositories: Vec<_> = git_folders.iter().map(repository).collect();
    repositories.sort();
    repositories
}

impl Walk<'_> {
    fn visit(&self, folder: &Path, zone: Zone) -> io::Result<Visit> {
        let named = |child: io::Result<DirEntry>| child.map(|child| (child.file_name(), child));
        let mut children = fs::read_dir(folder)?.map(named).collect::<io::Result<Vec<_>>>()?;
        children.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let has = |name: &str| children.binary_search_by(|(child, _)| child.as_os_str().cmp(name.as_ref())).is_ok();
        let mut visit = Visit { is_git: is_git_folder(has), is_tree: has(".git"), ..Visit::default() };
        let zone = match zone {
            _ if visit.is_tree => Zone::Plain,
            Zone::Rebuildable(generated) => generated.within(folder, has).map_or(Zone::Plain, Zone::Rebuildable),
            Zone::Objects => zone,
            Zone::Plain => match Generated::of(folder, has) {
                Some(generated) => {
                    visit.place = Some(Place::Rebuildable);
                    Zone::Rebuildable(if self.is_searched(folder, generated) { generated } else { Generated::All })
                }
                None => zone,
            },
        };
        if zone == Zone::Rebuildable(Generated::All) {
            return Ok(visit);
        }
        let earlier = self.earlier.listing(folder);
        for (name, child) in children {
            let known = find(earlier, &name);
            let entry = match known {
                // Its name says what it holds.
                Some(known) if zone == Zone::Objects && is_loose_object(&name) && known.id.is_some() => Some(*known),
                _ => match if visit.is_git { git_file(&name, &child) } else { child.metadata() } {
                    Err(error) if is_absent(&error) => None,
                    file => self.entry(&file?, known),
                },
            };
            let Some(mut entry) = entry else { continue };
            // Each run renames it, so its time of change would make every manifest a new one.
            entry.changed.take_if(|_| visit.is_git && name == "config");
            if entry.stamp.is_folder() {
                let (path, is_objects) = (folder.join(&name), visit.is_git && name == "objects");
                if path == self.store {
                    continue;
                }
                visit.folders.push((path, if is_objects { Zone::Objects } else { zone }));
            }
            if !matches!(zone, Zone::Rebuildable(generated) if entry.stamp.is_folder() || generated.covers(folder, &name, &entry.stamp))
            {
                visit.listing.push((name, entry));
            }
        }
        Ok(visit)
    }

    fn is_searched(&self, folder: &Path, generated: Generated) -> bool {
        let overlaps = |path: &StoredPath| path.starts_with(folder) || folder.starts_with(path);
        let is_tracked = |tree| git::Index::of(tree, &[folder]).versions().next().is_some();
        let may_be_tracked = self.scope.searches_tracked && matches!(generated, Generated::NodeModules(_));
        self.scope.searched.iter().any(overlaps) || may_be_tracked && git::tree_of(folder).is_some_and(is_tracked)
    }

    /// `None` for a device, socket or pipe, which holds nothing.
    fn entry(&self, file: &fs::Metadata, known: Option<&Entry>) -> Option<Entry> {
        let stamp = Stamp::of(file);
        if !stamp.is_file() && !stamp.is_symlink() {
            return stamp.is_folder().then(|| Entry::new(stamp));
        }
        let changed = nanoseconds(file.ctime(), file.ctime_nsec());
        let margin = if file.ctime_nsec() == 0 { COARSE_TICK } else { 0 };
        let changed = Some(changed).filter(|changed| changed.saturating_add(margin) < self.trusted_until);
        Some(match known {
            // Linking it changed its ctime, and git touches a pack to keep it from being pruned.
            Some(known) if known.place == Place::LinkedObject && known.stamp.inode == stamp.inode => *known,
            Some(known) if known.stamp == stamp && changed.is_some() && known.changed == changed => *known,
            _ => Entry { changed, ..Entry::new(stamp) },
        })
    }
}

fn is_loose_object(name: &OsString) -> bool {
    name.len() >= 38 && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit)
}

/// A file at the top of a git directory, as the owner knows it: without git's locks, and what a run puts there meanwhile.
fn git_file(name: &OsStr, child: &DirEntry) -> io::Result<fs::Metadata> {
    let ending = Path::new(name).extension().unwrap_or_default().as_encoded_bytes();
    let file = if name == "config" || name == "config.worktree" { child.path().metadata() } else { child.metadata() }?;
    let is_placeholder = name == "commondir" && file.len() <= "./\n".len() as u64;
    if is_placeholder || ending == b"lock" || ending.starts_with(b"sayso") {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(file)
}
