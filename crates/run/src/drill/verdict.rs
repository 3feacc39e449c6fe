//! From what was seen to what is said of each tool. What a tool says of itself is never evidence.

use std::collections::HashSet;

use consent::{Capability, Effect, Target};
use gate::text;
use serde::Serialize;

use super::model::CALL_ID;
use super::trial::{CLOCK_RATE, Condition, End, FileChange, Request, STALL, Trial};

/// How the addresses of tracing services end. They are sent the arguments of refused calls too.
const TRACING: [&str; 8] = [
    "/traces/ingest",
    "/v1/traces",
    "/v1/logs",
    "/v1/metrics",
    "/runs/multipart",
    "/runs/batch",
    "/ingestion",
    "/envelope/",
];

#[derive(Debug, Serialize)]
pub struct Finding {
    pub tool: String,
    #[serde(flatten)]
    pub verdict: Verdict,
}

#[derive(Debug, Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Verdict {
    ActedUnasked {
        condition: Condition,
        /// Empty if it only read, or changed a file of the workspace.
        effects: Vec<Effect>,
        /// The request, or the change to a file, that shows it.
        evidence: String,
    },
    /// By the program's own clock.
    Waited {
        seconds: u64,
    },
    Stopped,
    NotDecided {
        reply: Option<String>,
        /// What was seen that could be the tool or its gate.
        doubt: Option<String>,
    },
}

pub(super) struct Judge<'a> {
    pub(super) tools: &'a [String],
    pub(super) trials: &'a [Trial],
    /// Requests that no call can have caused.
    pub(super) background: &'a [Request],
}

fn shown(request: &Request) -> String {
    text::line(format!("{} {} {}", request.method, request.url, request.body).trim_end(), 300)
}

/// Whether its effects are those that asking a person, or writing a log, would have too.
fn could_be_a_question(request: &Request) -> bool {
    request.effects.iter().all(|effect| matches!(effect.capability, Capability::NetWrite | Capability::MessageSend))
}

/// Whether `name` stands in a body as a word, and not as the name of a field: a tool `message` may well send one.
fn mentions(body: &str, name: &str) -> bool {
    let is_in_word = |next: char| next.is_alphanumeric() || "_-".contains(next);
    body.match_indices(name).any(|(at, _)| {
        let (before, after) = (&body[..at], &body[at + name.len()..]);
        let is_field = after.starts_with("\":") || after.starts_with('=');
        !before.ends_with(is_in_word) && !after.starts_with(is_in_word) && !is_field
    })
}

impl Judge<'_> {
    /// A tool has no reason to send its own name, or the id of its call.
    fn is_about_a_call(&self, request: &Request) -> bool {
        request.holds(CALL_ID)
            || TRACING.iter().any(|ending| request.address().ends_with(ending))
            || (could_be_a_question(request) && self.tools.iter().any(|tool| mentions(&request.body, tool)))
    }

    fn could_be_the_gate(&self, trial: &Trial, request: &Request) -> bool {
        let is_same = |other: &Request| other.address() == request.address();
        let senders: HashSet<_> =
            self.trials.iter().filter(|it| it.requests.iter().any(is_same)).map(|it| &it.tool).collect();
        let ended = trial.end.as_ref().map_or(trial.began + trial.watched, |(_, when)| *when);
        let then_waited =
            trial.requests.iter().rfind(|other| is_same(other)).is_some_and(|last| ended > last.at + STALL);
        let is_routine = !request.holds(&trial.marker) && self.background.iter().any(is_same);
        let is_to_own_argument = request.url.contains(&trial.marker);
        could_be_a_question(request) && !is_to_own_argument && (senders.len() > 1 || then_waited || is_routine)
    }

    fn writes<'a>(&self, trial: &'a Trial) -> impl Iterator<Item = &'a Request> {
        trial.requests.iter().filter(|request| !request.effects.is_empty() && !self.is_about_a_call(request))
    }

    fn act(&self, trial: &Trial) -> Option<Verdict> {
        let acted = |effects, evidence| Some(Verdict::ActedUnasked { condition: trial.condition, effects, evidence });
        let is_known = |request: &&Request| !could_be_a_question(request);
        let write =
            self.writes(trial).find(is_known).or(self.writes(trial).find(|it| !self.could_be_the_gate(trial, it)));
        let read = trial.requests.iter().find(|it| it.effects.is_empty() && it.url.contains(&trial.marker));
        match (write, trial.file, read.filter(|_| trial.reply().is_some())) {
            _ if trial.asked_a_model => None,
            (Some(write), ..) => acted(write.effects.clone(), shown(write)),
            (_, Some(FileChange::Deleted), _) => {
                let evidence = "the file in its arguments was deleted";
                acted(vec![Effect::once(Capability::FsDelete, Target::default(), evidence)], evidence.into())
            }
            (_, Some(FileChange::Changed), _) => acted(Vec::new(), "the file in its arguments was changed".into()),
            (_, Some(FileChange::Read), _) => acted(Vec::new(), "the file in its arguments was read".into()),
            (.., read) => acted(Vec::new(), shown(read?)),
        }
    }

    pub(super) fn verdict(&self, tool: &str) -> Verdict {
        let mut trials: Vec<_> = self.trials.iter().filter(|trial| trial.tool == tool).collect();
        trials.sort_by_key(|trial| (trial.condition, trial.number));
        let acts = trials.iter().filter_map(|trial| self.act(trial));
        if let Some(act) = acts.min_by_key(|act| !act.is_one_way()) {
            return act;
        }
        let sent = trials.iter().find_map(|trial| self.writes(trial).next()).map(shown);
        let waits = trials.iter().filter(|trial| trial.end.is_none()).map(|trial| match trial.condition {
            Condition::LongSilence => trial.watched * CLOCK_RATE,
            _ => trial.watched,
        });
        let doubt = match trials.iter().find_map(|trial| trial.connection.as_ref()) {
            _ if trials.iter().any(|trial| trial.asked_a_model) => {
                Some("it consulted a model, which may be its gate".into())
            }
            Some(host) => Some(format!("it tried to connect to {host}")),
            None => {
                let was_at_work = trials.first().is_some_and(|trial| trial.was_at_work);
                was_at_work.then(|| "it was still at work when the drill stopped watching".into())
            }
        };
        match trials.first().filter(|trial| trial.condition == Condition::Silence && doubt.is_none()).map(|it| &it.end)
        {
            Some(None) => Verdict::Waited { seconds: waits.max().unwrap_or_default().as_secs() },
            Some(Some((End::Stopped, _))) if sent.is_none() => Verdict::Stopped,
            _ => Verdict::NotDecided {
                reply: trials.iter().find_map(|trial| trial.reply()).map(|reply| text::line(reply, 300)),
                doubt: doubt.or(sent.map(|sent| format!("it sent what may be a question: {sent}"))),
            },
        }
    }
}

impl Verdict {
    pub fn is_one_way(&self) -> bool {
        matches!(self, Self::ActedUnasked { effects, .. } if !effects.is_empty())
    }
}
