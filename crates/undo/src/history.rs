//! Undoing what an action did to a repository that is still there. git stores its refs and its index in several ways,
//! so they are compared by what they mean, and changed through git.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::load::Loaded;
use crate::manifest::{Manifest, Repository};
use crate::record::{Author, LeftAlone, Record, Why};
use crate::refs::{self, RefChange};
use crate::repository::{Destination, GitState, HEAD, Reader, STASH, SYMBOLIC, git_in, pairs, run_git};
use crate::store::Store;
use crate::{format1, git};

/// What a file in a git directory is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    RefsOrIndex,
    /// It is put back only if a ref or the index needs it.
    Object,
    /// It is put back only if it has lost lines.
    Log,
    /// git writes it in passing.
    Scratch,
    /// Such as the configuration, a hook, or the state of a merge.
    File,
}

impl Role {
    pub(crate) fn of(relative: &Path) -> Self {
        let first = relative.iter().next().and_then(|first| first.to_str()).unwrap_or_default();
        match first {
            "refs" | "packed-refs" | "reftable" | "index" | HEAD => Self::RefsOrIndex,
            "logs" if relative.ends_with(STASH) => Self::RefsOrIndex,
            "objects" | "lfs" => Self::Object,
            "logs" => Self::Log,
            _ if first.starts_with("sharedindex.") => Self::Object,
            "FETCH_HEAD" | "ORIG_HEAD" | "AUTO_MERGE" | "COMMIT_EDITMSG" | "gc.log" | "gc.pid" => Self::Scratch,
            "info" if relative.ends_with("refs") => Self::Scratch,
            _ => Self::File,
        }
    }
}

/// A path whose place in the index is put back.
#[derive(Clone, Debug, Serialize)]
pub struct Staged {
    #[serde(serialize_with = "as_text")]
    pub(crate) path: PathBuf,
}

fn as_text<S: serde::Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(&path.display())
}

impl Staged {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

type Versions = Vec<String>;

#[derive(Clone, Debug)]
pub(crate) struct HistoryPlan {
    pub(crate) repository: Repository,
    pub(crate) refs: Vec<RefChange>,
    /// As they are, and as they are wanted.
    stashes: [Vec<(String, String)>; 2],
    /// Each path from the work tree, with its versions as they are and as they are wanted.
    pub(crate) index: BTreeMap<PathBuf, [Versions; 2]>,
    /// The saved index can take this one's place, with its flags.
    is_whole_index: bool,
    pub(crate) left_alone: Vec<LeftAlone>,
}

pub(crate) struct Options<'a> {
    pub(crate) force: bool,
    /// False when only some paths were asked for.
    pub(crate) takes_refs: bool,
    pub(crate) chosen: &'a dyn Fn(&Path) -> bool,
}

impl HistoryPlan {
    /// `has_shared_refs` is false for all but one of the work trees that share them.
    pub(crate) fn of(
        store: &Store,
        loaded: &Loaded,
        repository: &Repository,
        has_shared_refs: bool,
        options: &Options<'_>,
    ) -> io::Result<Self> {
        let record = &loaded.record;
        let state = |manifest| saved_state(&store.reader(&loaded.saved, manifest), repository);
        let (before, after) = match &loaded.git {
            Some(stored) => (stored.before.clone(), stored.after.clone()),
            None => (state(&record.before)?, state(&record.after)?),
        };
        let now = GitState::of(&repository.git)?;
        let mut plan = Self {
            repository: repository.clone(),
            refs: Vec::new(),
            stashes: [now.stashes.clone(), now.stashes.clone()],
            index: BTreeMap::new(),
            is_whole_index: false,
            left_alone: Vec::new(),
        };
        let states = [&before, &after, &now];
        if options.takes_refs {
            let is_its_own = |name: &&String| if *name == HEAD { repository.tree.is_some() } else { has_shared_refs };
            for name in before.refs.keys().chain(after.refs.keys()).filter(is_its_own).collect::<BTreeSet<_>>() {
                plan.plan_ref(record, name, states.map(|state| state.refs.get(name)), options.force);
            }
            if has_shared_refs {
                plan.plan_stashes(record, states, options.force);
            }
        }
        if let Some(tree) = &repository.tree {
            plan.plan_index(record, tree, states, options);
            plan.is_whole_index &= record.before.get(&repository.git.join("index")).is_some();
        }
        Ok(plan)
    }

