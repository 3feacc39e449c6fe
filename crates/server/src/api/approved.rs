//! Held actions after the owner's word: narrowing one to part of its batch, and handing approved ones to workers.

use axum::Json;
use consent::{Effect, Quantity, Time};
use gate::{Action, Caller, Gate};
use ledger::{Door, FEED, Question, QuestionBody, QuestionId, State};
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::{Access, Bearer};
use super::call::{add_up, details_in, key_of_approval, longest_list, text_of};
use super::check::{decide, request};
use super::input::{Body, Label, Tool};
use super::{Fault, Reply, shown};

const MOST_LISTED: usize = 500;
/// How long a paused conversation has to carry out its own action, before any worker may.
const CHATS_TURN: Time = 2 * 60;
/// A call that did nothing gets its approval back. Each try leaves a notice, so workers do not try again at once.
const REST_AFTER_FAILURE: Time = 5 * 60;

/// The held call, its details, and a caller whom no grant serves.
fn stored(question: &Question) -> Result<(Caller, Action, Value), Fault> {
    let (id, mut origin) = (question.id, question.body.origin.clone());
    origin.call.iter_mut().for_each(|call| call.is_paused = false);
    let action = Action::held_by(question).filter(|_| origin.door == Door::Http);
    let action = action.ok_or_else(|| Fault::conflict(format!("{id} holds no call of an application's")))?;
    let Some(details) = details_in(&action.invocation.text).filter(|_| !action.invocation.altered) else {
        return Err(Fault::conflict(format!("{id} held a secret or was too long to store, so make the call again")));
    };
    Ok((Caller { job: question.job.clone(), origin, approved_only: true, ..Caller::default() }, action, details))
}

/// Puts `part` wherever `value` has the list `whole`, in any order, and says whether it did.
fn replace(value: &mut Value, whole: &[Value], part: &[Value]) -> bool {
    let mut found = false;
    match value {
        Value::Array(list) if list.len() == whole.len() && whole.iter().all(|item| list.contains(item)) => {
            (*list, found) = (part.into(), true);
        }
        Value::Array(list) => list.iter_mut().for_each(|inner| found |= replace(inner, whole, part)),
        Value::Object(fields) => fields.values_mut().for_each(|inner| found |= replace(inner, whole, part)),
        _ => {}
    }
    found
}

