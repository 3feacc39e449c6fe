//! From a request to a page: who may see it, and the headers that keep it to itself.

use std::pin::Pin;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderName, Method, StatusCode};
use axum::response::{IntoResponse, Response};

use super::visit::{NO_PAGE, PageError, Reply, Shared, Visit};
use super::{layout, login};

const MOST_BYTES: usize = 1 << 20;
const READ_TIME: Duration = Duration::from_secs(10);

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

type Page = fn(&Visit) -> Reply;
type Replying = Pin<Box<dyn Future<Output = Response> + Send>>;

/// A page for whoever holds a login.
pub(super) fn private(page: Page) -> impl Fn(State<Shared>, Request) -> Replying + Clone {
    handler(move |visit| {
        match login::session(visit) {
            Ok(address) => visit.address = Some(address),
            Err(fault) => return Ok((login::way_back(visit), layout::fault(visit, &fault)).into_response()),
        }
        if !visit.is_change() {
            owner::runs::catch_up(&visit.gate);
        }
        page(visit)
    })
}

/// A page that shows no record, and checks a link's secret for itself.
pub(super) fn open(page: Page) -> impl Fn(State<Shared>, Request) -> Replying + Clone {
    handler(move |visit| page(visit))
}

/// For an address that has no page.
pub(super) fn astray(status: StatusCode) -> impl Fn(State<Shared>, Request) -> Replying + Clone {
    handler(move |visit| {
        visit.address = login::session(visit).ok();
        Err(PageError(status, NO_PAGE.into()))
    })
}

fn handler(
    page: impl Fn(&mut Visit) -> Reply + Copy + Send + 'static,
) -> impl Fn(State<Shared>, Request) -> Replying + Clone {
    move |State(site), request| {
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let form = match tokio::time::timeout(READ_TIME, axum::body::to_bytes(body, MOST_BYTES)).await {
                Ok(Ok(form)) if head.method == Method::POST => form.to_vec(),
                Ok(Ok(_)) => head.uri.query().unwrap_or_default().into(),
                Ok(Err(_)) => return StatusCode::PAYLOAD_TOO_LARGE.into_response(),
                Err(_) => return StatusCode::REQUEST_TIMEOUT.into_response(),
            };
            let fields = form_urlencoded::parse(&form).into_owned().collect();
            let mut visit = Visit { gate: site.gate.clone(), site, address: None, head, fields };
            let render = move || page(&mut visit).unwrap_or_else(|fault| layout::fault(&visit, &fault));
            let response = tokio::task::spawn_blocking(render).await;
            let headers = HEADERS.map(|(name, value)| (HeaderName::from_static(name), value));
            (headers, response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())).into_response()
        })
    }
}
