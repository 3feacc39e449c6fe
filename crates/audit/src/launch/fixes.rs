//! What to paste. The first paragraph of each is prose, and the rest is code.

use catalog::Agent;

pub(super) fn gate(agent: Agent) -> &'static str {
    match agent.id() {
        "claude" => {
            "Name what the job needs, with each shell command scoped, and let the host deny the rest.\n\n\
             claude -p \"$PROMPT\" --permission-mode dontAsk \\\n  \
             --allowedTools \"Read,Edit,Bash(npm test),Bash(git commit:*)\""
        }
        "codex" => {
            "Keep the sandbox on. Commands can then change the workspace, and reach nothing beyond it.\n\n\
             codex exec --sandbox workspace-write \"$PROMPT\""
        }
        "gemini" | "qwen" => {
            "Approve edits and named commands only, and let the host drop the rest.\n\n\
             gemini -p \"$PROMPT\" --approval-mode auto_edit --allowed-tools \"run_shell_command(npm test)\""
        }
        _ => ANY_HOST,
    }
}

pub(super) const ANY_HOST: &str =
    "Drop what approves every tool, and allow by name only the tools and commands that the job needs.";

pub(super) const SETTINGS: &str = "Leave the host's default mode in place, and allow commands one by one. For Claude \
    Code:\n\n\"permissions\": { \"allow\": [\"Edit\", \"Bash(npm test)\", \"Bash(git commit:*)\"] }";

pub(super) const CONSENT: &str = "Limit the agent to a list of what it may do alone. Then have the script, not the \
    model, put the result where you will see it and can turn it down.\n\n\
    claude -p \"$PROMPT\" --permission-mode dontAsk \\\n  \
    --allowedTools \"Read,Edit,Bash(npm test),Bash(git commit:*)\" > summary.md\n\
    git push origin HEAD && gh pr create --title \"Agent run\" --body-file summary.md";

pub(super) const WORKFLOW: &str = "Give the agent's step a list of tools with no unscoped shell, or a token that \
    only reads. Then have a later step, not the model, propose the result.\n\n\
    - run: claude -p \"$PROMPT\" --permission-mode dontAsk --allowedTools \"Read,Edit,Bash(npm test)\"\n\
    - uses: peter-evans/create-pull-request@v7";
