//! The way from async code to the ledger. Writes queue for tellers, so that those who wait together share one commit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use gate::{Gate, Teller};
use serde_json::json;
use tokio::sync::{Semaphore, oneshot};

use crate::api::Fault;
use crate::observe::{Metrics, log};

const MOST_WAITING: usize = 1024;
const MOST_IN_A_COMMIT: usize = 256;
const POSTGRES_TELLERS: usize = 8;
const READERS: usize = 4;
/// A call that has waited this long is dropped unheard, since its client has probably gone.
const PATIENCE: Duration = Duration::from_secs(6);

/// Sends a call's result. Dropping it instead tells the caller that nothing is allowed.
type Reply = Box<dyn FnOnce()>;
type Call = Box<dyn FnOnce(&Gate) -> Reply + Send>;

pub(crate) struct Desk {
    gate: Gate,
    queue: SyncSender<(Instant, Call)>,
    readers: Semaphore,
}

impl Desk {
    pub(crate) fn open(gate: &Gate, metrics: &Arc<Metrics>) -> gate::Result<Self> {
        let (queue, waiting) = sync_channel(MOST_WAITING);
        let (waiting, first) = (Arc::new(Mutex::new(waiting)), gate.teller()?);
        let (others, batch) = if first.shares_commits() { (0, MOST_IN_A_COMMIT) } else { (POSTGRES_TELLERS - 1, 1) };
        for teller in std::iter::once(Ok(first)).chain((0..others).map(|_| gate.teller())) {
            let (teller, waiting, metrics) = (teller?, waiting.clone(), metrics.clone());
            thread::spawn(move || attend(teller, &waiting, batch, &metrics));
        }
        Ok(Self { gate: gate.clone(), queue, readers: Semaphore::new(READERS) })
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
        self.queue.try_send((Instant::now(), call)).map_err(|_| Fault::unavailable("the server is overloaded"))?;
        result.await.map_err(|_| Fault::unavailable("the ledger did not take this; the server's log says why"))?
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        owner: String,
        work: impl FnOnce(&Gate) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let turn = tokio::time::timeout(PATIENCE, self.readers.acquire()).await;
        let _turn = turn.map_err(|_| Fault::unavailable("the server is overloaded"))?;
        let gate = self.gate.for_owner(owner);
        tokio::task::spawn_blocking(move || work(&gate)).await.map_err(Fault::unavailable)?
    }
}

fn attend(mut teller: Teller, waiting: &Mutex<Receiver<(Instant, Call)>>, batch: usize, metrics: &Metrics) {
    loop {
        let calls: Vec<_> = {
            let waiting = waiting.lock().unwrap_or_else(PoisonError::into_inner);
            let Ok(first) = waiting.recv() else { return };
            std::iter::once(first).chain(waiting.try_iter()).take(batch).collect()
        };
        let replies = teller.together(|gate| {
            let hear = |(since, call): (Instant, Call)| {
                if since.elapsed() > PATIENCE {
                    log("error", "a call waited too long for the ledger", json!({}));
                    return None;
                }
                catch_unwind(AssertUnwindSafe(|| call(gate))).ok()
            };
            calls.into_iter().filter_map(hear).collect::<Vec<_>>()
        });
        match replies {
            Ok(replies) => {
                metrics.committed(replies.len());
                replies.into_iter().for_each(|reply| reply());
            }
            Err(error) => log("error", "a commit failed", json!({ "cause": error.to_string() })),
        }
    }
}
