//! How some trees of files stood at one moment. These types are stored, so a change to one needs a new format number.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::ops::{Bound, Deref};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fmt, fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::id::Id;

const HEADING: &[u8] = b"sayso snapshot 2\n";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The folder above a root lists that root alone.
    pub(crate) folders: BTreeMap<StoredPath, Listing>,
    pub(crate) repositories: Vec<Repository>,
}

/// In order of name.
pub(crate) type Listing = Vec<(OsString, Entry)>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Repository {
    pub(crate) git: StoredPath,
    /// Where its objects and refs are. It differs from `git` in a linked worktree.
    pub(crate) common: StoredPath,
    /// `None` if it is bare, or its work tree is not in the manifest.
    pub(crate) tree: Option<StoredPath>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) stamp: Stamp,
    /// Its ctime. It is `None` if the file could have changed again within the same tick of the clock.
    pub(crate) changed: Option<i64>,
    pub(crate) id: Option<Id>,
    pub(crate) place: Place,
    pub(crate) tracking: Tracking,
}

/// Tells one state of a file from another without reading it. Renaming the file does not change it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    /// With the bits that say what kind of file it is.
    pub mode: u32,
    /// A folder's is 0, and so is its time.
    pub size: u64,
    /// In nanoseconds.
    pub modified: i64,
}

/// Where a file's contents are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Place {
    Folder,
    /// A folder whose tool can make its own files again. Only the others are listed.
    Rebuildable,
    /// In the store, under its id.
    Copy,
    /// Among the objects of its repository.
    Git,
    /// One of git's object files, which never change, linked into the store. Its id is only a key.
    LinkedObject,
    /// Linked into the snapshot's own folder, which saves it from being deleted but not from being overwritten.
    Link,
    Unsaved(Unsaved),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Unsaved {
    TooLarge,
    DiskFull,
    Unreadable,
    /// It kept changing while it was read.
    Busy,
}

/// How a file compares with the index of its repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Tracking {
    Untracked,
    Clean,
    /// With the index's version.
    Modified(Option<Id>),
}

const KIND_BITS: u32 = 0o170_000;
pub(crate) const FOLDER: u32 = 0o040_000;
pub(crate) const FILE: u32 = 0o100_000;
pub(crate) const SYMLINK: u32 = 0o120_000;

impl Stamp {
    pub fn of(file: &fs::Metadata) -> Self {
        let (size, modified) =
            if file.is_dir() { (0, 0) } else { (file.len(), nanoseconds(file.mtime(), file.mtime_nsec())) };
        Self { inode: file.ino(), mode: file.mode(), size, modified }
    }

    pub fn is_folder(&self) -> bool {
        self.mode & KIND_BITS == FOLDER
    }

    pub(crate) fn is_symlink(&self) -> bool {
        self.mode & KIND_BITS == SYMLINK
    }

    pub fn is_file(&self) -> bool {
        self.mode & KIND_BITS == FILE
    }

    pub fn time(&self) -> SystemTime {
        let since = Duration::from_nanos(self.modified.unsigned_abs());
        if self.modified < 0 { SystemTime::UNIX_EPOCH - since } else { SystemTime::UNIX_EPOCH + since }
    }

    pub(crate) fn permissions(&self) -> u32 {
        self.mode & !KIND_BITS
    }
}

pub(crate) fn nanoseconds(seconds: i64, rest: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(rest)
}

impl Entry {
    /// Not saved yet.
    pub(crate) fn new(stamp: Stamp) -> Self {
        let place = if stamp.is_folder() { Place::Folder } else { Place::Unsaved(Unsaved::TooLarge) };
        Self { stamp, changed: None, id: None, place, tracking: Tracking::Untracked }
    }

    /// What is at `path` now, if anything.
    pub(crate) fn at(path: &Path) -> io::Result<Option<Self>> {
        match path.symlink_metadata() {
            Err(error) if is_absent(&error) => Ok(None),
            file => Ok(Some(Self::new(Stamp::of(&file?)))),
        }
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.stamp.mode == other.stamp.mode && self.has_contents_of(other)
    }

    pub(crate) fn has_contents_of(&self, other: &Self) -> bool {
        let is_key = |entry: &Self| entry.place == Place::LinkedObject;
        let has_ids = self.id.and(other.id).is_some() && is_key(self) == is_key(other);
        match (self.stamp.is_folder(), other.stamp.is_folder()) {
            (false, false) if has_ids => self.id == other.id,
            (false, false) => Stamp { mode: other.stamp.mode, ..self.stamp } == other.stamp,
            (one, other) => one == other,
        }
    }

    pub(crate) fn unsaved(&self) -> Option<Unsaved> {
        if let Place::Unsaved(reason) = self.place { Some(reason) } else { None }
    }

    /// Whether it has contents that git could not bring back.
    pub(crate) fn is_only_copy(&self) -> bool {
        !self.stamp.is_folder() && self.tracking != Tracking::Clean
    }
}

pub(crate) fn alike(one: Option<&Entry>, other: Option<&Entry>) -> bool {
    one.zip(other).map_or(one.is_none() && other.is_none(), |(one, other)| one.is_like(other))
}

