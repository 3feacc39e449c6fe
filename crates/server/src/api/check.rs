//! A call through the checkpoint, and the report afterwards.

use std::collections::BTreeMap;

use axum::Json;
use consent::Verdict;
use gate::{Action, Caller, Denial, Gate, Message, Policy, Request, SERVED};
use ledger::{Door, ItemId, Outcome, Question, QuestionId, State};
use owner::{application, customers};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::access::{Access, Bearer};
use super::call::{Call, Chat, details_in, key_of, key_of_approval};
use super::input::{Body, Label, Tracing};
use super::{Fault, GUARDS_NOTHING, Reply, nothing, shown};
use crate::queue::Lookup;

const MAX_UNDO_DEPTH: usize = 32;
const MOST_UNDO_PARTS: usize = 1000;

#[derive(Default, Serialize)]
pub(super) struct Checked {
    pub(super) status: &'static str,
    pub(super) action: Option<ItemId>,
    #[serde(flatten)]
    pub(super) denied: Option<Denied>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observed: Option<Value>,
}

#[derive(Serialize)]
pub(super) struct Denied {
    code: &'static str,
    pub(super) reason: String,
    message: String,
    pub(super) question: Option<QuestionId>,
    /// The owner has already said no to that question.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    denied: bool,
}

pub(super) fn request<'a>(caller: &'a Caller, policy: &'a Policy, action: Action) -> Request<'a> {
    let mut request = Request::new(caller, policy, action);
    request.idempotency_key = key_of(caller);
    request
}

pub(super) fn decide(gate: &Gate, request: Request<'_>) -> Result<Checked, Fault> {
    let tool = request.action.invocation.tool.clone();
    Ok(match gate.checkpoint().check(request) {
        Ok(ticket) => {
            let observed = ticket.would_hold.as_ref();
            let observed =
                observed.map(|why| json!({ "code": why.code, "reason": why.reason, "warning": GUARDS_NOTHING }));
            Checked { status: "proceed", action: ticket.items().first().copied(), observed, denied: None }
        }
        Err(Denial { repeats: Some((earlier, outcome)), .. }) => {
            let items = owner::notices::of_item(gate, earlier)?.items;
            let mut tools = items.iter().map(|item| application::tool_of(&item.body));
            if let Some(other) = tools.find(|other| *other != tool && *other != gate::redact(&tool)) {
                return Err(Fault::conflict(format!("this key was used for {other} ({earlier}); give {tool} its own")));
            }
            let status = if outcome == Outcome::Done { "duplicate" } else { "unknown" };
            Checked { status, action: Some(earlier), ..Checked::default() }
        }
        Err(denial) => {
            let (message, Denial { code, reason, question, denied, .. }) = (denial.of_call(), denial);
            let status = if code.verdict() == Verdict::Hold { "held" } else { "refused" };
            Checked {
                status,
                denied: Some(Denied { code: code.name(), reason, message, question, denied }),
                ..Checked::default()
            }
        }
    })
}

/// The question for which a conversation paused at this call, when its items, amount or label were still different.
/// The application works those out from its own data, which does not wait.
fn question_before_change(
    gate: &Gate,
    Request { caller, action, .. }: &Request<'_>,
) -> Result<Option<Question>, Fault> {
    let arguments =
        |text: &str| details_in(text).map(|details| details["arguments"].clone()).filter(|it| !it.is_null());
    let Some(wanted) = arguments(&gate::redact(&action.invocation.text)) else { return Ok(None) };
    let is_same = |question: &Question| {
        let held = question.body.action.as_ref().filter(|held| held.tool == action.invocation.tool);
        held.and_then(|held| arguments(&held.text)).as_ref() == Some(&wanted)
    };
    Ok(customers::paused(gate, &caller.job)?.into_iter().find(is_same))
}

/// The question that a resumed call waited for. An approval of it as it was is closed, or a worker would carry that out too.
fn awaited(gate: &Gate, request: &Request<'_>) -> Result<Option<Question>, Fault> {
    if let Some(question) = gate.question_of(request)? {
        return Ok(Some(question));
    }
    let earlier = question_before_change(gate, request)?;
    earlier.iter().try_for_each(|question| customers::close_as_changed(gate, question.id))?;
    Ok(earlier)
}

pub(super) async fn check(access: Access, tracing: Tracing, Body(call): Body<Call>) -> Result<Json<Checked>, Fault> {
    let (api, job, chat) = (access.bearer.api.clone(), access.bearer.job(call.job.clone())?, call.chat);
    let (caller, action) = call.into_action(job.clone(), tracing)?;
    let is_recorded = !action.effects.is_empty() || key_of(&caller).is_some();
    let lookup = is_recorded.then(|| Lookup { job: job.clone(), key: key_of(&caller).map(Into::into) });
    let judge = move |gate: &Gate, bearer: &Bearer| {
        let own_key;
        let mut request = request(&caller, &bearer.view.policy, action);
        request.only_observes = bearer.api.only_observes(&caller.job) && chat != Some(Chat::Ask);
        // A conversation's history can be sent again, and a grant with room would then repeat the action. A key
        // already prevents that.
        let may_repeat = chat == Some(Chat::Resume) && is_recorded && request.idempotency_key.is_none();
        match may_repeat.then(|| awaited(gate, &request)).transpose()?.flatten() {
            Some(Question { state: State::Done, .. }) => {
                return Ok(Checked { status: "unknown", ..Checked::default() });
            }
            Some(Question { state: State::Open | State::Approved | State::Withdrawn, id, .. }) => {
                own_key = key_of_approval(id);
                request.idempotency_key = Some(&own_key);
            }
            _ => {}
        }
        decide(gate, request)
    };
    let checked = match lookup {
        Some(lookup) => access.check(lookup, judge).await?,
        None => judge(&api.gate.for_owner(access.owner), &access.bearer)?,
    };
    api.metrics.checked(&job, if checked.observed.is_some() { "observed" } else { checked.status });
    Ok(Json(checked))
}

