//! `sayso audit`, through the real binary.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a test's helpers fail the test")]

mod adoption;
mod bad_input;
mod fixes;
mod formats;
mod inventory;
mod libraries;
mod mutations;
mod pasted;
mod project;
mod samples;
mod settings;
mod sources;
mod specification;
mod statements;
mod suppression;
mod verdict;
