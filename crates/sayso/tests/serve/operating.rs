//! What an operator relies on: rotating keys, a roll-out, fairness between owners, and the way in.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::common::{Done, Scratch};
use crate::site::{Client, Site, eventually};

#[test]
fn a_grant_outlives_its_key_and_a_successor_carries_it_past_a_revocation() {
    let site = Site::sqlite();
    let server = site.serve();
    let made = site.run("token consent brief draft.archive --for 8s --json --yes").json();
    let (id, brief) = (made["id"].as_str().unwrap(), Client::new(&server.url, made["secret"].as_str().unwrap()));
    brief.grant("ann", 100_000);
    eventually("the key expires", || brief.get("ann/grants").0 == 401);
    let verdict = || server.worker.verdict("ann", json!({}));
    assert_eq!(verdict(), "proceed");

    assert!(site.run(&format!("token revoke {id}")).ok().stderr.contains("--replaces"));
    eventually("its grant ends", || verdict() == "needs_consent");
    site.token(&format!("consent next draft.archive --replaces {id}"));
    eventually("its grant is back", || verdict() == "proceed");
    brief.get("ann/grants").fails(401, "revoked");
}

#[test]
fn the_operator_is_told_before_a_key_expires() {
    let site = Site::sqlite();
    site.token("consent shop draft.archive --for 3d");
    let _server = site.serve();
    eventually("the server warns", || site.log().contains("The consent key shop expires"));
    site.run("inbox").says("The consent key shop");
}

#[test]
fn observing_records_what_it_would_hold_and_says_that_it_guards_nothing() {
    let site = Site::sqlite();
    let server = site.serve_with("--listen 127.0.0.1:0 --observe-only tidy");
    let worker = &server.worker;
    let checked = worker.check("ann", json!({ "key": "k" }));
    assert_eq!([&checked["status"], &checked["observed"]["code"]], ["proceed", "needs_consent"]);
    assert_eq!(worker.get("ann/notices").ok()["notices"][0]["items"][0]["would_hold"], "needs_consent");
    assert_eq!(worker.get("ann/questions").ok()["questions"], json!([]));
    assert_eq!(
        [json!({ "key": "k" }), json!({ "job": "other" })].map(|call| worker.verdict("ann", call)),
        ["unknown", "needs_consent"]
    );
    assert!(
        [checked.to_string(), worker.get("/health").ok().to_string(), site.log()]
            .iter()
            .all(|said| said.contains("guards nothing"))
    );
    assert!(worker.get("/metrics").ok().as_str().unwrap().contains("{job=\"tidy\",status=\"observed\"} 1\n"));
    worker.post("ann/stop", json!({ "reason": "enough" })).ok();
    assert_eq!(worker.verdict("ann", json!({})), "stopped");
}

#[test]
fn one_owners_flood_refuses_no_other() {
    let site = Site::sqlite();
    let server = site.serve_with("--listen 127.0.0.1:0 --rate 2");
    eventually("ann is refused", || server.worker.try_check("ann", json!({ "read": true })).0 == 429);
    assert_eq!(server.worker.verdict("bob", json!({})), "needs_consent");
}

#[test]
fn one_owners_stuck_lock_keeps_no_other_waiting() {
    let site = Site::postgres();
    let server = site.serve();
    let mut holder = site.cluster.as_ref().unwrap().psql().stdin(Stdio::piped()).spawn().unwrap();
    writeln!(holder.stdin.as_ref().unwrap(), "SELECT 'held' FROM pg_advisory_lock(hashtextextended('ann', 0));")
        .unwrap();
    holder.stdout.as_mut().unwrap().read_exact(&mut [0; 4]).unwrap();
    std::thread::scope(|scope| {
        let stuck: Vec<_> = (0..40).map(|_| scope.spawn(|| server.worker.try_check("ann", json!({})))).collect();
        (0..10).for_each(|_| assert_eq!(server.worker.verdict("bob", json!({})), "needs_consent"));
        assert!(!stuck.iter().all(|call| call.is_finished()));
        drop(holder.stdin.take());
    });
    holder.wait().unwrap();
}

