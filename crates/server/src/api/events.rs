//! What has happened to every customer, for an application that tells them.

use axum::Json;
use gate::{ErrorKind, Gate, GrantState, Problem};
use ledger::{FEED, FeedEvent, State};
use owner::customers;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Bearer;
use super::input::Query;
use super::{Api, Fault, Reply, records, shown};

pub(crate) struct Page {
    /// Each with its position.
    pub(crate) events: Vec<(i64, Value)>,
    reached: i64,
    has_more: bool,
}

/// Adds the record that the event is about, as it stands now, and what to tell the customer if that is anything.
/// Whoever is in a conversation has seen it there.
fn describe(gate: &Gate, kind: &str, id: &str, event: &mut Value) -> gate::Result<()> {
    let (name, record, opening) = if let Ok(id) = id.parse() {
        let question = owner::questions::find(gate, id)?.question;
        let is_waiting = kind == "question.open" && question.state == State::Open && !question.body.origin.is_paused();
        ("question", shown::question(gate, question)?, is_waiting.then_some(""))
    } else if let Ok(id) = id.parse() {
        let grant = gate.grant(id)?;
        let opening = match grant.state {
            GrantState::Active => Some("This ends soon, unless you agree again. "),
            GrantState::Expired => Some("This has ended. "),
            GrantState::Revoked | GrantState::Ignored(_) => None,
        };
        ("grant", shown::grant(gate.owner(), &grant), opening)
    } else {
        let notice = owner::notices::find(gate, owner::notices::named(gate, id)?.notice.id)?;
        let opening = match kind {
            "action.done" if !notice.notice.body.origin.is_paused() => Some(""),
            "undo.failed" => Some("This could not be undone. "),
            _ => None,
        };
        ("notice", shown::notice(gate, notice)?, opening)
    };
    let message = opening.zip(record["sentence"].as_str());
    event["message"] = message.map(|(opening, sentence)| format!("{opening}{sentence}")).into();
    event[name] = record;
    Ok(())
}

fn shown(gate: &Gate, FeedEvent { position, owner, at, job, kind, subject }: FeedEvent) -> Result<(i64, Value), Fault> {
    let mut event = json!({
        "cursor": position.to_string(), "type": kind, "owner": owner, "job": job, "at": at, "id": subject, "message": null,
    });
    match describe(&gate.for_owner(owner), &kind, &subject, &mut event) {
        // A record that is pruned or damaged must not stop every other customer's events.
        Ok(())
        | Err(
            gate::Error::Refused(Problem { kind: ErrorKind::Missing, .. })
            | gate::Error::Ledger(ledger::Error::Damaged(_)),
        ) => Ok((position, event)),
        Err(error) => Err(error.into()),
    }
}

pub(crate) async fn page(
    api: &Api,
    after: i64,
    limit: u64,
    is_seen: impl Fn(&FeedEvent) -> bool + Send + 'static,
) -> Result<Page, Fault> {
    // As a write, its answer waits for the disk, so no crash can give the same positions out again.
    let last = api.queue.write(FEED.into(), |gate| Ok(customers::last_position(gate)?)).await?;
    if after > last {
        return Err(Fault::conflict("after: this ledger never gave that cursor; was it restored or replaced?"));
    }
    let read = move |gate: &Gate| {
        let found = customers::events_between(gate, after, last, limit)?;
        let (reached, has_more) = (found.last().map_or(after, |one| one.position), found.len() as u64 == limit);
        let events = found.into_iter().filter(is_seen).map(|one| shown(gate, one)).collect::<Result<_, _>>()?;
        Ok(Page { events, reached, has_more })
    };
    api.queue.read(FEED.into(), read).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Which {
    after: Option<i64>,
    limit: Option<u64>,
}

pub(super) async fn list(bearer: Bearer, Query(Which { after, limit }): Query<Which>) -> Reply {
    let (api, is_seen) =
        (bearer.api.clone(), move |one: &FeedEvent| bearer.sees_owner(&one.owner) && bearer.sees(&one.job));
    let Page { events, reached, has_more } = page(&api, after.unwrap_or(0), records::limit(limit)?, is_seen).await?;
    let events: Value = events.into_iter().map(|(_, event)| event).collect();
    Ok(Json(json!({ "events": events, "cursor": reached.to_string(), "more": has_more })))
}
