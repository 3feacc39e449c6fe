//! Puts back whatever a run wrote that would start a program at the owner's next `git` or agent command.
//!
//! These files cannot simply be read-only: `git push -u` and `git checkout` must write some of them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use catalog::Agent;
use effects::Repository;
use serde::{Deserialize, Serialize};

use super::authorship::Authorship;
use super::config_link::{self, SAME_FOLDER};
use super::content::{Content, put_back_remark};
use super::git_config::Changes;
use super::git_folders::GitFolders;
use super::place::Place;
use super::published::{Published, When};
use crate::paths::Resolver;

const IN_GIT_FOLDER: [&str; 6] = ["config", "config.worktree", "commondir", "hooks", "rebase-merge", "sequencer"];

/// How the owner last left those files. It is journalled, so that a later command can finish the job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Baseline {
    /// The places that the program can write to.
    pub(crate) roots: Vec<PathBuf>,
    /// Those of them that are worktrees which the run made.
    worktrees: Vec<PathBuf>,
    /// Tells each root from a later folder of its name.
    births: Vec<Option<u64>>,
    /// Files and folders beside git's own. The last part of each may hold `*`.
    watched: Vec<PathBuf>,
    files: Vec<(OsString, Content)>,
    /// Each git directory, with what tells it under another name.
    git_identities: Vec<(OsString, Identity)>,
    /// Those that somebody else has changed since the run began.
    edited: BTreeSet<OsString>,
}

/// A folder's inode and birth.
type Identity = Option<(u64, u64)>;

/// What decides whether a change is put back.
pub(super) struct Evidence {
    pub(super) authorship: Authorship,
    pub(super) published: Published,
    /// Where the run's versions are kept.
    pub(super) aside: PathBuf,
}

impl Baseline {
    /// `folders` are where the owner starts agents: the workspace, and the folder that the run started in.
    pub(crate) fn new(
        roots: Vec<PathBuf>,
        git: &GitFolders,
        folders: &[&Path],
        repository: Option<&Repository>,
    ) -> Self {
        let mut wanted = host_settings(folders);
        wanted.extend(repository.map(named_by).into_iter().flat_map(|(hooks, files)| files.into_iter().chain(hooks)));
        let mut baseline = Self { births: roots.iter().map(|root| birth(root)).collect(), roots, ..Self::default() };
        baseline.git_identities = git.folders.iter().map(|folder| (folder.into(), identity(folder))).collect();
        baseline.watch(&wanted);
        let mut present = baseline.present(git);
        // A hook is often a link to a script in the work tree.
        let links =
            present.iter().filter(|(link, content)| matches!(content, Content::Link(_)) && !link.ends_with(".git"));
        let links: BTreeSet<_> = links.map(|(link, _)| link.clone()).collect();
        if !links.is_empty() {
            baseline.watch(&links);
            present = baseline.present(git);
        }
        baseline.files = present.into_iter().map(|(path, content)| (path.into(), content)).collect();
        baseline
    }

    /// The git directories that were there before the run.
    pub(super) fn git_folders(&self) -> impl Iterator<Item = &Path> {
        let files = self.files.iter().map(|(file, _)| Path::new(file));
        files.filter(|file| file.ends_with("config") || file.ends_with("commondir")).filter_map(Path::parent)
    }

    fn watch(&mut self, paths: &BTreeSet<PathBuf>) {
        let mut resolver = Resolver::default();
        for path in paths.iter().flat_map(|path| [path.clone(), resolver.resolve(path).0]) {
            let is_plain = path.components().all(|part| part != std::path::Component::ParentDir);
            if is_plain
                && root_of(&self.roots, &path).is_some_and(|root| *root != path)
                && !self.watched.contains(&path)
            {
                self.watched.push(path);
            }
        }
    }

