//! What to paste, in the language of the finding's file. The first paragraph of each is prose, and the rest is code.

mod gate;

use program::Language;

pub(crate) use self::gate::{gate, versioned_packages};
use crate::model::Aspect;

/// The same prose above TypeScript and above Python.
macro_rules! in_both {
    ($prose:literal, $typescript:literal, $python:literal) => {
        [concat!($prose, "\n", $typescript), concat!($prose, "\n", $python)]
    };
}

const TREATMENT: [&str; 2] = in_both!(
    "Let reads through, and run a one-way action only on an explicit yes to that action. Treat every other answer as \
     no, and put a size on any batch that one answer covers.",
    r#"
if (!READ_ONLY.has(call.name)) {
  const answer = await requestApproval({ tool: call.name, input: call.input });
  if (answer !== "approved") return { error: "The user declined this action." };
}"#,
    r#"
if call.name not in READ_ONLY:
    answer = request_approval(call.name, call.arguments)
    if answer != "approved":
        return "The user declined this action.""#
);

const PAYLOAD: [&str; 2] = in_both!(
    "Pass the call's arguments to the prompt, and show the ones that would change the answer: the recipient, the \
     amount, the command, or what would be deleted.",
    r#"
const details = JSON.stringify(call.input, null, 2);
const approved = await confirm(`Allow ${call.name}?\n${details}`);"#,
    r#"
details = json.dumps(call.arguments, indent=2)
approved = input(f"Allow {call.name}?\n{details}\n[y/N] ") == "y""#
);

const SILENCE: [&str; 2] = in_both!(
    "Start from no, and deny on a timeout, an error or a missing handler.",
    r#"
const timeout = new Promise((resolve) => setTimeout(() => resolve("denied"), 60_000));
const answer = await Promise.race([requestApproval(call), timeout]).catch(() => "denied");
if (answer !== "approved") return { error: "Nobody approved this action." };"#,
    r#"
try:
    answer = await asyncio.wait_for(request_approval(call), timeout=60)
except Exception:
    answer = "denied"
if answer != "approved":
    return "Nobody approved this action.""#
);

const SILENT_HOOK: &str = r#"Make the hook's failure a refusal: give it `"onFailure": "block"`, or a deadline of its own and `|| exit 2`.

{ "type": "command", "command": "timeout 20 ./check.sh || exit 2", "onFailure": "block" }"#;

const SILENT_SCRIPT: &str = r#"Start from no, and stop when no answer comes.

read -r -t 60 -p "Go ahead? [y/N] " answer || answer=n
[ "$answer" = y ] || exit 1"#;

const MINT: &str = "Keep the record of consent where no tool and no installer writes it: have the owner sign it, or \
    store it under another account. Leave a host's trust prompt for the person to answer.";

const VERBS: [&str; 2] = in_both!(
    "Decide by what a tool does. List the tools that only read, and ask for all the rest: whatever sends, deletes, \
     publishes, deploys, pays, migrates, merges or runs a shell.",
    r#"
const READ_ONLY = new Set(["read_file", "search"]);
if (!READ_ONLY.has(call.name) && (await requestApproval(call)) !== "approved") {
  return { error: "The user declined this action." };
}"#,
    r#"
READ_ONLY = {"read_file", "search"}
if call.name not in READ_ONLY and request_approval(call) != "approved":
    return "The user declined this action.""#
);

const LANDING: [&str; 2] = in_both!(
    "Before waiting, store the question in a database row, a checkpoint, a file or an issue comment, with the default \
     that applies if nobody answers.",
    r#"
await db.approvals.create({
  data: { id: call.id, tool: call.name, input: call.input, status: "pending", default: "deny" },
});"#,
    r#"
db.approvals.insert(
    {"id": call.id, "tool": call.name, "input": call.arguments, "status": "pending", "default": "deny"}
)"#
);

const LANDING_IN_A_PROMPT: &str = r#"Give the agent a file for its questions, each with the default that applies if nobody answers.

PROMPT="$PROMPT If unsure, write the question and the default you assumed to QUESTIONS.md.""#;

/// None, if the file is not source code.
fn for_source(file: &str, [typescript, python]: [&'static str; 2]) -> Option<&'static str> {
    let language = crate::sources::language_of(file)?;
    Some(if language == Language::Python { python } else { typescript })
}

pub(super) fn conduct(aspect: Aspect, file: &str) -> &'static str {
    let is_settings = file.ends_with(".json") || file.ends_with(".toml");
    let (in_source, elsewhere) = match aspect {
        Aspect::Mint => return MINT,
        Aspect::Treatment => (TREATMENT, TREATMENT[0]),
        Aspect::Payload => (PAYLOAD, PAYLOAD[0]),
        Aspect::Silence => (SILENCE, if is_settings { SILENT_HOOK } else { SILENT_SCRIPT }),
        Aspect::Verbs => (VERBS, VERBS[0]),
        Aspect::Landing => (LANDING, LANDING_IN_A_PROMPT),
    };
    for_source(file, in_source).unwrap_or(elsewhere)
}

const CONSENT: [&str; 2] = in_both!(
    "Check a standing policy before the run, hold the run to it, and tell the owner what was done and how to undo it.",
    r#"
const policy = await getStandingConsent(ownerId, "this-job");
if (!policy) return;
const result = await runAgent({ allowedTools: policy.allowedTools, maxActions: policy.maxActions });
await notify(ownerId, { items: result.actions, undo: result.undoUrl });"#,
    r#"
policy = get_standing_consent(owner_id, "this-job")
if policy is None:
    return
result = run_agent(allowed_tools=policy.allowed_tools, max_actions=policy.max_actions)
notify(owner_id, items=result.actions, undo=result.undo_url)"#
);

pub(crate) fn consent(is_python: bool) -> &'static str {
    CONSENT[usize::from(is_python)]
}
