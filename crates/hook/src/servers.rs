//! The MCP servers that a host is set up with.

use std::path::{Path, PathBuf};

use crate::install::settings_in;
use crate::{Host, Payload};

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
        servers.extend(settings_in(&file)[key].as_object().into_iter().flat_map(|listed| listed.keys().cloned()));
    }
    servers.sort();
    servers.dedup();
    let mut readings = servers.iter().filter_map(|server| {
        Some(format!("mcp__{server}__{}", called.strip_prefix(server.as_str())?.strip_prefix(separator)?))
    });
    // A name that two servers could have made stays as it is, so that a grant for one does not reach the other.
    readings.next().filter(|_| readings.next().is_none())
}
