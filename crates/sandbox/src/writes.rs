//! The log of what a program wrote to, which tells its changes from the owner's. It is evidence, and confines nothing.
//!
//! Each record ends in a NUL, and is written before the call that it is about goes ahead.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// An inode, a mode, a size and a time in nanoseconds. A folder has neither of the last two.
pub type FileState = (u64, u32, u64, i64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    /// The program is about to change a path, which is in this state.
    Began(PathBuf, Option<FileState>),
    /// That is a rename, so it reaches all that is beneath the path too.
    Renames(PathBuf),
    /// The program has closed it, and left it in this state at this time.
    Ended(PathBuf, Option<FileState>, i64),
    /// A call's path could not be read, or no calls can be watched.
    Missed,
    /// No process is left, so the log is whole.
    Closed,
}

pub fn file_state(path: &Path) -> Option<FileState> {
    let file = path.symlink_metadata().ok()?;
    let modified = file.mtime().saturating_mul(1_000_000_000).saturating_add(file.mtime_nsec());
    Some(if file.is_dir() { (file.ino(), file.mode(), 0, 0) } else { (file.ino(), file.mode(), file.len(), modified) })
}

impl Write {
    pub fn encode(&self) -> Vec<u8> {
        let (kind, path, state, time) = match self {
            Self::Began(path, state) => ('B', Some(path), *state, 0),
            Self::Renames(path) => ('R', Some(path), None, 0),
            Self::Ended(path, state, time) => ('E', Some(path), *state, *time),
            Self::Missed => ('M', None, None, 0),
            Self::Closed => ('C', None, None, 0),
        };
        let (inode, mode, size, modified) = state.unwrap_or_default();
        let fields = format!("{kind} {inode} {mode} {size} {modified} {time} ");
        [fields.as_bytes(), path.map_or(&[], |path| path.as_os_str().as_bytes()), b"\0"].concat()
    }

    /// One record, without its NUL.
    pub fn decode(record: &[u8]) -> Option<Self> {
        let mut fields = record.splitn(7, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let kind = text()?;
        let state: FileState =
            (text()?.parse().ok()?, text()?.parse().ok()?, text()?.parse().ok()?, text()?.parse().ok()?);
        let (state, time) = (Some(state).filter(|(_, mode, ..)| *mode != 0), text()?.parse().ok()?);
        let path = OsStr::from_bytes(fields.next()?).into();
        Some(match kind {
            "B" => Self::Began(path, state),
            "R" => Self::Renames(path),
            "E" => Self::Ended(path, state, time),
            "C" => Self::Closed,
            _ => Self::Missed,
        })
    }
}
