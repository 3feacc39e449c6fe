//! Keeping the store within its age and its size.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, DirEntry, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::contents::{Contents, PARTIAL};
use crate::manifest::{self, Manifest, Place};
use crate::record::Record;

pub(crate) const RUN_SUFFIX: &str = "-run";
pub(crate) const LATEST: &str = "latest-";

const DAY: Duration = Duration::from_hours(24);
const DAYS_KEPT: u32 = 14;
pub const KEPT_FOR: Duration = DAY.saturating_mul(DAYS_KEPT);
const MOST_BYTES: u64 = 2 << 30;
/// A snapshot whose action may still be going on is not pushed out for this long. Nor is a deleted file that is kept
/// by a link, which took no new room.
const DAYS_SPARED: u32 = 2;
/// Holds the store's size when it was last weighed, with what has been added since.
const USAGE: &str = "usage";
/// Its time is that of the last pruning.
const PRUNED: &str = "pruned";

/// A snapshot, or a workspace's latest manifest.
struct Snapshot {
    path: PathBuf,
    age: Duration,
    own_bytes: u64,
    /// The names of the store's files that it refers to.
    contents: HashSet<OsString>,
    is_spared: bool,
}

pub(crate) fn pruned() -> io::Error {
    io::Error::other(format!(
        "its snapshot has been pruned; they are kept for {DAYS_KEPT} days, within {} GB",
        MOST_BYTES >> 30
    ))
}

