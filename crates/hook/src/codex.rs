//! What only Codex needs. It skips a hook that the user has not trusted. And it can type into a program that it has
//! started, calling no hook, so installing turns that feature off.

use std::fs;
use std::path::{Path, PathBuf};

use gate::Result;
use serde_json::{Value, json};

use crate::install::InstalledHook;
use crate::settings::{read, settings_in};
use crate::{Edit, Installation};

const CONFIG: &str = "config.toml";
const FEATURE: &str = "unified_exec_tty";
const MARK: &str = " # added by sayso";

impl Installation {
    fn codex_config(&self) -> Option<PathBuf> {
        (self.host.name() == "codex").then(|| self.file.with_file_name(CONFIG))
    }

    /// What the hook cannot see in this host as it is set up.
    pub fn gap(&self) -> Option<String> {
        let config = self.codex_config().filter(|config| settings_in(config)["features"][FEATURE] != false)?;
        Some(format!(
            "no hook sees what Codex types into a program that it has started; set `{FEATURE} = false` under \
             `[features]` in {}",
            config.display()
        ))
    }

    /// `None` if the owner has set the feature either way, or keeps the file in a form that one line cannot be added to.
    pub fn close_gap(&self) -> Result<Option<Edit>> {
        let Some(file) = self.codex_config() else { return Ok(None) };
        let before = read(&file)?;
        let newline = if before.contains("\r\n") { "\r\n" } else { "\n" };
        let is_heading = |line: &&str| line.trim_start_matches('\u{feff}').replace(' ', "").starts_with("[features]");
        let mut lines: Vec<_> = before.split_inclusive('\n').collect();
        let heading = lines.iter().position(is_heading);
        let table = if heading.is_some() { String::new() } else { format!("[features]{MARK}{newline}") };
        let at = heading.map_or(lines.len(), |heading| heading + 1);
        let end_of_line = if lines[..at].last().is_some_and(|line| !line.ends_with('\n')) { newline } else { "" };
        let added = format!("{end_of_line}{table}{FEATURE} = false{MARK}{newline}");
        lines.insert(at, &added);
        let after = lines.concat();
        let settings = toml::from_str::<Value>(after.trim_start_matches('\u{feff}'));
        Ok(settings.is_ok_and(|settings| settings["features"][FEATURE] == false).then_some(Edit {
            file,
            before,
            after,
        }))
    }

    pub fn reopen_gap(&self) -> Result<Option<Edit>> {
        let Some(file) = self.codex_config() else { return Ok(None) };
        let before = read(&file)?;
        // The heading stays if other features have been set under it since.
        let keys = |features: &serde_json::Map<_, Value>| features.values().filter(|value| !value.is_object()).count();
        let is_shared = settings_in(&file)["features"].as_object().is_some_and(|features| keys(features) > 1);
        let is_ours = |line: &&str| line.trim_end().ends_with(MARK) && (line.starts_with(FEATURE) || !is_shared);
        let after = before.split_inclusive('\n').filter(|line| !is_ours(line)).collect();
        Ok(Some(Edit { file, before, after }))
    }

    pub(crate) fn is_trusted(&self, placed: &InstalledHook<'_>) -> bool {
        let Some(config) = self.codex_config().map(|config| settings_in(&config)) else { return true };
        [self.file.clone(), fs::canonicalize(&self.file).unwrap_or_default()].iter().any(|file| {
            let (key, hash) = trust_record(file, placed);
            let record = &config["hooks"]["state"][key];
            record["trusted_hash"] == hash && record["enabled"] != false
        })
    }

    /// The name of Codex's settings file, and the tables for it that make Codex trust sayso's hooks. They are for a run's
    /// own stand-in for Codex's folder: in the owner's real one, trust is theirs to give.
    pub fn trust_tables(&self) -> Option<(&'static str, String)> {
        self.codex_config()?;
        let table =
            |(key, hash): (String, String)| format!("\n[hooks.state.{}]\ntrusted_hash = \"{hash}\"\n", json!(key));
        Some((CONFIG, self.installed_hooks().iter().map(|placed| table(trust_record(&self.file, placed))).collect()))
    }
}

/// Codex's key for a hook, and the digest of its definition with its keys in order.
fn trust_record(file: &Path, InstalledHook { event, group, hook, at }: &InstalledHook<'_>) -> (String, String) {
    let snake =
        event.chars().flat_map(|c| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]));
    let event: String = snake.skip(1).collect();
    let (mut identity, mut hook) = (group.cloned().unwrap_or_default(), (*hook).clone());
    hook["async"] = false.into();
    (identity["event_name"], identity["hooks"]) = (event.as_str().into(), json!([hook]));
    identity.sort_all_objects();
    (format!("{}:{event}:{}:{}", file.display(), at.0, at.1), format!("sha256:{}", gate::digest(identity.to_string())))
}
