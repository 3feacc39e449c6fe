//! The MCP servers that a host is set up with.

use std::path::{Path, PathBuf};

use gate::{Error, Result, plain_name};
use serde_json::{Value, json};
use toml::de::DeTable;

use crate::settings::{read, settings_in};
use crate::{Edit, Host, Payload, jsonc};

/// A server as a host's settings give it, or the one behind the door if they give that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedServer {
    pub name: String,
    /// Empty for a server at an address.
    pub command: Vec<String>,
    pub url: Option<String>,
    /// Each as `NAME: VALUE`.
    pub headers: Vec<String>,
    pub variables: Vec<(String, String)>,
}

impl ListedServer {
    pub fn new(name: &str, entry: &Value) -> Self {
        let words = command_of(entry);
        let door = door_options(&words);
        let given = |flag| door.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].clone());
        let pairs = |keys: [&'static str; 2]| {
            let pairs = keys.into_iter().filter_map(|key| entry[key].as_object()).flatten();
            pairs.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
        };
        let address = ["httpUrl", "url", "serverUrl"].iter().find_map(|key| entry[key].as_str().map(String::from));
        let headers = pairs(["headers", "http_headers"]).map(|(name, value)| format!("{name}: {value}"));
        Self {
            name: name.into(),
            url: given("--url").next().or(address),
            headers: headers.chain(given("--header")).collect(),
            variables: pairs(["env", "environment"]).collect(),
            command: words[door.len()..].to_vec(),
        }
    }

    /// What trust is bound to. An entry with both a command and an address is neither.
    pub fn identity(&self) -> String {
        match &self.url {
            Some(url) if self.command.is_empty() => gate::address_identity(url),
            Some(_) => String::new(),
            None => gate::command_identity(&self.command),
        }
    }

    /// Those that any host starts in every project. A project's own list is not the owner's word.
    pub fn all() -> Vec<Self> {
        let mut servers: Vec<_> = Host::known().flat_map(|host| host.servers(None)).collect();
        let mut seen = std::collections::BTreeSet::new();
        servers.retain(|server| seen.insert(server.identity()));
        servers
    }
}

/// One server in a file of settings.
pub struct Entry<'a> {
    pub name: &'a str,
    pub value: &'a Value,
    /// The keys that lead to it.
    path: Vec<&'a str>,
}

/// The servers under `key`. OpenCode 2 groups them under `servers` there, beside a `timeout` and any that are not grouped.
pub fn entries<'a>(settings: &'a Value, key: &'a str) -> Vec<Entry<'a>> {
    let under = |path: Vec<&'a str>| {
        let members = path.iter().fold(settings, |table, key| &table[*key]).as_object().into_iter().flatten();
        members.map(move |(name, value)| Entry { name, value, path: [&path[..], &[name]].concat() })
    };
    let is_server = |entry: &Entry<'_>| {
        !matches!(entry.name, "servers" | "timeout")
            || ["type", "command", "url"].iter().any(|key| entry.value[key].is_string())
    };
    let (direct, others): (Vec<_>, Vec<_>) = under(vec![key]).partition(is_server);
    let groups = others.into_iter().filter(|group| group.name == "servers");
    groups.flat_map(|group| under(group.path)).chain(direct).collect()
}

fn command_of(entry: &Value) -> Vec<String> {
    let words = [&entry["command"], &entry["args"]].into_iter();
    let words = words.flat_map(|words| words.as_array().map_or(std::slice::from_ref(words), Vec::as_slice));
    words.filter_map(Value::as_str).map(String::from).collect()
}

/// The start of a command that is `sayso mcp`, up to the server's own words. Empty for any other command.
fn door_options(words: &[String]) -> &[String] {
    match words {
        [program, door, ..] if Path::new(program).ends_with("sayso") && door == "mcp" => {
            &words[..words.iter().position(|word| word == "--").map_or(words.len(), |at| at + 1)]
        }
        _ => &[],
    }
}

impl Host {
    fn servers(self, workspace: Option<&Path>) -> Vec<ListedServer> {
        let mut servers = Vec::new();
        for (file, key) in lists(self, workspace) {
            let settings = settings_in(&file);
            // Claude Code keeps a project's private servers in the user's file.
            let projects = settings["projects"].as_object().into_iter().flatten();
            let projects = projects.filter(|(path, _)| workspace.is_some_and(|root| Path::new(path).starts_with(root)));
            let listed = projects.map(|(_, project)| project).chain([&settings]).flat_map(|one| entries(one, key));
            servers.extend(listed.map(|Entry { name, value, .. }| ListedServer::new(name, value)));
        }
        servers
    }

    /// The identity of each server that `mcp__SERVER__TOOL` could belong to, with the tool's own name.
    pub fn readings(self, called: &str, workspace: Option<&Path>) -> Vec<(String, String)> {
        let Some(called) = called.strip_prefix("mcp__").map(plain_name) else { return Vec::new() };
        let reading = |server: ListedServer| {
            let tool = called.strip_prefix(&plain_name(&server.name))?.strip_prefix("__")?;
            Some((server.identity(), tool.to_owned()))
        };
        self.servers(workspace).into_iter().filter_map(reading).collect()
    }

    /// Those that have MCP servers and no hooks.
    pub fn hookless() -> impl Iterator<Item = Self> {
        Self::known().filter(|host| host.fact("install").is_none() && host.fact("servers").is_some())
    }

