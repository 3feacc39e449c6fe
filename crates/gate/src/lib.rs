//! The one checkpoint: load policy, verify, decide inside the ledger's transaction, record. Also the owner's signing.
//! Never knows which door called it.
//!
//! - A door makes an [`Action`], and puts it to a [`Checkpoint`] for a [`Ticket`] or a [`Denial`].
//! - An agent may ask that checkpoint a question, order its tasks, and be given its [`Gate::briefing`].
//! - A yes is a [`Statement`] that the owner has signed with a [`Key`]. [`Gate::accept`] takes it.
//! - A supervisor brackets its work with [`Gate::start_run`] and [`Gate::end_run`].
//!
//! A [`Gate`] is cheap to clone and may be shared between threads. Its calls block.

mod accept;
mod action;
mod briefing;
mod checkpoint;
mod credentials;
mod decision;
mod enrolled;
mod error;
mod gist;
mod grants;
mod handover;
mod home;
mod http;
pub mod json;
mod key;
mod local;
mod notices;
mod passkey;
mod policy;
mod protected;
mod questions;
mod record;
mod redact;
mod relayed;
mod request;
mod review;
mod runs;
mod served;
mod signers;
mod statement;
mod stops;
mod supervisor;
pub mod text;
mod ticket;
pub mod time;
mod trust;
mod upkeep;
mod words;

use std::os::unix::fs::OpenOptionsExt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use ledger::{Access, Book, Ledger};

pub use action::Action;
pub use checkpoint::{Checkpoint, FullQuestion, Message, NewQuestion, SentRequest};
pub use credentials::{application_grant, random};
pub use decision::would_proceed;
pub use error::{Error, ErrorKind, Problem, Result};
pub use grants::{GrantState, ListedGrant};
pub use handover::{Tickets, ToolCall};
pub use home::{Home, remove_older, write_atomically};

pub use key::Key;
pub use ledger::{Door, LOCAL_OWNER};
pub use notices::FullNotice;
pub use passkey::EnrolledPasskey;
pub use policy::{Policy, path_pattern};
pub use questions::{approvable, find_question, too_late};

pub use request::{Backup, Caller, Denial, INTERACTIVE, McpCall, Request, SERVED, Saver, repository_of, usual_job};
pub use secrets::redact;
pub use served::Writer;
pub use signers::Signers;
pub use statement::{Approval, Claim, ConsentKey, Credential, Passkey, Statement};
pub use supervisor::Supervisor;
pub use ticket::{Authority, Ending, Report, Ticket};
pub use trust::{address_identity, command_identity, plain_name};

const DATABASE_VARIABLE: &str = "SAYSO_DATABASE_URL";

static LISTENER: OnceLock<fn(&Home)> = OnceLock::new();

/// `listener` is called after each commit that adds to the local owner's outbox. It must return at once.
pub fn on_announcement(listener: fn(&Home)) {
    LISTENER.get_or_init(|| listener);
}

/// One owner's records on this machine.
#[derive(Clone)]
pub struct Gate {
    home: Arc<Home>,
    /// Opened on first use, which a call with no effects never makes.
    ledger: Arc<OnceLock<Ledger>>,
    owner: String,
    served: Option<served::Served>,
}

impl Gate {
    /// Touches no file yet. `SAYSO_DATABASE_URL` keeps its ledger in PostgreSQL.
    pub fn new(home: Home) -> Self {
        Self { home: Arc::new(home), ledger: Arc::default(), owner: LOCAL_OWNER.into(), served: None }
    }

    /// Whoever has the grants, counts and questions: the server in `SAYSO_SERVER`, else this gate's ledger.
    pub fn checkpoint(&self) -> Box<dyn Checkpoint> {
        match self.server() {
            Some(server) => Box::new(http::Http { gate: self.clone(), server }),
            None => Box::new(local::Local(self.clone())),
        }
    }

    fn server(&self) -> Option<String> {
        self.served.is_none().then(|| home::variable("SAYSO_SERVER")).flatten()
    }

    pub fn is_remote(&self) -> bool {
        self.server().is_some()
    }

    /// Whether the server in `SAYSO_SERVER` takes this gate's calls. `None` when there is none.
    pub fn try_server(&self) -> Option<Result<()>> {
        self.is_remote().then(|| self.checkpoint().stops().map(drop))
    }

    /// For what would change nothing if it were done to this machine's ledger.
    pub fn ensure_not_remote(&self) -> Result<()> {
        let elsewhere = || Error::conflict("SAYSO_SERVER is set, so grants and questions are that server's");
        if self.is_remote() { Err(elsewhere().hint("do this where it runs")) } else { Ok(()) }
    }

    /// Whether its questions may be answered on another machine.
    fn is_shared(&self) -> bool {
        self.is_remote() || home::variable(DATABASE_VARIABLE).is_some()
    }

    fn has_ledger(&self) -> bool {
        self.home.ledger().exists() || home::variable(DATABASE_VARIABLE).is_some()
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
        if let Some(url) = home::variable(DATABASE_VARIABLE) {
            let connected = Ledger::connect(&url)?;
            return Ok(self.ledger.get_or_init(|| connected));
        }
        // SQLite would make it readable by all, and gives its other files the same mode. It reports any real fault.
        let _ = std::fs::File::options().write(true).create_new(true).mode(0o600).open(self.home.ledger());
        let opened = Ledger::open(&self.home.ledger())?;
        Ok(self.ledger.get_or_init(|| opened))
    }

    /// Looks for damage throughout the ledger, and tries its lock.
    pub fn examine_ledger(&self) -> Result<()> {
        self.ledger()?.check()?;
        self.write(|_| Ok(()))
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
        let work = |book: &Book<'_>| work(book).map(|value| (value, book.has_announced(), book.has_replied()));
        let (value, has_announced, has_replied) = self.ledger()?.transact(access, &self.owner, time::now(), work)?;
        if has_announced {
            self.announce();
        }
        // A session that waits on a shared ledger must learn that it does.
        if self.has_files() && (has_replied || has_announced && self.served.is_none() && self.is_shared()) {
            self.signal_news();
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

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
