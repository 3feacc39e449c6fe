//! A proxy that lets nothing out. Its caller answers each request in the place of the whole outside world.

use std::path::PathBuf;
use std::sync::Arc;

use consent::Effect;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};

use crate::body::{Body, MOST_OF_MODEL_CALL, whole};
use crate::exchange::Exchange;
use crate::refusal::Rejection;
use crate::{Action, Authority, Permit, Proxy, Refusal, Settings, Spend, Supervisor, Upstream};

pub trait Outside: Send + Sync {
    /// It may wait.
    fn answer(&self, request: Intercepted) -> Answer;

    /// Hears of a connection that is not HTTP, which is then closed.
    fn connection(&self, host: &str);
}

pub struct Intercepted {
    pub method: String,
    pub url: String,
    pub is_streamed_by_header: bool,
    pub body: Vec<u8>,
    /// What it would have done.
    pub effects: Vec<Effect>,
}

pub struct Answer {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl Proxy {
    pub fn offline(
        authority: Authority,
        upstream: Upstream,
        labels: Vec<effects::Label>,
        outside: Arc<dyn Outside>,
    ) -> Arc<Self> {
        let (credentials, has_real_credentials, models, git_hosts, free_hosts, prices) = Default::default();
        let settings = Settings {
            authority,
            upstream,
            credentials,
            has_real_credentials,
            labels,
            models,
            git_hosts,
            free_hosts,
            prices,
        };
        Self::with(settings, Arc::new(Closed(outside.clone())), Some(outside))
    }

    pub(crate) async fn intercept(
        &self,
        exchange: &mut Exchange,
        outside: Arc<dyn Outside>,
    ) -> Result<Response<Body>, Rejection> {
        if exchange.wants_upgrade() {
            return Err(Rejection::fault(StatusCode::UPGRADE_REQUIRED, "only plain HTTP is answered here"));
        }
        let (method, url) = (exchange.judged_method()?.to_string(), exchange.url.clone());
        exchange.body.read_until(&self.memory, |head| head.len() > MOST_OF_MODEL_CALL).await?;
        let body = exchange.content(MOST_OF_MODEL_CALL)?.unwrap_or_default().into_owned();
        let effects =
            self.classifier().http(&effects::Request { method: &method, url: &url, body: Some(&body) }).effects;
        let is_streamed_by_header =
            exchange.head.headers.get("ai-language-model-streaming").is_some_and(|it| it == "true");
        let request = Intercepted { method, url, is_streamed_by_header, body, effects };
        let answer = self.ask(move |_| Ok(outside.answer(request))).await?;
        let mut response = Response::new(whole(answer.body));
        *response.status_mut() = StatusCode::from_u16(answer.status).unwrap_or(StatusCode::NOT_FOUND);
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(answer.content_type));
        Ok(response)
    }
}

/// Says no to everything. Requests never come to it, so what does is a connection.
struct Closed(Arc<dyn Outside>);

fn no<T>() -> Result<T, Refusal> {
    Err(Refusal::unavailable("nothing leaves a drill"))
}

impl Supervisor for Closed {
    fn is_from_run(&self, _: u16, _: u16) -> bool {
        true
    }

    fn check(&self, _: Action) -> Result<Box<dyn Permit>, Refusal> {
        no()
    }

    fn connect(&self, _: &str) -> Result<(), Refusal> {
        no()
    }

    fn may_connect(&self, _: &str) -> bool {
        false
    }

    fn may_reach(&self, host: &str) -> Result<(), Refusal> {
        self.0.connection(host);
        no()
    }

    fn may_read(&self, _: &str) -> Result<(), Refusal> {
        no()
    }

    fn read_past_budget(&self, _: &str) -> Result<(), Refusal> {
        no()
    }

    fn could_cover(&self, _: &Effect) -> bool {
        false
    }

    fn forbids(&self, _: &Effect) -> bool {
        true
    }

    fn may_spend(&self) -> Result<(), Refusal> {
        no()
    }

    fn spent(&self, _: Spend) {}

    fn model_called_by(&self, _: &str) {}

    fn credential_used(&self, _: &str) {}

    fn main_object_store(&self) -> Option<PathBuf> {
        None
    }

    fn all_object_stores(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}
