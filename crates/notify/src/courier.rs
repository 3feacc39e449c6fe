//! The process that delivers. It is started when there is something to send, and ends when there is nothing.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use gate::{Gate, Home};

use crate::Channel;
use crate::delivery::{has_work, send_what_is_due};

/// How long a burst has to gather, and so how often the outbox is looked at.
const GATHER: Duration = Duration::from_secs(2);
/// After this, what a channel has not taken waits for the next courier.
const LIFE: Duration = Duration::from_hours(24);

fn lock_file(home: &Home) -> PathBuf {
    home.state.join("courier.lock")
}

/// `None` while another courier is at work.
fn lock(home: &Home) -> Option<File> {
    File::create(lock_file(home)).ok().filter(|file| file.try_lock().is_ok())
}

/// Starts a courier unless one is at work or there is no channel. It waits for nothing, and its failure loses nothing.
pub fn wake(home: &Home) {
    if Channel::all(home).is_ok_and(|channels| !channels.is_empty()) && lock(home).is_some() {
        let _ = start(home);
    }
}

/// Takes up what an earlier courier left, as after a reboot.
pub fn catch_up(gate: &Gate) {
    let channels = Channel::all(gate.home()).unwrap_or_default();
    if !channels.is_empty() && has_work(gate, &channels).unwrap_or(false) {
        wake(gate.home());
    }
}

fn start(home: &Home) -> std::io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["notify", "courier"]).args([&home.state, &home.config]).current_dir("/");
    // An agent host waits for its hook's pipes to close, and may kill the hook's process group.
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()?;
    thread::Builder::new().spawn(move || child.wait()).map(drop)
}

pub fn courier(gate: &Gate) -> Result<()> {
    let (home, started) = (gate.home(), Instant::now());
    while let Some(lock) = lock(home) {
        loop {
            thread::sleep(GATHER);
            if !lock_file(home).exists() || started.elapsed() > LIFE {
                return Ok(());
            }
            let channels = Channel::all(home)?;
            // A ledger that is locked or full now may not be on the next round.
            if send_what_is_due(gate, &channels).and_then(|()| has_work(gate, &channels)).is_ok_and(|more| !more) {
                break;
            }
        }
        // Whoever added to the outbox just now saw the lock, and started no courier.
        drop(lock);
        if !has_work(gate, &Channel::all(home)?)? {
            break;
        }
    }
    Ok(())
}
