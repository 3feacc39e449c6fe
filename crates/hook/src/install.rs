//! Putting the hook into a host's settings, beside whatever is there, and taking it out again.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use gate::{Error, Home, Result};
use serde_json::{Value, json};

use crate::{Host, jsonc, reply};

const TIMEOUT_SECONDS: u64 = reply::DEADLINE.as_secs() + 10;

/// Every host runs the tool when a hook fails in any way but status 2.
const OR_BLOCK: &str = "|| { [ $? = 2 ] || echo 'sayso [unavailable]: the hook did not finish, so nothing in this command ran. \
    Do not look for a way around it. Tell the owner to run: sayso doctor' >&2; exit 2; }";

pub fn shell_quote(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+:@,".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Each event that sayso needs, with the group of hooks that calls `command` on it and fails closed.
pub fn hook_groups(host: Host, command: &str) -> Vec<(&'static str, Value)> {
    let timeout = if host == Host::Gemini { TIMEOUT_SECONDS * 1000 } else { TIMEOUT_SECONDS };
    let group = |event: &'static str, gates: bool| {
        let command = format!("{command} {}", if gates { OR_BLOCK } else { "|| true" });
        let mut hook = json!({ "type": "command", "command": command, "timeout": timeout });
        match host {
            Host::Gemini => hook["name"] = "sayso".into(),
            Host::Claude | Host::Codex if gates => hook["onFailure"] = "block".into(),
            Host::Claude | Host::Codex => {}
        }
        (
            event,
            if event == "SessionStart" {
                json!({ "hooks": [hook] })
            } else {
                json!({ "matcher": "*", "hooks": [hook] })
            },
        )
    };
    let gating = host.gating_events().iter().map(|event| group(event, true));
    gating.chain(host.other_events().iter().map(|event| group(event, false))).collect()
}

/// One host's settings for this user.
#[derive(Clone, Debug)]
pub struct Installation {
    pub host: Host,
    pub file: PathBuf,
    /// Empty if there is no file.
    pub(crate) text: String,
    pub(crate) settings: Value,
}

/// A change to a settings file, not yet made.
#[derive(Clone, Debug)]
pub struct Edit {
    pub file: PathBuf,
    pub before: String,
    /// Empty to remove the file.
    pub after: String,
}

/// One of sayso's hooks in a settings file.
pub(crate) struct Placed<'a> {
    pub(crate) event: &'a str,
    pub(crate) group: &'a Value,
    pub(crate) hook: &'a Value,
    /// The group's place under its event, and the hook's in the group.
    pub(crate) at: (usize, usize),
}

pub(crate) fn read(file: &Path) -> Result<String> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.map_err(Error::file(file)),
    }
}

impl Installation {
    pub fn of(host: Host) -> Result<Self> {
        let folder = host.folder().ok_or_else(|| Error::conflict("there is no home folder; set HOME"))?;
        Self::in_folder(host, &folder)
    }

    pub fn in_folder(host: Host, folder: &Path) -> Result<Self> {
        let file = folder.join(host.hooks_file());
        let mut installation = Self { host, text: read(&file)?, file, settings: Value::Null };
        installation.settings = jsonc::value(&installation.text).map_err(|cause| installation.unreadable(&cause))?;
        Ok(installation)
    }

    pub fn is_installed(&self) -> bool {
        !self.placed().is_empty()
    }

    /// The state is named by argument, since a host may strip the environment and an agent may set it.
    pub fn install(&self, program: &Path, home: &Home) -> Result<Edit> {
        let [program, state, config] =
            [program, &home.state, &home.config].map(|path| shell_quote(&path.to_string_lossy()));
        let groups = hook_groups(self.host, &format!("{program}{}{state} --config {config}", self.sign()));
        let placed = self.placed();
        let is_there =
            |(event, group): &(&str, Value)| placed.iter().any(|hook| hook.event == *event && hook.group == group);
        if placed.len() == groups.len() && groups.iter().all(is_there) {
            return self.edit(|_| Ok(()));
        }
        self.edit(|text| {
            self.remove_hooks(text)?;
            groups.iter().try_for_each(|(event, group)| jsonc::append(text, &["hooks", event], group))
        })
    }

    pub fn uninstall(&self) -> Result<Edit> {
        self.edit(|text| self.remove_hooks(text))
    }

    /// What the commands that `install` writes have in common.
    fn sign(&self) -> String {
        format!(" hook {} --state ", self.host.name())
    }

    pub(crate) fn placed(&self) -> Vec<Placed<'_>> {
        let mut placed = Vec::new();
        for (event, groups) in self.settings["hooks"].as_object().into_iter().flatten() {
            for (group_at, group) in groups.as_array().into_iter().flatten().enumerate() {
                for (hook_at, hook) in group["hooks"].as_array().into_iter().flatten().enumerate() {
                    if hook["command"].as_str().is_some_and(|command| command.contains(&self.sign())) {
                        placed.push(Placed { event, group, hook, at: (group_at, hook_at) });
                    }
                }
            }
        }
        placed
    }

    fn remove_hooks(&self, text: &mut String) -> Result<(), String> {
        // Last first, which keeps the places of the rest, and is the reverse of how they were added.
        let events = [self.host.gating_events(), self.host.other_events()].concat();
        let mut placed = self.placed();
        placed.sort_by_key(|hook| (events.iter().position(|event| *event == hook.event), hook.at));
        for Placed { event, group, at, .. } in placed.iter().rev() {
            let (group_at, hook_at) = (at.0.to_string(), at.1.to_string());
            let path = ["hooks", event, &group_at, "hooks", &hook_at];
            let is_alone = group["hooks"].as_array().is_some_and(|hooks| hooks.len() == 1);
            jsonc::remove(text, if is_alone { &path[..3] } else { &path })?;
        }
        Ok(())
    }

    fn edit(&self, change: impl FnOnce(&mut String) -> Result<(), String>) -> Result<Edit> {
        let (mark, text) = self.text.split_at(self.text.len() - self.text.trim_start_matches('\u{feff}').len());
        let mut text = text.to_owned();
        change(&mut text).and_then(|()| jsonc::value(&text)).map_err(|cause| self.unreadable(&cause))?;
        Ok(Edit { file: self.file.clone(), before: self.text.clone(), after: format!("{mark}{text}") })
    }

    fn unreadable(&self, cause: &str) -> Error {
        Error::conflict(format!("{} needs mending, and was left as it is: {cause}", self.file.display()))
    }
}

impl Edit {
    pub fn apply(&self) -> Result<()> {
        if read(&self.file)? != self.before {
            return Err(Error::conflict(format!(
                "{} has just been changed by something else; try again",
                self.file.display()
            )));
        }
        // Settings are often links into a folder of dotfiles.
        let file = fs::canonicalize(&self.file).unwrap_or_else(|_| self.file.clone());
        match self.after.as_str() {
            "" if self.file.is_symlink() => {
                gate::write_atomically(&file, if self.file.ends_with("config.toml") { b"" } else { b"{}\n" })
            }
            "" => fs::remove_file(&file).map_err(Error::file(&file)),
            after => gate::write_atomically(&file, after.as_bytes()),
        }
    }
}
