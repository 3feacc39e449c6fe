//! `sayso run`, through the real binary and real tools, against mocks on loopback.
//! The programs inside touch only files, listeners and processes that the test itself made.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../../../../tests/serve/cluster.rs"]
mod cluster;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/runs.rs"]
mod support;

mod caches;
mod check;
mod confinement;
mod credentials;
mod deploys;
mod dotenv;
mod examples;
mod git;
mod github;
mod handoff;
mod home;
mod hosts;
mod limits;
mod money;
mod night;
mod protection;
mod reads;
mod terminal;
mod tickets;
mod tools;
mod wire;
mod workspace;
