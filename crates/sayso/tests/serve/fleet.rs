//! Two servers on one ledger, with 64 clients racing while servers and the database die.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::{Value, json};

use crate::site::{Client, Server, Site, eventually};

const CLIENTS: usize = 64;

on_both_databases!(
    racing_clients_never_pass_a_limit,
    owners_who_share_commits_each_keep_their_own_amount_and_notices,
    a_chat_that_is_resumed_many_times_at_once_acts_once,
    a_crash_loses_no_question_and_repeats_no_action,
);

fn racing_clients_never_pass_a_limit(site: &Site) {
    let servers = [site.serve(), site.serve()];
    servers[0].app.grant("ann", 100);
    servers[1].worker.check("bob", json!({}));
    servers[0].app.consent("bob", json!({ "approve": { "questions": ["q-1"] } }));
    let (archived, approvals_used) = (AtomicUsize::new(0), AtomicUsize::new(0));
    thread::scope(|scope| {
        for client in 0..CLIENTS {
            let (worker, archived, approvals_used) = (&servers[client % 2].worker, &archived, &approvals_used);
            scope.spawn(move || {
                for (owner, count, tally) in
                    [("bob", 1, approvals_used), ("ann", 1 + client % 3, archived), ("ann", 1, archived)]
                {
                    if worker.try_check(owner, json!({ "count": count })).1["status"] == "proceed" {
                        tally.fetch_add(count, Ordering::Relaxed);
                    }
                }
            });
        }
    });
    // On a loaded machine some were turned away as unavailable, and left room.
    let (mut archived, mut approvals_used) = (archived.into_inner(), approvals_used.into_inner());
    while servers[0].worker.verdict("ann", json!({})) == "proceed" && archived <= 100 {
        archived += 1;
    }
    approvals_used += usize::from(servers[0].worker.verdict("bob", json!({})) == "proceed");
    assert_eq!((archived, approvals_used), (100, 1));
    assert_eq!(servers[1].worker.get("ann/grants").ok()["grants"][0]["limits"][0]["used"], 100);

    servers[0].worker.post("ann/stop", json!({ "reason": "enough" })).ok();
    assert_eq!(servers[1].worker.verdict("ann", json!({})), "stopped");
    eventually("the other server stops reads", || {
        servers[1].worker.verdict("ann", json!({ "read": true })) == "stopped"
    });
}

/// Tries the servers in turn until one decides, as a worker that retries blindly would.
fn insist(workers: &Mutex<[Client; 2]>, mut turn: usize, owner: &str, check: &Value) -> Value {
    let mut decided = Value::Null;
    eventually("a server decides", || {
        turn += 1;
        let worker = workers.lock().unwrap()[turn % 2].clone();
        decided = worker.try_check(owner, check.clone()).1;
        decided["status"].is_string() && decided["code"] != "unavailable"
    });
    decided
}

/// Every client makes the check that `of_client` gives it, for each of `owners`. Returns each owner's replies.
fn race(servers: &[Server; 2], owners: &[String], of_client: impl Fn(usize) -> Value + Sync) -> Vec<Vec<Value>> {
    let workers = Mutex::new(servers.each_ref().map(|server| server.worker.clone()));
    let replies = Mutex::new(vec![Vec::new(); owners.len()]);
    let call = |client: usize| {
        for at in (0..owners.len()).map(|step| (step + client / 4) % owners.len()) {
            let reply = insist(&workers, client, &owners[at], &of_client(client));
            replies.lock().unwrap()[at].push(reply);
        }
    };
    thread::scope(|scope| (0..CLIENTS / 2).for_each(|client| drop(scope.spawn(move || call(client)))));
    replies.into_inner().unwrap()
}

fn owners_who_share_commits_each_keep_their_own_amount_and_notices(site: &Site) {
    let (servers, owners) = ([site.serve(), site.serve()], (1..=8).map(|n| format!("c{n}")).collect::<Vec<_>>());
    for (owner, most) in owners.iter().zip(1..) {
        let limits = json!([{ "max": 100, "per": "day" }, { "max": 5 * most + 4, "per": "month", "unit": "USD" }]);
        let terms = json!({ "job": "tidy", "capability": "draft.archive", "limits": limits });
        servers[0].app.consent(owner, json!({ "grant": terms }));
    }
    let refund = |client| json!({ "key": format!("k{}", client / 2), "amount": { "value": 5, "unit": "USD" } });
    for ((owner, replies), most) in owners.iter().zip(race(&servers, &owners, refund)).zip(1..) {
        let begun: BTreeSet<_> = replies.iter().filter_map(|reply| reply["action"].as_str()).collect();
        let notices = servers[1].worker.get(&format!("{owner}/notices")).ok()["notices"].take();
        let told = notices.as_array().unwrap().iter().map(|notice| notice["items"][0]["id"].as_str().unwrap());
        assert_eq!((begun.len(), &begun), (most, &told.collect()), "{owner}");
        assert!(replies.iter().filter(|reply| reply["status"] == "proceed").count() <= most, "{owner}");
        let limits = servers[1].worker.get(&format!("{owner}/grants")).ok()["grants"][0]["limits"].take();
        assert_eq!(json!([limits[0]["used"], limits[1]["left"]]), json!([most, 4.0]), "{owner}");
    }
}

