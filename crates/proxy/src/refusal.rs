//! Saying no in a form that the client will show.

use consent::Code;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::json;

use crate::body::{Body, whole};

/// The supervisor's no.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub code: Code,
    /// Written for the model.
    pub message: String,
}

impl Refusal {
    pub fn unavailable(cause: impl std::fmt::Display) -> Self {
        Self { code: Code::Unavailable, message: format!("sayso [unavailable]: {cause}. This request was not sent.") }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Rejection {
    status: StatusCode,
    code: &'static str,
    pub(crate) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// git shows only plain text.
    Text,
    /// gh shows `message`, npm `error`, and cargo `errors[].detail`.
    Json,
    /// gh shows the text only when the status is 200.
    GraphQl,
    /// The shape that the three providers' clients share.
    Model,
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        Self { status: StatusCode::FORBIDDEN, code: refusal.code.name(), message: refusal.message }
    }
}

impl Rejection {
    /// A request that cannot be handled, as opposed to one that is not allowed.
    pub(crate) fn fault(status: StatusCode, cause: impl std::fmt::Display) -> Self {
        let Refusal { code, message } = Refusal::unavailable(cause);
        Self { status, code: code.name(), message }
    }

    pub(crate) fn malformed(cause: &str) -> Self {
        Self::fault(StatusCode::BAD_REQUEST, cause)
    }

    pub(crate) fn unreachable(host: &str, error: &anyhow::Error) -> Self {
        let message =
            format!("sayso: the connection to {host} failed: {error:#}. This is a network fault, not policy.");
        Self { status: StatusCode::BAD_GATEWAY, code: "unreachable", message }
    }

    pub(crate) fn response(&self, form: Form) -> Response<Body> {
        let Self { status, code, message } = self;
        let (status, text) = match form {
            Form::Text => (*status, format!("{message}\n")),
            Form::GraphQl if *status == StatusCode::FORBIDDEN => (
                StatusCode::OK,
                json!({"data": null, "errors": [{"type": "FORBIDDEN", "message": message, "code": code}]}).to_string(),
            ),
            Form::Json | Form::GraphQl => (
                *status,
                json!({"message": message, "error": message, "code": code, "errors": [{"detail": message}]})
                    .to_string(),
            ),
            Form::Model => (
                *status,
                json!({"type": "error", "error": {"type": "permission_error", "code": code, "message": message}})
                    .to_string(),
            ),
        };
        let kind = if form == Form::Text { "text/plain; charset=utf-8" } else { "application/json; charset=utf-8" };
        self.labelled(status, kind, text.into_bytes())
    }

    pub(crate) fn labelled(&self, status: StatusCode, kind: &'static str, body: Vec<u8>) -> Response<Body> {
        let mut response = Response::new(whole(body));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        response.headers_mut().insert("x-sayso-code", HeaderValue::from_static(self.code));
        response
    }
}
