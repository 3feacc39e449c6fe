//! The ledger over months: questions lapse, records are pruned, and a wrong clock does no lasting harm.

use crate::common::Scratch;
use crate::{HELD, PUSH, briefing, count, database};

/// Makes everything in the ledger that much older.
fn wait(scratch: &Scratch, days: i64) {
    let dated =
        [("questions", "updated_at"), ("log", "at"), ("notices", "created_at"), ("meters", "at"), ("readings", "at")];
    for (table, column) in dated {
        database(scratch).execute(&format!("UPDATE {table} SET {column} = {column} - ?1"), [days * 86_400]).unwrap();
    }
}

fn last_pruned(scratch: &Scratch, days_ago: i64) {
    std::fs::write(scratch.state().join("pruned-at"), (gate::time::now() - days_ago * 86_400).to_string()).unwrap();
}

#[test]
fn an_open_question_lapses_to_its_default_and_says_so() {
    let scratch = Scratch::new();
    scratch.judge(PUSH).blocks(HELD);
    scratch.run("ask Colour? --default red --parks paint").ok();
    wait(&scratch, 29);
    last_pruned(&scratch, 1);
    assert_eq!(count(&scratch.inbox()["questions"]), 2);

    // Had the clock just jumped by this much, they would be new.
    wait(&scratch, 3);
    last_pruned(&scratch, 32);
    assert_eq!(count(&scratch.inbox()["questions"]), 2);

    last_pruned(&scratch, 1);
    scratch.run("inbox").says("q-1 and q-2 lapsed after 30 days");
    assert!(briefing(&scratch).contains("q-2 \"Colour?\" has lapsed"));
    assert_eq!(scratch.run("ready paint").ok().stdout, "paint\n");
    scratch.run("approve q-1").fails("has already lapsed");
    scratch.judge(PUSH).blocks(HELD).says("q-3");
}

#[test]
fn old_records_are_pruned_and_no_count_or_id_goes_with_them() {
    let scratch = Scratch::new();
    scratch.grant("git.push --max git.push=4 --for 400d");
    for branch in ["a", "b", "c"] {
        scratch.judge(&format!("git push origin HEAD:{branch}")).passes();
        scratch.run(&format!("ask {branch}?")).ok();
    }
    scratch.run("deny q-1 q-2 q-3").ok();
    wait(&scratch, 200);
    let rows =
        |table| database(&scratch).query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, i64>(0));

    // Had the clock just jumped by this much, nothing would be old.
    last_pruned(&scratch, 200);
    scratch.inbox();
    assert_eq!(rows("notices"), Ok(3));

    last_pruned(&scratch, 1);
    scratch.inbox();
    assert_eq!(["log", "notices", "items", "questions"].map(|table| rows(table).unwrap()), [1; 4]);
    scratch.judge(PUSH).passes();
    assert_eq!(scratch.inbox()["notices"][0]["items"][0]["id"], "a-4");
    scratch.judge(PUSH).blocks("over_limit").says("q-4");
}

#[test]
fn a_clock_that_jumped_ahead_blocks_a_limit_for_one_period() {
    let scratch = Scratch::new();
    scratch.grant("git.push --max git.push=1/day --for 30d");
    scratch.judge(PUSH).passes();
    wait(&scratch, -365);
    scratch.judge(PUSH).blocks("over_limit");
    wait(&scratch, 1);
    scratch.judge(PUSH).passes();
    scratch.judge(PUSH).blocks("over_limit");
}

#[test]
fn uses_after_a_clock_was_put_right_are_dated_rightly() {
    let scratch = Scratch::new();
    scratch.grant("git.push --max git.push=2/day --for 30d");
    scratch.judge(PUSH).passes();
    wait(&scratch, -365);
    for _day in 0..3 {
        scratch.judge(PUSH).passes();
        wait(&scratch, 1);
    }
}

#[test]
fn a_clock_that_steps_back_frees_no_limit_when_it_is_put_right() {
    for days in [2, 365] {
        let scratch = Scratch::new();
        scratch.grant("git.push --max git.push=2/day --for 30d");
        scratch.judge(PUSH).passes();
        wait(&scratch, -days);
        scratch.judge(PUSH).passes();
        scratch.judge(PUSH).blocks("over_limit");
        wait(&scratch, days);
        scratch.judge(PUSH).blocks("over_limit");
        // A second, shorter step owes nothing to the first.
        wait(&scratch, -1);
        scratch.judge(PUSH).blocks("over_limit");
        wait(&scratch, 2);
        scratch.judge(PUSH).passes();
    }
}
