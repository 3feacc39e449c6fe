//! Published actions: those that start an agent, and those that post a notice or check who is asking.

use catalog::Agent;

use crate::host_policy::Mode;
use crate::launch::document::Node;
use crate::launch::invocation::{Invocation, split_rules};
use crate::launch::started::Launch;
use crate::launch::tree::Tree;
use crate::launch::{holds_any, hop, settings, shell};
use crate::model::Support;

const PROPOSES: &str = "create-pull-request create-or-update-comment sticky-pull-request-comment create-issue \
    comment-pull-request add-pr-comment create-an-issue";
const MESSAGES: &str = "slack discord send-mail telegram ntfy";
const POSTS: &str = "createComment pulls.create issues.create createReview updateComment";
const CHECKS_THE_ACTOR: &str = "getCollaboratorPermissionLevel /permission check-user-permission checkMembership \
    getMembership checkCollaborator team-membership get-user-teams repo-permission-check author_association";

/// An agent that an action starts.
pub(super) struct Action {
    pub(super) launch: Launch,
    /// Whether the action itself turns away anyone who lacks write access.
    pub(super) members_only: bool,
    /// Whether it acts with no mention of the agent.
    pub(super) has_prompt: bool,
    /// Whether it gets a token of its own, which the job's permissions do not limit.
    pub(super) has_own_token: bool,
}

/// `input` gives an input's text, with its expressions filled in.
pub(super) fn agent(tree: &Tree<'_>, file: &str, step: &Node, input: &dyn Fn(&str) -> String) -> Option<Action> {
    let uses = step.get("uses")?;
    let name = uses.text.split('@').next()?.to_lowercase();
    let (host, flags, outsiders) = match name.split('/').nth(1)? {
        "claude-code-action" if !name.ends_with("base-action") => {
            ("claude", "claude_args", Some("allowed_non_write_users"))
        }
        "claude-code-action" | "claude-code-base-action" => ("claude", "claude_args", None),
        "codex-action" => ("codex", "codex-args", Some("allow-users")),
        "run-gemini-cli" | "gemini-cli-action" => ("gemini", "", None),
        "qwen-code-action" => ("qwen", "", None),
        "opencode" => ("opencode", "", None),
        _ => return None,
    };
    let agent = Agent::of_program(host)?;
    let prompt = ["prompt", "direct_prompt", "override_prompt", "prompt_file", "prompt-file"].map(input).concat();
    let flags = input(flags);
    let mut arguments = vec![prompt.clone()];
    arguments.extend(serde_json::from_str(&flags).unwrap_or_else(|_| shell::split(tree, &flags)));
    let at = hop(file, uses.line, format!("starts {}", agent.title()));
    let mut launch = Launch::new(tree, &Invocation { agent, arguments, guessed: false }, at.clone(), |permissions| {
        let given = step.get("with.settings").map_or(at.clone(), |node| hop(file, node.text_line, ""));
        settings::add_given(tree, agent, &input("settings"), &given, permissions);
        split_rules(&input("allowed_tools")).for_each(|rule| permissions.allow(&rule, &at));
        let mode = match (host, input("sandbox").as_str()) {
            ("claude", _) => return,
            ("codex", sandbox) if sandbox == "read-only" || input("safety-strategy") == "read-only" => Mode::ReadOnly,
            ("codex", sandbox) if sandbox != "danger-full-access" => Mode::AcceptsEdits,
            _ => Mode::Bypasses,
        };
        permissions.set_mode(mode, at.clone());
    });
    if host == "claude" && outsiders.is_some() && (prompt.is_empty() || input("track_progress") == "true") {
        launch.notice = Support::Present(hop(file, uses.line, "reports in a comment of its own"));
    }
    Some(Action {
        launch,
        members_only: outsiders.is_some_and(|name| !input(name).contains('*')) || host == "opencode",
        has_prompt: !prompt.is_empty(),
        has_own_token: (host == "claude" && outsiders.is_some() && input("github_token").is_empty())
            || host == "opencode",
    })
}

pub(super) fn notice(file: &str, step: &Node) -> Support {
    let Some(uses) = step.get("uses") else { return Support::Missing };
    if holds_any(&uses.text, PROPOSES) || holds_any(step.text_at("with.script"), POSTS) {
        Support::Present(hop(file, uses.line, "posts where it can be reviewed"))
    } else if holds_any(&uses.text.to_lowercase(), MESSAGES) {
        Support::Weak(hop(file, uses.line, "sends a message that links to no undo or review"))
    } else {
        Support::Missing
    }
}

pub(super) fn code(step: &Node) -> String {
    let variables = step.items("env").iter().map(|variable| &*variable.text);
    ["uses", "run", "with.script"]
        .map(|key| step.text_at(key))
        .into_iter()
        .chain(variables)
        .collect::<Vec<_>>()
        .join("\n")
}

pub(super) fn checks_the_actor(step: &Node) -> bool {
    holds_any(&code(step), CHECKS_THE_ACTOR)
}
