//! Every reply that is not a success.

use std::fmt::Display;

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use gate::{ErrorKind, Problem};
use serde_json::json;

pub(crate) struct Fault {
    status: StatusCode,
    message: String,
}

impl Fault {
    pub(crate) fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: gate::text::line(&message.to_string(), 500) }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub(crate) fn not_found(what: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }

    pub(crate) fn conflict(message: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub(crate) fn unavailable(message: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl Display for Fault {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

pub(crate) fn status_of(kind: ErrorKind) -> StatusCode {
    match kind {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::Forbidden => StatusCode::FORBIDDEN,
        ErrorKind::Missing => StatusCode::NOT_FOUND,
        ErrorKind::Conflict => StatusCode::CONFLICT,
        ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// Its hint is for a terminal, which a caller of the API does not have.
impl From<gate::Error> for Fault {
    fn from(error: gate::Error) -> Self {
        let Problem { kind, message, .. } = error.into();
        Self::new(status_of(kind), message)
    }
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        let (code, header) = match self.status.as_u16() {
            400 => ("invalid", None),
            401 => ("unauthorized", Some((WWW_AUTHENTICATE, "Bearer"))),
            403 => ("forbidden", None),
            404 => ("not_found", None),
            405 => ("method_not_allowed", None),
            408 => ("too_slow", None),
            409 => ("conflict", None),
            413 => ("too_large", None),
            429 => ("too_frequent", Some((RETRY_AFTER, "1"))),
            _ => ("unavailable", None),
        };
        let mut reply =
            (self.status, Json(json!({ "error": { "code": code, "message": self.message } }))).into_response();
        reply.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        reply
    }
}
