//! The checkpoint of the server in `SAYSO_SERVER`. Grants, counts and questions are a server's. Stops, `never` rules and snapshots here still apply.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use plumbing::tls;
use serde_json::Value;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::decision::ensure_not_forbidden;
use crate::home::variable;
use crate::{
    Checkpoint, Denial, Error, Gate, LOCAL_OWNER, Message, Report, Request, Result, SentRequest, Ticket, record,
};

/// Well inside the time that agent hosts give a hook.
const TIME_LIMIT: Duration = Duration::from_secs(8);

pub(crate) struct Http {
    /// What the server lets through is recorded here too, with its way back.
    pub(crate) gate: Gate,
    pub(crate) server: String,
}

/// Whether the server is this machine, or on a network said to be private. The token goes nowhere else without TLS.
fn is_near(server: &str) -> Result<bool, String> {
    let uri = server.parse::<Uri>().unwrap_or_default();
    let near = tls::is_loopback(uri.host().unwrap_or_default());
    match uri.scheme_str() {
        Some("https") => Ok(near),
        // No proxy may see the token either.
        Some("http") if near || variable("SAYSO_PRIVATE_NETWORK").as_deref() == Some("1") => Ok(true),
        _ => Err("SAYSO_SERVER must start with https://, or with http:// for this machine alone, unless \
                  SAYSO_PRIVATE_NETWORK=1"
            .into()),
    }
}

fn agent(server: &str) -> Result<ureq::Agent, String> {
    let proxy = if is_near(server)? { None } else { ureq::Proxy::try_from_env() };
    let roots = if server.starts_with("http:") { Vec::new() } else { tls::system_roots() };
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::Specific(Arc::new(roots)))
        .unversioned_rustls_crypto_provider(tls::cryptography());
    let config = ureq::Agent::config_builder().timeout_global(Some(TIME_LIMIT)).proxy(proxy).max_redirects(0);
    Ok(config.http_status_as_error(false).tls_config(tls.build()).build().into())
}

impl Http {
    fn post(&self, message: &Message) -> Result<Value, Box<dyn std::error::Error>> {
        static AGENT: OnceLock<Result<ureq::Agent, String>> = OnceLock::new();
        let agent = AGENT.get_or_init(|| agent(&self.server)).clone()?;
        let token = variable("SAYSO_TOKEN").ok_or("SAYSO_TOKEN is not set; `sayso token worker NAME` makes one")?;
        let owner = variable("SAYSO_OWNER").unwrap_or(LOCAL_OWNER.into());
        let (server, owner) = (self.server.trim_end_matches('/'), utf8_percent_encode(&owner, NON_ALPHANUMERIC));
        let request = agent.post(format!("{server}/v1/owners/{owner}/relay")).content_type("application/json");
        let body = serde_json::json!({ "call": message }).to_string();
        let mut reply = request.header("authorization", format!("Bearer {token}")).send(body)?;
        let body = reply.body_mut().read_to_vec()?;
        if reply.status() != 200 {
            let fault = serde_json::from_slice::<Value>(&body).unwrap_or_default();
            let message = fault["error"]["message"].as_str().unwrap_or("it gave no reason");
            let remedy = if reply.status() == 403 { "; SAYSO_OWNER and SAYSO_JOB say whom a call is for" } else { "" };
            return Err(format!("{message} ({}){remedy}", reply.status()).into());
        }
        Ok(serde_json::from_slice(&body)?)
    }

    fn decide(&self, mut request: Request<'_>) -> Result<Result<Ticket, Denial>> {
        let decided = match ensure_not_forbidden(&request, Vec::new()) {
            Ok(()) => {
                request.save();
                let check = Message::Check(request.caller.clone(), Box::new(SentRequest::of(&request)));
                serde_json::from_value(self.answer(check)?)?
            }
            Err(denial) => Err(denial),
        };
        match decided {
            Ok(authority) => self.gate.write(|book| record::allowed(book, &request, authority, Vec::new())).map(Ok),
            Err(denial) => {
                denial.question.inspect(|_| self.gate.signal_news());
                Ok(Err(self.gate.refuse(&request, denial)))
            }
        }
    }
}

impl Checkpoint for Http {
    fn check(&self, request: Request<'_>) -> Result<Ticket, Denial> {
        self.gate.admit(self, request, |request| self.decide(request))
    }

    /// The server is not told, since an agent on a runner can reach the token.
    fn finish(&self, ticket: Ticket, reports: &[Report]) -> Result<()> {
        ticket.finish(&self.gate, reports)
    }

    fn answer(&self, message: Message) -> Result<Value> {
        match message {
            Message::Trusted(..) => return Ok(Value::Null),
            Message::Ask(..) => self.gate.signal_news(),
            _ => {}
        }
        self.post(&message)
            .map_err(|cause| Error::unavailable(format!("the server in SAYSO_SERVER cannot be used: {cause}")))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_token_leaves_this_machine_only_over_tls() {
        for near in ["http://127.0.0.1:7296", "http://localhost/", "http://[::1]:1", "https://localhost"] {
            assert_eq!(super::is_near(near), Ok(true), "{near}");
        }
        assert_eq!(super::is_near("https://gate.example.com"), Ok(false));
        for wrong in ["http://gate.example.com", "http://localhost.example.com", "localhost:7296", "not an address"] {
            assert!(super::is_near(wrong).is_err(), "{wrong}");
        }
    }
}
