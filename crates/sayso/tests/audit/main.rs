//! `sayso audit`, through the real binary.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a test's helpers fail the test")]

mod project;
mod specification;
