//! What every database must do.

#![allow(clippy::unwrap_used)]

use consent::{Meter, Period};
use sayso_ledger::{Error, Event, GrantId, Ledger, QuestionBody, QuestionId, State};

const DAY: i64 = 86_400;

fn ledger() -> (tempfile::TempDir, Ledger) {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(&folder.path().join("ledger.db")).unwrap();
    (folder, ledger)
}

#[test]
fn owners_have_their_own_records_and_ids() {
    let (_folder, ledger) = ledger();
    for owner in ["one", "two"] {
        let id = ledger.write(owner, 0, |book| book.add_question(owner, "same", &QuestionBody::default()));
        assert_eq!(id.unwrap(), QuestionId(1));
    }
    let open = ledger.read("two", 0, |book| book.questions(&[State::Open], None, 10)).unwrap();
    assert_eq!(open.iter().map(|question| &question.job).collect::<Vec<_>>(), ["two"]);
}

#[test]
fn a_failed_transaction_leaves_nothing_and_a_key_works_once() {
    let (_folder, ledger) = ledger();
    let log = |book: &sayso_ledger::Book<'_>| book.log_once("job", "key", &Event::default());
    assert!(ledger.write("one", 0, |book| log(book).and(Err::<(), _>(Error::Full))).is_err());
    assert_eq!([(); 2].map(|()| ledger.write("one", 0, log).unwrap()), [true, false]);
}

#[test]
fn each_period_counts_its_own_charges_even_if_the_clock_steps_back() {
    let (_folder, ledger) = ledger();
    for (at, amount, run) in [(DAY, 1, "a"), (5 * DAY, 20, "a"), (10 * DAY, 300, "b"), (2 * DAY, 4000, "b")] {
        ledger.write("one", at, |book| book.charge(GrantId(1), Meter::Spend, amount, run)).unwrap();
    }
    let used = |period| ledger.read("one", 10 * DAY, |book| book.used(GrantId(1), Meter::Spend, period, "a")).unwrap();
    assert_eq!([Period::Grant, Period::Week, Period::Day, Period::Run].map(used), [4321, 4320, 4300, 21]);
}
