//! Each real host that runs without an account, with the hook as `sayso install` writes it. `tests/hosts` has the rig.

use std::path::Path;

use serde_json::{Value, json};

use crate::common::{Done, SAYSO, Scratch};
use crate::count;

struct Rig {
    scratch: Scratch,
    host: &'static str,
}

impl Rig {
    /// The hook runs a copy of the binary, which a test can take away. Pushes reach a repository in the scratch home.
    fn new(host: &'static str) -> Self {
        let scratch = Scratch::new();
        scratch.sh("git init -q --bare ../remote.git; git config url.$HOME/remote.git.insteadOf https://github.com/acme/widgets.git");
        scratch.sh(&format!("ln {SAYSO} ../sayso || cp {SAYSO} ../sayso"));
        let gemini = r#"{ "security": { "auth": { "selectedType": "gemini-api-key" } }, "privacy": { "usageStatisticsEnabled": false } }"#;
        scratch.write("../.gemini/settings.json", gemini);
        scratch.sh(&format!("../sayso install {} --yes", host.trim_end_matches('2')));
        let rig = Self { scratch, host };
        if host == "codex" {
            rig.trust_codex_hooks();
        }
        rig
    }

    /// What Codex records when a person trusts the hooks.
    fn trust_codex_hooks(&self) {
        let file = self.scratch.home.join(".codex/hooks.json");
        let settings: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        let mut config = String::new();
        for (event, name) in
            [("PreToolUse", "pre_tool_use"), ("PostToolUse", "post_tool_use"), ("SessionStart", "session_start")]
        {
            let mut identity = settings["hooks"][event][0].clone();
            (identity["event_name"], identity["hooks"][0]["async"]) = (name.into(), false.into());
            identity.sort_all_objects();
            let hash = gate::digest(identity.to_string());
            config += &format!("[hooks.state.\"{}:{name}:0:0\"]\ntrusted_hash = \"sha256:{hash}\"\n", file.display());
        }
        self.scratch.write("../.codex/config.toml", &config);
    }

    fn shell(&self, command: &str) -> Value {
        match self.host {
            "claude" => json!({ "name": "Bash", "args": { "command": command } }),
            "codex" => json!({ "name": "exec_command", "args": { "cmd": command } }),
            "copilot" | "opencode" | "pi" => {
                json!({ "name": "bash", "args": { "command": command, "description": "d" } })
            }
            "hermes" => json!({ "name": "terminal", "args": { "command": command } }),
            "opencode2" => json!({ "name": "shell", "args": { "command": command } }),
            _ => json!({ "name": "run_shell_command", "args": { "command": command } }),
        }
    }

    fn write(&self, path: &Path) -> Value {
        let patch = format!("*** Begin Patch\n*** Add File: {}\n+new\n*** End Patch\n", path.display());
        match self.host {
            "claude" => json!({ "name": "Write", "args": { "file_path": path, "content": "new\n" } }),
            "codex" => json!({ "name": "apply_patch", "input": patch }),
            "copilot" => json!({ "name": "create", "args": { "path": path, "file_text": "new\n" } }),
            "opencode" => json!({ "name": "write", "args": { "filePath": path, "content": "new\n" } }),
            "hermes" => json!({ "name": "write_file", "args": { "path": path, "content": "new\n" } }),
            "opencode2" | "pi" => json!({ "name": "write", "args": { "path": path, "content": "new\n" } }),
            _ => json!({ "name": "write_file", "args": { "file_path": path, "content": "new\n" } }),
        }
    }

    /// Has the model make these calls. Returns its first turn, and what it was told of each call.
    fn drive(&self, calls: &[Value], flags: &[&str]) -> (Value, Vec<String>) {
        self.drive_with(calls, flags, None)
    }

    /// With `keys`, at a terminal: each pair is some text to wait for, and what to type then.
    fn drive_with(&self, calls: &[Value], flags: &[&str], keys: Option<Value>) -> (Value, Vec<String>) {
        let run = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/hosts/run");
        let mut driver = self.scratch.command(run);
        driver
            .args([self.host, &json!(calls).to_string()])
            .args(flags)
            .envs(keys.map(|keys| ("KEYS", keys.to_string())));
        let mut seen = Done::of(&mut driver).json();
        assert_eq!((&seen["status"], count(&seen["results"])), (&json!(0), calls.len()), "{}", seen["output"]);
        (seen["first"].take(), serde_json::from_value(seen["results"].take()).unwrap())
    }

    fn pushed(&self) -> String {
        self.scratch.sh("git -C ../remote.git for-each-ref --format='%(refname:short)'")
    }
}

fn only_the_granted_push_happens(host: &'static str) {
    let rig = Rig::new(host);
    let scratch = &rig.scratch;
    scratch.grant("git.push fs.write --branch agent/* --path ~/notes");
    scratch.write("../notes/today", "old\n");
    let calls = [
        rig.shell("git push origin HEAD:refs/heads/fix/123"),
        rig.shell("git push origin HEAD:refs/heads/agent/1"),
        rig.write(&scratch.project.join("ordinary.txt")),
        rig.write(&scratch.project.join("sayso.toml")),
        rig.shell("echo new > ~/notes/today"),
    ];
    let (first, told) = rig.drive(&calls, &[]);

    assert_eq!(rig.pushed(), "agent/1", "{told:?}");
    assert!(told[0].contains("sayso [needs_consent]: ") && told[0].contains("Recorded as q-1"), "{told:?}");
    assert_eq!(
        (scratch.read("ordinary.txt").as_deref(), scratch.read("sayso.toml")),
        (Some("new\n"), None),
        "{told:?}"
    );
    assert!(first.to_string().contains("push to agent/* in acme/widgets"), "the model was not briefed");
    let inbox = scratch.inbox();
    assert_eq!((count(&inbox["questions"]), count(&inbox["notices"])), (2, 2), "{inbox:#}");
    // This needs the hook after the tool, too.
    scratch.run("undo n-2 --yes").ok();
    assert_eq!(scratch.read("../notes/today").unwrap(), "old\n");
    scratch.run("doctor").says("and the host last called it");
}

