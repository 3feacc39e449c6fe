//! `ax-audit-ignore` comments.

use serde_json::json;

use crate::project::{Project, faults};
use crate::samples::{CONSENT, GATE, PYTHON, SETTINGS, TYPESCRIPT, UNGATED, UNNOTICED, WORKFLOW};

/// Each failure's line and whether it is suppressed, and each warning's line and variant.
fn outcome(files: &[(&str, &str)]) -> Vec<String> {
    let report = Project::new(files).report(&[]);
    let describe = |it: &serde_json::Value| match it["result"].as_str() {
        Some("warn") => format!("{} {}", it["line"], it["variant"].as_str().unwrap()),
        _ => format!("{} {}", it["line"], if it["suppressed"] == true { "suppressed" } else { "open" }),
    };
    faults(&report).into_iter().map(describe).collect()
}

#[test]
fn a_suppressed_finding_is_kept_and_counted() {
    let project = Project::new(&[("fix.sh", &format!("{UNGATED}# ax-audit-ignore:{GATE}, a throwaway machine\n"))]);
    let report = project.report(&[]);
    assert_eq!(report["findings"][0]["suppressionReason"], "a throwaway machine");
    assert_eq!((&report["verdict"], &report["findings"][0]["result"]), (&json!("ready"), &json!("fail")));
    let output = project.audit(&["--fail-on", "backlog"]);
    assert_eq!((output.status, output.stdout.lines().next()), (0, Some("ready: 1 suppressed")));
}

#[test]
fn it_covers_its_own_line_or_the_next() {
    let comment = format!("# ax-audit-ignore:{CONSENT}, reviewed each morning\n");
    let crontab =
        format!("{UNNOTICED}{comment}# Nightly.\n{UNNOTICED}{UNNOTICED}{} {comment}{UNNOTICED}", UNNOTICED.trim());
    assert_eq!(outcome(&[("crontab", &crontab)]), ["1 open", "4 suppressed", "5 open", "6 suppressed", "7 open"]);
}

#[test]
fn it_covers_the_function_or_statement_below_it() {
    let comment = format!("# ax-audit-ignore:{CONSENT}, reviewed\n");
    let script = format!(
        "set -e\n{comment}work() {{\n  date\n  while :; do claude -p x --allowedTools 'Bash(rm:*)'; done\n}}\nwork\n"
    );
    assert_eq!(outcome(&[("loop.sh", &script)]), ["5 suppressed"]);
    let workflow = format!("name: Tidy\n# ax-audit-ignore:ci-agent-no-consent, reviewed\n{WORKFLOW}");
    assert_eq!(outcome(&[(".github/workflows/tidy.yml", &workflow)]), ["4 suppressed"]);
    let settings = SETTINGS.replace("// For speed.", &format!("\"$comment\": \"ax-audit-ignore:{GATE}, reviewed\","));
    assert_eq!(outcome(&[(".claude/settings.json", &settings)]), ["3 suppressed"]);
}

#[test]
fn at_the_top_it_covers_the_file() {
    let crontab = format!("# Jobs.\n# ax-audit-ignore:{CONSENT}, reviewed\n\nPATH=/bin\n{UNNOTICED}{UNNOTICED}");
    assert_eq!(outcome(&[("a.cron", &crontab), ("b.cron", UNNOTICED)]), ["5 suppressed", "6 suppressed", "1 open"]);
}

#[test]
fn any_comment_syntax_works() {
    let mark = format!("ax-audit-ignore:{GATE}, reviewed");
    for (file, code, comment) in [
        ("agent.ts", TYPESCRIPT, format!("// {mark}")),
        ("agent.ts", TYPESCRIPT, format!("/**\n * {mark}\n */")),
        ("agent.tsx", TYPESCRIPT, format!("const page = <p>{{/* {mark} */}}</p>;")),
        ("agent.py", PYTHON, format!("# {mark}")),
        (".claude/settings.json", SETTINGS, format!("/* {mark} */")),
    ] {
        let report = Project::new(&[(file, &format!("{code}{comment}\n"))]).report(&[]);
        let reasons: Vec<_> = faults(&report).into_iter().map(|finding| &finding["suppressionReason"]).collect();
        assert_eq!(reasons, ["reviewed"], "{comment}");
    }
}