    fn present(&self, git: &GitFolders) -> BTreeMap<PathBuf, Content> {
        let mut pending = git.pointers.clone();
        pending.extend(git.folders.iter().flat_map(|folder| IN_GIT_FOLDER.map(|name| folder.join(name))));
        for watched in &self.watched {
            let Some(root) = root_of(&self.roots, watched) else { continue };
            let above: Vec<_> = watched.ancestors().skip(1).take_while(|folder| folder != root).collect();
            let obstacle = above.into_iter().rev().find_map(|folder| match folder.symlink_metadata() {
                Ok(file) if file.is_dir() => None,
                other => Some((folder, other.is_ok())),
            });
            match obstacle {
                Some((link, exists)) => pending.extend(exists.then(|| link.to_owned())),
                None => pending.extend(crate::paths::matching(watched)),
            }
        }
        let mut found = BTreeMap::new();
        while let Some(path) = pending.pop() {
            let Ok(file) = path.symlink_metadata() else { continue };
            if !file.is_dir() {
                let linked = file.is_symlink().then(|| Content::at(&config_link::behind(&path)?)).flatten();
                let content = linked.unwrap_or_else(|| Content::of(&path, &file));
                if !(path.ends_with("commondir") && content.is(SAME_FOLDER)) {
                    found.insert(path, content);
                }
            } else if path.ends_with("rebase-merge") || path.ends_with("sequencer") {
                pending.extend(["git-rebase-todo", "todo"].map(|name| path.join(name)));
            } else {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path());
                pending.extend(entries.filter(|entry| entry.extension().is_none_or(|ending| ending != "sample")));
            }
        }
        found
    }

    /// Leaves out the places that the owner has moved, with a sentence on each. A birth can change on an overlay, so it
    /// counts only if the run's end `is_late`.
    pub(super) fn where_still_in_place(&self, is_late: bool) -> (Self, Vec<String>) {
        let (mut baseline, mut remarks) = (self.clone(), Vec::new());
        for (root, then) in self.roots.iter().zip(&self.births).filter(|(_, then)| then.is_some()) {
            if birth(root).is_none_or(|now| is_late && Some(now) != *then) {
                baseline.roots.retain(|other| other != root);
                baseline.files.retain(|(file, _)| !Path::new(file).starts_with(root));
                remarks.push(format!(
                    "{} has been moved or replaced, so nothing in it was checked or put back.",
                    root.display()
                ));
            }
        }
        (baseline, remarks)
    }

    /// Gives a sentence on each thing put back, and on each that would have been if it were the run's.
    pub(super) fn put_back(&mut self, git: &GitFolders, evidence: &mut Evidence) -> Vec<String> {
        let unread = git.unread.iter();
        let unread =
            unread.map(|folder| format!("Could not check {}. Look at it before you run git there.", folder.display()));
        unread.chain(self.put_back_some(git, &self.present(git), |_| true, When::AtEnd, evidence)).collect()
    }

    /// The same while the program runs, but for the steps of a rebase. What is gone or empty may be on its way out or
    /// in. `judged` is how things stood at the last call.
    pub(super) fn put_back_meanwhile(
        &mut self,
        git: &GitFolders,
        judged: &mut BTreeMap<PathBuf, Content>,
        evidence: &mut Evidence,
    ) -> Vec<String> {
        let now = self.present(git);
        evidence.authorship.catch_up();
        let is_due = |path: &PathBuf| {
            !is_todo(path) && now.get(path).is_some_and(|content| !content.is("") && judged.get(path) != Some(content))
        };
        let remarks = self.put_back_some(git, &now, is_due, When::Meanwhile, evidence);
        let looked_at = now.iter().filter(|(path, content)| is_due(path) || judged.get(*path) == Some(content));
        // What was put back may be written again.
        *judged =
            looked_at.filter(|_| remarks.is_empty()).map(|(path, content)| (path.clone(), content.clone())).collect();
        remarks
    }

    fn put_back_some(
        &mut self,
        git: &GitFolders,
        now: &BTreeMap<PathBuf, Content>,
        is_due: impl Fn(&PathBuf) -> bool,
        when: When,
        evidence: &mut Evidence,
    ) -> Vec<String> {
        git.folders.iter().for_each(|folder| self.follow_move(folder));
        let mut before: BTreeMap<PathBuf, Content> =
            self.files.iter().map(|(path, content)| (path.into(), content.clone())).collect();
        let mut remarks = Vec::new();
        // In order of path, so that a link that took a folder's place goes before the folder's files come back.
        for path in before.keys().chain(now.keys()).filter(|path| is_due(path)).cloned().collect::<BTreeSet<_>>() {
            let (old, new) = (before.get(&path), now.get(&path));
            let is_diverted = is_diverted(&path, new) && !evidence.authorship.is_later(&path);
            if !is_diverted && old == new {
                continue;
            }
            let is_harmless = !is_diverted && self.may_stay(&path, old, new, git);
            let is_linked = config_link::behind(&path).is_some();
            // The run may have written to it again since the log was read.
            let is_the_runs = evidence.authorship.wrote_last(&path) || {
                evidence.authorship.catch_up();
                evidence.authorship.wrote_last(&path)
            };
            if !is_diverted && (is_linked || !is_the_runs) {
                let is_of_note = !is_harmless
                    && !is_linked
                    && !evidence.authorship.is_claimed(&path)
                    && !evidence.authorship.is_later(&path);
                if is_of_note
                    && new.is_some()
                    && self.config_changes(&path, old, new).is_none_or(|it| !it.harmful.is_empty())
                {
                    remarks.push(format!(
                        "Left {} as it is. It can start a program, and the run was not seen to change it.",
                        path.display()
                    ));
                }
                self.edited.insert(path.clone().into());
                before.remove(&path);
                before.extend(new.map(|new| (path, new.clone())));
            } else if when == When::Meanwhile && Content::at(&path).as_ref() != new {
                // It is judged as it is now at the next look.
            } else if !is_harmless && (is_diverted || !evidence.published.has(&path, new, when)) {
                match self.restore(&path, old.filter(|_| old != new), new, evidence) {
                    Ok(sentence) => remarks.extend(sentence),
                    Err(error) => remarks.push(format!(
                        "COULD NOT put back {}: {error:#}. It may start a program: look at it first.",
                        path.display()
                    )),
                }
            }
        }
        self.files = before.into_iter().map(|(path, content)| (path.into(), content)).collect();
        remarks
    }

    /// The owner's settings and hooks are still theirs when the run moves a repository.
    fn follow_move(&mut self, folder: &Path) {
        let now = identity(folder);
        let has_moved = |(from, then): &&mut (OsString, Identity)| *then == now && identity(from.as_ref()) != now;
        let Some((from, _)) = self.git_identities.iter_mut().find(has_moved) else { return };
        let from = PathBuf::from(std::mem::replace(from, folder.into()));
        for (path, _) in self.files.iter_mut().filter(|(path, _)| is_own_file(&from, path.as_ref())) {
            *path = folder.join(Path::new(path).strip_prefix(&from).unwrap_or(&from)).into();
        }
    }

    fn may_stay(&self, path: &Path, old: Option<&Content>, new: Option<&Content>, git: &GitFolders) -> bool {
        let (folder, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default());
        let is_todo = is_todo(path);
        let is_nested_pointer = name.eq_ignore_ascii_case(".git")
            && (self.worktrees.iter().any(|tree| tree == folder) || !self.roots.iter().any(|root| root == folder));
        let is_watched = self.watched.iter().any(|watched| {
            watched.starts_with(path)
                || path.starts_with(watched)
                || (watched.parent() == Some(folder) && name != ".git")
        });
        match new {
            // What has gone with its repository or work tree starts nothing.
            None => {
                is_todo
                    || is_nested_pointer
                    || !(is_watched || name == ".git" || git.folders.iter().any(|git| is_own_file(git, path)))
            }
            Some(Content::Text { text, .. }) if is_todo => {
                !text.lines().any(|line| matches!(line.split_whitespace().next(), Some("exec" | "x")))
            }
            Some(Content::Text { text, .. }) if is_nested_pointer => {
                // A work tree made under the run's own /tmp, and the like, leads nowhere.
                pointed_at(path, text).is_some_and(|target| self.is_inside(&target))
            }
            Some(Content::Text { text, .. }) if name == "commondir" => {
                old.is_none()
                    && text == "../..\n"
                    && folder.parent().is_some_and(|all| all.ends_with("worktrees"))
                    && self.is_inside(&folder.join("../.."))
            }
            Some(_) => false,
        }
    }

    pub(super) fn is_inside(&self, path: &Path) -> bool {
        root_of(&self.roots, &crate::paths::resolve(path)).is_some()
    }

    /// The changes, if this is a repository's configuration and can be read as one.
    fn config_changes(&self, path: &Path, old: Option<&Content>, new: Option<&Content>) -> Option<Changes> {
        let is_config = (path.ends_with("config") || path.ends_with("config.worktree"))
            && !self.watched.iter().any(|watched| path.starts_with(watched));
        let (new, _) = new.filter(|_| is_config)?.bytes()?;
        let old = old.and_then(Content::bytes).map_or(&[][..], |(bytes, _)| bytes);
        Changes::between(old, new, |tree| self.is_inside(&path.with_file_name(tree))).ok()
    }

    fn restore(
        &self,
        path: &Path,
        old: Option<&Content>,
        new: Option<&Content>,
        evidence: &mut Evidence,
    ) -> Result<Option<String>> {
        let (mut wanted, mut what) = (old.cloned(), String::new());
        let [kept, written] = [old, new].map(|content| content.and_then(Content::bytes));
        match self.config_changes(path, old, new) {
            Some(changes) if changes.harmful.is_empty() => return Ok(None),
            Some(changes) if old.is_none() || kept.is_some() => {
                if let Ok(bytes) = changes.made_in(kept.map_or(&[], |(bytes, _)| bytes)) {
                    what = format!("{} in ", gate::text::list(&changes.harmful, 5));
                    wanted = kept.or(written).map(|(_, mode)| Content::Binary { bytes, mode });
                    evidence.authorship.claim(path, None);
                }
            }
            _ => {}
        }
        // The run's version is kept before it goes.
        let verb = if matches!(wanted, None | Some(Content::Other(..))) { "Removed" } else { "Put back" };
        let remark = put_back_remark(&format!("{verb} {what}"), path, written.map(|(bytes, _)| bytes), &evidence.aside);
        evidence.published.reject(new);
        self.replace(path, wanted.as_ref())?;
        Ok(Some(remark))
    }

    pub(super) fn replace(&self, path: &Path, wanted: Option<&Content>) -> std::io::Result<()> {
        let place = Place::open(root_of(&self.roots, path).map_or(path, |root| root), path)?;
        match (wanted, wanted.and_then(Content::bytes)) {
            (Some(Content::Link(target)), _) => place.link_to(target.as_ref()),
            (_, Some((bytes, mode))) => place.write(bytes, mode),
            _ => place.clear(),
        }
    }

    /// Whether a file that now holds `content` is as the run found it.
    pub(super) fn is_as_at_start(&self, path: &Path, content: Option<&Content>) -> bool {
        let known = self.files.iter().find(|(file, _)| file == path).map(|(_, content)| content);
        known == content && !self.edited.contains(path.as_os_str())
    }

    pub(super) fn add_worktrees(&mut self, trees: &[PathBuf]) {
        self.roots.extend_from_slice(trees);
        self.worktrees.extend_from_slice(trees);
    }

    /// The files that it covers.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| Path::new(path))
    }
}

