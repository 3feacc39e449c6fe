//! What every request needs, kept in memory and read again ten times a second: credentials and policy.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use gate::{Credential, Gate, Policy};
use serde_json::json;
use tokio::sync::watch;

use crate::fault::Fault;
use crate::observe::log;

const EVERY: Duration = Duration::from_millis(100);
/// A view this old could miss a revocation, so nothing is answered from it.
const STALE: Duration = Duration::from_secs(10);

pub(crate) struct Holder {
    pub(crate) credential: Credential,
    allowances: Mutex<Allowances>,
}

/// The requests made for each owner in one second.
struct Allowances {
    since: Instant,
    made: HashMap<String, u32>,
}

impl Holder {
    /// Each owner has an allowance of their own, so that one's flood refuses no other.
    pub(crate) fn may_call(&self, owner: &str, rate: u32) -> bool {
        let mut allowances = self.allowances.lock().unwrap_or_else(PoisonError::into_inner);
        if allowances.since.elapsed() >= Duration::from_secs(1) {
            allowances.since = Instant::now();
            allowances.made.clear();
        }
        let made = allowances.made.entry(owner.into()).or_default();
        *made = made.saturating_add(1);
        *made <= rate
    }
}

pub(crate) struct View {
    /// By the hash of the token.
    holders: HashMap<String, Arc<Holder>>,
    pub(crate) policy: Policy,
    begun: Instant,
    fault: Option<String>,
}

impl View {
    fn read(gate: &Gate, child: Option<&Credential>, earlier: Option<&Self>) -> Self {
        let begun = Instant::now();
        let credentials = gate.refresh().and_then(|()| gate.known_credentials());
        let fault = credentials.as_ref().err().map(ToString::to_string);
        if fault != earlier.and_then(|earlier| earlier.fault.clone()) {
            match &fault {
                Some(cause) => log("error", "the ledger cannot be read", json!({ "cause": cause })),
                None => log("info", "the ledger can be read again", json!({})),
            }
        }
        let holder = |credential: Credential| {
            let known = earlier.and_then(|earlier| earlier.holders.get(&credential.token));
            let known = known.filter(|known| known.credential == credential).cloned();
            let allowances = Mutex::new(Allowances { since: begun, made: HashMap::new() });
            (credential.token.clone(), known.unwrap_or_else(|| Arc::new(Holder { credential, allowances })))
        };
        let holders = credentials.unwrap_or_default().into_iter().chain(child.cloned()).map(holder).collect();
        Self { holders, policy: Policy::load(gate.home(), None), begun, fault }
    }
}

pub(crate) struct Views(watch::Receiver<Arc<View>>);

impl Views {
    pub(crate) fn keep(gate: Gate, child: Option<Credential>) -> Self {
        let mut view = Arc::new(View::read(&gate, child.as_ref(), None));
        let (sender, receiver) = watch::channel(view.clone());
        thread::spawn(move || {
            while sender.send(view.clone()).is_ok() {
                thread::sleep(EVERY);
                view = Arc::new(View::read(&gate, child.as_ref(), Some(&view)));
            }
        });
        Self(receiver)
    }

    pub(crate) fn current(&self) -> Result<Arc<View>, Fault> {
        let view = self.0.borrow().clone();
        match &view.fault {
            Some(_) => Err(Fault::unavailable("the ledger cannot be read; the server's log says why")),
            None if view.begun.elapsed() > STALE => Err(Fault::unavailable("the ledger does not answer")),
            None => Ok(view),
        }
    }

    /// A token made a moment ago is not in the view yet, so an unknown one waits for the next.
    pub(crate) async fn holder(&self, token: &str) -> Result<Option<(Arc<View>, Arc<Holder>)>, Fault> {
        let hash = gate::digest(token);
        let find = || self.current().map(|view| view.holders.get(&hash).cloned().map(|holder| (view, holder)));
        if let Some(found) = find()? {
            return Ok(Some(found));
        }
        let (asked, mut views) = (Instant::now(), self.0.clone());
        let _ = tokio::time::timeout(STALE, views.wait_for(|view| view.begun > asked)).await;
        find()
    }
}
