//! An application's whole round: check, hold, consent, report, notice and undo.

use serde_json::{Value, json};

use crate::site::{Site, eventually};

on_both_databases!(
    declared_stakes_decide_what_needs_consent,
    a_batch_goes_whole_or_is_held_whole,
    a_key_proceeds_once,
    an_undo_reaches_one_handler,
    a_doubt_gets_its_answer,
    stops_and_revocations_bind_at_once,
);

fn declared_stakes_decide_what_needs_consent(site: &Site) {
    site.scratch.write("../.config/sayso/config.toml", "[[never]]\ntool = \"account.*\"\n");
    let server = site.serve();
    let leaves = json!({ "leaves_workspace": true });
    for (declared, verdict) in [
        (json!({ "read": true }), "proceed"),
        (json!({ "stakes": "low", "reversibility": "easy", "arguments": { "a": 1 } }), "proceed"),
        (json!({}), "needs_consent"),
        (json!({ "stakes": "low", "read": null }), "needs_consent"),
        (json!({ "reversibility": "easy" }), "needs_consent"),
        (json!({ "stakes": "low", "reversibility": "easy", "provenance": leaves }), "needs_consent"),
        (json!({ "read": true, "provenance": leaves }), "needs_consent"),
        (json!({ "tool": "account.delete" }), "never"),
    ] {
        assert_eq!(server.worker.verdict("ann", declared.clone()), verdict, "{declared}");
    }
    assert_eq!(server.worker.get("ann/notices").ok()["notices"], json!([]));
    server.app.grant("ann", 5);
    assert_eq!(server.worker.verdict("ann", json!({ "tool": "bulk", "capability": "draft.archive" })), "proceed");
    assert_eq!(server.worker.verdict("ann", json!({ "tool": "draft.delete" })), "needs_consent");
    assert_eq!(server.worker.verdict("ann", json!({ "job": "other" })), "needs_consent");
}

fn a_batch_goes_whole_or_is_held_whole(site: &Site) {
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    assert_eq!(app.grant("ann", 10)["grant"], "g-1");
    assert_eq!(worker.check("ann", json!({ "items": [1, 2, 3, 4, 5, 6], "count": 1 }))["action"], "a-1");
    let many = json!({ "count": 40, "arguments": { "a": 1, "password": "hunter2hunter2" } });
    let held = worker.check("ann", many.clone());
    assert_eq!([&held["status"], &held["code"], &held["question"]], ["held", "over_limit", "q-1"]);
    assert!(held["message"].as_str().unwrap().contains("4 left"), "{held}");
    let reordered =
        br#"{"arguments":{"password":"hunter2hunter2","a":1},"count":40,"tool":"draft.archive","job":"tidy"}"#;
    assert_eq!(worker.send("POST", "ann/check", reordered).ok()["question"], "q-1");
    let question = worker.get("ann/questions/q-1").ok();
    assert!(question["attempts"] == 2 && !question.to_string().contains("hunter2"), "{question}");

    app.consent("ann", json!({ "approve": { "questions": ["q-1"] } }));
    assert_eq!(worker.verdict("ann", json!({ "count": 40, "arguments": { "a": 2 } })), "over_limit");
    assert_eq!([(); 2].map(|()| worker.verdict("ann", many.clone())), ["proceed", "over_limit"]);
    let standing = worker.get("ann/grants?job=tidy&capability=draft.archive").ok();
    assert_eq!(standing["grants"][0]["limits"], json!([{ "max": 10, "per": "week", "used": 6, "left": 4 }]));
    assert_eq!(worker.get("ann/grants?capability=mail.send").ok()["grants"], json!([]));

    let limits = json!([{ "max": 1, "per": "run" }]);
    app.consent("ann", json!({ "grant": { "job": "tidy", "capability": "mail.send", "limits": limits } }));
    let send = |run| worker.verdict("ann", json!({ "tool": "mail.send", "run": run }));
    assert_eq!(["one", "one", "two"].map(send), ["proceed", "over_limit", "proceed"]);
}

