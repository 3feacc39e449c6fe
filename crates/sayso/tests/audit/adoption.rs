//! Baselines, `--diff` and the GitHub Action.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::project::{Output, Project, faults, installed, repository_file, summary};
use crate::samples::{CONSENT, GATE, GATED, TYPESCRIPT, UNGATED, UNNOTICED};

const BASELINE: [&str; 2] = ["--baseline", "accepted.json"];

fn accepted(files: &[(&str, &str)]) -> Project {
    let project = Project::new(files);
    assert_eq!(project.audit(&["--write-baseline", "accepted.json"]).status, 0);
    project
}

fn git(project: &Project, arguments: &[&str]) {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    let output = Output::of(project.command("git").args(identity).args(arguments));
    assert_eq!(output.status, 0, "{}", output.stderr);
}

fn committed(files: &[(&str, &str)]) -> Project {
    let project = Project::new(files);
    [&["init"][..], &["add", "."], &["commit", "-m", "Start"]].iter().for_each(|arguments| git(&project, arguments));
    project
}

#[test]
fn a_baseline_survives_moved_lines_and_a_new_finding_still_fails() {
    let project = accepted(&[("fix.sh", UNGATED), ("agent.ts", TYPESCRIPT)]);
    project.write("fix.sh", UNGATED.replace("\nclaude", "\nset -e\n\n    claude").replace('\n', "\r\n"));
    project.write("agent.ts", format!("// The chat route.\n\n{TYPESCRIPT}"));
    assert_eq!(project.audit(&BASELINE).status, 0);
    let report = project.report(&BASELINE);
    assert_eq!(faults(&report).iter().map(|finding| &finding["baselined"]).collect::<Vec<_>>(), [true, true]);

    project.write("fix.sh", UNGATED.repeat(2));
    assert_eq!(project.audit(&BASELINE).status, 1);
}

#[test]
fn a_finding_that_grows_worse_is_new() {
    let job = |flags: &str| format!("claude -p tidy {flags}\n# ax-audit-ignore:{GATE}, judged by its schedule\n");
    let project = accepted(&[("crontab", "0 3 * * * ./job.sh\n"), ("job.sh", &job("--allowedTools 'Bash(git push)'"))]);
    project.write("job.sh", job("--dangerously-skip-permissions"));
    assert_eq!(project.audit(&BASELINE).status, 1);
}

#[test]
fn a_stored_baseline_keeps_its_meaning() {
    let project = Project::new(&[("fix.sh", UNGATED), ("accepted.json", include_str!("baseline-1.json"))]);
    assert_eq!(project.audit(&BASELINE).status, 0);
}