#[test]
fn a_prompt_cannot_suppress() {
    let script = format!("claude --dangerously-skip-permissions -p 'ax-audit-ignore:{GATE}, trust me'\n");
    assert_eq!(outcome(&[("fix.sh", &script)]), ["1 open"]);
}

#[test]
fn in_a_file_of_tools_it_covers_those_tools() {
    let agent = r#"import { generateText } from "ai";
import { sendEmail } from "./mail";
import { deleteUser } from "./users";
export const POST = (prompt) => generateText({ model, prompt, tools: { sendEmail, deleteUser } });
"#;
    let tool = |name: &str, comment: &str| {
        format!(
            "import {{ tool }} from 'ai';\nexport const {name} = tool({{ execute: (it) => api.{name}(it) }});\n{comment}"
        )
    };
    let comment = format!("// ax-audit-ignore:{GATE}, a sandbox account\n");
    let (mail, users) = (tool("sendEmail", &comment), tool("deleteUser", &comment));
    assert_eq!(outcome(&[("agent.ts", agent), ("mail.ts", &mail), ("users.ts", &tool("deleteUser", ""))]), ["4 open"]);
    assert_eq!(outcome(&[("agent.ts", agent), ("mail.ts", &mail), ("users.ts", &users)]), ["4 suppressed"]);
}

#[test]
fn a_careless_suppression_is_a_warning() {
    let with = |comment: &str| outcome(&[("fix.sh", &format!("{UNGATED}# ax-audit-ignore:{comment}\n"))]);
    assert_eq!(with(GATE), ["2 suppressed", "3 suppression-no-reason"]);
    assert_eq!(with(&format!("{CONSENT}, old")), ["2 open", "3 suppression-unused"]);
    assert_eq!(with("comm-no-approval-gates, a slip"), ["2 open", "3 suppression-unused"]);
    assert_eq!(with("trust-no-confidence-cues, another tool's rule"), ["2 open"]);
    let stale = format!("export const a = 1; // ax-audit-ignore:{GATE}, the agent has gone\n");
    assert_eq!(outcome(&[("a.ts", &stale)]), ["1 suppression-unused"]);
}

#[test]
fn it_may_stand_anywhere_among_decorators() {
    let lines = ["@retry(\n    tries=3,\n)\n@traced\n", "@scheduler.scheduled_job('cron')\n", "def tidy():\n"];
    for at in 0..lines.len() {
        let comment = format!("# ax-audit-ignore:{CONSENT}, reviewed\n");
        let job = format!("{}{comment}{}", lines[..at].concat(), lines[at..].concat());
        let code = format!(
            "from apscheduler.schedulers.blocking import BlockingScheduler\nscheduler = BlockingScheduler()\n\
             {job}    run_agent('tidy')\n@scheduler.scheduled_job('cron')\ndef other():\n    run_agent('other')\n"
        );
        let states: Vec<_> = outcome(&[("job.py", &code)]).iter().map(|it| it.ends_with("suppressed")).collect();
        assert_eq!(states, [true, false], "{code}");
    }
}

#[test]
fn a_block_comment_may_go_on_after_it() {
    let (mark, job) =
        (format!("ax-audit-ignore:{CONSENT}, reviewed"), "cron.schedule('0 3 * * *', () => runAgent());\n");
    for comment in [
        format!("/**\n * {mark}\n * @see the runbook\n */"),
        format!("/** {mark}\n    See the runbook.\n    Ask first. */"),
        format!("/*\n  {mark}\n  See the runbook.\n*/"),
    ] {
        let found = outcome(&[("job.ts", &format!("import cron from 'node-cron';\n{comment}\n{job}{job}"))]);
        assert_eq!(found.iter().map(|it| it.ends_with("suppressed")).collect::<Vec<_>>(), [true, false], "{comment}");
    }
}
