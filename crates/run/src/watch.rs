//! Watches a running program: its end, the owner's stops and revocations, and its limits.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use consent::{Code, Time};
use gate::{Denial, time};
use ledger::GrantId;
use sandbox::{Remote, Signal, Terminal};
use tokio::signal::unix::{SignalKind, signal};

use crate::budget::Reached;
use crate::checkpoint::Checkpoint;
use crate::{AT_LIMIT, STOPPED};

const TICK: Duration = Duration::from_millis(250);
/// Between the polite signal and the final one. Nothing leaves the run meanwhile.
const GRACE_WHEN_STOPPED: Duration = Duration::from_millis(400);
const GRACE_AT_LIMIT: Duration = Duration::from_secs(3);

pub(crate) enum Event {
    Ended(u8),
    /// The reply says whether the run may go on.
    Limit(Reached, mpsc::Sender<bool>),
}

pub(crate) struct Watch<'a> {
    pub(crate) checkpoint: &'a Checkpoint,
    pub(crate) remote: Remote,
    pub(crate) terminal: Option<&'a Terminal>,
    pub(crate) seconds: Time,
    /// Grants that the sandbox itself is built on. It cannot be narrowed, so the run ends with them.
    pub(crate) built_on: &'a [GrantId],
}

/// Why the supervisor ended the program.
struct Halt {
    status: u8,
    remark: String,
}

impl Watch<'_> {
    /// Gives the run's status, and a remark if the supervisor ended it.
    pub(crate) fn until_ended(&self, events: &mpsc::Receiver<Event>) -> (u8, Option<String>) {
        // By the wall clock, which goes on while the machine sleeps.
        let mut deadline = time::now().saturating_add(self.seconds);
        let halt = loop {
            let halt = match events.recv_timeout(TICK) {
                Ok(Event::Ended(status)) => return (status, None),
                Ok(Event::Limit(reached, reply)) => {
                    let halt = self.at_limit(&reached);
                    let _ = reply.send(halt.is_none());
                    halt
                }
                Err(_) if time::now() > deadline => {
                    let span = time::span(self.seconds);
                    let halt = self.at_limit(&Reached {
                        what: format!("it has run for {span}"),
                        more: format!("Allow another {span}?"),
                    });
                    deadline = time::now().saturating_add(self.seconds);
                    halt
                }
                Err(_) => self.look_around(),
            };
            if let Some(halt) = halt {
                break halt;
            }
        };
        self.close_doors(&halt);
        self.remote.signal_all(Signal::TERM);
        self.remote.signal_all(Signal::CONT);
        let last_call = Instant::now() + if halt.status == STOPPED { GRACE_WHEN_STOPPED } else { GRACE_AT_LIMIT };
        loop {
            match events.recv_timeout(Duration::from_millis(50)) {
                Ok(Event::Ended(_)) | Err(RecvTimeoutError::Disconnected) => return (halt.status, Some(halt.remark)),
                _ if Instant::now() > last_call => self.remote.signal_all(Signal::KILL),
                _ => {}
            }
        }
    }

    fn close_doors(&self, halt: &Halt) {
        let _ = self.checkpoint.memory.halted.set(Denial::new(Code::Stopped, &halt.remark));
    }

    fn stopped_by_owner(&self) -> Option<Halt> {
        let stops = self.checkpoint.gate.marked_stops().unwrap_or_default();
        let stop = stops.into_iter().find(|row| row.stop.halts(&self.checkpoint.caller.job, &[]))?;
        Some(Halt { status: STOPPED, remark: format!("Stopped by the owner: {}", stop.stop.reason) })
    }

    fn look_around(&self) -> Option<Halt> {
        let Checkpoint { gate, caller, .. } = self.checkpoint;
        if let Some(halt) = self.stopped_by_owner() {
            return Some(halt);
        }
        let _ = self.checkpoint.record_progress();
        // While the ledger cannot be read, no grant stands.
        let grants = gate.standing(caller).unwrap_or_default();
        let ended = self.built_on.iter().find(|id| grants.iter().all(|standing| standing.id != id.0));
        self.checkpoint
            .remember(grants, gate.marked_stops().unwrap_or_default().into_iter().map(|row| row.stop).collect());
        ended.map(|id| Halt {
            status: STOPPED,
            remark: format!("Stopped, because the grant {id} gave it paths or credentials, and has ended."),
        })
    }

    /// The program is frozen while a person is asked.
    fn at_limit(&self, reached: &Reached) -> Option<Halt> {
        self.remote.signal_all(Signal::STOP);
        let question = format!("sayso: this run is at a limit: {}. {}", reached.what, reached.more);
        let asked = Instant::now();
        let still_wanted = || asked.elapsed() < Duration::from_secs(600) && self.stopped_by_owner().is_none();
        if self.terminal.is_some_and(|terminal| terminal.confirm(&question, still_wanted)) {
            let run = self.checkpoint.caller.origin.run.as_deref().unwrap_or_default();
            let remark = format!("At a limit ({}), a person at the terminal let it go on.", reached.what);
            let _ = self.checkpoint.gate.note_run(run, |notice| notice.remarks.push(remark));
            self.remote.signal_all(Signal::CONT);
            return None;
        }
        let remark = format!("Stopped at a limit: {}. Its work is kept.", reached.what);
        let halt = self.stopped_by_owner().unwrap_or(Halt { status: AT_LIMIT, remark });
        self.close_doors(&halt);
        Some(halt)
    }
}

/// Passes the supervisor's signals on, so that it lives to tidy up. Call it inside the runtime.
pub(crate) fn pass_signals(remote: &Remote, terminal: Option<&Arc<Terminal>>) -> std::io::Result<()> {
    for wanted in [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2, Signal::WINCH] {
        let mut arrivals = signal(SignalKind::from_raw(wanted.as_raw()))?;
        let (remote, terminal) = (remote.clone(), terminal.map(Arc::downgrade).unwrap_or_default());
        tokio::spawn(async move {
            while arrivals.recv().await.is_some() {
                match terminal.upgrade() {
                    Some(terminal) if wanted == Signal::WINCH => terminal.resize(),
                    _ => remote.signal(wanted),
                }
            }
        });
    }
    Ok(())
}
