//! What the audit could not tell is a result of its own, and never a pass. Its fix says how to settle it.

use crate::finding::Finding;
use crate::model::{Confidence, Lost, Outcome, Unknown};
use crate::rule::Rule;

pub(super) fn check(unknown: &Unknown) -> Finding {
    let Unknown { rule, at, path, lost } = unknown;
    let fix = match lost {
        Lost::Reply { file, function } => {
            let scope = if function.is_empty() { file.clone() } else { format!("{file}:{function}") };
            let advice = "Follow the reply yourself. If it only ever becomes text, and no tool runs, say so in \
                `sayso.toml`. If tools do run, put them behind a gate";
            stating(advice, *rule, "text-only", &scope)
        }
        Lost::Library => {
            let advice = "Find the function that runs the agent, and name it in `sayso.toml`, so that what starts it \
                is judged. Check its gate yourself. If no agent runs, remove the import, or keep it";
            stating(advice, *rule, "executors", "YOUR_FUNCTION")
        }
        Lost::Run { function } => {
            let advice = "Follow the last call on the path yourself. If it runs an agent, name it in `sayso.toml`, so \
                that this schedule is judged. If it does not, leave it";
            stating(advice, *rule, "executors", function)
        }
        Lost::Root { function } => {
            let advice = "Find out what makes the library call it. If that is a schedule or another service, name it \
                in `sayso.toml` as below, so that it is judged. If it is a person, list it under `user-started` instead, \
                or leave it";
            stating(advice, *rule, "triggers", function)
        }
        Lost::Program => format!(
            "Find out what the program does with the model. No statement in `sayso.toml` settles this. If it is an \
            agent, start it with `sayso run JOB -- COMMAND`. If it is not, leave it{}",
            and_say_so(*rule)
        ),
    };
    Finding {
        path: path.clone(),
        confidence: Confidence::Low,
        fix,
        ..Finding::new(*rule, Outcome::Unknown, at, format!("this {}", at.note))
    }
}

/// The fix for a gate that could not be read.
pub(super) fn gate_fix() -> String {
    let advice = "Read the gate yourself. If it calls a function that decides for every tool, and whose no stops the \
        tool, name that function in `sayso.toml`. If it is a setting, write its value out where it is used. If the \
        result stays unknown, make sure that a new tool would be stopped";
    stating(advice, Rule::NoGate, "gates", "YOUR_CHECK")
}

fn stating(advice: &str, rule: Rule, key: &str, name: &str) -> String {
    // A JSON string is also a TOML string, and stays on one line.
    format!("{advice}{}\n\n[audit]\n{key} = [{}]", and_say_so(rule), serde_json::Value::from(name))
}

fn and_say_so(rule: Rule) -> String {
    format!(", and say so here in a comment: `ax-audit-ignore:{}, REASON`.", rule.name())
}
