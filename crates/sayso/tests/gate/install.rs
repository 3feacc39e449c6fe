//! `install`, `uninstall` and `doctor`.

use serde_json::{Value, json};

use crate::common::{Done, SAYSO, Scratch};

const SETTINGS: &str = "../.claude/settings.json";

#[test]
fn install_and_uninstall_leave_settings_as_they_were() {
    let scratch = Scratch::bare();
    let theirs = r#"{ "matcher": "Bash", "hooks": [{ "type": "command", "command": "lint" }] }"#;
    let commented = format!(
        "// mine\n{{\n\t\"model\": \"opus\", /* why */\n\t\"hooks\": {{\n\t\t\"PreToolUse\": [\n\t\t\t{theirs} // first\n\t\t]\n\t}} // end\n}}\n"
    );
    let originals = [
        commented.clone(),
        format!("\u{feff}{}", commented.replace('\n', "\r\n")),
        format!("{{\"hooks\":{{\"PreToolUse\":[{theirs}],\"SessionStart\":[]}}}}"),
        "{\n    \"model\": \"opus\",\n}\n".into(),
        "{\n  // nothing yet\n}\n".into(),
        "{ \"hooks\": {} }".into(),
        "{}".into(),
        "{\n}\n".into(),
    ];
    for original in originals {
        scratch.write(SETTINGS, &original);
        scratch.run("install claude --yes").ok().says("Claude Code has the hook");
        let installed = scratch.read(SETTINGS).unwrap();
        let mut rest = installed.chars();
        assert!(original.chars().all(|kept| rest.any(|found| found == kept)), "only additions: {installed}");
        assert!(installed.find("lint") < installed.find("hook claude"), "existing hooks keep their places");
        assert_eq!(installed.contains("\r\n"), original.contains("\r\n"));

        scratch.run("install claude").ok();
        assert_eq!(scratch.read(SETTINGS).unwrap(), installed);
        scratch.run("uninstall claude --yes").ok();
        assert_eq!(scratch.read(SETTINGS).unwrap(), original);
    }
}

#[test]
fn uninstall_keeps_what_was_added_since() {
    let scratch = Scratch::bare();
    scratch.run("install claude --yes").ok();
    let mut settings: serde_json::Value = serde_json::from_str(&scratch.read(SETTINGS).unwrap()).unwrap();
    let later = serde_json::json!({ "type": "command", "command": "lint" });
    settings["hooks"]["PreToolUse"][0]["hooks"].as_array_mut().unwrap().push(later.clone());
    settings["model"] = "opus".into();
    scratch.write(SETTINGS, &format!("{settings:#}"));
    scratch.run("uninstall --yes").ok();
    let expected =
        serde_json::json!({ "hooks": { "PreToolUse": [{ "matcher": "*", "hooks": [later] }] }, "model": "opus" });
    assert_eq!(serde_json::from_str::<serde_json::Value>(&scratch.read(SETTINGS).unwrap()).unwrap(), expected);
}

#[test]
fn install_shows_the_diff_and_changes_nothing_unconfirmed_or_unread() {
    let scratch = Scratch::bare();
    let summary = scratch.run("install claude").fails("add --yes").says("settings.json: has Claude Code ask sayso");
    assert_eq!(summary.stdout.lines().count(), 1);
    scratch.run("install claude --diff").fails("add --yes").says("+ ").says("--state");
    assert_eq!(scratch.read(SETTINGS), None);
    for (broken, cause) in [("{ \"model\": ", "line 1"), ("{ \"hooks\": [] }", "`hooks`"), ("[]", "not a JSON object")]
    {
        scratch.write(SETTINGS, broken);
        scratch.run("install claude gemini --yes").fails("was left as it is").says(cause);
        assert_eq!((scratch.read(SETTINGS).as_deref(), scratch.read("../.gemini/settings.json")), (Some(broken), None));
    }
}

