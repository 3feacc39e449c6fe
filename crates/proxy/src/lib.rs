//! The network door: it reads what a confined program sends, turns writes into effects, and asks its [`Supervisor`].
//! It only translates. Never knows grants, the ledger, the sandbox or the other doors.
//!
//! ```text
//! connection → door (address rule, TLS) → route → read | model | login | push | write → upstream
//! ```

mod address;
mod api;
mod authority;
mod body;
mod buffered;
mod client;
mod copies;
mod credentials;
mod deploy;
mod direct;
mod door;
mod exchange;
mod git;
mod github;
mod inverse;
mod login;
mod mcp;
mod meter;
mod multipart;
mod names;
mod offline;
mod outgoing;
mod price;
mod refusal;
mod route;
mod supervisor;
mod upstream;
mod write;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::sync::{RwLock, Semaphore};

pub use address::Origin;
pub use authority::Authority;
pub use client::Client;
pub use copies::Copies;
pub use credentials::{Credential, Credentials, GIT_PLACEHOLDER, Secret};
pub use door::Entrance;
pub use git::ssh::relay_from_inside as ssh_from_inside;
pub use inverse::{Inverse, Undoer, empty_repository};
pub use login::Login;
pub use mcp::Mcp;
pub use meter::Guesses;
pub use offline::{Answer, Intercepted, Outside};
pub use outgoing::{READ_BUDGET, Sent};
pub use price::{Guess, Price};
pub use refusal::Refusal;
pub use supervisor::{Action, Done, Outcome, Permit, Spend, Supervisor};
pub use upstream::{Upstream, system_roots};

/// A server that the owner's environment names as a provider's, such as `ANTHROPIC_BASE_URL`.
#[derive(Clone, Debug)]
pub struct ModelAddress {
    pub origin: Origin,
    /// The path in the owner's address, which stands for `stands_for`.
    pub prefix: String,
    /// The provider's own address, such as `https://api.openai.com/v1`.
    pub stands_for: &'static str,
}

pub struct Settings {
    pub authority: Authority,
    pub upstream: Upstream,
    pub credentials: Credentials,
    /// The program can read some of the owner's own, so one that is not a placeholder may be theirs too.
    pub has_real_credentials: bool,
    pub labels: Vec<effects::Label>,
    pub models: Vec<ModelAddress>,
    /// The host of the workspace's main remote.
    pub git_hosts: Vec<String>,
    /// Patterns for the hosts, beside the catalog's, that may be read from without limit.
    pub free_hosts: Vec<String>,
    pub prices: Arc<[Price]>,
}

pub struct Proxy {
    settings: Settings,
    supervisor: Arc<dyn Supervisor>,
    /// What answers every request, if none is let out.
    outside: Option<Arc<dyn Outside>>,
    names: names::Names,
    connections: Arc<Semaphore>,
    /// Bytes of request bodies that may be held in memory.
    memory: Arc<Semaphore>,
    /// Read-locked by each write from its decision to its outcome.
    writing: RwLock<()>,
    /// Branches of pull requests merged in this run, whose deletion is part of the merge.
    merged_branches: Mutex<HashSet<String>>,
    outgoing: outgoing::Outgoing,
    /// When each deployment of this run was let through, by name.
    deployed: Mutex<HashMap<String, Instant>>,
    meter: Arc<meter::Meter>,
}

impl Proxy {
    pub fn new(settings: Settings, supervisor: Arc<dyn Supervisor>) -> Arc<Self> {
        Self::with(settings, supervisor, None)
    }

    fn with(settings: Settings, supervisor: Arc<dyn Supervisor>, outside: Option<Arc<dyn Outside>>) -> Arc<Self> {
        Arc::new(Self {
            settings,
            supervisor,
            outside,
            names: names::Names::default(),
            connections: Arc::new(Semaphore::new(door::MOST_CONNECTIONS)),
            memory: Arc::new(Semaphore::new(body::MOST_HELD)),
            writing: RwLock::default(),
            merged_branches: Mutex::default(),
            outgoing: Default::default(),
            deployed: Mutex::default(),
            meter: Arc::default(),
        })
    }

    /// What reads have carried to hosts that are not free.
    pub fn sent_in_reads(&self) -> Sent {
        self.outgoing.sent()
    }

    /// The names of the secrets that were taken out of model calls.
    pub fn kept_from_models(&self) -> BTreeSet<String> {
        self.settings.credentials.copies.replaced()
    }

    pub fn guesses(&self) -> Guesses {
        self.meter.guesses()
    }

    /// Waits until every write that has begun has its outcome recorded.
    pub async fn settled(&self) {
        drop(self.writing.write().await);
    }

    /// Calls the supervisor where it may wait for the disk. If it panics, the answer is no.
    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&dyn Supervisor) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let supervisor = self.supervisor.clone();
        let answer = tokio::task::spawn_blocking(move || question(&*supervisor)).await;
        answer.unwrap_or_else(|_| Err(Refusal::unavailable("the gate failed")))
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
