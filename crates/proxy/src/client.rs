//! sayso's own requests, sent the way that the proxy sends a program's.

use std::sync::Mutex;

use anyhow::{Context, Result};
use bytes::Bytes;
use hyper::body::Incoming;
use hyper::{Request, Response};

use crate::upstream::Link;
use crate::{Origin, Upstream, body, locked};

/// Keeps connections open between requests.
pub struct Client {
    upstream: Upstream,
    links: Mutex<Vec<Link>>,
}

impl Client {
    pub fn from_environment() -> Result<Self> {
        Ok(Self { upstream: Upstream::from_environment()?, links: Mutex::default() })
    }

    /// Sends a request with a whole address. It follows no redirect, and repeats nothing that was sent.
    pub async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Incoming>> {
        let origin = Origin::of(request.uri()).context("the address is not an http or https one")?;
        *request.uri_mut() = request.uri().path_and_query().map_or("/", |path| path.as_str()).parse()?;
        let mut link = match self.idle_link(&origin) {
            Some(link) => link,
            None => Link::new(origin.clone(), self.upstream.way_to(&origin).await?),
        };
        let response = link.send(&self.upstream, request.map(body::whole)).await?;
        locked(&self.links).push(link);
        Ok(response)
    }

    fn idle_link(&self, origin: &Origin) -> Option<Link> {
        let mut links = locked(&self.links);
        links.retain(|link| link.sender.as_ref().is_some_and(|sender| !sender.is_closed()));
        let is_idle = |link: &Link| link.origin == *origin && link.sender.as_ref().is_some_and(|it| it.is_ready());
        links.iter().position(is_idle).map(|place| links.swap_remove(place))
    }
}
