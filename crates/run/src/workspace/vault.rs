//! Keeps a repository's history safe for the length of a run, since a snapshot leans on it.
//!
//! git never changes a file in place, so a hard link is a copy, and costs next to nothing.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use super::place::Place;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Vault {
    git_folder: PathBuf,
    head: Option<String>,
    /// Each is kept under its number in this list.
    files: Vec<OsString>,
}

impl Vault {
    pub(crate) fn fill(git_folder: &Path, head: Option<String>, store: &Path) -> io::Result<Self> {
        fs::create_dir(store)?;
        let mut vault = Self { git_folder: git_folder.to_owned(), head, files: Vec::new() };
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(git_folder.join(&folder)).into_iter().flatten().flatten() {
                let (name, kind) = (folder.join(entry.file_name()), entry.file_type()?);
                if kind.is_dir() {
                    pending.push(name);
                } else if kind.is_file() && name.extension().is_none_or(|ending| ending != "lock" && ending != "sample")
                {
                    let kept = store.join(vault.files.len().to_string());
                    match fs::hard_link(entry.path(), &kept).or_else(|_| fs::copy(entry.path(), &kept).map(drop)) {
                        Ok(()) => vault.files.push(name.into()),
                        Err(error) if error.kind() == io::ErrorKind::StorageFull => return Err(error),
                        Err(_) => {}
                    }
                }
            }
        }
        Ok(vault)
    }

    pub(crate) fn is_under(&self, root: &Path) -> bool {
        self.git_folder.starts_with(root)
    }

    /// Puts the missing files back if history was lost, and says so. `git gc` removes files too, but loses nothing.
    pub(crate) fn repair(&self, root: &Path, store: &Path) -> io::Result<Option<String>> {
        let all = self.files.iter().map(Path::new).enumerate();
        let mut missing: Vec<_> =
            all.filter(|(_, name)| self.git_folder.join(name).symlink_metadata().is_err()).collect();
        let matters = |name: &Path| name.starts_with("objects") || name.starts_with("refs") || name == "HEAD";
        let folder = self.git_folder.display();
        let remark = if missing.iter().any(|(_, name)| matters(name)) && !self.is_whole() {
            format!("The run destroyed history in {folder}. It has been put back.")
        } else {
            let records: Vec<_> =
                missing.iter().filter_map(|&(number, name)| self.live_work_tree(name, number, store)).collect();
            if records.is_empty() {
                return Ok(None);
            }
            missing.retain(|(_, name)| records.iter().any(|record| name.starts_with(record)));
            format!("The run pruned worktrees of {folder} that still exist. They have been put back.")
        };
        for (number, name) in missing {
            let mut kept = fs::File::open(store.join(number.to_string()))?;
            let path = self.git_folder.join(name);
            let mode = kept.metadata()?.permissions().mode();
            io::copy(&mut kept, &mut Place::open(root, &path)?.create(mode)?)?;
        }
        let _ = fs::create_dir(self.git_folder.join("refs"));
        Ok(Some(remark))
    }

    /// The folder of `name`, if that is the `gitdir` of a work tree that is still there. git prunes any that it
    /// cannot see from inside the run, and with it that tree's `HEAD` and index.
    fn live_work_tree<'a>(&self, name: &'a Path, number: usize, store: &Path) -> Option<&'a Path> {
        let record = name.parent().filter(|record| record.parent().is_some_and(|all| all.ends_with("worktrees")))?;
        let kept = name.ends_with("gitdir").then(|| fs::File::open(store.join(number.to_string())))?.ok()?;
        let pointer = io::read_to_string(kept.take(4096)).ok()?;
        let pointer = self.git_folder.join(record).join(pointer.trim_end_matches(['\r', '\n']));
        crate::paths::resolve(&pointer).is_file().then_some(record)
    }

    /// Asks git about the objects alone, so that none of the repository's configuration is read.
    fn is_whole(&self) -> bool {
        let check = |head: &String| {
            let empty = proxy::empty_repository(if head.len() == 64 { "sha256" } else { "sha1" })?;
            let mut git = Command::new("git");
            git.args(["rev-list", "--quiet", "--objects", head]).current_dir("/").env("GIT_DIR", empty.path());
            git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", self.git_folder.join("objects"));
            git.env("GIT_SHALLOW_FILE", self.git_folder.join("shallow"));
            git.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status()
        };
        ["HEAD", "refs"].iter().all(|name| self.git_folder.join(name).exists())
            && self.head.iter().all(|head| check(head).is_ok_and(|status| status.success()))
    }
}
