//! Working out what an undo would change, and what it must leave alone.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use crate::git::Known;
use crate::manifest::{Entry, Kind, Manifest, State};
use crate::store::present;
use crate::{RefChange, Saved, Staged, Store};

#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) saved: Saved,
    /// The work tree, if the snapshot was of one.
    pub tree: Option<PathBuf>,
    /// In order of path.
    pub changes: Vec<Change>,
    pub refs: Vec<RefChange>,
    /// Versions to put back in the index.
    pub staged: Vec<Staged>,
    pub left_alone: Vec<LeftAlone>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub path: PathBuf,
    /// What the preview found there.
    pub(crate) found: Option<State>,
    /// `None` removes what the action made.
    pub(crate) wanted: Option<Entry>,
}

#[derive(Clone, Debug)]
pub struct LeftAlone {
    /// A path or a ref.
    pub name: PathBuf,
    pub why: String,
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
        self.wanted
            .as_ref()
            .map(|entry| &entry.state)
            .or(self.found.as_ref())
            .is_some_and(|state| state.kind == Kind::Folder)
    }
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.refs.is_empty() && self.staged.is_empty()
    }
}

fn by_path(manifest: &Manifest) -> BTreeMap<&Path, &Entry> {
    manifest.entries.iter().map(|entry| (entry.path.0.as_path(), entry)).collect()
}

/// A folder's contents are entries of their own, so any two folders are alike.
fn alike(one: Option<&State>, other: Option<&State>) -> bool {
    one == other || one.zip(other).is_some_and(|(one, other)| one.kind == Kind::Folder && other.kind == Kind::Folder)
}

impl Store {
    /// Changes nothing. With `only`, it covers those paths and no refs. `force` takes in files changed since.
    pub fn plan(&self, saved: &Saved, only: &[PathBuf], force: bool) -> io::Result<Plan> {
        let (before, after) = (self.before(saved)?, self.after(saved)?);
        let tree = before.selection.tree.as_ref().map(|tree| tree.0.clone());
        let mut plan = Plan {
            saved: saved.clone(),
            tree,
            changes: Vec::new(),
            refs: Vec::new(),
            staged: Vec::new(),
            left_alone: Vec::new(),
        };
        let is_settled = after.is_some();
        let after = after.map_or_else(|| present(&before), Ok)?;
        let (old, new) = (by_path(&before), by_path(&after));
        let unsaved: HashSet<&Path> =
            before.too_large.iter().chain(&before.passed_over).map(|path| path.0.as_path()).collect();
        let chosen = |path: &Path| {
            saved.path.as_ref().is_none_or(|part| path.starts_with(part))
                && (only.is_empty() || only.iter().any(|part| path.starts_with(part)))
        };
        let known =
            std::cell::LazyCell::new(|| plan.tree.as_deref().map(|tree| Known::of(tree, &[])).unwrap_or_default());
        let (rewound, moved_on) = plan_refs(&before, is_settled.then_some(&after));

        for path in old.keys().chain(new.keys()).copied().filter(|path| chosen(path)).collect::<BTreeSet<_>>() {
            let (wanted, left) = (old.get(path).copied(), new.get(path).map(|entry| &entry.state));
            let wanted_state = wanted.map(|entry| &entry.state);
            // A command can go on in the background, so a file that is asked for by name is always looked at.
            let is_untouched = alike(wanted_state, left) && !only.iter().any(|named| named == path);
            if is_untouched || (wanted.is_none() && path.ancestors().any(|part| unsaved.contains(part))) {
                continue;
            }
            let found = State::of(path);
            let is_the_actions = |found: &State| match wanted {
                _ if is_settled => alike(Some(found), left),
                // Nobody said how the action ended, so only what git itself put there can be told from later work.
                Some(entry) => {
                    let at_head = || Some(&known.committed.get(path)?.blob);
                    entry.committed.as_ref() == Some(&found.blob)
                        || (!rewound.is_empty() && at_head() == Some(&found.blob))
                }
                None => false,
            };
            let why = match &found {
                Ok(found) if alike(found.as_ref(), wanted_state) => continue,
                Ok(Some(found)) if !force && !is_the_actions(found) && is_settled => "it has changed since".into(),
                Ok(Some(found)) if !force && !is_the_actions(found) => "what is there now may be later work".into(),
                Ok(None) if !force && is_settled && left.is_some() => "it has been deleted since".into(),
                Ok(found) => {
                    plan.changes.push(Change { path: path.to_owned(), found: found.clone(), wanted: wanted.cloned() });
                    continue;
                }
                Err(error) => error.to_string(),
            };
            plan.left_alone.push(LeftAlone { name: path.to_owned(), why });
        }
        for staged in before.staged.iter().filter(|staged| chosen(staged.path())) {
            match staged.plan(&known, only.is_empty() && !rewound.is_empty()) {
                Ok(wanted) => plan.staged.extend(wanted.then(|| staged.clone())),
                Err(left) => plan.left_alone.push(left),
            }
        }
        let lost = before.too_large.iter().map(|path| &path.0).filter(|path| chosen(path) && !path.exists());
        plan.left_alone
            .extend(lost.map(|path| LeftAlone { name: path.clone(), why: "it was too large to save".into() }));
        if only.is_empty() {
            plan.left_alone.extend(moved_on);
            plan.refs = rewound;
        }
        Ok(plan)
    }
}

fn plan_refs(before: &Manifest, after: Option<&Manifest>) -> (Vec<RefChange>, Vec<LeftAlone>) {
    let (Some(refs), Some(tree)) = (&before.refs, &before.selection.tree) else { return Default::default() };
    refs.plan(after.and_then(|after| after.refs.as_ref()), &tree.0)
        .unwrap_or_else(|error| (Vec::new(), vec![LeftAlone { name: "the branches".into(), why: error.to_string() }]))
}
