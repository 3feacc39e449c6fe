//! What comes back after a report, what a late reply is told, and what is pruned, on both databases.

use serde_json::{Value, json};

use crate::site::{Site, grant_of};

on_both_databases!(
    a_report_that_nothing_happened_gives_back_the_count_and_the_approval,
    a_stale_reply_is_refused_with_the_present_state,
    a_new_grant_replaces_the_old_or_changes_nothing,
    pruning_keeps_what_is_recent,
);

fn a_report_that_nothing_happened_gives_back_the_count_and_the_approval(site: &Site) {
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    let limits = json!([{ "max": 2, "per": "week" }, { "max": 2, "per": "run" }]);
    app.consent("ann", json!({ "grant": { "job": "tidy", "capability": "draft.archive", "limits": limits } }));
    let check = |count: u32| worker.check("ann", json!({ "count": count, "run": "r" }));
    let fail = |checked: &Value| {
        worker
            .post(
                &format!("ann/actions/{}/outcome", checked["action"].as_str().unwrap()),
                json!({ "status": "failed" }),
            )
            .ok()
    };
    let first = check(2);
    fail(&first);
    assert_eq!(check(2)["status"], "proceed");
    fail(&first);
    assert_eq!(check(1)["code"], "over_limit");

    app.consent("ann", json!({ "approve": { "questions": ["q-1"] } }));
    let approved = check(1);
    fail(&approved);
    assert_eq!(worker.get("ann/questions/q-1").ok()["state"], "approved");
    assert_eq!(check(1)["status"], "proceed");
    fail(&approved);
    assert_eq!(check(1)["code"], "over_limit");
}

fn a_stale_reply_is_refused_with_the_present_state(site: &Site) {
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    assert_eq!(worker.check("ann", json!({}))["reason"], "It needs draft.archive.");
    let late = app.sign(&app.draft("ann", json!({ "approve": { "questions": ["q-1"] } })));
    worker.post("ann/questions/q-1/deny", json!({ "reason": "not now" })).ok();
    app.post("ann/consents", late).fails(409, "already been denied: not now");
    worker.post("ann/questions/q-9/deny", json!({})).fails(404, "no question q-9");

    let half_an_emoji = br#"{"job": "tidy", "text": "Keep \ud83d", "default": "yes"}"#;
    worker.send("POST", "ann/questions", half_an_emoji).ok();
    app.post("ann/questions/q-2/answer", json!({ "text": "no" })).ok();
    app.post("ann/questions/q-2/answer", json!({ "text": "yes" })).fails(409, "already been answered: no");
}

fn a_new_grant_replaces_the_old_or_changes_nothing(site: &Site) {
    let server = site.serve();
    let in_force = || server.worker.get("ann/grants").ok()["grants"].as_array().unwrap().clone();
    server.app.grant("ann", 10);
    if site.cluster.is_none() {
        let ledger = rusqlite::Connection::open(site.scratch.state().join("ledger.db")).unwrap();
        ledger
            .execute_batch(
                "CREATE TRIGGER fault AFTER UPDATE ON statements BEGIN SELECT RAISE(FAIL, 'bad sector'); END",
            )
            .unwrap();
        server
            .app
            .post("ann/consents", server.app.sign(&server.app.draft("ann", grant_of(5))))
            .fails(503, "bad sector");
        assert!(matches!(&in_force()[..], [old] if old["id"] == "g-1"));
        ledger.execute_batch("DROP TRIGGER fault").unwrap();
    }
    std::thread::scope(|scope| {
        (1..=6).for_each(|most| {
            drop(scope.spawn({
                let app = server.app.clone();
                move || app.grant("ann", most)
            }))
        });
        (0..20).for_each(|_| assert_eq!(in_force().len(), 1));
    });
    assert_eq!(in_force().len(), 1);
}

fn pruning_keeps_what_is_recent(site: &Site) {
    let (server, stamp) = (site.serve(), site.scratch.state().join("pruned-at"));
    server.app.grant("ann", 1);
    assert_eq!(
        ["one", "two"].map(|key| server.worker.verdict("ann", json!({ "key": key }))),
        ["proceed", "over_limit"]
    );
    std::fs::write(&stamp, "1700000000").unwrap();
    site.run("inbox").ok();
    assert_ne!(std::fs::read_to_string(stamp).unwrap(), "1700000000");
    assert_eq!(server.worker.verdict("ann", json!({ "key": "one" })), "unknown");
    assert_eq!(server.worker.get("ann/questions/q-1").ok()["state"], "open");
}
