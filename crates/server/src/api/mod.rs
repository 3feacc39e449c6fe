//! The JSON API that `openapi.json` describes.

mod access;
mod approved;
mod batch;
mod call;
mod check;
mod decisions;
pub(crate) mod events;
mod input;
mod records;
mod shown;
mod undo;

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, delete, get, post};
use axum::{Json, Router};
use gate::Gate;
use serde_json::{Value, json};

pub use input::{is_label, is_tool};

use self::input::Tracing;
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
    /// The jobs for which nothing is held. An empty list is every job.
    pub(crate) observed: Option<Vec<String>>,
    pub(crate) is_child: bool,
    pub(crate) verbose: bool,
}

pub(crate) const GUARDS_NOTHING: &str =
    "this server only observes, so it guards nothing: what it would hold goes ahead";

impl Api {
    fn only_observes(&self, job: &str) -> bool {
        self.observed.as_ref().is_some_and(|jobs| jobs.is_empty() || jobs.iter().any(|observed| observed == job))
    }

    /// So that the very next check sees a stop, or its end, even if that check never opens the ledger.
    async fn refresh(&self) {
        let _ = self.queue.read(gate::LOCAL_OWNER.into(), |gate| Ok(gate.refresh()?)).await;
    }
}

type Reply = Result<Json<Value>, Fault>;

fn nothing((): ()) -> Json<Value> {
    Json(json!({}))
}

pub(crate) fn routes(api: Arc<Api>) -> Router {
    let of_an_owner = [
        ("check", post(check::check)),
        ("question-of", post(check::question_of)),
        ("relay", post(check::relay)),
        ("actions/{id}/outcome", post(check::outcome)),
        ("questions", get(records::questions).post(records::ask)),
        ("questions/{id}", get(records::question)),
        ("notices", get(records::notices)),
        ("grants", get(records::grants)),
        ("questions/{id}/deny", post(decisions::deny)),
        ("questions/{id}/answer", post(decisions::answer)),
        ("questions/{id}/narrow", post(approved::narrow)),
        ("questions/{id}/claim", post(approved::claim)),
        ("log", get(records::log)),
        ("export", get(records::export)),
        ("stop", post(decisions::stop)),
        ("revoke", post(decisions::revoke)),
        ("statements", post(decisions::statement)),
        ("consents", post(decisions::consent)),
        ("undo", post(undo::request)),
        ("actions/{id}/undone", post(undo::report)),
    ];
    let router = Router::new()
        .route("/v1/undos/claim", post(undo::claim))
        .route("/v1/approved", post(approved::list))
        .route("/v1/events", get(events::list))
        .route("/v1/owners/{owner}", delete(records::erase))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .route("/panel.js", get(([(CONTENT_TYPE, "text/javascript")], include_str!("panel.js"))))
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
    let ids = Tracing::HEADERS.into_iter().filter_map(|name| Some((name, request.headers().get(name)?.clone())));
    let (ids, tracing): (Vec<_>, _) = (ids.collect(), Tracing::of(request.headers()));
    let mut reply = next.run(request).await;
    ids.into_iter().for_each(|(name, id)| drop(reply.headers_mut().insert(name, id)));
    let (status, took) = (reply.status(), begun.elapsed());
    api.metrics.replied(status.as_u16(), took);
    // A flood is counted, and not logged.
    if api.verbose || !(status.is_success() || status == StatusCode::TOO_MANY_REQUESTS) {
        let (method, path, micros) = (method.as_str(), gate::text::line(uri.path(), 400), took.as_micros());
        let fields = json!({
            "method": method, "path": path, "status": status.as_u16(), "microseconds": micros,
            "trace_id": tracing.trace_id, "request_id": tracing.request_id,
        });
        log(if status.is_server_error() { "error" } else { "info" }, "request", fields);
    }
    reply
}

async fn health(State(api): State<Arc<Api>>) -> Reply {
    api.views.current()?;
    // A child's own token needs no signer.
    if !api.is_child && gate::Signers::load(api.gate.home())?.fingerprints().is_empty() {
        return Err(Fault::unavailable("this server has no signers, so no token or yes counts; run `sayso init`"));
    }
    Ok(Json(match api.observed {
        Some(_) => json!({ "status": "ok", "warning": GUARDS_NOTHING }),
        None => json!({ "status": "ok" }),
    }))
}

async fn metrics(State(api): State<Arc<Api>>) -> Result<impl IntoResponse, Fault> {
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], api.metrics.text().map_err(Fault::unavailable)?))
}
