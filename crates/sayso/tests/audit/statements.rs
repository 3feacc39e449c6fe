//! Settling an unknown with the statement that its fix gives.

use crate::project::Project;

const LOST_REPLY: &str = r#"import OpenAI from "openai";
const client = new OpenAI();
export async function plan(messages) {
  const tools = [{ type: "function", function: { name: "outline" } }];
  return client.chat.completions.create({ model: "gpt-5", messages, tools });
}
"#;
const UNUSED_LIBRARY: &str = "import crewai\nfrom vendor_runtime import launch\n\nlaunch(crewai)\n";
const UNSEEN_GATE: &str = r#"import json, subprocess
from openai import OpenAI
from acme_policy import rules

def shell(command):
    return subprocess.run(command, shell=True)

TOOLS = {"shell": shell}

def main(messages):
    reply = OpenAI().chat.completions.create(model="gpt-5", messages=messages, tools=[{"type": "function"}])
    for call in reply.choices[0].message.tool_calls:
        if rules.requires_approval(call):
            continue
        TOOLS[call.function.name](**json.loads(call.function.arguments))

main([])
"#;

/// The statement in the fix of the project's one unknown.
fn offered(project: &Project) -> String {
    let report = project.report(&[]);
    let unknowns: Vec<_> =
        report["findings"].as_array().unwrap().iter().filter(|it| it["result"] == "unknown").collect();
    assert_eq!((unknowns.len(), report["verdict"].as_str()), (1, Some("incomplete")), "{report:#}");
    unknowns[0]["fix"].as_str().unwrap().split_once("\n\n").unwrap().1.into()
}

#[test]
fn the_statement_in_a_fix_settles_its_unknown_and_is_listed() {
    for (file, source, key, name) in [
        ("plan.ts", LOST_REPLY, "text-only", "plan.ts:plan"),
        ("main.py", UNUSED_LIBRARY, "executors", "launch"),
        ("main.py", UNSEEN_GATE, "gates", "requires_approval"),
    ] {
        let project = Project::new(&[(file, source)]);
        project.write("sayso.toml", offered(&project).replace("YOUR_FUNCTION", name).replace("YOUR_CHECK", name));
        let listed = format!("elied on: sayso.toml lists `{name}` under `{key}`");
        for format in ["text", "markdown"] {
            let output = project.audit(&["--format", format]);
            assert!(output.status == 0 && output.stdout.contains(&listed), "{}", output.stdout);
        }
    }
}

#[test]
fn a_file_name_stays_text_in_a_statement() {
    let project = Project::new(&[("a\"\n```\u{202e}.ts", LOST_REPLY)]);
    for format in ["text", "markdown", "github"] {
        let report = project.audit(&["--format", format]).stdout;
        assert!(report.contains(r#"text-only = ["a\"\n```"#) && !report.contains('\u{202e}'), "{report}");
    }
    project.write("sayso.toml", offered(&project));
    assert_eq!(project.audit(&[]).status, 0);
}
