//! Questions, notices and grants in the forms that applications show, with words that are fit for customers.

use consent::{Capability, Code, Dimension, Effect, Grant, Limit, Meter, Rule};
use gate::{FullNotice, Gate, LOCAL_OWNER, ListedGrant, Result, time};
use ledger::{ApplicationCall, Item, Notice, Origin, Outcome, Question, QuestionBody, State, Undoing};
use owner::application;
use serde_json::{Value, json};

use super::batch;
use super::call::details_in;

fn said(origin: &Origin) -> ApplicationCall {
    origin.call.as_deref().cloned().unwrap_or_default()
}

/// Such as `Refund the order (2 items, 40 USD)`. The figures are those that limits count, whatever the label says.
fn described(origin: &Origin, tool: &str, effect: Option<&Effect>) -> String {
    let count = effect.map(Effect::count).and_then(|count| match said(origin).batch_size {
        Some(whole) => Some(format!("{count} of {whole} items")),
        None => (count > 1).then(|| format!("{count} items")),
    });
    let amount = effect.and_then(|effect| effect.target.amount).map(|amount| amount.to_string());
    let (name, figures) = (said(origin).label.unwrap_or(tool.into()), [count, amount].into_iter().flatten());
    match figures.collect::<Vec<_>>().join(", ") {
        figures if figures.is_empty() => name,
        figures => format!("{name} ({figures})"),
    }
}

/// What a question's held action would do.
pub(super) fn held(body: &QuestionBody) -> Option<String> {
    Some(described(&body.origin, &body.action.as_ref()?.tool, body.effects.first()))
}

pub(super) fn question(gate: &Gate, question: Question) -> Result<Value> {
    let approved_by = gate.approver(&question)?;
    let Question { id, job, body, state, attempts, created_at, updated_at, reply, .. } = question;
    let why = if body.code == Some(Code::OverLimit) { "is over the limit that you set" } else { "needs your approval" };
    let sentence = held(&body).map_or(body.text.clone(), |held| format!("{held} {why}."));
    let ApplicationCall { trace_id, request_id, part, .. } = said(&body.origin);
    let may_divide = state == State::Open && body.action.as_ref().is_some_and(|action| !action.altered);
    let (tool, action) = body.action.map(|action| (action.tool, action.text)).unzip();
    let details = action.as_deref().and_then(details_in);
    let choices =
        details.as_ref().filter(|it| may_divide && batch::obstacle(it).is_none()).map_or(&[][..], batch::items);
    Ok(json!({
        "id": id, "job": job, "state": state, "text": body.text, "default": body.default, "code": body.code,
        "tool": tool, "details": details, "choices": choices, "part": part, "action": action, "reply": reply,
        "attempts": attempts, "created_at": created_at, "updated_at": updated_at, "sentence": sentence,
        "approved_by": approved_by, "trace_id": trace_id, "request_id": request_id,
    }))
}

/// Where its undo stands, and whether the worker that took it has been silent for too long.
fn undo_state(gate: &Gate, item: &Item) -> Result<(Option<String>, bool)> {
    let undoing = application::undoing(gate, item.id)?;
    let stalled = undoing.as_ref().is_some_and(|undo| application::has_stalled(undo, time::now()));
    Ok((undoing.map(|undo| undo.state), stalled))
}

