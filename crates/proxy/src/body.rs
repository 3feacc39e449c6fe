//! Bodies: streamed wherever possible, and otherwise held within fixed limits.

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;

pub(crate) type Body = BoxBody<Bytes, hyper::Error>;

/// The most of one request that is read before it is decided.
pub(crate) const MOST_READ: usize = 2 << 20;
/// The same for a model call, which may hold pictures. Anthropic takes no more.
pub(crate) const MOST_OF_MODEL_CALL: usize = 32 << 20;
/// The most that all requests together may hold.
pub(crate) const MOST_HELD: usize = 64 << 20;

pub(crate) fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed()
}

/// A short reply, whole.
pub(crate) async fn collect(reply: Incoming) -> anyhow::Result<Bytes> {
    Ok(Limited::new(reply, MOST_READ).collect().await.map_err(anyhow::Error::from_boxed)?.to_bytes())
}
