//! Working out what an undo would change, and what it must leave alone.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::history::{HistoryPlan, Options, Role, Staged};
use crate::load::Loaded;
use crate::manifest::{Entry, Manifest, Place, Repository, Tracking, Unsaved, alike};
use crate::record::{Author, LeftAlone, Record, Why};
use crate::refs::RefChange;
use crate::repository::{Destination, Reader};
use crate::store::{Saved, Store};
use crate::{contents, database, walk};

#[derive(Clone, Debug)]
pub struct Plan {
    /// In order of path.
    pub changes: Vec<Change>,
    pub refs: Vec<RefChange>,
    /// The paths whose place in the index changes, other than by going with their file.
    pub staged: Vec<Staged>,
    pub left_alone: Vec<LeftAlone>,
    pub(crate) histories: Vec<HistoryPlan>,
    pub(crate) loaded: Arc<Loaded>,
    /// Nothing that it needs is pruned meanwhile.
    _lock: Arc<File>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub path: PathBuf,
    /// The git directory that it is in, if any. A preview can name that in place of its many files.
    pub git_folder: Option<PathBuf>,
    /// What the preview found there.
    pub(crate) found: Option<Entry>,
    /// `None` removes what the action made.
    pub(crate) wanted: Option<Entry>,
    /// It has a log, so it may be in use, and is changed through SQLite.
    pub(crate) is_database: bool,
}

impl Change {
    pub fn verb(&self) -> &'static str {
        match (&self.found, &self.wanted) {
            (_, None) => "remove",
            (None, Some(_)) => "restore",
            (Some(_), Some(_)) => "revert",
        }
    }

    pub fn is_folder(&self) -> bool {
        self.wanted.or(self.found).is_some_and(|entry| entry.stamp.is_folder())
    }
}

