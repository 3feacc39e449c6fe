//! The thread that waits for the disk, and only then lets a commit's replies go.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ledger::Unflushed;
use serde_json::json;
use tokio::runtime::Handle;

use crate::observe::{Metrics, log};

const MOST_UNFLUSHED: usize = 32;

/// Sends a call's result. Dropping it instead tells the caller that nothing is allowed.
pub(crate) type Reply = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
pub(crate) struct Flusher {
    commits: SyncSender<Unflushed<Vec<Reply>>>,
    backlog: Arc<Backlog>,
}

#[derive(Default)]
struct Backlog {
    commits: Mutex<usize>,
    shrunk: Condvar,
}

impl Backlog {
    fn commits(&self) -> MutexGuard<'_, usize> {
        self.commits.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Flusher {
    pub(crate) fn start(metrics: Arc<Metrics>, runtime: Handle) -> Self {
        let (commits, unflushed) = sync_channel(MOST_UNFLUSHED);
        let flusher = Self { commits, backlog: Arc::default() };
        let backlog = flusher.backlog.clone();
        std::thread::spawn(move || {
            for commit in unflushed {
                let flushed = commit.flush();
                *backlog.commits() -= 1;
                backlog.shrunk.notify_one();
                match flushed {
                    Ok(replies) => release(replies, &metrics, &runtime),
                    Err(error) => log_failure(&error),
                }
            }
        });
        flusher
    }

    pub(crate) fn take(&self, commit: gate::Result<Unflushed<Vec<Reply>>>) {
        match commit {
            Ok(commit) => {
                *self.backlog.commits() += 1;
                drop(self.commits.send(commit));
            }
            Err(error) => log_failure(&error),
        }
    }

    pub(crate) fn wait_until_idle(&self, at_most: Duration) {
        drop(self.backlog.shrunk.wait_timeout_while(self.backlog.commits(), at_most, |commits| *commits > 0));
    }
}

fn release(replies: Vec<Reply>, metrics: &Metrics, runtime: &Handle) {
    metrics.committed(replies.len());
    // From here, each reply would wake a thread.
    runtime.spawn(async { replies.into_iter().for_each(|reply| reply()) });
}

fn log_failure(error: &impl ToString) {
    log("error", "a commit failed", json!({ "cause": error.to_string() }));
}