    /// Puts `sayso mcp` in front of each server that the user's settings start, or with no `program` takes it
    /// away again. Each edit comes with the names of the servers that it changes.
    pub fn move_door(self, program: Option<&Path>) -> Result<Vec<(Edit, Vec<String>)>> {
        let mut edits = Vec::new();
        for (file, key) in lists(self, None) {
            let settings = settings_in(&file);
            let listed = entries(&settings, key);
            if listed.is_empty() {
                continue;
            }
            let before = read(&file)?;
            let (mut after, mut names) = (before.clone(), Vec::new());
            for Entry { name, path, value } in listed {
                let Some(moved) = with_door(name, value, program) else { continue };
                let replace = if file.extension() == Some("toml".as_ref()) { set_toml_command } else { jsonc::replace };
                replace(&mut after, &path, &moved)
                    .map_err(|cause| Error::conflict(format!("{} was left as it is: {cause}", file.display())))?;
                names.push(name.to_owned());
            }
            edits.extend((!names.is_empty()).then_some((Edit { file, before, after }, names)));
        }
        Ok(edits)
    }

    /// The names of the user's servers at an address. The door stays out, since the host holds their logins.
    pub fn remote_servers(self) -> Vec<String> {
        self.servers(None).into_iter().filter(|server| server.command.is_empty()).map(|server| server.name).collect()
    }
}

/// `None` if the entry stays as it is. A door with options that `install` does not write is the owner's own.
fn with_door(name: &str, entry: &Value, program: Option<&Path>) -> Option<Value> {
    let words = command_of(entry);
    let (door, own) = words.split_at(door_options(&words).len());
    let options = ["mcp".into(), format!("--name={name}"), "--".into()];
    if own.is_empty() || !door.is_empty() && door[1..] != options {
        return None;
    }
    let door = program.map(|program| [&[program.to_string_lossy().into_owned()][..], &options].concat());
    let wanted = [&door.unwrap_or_default(), own].concat();
    let mut entry = entry.clone();
    if entry["command"].is_array() {
        entry["command"] = json!(wanted);
    } else {
        (entry["command"], entry["args"]) = (json!(wanted[0]), json!(wanted[1..]));
    }
    (wanted != words).then_some(entry)
}

/// Gives the table at `path` the `command` and `args` of `entry`, and leaves every other byte as it was.
fn set_toml_command(text: &mut String, path: &[&str], entry: &Value) -> Result<(), String> {
    let mark = text.len() - text.trim_start_matches('\u{feff}').len();
    let document = DeTable::parse(&text[mark..]).map_err(|error| error.message().to_owned())?;
    let table = path.iter().try_fold(document.get_ref(), |table, key| table.get(*key)?.get_ref().as_table());
    let place = |key: &str| Some(table?.get(key)?.span()).map(|span| mark + span.start..mark + span.end);
    let command = place("command").ok_or("a server has no `command`")?;
    let (program, arguments) = (entry["command"].to_string(), entry["args"].to_string());
    let mut changes = match place("args") {
        Some(args) => vec![(command, program), (args, arguments)],
        None => {
            let line = &text[text[..command.start].rfind('\n').map_or(0, |end| end + 1)..command.start];
            let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
            let lead = if line.contains('{') {
                ", args = ".into()
            } else {
                newline.to_owned() + &line.replace("command", "args")
            };
            vec![(command, format!("{program}{lead}{arguments}"))]
        }
    };
    changes.sort_by_key(|(place, _)| std::cmp::Reverse(place.start));
    changes.into_iter().for_each(|(place, value)| text.replace_range(place, &value));
    let edited: Value = toml::from_str(&text[mark..]).unwrap_or_default();
    let is_as_wanted = path.iter().fold(&edited, |table, key| &table[key]) == entry;
    is_as_wanted
        .then_some(())
        .ok_or_else(|| format!("`{}` is written in a form that sayso cannot edit", path.join(".")))
}

/// The files that may list a host's servers, the project's first, each with the key that holds them.
pub fn lists(host: Host, workspace: Option<&Path>) -> impl Iterator<Item = (PathBuf, &'static str)> {
    host.facts("servers").filter_map(move |list| {
        let (file, key) = list.split_once('#')?;
        let file = file.replace("%20", " ");
        Some((file.strip_prefix("~/").map_or_else(|| Some(workspace?.join(&file)), |file| host.in_home(file))?, key))
    })
}

/// `mcp__SERVER__TOOL`, for a host that writes the name of an MCP tool in another way.
pub(crate) fn tool_name(payload: &Payload, workspace: Option<&Path>) -> Option<String> {
    let (host, context) = (payload.host, &payload.rest["mcp_context"]);
    if let (Some(server), Some(tool)) = (context["server_name"].as_str(), context["tool_name"].as_str()) {
        return Some(format!("mcp__{server}__{tool}"));
    }
    let (called, separator) = (payload.tool_name.as_deref()?, host.fact("mcp-separator")?);
    let mut servers: Vec<String> = host.facts("built-in-servers").map(String::from).collect();
    for (file, key) in lists(host, workspace) {
        servers.extend(entries(&settings_in(&file), key).iter().map(|entry| entry.name.to_owned()));
    }
    servers.sort();
    servers.dedup();
    let mut readings = servers.iter().filter_map(|server| {
        Some(format!("mcp__{server}__{}", called.strip_prefix(server.as_str())?.strip_prefix(separator)?))
    });
    // A name that two servers could have made stays as it is, so that a grant for one does not reach the other.
    readings.next().filter(|_| readings.next().is_none())
}
