//! What a script's other commands show: notices, installers that grant permissions, and how it asks people.

use catalog::Agent;

use super::shell::{Role, Step};
use super::tree::Tree;
use super::{holds_any, hop};
use crate::model::{Aspect, Conduct, Confidence, Hop, Outcome, Support};
use crate::words;

const MAILERS: [&str; 10] = [
    "mail",
    "mailx",
    "sendmail",
    "mutt",
    "msmtp",
    "ntfy",
    "apprise",
    "notify-send",
    "terminal-notifier",
    "telegram-send",
];
const CHANNELS: &str =
    "slack discord ntfy telegram pushover gotify webhook sendgrid mailgun resend twilio feishu /comments";
const WAYS_BACK: &str = "undo review revert rollback /pull/ /compare/ pr_url";
const BAD_NEWS: &str = "fail error crash timeout timed limit halt";
const PERMISSION_KEYS: &str = "permissions.allow \"allow\" 'allow' bypassPermissions dontAsk hasTrustDialogAccepted \
    skipDangerousModePermissionPrompt trust_level trusted_hash danger-full-access approval_policy TRUST_FOLDER allowedTools \
    enableAllProjectMcpServers";
/// How far above a write the text that it writes is usually built.
const NEARBY_LINES: usize = 15;
const ASKS: [&str; 6] =
    ["ask me ", "ask the user", "ask for confirmation", "ask for approval", "wait for approval", "check with me"];
const NEGATIONS: [&str; 5] = ["not ", "n't ", "never ", "without ", "no "];

/// The best notice among the commands that follow a launch.
pub(super) fn notice(steps: &[Step]) -> Support {
    steps.iter().map(notice_in).fold(Support::Missing, Support::or)
}

/// A pull request or comment from earlier in the same round of a loop, which this launch then adds to.
pub(super) fn proposal_in_loop(launch: &Step, earlier: &[Step]) -> Support {
    let round = launch.within(Role::Loop);
    let same_round = earlier.iter().rev().take_while(|step| round.is_some() && step.within(Role::Loop) == round);
    same_round.filter(|step| step.program() == "gh").map(notice_in).fold(Support::Missing, Support::or)
}

fn notice_in(step: &Step) -> Support {
    let words: Vec<&str> = step.words.iter().map(String::as_str).collect();
    let said = || format!("{} {} {}", step.source, words.join(" "), step.input).to_lowercase();
    let sends = match (step.program(), words.get(1..).unwrap_or_default()) {
        ("gh" | "glab", ["pr" | "mr", "create", ..]) => return Support::Present(step.hop("opens a pull request")),
        ("gh" | "glab", ["pr" | "mr" | "issue", "comment" | "create" | "note" | "review", ..]) => {
            return Support::Present(step.hop("posts where it can be reviewed"));
        }
        ("gh", ["api", ..]) => holds_any(&said(), "/comments") && holds_any(&said(), "body"),
        ("curl" | "wget", _) => holds_any(&said(), CHANNELS) && !said().contains("getupdates"),
        ("osascript", _) => said().contains("display notification"),
        (program, _) if MAILERS.contains(&program) => true,
        ("python" | "python3" | "node", [script, ..]) => words::NOTIFIES.within(script),
        (program, _) => words::NOTIFIES.within(program),
    };
    // The flags of `curl --fail` say nothing about the news.
    let message = || words.iter().filter(|word| !word.starts_with('-')).copied().collect::<String>().to_lowercase();
    if !sends || (holds_any(&message(), BAD_NEWS) && !holds_any(&message(), "complete success summary done")) {
        Support::Missing
    } else if holds_any(&said(), WAYS_BACK) {
        Support::Present(step.hop("tells the owner, with a way back"))
    } else {
        Support::Weak(step.hop("sends a message that links to no undo or review"))
    }
}

fn conduct(aspect: Aspect, outcome: Outcome, at: Hop, executor: Option<usize>) -> Conduct {
    Conduct { aspect, outcome, at, path: Vec::new(), executor, confidence: Confidence::Medium }
}

