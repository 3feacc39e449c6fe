//! Held actions after the owner's word: narrowing one to part of its batch, and handing approved ones to workers.

use axum::Json;
use consent::Time;
use gate::{Action, Caller, Gate};
use ledger::{Door, FEED, Question, QuestionBody, QuestionId, State};
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::{Access, Bearer};
use super::call::{details_in, key_of_approval, text_of};
use super::check::{decide, request};
use super::input::{Body, Label, Tool};
use super::{Fault, Reply, batch, shown};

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
        let (mut caller, mut action, mut details) = stored(&whole)?;
        let (size, effect) = (batch::items(&details).len() as u64, action.effects.first_mut());
        if !effect.map_or(Ok(false), |effect| batch::narrow(&mut details, effect, &items))? {
            return Ok(Json(shown::question(gate, whole)?));
        }
        action.invocation.text = text_of(&action.invocation.tool, details);
        let call = caller.origin.call.get_or_insert_default();
        call.batch_size.get_or_insert(size);
        // With the same key, a conversation that goes on would hear that the whole has been done.
        call.key.take_if(|_| whole.body.origin.is_paused());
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
        owner::customers::note_part(gate, id, part)?;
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
    if question.body.origin.is_paused() && waited < CHATS_TURN {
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