impl Plan {
    /// The verb and path of each change that says something: no folder that its files imply, and once each whole git
    /// directory and each work tree that goes.
    pub fn outline(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let implied: BTreeSet<_> = self.changes.iter().filter_map(|change| change.path.parent()).collect();
        let removed: BTreeSet<_> = self.changes.iter().filter(|it| it.wanted.is_none()).map(|it| &*it.path).collect();
        let trees = removed.iter().filter(|path| path.ends_with(".git")).filter_map(|git| git.parent());
        let trees: BTreeSet<_> = trees.filter(|tree| removed.contains(tree)).collect();
        fn headed(change: &Change) -> Option<&Path> {
            change.git_folder.as_deref().filter(|git| change.path == git.join("HEAD"))
        }
        let whole: BTreeSet<_> = self.changes.iter().filter_map(headed).collect();
        self.changes.iter().filter_map(move |change| {
            if let Some(tree) = change.path.ancestors().filter(|above| trees.contains(above)).last() {
                return (tree == change.path).then_some((change.verb(), tree));
            }
            let is_implied = change.git_folder.as_deref().is_some_and(|git| whole.contains(git))
                || change.is_folder() && implied.contains(&*change.path);
            Some((change.verb(), headed(change).or((!is_implied).then_some(&change.path))?))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.histories.iter().all(|history| history.refs.is_empty() && history.index.is_empty())
    }
}

struct Planner<'a> {
    store: &'a Store,
    loaded: &'a Loaded,
    record: &'a Record,
    force: bool,
    /// The repositories that were there before, were there after, and still are.
    lasting: Vec<&'a Repository>,
    changes: Vec<Change>,
    left_alone: Vec<LeftAlone>,
}

impl Store {
    /// Changes nothing of the owner's. With `only`, it covers those paths and no refs. `force` takes in what has changed
    /// since, and what may be the owner's.
    pub fn plan(&self, saved: &Saved, only: &[PathBuf], force: bool) -> io::Result<Plan> {
        let lock = self.contents.lock()?;
        let loaded = self.load(saved)?;
        let record = &loaded.record;
        let is_in_part = |path: &Path| saved.path.as_ref().is_none_or(|part| path.starts_with(part));
        let chosen =
            |path: &Path| is_in_part(path) && (only.is_empty() || only.iter().any(|part| path.starts_with(part)));
        let lasts = |repository: &&Repository| {
            record.after.repositories.iter().any(|later| later.git == repository.git)
                && walk::is_git_folder(|name| repository.git.join(name).exists())
        };
        let lasting = record.before.repositories.iter().filter(lasts).collect();
        let mut planner = Planner {
            store: self,
            loaded: &loaded,
            record,
            force,
            lasting,
            changes: Vec::new(),
            left_alone: Vec::new(),
        };

        let mut histories =
            planner.histories(&Options { force, takes_refs: only.is_empty(), chosen: &chosen }, is_in_part);
        let rewinds = histories.iter().any(HistoryPlan::rewinds);
        // A command can go on in the background, so a file that is asked for by name is always looked at.
        let named = only.iter().filter(|path| record.author(path).is_none() && record.before.get(path).is_some());
        let mut paths: Vec<_> = record.changes().chain(named.map(|path| (path.as_path(), Author::Agent))).collect();
        paths.sort_by_key(|(path, _)| *path);
        let mut databases = BTreeSet::new();
        for (path, author) in paths.into_iter().filter(|(path, _)| chosen(path)) {
            let file = database::of_log(path).unwrap_or(path.to_owned());
            if databases.contains(&file) || planner.database(&file) {
                databases.insert(file);
                continue;
            }
            // The files that git checked out go back with the branch.
            let is_checked_out = record.after.get(path).is_some_and(|entry| entry.tracking == Tracking::Clean);
            planner.file(path, if record.is_open && rewinds && is_checked_out { Author::Agent } else { author });
        }
        planner.keep_new_repositories_whole();
        let Planner { mut changes, mut left_alone, lasting, .. } = planner;
        changes.sort_by(|one, other| one.path.cmp(&other.path));

        let change_at = |path: &Path| {
            changes.binary_search_by(|change| change.path.as_path().cmp(path)).ok().map(|at| &changes[at])
        };
        let (mut refs, mut staged) = (Vec::new(), Vec::new());
        for history in &mut histories {
            let is_known = |tree: &Path| lasting.iter().any(|repository| repository.tree.as_deref() == Some(tree));
            history.spare_checked_out(|tree| is_known(tree) || change_at(&tree.join(".git")).is_some());
            refs.extend(history.refs.iter().cloned());
            let tree = history.repository.tree.clone().unwrap_or_default();
            let goes_with_file = |path: &PathBuf| {
                change_at(path).is_some_and(|change| {
                    change.wanted.is_none_or(|wanted| !matches!(wanted.tracking, Tracking::Modified(_)))
                })
            };
            let paths = history.index.keys().map(|name| tree.join(name));
            staged.extend(paths.filter(|path| !goes_with_file(path)).map(|path| Staged { path }));
            let named: BTreeSet<_> = left_alone.iter().map(|left| (left.name.clone(), left.why.to_string())).collect();
            left_alone.extend(
                history.left_alone.drain(..).filter(|left| !named.contains(&(left.name.clone(), left.why.to_string()))),
            );
        }
        Ok(Plan { changes, refs, staged, left_alone, histories, loaded: Arc::new(loaded), _lock: Arc::new(lock) })
    }
}

impl Planner<'_> {
    fn reader<'a>(&'a self, manifest: &'a Manifest) -> Reader<'a> {
        self.store.reader(&self.loaded.saved, manifest)
    }

    /// `None` outside the repositories that last.
    fn role(&self, path: &Path) -> Option<(&Repository, Role)> {
        let innermost = self.record.repository_storing(path)?;
        let repository = self.lasting.iter().find(|repository| repository.git == innermost.git)?;
        Some((repository, Role::of(path.strip_prefix(&repository.git).ok()?)))
    }

    fn histories(&mut self, options: &Options<'_>, is_in_part: impl Fn(&Path) -> bool) -> Vec<HistoryPlan> {
        let roles = self.record.changes().filter(|(path, _)| is_in_part(path)).filter_map(|(path, _)| self.role(path));
        let touched: BTreeSet<_> =
            roles.filter(|(_, role)| *role == Role::RefsOrIndex).map(|(it, _)| it.clone()).collect();
        let mut histories = Vec::new();
        for repository in self.lasting.iter().filter(|it| touched.contains(it) || self.loaded.git.is_some()) {
            let has_shared_refs = repository.git == repository.common || self.loaded.git.is_some();
            match HistoryPlan::of(self.store, self.loaded, repository, has_shared_refs, options) {
                Ok(history) => histories.push(history),
                Err(error) => self.left_alone.push(LeftAlone::new(&repository.git, error)),
            }
        }
        histories
    }

