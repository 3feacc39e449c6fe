//! The real filesystem server, through the door, from real hosts.

use serde_json::{Value, json};

use crate::common::{Done, SAYSO, Scratch};
use crate::rig::{NODE, PACKAGES};

fn server(scratch: &Scratch) -> [String; 3] {
    [NODE.into(), format!("{PACKAGES}/server-filesystem/dist/index.js"), scratch.project.display().to_string()]
}

/// Has the model call these tools of the server, and returns what it was told of each.
fn drive(scratch: &Scratch, host: &str, calls: &[(&str, Value)]) -> Vec<String> {
    let arguments = [&["mcp".into(), "--".into()], &server(scratch)[..]].concat();
    let mut settings = json!({ "mcpServers": { "files": { "command": SAYSO, "args": arguments } } });
    let (prefix, flags) = if host == "claude" {
        scratch.write("../.claude.json", &settings.to_string());
        ("mcp__files__", &["--dangerously-skip-permissions"][..])
    } else {
        let installed: Value = serde_json::from_str(&scratch.read("../.gemini/settings.json").unwrap()).unwrap();
        settings["hooks"] = installed["hooks"].clone();
        settings["security"] =
            json!({ "auth": { "selectedType": "gemini-api-key" }, "folderTrust": { "enabled": false } });
        settings["privacy"] = json!({ "usageStatisticsEnabled": false });
        scratch.write("../.gemini/settings.json", &settings.to_string());
        ("mcp_files_", &[][..])
    };
    let script: Value =
        calls.iter().map(|(tool, args)| json!({ "name": format!("{prefix}{tool}"), "args": args })).collect();
    let run = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/hosts/run");
    let mut seen = Done::of(scratch.command(run).args([host, &script.to_string()]).args(flags)).json();
    assert_eq!(seen["status"], 0, "{}", seen["output"]);
    serde_json::from_value(seen["results"].take()).unwrap()
}

fn write(scratch: &Scratch, name: &str) -> (&'static str, Value) {
    ("write_file", json!({ "path": scratch.project.join(name), "content": "new" }))
}

#[test]
fn claude_code_reads_freely_and_writes_only_what_is_granted() {
    let scratch = Scratch::new();
    Done::of(scratch.command(SAYSO).args(["trust", "--yes", "--"]).args(server(&scratch))).ok().says("read_text_file");
    scratch.grant("tool.call --tool write_file --max tool.call=1");
    let readme = scratch.project.join("README.md");
    let calls = [
        ("read_text_file", json!({ "path": readme })),
        ("move_file", json!({ "source": readme, "destination": scratch.project.join("moved") })),
        write(&scratch, "first"),
        write(&scratch, "second"),
    ];
    let told = drive(&scratch, "claude", &calls);
    assert!(
        told[0].contains("widgets") && told[1].contains("needs_consent") && told[3].contains("over_limit"),
        "{told:?}"
    );
    assert_eq!(["moved", "first", "second"].map(|name| scratch.read(name)), [None, Some("new".into()), None]);
}

fn hook_and_door_charge_once(host: &str) {
    let scratch = Scratch::new();
    scratch.run(&format!("install {host} --yes")).ok();
    scratch.grant("tool.call --tool *write_file --max tool.call=2");
    Done::of(scratch.command(SAYSO).args(["trust", "--yes", "--name", "files", "--"]).args(server(&scratch))).ok();
    let mut calls = vec![("read_text_file", json!({ "path": scratch.project.join("README.md") }))];
    calls.extend(["first", "second", "third"].map(|name| write(&scratch, name)));
    let told = drive(&scratch, host, &calls);
    assert!(told[0].contains("widgets") && !told[0].contains("sayso ["), "{told:?}");
    assert_eq!(["first", "second", "third"].map(|name| scratch.read(name).is_some()), [true, true, false], "{told:?}");
}

#[test]
fn claude_code_is_charged_once_with_the_hook_installed() {
    hook_and_door_charge_once("claude");
}

#[test]
fn gemini_cli_is_charged_once_with_the_hook_installed() {
    hook_and_door_charge_once("gemini");
}
