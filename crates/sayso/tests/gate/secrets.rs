//! Secrets are not stored, and nothing else is altered.

use serde_json::Value;

use crate::common::Scratch;
use crate::{HELD, PUSH, briefing};

const SECRET: &str = "Zx81hunter2";

fn cases(kind: &str) -> Vec<String> {
    let mut cases: Value = serde_json::from_str(include_str!("../../../../tests/shell/secrets.json")).unwrap();
    serde_json::from_value(cases[kind].take()).unwrap()
}

#[test]
fn no_secret_in_a_command_reaches_the_disk() {
    let scratch = Scratch::bare();
    for command in cases("commands") {
        let held = scratch.judge(&format!("{} && {PUSH}", command.replace("SECRET", SECRET))).blocks(HELD);
        assert!(!held.stderr.contains("hunter2"), "{}", held.stderr);
        assert_eq!(scratch.sh("grep -rla hunter2 ~/.local/state || true"), "", "{command}");
    }
}

#[test]
fn what_only_sounds_like_a_secret_stays_as_written() {
    let scratch = Scratch::bare();
    for text in cases("not_secrets") {
        scratch.judge(&format!("gh issue comment 4 -b '{text}'")).blocks(HELD);
        scratch.sayso(&["ask", &text]).ok();
    }
    assert!(!scratch.run("questions").ok().stdout.contains("[redacted]"));
}

#[test]
fn the_owners_words_are_never_altered() {
    let (scratch, words) = (Scratch::bare(), "Use Bearer tokens, and password=example1 in the docs");
    scratch.run("ask How?").ok();
    scratch.judge(PUSH).blocks(HELD);
    for command in [&["answer", "q-1"][..], &["deny", "q-2", "--reason"], &["stop", "--target", "x", "--reason"]] {
        scratch.sayso(&[command, &[words]].concat()).ok();
    }
    assert_eq!(briefing(&scratch).matches(words).count(), 3);
}

#[test]
fn the_owner_is_warned_of_a_push_that_would_send_a_secret() {
    let scratch = Scratch::new();
    scratch.write("login.js", "const token = await getToken();\nconst password = process.env.PASSWORD;\n");
    scratch.sh("git add . && git commit -qm login");
    scratch.judge(PUSH).blocks(HELD);
    assert!(!scratch.run("questions q-1").ok().stdout.contains("secret"));

    scratch.write("settings.py", &format!("API_KEY = '{SECRET}'\n"));
    scratch.sh("git add . && git commit -qm settings && git rm -q settings.py && git commit -qm oops");
    scratch.judge(PUSH).blocks(HELD);
    scratch.run("approve q-1").ok().says("It would send what looks like a secret, in settings.py");
}

#[test]
fn the_owner_is_warned_of_a_secret_that_is_not_committed_yet() {
    let scratch = Scratch::new();
    scratch.write("new.py", &format!("API_KEY = '{SECRET}'\n"));
    scratch.write("staged.py", &format!("API_KEY = '{SECRET}'\n"));
    scratch.sh("git add staged.py; echo >staged.py; rm README.md");
    scratch.judge("git add new.py && git commit -m more && git push").blocks(HELD);
    scratch.run("questions q-1").ok().says("a secret, in new.py and staged.py");
    assert_eq!(scratch.sh("grep -rla hunter2 ~/.local/state || true"), "");
}
