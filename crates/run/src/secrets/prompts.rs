//! Answers the questions that a host asks on its first start. Its own answers go with the run's layer, so it would ask
//! them every time.

use std::path::{Path, PathBuf};

use hook::Host;
use serde_json::{Map, Value, json};

use super::scrub::{Format, parse};
use super::{Secrets, read_text};
use crate::paths::{self, resolve};
use crate::site::{Site, overlaps};

/// Claude Code remembers a key by this much of its end.
const KEY_ENDING: usize = 20;

fn ending(key: &str) -> &str {
    &key[key.floor_char_boundary(key.len().saturating_sub(KEY_ENDING))..]
}

/// The table under this key, which is made if there is none.
fn table<'a>(tree: &'a mut Value, key: &str) -> &'a mut Value {
    if !tree[key].is_object() {
        tree[key] = Map::new().into();
    }
    &mut tree[key]
}

fn answer(table: &mut Value, key: &str, answer: impl Into<Value>) {
    if table[key].is_null() {
        table[key] = answer.into();
    }
}

impl Secrets {
    /// The workspace is trusted only for a person at a terminal, since trust changes what a host does by default.
    pub(crate) fn answer_prompts(&mut self, site: &Site, is_attended: bool) {
        let folders = [&site.workspace, &site.cwd].map(|folder| folder.to_string_lossy());
        let claude = paths::from_variable("CLAUDE_CONFIG_DIR").unwrap_or(site.home.clone()).join(".claude.json");
        let real = std::env::var("ANTHROPIC_API_KEY").unwrap_or_default();
        let owners = read_text(&claude).filter(|_| !real.is_empty()).and_then(|text| parse(&text, Format::Json));
        let rejected = owners.and_then(|tree| {
            Some(tree["customApiKeyResponses"]["rejected"].as_array()?.contains(&ending(&real).into()))
        });
        let shown = self
            .environment
            .get(std::ffi::OsStr::new("ANTHROPIC_API_KEY"))
            .map(|key| key.to_string_lossy().into_owned());
        self.edit(claude, is_attended, |tree| {
            let verdict = if rejected == Some(true) { "rejected" } else { "approved" };
            tree["customApiKeyResponses"] = json!({ verdict: Vec::from_iter(shown.as_deref().map(ending)) });
            let projects = table(tree, "projects");
            // Each holds that project's own servers and prompts.
            projects
                .as_object_mut()
                .into_iter()
                .for_each(|all| all.retain(|path, _| overlaps(Path::new(path), &site.workspace)));
            if is_attended {
                folders.iter().for_each(|folder| table(projects, folder)["hasTrustDialogAccepted"] = true.into());
                answer(tree, "hasCompletedOnboarding", true);
                answer(tree, "bypassPermissionsModeAccepted", true);
            }
        });
        let file_of = |host, name| Some(Host::from_name(host)?.folder()?.join(name)).filter(|_| is_attended);
        if let Some(codex) = file_of("codex", "config.toml") {
            self.edit(codex, true, |tree| {
                answer(table(table(tree, "projects"), &folders[0]), "trust_level", "trusted")
            });
        }
        if let Some(gemini) = file_of("gemini", "trustedFolders.json") {
            self.edit(gemini, true, |tree| answer(tree, &folders[0], "TRUST_FOLDER"));
        }
    }

    /// Changes the run's copy of a settings file.
    fn edit(&mut self, file: PathBuf, is_needed: bool, change: impl FnOnce(&mut Value)) {
        let (format, file) = (Format::of(&file), resolve(&file));
        if is_needed && !file.exists() && self.files.iter().all(|(shown, _)| *shown != file) {
            self.files.push((file.clone(), String::new()));
        }
        let Some((_, text)) = self.files.iter_mut().find(|(shown, _)| *shown == file) else { return };
        let mut tree = parse(text, format).filter(Value::is_object).unwrap_or(json!({}));
        change(&mut tree);
        *text = format.write(&tree).unwrap_or(std::mem::take(text));
    }
}
