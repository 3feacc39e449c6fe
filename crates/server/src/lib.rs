//! The HTTP door, with the web inbox. It only translates, and never knows the other doors.

mod api;
mod desk;
mod listen;
mod observe;
mod view;
mod web;

use std::net::SocketAddr;

use gate::Gate;

pub use api::{is_label, is_tool};
pub use listen::{Options, serve};
pub use web::{InboxAddress, Link};

/// What the web inbox is given. Its paths are all but `/v1`, `/health`, `/metrics` and `/openapi.json`.
#[derive(Clone)]
pub struct State {
    /// The operator's. Its calls block, so make them in `spawn_blocking`.
    pub gate: Gate,
    /// Where the server listens.
    pub address: SocketAddr,
}
