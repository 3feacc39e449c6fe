//! The hook inside a run, and the owner's answers to what it held.

use serde_json::json;

use crate::common::Done;
use crate::night::Night;

/// Shell text that asks the run's hook about `command` as Claude Code would, and then runs it if it may.
pub(crate) fn as_agent(night: &Night, command: &str) -> String {
    let payload = night.payload("Bash", json!({ "command": command })).to_string();
    format!("sayso hook claude --state $SAYSO_RUN >/dev/null <<'END' && {{ {command}; }}\n{payload}\nEND\n")
}

#[test]
fn approve_run_carries_an_action_out_at_its_commit_with_its_files() {
    let night = Night::new();
    let action = "git push -q origin feature/x && gh issue comment 41 --body-file /tmp/note.md";
    night.inside(&format!("echo verified > /tmp/note.md; {}", as_agent(&night, action))).fails("needs_consent");
    let verified = night.sh("git rev-parse HEAD");
    let later = night.sh("git commit -q --allow-empty -m later && git rev-parse HEAD");
    night.owner("approve q-1 --run").ok();
    assert_eq!((night.remote("feature/x"), night.sent(r#""body":"verified\n""#)), (verified, 1));
    assert_eq!((night.sh("git rev-parse HEAD"), night.questions().len()), (later, 0));
    night.owner("approve q-1 --run").fails("has already");
    night.owner("run --approved q-1").exits(77);
}

#[test]
fn approve_run_refuses_a_branch_that_has_moved() {
    let night = Night::new();
    night.sh("git branch side");
    let by_path = format!("cd {} && git push -q origin HEAD:staging", night.sh("pwd"));
    for push in ["git push -q origin side:prod", "git push -q --all origin", &by_path] {
        night.inside(&as_agent(&night, push)).fails("needs_consent");
    }
    let asked = night.sh("git rev-parse side");
    night.sh("git commit -q --allow-empty -m unseen && git branch -f side");
    for id in ["q-1", "q-2", "q-3"] {
        night.owner(&format!("approve {id} --run")).fails("has moved since it was asked");
    }
    assert_eq!(night.remote("prod") + &night.remote("side"), "");
    night.sh(&format!("git branch -f side {asked}"));
    night.owner("approve q-1 --run").ok();
    assert_eq!(night.remote("prod"), asked);
}

#[test]
fn approve_run_allows_only_the_recorded_effects() {
    let night = Night::new();
    night.allow("git.push --branch other");
    night.program("ship.sh", "git push origin HEAD:shipped");
    night.inside(&as_agent(&night, "./ship.sh")).fails("needs_consent");
    night.program("ship.sh", "git push origin HEAD:shipped; git push origin HEAD:other");
    night.owner("approve q-1 --run").fails("needs_consent");
    assert_eq!((night.remote("shipped").len(), night.remote("other").len()), (40, 0));
}

#[test]
fn approve_run_makes_again_the_pushes_and_calls_of_github_that_the_proxy_held() {
    let night = Night::new();
    night.sh(&format!("git push -q {}/git/acme/widgets.git main:old main:gone", night.outside.display()));
    let held = night.sh("git commit -q --amend --allow-empty -m other && git tag -a v1 -m v1 && git rev-parse HEAD");
    night.inside(
        r#"git push -qf origin 'HEAD:refs/heads/a;b' HEAD:old :gone v1 || true
        gh api repos/acme/widgets/pulls -f title="It's \$HOME" -f head=old -f base=main || true
        curl -s -d x https://example.com/hook; curl -s -d '{}' 'https://api.github.com/repos/acme/widgets/issues?x'"#,
    );
    night.sh("git commit -q --allow-empty -m later");
    night.owner("approve q-1 q-2 --run").ok();
    assert_eq!(["'a;b'", "old", "gone"].map(|branch| night.remote(branch)), [&held, &held, ""]);
    let sent = night.requests().into_iter().find(|request| request["path"] == "/repos/acme/widgets/pulls").unwrap();
    assert!(sent["body"].as_str().unwrap().contains("It's $HOME"), "{sent}");
    assert_eq!(sent["headers"]["authorization"], format!("Bearer {}", crate::night::TOKEN));
    for unknown in ["q-3", "q-4"] {
        night.owner(&format!("approve {unknown} --run")).fails("not a shell command");
    }
}

#[test]
fn approve_run_does_not_take_a_hidden_rejection_for_success() {
    let night = Night::new();
    night.program(&format!("{}/git/acme/widgets.git/hooks/pre-receive", night.outside.display()), "exit 1");
    night.judge("git push origin feature/x 2>&1 | tail").blocks("needs_consent");
    night.owner("approve q-1 --run").fails("did not succeed (it sent nothing)");
}

#[test]
fn grant_from_covers_what_a_run_was_held_for_and_no_more() {
    let night = Night::new();
    let work = "git push -q origin HEAD:agent/a || true; gh pr merge 1 --squash || true";
    night.inside(work).exits(76);
    night.owner("grant --from n-1 --yes").ok().says("agent/a");
    night.inside(work).ok();
    night
        .inside("gh pr merge 2 --squash; git push -q origin HEAD:agent/b || gh pr merge 3 --squash")
        .fails("over_limit");
    assert_eq!(night.held(), ["git.push", "pull.merge"]);
}

#[test]
fn the_hook_and_the_wire_make_one_question_and_one_charge() {
    let night = Night::new();
    let merge = "gh pr merge 5 --squash";
    night.inside(&format!("{}{merge} || true", as_agent(&night, merge))).exits(76);
    assert_eq!(night.held(), ["pull.merge"]);
    night.allow("pull.merge --base main --max pull.merge=1");
    night.inside(&as_agent(&night, merge)).ok();
    assert_eq!((night.sent("mergePullRequest"), night.notice()["counts"].clone()), (1, json!({ "pull.merge": 1 })));
}

#[test]
fn a_deployment_is_counted_even_where_the_wire_sees_only_a_write() {
    let night = Night::new();
    night.write("sayso.toml", "[[label]]\ncommand = 'acmectl ship'\neffect = 'deploy'\nname = 'site'\n");
    night.program("../bin/acmectl", "for part in a b; do curl -sS -d x https://deploy.example.com/$part; done");
    night.allow("deploy net.write --name site --host deploy.example.com --max deploy=1");
    night.inside(&as_agent(&night, "acmectl ship").repeat(2)).fails("over_limit");
    assert_eq!(night.notice()["counts"], json!({ "deploy": 1, "net.write": 2 }));
}

#[test]
fn work_made_and_discarded_inside_a_run_is_saved() {
    let night = Night::new();
    night
        .inside(&format!("echo draft > README.md; {}", as_agent(&night, "git reset -q --hard")))
        .ok()
        .says("saved README.md");
    night.owner("undo a-1 --yes").ok();
    assert_eq!(night.read("README.md").unwrap(), "draft\n");
}

#[test]
fn an_agent_can_wait_for_an_answer_and_mirror_its_questions() {
    let night = Night::new();
    let run = night.start(
        "",
        "sayso ask Colour? --default red; sayso questions --write QUESTIONS.md; sayso ask Colour? --wait 2m",
    );
    night.wait_for("QUESTIONS.md");
    night.owner("answer q-1 blue").ok();
    Done::from(run).ok().says("The owner answered q-1: blue");
    assert!(night.read("QUESTIONS.md").unwrap().contains("Colour?"));
}

#[test]
fn a_host_whose_hook_is_silent_is_named() {
    let call = "curl -sS -o /dev/null -A claude-cli/2 -d {} https://api.anthropic.com/v1/messages";
    Night::new().inside(call).ok().says("its hook was never heard from");
}
