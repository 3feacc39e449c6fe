//! The way to one server, whether that is a process or an address.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::message::Message;

pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) trait Link: Send + Sync {
    fn send(&self, message: Message);
    /// From now on, a request to end this process goes to the server, if that is a process too.
    fn pass_on_termination(&self) -> std::io::Result<()> {
        Ok(())
    }
    /// Says that nothing more will be sent.
    fn close(&self);
    /// Waits for the server's last message, and returns its exit status.
    fn wait(&self) -> u8;
}

/// Gets each message of the server's, and then `None`.
pub(crate) type Sink = Arc<dyn Fn(Option<&[u8]>) + Send + Sync>;

pub(crate) fn own_request(method: &str, params: Value) -> Message {
    let id = format!("sayso-{}", gate::unique_id());
    Message::own(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
}

pub(crate) fn initialized() -> Message {
    Message::own(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))
}
