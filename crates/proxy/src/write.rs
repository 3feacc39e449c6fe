//! A request that changes something: decided first, then sent, then its outcome recorded.

use consent::{Capability, Effect};
use http_body_util::BodyExt;
use hyper::header::CONTENT_TYPE;
use hyper::{Response, StatusCode};
use ring::digest::{SHA256, digest};

use crate::body::Body;
use crate::buffered::Buffered;
use crate::exchange::Exchange;
use crate::refusal::Rejection;
use crate::upstream::Link;
use crate::{Action, Outcome, Permit, Proxy, hex, locked, multipart};

/// How much of a request's body a question shows.
const MOST_SHOWN: usize = 16_000;

impl Proxy {
    pub(crate) async fn write(
        &self,
        exchange: &mut Exchange,
        link: &mut Link,
        request: &effects::Request<'_>,
        effects: Vec<Effect>,
    ) -> Result<Response<Body>, Rejection> {
        exchange.body.read(&self.memory, |_| false).await?;
        let content = request.body.unwrap_or(&exchange.body.head);
        let shown = std::str::from_utf8(content).unwrap_or_default().chars().take(MOST_SHOWN);
        let mut text = format!("{} {}", exchange.summary(), shown.collect::<String>()).trim_end().to_owned();
        // An approval of one request must not fit another that differs only in what is not shown.
        if exchange.head.uri.query().is_some() || !text.as_bytes().ends_with(content.trim_ascii_end()) {
            let whole = [request.url.as_bytes(), b" ", content].concat();
            text += &format!(" [{:.24}]", hex(digest(&SHA256, &whole)));
        }
        let kind = exchange.head.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        if let Some(parts) = kind.and_then(|kind| multipart::describe(kind, request.url, content)) {
            text = format!("{} {parts}", exchange.summary());
        }
        let mcp =
            crate::Mcp::of(&exchange.head, request.url, content, &effects).map(|mcp| (request.url.to_owned(), mcp));
        let mut action = Action { text, effects, mcp, ..Action::default() };

        let calls = effects::github::calls(request).filter(|calls| !calls.is_empty());
        let mut on_github = None;
        if let Some(calls) = calls {
            on_github = Some(self.inspect_github(exchange, link, request, calls, &mut action).await?);
        }

        let deployment = self.inspect_deployment(exchange, link, &mut action.effects).await?;

        let _writing = self.writing.read().await;
        let permit = self.permit(action).await?;
        deployment.into_iter().for_each(|name| self.note_deployment(name));
        let opened = async {
            self.find_way(link).await?;
            let opened = link.open(&self.settings.upstream).await.map(drop);
            opened.map_err(|error| Rejection::unreachable(&exchange.origin.host, &error))
        };
        if let Err(rejection) = opened.await {
            self.finish(permit, Outcome::Failed).await;
            return Err(rejection);
        }
        let response = self.forward(exchange, link).await?;
        let outcome = outcome_of(response.status());
        let Some(inspection) = on_github.filter(|_| response.status().is_success()) else {
            self.finish(permit, outcome).await;
            return Ok(response.map(BodyExt::boxed));
        };
        let (head, reply) = response.into_parts();
        let mut reply = Buffered::new(reply);
        let _ = reply.read(&self.memory, |_| false).await;
        self.finish(permit, self.github_outcome(inspection, reply.complete())).await;
        Ok(Response::from_parts(head, reply.take()))
    }

    pub(crate) async fn permit(&self, action: Action) -> Result<Box<dyn Permit>, Rejection> {
        Ok(self.ask(move |supervisor| supervisor.check(action)).await?)
    }

    pub(crate) async fn finish(&self, permit: Box<dyn Permit>, outcome: Outcome) {
        let _ = tokio::task::spawn_blocking(move || permit.finish(outcome)).await;
    }

    /// Whether deleting this branch is the tail of a merge that this run was allowed. It is so only once.
    pub(crate) fn is_part_of_merge(&self, deletion: &Effect) -> bool {
        deletion.capability == Capability::GitRewrite
            && !self.supervisor.forbids(deletion)
            && deletion.target.object().is_some_and(|branch| locked(&self.merged_branches).remove(&branch))
    }
}

/// A server error may come after the change was made.
pub(crate) fn outcome_of(status: StatusCode) -> Outcome {
    match status.as_u16() {
        200..300 => Outcome::Done(Vec::new()),
        400..500 => Outcome::Failed,
        _ => Outcome::Unknown,
    }
}
