//! The gate, through the real binary in a scratch home.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;

mod bounds;
mod faults;
mod grants;
mod hosts;
mod inbox;
mod install;
mod invariants;
mod mistakes;
mod pins;
mod policy;
mod questions;
mod replies;
mod scopes;
mod secrets;
mod tools;
mod undo;
mod upgrade;

use common::Scratch;
use serde_json::{Value, json};

const PUSH: &str = "git push origin feature/x";
const HELD: &str = "needs_consent";

fn database(scratch: &Scratch) -> rusqlite::Connection {
    rusqlite::Connection::open(scratch.state().join("ledger.db")).unwrap()
}

fn count(list: &Value) -> usize {
    list.as_array().unwrap().len()
}

fn briefing(scratch: &Scratch) -> String {
    let start = json!({ "hook_event_name": "SessionStart", "session_id": "later", "cwd": scratch.project });
    scratch.hook("claude", &start).json()["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned()
}
