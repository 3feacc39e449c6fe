//! The JSON API that `openapi.json` describes.

mod access;
mod check;
mod decisions;
mod input;

mod records;
mod undo;

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use gate::Gate;
use serde_json::{Value, json};

pub use input::{is_label, is_tool};

use crate::fault::Fault;
use crate::observe::{Metrics, log};
use crate::queue::Queue;
use crate::view::Views;

pub(crate) struct Api {
    /// Only for checks that record nothing, and so never wait.
    pub(crate) gate: Gate,
    pub(crate) queue: Queue,
    pub(crate) views: Views,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) rate: u32,
    pub(crate) verbose: bool,
}

type Reply = Result<Json<Value>, Fault>;

fn nothing((): ()) -> Json<Value> {
    Json(json!({}))
}

pub(crate) fn routes(api: Arc<Api>) -> Router {
    let of_an_owner = [
        ("check", post(check::check)),
        ("relay", post(check::relay)),
        ("actions/{id}/outcome", post(check::outcome)),
        ("questions", get(records::questions).post(records::ask)),
        ("questions/{id}", get(records::question)),
        ("notices", get(records::notices)),
        ("grants", get(records::grants)),
        ("questions/{id}/deny", post(decisions::deny)),
        ("questions/{id}/answer", post(decisions::answer)),
        ("stop", post(decisions::stop)),
        ("revoke", post(decisions::revoke)),
        ("statements", post(decisions::statement)),
        ("consents", post(decisions::consent)),
        ("undo", post(undo::request)),
        ("actions/{id}/undone", post(undo::report)),
    ];
    let router = Router::new()
        .route("/v1/undos/claim", post(undo::claim))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], include_str!("openapi.json"))));
    let wrong_method = async || Fault::new(StatusCode::METHOD_NOT_ALLOWED, "/openapi.json lists this path's methods");
    of_an_owner
        .into_iter()
        .fold(router, |router, (path, methods)| router.route(&format!("/v1/owners/{{owner}}/{path}"), methods))
        .method_not_allowed_fallback(wrong_method)
        .route("/v1/{*unknown}", any(async || Fault::not_found("such path; /openapi.json lists them")))
        .route_layer(from_fn_with_state(api.clone(), observe))
        .with_state(api)
}

async fn observe(State(api): State<Arc<Api>>, request: Request, next: Next) -> Response {
    let (begun, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
    let reply = next.run(request).await;
    let (status, took) = (reply.status(), begun.elapsed());
    api.metrics.replied(status.as_u16(), took);
    // A flood is counted, and not logged.
    if api.verbose || !(status.is_success() || status == StatusCode::TOO_MANY_REQUESTS) {
        let (method, path, micros) = (method.as_str(), gate::text::line(uri.path(), 400), took.as_micros());
        let fields = json!({ "method": method, "path": path, "status": status.as_u16(), "microseconds": micros });
        log(if status.is_server_error() { "error" } else { "info" }, "request", fields);
    }
    reply
}

async fn health(State(api): State<Arc<Api>>) -> Reply {
    api.views.current().map(|_| Json(json!({ "status": "ok" })))
}

async fn metrics(State(api): State<Arc<Api>>) -> Result<impl IntoResponse, Fault> {
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], api.metrics.text().map_err(Fault::unavailable)?))
}