fn item(gate: &Gate, item: &Item, all: &[Item]) -> Result<Value> {
    let (body, mut parts) = (&item.body, Vec::new());
    for one in all {
        if let Some(part) = one.body.part.as_ref().filter(|part| part.of == item.id) {
            let (undoable, (undo, stalled)) = (application::undo_token(one).is_some(), undo_state(gate, one)?);
            let shown =
                json!({ "id": one.id, "item": part.item, "undoable": undoable, "undo": undo, "stalled": stalled });
            parts.push((shown, undoable));
        }
    }
    let is_part_left = parts.iter().any(|(_, undoable)| *undoable);
    let (undo, stalled) =
        if parts.is_empty() || is_part_left { undo_state(gate, item)? } else { (Some(Undoing::DONE.into()), false) };
    Ok(json!({
        "id": item.id, "summary": body.effect.as_ref().map_or(body.summary.clone(), Effect::by_tool_name),
        "tool": application::tool_of(body), "count": body.effect.as_ref().map_or(1, Effect::count),
        "grant": body.grant, "question": body.question, "outcome": body.outcome, "would_hold": body.would_hold,
        "undoable": is_part_left || application::undo_token(item).is_some(), "undo": undo, "stalled": stalled,
        "parts": parts.into_iter().map(|(part, _)| part).collect::<Value>(),
    }))
}

pub(super) fn notice(
    gate: &Gate,
    FullNotice { notice: Notice { id, job, body, created_at, .. }, items }: FullNotice,
) -> Result<Value> {
    let sentence = items.first().map_or(body.title.clone(), |Item { body: done, .. }| {
        let how = match done.outcome {
            Outcome::Allowed => "Started",
            Outcome::Done => "Done",
            Outcome::Failed => "Failed",
        };
        format!("{how}: {}.", described(&body.origin, application::tool_of(done), done.effect.as_ref()))
    });
    let whole = items.iter().filter(|one| one.body.part.is_none());
    let items = whole.map(|one| item(gate, one, &items)).collect::<Result<Value>>()?;
    let ApplicationCall { trace_id, request_id, .. } = said(&body.origin);
    Ok(json!({
        "id": id, "job": job, "details": details_in(&body.title), "title": body.title, "created_at": created_at,
        "unusual": !body.unusual.is_empty(), "items": items, "sentence": sentence,
        "trace_id": trace_id, "request_id": request_id,
    }))
}

/// An application's own names, and sayso's for the rest.
pub(super) fn capabilities(grant: &Grant) -> Vec<&str> {
    fn names(rule: &Rule) -> Vec<&str> {
        match rule.scope.get(&Dimension::Tool).filter(|_| rule.capability == Capability::ToolCall) {
            Some(tools) => tools.iter().map(String::as_str).collect(),
            None => vec![rule.capability.name()],
        }
    }
    grant.rules.iter().flat_map(names).collect()
}

/// What a customer reads before an application signs for them. `who` and `what` are the application's own words.
pub(super) fn terms(grant: &Grant, until: &str, who: Option<String>, what: Option<String>) -> String {
    let limits: Vec<_> = grant.limits.iter().map(ToString::to_string).collect();
    let limits = if limits.is_empty() { "with no limit".into() } else { limits.join(", and ") };
    let who = who.unwrap_or_else(|| format!("the job \"{}\"", grant.job));
    let what = what.unwrap_or_else(|| format!("use {}", capabilities(grant).join(", ")));
    format!("Until {until}, {who} may {what} without asking, {limits}.")
}

fn limit((&Limit { meter, max, per }, &used): (&Limit, &u64)) -> Value {
    let left = max.saturating_sub(used);
    let Meter::Amount(unit) = meter else { return json!({ "max": max, "per": per, "used": used, "left": left }) };
    let [max, used, left] = [max, used, left].map(|parts| consent::Amount { parts, unit }.value());
    json!({ "max": max, "per": per, "used": used, "left": left, "unit": unit })
}

pub(super) fn grant(owner: &str, ListedGrant { id, grant, used, signed_sentence, by, .. }: &ListedGrant) -> Value {
    let sentence = if owner == LOCAL_OWNER { &grant.sentence(&time::moment(grant.expires)) } else { signed_sentence };
    json!({
        "id": id, "job": grant.job, "capabilities": capabilities(grant), "sentence": sentence, "granted_by": by,
        "expires": grant.expires, "limits": grant.limits.iter().zip(used).map(limit).collect::<Value>(),
    })
}
