//! What has happened to every customer, for an application that tells them.

use axum::Json;
use gate::{ErrorKind, Gate, Problem};
use ledger::{FEED, Happening};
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

/// The record that an event is about, as it stands now, and its field's name.
fn subject(gate: &Gate, id: &str) -> gate::Result<(&'static str, Value)> {
    Ok(match (id.parse(), id.parse()) {
        (Ok(question), _) => ("question", shown::question(gate, owner::questions::find(gate, question)?.question)?),
        (_, Ok(grant)) => ("grant", shown::grant(gate.owner(), &gate.grant(grant)?)),
        _ => ("notice", shown::notice(gate, owner::notices::find(gate, owner::notices::named(gate, id)?.notice.id)?)?),
    })
}

fn shown(
    gate: &Gate,
    Happening { position, owner, at, job, kind, subject: id }: Happening,
) -> Result<(i64, Value), Fault> {
    let mut event =
        json!({ "cursor": position.to_string(), "type": kind, "owner": owner, "job": job, "at": at, "id": id });
    match subject(&gate.for_owner(owner), &id) {
        Ok((name, record)) => event[name] = record,
        // A record that is pruned or damaged must not stop every other customer's events.
        Err(
            gate::Error::Refused(Problem { kind: ErrorKind::Missing, .. })
            | gate::Error::Ledger(ledger::Error::Damaged(_)),
        ) => {}
        Err(error) => return Err(error.into()),
    }
    Ok((position, event))
}

/// Gives positions to what has been committed. False once that is all of it.
pub(crate) async fn number(api: &Api) -> Result<bool, Fault> {
    api.queue.write(FEED.into(), |gate| Ok(customers::number_events(gate)?)).await
}

pub(crate) async fn page(
    api: &Api,
    after: i64,
    limit: u64,
    is_seen: impl Fn(&Happening) -> bool + Send + 'static,
) -> Result<Page, Fault> {
    let is_behind = number(api).await?;
    let read = move |gate: &Gate| {
        let (found, last) = customers::events_after(gate, after, limit)?;
        if after > last {
            return Err(Fault::conflict("after: this ledger never gave that cursor; was it restored or replaced?"));
        }
        let (reached, has_more) =
            (found.last().map_or(after, |one| one.position), is_behind || found.len() as u64 == limit);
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
        (bearer.api.clone(), move |one: &Happening| bearer.sees_owner(&one.owner) && bearer.sees(&one.job));
    let Page { events, reached, has_more } = page(&api, after.unwrap_or(0), records::limit(limit)?, is_seen).await?;
    let events: Value = events.into_iter().map(|(_, event)| event).collect();
    Ok(Json(json!({ "events": events, "cursor": reached.to_string(), "more": has_more })))
}
