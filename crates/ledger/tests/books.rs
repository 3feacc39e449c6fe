//! What every database must do. Each test runs on SQLite and on PostgreSQL.

#![allow(clippy::unwrap_used)]

#[path = "../../../tests/serve/cluster.rs"]
mod cluster;

use consent::{Capability, Meter, Period, Stop};
use sayso_ledger::{
    Access, Book, ChannelState, Error, Event, Expected, GrantId, ItemBody, ItemId, LOCAL_OWNER, Ledger, NoticeBody,
    NoticeId, QuestionBody, QuestionId, Result, Signed, State, StopRow, Undoing,
};

const DAY: i64 = 86_400;

macro_rules! on_both_databases {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&super::Ledger::open(&folder.path().join("ledger.db")).unwrap());
            })*
        }
        mod postgres {
            $(#[test] fn $test() {
                let cluster = super::cluster::Cluster::new();
                super::$test(&super::Ledger::connect(&cluster.url()).unwrap());
            })*
        }
    };
}

on_both_databases!(
    owners_have_their_own_records_and_ids,
    a_failed_transaction_leaves_nothing_and_a_key_works_once,
    each_period_counts_its_own_charges_even_if_the_clock_steps_back,
    a_rolling_period_never_undercounts_and_is_at_most_a_minute_late,
    notices_list_newest_first_across_jobs_and_never_across_owners,
    a_failed_record_is_never_committed_by_those_that_share_its_commit,
    every_kind_of_record_reads_back,
    what_is_remembered_is_what_the_database_would_say,
    erasing_the_newest_event_frees_no_position,
);

fn owners_have_their_own_records_and_ids(ledger: &Ledger) {
    for owner in ["one", "two"] {
        let id = ledger.write(owner, 0, |book| book.add_question(owner, "same", &QuestionBody::default()));
        assert_eq!(id.unwrap(), QuestionId(1));
    }
    let open = ledger.read("two", 0, |book| book.questions(&[State::Open], None, 10)).unwrap();
    assert_eq!(open.iter().map(|question| &question.job).collect::<Vec<_>>(), ["two"]);
}

fn a_failed_transaction_leaves_nothing_and_a_key_works_once(ledger: &Ledger) {
    let log = |book: &Book<'_>| book.log_once("job", "key", &Event::default());
    let fail_then_repeat = |owner| {
        assert!(ledger.write(owner, 0, |book| log(book).and(Err::<(), _>(Error::Full))).is_err());
        [(); 2].map(|()| ledger.write(owner, 0, log).unwrap())
    };
    assert_eq!(fail_then_repeat("one"), [true, false]);
    assert_eq!(
        ledger.together(&["two", "three"], || ["two", "three"].map(fail_then_repeat)).unwrap().flush().unwrap(),
        [[true, false]; 2]
    );
    assert!(!ledger.write("two", 0, log).unwrap());
}

fn each_period_counts_its_own_charges_even_if_the_clock_steps_back(ledger: &Ledger) {
    for (at, amount, run) in [(DAY, 1, "a"), (5 * DAY, 20, "a"), (10 * DAY, 300, "b"), (10 * DAY - 1800, 4000, "b")] {
        ledger.write("one", at, |book| book.charge(GrantId(1), Meter::Spend, amount, Some(run))).unwrap();
    }
    let used = |period| ledger.read("one", 10 * DAY, |book| book.used(GrantId(1), Meter::Spend, period, "a")).unwrap();
    assert_eq!([Period::Grant, Period::Week, Period::Day, Period::Run].map(used), [4321, 4320, 4300, 21]);
}

fn a_rolling_period_never_undercounts_and_is_at_most_a_minute_late(ledger: &Ledger) {
    let times: Vec<i64> = (0..40).map(|step| DAY + step * step / 3).collect();
    for &at in &times {
        ledger.write("one", at, |book| book.charge(GrantId(1), Meter::Spend, 1, None)).unwrap();
    }
    for start in (DAY - 7..DAY + 600).step_by(7) {
        let used =
            ledger.read("one", start + DAY - 15 * 60, |book| book.used(GrantId(1), Meter::Spend, Period::Day, ""));
        let since = |start| times.iter().filter(|&&at| at > start).count() as u64;
        assert!((since(start)..=since(start - 60)).contains(&used.unwrap()), "from {start}");
    }
}

