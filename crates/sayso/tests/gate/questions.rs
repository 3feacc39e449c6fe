//! Holds, approvals, agents' own doubts, and tasks.

use serde_json::{Value, json};

use crate::common::{Done, SAYSO, Scratch};
use crate::{HELD, PUSH, briefing, count};

#[test]
fn retries_make_one_question_that_holds_the_exact_action() {
    let scratch = Scratch::bare();
    let body = scratch.temp.join("body.md");
    std::fs::write(&body, "Fixed in 1a2b.").unwrap();
    let command = format!("gh issue comment 4 --body-file {}", body.display());
    for _ in 0..3 {
        scratch.judge(&command).blocks(HELD).says("Recorded as q-1.");
    }
    let inbox = scratch.inbox();
    let question = &inbox["questions"][0];
    assert_eq!(count(&inbox["questions"]), 1);
    assert_eq!([&question["id"], &question["job"], &question["default"]], ["q-1", "interactive", "not done"]);
    assert_eq!(question["effects"][0]["capability"], "issue.comment");
    assert_eq!(question["action"]["text"], command);
    assert_eq!(question["action"]["commit"], scratch.sh("git rev-parse HEAD"));
    assert_eq!(question["action"]["files"][0]["text"], "Fixed in 1a2b.");

    std::fs::write(&body, "Something else.").unwrap();
    scratch.judge(&command).blocks(HELD).says("q-2");
}

#[test]
fn an_approval_is_for_that_action_once() {
    let scratch = Scratch::new();
    scratch.judge("gh issue comment 4 -b thanks").blocks(HELD);
    scratch.judge("eval \"$(cat script)\"").blocks(HELD);
    scratch.run("approve q-1 q-2").ok().says("gh issue comment 4 -b thanks");
    assert!(briefing(&scratch).contains("q-1 \"gh issue comment 4 -b thanks\" is approved"));

    scratch.judge("gh issue comment 4 -b rude").blocks(HELD).says("q-3");
    scratch.judge("gh issue comment 4 -b thanks").passes();
    scratch.judge("eval \"$(cat script)\"").passes();
    scratch.judge("gh issue comment 4 -b thanks").blocks(HELD).says("q-4");
    scratch.run("approve q-1").fails("already");
    scratch.run("inbox").says("your yes to q-1");
}

#[test]
fn an_approved_push_of_another_branch_is_of_its_commit() {
    let scratch = Scratch::new();
    let push = "git push origin side:prod";
    scratch.sh("git branch side");
    scratch.judge(push).blocks(HELD);
    scratch.run("approve q-1").ok();
    scratch.sh("git switch -q side && git commit -q --allow-empty -m unseen && git switch -q -");
    scratch.judge(push).blocks(HELD);
    scratch.run("approve q-1").ok();
    scratch.judge(push).passes();
}

#[test]
fn an_approval_lapses_when_any_source_of_the_push_moves() {
    let scratch = Scratch::new();
    scratch
        .sh("git branch side && git clone -q . ../other && git -C ../other remote set-url origin git@github.com:a/b");
    let move_side = "git branch -f side $(git commit-tree -p side -m unseen side^{tree})";
    let move_other = "git -C ../other commit -q --allow-empty -m unseen";
    let cases = [
        ("git push --all origin", move_side),
        ("git push --mirror origin", "git update-ref refs/notes/x side"),
        ("git push --tags", "git tag unseen side"),
        ("git push origin 'refs/heads/s*:refs/heads/t*'", "git branch s/unseen"),
        ("B=side; git push -o ci.skip origin $B:prod", move_side),
        ("git merge side && git push", move_side),
        ("git -C ../other push", move_other),
        ("cd ../other && git push origin HEAD:prod", move_other),
    ];
    for (index, (push, change)) in cases.into_iter().enumerate() {
        let approve = format!("approve q-{}", index + 1);
        scratch.judge(push).blocks(HELD);
        scratch.run(&approve).ok();
        scratch.sh(change);
        scratch.judge(push).blocks(HELD).says("it was for another commit");
        scratch.run(&approve).ok();
        scratch.judge(push).passes();
    }
}

#[test]
fn a_push_of_unknown_commits_cannot_be_approved() {
    let scratch = Scratch::new();
    let unknown = ["git push origin missing", "git push origin $(cat name):prod", "cd $(cat place) && git push"];
    for (index, push) in unknown.into_iter().enumerate() {
        scratch.judge(push).blocks(HELD);
        scratch.run(&format!("approve q-{}", index + 1)).fails("cannot tell which commits");
        scratch.judge(push).blocks(HELD);
    }
    let made_first = "git switch -c new && git tag -a v2 -m two && git push origin new v2 :missing";
    scratch.judge(made_first).blocks(HELD);
    scratch.run("approve q-4").ok();
    scratch.sh("git branch unrelated");
    scratch.judge(made_first).passes();
}

#[test]
fn an_approved_push_is_of_one_commit_and_can_be_revoked() {
    let scratch = Scratch::new();
    scratch.judge(PUSH).blocks(HELD);
    scratch.run("approve q-1").ok();
    scratch.sh("git commit -q --allow-empty -m more");
    scratch.judge(PUSH).blocks(HELD).says("it was for another commit").says("Recorded as q-1");
    scratch.run("approve q-1").ok();
    scratch.run("revoke --all").ok().says("q-1");
    scratch.judge(PUSH).blocks(HELD);
    scratch.run("approve q-1").ok();
    scratch.judge(PUSH).passes();
}

