//! `sayso trust`.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::common::{Done, PASSPHRASE, SAYSO, Scratch};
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
fn trust_in_a_hosts_server_reaches_the_hook_and_leaves_the_rest_to_the_door() {
    let rig = trusted(Way::Stdio, true);
    let scratch = &rig.scratch;
    let hook = |tool: &str| scratch.hook("claude", &scratch.payload(tool, json!({})));
    hook("mcp__my-notes__read_note").blocks("needs_consent");
    Done::of(&mut rig.sayso("trust --yes --name my-notes")).ok();
    hook("mcp__my-notes__read_note").blocks("needs_consent");
    scratch.write("../.claude.json", &listing(&rig.server));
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
    scratch.write(".mcp.json", &listing(&["--".into(), "./another".into()]));
    hook("mcp__my-notes__read_note").blocks("needs_consent");
    scratch.write(".mcp.json", "{}");
    hook("mcp__my-notes__read_note").passes();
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

/// A host's settings with one server. `server` starts with `--`.
fn listing(server: &[String]) -> String {
    format!("{:#}", json!({ "mcpServers": { "my-notes": { "command": server[1], "args": server[2..] } } }))
}

#[test]
fn install_puts_the_door_in_front_of_servers_and_uninstall_takes_it_away() {
    let rig = trusted(Way::Stdio, true);
    let (scratch, before) = (&rig.scratch, listing(&rig.server));
    let files = ["../.claude.json", "../.config/Claude/claude_desktop_config.json", "../.gemini/settings.json"];
    files.iter().for_each(|file| scratch.write(file, &before));
    for _ in 0..2 {
        scratch.run("install --mcp --yes").ok();
    }
    for file in files {
        let settings: serde_json::Value = serde_json::from_str(&scratch.read(file).unwrap()).unwrap();
        let entry = &settings["mcpServers"]["my-notes"];
        let words: Vec<String> = serde_json::from_value(entry["args"].clone()).unwrap();
        let mut client = rig.client_of(scratch.command(entry["command"].as_str().unwrap()).args(words));
        assert_eq!(client.call("read_note", json!({})), "a note");
        assert_denied(&client.call("add_note", json!({})), "needs_consent");
    }
    scratch.hook("claude", &scratch.payload("mcp__my-notes__read_note", json!({}))).passes();
    scratch.run("uninstall --yes").ok();
    files.iter().for_each(|file| assert_eq!(scratch.read(file).as_ref(), Some(&before)));
}

#[test]
fn install_changes_only_the_commands_in_codexs_toml_and_names_a_server_at_an_address() {
    let (scratch, file) = (Scratch::bare(), "../.codex/config.toml");
    let table = "# mine\n[mcp_servers.notes] # why\ncommand = \"npx\"\nargs = [\"-y\",\"notes\"]\nenv = { A = '1' }\n";
    let far = "[mcp_servers.far]\nurl = 'https://mcp.example.com'\n[features]\nunified_exec_tty = false\n";
    let forms = [
        format!("{table}{far}"),
        format!("\u{feff}{table}{far}").replace('\n', "\r\n"),
        format!("[mcp_servers.notes]\nargs = [\n  '-y', # yes\n  'notes',\n]\ncommand = 'npx'\n{far}"),
        format!("[mcp_servers]\nnotes = {{ command = 'npx' }}\n{far}"),
        format!("[mcp_servers]\nnotes.command = 'npx'\n{far}"),
    ];
    for (at, before) in forms.iter().enumerate() {
        scratch.write(file, before);
        scratch.run("install codex --mcp --yes").ok().says("notes").says("far");
        let installed = scratch.read(file).unwrap();
        assert!(installed.contains(SAYSO) && installed.contains(r#""--","npx""#), "{installed}");
        scratch.run("uninstall codex --yes").ok();
        let after = scratch.read(file).unwrap();
        assert!(!after.contains(SAYSO) && (at > 1 || after == *before), "{after}");
    }
}

#[test]
fn a_never_rule_on_a_path_binds_a_granted_file_tool() {
    let rig = Rig::new(Way::Stdio, true);
    let scratch = &rig.scratch;
    scratch.grant("tool.call --tool *");
    scratch.write("migrations/1.sql", "");
    scratch.write("sayso.toml", "[[never]]\npath = 'migrations'\n");
    let hook = |tool: &str, input| scratch.hook("claude", &scratch.payload(tool, input));
    hook("mcp__files__write_file", json!({ "path": "migrations/1.sql" })).blocks("never");
    hook("mcp__files__move_file", json!({ "source": "migrations", "destination": "old" })).blocks("never");
    hook("mcp__files__read_file", json!({ "path": "migrations/1.sql" })).passes();
    hook("mcp__files__write_file", json!({ "path": "notes.md", "content": "migrations/1.sql" })).passes();
    assert_denied(&rig.client().call("add_note", json!({ "filePath": "migrations/2.sql" })), "never");
}

#[test]
fn init_signs_the_ticked_starter_terms_with_one_passphrase() {
    let rig = Rig::new(Way::Stdio, true);
    let scratch = &rig.scratch;
    scratch.write("../.claude.json", &listing(&rig.server));
    scratch.program("../askpass", &format!("echo asked >> ~/asked; echo '{PASSPHRASE}'"));
    let mut script = scratch.command("script");
    let mut init = script.args(["-qefc", &format!("{SAYSO} init"), "../screen"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut keyboard = init.stdin.take().unwrap();
    let dialogue = [("or mail?", "n\n"), ("repository?", "y\n"), ("my-notes", " jj \n"), ("Sign this?", "y\n")];
    for (prompt, keys) in dialogue {
        let start = Instant::now();
        while !scratch.read("../screen").unwrap_or_default().contains(prompt) {
            assert!(start.elapsed() < Duration::from_mins(1), "no {prompt} in {:?}", scratch.read("../screen"));
            std::thread::sleep(Duration::from_millis(50));
        }
        keyboard.write_all(keys.as_bytes()).unwrap();
    }
    Done::from(init).ok().says("Trusted 1 tool").says("Granted");
    assert_eq!(scratch.read("../asked").unwrap(), "asked\n");
    scratch.hook("claude", &scratch.payload("mcp__my-notes__read_note", json!({}))).passes();
    scratch.judge("psql -h localhost -c 'drop table t'").passes();
    scratch.judge("git push origin feature/x").blocks("needs_consent");
}
