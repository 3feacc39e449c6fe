//! Finds every git directory in the places that a program can write to, however it is named.

use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sandbox::{FileState, file_state};

use super::authorship::Authorship;
use super::config_link;

/// The owner's git may have taken a lock just after the run's let it go, and is given this long to finish.
const LIVE_LOCK_TIME: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub(crate) struct GitFolders {
    pub(crate) folders: Vec<PathBuf>,
    /// Each `.git` that is a file or a link.
    pub(crate) pointers: Vec<PathBuf>,
    /// The owner's own folders that could not be read.
    pub(crate) unread: Vec<PathBuf>,
    /// The closed folders that were opened, each with the state that it was in.
    pub(super) opened: Vec<(PathBuf, FileState)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Locked {
    Skip,
    /// git can use a folder that it cannot list, so a closed folder of the owner's is opened.
    Open,
}

impl GitFolders {
    pub(crate) fn under(roots: &[PathBuf], locked: Locked) -> Self {
        let (mut found, mut pending) = (Self::default(), roots.to_vec());
        while let Some(folder) = pending.pop() {
            match found.list(&folder, locked) {
                Ok(entries) => pending.extend(found.visit(&folder, &entries)),
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied
                    ) => {}
                Err(_) => found.unread.push(folder),
            }
        }
        found
    }

    /// Looks in each folder, and no deeper.
    pub(super) fn among<'a>(folders: impl Iterator<Item = &'a PathBuf>) -> Self {
        let mut found = Self::default();
        for folder in folders {
            let entries = found.list(folder, Locked::Open).unwrap_or_default();
            found.visit(folder, &entries);
        }
        found
    }

    /// Gives the folders in it.
    fn visit(&mut self, folder: &Path, entries: &[DirEntry]) -> Vec<PathBuf> {
        let names: Vec<_> = entries.iter().map(DirEntry::file_name).collect();
        let has = |wanted: &str| names.iter().any(|name| name.eq_ignore_ascii_case(wanted));
        // A work tree's own git directory brings the `HEAD` that the shared one may lack.
        if undo::is_git_folder(has) || has("worktrees") && has("objects") && has("refs") {
            self.folders.push(folder.to_owned());
        }
        let mut inner = Vec::new();
        for (entry, name) in entries.iter().zip(&names) {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                inner.push(entry.path());
            } else if name.eq_ignore_ascii_case(".git") {
                self.pointers.push(entry.path());
            }
        }
        inner
    }

    fn list(&mut self, folder: &Path, locked: Locked) -> io::Result<Vec<DirEntry>> {
        if locked == Locked::Open
            && let Some(state @ (_, mode, ..)) = file_state(folder)
            && mode & 0o500 != 0o500
            && crate::paths::is_real_folder(folder)
            && fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o500)).is_ok()
        {
            self.opened.push((folder.to_owned(), state));
        }
        fs::read_dir(folder)?.collect()
    }

    /// Closes the owner's folders again. Those that the run closed stay open, so that an undo can read them.
    pub(super) fn close_again(&self, authorship: &mut Authorship) {
        for (folder, state @ (_, mode, ..)) in self.opened.iter().rev() {
            if !authorship.follow(folder, Some(*state)) {
                let _ = fs::set_permissions(folder, fs::Permissions::from_mode(*mode));
            }
        }
    }

    /// A git that is killed leaves its locks, and the owner's git would then refuse to work.
    pub(super) fn remove_stale_locks(&self, authorship: &Authorship) {
        let is_gits_lock = |path: &&Path| {
            path.extension().is_some_and(|ending| ending == "lock")
                && self.folders.iter().any(|git| path.starts_with(git))
                && !config_link::is_lock(path)
                && path.canonicalize().is_ok_and(|real| real == *path)
        };
        let is_the_runs = |lock: &&Path| authorship.wrote_last(lock) || authorship.died_writing(lock);
        let locks = authorship.made().filter(is_gits_lock).filter(is_the_runs);
        let locks: Vec<_> = locks.map(|lock| (lock, file_state(lock))).collect();
        if !locks.is_empty() {
            std::thread::sleep(LIVE_LOCK_TIME);
        }
        for (lock, _) in locks.into_iter().filter(|(lock, state)| file_state(lock) == *state) {
            let _ = fs::remove_file(lock);
        }
    }
}
