//! What a command would send, beyond its target: its options, its body, and the package that it publishes.

use std::path::Path;

use consent::{Pin, Target, glob};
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

    /// Names and pins the package in the folder's manifest, if that is all that the command can publish.
    pub(super) fn pin_package(&mut self, call: &Command<'_>, target: &mut Target) {
        let manifests = catalog::list("manifests");
        let is_of_program = |entry: &&str| entry.split(' ').next().is_some_and(|programs| fits(programs, call.name));
        let Some(entry) = manifests.settings("reads").find(is_of_program) else { return };
        let chooses_another = !call.operands().is_empty() || call.args.has(manifests.setting("choosing"));
        if target.name.is_some() || chooses_another {
            return;
        }
        let mut fields = entry.split(' ').skip(1);
        let (file, start) = (fields.next().unwrap_or_default(), self.state.cwd.clone());
        let text = self.nearest(file, true).unwrap_or_default();
        self.state.cwd = start;
        let text = text.trim_start_matches('\u{feff}');
        let manifest: Option<Value> =
            if file.ends_with(".toml") { toml::from_str(text).ok() } else { serde_json::from_str(text).ok() };
        let Some(package) = fields.find_map(|table| manifest.as_ref()?.pointer(table.trim_end_matches('/'))) else {
            return;
        };
        target.name = package["name"].as_str().and_then(known);
        if let Some(name) = &target.name {
            let version = package["version"].as_str().unwrap_or("(its version is set elsewhere)");
            self.found.report.pins.insert((Pin::Package, format!("{name} {version}")));
        }
    }
}