fn a_key_proceeds_once(site: &Site) {
    let server = site.serve();
    let worker = &server.worker;
    let with = |key: &str| worker.verdict("ann", json!({ "key": key }));
    let report =
        |action: &str, status: &str| worker.post(&format!("ann/actions/{action}/outcome"), json!({ "status": status }));
    assert_eq!(["one", "one", "two"].map(with), ["needs_consent"; 3]);
    assert_eq!(worker.get("ann/questions").ok()["questions"].as_array().unwrap().len(), 2);
    server.app.grant("ann", 10);
    assert_eq!(["one", "one"].map(with), ["proceed", "unknown"]);
    report("a-1", "done").ok();
    report("a-1", "done").ok();
    report("a-1", "failed").fails(409, "another outcome");
    assert_eq!(["one", "two"].map(with), ["duplicate", "proceed"]);
    report("a-2", "failed").ok();
    assert_eq!(["two", "two"].map(with), ["proceed", "unknown"]);
    assert_eq!(worker.get("ann/grants").ok()["grants"][0]["limits"][0]["used"], 2);

    let twice = |check: Value| [(); 2].map(|()| worker.verdict("bob", check.clone()));
    assert_eq!(twice(json!({ "key": "one", "stakes": "low", "reversibility": "easy" })), ["proceed", "unknown"]);
    assert_eq!(twice(json!({ "key": "one", "read": true })), ["proceed", "proceed"]);
}

fn an_undo_reaches_one_handler(site: &Site) {
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    let claim = |tool: &str| worker.post("/v1/undos/claim", json!({ "tools": [tool] })).ok()["undos"].take();
    let item = || worker.get("ann/notices").ok()["notices"][0]["items"][0].take();
    app.grant("ann", 10);
    worker.check("ann", json!({ "items": ["d1", "d2"] }));
    app.post("ann/undo", json!({ "id": "a-1" })).fails(409, "cannot be undone");
    worker.post("ann/actions/a-1/outcome", json!({ "status": "done", "undo": { "ids": ["d1", "d2"] } })).ok();
    assert_eq!([&item()["count"], &item()["undoable"], &item()["undo"]], [&json!(2), &json!(true), &Value::Null]);

    for ending in ["failed", "done"] {
        assert_eq!(app.post("ann/undo", json!({ "id": "n-1" })).ok()["requested"], json!(["a-1"]));
        assert_eq!(claim("mail.send"), json!([]));
        let undo = json!({ "owner": "ann", "job": "tidy", "action": "a-1", "tool": "draft.archive", "token": { "ids": ["d1", "d2"] } });
        assert_eq!([claim("draft.archive"), claim("draft.archive")], [json!([undo]), json!([])]);
        app.post("ann/undo", json!({ "id": "a-1" })).fails(409, "being undone");
        worker.post("ann/actions/a-1/undone", json!({ "status": ending })).ok();
        assert_eq!(item()["undo"], ending);
    }
    assert_eq!(item()["undoable"], false);

    site.run("grant tidy tool.call --tool draft.archive --server --yes").ok();
    assert_eq!(worker.check("local", json!({}))["action"], "a-2");
    worker.post("local/actions/a-2/outcome", json!({ "status": "done", "undo": 7 })).ok();
    site.run("undo a-2 --yes").ok().says("application");
    assert_eq!(claim("draft.archive")[0]["token"], 7);
}

fn a_doubt_gets_its_answer(site: &Site) {
    let server = site.serve();
    let ask =
        || server.worker.post("ann/questions", json!({ "job": "tidy", "text": "Keep it?", "default": "keep" })).ok();
    assert_eq!([&ask()["id"], &ask()["id"], &ask()["state"]], ["q-1", "q-1", "open"]);
    server.app.post("ann/questions/q-1/answer", json!({ "text": "drop it\u{0}" })).ok();
    assert!(ask()["reply"].as_str().unwrap().starts_with("drop it"));
    server.worker.check("ann", json!({}));
    server.app.post("ann/questions/q-2/answer", json!({ "text": "yes" })).fails(409, "held action");
    server.worker.post("ann/questions/q-2/deny", json!({ "reason": "not those" })).ok();
    assert!(server.worker.check("ann", json!({}))["reason"].as_str().unwrap().contains("not those"));
}

