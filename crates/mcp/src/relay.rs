//! The door on standard input and output.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::Scope;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::door::Watch;
use crate::link::REQUEST_TIMEOUT;
use crate::message::{LIST, MOST_BYTES, Message, too_large};
use crate::session::Session;

use crate::{Door, Server, locked};

const MOST_ASIDE: usize = 64;
const ORDERLY_WAIT: Duration = Duration::from_millis(500);

struct Relay {
    door: Door,
    /// By the id of the request, as JSON.
    watched: Mutex<HashMap<String, Watch>>,
    /// The calls that stand aside, and have not been cancelled.
    aside: Mutex<HashSet<String>>,
}

/// Relays until the server ends, and returns its exit status.
pub fn relay(door: Door, server: Server) -> Result<u8> {
    let relay = Arc::new(Relay { door, watched: Mutex::default(), aside: Mutex::default() });
    let inward = relay.clone();
    let session = Arc::new(Session::open(server, move |bytes| {
        inward.door.observe(bytes, |id| locked(&inward.watched).remove(&id.to_string()));
        write_line(bytes);
    })?);
    session.link.pass_on_termination()?;
    let outward = session.clone();
    std::thread::spawn(move || {
        // Whatever ends the reading, the server must hear of it, or both would wait for ever.
        let read = || std::thread::scope(|threads| relay.read_client(&outward, threads));
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(read));
        outward.link.close();
    });
    Ok(session.link.wait())
}

impl Relay {
    fn read_client<'a>(&'a self, session: &'a Session, threads: &'a Scope<'a, '_>) -> io::Result<()> {
        let mut input = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            if input.by_ref().take(MOST_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            if line.len() > MOST_BYTES && !line.ends_with(b"\n") {
                input.skip_until(b'\n')?;
                write_reply(&too_large());
            } else if !line.trim_ascii().is_empty() {
                let parsed = Message::parse(&line);
                drop(line);
                match parsed {
                    Ok(message) => self.route(message, session, threads),
                    Err(reply) => write_reply(&reply),
                }
            }
        }
    }

    /// A call that waits for the server's list of tools stands aside, so that the messages behind it go on.
    fn route<'a>(&'a self, message: Message, session: &'a Session, threads: &'a Scope<'a, '_>) {
        let has_room = locked(&self.aside).len() < MOST_ASIDE;
        let Some(id) = message.id().filter(|_| has_room && self.door.must_list(&message)).map(Value::to_string) else {
            return self.pass(message, session, || true);
        };
        let (passing, passed) = mpsc::channel::<()>();
        locked(&self.aside).insert(id.clone());
        threads.spawn(move || {
            self.pass(message, session, || locked(&self.aside).remove(&id));
            drop(passing);
        });
        // With a server that answers, messages keep their order.
        let _ = passed.recv_timeout(ORDERLY_WAIT);
    }

    fn pass(&self, message: Message, session: &Session, is_still_wanted: impl FnOnce() -> bool) {
        let admitted = self.door.admit(&message, |params| session.ask(LIST, params, REQUEST_TIMEOUT));
        match (is_still_wanted(), admitted, message.id()) {
            (false, ..) => return,
            (_, Err(reply), _) => return write_reply(&reply),
            (_, Ok(Some(watch)), Some(id)) => drop(locked(&self.watched).insert(id.to_string(), watch)),
            _ if message.method() == "notifications/cancelled" => {
                let id = message.params()["requestId"].to_string();
                locked(&self.watched).remove(&id);
                locked(&self.aside).remove(&id);
            }
            _ => {}
        }
        session.link.send(message);
    }
}

fn write_reply(reply: &Value) {
    write_line(reply.to_string().as_bytes());
}

fn write_line(bytes: &[u8]) {
    let mut output = io::stdout().lock();
    // A client that has gone is noticed by the end of its input.
    let _ = output.write_all(bytes).and_then(|()| output.write_all(b"\n"));
}
