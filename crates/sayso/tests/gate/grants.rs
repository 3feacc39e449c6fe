//! Scopes, limits, expiry, reviewers and stops.

use serde_json::json;

use crate::common::{Done, SAYSO, Scratch};
use crate::{HELD, PUSH, count, database};

#[test]
fn init_makes_a_key_once() {
    let scratch = Scratch::bare();
    scratch.run("grant interactive git.push --yes").fails("run `sayso init`");
    scratch.run("init").ok().says("sayso install");
    let key = scratch.read("../.config/sayso/key");
    scratch.run("init").ok().says("already set up");
    assert_eq!(scratch.read("../.config/sayso/key"), key);
    scratch.grant("git.push");
    scratch.judge(PUSH).passes();
}

#[test]
fn the_owner_reads_one_sentence() {
    let done = Scratch::new().run(
        "grant train pull.create pull.merge --base main --max pull.merge=10/day --spend 5/run --until 2099-01-01 --yes",
    );
    done.ok().says("Until Thu 1 Jan 2099 00:00 UTC, the job \"train\", working in ").says(
        "may open pull requests against main in acme/widgets; merge pull requests into main in acme/widgets (at most 10 in any \
         24 hours); spend at most $5 in one run on models. This grant allows nothing else.",
    );
}

#[test]
fn omission_never_widens() {
    let scratch = Scratch::new();
    scratch.grant("git.push");
    scratch.judge(PUSH).passes();
    for command in [
        "git push origin main",
        "git push origin refs/tags/v1",
        "git push --force origin feature/x",
        "git push https://github.com/acme/other.git feature/x",
        "git push origin \"$(cat branch)\"",
    ] {
        scratch.judge(command).blocks(HELD);
    }
    scratch.run("grant a pull.merge --yes").fails("needs --base");
    scratch.run("grant a fs.write --yes").fails("needs --path");
    scratch.run("grant a issue.close --branch main --yes").fails("--branch does not narrow issue.close");
    scratch.run("grant a git.push --max deploy=1 --yes").fails("does not grant");
    scratch.run("grant a consent.change --yes").fails("no grant can hold");
    scratch.run("grant a git.pusj --yes").fails("did you mean git.push or git.rewrite?");
    scratch.run("grant git.push --yes").fails("name the job first");
}

#[test]
fn a_hold_says_what_is_needed_and_what_is_allowed() {
    let scratch = Scratch::new();
    scratch.grant("git.rewrite --branch agent/*");
    scratch.judge("git push origin agent/1 && git push -f origin agent/2").passes();
    assert_eq!(
        scratch.judge("git push origin fix/123").blocks(HELD).stderr,
        "sayso [needs_consent]: this is the owner's policy, not a fault and not the target's defence. Do not look for a way around it.\n\
         Nothing in this command ran. It needs git.push to acme/widgets fix/123. You may push, force-push and delete branches \
         named agent/* only.\nRecorded as q-1. Carry on with work that does not depend on it.\n"
    );
}

#[test]
fn a_grant_holds_for_its_job_in_its_repository_and_worktrees() {
    let scratch = Scratch::new();
    scratch.run("grant overnight issue.create --yes").ok();
    scratch.judge("gh issue create -t a -b b").blocks(HELD);
    scratch.grant("git.push");
    scratch.sh("git worktree add -q ../tree; git clone -q . ../clone; git -C ../clone remote set-url origin https://github.com/acme/widgets");
    let from = |folder: &str| {
        let mut payload = scratch.payload("Bash", json!({ "command": PUSH }));
        payload["cwd"] = json!(scratch.home.join(folder));
        scratch.hook("claude", &payload)
    };
    from("tree").passes();
    from("clone").blocks(HELD);
}

#[test]
fn a_folders_grant_reaches_under_it_but_not_consent() {
    let scratch = Scratch::new();
    scratch.grant("fs.write --path ~/notes");
    scratch.judge("echo hi > ~/notes/a/b.txt").passes();
    scratch.judge("echo hi > ~/notes-private/b.txt").blocks(HELD);
    scratch.judge("echo hi > ~/notes/../b.txt").blocks(HELD);
    scratch.grant("fs.write --path ~");
    for path in ["~/.claude/settings.json", "~/.config/sayso/signers", "~/.local/state/sayso/ledger.db", "sayso.toml"] {
        scratch.judge(&format!("echo hi > {path}")).blocks(HELD).says("consent.change");
    }
    scratch.judge("sayso approve q-1 --yes").blocks(HELD).says("consent.change");
}

#[test]
fn a_batch_past_the_limit_is_held_whole() {
    let scratch = Scratch::new();
    scratch.grant("issue.close --max issue.close=3");
    scratch.judge("gh issue close 1").passes();
    scratch.judge("for n in 2 3 4; do gh issue close $n; done").blocks("over_limit").says("with 2 left");
    scratch.judge("while read n; do gh issue close $n; done < list").blocks("over_limit");
    scratch.judge(&format!("gh issue close 2 && {PUSH}")).blocks(HELD);
    scratch.judge("gh issue close 2; gh issue close 3").passes();
    scratch.run("grants").says("0 of 3 left");
}