fn stops_and_revocations_bind_at_once(site: &Site) {
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    let both = |owner| [json!({}), json!({ "read": true })].map(|check| worker.verdict(owner, check));
    assert_eq!(["ann", "bob"].map(|owner| app.grant(owner, 100)["grant"].take()), ["g-1"; 2]);
    worker.post("ann/stop", json!({ "job": "tidy", "reason": "wrong drafts" })).ok();
    assert_eq!([both("ann"), both("bob")], [["stopped"; 2], ["proceed"; 2]]);
    assert_eq!(worker.get("ann/grants").ok()["stops"][0]["reason"], "wrong drafts");
    app.consent("ann", json!({ "resume": {} }));
    assert_eq!(both("ann"), ["proceed"; 2]);

    site.run("stop --reason incident").ok();
    assert_eq!([both("ann"), both("bob")], [["stopped"; 2]; 2]);
    app.post("ann/statements", json!({ "resume": {} })).fails(409, "only the operator");
    site.run("resume --yes").ok();
    eventually("work goes on", || both("ann") == ["proceed"; 2]);

    assert_eq!(worker.post("ann/revoke", json!({ "grant": "g-1" })).ok()["revoked"], json!(["g-1"]));
    assert_eq!([both("ann"), both("bob")], [["needs_consent", "proceed"], ["proceed"; 2]]);
    worker.post("bob/revoke", json!({ "all": true })).ok();
    assert_eq!(both("bob"), ["needs_consent", "proceed"]);
}

#[test]
fn a_customers_last_grant_is_the_only_one() {
    let site = Site::sqlite();
    let server = site.serve();
    let (worker, app) = (&server.worker, &server.app);
    app.consent("ann", json!({ "grant": { "job": "tidy", "capability": "mail.send" } }));
    // As when a button is pressed twice.
    for statement in [(); 2].map(|()| app.draft("ann", crate::site::grant_of(10))) {
        app.post("ann/consents", app.sign(&statement)).ok();
    }
    app.grant("ann", 3);
    let grants = worker.get("ann/grants").ok()["grants"].take();
    assert_eq!(grants.as_array().unwrap().iter().map(|grant| &grant["id"]).collect::<Vec<_>>(), ["g-1", "g-4"]);
    assert_eq!(worker.verdict("ann", json!({ "count": 4 })), "over_limit");
}

#[test]
fn a_call_that_states_no_count_counts_its_longest_list_and_is_told_in_the_applications_words() {
    let site = Site::sqlite();
    let server = site.serve();
    let worker = &server.worker;
    server.app.grant("ann", 3);
    let arguments = json!({ "filter": { "ids": [1, 2, 3, 4] }, "tags": ["old"] });
    let held = worker.check("ann", json!({ "arguments": arguments }));
    let reason = "It needs draft.archive (4 times). The limit is at most 3 in any 7 days, with 3 left.";
    assert!(held["message"].as_str().unwrap().contains(&format!("This call was not made. {reason}")), "{held}");
    let question = worker.get("ann/questions/q-1").ok();
    assert_eq!([&held["reason"], &question["text"]], [reason; 2]);
    assert_eq!(question["details"]["arguments"], arguments);

    assert_eq!(worker.verdict("ann", json!({ "arguments": arguments, "items": ["d1", "d2"] })), "proceed");
    let notice = worker.get("ann/notices").ok()["notices"][0].take();
    assert_eq!(notice["items"][0]["summary"], "draft.archive (2 times)");
    assert_eq!(notice["details"]["items"], json!(["d1", "d2"]));
    let rounded = br#"{"status":"done","undo":123456789012345678901234567890}"#;
    worker.send("POST", "ann/actions/a-1/outcome", rounded).fails(400, "64 bits");
}
