//! The HTTP door, with the web inbox. It only translates, and never knows the other doors.

mod web;

use std::net::SocketAddr;

use gate::Gate;

/// What the web inbox is given.
#[derive(Clone)]
pub struct State {
    /// The operator's. Its calls block, so make them in `spawn_blocking`.
    pub gate: Gate,
    /// Where the server listens.
    pub address: SocketAddr,
}

/// `/v1`, `/health`, `/metrics` and `/openapi.json` are the API's. Every other path is the web inbox's.
pub fn router(state: State) -> axum::Router {
    axum::Router::new().merge(web::routes(state))
}
