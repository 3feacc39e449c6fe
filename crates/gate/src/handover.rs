//! Inside a run, the tickets of the tool calls that are under way. The proxy redeems them, so that one command is one
//! question and one count, however many requests it makes.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use consent::{Capability, Confinement, Dimension, Effect, Quantity, Route};
use ledger::{Invocation, QuestionId, State};
use serde_json::Value;

use crate::request::Redemption;
use crate::{Action, Caller, Denial, Gate, Request, Result, Ticket, locked, ticket};

const MOST_CALLS: usize = 1000;
/// The agent says when a call ends, so a call that it never ends must run out.
const CALL_LIFE: Duration = Duration::from_hours(2);

/// Each under the name by which its door will end it.
#[derive(Default)]
pub struct Tickets(Mutex<Vec<(String, Arc<Mutex<OpenCall>>)>>);

/// What is left of one tool call's ticket.
struct OpenCall {
    approval: Option<QuestionId>,
    invocation: Invocation,
    /// Something went ahead that was not redeemed here, and that may be its doing.
    may_have_acted: bool,
    since: Instant,
    state: Redeemed,
}

#[derive(Clone, Default)]
struct Redeemed {
    /// Effects that have yet to reach the wire. An approval covers them. Under a grant they are still to be charged.
    owed: Vec<Effect>,
    /// Effects of many requests that are counted, each with the host at which it began.
    begun: Vec<(Effect, String)>,
    /// It is a call to an MCP server's tool, which is counted, and has not been sent.
    owes_tool_call: bool,
    requests: usize,
}

/// The `tools/call` in a request's body.
pub struct ToolCall {
    pub name: String,
    pub arguments: Value,
}

impl Tickets {
    /// Keeps the ticket of an action that deferred its effects.
    pub fn open(&self, name: String, ticket: Ticket, Action { effects, invocation }: Action) {
        let approval = ticket.authority.approval;
        let is_tool_call = effects.iter().any(|effect| effect.capability == Capability::ToolCall);
        let (unseen, mut owed): (Vec<_>, Vec<_>) =
            effects.into_iter().partition(|effect| effect.route() == Route::Local);
        // What the proxy sees exactly needs no word from the hook, unless that word is the owner's.
        owed.retain(|effect| approval.is_some() || matches!(effect.route(), Route::Request | Route::Requests));
        let state =
            Redeemed { owed, owes_tool_call: is_tool_call && !ticket.items().is_empty(), ..Redeemed::default() };
        if state.owed.is_empty() && !state.owes_tool_call {
            return;
        }
        let may_have_acted = unseen.iter().any(|effect| effect.capability != Capability::Opaque);
        let call = OpenCall { approval, invocation, may_have_acted, since: Instant::now(), state };
        let mut calls = locked(&self.0);
        calls.insert(0, (name, Arc::new(Mutex::new(call))));
        calls.truncate(MOST_CALLS);
    }

    /// Whether a connection that has been allowed before might now be part of a tool call.
    pub fn owes_something(&self) -> bool {
        self.calls().iter().any(|call| !locked(call).state.owed.is_empty())
    }

    fn calls(&self) -> Vec<Arc<Mutex<OpenCall>>> {
        locked(&self.0).iter().map(|(_, call)| call.clone()).collect()
    }

    /// Checks a request on the wire. `host` is where it goes.
    pub fn check(
        &self,
        gate: &Gate,
        mut request: Request<'_>,
        host: &str,
        tool: Option<&ToolCall>,
    ) -> Result<Ticket, Denial> {
        for shared in self.calls() {
            // The lock is held through the check, so that no step rides on a count that is then refused.
            let mut call = locked(&shared);
            let Some(after) = call.redeem(&mut request, host, tool) else { continue };
            let mut ticket = gate.checkpoint().check(request)?;
            let requests = call.state.requests + 1;
            let before = std::mem::replace(&mut call.state, Redeemed { requests, ..after });
            drop(call);
            ticket.restore = Some(Box::new(move || locked(&shared).restore(before)));
            return Ok(ticket);
        }
        let ticket = gate.checkpoint().check(request)?;
        // It may be one of these calls' doing, in a form that its text did not show.
        self.calls().iter().for_each(|call| locked(call).may_have_acted = true);
        Ok(ticket)
    }

