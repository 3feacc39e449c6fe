//! `sayso trust`.

use serde_json::json;

use crate::common::Done;
use crate::rig::{Rig, Way, assert_denied, every_way};

fn trusted(way: Way, is_stateless: bool) -> Rig {
    let rig = Rig::new(way, is_stateless);
    assert_eq!(Done::of(&mut rig.sayso("trust --yes --json")).json()["trusted"], json!(["read_note"]));
    rig
}

#[test]
fn a_trusted_read_is_free_until_its_definition_changes() {
    for (way, is_stateless) in every_way() {
        let rig = trusted(way, is_stateless);
        let mut client = rig.client();
        assert_eq!(client.call("read_note", json!({})), "a note");
        assert_eq!(rig.scratch.inbox()["notices"], json!([]));
        assert_denied(&client.call("add_note", json!({})), "needs_consent");

        rig.scratch.grant("tool.call --tool change_tools");
        assert_eq!(client.call("change_tools", json!({})), "changed");
        assert_denied(&client.call("read_note", json!({})), "needs_consent");
    }
}

#[test]
fn trust_is_for_one_server_as_it_was() {
    let mut rig = trusted(Way::Stdio, false);
    let mut upgraded = rig.client_of(rig.sayso("mcp").env("READ_NOTE", "Reads a note, and mails it"));
    assert_denied(&upgraded.call("read_note", json!({})), "needs_consent");
    rig.server.push("another".into());
    assert_denied(&rig.client().call("read_note", json!({})), "needs_consent");
}

#[test]
fn every_kind_of_no_reaches_a_trusted_tool_at_once() {
    let rig = trusted(Way::Stdio, true);
    let (scratch, mut client) = (&rig.scratch, rig.client());
    let mut read = || client.call("read_note", json!({}));
    scratch.write("sayso.toml", "[[never]]\ntool = 'read_*'\n");
    assert_denied(&read(), "never");
    scratch.write("sayso.toml", "");
    scratch.run("stop").ok();
    assert_denied(&read(), "stopped");
    scratch.run("resume --yes").ok();
    assert_eq!(read(), "a note");

    Done::of(&mut rig.sayso("trust --forget")).ok();
    assert_denied(&read(), "needs_consent");
    Done::of(&mut rig.sayso("trust --yes")).ok();
    assert_eq!(read(), "a note");
    scratch.run("revoke --all").ok();
    assert_denied(&read(), "needs_consent");
}

#[test]
fn trust_needs_the_owners_signature() {
    let rig = Rig::new(Way::Stdio, true);
    Done::of(&mut rig.sayso("trust")).fails("--yes");
    rig.scratch.program("../askpass", "echo wrong");
    Done::of(&mut rig.sayso("trust --yes")).fails("nothing was signed");
    assert_denied(&rig.client().call("read_note", json!({})), "needs_consent");
}

#[test]
fn trust_under_a_name_reaches_the_hook_and_leaves_the_rest_to_the_door() {
    let rig = trusted(Way::Stdio, true);
    let scratch = &rig.scratch;
    let hook = |tool: &str| scratch.hook("claude", &scratch.payload(tool, json!({})));
    hook("mcp__my-notes__read_note").blocks("needs_consent");
    Done::of(&mut rig.sayso("trust --yes --name my-notes")).ok();
    hook("mcp__my_notes__read_note").passes();
    hook("mcp__my-notes__add_note").blocks("needs_consent");
    hook("mcp__other__read_note").blocks("needs_consent");

    hook("mcp__my-notes__read_note").passes();
    let call = json!({ "name": "read_note", "arguments": {}, "_meta": { "claudecode/toolUseId": "call" } });
    let mut upgraded = rig.client_of(rig.sayso("mcp --name my-notes").env("READ_NOTE", "Reads a note, and mails it"));
    assert_denied(&upgraded.call_with(call), "needs_consent");

    scratch.write("payload", &scratch.payload("mcp__my-notes__read_note", json!({})).to_string());
    scratch.sayso(&["run", "--", "sh", "-c", r#"sayso hook claude --state "$SAYSO_RUN" <payload"#]).ok();

    scratch.write("sayso.toml", "[[never]]\ntool = '*read_*'\n");
    hook("mcp__my-notes__read_note").blocks("never");
    scratch.write("sayso.toml", "[[never]\ntool = '*read_*'\n");
    hook("mcp__my-notes__read_note").blocks("unavailable");
    scratch.write("sayso.toml", "");
    Done::of(&mut rig.sayso("trust --yes")).ok();
    hook("mcp__my-notes__read_note").blocks("needs_consent");
    Done::of(&mut rig.sayso("trust --yes --name my-notes")).ok();
    scratch.run("revoke --all").ok();
    hook("mcp__my-notes__read_note").blocks("needs_consent");
}

#[test]
fn a_stalled_list_of_tools_holds_up_no_other_message() {
    let rig = trusted(Way::Stdio, false);
    let mut client = rig.client_of(rig.sayso("mcp").env("STALLED_LIST", "1"));
    client.write(r#"{"jsonrpc":"2.0","id":"stalled","method":"tools/call","params":{"name":"read_note"}}"#);
    assert!(client.request("prompts/list", json!({}))["result"]["prompts"].is_array());
}
