//! What a door brings to the checkpoint, and what it is told when the answer is no.

use std::collections::BTreeMap;

use consent::{Capability, Code, Confinement, Effect, Facts, Target, Time};
use effects::World;
use ledger::{Door, Inverse, Item, ItemBody, ItemId, Origin, Outcome, QuestionId};
use serde::{Deserialize, Serialize};

use crate::home::variable;
use crate::{Action, Policy, digest};

/// The job of calls through an installed hook, outside any run.
pub const INTERACTIVE: &str = "interactive";

/// Stands for the repository of every call to a server, so that only grants signed for a server reach them.
pub const SERVED: &str = "sayso serve";

/// The job of calls outside any run. Only a runner may choose it, since there its token says which it may name.
pub fn usual_job() -> String {
    variable("SAYSO_SERVER").and_then(|_| variable("SAYSO_JOB")).unwrap_or(INTERACTIVE.into())
}

/// Who is calling. A door must not let the agent choose any of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Caller {
    pub job: String,
    pub origin: Origin,
    pub confinement: Confinement,
    /// The command that the run supervises.
    pub command: Option<Vec<String>>,
    /// No grant applies: the run carries out one approved action, and nothing else.
    pub approved_only: bool,
}

impl Caller {
    pub fn interactive(door: Door, repository: Option<String>) -> Self {
        Self { job: usual_job(), origin: Origin { door, repository, ..Origin::default() }, ..Self::default() }
    }

    /// What `/run` limits count by: outside a run, the agent's session.
    pub(crate) fn run_key(&self) -> &str {
        self.origin.run.as_deref().or(self.origin.session.as_deref()).unwrap_or_default()
    }

    pub(crate) fn facts(&self, now: Time) -> Facts<'_> {
        Facts {
            now,
            job: &self.job,
            repository: self.origin.repository.as_deref(),
            run: self.origin.run.as_deref(),
            command: self.command.as_deref(),
            confinement: self.confinement,
            ..Facts::default()
        }
    }
}

/// What grants are bound to: the git directory that all of the workspace's worktrees share, else the folder.
pub fn repository_of(world: &dyn World) -> Option<String> {
    let workspace = world.workspace()?;
    let repository = world.repository(workspace).filter(|repository| repository.root == workspace);
    Some(repository.map_or(workspace.to_owned(), |repository| repository.common_dir).to_string_lossy().into_owned())
}

/// One tool call, or one request on the wire. The gate redacts it.
pub struct Request<'a> {
    pub caller: &'a Caller,
    pub policy: &'a Policy,
    pub action: Action,
    /// The run's proxy will see, and charge, the effects that go over the network. Here they are only held early, if no
    /// grant could cover them.
    pub defers: bool,
    /// Saves what the action would destroy. Without one, a discard is held.
    pub saver: Option<&'a dyn Saver>,
    /// A job's key proceeds once, unless that action is reported to have failed.
    pub idempotency_key: Option<&'a str>,
    /// The question whose action this is, when it is carried out elsewhere than where it was held.
    pub retry_of: Option<QuestionId>,
    /// What would be held goes ahead, and is recorded as such.
    pub only_observes: bool,
    pub(crate) relayed: Option<McpCall>,
    /// What else tells this action from others, for each of [`Request::keys`].
    pub(crate) salts: Option<[String; 2]>,
    pub(crate) redemption: Option<Redemption>,
    /// What the keeper has saved.
    pub(crate) backup: Option<Backup>,
    /// The keeper failed, and so a discard was added to the effects.
    has_added_discard: bool,
}

/// A call to an MCP server's tool, as the MCP door sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct McpCall {
    /// Tells this server from others.
    pub server: String,
    /// What the host calls the server, if that is known.
    pub name: Option<String>,
    pub tool: String,
    /// JSON, with its keys in order.
    pub arguments: String,
    /// The id by which the host named this call to its hook.
    pub host_id: Option<String>,
    /// The tool is trusted, or this continues a call that is on record.
    pub is_settled: bool,
}

/// What an earlier door's ticket gives this request.
#[derive(Clone, Copy)]
pub(crate) enum Redemption {
    /// It is something that this question's approval covers.
    Approved(QuestionId),
    /// It is one more step of something that is counted and on record.
    Continued,
}

