//! What an application does in an owner's name. A no takes any credential; a yes takes a consent key's signature.

use axum::Json;
use consent::{Amount, Capability, Meter, Period, Stop, Time, Unit};
use gate::{Claim, Gate, Statement, time};
use ledger::{Door, GrantId, QuestionId};
use serde::Deserialize;
use serde_json::json;

use super::access::{Access, Bearer};
use super::call::Decimal;
use super::input::{Body, Job, Label, Tool};
use super::{Fault, Reply, nothing, shown};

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
    api.refresh().await;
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
    Grant(Terms),
    Approve { questions: Vec<QuestionId>, by: Option<Label>, time_zone: Option<Label> },
    Resume { job: Option<Job>, by: Option<Label> },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Terms {
    job: Job,
    capability: Tool,
    limits: Option<Vec<Limit>>,
    seconds: Option<Time>,
    job_label: Option<Label>,
    label: Option<Label>,
    time_zone: Option<Label>,
    by: Option<Label>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Limit {
    max: Decimal,
    per: Option<Period>,
    unit: Option<Unit>,
}

impl Limit {
    fn read(&self) -> Result<consent::Limit, Fault> {
        let (max, per) = (self.max.value(), self.per.unwrap_or(Period::Grant));
        let is_count = max.fract() == 0.0 && (0.0..=u32::MAX.into()).contains(&max);
        let read = match self.unit {
            Some(unit) => Amount::new(max, unit).map(|most| (Meter::Amount(unit), most.parts)),
            None if is_count => Ok((Meter::Count(Capability::ToolCall), max as u64)),
            None => Err("without a `unit` it is a count, and so a whole number of 32 bits"),
        };
        let (meter, max) = read.map_err(|rule| Fault::invalid(format!("grant.limits.max: {rule}")))?;
        Ok(consent::Limit { meter, max, per })
    }
}

/// The server's own zone means nothing to a customer.
fn moment(time: Time, zone: Option<&Label>) -> Result<String, Fault> {
    time::moment_in(time, zone.map_or("UTC", |zone| &zone.0))
        .map_err(|rule| Fault::invalid(format!("time_zone: {rule}")))
}

fn signed_by(mut statement: Statement, person: Option<Label>) -> Statement {
    statement.by = person.map(|person| person.0);
    statement
}

fn draft_grant(gate: &Gate, bearer: &Bearer, terms: Terms) -> Result<Statement, Fault> {
    let Terms { job, capability: Tool(capability), limits, seconds, job_label, label, time_zone, by } = terms;
    let listed = &bearer.consent_key()?.capabilities;
    if !listed.contains(&capability) {
        return Err(Fault::forbidden(format!("this consent key can grant only {}", listed.join(", "))));
    }
    let (life, limits) = (seconds.unwrap_or(time::DAY), limits.unwrap_or_default());
    if !(1..=LONGEST_GRANT).contains(&life) || limits.len() > MOST_LIMITS {
        return Err(Fault::invalid("grant: `seconds` is from 1 to ten years, and `limits` has at most 8"));
    }
    let limits = limits.iter().map(Limit::read).collect::<Result<Vec<_>, _>>()?;
    let terms = Box::new(gate::application_grant(&bearer.job(job)?, &capability, &limits, time::now() + life));
    let until = moment(terms.expires, time_zone.as_ref())?;
    let sentence = shown::terms(&terms, &until, job_label.map(|who| who.0), label.map(|what| what.0));
    Ok(signed_by(gate.statement(sentence, Claim::Grant { terms, replaces: None }), by))
}

fn draft(gate: &Gate, bearer: &Bearer, yes: Yes) -> Result<Statement, Fault> {
    match yes {
        Yes::Grant(terms) => draft_grant(gate, bearer, terms),
        Yes::Approve { questions, by, time_zone } if (1..=MOST_APPROVED).contains(&questions.len()) => {
            let held = |id| Ok(owner::questions::held(gate, bearer.question(gate, id)?.id)?);
            let held = questions.into_iter().map(held).collect::<Result<Vec<_>, Fault>>()?;
            let divided = held.iter().find_map(|one| Some((one.id, one.body.origin.call.as_ref()?.part?)));
            if let Some((whole, part)) = divided {
                return Err(Fault::conflict(format!(
                    "{whole} was divided, and approving it would repeat its part {part}"
                )));
            }
            let mut statement = owner::questions::approval_statement(gate, &held)?;
            let are_calls = held.iter().all(|question| question.body.origin.door == Door::Http);
            if let (true, Claim::Approve { expires, .. }) = (are_calls, &statement.claim) {
                let actions: Vec<_> = held.iter().filter_map(|question| shown::held(&question.body)).collect();
                let until = moment(*expires, time_zone.as_ref())?;
                statement.sentence = format!("Allow once, before {until}: {}.", actions.join("; "));
            }
            Ok(signed_by(statement, by))
        }
        Yes::Approve { .. } => Err(Fault::invalid(format!("approve.questions: name from 1 to {MOST_APPROVED}"))),
        Yes::Resume { job, by } => {
            let (job, mut stops) = (bearer.jobs(job)?, gate.stops()?);
            stops.retain(|row| job.is_none() || row.stop.job == job);
            if stops.is_empty() {
                return Err(Fault::conflict("this owner has no such stop; only the operator lifts the operator's"));
            }
            Ok(signed_by(owner::stops::resume_statement(gate, &stops), by))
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
        api.refresh().await;
    }
    Ok(Json(json!({ "grant": grant })))
}
