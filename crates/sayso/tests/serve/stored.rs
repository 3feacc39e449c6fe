//! A ledger that an earlier release wrote must open, list whole, and mean what it meant.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::common::{Done, Scratch};
use crate::site::Site;

const DUMP: &str = include_str!("../../../../tests/serve/ledger-1.sql");
const POSTGRES_DUMP: &str = include_str!("../../../../tests/serve/ledger-1.postgres.sql");

fn restored() -> Site {
    let scratch = Scratch::new();
    std::fs::remove_dir_all(scratch.state()).and_then(|()| std::fs::create_dir(scratch.state())).unwrap();
    Connection::open(scratch.state().join("ledger.db")).unwrap().execute_batch(DUMP).unwrap();
    trusting(DUMP, scratch, None)
}

/// The same rows, in the tables that the first release made in PostgreSQL.
fn restored_in_postgres() -> Site {
    let (cluster, dump) = (Cluster::new(), Connection::open_in_memory().unwrap());
    dump.execute_batch(DUMP).unwrap();
    let names = "SELECT group_concat(name) FROM sqlite_schema WHERE type = 'table'";
    let tables: String = dump.query_row(names, [], |row| row.get(0)).unwrap();
    let mut script = format!("{POSTGRES_DUMP}; SET search_path = public; TRUNCATE {tables};");
    for insert in DUMP.split(";\n").filter(|statement| statement.starts_with("INSERT")) {
        script += &(insert.replacen("VALUES", "OVERRIDING SYSTEM VALUE VALUES", 1) + ";");
    }
    for table in ["statements", "log", "notices", "items"] {
        script += &format!("SELECT setval('{table}_id_seq', MAX(id)) FROM {table};");
    }
    Done::of(cluster.psql().args(["-v", "ON_ERROR_STOP=1", "-c", &script])).ok();
    trusting(DUMP, Scratch::new(), Some(cluster))
}

fn trusting(dump: &str, scratch: Scratch, cluster: Option<Cluster>) -> Site {
    let signer = dump.lines().find_map(|line| line.strip_prefix("-- Signer: ")).unwrap();
    scratch.sh(&format!("echo '{signer}' >> ../.config/sayso/signers"));
    Site { scratch, cluster, worker_token: String::new(), consent_key: String::new() }
}

/// A later release may show more, and never less.
fn is_within(stored: &Value, shown: &Value) -> bool {
    match (stored, shown) {
        (Value::Object(fields), _) => fields.iter().all(|(name, field)| is_within(field, &shown[name])),
        (Value::Array(stored), Value::Array(shown)) => {
            stored.len() == shown.len() && stored.iter().zip(shown).all(|(stored, shown)| is_within(stored, shown))
        }
        _ => stored == shown,
    }
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|one| one[field].clone()).collect()
}

#[test]
fn every_field_of_the_operators_records_is_listed() {
    [restored(), restored_in_postgres()].iter().for_each(lists_every_field);
}

fn lists_every_field(site: &Site) {
    let dump = Connection::open_in_memory().unwrap();
    dump.execute_batch(DUMP).unwrap();
    let list = |command: &str, name: &str| site.run(&format!("{command} --json")).json()[name].take();
    let (grants, notices) = (list("grants --all", "grants"), list("inbox --all", "notices"));
    let questions = list("questions --all", "questions");
    let items = notices.as_array().unwrap().iter().flat_map(|notice| notice["items"].as_array().unwrap().clone());
    for (shown, query) in [
        (&grants, "body -> '$.claim.grant.terms' FROM statements WHERE kind = 'grant' AND"),
        (&questions, "body FROM questions WHERE"),
        (&notices, "body FROM notices WHERE"),
        (&items.collect(), "body FROM items WHERE"),
        (&list("log -n 1000", "entries"), "body FROM log WHERE"),
    ] {
        let mut query = dump.prepare(&format!("SELECT {query} owner = 'local'")).unwrap();
        let bodies: Vec<String> = query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        assert_eq!(bodies.len(), shown.as_array().unwrap().len(), "{shown}");
        for body in bodies {
            let stored = serde_json::from_str(&body).unwrap();
            assert!(shown.as_array().unwrap().iter().any(|one| is_within(&stored, one)), "{body} is not in {shown}");
        }
    }
    assert_eq!(column(&grants, "state"), json!(["active", "active", "revoked"]));
    assert_eq!(grants[0]["used"][0], 1);
    assert_eq!(column(&questions, "state"), json!(["answered", "open", "denied", "approved"]));
    assert_eq!(questions[1]["parks"], json!(["first"]));
    assert_eq!(column(&list("token list", "tokens"), "name"), json!(["workers", "app"]));

    let preview = site.run("undo n-2 --dry-run").ok().says("its snapshot was pruned");
    assert!(!preview.stdout.contains("by this release"), "{preview:?}");
    assert_eq!(list("undo n-2 --dry-run", "items").as_array().unwrap().len(), 5);
    site.run("inbox").says("Stopped work on example.com");
    site.scratch.write("../.config/sayso/config.toml", "[[notify]]\ncommand = [\"false\"]\n");
    site.run("notify list").fails("false failed");
}

