//! Putting one saved file in its place.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use crate::manifest::{Entry, Place};
use crate::repository::{Destination, Reader};

const TEMPORARY: &str = ".sayso-undo";

/// Does `work` in the folder of `path`, which is made if need be, and opened to its owner meanwhile.
pub(crate) fn in_folder_of<T>(path: &Path, work: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder = path.parent().unwrap_or(path);
    let existing = folder.ancestors().find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(folder);
    if fs::canonicalize(existing)? != existing {
        return Err(io::Error::other("a folder above it has become a link"));
    }
    let mode = existing.metadata()?.mode();
    let was_closed = mode & 0o300 != 0o300 && set_mode(existing, mode | 0o700).is_ok();
    let outcome = fs::create_dir_all(folder).and_then(|()| work(folder));
    if was_closed {
        set_mode(existing, mode)?;
    }
    outcome
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode & 0o7777))
}

/// A file is replaced in one step. A folder is left open to its owner, so that it can be filled.
pub(crate) fn put(reader: &mut Reader<'_>, path: &Path, entry: &Entry) -> io::Result<()> {
    in_folder_of(path, |folder| {
        let (found, stamp) = (path.symlink_metadata().ok(), entry.stamp);
        if stamp.is_folder() {
            if found.as_ref().is_some_and(|found| !found.is_dir()) {
                fs::remove_file(path)?;
            }
            return fs::create_dir_all(path).and_then(|()| set_mode(path, stamp.permissions() | 0o700));
        }
        let mut beside = tempfile::Builder::new();
        beside.prefix(TEMPORARY);
        // What was too large to copy may well be too large to copy back.
        let linked = reader.file(entry).filter(|_| entry.place == Place::Link);
        let new = if let Some(Ok(link)) = linked.map(|file| beside.make_in(folder, |at| fs::hard_link(&file, at))) {
            set_mode(link.path(), stamp.permissions())?;
            link.into_temp_path()
        } else if stamp.is_symlink() {
            let target = reader.bytes(path)?;
            beside.make_in(folder, |at| symlink(OsStr::from_bytes(&target), at))?.into_temp_path()
        } else {
            let file = beside.tempfile_in(folder)?;
            reader.copy(path, Destination::File(file.as_file()))?;
            set_mode(file.path(), stamp.permissions())?;
            // An old time on a file that is reverted would hide the change from `make` and its like.
            if found.is_none() && stamp.modified != 0 {
                file.as_file().set_modified(stamp.time())?;
            }
            file.into_temp_path()
        };
        if found.is_some_and(|found| found.is_dir()) {
            fs::remove_dir(path)?;
        }
        // Renaming one name of a file onto another does nothing, so the new name is removed in any case.
        fs::rename(&new, path)
    })
}

/// Gives the file at `first` the further name `path`.
pub(crate) fn link(first: &Path, path: &Path) -> io::Result<()> {
    in_folder_of(path, |folder| {
        let link = tempfile::Builder::new().prefix(TEMPORARY).make_in(folder, |at| fs::hard_link(first, at))?;
        fs::rename(link.path(), path)
    })
}

/// Replaces a repository's configuration under git's own lock, and through the link that a run puts there.
pub(crate) fn put_config(reader: &mut Reader<'_>, path: &Path, entry: &Entry) -> io::Result<()> {
    let real = path.canonicalize()?;
    if path.parent().is_none_or(|git| !real.starts_with(git)) {
        return Err(io::Error::other("it is a link to a file elsewhere"));
    }
    let (bytes, lock) = (reader.bytes(path)?, real.with_added_extension("lock"));
    let mut file = fs::File::create_new(&lock)?;
    let written = set_mode(&lock, entry.stamp.permissions()).and_then(|()| io::Write::write_all(&mut file, &bytes));
    written.and_then(|()| fs::rename(&lock, real)).inspect_err(|_| drop(fs::remove_file(lock)))
}
