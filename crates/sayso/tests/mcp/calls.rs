//! Deciding calls, and charging each once.

use serde_json::{Value, json};

use crate::common::{Done, SAYSO};
use crate::rig::{Rig, Way, assert_denied, every_way};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

#[test]
fn a_call_is_held_until_it_is_approved_or_granted() {
    for (way, is_stateless) in every_way() {
        let rig = Rig::new(way, is_stateless);
        let (scratch, mut client) = (&rig.scratch, rig.client());
        assert_eq!(client.request("tools/list", json!({}))["result"]["tools"][0]["name"], "read_note");
        assert_denied(&client.call("add_note", json!({ "text": "a" })), "needs_consent");
        assert!(client.call("add_note", json!({ "text": "a" })).contains("Recorded as q-1"));
        assert_denied(&client.call("read_note", json!({})), "needs_consent");
        assert_eq!(rig.received(), [""; 0]);

        scratch.run("approve q-1").ok();
        assert_denied(&client.call("add_note", json!({ "text": "b" })), "needs_consent");
        assert_eq!(client.call("add_note", json!({ "text": "a" })), "noted");
        assert_denied(&client.call("add_note", json!({ "text": "a" })), "needs_consent");

        scratch.grant("tool.call --tool add_* --max tool.call=1");
        assert_eq!(client.call("add_note", json!({ "text": "c" })), "noted");
        assert_denied(&client.call("add_note", json!({ "text": "d" })), "over_limit");
        assert_eq!(rig.received().len(), 2);
        assert_eq!(scratch.inbox()["notices"][0]["items"][0]["outcome"], "done", "{:#}", scratch.inbox());
    }
}

#[test]
fn a_job_has_its_own_grants_and_a_name_gives_the_hooks_names() {
    let rig = Rig::new(Way::Stdio, true);
    rig.scratch.run("grant notes tool.call --tool mcp__notes__add_note --yes").ok();
    assert_denied(&rig.client_of(&mut rig.sayso("mcp --name notes")).call("add_note", json!({})), "needs_consent");
    assert_eq!(rig.client_of(&mut rig.sayso("mcp --name notes --job notes")).call("add_note", json!({})), "noted");
}

#[test]
fn a_broken_policy_or_ledger_lets_nothing_through() {
    let rig = Rig::new(Way::Stdio, true);
    rig.scratch.grant("tool.call --tool *");
    rig.scratch.write("sayso.toml", "[[never");
    assert_denied(&rig.client().call("add_note", json!({})), "unavailable");
    rig.scratch.sh("rm sayso.toml ../.local/state/sayso/ledger.db*; mkdir ../.local/state/sayso/ledger.db");
    assert_denied(&rig.client().call("add_note", json!({})), "unavailable");
    assert_eq!(rig.received(), [""; 0]);
}

#[test]
fn a_call_that_continues_after_input_required_is_charged_once() {
    for way in [Way::Stdio, Way::StdioToHttp, Way::Http] {
        let rig = Rig::new(way, true);
        rig.scratch.grant("tool.call --tool send_note --max tool.call=1");
        let mut client = rig.client();
        let paused = client.request("tools/call", json!({ "name": "send_note", "arguments": { "a": 1, "b": 2 } }));
        let again = |arguments: Value, state: &Value| json!({ "name": "send_note", "arguments": arguments, "requestState": state, "inputResponses": { "confirm": {} } });
        let state = &paused["result"]["requestState"];

        assert_denied(&client.call_with(again(json!({ "a": 9, "b": 2 }), state)), "over_limit");
        assert_denied(&client.call_with(again(json!({ "a": 1, "b": 2 }), &json!("made up"))), "over_limit");
        assert_eq!(client.call_with(again(json!({ "b": 2, "a": 1 }), state)), "state-ok");
        assert_denied(&client.call_with(again(json!({ "a": 1, "b": 2 }), state)), "over_limit");
        assert_eq!((rig.charged(), rig.received().len()), (1, 2));
    }
}

fn from_claude(tool: &str, text: &str, id: &str) -> Value {
    json!({ "name": tool, "arguments": { "text": text }, "_meta": { "claudecode/toolUseId": id } })
}