    fn author_of_ref(&self, record: &Record, name: &str) -> Author {
        let Repository { git, common, .. } = &self.repository;
        let home = if name == HEAD { git } else { common };
        let files = [
            home.join(name),
            home.join("logs").join(name),
            home.join("packed-refs"),
            home.join("reftable/tables.list"),
        ];
        files.iter().find_map(|file| record.author(file)).unwrap_or(Author::Agent)
    }

    fn plan_ref(&mut self, record: &Record, name: &str, [before, after, now]: [Option<&String>; 3], force: bool) {
        // It follows the remote, which an undo here does not change.
        let was_fetched = name.starts_with("refs/remotes/") && after.is_some();
        let Some(change) = RefChange::between(name, now, before).filter(|_| before != after && !was_fetched) else {
            return;
        };
        let precedes =
            |old: &str, new: &str| run_git(&self.repository.git, &["merge-base", "--is-ancestor", old, new]).is_ok();
        let author = match (before, after) {
            _ if !record.is_open => self.author_of_ref(record, name),
            // The end was never reported, so whatever lost no commits is taken for later work.
            (Some(_), None) => Author::Agent,
            (Some(old), Some(new)) if precedes(new, old) => Author::Agent,
            (Some(old), Some(new)) if !precedes(old, new) && !new.starts_with(SYMBOLIC) => Author::Either,
            _ => Author::Other,
        };
        match author {
            Author::Other => {}
            Author::Either if !force => self.left_alone.push(LeftAlone::new(name, Why::MayBeYours)),
            _ if now != after && !force => {
                let why = before.map_or(Why::ChangedSince, |commit| Why::MovedOn(commit.clone()));
                self.left_alone.push(LeftAlone::new(name, why));
            }
            _ => self.refs.push(change),
        }
    }

    fn plan_stashes(&mut self, record: &Record, [before, after, now]: [&GitState; 3], force: bool) {
        let author = if record.is_open { Author::Agent } else { self.author_of_ref(record, STASH) };
        if author == Author::Other {
            return;
        }
        let has = |state: &GitState, commit: &str| state.stashes.iter().any(|(kept, _)| kept == commit);
        let is_added = |(commit, _): &(String, String)| !has(before, commit) && has(after, commit);
        if author == Author::Either && !force && now.stashes.iter().any(is_added) {
            self.left_alone.push(LeftAlone::new(STASH, Why::MayBeYours));
        }
        let mut wanted = Vec::new();
        for (commit, message) in now.stashes.iter().filter(|(commit, _)| !has(before, commit)) {
            let is_the_actions = has(after, commit) && !record.is_open && (author == Author::Agent || force);
            match is_the_actions {
                true => self.refs.push(RefChange::Unstash { message: message.clone(), commit: commit.clone() }),
                false => wanted.push((commit.clone(), message.clone())),
            }
        }
        for (commit, message) in before.stashes.iter().filter(|(commit, _)| has(now, commit) || !has(after, commit)) {
            let change = RefChange::Restash { message: message.clone(), commit: commit.clone() };
            self.refs.extend((!has(now, commit)).then_some(change));
            wanted.push((commit.clone(), message.clone()));
        }
        self.stashes[1] = wanted;
    }

