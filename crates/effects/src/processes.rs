//! The programs that are running on this machine.

use std::fs;
use std::path::PathBuf;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Process {
    /// As the kernel has it.
    pub name: String,
    pub words: Vec<String>,
    /// Its current folder, if that may be seen.
    pub folder: Option<PathBuf>,
    /// Whether this process descends from it.
    pub is_ancestor: bool,
}

/// Every process but this one. None on a system without `/proc`.
pub(crate) fn running() -> Vec<Process> {
    let parent_of = |id: &u32| {
        let status = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        status.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
    };
    let ancestors: Vec<u32> = std::iter::successors(parent_of(&std::process::id()), parent_of).take(64).collect();
    let read = |entry: fs::DirEntry| {
        let id: u32 = entry.file_name().to_str()?.parse().ok().filter(|id| *id != std::process::id())?;
        let words = fs::read(entry.path().join("cmdline")).ok()?;
        Some(Process {
            name: fs::read_to_string(entry.path().join("comm")).ok()?.trim_end().into(),
            words: String::from_utf8_lossy(&words).split_terminator('\0').map(String::from).collect(),
            folder: fs::read_link(entry.path().join("cwd")).ok(),
            is_ancestor: ancestors.contains(&id),
        })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}
