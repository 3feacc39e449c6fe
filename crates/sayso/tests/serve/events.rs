//! Events across owners, by cursor and by webhook.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::site::{Client, Site, eventually};

on_both_databases!(each_kind_comes_in_order, a_reader_misses_nothing_while_servers_race, a_webhook_outlasts_a_crash);

/// Reads to the end, and moves the cursor there.
fn read(client: &Client, cursor: &mut String) -> Vec<Value> {
    let mut events = Vec::new();
    loop {
        let page = client.get(&format!("/v1/events?limit=7&after={cursor}")).ok();
        *cursor = page["cursor"].as_str().unwrap().into();
        events.extend(page["events"].as_array().unwrap().clone());
        if page["more"] == false {
            return events;
        }
    }
}

fn each_kind_comes_in_order(site: &Site) {
    let (server, mut cursor) = (site.serve(), "0".to_owned());
    let (worker, app) = (&server.worker, &server.app);
    worker.check("local", json!({}));
    worker.check("ann", json!({}));
    app.consent("ann", json!({ "approve": { "questions": ["q-1"] } }));
    worker.check("ann", json!({}));
    worker.post("ann/actions/a-1/outcome", json!({ "status": "done", "undo": 1 })).ok();
    app.post("ann/undo", json!({ "id": "a-1" })).ok();
    worker.post("/v1/undos/claim", json!({ "tools": ["draft.archive"] })).ok();
    worker.post("ann/actions/a-1/undone", json!({ "status": "done" })).ok();
    let events = read(worker, &mut cursor);
    let kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    let expected = "question.open question.approved notice.created question.done action.done undo.requested undo.done";
    assert_eq!(kinds.join(" "), expected);
    assert_eq!([&events[0]["question"]["id"], &events[4]["notice"]["id"]], ["q-1", "n-1"]);

    app.consent("bob", json!({ "grant": { "job": "tidy", "capability": "mail.send", "seconds": 4 } }));
    let mut ending = Vec::new();
    eventually("the grant is about to end", || {
        ending = read(worker, &mut cursor);
        !ending.is_empty()
    });
    assert_eq!([&ending[0]["type"], &ending[0]["grant"]["id"]], ["grant.ending", "g-1"]);
    assert_eq!(read(worker, &mut cursor), [Value::Null; 0]);
    assert_eq!(read(&Client::new(&server.url, &site.token("worker bobs --owner bob")), &mut "0".into()).len(), 1);
    worker.get("/v1/events?after=999").fails(409, "never gave that cursor");
}

fn a_reader_misses_nothing_while_servers_race(site: &Site) {
    let (servers, mut cursor, mut seen) = ([site.serve(), site.serve()], "0".to_owned(), Vec::new());
    let held: usize = std::thread::scope(|scope| {
        let write = |owner: usize| {
            let worker = &servers[owner % 2].worker;
            let is_held = move |call: &usize| {
                worker.try_check(&format!("c{owner}"), json!({ "arguments": call })).1["status"] == "held"
            };
            scope.spawn(move || (0..10).filter(is_held).count())
        };
        let writers: Vec<_> = (0..8).map(write).collect();
        while !writers.iter().all(|writer| writer.is_finished()) {
            seen.extend(read(&servers[seen.len() % 2].worker, &mut cursor));
        }
        writers.into_iter().map(|writer| writer.join().unwrap()).sum()
    });
    seen.extend(read(&servers[0].worker, &mut cursor));
    let distinct: BTreeSet<_> = seen.iter().map(|event| format!("{} {}", event["owner"], event["id"])).collect();
    assert_eq!([seen.len(), distinct.len()], [held; 2]);
}

/// The headers and the body.
type Received = (HashMap<String, String>, String);

/// Turns the first request down, and takes the rest.
fn receiver() -> (String, mpsc::Receiver<Received>) {
    let (listener, (sender, received)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}/events", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (stream, status) in listener.incoming().zip([500].into_iter().chain(std::iter::repeat(200))) {
            let mut stream = BufReader::new(stream.unwrap());
            let head = stream.by_ref().lines().skip(1).map_while(Result::ok).take_while(|line| !line.is_empty());
            let headers: HashMap<String, String> = head
                .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into())))
                .collect();
            let mut body = String::new();
            stream.by_ref().take(headers["content-length"].parse().unwrap()).read_to_string(&mut body).unwrap();
            let _ = write!(stream.get_mut(), "HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n");
            let _ = sender.send((headers, body));
        }
    });
    (url, received)
}

fn a_webhook_outlasts_a_crash(site: &Site) {
    let (url, received) = receiver();
    let serve = || {
        let mut command = site.command("serve --listen 127.0.0.1:0");
        site.start(command.env("SAYSO_WEBHOOK_URL", &url).env("SAYSO_WEBHOOK_SECRET", "whsec_c2VjcmV0"))
    };
    let (first, next) = (serve(), || received.recv_timeout(Duration::from_secs(90)).unwrap());
    first.worker.check("ann", json!({}));
    let (refused, _) = next();
    drop(first);
    let _second = serve();
    let (headers, body) = next();
    assert_eq!([&headers["webhook-id"], &refused["webhook-id"]], ["evt_1"; 2]);
    assert_eq!(serde_json::from_str::<Value>(&body).unwrap()["type"], "question.open");
    site.scratch.write("signed", &format!("evt_1.{}.{body}", headers["webhook-timestamp"]));
    let signature = &headers["webhook-signature"];
    site.scratch
        .sh(&format!("test \"v1,$(openssl dgst -sha256 -hmac secret -binary signed | base64)\" = '{signature}'"));
}