impl<'a> Request<'a> {
    pub fn new(caller: &'a Caller, policy: &'a Policy, action: Action) -> Self {
        Self {
            caller,
            policy,
            action,
            defers: false,
            saver: None,
            idempotency_key: None,
            retry_of: None,
            only_observes: false,
            relayed: None,
            salts: None,
            redemption: None,
            backup: None,
            has_added_discard: false,
        }
    }

    /// For an action that was held as this question, and that a person has just allowed at a live prompt on this
    /// machine. Stops and `never` rules still apply, and the yes does not reach what cannot be saved.
    pub fn allowed_at_prompt(mut self, question: QuestionId) -> Self {
        self.save();
        Self { redemption: self.unsaved().is_none().then_some(Redemption::Approved(question)), ..self }
    }

    /// The key of its question, then the key that format 1 would have given it. Both are as if it had been saved.
    pub(crate) fn keys(&self) -> [String; 2] {
        let mut action = std::borrow::Cow::Borrowed(&self.action);
        if self.has_added_discard {
            action.to_mut().effects.pop();
        }
        let salted = |key: String, salt: Option<&str>| salt.map(|salt| digest(format!("{key}{salt}"))).unwrap_or(key);
        // In a conversation a key names one try, and the owner's no must stand at the next.
        let is_chat = self.caller.origin.call.as_ref().is_some_and(|call| call.is_paused);
        let work = self.idempotency_key.filter(|_| !is_chat);
        let [salt, first_salt] = self.salts.as_ref().map_or([work; 2], |salts| salts.each_ref().map(|it| Some(&**it)));
        let (plain, first) = (action.key(), action.first_format_key());
        let key = salted(plain.clone(), salt);
        let first_key = if first.is_none() && salt == first_salt {
            key.clone()
        } else {
            salted(first.unwrap_or(plain), first_salt)
        };
        [key, first_key]
    }

    /// A yes that counted on a snapshot is no yes to going ahead without one, so that is another question.
    pub(crate) fn question_keys(&self) -> [String; 2] {
        self.keys().map(|key| if self.unsaved().is_some() { digest(format!("unsaved {key}")) } else { key })
    }

    /// Why the keeper failed, if it has.
    pub(crate) fn unsaved(&self) -> Option<&str> {
        self.backup.as_ref()?.failure.as_deref()
    }

    /// Has the keeper save, once. Deleting what could not be saved is a discard, even inside the workspace.
    pub(crate) fn save(&mut self) {
        let Some(saver) = self.saver.filter(|_| self.backup.is_none()) else { return };
        let Action { effects, invocation } = &mut self.action;
        let backup = self.backup.insert(saver.save(effects));
        if backup.failure.is_some() && !effects.iter().any(|effect| effect.capability == Capability::GitDiscard) {
            let target = Target { path: invocation.cwd.clone(), ..Target::default() };
            effects.push(Effect::once(Capability::GitDiscard, target, &invocation.text));
            self.has_added_discard = true;
        }
    }
}

pub trait Saver {
    fn save(&self, effects: &[Effect]) -> Backup;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Backup {
    /// The way back from effects, by their index.
    pub inverses: BTreeMap<usize, Inverse>,
    /// What was saved of the workspace, if there was anything that git could not bring back.
    pub workspace: Vec<ItemBody>,
    /// Why the workspace could not be saved.
    pub failure: Option<String>,
}

/// A hold or a refusal. It displays as the words for the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Denial {
    pub code: Code,
    /// What stands in the way.
    pub reason: String,
    /// The question that a hold recorded.
    pub question: Option<QuestionId>,
    /// The owner has already said no to that question.
    pub denied: bool,
    /// The action that has gone ahead under the same idempotency key, and how it went.
    #[serde(skip)]
    pub repeats: Option<(ItemId, Outcome)>,
}

impl Denial {
    pub fn new(code: Code, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), question: None, denied: false, repeats: None }
    }

    pub(crate) fn repeat(earlier: &Item) -> Self {
        Self { repeats: Some((earlier.id, earlier.body.outcome)), ..Self::unavailable("it has been done before") }
    }

    /// For any failure on the way to a decision.
    pub fn unavailable(cause: impl std::fmt::Display) -> Self {
        Self::new(Code::Unavailable, format!("The cause: {}.", crate::redact::excerpt(&cause.to_string())))
    }
}