#[test]
fn a_scheduled_job_may_start_a_little_sooner_than_the_last_time() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(&folder.path().join("ledger.db")).unwrap();
    let first_of_february = 31 * DAY;
    ledger.write("one", first_of_february, |book| book.charge(GrantId(1), Meter::Spend, 1, None)).unwrap();
    for (period, days) in [(Period::Day, 1), (Period::Week, 7), (Period::Month, 28)] {
        let used = |sooner: i64| {
            let now = first_of_february + days * DAY - sooner;
            ledger.read("one", now, |book| book.used(GrantId(1), Meter::Spend, period, "")).unwrap()
        };
        assert_eq!([0, 40, 3 * 60 * 60].map(used), [0, 0, 1], "{period:?}");
    }
}

#[test]
fn a_job_on_the_first_of_each_month_finds_its_limit_free_in_any_zone() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(&folder.path().join("ledger.db")).unwrap();
    for (owner, hours_ahead) in [("Auckland", 13), ("Tokyo", 9), ("London", 0), ("Honolulu", -10)] {
        let mut now = 31 * DAY - hours_ahead * 60 * 60;
        for days in [28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31] {
            ledger.write(owner, now, |book| book.charge(GrantId(1), Meter::Spend, 1, None)).unwrap();
            let used = |at| ledger.read(owner, at, |book| book.used(GrantId(1), Meter::Spend, Period::Month, ""));
            assert_eq!([27, days].map(|later| used(now + later * DAY).unwrap()), [1, 0], "{owner}, {days}");
            now += days * DAY;
        }
    }
}

fn notices_list_newest_first_across_jobs_and_never_across_owners(ledger: &Ledger) {
    let add = |owner, job| ledger.write(owner, 0, |book| book.add_closed_notice(job, &NoticeBody::default())).unwrap();
    let [a, b, foreign, c, d, e] = [("one", "y"), ("one", "x"), ("two", "x"), ("one", "z"), ("one", "y"), ("one", "x")]
        .map(|(owner, job)| add(owner, job));
    let ids = |found: Vec<sayso_ledger::Notice>| found.iter().map(|notice| notice.id).collect::<Vec<_>>();
    let list = |book: &Book<'_>| -> Result<()> {
        assert_eq!(book.clear_notices(Some("x"), d)?, 1);
        assert_eq!(ids(book.notices(None, 9)?), [e, d, c, b, a]);
        assert_eq!(ids(book.notices(Some("x"), 9)?), [e, b]);
        assert_eq!(ids(book.notices_before(None, d, 2)?), [c, b]);
        assert_eq!(ids(book.uncleared_notices(None, u64::MAX)?), [e, d, c, a]);
        assert_eq!((book.notice(foreign)?, book.peek_outbox(9)?), (None, Vec::new()));
        Ok(())
    };
    ledger.write("one", 0, list).unwrap();
}

fn a_failed_record_is_never_committed_by_those_that_share_its_commit(ledger: &Ledger) {
    let log = |book: &Book<'_>| book.log(None, None, &Event::default());
    let logged = |owner| ledger.read(owner, 0, |book| book.entries(None, 9)).unwrap().len();
    let other = ledger.together(&["other", "one"], || {
        let other = ledger.transact(Access::Record, "other", 0, log);
        assert!(ledger.transact(Access::Record, "one", 0, |book| log(book).and(Err::<(), _>(Error::Full))).is_err());
        other
    });
    assert_eq!([logged("one"), logged("other")], [0, usize::from(other.and_then(|other| other.flush()?).is_ok())]);
}

