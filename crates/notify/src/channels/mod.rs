//! Handing one message to one channel. Addresses can be secrets, so no error repeats more of one than its host.

mod http;
mod mail;
mod programs;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};

pub use self::http::{Webhook, checked_address};
pub(crate) use self::mail::Mail;
use crate::message::Notification;

pub(crate) const SECONDS_TO_SEND: u64 = 20;

/// The channel answered, and may object only to the message's size or to something in it.
#[derive(Debug)]
pub(crate) struct TurnedDown(String);

impl std::fmt::Display for TurnedDown {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

impl std::error::Error for TurnedDown {}

pub(crate) enum Transport {
    Desktop,
    Ntfy { url: String, token: Option<String> },
    Slack { url: String },
    Mail(Mail),
    Webhook(Webhook),
    Command { program: String, arguments: Vec<String> },
}

impl Transport {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Desktop => "desktop",
            Self::Ntfy { .. } => "ntfy",
            Self::Slack { .. } => "slack",
            Self::Mail(_) => "mail",
            Self::Webhook(_) => "webhook",
            Self::Command { .. } => "command",
        }
    }

    /// A program starts in `folder`, so that a relative path never names a file of an agent's.
    pub(crate) fn send(&self, message: &Notification, folder: &Path) -> Result<()> {
        let send = async {
            match self {
                Self::Desktop => programs::desktop(message, folder).await,
                Self::Ntfy { url, token } => http::ntfy(url, token.as_deref(), message).await,
                Self::Slack { url } => http::slack(url, message).await,
                Self::Mail(mail) => mail.send(message).await,
                Self::Webhook(webhook) => webhook.send(message).await,
                Self::Command { program, arguments } => {
                    programs::run(program, arguments, folder, message.json() + "\n").await
                }
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let sent = runtime.block_on(async { tokio::time::timeout(Duration::from_secs(SECONDS_TO_SEND), send).await });
        // A look-up of a name cannot be interrupted.
        runtime.shutdown_background();
        sent.ok().with_context(|| format!("no answer within {SECONDS_TO_SEND} seconds"))?
    }
}

/// Text for a header, as RFC 2047 has it. Text that only looks encoded is encoded too.
fn header_words(text: &str) -> Vec<String> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && !text.contains("=?") {
        return vec![text.to_owned()];
    }
    let (mut words, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.floor_char_boundary(39));
        words.push(format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode(word)));
        rest = after;
    }
    words
}
