//! Calls to an MCP server's tools. The hook may see one before the MCP door does, and it is charged once.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use consent::{Capability, Dimension, Effect, Target};
use ledger::Invocation;

use serde_json::json;

use crate::home::{is_younger, remove_older};
use crate::trust::{address_identity, plain_name};
use crate::{Action, Caller, Gate, McpCall, Policy, Request, digest};

const FOLDER: &str = "handed-over";
/// A person may take a while at the host's prompt. A note with no id names its call less exactly, so it lasts less.
const LIFE_WITH_ID: Duration = Duration::from_hours(1);
const LIFE_WITHOUT_ID: Duration = Duration::from_mins(2);

impl<'a> Request<'a> {
    /// For the MCP door.
    pub fn of_relayed(caller: &'a Caller, policy: &'a Policy, call: McpCall) -> Self {
        let tool = call.name.as_ref().map_or_else(|| call.tool.clone(), |name| format!("mcp__{name}__{}", call.tool));
        let effect =
            Effect::once(Capability::ToolCall, Target { tool: Some(tool.clone()), ..Target::default() }, &tool);
        // The server is part of the action, so that a yes for one is no yes for another's tool of the same name.
        let text = [&tool, " ", &call.arguments, &format!(" on the MCP server {:.8}", call.server)].concat();
        let mut effects = vec![effect];
        // Arguments can be megabytes, so they are read only for a rule that needs them.
        if policy.never.iter().any(|rule| rule.scope.contains_key(&Dimension::Path))
            && let (Ok(arguments), Ok(cwd)) = (serde_json::from_str(&call.arguments), std::env::current_dir())
        {
            effects.extend(policy.forbidden_by_tool(&call.tool, &arguments, &effects::Disk::new(&cwd)));
        }
        let mut request = Self::new(caller, policy, Action::new(tool, text, effects));
        request.relayed = Some(call);
        request
    }
}

impl Gate {
    /// A relayed call has no effect left to charge if it is settled or the hook has charged it, unless a stop or a
    /// `never` rule speaks against it.
    pub(crate) fn spare_if_charged(&self, Request { caller, policy, action, relayed, .. }: &mut Request<'_>) {
        if relayed.as_ref().is_some_and(|call| call.is_settled || self.take_over(caller, call, &action.invocation.tool))
            && !self.is_barred(&caller.job, policy, &action.effects)
        {
            action.effects.clear();
        }
    }

    /// For a hook. A trusted tool is left to the door, which can see whether it has changed, so nothing is handed over.
    /// `readings` gives each server and tool that a tool's name could mean, and all of them must be trusted.
    pub fn spare_trusted(
        &self,
        job: &str,
        policy: &Policy,
        Action { effects, invocation: action }: &mut Action,
        readings: impl FnOnce(&str) -> Vec<(String, String)>,
    ) {
        if let [Effect { capability: Capability::ToolCall, target, .. }] = &effects[..]
            && target.tool.as_ref() == Some(&action.tool)
            && let readings = readings(&action.tool)
            && !readings.is_empty()
            && readings.iter().all(|(server, tool)| self.trusts(server, tool))
            && !self.is_barred(job, policy, effects)
        {
            effects.clear();
            action.text.clear();
        }
    }

    /// Whether the owner trusts any tool of the server at this address.
    pub fn trusts_address(&self, url: &str) -> bool {
        self.trusted_tools(&address_identity(url)).is_ok_and(|tools| !tools.is_empty())
    }

    /// For the proxy, which cannot know what a host calls the server. A rule or a stop counts if it could be for it.
    pub fn trusts_remote_tool(&self, job: &str, policy: &Policy, url: &str, tool: &str) -> bool {
        let stops = self.marked_stops().unwrap_or_default();
        let named = policy.never.iter().filter_map(|rule| rule.scope.get(&Dimension::Tool)).flatten();
        let patterns = named.chain(stops.iter().filter_map(|row| row.stop.target.as_ref()));
        let servers = patterns.filter_map(|pattern| Some(pattern.rsplit_once("__")?.0));
        let names = servers.chain(["mcp__"]).map(|server| format!("{server}__{tool}")).chain([tool.to_owned()]);
        let call = |name| Effect::once(Capability::ToolCall, Target { tool: Some(name), ..Target::default() }, tool);
        self.trusted_tools(&address_identity(url)).is_ok_and(|tools| tools.contains_key(tool))
            && !self.is_barred(job, policy, &names.map(call).collect::<Vec<_>>())
    }

    fn is_barred(&self, job: &str, policy: &Policy, effects: &[Effect]) -> bool {
        policy.fault.is_some()
            || policy.never.iter().any(|rule| effects.iter().any(|effect| rule.matches(effect)))
            || !self.marked_stops().is_ok_and(|rows| rows.iter().all(|row| !row.stop.halts(job, effects)))
    }

    /// For a hook that lets `action` go on, or leaves it to a person. If the note is lost, the door judges it again.
    pub fn hand_over(&self, caller: &Caller, host_id: Option<&str>, action: &Invocation) {
        let Some(mut arguments) = action.tool.starts_with("mcp__").then(|| action.arguments()).flatten() else {
            return;
        };
        arguments.sort_all_objects();
        let folder = self.folder(FOLDER);
        remove_older(&folder, LIFE_WITH_ID);
        let note = self.note(caller, host_id, &arguments.to_string());
        let _ = crate::home::create_private(&folder).map(|()| fs::write(note, &action.tool));
    }

    /// Uses up the hook's note of this call.
    fn take_over(&self, caller: &Caller, call: &McpCall, tool: &str) -> bool {
        let ending = plain_name(&if call.name.is_some() { tool.to_owned() } else { format!("__{tool}") });
        let by_id = call.host_id.as_deref().map(|id| (Some(id), LIFE_WITH_ID));
        by_id.into_iter().chain([(None, LIFE_WITHOUT_ID)]).any(|(id, life)| {
            let note = self.note(caller, id, &call.arguments);
            fs::read_to_string(&note).is_ok_and(|seen| plain_name(&seen).ends_with(&ending))
                && is_younger(&note, life)
                && fs::remove_file(&note).is_ok()
        })
    }

    fn note(&self, caller: &Caller, host_id: Option<&str>, arguments: &str) -> PathBuf {
        let call = json!([caller.job, caller.origin.run, host_id, crate::digest(arguments)]);
        self.folder(FOLDER).join(digest(call.to_string()))
    }
}
