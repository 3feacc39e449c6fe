//! Bodies, queries and names, checked before any handler sees them.

use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
pub(super) use consent::Job;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Fault;

const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIME: Duration = Duration::from_secs(10);

pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Fault;

    async fn from_request(request: Request, _: &S) -> Result<Self, Fault> {
        // Most clients cannot hear a refusal until they have sent everything, so a little too much is still read.
        let read = tokio::time::timeout(BODY_TIME, axum::body::to_bytes(request.into_body(), 4 * MAX_BODY_BYTES)).await;
        let read =
            read.map_err(|_| Fault::new(StatusCode::REQUEST_TIMEOUT, "the body must arrive within 10 seconds"))?;
        let bytes = read.ok().filter(|bytes| bytes.len() <= MAX_BODY_BYTES);
        let bytes = bytes.ok_or_else(|| Fault::new(StatusCode::PAYLOAD_TOO_LARGE, "a body may be at most 1 MB"))?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii_start();
        if !json.starts_with(b"{") {
            return Err(Fault::invalid("the body must be a JSON object"));
        }
        let json = &*gate::json::mend(json);
        serde_json::from_slice(json).map(Self).map_err(|error| {
            // Tracking the path is slow, so only a body that failed pays for it.
            match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json)) {
                Err(placed) => Fault::invalid(placed),
                Ok(_) => Fault::invalid(error),
            }
        })
    }
}

pub(super) struct Query<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Fault> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| Fault::invalid(rejection.body_text()))
    }
}

/// The ids that a caller's own tracing gave this request. One that is malformed is left out.
#[derive(Default)]
pub(super) struct Tracing {
    pub(super) trace_id: Option<String>,
    pub(super) request_id: Option<String>,
}

impl Tracing {
    pub(super) const HEADERS: [&str; 2] = ["traceparent", "x-request-id"];

    pub(super) fn of(headers: &HeaderMap) -> Self {
        let [parent, request] = Self::HEADERS.map(|name| headers.get(name)?.to_str().ok().filter(|id| is_label(id)));
        let trace = parent.and_then(|parent| parent.split('-').nth(1)).filter(|id| id.len() == 32);
        Self { trace_id: trace.map(Into::into), request_id: request.map(Into::into) }
    }
}

impl<S: Sync> FromRequestParts<S> for Tracing {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Fault> {
        Ok(Self::of(&parts.headers))
    }
}

/// Whether it can name an owner, a key or a run.
pub fn is_label(text: &str) -> bool {
    (1..=200).contains(&text.chars().count()) && !text.contains(char::is_control)
}

/// Whether it can name an application's tool or capability.
pub fn is_tool(text: &str) -> bool {
    (1..=128).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/".contains(c))
}

macro_rules! names {
    ($($name:ident, $is_valid:ident, $rule:literal;)*) => {$(
        #[derive(Clone, Deserialize)]
        #[serde(try_from = "String")]
        pub(super) struct $name(pub(super) String);

        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                if $is_valid(&text) { Ok(Self(text)) } else { Err($rule) }
            }
        }
    )*};
}

names! {
    Label, is_label, "an owner, key, run, label or id is 1 to 200 characters, with no control character";
    Tool, is_tool, "a tool or capability is 1 to 128 letters, digits and -_.:/";
}