/// The folder of hooks that the configuration names, and the other files that it has git read or start.
pub(super) fn named_by(repository: &Repository) -> (Option<PathBuf>, Vec<PathBuf>) {
    let (mut hooks, mut files) = (None, Vec::new());
    for (key, value) in repository.config.iter().filter(|(_, value)| !value.starts_with('~')) {
        match key.as_str() {
            // husky's `.husky/_` runs the scripts beside it.
            "core.hookspath" => hooks = Some(repository.root.join(value.trim_end_matches('/').trim_end_matches("/_"))),
            "core.fsmonitor" if value.contains('/') => files.push(repository.root.join(value)),
            key if key.starts_with("include") && key.ends_with(".path") => {
                files.push(repository.common_dir.join(value))
            }
            _ => {}
        }
    }
    (hooks, files)
}

/// The files and folders that a host started in one of `folders` would obey. The last part of each may hold `*`.
pub(super) fn host_settings(folders: &[&Path]) -> BTreeSet<PathBuf> {
    let settings = Agent::all().flat_map(Agent::settings_paths).filter(|path| !path.starts_with('/'));
    settings.chain(["sayso.toml"]).flat_map(|path| folders.iter().map(move |folder| folder.join(path))).collect()
}

/// When a folder was made, or else its inode, which is soon used again.
fn birth(folder: &Path) -> Option<u64> {
    let folder = folder.metadata().ok().filter(fs::Metadata::is_dir)?;
    let made = folder.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    Some(made.map_or(folder.ino(), |since| since.as_nanos() as u64))
}

