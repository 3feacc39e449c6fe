//! What a product gives its customers: amounts, their own words, part of a batch, and erasure.

use serde_json::{Value, json};

use crate::site::{Site, grant_of};

on_both_databases!(
    amounts_are_limited_in_their_own_unit,
    a_key_and_a_count_outlast_a_change_of_mind,
    an_approved_call_is_claimed_once_and_as_it_was_stored,
    part_of_a_batch_is_approved_and_one_item_undone,
    an_owner_is_exported_and_erased_alone,
    a_chat_goes_on_when_its_amount_has_changed_meanwhile,
);

fn approval(question: &Value) -> Value {
    json!({ "approve": { "questions": [question] } })
}

fn amounts_are_limited_in_their_own_unit(site: &Site) {
    let server = site.serve();
    let limits = json!([{ "max": 3, "per": "day" }, { "max": 100.5, "per": "month", "unit": "usd" }, { "max": 9, "unit": "EUR" }]);
    server.app.consent("ann", json!({ "grant": { "job": "tidy", "capability": "draft.archive", "limits": limits } }));
    let refund =
        |value: Value, unit: &str| server.worker.check("ann", json!({ "amount": { "value": value, "unit": unit } }));
    let first = refund(json!("100.25"), "USD")["action"].take();
    assert!(refund(json!(0.26), "USD")["reason"].as_str().unwrap().ends_with("in any month, with 0.25 USD left."));
    assert!(refund(json!(1), "GBP")["reason"].as_str().unwrap().contains("states no amount in USD"));
    assert_eq!(server.worker.verdict("ann", json!({})), "over_limit");
    assert_eq!(refund(json!(9), "EUR")["status"], "proceed");
    server.worker.try_check("ann", json!({ "amount": { "value": -1, "unit": "USD" } })).fails(400, "amount.value");

    let used = || server.worker.get("ann/grants").ok()["grants"][0]["limits"][1].take();
    assert_eq!(used(), json!({ "max": 100.5, "per": "month", "unit": "USD", "used": 100.25, "left": 0.25 }));
    server.worker.post(&format!("ann/actions/{}/outcome", first.as_str().unwrap()), json!({ "status": "failed" })).ok();
    assert_eq!(used()["used"], 0.0);
}

fn a_key_and_a_count_outlast_a_change_of_mind(site: &Site) {
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    app.grant("ann", 3);
    assert_eq!(worker.verdict("ann", json!({ "key": "k", "count": 3 })), "proceed");
    worker.try_check("ann", json!({ "key": "k", "tool": "mail.send" })).fails(409, "used for draft.archive");
    app.grant("ann", 3);
    assert_eq!(worker.verdict("ann", json!({})), "over_limit");
    worker.post("ann/revoke", json!({ "all": true })).ok();
    app.grant("ann", 4);
    assert_eq!([(); 2].map(|()| worker.verdict("ann", json!({}))), ["proceed", "over_limit"]);
}

#[test]
fn part_of_a_batch_has_the_amount_of_its_own_items() {
    let site = Site::sqlite();
    let server = site.serve();
    let batch = |amount: Value| server.worker.try_check("ann", json!({ "items": ["a", "b", "c"], "amount": amount }));
    batch(json!({ "each": [1, 2], "unit": "USD" })).fails(400, "one for each");
    batch(json!({ "each": [1e11, 1, 0], "unit": "USD" })).fails(400, "amount.each");
    batch(json!({ "each": [0.1, "0.2", 900], "unit": "USD" })).ok();
    let part = server.app.post("ann/questions/q-1/narrow", json!({ "items": ["b", "a"] })).ok();
    assert_eq!(part["sentence"], "draft.archive (2 of 3 items, 0.30 USD) needs your approval.");
    assert_eq!(part["details"]["amount"], json!({ "value": 0.3, "each": [0.1, 0.2], "unit": "USD" }));
    batch(json!({ "value": 3, "unit": "USD" })).ok();
    server.app.post("ann/questions/q-3/narrow", json!({ "items": ["a"] })).fails(409, "cannot be divided");
}