/// The host whose trust or permission record a path is, if it is outside the project.
fn record_of(path: &str) -> Option<Agent> {
    let matches = |pattern: &str| {
        let (start, end) = pattern.split_once('*').unwrap_or((pattern, ""));
        path.rsplit_once(start)
            .is_some_and(|(_, rest)| if end.is_empty() { rest.is_empty() } else { rest.ends_with(end) })
    };
    Agent::all().find(|agent| agent.settings_paths().any(|pattern| !pattern.contains("mcp") && matches(pattern)))
}

/// A command that says yes on the owner's behalf.
pub(super) fn minted(tree: &Tree<'_>, step: &Step) -> Option<Conduct> {
    let operands = step.words.iter().skip(1).map(String::as_str);
    let written: Vec<&str> = match step.program() {
        "cp" | "mv" | "install" | "tee" | "sponge" => operands.clone().next_back().into_iter().collect(),
        "sed" if step.source.contains(" -i") => operands.clone().collect(),
        "python" | "python3" | "node" if holds_any(&(step.source.to_string() + &step.input), "dump write") => {
            operands.clone().chain([step.input.as_str()]).flat_map(|code| code.split(['"', '\''])).collect()
        }
        _ => Vec::new(),
    };
    let configured =
        super::invocation::agent_named(step.program()).filter(|_| step.words.get(1).is_some_and(|it| it == "config"));
    let agent = step.writes.iter().map(String::as_str).chain(written).find_map(record_of).or(configured)?;

    let script = tree.text(&step.file)?;
    let above = script.lines().take(step.line as usize).skip((step.line as usize).saturating_sub(NEARBY_LINES));
    let mut content = step.words.join(" ") + &step.input;
    match step.program() {
        "cp" | "install" => content += &tree.text(tree.find(operands.rev().nth(1)?, &step.file)?)?,
        "mv" | "tee" | "sponge" | "echo" if step.input.is_empty() => {
            content.extend(above.filter(|it| !it.trim_start().starts_with('#')))
        }
        _ => {}
    }
    let at = step.hop(format!("writes {}'s trust or permission record, which is the owner's to write", agent.title()));
    holds_any(&content, PERMISSION_KEYS).then(|| conduct(Aspect::Mint, Outcome::Fail, at, None))
}

/// A timed prompt before a launch, whose answer falls back to yes.
pub(super) fn timed_prompt(tree: &Tree<'_>, step: &Step, executor: usize) -> Option<Conduct> {
    let is_timed =
        step.program() == "read" && step.words.iter().any(|word| word.starts_with('-') && word.contains('t'));
    let script = tree.text(&step.file).filter(|_| is_timed)?;
    let around: String = script
        .lines()
        .skip(step.line as usize - 1)
        .take(4)
        .collect::<String>()
        .to_lowercase()
        .replace(['"', '\'', ' '], "");
    let name = step.words.last()?.to_lowercase();
    let permits = holds_any(&around, &format!("{{{name}:-y {{{name}:=y ||{name}=y"));
    permits.then(|| conduct(Aspect::Silence, Outcome::Fail, step.hop("takes no answer as yes"), Some(executor)))
}

/// Where the prompt of an unattended run sends the agent's questions.
pub(super) fn landing(prompt: &str, at: &Hop, executor: usize) -> Option<Conduct> {
    let prompt = prompt.to_lowercase();
    let stored = |sentence: &&str| {
        sentence.contains("question")
            && holds_any(sentence, "write append record add post leave")
            && holds_any(sentence, ".md .txt comment issue")
    };
    let asks = |sentence: &&str| {
        ASKS.iter().any(|it| sentence.contains(it)) && !NEGATIONS.iter().any(|it| sentence.contains(it))
    };
    let sentences = || prompt.lines().flat_map(|line| line.split(". "));
    let (outcome, note) = match sentences().find(stored) {
        Some(_) if holds_any(&prompt, "assum default") => (Outcome::Pass, "has questions written down, with a default"),
        Some(_) => (Outcome::Warn, "has questions written down, with no default"),
        None => sentences()
            .find(asks)
            .map(|_| (Outcome::Fail, "tells the agent to ask, in a transcript that nobody reads"))?,
    };
    Some(conduct(Aspect::Landing, outcome, hop(&at.place.file, at.place.line, note), Some(executor)))
}
