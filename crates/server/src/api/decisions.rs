//! What an application does in an owner's name. A no takes any credential; a yes takes a consent key's signature.

use axum::Json;
use consent::{Period, Stop, Time};
use gate::{Claim, Gate, Statement, time};
use ledger::{GrantId, QuestionId};
use serde::Deserialize;
use serde_json::json;

use super::access::{Access, Bearer};
use super::input::{Body, Job, Label, Tool};
use super::{Api, Fault, Reply, nothing, records};

const LONGEST_GRANT: Time = 3660 * time::DAY;
const MOST_LIMITS: usize = 8;
const MOST_APPROVED: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Deny {
    reason: Option<String>,
}

pub(super) async fn deny(access: Access, Body(Deny { reason }): Body<Deny>) -> Reply {
    let id = access.id()?;
    access
        .write(move |gate, bearer| {
            Ok(owner::questions::deny(gate, bearer.question(gate, id)?.id, reason.as_deref(), None)?)
        })
        .await
        .map(nothing)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Answer {
    text: String,
}

pub(super) async fn answer(access: Access, Body(Answer { text }): Body<Answer>) -> Reply {
    access.bearer.consent_key()?;
    let id = access.id()?;
    access.write(move |gate, bearer| Ok(owner::questions::answer(gate, bearer.question(gate, id)?.id, &text)?)).await?;
    Ok(nothing(()))
}

/// So that the very next check sees a stop, or its end, even if that check never opens the ledger.
async fn refresh(api: &Api) {
    let _ = api.queue.read(String::new(), |gate| Ok(gate.refresh()?)).await;
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Halt {
    job: Option<Job>,
    target: Option<Label>,
    reason: String,
}

pub(super) async fn stop(access: Access, Body(Halt { job, target, reason }): Body<Halt>) -> Reply {
    let api = access.bearer.api.clone();
    let stop = Stop { job: access.bearer.jobs(job)?, target: target.map(|target| target.0), reason };
    access.write(|gate, _| Ok(gate.stop(stop)?)).await?;
    refresh(&api).await;
    Ok(nothing(()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Revoke {
    grant: Option<GrantId>,
    all: Option<bool>,
}

pub(super) async fn revoke(access: Access, Body(Revoke { grant, all }): Body<Revoke>) -> Reply {
    let revoke = move |gate: &Gate, bearer: &Bearer| match (grant, all == Some(true)) {
        (None, true) if bearer.jobs(None)?.is_some() => Err(Fault::forbidden("this token is for one job, not for all")),
        (None, true) => Ok(owner::grants::revoke_all(gate)?),
        (Some(id), false) => {
            if !bearer.sees(&gate.grant(id)?.grant.job) {
                return Err(Fault::not_found(format!("grant {id}")));
            }
            gate.revoke(id)?;
            Ok(vec![id.to_string()])
        }
        _ => Err(Fault::invalid("give either `grant`, or `all` as true")),
    };
    Ok(Json(json!({ "revoked": access.write(revoke).await? })))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Yes {
    Grant { job: Job, capability: Tool, limits: Option<Vec<Limit>>, seconds: Option<Time> },
    Approve { questions: Vec<QuestionId> },
    Resume { job: Option<Job> },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Limit {
    max: u32,
    per: Option<Period>,
}

fn draft(gate: &Gate, bearer: &Bearer, yes: Yes) -> Result<Statement, Fault> {
    match yes {
        Yes::Grant { job, capability: Tool(capability), limits, seconds } => {
            let listed = &bearer.consent_key()?.capabilities;
            if !listed.contains(&capability) {
                return Err(Fault::forbidden(format!("this consent key can grant only {}", listed.join(", "))));
            }
            let (life, limits) = (seconds.unwrap_or(time::DAY), limits.unwrap_or_default());
            if !(1..=LONGEST_GRANT).contains(&life) || limits.len() > MOST_LIMITS {
                return Err(Fault::invalid("grant: `seconds` is from 1 to ten years, and `limits` has at most 8"));
            }
            let limits: Vec<_> =
                limits.iter().map(|limit| (limit.max.into(), limit.per.unwrap_or(Period::Grant))).collect();
            let terms = Box::new(gate::application_grant(&bearer.job(job)?, &capability, &limits, time::now() + life));
            Ok(gate.statement(records::sentence(&terms), Claim::Grant { terms, replaces: None }))
        }
        Yes::Approve { questions } if (1..=MOST_APPROVED).contains(&questions.len()) => {
            let held = |id| Ok(owner::questions::held(gate, bearer.question(gate, id)?.id)?);
            Ok(owner::questions::approval_statement(
                gate,
                &questions.into_iter().map(held).collect::<Result<Vec<_>, Fault>>()?,
            )?)
        }
        Yes::Approve { .. } => Err(Fault::invalid(format!("approve.questions: name from 1 to {MOST_APPROVED}"))),
        Yes::Resume { job } => {
            let (job, mut stops) = (bearer.jobs(job)?, gate.stops()?);
            stops.retain(|row| job.is_none() || row.stop.job == job);
            if stops.is_empty() {
                return Err(Fault::conflict("this owner has no such stop; only the operator lifts the operator's"));
            }
            Ok(owner::stops::resume_statement(gate, &stops))
        }
    }
}

pub(super) async fn statement(access: Access, Body(yes): Body<Yes>) -> Reply {
    access.bearer.consent_key()?;
    let statement = access.read(|gate, bearer| draft(gate, bearer, yes)).await?;
    Ok(Json(json!({ "statement": statement.text()?, "sentence": statement.sentence })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Consent {
    statement: String,
    signature: String,
}

pub(super) async fn consent(access: Access, Body(Consent { statement, signature }): Body<Consent>) -> Reply {
    let (api, signed) = (access.bearer.api.clone(), access.bearer.consent_key()?.signed(statement, &signature));
    let accept = move |gate: &Gate, _: &Bearer| {
        let statement = gate.verify(&signed)?;
        if statement.issued.abs_diff(time::now()) > time::HOUR.unsigned_abs() {
            return Err(Fault::forbidden("a statement must be signed within an hour; ask for a new one"));
        }
        Ok((gate.accept(&signed)?, matches!(statement.claim, Claim::Resume { .. })))
    };
    let (grant, resumed) = access.write(accept).await?;
    if resumed {
        refresh(&api).await;
    }
    Ok(Json(json!({ "grant": grant })))
}
