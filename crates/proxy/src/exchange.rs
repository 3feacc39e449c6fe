//! One request on its way through, and what a server would make of it.

use std::borrow::Cow;
use std::io::Read;

use consent::{Capability, Effect, Target};
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};

use crate::Origin;
use crate::buffered::Buffered;
use crate::refusal::{Form, Rejection};

pub(crate) struct Exchange {
    pub(crate) head: Parts,
    pub(crate) body: Buffered,
    pub(crate) origin: Origin,
    /// The address that it is judged by.
    pub(crate) url: String,
    pub(crate) form: Form,
    /// Its placeholders are left as they are.
    pub(crate) is_anonymous: bool,
}

impl Exchange {
    /// The method as a server might take it: a header can override it, and a read with a body is an upload.
    pub(crate) fn judged_method(&self) -> Result<Method, Rejection> {
        let names = ["x-http-method-override", "x-http-method", "x-method-override"];
        let overrides = names.into_iter().flat_map(|name| self.head.headers.get_all(name));
        let method = match overrides.collect::<Vec<_>>()[..] {
            [] => self.head.method.clone(),
            [other] if self.head.method.is_safe() => {
                Method::from_bytes(&other.as_bytes().to_ascii_uppercase()).unwrap_or(Method::POST)
            }
            _ => return Err(Rejection::malformed("a header that overrides the method hides what a write does")),
        };
        let path = percent_encoding::percent_decode_str(self.head.uri.path()).decode_utf8_lossy();
        let has_detour = path.split(['/', '\\']).any(|part| matches!(part.split(';').next(), Some("." | "..")));
        match (method.is_safe(), self.body.complete()) {
            (true, Some([])) => Ok(self.head.method.clone()),
            _ if has_detour => Err(Rejection::malformed("the path of a write must not contain . or ..")),
            (true, _) => Ok(Method::POST),
            (false, _) => Ok(method.as_str().to_ascii_uppercase().parse().unwrap_or(Method::POST)),
        }
    }

    /// The body as the server will read it, if all of it is here.
    pub(crate) fn content(&self, most: usize) -> Result<Option<Cow<'_, [u8]>>, Rejection> {
        let Some(mut body) = self.body.complete().filter(|body| !body.is_empty()) else { return Ok(None) };
        let mut encodings = self.head.headers.get_all(header::CONTENT_ENCODING).iter().map(HeaderValue::as_bytes);
        let (mut plain, limit) = (Vec::new(), most as u64 + 1);
        let read = match (encodings.next(), encodings.next()) {
            (None | Some(b"identity"), None) => return Ok(Some(body.into())),
            (Some(b"gzip"), None) => flate2::read::MultiGzDecoder::new(body).take(limit).read_to_end(&mut plain).ok(),
            // A second frame would go unread.
            (Some(b"zstd"), None) => ruzstd::decoding::StreamingDecoder::new(&mut body)
                .ok()
                .and_then(|frame| frame.take(limit).read_to_end(&mut plain).ok())
                .filter(|length| body.is_empty() || *length > most),
            _ => {
                let cause = "this request must be sent plain, as gzip or as zstd";
                return Err(Rejection::fault(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause));
            }
        };
        let length = read.ok_or(Rejection::malformed("the request's body is not in the encoding that it names"))?;
        if length > most { Err(too_large(most)) } else { Ok(Some(plain.into())) }
    }

    pub(crate) fn is_push(&self) -> bool {
        let kinds = self.head.headers.get_all(header::CONTENT_TYPE);
        (self.head.uri.path().ends_with("/git-receive-pack") && !self.head.method.is_safe())
            || kinds
                .iter()
                .any(|kind| kind.as_bytes().to_ascii_lowercase().starts_with(b"application/x-git-receive-pack"))
    }

    /// Java and curl offer `h2c` on plain HTTP, and go on happily without it.
    pub(crate) fn wants_upgrade(&self) -> bool {
        self.head.headers.get(header::UPGRADE).is_some_and(|protocol| protocol != "h2c")
    }

    pub(crate) fn net_write(&self) -> Effect {
        let target = Target { host: Some(self.origin.host.clone()), ..Target::default() };
        Effect::once(Capability::NetWrite, target, self.summary())
    }

    /// Without the query, where secrets are often put.
    pub(crate) fn summary(&self) -> String {
        format!("{} {}{}", self.head.method, self.origin, self.head.uri.path())
    }

    pub(crate) fn replace_body(&mut self, body: Vec<u8>) {
        self.head.headers.remove(header::CONTENT_ENCODING);
        self.head.headers.insert(header::CONTENT_LENGTH, body.len().into());
        self.body.head = body;
    }

    /// Asks for a reply that the proxy can read as it is.
    pub(crate) fn ask_for_plain_reply(&mut self) {
        self.head.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
}

pub(crate) fn too_large(most: usize) -> Rejection {
    let cause = format!("this request must be read to be judged, and it is over {} MiB", most >> 20);
    Rejection::fault(StatusCode::PAYLOAD_TOO_LARGE, cause)
}