    fn file(&mut self, path: &Path, author: Author) {
        let (wanted, left) = (self.record.before.get(path), self.record.after.get(path));
        let role = self.role(path).map(|(_, role)| role);
        let has_shrunk = wanted.is_some_and(|old| old.stamp.size > left.map_or(0, |new| new.stamp.size));
        let is_shown = match role {
            None => true,
            Some(Role::File) => author == Author::Agent || !self.record.is_open,
            Some(Role::Log) if has_shrunk => false,
            Some(_) => return,
        };
        let why = match self.found(path, [wanted, left]) {
            Err(error) => error.into(),
            Ok(found) if alike(found.as_ref(), wanted) => return,
            Ok(found) => match self.obstacle(path, author, wanted, left, found.as_ref()) {
                Some(why) => why,
                None => return self.change(path, found, wanted.copied(), false),
            },
        };
        self.left_alone.extend(is_shown.then(|| LeftAlone::new(path, why)));
    }

    fn obstacle(
        &self,
        path: &Path,
        author: Author,
        wanted: Option<&Entry>,
        left: Option<&Entry>,
        found: Option<&Entry>,
    ) -> Option<Why> {
        match wanted.map(|wanted| (wanted, wanted.place)) {
            Some((_, Place::Unsaved(reason))) => return Some(Why::Unsaved(reason)),
            Some((_, Place::Rebuildable)) if found.is_none() => return Some(Why::Rebuildable),
            Some((wanted, Place::Link)) if self.reader(&self.record.before).file(wanted).is_none() => {
                return Some(Why::Unsaved(Unsaved::TooLarge));
            }
            _ => {}
        }
        // Any `git status` writes the index of a repository that the action made.
        let is_new_index =
            wanted.is_none() && self.record.after.repositories.iter().any(|it| it.git.join("index") == path);
        match found {
            _ if self.force => None,
            _ if author == Author::Either && !is_new_index => Some(Why::MayBeYours),
            _ if alike(found, left) || is_new_index => None,
            Some(_) => Some(Why::ChangedSince),
            None => Some(Why::DeletedSince),
        }
    }

    fn change(&mut self, path: &Path, found: Option<Entry>, wanted: Option<Entry>, is_database: bool) {
        let git_folder = self.record.repository_storing(path).map(|repository| repository.git.to_path_buf());
        self.changes.push(Change { path: path.to_owned(), git_folder, found, wanted, is_database });
    }

    /// What is there now. It is read only if its stamp cannot tell it from the `known` versions.
    fn found(&self, path: &Path, known: [Option<&Entry>; 2]) -> io::Result<Option<Entry>> {
        // Changes come in order of path, so a link that has taken a folder's place is already on its way out.
        let replaces_link =
            |change: &Change| change.is_folder() && change.found.is_some_and(|found| !found.stamp.is_folder());
        let is_behind_link = path.ancestors().skip(1).any(|above| {
            let at = self.changes.binary_search_by(|change| change.path.as_path().cmp(above));
            at.is_ok_and(|at| replaces_link(&self.changes[at]))
        });
        let is_config = self.role(path).is_some() && path.file_stem().is_some_and(|name| name == "config");
        let real = if is_config { path.canonicalize().unwrap_or(path.to_owned()) } else { path.to_owned() };
        let Some(mut found) = Entry::at(&real)?.filter(|_| !is_behind_link) else { return Ok(None) };
        let mut hashed =
            known.into_iter().flatten().filter(|known| known.id.is_some() && known.place != Place::LinkedObject);
        if (found.stamp.is_file() || found.stamp.is_symlink())
            && hashed.any(|known| known.stamp.size == found.stamp.size)
        {
            found.id = Some(contents::id_of(&real, &found.stamp)?);
        }
        Ok(Some(found))
    }

