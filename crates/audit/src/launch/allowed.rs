//! What one rule of an allow list, such as `Bash(git push:*)`, lets an agent do.

use effects::shell::UNKNOWN;

use crate::host_policy::is_unscoped_shell;
use crate::model::{Stakes, Tool};
use crate::words;

const EDITORS: &str = "Write Edit MultiEdit NotebookEdit write write_file replace WriteFileTool EditTool fs_write";
const READERS: &str = "cat ls grep rg find head tail wc echo printf printenv jq yq sort uniq cut tr diff date pwd \
    which tree stat file du test true cd sleep basename dirname";
const READING_VERBS: &str = "view list diff log status show search blame checks rev-parse ls-files fetch describe";
/// With any arguments, these reach other machines or run any code.
const OPEN_ENDED: &str = "git gh curl wget ssh scp rsync aws gcloud az kubectl helm terraform docker psql mysql vercel \
    flyctl wrangler mail sendmail rm python python3 node";
/// What these do is shown to the people who review it.
const PROPOSALS: [&str; 7] = ["comment", "review", "label", "pr create", "issue create", "issue edit", "pr edit"];

fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub(crate) fn tool(rule: &str) -> Tool {
    let name = if rule.contains(UNKNOWN) { "a list of tools that could not be resolved" } else { rule };
    Tool { name: name.into(), stakes: stakes(rule), defined: None, acts: None }
}

fn stakes(rule: &str) -> Stakes {
    let (tool, scope) = rule.split_once('(').unwrap_or((rule, ""));
    if tool.contains(UNKNOWN) {
        Stakes::Unresolved
    } else if is_unscoped_shell(rule) {
        Stakes::OneWay
    } else if let Some(remote) = tool.strip_prefix("mcp__") {
        remote.split_once("__").map_or(Stakes::Remote, |(_, name)| remote_stakes(name))
    } else if words::SHELLS.is(tool) {
        command_stakes(scope.trim_end_matches([')', '*', ':', ' ']))
    } else if listed(EDITORS, tool) {
        Stakes::Reversible
    } else {
        Stakes::Read
    }
}

fn remote_stakes(name: &str) -> Stakes {
    let spaced = name
        .replace(['_', '-'], " ")
        .replace("create pull request", "pr create")
        .replace("create issue", "issue create");
    match crate::tool_names::stakes_by_name(name) {
        Some(Stakes::Read) => Stakes::Read,
        _ if is_proposal(&spaced) => Stakes::Draft,
        stakes => stakes.unwrap_or(Stakes::Remote),
    }
}

fn is_proposal(text: &str) -> bool {
    PROPOSALS.iter().any(|proposal| text.contains(proposal)) && !(words::DESTROYS | words::COMMITS).within(text)
}

fn command_stakes(command: &str) -> Stakes {
    let words: Vec<&str> = command.split_whitespace().collect();
    match words[..] {
        [program, ..] if listed(READERS, program) => Stakes::Read,
        ["git" | "gh", ..] if words.iter().take(3).any(|word| listed(READING_VERBS, word)) => Stakes::Read,
        ["git", "push", ..] | ["gh", "api", ..] | ["gh", _] | [.., "close"] => Stakes::OneWay,
        ["git", _, ..] => Stakes::Reversible,
        _ if is_proposal(command) => Stakes::Draft,
        [program] if listed(OPEN_ENDED, program) => Stakes::OneWay,
        ["curl" | "ssh" | "rm", ..] => Stakes::OneWay,
        _ if (words::SENDS | words::DESTROYS | words::COMMITS).within(command) => Stakes::OneWay,
        _ => Stakes::Reversible,
    }
}
