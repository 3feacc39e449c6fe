//! The door on standard input and output.

use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::Value;

use crate::door::Watch;
use crate::link::PATIENCE;
use crate::message::{LIST, MOST_BYTES, Message, too_large};
use crate::session::Session;

use crate::{Door, Server, locked};

struct Relay {
    door: Door,
    /// By the id of the request, as JSON.
    watched: Mutex<HashMap<String, Watch>>,
}

/// Relays until the server ends, and returns its exit status.
pub fn relay(door: Door, server: Server) -> Result<u8> {
    let relay = Arc::new(Relay { door, watched: Mutex::default() });
    let inward = relay.clone();
    let session = Arc::new(Session::open(server, move |bytes| {
        inward.door.observe(bytes, |id| locked(&inward.watched).remove(&id.to_string()));
        write_line(bytes);
    })?);
    session.link.pass_on_termination()?;
    let outward = session.clone();
    std::thread::spawn(move || {
        // Whatever ends the reading, the server must hear of it, or both would wait for ever.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| relay.read_client(&outward)));
        outward.link.close();
    });
    Ok(session.link.wait())
}

impl Relay {
    fn read_client(&self, session: &Session) -> io::Result<()> {
        let mut input = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            if input.by_ref().take(MOST_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            let passed = if line.len() > MOST_BYTES && !line.ends_with(b"\n") {
                input.skip_until(b'\n')?;
                Err(too_large())
            } else if line.trim_ascii().is_empty() {
                Ok(())
            } else {
                self.pass(&line, session)
            };
            if let Err(reply) = passed {
                write_line(reply.to_string().as_bytes());
            }
        }
    }

    fn pass(&self, line: &[u8], session: &Session) -> Result<(), Value> {
        let message = Message::parse(line)?;
        let watch = self.door.admit(&message, |params| session.ask(LIST, params, PATIENCE))?;
        if let (Some(watch), Some(id)) = (watch, message.id()) {
            locked(&self.watched).insert(id.to_string(), watch);
        } else if message.method() == "notifications/cancelled" {
            locked(&self.watched).remove(&message.params()["requestId"].to_string());
        }
        session.link.send(message);
        Ok(())
    }
}

fn write_line(bytes: &[u8]) {
    // A client that has gone is noticed by the end of its input.
    let _ = io::stdout().lock().write_all(&[bytes, b"\n"].concat());
}
