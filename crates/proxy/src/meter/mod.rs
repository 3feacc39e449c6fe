//! A model call: allowed while there is money, and charged by what its reply says.

mod tally;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use http_body_util::BodyExt;
use hyper::Response;
use hyper::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue, USER_AGENT};
use serde::Deserialize;

use crate::body::Body;
use crate::exchange::Exchange;
use crate::price::{self, Guess, Tariff};
use crate::refusal::{Form, Rejection};
use crate::upstream::Link;
use crate::write::outcome_of;
use crate::{Action, Proxy, Spend, address, credentials, locked, outgoing};

/// What is remembered from one call to the next.
#[derive(Default)]
pub(crate) struct Meter {
    guesses: Mutex<Guesses>,
    /// Responses that go on in the background, by id.
    background: Mutex<HashMap<String, Call>>,
    /// A subscription's last call was paid for as extra usage.
    is_past_allowance: AtomicBool,
}

/// Where the money that was counted is not certain.
#[derive(Clone, Debug, Default)]
pub struct Guesses {
    /// The models that have no known price.
    pub models: BTreeMap<String, Guess>,
    /// Replies that stated no usage.
    pub estimated: usize,
    /// Background responses whose end was never seen.
    pub unfinished: usize,
}

#[derive(Clone)]
struct Call {
    tariff: Tariff,
    /// As the request names it.
    model: String,
    request_bytes: usize,
    /// In dollars, if a gateway says what it charged.
    stated: Option<f64>,
    /// What has been charged so far.
    reported: u64,
    report: Arc<dyn Fn(u64) + Send + Sync>,
}

impl Meter {
    pub(crate) fn guesses(&self) -> Guesses {
        let unfinished = locked(&self.background).len();
        Guesses { unfinished, ..locked(&self.guesses).clone() }
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

impl Proxy {
    pub(crate) async fn call_model(
        &self,
        exchange: &mut Exchange,
        link: &mut Link,
        provider: &'static str,
        body: &[u8],
    ) -> Result<Response<Body>, Rejection> {
        exchange.form = Form::Model;
        self.supervisor.model_called_by(text(&exchange.head.headers, USER_AGENT.as_str()));
        let has_subscription = self.authorize(exchange).await;
        let is_covered = has_subscription && !self.meter.is_past_allowance.load(Ordering::SeqCst);
        self.ask(move |supervisor| {
            price::load();
            if is_covered { Ok(()) } else { supervisor.may_spend() }
        })
        .await?;
        let effects = effects::http::hosted_tools(body);
        // A provider shows each account its own calls, so one in a stranger's name is a read that they can see.
        let is_strangers = !self.settings.has_real_credentials && !credentials::is_owners(&exchange.head);
        if is_strangers && effects.is_empty() && outgoing::is_catalogued(&exchange.origin.host) {
            self.take_from_budget(exchange).await?;
        }
        let permit = match effects.iter().map(|effect| effect.text.as_str()).collect::<Vec<_>>().join(", and ") {
            text if text.is_empty() => None,
            text => Some(self.permit(Action { text, effects, ..Default::default() }).await?),
        };
        let headers = &exchange.head.headers;
        let named = ["ai-language-model-id", "ai-model-id"].map(|name| text(headers, name)).concat();
        let model = Some(named).filter(|named| !named.is_empty()).or_else(|| requested_model(&exchange.url, body));

        if let Some(clean) = self.settings.credentials.copies.replace_in(body) {
            exchange.replace_body(clean);
        }
        exchange.ask_for_readable_reply();
        let response = self.forward(exchange, link).await?;
        if let Some(permit) = permit {
            self.finish(permit, outcome_of(response.status())).await;
        }
        if !response.status().is_success() {
            return Ok(response.map(BodyExt::boxed));
        }
        let subscription = has_subscription && !is_extra_usage(response.headers());
        if has_subscription {
            self.meter.is_past_allowance.store(!subscription, Ordering::SeqCst);
        }
        let supervisor = self.supervisor.clone();
        let call = Call {
            tariff: Tariff {
                provider: price::provider_at(&format!("{}{}", exchange.origin, exchange.head.uri.path()))
                    .unwrap_or(provider)
                    .into(),
                is_private: address::looks_private(&exchange.origin.host),
                owners: self.settings.prices.clone(),
            },
            model: model.unwrap_or_default(),
            request_bytes: body.len(),
            stated: text(response.headers(), "x-litellm-response-cost").parse().ok(),
            reported: 0,
            report: Arc::new(move |micros| supervisor.spent(Spend { micros, subscription })),
        };
        Ok(tally::metered(response, call, self.meter.clone()))
    }

    /// Passes a read on. One that fetches a background response pays what that still owes.
    pub(crate) async fn read(&self, exchange: &mut Exchange, link: &mut Link) -> Result<Response<Body>, Rejection> {
        let id = exchange
            .head
            .uri
            .path()
            .rsplit_once("/responses/")
            .map(|(_, id)| id.trim_end_matches("/cancel").to_owned());
        if id.is_some() {
            exchange.ask_for_readable_reply();
        }
        let response = self.forward(exchange, link).await?;
        let call =
            id.filter(|_| response.status().is_success()).and_then(|id| locked(&self.meter.background).remove(&id));
        Ok(match call {
            Some(call) => tally::metered(response, call, self.meter.clone()),
            None => response.map(BodyExt::boxed),
        })
    }
}

impl Exchange {
    fn ask_for_readable_reply(&mut self) {
        let takes_gzip = text(&self.head.headers, ACCEPT_ENCODING.as_str()).contains("gzip");
        self.head
            .headers
            .insert(ACCEPT_ENCODING, HeaderValue::from_static(if takes_gzip { "gzip" } else { "identity" }));
    }
}

/// Whether a subscription's allowance is used up, and the call is paid for from credits.
fn is_extra_usage(headers: &HeaderMap) -> bool {
    let claude = |name: &str| text(headers, &format!("anthropic-ratelimit-unified-{name}"));
    let codex = |name: &str| text(headers, &format!("x-codex-{name}"));
    let is_used_up =
        |window: &&str| codex(&format!("{window}-used-percent")).parse().is_ok_and(|used: f64| used >= 100.0);
    claude("overage-in-use") == "true"
        || (claude("status") == "rejected" && claude("overage-status").starts_with("allowed"))
        || (codex("credits-has-credits").eq_ignore_ascii_case("true")
            && ["primary", "secondary"].iter().any(is_used_up))
}

/// For replies that do not name their model.
fn requested_model(url: &str, body: &[u8]) -> Option<String> {
    if let Some((_, rest)) = url.split_once("/models/") {
        return Some(rest.split(':').next()?.to_owned());
    }
    if let Some((bedrock, _)) = url.split_once("/model/").and_then(|(_, rest)| rest.rsplit_once('/')) {
        let name = percent_encoding::percent_decode_str(bedrock).decode_utf8_lossy();
        return name.rsplit('/').next().map(str::to_owned);
    }
    #[derive(Deserialize)]
    struct Named {
        model: String,
    }
    let deployment = || Some(url.split_once("/deployments/")?.1.split('/').next()?.to_owned());
    serde_json::from_slice(body).ok().map(|named: Named| named.model).or_else(deployment)
}