#[test]
fn a_batch_is_not_divided_while_its_arguments_would_still_speak_of_the_rest() {
    let site = Site::sqlite();
    let server = site.serve();
    let divide = |call: Value| {
        let path = format!("ann/questions/{}", server.worker.check("ann", call)["question"].as_str().unwrap());
        let choices = server.app.get(&path).ok()["choices"].take();
        (choices, server.app.post(&format!("{path}/narrow"), json!({ "items": ["b"] })))
    };
    let each = json!({ "each": [10, 20], "unit": "USD" });
    for (arguments, why) in [
        (json!({ "ids": ["a", "b"], "dollars": [10, 20] }), "another list"),
        (json!({ "ids": ["a", "b"], "total": "30.00" }), "amount of the whole"),
        (json!({ "ids": "a, b" }), "not as a list"),
        (json!({ "dollars": { "a": 10, "b": 20 } }), "not as a list"),
    ] {
        let (choices, reply) = divide(json!({ "items": ["a", "b"], "arguments": arguments, "amount": each }));
        assert_eq!(choices, json!([]));
        reply.fails(409, why);
    }
    for arguments in [json!({ "ids": ["a", "b"], "tags": ["old"] }), json!({ "why": "stale" })] {
        let (choices, reply) = divide(json!({ "items": ["a", "b"], "arguments": arguments }));
        assert_eq!((choices, reply.ok()["details"]["items"].take()), (json!(["a", "b"]), json!(["b"])));
    }
}

#[test]
fn the_part_of_a_batch_is_done_once_and_never_passes_for_the_whole() {
    let site = Site::sqlite();
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    let whole = json!({ "arguments": [1, 2], "label": "Refund orders 1 and 2", "key": "call 1", "chat": "pause" });
    worker.check("ann", whole.clone());
    app.consent("ann", approval(&app.post("ann/questions/q-1/narrow", json!({ "items": [2] })).ok()["id"]));
    worker.post("ann/questions/q-2/claim", json!({})).ok();
    worker.post("ann/actions/a-1/outcome", json!({ "status": "done" })).ok();
    assert_eq!(app.get("ann/notices").ok()["notices"][0]["sentence"], "Done: Refund orders 1 and 2 (1 of 2 items).");
    assert!(worker.check("ann", whole)["message"].as_str().unwrap().contains("only part of it is wanted"));
    assert_eq!(app.get("ann/questions/q-1").ok()["part"], "q-2");
    app.post("ann/statements", approval(&json!("q-1"))).fails(409, "repeat its part q-2");
}

fn a_chat_goes_on_when_its_amount_has_changed_meanwhile(site: &Site) {
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    let call = |order: u32, dollars: u32, chat: &str| {
        let amount = json!({ "value": dollars, "unit": "USD" });
        json!({ "job": "tidy", "tool": "draft.archive", "arguments": { "order": order }, "amount": amount, "chat": chat })
    };
    for order in [1, 2] {
        app.consent("ann", approval(&worker.check("ann", call(order, 40, "pause"))["question"]));
    }
    let question_of = |order| worker.post("ann/question-of", call(order, 0, "resume")).ok()["question"]["id"].take();
    assert_eq!([1, 2, 3].map(question_of), [json!("q-1"), json!("q-2"), Value::Null]);

    worker.post("ann/questions/q-1/claim", json!({})).ok();
    assert_eq!(worker.check("ann", call(2, 400, "resume"))["question"], "q-3");
    assert_eq!(worker.post("ann/questions/q-2/claim", json!({})).ok(), json!({ "call": null }));
    app.grant("ann", 10);
    assert_eq!(worker.verdict("ann", call(1, 0, "resume")), "unknown");
    assert_eq!([(); 2].map(|()| worker.verdict("ann", call(2, 5, "resume"))), ["proceed", "unknown"]);
}

#[test]
fn an_undo_whose_worker_died_says_so() {
    let site = Site::sqlite();
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    app.grant("ann", 1);
    worker.check("ann", json!({}));
    worker.post("ann/actions/a-1/outcome", json!({ "status": "done", "undo": 1 })).ok();
    app.post("ann/undo", json!({ "id": "a-1" })).ok();
    worker.post("/v1/undos/claim", json!({ "tools": ["draft.archive"] })).ok();
    let stalled = || app.get("ann/notices").ok()["notices"][0]["items"][0]["stalled"].take();
    assert_eq!(stalled(), false);
    let ledger = rusqlite::Connection::open(site.scratch.state().join("ledger.db")).unwrap();
    ledger.execute("UPDATE undos SET updated_at = updated_at - 10 * 60", []).unwrap();
    assert_eq!(stalled(), true);
    app.post("ann/undo", json!({ "id": "a-1" })).ok();
}

#[test]
fn a_chat_that_reaches_again_leaves_the_owners_no_standing() {
    let site = Site::sqlite();
    let server = site.serve();
    let reach = |chat| server.worker.check("ann", json!({ "chat": chat }));
    assert_eq!(reach("pause")["denied"], Value::Null);
    server.app.post("ann/questions/q-1/deny", json!({})).ok();
    assert_eq!(["pause", "ask", "resume"].map(|chat| reach(chat)["denied"].take()), [true; 3]);
    assert_eq!(server.worker.check("ann", json!({ "chat": "pause", "key": "another try" }))["denied"], true);
    assert_eq!(server.worker.get("ann/questions").ok()["questions"], json!([]));
    server.app.consent("ann", approval(&json!("q-1")));
    assert_eq!(reach("pause")["status"], "proceed");
}

