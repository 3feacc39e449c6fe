//! The way from async code to the ledger. Writes queue for writers, so that those who wait together share one commit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use gate::{Gate, Writer};
use ledger::Expected;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::fault::Fault;
use crate::flusher::{Flusher, Reply};
use crate::line::{Full, Line};
use crate::observe::{Metrics, log};

/// Few, so that one commit is being flushed and answered while the next is made.
const MOST_IN_A_COMMIT: usize = 32;
/// How long a commit that has room stays open for the flush before it. Other programs cannot write meanwhile.
const LONGEST_GATHERING: Duration = Duration::from_millis(1);
/// On PostgreSQL a commit costs four round trips whatever its size, so few writers take many checks each.
const POSTGRES_CHECKERS: usize = 2;
const MOST_IN_A_POSTGRES_COMMIT: usize = 128;
/// For other writes, whose statements each wait for the last.
const POSTGRES_WRITERS: usize = 8;
const READERS: usize = 4;
/// A call that has waited this long is dropped unheard, since its client has probably gone.
const PATIENCE: Duration = Duration::from_secs(6);
/// For a database that has frozen. What it commits later is counted, and allows nothing.
const TIME_LIMIT: Duration = Duration::from_secs(25);

/// It is given the owner's gate, or why it gets none.
type Work = Box<dyn FnOnce(Result<&Gate, Fault>) -> Reply + Send>;

/// What a check will look up, so that it can be read for many at once.
pub(crate) struct Lookup {
    pub(crate) job: String,
    pub(crate) key: Option<String>,
}

struct Call {
    owner: String,
    lookup: Option<Lookup>,
    since: Instant,
    work: Work,
}

type Calls = Arc<Line<Call>>;

pub(crate) struct Queue {
    /// With the embedded database, this is `writes` too.
    checks: Calls,
    writes: Calls,
    reads: Calls,
}

impl Queue {
    pub(crate) fn open(gate: &Gate, metrics: &Arc<Metrics>, runtime: &Handle) -> gate::Result<Self> {
        let flusher = Flusher::start(metrics.clone(), runtime.clone());
        let (checks, reads) = (Arc::new(Line::new()), one_by_one(gate, READERS));
        if gate.ledger()?.has_one_writer() {
            let (writer, line) = (gate.writer()?, checks.clone());
            thread::spawn(move || write_everything(writer, &line, &flusher));
            return Ok(Self { writes: checks.clone(), checks, reads });
        }
        let writes = one_by_one(gate, POSTGRES_WRITERS);
        for _ in 0..POSTGRES_CHECKERS {
            let (writer, checks, writes, flusher) = (gate.writer()?, checks.clone(), writes.clone(), flusher.clone());
            thread::spawn(move || write_checks(writer, &checks, &writes, &flusher));
        }
        Ok(Self { checks, writes, reads })
    }

    /// [`Queue::write`], for a check. In PostgreSQL one failed statement ends the whole commit, and then each check that
    /// shared it is made again alone.
    pub(crate) async fn check<T: Send + 'static>(
        &self,
        owner: String,
        lookup: Lookup,
        work: impl FnOnce(&Gate) -> Result<T, Fault> + Clone + Send + 'static,
    ) -> Result<T, Fault> {
        let since = Instant::now();
        let spare = (!Arc::ptr_eq(&self.checks, &self.writes)).then(|| (owner.clone(), work.clone()));
        match (try_in(&self.checks, owner, Some(lookup), work).await, spare) {
            (None, Some((owner, work))) if since.elapsed() < PATIENCE => self.write(owner, work).await,
            (answer, _) => answer.unwrap_or_else(not_taken),
        }
    }

    /// Returns once all that `work` recorded is on disk.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        owner: String,
        work: impl FnOnce(&Gate) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        try_in(&self.writes, owner, None, work).await.unwrap_or_else(not_taken)
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        owner: String,
        work: impl FnOnce(&Gate) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        try_in(&self.reads, owner, None, work).await.unwrap_or_else(not_taken)
    }
}

fn not_taken<T>() -> Result<T, Fault> {
    Err(Fault::unavailable("the ledger did not take this; the server's log says why"))
}

