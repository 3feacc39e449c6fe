//! ntfy, Slack and Standard Webhooks: one POST each.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use proxy::{Origin, Upstream};
use ring::hmac;
use serde_json::json;

use super::{TurnedDown, header_words};
use crate::message::Notification;

/// ntfy turns a body of over 4,096 bytes into an attachment.
const NTFY_BYTES: usize = 3800;
const SLACK_BYTES: usize = 8000;
const SLACK_BLOCK_BYTES: usize = 3000;

pub fn checked_address(url: String) -> Result<String> {
    ensure!(Origin::parse(&url).is_some(), "the address must be like https://example.com/path");
    ensure!(!url.split('/').nth(2).is_some_and(|host| host.contains('@')), "the address cannot hold a password");
    Ok(url)
}

async fn post(url: &str, headers: &[(&str, String)], body: String) -> Result<()> {
    let host = Origin::parse(url).map(|(origin, _)| origin.authority()).unwrap_or_default();
    let upstream = Upstream::from_environment()?;
    let status = upstream.post(url, headers, body).await.with_context(|| format!("cannot reach {host}"))?;
    if matches!(status.as_u16(), 400 | 403 | 413 | 422) {
        return Err(TurnedDown(format!("{host} answered {status}")).into());
    }
    ensure!(status.is_success(), "{host} answered {status}");
    Ok(())
}

pub(super) async fn ntfy(url: &str, token: Option<&str>, message: &Notification) -> Result<()> {
    let mut headers = vec![
        ("content-type", "text/plain; charset=utf-8".to_owned()),
        ("title", header_words(&message.title).join(" ")),
        ("priority", if message.asks() { "high" } else { "default" }.to_owned()),
    ];
    headers.extend(message.link.clone().map(|link| ("click", link)));
    headers.extend(token.map(|token| ("authorization", format!("Bearer {token}"))));
    post(url, &headers, message.text(NTFY_BYTES)).await
}

pub(super) async fn slack(url: &str, message: &Notification) -> Result<()> {
    // The joiner is for servers that copy Slack's format but find a mention in any text.
    let inert =
        |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('@', "@\u{2060}");
    let mut texts = vec![inert(&message.title) + "\n\n"];
    for line in inert(&message.text(SLACK_BYTES)).split_inclusive('\n') {
        match texts.last_mut().filter(|text| text.len() + line.len() <= SLACK_BLOCK_BYTES) {
            Some(text) => *text += line,
            None => texts.push(line.to_owned()),
        }
    }
    let block = |text| json!({ "type": "section", "text": { "type": "plain_text", "text": text, "emoji": false } });
    let body = json!({
        "text": inert(&message.title), "blocks": texts.iter().map(block).collect::<Vec<_>>(),
        "mrkdwn": false, "link_names": false, "unfurl_links": false, "unfurl_media": false,
    });
    post(url, &[("content-type", "application/json".into())], body.to_string()).await
}

/// A receiver of Standard Webhooks.
pub struct Webhook {
    url: String,
    secret: Vec<u8>,
}

impl Webhook {
    pub fn new(url: String, secret: &str) -> Result<Self> {
        let secret = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok();
        let secret = secret.filter(|secret| !secret.is_empty());
        Ok(Self { url, secret: secret.context("`secret` must be whsec_ and then base64 (`openssl rand -base64 32`)")? })
    }

    fn signature(&self, id: &str, time: i64, body: &str) -> String {
        let tag =
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.secret), format!("{id}.{time}.{body}").as_bytes());
        format!("v1,{}", BASE64_STANDARD.encode(tag))
    }

    pub(super) async fn send(&self, message: &Notification) -> Result<()> {
        self.post(&message.id, message.json()).await
    }

    /// Each retry must have the same `id`.
    pub async fn post(&self, id: &str, body: String) -> Result<()> {
        let now = gate::time::now();
        let headers = [
            ("content-type", "application/json".into()),
            ("webhook-id", id.into()),
            ("webhook-timestamp", now.to_string()),
            ("webhook-signature", self.signature(id, now, &body)),
        ];
        post(&self.url, &headers, body).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_the_standard_webhooks_vector() {
        let webhook = Webhook::new(String::new(), "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        let signature = webhook.signature("msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, r#"{"test": 2432232314}"#);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
