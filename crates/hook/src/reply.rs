//! What goes back to a host, whatever happens on the way.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use gate::Denial;
use serde_json::Value;

use crate::{Host, Payload, payload};

/// Hosts run the tool when a hook outlasts their timeout, so this is well inside the 30 seconds that are installed.
/// The program must end itself then, with [`TOO_LATE`] as its error.
pub const DEADLINE: Duration = Duration::from_secs(20);
pub const TOO_LATE: &str = "sayso [unavailable]: no decision came in 20 seconds, so nothing in this command ran. Do not look \
    for a way around it. Tell the owner to run: sayso doctor\n";
/// The exit status that makes every host block the call.
pub const BLOCKING_STATUS: u8 = 2;

/// The forms that most hosts take. Any further key in a denial would make Codex run the tool.
const DENY: &str = r#"{"decision":"block","reason":$text,"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":$text}}"#;
const ASK: &str = r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"ask","permissionDecisionReason":$text}}"#;
const BRIEF: &str = r#"{"hookSpecificOutput":{"hookEventName":"SessionStart","additionalContext":$text}}"#;
const TELL: &str = r#"{"hookSpecificOutput":{"hookEventName":$event,"additionalContext":$text}}"#;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The host's own rules still apply.
    Pass,
    Deny(String),
    /// The host's own prompt puts the question to the person.
    Ask(String),
    /// Text for the model, as its session starts.
    Brief(String),
    /// Text for the model, after a tool has run.
    Tell {
        event: String,
        text: String,
    },
}

impl Reply {
    pub(crate) fn ask(denial: &Denial) -> Self {
        let question = denial.question.map(|question| format!(" Recorded as {question}.")).unwrap_or_default();
        Self::Ask(format!(
            "sayso [{}]: {}{question} Unless the owner allows it now, nothing in this command runs, and the agent must \
             not look for a way around it.",
            denial.code.name(),
            gate::text::line(&denial.reason, 4000),
        ))
    }

    pub fn tell(payload: &Payload, news: Option<String>) -> Self {
        let event = payload.rest["hook_event_name"].as_str().unwrap_or_default().into();
        news.map_or(Self::Pass, |text| Self::Tell { event, text })
    }

    /// What a host is given on standard output.
    pub fn output(&self, host: Host) -> Option<String> {
        let (key, usual, text) = match self {
            Self::Pass => ("reply-pass", "none", ""),
            Self::Deny(reason) => ("reply-deny", DENY, reason.as_str()),
            Self::Ask(reason) => ("reply-ask", ASK, reason.as_str()),
            Self::Brief(text) => ("reply-brief", BRIEF, text.as_str()),
            Self::Tell { text, .. } => ("reply-tell", TELL, text.as_str()),
        };
        let form = Some(host.fact(key).unwrap_or(usual)).filter(|form| *form != "none")?;
        let event = if let Self::Tell { event, .. } = self { event.as_str() } else { "" };
        Some(form.replace("$event", &Value::from(event).to_string()).replace("$text", &Value::from(text).to_string()))
    }

    fn send(&self, host: Host) -> ExitCode {
        let is_sent = self.output(host).is_none_or(|output| writeln!(io::stdout(), "{output}").is_ok());
        if let Self::Deny(reason) = self {
            let _ = writeln!(io::stderr(), "{reason}");
        }
        // The status blocks even if the host has stopped listening.
        ExitCode::from(if matches!(self, Self::Deny(_)) || !is_sent { BLOCKING_STATUS } else { 0 })
    }
}

impl From<Denial> for Reply {
    fn from(denial: Denial) -> Self {
        Self::Deny(denial.to_string())
    }
}

/// Answers the payload on standard input: with what `work` gives, else with a refusal that says why not.
pub fn serve(named: Host, work: impl FnOnce(&Payload) -> Result<Reply, Denial>) -> ExitCode {
    let mut sender = named;
    let reply = guarded(|| {
        let payload = Payload::parse(named, &payload::read(io::stdin().lock())?)?;
        sender = payload.host;
        work(&payload)
    });
    reply.send(sender)
}

fn guarded(work: impl FnOnce() -> Result<Reply, Denial>) -> Reply {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Denial::unavailable(format!("sayso crashed: {}", said.unwrap_or("it gave no message"))))
    });
    outcome.unwrap_or_else(Reply::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_refusal_with_its_cause() {
        let reply = guarded(|| panic!("index 7 is out of range"));
        assert!(matches!(&reply, Reply::Deny(said) if said.contains("[unavailable]") && said.contains("index 7")));
    }

    #[test]
    fn every_form_of_every_host_is_json() {
        let text = || "a \"quoted\" $text\n".to_owned();
        for host in Host::known() {
            for reply in [Reply::Pass, Reply::Deny(text()), Reply::Ask(text()), Reply::Brief(text())] {
                assert!(reply.output(host).is_none_or(|output| serde_json::from_str::<Value>(&output).is_ok()));
            }
        }
    }
}