#[test]
fn a_check_whose_shared_commit_fails_is_made_again_alone_and_counted_once() {
    let site = Site::postgres();
    let server = site.serve();
    server.app.grant("ann", 10);
    server.worker.check("ann", json!({}));
    // A sequence is not rolled back, so only the first change of a meter fails.
    let sql = "CREATE SEQUENCE public.tries; \
        CREATE FUNCTION public.fail() RETURNS trigger LANGUAGE plpgsql \
            AS $$ BEGIN ASSERT nextval('public.tries') > 1; RETURN NEW; END $$; \
        CREATE TRIGGER fail BEFORE UPDATE ON sayso.meters FOR EACH ROW EXECUTE FUNCTION public.fail()";
    Done::of(site.cluster.as_ref().unwrap().psql().args(["-c", sql])).ok();
    assert_eq!(server.worker.verdict("ann", json!({ "key": "k" })), "proceed");
    eventually("the failure is logged", || site.log().contains("a commit failed"));
    assert_eq!(server.worker.get("ann/grants").ok()["grants"][0]["limits"][0]["used"], 2);
}

#[test]
fn new_tables_have_their_own_schema_and_earlier_ones_stay_where_they_are() {
    let site = Site::postgres();
    let cluster = site.cluster.as_ref().unwrap();
    let schemas = || {
        let sql = "SELECT string_agg(schemaname, ' ' ORDER BY schemaname) FROM pg_tables WHERE tablename = 'grants'";
        Done::of(cluster.psql().args(["-c", sql])).ok().stdout
    };
    assert_eq!(schemas(), "sayso\n");
    let ask = || site.command("ask Keep? --default keep");
    Done::of(ask().env("SAYSO_DATABASE_URL", cluster.url() + "&schema=public")).ok().says("q-1");
    Done::of(cluster.psql().args(["-c", "DROP SCHEMA sayso CASCADE"])).ok();
    site.run("questions").ok().says("Keep?");
    assert_eq!(schemas(), "public\n");
}

#[test]
fn ids_come_back_and_an_idle_connection_is_closed() {
    let site = Site::sqlite();
    let server = site.serve_with("--listen 127.0.0.1:0 --idle 2s");
    let (trace, body) = ("4bf92f3577b34da6a3ce929d0e0e4736", r#"{"job":"tidy","tool":"mail.send"}"#);
    let request = format!(
        "POST /v1/owners/ann/check HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\nX-Request-Id: r-7\r\n\
         traceparent: 00-{trace}-00f067aa0ba902b7-01\r\nContent-Length: {}\r\n\r\n{body}",
        site.worker_token,
        body.len()
    );
    for sent in ["", &request] {
        let (mut stream, mut reply) =
            (TcpStream::connect(server.url.trim_start_matches("http://")).unwrap(), String::new());
        stream
            .set_read_timeout(Some(Duration::from_secs(25)))
            .and_then(|()| stream.write_all(sent.as_bytes()))
            .unwrap();
        stream.read_to_string(&mut reply).unwrap();
        assert!(sent.is_empty() || reply.contains("x-request-id: r-7"), "{reply}");
    }
    let question = server.worker.get("ann/questions/q-1").ok();
    assert_eq!([&question["trace_id"], &question["request_id"]], [trace, "r-7"]);
}

#[test]
fn a_server_with_no_signers_is_not_healthy() {
    let site =
        Site { scratch: Scratch::bare(), cluster: None, worker_token: String::new(), consent_key: String::new() };
    site.serve().worker.get("/health").fails(503, "no signers");
    site.serve_with("--child").worker.get("/health").ok();
}

/// Each is for all the checks that share the commit, so one more on a check's path would cost far more than its share.
#[test]
fn a_commit_of_granted_checks_takes_fifteen_statements() {
    let site = Site::postgres();
    let cluster = site.cluster.as_ref().unwrap();
    cluster.log_statements();
    let server = site.serve();
    server.app.grant("ann", 10);
    assert_eq!(server.worker.verdict("ann", json!({ "key": "k" })), "proceed");
    let log = cluster.log();
    let opening = log.lines().find(|line| line.contains("force_generic_plan")).unwrap();
    let process = opening.split(' ').find(|word| word.starts_with('[')).unwrap();
    let lines = log.lines().skip_while(|line| *line != opening).skip(1);
    assert_eq!(
        lines.filter(|line| line.contains(&format!("{process} ")) && line.contains(" LOG: ")).count(),
        15,
        "{log}"
    );
}