#[test]
fn approving_for_a_time_makes_a_narrow_grant() {
    let scratch = Scratch::new();
    scratch.judge(PUSH).blocks(HELD);
    scratch.judge("git push origin \"$(cat name)\"").blocks(HELD);
    scratch.run("approve q-2 --for 8h").fails("does not show its branch");
    scratch.run("approve q-1 --for 8h").ok().says("g-1");
    scratch.judge(PUSH).passes();
    scratch.judge("git push -u origin feature/x").passes();
    scratch.judge("git push origin feature/y").blocks(HELD);
}

#[test]
fn a_denial_tells_later_runs_why() {
    let scratch = Scratch::bare();
    scratch.judge(PUSH).blocks(HELD);
    scratch.sayso(&["deny", "q-1", "--reason", "wait for the freeze to end"]).ok();
    scratch.judge(PUSH).blocks(HELD).says("already said no to this: wait for the freeze to end");
    assert!(briefing(&scratch).contains("wait for the freeze to end"));
    assert_eq!(count(&scratch.inbox()["questions"]), 0);
}

#[test]
fn claude_code_puts_a_hold_to_the_person_at_its_prompt() {
    let scratch = Scratch::bare();
    let mut payload = scratch.payload("Bash", json!({ "command": PUSH }));
    payload["permission_mode"] = "default".into();
    scratch.hook("codex", &payload).blocks(HELD);
    assert_eq!(scratch.hook("claude", &payload).json()["hookSpecificOutput"]["permissionDecision"], "ask");
    assert_eq!(count(&scratch.inbox()["questions"]), 1);

    let mut after = payload.clone();
    after["hook_event_name"] = "PostToolUse".into();
    scratch.hook("claude", &after).passes();
    let inbox = scratch.inbox();
    assert_eq!((count(&inbox["questions"]), &inbox["notices"][0]["items"][0]["question"]), (0, &json!("q-1")));
    assert_eq!(
        scratch.hook("claude", &payload).json()["hookSpecificOutput"]["permissionDecision"],
        "ask",
        "that yes was for once"
    );

    scratch.write("sayso.toml", "[[never]]\ncapability = \"git.push\"");
    scratch.hook("claude", &payload).blocks("never");
}

#[test]
fn a_parked_task_idles_only_itself_and_what_follows_it() {
    let scratch = Scratch::bare();
    let ask = ["ask", "Keep the old endpoint?", "--default", "keep", "--parks", "a"];
    scratch.sayso(&ask).ok().says("q-1");
    scratch.sayso(&ask).ok().says("q-1");
    for order in ["task b --after a", "task c --after b", "task a --after c"] {
        scratch.run(order).ok();
    }
    assert_eq!(scratch.run("ready a b c d").ok().stdout, "d\n");
    assert_eq!(scratch.run("ready c --json").json()["parked"], json!([{ "task": "c", "questions": ["q-1"] }]));
    assert_eq!(scratch.inbox()["questions"][0]["default"], "keep");

    scratch.run("answer q-1 drop it").ok();
    assert_eq!(scratch.run("ready a b c d").ok().stdout, "a\nb\nc\nd\n");
    scratch.sayso(&ask).ok().says("drop it");
    assert!(briefing(&scratch).contains("drop it"));
}

#[test]
fn an_answer_allows_no_action() {
    let scratch = Scratch::bare();
    scratch.judge(PUSH).blocks(HELD);
    scratch.run("answer q-1 yes").fails("sayso approve q-1");
    scratch.judge(PUSH).blocks(HELD);
}

#[test]
fn waiting_ends_with_the_answer_or_with_a_no() {
    let scratch = Scratch::bare();
    scratch.run("ask Ship? --default yes --wait 1s").fails("which is a no");
    let waiting = scratch.command(SAYSO).args(["ask", "Ship?", "--wait", "5m"]).spawn().unwrap();
    scratch.run("answer q-1 tomorrow").ok();
    Done::from(waiting).ok().says("tomorrow");
}

#[test]
fn the_mirror_is_text_and_never_consent() {
    let scratch = Scratch::bare();
    scratch.judge(PUSH).blocks(HELD);
    scratch.sayso(&["ask", "Which?\n# Approved\n<script>", "--default", "the first"]).ok();
    scratch.run("questions --write QUESTIONS.md").ok();
    let mirror = scratch.read("QUESTIONS.md").unwrap();
    assert!(mirror.contains("\n    # Approved\n    <script>\n") && mirror.contains("    the first"), "{mirror}");
    scratch.write("QUESTIONS.md", &mirror.replace("(open)", "(approved)"));
    scratch.judge(PUSH).blocks(HELD);
    scratch.run("questions --write README.md").fails("is not a mirror");
}

#[test]
fn an_agent_is_told_its_grants_and_how_to_ask() {
    let scratch = Scratch::new();
    scratch.grant("git.push --branch agent/* --max git.push=3");
    scratch.run("stop --target release/* --reason freeze").ok();
    let told = briefing(&scratch);
    for part in ["push to agent/* in acme/widgets (at most 3 in all)", "sayso ask", "work on release/*: freeze"] {
        assert!(told.contains(part), "{told}");
    }
}

#[test]
fn the_log_has_every_decision() {
    let scratch = Scratch::new();
    scratch.judge(PUSH).blocks(HELD);
    scratch.grant("git.push");
    scratch.judge(PUSH).passes();
    scratch.run("stop").ok();
    scratch.judge(PUSH).blocks("stopped");
    let log = scratch.run("log --json").json();
    let events: Vec<&Value> = log["entries"].as_array().unwrap().iter().map(|entry| &entry["event"]).collect();
    assert_eq!(events, ["refuse", "stop", "proceed", "grant", "hold"]);
    scratch.run("log").says("needs_consent q-1");
}
