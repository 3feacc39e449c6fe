//! A project's own commands and endpoints, given an effect by a `[[label]]` table.

use consent::Capability;
use serde::{Deserialize, Serialize};

/// ```toml
/// [[label]]
/// command = "acmectl ship"
/// effect = "deploy"
/// name = "production"
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Label {
    /// A program, then words that must follow it in this order. Each may hold `*`.
    pub command: Option<String>,
    /// An address that may hold `*`, with or without its scheme. It covers everything beneath it.
    pub url: Option<String>,
    /// With `url`. By default, every method but GET, HEAD and OPTIONS.
    pub method: Option<String>,
    #[serde(alias = "capability")]
    pub effect: Capability,
    /// The target's name, for a grant's `--name`.
    pub name: Option<String>,
    /// Set for the owner's own labels, which replace `net.write`. A repository's labels only add to it.
    #[serde(skip)]
    pub from_owner: bool,
}
