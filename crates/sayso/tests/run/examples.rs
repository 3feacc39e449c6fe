//! The two worked examples, run with the commands that their pages give, and schedules.

use serde_json::Value;

use crate::common::{Done, SAYSO};
use crate::night::{Night, TOKEN};
use crate::support::in_repository;

/// Types the line of a page that begins with `start`.
fn type_in(night: &Night, page: &str, start: &str, confirm: &str) -> Done {
    let text = std::fs::read_to_string(in_repository(&format!("docs/{page}.md"))).unwrap();
    let line = text.lines().find(|line| line.starts_with(start)).unwrap();
    let line = line.replacen(start, &format!("{} {confirm}", start.replacen("sayso", SAYSO, 1)), 1);
    Done::of(night.program_as_owner("bash").args(["-c", &line]))
}

#[test]
fn overnight_one_parked_question_idles_one_issue() {
    let night = Night::new();
    std::fs::copy(in_repository("examples/overnight/loop.sh"), night.project.join("loop.sh")).unwrap();
    night.write(".gitignore", ".worktrees\n");
    let agent = r#"case "$3" in *"issue 42"*)
        sayso ask "Keep the old endpoint?" --parks issue-42 | grep "Keep it until March" || exit 0;; esac
        echo "$3" > fix && git add fix && git commit -qm fix"#;
    night.program("../bin/claude", agent);
    type_in(&night, "overnight", "sayso grant", "--yes").ok();

    type_in(&night, "overnight", "sayso run", "").ok().says("asks: Keep the old endpoint?");
    let opened = |issue| night.sent(&format!("\"headRefName\":\"agent/issue-{issue}\",\"maintainerCanModify\""));
    assert_eq!([41, 42, 43].map(opened), [1, 0, 1]);
    assert_eq!(night.questions()[0]["parks"][0], "issue-42");

    type_in(&night, "overnight", "sayso answer", "").ok();
    type_in(&night, "overnight", "sayso run", "").ok();
    assert_eq!(([41, 42, 43].map(opened), night.questions().len()), ([1, 1, 1], 0));
}

/// Stand-ins for the machine's schedulers, which keep what they are given in the scratch home.
fn with_scheduler(has_systemd: bool) -> Night {
    let night = Night::new();
    night.program("../bin/systemctl", if has_systemd { "echo \"$@\" >> ~/systemctl.log" } else { "exit 1" });
    night.program("../bin/crontab", "if [ \"$1\" = -l ]; then cat ~/crontab; else cat > ~/crontab; fi");
    night.write("../crontab", "@daily backup\n");
    night.write("../.config/sayso/config.toml", "[[notify]]\ncommand = [\"true\"]\n");
    night
}

/// Does what cron would when the line is due.
fn fire(night: &Night) -> Done {
    let table = night.read("../crontab").unwrap();
    let line = table.lines().find_map(|line| line.strip_prefix("0 2 * * 1-5 ")).unwrap();
    let done = Done::of(night.command("/bin/sh").env_clear().args(["-c", line]));
    Done { stdout: night.sh("cat ~/.local/state/sayso/armed/*.log"), ..done }
}

#[test]
fn the_merge_train_is_armed_with_three_capabilities() {
    let night = with_scheduler(false);
    night.write("../.config/gh/config.yml", "version: \"1\"\n");
    night.write("../.config/gh/hosts.yml", &format!("github.com:\n    user: ada\n    oauth_token: {TOKEN}\n"));
    std::fs::copy(in_repository("examples/merge-train/train.sh"), night.home.join("bin/train.sh")).unwrap();
    type_in(&night, "merge-train", "sayso grant", "--yes").ok();
    type_in(&night, "merge-train", "sayso arm", "--yes").ok().says("0 2 * * 1-5").says("02:00");
    let grants = night.run("grants --json").json()["grants"].clone();
    assert_eq!((grants.as_array().unwrap().len(), grants[0]["rules"].as_array().unwrap().len()), (1, 3));
    night.owner("run train -- gh pr merge 1 --squash").exits(1).says("needs_consent");
    night.owner("deny q-1").ok();

    fire(&night).exits(76);
    let counts = night.notice()["counts"].clone();
    assert_eq!(counts, serde_json::json!({ "pull.merge": 10, "pull.comment": 10, "checks.rerun": 1 }));

    type_in(&night, "merge-train", "sayso disarm", "").ok();
    assert_eq!(night.read("../crontab").unwrap(), "@daily backup\n");
    assert_eq!(night.run("grants --json").json()["grants"], serde_json::json!([]));
}

