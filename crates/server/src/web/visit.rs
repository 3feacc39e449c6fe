//! From a request to a page: who may see it, and the headers that keep it to itself.

use std::net::SocketAddr;
use std::pin::Pin;
use std::str::FromStr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use gate::Gate;

use super::layout;
use super::login::{self, InboxAddress};

const NO_PAGE: &str = "there is no page at this address";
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

/// What all visits share.
#[derive(Clone)]
pub(super) struct Shared {
    pub(super) gate: Gate,
    pub(super) listening: SocketAddr,
    pub(super) queue: owner::carry_out::Queue,
    /// Held while an undo is planned and applied, so that a second tap waits for the first.
    pub(super) undoing: Arc<Mutex<()>>,
}

pub(super) struct Visit {
    pub(super) gate: Gate,
    pub(super) site: Shared,
    /// Where the login was made for. `None` on a page that needs none.
    pub(super) address: Option<InboxAddress>,
    head: Parts,
    /// The form of a `POST`, or the query of a `GET`.
    fields: Vec<(String, String)>,
}

pub(super) struct PageError(pub(super) StatusCode, pub(super) String);

pub(super) type Reply = Result<Response, PageError>;
type Page = fn(&Visit) -> Reply;
type Replying = Pin<Box<dyn Future<Output = Response> + Send>>;

impl PageError {
    pub(super) fn refused(why: impl Into<String>) -> Self {
        Self(StatusCode::FORBIDDEN, why.into())
    }

    pub(super) fn invalid(why: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, why.into())
    }
}

impl From<gate::Error> for PageError {
    fn from(error: gate::Error) -> Self {
        let problem = gate::Problem::from(error);
        Self(crate::fault::status_of(problem.kind), problem.to_string())
    }
}

impl Visit {
    pub(super) fn header(&self, name: impl header::AsHeaderName) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    pub(super) fn path(&self) -> &str {
        self.head.uri.path()
    }

    pub(super) fn is_change(&self) -> bool {
        self.head.method == Method::POST
    }

    /// The second part of the path, such as `q-17`.
    pub(super) fn id<T: FromStr>(&self) -> Result<T, PageError> {
        let id = self.path().split('/').nth(2).and_then(|id| id.parse().ok());
        id.ok_or_else(|| PageError(StatusCode::NOT_FOUND, NO_PAGE.into()))
    }

    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.fields.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn fields(&self) -> &[(String, String)] {
        &self.fields
    }

    /// `None` when it is missing or blank.
    pub(super) fn field(&self, name: &str) -> Option<&str> {
        self.all(name).next().map(str::trim).filter(|value| !value.is_empty())
    }

    /// Every value of a field, each of which must be an id.
    pub(super) fn ids<T: FromStr<Err = String>, C: FromIterator<T>>(&self, name: &str) -> Result<C, PageError> {
        self.all(name).flat_map(str::split_whitespace).map(|id| id.parse::<T>().map_err(PageError::invalid)).collect()
    }

    /// Whether it names `address` as its host and, unless a person is opening a page, comes from a page there.
    pub(super) fn is_at(&self, address: &InboxAddress) -> bool {
        let is_opened = self.header("sec-fetch-dest") == Some("document");
        let is_from_there = match self.header(header::ORIGIN) {
            Some(origin) => origin == address.origin(),
            None if self.is_change() => false,
            None => is_opened || matches!(self.header("sec-fetch-site"), None | Some("same-origin" | "none")),
        };
        is_from_there && self.header(header::HOST).is_some_and(|host| host.eq_ignore_ascii_case(address.authority()))
    }
}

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