#[test]
fn a_linked_settings_file_stays_a_link() {
    let scratch = Scratch::bare();
    scratch.write("../dotfiles/claude.json", "{}");
    scratch.sh(
        "mkdir ../.claude; ln -s ../dotfiles/claude.json ../.claude/settings.json; chmod 640 ../dotfiles/claude.json",
    );
    scratch.run("install claude --yes").ok();
    assert!(scratch.read("../dotfiles/claude.json").unwrap().contains("hook claude"));
    assert_eq!(scratch.sh("stat -c %a ../dotfiles/claude.json"), "640");
}

#[test]
fn install_writes_no_trust_record_and_says_which_step_is_the_persons() {
    let scratch = Scratch::bare();
    scratch.run("install codex --yes").ok().says("/hooks");
    assert!(!scratch.read("../.codex/config.toml").unwrap().contains("trust"));
    scratch.run("uninstall codex --yes").ok();
    assert_eq!(scratch.sh("ls ../.codex"), "");
}

#[test]
fn the_doctor_finds_what_keeps_a_hook_from_firing() {
    let scratch = Scratch::new();
    let copy = scratch.home.join("it's here/sayso");
    scratch.sh(&format!("mkdir \"../it's here\"; ln {SAYSO} \"{0}\" || cp {SAYSO} \"{0}\"", copy.display()));
    Done::of(scratch.command(&copy).args(["install", "claude", "--yes"])).ok();
    scratch
        .run("doctor")
        .says("the hook works on a trial call, but the host has not called it yet")
        .says("Deny, in Claude Code");
    assert_eq!(scratch.run("log --json").json()["entries"], serde_json::json!([]));

    scratch.write(".claude/settings.local.json", "{ \"disableAllHooks\": true }");
    scratch.run("doctor").fails("`disableAllHooks` in");
    Done::of(scratch.command(SAYSO).arg("doctor").env("SAYSO_HOME", scratch.home.join("other")))
        .fails("keeps its records in");
    std::fs::remove_file(copy).unwrap();
    scratch.run("doctor --json").fails("because it does not run");
}

#[test]
fn settings_that_the_host_would_throw_away_are_a_fault() {
    let scratch = Scratch::new();
    let forms = [
        ("claude", "\u{feff}{}\r\n", None),
        ("claude", "// mine\n{}", Some("line 1")),
        ("claude", "{\n\"model\": \"opus\",\n}", Some("Trailing comma")),
        ("codex", "{}\r\n", None),
        ("codex", "\u{feff}{}", Some("byte-order mark")),
        ("codex", "{} // mine", Some("Comments")),
        ("codex", "{ \"$schema\": \"x\" }", Some("`$schema`")),
        ("gemini", "// mine\n{}", None),
        ("gemini", "\u{feff}{}", Some("byte-order mark")),
        ("gemini", "{ \"a\": [1,] }", Some("Trailing comma")),
    ];
    for (host, text, fault) in forms {
        scratch.write(&format!("../.{host}/{}.json", if host == "codex" { "hooks" } else { "settings" }), text);
        let installed = scratch.run(&format!("install {host} --yes")).ok();
        assert_eq!(installed.stdout.contains("reads nothing in"), fault.is_some(), "{text}");
        installed.says(fault.unwrap_or("has the hook"));
    }
    scratch.run("doctor").fails("Claude Code reads nothing in").says("None: no hook is working");
}

#[test]
fn install_keeps_codex_from_typing_unseen() {
    let (scratch, file) = (Scratch::bare(), "../.codex/config.toml");
    for original in
        ["model = 'x'\n", "\u{feff}[features] # mine\r\napps = true\r\n\r\n[tui]\r\n", "[features.x]\ny = 1\n"]
    {
        scratch.write(file, original);
        assert!(!scratch.run("install codex --yes").ok().stdout.contains("no hook sees"), "{original}");
        assert!(scratch.read(file).unwrap().contains("\nunified_exec_tty = false"));
        scratch.run("uninstall codex --yes").ok();
        assert_eq!(scratch.read(file).unwrap(), original);
    }
    let chosen = "[features]\nunified_exec_tty = true\n";
    scratch.write(file, chosen);
    scratch.run("install codex --yes").ok().says("no hook sees what Codex types").says("sayso init");
    assert_eq!(scratch.read(file).unwrap(), chosen);
}

