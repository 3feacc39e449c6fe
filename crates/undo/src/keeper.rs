//! Saving what one action would destroy, at the checkpoint's request.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use consent::{Capability, Effect};
use gate::{Keeper, Kept, text};
use ledger::Deed;

use crate::manifest::{Kind, Reach, Selection, State};
use crate::store::Taken;
use crate::{Saved, Store, git};

pub struct Safekeeper<'a> {
    store: Store,
    workspace: Option<&'a Path>,
    /// What the action would delete or overwrite inside the workspace.
    at_risk: &'a [PathBuf],
    taken: RefCell<Vec<Saved>>,
}

impl<'a> Safekeeper<'a> {
    /// `None` when the action destroys no file, which spares the checkpoint a step.
    pub fn new(store: Store, workspace: Option<&'a Path>, at_risk: &'a [PathBuf], effects: &[Effect]) -> Option<Self> {
        let destroys = |effect: &Effect| effect.capability == Capability::GitDiscard || changes_files(effect);
        (!at_risk.is_empty() || effects.iter().any(destroys)).then(|| Self {
            store,
            workspace,
            at_risk,
            taken: RefCell::default(),
        })
    }

    /// The snapshots to settle once the action has run.
    pub fn into_taken(self) -> Vec<Saved> {
        self.taken.into_inner()
    }

    /// One selection for each work tree, or for a workspace that is none.
    fn selections(&self, effects: &[Effect]) -> io::Result<Vec<Selection>> {
        let mut selections: BTreeMap<Option<&Path>, Selection> = BTreeMap::new();
        for path in self.at_risk {
            let is_root = Some(path.as_path()) == self.workspace;
            // A nested repository cannot stand in for its own git directory.
            let steps_up = if is_root { 0 } else { 1 + usize::from(path.ends_with(".git")) };
            let tree = path.ancestors().nth(steps_up).and_then(git::tree_of);
            let tree = tree.filter(|tree| self.workspace.is_some_and(|workspace| tree.starts_with(workspace)));
            selections.entry(tree).or_default().paths.push((path.as_path().into(), Reach::Delete));
        }
        let discards: Vec<_> = effects.iter().filter(|effect| effect.capability == Capability::GitDiscard).collect();
        let mut removed = Vec::new();
        for discard in &discards {
            let tree = discard.target.path.as_deref().and_then(|path| git::tree_of(Path::new(path)));
            let tree = tree.ok_or_else(|| io::Error::other("the text does not show which repository it is in"))?;
            let words: Vec<_> = discard.text.split_whitespace().collect();
            if words.windows(2).any(|pair| matches!(pair, ["worktree", "remove" | "prune"])) {
                removed.extend(git::linked_trees(tree, &discard.text)?);
                continue;
            }
            let selection = selections.entry(Some(tree)).or_default();
            let names_ref = discard.target.branch.is_some() || discard.target.name.is_some();
            selection.refs |= names_ref
                || moves_branch(discard)
                || !says(discard, &["checkout", "restore", "reset", "clean", "switch", "rm"]);
            let only_resets = discards
                .iter()
                .all(|discard| says(discard, &["checkout", "restore", "reset", "switch", "branch", "stash"]));
            let reach = if only_resets { Reach::Reset } else { Reach::Clean };
            // In `git stash && git stash drop`, what is dropped is still in the work tree.
            let unlisted = says(discard, &["stash"])
                || (selection.paths.is_empty() && !says(discard, &["branch", "tag", "reflog", "gc"]));
            selection.index = true;
            let mut whole_tree = selection.paths.iter_mut().filter(|(path, _)| path.0 == tree);
            match (whole_tree.next(), whole_tree.next()) {
                (Some((_, listed)), None) => *listed = reach,
                (None, _) if unlisted => selection.paths.push((tree.into(), reach)),
                // Listed twice, it is at risk from a deletion as well.
                _ => {}
            }
        }
        // What is inside the workspace is at risk already.
        removed.retain(|tree| !self.at_risk.iter().any(|path| tree.starts_with(path)));
        let whole = |tree: &PathBuf| Selection {
            tree: Some(tree.as_path().into()),
            paths: vec![(tree.as_path().into(), Reach::Clean)],
            ..Selection::default()
        };
        let selections =
            selections.into_iter().map(|(tree, selection)| Selection { tree: tree.map(Into::into), ..selection });
        Ok(selections.chain(removed.iter().map(whole)).collect())
    }

