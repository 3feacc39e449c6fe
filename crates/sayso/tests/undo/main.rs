//! Nothing is lost: what cannot be saved cannot be destroyed, and an undo takes back only what the agent did.
//! The commands here are the tests' own, and touch only their scratch folders.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/runs.rs"]
mod support;

mod diff;
mod format1;
mod hook;
mod kills;
mod owner;
mod random;
mod rig;
mod runs;
mod store;