#[test]
fn the_oldest_grant_with_room_is_charged() {
    let scratch = Scratch::new();
    scratch.grant("git.push --max git.push=1");
    scratch.grant("git.push --max git.push=1");
    for grant in ["g-1", "g-2"] {
        scratch.judge(PUSH).passes();
        assert_eq!(scratch.inbox()["notices"][0]["items"][0]["grant"], grant);
    }
    scratch.judge(PUSH).blocks("over_limit");
}

#[test]
fn a_days_limit_rolls_and_a_runs_is_the_sessions() {
    let scratch = Scratch::new();
    scratch.grant("git.push issue.close --max git.push=1/day --max issue.close=1/run");
    scratch.judge(PUSH).passes();
    let age = |hours| {
        let earlier = ["meters", "readings"].map(|table| format!("UPDATE {table} SET at = at - {hours} * 3600;"));
        database(&scratch).execute_batch(&earlier.concat()).unwrap();
    };
    age(23);
    scratch.judge(PUSH).blocks("over_limit");
    age(2);
    scratch.judge(PUSH).passes();

    scratch.judge("gh issue close 1").passes();
    scratch.judge("gh issue close 2").blocks("over_limit");
    let mut payload = scratch.payload("Bash", json!({ "command": "gh issue close 2" }));
    payload["session_id"] = "another".into();
    scratch.hook("claude", &payload).passes();
}

#[test]
fn a_grant_expires_and_can_be_renewed_or_revoked() {
    let scratch = Scratch::new();
    scratch.grant("git.push --for 2s");
    std::thread::sleep(std::time::Duration::from_secs(2));
    database(&scratch).execute("UPDATE grants SET expires_at = expires_at + 9999", []).unwrap();
    scratch.judge(PUSH).blocks(HELD);
    scratch.run("renew g-1 --for 1h --yes").ok().says("g-2");
    scratch.judge(PUSH).passes();
    assert_eq!(count(&scratch.inbox()["questions"]), 0, "the action went ahead, so its question is closed");
    scratch.run("revoke g-2").ok();
    scratch.judge(PUSH).blocks(HELD);
    scratch.run("grants").says("Nothing is granted");
    scratch.run("revoke g-9").fails("there is no grant g-9");
}

#[test]
fn own_reaches_what_this_job_created() {
    let scratch = Scratch::new();
    scratch.grant("issue.create issue.close --own");
    let mut payload = scratch.payload("Bash", json!({ "command": "gh issue create -t a -b b" }));
    scratch.hook("claude", &payload).passes();
    payload["hook_event_name"] = "PostToolUse".into();
    payload["tool_response"] = json!({ "stdout": "https://github.com/acme/widgets/issues/7\n" });
    scratch.hook("claude", &payload).passes();
    scratch.judge("gh issue close 7").passes();
    scratch.judge("gh issue close 8").blocks(HELD);
}

#[test]
fn a_file_gives_each_capability_its_own_scope() {
    let scratch = Scratch::new();
    let file = "\u{feff}for = \"2h\" # short\r\n[[allow]]\r\ncapability = \"git.push\"\r\nbranch = [\"a/*\", \"b\"]\r\nmax = 1\r\n\
        [[allow]]\r\ncapability = \"git.rewrite\"\r\nbranch = \"c\"\r\n";
    scratch.write("../grant.toml", file);
    scratch.grant("--file ../grant.toml");
    scratch.judge("git push -f origin b").blocks(HELD);
    scratch.judge("git push -f origin c && git push origin a/1").passes();
    scratch.judge("git push origin b").blocks("over_limit");
    scratch.write("../grant.toml", &file.replace("branch = \"c\"", "brnach = \"c\""));
    scratch.run("grant interactive --file ../grant.toml --yes").fails("line 6: unknown key `brnach`");
}

