//! The web inbox: the operator's own questions, notices, grants and log, rendered here and embedded in the binary.
//!
//! A login reads, denies and stops. A yes is a statement that the browser's passkey has signed, and goes in through
//! [`gate::Gate::accept`] like any other. No `GET` changes anything.

mod activity;
mod ceremony;

mod grant_form;
mod grants;
mod inbox;
mod layout;
mod login;
mod notices;
mod questions;
mod stops;
mod undo;
mod visit;
mod yes;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get, post};

pub use self::login::{InboxAddress, Link};
use self::visit::{astray, open, private};

/// Every path but the API's. `gate` is the operator's.
pub(crate) fn routes(gate: gate::Gate) -> Router {
    Router::new()
        .route("/login", get(open(login::login_page)).post(open(login::log_in)))
        .route("/enrol", get(open(login::enrol_page)).post(open(login::offer_passkey)))
        .route("/logout", post(private(login::log_out)))
        .route("/", get(private(inbox::page)))
        .route("/questions/{id}", get(private(questions::page)))
        .route("/questions/{id}/approve", post(private(questions::approve)))
        .route("/questions/{id}/deny", post(private(questions::deny)))
        .route("/questions/{id}/answer", post(private(questions::answer)))
        .route("/notices", get(private(notices::history)))
        .route("/notices/{id}", get(private(notices::page)))
        .route("/notices/{id}/clear", post(private(notices::clear)))
        .route("/undo/{id}", get(private(undo::preview)).post(private(undo::apply)))
        .route("/grants", get(private(grants::page)).post(private(grant_form::sign)))
        .route("/grants/new", get(private(grant_form::page)).post(private(grant_form::review)))
        .route("/grants/{id}/revoke", post(private(grants::revoke)))
        .route("/activity", get(private(activity::charts)))
        .route("/log", get(private(activity::log)))
        .route("/stop", post(private(stops::stop)))
        .route("/resume", get(private(stops::page)).post(private(stops::resume)))
        .route("/inbox.css", asset("text/css; charset=utf-8", include_str!("assets/inbox.css")))
        .route("/inbox.js", asset("text/javascript; charset=utf-8", include_str!("assets/inbox.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .method_not_allowed_fallback(astray(StatusCode::METHOD_NOT_ALLOWED))
        .fallback(astray(StatusCode::NOT_FOUND))
        .with_state(gate)
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter<gate::Gate> {
    get(move || async move { ([(CONTENT_TYPE, kind)], text) })
}
