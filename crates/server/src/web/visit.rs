//! One request for a page, and how it can fail.

use std::net::SocketAddr;
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::Response;
use gate::Gate;

use super::address::InboxAddress;

pub(super) const NO_PAGE: &str = "there is no page at this address";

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
    pub(super) head: Parts,
    /// The form of a `POST`, or the query of a `GET`.
    pub(super) fields: Vec<(String, String)>,
}

pub(super) struct PageError(pub(super) StatusCode, pub(super) String);

pub(super) type Reply = Result<Response, PageError>;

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
