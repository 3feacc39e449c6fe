//! The checkpoint as it is reached from inside a run, where the ledger is out of reach and the supervisor answers.

use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Checkpoint, Denial, Error, Message, Problem, Report, Request, Result, SentRequest, Ticket};

/// The path of its socket.
#[derive(Clone)]
pub struct Supervisor(pub PathBuf);

impl Supervisor {
    /// One line of JSON goes out, and one value comes back.
    pub fn exchange<T: DeserializeOwned>(&self, message: &impl Serialize) -> Result<T> {
        let exchange = || -> io::Result<Result<T, Problem>> {
            let mut socket = UnixStream::connect(&self.0)?;
            // If it is too long the supervisor hangs up, and still says why.
            let _ = socket.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes());
            Ok(serde::Deserialize::deserialize(&mut serde_json::Deserializer::from_reader(BufReader::new(socket)))?)
        };
        let unreachable = |error| Error::unavailable(format!("the run's supervisor cannot be reached: {error}"));
        exchange().map_err(unreachable)?.map_err(Error::Refused)
    }
}

impl Checkpoint for Supervisor {
    /// The supervisor puts its own caller and policy in place of the request's.
    fn check(&self, request: Request<'_>) -> Result<Ticket, Denial> {
        let sent = request.relayed.clone().map_or_else(|| SentRequest::of(&request), SentRequest::of_relayed);
        let check = Message::Check(request.caller.clone(), Box::new(sent));
        let decided: Result<(), Denial> = (self as &dyn Checkpoint).call(check).map_err(Denial::unavailable)?;
        decided.map(|()| Ticket::free())
    }

    /// A supervisor takes no word from inside on how an action went.
    fn finish(&self, _: Ticket, _: &[Report]) -> Result<()> {
        Ok(())
    }

    fn answer(&self, message: Message) -> Result<Value> {
        self.exchange(&serde_json::json!({ "Checkpoint": message }))
    }
}
