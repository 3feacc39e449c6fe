//! `SAYSO_SERVER`: grants, counts and questions are a server's. Stops, `never` rules and snapshots here still apply.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use consent::{Charge, Decision, Facts, decide};
use ledger::StopRow;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::calls::{Authority, Call, Sought};
use crate::checkpoint::{Passed, Prepared, record};
use crate::{Denial, Error, Gate, INTERACTIVE, LOCAL_OWNER, Request, Result, redact, time, words};

/// Well inside the time that agent hosts give a hook.
const TIME_LIMIT: Duration = Duration::from_secs(8);

pub(crate) struct Remote {
    server: String,
    agent: OnceLock<Result<ureq::Agent, String>>,
}

pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// The job of calls outside any run. Only a runner may choose it, since there its token says which it may name.
pub fn usual_job() -> String {
    variable("SAYSO_SERVER").and_then(|_| variable("SAYSO_JOB")).unwrap_or(INTERACTIVE.into())
}

/// Whether the server is this machine. The token goes nowhere else without TLS.
fn is_near(server: &str) -> Result<bool, String> {
    let uri = server.parse::<Uri>().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let near = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    match uri.scheme_str() {
        Some("https") => Ok(near),
        Some("http") if near => Ok(near),
        _ => Err("SAYSO_SERVER must start with https://, or with http:// for this machine alone".into()),
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds in seconds and needs no CMake")]
fn agent(server: &str) -> Result<ureq::Agent, String> {
    let proxy = if is_near(server)? { None } else { ureq::Proxy::try_from_env() };
    let roots = if server.starts_with("http:") { Vec::new() } else { rustls_native_certs::load_native_certs().certs };
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::Specific(Arc::new(roots)))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = ureq::Agent::config_builder().timeout_global(Some(TIME_LIMIT)).proxy(proxy).max_redirects(0);
    Ok(config.http_status_as_error(false).tls_config(tls.build()).build().into())
}

fn unusable(cause: Box<dyn std::error::Error>) -> Error {
    Error::unavailable(format!("the server in SAYSO_SERVER cannot be used: {cause}"))
}

impl Remote {
    pub(crate) fn from_env() -> Option<Arc<Self>> {
        Some(Arc::new(Self { server: variable("SAYSO_SERVER")?, agent: OnceLock::new() }))
    }

    pub(crate) fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T> {
        self.send("relay", Some(call)).map_err(unusable)
    }

    /// The job's newest questions, in any state.
    pub(crate) fn questions<T: DeserializeOwned>(&self, job: &str, most: u64) -> Result<Vec<T>> {
        #[derive(serde::Deserialize)]
        struct Listing<T> {
            questions: Vec<T>,
        }
        let path = format!("questions?state=all&limit={most}&job={}", utf8_percent_encode(job, NON_ALPHANUMERIC));
        self.send(&path, None).map(|listing: Listing<T>| listing.questions).map_err(unusable)
    }

    fn send<T: DeserializeOwned>(&self, path: &str, call: Option<&Call>) -> Result<T, Box<dyn std::error::Error>> {
        let agent = self.agent.get_or_init(|| agent(&self.server)).clone()?;
        let token = variable("SAYSO_TOKEN").ok_or("SAYSO_TOKEN is not set; `sayso token worker NAME` makes one")?;
        let owner = variable("SAYSO_OWNER").unwrap_or(LOCAL_OWNER.into());
        let (server, owner) = (self.server.trim_end_matches('/'), utf8_percent_encode(&owner, NON_ALPHANUMERIC));
        let (url, bearer) = (format!("{server}/v1/owners/{owner}/{path}"), format!("Bearer {token}"));
        let mut reply = match call.map(|call| serde_json::json!({ "call": call }).to_string()) {
            Some(body) => agent.post(url).header("authorization", bearer).content_type("application/json").send(body),
            None => agent.get(url).header("authorization", bearer).call(),
        }?;
        let body = reply.body_mut().read_to_vec()?;
        if reply.status() != 200 {
            let fault = serde_json::from_slice::<serde_json::Value>(&body).unwrap_or_default();
            let message = fault["error"]["message"].as_str().unwrap_or("it gave no reason");
            let remedy = if reply.status() == 403 { "; SAYSO_OWNER and SAYSO_JOB say whom a call is for" } else { "" };
            return Err(format!("{message} ({}){remedy}", reply.status()).into());
        }
        Ok(serde_json::from_slice(&body)?)
    }
}

impl Gate {
    /// Whether the server in `SAYSO_SERVER` takes this gate's calls. `None` when there is none.
    pub fn try_server(&self) -> Option<Result<()>> {
        self.remote.as_ref().map(|remote| remote.call::<Vec<StopRow>>(&Call::Stops).map(drop))
    }

    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// For what would change nothing if it were done to this machine's ledger.
    pub fn ensure_not_remote(&self) -> Result<()> {
        let elsewhere = "SAYSO_SERVER is set, so grants and questions are that server's; do this where it runs";
        if self.remote.is_some() { Err(Error::conflict(elsewhere)) } else { Ok(()) }
    }

    /// The server's checkpoint decides and counts. What it lets through is recorded here too, with its way back.
    pub(crate) fn check_remotely(
        &self,
        remote: &Remote,
        mut request: Request<'_>,
        mut prepared: Prepared<'_>,
    ) -> Result<Result<Passed, Denial>> {
        let allowance = request.allowance.filter(|_| request.deferred.is_empty());
        let allowed_by = allowance.and_then(|allowance| allowance.take(&request.effects));
        let stops: Vec<StopRow> = if allowed_by.is_some() { remote.call(&Call::Stops)? } else { Vec::new() };
        let stops: Vec<_> = stops.into_iter().map(|row| row.stop).collect();
        let (effects, deferred, never) = (&request.effects, &request.deferred, &request.policy.never);
        match decide(&Facts { effects, deferred, never, stops: &stops, ..request.caller.facts(time::now()) }) {
            Decision::Stopped(stop) => return Ok(Err(self.refuse(&request, Denial::from(&stop)))),
            Decision::Never(rule, effect) => return Ok(Err(self.refuse(&request, words::never(&rule, &effect)))),
            _ => {}
        }
        if let Some(keeper) = request.keeper.filter(|_| prepared.kept.is_none()) {
            prepared.keep(keeper.keep(&request.effects), &mut request);
        }
        let answer: Result<Authority, Denial> = match allowed_by {
            Some(_) => Ok(Authority { approval: allowed_by, grants: Vec::new() }),
            None => remote.call(&Call::Check(request.caller.clone(), Box::new(sought(&request, &prepared))))?,
        };
        let authority = match answer {
            Ok(authority) => authority,
            Err(denial) => return Ok(Err(self.refuse(&request, denial))),
        };
        let uncounted = |&(effect, grant)| Charge { effect, grant, meters: Vec::new(), amount: 0 };
        let charges: Vec<_> = authority.grants.iter().map(uncounted).collect();
        let permit = self.write(|book| record(book, &request, &charges, authority.approval, &prepared))?;
        if let (Some(allowance), Some(question)) = (request.allowance, authority.approval) {
            allowance.add(question, &request.deferred);
        }
        Ok(Ok(Passed::Now(permit, authority)))
    }
}

fn sought(request: &Request<'_>, prepared: &Prepared<'_>) -> Sought {
    Sought {
        action: redact::action(&request.action),
        effects: request.effects.iter().map(redact::effect).collect(),
        deferred: request.deferred.iter().map(redact::effect).collect(),
        fingerprint: prepared.fingerprint(request),
        snapshotted: prepared.kept.as_ref().is_some_and(|kept| kept.failure.is_none()),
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
