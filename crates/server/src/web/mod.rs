//! The web inbox: the operator's own questions, notices, grants and log, rendered here and embedded in the binary.
//!
//! A login reads, denies and stops. A yes is a statement that the browser's passkey has signed, and goes in through
//! [`gate::Gate::accept`] like any other. No `GET` changes anything.

mod access;
mod activity;
mod address;
mod carry_out;
mod ceremony;
mod changes;
mod grant_form;
mod grants;
mod inbox;
mod layout;
mod log;
mod login;
mod markup;
mod notices;
mod questions;
mod receipt;
mod replies;
mod review;
mod run;
mod stops;
mod undo;
mod visit;
mod yes;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get, post};

use self::access::{astray, open, private};
pub use self::address::InboxAddress;
pub use self::login::Link;
use self::visit::Shared;

/// One request, made of three files that share no name.
const SCRIPT: &str =
    concat!(include_str!("assets/login.js"), include_str!("assets/passkey.js"), include_str!("assets/lists.js"));

/// Every path but the API's. `gate` is the operator's.
pub(crate) fn routes(gate: gate::Gate, listening: std::net::SocketAddr) -> Router {
    Router::new()
        .route("/login", get(open(login::login_page)).post(open(login::log_in)))
        .route("/enrol", get(open(login::enrol_page)).post(open(login::offer_passkey)))
        .route("/logout", post(private(login::log_out)))
        .route("/", get(private(inbox::page)))
        .route("/news", get(private(inbox::news)))
        .route("/questions/{id}", get(private(review::one)))
        .route("/questions/{id}/approve", post(private(replies::approve)))
        .route("/questions/{id}/deny", post(private(replies::deny)))
        .route("/questions/{id}/answer", post(private(replies::answer)))
        .route("/review", get(private(review::several)))
        .route("/approve", post(private(replies::approve)))
        .route("/deny", post(private(replies::deny)))
        .route("/defaults", post(private(replies::accept_defaults)))
        .route("/carry-out", get(private(carry_out::page)).post(private(carry_out::start)))
        .route("/notices", get(private(notices::history)))
        .route("/notices/{id}", get(private(run::page)))
        .route("/notices/{id}/diff", get(private(run::diff)))
        .route("/notices/{id}/stop", post(private(stops::stop_run)))
        .route("/clear", post(private(notices::clear)))
        .route("/undo/{id}", get(private(undo::page)).post(private(undo::apply)))
        .route("/grants", get(private(grants::page)).post(private(grant_form::sign)))
        .route("/grants/new", get(private(grant_form::page)).post(private(grant_form::review)))
        .route("/grants/{id}", get(private(grants::one)))
        .route("/grants/{id}/revoke", post(private(grants::revoke)))
        .route("/activity", get(private(activity::page)))
        .route("/log", get(private(log::page)))
        .route("/stop", post(private(stops::stop)))
        .route("/resume", get(private(stops::page)).post(private(stops::resume)))
        .route("/inbox.css", asset("text/css; charset=utf-8", include_str!("assets/inbox.css")))
        .route("/inbox.js", asset("text/javascript; charset=utf-8", SCRIPT))
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .method_not_allowed_fallback(astray(StatusCode::METHOD_NOT_ALLOWED))
        .fallback(astray(StatusCode::NOT_FOUND))
        .with_state(Shared { gate, listening, queue: Default::default(), undoing: Default::default() })
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter<Shared> {
    get(move || async move { ([(CONTENT_TYPE, kind)], text) })
}
