//! Carrying undo tokens from an owner's request to the application's own handlers.

use axum::Json;
use gate::{Gate, LOCAL_OWNER};
use ledger::ItemId;
use owner::application;
use serde::Deserialize;
use serde_json::json;

use super::access::{Access, Bearer};
use super::check::Ending;
use super::input::{Body, Label, Tool};
use super::{Fault, Reply, nothing};

const MOST_CLAIMED: usize = 100;
const MOST_TOOLS: usize = 500;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Undo {
    id: String,
    /// Some of a batch, by the names in its `undo_each`.
    items: Option<Vec<String>>,
}

/// The actions that `id` names, a batch's parts included, or only the parts that are wanted.
fn chosen(gate: &Gate, id: &str, wanted: Option<&[String]>) -> Result<Vec<ItemId>, Fault> {
    let named = owner::notices::named(gate, id)?;
    let is_named = |id: ItemId| named.items.iter().any(|item| item.id == id);
    let mut all = owner::notices::find(gate, named.notice.id)?.items;
    all.retain(|item| is_named(item.id) || item.body.part.as_ref().is_some_and(|part| is_named(part.of)));
    let Some(wanted) = wanted else { return Ok(all.iter().map(|item| item.id).collect()) };
    let find = |name: &String| {
        let found = all.iter().find(|item| item.body.part.as_ref().is_some_and(|part| part.item == *name));
        found.map(|item| item.id).ok_or_else(|| Fault::conflict(format!("{id} has no undo of its own for {name}")))
    };
    wanted.iter().map(find).collect()
}

pub(super) async fn request(access: Access, Body(Undo { id, items }): Body<Undo>) -> Reply {
    access.bearer.consent_key()?;
    let request = move |gate: &Gate, bearer: &Bearer| {
        let mut requested = Vec::new();
        for action in chosen(gate, &id, items.as_deref())? {
            bearer.action(gate, action)?;
            requested.extend(application::request_undo(gate, action)?.then_some(action));
        }
        match requested.is_empty() {
            true => Err(Fault::conflict(format!("{id} cannot be undone, or is being undone, or has been"))),
            false => Ok(Json(json!({ "requested": requested }))),
        }
    };
    access.write(request).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Claim {
    tools: Vec<Tool>,
    owner: Option<Label>,
}

pub(super) async fn claim(bearer: Bearer, Body(Claim { tools, owner }): Body<Claim>) -> Reply {
    if tools.len() > MOST_TOOLS {
        return Err(Fault::invalid(format!("tools: name at most {MOST_TOOLS}")));
    }
    let (owner, job) = (bearer.owners(owner)?, bearer.jobs(None)?);
    let find = move |gate: &Gate| {
        let of_tool = |tool: &Tool| {
            application::requested_undos(gate, &tool.0, owner.as_deref(), job.as_deref(), MOST_CLAIMED as u64)
        };
        Ok(tools.iter().map(of_tool).collect::<Result<Vec<_>, _>>()?.concat())
    };
    let requested = bearer.api.queue.read(LOCAL_OWNER.into(), find).await?;
    let mut undos = Vec::new();
    for (owner, action) in requested.into_iter().take(MOST_CLAIMED) {
        let Ok(access) = bearer.clone().acting_for(Label(owner)) else { continue };
        match access.write(move |gate, _| Ok(application::claim_undo(gate, action)?)).await {
            Ok(claimed) => undos.extend(claimed),
            Err(fault) if undos.is_empty() => return Err(fault),
            // Those already claimed would otherwise reach nobody.
            Err(_) => break,
        }
    }
    Ok(Json(json!({ "undos": undos })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Undone {
    status: Ending,
}

pub(super) async fn report(access: Access, Body(Undone { status }): Body<Undone>) -> Reply {
    let id = access.id()?;
    let report = move |gate: &Gate, bearer: &Bearer| {
        bearer.action(gate, id)?;
        Ok(application::report_undo(gate, id, status.into())?)
    };
    access.write(report).await.map(nothing)
}
