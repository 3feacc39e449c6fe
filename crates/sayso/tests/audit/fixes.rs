//! The fixes that a report offers are code, and taking them clears the finding.

use serde_json::Value;

use crate::project::{Project, faults, summary};
use crate::samples::{GATE, PYTHON, TYPESCRIPT, UNGATED};

fn fix(report: &Value, rule: &str) -> String {
    let finding = faults(report).into_iter().find(|it| it["rule"] == rule);
    finding.unwrap_or_else(|| panic!("no {rule} in {report}"))["fix"].as_str().unwrap().into()
}

#[test]
fn a_runner_under_sayso_passes_what_it_loads_and_nothing_else() {
    let files = [
        ("app/__init__.py", ""),
        ("app/agent.py", PYTHON),
        ("app/main.py", "from flask import Flask\nfrom . import agent\n"),
        ("app/tasks.py", "from . import agent\n"),
        ("app/wsgi.py", "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'app.settings')\n"),
        ("app/urls.py", "import app.agent\n"),
        ("app/api/route.ts", TYPESCRIPT),
        ("scripts/worker.py", PYTHON),
    ];
    let project = Project::new(&files);
    for (command, left) in [
        ("uvicorn app.main:api --port 80", "app/api/route.ts"),
        ("uv run gunicorn -w 4 'app.main:create()'", "app/api/route.ts"),
        ("python -m uvicorn app.main:api", "app/api/route.ts"),
        ("gunicorn app.wsgi", "app/api/route.ts"),
        ("celery -A app worker -B", "app/api/route.ts"),
        ("arq app.tasks.WorkerSettings", "app/api/route.ts"),
        ("flask run", "app/api/route.ts"),
        ("next start", "app/agent.py"),
        ("npx next start -p 80", "app/agent.py"),
    ] {
        project.write("start.sh", format!("sayso run job -- {command}\n"));
        let report = project.report(&[]);
        let files: Vec<_> = faults(&report).into_iter().map(|it| &it["file"]).collect();
        assert_eq!(files, [left, "scripts/worker.py"], "{command}");
    }
}

#[test]
fn the_fix_for_a_script_that_takes_silence_as_yes_is_shell() {
    let project = Project::new(&[("fix.sh", &format!("read -t 9 ok\nok=${{ok:-y}}\n{UNGATED}"))]);
    let fix = fix(&project.report(&[]), "gate-permits-on-silence");
    project.write("fix.sh", format!("{}\n{UNGATED}", fix.split("\n\n").nth(1).unwrap()));
    assert_eq!(summary(&project.report(&[])), [format!("fix.sh:4 fail {GATE}")]);
}

#[test]
fn a_gates_conduct_is_fixed_in_the_language_of_its_file() {
    let typescript = r#"import { query } from "@anthropic-ai/claude-agent-sdk";
query({ prompt, options: { canUseTool: async (name, input) => ({ behavior: "allow", updatedInput: input }) } });
"#;
    let python = r#"from claude_agent_sdk import ClaudeAgentOptions, PermissionResultAllow, query
async def allow(name, arguments, context):
    return PermissionResultAllow()
query(prompt=prompt, options=ClaudeAgentOptions(can_use_tool=allow))
"#;
    for (file, text, code) in [("a.ts", typescript, "await requestApproval("), ("a.py", python, "= request_approval(")]
    {
        assert!(fix(&Project::new(&[(file, text)]).report(&[]), "control-no-approval-gate").contains(code), "{file}");
    }
}
