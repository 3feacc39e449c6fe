//! The one checkpoint: load policy, verify, decide inside the ledger's transaction, record. Also the owner's signing.
//! Never knows which door called it.
//!
//! - A door classifies an action with [`Policy::labels`], and calls [`Gate::check`] for a [`Permit`] or a [`Denial`].
//! - An agent may [`Gate::ask`], order its tasks, and be given its [`Gate::briefing`].
//! - A yes is a [`Statement`] that the owner has signed with a [`Key`]. [`Gate::accept`] takes it.
//! - A supervisor brackets its work with [`Gate::start_run`] and [`Gate::end_run`].
//!
//! A [`Gate`] is cheap to clone and may be shared between threads. Its calls block.

mod agent;
mod announce;
mod application;
mod calls;
mod checkpoint;
mod credentials;
mod error;
mod foresee;
mod grants;
mod home;
mod key;
mod notices;
mod passkey;
mod policy;
mod protected;
mod questions;
mod redact;
mod relayed;
mod remote;
mod request;
mod review;
mod runs;
mod served;
mod signers;
mod statement;
mod stops;
pub mod text;
pub mod time;
mod trust;
mod words;

use std::os::unix::fs::OpenOptionsExt;

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use ledger::{Access, Book, Ledger};

pub use agent::Doubt;
pub use announce::on_announcement;
pub use application::{APPLICATION_UNDO, may_be_rounded};
pub use calls::Call;
pub use checkpoint::{Once, Permit};
pub use credentials::{ConsentKey, Credential, application_grant, random};
pub use error::{Error, ErrorKind, Problem, Result};
pub use grants::{GrantState, Listed};
pub use home::{Home, write_atomically};
pub use key::Key;
pub use ledger::LOCAL_OWNER;
pub use notices::Told;
pub use passkey::{Enrolled, Passkey};
pub use policy::{Policy, path_pattern};
pub use questions::{approvable, ensure_pinned, find_question};
pub use redact::{excerpt, redact};
pub use relayed::Relayed;
pub use remote::usual_job;
pub use request::{Allowance, Caller, Denial, INTERACTIVE, Keeper, Kept, Request, repository_of};
pub use served::{SERVED, Teller};
pub use signers::Signers;
pub use statement::{Approval, Claim, Statement};
pub use trust::Trust;

#[derive(Clone)]
pub struct Gate {
    home: Arc<Home>,
    /// Opened on first use, which a call with no effects never makes.
    ledger: Arc<OnceLock<Ledger>>,
    owner: String,
    remote: Option<Arc<remote::Remote>>,
    served: Option<Arc<served::Served>>,
    /// Set in a [`Teller`]'s batch, whose writes are not on disk when they return: the stops marked as it began.
    batch: Option<Arc<[ledger::StopRow]>>,
}

impl Gate {
    /// Touches no file yet. `SAYSO_SERVER` makes it ask a server, and `SAYSO_DATABASE_URL` keeps its ledger in PostgreSQL.
    pub fn new(home: Home) -> Self {
        let (home, remote) = (Arc::new(home), remote::Remote::from_env());
        Self { home, ledger: Arc::default(), owner: LOCAL_OWNER.into(), remote, served: None, batch: None }
    }

    /// The same gate, seeing another owner's records alone.
    pub fn for_owner(&self, owner: impl Into<String>) -> Self {
        Self { owner: owner.into(), ..self.clone() }
    }

    pub fn owner(&self) -> &str {
        &self.owner
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn ledger(&self) -> Result<&Ledger> {
        if let Some(ledger) = self.ledger.get() {
            return Ok(ledger);
        }
        self.home.create()?;
        if let Some(url) = remote::variable("SAYSO_DATABASE_URL") {
            let connected = Ledger::connect(&url)?;
            return Ok(self.ledger.get_or_init(|| connected));
        }
        // SQLite would make it readable by all, and gives its other files the same mode. It reports any real fault.
        let _ = std::fs::File::options().write(true).create_new(true).mode(0o600).open(self.home.ledger());
        let opened = Ledger::open(&self.home.ledger())?;
        Ok(self.ledger.get_or_init(|| opened))
    }

    pub fn read<T>(&self, work: impl FnOnce(&Book<'_>) -> Result<T>) -> Result<T> {
        // Reading must work on a ledger that is locked or full.
        let _ = self.record_spooled();
        self.ledger()?.read(&self.owner, time::now(), work)
    }

    /// One durable transaction. Text from an agent must pass through [`redact`] on its way in.
    pub fn write<T>(&self, work: impl FnOnce(&Book<'_>) -> Result<T>) -> Result<T> {
        self.change(Access::Write, work)
    }

    fn change<T>(&self, access: Access, work: impl FnOnce(&Book<'_>) -> Result<T>) -> Result<T> {
        self.record_spooled()?;
        let work = |book: &Book<'_>| work(book).map(|value| (value, book.has_announced()));
        let (value, has_announced) = self.ledger()?.transact(access, &self.owner, time::now(), work)?;
        match self.served.as_ref().filter(|_| self.batch.is_some()) {
            _ if !has_announced => {}
            Some(served) => served.has_announced.store(true, Ordering::SeqCst),
            None => self.announce(),
        }
        Ok(value)
    }
}

/// The SHA-256 of `bytes`, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    use sha2::Digest;
    base16ct::lower::encode_string(&sha2::Sha256::digest(bytes))
}

/// A name that no other call gives, and that sorts by time. It is no secret.
pub fn unique_id() -> String {
    use std::hash::BuildHasher;
    let random = std::hash::RandomState::new().hash_one(std::process::id());
    format!("{:014x}{:010x}", jiff::Timestamp::now().as_microsecond(), random >> 24)
}
