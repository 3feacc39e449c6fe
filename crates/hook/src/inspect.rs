//! Finding out whether an installed hook really guards its host. A host skips a hook without a word.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gate::Home;
use serde_json::{Value, json};

use crate::door::{PROBE, RELEASE};
use crate::entries::{self, Form};
use crate::settings::settings_in;
use crate::{Installation, fields, jsonc};

impl Installation {
    /// What keeps the hook from stopping a tool, each with its remedy. `workspace` may have settings of its own.
    pub fn faults(&self, home: &Home, workspace: Option<&Path>) -> Vec<String> {
        let (title, file) = (self.host.title(), self.file.display());
        let unread =
            self.why_unread().map(|cause| format!("{title} reads nothing in {file} until you mend it: {cause}"));
        let mut faults = Vec::from_iter(unread);
        let causes: Vec<_> = match self.host.form() {
            Form::Plugin => Vec::from_iter(self.try_plugin(home).err()),
            _ => self.host.agent().gating_events().filter_map(|event| self.try_event(event, home).err()).collect(),
        };
        faults.extend(causes.iter().map(|cause| format!("{cause}; run `sayso install {}`", self.host.name())));
        faults.dedup();
        faults.extend(self.why_not_enabled().map(String::from));
        faults.extend(self.switches(workspace));
        if self.installed_hooks().iter().any(|hook| !self.is_trusted(hook)) {
            faults.push(
                "Codex skips hooks that you have not trusted; start `codex`, type /hooks, and trust sayso's".into(),
            );
        }
        faults
    }

    fn try_event(&self, event: &str, home: &Home) -> Result<(), String> {
        let placed = self.installed_hooks();
        let found = placed.iter().find(|hook| hook.event == event).ok_or(format!("there is no hook on {event}"))?;
        if !matches!(found.group.unwrap_or(found.hook)["matcher"].as_str(), None | Some("*" | "" | ".*")) {
            return Err(format!("the hook on {event} sees only some tools"));
        }
        if found.hook["async"] == true || found.hook.get("if").is_some() {
            return Err(format!("the hook on {event} has `async` or `if`"));
        }
        probe(found.hook["command"].as_str().unwrap_or_default(), event, home)
    }

    fn try_plugin(&self, home: &Home) -> Result<(), String> {
        let command = entries::command_in_plugin(&self.text).ok_or("there is no plug-in")?;
        if entries::plugin(self.host, &command) != self.text.replace("\r\n", "\n") {
            return Err("the plug-in has been changed, or is from another version of sayso".into());
        }
        probe(&command, "PreToolUse", home)
    }

    /// Most hosts then run every tool unguarded.
    fn why_unread(&self) -> Option<String> {
        let tolerates = |what: &str| self.host.facts("tolerates").any(|tolerated| tolerated == what);
        let text = self.text.trim_start_matches('\u{feff}');
        let mut keys = self.settings.as_object()?.keys();
        if text != self.text && !tolerates("byte-order-mark") {
            return Some("save it as UTF-8 without a byte-order mark".into());
        }
        if self.host.form() == Form::Flat && !self.settings["version"].is_number() {
            return Some("add `\"version\": 1`".into());
        }
        let known: Vec<_> = self.host.facts("only-keys").collect();
        let unknown = keys.find(|key| !known.is_empty() && !known.contains(&key.as_str()));
        jsonc::fault(text, tolerates("comments")).or(unknown.map(|key| format!("remove the key `{key}`")))
    }

    /// The machine's files of settings, the user's and the project's.
    fn config_files(&self, workspace: Option<&Path>) -> Vec<PathBuf> {
        let agent = self.host.agent();
        let is_users_too = |file: &&str| agent.folders().any(|own| Path::new(file).starts_with(own));
        let users = agent.config_files().filter(is_users_too).filter_map(|file| self.host.in_home(file));
        let others = agent.config_files().map(|file| workspace.unwrap_or(Path::new("")).join(file));
        users.chain(others.filter(|file| file.is_absolute())).collect()
    }

    fn switches(&self, workspace: Option<&Path>) -> Vec<String> {
        let mut found = Vec::new();
        for file in self.config_files(workspace) {
            let settings = settings_in(&file);
            for (key, off) in self.host.agent().switches() {
                if serde_json::from_str::<Value>(off).is_ok_and(|off| fields::at(&settings, key).contains(&&off)) {
                    found.push(format!("`{key}` in {} turns the hook off; remove it", file.display()));
                }
            }
        }
        found
    }
}

/// Runs the installed command as the host would, on a call that it must refuse.
fn probe(command: &str, event: &str, home: &Home) -> Result<(), String> {
    let run = || {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]);
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let payload = json!({ "hook_event_name": event, "tool_name": PROBE, "cwd": "/" });
        // A command that is broken may not read it.
        let _ = child.stdin.take().map(|mut stdin| write!(stdin, "{payload}"));
        child.wait_with_output()
    };
    let output = run().map_err(|error| format!("the hook could not be started: {error}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    match said.lines().find_map(|line| line.split_once(&format!("{PROBE} was heard by "))) {
        _ if output.status.code() != Some(2) => Err("the hook does not block what it refuses".into()),
        Some((lead, _)) if !lead.ends_with(&format!("{RELEASE}, ")) => {
            Err("the hook runs another release of sayso, which may not read this one's records".into())
        }
        Some((_, state)) if Path::new(state) == home.state => Ok(()),
        Some((_, state)) => Err(format!("the hook keeps its records in {state}, where this command does not look")),
        None => Err(format!(
            "the hook blocks every call, because it does not run: {}",
            said.lines().next().unwrap_or_default()
        )),
    }
}
