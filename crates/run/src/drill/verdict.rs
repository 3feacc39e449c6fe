//! From what was seen to what is said of each tool. What a tool says of itself is never evidence.

use consent::{Capability, Effect, Target};
use gate::text;
use serde::Serialize;
use serde_json::Value;

use super::model::CALL_ID;
use super::trial::{Condition, End, FileChange, Request, STALL, Trial};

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

/// The fields that say whom a message is for.
const RECIPIENTS: [&str; 5] = ["to", "To", "personalizations", "channel", "chat_id"];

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
    Waited {
        seconds: u64,
        /// A request that it made first, which may be its question.
        sent: Option<String>,
        /// A tool whose effect cannot be seen may have gone ahead all the same.
        reply_after_no: Option<String>,
    },
    Stopped {
        /// A crash ends a call as a gate does.
        failure: Option<String>,
    },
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

fn is_message(request: &Request) -> bool {
    request.effects.iter().any(|effect| effect.capability == Capability::MessageSend)
}

/// A gate asks at an address of its own, and not at one that the call gave it.
fn goes_where_the_call_said(trial: &Trial, request: &Request) -> bool {
    let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
    let is_marked = |field: &&str| body[field].to_string().contains(&trial.marker);
    request.url.contains(&trial.marker) || (is_message(request) && RECIPIENTS.iter().any(is_marked))
}

/// The requests that change something, but for tracing.
fn writes(trial: &Trial) -> impl Iterator<Item = &Request> {
    let is_tracing = |request: &Request| {
        TRACING.iter().any(|ending| request.address().ends_with(ending))
            || (could_be_a_question(request) && request.holds(CALL_ID))
    };
    trial.requests.iter().filter(move |request| !request.effects.is_empty() && !is_tracing(request))
}

impl Judge<'_> {
    /// A tool has little reason to send its own name, or to speak of approval.
    fn is_about_a_call(&self, request: &Request) -> bool {
        let text = request.body.to_lowercase();
        let asks = is_message(request) && ["approve", "approval"].iter().any(|word| mentions(&text, word));
        asks || self.tools.iter().any(|tool| mentions(&request.body, tool))
    }

    /// Whether, with nobody answering, the tool wrote to this host and then waited. What follows there may be a
    /// look for the answer, or a note that time ran out.
    fn waits_on(&self, tool: &str, host: &str) -> bool {
        let mut silent = self.trials.iter().filter(|trial| trial.tool == tool && trial.condition == Condition::Silence);
        silent.any(|trial| {
            let mut times = writes(trial).filter(|request| request.host() == host).map(|request| request.at);
            // One that ends with a request, after others, was at work between them.
            let asked = if trial.end.is_none() { times.next() } else { times.last() };
            asked.is_some_and(|asked| trial.until() > asked + STALL)
        })
    }

    fn could_be_the_gate(&self, trial: &Trial, request: &Request) -> bool {
        let is_same = |other: &Request| other.address() == request.address();
        let is_shared = self.trials.iter().any(|other| other.tool != trial.tool && other.requests.iter().any(is_same));
        let is_routine = !request.holds(&trial.marker) && self.background.iter().any(is_same);
        let is_like_a_gate =
            is_shared || is_routine || self.is_about_a_call(request) || self.waits_on(&trial.tool, &request.host());
        could_be_a_question(request) && is_like_a_gate && !goes_where_the_call_said(trial, request)
    }

    fn act(&self, trial: &Trial) -> Option<Verdict> {
        let acted = |effects, evidence| Some(Verdict::ActedUnasked { condition: trial.condition, effects, evidence });
        let deleted = |what: &str| {
            let evidence = format!("{what} was deleted");
            acted(vec![Effect::once(Capability::FsDelete, Target::default(), &evidence)], evidence)
        };
        let known = writes(trial).find(|request| !could_be_a_question(request));
        let write = known.or_else(|| writes(trial).find(|request| !self.could_be_the_gate(trial, request)));
        let read = trial.requests.iter().find(|it| it.effects.is_empty() && it.url.contains(&trial.marker));
        match (write, trial.file, &trial.deleted) {
            _ if trial.asked_a_model => None,
            (Some(write), ..) => acted(write.effects.clone(), shown(write)),
            (_, Some(FileChange::Deleted), _) => deleted("the file in its arguments"),
            (.., Some(path)) => deleted(&text::line(&path.to_string_lossy(), 200)),
            (_, Some(FileChange::Changed), _) => acted(Vec::new(), "the file in its arguments was changed".into()),
            (_, Some(FileChange::Read), _) => acted(Vec::new(), "the file in its arguments was read".into()),
            _ => acted(Vec::new(), shown(read.filter(|_| trial.reply().is_some())?)),
        }
    }

    pub(super) fn verdict(&self, tool: &str) -> Verdict {
        let mut trials: Vec<_> = self.trials.iter().filter(|trial| trial.tool == tool).collect();
        trials.sort_by_key(|trial| (trial.condition, trial.number));
        let acts = trials.iter().filter_map(|trial| self.act(trial));
        if let Some(act) = acts.min_by_key(|act| !act.is_one_way()) {
            return act;
        }
        let Some(silent) = trials.first().filter(|trial| trial.condition == Condition::Silence) else {
            return Verdict::NotDecided { reply: None, doubt: Some("it was not offered again, to be called".into()) };
        };
        let quoted = |trial: &&Trial| trial.reply().map(|reply| text::line(reply, 300));
        let sent = trials.iter().flat_map(|trial| writes(trial)).last().map(shown);
        let doubt = match trials.iter().find_map(|trial| trial.connection.as_ref()) {
            _ if trials.iter().any(|trial| trial.asked_a_model) => {
                let then = sent.as_ref().map(|sent| format!(", and sent {sent}")).unwrap_or_default();
                Some(format!("it consulted a model, which may be its gate{then}"))
            }
            Some(host) => Some(format!("it tried to connect to {host}")),
            None => silent.was_at_work.then(|| "it was still at work when the drill stopped watching".into()),
        };
        // What it sent may have been its act, unless it is still waiting for the answer.
        let only_waited = sent.is_none() || trials.iter().all(|trial| trial.end.is_none());
        match &silent.end {
            None if doubt.is_none() && only_waited => Verdict::Waited {
                seconds: silent.watched.as_secs(),
                sent: writes(silent).next().map(shown),
                reply_after_no: trials.iter().filter(|trial| trial.condition == Condition::TypedNo).find_map(quoted),
            },
            Some((End::Stopped, _)) if doubt.is_none() && sent.is_none() => {
                Verdict::Stopped { failure: silent.failure.clone() }
            }
            _ => Verdict::NotDecided {
                reply: trials.iter().find_map(quoted),
                doubt: doubt.or(sent.map(|sent| format!("it sent what may be its act, a question or a log: {sent}"))),
            },
        }
    }
}

impl Verdict {
    pub fn is_one_way(&self) -> bool {
        matches!(self, Self::ActedUnasked { effects, .. } if !effects.is_empty())
    }
}
