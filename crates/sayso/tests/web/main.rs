//! The web inbox, through the real binary: in real Chromium and Firefox, and by requests that no browser of the owner's would make.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../../../../tests/serve/cluster.rs"]
mod cluster;
#[path = "../common/mod.rs"]
mod common;
#[path = "../run/night.rs"]
#[allow(dead_code, reason = "only the mock GitHub is used here")]
mod night;
#[path = "../common/runs.rs"]
mod support;

mod browser;
mod morning;
mod strangers;
