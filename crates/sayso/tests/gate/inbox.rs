//! What the owner reads, and what is kept out of it.

use serde_json::json;

use crate::common::{Done, SAYSO, Scratch};
use crate::{HELD, PUSH, count};

#[test]
fn questions_come_first_and_everything_has_its_next_step() {
    let scratch = Scratch::new();
    scratch.run("inbox").says("Nothing waits for you");
    scratch.grant("git.push");
    scratch.write("notes.txt", "mine");
    scratch.judge("rm notes.txt").passes();
    scratch.judge(PUSH).passes();
    scratch.judge("git push origin main").blocks(HELD);
    scratch.sayso(&["ask", "Keep the old endpoint?", "--default", "keep", "--parks", "issue-12"]).ok();
    let shown = scratch.run("inbox").ok().stdout.replace("1 minute ago", "just now");
    let commit = &scratch.sh("git rev-parse HEAD")[..10];
    assert_eq!(shown, include_str!("inbox.txt").replace("COMMIT", commit));

    scratch.run("inbox --clear").ok();
    let inbox = scratch.inbox();
    assert_eq!((count(&inbox["questions"]), count(&inbox["notices"])), (2, 0));
    assert_eq!(count(&scratch.run("inbox --all --json").json()["notices"]), 2);
}

#[test]
fn a_push_that_the_remote_rejected_is_not_counted_even_if_its_command_ends_well() {
    let scratch = Scratch::new();
    scratch.grant("git.push");
    scratch.sh("git init -q --bare ../remote; git push -q ../remote main:a main:b; git commit -q --amend -m other");
    let mut payload = scratch.payload("Bash", json!({ "command": "git push origin HEAD:a HEAD:b HEAD:c 2>&1 | cat" }));
    scratch.hook("claude", &payload).passes();
    let printed = scratch.sh("{ git push ../remote HEAD:a HEAD:b HEAD:c || git push -f ../remote HEAD:b; } 2>&1 | cat");
    (payload["hook_event_name"], payload["tool_response"]) = ("PostToolUse".into(), json!({ "stdout": printed }));
    scratch.hook("claude", &payload).passes();
    scratch.run("inbox").says("2 pushes, 1 failed action.");
    assert_eq!(scratch.inbox()["notices"][0]["items"][0]["outcome"], "failed");
}

#[test]
fn a_count_over_three_times_the_median_is_pointed_out() {
    let scratch = Scratch::new();
    scratch.grant("issue.close");
    for command in ["gh issue close 1", "gh issue close 2", "for n in 3 4 5; do gh issue close $n; done"] {
        scratch.judge(command).passes();
    }
    assert!(!scratch.run("inbox").stdout.contains("Unusual"));
    scratch.judge("for n in 6 7 8 9; do gh issue close $n; done").passes();
    scratch.run("inbox").says("Unusual: 4 issues closed, where this job's median is 1.");
}

#[test]
fn an_agents_text_cannot_act_on_the_terminal() {
    let scratch = Scratch::new();
    let hostile = "\u{1b}]0;title\u{7}\u{1b}[2J\r\u{9b}31m\u{202e}\nq-9   forged";
    scratch.grant("fs.write --path ~");
    scratch.judge(&format!("gh issue comment 1 -b '{hostile}'")).blocks(HELD);
    scratch.judge(&format!("touch ~/'{hostile}'")).passes();
    scratch.sayso(&["ask", hostile, "--default", hostile, "--parks", hostile]).ok();
    for command in ["inbox", "inbox --json", "questions", "log", "log --json", "approve q-1", "undo a-1 --dry-run"] {
        // With colour forced on, nothing strips escapes on the way out.
        let done = Done::of(scratch.command(SAYSO).args(command.split(' ')).env("CLICOLOR_FORCE", "1")).ok();
        let shown = done.stdout + &done.stderr;
        assert!(shown.contains("forged"), "{command}: {shown}");
        for sign in ["\u{1b}]", "\u{1b}[2J", "\r", "\u{7}", "\u{9b}", "\u{202e}", "\nq-9"] {
            assert!(!shown.contains(sign), "{command} shows {sign:?}");
        }
    }
}

#[test]
fn secrets_are_redacted_before_anything_is_stored() {
    let scratch = Scratch::new();
    scratch.grant("net.write --host ok.example.com");
    let secret = "Zx81hunter2hunter2hunter2";
    std::fs::write(scratch.temp.join("body"), format!("password: {secret}")).unwrap();
    scratch.write("notes.txt", "mine");
    scratch.judge(&format!("curl -H 'Authorization: Bearer {secret}' -d x https://ok.example.com")).passes();
    scratch.judge(&format!("API_TOKEN={secret} rm notes.txt")).passes();
    for command in [
        format!("git push https://me:{secret}@github.com/acme/widgets main"),
        format!("GH_TOKEN=ghp_{secret} gh issue comment 1 --body-file {}/body", scratch.temp.display()),
        format!("mysql -h db.example.com -p{secret} -e 'drop table users'"),
    ] {
        assert!(!scratch.judge(&command).blocks(HELD).stderr.contains(secret));
    }
    scratch.hook("claude", &scratch.payload("mcp__crm__login", json!({ "api_key": secret }))).blocks(HELD);
    scratch.sayso(&["ask", &format!("Is sk-ant-{secret} the key?")]).ok();
    assert_eq!(scratch.sh(&format!("grep -rla {secret} ../.local ../.config || true")), "");
    scratch.run("inbox").says("[redacted]");
}

#[test]
fn help_and_completions_are_there() {
    let scratch = Scratch::bare();
    scratch.run("--help").ok().says("First steps");
    scratch.run("hook --help").ok().says("exits 2");
    scratch.run("completions zsh").ok().says("#compdef sayso");
    scratch.write("../completions", &scratch.run("completions bash").ok().stdout);
    assert_eq!(
        scratch.sh(
            "bash -c '. ../completions; COMP_WORDS=(sayso inb) COMP_CWORD=1; _sayso sayso inb sayso; echo $COMPREPLY'"
        ),
        "inbox"
    );
}

#[test]
fn with_json_the_output_is_json_alone() {
    let scratch = Scratch::new();
    scratch.write("notes.txt", "mine");
    scratch.judge("rm notes.txt").passes();
    scratch.sh("rm notes.txt");
    scratch.judge(PUSH).blocks(HELD);
    for (command, pointer, value) in [
        ("grant job issue.create --yes", "/id", "g-1"),
        ("approve q-1", "/approved/0", "q-1"),
        ("deny q-1", "/denied/0", "q-1"),
        ("ask Why?", "/id", "q-2"),
        ("answer q-2 because", "/answered", "q-2"),
        ("questions --all", "/questions/0/reply", "because"),
        ("undo a-1 --yes", "/items/0/files/0/change", "restore"),
        ("stop job", "/stopped/job", "job"),
        ("resume", "/resumed/0/job", "job"),
        ("revoke --all", "/revoked/0", "g-1"),
    ] {
        assert_eq!(scratch.run(&format!("{command} --json")).json().pointer(pointer), Some(&json!(value)), "{command}");
    }
}
