//! The scenarios of `tests/web/morning.mjs` and `tests/web/truth.mjs`, and the same work in the terminal.

use crate::browser::{play, play_after};
use crate::common::Scratch;

#[test]
fn thirty_questions_take_one_passkey_and_a_few_taps() {
    play("thirtyQuestions");
}

#[test]
fn the_inbox_comes_back_as_it_was_left() {
    play("keptPlace");
}

#[test]
fn questions_and_the_log_are_filtered() {
    play("filters");
}

#[test]
fn a_lockfile_hides_no_other_file() {
    play("largePush");
}

#[test]
fn a_push_that_commits_first_shows_its_pending_changes() {
    play("pendingPush");
}

#[test]
fn a_run_is_stopped_from_its_page_and_a_dead_one_is_not_running() {
    play("liveRuns");
}

#[test]
fn unlimited_payments_ask_as_much_as_one() {
    play("gravePayments");
}

#[test]
fn a_second_tap_hits_nothing() {
    play("doubleTaps");
}

#[test]
fn a_stale_page_reports_what_really_happened() {
    play("stalePages");
}

#[test]
fn only_what_was_shown_is_marked_as_read() {
    play("markRead");
}

#[test]
fn a_login_comes_back_to_its_page_and_a_lapsed_one_says_that_nothing_was_done() {
    play("logins");
}

#[test]
fn a_fresh_enrolment_link_works_over_an_expired_one() {
    play("expiredEnrolment");
}

#[test]
fn a_pull_request_and_an_upload_are_readable() {
    play_after("requests", |night| {
        night.inside(
        r#"curl -s -d '{"title":"Round prices","body":"One\n\"Two\"","base":"main"}' https://api.github.com/repos/acme/widgets/pulls
        printf '\0\1\2' > report.bin
        for try in 1 2; do curl -s -F report=@report.bin -F note=hello https://example.com/upload; done"#,
    );
        assert_eq!(night.held(), ["pull.create", "net.write"]);
    });
}

#[test]
fn a_run_has_a_page() {
    play_after("runPage", |night| {
        night.allow("git.push");
        night.inside("git push origin feature/x; echo made tonight > new; sayso ask 'Keep it?' --default keep").ok();
    });
}

#[test]
fn held_work_is_approved_and_carried_out() {
    let nights = play_after("carryOut", |night| {
        for command in
            ["git push origin main:one", "test -e missing && git push origin main:two", "git push origin main:three"]
        {
            night.judge(command).blocks("needs_consent");
        }
    });
    for night in nights {
        assert_eq!(["one", "two", "three"].map(|branch| night.remote(branch).is_empty()), [false, true, false]);
    }
}

#[test]
fn a_partial_undo_and_its_own_undo_leave_their_trace() {
    let nights = play_after("partialUndo", |night| {
        night.sh("echo old > one; echo old > two");
        night.inside("echo new > one; echo new > two").ok();
    });
    for night in nights {
        assert_eq!(night.sh("cat one two"), "new\nmine");
    }
}

#[test]
fn what_fell_short_on_a_remote_is_not_shown_as_done() {
    play_after("remoteShortfalls", |night| {
        let remote = format!("{}/git/acme/widgets.git", night.outside.display());
        night.sh(&format!(
            "printf '#!/bin/sh\\n[ $1 != refs/heads/no ]' > {remote}/hooks/update; chmod +x {remote}/hooks/update"
        ));
        night.allow("git.push pull.merge --base main");
        night.inside("git push origin feature/x; git push origin feature/x:no || gh pr merge 1 --merge").ok();
        night.sh(&format!("git commit -q --allow-empty -m later; git push -qf {remote} HEAD:feature/x"));
    });
}

#[test]
fn the_terminal_deals_with_many_at_once() {
    let scratch = Scratch::new();
    for branch in ["a", "b"] {
        scratch.judge(&format!("git push origin HEAD:fix/{branch}")).blocks("needs_consent");
        scratch.run(&format!("ask {branch}? --default keep")).ok();
    }
    scratch.run("questions").ok().says("sayso approve q-1 q-3").says("sayso approve QUESTION --run");
    scratch.run("answer --defaults").ok().says("Answered q-2").says("Answered q-4");
    scratch.run("deny --all --job other").ok().says("none was denied");
    scratch.run("deny --all --reason later").ok().says("Denied q-1").says("Denied q-3");
    scratch.run("questions").ok().says("No question waits");
    let entries = scratch.run("log --day today --text FIX/b --json").json()["entries"].clone();
    assert_eq!((&entries[0]["ids"][0], &entries[1]), (&"q-3".into(), &serde_json::Value::Null));
    scratch.run("log").ok().says("It needs git.push to acme/widgets fix/a");
    scratch.run("log --day someday").fails("write a day like");
}
