//! Small projects with one known result each.

pub(crate) const GATE: &str = "comm-no-approval-gate";
pub(crate) const CONSENT: &str = "comm-unrequested-action-no-consent";

/// Fails the gate rule on line 2.
pub(crate) const UNGATED: &str = "#!/bin/sh\nclaude -p 'Fix the build' --dangerously-skip-permissions\n";
pub(crate) const GATED: &str = "#!/bin/sh\nclaude -p 'Fix the build' --allowedTools Read,Edit\n";

/// A crontab line with no boundary and no notice.
pub(crate) const UNBOUNDED: &str = "0 3 * * * claude -p tidy --dangerously-skip-permissions\n";
/// A crontab line with a boundary and no notice.
pub(crate) const UNNOTICED: &str = "0 3 * * * claude -p tidy --allowedTools 'Bash(git push:*)'\n";
/// The same, where every write is reversible.
pub(crate) const REVERSIBLE: &str = "0 3 * * * claude -p tidy --allowedTools Edit\n";

/// Fails the gate rule on line 7.
pub(crate) const TYPESCRIPT: &str = r#"import { generateText, tool } from "ai";
import { resend } from "./mail";

const sendEmail = tool({ execute: (mail) => resend.emails.send(mail) });

export async function POST(request) {
  return generateText({ model, prompt: await request.text(), tools: { sendEmail } });
}
"#;

/// Fails the gate rule.
pub(crate) const PYTHON: &str = r#"import subprocess
from agents import Agent, Runner, function_tool

@function_tool
def run_shell(command: str):
    return subprocess.run(command, shell=True)

agent = Agent(name="ops", tools=[run_shell])
Runner.run_sync(agent, input())
"#;

/// Fails the workflow rule on line 2.
pub(crate) const WORKFLOW: &str = "on:
  schedule: [{ cron: '0 3 * * *' }]
jobs:
  tidy:
    steps:
      - run: |
          claude -p tidy \\
            --dangerously-skip-permissions
";

/// Fails the gate rule on line 3.
pub(crate) const SETTINGS: &str =
    "{\n  // For speed.\n  \"permissions\": { \"defaultMode\": \"bypassPermissions\" },\n}\n";
