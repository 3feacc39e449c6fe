//! What a command would send, beyond its target: its options, its body, and the package that it publishes.

use std::path::Path;

use consent::{Pin, glob};
use serde_json::Value;

use super::Command;
use crate::shell::Walk;
use crate::text::{fits, is_hole, known, last_part};

impl Walk<'_> {
    /// Pins each flag with its value, but for those that fit `except`.
    pub(super) fn pin_options(&mut self, call: &Command<'_>, except: &str) {
        // The catalog knows all of git's flags that take a value. Any of gh's may take the next word.
        let (words, operands) =
            (call.args.raw, if call.name == "gh" { call.args.sure_operands(0) } else { call.args.operands(0) });
        let is_value = |word: &&String| {
            !word.starts_with('-') && !operands.iter().any(|operand| std::ptr::eq(*operand, word.as_str()))
        };
        // Unlike `fits`, this tells `-r` from `-R`.
        let is_excepted = |flag: &str| except.split('|').any(|pattern| glob::matches(pattern, flag));
        for (at, flag) in words.iter().enumerate().filter(|(_, word)| word.starts_with('-') && !is_excepted(word)) {
            let option = words.get(at + 1).filter(is_value).map_or(flag.clone(), |value| format!("{flag} {value}"));
            // What the text does not show cannot be compared, so then the text itself is.
            let option = if option.contains(is_hole) { self.found.text.to_string() } else { option };
            self.found.report.pins.insert((Pin::Options, option));
        }
    }

    /// Notes the workspace's file whose text `gh` would post, unless the action writes that first.
    pub(super) fn pin_body(&mut self, call: &Command<'_>) {
        let written = call.args.value("-F --body-file --notes-file").filter(|_| !self.found.elsewhere);
        let Some(path) = written.and_then(|path| self.found.resolve(&self.state.cwd, path, true)) else { return };
        let is_as_on_disk = self.found.entry(&path) == Some(crate::Entry::File)
            && self.found.report.changed.iter().all(|(_, changed)| changed != Path::new(&path));
        if is_as_on_disk && self.found.in_workspace(&path) && !self.found.is_secret(&path) {
            let relative = Path::new(&path).strip_prefix(self.found.world.cwd());
            self.found.report.temp_files.extend(relative.ok().map(Path::to_owned));
        }
    }

    /// Notes a command other than git's that makes a commit, which a later push would send.
    pub(super) fn note_commit(&mut self, name: &str, arguments: &[String]) {
        let is_this = |entry: &str| {
            entry.split_once(' ').is_some_and(|(programs, verb)| {
                fits(programs, last_part(name)) && arguments.iter().any(|word| word == verb)
            })
        };
        self.has_committed |= catalog::list("manifests").settings("commits").any(is_this);
    }

    /// Pins and names the packages that the command publishes. None, unless all of them are known.
    pub(super) fn pin_packages(&mut self, call: &Command<'_>) -> Vec<String> {
        let start = self.state.cwd.clone();
        let packages = self.published(call).unwrap_or_default();
        self.state.cwd = start;
        let names: Option<Vec<_>> = packages.iter().map(|package| package["name"].as_str().and_then(known)).collect();
        let names = names.unwrap_or_default();
        for (name, package) in names.iter().zip(&packages) {
            let version = package["version"].as_str().unwrap_or("(its version is set elsewhere)");
            self.found.report.pins.insert((Pin::Package, format!("{name} {version}")));
        }
        names
    }

    /// The table that describes each package. It may leave the walk in a manifest's folder.
    fn published(&mut self, call: &Command<'_>) -> Option<Vec<Value>> {
        let manifests = catalog::list("manifests");
        let is_of_program = |entry: &&str| entry.split(' ').next().is_some_and(|programs| fits(programs, call.name));
        let mut fields = manifests.settings("reads").find(is_of_program)?.split(' ').skip(1);
        let (file, takes_paths) = (fields.next()?, fits(manifests.setting("takes-paths"), call.name));
        let members = call.args.values(call.program.setting("packages"));
        let chooses = |flag: &str| call.args.has(flag) && !call.program.words("packages").any(|own| own == flag);
        if manifests.words("choosing").any(chooses) {
            return None;
        }
        let text = match (&call.operands()[..], &members[..]) {
            ([], []) => self.nearest(file, true)?,
            ([], _) if takes_paths => return self.chosen_members(&members, call.name == "npm"),
            ([path], []) if takes_paths && fits("*.tgz|*.tar.gz", path) && !self.was_written(path) => {
                let archive = self.resolve(path).filter(|path| self.found.entry(path).is_some())?;
                self.found.world.packed_text(Path::new(&archive), file)?
            }
            // Any other word may name a package in a registry or a repository.
            ([path], []) if takes_paths && fits(".|./*|../*|/*", path) => self.file_text(&format!("{path}/{file}"))?,
            _ => return None,
        };
        let text = text.trim_start_matches('\u{feff}');
        let manifest: Value =
            if file.ends_with(".toml") { toml::from_str(text).ok()? } else { serde_json::from_str(text).ok()? };
        fields.find_map(|table| Some(vec![manifest.pointer(table.trim_end_matches('/'))?.clone()]))
    }

    /// The members of this folder's workspace that are wanted, each by its name or else its folder.
    fn chosen_members(&mut self, wanted: &[&str], by_folder: bool) -> Option<Vec<Value>> {
        let root = serde_json::from_str(&self.file_text("package.json")?).ok()?;
        let (members, mut chosen) = (self.member_packages(&root, &[]), Vec::new());
        for &word in wanted {
            let path = self.resolve(word).filter(|_| by_folder);
            // A folder of members stands for all of them, which may be more than were read.
            let is_parent = |path: &String| members.iter().any(|(folder, _)| folder.starts_with(&format!("{path}/")));
            let mut fitting = members
                .iter()
                .filter(|(folder, package)| package["name"] == word || path.is_some() && self.resolve(folder) == path);
            let (_, package) = fitting.next().filter(|_| fitting.next().is_none() && !path.iter().any(is_parent))?;
            if !chosen.contains(package) {
                chosen.push(package.clone());
            }
        }
        Some(chosen)
    }
}
