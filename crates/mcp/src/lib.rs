//! The door for MCP: it relays one server, and puts each `tools/call` to the checkpoint on its way. It only
//! translates. Never knows grants or the other doors.
//!
//! ```text
//! client ─ stdio ─ relay ──┬─ session ─┬─ child  ─ stdio ─ server
//!                         door         └─ bridge ─ HTTP  ─ server
//! client ─ HTTP ── listen ─┴────────────────────── HTTP  ─ server
//! ```

mod bridge;

mod child;
mod door;
mod endpoint;
mod events;
mod headers;
mod link;
mod listen;
mod message;
mod peer;
mod relay;
mod session;
mod tools;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use door::{Client, Door};
pub use endpoint::{Endpoint, Sending};
pub use listen::listen;
pub use relay::relay;
pub use session::{Server, list_tools};
pub use tools::Tool;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
