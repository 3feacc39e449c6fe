//! `sayso mcp` and `sayso trust`, through the real binary. `tests/mcp/setup` installs what these need.

#![allow(unreachable_pub, clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

#[path = "../common/mod.rs"]
mod common;

mod calls;
mod conformance;
mod hosts;
mod rig;
mod trust;
mod wire;