/// For a framework whose pause keeps the call, and nothing of sayso's.
pub(super) async fn question_of(access: Access, Body(call): Body<Call>) -> Reply {
    let job = access.bearer.job(call.job.clone())?;
    let (caller, action) = call.into_action(job, Tracing::default())?;
    let find = move |gate: &Gate, bearer: &Bearer| {
        let request = request(&caller, &bearer.view.policy, action);
        let question = match gate.question_of(&request)? {
            None => question_before_change(gate, &request)?,
            exact => exact,
        };
        Ok(Json(json!({ "question": question.map(|question| shown::question(gate, question)).transpose()? })))
    };
    access.read(find).await
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    Done,
    Failed,
}

impl From<Ending> for Outcome {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Done => Self::Done,
            Ending::Failed => Self::Failed,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Report {
    status: Ending,
    undo: Option<Value>,
    undo_each: Option<BTreeMap<String, Value>>,
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub(super) async fn outcome(access: Access, Body(Report { status, undo, undo_each }): Body<Report>) -> Reply {
    let mut parts = undo_each.unwrap_or_default();
    let tokens = || undo.iter().chain(parts.values());
    // Stored inside a record, a token near the parser's own limit could not be read back.
    if tokens().any(|token| depth(token) > MAX_UNDO_DEPTH) {
        return Err(Fault::invalid(format!("undo: it may nest {MAX_UNDO_DEPTH} deep")));
    }
    if tokens().any(gate::json::may_be_rounded) {
        return Err(Fault::invalid("undo: a number past 64 bits cannot be kept exactly: send it as a string"));
    }
    if parts.len() > MOST_UNDO_PARTS || undo.is_some() && !parts.is_empty() {
        return Err(Fault::invalid(format!(
            "undo_each: it has at most {MOST_UNDO_PARTS} items, and stands in for `undo`"
        )));
    }
    let is_done = matches!(status, Ending::Done);
    let (id, undo) = (access.id()?, undo.filter(|_| is_done));
    parts.retain(|_, _| is_done);
    let report = move |gate: &Gate, bearer: &Bearer| {
        // An agent on a runner can reach its token, so there a failure gives nothing back.
        let ending = match (status, bearer.action(gate, id)?.body.origin.door) {
            (Ending::Done, _) => gate::Ending::Done,
            (Ending::Failed, Door::Http) => gate::Ending::NotDone,
            (Ending::Failed, _) => gate::Ending::Failed,
        };
        if !parts.is_empty() {
            application::add_parts(gate, id, parts)?;
        }
        Ok(gate.report(&[id], &[gate::Report { inverse: undo.map(application::inverse), ..ending.into() }])?)
    };
    access.write(report).await.map(nothing)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Relayed {
    call: Value,
}

/// For sayso's own hook, run and MCP door on another machine.
pub(super) async fn relay(access: Access, Body(Relayed { call }): Body<Relayed>) -> Reply {
    // Runners of release 0.1 report a yes at their host's prompt.
    if call.get("prompted").is_some() {
        return Err(Fault::forbidden("a worker token cannot record a yes; an application's needs a consent key"));
    }
    let mut message: Message = serde_json::from_value(call).map_err(Fault::invalid)?;
    if let Some(Caller { job, origin, .. }) = message.caller() {
        let unnamed =
            |rule| Fault::invalid(format!("a run must name its job, as in `sayso run ci -- COMMAND`: {rule}"));
        access.bearer.job(job.parse().map_err(unnamed)?)?;
        for label in origin.run.iter().chain(&origin.session).filter(|label| !label.is_empty()) {
            Label::try_from(label.clone()).map_err(Fault::invalid)?;
        }
        (origin.repository, origin.call) = (Some(SERVED.into()), None);
    }
    let only_reads = message.only_reads();
    let answer = move |gate: &Gate, bearer: &Bearer| {
        if let Message::Question(id) | Message::Withdraw(id) = message {
            bearer.question(gate, id)?;
        }
        Ok(Json(match message {
            Message::Check(caller, sent) => {
                let request = sent.into_request(&caller, &bearer.view.policy);
                json!(gate.checkpoint().check(request).map(gate::Ticket::into_authority))
            }
            Message::Trusted(..) => Value::Null,
            message => gate.checkpoint().answer(message)?,
        }))
    };
    if only_reads { access.read(answer).await } else { access.write(answer).await }
}