    fn keep_workspace(&self, effects: &[Effect], deeds: &mut Vec<Deed>) -> io::Result<()> {
        for selection in self.selections(effects)? {
            let Taken { saved, rescued, too_large } = self.store.take(&selection)?;
            let base = selection.tree.as_ref().map(|tree| tree.0.as_path()).or(self.workspace).unwrap_or(Path::new(""));
            let names = |paths: &[PathBuf]| {
                text::list(paths.iter().map(|path| path.strip_prefix(base).unwrap_or(path).display()), 3)
            };
            let summary = match (rescued.is_empty(), selection.refs) {
                (true, false) => None,
                (true, true) => Some("saved the branches and stashes".to_owned()),
                (false, false) => Some(format!("saved {}", names(&rescued))),
                (false, true) => Some(format!("saved {}, with the branches and stashes", names(&rescued))),
            };
            if let Some(summary) = summary {
                deeds.push(saved.deed(summary));
                self.taken.borrow_mut().push(saved);
            }
            if !too_large.is_empty() {
                let summary =
                    gate::redact(&format!("did not save {}: ignored by git, and too large", names(&too_large)));
                deeds.push(Deed { summary, ..Deed::default() });
            }
        }
        Ok(())
    }

    /// These were granted, so they go ahead even unsaved. Their notice then says that they cannot be undone.
    fn keep_outside(&self, effects: &[Effect], kept: &mut Kept) {
        let savable = |(index, effect): (usize, &Effect)| {
            let path = effect.target.path.clone().filter(|_| changes_files(effect))?;
            match Path::new(&path).symlink_metadata() {
                Ok(file) => State::outline(&file).kind != Kind::Special,
                Err(_) => effect.capability == Capability::FsWrite && !path.contains('*'),
            }
            .then_some((index, path))
        };
        let targets: Vec<_> = effects.iter().enumerate().filter_map(savable).collect();
        let paths: Vec<PathBuf> = targets.iter().map(|(_, path)| path.into()).collect();
        if !paths.is_empty()
            && let Ok(saved) = self.store.take_exact(&paths)
        {
            let part = |(index, path)| (index, Saved { path: Some(path), ..saved.clone() }.inverse());
            kept.inverses.extend(targets.into_iter().map(part));
            self.taken.borrow_mut().push(saved);
        }
    }
}

impl Keeper for Safekeeper<'_> {
    fn keep(&self, effects: &[Effect]) -> Kept {
        let mut kept = Kept::default();
        kept.failure = self.keep_workspace(effects, &mut kept.workspace).err().map(|error| error.to_string());
        self.keep_outside(effects, &mut kept);
        kept
    }
}

fn changes_files(effect: &Effect) -> bool {
    matches!(effect.capability, Capability::FsWrite | Capability::FsDelete)
}

/// Whether the first of git's verbs in the text is one of `verbs`. A discard of any other kind has everything saved.
fn says(effect: &Effect, verbs: &[&str]) -> bool {
    const KNOWN: &[&str] =
        &["checkout", "restore", "reset", "clean", "switch", "rm", "branch", "stash", "tag", "reflog", "gc"];
    let mut words = effect.text.split_whitespace();
    let mut known = words.by_ref().filter(|word| KNOWN.contains(word));
    known.next().is_some_and(|verb| verbs.contains(&verb)) && known.all(|word| word != "clean")
}

/// A reset to another commit, or a checkout that starts a branch afresh.
fn moves_branch(effect: &Effect) -> bool {
    let mut words = effect.text.split_whitespace();
    let restarts = words.clone().any(|word| matches!(word, "-B" | "--force-create"));
    let is_revision = |word: &str| word != "HEAD" && !word.starts_with('-') && !word.contains('>');
    restarts || (words.any(|word| word == "reset") && words.any(is_revision))
}
