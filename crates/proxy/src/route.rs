//! Takes one HTTP request, learns what it is for, and passes it on or refuses it.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use consent::Capability;
use effects::Classifier;
use effects::http::Traffic;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap};
use hyper::{Method, Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use tokio::sync::{Mutex, OwnedSemaphorePermit};

use crate::body::{Body, MOST_OF_MODEL_CALL, MOST_READ, whole};
use crate::buffered::Buffered;
use crate::exchange::{Exchange, too_large};
use crate::refusal::{Form, Rejection};
use crate::upstream::{Link, Way};
use crate::{Origin, Proxy, READ_BUDGET, address, outgoing};

/// One client connection.
pub(crate) struct Session {
    /// Where all of its requests go. `None` lets each name its own address.
    pub(crate) origin: Option<Origin>,
    pub(crate) link: Mutex<Option<Link>>,
    pub(crate) connection_slot: Arc<OwnedSemaphorePermit>,
}

/// The wire has no files to ask about.
struct Nowhere;

impl effects::World for Nowhere {
    fn cwd(&self) -> &std::path::Path {
        std::path::Path::new("/")
    }
}

impl Proxy {
    pub(crate) async fn route(self: Arc<Self>, request: Request<Incoming>, session: Arc<Session>) -> Response<Body> {
        let is_plain_read = matches!(*request.method(), Method::GET | Method::HEAD);
        let work = async move {
            let mut exchange = match self.begin(request, &session) {
                Ok(exchange) => exchange,
                Err(rejection) => return rejection.response(Form::Json),
            };
            match self.dispatch(&mut exchange, &session).await {
                Ok(response) => response,
                Err(rejection) => {
                    exchange.body.discard(Duration::from_secs(3)).await;
                    rejection.response(exchange.form)
                }
            }
        };
        if is_plain_read {
            return work.await;
        }
        // A task of its own, so that a client that hangs up cannot lose an outcome, a cost or a refreshed login.
        let failed = |_| Rejection::fault(StatusCode::INTERNAL_SERVER_ERROR, "the proxy failed").response(Form::Json);
        tokio::spawn(work).await.unwrap_or_else(failed)
    }

    fn begin(&self, request: Request<Incoming>, session: &Session) -> Result<Exchange, Rejection> {
        let (mut head, body) = request.into_parts();
        let origin = session.origin.clone().or_else(|| Origin::of(&head.uri));
        let origin =
            origin.ok_or(Rejection::malformed("a request to a proxy needs a full http:// or https:// address"))?;
        let path = head.uri.path_and_query().filter(|path| path.as_str().starts_with('/')).cloned();
        let path = path.ok_or(Rejection::malformed("the request has no path"))?;
        if matches!(head.method, Method::TRACE | Method::CONNECT) {
            return Err(Rejection::fault(
                StatusCode::METHOD_NOT_ALLOWED,
                format!("{} is never passed on", head.method),
            ));
        }
        let model = self.settings.models.iter().find(|model| model.origin == origin);
        let url = match model.and_then(|model| Some((model.stands_for, path.as_str().strip_prefix(&model.prefix)?))) {
            Some((provider, rest)) if rest.starts_with('/') => format!("{provider}{rest}"),
            _ => format!("{origin}{path}"),
        };
        let form = match path.path() {
            path if path.ends_with("/graphql") => Form::GraphQl,
            path if path.ends_with("/info/refs") || path.ends_with("-pack") => Form::Text,
            _ => Form::Json,
        };
        head.uri = path.into();
        Ok(Exchange { head, body: Buffered::new(body), origin, url, form, is_anonymous: false })
    }

    async fn dispatch(
        self: &Arc<Self>,
        exchange: &mut Exchange,
        session: &Session,
    ) -> Result<Response<Body>, Rejection> {
        if let Some(outside) = self.outside.clone() {
            return self.intercept(exchange, outside).await;
        }
        self.supervisor.may_reach(&exchange.origin.host)?;
        let method = exchange.judged_method()?;
        let is_push = exchange.is_push();
        let url = exchange.url.clone();
        let is_model_call = !method.is_safe() && is_model_address(method.as_str(), &url);
        let most = if is_model_call { MOST_OF_MODEL_CALL } else { MOST_READ };
        if is_model_call || (!is_push && effects::http::needs_body(method.as_str(), &url)) {
            exchange.body.read_until(&self.memory, |head| head.len() > most).await?;
            let must_be_whole = is_model_call || effects::http::body_may_hide_effects(method.as_str(), &url);
            if must_be_whole && exchange.body.complete().is_none() {
                return Err(too_large(most));
            }
        }
        let content = exchange.content(most)?.map(Cow::into_owned);
        let request = effects::Request { method: method.as_str(), url: &url, body: content.as_deref() };
        let traffic = if is_push { Traffic::GitPush } else { effects::http::traffic(&request) };
        let mut effects = self.classifier().http(&request).effects;
        let is_own_login =
            self.settings.credentials.logins().any(|(login, ..)| login.token_urls.contains(&url.as_str()));
        let is_free = matches!(traffic, Traffic::Read | Traffic::Telemetry | Traffic::Login);
        if is_free && !is_own_login && !self.serves_models(&exchange.origin) {
            self.supervisor.may_read(&exchange.origin.host)?;
        }
        if exchange.head.headers.contains_key(header::UPGRADE) && is_model_address("POST", &url) {
            // Codex then falls back at once to a stream that can be metered.
            return Err(Rejection::fault(
                StatusCode::UPGRADE_REQUIRED,
                "model calls must use HTTP, so that they can be metered",
            ));
        }

        let is_budgeted = !self.is_free_to_read(&exchange.origin);
        if is_budgeted && traffic == Traffic::Telemetry {
            // Anyone can have a log at such a host, and nothing needs its answer.
            exchange.body.discard(Duration::from_secs(3)).await;
            return Ok(Response::builder().status(StatusCode::NO_CONTENT).body(whole("")).unwrap_or_default());
        }
        let is_unasked = effects.is_empty() && !matches!(traffic, Traffic::Write | Traffic::GitPush);
        if is_unasked {
            self.budget(exchange).await?;
        }

        let mut slot = session.link.lock().await;
        let link = match slot.take().filter(|link| link.origin == exchange.origin) {
            Some(link) => slot.insert(link),
            None => slot.insert(Link::new(exchange.origin.clone(), Way::Later)),
        };
        // Looking a name up is a read too, so otherwise it waits until the write has been allowed.
        let is_looked_up = !is_budgeted || is_unasked || address::looks_private(&exchange.origin.host);
        if is_looked_up && self.supervisor.may_read(&exchange.origin.host).is_ok() {
            self.find_way(link).await?;
        }
        // The gate lets `opaque` through inside a run because the wire will tell. Here, nothing else will.
        let unread = effects.extract_if(.., |effect| effect.capability == Capability::Opaque).count() > 0;
        if unread || (traffic == Traffic::Write && effects.is_empty()) {
            effects.push(exchange.net_write());
        }
        match traffic {
            Traffic::GitPush => self.push(exchange, link).await,
            _ if !effects.is_empty() => self.write(exchange, link, &request, effects).await,
            Traffic::Model(provider) => {
                self.call_model(exchange, link, provider, request.body.unwrap_or_default()).await
            }
            Traffic::Login => self.log_in(exchange, link).await,
            _ if exchange.wants_upgrade() => self.upgrade(exchange, link, session).await,
            _ => self.read(exchange, link).await,
        }
    }

    fn is_free_to_read(&self, origin: &Origin) -> bool {
        outgoing::is_catalogued(&origin.host)
            || self.serves_models(origin)
            || self.settings.free_hosts.iter().any(|pattern| consent::glob::matches(pattern, &origin.host))
    }

    /// Counts a read that a stranger might see.
    pub(crate) async fn budget(&self, exchange: &mut Exchange) -> Result<(), Rejection> {
        let is_passed_on = outgoing::is_passed_on(&exchange.origin.host, exchange.head.uri.path());
        if self.is_free_to_read(&exchange.origin) && !is_passed_on {
            return Ok(());
        }
        self.take_from_budget(exchange).await
    }

    /// Takes all that a request would carry out of the run's budget. Past that, the host needs a grant.
    pub(crate) async fn take_from_budget(&self, exchange: &mut Exchange) -> Result<(), Rejection> {
        exchange.body.read(&self.memory, |head| head.len() > READ_BUDGET).await?;
        let (head, host) = (&exchange.head, &exchange.origin.host);
        let address = head.uri.path_and_query().map_or("", |address| address.as_str());
        let headers: Vec<_> =
            head.headers.iter().map(|(name, value)| [name.as_ref(), value.as_bytes()].concat()).collect();
        let pieces = address.split(['/', '?', '&']).map(str::as_bytes).chain(headers.iter().map(Vec::as_slice));
        let pieces = pieces.chain(exchange.body.head.split_inclusive(|&byte| byte == b'\n'));
        if self.outgoing.take(host, pieces) && exchange.body.complete().is_some() {
            return Ok(());
        }
        let named = host.clone();
        self.ask(move |supervisor| supervisor.read_past_budget(&named)).await?;
        self.outgoing.note(host);
        Ok(())
    }

    pub(crate) fn classifier(&self) -> Classifier<'_> {
        Classifier::new(&Nowhere).with_labels(&self.settings.labels)
    }

    fn serves_models(&self, origin: &Origin) -> bool {
        self.settings.models.iter().any(|model| model.origin == *origin)
    }

    /// Puts the real credentials in, and says whether one of them is a subscription's.
    pub(crate) async fn authorize(&self, exchange: &mut Exchange) -> bool {
        if exchange.is_anonymous {
            return false;
        }
        let used = self.settings.credentials.put_in(&exchange.origin, &mut exchange.head).await;
        used.iter().for_each(|credential| self.supervisor.credential_used(&credential.name));
        !used.is_empty() && used.iter().all(|credential| credential.subscription)
    }

    pub(crate) async fn forward(
        &self,
        exchange: &mut Exchange,
        link: &mut Link,
    ) -> Result<Response<Incoming>, Rejection> {
        self.authorize(exchange).await;
        let mut request = Request::new(exchange.body.take());
        *request.method_mut() = exchange.head.method.clone();
        *request.uri_mut() = exchange.head.uri.clone();
        *request.headers_mut() = exchange.head.headers.clone();
        strip_hop_by_hop(request.headers_mut());
        let mut response = self.send(link, request).await?;
        strip_hop_by_hop(response.headers_mut());
        *response.version_mut() = Version::HTTP_11;
        Ok(response)
    }

    pub(crate) async fn find_way(&self, link: &mut Link) -> Result<(), Rejection> {
        if matches!(link.way, Way::Later) {
            link.way = self.admit(&link.origin).await?;
        }
        Ok(())
    }

    async fn send(&self, link: &mut Link, request: Request<Body>) -> Result<Response<Incoming>, Rejection> {
        self.find_way(link).await?;
        let response = link.send(&self.settings.upstream, request).await;
        response.map_err(|error| Rejection::unreachable(&link.origin.host, &error))
    }

    /// What follows an upgrade cannot be read, so it gets no credential either.
    async fn upgrade(
        self: &Arc<Self>,
        exchange: &mut Exchange,
        link: &mut Link,
        session: &Session,
    ) -> Result<Response<Body>, Rejection> {
        self.connect(&exchange.origin).await?;
        let client = exchange.head.extensions.remove::<hyper::upgrade::OnUpgrade>();
        let mut response = self.send(link, Request::from_parts(exchange.head.clone(), exchange.body.take())).await?;
        if let (StatusCode::SWITCHING_PROTOCOLS, Some(client)) = (response.status(), client) {
            let server = hyper::upgrade::on(&mut response);
            let (proxy, origin, connection_slot) =
                (self.clone(), exchange.origin.clone(), session.connection_slot.clone());
            tokio::spawn(async move {
                if let Ok((client, server)) = tokio::try_join!(client, server) {
                    proxy.splice(TokioIo::new(client), TokioIo::new(server), &origin).await;
                }
                drop(connection_slot);
            });
        }
        Ok(response.map(BodyExt::boxed))
    }
}

fn is_model_address(method: &str, url: &str) -> bool {
    matches!(effects::http::traffic(&effects::Request { method, url, body: None }), Traffic::Model(_))
}

fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let names = [
        "connection",
        "expect",
        "http2-settings",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "upgrade",
    ];
    for name in names {
        headers.remove(name);
    }
    if headers.remove(header::TRANSFER_ENCODING).is_some() {
        headers.remove(header::CONTENT_LENGTH);
    }
}