#[test]
fn the_hooks_charge_covers_that_very_call_once() {
    let rig = Rig::new(Way::Stdio, true);
    let (scratch, mut client) = (&rig.scratch, rig.client());
    scratch.grant("tool.call --tool * --max tool.call=1");
    scratch.hook("claude", &scratch.payload("mcp__notes__add_note", json!({ "text": "a" }))).passes();

    for other in [("add_note", "b", "call"), ("add_note", "a", "another"), ("read_note", "a", "call")] {
        assert_denied(&client.call_with(from_claude(other.0, other.1, other.2)), "over_limit");
    }
    assert_eq!(client.call_with(from_claude("add_note", "a", "call")), "noted");
    assert_denied(&client.call_with(from_claude("add_note", "a", "call")), "over_limit");
    assert_eq!((rig.charged(), rig.received().len()), (1, 1));
}

#[test]
fn a_yes_at_the_hosts_prompt_holds_at_the_door_and_a_hold_does_not() {
    let rig = Rig::new(Way::Stdio, true);
    let (scratch, mut client) = (&rig.scratch, rig.client());
    let mut payload = scratch.payload("mcp__notes__add_note", json!({ "text": "a" }));
    scratch.hook("claude", &payload).blocks("needs_consent");
    assert_denied(&client.call_with(from_claude("add_note", "a", "call")), "needs_consent");
    payload["permission_mode"] = "default".into();
    scratch.hook("claude", &payload).says("\"ask\"");
    assert_eq!(client.call_with(from_claude("add_note", "a", "call")), "noted");
}

#[test]
fn inside_a_run_the_door_uses_the_runs_job_and_the_owners_trust() {
    let rig = Rig::new(Way::Stdio, true);
    rig.scratch.run("grant night tool.call --tool add_note --max tool.call=1 --yes").ok();
    Done::of(&mut rig.sayso("trust --yes")).ok();
    let mut run = rig.scratch.command(SAYSO);
    let mut client =
        rig.client_of(run.args(["run", "night", "--read", REPOSITORY, "--", SAYSO, "mcp"]).args(&rig.server));
    assert_eq!(client.call("read_note", json!({})), "a note");
    assert_eq!(client.call("add_note", json!({})), "noted");
    assert_denied(&client.call("add_note", json!({})), "over_limit");
    drop(client.door.0.stdin.take());
    assert_eq!(client.door.0.wait().unwrap().code(), Some(76));
}

#[test]
fn inside_a_run_the_hooks_charge_covers_the_call_too() {
    let rig = Rig::new(Way::Stdio, true);
    rig.scratch.run("grant night tool.call --tool * --max tool.call=1 --yes").ok();
    rig.scratch.write("payload", &rig.scratch.payload("mcp__notes__add_note", json!({ "text": "a" })).to_string());
    let host = r#""$0" hook claude --state "$SAYSO_RUN" <payload && exec "$0" mcp "$@""#;
    let mut run = rig.scratch.command(SAYSO);
    run.args(["run", "night", "--read", REPOSITORY, "--", "sh", "-c", host, SAYSO]).args(&rig.server);
    let mut client = rig.client_of(&mut run);
    assert_eq!(client.call_with(from_claude("add_note", "a", "call")), "noted");
    assert_denied(&client.call_with(from_claude("add_note", "a", "call")), "over_limit");
    drop(client.door.0.stdin.take());
    assert_eq!(client.door.0.wait().unwrap().code(), Some(76));
}

#[test]
fn an_approval_of_one_long_number_is_none_of_its_neighbour() {
    let rig = Rig::new(Way::Stdio, false);
    let mut client = rig.client();
    let mut call = |number: u128| {
        let params = format!(r#"{{"name":"add_note","arguments":{{"account":{number}}}}}"#);
        client.send(&format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#), "").to_string()
    };
    assert!(call(1 << 70).contains("Recorded as q-1"));
    rig.scratch.run("questions --json").ok().says("1180591620717411303424");
    rig.scratch.run("approve q-1").ok();
    assert!(call((1 << 70) + 1).contains("Recorded as q-2"));
    assert!(call(1 << 70).contains("noted"));
}

#[test]
fn a_large_call_takes_under_five_times_its_size() {
    const KILOBYTES: usize = 8000;
    let rig = Rig::new(Way::Stdio, false);
    rig.scratch.grant("tool.call --tool add_note");
    let mut client = rig.client();
    let mut peak_after = |kilobytes: usize| -> usize {
        let reply = client.call("add_note", json!({ "text": "word".repeat(kilobytes * 256) }));
        assert!(!reply.contains("sayso"), "{reply:.200}");
        let status = std::fs::read_to_string(format!("/proc/{}/status", client.door.0.id())).unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let (usual, large) = (peak_after(1), peak_after(KILOBYTES));
    assert!(large - usual < 5 * KILOBYTES, "{usual} kB, and then {large} kB");
}
