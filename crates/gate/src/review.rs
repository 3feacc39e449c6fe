//! A grant's reviewer: a program that is shown each action and can only narrow.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

/// For all of an action's reviewers together. It leaves the hook time to record the question.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(12);
const MAX_REPLY_BYTES: u64 = 16 << 10;

/// `Ok` only if `command` exits 0 in time and its first line is `proceed`.
pub(crate) fn review(command: &str, folder: &Path, input: String, deadline: Instant) -> Result<(), String> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).current_dir(folder).process_group(0);
    let child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut child = child.map_err(|error| format!("could not be started ({error})"))?;
    let group = Pid::from_child(&child);
    let (Some(mut stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) else {
        return Err("could not be started".into());
    };
    thread::spawn(move || stdin.write_all(input.as_bytes()));
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let lines: Vec<String> = BufReader::new(stdout.take(MAX_REPLY_BYTES)).lines().map_while(Result::ok).collect();
        sender.send((child.wait(), lines.join("\n")))
    });
    let Ok((status, reply)) = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())) else {
        // It may have ended by itself just now.
        let _ = kill_process_group(group, Signal::KILL);
        return Err(format!("did not answer within {} seconds", TIME_LIMIT.as_secs()));
    };
    let reply = reply.trim();
    let agrees = reply.lines().next().is_some_and(|first| first.trim().eq_ignore_ascii_case("proceed"));
    match status {
        Ok(status) if status.success() && agrees => Ok(()),
        _ if !agrees && !reply.is_empty() => Err(format!("said: {}", crate::text::line(&crate::redact(reply), 500))),
        Ok(status) if status.success() => Err("said nothing".into()),
        Ok(status) => Err(format!("failed ({status})")),
        Err(error) => Err(format!("failed ({error})")),
    }
}