    fn plan_index(&mut self, record: &Record, tree: &Path, states: [&GitState; 3], options: &Options<'_>) {
        let [before, after, now] = states;
        let of_index = record.author(&self.repository.git.join("index")).unwrap_or(Author::Agent);
        let mut wanted = now.index.clone();
        for name in before.index.keys().chain(after.index.keys().filter(|name| !before.index.contains_key(*name))) {
            let [old, left, found] = states.map(|state| state.index.get(name));
            if old == left || old == found || !(options.chosen)(&tree.join(name)) {
                continue;
            }
            // Any `git status` writes the index, so where two have, each path goes with its file.
            let author = match of_index {
                Author::Either if record.is_open && self.rewinds() => Author::Agent,
                Author::Either => record.author(&tree.join(name)).unwrap_or(Author::Either),
                author => author,
            };
            let why = match author {
                Author::Other => continue,
                Author::Either if !options.force => Why::MayBeYours,
                _ if found != left && !options.force => {
                    Why::StagedSince(old.and_then(|old| Some(old.first()?.split(' ').nth(1)?.to_owned())))
                }
                _ => {
                    self.index.insert(name.clone(), [found, old].map(|versions| versions.cloned().unwrap_or_default()));
                    wanted.remove(name);
                    wanted.extend(old.map(|old| (name.clone(), old.clone())));
                    continue;
                }
            };
            self.left_alone.push(LeftAlone::new(tree.join(name), why));
        }
        self.is_whole_index = wanted == before.index;
    }

    pub(crate) fn rewinds(&self) -> bool {
        self.refs.iter().any(|change| matches!(change, RefChange::MoveBack { .. }))
    }

    /// Moving a branch would pull it from under a work tree that this undo does not put back.
    pub(crate) fn spare_checked_out(&mut self, is_put_back: impl Fn(&Path) -> bool) {
        if self.refs.is_empty() {
            return;
        }
        let listed =
            run_git(&self.repository.git, &["for-each-ref", "--format=%(refname) %(worktreepath)", "refs/heads"]);
        let own_tree = self.repository.tree.as_deref();
        // git names its own folder for a work tree that it is not run in.
        let is_elsewhere = |tree: &Path| {
            tree != &*self.repository.git && Some(tree) != own_tree && tree.exists() && !is_put_back(tree)
        };
        for (branch, tree) in pairs(&listed.unwrap_or_default()).filter(|(_, tree)| is_elsewhere(Path::new(tree))) {
            let moves = |change: &mut RefChange| matches!(change, RefChange::MoveBack { name, .. } | RefChange::Remove { name, .. } if *name == branch);
            if self.refs.extract_if(.., moves).count() > 0 {
                self.left_alone.push(LeftAlone::new(&branch, Why::CheckedOut(tree.into())));
            }
        }
    }

    /// Takes back any objects that git has pruned since.
    pub(crate) fn recover_objects(&self, loaded: &Loaded, reader: &mut Reader<'_>) -> io::Result<()> {
        let staged =
            self.index.values().flat_map(|[_, wanted]| wanted).filter(|version| !version.starts_with("160000"));
        let staged = staged.filter_map(|version| version.split(' ').nth(1));
        let wanted: Vec<_> = self.refs.iter().filter_map(RefChange::wanted).chain(staged).collect();
        let mut check = git_in(&self.repository.git);
        check.args(["rev-list", "--quiet", "--objects", "--stdin", "--not", "--all"]);
        if wanted.is_empty() || git::feed(&mut check, wanted.join("\n").as_bytes()).is_ok() {
            return Ok(());
        }
        let mut packs = loaded.git.iter().flat_map(|stored| &stored.packs);
        packs.try_for_each(|pack| format1::unpack(&self.repository.git, pack))?;
        restore_missing(reader, &self.repository.common.join("objects"), |_| true).map(drop)
    }