/// `None` if the call was dropped.
async fn try_in<T: Send + 'static>(
    line: &Line<Call>,
    owner: String,
    lookup: Option<Lookup>,
    work: impl FnOnce(&Gate) -> Result<T, Fault> + Send + 'static,
) -> Option<Result<T, Fault>> {
    let (sender, result) = oneshot::channel();
    let work = Box::new(move |gate: Result<&Gate, Fault>| -> Reply {
        let value = gate.and_then(work);
        Box::new(move || drop(sender.send(value)))
    });
    Call { owner, lookup, since: Instant::now(), work }.join(line);
    match tokio::time::timeout(TIME_LIMIT, result).await {
        Ok(answered) => answered.ok(),
        Err(_) => Some(Err(Fault::unavailable("the ledger does not answer"))),
    }
}

impl Call {
    fn join(self, line: &Line<Self>) {
        let Err((full, call)) = line.join(&self.owner.clone(), self) else { return };
        (call.work)(Err(match full {
            Full::ForThisOwner => {
                Fault::new(StatusCode::TOO_MANY_REQUESTS, "too many of this owner's requests are waiting")
            }
            Full::ForEveryone => Fault::unavailable("the server is overloaded"),
        }))();
    }

    fn expected(&self) -> Option<Expected<'_>> {
        self.lookup.as_ref().map(|Lookup { job, key }| Expected { owner: &self.owner, job, key: key.as_deref() })
    }

    fn hear(self, gate: &Gate) -> Option<Reply> {
        if self.since.elapsed() > PATIENCE {
            log("error", "a call waited too long for the ledger", json!({}));
            return None;
        }
        catch_unwind(AssertUnwindSafe(|| (self.work)(Ok(&gate.for_owner(self.owner))))).ok()
    }
}

/// A line whose calls each have transactions of their own.
fn one_by_one(gate: &Gate, threads: usize) -> Calls {
    let line = Calls::new(Line::new());
    for (gate, line) in std::iter::repeat_n((gate.clone(), line.clone()), threads) {
        thread::spawn(move || {
            loop {
                let (_turn, calls) = line.wait_and_take(1);
                calls.into_iter().filter_map(|call| call.hear(&gate)).for_each(|reply| reply());
            }
        });
    }
    line
}

fn hear_together(gate: &Gate, calls: Vec<Call>) -> impl Iterator<Item = Reply> {
    if let Ok(ledger) = gate.ledger() {
        ledger.expect(calls.iter().filter_map(Call::expected), gate::time::now());
    }
    calls.into_iter().filter_map(|call| call.hear(gate))
}

fn write_everything(mut writer: Writer, line: &Line<Call>, flusher: &Flusher) {
    loop {
        let (_, mut calls) = line.wait_and_take(MOST_IN_A_COMMIT);
        let replies = writer.together(&[], |gate| {
            let (mut replies, mut has_waited) = (Vec::new(), false);
            while !calls.is_empty() {
                replies.extend(hear_together(gate, calls));
                // Those who arrived meanwhile join this commit, which spares them a flush of their own.
                (_, calls) = line.try_take(MOST_IN_A_COMMIT - replies.len());
                // Its flush cannot start before the last has ended, and each commit rewrites the same dozen pages.
                if calls.is_empty() && replies.len() < MOST_IN_A_COMMIT && !std::mem::replace(&mut has_waited, true) {
                    flusher.wait_until_idle(LONGEST_GATHERING);
                    (_, calls) = line.try_take(MOST_IN_A_COMMIT - replies.len());
                }
            }
            replies
        });
        flusher.take(replies);
    }
}

/// A check whose owner is locked elsewhere waits for that in `writes`, where it holds up no other.
fn write_checks(mut writer: Writer, checks: &Line<Call>, writes: &Line<Call>, flusher: &Flusher) {
    loop {
        let (_turn, calls) = checks.wait_and_take(MOST_IN_A_POSTGRES_COMMIT);
        let owners: Vec<_> = calls.iter().map(|call| call.owner.clone()).collect();
        let replies = writer.together(&owners.iter().map(String::as_str).collect::<Vec<_>>(), |gate| {
            let is_locked = |call: &Call| gate.ledger().is_ok_and(|ledger| ledger.has_locked(&call.owner));
            let (locked, elsewhere): (Vec<_>, Vec<_>) = calls.into_iter().partition(is_locked);
            elsewhere.into_iter().for_each(|call| call.join(writes));
            hear_together(gate, locked).collect()
        });
        flusher.take(replies);
    }
}
