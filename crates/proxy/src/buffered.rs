//! Reading the beginning of a body, within fixed limits, before it is sent on.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body as _, Frame, Incoming, SizeHint};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use crate::body::{Body, MOST_READ};
use crate::refusal::Rejection;

const READ_TIME: Duration = Duration::from_secs(30);

/// A body whose beginning may have been read. Sending it sends all of it.
pub(crate) struct Buffered {
    pub(crate) head: Vec<u8>,
    rest: Option<Incoming>,
    room: Vec<OwnedSemaphorePermit>,
}

impl Buffered {
    pub(crate) fn new(body: Incoming) -> Self {
        Self { head: Vec::new(), rest: (!body.is_end_stream()).then_some(body), room: Vec::new() }
    }

    /// The body, if all of it has been read.
    pub(crate) fn complete(&self) -> Option<&[u8]> {
        self.rest.is_none().then_some(&self.head)
    }

    /// Reads until the body ends, passes [`MOST_READ`], or what has come is `enough`.
    pub(crate) async fn read(
        &mut self,
        memory: &Arc<Semaphore>,
        enough: impl Fn(&[u8]) -> bool,
    ) -> Result<(), Rejection> {
        self.read_until(memory, |head| head.len() > MOST_READ || enough(head)).await
    }

    pub(crate) async fn read_until(
        &mut self,
        memory: &Arc<Semaphore>,
        enough: impl Fn(&[u8]) -> bool,
    ) -> Result<(), Rejection> {
        let deadline = Instant::now() + READ_TIME;
        while let Some(rest) = self.rest.as_mut().filter(|_| !enough(&self.head)) {
            let late = |_| Rejection::fault(StatusCode::REQUEST_TIMEOUT, "the request's body took over 30 seconds");
            let Some(frame) = timeout_at(deadline, rest.frame()).await.map_err(late)? else {
                self.rest = None;
                break;
            };
            let frame = frame.map_err(|_| Rejection::malformed("the request's body was cut off"))?;
            let data = frame.into_data().unwrap_or_default();
            let full = |_| Rejection::fault(StatusCode::SERVICE_UNAVAILABLE, "too many large requests at once");
            let room = memory.clone().try_acquire_many_owned(data.len() as u32).map_err(full)?;
            match self.room.first_mut() {
                Some(taken) => taken.merge(room),
                None => self.room.push(room),
            }
            self.head.extend_from_slice(&data);
        }
        Ok(())
    }

    /// Reads and drops the rest for a while: a client that is still sending would miss its refusal.
    pub(crate) async fn discard(&mut self, patience: Duration) {
        (self.head, self.room) = (Vec::new(), Vec::new());
        if let Some(mut rest) = self.rest.take() {
            let _ = timeout(patience, async { while let Some(Ok(_)) = rest.frame().await {} }).await;
        }
    }

    /// Takes the body, to send it on.
    pub(crate) fn take(&mut self) -> Body {
        Self { head: std::mem::take(&mut self.head), rest: self.rest.take(), room: std::mem::take(&mut self.room) }
            .boxed()
    }
}

impl hyper::body::Body for Buffered {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if !self.head.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.head).into()))));
        }
        self.room.clear();
        self.rest.as_mut().map_or(Poll::Ready(None), |rest| Pin::new(rest).poll_frame(context))
    }

    fn is_end_stream(&self) -> bool {
        self.head.is_empty() && self.rest.as_ref().is_none_or(Incoming::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.rest.as_ref().map_or(Some(0), |rest| rest.size_hint().exact());
        rest.and_then(|rest| rest.checked_add(self.head.len() as u64)).map(SizeHint::with_exact).unwrap_or_default()
    }
}
