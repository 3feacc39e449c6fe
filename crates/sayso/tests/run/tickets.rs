//! One command is one ticket: the proxy redeems what the hook was given, and what was not used comes back.

use serde_json::{Value, json};

use crate::handoff::as_agent;
use crate::night::Night;

/// A project whose `acmectl ship` is a deployment, and runs `script`.
fn deploying_by(script: &str) -> Night {
    let night = Night::new();
    night.write("sayso.toml", "[[label]]\ncommand = 'acmectl ship'\neffect = 'deploy'\nname = 'site'\n");
    night.program("../bin/acmectl", script);
    night
}

fn four_requests(host: &str) -> String {
    format!("for part in a b c d; do curl -fsS -d x https://{host}/part-$part || exit; done")
}

fn first_question(night: &Night) -> Value {
    night.owner("questions q-1 --json").json()["questions"][0].take()
}

#[test]
fn an_approved_deployment_of_four_requests_is_done_whole_and_counted_once() {
    for host in ["deploy.example.com", "api.machines.dev"] {
        let night = deploying_by(&four_requests(host));
        night.inside(&as_agent(&night, "acmectl ship")).fails("needs_consent");
        night.owner("approve q-1 --run").ok();
        assert_eq!((night.sent("/part-"), night.notice()["counts"].clone()), (4, json!({ "deploy": 1 })));
        assert_eq!((first_question(&night)["state"].clone(), night.questions().len()), (json!("done"), 0));
    }
}

#[test]
fn a_granted_deployment_is_one_count_and_ends_with_its_command() {
    let night = deploying_by(&four_requests("api.machines.dev"));
    night.allow("deploy --name * --max deploy=1");
    let mut after = night.payload("Bash", json!({ "command": "acmectl ship" }));
    after["hook_event_name"] = "PostToolUse".into();
    let ended = format!("echo '{after}' | sayso hook claude --state $SAYSO_RUN");
    night.inside(&format!("{}{ended}; acmectl ship", as_agent(&night, "acmectl ship"))).exits(22);
    assert_eq!((night.sent("/part-"), night.notice()["counts"].clone()), (4, json!({ "deploy": 1 })));
}

#[test]
fn a_command_that_needs_more_than_its_ticket_does_not_read_as_done() {
    let night = deploying_by(
        "curl -fsS -d x https://deploy.example.com/part-a; curl -fsS -d x https://other.example.com/part-b",
    );
    night.inside(&as_agent(&night, "acmectl ship")).fails("needs_consent");
    night.owner("approve q-1 --run").fails("did not succeed");
    assert_eq!((night.sent("/part-"), first_question(&night)["state"].clone()), (1, json!("failed")));
    night.owner("questions q-1").says("only part of it was done");
}

#[test]
fn an_approval_of_which_the_proxy_saw_nothing_comes_back() {
    let night = deploying_by("test -e .git/ready && curl -fsS -d x https://deploy.example.com/part-a");
    night.inside(&as_agent(&night, "acmectl ship")).fails("needs_consent");
    night.owner("approve q-1 --run").fails("did not succeed");
    assert_eq!(first_question(&night)["state"], "approved");
    night.write(".git/ready", "");
    night.inside(&as_agent(&night, "acmectl ship")).ok();
    assert_eq!((night.sent("/part-"), first_question(&night)["state"].clone()), (1, json!("done")));
}

#[test]
fn a_push_that_the_server_turns_down_gives_back_its_count_and_its_approval() {
    let night = Night::new();
    let refusal = format!("{}/git/acme/widgets.git/hooks/pre-receive", night.outside.display());
    night.program(&refusal, "exit 1");
    night.allow("git.push --branch granted --max git.push=1");
    night.inside("git push -q origin HEAD:asked").fails("needs_consent");
    night.owner("approve q-1").ok();
    night.inside("git push -q origin HEAD:granted || git push -q origin HEAD:asked").fails("declined");
    assert_eq!(first_question(&night)["state"], "approved");
    night.program(&refusal, "exit 0");
    night.inside("git push -q origin HEAD:granted; git push -q origin HEAD:asked").ok();
    assert_eq!(night.owner("grants --json").json()["grants"][0]["used"][0], 1);
}

#[test]
fn the_proxy_holds_an_approved_push_to_its_commit() {
    let night = Night::new();
    let ask = as_agent(&night, "git push -q origin feature/x");
    night.inside(&ask).fails("needs_consent");
    night.owner("approve q-1").ok();
    night
        .inside(&ask.replacen("{ git push", "{ git commit -q --allow-empty -m unseen; git push", 1))
        .fails("needs_consent");
    assert_eq!(night.remote("feature/x"), "");
}

#[test]
fn approve_run_commits_and_pushes_only_the_changes_that_were_shown() {
    let night = Night::new();
    night.write("fix.txt", "fixed");
    night
        .inside(&as_agent(&night, "git add -A && git commit -qm fix && git push -q origin HEAD"))
        .fails("needs_consent");
    night.write("extra.txt", "unseen");
    night.owner("approve q-1 --run").fails("has moved since it was asked");
    night.sh("rm extra.txt");
    night.owner("approve q-1 --run").ok();
    assert_eq!(night.sh(&format!("git show --format= --name-only {}", night.remote("feature/x"))), "fix.txt");
}

