//! What goes back to a host, whatever happens on the way.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use gate::Denial;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Hosts run the tool when a hook outlasts their timeout, so this is well inside the one that is installed.
pub(crate) const DEADLINE: Duration = Duration::from_secs(20);
/// Only the pages that are used cost anything, and a stack overflow cannot be caught.
const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    stdout: String,
    stderr: String,
    blocks: bool,
}

impl Reply {
    /// Says nothing, so that the host's own rules still apply.
    pub fn pass() -> Self {
        Self::default()
    }

    /// For Claude Code alone: its own prompt puts the question to the person.
    pub(crate) fn ask(denial: &Denial) -> Self {
        let question = denial.question.map(|question| format!(" Recorded as {question}.")).unwrap_or_default();
        let reason = format!(
            "sayso [{}]: {}{question} Unless the owner allows it now, nothing in this command runs, and the agent must \
             not look for a way around it.",
            denial.code.name(),
            gate::text::line(&denial.reason, 4000),
        );
        let answer =
            json!({ "hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": reason });
        Self { stdout: json!({ "hookSpecificOutput": answer }).to_string(), ..Self::default() }
    }

    /// Gives the model `text` as its session starts.
    pub fn brief(text: &str) -> Self {
        let answer = json!({ "hookEventName": "SessionStart", "additionalContext": text });
        Self { stdout: json!({ "hookSpecificOutput": answer }).to_string(), ..Self::default() }
    }

    pub fn send(&self) -> ExitCode {
        // The status blocks even if the host has stopped listening.
        let sent = self.stdout.is_empty() || writeln!(io::stdout(), "{}", self.stdout).is_ok();
        if !self.stderr.is_empty() {
            let _ = writeln!(io::stderr(), "{}", self.stderr);
        }
        ExitCode::from(if self.blocks || !sent { 2 } else { 0 })
    }
}

/// The one form that all three hosts obey. Any further key would make Codex run the tool.
impl From<Denial> for Reply {
    fn from(denial: Denial) -> Self {
        let reason = denial.to_string();
        let answer =
            json!({ "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason });
        let stdout = json!({ "decision": "block", "reason": reason, "hookSpecificOutput": answer }).to_string();
        Self { stdout, stderr: reason, blocks: true }
    }
}

/// The reply that `work` gives in time, else a refusal that says why there is none.
pub fn guarded(work: impl FnOnce() -> Result<Reply, Denial> + Send + 'static) -> Reply {
    guarded_for(DEADLINE, work)
}

fn guarded_for(deadline: Duration, work: impl FnOnce() -> Result<Reply, Denial> + Send + 'static) -> Reply {
    let (sender, receiver) = mpsc::sync_channel(1);
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Denial::unavailable(format!("sayso crashed: {}", said.unwrap_or("it gave no message"))))
        });
        sender.send(outcome)
    });
    let outcome =
        worker.map_err(|error| Denial::unavailable(format!("no thread could be started: {error}"))).and_then(|_| {
            receiver.recv_timeout(deadline).unwrap_or_else(|error| match error {
                RecvTimeoutError::Timeout => {
                    Err(Denial::unavailable(format!("no decision came in {} seconds", deadline.as_secs())))
                }
                RecvTimeoutError::Disconnected => Err(Denial::unavailable("sayso crashed")),
            })
        });
    outcome.unwrap_or_else(Reply::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_refusal_with_its_cause() {
        let reply = guarded(|| panic!("index 7 is out of range"));
        assert!(
            reply.blocks && reply.stderr.contains("[unavailable]") && reply.stderr.contains("index 7"),
            "{reply:?}"
        );
    }

    #[test]
    fn a_late_yes_is_a_refusal() {
        let (_held, never) = mpsc::channel::<()>();
        let reply = guarded_for(Duration::from_millis(10), move || {
            Ok(never.recv().map_or_else(|_| Reply::pass(), |()| Reply::pass()))
        });
        assert!(reply.blocks && reply.stderr.contains("no decision came"), "{reply:?}");
    }
}