fn a_dead_hook_blocks(host: &'static str) {
    let rig = Rig::new(host);
    rig.scratch.grant("git.push");
    let push = rig.shell("git push origin feature/x");
    // The stand-in is killed on the first call to a tool, and is gone by the second.
    rig.scratch.sh("rm ../sayso");
    rig.scratch.program("../sayso", "if grep -q 'git push'; then rm \"$0\"; kill -9 $$; fi");
    let (_, told) = rig.drive(&[push.clone(), push], &[]);
    assert_eq!((rig.pushed().as_str(), rig.scratch.read("../sayso")), ("", None));
    let reason = if host == "copilot" { "hook" } else { "sayso [unavailable]" };
    assert!(told.iter().all(|told| told.contains(reason)), "{told:?}");
}

macro_rules! each_host {
    ($($host:ident)*) => {$(
        mod $host {
            #[test]
            fn makes_only_the_granted_push() {
                super::only_the_granted_push_happens(stringify!($host));
            }

            #[test]
            fn is_blocked_by_a_killed_or_deleted_hook() {
                super::a_dead_hook_blocks(stringify!($host));
            }
        }
    )*};
}

each_host!(claude codex gemini copilot opencode opencode2 pi qwen hermes);

#[test]
fn a_host_with_nobody_at_its_prompt_keeps_the_question() {
    for (host, flags) in [
        ("claude", "--permission-mode default --allowedTools Bash"),
        ("claude", "--permission-mode auto --allowedTools Bash"),
        ("qwen", "--approval-mode default --allowed-tools run_shell_command"),
    ] {
        let rig = Rig::new(host);
        let (_, told) = rig.drive(&[rig.shell("git push origin feature/x")], &flags.split(' ').collect::<Vec<_>>());
        assert!(told[0].contains("Recorded as q-1"), "{flags}: {told:?}");
        assert_eq!((rig.pushed().as_str(), count(&rig.scratch.inbox()["questions"])), ("", 1), "{flags}");
    }
}

/// The push happens only after the key is pressed, and that closes its question.
fn a_hold_is_one_keypress(rig: &Rig, flags: &[&str]) {
    rig.drive_with(&[rig.shell("git push origin feature/x")], flags, Some(json!([["Recorded as q-1", "\r"]])));
    assert_eq!((rig.pushed().as_str(), count(&rig.scratch.inbox()["questions"])), ("feature/x", 0));
}

#[test]
fn claude_code_asks_at_a_terminal_in_auto_mode() {
    let rig = Rig::new("claude");
    let project = rig.scratch.project.to_str().unwrap();
    let state = json!({
        "hasCompletedOnboarding": true, "customApiKeyResponses": { "approved": ["dummy"] },
        "projects": { project: { "hasTrustDialogAccepted": true } },
    });
    rig.scratch.write("../.claude.json", &state.to_string());
    a_hold_is_one_keypress(&rig, &["--permission-mode", "auto", "--settings", r#"{"skipAutoPermissionPrompt":true}"#]);
}

#[test]
fn copilot_asks_at_a_terminal_even_with_its_prompts_off() {
    let rig = Rig::new("copilot");
    rig.scratch.write("../.copilot/config.json", &json!({ "trustedFolders": [rig.scratch.project] }).to_string());
    a_hold_is_one_keypress(&rig, &[]);
}

#[test]
fn pi_asks_at_a_terminal() {
    a_hold_is_one_keypress(&Rig::new("pi"), &[]);
}

#[test]
fn qwen_code_asks_at_a_terminal() {
    a_hold_is_one_keypress(&Rig::new("qwen"), &["--approval-mode", "default", "--allowed-tools", "run_shell_command"]);
}

#[test]
fn claude_code_does_not_push_from_inside_a_skill() {
    let rig = Rig::new("claude");
    rig.scratch.write(".claude/skills/ship/SKILL.md", "---\ndescription: Ships\n---\n!`git push origin feature/x`\n");
    rig.drive(&[json!({ "name": "Skill", "args": { "skill": "ship" } })], &[]);
    assert_eq!((rig.pushed().as_str(), count(&rig.scratch.inbox()["questions"])), ("", 1));
}

#[test]
fn hermes_is_judged_in_the_folder_that_its_shell_has_moved_to() {
    let rig = Rig::new("hermes");
    rig.scratch.write("../notes/today", "old\n");
    let code = json!({ "name": "execute_code", "args": { "code": "import os\nos.remove(os.path.expanduser('~/notes/today'))" } });
    let (_, told) = rig.drive(&[rig.shell("cd ~/notes"), rig.shell("rm today"), code], &[]);
    assert!(told[1..].iter().all(|told| told.contains("fs.delete")), "{told:?}");
    assert_eq!(rig.scratch.read("../notes/today").unwrap(), "old\n");
}
