//! What only Hermes needs. It loads a plug-in only if that has a manifest, and its `config.yaml` enables it.

use std::path::PathBuf;

use gate::Result;

use crate::settings::read;
use crate::{Edit, Installation};

const MANIFEST: &str = "name: sayso\ndescription: Puts each tool call to sayso\n";
const ENABLING: &str = "plugins: # added by sayso\n  enabled: [sayso]\n";

impl Installation {
    /// The manifest, and the settings.
    fn hermes_files(&self) -> Option<(PathBuf, PathBuf)> {
        let folder = self.file.ancestors().nth(3).filter(|_| self.host.name() == "hermes")?;
        Some((self.file.with_file_name("plugin.yaml"), folder.join("config.yaml")))
    }

    /// What makes the host load its plug-in. Settings that already speak of plug-ins are left to the host's own command.
    pub fn enable(&self) -> Result<Vec<Edit>> {
        let Some((manifest, config)) = self.hermes_files() else { return Ok(Vec::new()) };
        let before = read(&config)?;
        let takes_a_key = plugin_settings(&before).is_none() && !before.trim_start_matches(is_padding).starts_with('{');
        let end_of_line = if before.is_empty() || before.ends_with('\n') { "" } else { "\n" };
        let after = if takes_a_key { format!("{before}{end_of_line}{ENABLING}") } else { before.clone() };
        Ok(vec![
            Edit { before: read(&manifest)?, file: manifest, after: MANIFEST.into() },
            Edit { file: config, before, after },
        ])
    }

    pub fn disable(&self) -> Result<Vec<Edit>> {
        let Some((manifest, config)) = self.hermes_files() else { return Ok(Vec::new()) };
        let before = read(&config)?;
        let is_alone = plugin_settings(&before).is_some_and(|words| words == ["enabled", "sayso"]);
        let after = if is_alone { before.replace(ENABLING, "") } else { before.clone() };
        Ok(vec![
            Edit { before: read(&manifest)?, file: manifest, after: String::new() },
            Edit { file: config, before, after },
        ])
    }

    /// Why the host would not load it, with the remedy.
    pub(crate) fn why_not_enabled(&self) -> Option<&'static str> {
        let (manifest, config) = self.hermes_files()?;
        let text = read(&config).unwrap_or_default();
        let words = plugin_settings(&text).unwrap_or_default();
        let lists = |key: &str| {
            let after_key = words.iter().skip_while(|word| **word != key).skip(1);
            after_key.take_while(|word| !["enabled", "disabled", "entries"].contains(word)).any(|word| *word == "sayso")
        };
        if !manifest.is_file() {
            Some("the plug-in has no manifest; run `sayso install hermes`")
        } else if !lists("enabled") || lists("disabled") {
            Some("Hermes loads only the plug-ins that you enable; run `hermes plugins enable sayso`")
        } else {
            None
        }
    }
}

fn is_padding(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

/// The words under the top-level key `plugins`, without YAML's punctuation and comments.
fn plugin_settings(text: &str) -> Option<Vec<&str>> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(|line| line.split('#').next().unwrap_or(line));
    let first = lines.find_map(|line| {
        line.trim_start_matches(['"', '\''])
            .strip_prefix("plugins")
            .filter(|rest| rest.starts_with([':', ' ', '"', '\'']))
    })?;
    let block = std::iter::once(first).chain(lines.take_while(|line| line.is_empty() || line.starts_with(is_padding)));
    let words = block.flat_map(|line| line.split(|next: char| next.is_whitespace() || ":,[]{}\"'".contains(next)));
    Some(words.filter(|word| !matches!(*word, "" | "-")).collect())
}
