//! A conversation with one server, in which the door can ask questions of its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::bridge::Bridge;
use crate::child::Child;
use crate::link::{Link, REQUEST_TIMEOUT, Sink, initialized, own_request};
use crate::message::{LIST, Reply, VERSION_KEY};
use crate::tools::{pages, result_of};
use crate::{Endpoint, Tool, locked};

/// Some handshake servers never answer `server/discover`.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const STATELESS: &str = "2026-07-28";
const HANDSHAKE: &str = "2025-11-25";

pub enum Server {
    /// `variables` are added to this process's own.
    Command {
        words: Vec<String>,
        variables: Vec<(String, String)>,
    },
    Http(Endpoint),
}

impl Server {
    /// What trust is bound to.
    pub fn identity(&self) -> String {
        match self {
            Self::Command { words, .. } => gate::command_identity(words),
            Self::Http(endpoint) => gate::address_identity(&endpoint.url.to_string()),
        }
    }
}

/// The door's own requests, by id.
type Asked = HashMap<String, mpsc::Sender<Value>>;

pub(crate) struct Session {
    pub(crate) link: Box<dyn Link>,
    /// `None` once the server has gone.
    asked: Arc<Mutex<Option<Asked>>>,
}

impl Session {
    /// `deliver` gets every message but the answers to [`Session::ask`].
    pub(crate) fn open(server: Server, deliver: impl Fn(&[u8]) + Send + Sync + 'static) -> Result<Self> {
        let asked = Arc::new(Mutex::new(Some(Asked::new())));
        let shared = asked.clone();
        let sink: Sink = Arc::new(move |bytes| {
            let Some(bytes) = bytes else { return *locked(&shared) = None };
            let asker = locked(&shared).as_mut().filter(|asked| !asked.is_empty()).and_then(|asked| {
                let reply = Reply::read(bytes).filter(|reply| reply.method.is_none())?;
                asked.remove(reply.id.as_str()?)
            });
            match asker {
                Some(asker) => drop(asker.send(serde_json::from_slice(bytes).unwrap_or_default())),
                None => deliver(bytes),
            }
        });
        let link: Box<dyn Link> = match server {
            Server::Command { words, variables } => Box::new(Child::start(&words, variables, sink)?),
            Server::Http(endpoint) => Box::new(Bridge::start(endpoint, sink)?),
        };
        Ok(Self { link, asked })
    }

    pub(crate) fn ask(&self, method: &str, params: Value, patience: Duration) -> Result<Value> {
        let (request, (asker, answer)) = (own_request(method, params), mpsc::channel());
        let id = request.value["id"].as_str().unwrap_or_default().to_owned();
        locked(&self.asked).as_mut().context("the server has exited")?.insert(id, asker);
        self.link.send(request);
        answer.recv_timeout(patience).ok().with_context(|| format!("the server did not answer `{method}`"))
    }
}

/// Asks a server of either generation what tools it has.
pub fn list_tools(server: Server) -> Result<Vec<Tool>> {
    let session = Session::open(server, |_| {})?;
    let client = json!({ "name": "sayso", "version": env!("CARGO_PKG_VERSION") });
    let meta = json!({
        VERSION_KEY: STATELESS,
        "io.modelcontextprotocol/clientInfo": client,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let discovered = session.ask("server/discover", json!({ "_meta": meta }), PROBE_TIMEOUT).unwrap_or_default();
    let is_stateless =
        discovered["result"]["supportedVersions"].as_array().is_some_and(|all| all.contains(&json!(STATELESS)));
    if !is_stateless {
        let params = json!({ "protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": client });
        result_of(session.ask("initialize", params, REQUEST_TIMEOUT)?).context("the server did not start")?;
        session.link.send(initialized());
    }
    let pages = pages(is_stateless.then_some(meta), |params| session.ask(LIST, params, REQUEST_TIMEOUT))?;
    Ok(pages.iter().flat_map(Tool::listed).collect())
}
