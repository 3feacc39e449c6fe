//! From a tool's declared stakes to an effect, through the checkpoint, and the report afterwards.

use axum::Json;
use consent::{Capability, Effect, Quantity, Target, Verdict};
use gate::{Action, Caller, Denial, Gate, Message, Policy, Request, SERVED};
use ledger::{Door, ItemId, Origin, Outcome, QuestionId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::access::{Access, Bearer};
use super::input::{Body, Job, Label, Tool};

use super::{Fault, Reply, nothing};

const MAX_UNDO_DEPTH: usize = 32;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Check {
    job: Job,
    tool: Tool,
    capability: Option<Tool>,
    read: Option<bool>,
    stakes: Option<Stakes>,
    reversibility: Option<Reversibility>,
    arguments: Option<Value>,
    items: Option<Vec<Value>>,
    count: Option<u32>,
    provenance: Option<Provenance>,
    key: Option<Label>,
    run: Option<Label>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Stakes {
    Low,
    High,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Reversibility {
    Easy,
    Hard,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Provenance {
    #[serde(skip_serializing_if = "Option::is_none")]
    made_by_this_run: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    leaves_workspace: Option<bool>,
}

#[derive(Default, Serialize)]
pub(super) struct Checked {
    status: &'static str,
    action: Option<ItemId>,
    #[serde(flatten)]
    denied: Option<Denied>,
}

#[derive(Serialize)]
struct Denied {
    code: &'static str,
    reason: String,
    message: String,
    question: Option<QuestionId>,
}

pub(super) fn caller(job: String, run: Option<Label>) -> Caller {
    let origin = Origin {
        door: Door::Http,
        session: run.map(|run| run.0),
        repository: Some(SERVED.into()),
        ..Origin::default()
    };
    Caller { job, origin, ..Caller::default() }
}

fn longest_list(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(longest_list).fold(items.len(), usize::max),
        Value::Object(fields) => fields.values().map(longest_list).max().unwrap_or(0),
        _ => 0,
    }
}

impl Check {
    fn needs_consent(&self) -> bool {
        let is_slight = self.stakes == Some(Stakes::Low) && self.reversibility == Some(Reversibility::Easy);
        let leaves = self.provenance.as_ref().is_some_and(|provenance| provenance.leaves_workspace == Some(true));
        leaves || !(is_slight || self.read == Some(true))
    }

    fn has_key(&self) -> bool {
        self.key.is_some() && (self.read != Some(true) || self.needs_consent())
    }

    fn effect(&self) -> Effect {
        let stated = self.items.as_ref().map(Vec::len).max(self.count.map(|count| count as usize));
        // Otherwise a tool that takes a list, and does not say so, would pass any limit in one call.
        let things = stated.or(self.arguments.as_ref().map(longest_list)).unwrap_or(1).max(1) as u64;
        let target =
            Target { tool: Some(self.capability.as_ref().unwrap_or(&self.tool).0.clone()), ..Target::default() };
        Effect { quantity: Quantity::Exactly(things), ..Effect::once(Capability::ToolCall, target, &self.tool.0) }
    }

    /// What the owner reads. It is the same for each retry, in whatever order the arguments come.
    fn take_text(&mut self) -> String {
        let parts = [
            ("arguments", self.arguments.take()),
            ("items", self.items.take().map(Value::from)),
            ("provenance", self.provenance.take().map(|provenance| json!(provenance))),
        ];
        let mut shown: Value = parts.into_iter().filter_map(|(name, part)| Some((name, part?))).collect();
        shown.sort_all_objects();
        format!("{} {shown}", self.tool.0)
    }

    fn decide(mut self, gate: &Gate, policy: &Policy, job: String) -> Checked {
        let effects: Vec<_> = self.needs_consent().then(|| self.effect()).into_iter().collect();
        let key = if self.has_key() { self.key.take().map(|key| key.0) } else { None };
        let text = if effects.is_empty() && key.is_none() { String::new() } else { self.take_text() };
        let caller = caller(job, self.run);
        let mut request = Request::new(&caller, policy, Action::new(self.tool.0, text, effects));
        request.idempotency_key = key.as_deref();
        match gate.checkpoint().check(request) {
            Ok(ticket) => Checked { status: "proceed", action: ticket.items().first().copied(), denied: None },
            Err(Denial { repeats: Some((earlier, outcome)), .. }) => {
                let status = if outcome == Outcome::Done { "duplicate" } else { "unknown" };
                Checked { status, action: Some(earlier), denied: None }
            }
            Err(denial) => {
                let (message, Denial { code, reason, question, .. }) = (denial.of_call(), denial);
                let status = if code.verdict() == Verdict::Hold { "held" } else { "refused" };
                Checked { status, action: None, denied: Some(Denied { code: code.name(), reason, message, question }) }
            }
        }
    }
}

pub(super) async fn check(access: Access, Body(check): Body<Check>) -> Result<Json<Checked>, Fault> {
    let (api, job) = (access.bearer.api.clone(), access.bearer.job(check.job.clone())?);
    if check.needs_consent()
        && check.arguments.iter().chain(check.items.iter().flatten()).any(gate::json::may_be_rounded)
    {
        return Err(Fault::invalid("a number past 64 bits cannot be approved exactly: send it as a string"));
    }
    let checked = if check.needs_consent() || check.has_key() {
        access.write(|gate, bearer| Ok(check.decide(gate, &bearer.view.policy, job))).await?
    } else {
        check.decide(&api.gate.for_owner(access.owner), &access.bearer.view.policy, job)
    };
    api.metrics.checked(checked.status);
    Ok(Json(checked))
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
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub(super) async fn outcome(access: Access, Body(Report { status, undo }): Body<Report>) -> Reply {
    // Stored inside a record, a token near the parser's own limit could not be read back.
    if undo.as_ref().is_some_and(|token| depth(token) > MAX_UNDO_DEPTH) {
        return Err(Fault::invalid(format!("undo: it may nest {MAX_UNDO_DEPTH} deep")));
    }
    if undo.as_ref().is_some_and(gate::json::may_be_rounded) {
        return Err(Fault::invalid("undo: a number past 64 bits cannot be kept exactly: send it as a string"));
    }
    let (id, undo) = (access.id()?, undo.filter(|_| matches!(status, Ending::Done)));
    let report = move |gate: &Gate, bearer: &Bearer| {
        // An agent on a runner can reach its token, so there a failure gives nothing back.
        let ending = match (status, bearer.action(gate, id)?.body.origin.door) {
            (Ending::Done, _) => gate::Ending::Done,
            (Ending::Failed, Door::Http) => gate::Ending::NotDone,
            (Ending::Failed, _) => gate::Ending::Failed,
        };
        Ok(gate.report(&[id], &[gate::Report { inverse: undo.map(owner::application::inverse), ..ending.into() }])?)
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
        origin.repository = Some(SERVED.into());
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
