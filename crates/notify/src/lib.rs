//! Delivery of the outbox to the owner's channels. Never knows which door raised a question, and decides nothing.
//!
//! ```text
//! commit → wake → courier (a process of its own) → outbox → one queue for each channel → message → channel
//! ```
//!
//! A subject leaves a channel's queue only once that channel has taken it, so nothing is lost with the courier.

mod channels;
mod config;
mod courier;
mod delivery;
mod message;

use std::path::PathBuf;

use gate::Home;

pub use channels::{Webhook, checked_address};
pub use config::Channel;
pub use courier::{catch_up, courier, wake};
pub use delivery::{Health, flush, health, test, troubles};
pub use message::{ending, job_summary};

fn address_file(home: &Home) -> PathBuf {
    home.config.join("inbox-address")
}

/// Where the owner last said that they open the web inbox. Messages link there.
pub fn inbox_address(home: &Home) -> Option<String> {
    std::fs::read_to_string(address_file(home)).ok().map(|address| address.trim().to_owned())
}

pub fn set_inbox_address(home: &Home, address: &str) -> gate::Result<()> {
    gate::write_atomically(&address_file(home), address.as_bytes())
}
