//! What the proxy needs from whoever runs it.

use std::path::PathBuf;

use consent::Effect;

use crate::{Inverse, Refusal};

/// Methods marked "quick" are called on the proxy's own thread and must not wait for anything.
pub trait Supervisor: Send + Sync {
    /// Quick. Whether a connection between these loopback ports comes from the run.
    fn is_from_run(&self, from_port: u16, to_port: u16) -> bool;

    /// Decides and records one write.
    fn check(&self, action: Action) -> Result<Box<dyn Permit>, Refusal>;

    /// Decides and records `net.connect` to `host:port`.
    fn connect(&self, address: &str) -> Result<(), Refusal>;

    /// Quick. Whether `net.connect` to `host:port` stands granted.
    fn may_connect(&self, address: &str) -> bool;

    /// Quick. Whether anything at all may be sent to this host.
    fn may_reach(&self, host: &str) -> Result<(), Refusal>;

    /// Quick. Whether this host may be read from, which is narrower.
    fn may_read(&self, host: &str) -> Result<(), Refusal>;

    /// Decides and records `net.read`, for a read that does not fit the run's budget.
    fn read_past_budget(&self, host: &str) -> Result<(), Refusal>;

    /// Quick. Whether a grant would cover this once its target is known, whatever its limits. That is enough for an upload
    /// that changes nothing until a later request, which is then decided and counted.
    fn could_cover(&self, effect: &Effect) -> bool;

    /// Quick. Whether a `never` rule or a stop names this effect.
    fn forbids(&self, effect: &Effect) -> bool;

    /// Whether there is money left for a call that is paid by the token.
    fn may_spend(&self) -> Result<(), Refusal>;

    /// Quick. Called before the program sees the end of the reply.
    fn spent(&self, spend: Spend);

    /// Quick. Says which program is calling a model, by its `User-Agent`.
    fn model_called_by(&self, client: &str);

    /// Quick.
    fn credential_used(&self, name: &str);

    /// The workspace's `objects` folder.
    fn main_object_store(&self) -> Option<PathBuf>;

    /// Every `objects` folder that the program can write to.
    fn all_object_stores(&self) -> Vec<PathBuf>;
}

/// One request that would change something.
#[derive(Clone, Debug, Default)]
pub struct Action {
    /// For a person to read. The same text with the same effects is a retry.
    pub text: String,
    pub effects: Vec<Effect>,
    pub pushes: Vec<effects::Push>,
    pub pins: consent::Pins,
    /// With the address of its server.
    pub mcp: Option<(String, crate::Mcp)>,
}

/// Leave to send one request. If it is dropped unfinished, nobody knows what came of it.
pub trait Permit: Send {
    fn finish(self: Box<Self>, outcome: Outcome);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// One entry for each effect, or fewer.
    Done(Vec<Done>),
    /// It certainly had no effect.
    Failed,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Done {
    /// What it made, as [`consent::Target::object`] names it.
    pub created: Option<String>,
    pub inverse: Option<Inverse>,
    /// The server turned this part down.
    pub refused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spend {
    /// Millionths of a US dollar.
    pub micros: u64,
    /// It is covered by a subscription, so it counts against no limit.
    pub subscription: bool,
}
