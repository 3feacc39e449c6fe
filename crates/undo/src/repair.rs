//! Putting back at once the history that a run destroyed under a work tree that is still there, so that git works.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::history::restore_missing;
use crate::manifest::Repository;
use crate::repository::{HEAD, Reader, run_git};
use crate::store::{Saved, Store};
use crate::walk::is_git_folder;

#[derive(Debug)]
pub enum Repair {
    /// With the git directory.
    History(PathBuf),
    /// git prunes the record of any worktree that it cannot see from inside a run, with its `HEAD` and index.
    Worktree(PathBuf),
    Failed(PathBuf, io::Error),
}

impl Store {
    /// Call it before the snapshot is settled. `is_the_runs` says whether the run may have removed a path.
    pub fn repair(&self, saved: &Saved, is_the_runs: impl Fn(&Path) -> bool) -> io::Result<Vec<Repair>> {
        let (_lock, before) = (self.contents.lock()?, self.before(saved)?);
        let mut reader = self.reader(saved, &before);
        let repair = |repository: &Repository| {
            let (git, is_linked) = (repository.git.to_path_buf(), repository.git != repository.common);
            let repaired = match is_linked {
                true => repair_worktree(&mut reader, &git, &is_the_runs),
                false => repair_history(&mut reader, repository, &is_the_runs),
            };
            match repaired {
                Ok(false) => None,
                Ok(true) if is_linked => Some(Repair::Worktree(repository.common.to_path_buf())),
                Ok(true) => Some(Repair::History(git)),
                Err(error) => Some(Repair::Failed(git, error)),
            }
        };
        Ok(before.repositories.iter().filter_map(repair).collect())
    }

    /// The commits that the refs of a work tree named when a snapshot, not yet settled, was taken.
    pub fn commits_before(&self, saved: &Saved, tree: &Path) -> io::Result<Vec<String>> {
        let (_lock, before) = (self.contents.lock()?, self.before(saved)?);
        let repository = before.repository_of(tree).ok_or(io::ErrorKind::NotFound)?;
        let folder = self.reader(saved, &before).repository(repository)?;
        let commits = run_git(
            folder.path(),
            &["rev-list", "--no-walk", "--branches", "--tags", "--remotes", "--ignore-missing", HEAD],
        )?;
        Ok(commits.lines().map(str::to_owned).collect())
    }
}

fn repair_worktree(reader: &mut Reader<'_>, git: &Path, is_the_runs: &impl Fn(&Path) -> bool) -> io::Result<bool> {
    let record = git.join("gitdir");
    if record.exists() || !is_the_runs(&record) {
        return Ok(false);
    }
    // The path may be relative, and the folder that it starts from is gone.
    let mut pointer = git.to_owned();
    for part in Path::new(OsStr::from_bytes(reader.bytes(&record).unwrap_or_default().trim_ascii_end())) {
        if part == ".." { _ = pointer.pop() } else { pointer.push(part) }
    }
    if pointer.is_file() { restore_missing(reader, git, |_| true) } else { Ok(false) }
}

fn repair_history(
    reader: &mut Reader<'_>,
    repository: &Repository,
    is_the_runs: &impl Fn(&Path) -> bool,
) -> io::Result<bool> {
    let git = &repository.git;
    // A repository that went with its files comes back with them, by an undo.
    let has_files = |tree: &Path| fs::read_dir(tree).is_ok_and(|mut entries| entries.next().is_some());
    let is_in_use = repository.tree.as_deref().map_or(git.exists(), has_files);
    let objects = git.join("objects");
    let files = reader.manifest.under(&objects, |entry| entry.stamp.is_file()).map(|(path, _)| path);
    let is_lost = |path: PathBuf| path.symlink_metadata().is_err() && is_the_runs(&path);
    if !is_in_use || !files.chain([git.join(HEAD)]).any(is_lost) || is_whole(reader, repository)? {
        return Ok(false);
    }
    // An old file would hide the later value of a ref that has been packed.
    let packed = fs::read_to_string(git.join("packed-refs")).unwrap_or_default();
    let is_packed =
        |path: &Path| packed.lines().filter_map(|line| line.split_once(' ')).any(|(_, name)| git.join(name) == path);
    restore_missing(reader, git, |path| path.starts_with(&objects) || !is_packed(path))
}

/// `git gc` removes files too, but loses nothing. None of the repository's own configuration is read.
fn is_whole(reader: &Reader<'_>, repository: &Repository) -> io::Result<bool> {
    if !is_git_folder(|name| repository.git.join(name).exists()) {
        return Ok(false);
    }
    let saved = reader.repository(repository)?;
    let Ok(commit) = run_git(saved.path(), &["rev-parse", "--verify", HEAD]) else { return Ok(true) };
    let mut git = crate::repository::git_in(saved.path());
    git.env("GIT_OBJECT_DIRECTORY", repository.git.join("objects"));
    Ok(crate::git::output(git.args(["rev-list", "--quiet", "--objects", &commit])).is_ok())
}
