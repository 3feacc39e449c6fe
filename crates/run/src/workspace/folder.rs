//! A run's own folder among sayso's state.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use gate::Home;
use undo::Saved;

use crate::locked;

const SET_ASIDE: &str = "set-aside";
const REMOVERS: usize = 3;

/// It is locked for as long as its supervisor lives.
pub(crate) struct RunFolder {
    pub(crate) path: PathBuf,
    _lock: File,
}

/// One snapshot's name on each line.
pub(crate) struct CallLog(PathBuf);

impl CallLog {
    pub(crate) fn add(&self, saved: &Saved) -> std::io::Result<()> {
        File::options().append(true).create(true).open(&self.0)?.write_all(format!("{}\n", saved.snapshot).as_bytes())
    }

    pub(super) fn all(&self) -> Vec<Saved> {
        let names = fs::read_to_string(&self.0).unwrap_or_default();
        names.lines().map(|name| Saved { snapshot: name.into(), path: None }).collect()
    }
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

    /// Those whose supervisor has died.
    pub(super) fn abandoned(home: &Home) -> impl Iterator<Item = Self> + use<> {
        let entries = fs::read_dir(runs(home)).into_iter().flatten().flatten();
        let listed = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        listed.map(|entry| entry.path()).filter_map(|path| {
            let lock = File::open(&path).ok().filter(|folder| folder.try_lock().is_ok())?;
            Some(Self { path, _lock: lock })
        })
    }

    /// The sandbox's log of what the program wrote to.
    pub(super) fn write_log(&self) -> PathBuf {
        self.path.join("writes")
    }

    /// The snapshots of the tool calls that were made in the run.
    pub(crate) fn calls(&self) -> CallLog {
        CallLog(self.path.join("calls"))
    }

    /// The sandbox's layers and temporary files.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.path.join("scratch")
    }

    /// Where what the run wrote is kept, when it is not kept in place.
    pub(crate) fn aside(&self, home: &Home) -> PathBuf {
        home.state.join(SET_ASIDE).join(self.path.file_name().unwrap_or_default())
    }

    /// Some file systems wait for the disk at each folder that goes, so what is in the layers goes on several threads.
    pub(crate) fn remove_scratch(&self) {
        let inner = |folder: PathBuf| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
        };
        let trees = Mutex::new(inner(self.scratch()).flat_map(inner).flat_map(inner).collect::<Vec<_>>());
        let take_turns = || {
            for tree in std::iter::from_fn(|| locked(&trees).pop()) {
                // An open folder is freed when it is closed, and its parent is not locked meanwhile.
                let _open = File::open(&tree);
                remove_tree(&tree);
            }
        };
        std::thread::scope(|scope| {
            (1..REMOVERS).for_each(|_| drop(scope.spawn(take_turns)));
            take_turns();
        });
        remove_tree(&self.scratch());
    }

    pub(crate) fn remove(self) {
        remove_tree(&self.path);
    }
}

/// What was set aside may hold secrets, so it is kept no longer than a snapshot.
pub(super) fn prune_set_aside(home: &Home) {
    let is_old = |entry: &fs::DirEntry| {
        entry
            .metadata()
            .and_then(|folder| folder.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > undo::KEPT_FOR))
    };
    let entries = fs::read_dir(home.state.join(SET_ASIDE)).into_iter().flatten().flatten();
    entries.filter(is_old).for_each(|entry| remove_tree(&entry.path()));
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