#[test]
fn a_customers_limits_keys_questions_and_undos_carry_on() {
    [restored(), restored_in_postgres()].into_iter().for_each(carries_on);
}

fn carries_on(site: Site) {
    let site = Site { worker_token: site.token("worker new"), ..site };
    let server = site.serve();
    let worker = &server.worker;
    assert_eq!(column(&worker.get("ann/notices").ok()["notices"], "id"), json!(["n-5", "n-1"]));
    assert_eq!(worker.verdict("ann", json!({ "key": "week-1" })), "duplicate");
    let claimed = worker.post("/v1/undos/claim", json!({ "tools": ["draft.archive"] })).ok();
    assert_eq!(column(&claimed["undos"], "token"), json!([{ "ids": [1] }]));

    let retry = json!({ "count": 40, "arguments": { "folder": "old", "all": true } });
    assert_eq!(worker.check("ann", retry)["question"], "q-1");
    // An approval lasts eight days, but only one that verifies and fits the action is said to have expired.
    let approved = worker.check("ann", json!({ "count": 50 }));
    assert!(approved["status"] == "proceed" || approved.to_string().contains("it has expired"), "{approved}");

    let verdict = |count: u32, run: &str| worker.verdict("ann", json!({ "count": count, "run": run }));
    assert_eq!([verdict(4, "r2"), verdict(5, "r3"), verdict(4, "r3")], ["over_limit", "over_limit", "proceed"]);
}

#[test]
fn one_customers_damaged_record_spoils_no_shared_commit() {
    let site = Site::sqlite();
    let server = site.serve();
    server.app.grant("ann", 10);
    assert_eq!(server.worker.verdict("ann", json!({})), "proceed");
    let ledger = Connection::open(site.scratch.state().join("ledger.db")).unwrap();
    ledger.execute("UPDATE notices SET body = 'damaged'", []).unwrap();
    assert_eq!(server.worker.verdict("ann", json!({ "count": 4 })), "unavailable");
    assert!(!site.log().contains("a commit failed"), "{}", site.log());
    assert_eq!(server.worker.get("ann/grants").ok()["grants"][0]["limits"][0]["used"], 1);
}

#[test]
fn a_postgres_ledger_carries_on_and_consent_that_had_ended_stays_ended() {
    let (dump, cluster) = (POSTGRES_DUMP, Cluster::new());
    Done::of(cluster.psql().args(["-v", "ON_ERROR_STOP=1", "-c", dump])).ok();
    let site = trusting(dump, Scratch::new(), Some(cluster));
    // Several servers may be upgraded at once.
    let upgrade = || drop(site.run("token list").ok());
    std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(upgrade)).map(|one| one.join().unwrap()));
    assert_eq!(column(&site.run("token list --json").json()["tokens"], "name"), json!(["app"]));

    let site = Site { worker_token: site.token("worker new"), ..site };
    let server = site.serve();
    let worker = &server.worker;
    assert_eq!(worker.verdict("eve", json!({})), "needs_consent");
    assert_eq!(worker.verdict("ann", json!({ "key": "week-1" })), "duplicate");
    assert_eq!(worker.check("ann", json!({ "count": 40 }))["question"], "q-1");
    assert_eq!(
        [3, 2, 1].map(|count| worker.verdict("ann", json!({ "count": count }))),
        ["over_limit", "proceed", "over_limit"]
    );
    assert_eq!(column(&worker.get("ann/notices").ok()["notices"], "id"), json!(["n-3", "n-2"]));
    let claimed = worker.post("/v1/undos/claim", json!({ "tools": ["draft.archive"] })).ok();
    assert_eq!(column(&claimed["undos"], "token"), json!([{ "ids": [1] }]));
    assert_eq!(worker.get("/v1/events").ok()["events"][0]["type"], "question.open");
}
