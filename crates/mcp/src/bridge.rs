//! Speaking streamable HTTP on behalf of a client that speaks lines.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::header::{ACCEPT, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::endpoint::read_until;
use crate::link::{Link, REQUEST_TIMEOUT, Sink, initialized, own_request};
use crate::message::{CALL, INTERNAL_ERROR, LIST, Message, Reply, error};
use crate::tools::{MOST_PAGES, result_of};
use crate::{Endpoint, headers, locked};

const REOPEN_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Bridge {
    outgoing: Mutex<Option<UnboundedSender<Message>>>,
    ended: Arc<OnceLock<()>>,
}

struct Client {
    endpoint: Endpoint,
    sink: Sink,
    /// The session and version that a handshake settled on.
    agreed: Mutex<HeaderMap>,
    /// The parameters of the client's `initialize`. It is held while a session is started again.
    greeting: tokio::sync::Mutex<Value>,
    /// By tool. They say which arguments are mirrored in headers.
    schemas: Mutex<HashMap<String, Value>>,
}

/// A request whose response has not ended.
struct Open {
    task: JoinHandle<()>,
    is_stateless: bool,
    is_subscription: bool,
}

impl Bridge {
    pub(crate) fn start(endpoint: Endpoint, sink: Sink) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (agreed, greeting, schemas) = Default::default();
        let client = Arc::new(Client { endpoint, sink, agreed, greeting, schemas });
        let ((outgoing, messages), ended) = (unbounded_channel(), Arc::new(OnceLock::new()));
        let shared = ended.clone();
        std::thread::spawn(move || {
            runtime.block_on(client.run(messages));
            shared.set(())
        });
        Ok(Self { outgoing: Mutex::new(Some(outgoing)), ended })
    }
}

impl Link for Bridge {
    fn send(&self, message: Message) {
        let _ = locked(&self.outgoing).as_ref().map(|outgoing| outgoing.send(message).is_ok());
    }

    fn close(&self) {
        *locked(&self.outgoing) = None;
    }

    fn wait(&self) -> u8 {
        self.ended.wait();
        0
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        self.close();
        self.wait();
    }
}

impl Client {
    async fn run(self: Arc<Self>, mut messages: UnboundedReceiver<Message>) {
        let mut open = HashMap::<String, Open>::new();
        while let Some(message) = messages.recv().await {
            open.retain(|_, request| !request.task.is_finished());
            let method = message.method().to_owned();
            let cancelled = open.get(&message.params()["requestId"].to_string());
            match (message.id().map(Value::to_string), cancelled) {
                // Without a session, closing the response is how a request is cancelled.
                (None, Some(request)) if method == "notifications/cancelled" && request.is_stateless => {
                    request.task.abort();
                }
                (Some(id), _) if method != "initialize" => {
                    let (is_stateless, is_subscription) =
                        (message.version().is_some(), method == "subscriptions/listen");
                    open.insert(
                        id,
                        Open { task: tokio::spawn(self.clone().post(message)), is_stateless, is_subscription },
                    );
                }
                // What follows these depends on their having arrived.
                _ => drop(timeout(REQUEST_TIMEOUT, tokio::spawn(self.clone().post(message))).await),
            }
            if method == "notifications/initialized" {
                tokio::spawn(self.clone().hear_unprompted());
            }
        }
        let finish = async {
            for request in open.into_values().filter(|request| !request.is_subscription) {
                let _ = request.task.await;
            }
            let agreed = locked(&self.agreed).clone();
            if agreed.contains_key(headers::SESSION) {
                let _ = self.endpoint.send(Method::DELETE, agreed, Vec::new()).await;
            }
        };
        let _ = timeout(REQUEST_TIMEOUT, finish).await;
    }

    /// Every request gets a response. None that the server may have acted on is sent twice.
    async fn post(self: Arc<Self>, message: Message) {
        if let (Err(cause), Some(id)) = (self.exchange(&message).await, message.id()) {
            (self.sink)(Some(error(id, INTERNAL_ERROR, &format!("{cause:#}")).to_string().as_bytes()));
        }
    }

    async fn exchange(self: &Arc<Self>, message: &Message) -> Result<()> {
        let is_greeting = message.method() == "initialize";
        if is_greeting {
            locked(&self.agreed).clear();
            *self.greeting.lock().await = message.params().clone();
        }
        // Without the schema the server says what is missing, so a failure here needs no word of its own.
        let _ = timeout(REQUEST_TIMEOUT, self.find_schema(message)).await;
        let send = async |sent| {
            self.endpoint.send(Method::POST, sent, message.bytes.clone()).await.context("the server cannot be reached")
        };
        let sent = self.headers_for(message);
        let session = sent.get(headers::SESSION).cloned();
        let mut response = send(sent).await?;
        if let Some(ended) = session.filter(|_| response.status() == StatusCode::NOT_FOUND && message.id().is_some()) {
            self.greet_again(&ended).await.context("the server ended the session, and starts no other")?;
            response = send(self.headers_for(message)).await?;
        }
        if let Some(session) = response.headers().get(headers::SESSION).filter(|_| is_greeting) {
            locked(&self.agreed).insert(headers::SESSION, session.clone());
        }
        let status = response.status();
        let remedy = if status == StatusCode::UNAUTHORIZED { "; give its token with --header" } else { "" };
        let answered = read_until(response, |bytes| self.deliver(message, bytes)).await?;
        answered.then_some(()).with_context(|| format!("the server gave no answer (HTTP {status}){remedy}"))
    }

