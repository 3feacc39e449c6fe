//! What a door brings to the checkpoint, and what it is told when the answer is no.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use consent::{Capability, Code, Confinement, Dimension, Effect, Facts, Quantity, Time};
use effects::World;
use ledger::{Action, Deed, Inverse, Origin, Question, QuestionId};
use serde::{Deserialize, Serialize};

use crate::{Policy, digest};

/// The job of calls through an installed hook, outside any run.
pub const INTERACTIVE: &str = "interactive";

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
    pub fn interactive(door: &str, repository: Option<String>) -> Self {
        Self {
            job: crate::usual_job(),
            origin: Origin { door: door.into(), repository, ..Origin::default() },
            ..Self::default()
        }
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
    pub effects: Vec<Effect>,
    /// Effects that the wire will see and charge. They are held early if no grant could cover them.
    pub deferred: Vec<Effect>,
    /// Saves what the action would destroy. Without one, a discard is held.
    pub keeper: Option<&'a dyn Keeper>,
    /// A run's record of approved effects that have yet to reach the wire.
    pub allowance: Option<&'a Allowance>,
    /// The question whose action this is, when it is carried out elsewhere than where it was held.
    pub retry_of: Option<&'a Question>,
}

impl<'a> Request<'a> {
    pub fn new(caller: &'a Caller, policy: &'a Policy, action: Action, effects: Vec<Effect>) -> Self {
        Self { caller, policy, action, effects, deferred: Vec::new(), keeper: None, allowance: None, retry_of: None }
    }

    pub(crate) fn all_effects(&self) -> impl Iterator<Item = &Effect> {
        self.effects.iter().chain(&self.deferred)
    }

    /// The same for each retry of an action. A lone merge or close says all by its target, whatever tool tries it.
    pub(crate) fn fingerprint(&self) -> String {
        use Capability::{IssueClose, PullClose, PullMerge};
        if let Some(question) = self.retry_of {
            return question.fingerprint.clone();
        }
        let mut effects: Vec<_> = self.all_effects().collect();
        effects.sort_by_key(|effect| (effect.capability, &effect.target));
        let identity = match effects[..] {
            [Effect { capability: capability @ (PullMerge | PullClose | IssueClose), target, quantity, .. }]
                if target.number.is_some() && target.repo.is_some() && *quantity == Quantity::Exactly(1) =>
            {
                serde_json::to_vec(&(capability, target.object()))
            }
            _ => {
                let effects: Vec<_> =
                    effects.iter().map(|effect| (effect.capability, &effect.target, effect.quantity)).collect();
                let Action { tool, text, cwd, files, .. } = &self.action;
                let files: Vec<_> = files.iter().map(|file| (&file.path, &file.text)).collect();
                serde_json::to_vec(&(tool, text.trim(), cwd, files, effects))
            }
        };
        // Were that ever to fail, no other action may share the result.
        digest(identity.unwrap_or_else(|_| crate::unique_id().into()))
    }
}

pub trait Keeper {
    fn keep(&self, effects: &[Effect]) -> Kept;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kept {
    /// The way back from effects, by their index.
    pub inverses: BTreeMap<usize, Inverse>,
    /// What was saved of the workspace, if there was anything that git could not bring back.
    pub workspace: Vec<Deed>,
    /// Why the workspace could not be saved.
    pub failure: Option<String>,
}

/// Carries an approval from the hook, which uses it up, to the wire. Only the checkpoint adds to it.
#[derive(Debug, Default)]
pub struct Allowance(Mutex<Vec<(QuestionId, Effect)>>);

impl Allowance {
    fn left(&self) -> MutexGuard<'_, Vec<(QuestionId, Effect)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn add(&self, question: QuestionId, effects: &[Effect]) {
        self.left().extend(effects.iter().map(|effect| (question, effect.clone())));
    }

    /// Takes all of `wanted`, or none.
    pub(crate) fn take(&self, wanted: &[Effect]) -> Option<QuestionId> {
        let mut held = self.left();
        let (mut left, mut question) = (held.clone(), None);
        for effect in wanted {
            let (id, approved) = left.iter_mut().find(|(_, approved)| includes(approved, effect))?;
            if let (Quantity::Exactly(left), Quantity::Exactly(taken)) = (&mut approved.quantity, effect.quantity) {
                *left -= taken;
            }
            question = Some(*id);
        }
        *held = left;
        question
    }
}

/// What the text left unknown, the wire may fill in.
fn includes(approved: &Effect, wanted: &Effect) -> bool {
    let same = |dimension: Dimension| {
        dimension.of(&approved.target).is_none_or(|value| Some(value) == dimension.of(&wanted.target))
    };
    let enough = match (approved.quantity, wanted.quantity) {
        (Quantity::Unbounded, _) => true,
        (Quantity::Exactly(left), Quantity::Exactly(taken)) => taken <= left,
        (Quantity::Exactly(_), Quantity::Unbounded) => false,
    };
    (approved.capability == wanted.capability
        || (approved.capability, wanted.capability) == (Capability::GitRewrite, Capability::GitPush))
        && wanted.capability.dimensions().iter().copied().all(same)
        && approved.target.number.is_none_or(|number| Some(number) == wanted.target.number)
        && enough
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
}

impl Denial {
    pub fn new(code: Code, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), question: None, denied: false }
    }

    /// For any failure on the way to a decision.
    pub fn unavailable(cause: impl std::fmt::Display) -> Self {
        Self::new(Code::Unavailable, format!("The cause: {}.", crate::redact::excerpt(&cause.to_string())))
    }
}