    /// Plans for a database that has or had a log, by its data. Says whether `file` is one.
    fn database(&mut self, file: &Path) -> bool {
        let Record { before, after, .. } = self.record;
        let parts = database::parts(file);
        let has_log = parts[1..].iter().any(|log| before.get(log).or(after.get(log)).is_some() || log.exists());
        let is_saved = before.get(file).is_some_and(|entry| matches!(entry.place, Place::Copy | Place::Git));
        if !has_log || !is_saved || !database::is_at(file) {
            return false;
        }
        let data_of = |manifest| database::fold(&copy_database(&mut self.reader(manifest), self.store, file)?.1);
        let copy_live = || {
            let folder = self.store.contents.scratch()?;
            let copies = database::parts(&folder.path().join("database"));
            parts
                .iter()
                .zip(&copies)
                .filter(|(part, _)| part.exists())
                .try_for_each(|(part, copy)| fs::copy(part, copy).map(drop))?;
            database::fold(&copies[0])
        };
        let (Ok(wanted), Ok(now), Ok(found)) = (data_of(before), copy_live(), Entry::at(file)) else { return false };
        let (left, mut authors) = (data_of(after).ok(), parts.iter().filter_map(|part| self.record.author(part)));
        let why = match authors.all(|author| author == Author::Agent) {
            _ if wanted == now || left == Some(wanted) => return true,
            false if !self.force => Why::MayBeYours,
            true if left != Some(now) && !self.force => Why::ChangedSince,
            _ => {
                self.change(file, found, before.get(file).copied(), true);
                return true;
            }
        };
        self.left_alone.push(LeftAlone::new(file, why));
        true
    }

    /// A clone or worktree that the action made goes whole, or stays whole if the owner has worked in it.
    fn keep_new_repositories_whole(&mut self) {
        let Record { before, after, .. } = self.record;
        for Repository { git, tree, .. } in
            after.repositories.iter().filter(|it| before.repositories.iter().all(|old| old.git != it.git))
        {
            let new_tree =
                tree.as_deref().filter(|tree| before.get(tree).is_none() && self.record.author(tree).is_some());
            let pointer = tree.as_ref().map(|tree| tree.join(".git"));
            let is_its = |path: &Path| {
                path.starts_with(git)
                    || new_tree.is_some_and(|tree| path.starts_with(tree))
                    || Some(path) == pointer.as_deref()
            };
            let has_moved_on = || {
                let scope = walk::Scope { roots: vec![git.clone()], ..walk::Scope::default() };
                let now = walk::walk(&scope, &Manifest::default(), &self.store.contents.snapshots).unwrap_or_default();
                let mut added = now
                    .all(|entry| entry.stamp.is_file())
                    .filter(|(path, _)| self.record.author(path) != Some(Author::Agent));
                added.any(|(path, _)| {
                    path.strip_prefix(git).is_ok_and(|path| path.starts_with("refs") || path.starts_with("objects"))
                })
            };
            let why = self
                .left_alone
                .iter()
                .find(|left| is_its(&left.name) && left.why != Why::DeletedSince)
                .map(|left| left.why.clone());
            let is_removed = self.changes.iter().any(|change| change.path.starts_with(git));
            if let Some(why) =
                why.or_else(|| (is_removed && !self.force && has_moved_on()).then_some(Why::ChangedSince))
            {
                self.changes.retain(|change| change.wanted.is_some() || !is_its(&change.path));
                self.left_alone.retain(|left| !is_its(&left.name));
                self.left_alone.push(LeftAlone::new(new_tree.unwrap_or(git), why));
            }
        }
    }
}

/// A private copy of a saved database with its log, and the folder that holds it.
pub(crate) fn copy_database(reader: &mut Reader<'_>, store: &Store, file: &Path) -> io::Result<(TempDir, PathBuf)> {
    let folder = store.contents.scratch()?;
    let copy = folder.path().join("database");
    for (part, to) in database::parts(file).iter().zip(database::parts(&copy)) {
        if reader.manifest.get(part).is_some() {
            reader.copy(part, Destination::File(&File::create(to)?))?;
        }
    }
    Ok((folder, copy))
}