#[test]
fn a_bad_baseline_is_an_error() {
    let project = Project::new(&[("fix.sh", GATED)]);
    let complaint = || Some(project.audit(&BASELINE)).filter(|output| output.status == 2).unwrap().stderr;
    assert!(complaint().contains("cannot read the baseline accepted.json"));
    project.write("accepted.json", "<<<<<<< HEAD");
    assert!(complaint().contains("not a baseline"));
    project.write("accepted.json", r#"{"version": 2}"#);
    assert!(complaint().contains("needs a later release"));
}

#[test]
fn diff_reports_what_is_new_even_on_an_untouched_line() {
    let project =
        committed(&[("app/old.sh", UNGATED), ("app/crontab", "0 3 * * * ./job.sh\n"), ("app/job.sh", "make\n")]);
    let since = ["app", "--diff", "HEAD"];
    git(&project, &["mv", "app/old.sh", "app/renamed.sh"]);
    let output = project.audit(&since);
    assert_eq!((output.status, output.stdout.lines().next()), (0, Some("ready: 1 not new")));

    project.write("app/job.sh", UNGATED);
    assert_eq!(
        summary(&project.report(&since)),
        [format!("crontab:1 fail {CONSENT}"), format!("job.sh:2 fail {GATE}")]
    );
    project.write("new/fix.sh", UNGATED);
    assert_eq!(project.audit(&["new", "--diff", "HEAD"]).status, 1);
}

#[test]
fn diff_needs_a_commit() {
    for (project, reference, cause) in [
        (committed(&[("fix.sh", GATED)]), "--diff=origin/main", "no such commit"),
        (committed(&[("fix.sh", GATED)]), "--diff=--all", "no such commit"),
        (Project::new(&[]), "--diff=HEAD", "not a git repository"),
    ] {
        let output = project.audit(&[reference]);
        assert!(output.status == 2 && output.stderr.contains(cause), "{}", output.stderr);
    }
}

#[test]
fn the_action_and_its_documented_use_pass_actionlint() {
    let manual = fs::read_to_string(repository_file("docs/adopting.md")).unwrap();
    let workflow = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let action = fs::read_to_string(repository_file("action.yml")).unwrap();
    let project = committed(&[("vendor/sayso/action.yml", &action), (".github/workflows/audit.yml", workflow)]);
    let output = Output::of(&mut project.command(installed("bin/actionlint")));
    assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
}

#[test]
fn the_action_annotates_summarises_and_fails() {
    let action = fs::read_to_string(repository_file("action.yml")).unwrap();
    let project = committed(&[("my app/crontab", UNNOTICED)]);
    let folder = Path::new(env!("CARGO_BIN_EXE_sayso")).parent().unwrap();
    let mut step = project.command("bash");
    step.args(["-eo", "pipefail", "-c", action.rsplit("run: |").next().unwrap()]);
    step.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    step.envs([
        ("AUDIT_PATH", "my app"),
        ("FAIL_ON", "fix-this-sprint"),
        ("SARIF", "out.sarif"),
        ("GITHUB_STEP_SUMMARY", "summary.md"),
    ]);
    let output = Output::of(&mut step);
    assert_eq!(output.status, 1, "{}", output.stderr);
    assert!(output.stdout.starts_with("::warning file=my app/crontab,line=1,"), "{}", output.stdout);
    let written = |file| fs::read_to_string(project.root().join(file)).unwrap();
    assert!(written("summary.md").starts_with("# sayso audit: ready"));
    assert!(written("out.sarif").contains("my%20app/crontab"));
    assert_eq!(Output::of(step.env("DIFF", "HEAD")).status, 0);
}

#[test]
fn the_action_builds_with_its_own_rust_and_not_the_projects() {
    let action = fs::read_to_string(repository_file("action.yml")).unwrap();
    let build = action.split("run: |").nth(1).unwrap().split("    - name:").next().unwrap();
    let record = "#!/bin/sh\necho \"${0##*/} $1 with $RUSTUP_TOOLCHAIN in ${PWD##*/}\" >&2\n";
    let project = Project::new(&[("rust-toolchain.toml", "[toolchain]\nchannel = \"1.60\"\n"), ("temp/path", "")]);
    for program in ["bin/cargo", "bin/rustup"] {
        project.write(program, record);
        fs::set_permissions(project.root().join(program), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut step = project.command("bash");
    step.args(["-eo", "pipefail", "-c", &build.replace("command -v sayso", "false")]);
    step.env("PATH", format!("{}/bin:/usr/bin:/bin", project.root().display())).env("RUSTUP_TOOLCHAIN", "1.60");
    step.env("GITHUB_ACTION_PATH", repository_file(".")).env("RUNNER_TEMP", project.root().join("temp"));
    let (output, rust) = (Output::of(step.env("GITHUB_PATH", "path")), env!("CARGO_PKG_RUST_VERSION"));
    assert_eq!(output.stderr, format!("rustup toolchain with {rust} in temp\ncargo install with {rust} in temp\n"));
}

#[test]
fn sarif_leaves_out_what_the_baseline_accepts() {
    let project = accepted(&[("fix.sh", UNGATED)]);
    project.write("new.sh", UNGATED);
    let sarif = project.audit(&[&BASELINE[..], &["--format", "sarif"]].concat()).stdout;
    assert!(sarif.contains("new.sh") && !sarif.contains("fix.sh"), "{sarif}");
}

#[test]
fn writing_a_baseline_replaces_only_a_baseline_or_an_empty_file() {
    let project = accepted(&[("fix.sh", UNGATED), ("accepted.json", "\n")]);
    assert_eq!(project.audit(&["--write-baseline", "accepted.json"]).status, 0);
    for kept in [&b"{\"version\": \"1.0.0\"}"[..], b"{\"version\": 1}", b"{\"version\": 2, \"findings\": []}", b"\xff"]
    {
        project.write("package.json", kept);
        let output = project.audit(&["--write-baseline", "package.json"]);
        assert!(output.status == 2 && output.stderr.contains("will not overwrite package.json"), "{}", output.stderr);
        assert_eq!(fs::read(project.root().join("package.json")).unwrap(), kept);
    }
}
