//! The supervisor of `sayso run`: it confines a program, serves its network and its hooks, watches its limits, and
//! tells the owner what came of it. Never knows the command line, and decides nothing itself.
//!
//! ```text
//! site (what is writable) → secrets, hosts → workspace (save), layout → sandbox → watch → workspace (put back, settle) → notice
//!                                       proxy, socket → checkpoint → gate
//! ```

mod browser;
mod budget;
mod caches;
pub mod check;
mod checkpoint;
mod config;
pub mod drill;
mod environment;
mod event;
mod hosts;
pub mod inside;
mod layout;
mod leftovers;
mod paths;
mod remote;
mod replay;
mod resend;
mod runtime;
pub mod schedule;
mod secrets;
mod sessions;
mod site;
mod socket;
mod start;
mod traffic;
mod watch;
mod workspace;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use consent::Time;
use ledger::Question;

pub use remote::{RemoteUndo, undo_remote};
pub use replay::check_replayable;
pub use sandbox::{CONTAINER_APPARMOR_PROFILE, CONTAINER_SECCOMP_PROFILE, Confinement, apparmor_profile};
pub use start::{can_confine, run};
pub use watch::{has_folder, stop_run};
pub use workspace::finish_abandoned_runs;

/// Stopped at a limit.
pub const AT_LIMIT: u8 = 75;
/// The program succeeded, but actions were held.
pub const HELD: u8 = 76;
/// Stopped by the owner, or refused to start.
pub const STOPPED: u8 = 77;

pub struct Options {
    /// From [`gate::unique_id`].
    pub run: String,
    pub job: String,
    pub command: Vec<OsString>,
    pub folder: PathBuf,
    pub confinement: Confinement,
    /// In millionths of a dollar.
    pub max_spend: Option<u64>,
    pub max_seconds: Option<Time>,
    /// Patterns for the only hosts that may be read from. Empty allows all.
    pub read_hosts: Vec<String>,
    /// Further folders to show, read-only.
    pub read: Vec<PathBuf>,
    /// Patterns for further variables to pass on, unless they are secrets.
    pub env: Vec<String>,
    /// An approved question whose action this run carries out. No grant applies.
    pub replay: Option<Question>,
}

pub struct Report {
    pub status: u8,
    /// The closing notice, or why it could not be recorded.
    pub told: gate::Result<gate::FullNotice>,
    /// The questions that this run raised and that are still open.
    pub questions: Vec<Question>,
    interrupt: Option<sandbox::Audience>,
}

impl Report {
    /// If Ctrl-C ended the program, this process now ends of it too, which is how a shell knows to leave its loop.
    pub fn pass_on_interrupt(&self) {
        self.interrupt.into_iter().for_each(|audience| sandbox::obey(sandbox::Signal::INT, audience));
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
