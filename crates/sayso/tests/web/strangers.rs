//! Requests with no login, from another origin, or under another name.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use serde_json::Value;

use crate::common::{SAYSO, Scratch};

const PAGES: &str = "/ /questions/q-1 /notices /notices/n-1 /undo/a-1 /grants /grants/new /activity /log /resume \
    /news /review?q=q-1 /carry-out?q=q-1 /notices/n-1/diff /grants/g-1";
const CHANGES: &str = "/stop /resume /logout /questions/q-1/deny /questions/q-1/approve /questions/q-2/answer \
    /clear /approve /deny /defaults /carry-out /notices/n-1/stop /undo/a-1 /grants /grants/new /grants/g-1/revoke /login /enrol";
/// As behind a proxy that ends TLS. The name is only ever a header.
const HOST: &str = "inbox.test";
const ORIGIN: &str = "https://inbox.test";

struct Inbox {
    scratch: Scratch,
    server: Child,
    address: String,
}

impl Inbox {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.grant("pull.create");
        scratch.judge("gh pr create --title marker").passes();
        scratch.judge("git push origin marker").blocks("needs_consent");
        scratch.run("ask marker? --default no").ok();
        let mut server = scratch.command(SAYSO).args(["serve", "--listen", "127.0.0.1:0"]).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let address = serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().unwrap().replace("http://", "");
        Self { scratch, server, address }
    }

    /// The status, and the whole reply.
    fn ask(&self, method: &str, path: &str, headers: &[(&str, &str)], form: &str) -> (u16, String) {
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("{method} {path} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {}", form.len());
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(format!("{head}\r\n\r\n{form}").as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply)
    }

    fn link(&self) -> String {
        let url = self.scratch.run(&format!("login --url {ORIGIN}/")).ok().stdout;
        format!("secret={}", url.trim().strip_prefix("https://inbox.test/login#").unwrap())
    }

    fn cookie(&self, link: &str) -> Option<String> {
        let (_, reply) = self.ask("POST", "/login", &[("Host", HOST), ("Origin", ORIGIN)], link);
        let cookie = reply.lines().find_map(|line| line.strip_prefix("set-cookie: "))?;
        assert!(cookie.ends_with("HttpOnly; SameSite=Lax; Secure"), "{cookie}");
        cookie.split(';').next().map(str::to_owned)
    }

    fn can_read(&self, cookie: &str) -> bool {
        self.ask("GET", "/", &[("Host", HOST), ("Cookie", cookie)], "").1.contains("marker")
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

#[test]
fn they_see_and_change_nothing() {
    let inbox = Inbox::new();
    let cookie = inbox.cookie(&inbox.link()).unwrap();
    let unused_link = inbox.link().replace("secret", cookie.split_once('=').unwrap().0);
    // Even a name that is made to match the other host's does not help.
    let renamed = format!("sayso-{:.8}={}", gate::digest("other.test"), cookie.split_once('=').unwrap().1);
    let records = || (inbox.scratch.inbox(), inbox.scratch.run("log --json").json());
    let before = records();
    let strangers: [&[(&str, &str)]; 8] = [
        &[("Host", HOST), ("Origin", ORIGIN)],
        &[("Host", HOST), ("Origin", ORIGIN), ("Cookie", &format!("{cookie}0"))],
        &[("Host", HOST), ("Origin", ORIGIN), ("Cookie", &unused_link)],
        &[("Host", HOST), ("Origin", "https://other.test"), ("Cookie", &cookie)],
        &[("Host", HOST), ("Origin", "null"), ("Cookie", &cookie)],
        &[("Host", HOST), ("Sec-Fetch-Site", "same-site"), ("Sec-Fetch-Dest", "script"), ("Cookie", &cookie)],
        &[("Host", "other.test"), ("Origin", ORIGIN), ("Cookie", &renamed)],
        &[("Host", "other.test"), ("Origin", "https://other.test"), ("Cookie", &renamed)],
    ];
    let requests = PAGES.split(' ').map(|path| ("GET", path)).chain(CHANGES.split(' ').map(|path| ("POST", path)));
    for (method, path) in requests {
        for headers in strangers {
            let (status, reply) =
                inbox.ask(method, path, headers, if method == "GET" { "" } else { "answer=yes&item=a-1" });
            assert!(matches!(status, 400 | 401 | 403), "{method} {path} {headers:?}: {status}");
            assert!(!reply.contains("marker") && !reply.contains("interactive"), "{reply}");
        }
    }
    assert_eq!(inbox.ask("POST", "/stop", &[("Host", HOST), ("Cookie", &cookie)], "").0, 403);
    assert_eq!(records(), before);
    assert!(inbox.can_read(&cookie));
}

#[test]
fn a_link_works_once_at_its_own_address_and_a_login_can_be_ended() {
    let inbox = Inbox::new();
    let link = inbox.link();
    assert_eq!(inbox.ask("POST", "/login", &[("Host", "other.test"), ("Origin", "https://other.test")], &link).0, 401);
    let cookie = inbox.cookie(&link).unwrap();
    assert_eq!(inbox.cookie(&link), None);
    inbox.scratch.run("login --end-all").ok();
    assert!(!inbox.can_read(&cookie));

    let cookie = inbox.cookie(&inbox.link()).unwrap();
    inbox.scratch.run("revoke --all").ok();
    assert!(!inbox.can_read(&cookie));

    let link = inbox.link();
    let database = rusqlite::Connection::open(inbox.scratch.state().join("ledger.db")).unwrap();
    database.execute("UPDATE logins SET expires_at = expires_at - 600", []).unwrap();
    assert_eq!(inbox.cookie(&link), None);
}

#[test]
fn an_agent_is_held_from_logging_in_and_an_address_must_suit_passkeys() {
    let scratch = Scratch::new();
    scratch.judge("sayso login").blocks("needs_consent");
    scratch.judge("sayso passkey add --yes").blocks("needs_consent");
    for address in ["http://inbox.test", "https://127.0.0.1", "http://127.0.0.1:7296"] {
        scratch.run(&format!("login --url {address}")).fails("passkeys work only at");
    }
    let origin = |scratch: &Scratch| scratch.run("login").ok().stdout.split_once("/login#").unwrap().0.to_owned();
    let first = origin(&scratch);
    assert!(first.starts_with("http://sayso-") && first.ends_with(".localhost:7296"), "{first}");
    assert!(first == origin(&scratch) && first != origin(&Scratch::new()));
    scratch.run("login").ok().says("If Safari cannot find").says("--url http://localhost:7296");
    let plain = scratch.run("login --url http://localhost:7296").ok().says("http://localhost:7296/login#");
    assert!(!plain.stderr.contains("Safari"), "{plain:?}");
}

#[test]
fn an_address_with_no_page_says_so() {
    let inbox = Inbox::new();
    let cookie = inbox.cookie(&inbox.link()).unwrap();
    for (path, expected) in [("/nope", 404), ("/questions/", 404), ("/stop", 405)] {
        for (cookie, is_known) in [(cookie.as_str(), true), ("", false)] {
            let (status, page) = inbox.ask("GET", path, &[("Host", HOST), ("Cookie", cookie)], "");
            assert!(status == expected && page.contains("There is no page at this address."), "{page}");
            assert_eq!(page.contains("Go to the inbox"), is_known);
        }
    }
}

#[test]
fn the_grant_form_can_grant_to_runners() {
    let inbox = Inbox::new();
    let cookie = inbox.cookie(&inbox.link()).unwrap();
    let form = "job=ci&folder=sayso+serve&capability=git.push&repo=acme/widgets";
    let (_, page) = inbox.ask("POST", "/grants/new", &[("Host", HOST), ("Origin", ORIGIN), ("Cookie", &cookie)], form);
    assert!(page.contains("working through sayso serve, may push"), "{page}");
}
