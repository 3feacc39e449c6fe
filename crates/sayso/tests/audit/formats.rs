//! The five formats, and `sayso rules`.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::project::{Output, Project, installed, repository_file};
use crate::samples::{CONSENT, GATE, UNGATED, UNNOTICED};

const FORMATS: [&str; 5] = ["text", "json", "sarif", "github", "markdown"];

fn nightly() -> Project {
    Project::new(&[("crontab", "0 3 * * * /srv/app/fix.sh\n0 9 * * 1 /srv/app/fix.sh\n"), ("fix.sh", UNGATED)])
}

fn render(project: &Project, format: &str) -> String {
    project.audit(&["--format", format]).stdout
}

#[test]
fn text_reads_like_a_compilers_report() {
    assert_eq!(render(&nightly(), "text"), include_str!("report.txt"));
}

#[test]
fn a_gate_that_cannot_be_read_suggests_a_drill() {
    let agent = "from acme import check\nfrom claude_agent_sdk import ClaudeAgentOptions, query\n\
        query(prompt=input(), options=ClaudeAgentOptions(can_use_tool=check))\n";
    assert!(render(&Project::new(&[("agent.py", agent)]), "text").contains("sayso drill -- PROGRAM"));
}

#[test]
fn colour_is_for_terminals_and_those_who_ask() {
    let project = nightly();
    let coloured = |variables: &[&str]| {
        Output::of(project.sayso().arg("audit").envs(variables.iter().map(|name| (name, "1")))).stdout.contains('\x1b')
    };
    assert!(!coloured(&[]) && coloured(&["CLICOLOR_FORCE"]) && !coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn json_has_the_promised_fields() {
    let report = nightly().report(&[]);
    let finding = &report["findings"][0];
    let expected = json!({
        "rule": CONSENT, "result": "fail", "variant": null, "missing": ["boundary", "notice"], "file": "crontab",
        "line": 1, "feature": "agent-tool-execution", "defaultTier": "fix-this-sprint",
        "assignedTier": "release-blocker", "confidence": "high", "suppressed": false,
    });
    expected.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&finding[field], value, "{field}"));
    assert!(["tierReason", "observed"].iter().all(|field| !finding[field].as_str().unwrap().is_empty()));
    assert!(finding["fix"].as_str().unwrap().contains("--allowedTools"));
    let last = finding["path"].as_array().unwrap().last().unwrap();
    assert_eq!((&last["file"], &last["line"]), (&json!("fix.sh"), &json!(2)));
    assert!(["silence", "mint", "verbs", "landing"].iter().all(|key| report["questions"][key]["result"] == "unknown"));
    let coverage =
        json!({"files": 2, "unreadable": [], "entryPoints": 2, "executors": 1, "unresolvedCalls": 0, "statements": []});
    assert_eq!(report["coverage"], coverage);
}

#[test]
fn sarif_validates_against_the_schema() {
    let project = nightly();
    project.write("odd name [1].sh", format!("{UNGATED}# ax-audit-ignore:{GATE}, reviewed\n"));
    project.write("more.cron", UNNOTICED);
    project.write(".claude/settings.json", "{");
    let text = render(&project, "sarif");
    project.write("../report.json", &text);
    project.write("../empty.json", render(&Project::new(&[]), "sarif"));
    project.write("../wrong.json", text.replace("\"error\"", "\"fatal\""));
    let validate = |files: &[&str]| {
        let mut validator = project.command(installed("bin/check-jsonschema"));
        Output::of(
            validator
                .args(["--regex-variant", "python", "--schemafile"])
                .arg(installed("sarif-2.1.0.json"))
                .args(files),
        )
    };
    let output = validate(&["../report.json", "../empty.json"]);
    assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
    assert_eq!(validate(&["../wrong.json"]).status, 1);

    let run = &serde_json::from_str::<Value>(&text).unwrap()["runs"][0];
    let results = run["results"].as_array().unwrap();
    assert_eq!((results.len(), results.iter().filter(|it| it["suppressions"].is_array()).count()), (5, 1));
    for result in results {
        assert_eq!(
            run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"],
            result["ruleId"]
        );
    }
}

#[test]
fn github_gets_one_annotation_for_each_finding() {
    let report = render(&nightly(), "github");
    let starts: Vec<&str> = report.lines().map(|line| line.split(",col=").next().unwrap()).collect();
    let verdict = "sayso audit: not-ready: 3 release blockers";
    assert_eq!(
        starts,
        ["::error file=crontab,line=1", "::error file=crontab,line=2", "::error file=fix.sh,line=2", verdict]
    );
}

#[test]
fn markdown_draws_the_paths() {
    let report = render(&nightly(), "markdown");
    let diagram = report.split("```mermaid\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(diagram.contains("n0[\"crontab:1<br>") && diagram.contains("n0 --> n1"), "{diagram}");
    assert_eq!(diagram.matches("fix.sh:2<br>").count(), 1, "paths that meet share a node");
    assert!(report.contains("| On silence, deny or permit? | unknown |"));
}

#[test]
fn audited_text_stays_text() {
    let hostile = "\x1b[2J\u{9b}1m\u{202e}##[error]<img src=x>[a](b)@team\"]|`";
    let rule = format!("'Bash(rm {})'", hostile.replace(['(', ')'], ""));
    let crontab = format!("0 3 * * * claude -p x --allowedTools {rule}; ./job.sh\n");
    let project = Project::new(&[(&format!("a\n::error::{hostile},line=9.cron"), &crontab), ("job.sh", UNGATED)]);
    for format in FORMATS {
        let report = Output::of(project.sayso().args(["audit", "--format", format]).env("CLICOLOR_FORCE", "1")).stdout;
        assert!(report.contains("2J"), "{format} leaves the text out");
        assert!(!["\x1b[2J", "\u{9b}", "\u{202e}", "##["].iter().any(|it| report.contains(it)), "{format}: {report}");
        assert!(!report.lines().any(|line| line.trim_start().starts_with("::error::")), "{format}: {report}");
    }
    assert!(
        !render(&project, "github")
            .lines()
            .any(|line| line.split("::").nth(1).is_some_and(|it| it.contains(",line=9")))
    );
    let markdown = render(&project, "markdown");
    assert!(!["<img", "[a](b)", "@team", "\"]|"].iter().any(|it| markdown.contains(it)), "{markdown}");
}

#[test]
fn output_is_the_same_every_time_and_in_every_folder() {
    FORMATS.iter().for_each(|format| assert_eq!(render(&nightly(), format), render(&nightly(), format)));
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_status() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Output::of(nightly().sayso().arg("audit").stdout(Stdio::from(writer)));
    assert_eq!((output.status, output.stderr.as_str()), (1, ""));
}

#[test]
fn each_rule_prints_its_page_of_the_manual() {
    let project = Project::new(&[]);
    let list = Output::of(project.sayso().arg("rules")).stdout;
    let names: Vec<&str> = list.lines().step_by(2).map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!((names.len(), fs::read_dir(repository_file("docs/rules")).unwrap().count()), (9, 9));
    for name in names {
        let page = fs::read_to_string(repository_file(&format!("docs/rules/{name}.md"))).unwrap();
        assert_eq!(Output::of(project.sayso().args(["rules", name])).stdout, page);
    }
    let slip = Output::of(project.sayso().args(["rules", "comm-no-aproval-gate"]));
    assert!(slip.status == 2 && slip.stderr.contains(GATE), "{}", slip.stderr);
}
