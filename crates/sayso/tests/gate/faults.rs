//! Bad input and broken parts: each is the host's own refusal, with the cause.

use std::process::Stdio;

use serde_json::json;

use crate::common::{Done, SAYSO, Scratch};
use crate::{HELD, PUSH, count, database};

#[test]
fn a_bad_payload_is_refused_in_every_host() {
    let scratch = Scratch::bare();
    let whole = scratch.payload("Bash", json!({ "command": "ls" })).to_string();
    let nested = whole.replace("\"ls\"", &("[".repeat(100_000) + &"]".repeat(100_000)));
    let huge = whole.replace("\"ls\"", &format!("\"{}\"", "a".repeat(17 << 20)));
    let cases = [
        ("", "is empty"),
        (&whole[..whole.len() / 2], "is cut off"),
        ("[]", "not a JSON object"),
        ("{}", "names no tool"),
        (r#"{"tool_name":"Read","tool_name":"Bash"}"#, "duplicate field"),
        (r#"{"tool_name":"Bash","tool_input":{"command":"ls"},"cwd":""}"#, "`cwd`"),
        (&whole.replace("\"ls\"", "7"), "no text in `command`"),
        (&nested, "recursion limit"),
        (&huge, "over 16 MB"),
    ];
    for (host, shell) in [("claude", "Bash"), ("codex", "Bash"), ("gemini", "run_shell_command")] {
        for (payload, cause) in cases {
            let payload = payload.replace("Bash", shell);
            Done::from(scratch.start_hook(host, payload.as_bytes())).blocks("unavailable").says(cause);
        }
    }
}

#[test]
fn a_huge_deep_or_cut_off_command_is_held() {
    let scratch = Scratch::bare();
    let deep = format!("{}ls{}", "echo $(".repeat(20_000), ")".repeat(20_000));
    for command in [deep, "ls; ".repeat(1 << 20), "echo 'unfinished".into()] {
        let done = scratch.judge(&command).blocks(HELD).says("opaque");
        assert!(done.stderr.len() < 5000);
    }
}

#[test]
fn a_mistyped_hook_command_still_blocks() {
    assert_eq!(Scratch::bare().run("hook clod --socket").status, Some(2));
}

#[test]
fn a_payload_that_never_ends_is_refused_by_the_deadline() {
    let scratch = Scratch::bare();
    let mut child = scratch.command(SAYSO).args(["hook", "gemini"]).stdin(Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    let done = Done::from(child).says("sayso [unavailable]: no decision came");
    assert_eq!(done.status, Some(2));
}

#[test]
fn a_late_reviewer_is_a_hold() {
    let scratch = Scratch::new();
    scratch.sayso(&["grant", "interactive", "git.push", "--yes", "--review", "sleep 60; echo proceed"]).ok();
    scratch.judge(PUSH).blocks(HELD).says("did not answer within");
}

#[test]
fn a_locked_ledger_refuses_only_what_has_effects() {
    let scratch = Scratch::new();
    scratch.grant("git.push");
    let holder = database(&scratch);
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    scratch.judge(PUSH).blocks("unavailable").says("locked");
    scratch.judge("ls").passes();
    drop(holder);
    scratch.judge(PUSH).passes();
}

#[test]
fn a_corrupt_ledger_refuses_only_what_has_effects_and_a_stop_still_works() {
    let scratch = Scratch::new();
    scratch.grant("git.push");
    scratch.write("notes.txt", "mine");
    scratch.sh("cd ../.local/state/sayso; rm -f ledger.db-*; yes | head -c 50000 > ledger.db");
    scratch.judge(PUSH).blocks("unavailable").says("damaged");
    scratch.judge("ls").passes();
    scratch.judge("rm notes.txt").passes();
    scratch.run("doctor").fails("aside to start afresh");
    scratch.run("stop --reason investigating").ok();
    scratch.judge("ls").blocks("stopped").says("investigating");

    scratch.sh("rm ../.local/state/sayso/ledger.db*");
    assert_eq!(count(&scratch.inbox()["notices"]), 1, "the snapshot's notice waited for the ledger");
}

#[test]
fn a_ledger_from_a_newer_release_is_left_alone() {
    let scratch = Scratch::new();
    database(&scratch).execute_batch("PRAGMA user_version = 999").unwrap();
    scratch.judge(PUSH).blocks("unavailable").says("newer sayso");
}

#[test]
fn a_full_disk_refuses_what_cannot_be_recorded_or_saved() {
    let scratch = Scratch::new();
    scratch.grant("git.push");
    scratch.write("notes.txt", "mine");
    let on_a_full_disk = |command: &str| {
        scratch.write("../payload", &scratch.payload("Bash", json!({ "command": command })).to_string());
        let script = format!(
            "state=../.local/state/sayso; rm -f $state/reserve; cp -r $state $TMPDIR/
             mount -t tmpfs -o size=2m none $state
             cp -r $TMPDIR/sayso/. $state; cat /dev/zero > $state/filler 2>/dev/null; exec {SAYSO} hook claude < ../payload"
        );
        Done::of(scratch.command("unshare").args(["--map-root-user", "--mount", "sh", "-c", &script]))
    };
    on_a_full_disk(PUSH).blocks("unavailable").says("disk is full");
    on_a_full_disk("rm notes.txt").blocks("unavailable").says("disk is full");
    on_a_full_disk("ls").passes();
}

#[test]
fn racing_first_calls_make_one_ledger_and_one_question() {
    let scratch = Scratch::bare();
    let payload = scratch.payload("Bash", json!({ "command": PUSH })).to_string();
    let racers: Vec<_> = (0..8).map(|_| scratch.start_hook("claude", payload.as_bytes())).collect();
    racers.into_iter().for_each(|racer| drop(Done::from(racer).blocks(HELD).says("q-1.")));
}