    fn headers_for(&self, message: &Message) -> HeaderMap {
        let schemas = locked(&self.schemas);
        let schema = message.params()["name"].as_str().and_then(|tool| schemas.get(tool));
        let mut sent = headers::for_message(message, schema.unwrap_or(&Value::Null));
        if message.version().is_none() && message.method() != "initialize" {
            sent.extend(locked(&self.agreed).clone());
        }
        sent
    }

    /// A stateless client may call a tool from a list that it kept, and that never passed this way.
    async fn find_schema(&self, call: &Message) -> Result<()> {
        let Some(meta) = call.protocol_meta().filter(|_| call.method() == CALL) else { return Ok(()) };
        let (tool, mut params) = (call.params()["name"].as_str().unwrap_or_default(), json!({ "_meta": meta }));
        for _ in 0..MOST_PAGES {
            if locked(&self.schemas).contains_key(tool) || params.get("cursor") == Some(&Value::Null) {
                break;
            }
            let request = own_request(LIST, params.clone());
            let page = result_of(self.endpoint.ask(self.headers_for(&request), &request).await?.1)?;
            self.learn(&page);
            params["cursor"] = page["nextCursor"].clone();
        }
        Ok(())
    }

    /// A server may forget a session at any time, and a client on stdio has no way to hear of that.
    async fn greet_again(self: &Arc<Self>, ended: &HeaderValue) -> Result<()> {
        let greeting = self.greeting.lock().await;
        if locked(&self.agreed).get(headers::SESSION) != Some(ended) {
            return Ok(());
        }
        let request = own_request("initialize", greeting.clone());
        let (given, answer) =
            timeout(REQUEST_TIMEOUT, self.endpoint.ask(self.headers_for(&request), &request)).await??;
        self.learn(&result_of(answer)?);
        match given.get(headers::SESSION) {
            Some(session) => locked(&self.agreed).insert(headers::SESSION, session.clone()),
            None => locked(&self.agreed).remove(headers::SESSION),
        };
        let ready = initialized();
        self.endpoint.send(Method::POST, self.headers_for(&ready), ready.bytes).await?;
        tokio::spawn(self.clone().hear_unprompted());
        Ok(())
    }

    /// True for the response to `request`.
    fn deliver(&self, request: &Message, bytes: &[u8]) -> bool {
        let Some(reply) = Reply::read(bytes) else { return false };
        let Some(id) = request.id().filter(|_| reply.method.is_none()) else {
            reply.method.inspect(|_| (self.sink)(Some(bytes)));
            return false;
        };
        let whole = || serde_json::from_slice::<Value>(bytes).unwrap_or_default();
        if !reply.answers(id) {
            // A request that was turned away unread is answered without its id.
            let mut refusal = whole();
            let is_refusal = refusal["error"]["code"].is_number();
            if is_refusal {
                refusal["id"] = id.clone();
                (self.sink)(Some(refusal.to_string().as_bytes()));
            }
            return is_refusal;
        }
        if matches!(request.method(), "initialize" | LIST) {
            self.learn(&whole()["result"]);
        }
        (self.sink)(Some(bytes));
        true
    }

    fn learn(&self, result: &Value) {
        if let Some(version) = result["protocolVersion"].as_str() {
            headers::set(&mut locked(&self.agreed), headers::VERSION, version);
        }
        let tools = result["tools"].as_array().into_iter().flatten();
        let schemas = tools.filter_map(|tool| Some((tool["name"].as_str()?.to_owned(), tool["inputSchema"].clone())));
        locked(&self.schemas).extend(schemas);
    }

    /// The stream on which a handshake server sends what answers no request.
    async fn hear_unprompted(self: Arc<Self>) {
        let mut sent = locked(&self.agreed).clone();
        headers::set(&mut sent, ACCEPT.as_str(), "text/event-stream");
        let pass_on = |bytes: &[u8]| {
            Reply::read(bytes).inspect(|_| (self.sink)(Some(bytes)));
            false
        };
        while let Ok(response) = self.endpoint.send(Method::GET, sent.clone(), Vec::new()).await
            && response.status().is_success()
            && crate::events::Messages::of(response.headers()).is_stream
        {
            let _ = read_until(response, pass_on).await;
            sleep(REOPEN_AFTER).await;
        }
    }
}
