//! The door as a streamable HTTP server in front of another. Sessions, streams and resumption pass through.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body as _, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HOST, HeaderValue, ORIGIN};
use hyper::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::door::Watch;
use crate::events::Messages;
use crate::link::{REQUEST_TIMEOUT, own_request};
use crate::message::{self, HEADER_MISMATCH, INTERNAL_ERROR, INVALID_REQUEST, LIST, MOST_BYTES, Message};

use crate::{Door, Endpoint, headers, peer};

type Answer = Response<BoxBody<Bytes, hyper::Error>>;
/// A reply of the door's own.
type Own = (StatusCode, Value);

/// These concern one connection, or would let a response come in a form that the door cannot read.
const NOT_RELAYED: [&str; 9] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "keep-alive",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
];

struct Front {
    door: Door,
    endpoint: Endpoint,
}

/// Serves until the process is ended.
pub fn listen(door: Door, endpoint: Endpoint, listener: std::net::TcpListener) -> Result<Infallible> {
    let front = Arc::new(Front { door, endpoint });
    listener.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of file descriptors, most likely, until a connection closes.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let (front, is_owner) = (front.clone(), peer::is_this_user(&stream));
            let service = hyper::service::service_fn(move |request| {
                let answer = front.clone().answer(request, is_owner);
                async { Ok::<_, Infallible>(answer.await.unwrap_or_else(own_answer)) }
            });
            tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    })
}

fn refusal(status: StatusCode, text: &str) -> Own {
    (status, message::error(&Value::Null, INVALID_REQUEST, text))
}

fn whole(bytes: impl Into<Bytes>) -> BoxBody<Bytes, hyper::Error> {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed()
}

fn own_answer((status, reply): Own) -> Answer {
    let mut answer = Response::new(whole(reply.to_string()));
    *answer.status_mut() = status;
    answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    answer
}

/// A web page can reach a loopback port, but only under a name of its own.
fn is_from_this_machine(headers: &HeaderMap) -> bool {
    headers.get_all(HOST).iter().chain(headers.get_all(ORIGIN)).all(|value| {
        let uri = Uri::try_from(value.as_bytes()).unwrap_or_default();
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

/// In any other encoding, the server would read other text than the door did.
fn is_plain_json(headers: &HeaderMap) -> bool {
    let is_json = |kind: &HeaderValue| {
        let kind = kind.to_str().unwrap_or_default().to_lowercase().replace([' ', '"'], "");
        matches!(kind.as_str(), "application/json" | "application/json;charset=utf-8")
    };
    let kinds = headers.get_all(CONTENT_TYPE);
    headers.contains_key(CONTENT_TYPE) && kinds.iter().all(is_json) && !headers.contains_key(CONTENT_ENCODING)
}

impl Front {
    async fn answer(self: Arc<Self>, request: Request<Incoming>, is_owner: bool) -> Result<Answer, Own> {
        if !is_owner {
            return Err(refusal(StatusCode::FORBIDDEN, "only programs of the user who started this door may use it"));
        }
        let (mut head, body) = request.into_parts();
        NOT_RELAYED.iter().for_each(|name| drop(head.headers.remove(*name)));
        if !is_from_this_machine(&head.headers) {
            return Err(refusal(StatusCode::FORBIDDEN, "the Host and Origin of a request must be this machine"));
        }
        if !["/mcp", self.endpoint.url.path()].contains(&head.uri.path()) {
            return Err(refusal(StatusCode::NOT_FOUND, "the server is at /mcp"));
        }
        let (bytes, id, watch) = match head.method {
            Method::GET | Method::DELETE | Method::OPTIONS => (Vec::new(), Value::Null, None),
            Method::POST => {
                let (message, watch) = self.clone().admit(head.headers.clone(), body).await?;
                let id = message.id().cloned().unwrap_or_default();
                (message.bytes, id, watch)
            }
            _ => return Err(refusal(StatusCode::METHOD_NOT_ALLOWED, "MCP uses POST, GET and DELETE")),
        };
        let relayed = match self.endpoint.send(head.method, head.headers, bytes).await {
            Ok(response) => self.relay(response, id.clone(), watch).await,
            Err(cause) => Err(cause.context("the server cannot be reached")),
        };
        relayed.map_err(|cause| (StatusCode::BAD_GATEWAY, message::error(&id, INTERNAL_ERROR, &format!("{cause:#}"))))
    }

    async fn admit(self: Arc<Self>, sent: HeaderMap, body: Incoming) -> Result<(Message, Option<Watch>), Own> {
        if !is_plain_json(&sent) {
            return Err(refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send application/json, in UTF-8, uncompressed"));
        }
        let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, message::too_large());
        if body.size_hint().lower() > MOST_BYTES as u64 {
            return Err(too_large());
        }
        let bytes = Limited::new(body, MOST_BYTES).collect().await.map_err(|_| too_large())?.to_bytes();
        let message = Message::parse(&bytes).map_err(|reply| (StatusCode::BAD_REQUEST, reply))?;
        if let Some(header) = headers::mismatch(&sent, &message) {
            let text = format!("the header {header} does not match the body");
            return Err((StatusCode::BAD_REQUEST, message::error(&message.value["id"], HEADER_MISMATCH, &text)));
        }
        let judged = tokio::task::spawn_blocking(move || {
            let list = |params| {
                Handle::current().block_on(async { timeout(REQUEST_TIMEOUT, self.list(&sent, params)).await? })
            };
            self.door.admit(&message, list).map(|watch| (message, watch)).map_err(|reply| (StatusCode::OK, reply))
        });
        judged.await.unwrap_or_else(|_| Err(refusal(StatusCode::INTERNAL_SERVER_ERROR, "the gate failed")))
    }

    /// Asks for the list of tools with the session and credentials of the client's call.
    async fn list(&self, of_call: &HeaderMap, params: Value) -> Result<Value> {
        let request = own_request(LIST, params);
        let is_about_call =
            |name: &str| [headers::METHOD, headers::NAME].contains(&name) || name.starts_with(headers::PARAMETER);
        let kept = of_call.iter().filter(|(name, _)| !is_about_call(name.as_str()));
        let mut sent: HeaderMap = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        sent.extend(headers::for_message(&request, &Value::Null));
        Ok(self.endpoint.ask(sent, &request).await?.1)
    }

    async fn relay(
        self: Arc<Self>,
        response: Response<Incoming>,
        id: Value,
        mut watch: Option<Watch>,
    ) -> Result<Answer> {
        let (mut head, body) = response.into_parts();
        NOT_RELAYED.iter().for_each(|name| drop(head.headers.remove(*name)));
        let mut messages = Messages::of(&head.headers);
        let mut observe = move |bytes: &[u8]| self.door.observe(bytes, |answered| watch.take_if(|_| *answered == id));
        if !messages.is_stream {
            let document =
                Limited::new(body, MOST_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?.to_bytes();
            observe(&document);
            return Ok(Response::from_parts(head, whole(document)));
        }
        let observed = body.map_frame(move |frame| {
            frame.data_ref().into_iter().flat_map(|part| messages.feed(part)).for_each(|message| observe(&message));
            frame
        });
        Ok(Response::from_parts(head, observed.boxed()))
    }
}
