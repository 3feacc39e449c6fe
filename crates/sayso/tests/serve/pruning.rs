//! Pruning on PostgreSQL. The gate's own suite has it on SQLite.

use serde_json::json;

use crate::common::Done;
use crate::site::Site;

#[test]
fn old_records_of_every_owner_are_deleted_and_their_counts_stay() {
    let site = Site::postgres();
    let sql = |text: &str| Done::of(site.cluster.as_ref().unwrap().psql().args(["-c", text])).ok().stdout;
    let server = site.serve();
    server.app.grant("ann", 3);
    for name in ["a", "b", "c"] {
        assert_eq!(server.worker.verdict("ann", json!({ "key": name })), "proceed");
        site.run(&format!("ask {name}?")).ok();
    }
    site.run("deny q-1 q-2 q-3").ok();
    let tables = [("log", "at"), ("notices", "created_at"), ("questions", "updated_at")];
    for (table, column) in tables {
        sql(&format!("UPDATE {table} SET {column} = {column} - 200 * 86400"));
    }
    std::fs::write(site.scratch.state().join("pruned-at"), (gate::time::now() - 86_400).to_string()).unwrap();
    site.run("inbox").ok();
    for table in ["log", "notices", "items", "questions", "attempts"] {
        assert_eq!(sql(&format!("SELECT count(*) FROM {table}")), "1\n", "{table}");
    }
    assert_eq!(server.worker.verdict("ann", json!({})), "over_limit");
    site.run("ask d?").ok().says("q-4");
}