    /// Ends the calls of this name, or all of them. An approval of which the proxy saw nothing is given back. `failure`
    /// is what the supervisor itself saw go wrong.
    pub fn close(&self, gate: &Gate, caller: &Caller, name: Option<&str>, failure: Option<&str>) -> Result<()> {
        let ended: Vec<_> =
            locked(&self.0).extract_if(.., |(known, _)| name.is_none_or(|name| name == known)).collect();
        for (_, call) in ended {
            let call = locked(&call);
            let Some(id) = call.approval.filter(|_| !gate.is_remote()) else { continue };
            let did_nothing =
                call.state.requests == 0 && !call.may_have_acted && caller.confinement == Confinement::Confined;
            if did_nothing {
                gate.write(|book| ticket::give_back(book, id))?;
            } else if failure.is_some() {
                gate.write(|book| Ok(book.set_state(id, State::Failed, failure, None)?))?;
            }
        }
        Ok(())
    }
}

impl OpenCall {
    /// Takes back the latest request, unless there has been another since.
    fn restore(&mut self, before: Redeemed) -> bool {
        let is_latest = self.state.requests == before.requests + 1;
        if is_latest {
            self.state = before;
        }
        is_latest
    }

    /// If the request is part of this call: gives it its leave, or what it must be charged for, and says what is left.
    fn redeem(&self, request: &mut Request<'_>, host: &str, tool: Option<&ToolCall>) -> Option<Redeemed> {
        let mut after = self.state.clone();
        let seen = &mut request.action.effects;
        if self.since.elapsed() > CALL_LIFE || seen.is_empty() {
            return None;
        }
        let is_plain = matches!(&seen[..], [only] if is_plain_write(only));
        if after.owes_tool_call && is_plain && tool.is_some_and(|tool| self.is_tool_call(tool)) {
            (after.owes_tool_call, request.redemption) = (false, Some(Redemption::Continued));
            return Some(after);
        }
        // Only of a command that it started itself does the supervisor know that all the requests are that command's.
        let is_supervised = request.caller.approved_only;
        let continues = |seen: &Effect| {
            after.begun.iter().any(|(begun, at)| {
                let is_its_host = at == host || is_supervised && is_known_for(host, begun.capability) == Some(true);
                is_its_host && (is_same(begun, seen) || self.approval.is_some() && is_plain_write(seen))
            })
        };
        if seen.iter().all(continues) {
            request.redemption = Some(Redemption::Continued);
            return Some(after);
        }
        if let Some(question) = self.approval {
            if !self.has_same_pins(&request.action.invocation) {
                return None;
            }
            let named = seen.iter().map(|seen| after.take(seen, host)).collect::<Option<_>>()?;
            (*seen, request.redemption) = (named, Some(Redemption::Approved(question)));
        } else if let Some(at) =
            after.owed.iter().position(|owed| seen.iter().any(|seen| seen.capability == owed.capability))
        {
            after.owed.remove(at);
        } else if seen.iter().any(is_plain_write) && !after.owed.is_empty() {
            // The hook knows that it is a deployment, where the wire sees only a write. That write is charged for both.
            seen.append(&mut after.owed);
        } else {
            return None;
        }
        let many = seen.iter().filter(|effect| effect.route() == Route::Requests);
        after.begun.extend(many.map(|effect| (effect.clone(), host.to_owned())));
        Some(after)
    }

