//! Malformed, oversized and too frequent requests.

use std::path::Path;

use serde_json::json;

use crate::common::Done;
use crate::site::{Client, Site};

on_both_databases!(schemathesis_finds_no_server_error_and_no_reply_outside_the_document);

#[test]
fn each_fault_gets_a_clear_4xx_and_records_nothing() {
    let site = Site::sqlite();
    let server = site.serve();
    let worker = &server.worker;
    let deep = format!(r#"{{"job":"j","tool":"t","arguments":{}{}}}"#, "[".repeat(5000), "]".repeat(5000));
    for (body, saying) in [
        ("", "JSON object"),
        (r#"["tidy","t",null,true]"#, "JSON object"),
        (r#"{"job":"j""#, "EOF"),
        (r#"{"job":"j","tool":"t"} {}"#, "trailing"),
        (r#"{"job":"j"}"#, "missing field `tool`"),
        (r#"{"job":"j","tool":"t","read":false,"read":true}"#, "duplicate field `read`"),
        (r#"{"job":"j","tool":"t","stake":"low"}"#, "unknown field `stake`"),
        (r#"{"job":"j","tool":"t","stakes":"none"}"#, "stakes"),
        (r#"{"job":"j","tool":"t","count":-1}"#, "count"),
        (r#"{"job":"j","tool":"*"}"#, "tool"),
        (r#"{"job":"a b","tool":"t"}"#, "job"),
        (r#"{"job":"j","tool":"t","key":"a\u0000"}"#, "key"),
        (r#"{"job":"j","tool":"t","arguments":{"wei":1180591620717411303425}}"#, "64 bits"),
        (&deep, "arguments"),
    ] {
        worker.send("POST", "ann/check", body.as_bytes()).fails(400, saying);
    }
    worker.send("POST", "ann/check", b"{\"job\":\"\xff\"}").fails(400, "job");
    worker.try_check("ann", json!({ "arguments": "x".repeat(1 << 20) })).fails(413, "1 MB");
    worker.try_check("a%0Ab", json!({})).fails(400, "owner");
    worker.try_check("%FF", json!({})).fails(400, "owner");
    worker.try_check(&"a".repeat(201), json!({})).fails(400, "owner");
    worker.get("ann/questions/7").fails(400, "q-7");
    worker.get("ann/notices?limit=0").fails(400, "limit");
    worker.get("ann/questions?state=lost").fails(400, "state");
    worker.get("ann/check").fails(405, "methods");
    worker.get("ann/nothing").fails(404, "path");
    let nested = (0..40).fold(json!(1), |inner, _| json!([inner]));
    worker.post("ann/actions/a-1/outcome", json!({ "status": "done", "undo": nested })).fails(400, "32 deep");
    assert_eq!(worker.get("ann/questions?state=all").ok()["questions"], json!([]));

    let as_saved = "\u{feff}{\r\n\"job\": \"j\",\r\n\"tool\": \"t\", \"read\": true\r\n}\r\n";
    assert_eq!(worker.send("POST", "ann/check", as_saved.as_bytes()).ok()["status"], "proceed");
}

#[test]
fn a_token_over_its_rate_is_refused_and_others_are_not() {
    let site = Site::sqlite();
    let server = site.serve_with("--listen 127.0.0.1:0 --rate 2");
    let read = |client: &Client| client.try_check("ann", json!({ "read": true }));
    (0..200).map(|_| read(&server.worker)).find(|reply| reply.0 != 200).unwrap().fails(429, "--rate");
    read(&server.app).ok();
}

fn schemathesis_finds_no_server_error_and_no_reply_outside_the_document(site: &Site) {
    let server = site.serve();
    server.app.grant("customer-1", 3);
    server.worker.check("customer-1", json!({}));
    server.worker.check("customer-1", json!({ "count": 9 }));
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/serve-tools/python/bin/schemathesis");
    let mut run = site.scratch.command(program);
    let token = site.consent_key.split('.').next().unwrap();
    run.args(["run", &format!("{}/openapi.json", server.url), "--header", &format!("Authorization: Bearer {token}")]);
    run.args([
        "--checks",
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
    ]);
    // What it makes up is the same on each database, so one gets the long list of edge cases and one the random ones.
    run.args(["--phases", if site.cluster.is_some() { "examples,fuzzing" } else { "examples,coverage" }]);
    run.args(["--max-examples", "15", "--seed", "1", "--suppress-health-check", "all", "--request-timeout", "60"]);
    Done::of(&mut run).ok();
    assert!(!site.log().contains("\"error\""), "{}", site.log());
}