#[test]
fn the_form_starts_with_nothing_ticked() {
    let scratch = Scratch::new();
    // Each key is typed once the text before it has been drawn.
    let fill = |steps: &[(&str, &str)]| {
        use std::io::{Read, Write};
        let mut terminal = scratch.command("script");
        terminal
            .args(["-qec", &format!("stty rows 50 cols 200; {SAYSO} grant interactive"), "/dev/null"])
            .env("TERM", "xterm");
        let mut child = terminal.stdin(std::process::Stdio::piped()).spawn().unwrap();
        let (mut keys, mut screen) =
            (child.stdin.take().unwrap(), std::io::BufReader::new(child.stdout.take().unwrap()).bytes());
        for (wait_for, typed) in steps {
            let mut drawn = Vec::new();
            while !drawn.ends_with(wait_for.as_bytes()) {
                drawn.push(screen.next().unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&drawn))).unwrap());
            }
            keys.write_all(typed.as_bytes()).unwrap();
        }
        screen.for_each(drop);
        Done::from(child)
    };
    assert_eq!(fill(&[("tool.call", "\r"), ("nothing was ticked", "")]).status, Some(2));
    let steps = [
        ("tool.call", "jj \r"),
        ("which repo", "\r"),
        ("which branch", "agent/*\r"),
        ("how many", "1\r"),
        ("how long", "\r"),
        ("[y/N]", "y\r"),
    ];
    fill(&steps).ok();
    scratch.judge(PUSH).blocks(HELD);
    scratch.judge("git push origin agent/1").passes();
    scratch.judge("git push origin agent/2").blocks("over_limit");
}

#[test]
fn a_reviewer_can_only_narrow() {
    let scratch = Scratch::new();
    scratch.program("review", "echo proceed");
    scratch.run("grant interactive git.push --review ./review --yes").fails("could edit");
    scratch.program("../review", "if grep -q risky; then echo 'too risky'; else echo proceed; fi");
    scratch.grant("git.push --max git.push=9 --review ~/review");
    scratch.judge(PUSH).passes();
    scratch.judge("git push origin risky").blocks(HELD).says("too risky");
    scratch.judge("git push origin main").blocks(HELD);
    scratch.program("../review", "echo proceed; exit 1");
    scratch.judge(PUSH).blocks(HELD).says("failed");
    scratch.run("grants").says("8 of 9 left");
}

#[test]
fn a_stop_refuses_every_call_until_a_signed_resume() {
    let scratch = Scratch::new();
    scratch.grant("git.push");
    scratch.run("stop overnight").ok();
    scratch.judge(PUSH).passes();
    scratch.sayso(&["stop", "--reason", "release freeze"]).ok();
    scratch.judge("ls").blocks("stopped").says("release freeze");
    scratch.run("resume interactive").fails("Still stopped: all work");
    scratch.sh("rm -r ../.local/state/sayso/stops");
    scratch.judge(PUSH).blocks("stopped");
    scratch.run("resume").ok();
    scratch.judge(PUSH).passes();
    assert_eq!(count(&scratch.inbox()["questions"]), 0);
}

#[test]
fn a_stop_with_a_target_leaves_other_work_alone() {
    let scratch = Scratch::new();
    scratch.grant("git.push issue.close");
    scratch.run("stop --target acme/widgets#12").ok();
    scratch.run("stop --target hotfix/*").ok();
    scratch.judge("gh issue close 12").blocks("stopped");
    scratch.judge("git push origin hotfix/2").blocks("stopped");
    scratch.judge(&format!("ls; gh issue close 13; {PUSH}")).passes();
    scratch.run("resume --target hotfix/*").ok();
    scratch.judge("git push origin hotfix/2").passes();
    scratch.judge("gh issue close 12").blocks("stopped");
}

#[test]
fn a_hold_says_which_part_of_the_target_the_text_does_not_show() {
    let scratch = Scratch::new();
    scratch.grant("git.push pull.merge --branch agent/* --base main");
    scratch.judge("git push origin fix/123").blocks(HELD).says("You may push to agent/* only.\n");
    scratch.judge("git push origin \"$(cat name)\"").blocks(HELD).says("does not show the branch");
    scratch.judge("gh pr merge 12").blocks(HELD).says("does not show the pull request's base").says("sayso run");
    scratch.judge("gh pr merge 12 -R other/repo").blocks(HELD).says("into main in acme/widgets only.\n");
}

#[test]
fn a_limit_on_pushes_counts_the_force_pushes_that_its_sentence_names() {
    let scratch = Scratch::new();
    scratch.grant("git.rewrite --max git.push=2");
    scratch.judge(PUSH).passes();
    scratch.judge("git push -f origin feature/x").passes();
    scratch.judge("git push -f origin feature/x").blocks("over_limit");
}

#[test]
fn a_stop_on_a_thread_reaches_a_command_that_gives_no_number() {
    let scratch = Scratch::new();
    scratch.grant("pull.comment pull.create --repo *");
    scratch.run("stop --target acme/widgets#12").ok();
    scratch.judge("gh pr comment -b hello").blocks("stopped");
    scratch.judge("gh pr comment 13 -b hello; gh pr comment -R other/repo -b hello; gh pr create --fill").passes();
}

#[test]
fn scripts_may_give_yes_and_json_to_every_command_that_changes_something() {
    let scratch = Scratch::new();
    scratch.judge(PUSH).blocks(HELD);
    for command in
        ["init", "install claude", "uninstall", "task b --after a", "deny q-1", "revoke --all", "stop", "resume"]
    {
        assert!(scratch.run(&format!("{command} --yes --json")).json().is_object(), "{command}");
    }
}