#[test]
fn sentences_have_the_applications_labels_and_the_customers_zone_and_name_who_agreed() {
    let site = Site::sqlite();
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    let mut terms = grant_of(2);
    let words = json!({ "job_label": "Tidy", "label": "archive old drafts", "time_zone": "Asia/Tokyo", "by": "kim" });
    terms["grant"].as_object_mut().unwrap().extend(words.as_object().unwrap().clone());
    app.consent("ann", terms.clone());
    let grant = worker.get("ann/grants").ok()["grants"][0].take();
    let end = " JST, Tidy may archive old drafts without asking, at most 2 in any 7 days.";
    assert!(grant["sentence"].as_str().unwrap().ends_with(end) && grant["granted_by"] == "kim", "{grant}");
    terms["grant"]["time_zone"] = "Mars/Olympus".into();
    app.post("ann/statements", terms).fails(400, "time_zone");

    let call = json!({ "count": 3, "label": "Archive drafts", "trace_id": "t-1" });
    worker.check("ann", call.clone());
    let signed = app.sign(&app.draft("ann", json!({ "approve": { "questions": ["q-1"], "by": "lee" } })));
    let statement = signed["statement"].as_str().unwrap();
    assert!(statement.contains("UTC: Archive drafts (3 items)."), "{statement}");
    let altered = json!({ "statement": statement.replace("lee", "kim"), "signature": signed["signature"] });
    app.post("ann/consents", altered).fails(403, "not what the consent key signed");
    app.post("ann/consents", signed).ok();
    worker.check("ann", call);
    let (question, notice) =
        (worker.get("ann/questions/q-1").ok(), worker.get("ann/notices").ok()["notices"][0].take());
    assert_eq!(question["sentence"], "Archive drafts (3 items) is over the limit that you set.");
    assert_eq!([&question["approved_by"], &question["trace_id"], &notice["trace_id"]], ["lee", "t-1", "t-1"]);
    assert_eq!(notice["sentence"], "Started: Archive drafts (3 items).");
}

fn an_approved_call_is_claimed_once_and_as_it_was_stored(site: &Site) {
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    let listed = || worker.post("/v1/approved", json!({ "tools": ["draft.archive"] })).ok()["approved"].take();
    let claim = |id: &str| worker.post(&format!("ann/questions/{id}/claim"), json!({}));
    let call = json!({ "arguments": { "folder": "old" }, "key": "week-1" });
    let paused = json!({ "arguments": 2, "chat": "pause" });
    let held = [&call, &paused, &json!({ "arguments": { "password": "hunter2hunter2" } })];
    let held = held.map(|call| worker.check("ann", call.clone())["question"].take());
    assert_eq!((listed(), claim("q-1").ok()), (json!([]), json!({ "call": null })));
    held.iter().for_each(|question| drop(app.consent("ann", approval(question))));
    assert_eq!(listed(), json!([{ "owner": "ann", "question": "q-1" }, { "owner": "ann", "question": "q-3" }]));
    claim("q-3").fails(409, "secret");

    worker.post("ann/stop", json!({ "reason": "wait" })).ok();
    assert_eq!(listed(), json!([]));
    claim("q-1").fails(409, "stopped");
    app.consent("ann", json!({ "resume": {} }));
    app.grant("ann", 10);
    assert_eq!(claim("q-1").ok()["call"]["details"], json!({ "arguments": { "folder": "old" } }));
    assert_eq!((claim("q-1").ok()["call"].take(), worker.verdict("ann", call)), (Value::Null, "unknown".into()));
    let resume = || worker.verdict("ann", json!({ "arguments": 2, "chat": "resume" }));
    assert_eq!([resume(), resume()], ["proceed", "unknown"]);
}

#[test]
fn an_approved_call_that_did_nothing_is_not_handed_out_again_at_once() {
    let site = Site::sqlite();
    let server = site.serve();
    let worker = &server.worker;
    let listed = || worker.post("/v1/approved", json!({ "tools": ["draft.archive"] })).ok()["approved"].take();
    for call in [json!({ "arguments": 1 }), json!({ "key": "k" })] {
        let question = worker.check("ann", call)["question"].take();
        server.app.consent("ann", approval(&question));
        assert_eq!(listed(), json!([{ "owner": "ann", "question": question }]));
        let claimed = worker.post(&format!("ann/questions/{}/claim", question.as_str().unwrap()), json!({})).ok();
        let action = claimed["call"]["action"].as_str().unwrap();
        worker.post(&format!("ann/actions/{action}/outcome"), json!({ "status": "failed" })).ok();
        assert_eq!(listed(), json!([]));
    }
    let ledger = rusqlite::Connection::open(site.scratch.state().join("ledger.db")).unwrap();
    ledger.execute("UPDATE questions SET updated_at = updated_at - 5 * 60", []).unwrap();
    assert_eq!(listed().as_array().unwrap().len(), 2);
}