    fn is_tool_call(&self, ToolCall { name, arguments }: &ToolCall) -> bool {
        let (called, name) = (crate::plain_name(&self.invocation.tool), crate::plain_name(name));
        (called == name || called.ends_with(&format!("__{name}")))
            && self.invocation.arguments().as_ref() == Some(arguments)
    }

    /// What only one of the two doors can see is not compared. A tag that the command makes has no id beforehand.
    fn has_same_pins(&self, seen: &Invocation) -> bool {
        let Invocation { pins, pushes, .. } = &self.invocation;
        let is_pinned = |pin| pins.iter().any(|(known, _)| *known == pin);
        let is_as_approved = |push: &consent::Push| {
            let mut approved = pushes.iter().filter(|approved| approved.branch == push.branch).peekable();
            approved.peek().is_none()
                || push.branch.as_ref().is_some_and(|branch| branch.starts_with("refs/tags/"))
                || approved.any(|approved| {
                    approved.pin == push.pin
                        || approved.is_open_ended()
                        || matches!(approved.source, consent::Source::Refs(_))
                })
        };
        seen.pins.iter().all(|pin| !is_pinned(pin.0) || pins.contains(pin)) && seen.pushes.iter().all(is_as_approved)
    }
}

impl Redeemed {
    /// Takes what the wire saw from what was approved, and names it for the notice.
    fn take(&mut self, seen: &Effect, host: &str) -> Option<Effect> {
        let may_look_plain = |owed: &Effect| {
            is_plain_write(seen)
                && matches!(owed.route(), Route::Request | Route::Requests)
                && is_known_for(host, owed.capability) != Some(false)
        };
        let has_room = |owed: &Effect| match (owed.quantity, seen.quantity) {
            (Quantity::Exactly(left), Quantity::Exactly(taken)) => taken <= left,
            (left, _) => left == Quantity::Unbounded,
        };
        let exact = self.owed.iter().position(|owed| has_room(owed) && is_same(owed, seen));
        let at = exact.or_else(|| self.owed.iter().position(|owed| has_room(owed) && may_look_plain(owed)))?;
        let owed = &mut self.owed[at];
        if let Quantity::Exactly(left) = &mut owed.quantity {
            *left -= seen.count();
        }
        let is_vague = exact.is_none() || is_named_by_host(seen) && owed.target.name.is_some();
        Some(if is_vague { Effect { quantity: seen.quantity, ..owed.clone() } } else { seen.clone() })
    }
}

fn is_plain_write(effect: &Effect) -> bool {
    matches!(effect.capability, Capability::NetWrite | Capability::NetConnect)
}

/// The wire names a deployment or a release by its host, where the request shows nothing better.
fn is_named_by_host(seen: &Effect) -> bool {
    seen.target.name.is_some() && seen.target.name == seen.target.host
}

/// What the text left unknown, the wire may fill in.
fn is_same(known: &Effect, seen: &Effect) -> bool {
    let agrees = |&dimension: &Dimension| {
        dimension == Dimension::Name && is_named_by_host(seen)
            || dimension.of(&known.target).is_none_or(|value| Some(value) == dimension.of(&seen.target))
    };
    (known.capability == seen.capability
        || (known.capability, seen.capability) == (Capability::GitRewrite, Capability::GitPush))
        && seen.capability.dimensions().iter().all(agrees)
        && known.target.number.is_none_or(|number| Some(number) == seen.target.number)
}

/// Whether the catalog has `host` as a place where this is done. `None` for a host that it does not know. A plain write
/// to a host that it knows for other things may carry the owner's credentials, so no ticket covers that.
fn is_known_for(host: &str, capability: Capability) -> Option<bool> {
    let is_forge = [".github.com", ".gitlab.com"].iter().any(|forge| format!(".{host}").ends_with(forge));
    let service = catalog::services(host, "").find(|service| service.name() != "*");
    service
        .map(|service| service.rules().any(|rule| rule.capabilities().any(|it| it == capability)))
        .or(is_forge.then_some(false))
}
