//! What a host sends its hook.

use std::io::Read;
use std::path::PathBuf;

use gate::Denial;
use serde::Deserialize;
use serde_json::Value;

const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    BeforeTool,
    AfterTool,
    SessionStart,
    Other,
}

/// The fields that sayso uses. The rest, a tool's output among them, are skipped unread.
#[derive(Clone, Debug, Deserialize)]
pub struct Payload {
    pub hook_event_name: Option<String>,
    pub session_id: Option<String>,
    cwd: Option<PathBuf>,
    pub tool_name: Option<String>,
    #[serde(default)]
    pub tool_input: Value,
    pub tool_use_id: Option<String>,
    pub permission_mode: Option<String>,
    pub(crate) mcp_context: Option<McpContext>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct McpContext {
    pub(crate) server_name: String,
    pub(crate) tool_name: String,
}

pub fn read_payload(input: impl Read) -> Result<Vec<u8>, Denial> {
    let mut bytes = Vec::with_capacity(4096);
    match input.take(MAX_BYTES + 1).read_to_end(&mut bytes) {
        Ok(length) if length as u64 <= MAX_BYTES => Ok(bytes),
        Ok(_) => Err(Denial::unavailable(format!("the hook's payload is over {} MB", MAX_BYTES >> 20))),
        Err(error) => Err(Denial::unavailable(format!("the hook's payload could not be read: {error}"))),
    }
}

impl Payload {
    pub fn parse(bytes: &[u8]) -> Result<Self, Denial> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
        let fault = |cause: &str| Denial::unavailable(format!("the hook's payload {cause}"));
        let payload: Self = match bytes.first() {
            None => return Err(fault("is empty")),
            Some(b'{') => serde_json::from_slice(bytes).map_err(|error| match error.is_eof() {
                true => fault("is cut off"),
                false => fault(&format!("does not parse: {error}")),
            })?,
            Some(_) => return Err(fault("is not a JSON object")),
        };
        if payload.event() == Event::BeforeTool && payload.tool_name.is_none() {
            return Err(fault("names no tool"));
        }
        Ok(payload)
    }

    /// An unfamiliar event about a tool is judged, since it may be the last chance to.
    pub fn event(&self) -> Event {
        match self.hook_event_name.as_deref() {
            Some("PostToolUse" | "PostToolUseFailure" | "AfterTool") => Event::AfterTool,
            Some("SessionStart") => Event::SessionStart,
            None | Some("PreToolUse" | "PreSkillShellCommand" | "BeforeTool") => Event::BeforeTool,
            Some(_) if self.tool_name.is_some() => Event::BeforeTool,
            Some(_) => Event::Other,
        }
    }

    /// The agent's current folder.
    pub fn cwd(&self) -> Result<PathBuf, Denial> {
        let cwd = std::path::absolute(self.cwd.as_deref().unwrap_or(".".as_ref()));
        cwd.map_err(|error| Denial::unavailable(format!("the hook's payload has no usable `cwd`: {error}")))
    }

    /// Where this call runs.
    pub fn call_folder(&self) -> Result<PathBuf, Denial> {
        let is_shell = self.tool_name.as_deref() == Some("run_shell_command");
        let folder = self.tool_input.get("dir_path").and_then(Value::as_str).filter(|_| is_shell);
        Ok(self.cwd()?.join(folder.unwrap_or_default()))
    }

    /// The same before and after one call. Gemini CLI gives calls no id.
    pub fn call_key(&self) -> String {
        let call = self.tool_use_id.clone().unwrap_or_else(|| self.tool_input.to_string());
        gate::digest(format!("{:?} {:?} {call}", self.session_id, self.tool_name))
    }
}