#[test]
fn a_plugin_is_a_file_of_its_own_and_a_changed_one_is_a_fault() {
    let (scratch, file) = (Scratch::new(), "../.pi/agent/extensions/sayso.js");
    scratch.write(file, "// mine");
    scratch.run("install pi --yes").fails("sayso did not write it");
    scratch.sh(&format!("rm {file}"));
    scratch.run("install pi --yes").ok().says("pi has the hook, from");
    scratch.write(file, &scratch.read(file).unwrap().replace("block: true", "block: false"));
    scratch.run("doctor").fails("the plug-in has been changed");
    scratch.run("uninstall pi --yes").ok();
    assert_eq!(scratch.read(file), None);
}

#[test]
fn the_doctor_names_a_host_that_is_too_old() {
    let scratch = Scratch::new();
    scratch.run("install claude --yes").ok();
    let path = format!("{}:{}", scratch.home.join("bin").display(), std::env::var("PATH").unwrap());
    for (version, is_too_old) in [("2.1.99", true), ("2.1.300", false)] {
        scratch.program("../bin/claude", &format!("echo '{version} (Claude Code)'"));
        let done = Done::of(scratch.command(SAYSO).arg("doctor").env("PATH", &path));
        assert_eq!(done.stdout.contains(&format!("version {version} is too old")), is_too_old, "{}", done.stdout);
    }
}

#[test]
fn hermes_is_told_to_load_its_plugin_unless_the_owner_keeps_that_list() {
    let (scratch, file) = (Scratch::new(), "../.hermes/config.yaml");
    for original in ["model: x\n", "\u{feff}# plugins: none\r\nmodel: x\r\n"] {
        scratch.write(file, original);
        scratch.run("install hermes --yes").ok().says("Hermes has the hook").never_says("plugins enable");
        scratch.run("uninstall hermes --yes").ok();
        assert_eq!(scratch.read(file).unwrap(), original);
        assert_eq!(scratch.sh("find ../.hermes/plugins -type f"), "");
    }
    for (own, is_enabled) in [
        ("plugins:\n  enabled:\n  - mine # not sayso\n", false),
        ("plugins:\n  enabled: [sayso]\n  disabled: [sayso]\n", false),
        ("plugins:\n  disabled: []\n  enabled:\n  - mine\n  - 'sayso'\nmodel: x\n", true),
    ] {
        scratch.write(file, own);
        let installed = scratch.run("install hermes --yes").ok();
        assert_eq!(installed.stdout.contains("hermes plugins enable sayso"), !is_enabled, "{own}");
        assert_eq!(scratch.read(file).unwrap(), own);
    }
}

#[test]
fn the_doctor_names_a_hook_that_runs_another_release() {
    let scratch = Scratch::new();
    scratch.run("install claude --yes").ok();
    scratch.program("../old/sayso", "echo \"sayso_doctor was heard by $4\" >&2; exit 2");
    let older = scratch.home.join("old/sayso");
    scratch.write(SETTINGS, &scratch.read(SETTINGS).unwrap().replace(SAYSO, older.to_str().unwrap()));
    scratch.run("doctor").fails("another release of sayso").says("sayso install claude");
}

#[test]
fn opencodes_servers_are_found_in_either_layout() {
    let scratch = Scratch::new();
    let file = "../.config/opencode/opencode.json";
    let server = json!({ "type": "local", "command": ["notes"] });
    let settings = json!({ "mcp": { "old": server, "timeout": { "catalog": 9 }, "servers": { "new": server } } });
    scratch.write(file, &settings.to_string());
    let done = scratch.run("install opencode --mcp --yes").ok();
    assert!(done.stdout.contains("in front of new") && !done.stdout.contains("at an address"), "{}", done.stdout);
    let read = || serde_json::from_str::<Value>(&scratch.read(file).unwrap()).unwrap();
    assert_eq!([&read()["mcp"]["old"]["command"][1], &read()["mcp"]["servers"]["new"]["command"][1]], ["mcp"; 2]);
    scratch.grant("tool.call --tool mcp__new__*");
    scratch.hook("opencode", &scratch.payload("new_add_note", json!({}))).passes();
    scratch.run("uninstall opencode --yes").ok();
    assert_eq!(read(), settings);
}
