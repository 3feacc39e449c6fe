//! An owner's records: asking, listing, exporting and erasing.

use axum::Json;
use consent::glob;
use gate::{Gate, GrantState, ListedGrant, NewQuestion, SERVED};
use ledger::{State, StopRow};
use owner::customers;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::{Access, Bearer};
use super::input::{Body, Job, Label, Query, Tool};
use super::shown::{self, capabilities};
use super::{Fault, Reply};

const MOST_LISTED: u64 = 500;

pub(super) fn limit(asked: Option<u64>) -> Result<u64, Fault> {
    let limit = Some(asked.unwrap_or(50)).filter(|limit| (1..=MOST_LISTED).contains(limit));
    limit.ok_or_else(|| Fault::invalid(format!("limit: it is from 1 to {MOST_LISTED}")))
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
    let caller = super::call::caller(access.bearer.job(job)?, run);
    let doubt = NewQuestion { text, default, parks: Vec::new() };
    access.write(move |gate, _| Ok(Json(shown::question(gate, gate.checkpoint().ask(&caller, &doubt)?)?))).await
}

pub(super) async fn question(access: Access) -> Reply {
    let id = access.id()?;
    access.read(move |gate, bearer| Ok(Json(shown::question(gate, bearer.question(gate, id)?)?))).await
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
        let questions = found.into_iter().map(|question| shown::question(gate, question));
        Ok(Json(json!({ "questions": questions.collect::<Result<Value, _>>()? })))
    };
    access.read(list).await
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
        let notices = found.into_iter().map(|told| shown::notice(gate, told)).collect::<Result<Value, _>>()?;
        Ok(Json(json!({ "notices": notices })))
    };
    access.read(list).await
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
        let grants = grants.iter().filter(|ListedGrant { state, grant, .. }| {
            *state == GrantState::Active && grant.repository.as_deref() == Some(SERVED) && is_of_job(&grant.job)
        });
        let grants: Value =
            grants.filter(|listed| covers(&listed.grant)).map(|listed| shown::grant(&owner, listed)).collect();
        let stops = stops.into_iter().filter(|row| row.stop.job.as_ref().is_none_or(is_of_job));
        let shown = |StopRow { id, stop, .. }| json!({ "id": id, "job": stop.job, "target": stop.target, "reason": stop.reason });
        Ok(Json(json!({ "grants": grants, "stops": stops.map(shown).collect::<Value>() })))
    };
    access.read(list).await
}

pub(super) async fn log(access: Access, Query(which): Query<WhichNotices>) -> Reply {
    access.bearer.consent_key()?;
    let (job, limit) = (access.bearer.jobs(which.job)?, limit(which.limit)?);
    let list = move |gate: &Gate, _: &Bearer| Ok(customers::log(gate, job.as_deref(), limit)?);
    Ok(Json(json!({ "entries": access.read(list).await? })))
}

pub(super) async fn export(access: Access) -> Reply {
    access.bearer.consent_key()?;
    access.read(|gate, _| Ok(Json(json!(customers::export(gate)?)))).await
}

pub(super) async fn erase(access: Access) -> Reply {
    access.bearer.consent_key()?;
    let api = access.bearer.api.clone();
    let erased = access.write(|gate, _| Ok(customers::erase(gate)?)).await?;
    api.refresh().await;
    Ok(Json(json!({ "erased": erased })))
}