/// Leaves only `chosen` in the details, and in their effect.
fn narrow_details(details: &mut Value, effect: &mut Effect, chosen: &[Value]) -> Result<(), Fault> {
    let whole = details["items"].as_array().map_or_else(|| longest_list(&details["arguments"]), Vec::as_slice).to_vec();
    if chosen.is_empty() || whole.len() > 5000 || !chosen.iter().all(|item| whole.contains(item)) {
        return Err(Fault::invalid("items: name one or more of the question's own, of a batch of at most 5,000"));
    }
    let part: Vec<_> = whole.iter().filter(|item| chosen.contains(item)).cloned().collect();
    let has_other_list = !longest_list(&details["arguments"]).is_empty();
    let is_in_arguments = details.get_mut("arguments").is_some_and(|arguments| replace(arguments, &whole, &part));
    let each = details["amount"]["each"].as_array().cloned();
    if has_other_list && !is_in_arguments || effect.target.amount.is_some() && each.is_none() {
        let why = "its amount is not given for each item, or it has a list that is not its items";
        return Err(Fault::conflict(format!("this call cannot be divided: {why}")));
    }
    if let Some((amount, each)) = effect.target.amount.as_mut().zip(each) {
        let kept = whole.iter().zip(each).filter(|(item, _)| chosen.contains(item));
        (*amount, details["amount"]) = add_up(kept.map(|(_, one)| one.as_f64().unwrap_or(f64::NAN)), amount.unit)?;
    }
    effect.quantity = Quantity::Exactly(part.len() as u64);
    details.get_mut("items").into_iter().for_each(|items| *items = part.clone().into());
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Part {
    items: Vec<Value>,
}

/// Denies a held batch, and holds part of it as a call of its own. So a yes to the part can never let the whole through.
pub(super) async fn narrow(access: Access, Body(Part { items }): Body<Part>) -> Reply {
    access.bearer.consent_key()?;
    let id = access.id()?;
    let narrow = move |gate: &Gate, bearer: &Bearer| {
        let whole = owner::questions::held(gate, bearer.question(gate, id)?.id)?;
        if whole.state != State::Open {
            return Err(gate::too_late(&whole).into());
        }
        let (caller, mut action, mut details) = stored(&whole)?;
        action.effects.iter_mut().take(1).try_for_each(|effect| narrow_details(&mut details, effect, &items))?;
        let text = text_of(&action.invocation.tool, details);
        if text == action.invocation.text {
            return Ok(Json(shown::question(gate, whole)?));
        }
        action.invocation.text = text;
        let request = request(&caller, &bearer.view.policy, action);
        // Checking it would use that approval up.
        let part = match gate.question_of(&request)?.filter(|earlier| earlier.state == State::Approved) {
            Some(approved) => approved.id,
            None => match decide(gate, request)?.denied {
                Some(denied) => denied.question.ok_or_else(|| Fault::conflict(denied.reason))?,
                None => return Err(Fault::conflict(format!("the key of {id} has already gone ahead"))),
            },
        };
        let reason = format!("only part of it is wanted, and that is {part}, which is carried out separately");
        owner::questions::deny(gate, id, Some(&reason), None)?;
        Ok(Json(shown::question(gate, bearer.question(gate, part)?)?))
    };
    access.write(narrow).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wanted {
    tools: Vec<Tool>,
    owner: Option<Label>,
}

fn is_due(gate: &Gate, question: &Question) -> Result<bool, Fault> {
    let (call, waited) = (question.body.origin.call.as_deref(), gate::time::now() - question.updated_at);
    if call.is_some_and(|call| call.is_paused) && waited < CHATS_TURN {
        return Ok(false);
    }
    let key = call.and_then(|call| call.key.clone()).unwrap_or_else(|| key_of_approval(question.id));
    Ok(waited >= REST_AFTER_FAILURE || !owner::customers::has_been_tried(gate, question, &key)?)
}

/// What a worker could claim now. Listing takes nothing, so a worker that dies loses only the one that it had begun.
pub(super) async fn list(bearer: Bearer, Body(Wanted { tools, owner }): Body<Wanted>) -> Reply {
    let (owner, job) = (bearer.owners(owner)?, bearer.jobs(None)?);
    let find = move |gate: &Gate| {
        let mut approved = Vec::new();
        for (owner, question) in owner::customers::approved(gate, owner.as_deref(), job.as_deref())? {
            let QuestionBody { action, origin, .. } = &question.body;
            let is_wanted = action.as_ref().is_some_and(|held| tools.iter().any(|tool| tool.0 == held.tool));
            if is_wanted && origin.door == Door::Http && is_due(&gate.for_owner(&owner), &question)? {
                approved.push((owner, question));
            }
        }
        // Those that can never be claimed keep no others waiting.
        approved.sort_by_key(|(_, question)| question.body.action.as_ref().is_some_and(|held| held.altered));
        let listed =
            approved.iter().take(MOST_LISTED).map(|(owner, one)| json!({ "owner": owner, "question": one.id }));
        Ok(Json(json!({ "approved": listed.collect::<Value>() })))
    };
    bearer.api.queue.read(FEED.into(), find).await
}

fn claimed(gate: &Gate, bearer: &Bearer, id: QuestionId) -> Result<Value, Fault> {
    let question = bearer.question(gate, id)?;
    if question.state != State::Approved {
        return Ok(Value::Null);
    }
    let (caller, action, details) = stored(&question)?;
    let (tool, own_key) = (action.invocation.tool.clone(), key_of_approval(id));
    let mut request = request(&caller, &bearer.view.policy, action);
    request.idempotency_key.get_or_insert(&own_key);
    request.retry_of = Some(id);
    let checked = decide(gate, request)?;
    bearer.api.metrics.checked(&question.job, checked.status);
    match (checked.status, checked.denied) {
        (_, Some(denied)) => Err(Fault::conflict(denied.reason)),
        ("proceed", _) => {
            Ok(json!({ "job": question.job, "action": checked.action, "tool": tool, "details": details }))
        }
        (status, _) => {
            // Its key went ahead by another way, so this approval has nothing left to do.
            if status == "duplicate" {
                owner::customers::close_as_done(gate, id)?;
            }
            Ok(Value::Null)
        }
    }
}

/// Checks the stored call, with the approval as its only authority.
pub(super) async fn claim(access: Access) -> Reply {
    let id = access.id()?;
    access.write(move |gate, bearer| Ok(Json(json!({ "call": claimed(gate, bearer, id)? })))).await
}
