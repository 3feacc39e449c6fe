//! An owner's questions, notices and standing consent, in the forms that applications show.

use axum::Json;
use consent::{Capability, Dimension, Grant, Rule, glob};
use gate::{Doubt, Gate, GrantState, LOCAL_OWNER, Listed, SERVED, Told, time};
use ledger::{Item, Notice, Question, State, StopRow};
use owner::application;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::{Access, Bearer};
use super::input::{Body, Job, Label, Query, Tool};
use super::{Fault, Reply};

const MOST_LISTED: u64 = 500;

fn limit(asked: Option<u64>) -> Result<u64, Fault> {
    let limit = Some(asked.unwrap_or(50)).filter(|limit| (1..=MOST_LISTED).contains(limit));
    limit.ok_or_else(|| Fault::invalid(format!("limit: it is from 1 to {MOST_LISTED}")))
}

/// The arguments, items and provenance that follow the tool's name. `None` if they were cut short.
fn details(action: &str) -> Option<Value> {
    serde_json::from_str(action.split_once(' ')?.1).ok().filter(Value::is_object)
}

fn shown_question(Question { id, job, body, state, attempts, created_at, updated_at, reply, .. }: Question) -> Value {
    let (tool, action) = body.action.map(|action| (action.tool, action.text)).unzip();

    json!({
        "id": id, "job": job, "state": state, "text": body.text, "default": body.default, "code": body.code,
        "tool": tool, "details": action.as_deref().and_then(details), "action": action, "reply": reply,
        "attempts": attempts, "created_at": created_at, "updated_at": updated_at,
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ask {
    job: Job,
    text: String,
    default: String,
    run: Option<Label>,
}

pub(super) async fn ask(access: Access, Body(Ask { job, text, default, run }): Body<Ask>) -> Reply {
    if text.trim().is_empty() {
        return Err(Fault::invalid("text: the question is empty"));
    }
    let caller = super::check::caller(access.bearer.job(job)?, run);
    let doubt = Doubt { text, default, parks: Vec::new() };
    access.write(move |gate, _| Ok(Json(shown_question(gate.checkpoint().ask(&caller, &doubt)?)))).await
}

pub(super) async fn question(access: Access) -> Reply {
    let id = access.id()?;
    access.read(move |gate, bearer| Ok(Json(shown_question(bearer.question(gate, id)?)))).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WhichQuestions {
    job: Option<Job>,
    state: Option<String>,
    limit: Option<u64>,
}

pub(super) async fn questions(access: Access, Query(which): Query<WhichQuestions>) -> Reply {
    let (job, limit, wanted) =
        (access.bearer.jobs(which.job)?, limit(which.limit)?, which.state.unwrap_or("open".into()));
    let mut states = State::ALL.to_vec();
    states.retain(|state| wanted == "all" || wanted == state.name());
    if states.is_empty() {
        return Err(Fault::invalid(
            "state: it is open, approved, denied, answered, done, failed, lapsed, withdrawn or all",
        ));
    }
    let list = move |gate: &Gate, bearer: &Bearer| {
        let found = owner::questions::list(gate, &states, job.as_deref(), limit)?;
        let mut found: Vec<_> = found.into_iter().map(|asked| asked.question).collect();
        found.retain(|question| bearer.sees_record(&question.job, &question.body.origin));
        Ok(Json(json!({ "questions": found.into_iter().map(shown_question).collect::<Value>() })))
    };
    access.read(list).await
}

fn shown_item(gate: &Gate, item: &Item) -> gate::Result<Value> {
    let deed = &item.deed;
    let summary = deed.effect.as_ref().map_or(deed.summary.clone(), consent::Effect::by_tool_name);
    let count = deed.effect.as_ref().map_or(1, consent::Effect::count);
    Ok(json!({
        "id": item.id, "summary": summary, "tool": application::tool_of(deed), "count": count,
        "grant": deed.grant, "question": deed.question, "outcome": deed.outcome,
        "undoable": application::undo_token(item).is_some(), "undo": application::undoing(gate, item.id)?.map(|undo| undo.state),
    }))
}

fn shown_notice(
    gate: &Gate,
    Told { notice: Notice { id, job, body, created_at, .. }, items }: Told,
) -> gate::Result<Value> {
    let items = items.iter().map(|item| shown_item(gate, item)).collect::<Result<Value, _>>()?;
    let unusual = !body.unusual.is_empty();
    Ok(json!({
        "id": id, "job": job, "details": details(&body.title), "title": body.title, "created_at": created_at,
        "unusual": unusual, "items": items,
    }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WhichNotices {
    job: Option<Job>,
    limit: Option<u64>,
}

pub(super) async fn notices(access: Access, Query(which): Query<WhichNotices>) -> Reply {
    let (job, limit) = (access.bearer.jobs(which.job)?, limit(which.limit)?);
    let list = move |gate: &Gate, bearer: &Bearer| {
        let mut found = owner::notices::all(gate, job.as_deref(), limit)?;
        found.retain(|told| bearer.sees_record(&told.notice.job, &told.notice.body.origin));
        let notices = found.into_iter().map(|told| shown_notice(gate, told)).collect::<Result<Value, _>>()?;
        Ok(Json(json!({ "notices": notices })))
    };
    access.read(list).await
}

/// An application's own names, and sayso's for the rest.
fn capabilities(grant: &Grant) -> Vec<&str> {
    fn names(rule: &Rule) -> Vec<&str> {
        match rule.scope.get(&Dimension::Tool).filter(|_| rule.capability == Capability::ToolCall) {
            Some(tools) => tools.iter().map(String::as_str).collect(),
            None => vec![rule.capability.name()],
        }
    }
    grant.rules.iter().flat_map(names).collect()
}

/// What a customer reads before an application signs for them.
pub(super) fn sentence(grant: &Grant) -> String {
    let limits: Vec<_> = grant.limits.iter().map(ToString::to_string).collect();
    let limits = if limits.is_empty() { "with no limit".into() } else { limits.join(", and ") };
    let (until, what) = (time::moment(grant.expires), capabilities(grant).join(", "));
    format!("Until {until}, the job \"{}\" may use {what} without asking, {limits}.", grant.job)
}

fn shown_grant(owner: &str, Listed { id, grant, used, .. }: &Listed) -> Value {
    let limits = grant.limits.iter().zip(used).map(|(limit, &used)| {
        json!({ "max": limit.max, "per": limit.per, "used": used, "left": limit.max.saturating_sub(used) })
    });
    let sentence = if owner == LOCAL_OWNER { grant.sentence(&time::moment(grant.expires)) } else { sentence(grant) };
    json!({
        "id": id, "job": grant.job, "capabilities": capabilities(grant), "sentence": sentence,
        "expires": grant.expires, "limits": limits.collect::<Value>(),
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WhichGrants {
    job: Option<Job>,
    capability: Option<Tool>,
}

pub(super) async fn grants(access: Access, Query(WhichGrants { job, capability }): Query<WhichGrants>) -> Reply {
    let (owner, job) = (access.owner.clone(), access.bearer.jobs(job)?);
    let list = move |gate: &Gate, _: &Bearer| {
        let is_of_job = |other: &String| job.as_ref().is_none_or(|job| job == other);
        let covers = |grant| {
            capability
                .as_ref()
                .is_none_or(|name| capabilities(grant).iter().any(|granted| glob::matches(granted, &name.0)))
        };
        let (grants, stops) = (gate.current_grants()?, owner::stops::binding(gate)?);
        let grants = grants.iter().filter(|Listed { state, grant, .. }| {
            *state == GrantState::Active && grant.repository.as_deref() == Some(SERVED) && is_of_job(&grant.job)
        });
        let grants: Value =
            grants.filter(|listed| covers(&listed.grant)).map(|listed| shown_grant(&owner, listed)).collect();
        let stops = stops.into_iter().filter(|row| row.stop.job.as_ref().is_none_or(is_of_job));
        let shown = |StopRow { id, stop, .. }| json!({ "id": id, "job": stop.job, "target": stop.target, "reason": stop.reason });
        Ok(Json(json!({ "grants": grants, "stops": stops.map(shown).collect::<Value>() })))
    };
    access.read(list).await
}
