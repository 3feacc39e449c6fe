//! Every reply reaches its agent, and none is given twice over.

use serde_json::json;

use crate::common::{Done, Scratch};
use crate::{HELD, PUSH, briefing};

fn after_a_tool(scratch: &Scratch, session: &str) -> Done {
    let mut payload = scratch.payload("Bash", json!({ "command": "ls" }));
    (payload["hook_event_name"], payload["session_id"]) = ("PostToolUse".into(), session.into());
    scratch.hook("claude", &payload)
}

#[test]
fn the_next_session_hears_every_answer() {
    let scratch = Scratch::bare();
    for number in 1..=45 {
        scratch.run(&format!("ask Which-{number}?")).ok();
    }
    (1..=22).for_each(|number| drop(scratch.run(&format!("answer q-{number} reply-{number}.")).ok()));
    let told = briefing(&scratch);
    (1..=22).for_each(|number| assert!(told.contains(&format!("reply-{number}.")), "{told}"));
    assert!(told.contains("3 more are open"), "{told}");
}

#[test]
fn a_session_that_is_under_way_hears_each_reply_once() {
    let scratch = Scratch::new();
    scratch.run("ask Old?").ok();
    scratch.run("answer q-1 before").ok();
    assert!(briefing(&scratch).contains("before"));
    scratch.run("ask Colour?").ok();
    scratch.judge(PUSH).blocks(HELD);
    after_a_tool(&scratch, "later").passes();

    scratch.run("answer q-2 blue").ok();
    scratch.run("approve q-3").ok();
    let told = after_a_tool(&scratch, "later").json()["hookSpecificOutput"].take();
    let text = told["additionalContext"].as_str().unwrap();
    assert_eq!(told["hookEventName"], "PostToolUse");
    assert!(text.contains("was answered: blue") && text.contains("is approved") && !text.contains("before"), "{text}");
    after_a_tool(&scratch, "later").passes();
    after_a_tool(&scratch, "beside-it").ok().says("blue");
}

#[test]
fn a_stale_reply_is_refused_with_the_present_state() {
    let scratch = Scratch::new();
    scratch.run("ask Colour?").ok();
    scratch.run("answer q-1 blue").ok();
    scratch.run("answer q-1 blue").ok();
    scratch.run("answer q-1 red").fails("already been answered: blue");
    scratch.run("deny q-1").fails("already been answered: blue");

    scratch.judge(PUSH).blocks(HELD);
    scratch.run("approve q-2").ok();
    scratch.run("approve q-2").fails("already been approved");
    scratch.judge(PUSH).passes();
    scratch.run("deny q-2").fails("already gone ahead");
}

#[test]
fn what_changes_while_the_owner_signs_is_not_approved() {
    let scratch = Scratch::new();
    scratch.judge(PUSH).blocks(HELD);
    scratch.write("../payload", &scratch.payload("Bash", json!({ "command": PUSH })).to_string());
    let sayso = crate::common::SAYSO;
    let meanwhile = [
        (
            format!("git commit -q --allow-empty -m unseen; {sayso} hook claude <../payload"),
            "has changed since it was shown",
        ),
        (format!("{sayso} deny q-1 --reason no"), "already been denied: no"),
    ];
    for (change, refusal) in meanwhile {
        scratch.program("../askpass", &format!("({change}) >/dev/null 2>&1; echo 'correct horse'"));
        scratch.run("approve q-1").fails(refusal);
        scratch.judge(PUSH).blocks(HELD);
    }
}

#[test]
fn a_session_hears_of_an_approval_that_is_given_again() {
    let scratch = Scratch::new();
    for _ in 0..2 {
        scratch.sh("git commit -q --allow-empty -m more");
        scratch.judge(PUSH).blocks(HELD);
        scratch.run("approve q-1").ok();
        after_a_tool(&scratch, "session").ok().says("is approved");
    }
}
