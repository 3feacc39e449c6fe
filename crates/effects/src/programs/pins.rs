//! What a command would send, beyond its target: its options, and the package that it publishes.

use consent::{Pin, Target};
use serde_json::Value;

use super::Command;
use crate::shell::Walk;
use crate::text::{fits, is_hole, known};

impl Walk<'_> {
    /// Pins each flag with its value, but for those that fit `except`.
    pub(super) fn pin_options(&mut self, call: &Command<'_>, except: &str) {
        // The catalog knows all of git's flags that take a value. Any of gh's may take the next word.
        let (words, operands) =
            (call.args.raw, if call.name == "gh" { call.args.sure_operands(0) } else { call.args.operands(0) });
        let is_value = |word: &&String| {
            !word.starts_with('-') && !operands.iter().any(|operand| std::ptr::eq(*operand, word.as_str()))
        };
        for (at, flag) in words.iter().enumerate().filter(|(_, word)| word.starts_with('-') && !fits(except, word)) {
            let option = words.get(at + 1).filter(is_value).map_or(flag.clone(), |value| format!("{flag} {value}"));
            // What the text does not show cannot be compared, so then the text itself is.
            let option = if option.contains(is_hole) { self.found.text.to_string() } else { option };
            self.found.report.pins.insert((Pin::Options, option));
        }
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
