//! The way from async code to the ledger. Writes queue for writers, so that those who wait together share one commit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use gate::{Gate, Writer};
use ledger::Unflushed;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::fault::Fault;
use crate::line::{Full, Line, Turn};
use crate::observe::{Metrics, log};

/// Few, so that one commit is being flushed and answered while the next is made.
const MOST_IN_A_COMMIT: usize = 32;
const MOST_UNFLUSHED: usize = 32;
const POSTGRES_WRITERS: usize = 8;
const READERS: usize = 4;
/// A call that has waited this long is dropped unheard, since its client has probably gone.
const PATIENCE: Duration = Duration::from_secs(6);
/// For a database that has frozen. What it commits later is counted, and allows nothing.
const TIME_LIMIT: Duration = Duration::from_secs(25);

/// Sends a call's result. Dropping it instead tells the caller that nothing is allowed.
type Reply = Box<dyn FnOnce() + Send>;
/// With the time at which it came.
type Call = (Instant, Box<dyn FnOnce(&Gate) -> Reply + Send>);

pub(crate) struct Queue {
    writes: Arc<Line<Call>>,
    reads: Arc<Line<Call>>,
}

impl Queue {
    pub(crate) fn open(gate: &Gate, metrics: &Arc<Metrics>, runtime: &Handle) -> gate::Result<Self> {
        let (writes, reads, first) = (Arc::new(Line::new()), Arc::new(Line::new()), gate.writer()?);
        let (others, batch) = if first.shares_commits() { (0, MOST_IN_A_COMMIT) } else { (POSTGRES_WRITERS - 1, 1) };
        let (committed, unflushed) = sync_channel(MOST_UNFLUSHED);
        let (metrics, runtime) = (metrics.clone(), runtime.clone());
        thread::spawn(move || unflushed.into_iter().for_each(|replies| answer(replies, &metrics, &runtime)));
        for writer in std::iter::once(Ok(first)).chain((0..others).map(|_| gate.writer())) {
            let (writer, writes, committed) = (writer?, writes.clone(), committed.clone());
            thread::spawn(move || attend(writer, &writes, batch, &committed));
        }
        for (gate, reads) in std::iter::repeat_n((gate.clone(), reads.clone()), READERS) {
            thread::spawn(move || {
                loop {
                    if let Some(reply) = hear(&gate, reads.wait_for_next()) {
                        reply();
                    }
                }
            });
        }
        Ok(Self { writes, reads })
    }

    /// Returns once all that `work` recorded is on disk.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        owner: String,
        work: impl FnOnce(&Gate) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        wait_in(&self.writes, owner, work).await
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        owner: String,
        work: impl FnOnce(&Gate) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        wait_in(&self.reads, owner, work).await
    }
}

async fn wait_in<T: Send + 'static>(
    line: &Line<Call>,
    owner: String,
    work: impl FnOnce(&Gate) -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    let (sender, result) = oneshot::channel();
    let call = Box::new(move |gate: &Gate| -> Reply {
        let value = work(gate);
        Box::new(move || drop(sender.send(value)))
    });
    line.join(owner, (Instant::now(), call)).map_err(|full| match full {
        Full::ForThisOwner => {
            Fault::new(StatusCode::TOO_MANY_REQUESTS, "too many of this owner's requests are waiting")
        }
        Full::ForEveryone => Fault::unavailable("the server is overloaded"),
    })?;
    let answered = tokio::time::timeout(TIME_LIMIT, result).await;
    let answered = answered.map_err(|_| Fault::unavailable("the ledger does not answer"))?;
    answered.map_err(|_| Fault::unavailable("the ledger did not take this; the server's log says why"))?
}

fn hear(gate: &Gate, (turn, (since, call)): (Turn<'_, Call>, Call)) -> Option<Reply> {
    if since.elapsed() > PATIENCE {
        log("error", "a call waited too long for the ledger", json!({}));
        return None;
    }
    catch_unwind(AssertUnwindSafe(|| call(&gate.for_owner(&turn.owner)))).ok()
}

fn attend(mut writer: Writer, line: &Line<Call>, batch: usize, committed: &SyncSender<Unflushed<Vec<Reply>>>) {
    loop {
        let first = line.wait_for_next();
        let replies = writer.together(|gate| {
            // Those who arrive meanwhile join this commit, which spares them a flush of their own.
            let calls = std::iter::once(first).chain(std::iter::from_fn(|| line.try_next()));
            calls.take(batch).filter_map(|call| hear(gate, call)).collect::<Vec<_>>()
        });
        match replies {
            Ok(replies) => drop(committed.send(replies)),
            Err(error) => log_failure(&error),
        }
    }
}

fn answer(replies: Unflushed<Vec<Reply>>, metrics: &Metrics, runtime: &Handle) {
    match replies.flush() {
        Ok(replies) => {
            metrics.committed(replies.len());
            // From here, each reply would wake a thread.
            runtime.spawn(async { replies.into_iter().for_each(|reply| reply()) });
        }
        Err(error) => log_failure(&error),
    }
}

fn log_failure(error: &impl ToString) {
    log("error", "a commit failed", json!({ "cause": error.to_string() }));
}
