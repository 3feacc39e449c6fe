//! Sends each event to the application, in order and at least once. Of several servers, one sends at a time.

use std::sync::Arc;
use std::time::Duration;

use consent::Time;
use gate::Gate;
use ledger::FEED;
use notify::Webhook;
use serde_json::json;

use crate::api::{Api, events};
use crate::fault::Fault;
use crate::observe::log;

const EVERY: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(16);
const TIME_TO_SEND: Duration = Duration::from_secs(10);
/// If a server dies, another takes over after this long.
const HOLD: Time = 20;

struct Sender {
    api: Arc<Api>,
    webhook: Webhook,
    name: String,
    reached: i64,
}

/// Returns once the webhook has its place in the events, so that none from then on is missed.
pub(crate) async fn start(api: Arc<Api>, webhook: Webhook) -> Result<(), Fault> {
    let mut sender = Sender { api, webhook, name: gate::unique_id(), reached: 0 };
    sender.hold().await?;
    tokio::spawn(async move {
        let mut rest = EVERY;
        loop {
            rest = match sender.send_what_is_new().await {
                Ok(()) => EVERY,
                Err(cause) => {
                    log("error", "the webhook will be tried again", json!({ "cause": cause.to_string() }));
                    LONGEST_REST.min(rest * 2)
                }
            };
            tokio::time::sleep(rest).await;
        }
    });
    Ok(())
}

impl Sender {
    /// Notes how far it has come. False while another server sends.
    async fn hold(&mut self) -> Result<bool, Fault> {
        let (name, reached) = (self.name.clone(), self.reached);
        let hold = move |gate: &Gate| Ok(owner::customers::hold_webhook(gate, &name, HOLD, reached)?);
        let position = self.api.queue.write(FEED.into(), hold).await?;
        self.reached = position.unwrap_or(reached);
        Ok(position.is_some())
    }

    async fn send_what_is_new(&mut self) -> Result<(), Fault> {
        while self.hold().await? {
            let (page, begun) = (events::page(&self.api, self.reached, 100, |_| true).await?, gate::time::now());
            if page.events.is_empty() {
                break;
            }
            for (position, event) in page.events {
                let id = format!("evt_{position}");
                let sent = tokio::time::timeout(TIME_TO_SEND, self.webhook.post(&id, event.to_string())).await;
                sent.map_err(|_| Fault::unavailable("it did not answer within 10 seconds"))?
                    .map_err(|cause| Fault::unavailable(format!("{cause:#}")))?;
                self.reached = position;
                if gate::time::now() - begun > HOLD / 4 {
                    break;
                }
            }
        }
        Ok(())
    }
}
