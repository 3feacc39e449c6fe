//! Commands that throw work away without naming the files: git's discards, archives and generators.

use std::path::Path;

use consent::{Capability, Quantity, Target};

use super::Command;
use crate::Entry;
use crate::findings::at_path;
use crate::paths::{Change, known_part};
use crate::report::Harm;
use crate::shell::Walk;
use crate::text::{PLAIN, fits, has_hole, known, last_part};

/// How many words may come before a generator's verb, as in `vercel env pull`.
const MOST_WORDS: usize = 3;
const MOST_PATHS: usize = 64;

impl Walk<'_> {
    /// A rule's `git.discard`, of some paths or of the whole work tree.
    pub(super) fn discard_by_rule(&mut self, paths: &[String], call: &Command<'_>) {
        let has_revision = || call.operands().iter().any(|word| *word != "HEAD");
        let harms: &[Harm] = match call.args.raw.first().map(String::as_str).filter(|_| call.name == "git") {
            Some("clean" | "rm") => &[Harm::Delete],
            Some("worktree") => {
                self.risk_worktrees(&call.operands());
                &[]
            }
            // Another commit may have a file that is untracked here.
            Some("restore") if call.args.has("-s --source") => &[Harm::Discard, Harm::Unnamed],
            Some("submodule") if call.args.raw.iter().any(|word| word == "deinit") => &[Harm::Delete],
            Some("reset") if !has_revision() => &[Harm::Discard],
            Some("restore" | "checkout-index" | "read-tree" | "submodule" | "merge") => &[Harm::Discard],
            Some("reflog" | "gc" | "prune" | "repack") => &[Harm::History],
            Some(_) => &[Harm::Discard, Harm::History],
            // Another system's idea of a tracked file need not be git's.
            None => &[Harm::Discard, Harm::History, Harm::Unnamed],
        };
        self.discard(paths, harms, Target::default());
    }

    /// Work under some paths, or in the whole work tree, would be lost.
    pub(super) fn discard(&mut self, paths: &[String], harms: &[Harm], mut target: Target) {
        let root = self.repository().map(|repository| repository.root.to_string_lossy().into_owned());
        target.path = root.clone().or_else(|| known(&self.state.cwd));
        match root {
            Some(root) if !self.is_own_tree(&root) => {
                self.found.add_many(Capability::FsDelete, at_path(Some(root)), Quantity::Unbounded)
            }
            Some(root) => {
                for path in if paths.is_empty() { std::slice::from_ref(&root) } else { paths } {
                    // A pathspec with a pattern or magic may match anywhere.
                    let resolved = self.resolve(path).filter(|path| !path.contains(['*', '?', '[', ':']));
                    let resolved = resolved.filter(|path| Path::new(path).starts_with(&root)).unwrap_or(root.clone());
                    harms.iter().for_each(|&harm| self.found.risk(known_part(&resolved).0, harm));
                }
            }
            None => {}
        }
        self.found.add(Capability::GitDiscard, target);
    }

    /// Any other repository is a place like any other outside the workspace.
    fn is_own_tree(&self, root: &str) -> bool {
        let (world, tree) = (self.found.world, Path::new(root));
        let shares_history = |workspace: &Path| {
            let [own, its] = [workspace, tree].map(|folder| world.repository(folder).map(|found| found.common_dir));
            own == its
        };
        self.found.in_workspace(root) || self.found.is_temporary(root) || world.workspace().is_some_and(shares_history)
    }

    /// Later commands may work in a new tree as they would in the workspace. git makes none over existing files.
    pub(super) fn add_worktree(&mut self, path: &str) {
        match self.resolve(path).filter(|place| self.found.suits_work_tree(place)) {
            Some(place) if self.found.entry(&place).is_none() => self.found.new_trees.push(place.into()),
            Some(_) => {}
            None => self.change(path, Change::Create),
        }
    }

    /// Even unforced, a removal takes a worktree's ignored files. git also takes the last parts of a path for its name.
    pub(super) fn risk_worktrees(&mut self, names: &[&str]) {
        let world = self.found.world;
        if let Some(records) = self.repository().map(|repository| repository.common_dir.join("worktrees")) {
            for record in world.names(&records).iter().map(|name| records.join(name)) {
                let pointer = world.text(&record.join("gitdir")).unwrap_or_default();
                let tree = pointer.trim_end().strip_suffix("/.git");
                let Some(tree) = tree.and_then(|tree| self.found.resolve(&record.to_string_lossy(), tree, true)) else {
                    continue;
                };
                let is_named = |name: &&str| {
                    known(name).is_none()
                        || Path::new(&tree).ends_with(name)
                        || self.resolve(name).as_ref() == Some(&tree)
                };
                if names.iter().any(is_named) {
                    self.found.risk(&tree, Harm::Delete);
                }
            }
        }
    }

    /// The current work tree, if it is the workspace's or shares its history.
    fn own_root(&mut self) -> Option<String> {
        let root = self.repository()?.root.to_string_lossy().into_owned();
        let is_scratch = self.found.is_temporary(&root) && !self.found.in_workspace(&root);
        (self.is_own_tree(&root) && !is_scratch).then_some(root)
    }

    pub(super) fn may_replace_ignored(&mut self) {
        if let Some(root) = self.own_root() {
            self.found.risk(&root, Harm::Checkout);
        }
    }

    /// An operand that is no file may be a commit, a pattern or a file that has gone, so it stands for all.
    pub(super) fn git_unstage(&mut self, call: &Command<'_>) {
        let Some(root) = self.own_root() else { return };
        let operands = call.operands().into_iter().filter(|word| *word != "HEAD");
        let paths: Option<Vec<_>> = operands.map(|word| self.entry(word).and(self.resolve(word))).collect();
        for path in paths.filter(|paths| !paths.is_empty()).unwrap_or(vec![root]) {
            self.found.risk(&path, Harm::Unstage);
        }
    }

    /// `git tag -d`, `git tag -f` and `git branch -M`. git keeps no log of the ref that these drop.
    pub(super) fn git_replace_ref(&mut self, call: &Command<'_>) {
        let (Some(root), Some(repository)) = (self.own_root(), self.repository()) else { return };
        let exists = |kind: &str, name: &str| {
            has_hole(name) || repository.has_ref(self.found.world, &format!("refs/{kind}/{name}"))
        };
        let operands = call.operands();
        let drops_one = match call.args.raw.first().is_some_and(|verb| verb == "tag") {
            true => operands.iter().any(|name| exists("tags", name)),
            false => operands.last().is_some_and(|&to| repository.branch.as_deref() != Some(to) && exists("heads", to)),
        };
        if drops_one {
            self.found.risk(&root, Harm::History);
        }
    }

    /// Unless a program is known to spare a file's bytes, it may write over them.
    pub(super) fn edit_by_rule(&mut self, paths: &[String], call: &Command<'_>) {
        let is_sparing = fits(catalog::list("generators").setting("sparing"), last_part(call.name));
        for path in paths.iter().filter(|path| *path != "-") {
            self.change(path, Change::Edit);
            if !is_sparing && self.entry(path).is_some_and(|entry| entry != Entry::Folder) {
                self.overwrite_in_place(path);
            }
        }
    }

    /// `git rm` takes only tracked files, so the top of a work tree keeps its history.
    pub(super) fn git_remove(&mut self, call: &Command<'_>) {
        for path in call.operands() {
            let is_top = self.entry(&format!("{path}/.git")).is_some();
            self.change(&if is_top { format!("{path}/{PLAIN}") } else { path.to_owned() }, Change::Delete);
        }
    }

    /// `git apply` and its like, which rewrite the files that a patch names.
    pub(super) fn git_patch(&mut self) {
        match self.repository().map(|repository| repository.root.to_string_lossy().into_owned()) {
            Some(root) if self.is_own_tree(&root) => self.found.risk(&root, Harm::Unnamed),
            Some(root) => self.change(&root, Change::Edit),
            None => self.may_rewrite_anything(),
        }
    }

    pub(super) fn note_generator(&mut self, name: &str, arguments: &[String]) {
        let (list, name) = (catalog::list("generators"), last_part(name));
        let mut words = arguments.iter().filter(|word| !word.starts_with('-')).take(MOST_WORDS);
        let has_verb = words.any(|word| fits(list.setting("verbs"), word)) && !fits(list.setting("except"), name);
        if has_verb || fits(list.setting("programs"), name) {
            self.may_rewrite_anything();
        }
        // An archiver's operands are what it reads, and it unlinks each file first unless it is told not to.
        let unpacks_in_place = fits(list.setting("programs"), name)
            && arguments.iter().any(|word| word == "--overwrite")
            || matches!(arguments, [flag, module, verb, ..] if flag == "-m" && fits("zipfile|tarfile", module) && fits("-e|--extract", verb));
        if unpacks_in_place {
            self.overwrite_in_place(&PLAIN.to_string());
        } else if has_verb || fits(list.setting("shredders"), name) {
            let paths = arguments.iter().filter_map(|word| word.rsplit('=').next().filter(|path| !path.is_empty()));
            let is_named = |path: &&str| !has_verb || path.trim_end_matches('/') != "." && !has_hole(path);
            paths.filter(is_named).take(MOST_PATHS).for_each(|path| self.overwrite_in_place(path));
        }
    }

    pub(super) fn overwrite_in_place(&mut self, path: &str) {
        if let Some(path) = self.resolve(path) {
            self.found.risk_in_place(&path);
        }
    }

    pub(super) fn may_rewrite_anything(&mut self) {
        if let Some(workspace) = self.found.world.workspace() {
            self.found.risk(&workspace.to_string_lossy(), Harm::Unnamed);
        }
    }

    /// `ls -a`, whose list has the history in it.
    pub(super) fn list_all(&mut self, call: &Command<'_>) -> String {
        self.with_history(&call.operands().into_iter().map(str::to_owned).collect::<Vec<_>>())
    }

    /// The paths beneath some folders, hidden ones too.
    pub(super) fn with_history(&mut self, folders: &[String]) -> String {
        let history = format!("{}/.git", folders.first().map_or(".", String::as_str));
        self.paths_beneath(folders) + &self.entry(&history).map(|_| history + "\n").unwrap_or_default()
    }
}