/// A seeded history, lived by one owner whose checks are expected and share commits, and by one whose are not.
fn what_is_remembered_is_what_the_database_would_say(ledger: &Ledger) {
    let mut seed = 17_u64;
    let mut pick = move |among: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % among
    };
    let mut now = 40 * DAY;
    for round in 0..60 {
        now += [0, 0, 0, 1, 61, DAY / 2, 3 * DAY, -2 * 60 * 60][pick(8) as usize];
        let steps: Vec<_> = (0..6).map(|at| (round * 6 + at, pick(24), pick(3), format!("k{}", pick(40)))).collect();
        let live = |owner: &str, (number, kind, choice, key): &(i64, u64, u64, String)| {
            let access = if *kind < 7 { Access::Write } else { Access::Record };
            let step = |book: &Book<'_>| step(book, *number, *kind, *choice, key);
            ledger.transact(access, owner, now, step).map_err(|error| error.to_string())
        };
        let shared = ledger.together(&["shared"], || {
            let expected = steps.iter().map(|(.., key)| Expected { owner: "shared", job: "job", key: Some(key) });
            let expect_and_live = |one| {
                ledger.expect(expected.clone(), now);
                live("shared", one)
            };
            steps.iter().map(expect_and_live).collect::<Vec<_>>()
        });
        let alone = ledger.together(&["alone"], || steps.iter().map(|one| live("alone", one)).collect::<Vec<_>>());
        assert_eq!(shared.unwrap().flush().unwrap(), alone.unwrap().flush().unwrap(), "{steps:?} in round {round}");
    }
    for (job, limit) in [(None, u64::MAX), (Some("job"), 7), (None, 1), (Some("other"), 9)] {
        let listed = |owner| ledger.read(owner, now, |book| book.notices(job, limit)).unwrap();
        let titles = |owner| listed(owner).into_iter().map(|notice| notice.body.title).collect::<Vec<_>>();
        assert_eq!(titles("shared"), titles("alone"));
    }
}

/// Makes one change, and says all that a check would then read.
fn step(book: &Book<'_>, number: i64, kind: u64, choice: u64, key: &str) -> Result<String> {
    let (name, meter) = (number.to_string(), [Meter::Spend, Meter::Count(Capability::ToolCall)][choice as usize % 2]);
    let charge =
        || book.live_grants("job")?.iter().try_for_each(|grant| book.charge(grant.id, meter, choice + 1, None));
    let stop = Stop { job: None, target: None, reason: String::new() };
    match kind {
        0 | 1 => book.add_grant("job", book.now() + [1, 9, 60][choice as usize] * DAY, &signed(&name)).map(drop)?,
        2 => book.live_grants("job")?.iter().take(1).try_for_each(|grant| book.revoke(&grant.signed.digest))?,
        3 => book.add_question("job", key, &QuestionBody::default()).map(drop)?,
        4 => book.add_stop(&StopRow { id: name, stop, created_at: number })?,
        5 => book.stops()?.iter().try_for_each(|row| book.lift_stop(&row.id, "statement"))?,
        6 => charge().and(book.set_attempt("job", key, ItemId(number))).and(Err(Error::Full))?,
        7..10 => book.set_attempt("job", key, ItemId(number))?,
        _ => {
            book.add_closed_notice("job", &NoticeBody { title: name, ..NoticeBody::default() })?;
            charge()?;
        }
    }
    let mut used = Vec::new();
    for grant in book.live_grants("job")? {
        let periods = [Period::Grant, Period::Day, Period::Week, Period::Month];
        used.push((grant.id, periods.map(|period| book.used(grant.id, meter, period, "").unwrap())));
    }
    let (stops, asked) = (book.binding_stops()?.len(), book.waiting_questions("job", key)?.len());
    Ok(format!("{used:?} {stops} {asked} {:?}", book.attempt("job", key)?))
}

