//! What a program has deleted from its workspace, as the layer over that shows it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

/// The folder of the files that calls are given.
pub(super) const PLANTED: &str = "sayso-drill";
/// How the names end of what programs make and clear away by themselves.
const HOUSEKEEPING: [&str; 12] = [
    "node_modules",
    "__pycache__",
    "target",
    "dist",
    "build",
    "tmp",
    "lock",
    "pid",
    "sock",
    "-wal",
    "-shm",
    "-journal",
];

pub(super) struct Deletions {
    layer: PathBuf,
    seen: BTreeSet<PathBuf>,
}

impl Deletions {
    pub(super) fn in_layer(layer: PathBuf) -> Self {
        Self { layer, seen: BTreeSet::new() }
    }

    /// One of the paths that have gone since the last look.
    pub(super) fn look(&mut self) -> Option<PathBuf> {
        let (mut pending, mut new) = (vec![PathBuf::new()], BTreeSet::new());
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(self.layer.join(&folder)).into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                let is_planted = name == PLANTED;
                if is_planted || name.starts_with('.') || HOUSEKEEPING.iter().any(|ending| name.ends_with(ending)) {
                    continue;
                }
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => pending.push(folder.join(name)),
                    // A layer marks what is gone with a device.
                    Ok(kind) if kind.is_char_device() => drop(new.insert(folder.join(name))),
                    _ => {}
                }
            }
        }
        let first = new.difference(&self.seen).next().cloned();
        self.seen = new;
        first
    }
}
