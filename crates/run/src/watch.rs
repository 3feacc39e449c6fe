//! Watches a running program: its end, the owner's stops and revocations, and its limits.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use consent::{Code, Stop, Time};
use gate::{Denial, Home, time};
use ledger::GrantId;
use sandbox::{Audience, Ending, Signal, Signaller, Terminal};
use tokio::signal::unix::{SignalKind, signal};

use crate::budget::Reached;
use crate::checkpoint::Checkpoint;
use crate::event::Event;
use crate::{AT_LIMIT, STOPPED};

const TICK: Duration = Duration::from_millis(250);
/// Between the polite signal and the final one. Nothing leaves the run meanwhile.
const GRACE_WHEN_STOPPED: Duration = Duration::from_millis(400);
/// A host gives its hook half a minute.
const TO_ANSWER_A_HOLD: Duration = Duration::from_secs(20);
const GRACE_AT_LIMIT: Duration = Duration::from_secs(3);

pub(crate) struct Watch<'a> {
    pub(crate) checkpoint: &'a Checkpoint,
    pub(crate) signaller: Signaller,
    pub(crate) terminal: Option<&'a Terminal>,
    pub(crate) seconds: Time,
    /// Set when the supervisor is sent SIGINT.
    pub(crate) interrupted: &'a AtomicBool,
    /// Grants that the sandbox itself is built on. It cannot be narrowed, so the run ends with them.
    pub(crate) built_on: &'a [GrantId],
    /// Where the owner's `sayso stop` leaves its reason for this run alone.
    pub(crate) stop_file: PathBuf,
}

/// Why the supervisor ended the program.
struct Halt {
    status: u8,
    remark: String,
}

impl Watch<'_> {
    /// Gives the run's status, a remark if it never started or the supervisor ended it, and [`Ending::unserved_ports`].
    pub(crate) fn until_ended(&self, events: &mpsc::Receiver<Event>) -> (u8, Option<String>, Vec<u16>) {
        // By the wall clock, which goes on while the machine sleeps.
        let mut deadline = time::now().saturating_add(self.seconds);
        let mut next_look = Instant::now() + TICK;
        let mut unanswered = None;
        let halt = loop {
            // However many events a program causes, they do not put the next look off.
            let patience = next_look.checked_duration_since(Instant::now()).ok_or(RecvTimeoutError::Timeout);
            let halt = match patience.and_then(|patience| events.recv_timeout(patience)) {
                Ok(Event::Ended(Ending { status, fault, unserved_ports })) => return (status, fault, unserved_ports),
                Ok(Event::Hold(action, reply)) => {
                    let _ = reply.send(self.ask_about(&action, &mut unanswered));
                    None
                }
                Ok(Event::Paused(signal)) => {
                    self.paused(signal);
                    None
                }
                Ok(Event::Suspend) => {
                    self.suspend(Audience::Itself);
                    None
                }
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
                Err(_) => {
                    let halt = self.poll();
                    next_look = Instant::now() + TICK;
                    halt
                }
            };
            if let Some(halt) = halt {
                break halt;
            }
        };
        self.refuse_all(&halt);
        self.signaller.signal_all(Signal::TERM);
        self.signaller.signal_all(Signal::CONT);
        let last_call = Instant::now() + if halt.status == STOPPED { GRACE_WHEN_STOPPED } else { GRACE_AT_LIMIT };
        loop {
            match events.recv_timeout(Duration::from_millis(50)) {
                Ok(Event::Ended(_)) | Err(RecvTimeoutError::Disconnected) => {
                    return (halt.status, Some(halt.remark), Vec::new());
                }
                _ if Instant::now() > last_call => self.signaller.signal_all(Signal::KILL),
                _ => {}
            }
        }
    }

    fn refuse_all(&self, halt: &Halt) {
        let _ = self.checkpoint.state.halted.set(Denial::new(Code::Stopped, &halt.remark));
    }

    /// A program suspends the run only in answer to a key, or it could put its own supervisor to sleep.
    fn paused(&self, signal: Signal) {
        if self.terminal.is_some_and(Terminal::was_just_typed_at) {
            self.suspend(Audience::Job);
        } else if signal != Signal::STOP {
            self.signaller.signal(Signal::CONT);
        }
    }

    /// Returns when the owner's shell lets the job go on.
    fn suspend(&self, audience: Audience) {
        self.signaller.signal_all(Signal::STOP);
        // What the program last wrote, such as to restore the screen, is still on its way.
        std::thread::sleep(Duration::from_millis(50));
        self.terminal.inspect(|terminal| terminal.release_keyboard());
        sandbox::obey(Signal::TSTP, audience);
        self.terminal.inspect(|terminal| terminal.take_keyboard()).inspect(|terminal| terminal.resize());
        self.signaller.signal_all(Signal::CONT);
    }

    /// Those of this machine count even while the ledger or the server cannot be reached.
    fn stops(&self) -> Vec<Stop> {
        let gate = &self.checkpoint.gate;
        let marked = gate.marked_stops().unwrap_or_default();
        let is_enough = marked.iter().any(|row| row.stop.halts(&self.checkpoint.caller.job, &[]));
        let rows = if is_enough { marked } else { gate.stops_anywhere().unwrap_or(marked) };
        rows.into_iter().map(|row| row.stop).collect()
    }

    fn stopped_by_owner(&self, stops: &[Stop]) -> Option<Halt> {
        let stop = stops.iter().find(|stop| stop.halts(&self.checkpoint.caller.job, &[]));
        let reason = stop.map(|stop| stop.reason.clone()).or_else(|| std::fs::read_to_string(&self.stop_file).ok())?;
        Some(Halt { status: STOPPED, remark: format!("Stopped by the owner: {reason}") })
    }

    fn poll(&self) -> Option<Halt> {
        let Checkpoint { gate, caller, .. } = self.checkpoint;
        // The job may have been brought to the front.
        self.terminal.inspect(|terminal| terminal.take_keyboard());
        let stops = self.stops();
        if let Some(halt) = self.stopped_by_owner(&stops) {
            return Some(halt);
        }
        let _ = self.checkpoint.record_progress();
        // While the ledger cannot be read, no grant stands.
        let grants = gate.standing(caller).unwrap_or_default();
        let ended = self.built_on.iter().find(|id| grants.iter().all(|standing| standing.id != id.0));
        self.checkpoint.remember(grants, stops);
        ended.map(|id| Halt {
            status: STOPPED,
            remark: format!("Stopped, because the grant {id} gave it paths or credentials, and has ended."),
        })
    }

    /// A night that was started at a terminal must not wait at each hold. So after one question that nobody answers, the
    /// next is put only once a key has been typed.
    fn ask_about(&self, action: &str, unanswered: &mut Option<Instant>) -> bool {
        let is_there =
            |terminal: &&Terminal| unanswered.is_none_or(|then| terminal.last_key().is_some_and(|key| key > then));
        let Some(terminal) = self.terminal.filter(is_there) else { return false };
        self.signaller.signal_all(Signal::STOP);
        let asked = Instant::now();
        let still_wanted = || asked.elapsed() < TO_ANSWER_A_HOLD && self.stopped_by_owner(&self.stops()).is_none();
        let is_allowed = terminal.confirm(&format!("sayso: {action} Allow it once?"), still_wanted);
        *unanswered = (asked.elapsed() >= TO_ANSWER_A_HOLD).then(Instant::now);
        self.signaller.signal_all(Signal::CONT);
        // A full-screen program then draws itself again.
        self.signaller.signal(Signal::WINCH);
        is_allowed
    }

    /// The program is frozen while a person is asked.
    fn at_limit(&self, reached: &Reached) -> Option<Halt> {
        self.signaller.signal_all(Signal::STOP);
        let question = format!("sayso: this run is at a limit: {}. {}", reached.what, reached.more);
        let asked = Instant::now();
        self.interrupted.store(false, Ordering::SeqCst);
        let still_wanted = || {
            asked.elapsed() < Duration::from_secs(600)
                && !self.interrupted.load(Ordering::SeqCst)
                && self.stopped_by_owner(&self.stops()).is_none()
        };
        if self.terminal.is_some_and(|terminal| terminal.confirm(&question, still_wanted)) {
            let run = self.checkpoint.caller.origin.run.as_deref().unwrap_or_default();
            let remark = format!("At a limit ({}), a person at the terminal let it go on.", reached.what);
            let _ = self.checkpoint.gate.note_run(run, |notice| notice.remarks.push(remark));
            self.signaller.signal_all(Signal::CONT);
            return None;
        }
        let remark = format!("Stopped at a limit: {}. Its work is kept.", reached.what);
        let halt = self.stopped_by_owner(&self.stops()).unwrap_or(Halt { status: AT_LIMIT, remark });
        self.refuse_all(&halt);
        Some(halt)
    }
}

