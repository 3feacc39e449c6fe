//! Finds every git directory in the places that a program can write to, however it is named.

use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

#[derive(Debug, Default)]
pub(crate) struct GitFolders {
    pub(crate) folders: Vec<PathBuf>,
    /// Each `.git` that is a file or a link.
    pub(crate) pointers: Vec<PathBuf>,
    /// The owner's own folders that could not be read.
    pub(crate) unread: Vec<PathBuf>,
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
            match list(&folder, locked) {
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
            found.visit(folder, &list(folder, Locked::Open).unwrap_or_default());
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
}

fn list(folder: &Path, locked: Locked) -> io::Result<Vec<DirEntry>> {
    if locked == Locked::Open {
        let about = folder.symlink_metadata()?;
        if about.is_dir() && about.mode() & 0o500 != 0o500 {
            let _ = fs::set_permissions(folder, fs::Permissions::from_mode(about.mode() | 0o500));
        }
    }
    fs::read_dir(folder)?.collect()
}
