//! What a script's variables and loops are taken to mean, where its text leaves that open.

use crate::launch::holds_any;
use crate::launch::invocation::agent_named;

const LIFTS: &str =
    "yolo danger skip_perm skip-perm skipperm bypass unsafe auto_approve auto-approve full_access full-access";
/// A loop with one of these in its head works through what the user gave it, tries one thing again, or fans out.
const NOT_UNPROMPTED: &str = "read $# ${# getopts attempt retry retries tries agents workers parallel";
const PROGRAM_ENDINGS: [&str; 7] = ["_bin", "_cmd", "_cli", "_path", "_exe", "_command", "_code"];
/// How many words of a value are weighed.
const MAX_WORDS: usize = 256;

/// Whether a name or a test is about switching the gate off, which is judged as it ships.
pub(super) fn lifts_the_gate(text: &str) -> bool {
    holds_any(&text.to_ascii_lowercase(), LIFTS)
}

/// The host that a variable such as `CLAUDE_BIN` is named after.
pub(super) fn host_in(name: &str) -> Option<String> {
    let name = name.to_ascii_lowercase();
    let stem = PROGRAM_ENDINGS.iter().fold(name.as_str(), |stem, ending| stem.strip_suffix(ending).unwrap_or(stem));
    agent_named(stem).filter(|_| stem.len() < name.len()).map(|_| stem.into())
}

/// Of several possible values, the first that says most about a launch, if any says something.
pub(super) fn most_telling(values: &[String]) -> Option<usize> {
    let tells =
        |word: &&str| word.starts_with('-') || agent_named(word).is_some() || holds_any(word, "bypass danger Bash .sh");
    let weights = values.iter().map(|value| value.split([' ', '\n']).take(MAX_WORDS).filter(tells).count());
    weights.enumerate().rev().max_by_key(|(_, weight)| *weight).filter(|(_, weight)| *weight > 0).map(|(at, _)| at)
}

/// Whether a loop, given by its text and the name of the function around it, goes on with nobody asking.
pub(super) fn goes_on_by_itself(text: &str, function: &str) -> bool {
    let line = text.lines().next().unwrap_or_default();
    let head = line.split("; do").next().unwrap_or(line);
    let is_over_items = head.starts_with("for ") && !head.starts_with("for ((") || head.starts_with("select ");
    let counts = holds_any(head, "seq .. jot") && !head.contains("../");
    let context = format!("{head} {function}").to_ascii_lowercase();
    (counts || !is_over_items) && !holds_any(&context.replace("ready", "").replace("thread", ""), NOT_UNPROMPTED)
}