fn identity(folder: &Path) -> Identity {
    Some((folder.metadata().ok()?.ino(), birth(folder)?))
}

fn is_todo(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with("rebase-merge") || folder.ends_with("sequencer"))
}

/// Where a `.git` file leads, read as git reads it.
fn pointed_at(pointer: &Path, text: &str) -> Option<PathBuf> {
    let target = text.strip_prefix("gitdir: ")?.trim_end_matches(['\r', '\n']);
    (!target.contains('\0')).then(|| crate::paths::resolve(&pointer.with_file_name(target)))
}

/// A host's sessions are writable and are not checked, and a link could make even an unchanged `.git` lead there.
fn is_diverted(path: &Path, content: Option<&Content>) -> bool {
    let target = match content.filter(|_| path.ends_with(".git")) {
        Some(Content::Text { text, .. }) => pointed_at(path, text),
        Some(Content::Link(_)) => Some(crate::paths::resolve(path)),
        _ => None,
    };
    target.is_some_and(|target| crate::sessions::folders().any(|(_, sessions)| target.starts_with(sessions)))
}

fn is_own_file(git_folder: &Path, path: &Path) -> bool {
    IN_GIT_FOLDER.iter().any(|name| path.starts_with(git_folder.join(name)))
}

pub(super) fn root_of<'a>(roots: &'a [PathBuf], path: &Path) -> Option<&'a PathBuf> {
    roots.iter().find(|root| path.starts_with(root))
}
