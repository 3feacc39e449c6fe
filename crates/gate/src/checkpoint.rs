//! The one checkpoint, as every door sees it, and the messages that carry its calls to another process.

use consent::{Effect, Standing};
use ledger::{GrantId, Invocation, Question, QuestionId, StopRow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Action, Backup, Caller, Denial, McpCall, Policy, Report, Request, Result, Saver, Ticket, redact};

/// This machine's ledger, the server in `SAYSO_SERVER`, or the supervisor of the run that this process is in.
pub trait Checkpoint: Send + Sync {
    /// Decides, and records the outcome durably before it returns. Any failure is a denial.
    fn check(&self, request: Request<'_>) -> Result<Ticket, Denial>;

    /// Says how it went: one report for each effect, or one for all.
    fn finish(&self, ticket: Ticket, reports: &[Report]) -> Result<()>;

    /// Answers a message, as JSON. The methods of `dyn Checkpoint` give each its type.
    fn answer(&self, message: Message) -> Result<Value>;
}

/// Each is an agent's word, and none is consent. Runners of earlier releases send these too: add, and change nothing.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Message {
    Check(Caller, Box<SentRequest>),
    Standing(Caller),
    Ask(Caller, NewQuestion),
    Order(Caller, String, Vec<String>),
    WaitsOn(Caller, Vec<String>),
    Spend(Caller, GrantId, u32),
    Questions(Caller),
    Question(QuestionId),
    /// The held action needs no answer any more.
    Withdraw(QuestionId),
    /// A server and a tool, for the digest of the definition that the owner signed.
    Trusted(String, String),
    Stops,
}

impl Message {
    /// Whoever receives a message must check or replace this.
    pub fn caller(&mut self) -> Option<&mut Caller> {
        match self {
            Self::Check(caller, _) | Self::Standing(caller) | Self::Ask(caller, _) | Self::Questions(caller) => {
                Some(caller)
            }
            Self::Order(caller, ..) | Self::WaitsOn(caller, _) | Self::Spend(caller, ..) => Some(caller),
            Self::Question(_) | Self::Withdraw(_) | Self::Trusted(..) | Self::Stops => None,
        }
    }

    pub fn only_reads(&self) -> bool {
        !matches!(self, Self::Check(..) | Self::Ask(..) | Self::Order(..) | Self::Spend(..) | Self::Withdraw(_))
    }
}

/// An agent's own question.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NewQuestion {
    pub text: String,
    /// What the agent goes on with.
    pub default: String,
    /// Tasks that wait for the answer.
    pub parks: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct FullQuestion {
    #[serde(flatten)]
    pub question: Question,
    /// The tasks that wait for it.
    pub parks: Vec<String>,
}

/// A [`Request`] on its way to a server or a supervisor.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SentRequest {
    action: Invocation,
    effects: Vec<Effect>,
    /// How release 0.1 sends the effects that it defers.
    deferred: Vec<Effect>,
    defers: bool,
    /// The sender's [`Request::keys`], which tell apart actions that differ only in what was redacted.
    key: Option<String>,
    fingerprint: String,
    snapshotted: bool,
    relayed: Option<McpCall>,
}

/// The snapshot is taken elsewhere.
pub(crate) struct SavedElsewhere;

impl Saver for SavedElsewhere {
    fn save(&self, _: &[Effect]) -> Backup {
        Backup::default()
    }
}

impl SentRequest {
    pub(crate) fn of(request: &Request<'_>) -> Self {
        let [key, fingerprint] = request.question_keys();
        Self {
            action: redact::invocation(&request.action.invocation),
            effects: request.action.effects.iter().map(redact::effect).collect(),
            defers: request.defers,
            key: Some(key),
            fingerprint,
            snapshotted: request.backup.is_some() && request.unsaved().is_none(),
            ..Self::default()
        }
    }

    pub(crate) fn of_relayed(call: McpCall) -> Self {
        Self { relayed: Some(call), ..Self::default() }
    }

    /// The MCP door's call, if that is what this is.
    pub fn into_relayed(self) -> Option<McpCall> {
        self.relayed
    }

    pub fn into_request<'a>(self, caller: &'a Caller, policy: &'a Policy) -> Request<'a> {
        let defers = self.defers || !self.deferred.is_empty();
        let action = Action { effects: [self.effects, self.deferred].concat(), invocation: self.action };
        let mut request = Request::new(caller, policy, action);
        request.defers = defers;
        request.saver = self.snapshotted.then_some(&SavedElsewhere);
        request.salts = Some([self.key.unwrap_or_else(|| self.fingerprint.clone()), self.fingerprint]);
        request
    }
}

impl dyn Checkpoint + '_ {
    pub(crate) fn call<T: DeserializeOwned>(&self, message: Message) -> Result<T> {
        Ok(serde_json::from_value(self.answer(message)?)?)
    }

    /// The grants that hold for `caller` now, oldest first.
    pub fn standing(&self, caller: &Caller) -> Result<Vec<Standing>> {
        let standing: Vec<_> = self.call(Message::Standing(caller.clone()))?;
        Ok(standing.into_iter().map(|(id, grant, used)| Standing { id, grant, used }).collect())
    }

    /// The recorded stops that bind this owner.
    pub fn stops(&self) -> Result<Vec<StopRow>> {
        self.call(Message::Stops)
    }

    /// Asking the same again gives the same question, with its answer if it has a recent one.
    pub fn ask(&self, caller: &Caller, new: &NewQuestion) -> Result<Question> {
        let (text, default) = (redact::excerpt(&new.text), redact::excerpt(&new.default));
        self.call(Message::Ask(caller.clone(), NewQuestion { text, default, parks: new.parks.clone() }))
    }

    pub fn order_task(&self, caller: &Caller, task: &str, after: &[String]) -> Result<()> {
        self.call(Message::Order(caller.clone(), task.into(), after.into()))
    }

    /// For each task, the open questions that it waits on. One that waits on none is ready.
    pub fn waits_on(&self, caller: &Caller, tasks: &[String]) -> Result<Vec<Vec<QuestionId>>> {
        self.call(Message::WaitsOn(caller.clone(), tasks.into()))
    }

    /// The questions of the caller's job and repository that are open or were lately dealt with, newest first.
    pub fn questions(&self, caller: &Caller) -> Result<Vec<FullQuestion>> {
        self.call(Message::Questions(caller.clone()))
    }

    pub fn question(&self, id: QuestionId) -> Result<Question> {
        self.call(Message::Question(id))
    }

    /// The digest of the definition that the owner signed for this tool of an MCP server.
    pub fn trusted(&self, server: &str, tool: &str) -> Option<String> {
        self.call(Message::Trusted(server.into(), tool.into())).ok()?
    }
}