fn erasing_the_newest_event_frees_no_position(ledger: &Ledger) {
    let publish = |book: &Book<'_>| book.publish("job", "question.open", "q-1");
    let after = |cursor| {
        let last = ledger.write("", 0, |book| book.last_position()).unwrap();
        let events = ledger.read("", 0, |book| book.events_between(cursor, last, 9)).unwrap();
        events.into_iter().map(|event| format!("{} {}", event.position, event.owner)).collect::<Vec<_>>()
    };
    ledger.write("ann", 0, publish).unwrap();
    assert_eq!(after(0), ["1 ann"]);
    ledger.write("ann", 0, |book| publish(book).and(book.erase())).and(ledger.write("bob", 0, publish)).unwrap();
    assert_eq!([after(0), after(1)], [["2 bob"]; 2]);
}

/// No query is checked when it is compiled, so each is run here.
fn every_kind_of_record_reads_back(ledger: &Ledger) {
    for kind in [grants, questions, notices, log, deliveries, stops, served, logins] {
        ledger.write(LOCAL_OWNER, DAY, kind).unwrap();
    }
    ledger.check().unwrap();
}

fn signed(digest: &str) -> Signed {
    Signed { digest: digest.into(), body: "{}".into(), scheme: "ssh".into(), signature: "é".into() }
}

fn grants(book: &Book<'_>) -> Result<()> {
    let id = book.add_grant("job", 2 * DAY, &signed("live"))?;
    book.add_grant("job", DAY, &signed("expired"))?;
    book.add_grant("job", 2 * DAY, &signed("revoked"))?;
    book.add_statement("credential", &signed("token"))?;
    book.revoke("revoked")?;
    assert_eq!([book.grants()?.len(), book.unended_grants()?.len(), book.live_grants("job")?.len()], [3, 1, 1]);
    assert_eq!((book.grant(id)?.unwrap().signed, book.credentials()?), (signed("live"), vec![signed("token")]));
    assert_eq!([book.mark_reminded(id)?, book.mark_reminded(id)?], [true, false]);
    book.revoke_all()?;
    assert_eq!((book.statement("live")?, book.has_statement("live")?), (None, true));
    book.add_created("job", "a/b#1").and(book.add_created("job", "a/b#1"))?;
    assert_eq!([book.has_created("job", "a/b#1")?, book.has_created("other", "a/b#1")?], [true, false]);
    Ok(())
}

fn questions(book: &Book<'_>) -> Result<()> {
    let id = book.add_question("job", "same", &QuestionBody::default())?;
    book.repeat_question(id, &QuestionBody { text: "nul \0".into(), ..QuestionBody::default() })?;
    let latest = book.latest_question("job", "same")?.unwrap();
    assert_eq!((latest.attempts, latest.body.text.as_str()), (2, "nul \0"));
    book.park("here", "a", id)?;
    [("b", "a"), ("c", "b"), ("a", "c")]
        .iter()
        .try_for_each(|(task, earlier)| book.order_tasks("here", task, earlier))?;
    assert_eq!((book.waits_on("here", "c")?, book.parked_by(id)?), (vec![id], vec!["a".to_owned()]));
    assert_eq!(book.count_questions(State::Open, 9)?, 1);
    book.set_state(id, State::Answered, Some("yes"), None)?;
    assert_eq!(book.question(id)?.unwrap().reply.as_deref(), Some("yes"));
    assert_eq!(book.questions(&[State::Answered], Some("job"), u64::MAX)?.len(), 1);
    Ok(())
}

