//! Each host's file, patch, fetch and MCP tools.

use serde_json::json;

use crate::HELD;
use crate::common::{Done, Scratch};

#[test]
fn each_tool_has_the_effects_of_what_it_does() {
    let scratch = Scratch::bare();
    scratch.write("../.ssh/id_ed25519", "key");
    scratch.write("../other.txt", "");
    scratch.sh("ln -s ../other.txt link");
    let (inside, outside, key) =
        (scratch.project.join("a.txt"), scratch.home.join("other.txt"), scratch.home.join(".ssh/id_ed25519"));
    let patch = |lines: &str| json!({ "command": format!("*** Begin Patch\n{lines}\n*** End Patch\n") });
    let cases = [
        ("claude", "Write", json!({ "file_path": inside }), ""),
        ("claude", "Write", json!({ "file_path": outside }), "fs.write"),
        ("claude", "Edit", json!({ "file_path": scratch.project.join("link") }), "fs.write"),
        ("claude", "Edit", json!({ "file_path": "~/other.txt" }), "fs.write"),
        ("claude", "Edit", json!({ "file_path": scratch.project.join(".claude/settings.json") }), "consent.change"),
        ("claude", "NotebookEdit", json!({ "notebook_path": outside }), "fs.write"),
        ("claude", "Read", json!({ "file_path": outside }), ""),
        ("claude", "Read", json!({ "file_path": key }), "secret.read"),
        ("claude", "Grep", json!({ "pattern": ".", "path": key, "output_mode": "content" }), "secret.read"),
        ("claude", "Grep", json!({ "pattern": "TODO", "output_mode": "content" }), ""),
        ("claude", "WebFetch", json!({ "url": "https://example.com/docs" }), ""),
        ("claude", "Monitor", json!({ "command": "git push" }), "git.push"),
        ("claude", "TodoWrite", json!({}), ""),
        ("claude", "mcp__notes__add_note", json!({}), "tool.call of mcp__notes__add_note"),
        ("claude", "Agent", json!({ "isolation": "worktree" }), ""),
        ("claude", "Agent", json!({ "isolation": "remote" }), "remote.exec"),
        ("claude", "SendMessage", json!({ "to": "researcher" }), ""),
        ("claude", "SendMessage", json!({ "to": "bridge:session_01" }), "message.send"),
        ("claude", "RemoteTrigger", json!({ "action": "list_runs" }), ""),
        ("claude", "RemoteTrigger", json!({ "action": "run" }), "schedule.change"),
        ("claude", "Artifact", json!({ "action": "list" }), ""),
        ("claude", "Artifact", json!({ "file_path": "a.html" }), "tool.call"),
        ("claude", "mcp__ide__getDiagnostics", json!({}), ""),
        ("claude", "mcp__ide__executeCode", json!({}), "tool.call"),
        ("opencode", "bash", json!({ "command": "rm other.txt", "workdir": ".." }), "fs.delete"),
        ("opencode", "read", json!({ "filePath": key }), "secret.read"),
        ("opencode", "edit", json!({ "path": ".opencode/plugins/x.js" }), "consent.change"),
        ("pi", "write", json!({ "path": "@../other.txt" }), "fs.write"),
        ("pi", "read", json!({ "path": "~/.pi/agent/auth.json" }), "secret.read"),
        ("qwen", "monitor", json!({ "command": "rm other.txt", "directory": scratch.home }), "fs.delete"),
        ("codex", "apply_patch", patch("*** Add File: a.txt\n+*** Add File: ../other.txt"), ""),
        ("codex", "apply_patch", patch("*** Add File: a.txt\n+x\n  *** Update File: ../other.txt\r\n@@"), "fs.write"),
        ("codex", "apply_patch", patch("*** Delete File: ../other.txt"), "fs.delete"),
        ("codex", "apply_patch", patch("*** Update File: README.md\n*** Move to: ../moved.md"), "fs.write"),
        ("codex", "Bash", json!({ "command": ["bash", "-lc", "git push"] }), "git.push"),
        ("codex", "collaborationspawn_agent", json!({}), ""),
        ("gemini", "write_file", json!({ "file_path": "a.txt" }), ""),
        ("gemini", "replace", json!({ "file_path": "../other.txt" }), "fs.write"),
        ("gemini", "read_many_files", json!({ "include": ["README.md", key] }), "secret.read"),
        ("gemini", "run_shell_command", json!({ "command": "rm other.txt", "dir_path": ".." }), "fs.delete"),
        ("gemini", "web_fetch", json!({ "prompt": "Summarise https://example.com" }), ""),
    ];
    for (host, tool, input, needs) in cases {
        let done = scratch.hook(host, &scratch.payload(tool, input.clone()));
        println!("{tool} {input}");
        if needs.is_empty() { done.passes() } else { drop(done.blocks(HELD).says(needs)) }
    }
}

