//! git's own options, its aliases, and the commands that change what a later push means.

use std::path::Path;
use std::rc::Rc;

use consent::Target;

use super::Command;
use crate::paths::Change;
use crate::shell::Walk;
use crate::text::{PLAIN, fits, has_hole, known, unknown};
use crate::{Harm, Remote, Repository};

impl Walk<'_> {
    /// The repository of the current folder.
    pub(super) fn repository(&mut self) -> Option<Rc<Repository>> {
        let folder = self.state.cwd.clone();
        if has_hole(&folder) || self.found.elsewhere || !self.spend(8192) {
            return None;
        }
        let read = self.found.world.repository(Path::new(&folder));
        let root = read.as_ref().map_or(Path::new(&folder), |read| &read.root);
        if let Some(seen) = self.state.repositories.iter().find(|seen| seen.root == root) {
            return Some(Rc::clone(seen));
        }
        self.state.repositories.push(Rc::new(read?));
        self.state.repositories.last().cloned()
    }

    fn change_repository(&mut self, change: impl FnOnce(&mut Repository)) {
        let Some(repository) = self.repository() else { return };
        self.spend(256 * repository.config.len());
        let root = repository.root.clone();
        if let Some(seen) = self.state.repositories.iter_mut().find(|seen| seen.root == root) {
            change(Rc::make_mut(seen));
        }
    }

    pub(super) fn git(&mut self, call: &Command<'_>) -> String {
        let Some((verb, arguments)) = call.args.from(0).split_first() else { return unknown() };
        let Some(verbs) = catalog::program("git-subcommand") else { return unknown() };
        let settings = call.args.values("-c").into_iter().filter_map(|setting| setting.split_once('='));
        let settings: Vec<(String, String)> = settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        let git_dir = call.args.value("--git-dir").map(str::to_owned).or_else(|| self.variable("GIT_DIR"));
        let tree = call.args.value("--work-tree").filter(|_| verb != "push").map(str::to_owned);
        let tree_of = |git_dir: String| match git_dir.strip_suffix(".git") {
            Some(tree) if tree.is_empty() || tree.ends_with('/') => format!("{tree}."),
            _ => unknown(),
        };
        let overrides = settings.iter().any(|(key, _)| fits("remote.*|push.*|branch.*|alias.*|url.*", key));
        let before = overrides.then(|| self.state.repositories.clone());
        let output = self.in_subshell(|walk| {
            if let Some(folder) = tree.or(git_dir.map(tree_of)) {
                walk.enter(&folder);
            }
            if overrides {
                walk.change_repository(|repository| {
                    settings.iter().for_each(|(key, value)| configure(repository, key, value))
                });
            }
            let is_builtin = fits(verbs.setting("builtin"), verb);
            let alias = if is_builtin { None } else { walk.repository() };
            match alias.as_ref().and_then(|repository| repository.setting(&format!("alias.{verb}"))) {
                Some(alias) => {
                    let text =
                        alias.strip_prefix('!').map_or_else(|| format!("git {alias}"), str::to_owned) + " \"$@\"";
                    walk.unless_active(format!("git {verb}"), |walk| {
                        walk.new_shell(&text, &[std::slice::from_ref(verb), arguments].concat(), call.input)
                    })
                }
                None => {
                    if verb == "gc" && settings.iter().any(|(key, _)| fits("gc.*expire*", key)) {
                        walk.discard(&[], &[Harm::History], Target::default());
                    }
                    walk.note_moved_refs(verbs, call.args.from(0));
                    walk.follow_rules("git", verbs, call.args.from(0), call.input, false)
                }
            }
        });
        if let Some(before) = before {
            self.state.repositories = before;
        }
        output
    }

    pub(super) fn git_value(&mut self, call: &Command<'_>) -> String {
        let repository = self.repository();
        let value = match repository {
            Some(repository) if call.args.has("--show-toplevel") => repository.root.to_str().map(str::to_owned),
            Some(repository) => repository.branch.clone().or(Some(PLAIN.into())),
            None => None,
        };
        value.unwrap_or_else(unknown) + "\n"
    }

    /// `git checkout`, `git switch` and `gh pr checkout`.
    pub(super) fn git_switch(&mut self, call: &Command<'_>) {
        let (args, operands) = (&call.args, call.operands());
        self.may_replace_ignored();
        let created = args.value("-b -B -c -C --create --force-create --orphan");
        let is_checkout = call.name == "git" && args.raw.first().is_some_and(|verb| verb == "checkout");
        // A file that has been deleted can be restored too, and only its extension tells it from a branch.
        let is_path = |word: &&str| {
            let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
            word.ends_with('/')
                || word.contains('*')
                || self.entry(word).is_some()
                || (2..6).contains(&extension.len()) && extension.bytes().all(|byte| byte.is_ascii_lowercase())
        };
        let mut paths: Vec<String> = args.after_dashes().to_vec();
        if paths.is_empty() && created.is_none() {
            let skip = usize::from(!operands.first().is_some_and(is_path));
            paths = operands.iter().skip(skip).map(|path| (*path).to_owned()).collect();
        }
        if is_checkout && !paths.is_empty() {
            self.discard(&paths, &[Harm::Discard], Target::default());
            if paths.len() < operands.len()
                || !args.after_dashes().is_empty()
                || paths.len() > 1
                || paths[0].contains('.')
            {
                return;
            }
        } else if call.name == "git" && args.has("-f --force --discard-changes") {
            self.discard(&[], &[Harm::Discard], Target::default());
        }
        if let Some(branch) = args.value("-B -C --force-create") {
            self.reset_branch(branch);
        }
        self.refs_moved |= call.name != "git";
        let is_plain = call.name == "git" && !args.has("-d --detach -t --track");
        let named = created.or(operands.last().copied().filter(|name| is_plain && *name != "-"));
        self.change_repository(|repository| repository.branch = named.and_then(known));
    }

    /// A branch that exists would lose its own commits.
    pub(super) fn reset_branch(&mut self, name: &str) {
        let world = self.found.world;
        if self.repository().is_some_and(|repository| repository.has_ref(world, &format!("refs/heads/{name}"))) {
            self.discard(&[], &[Harm::History], Target { branch: known(name), ..Target::default() });
        }
    }

    /// `git branch -D` and `git stash drop`.
    pub(super) fn git_forget(&mut self, call: &Command<'_>) {
        let operands = call.operands();
        if call.args.raw.first().is_some_and(|verb| verb == "stash") {
            let entry = match operands.first() {
                _ if call.args.raw.iter().any(|word| word == "clear") => "stash".to_owned(),
                Some(entry) if has_hole(entry) => "stash".to_owned(),
                Some(index) if index.parse::<u32>().is_ok() => format!("stash@{{{index}}}"),
                entry => entry.copied().unwrap_or("stash@{0}").to_owned(),
            };
            // In `git stash && git stash drop`, what is dropped is still in the work tree.
            return self.discard(
                &[],
                &[Harm::History, Harm::Unnamed],
                Target { name: Some(entry), ..Target::default() },
            );
        }
        for branch in operands {
            self.discard(
                &[],
                &[Harm::History],
                Target { branch: known(branch.trim_start_matches("refs/heads/")), ..Target::default() },
            );
        }
    }

    /// `git remote add`, `git remote set-url`, `git config`, `git tag`, `git branch -m` and `jj bookmark delete`.
    pub(super) fn git_configure(&mut self, call: &Command<'_>) {
        let mut operands = call.operands();
        if call.args.raw.first().is_some_and(|verb| verb == "branch") {
            // Elsewhere `-m` takes a message, so the first name was read as its value.
            operands.splice(0..0, call.args.value("-m"));
        }
        let (key, value) = match (call.args.raw.first().map(String::as_str), operands.as_slice()) {
            (Some("remote"), [name, url, ..]) => (format!("remote.{name}.url"), *url),
            (Some("branch"), [.., name]) => {
                return self.change_repository(|repository| {
                    if operands.len() == 1 || repository.branch.as_deref() == operands.first().copied() {
                        repository.branch = known(name);
                    }
                });
            }
            (Some("bookmark" | "b"), [name, ..]) => (format!("bookmark.{name}.deleted"), ""),
            (Some("tag"), [name, ..]) => (format!("tag.{name}.made"), ""),
            (Some("config"), ["set", key, value, ..] | [key, value, ..]) => ((*key).to_owned(), *value),
            _ => return,
        };
        if call.args.has("--global") {
            self.change(&(self.variable("HOME").unwrap_or_else(unknown) + "/.gitconfig"), Change::Edit);
        }
        self.change_repository(|repository| configure(repository, &key, value));
    }
}

fn configure(repository: &mut Repository, key: &str, value: &str) {
    let (section, last) = key.rsplit_once('.').unwrap_or(("", key));
    if let Some(name) = section.strip_prefix("remote.").filter(|_| fits("url|pushurl", last)) {
        repository.remotes.retain(|remote| remote.name != name);
        repository.remotes.push(Remote { name: name.to_owned(), url: value.to_owned() });
    } else if section.starts_with("url.") {
        repository.remotes.clear();
    }
    repository.config.push((format!("{section}.{}", last.to_lowercase()), value.to_owned()));
}
