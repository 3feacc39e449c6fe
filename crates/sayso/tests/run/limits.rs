//! Money, time, bursts of holds, and the owner's stop.

use std::io::Write;
use std::process::Stdio;

use crate::common::{Done, SAYSO};
use crate::night::Night;
use crate::support::eventually;

/// Each of the mock's replies costs one dollar.
const CLAUDE: &str = "curl -sS --compressed -o /dev/null -H \"x-api-key: $ANTHROPIC_API_KEY\" -d {} https://api.anthropic.com/v1/messages";

#[test]
fn a_runaway_loop_stops_within_one_call_of_its_limit() {
    let night = Night::new().with("ANTHROPIC_API_KEY", "sk-ant-real");
    let forever = format!("touch work; while :; do {CLAUDE}; done");
    Done::from(night.start("--max-spend 2.50", &forever)).exits(75).says("it has spent $3, and its limit is $2.50");
    assert_eq!((night.sent("/v1/messages"), night.notice()["spend_micros"].as_u64()), (3, Some(3_000_000)));
    assert_eq!(night.requests()[0]["headers"]["x-api-key"], "sk-ant-real");
    assert!(night.read("work").is_some());
    Done::from(night.start("--max-spend 500", &forever)).exits(75).says("its limit is $20");
}

#[test]
fn a_grants_money_is_counted_across_runs_and_providers() {
    let night = Night::new();
    night.allow("--spend 3/day");
    let script = "curl -sS -d {} https://api.openai.com/v1/responses
        curl -sS --compressed -d {} https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro:generateContent";
    night.inside(script).ok().says("$2");
    night.inside(&format!("while :; do {CLAUDE}; done")).exits(75).says("g-1");
    assert_eq!(night.requests().len(), 3);
}

#[test]
fn a_model_address_on_localhost_is_metered() {
    let night = Night::new();
    let address = night.variables.iter().find(|(name, _)| name == "HTTP_PROXY").unwrap().1.clone();
    let night = night.with("ANTHROPIC_BASE_URL", &address);
    let script = "curl -sS -d {} $ANTHROPIC_BASE_URL/v1/messages $ANTHROPIC_BASE_URL/v1/files";
    night.inside(script).exits(76).says("$1");
    assert_eq!(night.held(), ["net.write"]);
}

#[test]
fn time_and_bursts_of_holds_are_limits() {
    let night = Night::new();
    Done::from(night.start("--max-time 1s", "trap '' TERM; sleep 600")).exits(75).says("it has run for");
    night
        .inside("curl -s -o /dev/null -d x 'https://paste.example.com/[1-99]'; sleep 600")
        .exits(75)
        .says("20 different actions");
    assert_eq!(night.questions().len(), 20);
}

#[test]
fn a_stop_ends_the_run_and_refuses_the_next() {
    let night = Night::new();
    let run = night.start("", "trap '' TERM; touch started; sleep 600");
    night.wait_for("started");
    night.owner("stop night --reason enough").ok();
    Done::from(run).exits(77).says("Stopped by the owner: enough");
    night.inside("touch again").exits(77).says("enough");
    assert_eq!(night.read("again"), None);
}

#[test]
fn one_run_of_a_job_can_be_stopped() {
    let night = Night::new();
    let first = night.start("", "touch first; sleep 600");
    night.wait_for("first");
    let second = night.start("", "touch second; until [ -e end ]; do sleep 0.05; done");
    night.wait_for("second");
    night.owner("inbox").ok().says("n-1");
    night.owner("stop n-1 --reason stuck").ok().says("Its job is not stopped");
    Done::from(first).exits(77).says("Stopped by the owner: stuck");
    night.write("end", "");
    Done::from(second).ok();
    night.owner("stop n-2").fails("not running");
    night.inside("true").ok();
}

#[test]
fn a_revoked_grant_covers_nothing_more() {
    let night = Night::new();
    night.allow("git.push");
    let run = night.start(
        "",
        "git push -q origin HEAD:a; touch started; until [ -e revoked ]; do sleep 0.05; done; git push origin HEAD:b",
    );
    night.wait_for("started");
    night.owner("revoke g-1").ok();
    night.write("revoked", "");
    Done::from(run).exits(1).says("needs_consent");
    assert_eq!((night.remote("a").len(), night.remote("b").len()), (40, 0));
}

#[test]
fn a_person_at_the_terminal_is_asked_and_the_program_has_its_own() {
    let night = Night::new();
    let inside = format!(
        "stty size; read line; echo \"got $line\"; trap 'stty size; resized=1' WINCH; touch started
        until [ $resized ]; do sleep 0.05; done; while :; do {CLAUDE}; done"
    );
    night.write("../inside.sh", &inside);
    let outside = format!("tty > ../tty; stty rows 31 cols 91; {SAYSO} run night --max-spend 1 -- bash ../inside.sh");
    let mut script = night.program_as_owner("script");
    let mut run = script.args(["-qefc", &outside, "../screen"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut keys = run.stdin.take().unwrap();
    let shown = |text: &str, times| {
        eventually(text, || night.read("../screen").unwrap_or_default().matches(text).count() >= times)
    };
    shown("31 91", 1);
    keys.write_all(b"hello\r").unwrap();
    night.wait_for("started");
    night.sh("stty -F $(cat ../tty) rows 40");
    shown("40 91", 1);
    shown("Allow another $1? [y/N]", 1);
    keys.write_all(b"y\n").unwrap();
    shown("[y/N]", 2);
    keys.write_all(b"\n").unwrap();
    Done::from(run).exits(75).says("got hello");
    assert_eq!(night.sent("/v1/messages"), 2);
}

#[test]
fn revoking_the_grant_that_pays_does_not_bring_the_default_back() {
    let night = Night::new();
    night.allow("--spend 2");
    let run = night.start("", &format!("touch started; until [ -e revoked ]; do sleep 0.05; done; {CLAUDE}"));
    night.wait_for("started");
    night.owner("revoke g-1").ok();
    night.write("revoked", "");
    Done::from(run).exits(75);
    assert!(night.requests().is_empty());
}