#[test]
fn a_systemd_timer_is_used_where_there_is_one() {
    let night = with_scheduler(true);
    night.owner("arm night --cron @daily --yes -- true").fails("has no grant here");
    night.allow("git.push");
    night.owner("arm night --cron @daily --for 3d -- true").fails("--yes");
    assert_eq!(night.sh("ls ~/.config/systemd/user 2>/dev/null | wc -l"), "0");
    night.owner("arm night --cron @daily --for 3d --yes -- true").ok();
    assert!(night.sh("cat ~/.config/systemd/user/sayso-night-*.timer").contains("*-*-* 00:00:00"));
    assert!(night.read("../systemctl.log").unwrap().contains("--user enable --now sayso-night-"));
    night.owner("disarm night").ok();
    assert_eq!(night.sh("ls ~/.config/systemd/user"), "");
}

#[test]
fn a_missed_run_leaves_one_notice_and_an_ended_grant_disarms() {
    let night = with_scheduler(false);
    night.allow("git.push");
    Done::of(night.program_as_owner(SAYSO).args([
        "arm",
        "night",
        "--cron",
        "0 2 * * 1-5",
        "--for",
        "9d",
        "-y",
        "--",
        "touch",
        "ran",
    ]))
    .ok();
    // As if it had been armed a week ago, and the machine had been off since.
    let record = night.sh("ls ~/.local/state/sayso/armed/*.json");
    let mut armed: Value = serde_json::from_str(&night.read(&record).unwrap()).unwrap();
    armed["accounted_until"] = (armed["accounted_until"].as_i64().unwrap() - 7 * 86_400 - 300).into();
    night.write(&record, &armed.to_string());
    night.owner("inbox").ok().says("Missed 5 scheduled runs");
    assert_eq!(night.inbox()["notices"].as_array().unwrap().len(), 1);

    night.owner("revoke --all").ok();
    fire(&night).exits(77);
    night.owner("inbox").ok().says("has been disarmed");
    assert_eq!((night.read("ran"), night.read("../crontab").unwrap()), (None, "@daily backup\n".into()));
}

#[test]
fn the_github_action_starts_a_gated_run() {
    let night = Night::new().with("SAYSO_JOB", "ci").with("SAYSO_SERVER", "").with("SAYSO_TOKEN", "");
    let read = |file| std::fs::read_to_string(in_repository(file)).unwrap();
    let (action, manual) = (read("run/action.yml"), read("docs/containers.md"));
    night.write("vendor/sayso/run/action.yml", &action);
    night.write(".github/workflows/fix.yml", manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap());
    Done::of(&mut night.command(in_repository("target/audit-tools/bin/actionlint"))).ok();

    night.sh(&format!("ln -s {SAYSO} ../bin"));
    let mut step = night.program_as_owner("bash");
    step.args(["-eo", "pipefail", "-c", action.rsplit("run: |").next().unwrap()]).env("GITHUB_OUTPUT", "../output");
    step.envs([("SAYSO_COMMAND", "git push origin HEAD:fix || true"), ("SAYSO_FLAGS", "--max-spend 5\n--max-time 2m")]);
    Done::of(&mut step).ok().says("held: git.push").says("::warning::");
    assert_eq!(night.read("../output").unwrap(), "status=76\n");
    Done::of(step.env("SAYSO_FAIL_ON_HOLD", "true")).exits(76);
}