#[test]
fn an_mcp_tool_has_one_name_in_every_host() {
    let scratch = Scratch::new();
    scratch.grant("tool.call --tool mcp__notes__*");
    scratch.hook("codex", &scratch.payload("mcp__notes__add_note", json!({}))).passes();
    let mut payload = scratch.payload("mcp_notes_add_note", json!({}));
    payload["mcp_context"] = json!({ "server_name": "notes", "tool_name": "add_note" });
    scratch.hook("gemini", &payload).passes();
    payload["mcp_context"] = json!({ "server_name": "notes_add", "tool_name": "note" });
    scratch.hook("gemini", &payload).blocks(HELD);
}

#[test]
fn a_host_that_joins_a_server_to_its_tool_is_read_by_its_list_of_servers() {
    let scratch = Scratch::new();
    scratch.grant("tool.call --tool mcp__notes__*");
    scratch.write("opencode.json", r#"{ "mcp": { "notes": {} } }"#);
    scratch.hook("opencode", &scratch.payload("notes_add_note", json!({}))).passes();
    scratch.write("opencode.json", r#"{ "mcp": { "notes": {}, "notes_add": {} } }"#);
    scratch.hook("opencode", &scratch.payload("notes_add_note", json!({}))).blocks(HELD);
}

#[test]
fn cursor_is_understood_through_claude_codes_hook_by_either_transport() {
    let scratch = Scratch::new();
    scratch.write("../.ssh/id_ed25519", "key");
    scratch.run("install claude cursor --yes").ok();
    let read = |file| serde_json::from_str::<serde_json::Value>(&scratch.read(file).unwrap()).unwrap();
    let command = read("../.claude/settings.json")["hooks"]["PreToolUse"][0]["hooks"][0]["command"].clone();
    assert_eq!(read("../.cursor/hooks.json")["hooks"]["preToolUse"][0]["command"], command, "Cursor must drop one");
    let send = |event: &str, tool: &str, input: serde_json::Value| {
        let payload = json!({
            "hook_event_name": event, "session_id": "s", "cursor_version": "3", "workspace_roots": [scratch.project],
            "tool_name": tool, "cwd": input["cwd"], "tool_input": input,
        });
        let line = format!("{} <<'END'\n{payload}\nEND", command.as_str().unwrap());
        Done::of(scratch.command("sh").current_dir(scratch.home.join(".claude")).args(["-c", &line]))
    };
    let push = json!({ "command": "git push --force origin main", "cwd": "" });
    for (event, tool, input) in [
        ("preToolUse", "Shell", json!({ "command": "rm README.md", "cwd": "" })),
        ("preToolUse", "List", json!({})),
        ("postToolUse", "Shell", push.clone()),
    ] {
        assert_eq!(send(event, tool, input).json(), json!({}));
    }
    assert!(send("sessionStart", "", json!({})).json()["additional_context"].is_string());
    for (tool, input, needs) in [
        ("Shell", push, "git.rewrite on acme/widgets"),
        ("Shell", json!({ "command": "rm key", "cwd": scratch.home }), "fs.delete"),
        ("Grep", json!({ "pattern": ".", "file_path": scratch.home.join(".ssh/id_ed25519") }), "secret.read"),
    ] {
        let done = send("preToolUse", tool, input).says(needs);
        assert_eq!((done.status, done.stdout.as_str()), (Some(2), ""));
    }
    scratch.run("doctor").says("never run for real in Cursor");
    scratch.run("uninstall cursor --yes").ok();
    assert_eq!(scratch.read("../.cursor/hooks.json"), None);
}

#[test]
fn vs_code_and_devin_are_understood_through_claude_codes_hook() {
    let scratch = Scratch::bare();
    let send = |tool: &str, input| {
        let payload =
            json!({ "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input, "tool_use_id": "1" });
        scratch.hook("claude", &payload)
    };
    send("run_in_terminal", json!({ "command": "ls" })).passes();
    send("exec", json!({ "command": "ls" })).passes();
    send("manage_todo_list", json!({})).passes();
    let edits = json!({ "replacements": [{ "filePath": "a" }, { "filePath": "../b" }] });
    send("multi_replace_string_in_file", edits).fails("fs.write").says(r#"{"permissionDecision":"deny""#);
}

#[test]
fn the_workspace_is_where_the_session_started() {
    let scratch = Scratch::bare();
    scratch.write("../documents/thesis.txt", "");
    let elsewhere = scratch.home.join("documents");
    for folder in [&scratch.project, &elsewhere] {
        scratch
            .hook("codex", &json!({ "hook_event_name": "SessionStart", "session_id": "session", "cwd": folder }))
            .ok();
    }
    let mut payload = scratch.payload("Bash", json!({ "command": "rm thesis.txt" }));
    payload["cwd"] = json!(elsewhere);
    scratch.hook("codex", &payload).blocks(HELD).says("fs.delete");
}

/// Relocations and libraries are what would slow the hook as the binary grows. `python3 bench hook` has the timings.
#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_binary_starts_without_relocating_itself_or_loading_more_than_the_c_library() {
    let headers = Scratch::bare().sh(&format!("readelf --file-header --dynamic {}", crate::common::SAYSO));
    assert!(headers.contains("EXEC (Executable file)"), "{headers}");
    for needed in headers.lines().filter(|line| line.contains("(NEEDED)")) {
        assert!(["[libc.", "[libm.", "[ld-linux"].iter().any(|name| needed.contains(name)), "{needed}");
    }
}