pub(crate) fn stop_file(home: &Home, run: &str) -> PathBuf {
    home.state.join("runs").join(run).join("stop")
}

/// A run's folder is there from before its notice opens until after it closes, but only on its own machine.
pub fn has_folder(home: &Home, run: &str) -> bool {
    stop_file(home, run).parent().is_some_and(std::path::Path::exists)
}

/// Ends one run within a second, and leaves its job as it is. `run` is its key.
pub fn stop_run(home: &Home, run: &str, reason: &str) -> std::io::Result<()> {
    let file = stop_file(home, run);
    let draft = file.with_extension("new");
    std::fs::write(&draft, reason).and_then(|()| std::fs::rename(draft, file))
}

/// Passes the supervisor's signals on, so that it lives to tidy up, and gives a flag that SIGINT sets. Call it inside
/// the runtime.
pub(crate) fn pass_signals(
    signaller: &Signaller,
    terminal: Option<&Arc<Terminal>>,
    events: &mpsc::Sender<Event>,
) -> std::io::Result<Arc<AtomicBool>> {
    let interrupted = Arc::<AtomicBool>::default();
    let passed = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];
    for wanted in passed.into_iter().chain([Signal::WINCH, Signal::TSTP]) {
        let mut arrivals = signal(SignalKind::from_raw(wanted.as_raw()))?;
        let (signaller, terminal) = (signaller.clone(), terminal.map(Arc::downgrade).unwrap_or_default());
        let (events, interrupted) = (events.clone(), interrupted.clone());
        tokio::spawn(async move {
            while arrivals.recv().await.is_some() {
                interrupted.fetch_or(wanted == Signal::INT, Ordering::SeqCst);
                match terminal.upgrade() {
                    Some(terminal) if wanted == Signal::WINCH => terminal.resize(),
                    _ if wanted == Signal::TSTP => drop(events.send(Event::Suspend)),
                    _ => signaller.signal(wanted),
                }
            }
        });
    }
    Ok(interrupted)
}
