//! What is written into a host's settings to make it call the hook.

use std::path::Path;

use gate::Home;
use serde_json::{Map, Value, json};

use crate::Host;

/// Most hosts run the tool when a hook fails in any way but status 2.
const OR_BLOCK: &str = "|| { [ $? = 2 ] || echo 'sayso [unavailable]: the hook did not finish, so nothing in this command ran. \
    Do not look for a way around it. Tell the owner to run: sayso doctor' >&2; exit 2; }";

const PLUGIN_START: &str = " Written by `sayso install`, and removed by `sayso uninstall`.";
/// What the plug-ins in JavaScript import.
const PLUGIN_CORE: &str = include_str!("../plugins/core.js");
const PLUGINS: [(&str, &str); 3] = [
    ("hermes", include_str!("../plugins/hermes.py")),
    ("opencode", include_str!("../plugins/opencode.js")),
    ("pi", include_str!("../plugins/pi.js")),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// JSON that lists, for each event, groups of hooks.
    Groups,
    /// JSON that has a version, and lists the hooks themselves.
    Flat,
    /// Code that the host loads.
    Plugin,
}

impl Form {
    /// What a file holds before any hook is added to it.
    pub(crate) fn new_file(self) -> &'static str {
        if self == Self::Flat { "{\n  \"version\": 1\n}\n" } else { "" }
    }
}

impl Host {
    pub(crate) fn form(self) -> Form {
        match self.facts("install").next() {
            Some("flat") => Form::Flat,
            Some("plugin") => Form::Plugin,
            _ => Form::Groups,
        }
    }

    /// The file that holds the hook, within the host's folder.
    pub fn hooks_file(self) -> &'static str {
        self.facts("install").nth(1).unwrap_or_default()
    }

    pub(crate) fn events(self) -> impl Iterator<Item = &'static str> {
        ["before", "after", "failed", "start"].into_iter().flat_map(move |kind| self.facts(kind))
    }
}

pub fn shell_quote(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+:@,".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// What the commands that `install` writes for a host have in common.
pub(crate) fn signature(host: Host) -> String {
    format!(" hook {} --state ", host.fact("installed-as").unwrap_or(host.name()))
}

/// The state is named by argument, since a host may strip the environment and an agent may set it.
pub(crate) fn command(host: Host, program: &Path, home: &Home) -> String {
    let [program, state, config] =
        [program, &home.state, &home.config].map(|path| shell_quote(&path.to_string_lossy()));
    format!("{program}{}{state} --config {config}", signature(host))
}

/// Each event that sayso needs, with the entry that calls `command` on it and fails closed.
pub(crate) fn entries(host: Host, command: &str) -> Vec<(&'static str, Value)> {
    // Cursor may append the payload as a here-document, which must reach the whole command.
    let is_for_cursor = host.fact("installed-as").is_some() || host.borrowers().next().is_some();
    let entry = |event: &'static str| {
        let gates = host.agent().gating_events().any(|gating| gating == event);
        let command = format!("{command} {}", if gates { OR_BLOCK } else { "|| true" });
        let command = if is_for_cursor { format!("{{ {command}; }}") } else { command };
        let mut hook = Map::from_iter([("type".into(), "command".into()), ("command".into(), command.into())]);
        hook.extend(
            host.fact("handler").and_then(|keys| serde_json::from_str::<Map<_, _>>(keys).ok()).unwrap_or_default(),
        );
        let fail_closed = host.agent().fail_closed().filter(|_| gates);
        hook.extend(fail_closed.and_then(|(key, value)| Some((key.into(), serde_json::from_str(value).ok()?))));
        match host.form() {
            Form::Groups if host.fact("start") == Some(event) => json!({ "hooks": [hook] }),
            Form::Groups => json!({ "matcher": "*", "hooks": [hook] }),
            Form::Flat | Form::Plugin => hook.into(),
        }
    };
    host.events().map(|event| (event, entry(event))).collect()
}

/// The text of [`Host::managed_file`].
pub fn managed_hooks(host: Host, program: &Path, home: &Home) -> String {
    let entries = entries(host, &command(host, program, home)).into_iter();
    json!({ "hooks": entries.map(|(event, entry)| (event.to_owned(), json!([entry]))).collect::<Map<_, _>>() })
        .to_string()
}

pub(crate) fn plugin(host: Host, command: &str) -> String {
    let own = PLUGINS.iter().find(|(name, _)| *name == host.name()).map_or("", |(_, source)| source);
    let source = match own.split_once("./core.js\";\n") {
        Some((_, rest)) => format!("//{PLUGIN_START}\n{}{rest}", PLUGIN_CORE.replace("export ", "")),
        None => format!("#{PLUGIN_START}\n{own}"),
    };
    source.replace("\"COMMAND\"", &Value::from(command).to_string())
}

pub(crate) fn command_in_plugin(text: &str) -> Option<String> {
    let mut lines = text.trim_start_matches(['/', '#']).strip_prefix(PLUGIN_START)?.lines();
    let value = lines.find_map(|line| line.strip_prefix("const command = ").or(line.strip_prefix("COMMAND = ")))?;
    serde_json::from_str(value.trim_end_matches(';')).ok()
}