    /// Gives the number of refs that it changed, and the names under which it kept commits.
    pub(crate) fn apply_refs(&self, failed: &mut Vec<LeftAlone>) -> (usize, Vec<String>) {
        let (folder, mut count) = (&self.repository.git, 0);
        // A branch must go before one that has its name as a folder can come back.
        let (removals, others): (Vec<_>, Vec<_>) = self.refs.iter().partition(|change| change.verb() == "remove");
        for change in removals.into_iter().chain(others).filter(|change| !change.is_stash()) {
            match change
                .abandoned()
                .map_or(Ok(()), |commit| refs::keep(folder, commit))
                .and_then(|()| change.apply(folder))
            {
                Ok(()) => count += 1,
                Err(error) => failed.push(LeftAlone::new(change.to_string(), error)),
            }
        }
        if let stashes @ 1.. = self.refs.iter().filter(|change| change.is_stash()).count() {
            match refs::set_stashes(folder, &self.stashes[0], &self.stashes[1]) {
                Ok(()) => count += stashes,
                Err(error) => failed.push(LeftAlone::new("the stashes", error)),
            }
        }
        let abandoned: BTreeSet<_> = self.refs.iter().filter_map(RefChange::abandoned).collect();
        (count, abandoned.into_iter().filter_map(|commit| refs::keep_only_if_needed(folder, commit)).collect())
    }

    pub(crate) fn apply_index(&self, reader: &mut Reader<'_>) -> io::Result<()> {
        let (folder, Some(tree)) =
            (&self.repository.git, self.repository.tree.as_ref().filter(|_| !self.index.is_empty()))
        else {
            return Ok(());
        };
        let now = GitState::of(folder)?.index;
        if self.index.iter().any(|(name, [found, _])| now.get(name).unwrap_or(&Vec::new()) != found) {
            return Err(io::Error::other("it changed after the preview"));
        }
        if self.is_whole_index {
            restore_missing(reader, folder, |path| {
                path.parent() == Some(folder) && path.with_extension("").ends_with("sharedindex")
            })?;
            // This is git's own way to replace it.
            let (index, lock) = (folder.join("index"), folder.join("index.lock"));
            let file = File::create_new(&lock)?;
            // With a later time, git would trust the entries that it had meant to check again.
            let written = reader.manifest.get(&index).map(|entry| entry.stamp.time());
            let copied = reader
                .copy(&index, Destination::File(&file))
                .and_then(|()| written.map_or(Ok(()), |time| file.set_modified(time)));
            return copied.and_then(|()| fs::rename(&lock, index)).inspect_err(|_| drop(fs::remove_file(lock)));
        }
        let mut lines = Vec::new();
        for (name, [found, wanted]) in &self.index {
            let removal = found.first().and_then(|version| version.split(' ').nth(1)).map(|id| format!("0 {id} 0"));
            for version in removal.iter().chain(wanted) {
                lines.extend([version.as_bytes(), b"\t", name.as_os_str().as_bytes(), b"\0"].concat());
            }
        }
        let mut git = git::command(if tree.is_dir() { tree } else { folder });
        git::feed(git.env("GIT_DIR", &**folder).args(["update-index", "-z", "--index-info"]), &lines).map(drop)
    }
}

fn saved_state(reader: &Reader<'_>, repository: &Repository) -> io::Result<GitState> {
    let is_missing = |manifest: &Manifest, folder: &Path| {
        let mut unsaved = manifest.under(folder, |entry| entry.unsaved().is_some());
        unsaved.any(|(path, _)| path.strip_prefix(folder).is_ok_and(|path| Role::of(path) == Role::RefsOrIndex))
    };
    if is_missing(reader.manifest, &repository.git) || is_missing(reader.manifest, &repository.common) {
        return Err(io::Error::other("its refs and index could not all be saved"));
    }
    GitState::of(reader.repository(repository)?.path())
}

/// Puts back the saved files under `folder` that are gone and `wanted`. Says whether there were any.
pub(crate) fn restore_missing(
    reader: &mut Reader<'_>,
    folder: &Path,
    wanted: impl Fn(&Path) -> bool,
) -> io::Result<bool> {
    let saved = reader.manifest.under(folder, |entry| entry.unsaved().is_none());
    let missing: Vec<_> = saved.filter(|(path, _)| wanted(path) && path.symlink_metadata().is_err()).collect();
    for (path, entry) in &missing {
        crate::write::put(reader, path, entry)?;
    }
    Ok(!missing.is_empty())
}
