//! The `[audit]` table of `sayso.toml`.

use serde_json::{Value, json};

use crate::project::{Project, faults, summary};
use crate::samples::{CONSENT, GATE, PYTHON, UNGATED};

#[test]
fn excluded_paths_are_not_audited_and_other_tables_are_left_to_the_gate() {
    let settings = "\u{feff}[[never]]\r\ncapability = 'deploy'\r\n[audit]\r\nexclude = ['demos/'] # not shipped\r\n";
    let project = Project::new(&[("sayso.toml", settings), ("demos/fix.sh", UNGATED), ("fix.sh", UNGATED)]);
    assert_eq!(summary(&project.report(&[])), [format!("fix.sh:2 fail {GATE}")]);
}

#[test]
fn a_fault_names_its_line() {
    for (settings, cause) in [
        ("[audit]\n\nexlude = []\n", "unknown field `exlude`"),
        ("[audit]\n\ngates = 'check'\n", "expected a sequence"),
        ("[audit]\n\ngates = = 3\n", ""),
    ] {
        let output = Project::new(&[("sayso.toml", settings)]).audit(&[]);
        assert_eq!((output.status, output.stdout.as_str()), (2, ""));
        assert!(output.stderr.contains("sayso.toml:3: ") && output.stderr.contains(cause), "{}", output.stderr);
    }
}

/// An agent with a shell, which `job` runs.
fn with_job(job: &str) -> String {
    PYTHON.replace("Runner.run_sync(agent, input())\n", job)
}

const NIGHTLY: &str = r#"import acme
from apscheduler.schedulers.blocking import BlockingScheduler

def job():
    if not acme.clearance("ops"):
        return
    acme.ring(Runner.run_sync(agent, "Tidy up").final_output, undo="/runs")

BlockingScheduler().add_job(job, "cron", hour=2)
"#;

/// The reports without a statement and with it. It must be listed, and one about nothing in the project must not.
fn settle(source: &str, key: &str, name: &str, value: Option<&str>) -> (Value, Value) {
    let project = Project::new(&[("main.py", source)]);
    let mut reports = ["absent", name].map(|name| {
        let statement = value.map_or(format!("['{name}']"), |value| format!("{{ {name} = '{value}' }}"));
        project.write("sayso.toml", format!("[audit]\n{key} = {statement}\n"));
        project.report(&[])
    });
    assert_eq!(reports[0]["coverage"]["statements"], json!([]));
    assert_eq!(reports[1]["coverage"]["statements"], json!([{"key": key, "name": name}]));
    (reports[0].take(), reports[1].take())
}

/// What each unprompted run lacks.
fn missing(report: &Value) -> Value {
    faults(report).into_iter().filter(|it| it["rule"] == CONSENT).map(|it| it["missing"].clone()).collect()
}

#[test]
fn a_stated_executor_is_judged_as_an_agent() {
    let source = NIGHTLY.replace("Runner.run_sync(agent, ", "acme.think(");
    let (before, after) = settle(&source, "executors", "acme.think", None);
    assert_eq!((&before["verdict"], missing(&after)), (&json!("no-agents"), json!([["boundary", "notice"]])));
}

#[test]
fn a_stated_gate_is_a_boundary() {
    let (before, after) = settle(&with_job(NIGHTLY), "gates", "clearance", None);
    assert_eq!((missing(&before), missing(&after)), (json!([["boundary", "notice"]]), json!([["notice"]])));
}

#[test]
fn a_stated_gate_counts_only_where_its_answer_is_heeded() {
    let heeded = r#"import json, openai, os, acme
TOOLS = {"shell": lambda command: os.system(command)}
for call in openai.chat.completions.create(tools=SCHEMAS).choices[0].message.tool_calls:
    tool = TOOLS[call.function.name]
    if not acme.clearance(tool, call):
        continue
    tool(**json.loads(call.function.arguments))
"#;
    let (before, after) = settle(heeded, "gates", "clearance", None);
    assert_ne!(before["verdict"], "ready");
    assert_eq!(after["verdict"], "ready", "{after:#}");
    let (_, ignored) = settle(&heeded.replace("continue", "print('refused')"), "gates", "clearance", None);
    assert_eq!(ignored["verdict"], "not-ready", "{ignored:#}");
}

#[test]
fn a_stated_notice_tells_the_owner() {
    let (before, after) = settle(&with_job(NIGHTLY), "notices", "ring", None);
    assert_eq!((missing(&before), missing(&after)), (json!([["boundary", "notice"]]), json!([["boundary"]])));
}

#[test]
fn a_stated_trigger_is_unprompted() {
    let source = with_job("def wake():\n    Runner.run_sync(agent, 'Tidy up')\n");
    let (before, after) = settle(&source, "triggers", "wake", None);
    assert_eq!((missing(&before), missing(&after)), (json!([]), json!([["boundary", "notice"]])));
}

#[test]
fn what_a_user_is_stated_to_start_needs_a_gate_and_no_standing_consent() {
    let (before, after) = settle(&with_job(NIGHTLY), "user-started", "job", None);
    assert_eq!(missing(&before), json!([["boundary", "notice"]]));
    assert_eq!(summary(&after), [format!("main.py:8 fail {GATE}")]);
}

#[test]
fn a_call_that_is_stated_to_give_only_text_is_no_unknown() {
    let source = "import openai\ndef plan(tool):\n    return openai.responses.create(tools=[{'name': tool}])\n";
    for name in ["main.py", "main.py:plan"] {
        let (before, after) = settle(source, "text-only", name, None);
        assert_eq!([&before["verdict"], &after["verdict"]], ["incomplete", "no-agents"]);
    }
}

#[test]
fn a_stated_host_is_judged_by_its_flags() {
    let source = "import subprocess\nsubprocess.run(['butler', '-p', 'Tidy up', '--dangerously-skip-permissions'])\n";
    let (_, after) = settle(source, "hosts", "butler", Some("claude"));
    assert_eq!(summary(&after), [format!("main.py:2 fail {GATE}")]);
}

#[test]
fn stated_stakes_stand_in_for_a_tools_body() {
    for (stakes, verdict) in [("read", "ready"), ("reversible", "ready"), ("one-way", "not-ready")] {
        let (before, after) = settle(PYTHON, "tools", "run_shell", Some(stakes));
        assert_eq!([&before["verdict"], &after["verdict"]], ["not-ready", verdict], "{stakes}");
    }
}
