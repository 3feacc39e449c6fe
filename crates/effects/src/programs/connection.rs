//! Which database a migration tool would use, by its own configuration and the project's `.env`.

use consent::Capability;

use super::Command;
use crate::findings::on_host;
use crate::shell::Walk;
use crate::text::{fits, known, unknown};
use crate::url::{database_host, is_local};

impl Walk<'_> {
    /// The address that every place which could name the database agrees on. Nothing, if there is doubt.
    pub(super) fn configured_database(&mut self, call: &Command<'_>) -> Option<String> {
        let facts = catalog::list("connections");
        let selectors = facts.words("selecting-variables").filter_map(|name| self.variable(name));
        let is_selected =
            selectors.chain(call.args.raw.iter().cloned()).any(|word| fits(facts.setting("selecting"), &word));
        if is_selected || self.state.unread || call.args.has(facts.setting("selecting-flags")) {
            return None;
        }
        let mut found = Vec::new();
        let files: Vec<String> =
            call.program.words("config").flat_map(|file| self.matching_paths(file.into())).collect();
        for file in &files {
            let text = self.file_text(file).unwrap_or_default();
            let lines = text
                .lines()
                .map(str::trim)
                .filter(|line| !line.starts_with(['#', ';', '*']) && !line.starts_with("//"));
            for address in lines.flat_map(|line| self.addresses_in(line)).collect::<Vec<_>>() {
                found.push(self.beside(file, address));
            }
        }
        if found.is_empty() {
            found.extend(call.program.words("dotenv").flat_map(|name| self.setting(name)));
        }
        let place = |address: &String| file_of(address).map_or_else(|| database_host(address), String::from);
        found.first().filter(|first| found.iter().all(|other| place(other) == place(first))).cloned()
    }

    /// Whether a client may take its host from settings that the command does not show.
    pub(super) fn has_profile(&self, call: &Command<'_>) -> bool {
        let is_another_host = |line: &str| {
            let setting = line.split_once('=').filter(|(key, _)| key.trim() == "host");
            setting.is_some_and(|(_, host)| !is_local(host.trim().trim_matches(['"', '\''])))
        };
        let may_name_a_host = |file: &str| {
            let file = file.replacen('~', &self.variable("HOME").unwrap_or_default(), 1);
            let text = || self.found.world.text(file.as_ref());
            self.entry(&file).is_some() && text().is_none_or(|text| text.lines().any(is_another_host))
        };
        let is_used = |profile: &str| match profile.strip_prefix('$') {
            Some(name) => self.variable(name).is_some_and(|value| !value.is_empty()),
            None if profile.starts_with('-') => call.args.has(profile),
            None => may_name_a_host(profile),
        };
        self.state.unread || call.program.words("profiles").any(is_used)
    }

    /// What one line of a tool's configuration says of the database's place.
    fn addresses_in(&mut self, line: &str) -> Vec<String> {
        let facts = catalog::list("connections");
        let words = || line.split(|next: char| !next.is_alphanumeric() && next != '_');
        let is_variable = |word: &&str| !word.contains(char::is_lowercase) && fits(facts.setting("variables"), word);
        let variables: Vec<&str> = words().filter(is_variable).take(4).collect();
        let set: Vec<String> = variables.iter().flat_map(|name| self.setting(name)).collect();
        let written = line.split(['"', '\'', '`', ' ', '=']).filter(|word| fits(facts.setting("addresses"), word));
        let written: Vec<String> =
            written.map(|address| address.replace("${", &unknown()).replace(['{', '%'], &unknown())).collect();
        let (key, value) = line.split_once([':', '=']).unwrap_or_default();
        let key = key.trim_matches([' ', '"', '\'']);
        let quoted = value.rsplit(['"', '\'']).nth(1).filter(|text| !variables.contains(text));
        let bare =
            Some(value.trim()).filter(|text| text.chars().all(|next| next.is_alphanumeric() || ".-".contains(next)));
        match key {
            _ if !set.is_empty() => set,
            _ if !written.is_empty() => written,
            _ if !fits(facts.setting("keys"), key) => Vec::new(),
            // With a variable that nothing sets, and no default, the tool could not connect.
            _ if !variables.is_empty() && quoted.is_none() => Vec::new(),
            _ => vec![quoted.or(bare).filter(|host| is_local(host)).map_or_else(unknown, String::from)],
        }
    }

    /// A variable's value in the shell, else in each file that a tool may load it from.
    fn setting(&mut self, name: &str) -> Vec<String> {
        if let Some(value) = self.variable(name).filter(|value| !value.is_empty()) {
            return vec![value];
        }
        let texts: Vec<String> =
            catalog::list("connections").words("files").filter_map(|file| self.file_text(file)).collect();
        let values = texts.iter().flat_map(|text| text.lines()).filter_map(|line| {
            let value = line.trim().trim_start_matches("export ").strip_prefix(name)?.trim_start().strip_prefix('=')?;
            Some(value.split(" #").next()?.trim().trim_matches(['"', '\'']).replace('$', &unknown()))
        });
        values.filter(|value| !value.is_empty()).collect()
    }

    /// Some tools take a file's path from the folder of their configuration.
    fn beside(&self, config: &str, address: String) -> String {
        let there =
            file_of(&address).zip(config.rsplit_once('/')).map(|(file, (folder, _))| format!("{folder}/{file}"));
        there.filter(|there| self.entry(there).is_some()).map_or(address, |there| format!("file:{there}"))
    }

    /// An effect on the database at an address, which may be a file.
    pub(super) fn database_at(&mut self, address: Option<&str>, capability: Capability) {
        match address.and_then(file_of) {
            Some(file) => self.database_file(file, capability),
            None => self.found.add(capability, on_host(address.and_then(|address| known(&database_host(address))))),
        }
    }
}

pub(super) fn file_of(address: &str) -> Option<&str> {
    let (scheme, rest) = address.split_once(':')?;
    let path = rest.strip_prefix("///").filter(|_| scheme != "file").or(rest.strip_prefix("//")).unwrap_or(rest);
    fits("file|sqlite*", scheme).then(|| path.split('?').next())?
}
