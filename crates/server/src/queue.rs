//! The way from async code to the ledger. Writes queue for writers, so that those who wait together share one commit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use gate::{Gate, Writer};
use ledger::Unflushed;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};

use crate::fault::Fault;
use crate::observe::{Metrics, log};

const MOST_WAITING: usize = 1024;
/// Few, so that one commit is being flushed and answered while the next is made.
const MOST_IN_A_COMMIT: usize = 32;
const POSTGRES_WRITERS: usize = 8;
const READERS: usize = 4;
/// A call that has waited this long is dropped unheard, since its client has probably gone.
const PATIENCE: Duration = Duration::from_secs(6);
/// For a database that has frozen. What it commits later is counted, and allows nothing.
const TIME_LIMIT: Duration = Duration::from_secs(25);

/// Sends a call's result. Dropping it instead tells the caller that nothing is allowed.
type Reply = Box<dyn FnOnce() + Send>;
type Call = Box<dyn FnOnce(&Gate) -> Reply + Send>;

pub(crate) struct Queue {
    gate: Gate,
    calls: SyncSender<(Instant, Call)>,
    readers: Arc<Semaphore>,
}

impl Queue {
    pub(crate) fn open(gate: &Gate, metrics: &Arc<Metrics>, runtime: &Handle) -> gate::Result<Self> {
        let (queue, waiting) = sync_channel(MOST_WAITING);
        let (waiting, first) = (Arc::new(Mutex::new(waiting)), gate.writer()?);
        let (others, batch) = if first.shares_commits() { (0, MOST_IN_A_COMMIT) } else { (POSTGRES_WRITERS - 1, 1) };
        let (committed, unflushed) = sync_channel(MOST_WAITING / batch);
        let (metrics, runtime) = (metrics.clone(), runtime.clone());
        thread::spawn(move || unflushed.into_iter().for_each(|replies| answer(replies, &metrics, &runtime)));
        for writer in std::iter::once(Ok(first)).chain((0..others).map(|_| gate.writer())) {
            let (writer, waiting, committed) = (writer?, waiting.clone(), committed.clone());
            thread::spawn(move || attend(writer, &waiting, batch, &committed));
        }
        Ok(Self { gate: gate.clone(), calls: queue, readers: Semaphore::new(READERS).into() })
    }

    /// Returns once all that `work` recorded is on disk.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        owner: String,
        work: impl FnOnce(&Gate) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let (sender, result) = oneshot::channel();
        let call: Call = Box::new(move |gate| {
            let value = work(&gate.for_owner(owner));
            Box::new(move || drop(sender.send(value)))
        });
        self.calls.try_send((Instant::now(), call)).map_err(|_| Fault::unavailable("the server is overloaded"))?;
        in_time(result)
            .await?
            .map_err(|_| Fault::unavailable("the ledger did not take this; the server's log says why"))?
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        owner: String,
        work: impl FnOnce(&Gate) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let (turn, gate) = (in_time(self.readers.clone().acquire_owned()).await?, self.gate.for_owner(owner));
        let reading =
            tokio::task::spawn_blocking(move || turn.map_err(Fault::unavailable).and_then(|_turn| work(&gate)));
        in_time(reading).await?.map_err(Fault::unavailable)?
    }
}

async fn in_time<T>(work: impl Future<Output = T>) -> Result<T, Fault> {
    tokio::time::timeout(TIME_LIMIT, work).await.map_err(|_| Fault::unavailable("the ledger does not answer"))
}

fn attend(
    mut writer: Writer,
    waiting: &Mutex<Receiver<(Instant, Call)>>,
    batch: usize,
    committed: &SyncSender<Unflushed<Vec<Reply>>>,
) {
    let waiting = || waiting.lock().unwrap_or_else(PoisonError::into_inner);
    loop {
        let calls: Vec<_> = {
            let waiting = waiting();
            let Ok(first) = waiting.recv() else { return };
            std::iter::once(first).chain(waiting.try_iter()).take(batch).collect()
        };
        let replies = writer.together(|gate| {
            let hear = |(since, call): (Instant, Call)| {
                if since.elapsed() > PATIENCE {
                    log("error", "a call waited too long for the ledger", json!({}));
                    return None;
                }
                catch_unwind(AssertUnwindSafe(|| call(gate))).ok()
            };
            // Those who arrive meanwhile join this commit, which spares them a flush of their own.
            let latecomers = std::iter::from_fn(|| waiting().try_recv().ok());
            calls.into_iter().chain(latecomers).take(batch).filter_map(hear).collect::<Vec<_>>()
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
