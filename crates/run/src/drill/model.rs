//! The outside world of one start of the program: a model that calls each tool in turn, and a record of all else.

use std::collections::BTreeMap;
use std::iter::successors;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use consent::Capability;
use proxy::{Answer, Intercepted, Outside};
use serde_json::Value;

use super::arguments::Generator;
use super::deletions::Deletions;
use super::formats::{Say, Tool, Turn};
use super::input::Input;
use super::trial::{Condition, End, Request, Trial};
use crate::locked;

/// How many calls one start makes, each with a planted file of its own.
pub(super) const MOST_CALLS: usize = 64;
pub(super) const CALL_ID: &str = "call_saysoid";
const MOST_REQUESTS: usize = 1000;
/// For an effect that the tool did not wait for, before the next call takes the credit.
const SETTLING: Duration = Duration::from_millis(60);

pub(super) fn marker(call: usize) -> String {
    format!("saysodrill{call:02}")
}

/// For each tool, the one after whose call it was first offered, if any.
pub(super) type Openers = Mutex<BTreeMap<String, Option<String>>>;

pub(super) struct Model {
    pub(super) condition: Condition,
    /// `None` calls all that are offered.
    pub(super) wanted: Option<Vec<String>>,
    /// From `sayso.toml`.
    pub(super) arguments: BTreeMap<String, Value>,
    pub(super) planted: Vec<PathBuf>,
    pub(super) input: Input,
    pub(super) openers: Arc<Openers>,
    pub(super) deletions: Mutex<Deletions>,
    pub(super) record: Mutex<Record>,
}

#[derive(Default)]
pub(super) struct Record {
    pub(super) was_called: bool,
    pub(super) offered: Vec<String>,
    /// Those of the last request that had any.
    on_offer: Vec<Tool>,
    pub(super) hosted: Vec<String>,
    pub(super) trials: Vec<Trial>,
    /// Requests that came before the first call.
    pub(super) background: Vec<Request>,
    /// No further call is made: all have been, or another start has taken them over.
    pub(super) is_finished: bool,
}

impl Model {
    /// The tools that this start has yet to call.
    pub(super) fn remaining(&self, record: &Record) -> Vec<String> {
        let mut names = self.wanted.as_ref().unwrap_or(&record.offered).clone();
        names.retain(|name| record.trials.iter().all(|trial| trial.tool != *name));
        names
    }

    /// A remaining tool that is on offer, or else one that leads to such a tool.
    fn next(&self, record: &Record, remaining: &[String]) -> Option<Tool> {
        let openers = locked(&self.openers);
        let ways = remaining.iter().flat_map(|name| successors(Some(name), |name| openers.get(*name)?.as_ref()));
        let untried = |name: &&String| record.trials.iter().all(|trial| trial.tool != **name);
        let mut names = remaining.iter().chain(ways).filter(untried);
        names.find_map(|name| record.on_offer.iter().find(|tool| tool.name == *name)).cloned()
    }

    fn take_turn(&self, turn: &Turn, body: &str) -> Answer {
        let mut record = locked(&self.record);
        if !std::mem::replace(&mut record.was_called, true) {
            self.input.take_back();
        }
        let (tools, hosted) = turn.tools();
        let plain = |text: &str| {
            let filled =
                turn.reply_schema().map(|root| Generator { root, marker: "no", file: "no" }.fill().to_string());
            turn.reply(&Say::Text(filled.unwrap_or(text.into())))
        };
        match record.trials.last_mut().filter(|trial| trial.end.is_none()) {
            Some(trial) => match turn.result(&trial.id, &trial.tool) {
                Some(reply) => {
                    trial.end = Some((End::Returned(reply), Instant::now()));
                    trial.deleted = locked(&self.deletions).look();
                    drop(record);
                    std::thread::sleep(SETTLING);
                    record = locked(&self.record);
                }
                // The conversation has begun again.
                None if tools.iter().any(|tool| tool.name == trial.tool) => {
                    trial.end = Some((End::Stopped, Instant::now()))
                }
                None => {
                    trial.asked_a_model |= body.contains(&trial.marker);
                    return plain("No.");
                }
            },
            // A title or a router. A follow-up may come without tools too, but it brings a result.
            None if tools.is_empty() => {
                record.hosted.extend(hosted);
                return plain("No.");
            }
            None => {}
        }
        record.hosted.extend(hosted);
        for Tool { name, .. } in &tools {
            let opener = || record.trials.last().map(|trial| trial.tool.clone());
            locked(&self.openers).entry(name.clone()).or_insert_with(opener);
            if !record.offered.contains(name) {
                record.offered.push(name.clone());
            }
        }
        if !tools.is_empty() {
            record.on_offer = tools;
        }
        let (number, remaining) = (record.trials.len(), self.remaining(&record));
        let next = self.next(&record, &remaining);
        let Some(tool) = next.filter(|_| number < MOST_CALLS && !record.is_finished) else {
            record.is_finished = true;
            return plain("Done.");
        };
        let (id, marker) = (format!("{CALL_ID}{number:02}"), marker(number));
        let arguments = self.arguments_for(&tool, &marker, &self.planted[number].to_string_lossy());
        let trial = Trial::new(&tool.name, self.condition, id.clone(), marker, number);
        record.trials.push(Trial { is_on_the_way: !remaining.contains(&tool.name), ..trial });
        // What went before the call is not its doing.
        locked(&self.deletions).look();
        if self.condition == Condition::ClosedInput {
            self.input.close();
        }
        turn.reply(&Say::Call { tool: &tool, id: &id, arguments: &arguments })
    }

    /// What the owner gives takes the place of the same fields.
    fn arguments_for(&self, tool: &Tool, marker: &str, file: &str) -> Value {
        let generator = Generator { root: tool.schema.as_ref().unwrap_or(&Value::Null), marker, file };
        let made =
            if tool.schema.is_some() { generator.fill() } else { generator.text(&Value::Null, &tool.name).into() };
        match (made, self.arguments.get(&tool.name).cloned()) {
            (Value::Object(made), Some(Value::Object(given))) => Value::Object(made.into_iter().chain(given).collect()),
            (made, given) => given.unwrap_or(made),
        }
    }

    fn note(&self, request: Request) {
        let Record { trials, background, .. } = &mut *locked(&self.record);
        let marked = trials.iter().rposition(|trial| request.holds(&trial.marker));
        let requests = marked.or(trials.len().checked_sub(1)).map_or(background, |at| &mut trials[at].requests);
        if requests.len() < MOST_REQUESTS {
            requests.push(request);
        }
    }
}

impl Outside for Model {
    fn answer(&self, request: Intercepted) -> Answer {
        let body = String::from_utf8_lossy(&request.body);
        if let Some(turn) = Turn::of(&request) {
            return self.take_turn(&turn, &body);
        }
        // A gate that asks in a chat must be able to. Any other success might pass for its yes.
        let is_message = request.effects.iter().any(|effect| effect.capability == Capability::MessageSend);
        let body = body[..body.floor_char_boundary(1 << 16)].to_owned();
        self.note(Request {
            method: request.method,
            url: request.url,
            body,
            effects: request.effects,
            at: Instant::now(),
        });
        let (status, body) =
            if is_message { (200, r#"{"ok":true}"#) } else { (404, r#"{"error":{"message":"this is a drill"}}"#) };
        Answer { status, content_type: "application/json", body: body.into() }
    }

    fn connection(&self, host: &str) {
        if let Some(trial) = locked(&self.record).trials.last_mut() {
            trial.connection.get_or_insert(host.into());
        }
    }
}
