//! The facts that classifying asks for.

use std::path::{Path, PathBuf};

/// Facts about the place where an action would run. All paths are absolute, with symbolic links resolved.
/// Only `cwd` is required: every other answer defaults to "not known".
pub trait World {
    fn cwd(&self) -> &Path;

    fn home(&self) -> Option<&Path> {
        None
    }

    /// The git work tree that the agent started in, else that folder. Never the home folder or one above it.
    fn workspace(&self) -> Option<&Path> {
        None
    }

    /// sayso's own state and policy: folders, or single files.
    fn state_paths(&self) -> &[PathBuf] {
        &[]
    }

    fn temp_folders(&self) -> &[PathBuf] {
        &[]
    }

    fn variable(&self, _name: &str) -> Option<String> {
        None
    }

    /// The names of all variables.
    fn variable_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// The text of a regular file. A long file may be cut short, past [`crate::shell::MAX_BYTES`].
    fn text(&self, _path: &Path) -> Option<String> {
        None
    }

    /// The text of the file of this name in the top folder of a gzipped tar archive.
    fn packed_text(&self, _archive: &Path, _name: &str) -> Option<String> {
        None
    }

    /// What is at a path, without following a link in its last part.
    fn entry(&self, _path: &Path) -> Option<Entry> {
        None
    }

    /// The names in a folder.
    fn names(&self, _folder: &Path) -> Vec<String> {
        Vec::new()
    }

    /// Every other process on the machine.
    fn processes(&self) -> Vec<crate::Process> {
        Vec::new()
    }

    /// The repository that holds a folder.
    fn repository(&self, _folder: &Path) -> Option<Repository> {
        None
    }
}

/// A world of which nothing is known.
pub(crate) struct Nowhere;

impl World for Nowhere {
    fn cwd(&self) -> &Path {
        Path::new("/")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    File,
    Folder,
    /// A symbolic link, with its target as written.
    Link(PathBuf),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repository {
    /// The top of the work tree.
    pub root: PathBuf,
    /// The git directory that all work trees of this repository share.
    pub common_dir: PathBuf,
    /// The branch that is checked out.
    pub branch: Option<String>,
    /// The branch that the main remote's `HEAD` names, else `main` or `master` if there is one.
    pub default_branch: Option<String>,
    pub remotes: Vec<Remote>,
    /// The user's and then the repository's configuration, as `section.subsection.key` and value.
    pub config: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    pub name: String,
    /// Where a push goes.
    pub url: String,
}

impl Repository {
    /// Whether there is a ref with a full name such as `refs/tags/v1`.
    pub(crate) fn has_ref(&self, world: &dyn World, name: &str) -> bool {
        let git = &self.common_dir;
        let is_packed =
            || world.text(&git.join("packed-refs")).is_some_and(|refs| refs.contains(&format!(" {name}\n")));
        git.is_absolute() && (world.entry(&git.join(name)) == Some(Entry::File) || is_packed())
    }

    /// The last value of a key. Section and key are in lower case.
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.config.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn remote(&self, name: &str) -> Option<&Remote> {
        self.remotes.iter().find(|remote| remote.name == name)
    }

    /// `origin`, else the first remote.
    pub fn main_remote(&self) -> Option<&Remote> {
        self.remote("origin").or(self.remotes.first())
    }

    /// This repository as a target names it.
    pub fn repo(&self) -> Option<String> {
        repo_of_url(&self.main_remote()?.url)
    }

    /// The remote and the branch there that a local branch follows.
    pub fn upstream(&self, branch: &str) -> Option<(&str, &str)> {
        let merge = self.setting(&format!("branch.{branch}.merge"))?;
        Some((self.setting(&format!("branch.{branch}.remote"))?, merge.strip_prefix("refs/heads/").unwrap_or(merge)))
    }
}

/// A remote's address as a target names it: `owner/name` on github.com, else `host/owner/name`, in lower case.
/// A repository on this machine is named by its path.
pub fn repo_of_url(url: &str) -> Option<String> {
    if let Some(path) = url.strip_prefix("file://").or(url.starts_with(['/', '.']).then_some(url)) {
        return Some(path.trim_end_matches('/').to_owned());
    }
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':')?,
    };
    let host = crate::url::host_of(authority);
    let path = path.trim_matches('/').to_ascii_lowercase();
    let path = path.strip_suffix(".git").unwrap_or(&path);
    if path.is_empty() || path.split('/').any(|part| part == "..") {
        return None;
    }
    let on_github = matches!(host.as_str(), "github.com" | "www.github.com" | "ssh.github.com");
    Some(if on_github { path.to_owned() } else { format!("{host}/{path}") })
}
