//! One one-way thing that an action would do.

use serde::{Deserialize, Serialize};

use crate::Capability;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    pub capability: Capability,
    pub target: Target,
    pub quantity: Quantity,
    /// The part of the action that shows this effect.
    pub text: String,
}

/// What an effect lands on. A field that the capability's scope uses is `None` when it is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    /// `owner/name` on github.com, else `host/owner/name`.
    pub repo: Option<String>,
    pub branch: Option<String>,
    pub base: Option<String>,
    pub author: Option<String>,
    /// The number of an issue or pull request.
    pub number: Option<u64>,
    /// Lower case, with `:port` for `net.connect`.
    pub host: Option<String>,
    /// Absolute, with symbolic links resolved.
    pub path: Option<String>,
    pub name: Option<String>,
    pub tool: Option<String>,
}

/// How many things an effect touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    Exactly(u64),
    /// A loop of unknown length, which fits no counted limit.
    Unbounded,
}
