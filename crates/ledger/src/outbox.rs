//! What has yet to reach each of the owner's channels, and how each channel is doing.

use consent::Time;
use serde::{Deserialize, Serialize};

use crate::sql::{Row, Value};
use crate::{Book, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChannelState {
    /// Set from the first failure until the next success.
    pub failure: Option<Failure>,
    pub delivered_at: Option<Time>,
    /// Nothing is sent unasked before this.
    pub resting_until: Time,
    /// Another process is sending, or was until it died.
    pub taken_until: Time,
    /// The message that is on its way. Each retry sends the same one, so that a receiver can tell.
    pub batch: Option<Batch>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub since: Time,
    pub attempts: u32,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    pub id: String,
    pub subjects: Vec<String>,
}

impl Book<'_> {
    /// Some of the outbox, in no order.
    pub fn peek_outbox(&self, limit: u64) -> Result<Vec<String>> {
        self.all("SELECT subject FROM outbox WHERE owner = $1 LIMIT $2", &[limit.into()], Row::text)
    }

    /// Takes `subject` out of the outbox, and queues it for each of `channels`.
    pub fn hand_over(&self, subject: &str, channels: &[&str]) -> Result<()> {
        for &channel in channels {
            let sql = "INSERT INTO deliveries (owner, channel, subject, created_at) \
                SELECT owner, $3, subject, created_at FROM outbox WHERE owner = $1 AND subject = $2 ON CONFLICT DO NOTHING";
            self.execute(sql, &[subject.into(), channel.into()])?;
        }
        self.execute("DELETE FROM outbox WHERE owner = $1 AND subject = $2", &[subject.into()]).map(drop)
    }

    /// Takes the notices from before `time` out of the outbox, unless the owner has ever had a channel.
    pub fn forget_backlog(&self, time: Time) -> Result<()> {
        if self.first("SELECT channel FROM channels WHERE owner = $1 LIMIT 1", &[], Row::text)?.is_none() {
            let sql = "DELETE FROM outbox WHERE owner = $1 AND subject LIKE 'n-%' AND created_at < $2";
            self.execute(sql, &[time.into()])?;
        }
        Ok(())
    }

    /// Oldest first.
    pub fn deliveries(&self, channel: &str, limit: u64) -> Result<Vec<String>> {
        let sql = "SELECT subject FROM deliveries WHERE owner = $1 AND channel = $2 ORDER BY created_at LIMIT $3";
        self.all(sql, &[channel.into(), limit.into()], Row::text)
    }

    pub fn count_deliveries(&self, channel: &str) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM deliveries WHERE owner = $1 AND channel = $2";
        Ok(self.first(sql, &[channel.into()], Row::count)?.unwrap_or(0))
    }

    pub fn remove_delivery(&self, channel: &str, subject: &str) -> Result<()> {
        let sql = "DELETE FROM deliveries WHERE owner = $1 AND channel = $2 AND subject = $3";
        self.execute(sql, &[channel.into(), subject.into()]).map(drop)
    }

    pub fn channel(&self, channel: &str) -> Result<ChannelState> {
        let sql = "SELECT body FROM channels WHERE owner = $1 AND channel = $2";
        Ok(self.first(sql, &[channel.into()], Row::json)?.unwrap_or_default())
    }

    pub fn set_channel(&self, channel: &str, state: &ChannelState) -> Result<()> {
        let sql = "INSERT INTO channels (owner, channel, body) VALUES ($1, $2, $3) \
            ON CONFLICT (owner, channel) DO UPDATE SET body = $3";
        self.execute(sql, &[channel.into(), Value::json(state)?]).map(drop)
    }
}
