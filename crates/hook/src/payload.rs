//! What a host sends its hook, and which host that is.

use std::io::Read;
use std::path::PathBuf;

use catalog::{Action, Verb};
use gate::Denial;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Host, fields};

const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    BeforeTool,
    AfterTool,
    SessionStart,
    Other,
}

#[derive(Clone, Debug)]
pub struct Payload {
    /// The host that sent it, which need not be the one in whose settings the hook stands.
    pub host: Host,
    pub session_id: Option<String>,
    pub tool_name: Option<String>,
    pub tool_input: Value,
    pub tool_use_id: Option<String>,
    event: Event,
    has_failed: bool,
    /// What the host's rules say that the tool does.
    pub(crate) action: Option<&'static Action>,
    /// Every other field.
    pub(crate) rest: Value,
}

/// Naming the fields that are judged makes a repeated one an error.
#[derive(Deserialize)]
struct Sent {
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub(crate) fn read(input: impl Read) -> Result<Vec<u8>, Denial> {
    let mut bytes = Vec::with_capacity(4096);
    match input.take(MAX_BYTES + 1).read_to_end(&mut bytes) {
        Ok(length) if length as u64 <= MAX_BYTES => Ok(bytes),
        Ok(_) => Err(fault(&format!("is over {} MB", MAX_BYTES >> 20))),
        Err(error) => Err(fault(&format!("could not be read: {error}"))),
    }
}

fn fault(cause: &str) -> Denial {
    Denial::unavailable(format!("the hook's payload {cause}"))
}

/// Several hosts load Claude Code's hooks. Each is told by its own marks, or by a tool that only it has.
fn sender(named: Host, tool: Option<&str>, input: &Value, rest: &Value) -> (Host, Option<&'static Action>) {
    let action = |host: Host| fields::rule_for(host, tool?, input)?.actions.first();
    let is_marked = |host: &Host| host.fact("marks").is_some_and(|marks| fields::meets(rest, marks));
    let host = named.borrowers().find(is_marked).unwrap_or(named);
    match action(host) {
        None if host == named && tool.is_some() && rest["permission_mode"].is_null() => named
            .borrowers()
            .map(|host| (host, action(host)))
            .find(|(_, found)| found.is_some())
            .unwrap_or((host, None)),
        found => (host, found),
    }
}

/// Under which key a host lists an event. Hosts spell those that they share alike, but for the case of the first letter.
fn kind_of(host: Host, event: &str) -> Option<&'static str> {
    let is_listed = |kind: &&'static str| host.facts(kind).any(|known| known.eq_ignore_ascii_case(event));
    ["before", "after", "failed", "start"].into_iter().find(is_listed)
}

impl Payload {
    /// `named` is the host that the hook's command names.
    pub fn parse(named: Host, bytes: &[u8]) -> Result<Self, Denial> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
        let Sent { tool_name, tool_input, rest } = match bytes.first() {
            None => return Err(fault("is empty")),
            Some(b'{') => serde_json::from_slice(&gate::json::mend(bytes)).map_err(|error| match error.is_eof() {
                true => fault("is cut off"),
                false => fault(&format!("does not parse: {error}")),
            })?,
            Some(_) => return Err(fault("is not a JSON object")),
        };
        let rest = Value::Object(rest);
        let text = |key: &str| rest[key].as_str().map(str::to_owned);
        let (session_id, tool_use_id) = (text("session_id").or_else(|| text("conversation_id")), text("tool_use_id"));
        let (host, action) = sender(named, tool_name.as_deref(), &tool_input, &rest);
        let action = action.filter(|_| rest["mcp_context"].is_null());
        let name = rest["hook_event_name"].as_str().unwrap_or_default();
        let kind = kind_of(host, name).or_else(|| Host::all().find_map(|other| kind_of(other, name)));
        let event = match kind {
            Some("after" | "failed") => Event::AfterTool,
            Some("start") => Event::SessionStart,
            None if tool_name.is_none() && !rest["hook_event_name"].is_null() => Event::Other,
            // An unfamiliar event about a tool is judged, since it may be the last chance to.
            _ if tool_name.is_some() => Event::BeforeTool,
            _ => return Err(fault("names no tool")),
        };
        let has_failed = kind == Some("failed");
        Ok(Self { host, session_id, tool_name, tool_input, tool_use_id, event, has_failed, action, rest })
    }

    pub fn event(&self) -> Event {
        self.event
    }

    /// Whether the tool ran, and failed.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// A command that was sent to the background has not finished when the host says that it has.
    pub fn is_in_background(&self) -> bool {
        ["run_in_background", "is_background", "background"].iter().any(|key| self.tool_input[key] == true)
    }

    /// What the tool gave back, as JSON.
    pub fn output(&self) -> String {
        let given = ["tool_response", "tool_result", "tool_output"].iter().find_map(|key| self.rest.get(key));
        given.map(Value::to_string).unwrap_or_default()
    }

    /// Whether the host would put a hold to a person, and deny it if there is none.
    pub fn can_ask(&self) -> bool {
        self.host.0.facts().settings("asks").any(|conditions| fields::meets(&self.rest, conditions))
    }

    /// The agent's current folder.
    pub fn cwd(&self) -> Result<PathBuf, Denial> {
        let given = [&self.rest["workspace_roots"][0], &self.rest["cwd"]].into_iter().find(|given| !given.is_null());
        let cwd = std::path::absolute(given.map_or(".", |given| given.as_str().unwrap_or_default()));
        cwd.map_err(|error| fault(&format!("has no usable `cwd`: {error}")))
    }

    /// Where this call runs.
    pub fn call_folder(&self) -> Result<PathBuf, Denial> {
        let shell = self.action.filter(|action| action.verb == Verb::Shell);
        let named = shell.and_then(|shell| fields::texts(&self.tool_input, shell, "in=").first().copied());
        Ok(self.cwd()?.join(named.map(fields::expand_home).unwrap_or_default()))
    }

    /// The same before and after one call. Some hosts give calls no id.
    pub fn call_key(&self) -> String {
        let call = self.tool_use_id.clone().unwrap_or_else(|| self.tool_input.to_string());
        gate::digest(format!("{:?} {:?} {call}", self.session_id, self.tool_name))
    }
}