pub(crate) fn list(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

pub(crate) fn age(path: &Path) -> Option<Duration> {
    Some(path.symlink_metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

fn starts(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

fn snapshots(contents: &Contents) -> impl Iterator<Item = PathBuf> {
    let snapshots = list(&contents.snapshots).map(|entry| entry.path()).filter(|path| !starts(path, "."));
    snapshots
        .chain(list(&contents.shared("")).map(|entry| entry.path()).filter(|path| !path.ends_with("contents")))
        .filter(|path| !path.ends_with(USAGE) && !path.ends_with(PRUNED))
}

fn is_expired(path: &Path) -> bool {
    starts(path, PARTIAL) || age(path).is_some_and(|age| age > KEPT_FOR)
}

/// Weighing the store reads every snapshot, so that waits until it may be over its size.
pub(crate) fn note_growth(contents: &Contents, bytes: u64) {
    if bytes > 0 {
        let known = fs::read_to_string(contents.shared(USAGE)).ok().and_then(|text| text.trim().parse::<u64>().ok());
        let usage = known.map(|known| known.saturating_add(bytes));
        let is_noted = usage.is_some_and(|usage| note_usage(contents, usage).is_ok() && usage <= MOST_BYTES);
        if !is_noted || age(&contents.shared(PRUNED)).is_none_or(|age| age > DAY) {
            prune(contents);
        }
    }
}

/// In place, because some file systems flush a file that is emptied and written again.
fn note_usage(contents: &Contents, bytes: u64) -> io::Result<()> {
    let mut file = File::options().write(true).create(true).truncate(false).open(contents.shared(USAGE))?;
    io::Write::write_all(&mut file, format!("{bytes:20}\n").as_bytes())
}

pub(crate) fn prune_if_due(contents: &Contents) {
    let is_overdue = age(&contents.shared(PRUNED)).is_some_and(|age| age > DAY);
    if is_overdue || snapshots(contents).any(|path| is_expired(&path)) {
        // The store of 0.1.0 has no folder to lock.
        drop(contents.lock());
        prune(contents);
    }
}

/// It gives way to any snapshot that is being taken or read, and what it cannot do now is tried again later.
fn prune(contents: &Contents) {
    let Some(_lock) = File::open(contents.folder()).ok().filter(|lock| lock.try_lock().is_ok()) else { return };
    let (expired, kept): (Vec<_>, Vec<_>) = snapshots(contents).partition(|path| is_expired(path));
    expired.iter().for_each(|path| remove(path));
    // Without knowing what each one needs, nothing of theirs can go.
    let Ok(mut snapshots) = kept.into_iter().map(Snapshot::read).collect::<io::Result<Vec<_>>>() else { return };
    let sizes: HashMap<_, _> = list(&contents.folder()).map(|file| (file.file_name(), weight(&file))).collect();
    let mut users: HashMap<OsString, u64> = HashMap::new();
    snapshots
        .iter()
        .flat_map(|snapshot| &snapshot.contents)
        .for_each(|name| *users.entry(name.clone()).or_default() += 1);
    let size = |name: &OsString| sizes.get(name).copied().unwrap_or(0);
    let mut total =
        users.keys().map(size).sum::<u64>() + snapshots.iter().map(|snapshot| snapshot.own_bytes).sum::<u64>();

    // The larger and older go first, so a large one never pushes out a small recent one.
    snapshots.retain(|snapshot| !snapshot.is_spared);
    snapshots.sort_by_cached_key(|snapshot| {
        let share = snapshot.contents.iter().map(|name| size(name) / users.get(name).unwrap_or(&1)).sum::<u64>();
        u128::from(snapshot.own_bytes + share) * (snapshot.age + DAY).as_millis()
    });
    while let Some(snapshot) = snapshots.pop_if(|_| total > MOST_BYTES) {
        remove(&snapshot.path);
        total -= snapshot.own_bytes;
        for name in snapshot.contents {
            let left = users.entry(name.clone()).or_insert(1);
            *left -= 1;
            total -= if *left == 0 { size(&name) } else { 0 };
        }
    }
    for name in sizes.keys().filter(|name| users.get(*name).is_none_or(|&count| count == 0)) {
        let _ = fs::remove_file(contents.folder().join(name));
    }
    let _ = note_usage(contents, total).and_then(|()| fs::write(contents.shared(PRUNED), "\n"));
}

fn remove(path: &Path) {
    let _ = fs::remove_dir_all(path).or_else(|_| fs::remove_file(path));
}

/// A file that has another name takes no room of its own.
fn weight(file: &DirEntry) -> u64 {
    file.metadata().map_or(0, |file| if file.nlink() > 1 { 0 } else { file.blocks() * 512 })
}

impl Snapshot {
    fn read(path: PathBuf) -> io::Result<Self> {
        let age = age(&path).unwrap_or_default();
        let (mut manifests, mut is_spared): (Vec<Manifest>, _) = (Vec::new(), false);
        let mut own_bytes = 0;
        // One that cannot be decoded can restore nothing either.
        let bytes_of = |file: PathBuf| match fs::read(file) {
            Err(error) if manifest::is_absent(&error) => Ok(Vec::new()),
            bytes => bytes,
        };
        if path.is_dir() {
            let record = manifest::decode::<Record>(&bytes_of(path.join("record"))?).ok();
            let may_go_on = if path.as_os_str().as_encoded_bytes().ends_with(RUN_SUFFIX.as_bytes()) {
                DAYS_SPARED * DAY
            } else {
                DAY / 24
            };
            is_spared = path.join("before").exists() && age < may_go_on;
            manifests.extend(record.into_iter().flat_map(|record| [record.before, record.after]));
            manifests.extend(manifest::decode(&bytes_of(path.join("before"))?));
            let is_counted = |file: &DirEntry| age > DAYS_SPARED * DAY || !starts(&file.path(), "link-");
            own_bytes = list(&path).filter(is_counted).map(|file| weight(&file)).sum();
        } else {
            let bytes = bytes_of(path.clone())?;
            own_bytes += bytes.len() as u64;
            manifests.extend(manifest::decode(&bytes));
        }
        let entries = manifests.iter().flat_map(|manifest| manifest.folders.values()).flatten().map(|(_, entry)| entry);
        let stored = entries.filter(|entry| matches!(entry.place, Place::Copy | Place::LinkedObject));
        let contents = stored.filter_map(|entry| Some(entry.id?.to_string().into())).collect();
        Ok(Self { path, age, own_bytes, contents, is_spared })
    }
}
