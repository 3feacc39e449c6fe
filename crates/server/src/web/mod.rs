//! The web inbox.

use crate::State;

pub(crate) fn routes(_state: State) -> axum::Router {
    axum::Router::new()
}