fn a_chat_that_is_resumed_many_times_at_once_acts_once(site: &Site) {
    let (servers, owners) = ([site.serve(), site.serve()], (1..=8).map(|n| format!("c{n}")).collect::<Vec<_>>());
    for owner in &owners {
        servers[0].app.grant(owner, 100);
        servers[0].worker.check(owner, json!({ "chat": "ask" }));
        servers[0].app.consent(owner, json!({ "approve": { "questions": ["q-1"] } }));
    }
    race(&servers, &owners, |_| json!({ "chat": "resume" }));
    for owner in &owners {
        let notices = servers[1].worker.get(&format!("{owner}/notices")).ok()["notices"].take();
        assert_eq!(json!([notices[0]["items"][0]["question"], notices[1]]), json!(["q-1", null]), "{owner}");
    }
}

fn a_crash_loses_no_question_and_repeats_no_action(site: &Site) {
    const ROUNDS: usize = 6;
    const KEYS: usize = ROUNDS * CLIENTS / 2;
    const LIMIT: usize = KEYS * 2 / 3;
    let mut servers: [Server; 2] = [site.serve(), site.serve()];
    servers[0].app.grant("ann", LIMIT as u32);
    let workers = Mutex::new(servers.each_ref().map(|server| server.worker.clone()));
    let (replies, faults) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
    thread::scope(|scope| {
        for client in 0..CLIENTS {
            let (workers, replies, faults) = (&workers, &replies, &faults);
            scope.spawn(move || {
                for round in 0..ROUNDS {
                    // No client runs so far ahead that a fault would come after the work.
                    eventually("the next fault has come", || round / 2 <= faults.load(Ordering::Relaxed));
                    let key = format!("{round}-{}", client / 2);
                    let reply = insist(workers, client, "ann", &json!({ "key": key }));
                    replies.lock().unwrap().push((key, reply));
                }
            });
        }
        eventually("work is under way", || replies.lock().unwrap().len() > CLIENTS / 2);
        servers[0].process.kill().unwrap();
        faults.store(1, Ordering::Relaxed);
        servers[0] = site.serve();
        workers.lock().unwrap()[0] = servers[0].worker.clone();

        let some_held = || replies.lock().unwrap().iter().any(|(_, reply)| reply["status"] == "held");
        faults.store(2, Ordering::Relaxed);
        eventually("questions are being recorded", some_held);
        match &site.cluster {
            Some(cluster) => assert!(cluster.crash()),
            None => servers[1].process.kill().unwrap(),
        }
        site.cluster.iter().for_each(|cluster| cluster.start());
    });

    let (replies, worker) = (replies.into_inner().unwrap(), &servers[0].worker);
    let with = |status: &'static str| replies.iter().filter(move |(_, reply)| reply["status"] == status);
    let done: BTreeSet<_> = with("proceed").map(|(key, _)| key).collect();
    assert_eq!(done.len(), with("proceed").count(), "a key proceeded twice");
    let begun: BTreeSet<_> = with("proceed").chain(with("unknown")).map(|(key, _)| key).collect();
    let held: BTreeSet<_> = with("held").map(|(_, reply)| reply["question"].to_string()).collect();
    assert_eq!((begun.len(), held.len()), (LIMIT, KEYS - LIMIT));

    eventually("the server is well", || worker.get("ann/grants").0 == 200);
    assert_eq!(worker.get("ann/grants").ok()["grants"][0]["limits"][0]["used"], LIMIT);
    let open = worker.get("ann/questions?limit=500").ok();
    assert_eq!(
        open["questions"].as_array().unwrap().iter().map(|one| one["id"].to_string()).collect::<BTreeSet<_>>(),
        held
    );
    assert!(done.iter().all(|key| insist(&workers, 1, "ann", &json!({ "key": key }))["status"] == "unknown"));
}
