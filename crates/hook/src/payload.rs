//! What a host sends its hook, and which host that is.

use std::io::Read;
use std::path::PathBuf;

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
fn sender(named: Host, tool: Option<&str>, input: &Value, rest: &Value) -> Host {
    let is_marked = |host: &Host| host.fact("marks").is_some_and(|marks| fields::meets(rest, marks));
    let has_tool = |host: &Host| tool.is_some_and(|tool| fields::rule_for(*host, tool, input).is_some());
    let by_tool = || named.borrowers().find(|host| rest["permission_mode"].is_null() && has_tool(host));
    named.borrowers().find(is_marked).or_else(|| Some(named).filter(has_tool)).or_else(by_tool).unwrap_or(named)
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
        let host = sender(named, tool_name.as_deref(), &tool_input, &rest);
        let payload = Self { host, session_id, tool_name, tool_input, tool_use_id, rest };
        if payload.event() == Event::BeforeTool && payload.tool_name.is_none() {
            return Err(fault("names no tool"));
        }
        Ok(payload)
    }

    /// Hosts spell the events that they share alike, but for the case of the first letter.
    fn is_on(&self, kind: &'static str) -> bool {
        let event = self.rest["hook_event_name"].as_str().unwrap_or_default();
        let is_among = |host: Host| host.facts(kind).any(|known| known.eq_ignore_ascii_case(event));
        is_among(self.host) || Host::all().any(is_among)
    }

    /// An unfamiliar event about a tool is judged, since it may be the last chance to.
    pub fn event(&self) -> Event {
        if self.rest["hook_event_name"].is_null() || self.is_on("before") {
            Event::BeforeTool
        } else if self.is_on("after") || self.has_failed() {
            Event::AfterTool
        } else if self.is_on("start") {
            Event::SessionStart
        } else if self.tool_name.is_some() {
            Event::BeforeTool
        } else {
            Event::Other
        }
    }

    /// Whether the tool ran, and failed.
    pub fn has_failed(&self) -> bool {
        self.is_on("failed")
    }

    /// A command that was sent to the background has not finished when the host says that it has.
    pub fn is_in_background(&self) -> bool {
        ["run_in_background", "is_background"].iter().any(|key| self.tool_input[key] == true)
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
        Ok(self.cwd()?.join(crate::tools::folder(self).unwrap_or_default()))
    }

    /// The same before and after one call. Some hosts give calls no id.
    pub fn call_key(&self) -> String {
        let call = self.tool_use_id.clone().unwrap_or_else(|| self.tool_input.to_string());
        gate::digest(format!("{:?} {:?} {call}", self.session_id, self.tool_name))
    }
}