pub(crate) fn find<'a>(listing: &'a [(OsString, Entry)], name: &OsStr) -> Option<&'a Entry> {
    listing.binary_search_by(|(listed, _)| listed.as_os_str().cmp(name)).ok().map(|at| &listing[at].1)
}

impl Manifest {
    pub(crate) fn listing(&self, folder: &Path) -> &[(OsString, Entry)] {
        self.folders.get(folder).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn get(&self, path: &Path) -> Option<&Entry> {
        find(self.listing(path.parent()?), path.file_name()?)
    }

    /// Adds, replaces or removes an entry.
    pub(crate) fn set(&mut self, path: &Path, entry: Option<Entry>) {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return };
        let listing = self.folders.entry(folder.into()).or_default();
        match (listing.binary_search_by(|(listed, _)| listed.as_os_str().cmp(name)), entry) {
            (Ok(at), Some(entry)) => listing[at].1 = entry,
            (Ok(at), None) => drop(listing.remove(at)),
            (Err(at), Some(entry)) => listing.insert(at, (name.to_owned(), entry)),
            (Err(_), None) => {}
        }
    }

    /// The entries at or beneath `root` that are `wanted`.
    pub(crate) fn under<'a>(
        &'a self,
        root: &'a Path,
        wanted: impl Fn(&Entry) -> bool + Copy + 'a,
    ) -> impl Iterator<Item = (PathBuf, &'a Entry)> {
        let folders = self.folders.range::<Path, _>((Bound::Included(root), Bound::Unbounded));
        let beneath =
            folders.take_while(move |(folder, _)| folder.starts_with(root)).flat_map(move |(folder, names)| {
                names.iter().filter(move |(_, entry)| wanted(entry)).map(|(name, entry)| (folder.join(name), entry))
            });
        self.get(root).filter(|entry| wanted(entry)).map(|entry| (root.to_owned(), entry)).into_iter().chain(beneath)
    }

    pub(crate) fn all<'a>(
        &'a self,
        wanted: impl Fn(&Entry) -> bool + Copy + 'a,
    ) -> impl Iterator<Item = (PathBuf, &'a Entry)> {
        self.under(Path::new("/"), wanted)
    }

    /// The paths that are not alike in the two.
    pub(crate) fn differences(&self, other: &Self) -> BTreeSet<PathBuf> {
        let mut paths = BTreeSet::new();
        for folder in self.folders.keys().chain(other.folders.keys().filter(|key| !self.folders.contains_key(*key))) {
            let (mine, theirs) = (self.listing(folder), other.listing(folder));
            if mine != theirs {
                let names = mine.iter().chain(theirs).map(|(name, _)| name);
                let differing = names.filter(|name| !alike(find(mine, name), find(theirs, name)));
                paths.extend(differing.map(|name| folder.join(name)));
            }
        }
        paths
    }

    /// A manifest of these paths alone.
    pub(crate) fn part<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let mut part = Self { repositories: self.repositories.clone(), ..Self::default() };
        for path in paths {
            self.get(path).into_iter().for_each(|entry| part.set(path, Some(*entry)));
        }
        part
    }

    /// The innermost repository whose work tree holds `path`.
    pub(crate) fn repository_of(&self, path: &Path) -> Option<&Repository> {
        let holds = |repository: &&Repository| repository.tree.as_ref().is_some_and(|tree| path.starts_with(tree));
        self.repositories.iter().filter(holds).max_by_key(|repository| &repository.tree)
    }

    /// The innermost repository whose git directory holds `path`.
    pub(crate) fn repository_storing(&self, path: &Path) -> Option<&Repository> {
        self.repositories.iter().filter(|it| path.starts_with(&it.git)).max_by_key(|repository| &repository.git)
    }
}

pub(crate) fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_extend(value, HEADING.to_vec()).map_err(io::Error::other)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    let body = bytes.strip_prefix(HEADING).and_then(|body| postcard::from_bytes(body).ok());
    body.ok_or_else(|| io::Error::other("its snapshot is damaged, or was made by a later release"))
}

/// `None` if there is no such file.
pub(crate) fn read<T: DeserializeOwned>(file: &Path) -> io::Result<Option<T>> {
    match fs::read(file) {
        Err(error) if is_absent(&error) => Ok(None),
        bytes => decode(&bytes?).map(Some),
    }
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

impl fmt::Display for Unsaved {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::TooLarge => "too large to save",
            Self::DiskFull => "not saved, because the disk is nearly full",
            Self::Unreadable => "not readable",
            Self::Busy => "changing too fast to save",
        })
    }
}

/// A path that can be stored even if it is not UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "OsString", into = "OsString")]
pub(crate) struct StoredPath(PathBuf);

impl<T: AsRef<OsStr>> From<T> for StoredPath {
    fn from(path: T) -> Self {
        Self(path.as_ref().into())
    }
}

impl From<StoredPath> for OsString {
    fn from(path: StoredPath) -> Self {
        path.0.into()
    }
}

impl Deref for StoredPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Borrow<Path> for StoredPath {
    fn borrow(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for StoredPath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}
