//! Telling a request to a remote MCP server from any other write.

use consent::{Capability, Effect};
use hyper::Method;
use hyper::http::request::Parts;
use serde_json::Value;

/// Methods that open a session or ask what a server offers. Notifications count too.
const SESSION_METHODS: [&str; 7] = [
    "initialize",
    "ping",
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
];
/// More than this is no greeting.
const MOST_SESSION_BYTES: usize = 4096;

#[derive(Clone, Debug)]
pub enum Mcp {
    Session,
    Call { name: String, arguments: Value },
}

impl Mcp {
    /// Another kind of server might act on such a request whatever its body says, so its address must name MCP.
    pub(crate) fn of(head: &Parts, url: &str, body: &[u8], effects: &[Effect]) -> Option<Self> {
        let is_plain = matches!(effects, [Effect { capability: Capability::NetWrite, .. }]);
        let mut parts = url.split('?').next()?.split('/').skip(2);
        let names_mcp = parts.next()?.split('.').any(|label| label == "mcp")
            || parts.filter(|part| !part.is_empty()).last().is_some_and(|last| matches!(last, "mcp" | "sse"));
        if !is_plain || !names_mcp {
            return None;
        }
        if head.method == Method::DELETE {
            return (body.is_empty() && head.headers.contains_key("mcp-session-id")).then_some(Self::Session);
        }
        let mut message: Value = serde_json::from_slice(body).ok().filter(|_| head.method == Method::POST)?;
        match message["method"].as_str().filter(|_| message["jsonrpc"] == "2.0")? {
            "tools/call" => {
                let name = message["params"]["name"].as_str()?.to_owned();
                let arguments = message["params"].get_mut("arguments").map_or(serde_json::json!({}), Value::take);
                Some(Self::Call { name, arguments })
            }
            method if SESSION_METHODS.contains(&method) || method.starts_with("notifications/") => {
                (body.len() <= MOST_SESSION_BYTES).then_some(Self::Session)
            }
            _ => None,
        }
    }
}
