//! The calls that a gate passes on to a server, and the server's side of them.

use consent::{Effect, Meter};
use ledger::{Action, GrantId, QuestionId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::checkpoint::{Passed, Prepared};
use crate::{Caller, Denial, Doubt, Error, Gate, Keeper, Kept, Policy, Request, Result, SERVED};

/// None of these is consent.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Call {
    Check(Caller, Box<Sought>),
    Standing(Caller),
    Ask(Caller, Doubt),
    Order(Caller, String, Vec<String>),
    WaitsOn(Caller, Vec<String>),
    Spend(Caller, GrantId, u32),
    Question(QuestionId),
    /// A person let the held action run, at their agent host's own prompt.
    Prompted(QuestionId),
    Stops,
}

/// An action, already redacted where its secrets are known.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sought {
    pub(crate) action: Action,
    pub(crate) effects: Vec<Effect>,
    pub(crate) deferred: Vec<Effect>,
    /// Tells apart actions that differ only in what was redacted.
    pub(crate) fingerprint: String,
    pub(crate) snapshotted: bool,
}

/// On what authority an action went through.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Authority {
    pub(crate) approval: Option<QuestionId>,
    /// By the index of the effect.
    pub(crate) grants: Vec<(usize, i64)>,
}

/// The snapshot is on the caller's machine.
struct KeptThere;

impl Keeper for KeptThere {
    fn keep(&self, _: &[Effect]) -> Kept {
        Kept::default()
    }
}

impl Call {
    pub fn caller(&mut self) -> Option<&mut Caller> {
        match self {
            Self::Check(caller, _) | Self::Standing(caller) | Self::Ask(caller, _) => Some(caller),
            Self::Order(caller, ..) | Self::WaitsOn(caller, _) | Self::Spend(caller, ..) => Some(caller),
            Self::Question(_) | Self::Prompted(_) | Self::Stops => None,
        }
    }

    pub fn only_reads(&self) -> bool {
        matches!(self, Self::Standing(_) | Self::WaitsOn(..) | Self::Question(_) | Self::Stops)
    }
}

impl Gate {
    /// Answers another gate's call.
    pub fn answer_call(&self, policy: &Policy, mut call: Call) -> Result<Value> {
        if let Some(caller) = call.caller() {
            caller.origin.repository = Some(SERVED.into());
        }
        Ok(match call {
            Call::Check(caller, sought) => json!(self.check_for_remote(&caller, policy, *sought)),
            Call::Standing(caller) => {
                self.standing(&caller)?.into_iter().map(|one| json!((one.id, one.grant, one.used))).collect()
            }
            Call::Ask(caller, doubt) => json!(self.ask(&caller, &doubt)?),
            Call::Order(caller, task, after) => json!(self.order_task(&caller, &task, &after)?),
            Call::WaitsOn(caller, tasks) => json!(self.waits_on(&caller, &tasks)?),
            Call::Spend(caller, grant, micros) => {
                json!(self.write(|book| match book.grant(grant)?.filter(|row| row.job == caller.job) {
                    Some(_) => Ok(book.charge(grant, Meter::Spend, micros.into(), Some(caller.run_key()))?),
                    None => Err(Error::conflict(format!("this job has no grant {grant}"))),
                })?)
            }
            Call::Question(id) => json!(self.question(id)?),
            Call::Prompted(id) => {
                self.answered_at_prompt(id, Kept::default())?;
                json!(self.question(id)?)
            }
            Call::Stops => json!(self.read(|book| Ok(book.binding_stops()?))?),
        })
    }

    fn check_for_remote(&self, caller: &Caller, policy: &Policy, sought: Sought) -> Result<Authority, Denial> {
        let Sought { action, effects, deferred, fingerprint, snapshotted } = sought;
        let keeper = snapshotted.then_some(&KeptThere as &dyn Keeper);
        let request = Request { deferred, keeper, ..Request::new(caller, policy, action, effects) };
        let prepared = Prepared { salt: Some(&fingerprint), ..Prepared::default() };
        match self.admit(request, prepared)? {
            Passed::Now(_, authority) => Ok(authority),
            Passed::Before(_) => Err(Denial::unavailable("it has been done before")),
        }
    }
}