#[test]
fn approve_run_ships_no_edit_that_was_not_shown() {
    let night = deploying_by(r#"curl -fsS -d x "https://deploy.example.com/part-$(cat page)""#);
    night.sh("echo committed >page; git add page sayso.toml; git commit -qm page");
    night.inside(&as_agent(&night, "acmectl ship")).fails("needs_consent");
    night.write("page", "edited");
    night.owner("approve q-1 --run").ok();
    assert_eq!((night.sent("/part-committed"), night.sent("/part-")), (1, 1));

    night.inside(&as_agent(&night, "acmectl ship")).fails("needs_consent");
    night.write("page", "unseen");
    night.owner("approve q-2 --run").fails("no longer those it showed");
    night.write("page", "edited");
    night.owner("approve q-2 --run").ok();
    assert_eq!((night.sent("/part-edited"), night.sent("/part-")), (1, 2));
}

#[test]
fn approve_run_posts_the_body_that_was_shown() {
    let night = Night::new();
    night.write("notes/body.md", "as-it-was-shown");
    night.inside(&as_agent(&night, "gh pr comment 5 -F notes/body.md")).fails("needs_consent");
    night.write("notes/body.md", "rewritten");
    night.owner("approve q-1 --run").ok();
    assert_eq!((night.sent("as-it-was-shown"), night.sent("rewritten")), (1, 0));
}

#[test]
fn an_approved_merge_goes_through_the_hook_and_the_wire_with_its_method() {
    let night = Night::new();
    let ask = as_agent(&night, "gh pr merge 5 --squash");
    night.inside(&ask).fails("needs_consent");
    night.owner("approve q-1").ok().says("base main, method squash");
    night.inside(&ask.replacen("{ gh pr merge 5 --squash", "{ gh pr merge 5 --rebase", 1)).fails("needs_consent");
    night.inside(&ask).ok();
    assert_eq!(night.sent("mergePullRequest"), 1);
}

#[test]
fn a_granted_call_to_a_remote_mcp_server_is_one_ticket() {
    let night = Night::new();
    night.allow("tool.call --tool mcp__notes__add --max tool.call=1");
    let post = |method: &str, text: &str| {
        let params = json!({ "name": "add", "arguments": { "text": text } });
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        format!("curl -fsS -o /dev/null -d '{message}' https://notes.example.com/mcp")
    };
    let hook = format!(
        "echo '{}' | sayso hook claude --state $SAYSO_RUN",
        night.payload("mcp__notes__add", json!({ "text": "a" }))
    );
    let (call, other) = (post("tools/call", "a"), post("tools/call", "b"));
    night.inside(&format!("{}; {hook}; {call}", post("initialize", ""))).ok();
    assert_eq!((night.sent("tools/call"), night.notice()["counts"].clone()), (1, json!({ "tool.call": 1 })));

    night.allow("tool.call --tool mcp__notes__add");
    night.inside(&format!("{hook}; {other} || true; {call}; {call} || true")).exits(76);
    assert_eq!((night.sent("tools/call"), night.held()), (2, vec!["net.write".to_owned(); 2]));
}

#[test]
fn a_trusted_tool_of_a_remote_server_needs_no_grant() {
    let night = Night::new();
    let gate = gate::Gate::new(gate::Home { state: night.state(), config: night.home.join(".config/sayso") });
    let server = gate::address_identity("https://notes.example.com/mcp");
    let claim =
        gate::Claim::Trust { server: server.clone(), tools: [("read".into(), String::new())].into(), name: None };
    let body = gate.statement(String::new(), claim).text().unwrap();
    night.write("../statement", &body);
    let signature = night.sh("ssh-keygen -q -Y sign -n sayso -f ../key <../statement");
    let signed = ledger::Signed { digest: gate::digest(&body), body, scheme: "ssh".into(), signature };
    gate.accept_trust(&server, &signed).unwrap();

    let post = |host: &str, method: &str, tool: &str| {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": { "name": tool } });
        night.inside(&format!("curl -fsS -d '{message}' https://{host}.example.com/mcp")).status == Some(0)
    };
    assert!(post("notes", "initialize", "") && post("notes", "tools/call", "read"));
    assert!(!post("notes", "tools/call", "add") && !post("other", "tools/call", "read"));
    night.write("sayso.toml", "[[never]]\ntool = 'mcp__notes__re*'\n");
    assert!(!post("notes", "tools/call", "read"));
}

#[test]
fn a_run_hears_an_answer_after_its_next_tool_call() {
    let night = Night::new();
    let mut after = night.payload("Bash", json!({ "command": "ls" }));
    after["hook_event_name"] = "PostToolUse".into();
    let listen = format!("until echo '{after}' | sayso hook claude --state $SAYSO_RUN | grep blue; do sleep 0.1; done");
    let run = night.start("", &format!("sayso ask Colour?; touch asked; {listen}"));
    night.wait_for("asked");
    night.owner("answer q-1 blue").ok();
    crate::common::Done::from(run).ok().says("was answered: blue");
}
