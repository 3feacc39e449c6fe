//! What the door does with each message, whatever carries it.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use gate::{Caller, Checkpoint, Ending, McpCall, Policy, Request, Ticket};
use serde_json::{Value, json};

use crate::message::{CALL, INTERNAL_ERROR, LIST, Message, Reply};
use crate::{Server, Tool, locked, tools};

/// The least and the most time for which a definition is taken to be current.
const FRESH_MILLISECONDS: (u64, u64) = (1000, 60_000);
const MOST_PAUSED: usize = 1000;
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

/// For whom the door asks, and where.
pub struct Client {
    pub checkpoint: Box<dyn Checkpoint>,
    pub caller: Caller,
    /// Read for each call, since a door may outlive many changes to it.
    pub policy: Box<dyn Fn() -> Policy + Send + Sync>,
}

pub struct Door {
    client: Client,
    server: String,
    name: Option<String>,
    /// Each tool's digest, and until when it is current.
    definitions: Mutex<HashMap<String, (String, Instant)>>,
    paused: Mutex<VecDeque<Paused>>,
}

/// A call that was let through, and that the server has asked to have sent again.
struct Paused {
    call: String,
    state: Value,
    ticket: Ticket,
    since: Instant,
}

/// Why the response to a request matters.
pub(crate) enum Watch {
    List,
    Call { call: String, ticket: Ticket },
}

impl Door {
    /// `name` is what the agent's host calls the server.
    pub fn new(client: Client, server: &Server, name: Option<String>) -> Self {
        Self { client, server: server.identity(), name, definitions: Mutex::default(), paused: Mutex::default() }
    }

    /// The error is the reply to send in the server's place. `list` sends the server a `tools/list`.
    pub(crate) fn admit(
        &self,
        message: &Message,
        list: impl Fn(Value) -> Result<Value>,
    ) -> Result<Option<Watch>, Value> {
        if message.method() != CALL {
            return Ok((message.method() == LIST).then_some(Watch::List));
        }
        let params = message.params();
        let tool = params["name"].as_str().unwrap_or_default();
        let arguments = message.arguments();
        let call = format!("{} {}", params["name"], gate::digest(&arguments));
        let resumed = self.resume(&call, params);
        let host_id = ["claudecode/toolUseId", "callId"].iter().find_map(|key| params["_meta"][key].as_str());
        let relayed = McpCall {
            server: self.server.clone(),
            name: self.name.clone(),
            tool: tool.to_owned(),
            arguments,
            host_id: host_id.map(str::to_owned),
            is_settled: resumed.is_some() || self.is_trusted(tool, message, list),
        };
        let Client { checkpoint, caller, policy } = &self.client;
        let ticket = checkpoint
            .check(Request::of_relayed(caller, &policy(), relayed))
            .map_err(|denial| message.denied(&denial))?;
        Ok(Some(Watch::Call { call, ticket: resumed.unwrap_or(ticket) }))
    }

    /// Each `input_required` lets the same call through once more.
    fn resume(&self, call: &str, params: &Value) -> Option<Ticket> {
        let state = &params["requestState"];
        if state.is_null() && params["inputResponses"].is_null() {
            return None;
        }
        let mut paused = locked(&self.paused);
        paused.retain(|paused| paused.since.elapsed() < LONGEST_PAUSE);
        let place = paused.iter().position(|paused| paused.call == call && paused.state == *state)?;
        paused.remove(place).map(|paused| paused.ticket)
    }

    /// Whether [`Door::admit`] would have to wait for the server's list of tools.
    pub(crate) fn must_list(&self, message: &Message) -> bool {
        let Some(tool) = message.params()["name"].as_str().filter(|_| message.method() == CALL) else { return false };
        let is_current = locked(&self.definitions).get(tool).is_some_and(|(_, until)| Instant::now() < *until);
        !is_current && self.client.checkpoint.trusted(&self.server, tool).is_some()
    }

    fn is_trusted(&self, tool: &str, call: &Message, list: impl Fn(Value) -> Result<Value>) -> bool {
        let Some(signed) = self.client.checkpoint.trusted(&self.server, tool) else { return false };
        let current = || {
            let definitions = locked(&self.definitions);
            definitions.get(tool).filter(|(_, until)| Instant::now() < *until).map(|(digest, _)| *digest == signed)
        };
        let ask = || {
            tools::pages(call.protocol_meta(), list).ok()?.iter().for_each(|page| self.learn(page));
            current()
        };
        current().or_else(ask).unwrap_or(false)
    }

    fn learn(&self, page: &Value) {
        let (least, most) = FRESH_MILLISECONDS;
        let until = Instant::now() + Duration::from_millis(page["ttlMs"].as_u64().unwrap_or(most).clamp(least, most));
        locked(&self.definitions).extend(Tool::listed(page).map(|tool| (tool.name, (tool.digest, until))));
    }

    /// Takes in a server's message before the client sees it. `watch` is asked for the request that it answers.
    pub(crate) fn observe(&self, bytes: &[u8], watch: impl FnOnce(&Value) -> Option<Watch>) {
        let Some(reply) = Reply::read(bytes) else { return };
        if let Some(method) = &reply.method {
            if method == "notifications/tools/list_changed" {
                locked(&self.definitions).clear();
            }
            return;
        }
        let (call, ticket) = match watch(&reply.id) {
            Some(Watch::Call { call, ticket }) => (call, ticket),
            Some(Watch::List) => return self.learn(&serde_json::from_slice(bytes).unwrap_or(json!({}))["result"]),
            None => return,
        };
        let ending = match reply.result {
            Some(ending) if ending.result_type.as_deref() == Some("input_required") => {
                let mut paused = locked(&self.paused);
                paused.push_front(Paused { call, state: ending.request_state, ticket, since: Instant::now() });
                return paused.truncate(MOST_PAUSED);
            }
            // A task has only been started.
            Some(ending) if ending.task.is_some() || ending.result_type.as_deref() == Some("task") => return,
            Some(ending) if ending.is_error != Some(true) => Ending::Done,
            // The server or the connection broke, perhaps after the tool had acted.
            None if reply.error["code"] == INTERNAL_ERROR => return,
            _ => Ending::Failed,
        };
        // If this fails, the notice still lists the call.
        let _ = self.client.checkpoint.finish(ticket, &[ending.into()]);
    }
}
