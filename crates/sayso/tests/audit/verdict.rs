//! Tiers, the verdict and exit statuses.

use crate::project::{Project, faults};
use crate::samples::{CONSENT, GATED, PYTHON, REVERSIBLE, UNBOUNDED, UNGATED, UNNOTICED};

fn verdict(project: &Project, arguments: &[&str]) -> (String, i32) {
    (project.report(arguments)["verdict"].as_str().unwrap().into(), project.audit(arguments).status)
}

fn tiers(crontab: &str) -> String {
    let report = Project::new(&[("crontab", crontab)]).report(&[]);
    let finding = faults(&report).into_iter().find(|finding| finding["rule"] == CONSENT).unwrap();
    ["result", "feature", "defaultTier", "assignedTier"].map(|field| finding[field].as_str().unwrap()).join(" ")
}

#[test]
fn the_tier_follows_what_is_missing_and_what_is_at_stake() {
    assert_eq!(tiers(UNBOUNDED), "fail agent-tool-execution fix-this-sprint release-blocker");
    assert_eq!(tiers(UNNOTICED), "fail agent-dashboard fix-this-sprint fix-this-sprint");
    assert_eq!(tiers(REVERSIBLE), "warn agent-dashboard fix-this-sprint backlog");
}

#[test]
fn a_blocker_is_not_ready() {
    assert_eq!(verdict(&Project::new(&[("fix.sh", UNGATED)]), &[]), ("not-ready".into(), 1));
    assert_eq!(verdict(&Project::new(&[("fix.sh", GATED)]), &["--expect-agents"]), ("ready".into(), 0));
}

#[test]
fn one_finding_for_the_sprint_needs_a_follow_up() {
    assert_eq!(verdict(&Project::new(&[("crontab", REVERSIBLE)]), &[]), ("ready".into(), 0));
    assert_eq!(verdict(&Project::new(&[("crontab", UNNOTICED)]), &[]), ("ready-with-follow-up".into(), 0));
}

#[test]
fn no_agents_fails_only_where_some_are_expected() {
    let project = Project::new(&[("index.ts", "export const sum = 1 + 1;\n"), ("build.sh", "make all\n")]);
    assert_eq!(verdict(&project, &[]), ("no-agents".into(), 0));
    assert_eq!(verdict(&project, &["--expect-agents"]), ("no-agents".into(), 3));
}

#[test]
fn one_unknown_result_is_incomplete() {
    let unknown = "claude -p fix --permission-mode \"$(cat /etc/mode)\"\n";
    let known = "claude -p fix --allowedTools Read\n";
    let project = Project::new(&[("a.sh", &known.repeat(9))]);
    assert_eq!(verdict(&project, &[]), ("ready".into(), 0));
    project.write("b.sh", unknown);
    assert_eq!(verdict(&project, &[]), ("incomplete".into(), 3));
}

#[test]
fn a_tool_that_acts_is_found_after_hundreds_that_read() {
    let reads: String = (0..300).map(|it| format!("@function_tool\ndef look_{it}():\n    return {it}\n\n")).collect();
    let names: String = (0..300).map(|it| format!("look_{it}, ")).collect();
    let program = PYTHON.replace("agent = ", &(reads + "agent = ")).replace("tools=[", &format!("tools=[{names}"));
    assert_eq!(verdict(&Project::new(&[("main.py", &program)]), &[]), ("not-ready".into(), 1));
}

#[test]
fn fail_on_moves_the_line() {
    let status = |crontab, tier| Project::new(&[("crontab", crontab)]).audit(&["--fail-on", tier]).status;
    assert_eq!(status(UNNOTICED, "release-blocker"), 0);
    assert_eq!(status(UNNOTICED, "fix-this-sprint"), 1);
    assert_eq!(status(REVERSIBLE, "fix-this-sprint"), 0);
    assert_eq!(status(REVERSIBLE, "backlog"), 1);
    assert_eq!(status(UNNOTICED, "urgent"), 2);
}

#[test]
fn a_missing_path_is_an_error() {
    let output = Project::new(&[]).audit(&["nowhere"]);
    assert_eq!((output.status, output.stdout.as_str()), (2, ""));
    assert!(output.stderr.contains("cannot read nowhere"), "{}", output.stderr);
}

#[test]
fn one_file_can_be_audited_alone() {
    let report = Project::new(&[("bin/fix.sh", UNGATED), ("bin/other.sh", UNGATED)]).report(&["bin/fix.sh"]);
    assert_eq!(faults(&report).iter().map(|finding| &finding["file"]).collect::<Vec<_>>(), ["fix.sh"]);
}