fn notices(book: &Book<'_>) -> Result<()> {
    let body = NoticeBody { counts: [(Capability::GitPush, 2)].into(), ..NoticeBody::default() };
    let id = book.open_notice("job", Some("run"), &NoticeBody::default())?;
    let item = book.add_item(id, &ItemBody::default())?;
    book.update_item(item, &ItemBody { summary: "pushed".into(), ..ItemBody::default() })
        .and(book.mark_undone(item))?;
    assert_eq!((book.items(id)?[0].body.summary.as_str(), book.item(item)?.unwrap().undone_at), ("pushed", Some(DAY)));
    book.update_notice(id, &body).and(book.close_notice(id, &body))?;
    assert_eq!([book.notice(id)?.unwrap().body, book.notice_of_run("run")?.unwrap().body], [body.clone(), body]);
    let lists =
        [book.runs(9)?, book.notices(None, 9)?, book.notices(Some("job"), 9)?, book.uncleared_notices(None, 9)?];
    assert_eq!(lists.map(|list| list.len()), [1; 4]);
    assert_eq!((book.notices_before(None, NoticeId(2), 9)?.len(), book.tallies(0)?[0].actions), (1, 2));
    assert_eq!([book.clear_notices(None, id)?, book.clear_notices(Some("job"), id)?], [1, 0]);
    assert_eq!(book.notice(book.add_closed_notice("job", &NoticeBody::default())?)?.unwrap().closed_at, Some(DAY));
    Ok(())
}

fn log(book: &Book<'_>) -> Result<()> {
    book.log(Some("job"), Some("run"), &Event::default()).and(book.log(None, None, &Event::default()))?;
    let lists = [
        book.entries(None, 9)?,
        book.entries(Some("other"), 9)?,
        book.entries_of_run("run")?,
        book.sift_entries(&sayso_ledger::Sieve { word: "event", ..Default::default() }, 0..2, 9)?,
    ];
    assert_eq!(lists.map(|list| list.len()), [2, 1, 1, 1]);
    Ok(())
}

fn deliveries(book: &Book<'_>) -> Result<()> {
    let mut waiting = book.peek_outbox(9)?;
    waiting.sort();
    assert_eq!(waiting, ["n-1", "n-2", "q-1"]);
    book.forget_backlog(2 * DAY)?;
    assert_eq!(book.peek_outbox(9)?, ["q-1"]);
    book.hand_over("q-1", &["mail", "ntfy"]).and(book.remove_delivery("ntfy", "q-1"))?;
    assert_eq!((book.deliveries("mail", 9)?, book.count_deliveries("ntfy")?), (vec!["q-1".to_owned()], 0));
    let state = ChannelState { resting_until: 5, ..ChannelState::default() };
    book.set_channel("mail", &ChannelState::default()).and(book.set_channel("mail", &state))?;
    assert_eq!(book.channel("mail")?, state);
    Ok(())
}

fn stops(book: &Book<'_>) -> Result<()> {
    let row = StopRow { id: "s".into(), stop: Stop { job: None, target: None, reason: "why".into() }, created_at: 1 };
    book.add_stop(&row)?;
    assert_eq!([book.stops()?, book.binding_stops()?], [[row.clone()], [row.clone()]]);
    assert_eq!(book.everyones_stops()?, [(LOCAL_OWNER.to_owned(), row)]);
    book.lift_stop("s", "statement")?;
    assert_eq!(book.stops()?, []);
    Ok(())
}

fn served(book: &Book<'_>) -> Result<()> {
    let item = ItemId(2);
    book.set_attempt("job", "key", ItemId(1)).and(book.set_attempt("job", "key", item))?;
    assert_eq!([book.attempt("job", "key")?, book.attempt("other", "key")?], [Some(item), None]);
    book.request_undo(item, "job", "tool")?;
    assert_eq!(book.requested_undos("tool", None, Some("job"), 9)?, [(LOCAL_OWNER.to_owned(), item)]);
    let claim = || book.advance_undo(item, Undoing::REQUESTED, Undoing::CLAIMED);
    assert_eq!([claim()?, claim()?], [true, false]);
    assert_eq!(book.undoing(item)?.unwrap().state, Undoing::CLAIMED);
    Ok(())
}

fn logins(book: &Book<'_>) -> Result<()> {
    ["a", "b"].iter().try_for_each(|digest| book.set_login(digest, &7, 2 * DAY))?;
    book.end_login("a")?;
    assert_eq!([book.login("a")?, book.login("b")?], [None, Some(7)]);
    book.end_logins()?;
    assert_eq!(book.login::<u8>("b")?, None);
    Ok(())
}