fn part_of_a_batch_is_approved_and_one_item_undone(site: &Site) {
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    let whole = json!({ "items": [1, 2, 3], "arguments": { "ids": [3, 2, 1], "why": "old" } });
    worker.check("ann", whole.clone());
    worker.post("ann/questions/q-1/narrow", json!({ "items": [1] })).fails(403, "consent key");
    app.post("ann/questions/q-1/narrow", json!({ "items": [1, 9] })).fails(400, "question's own");
    let part = app.post("ann/questions/q-1/narrow", json!({ "items": [3, 1] })).ok();
    app.consent("ann", approval(&part["id"]));
    assert_eq!(worker.check("ann", whole)["status"], "held");
    let claimed = worker.post("ann/questions/q-2/claim", json!({})).ok()["call"].take();
    assert_eq!(claimed["details"], json!({ "items": [1, 3], "arguments": { "ids": [1, 3], "why": "old" } }));
    worker.check("ann", json!({ "items": [1, 2], "arguments": [{ "id": 1 }, { "id": 2 }] }));
    app.post("ann/questions/q-3/narrow", json!({ "items": [1] })).fails(409, "cannot be divided");

    let report = json!({ "status": "done", "undo_each": { "1": "one", "3": "three" } });
    (0..2).for_each(|_| drop(worker.post("ann/actions/a-1/outcome", report.clone()).ok()));
    let undo = |request: Value| {
        app.post("ann/undo", request).ok();
        let undos = worker.post("/v1/undos/claim", json!({ "tools": ["draft.archive"] })).ok()["undos"].take();
        let [undo] = &undos.as_array().unwrap()[..] else { panic!("{undos}") };
        worker
            .post(&format!("ann/actions/{}/undone", undo["action"].as_str().unwrap()), json!({ "status": "done" }))
            .ok();
        let items = worker.get("ann/notices").ok()["notices"][0]["items"].take();
        json!([undo["token"], items[0]["undoable"], items[0]["count"], items[1]])
    };
    app.post("ann/undo", json!({ "id": "a-1", "items": ["2"] })).fails(409, "no undo of its own");
    assert_eq!(undo(json!({ "id": "n-1", "items": ["3"] })), json!(["three", true, 2, null]));
    assert_eq!(undo(json!({ "id": "a-1" })), json!(["one", false, 2, null]));
}

fn an_owner_is_exported_and_erased_alone(site: &Site) {
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    for owner in ["ann", "bob"] {
        app.grant(owner, 1);
        for key in ["one", "two"] {
            worker.check(owner, json!({ "key": key, "arguments": owner }));
        }
    }
    worker.post("ann/stop", json!({ "reason": "leaving" })).ok();
    let export = app.get("ann/export").ok();
    assert_eq!(site.run("log --owner ann --export").json(), export);
    assert!(export["statements"][0]["signature"].is_string() && !export.to_string().contains("bob"), "{export}");
    site.run("log --owner ann").ok().says("proceed").says("hold");
    assert_eq!(app.get("ann/log").ok()["entries"].as_array().unwrap().len(), 4);

    worker.send("DELETE", "ann", b"").fails(403, "consent key");
    app.send("DELETE", "local", b"").fails(403, "operator");
    assert_ne!(app.send("DELETE", "ann", b"").ok()["erased"], 0);
    assert_eq!(
        app.get("ann/export").ok(),
        json!({ "owner": "ann", "statements": [], "questions": [], "notices": [], "stops": [], "log": [] })
    );
    assert!(!worker.get("/v1/events").ok().to_string().contains("ann"));
    assert_eq!(
        [json!({ "read": true }), json!({ "key": "one" })].map(|call| worker.verdict("ann", call)),
        ["proceed", "needs_consent"]
    );
    assert_eq!(worker.verdict("bob", json!({ "key": "one" })), "unknown");

    if site.cluster.is_none() {
        app.send("DELETE", "ann", b"").ok();
        let ledger = rusqlite::Connection::open(site.scratch.state().join("ledger.db")).unwrap();
        let mut tables =
            ledger.prepare("SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE '%owner%'").unwrap();
        for table in tables.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap) {
            assert!(
                !ledger.prepare(&format!("SELECT 1 FROM {table} WHERE owner = 'ann'")).unwrap().exists([]).unwrap(),
                "{table}"
            );
        }
    }
}
