//! Other writes, connections that cannot be read, bad requests, and memory.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Child;

use crate::common::Done;
use crate::night::Night;
use crate::support::eventually;

#[test]
fn a_write_needs_its_own_capability() {
    let night = Night::new();
    night.allow("net.write --host hooks.example.com");
    night.allow("net.write --host slack.com");
    let script = "curl -sS -d hi https://hooks.example.com/a
        curl -sS -d hi https://paste.example.com/a
        curl -sS -X GET -d hi http://paste.example.com/b
        curl -sS -d channel=general https://slack.com/api/chat.postMessage";
    night.inside(script).exits(76).says("POST hooks.example.com/a 2 bytes");
    assert_eq!(
        (night.held(), night.requests().len()),
        (["net.write", "net.write", "message.send"].map(Into::into).into(), 1)
    );
    assert_eq!(night.notice()["items"][0]["undoable"], false);
}

#[test]
fn reads_can_be_limited() {
    let night = Night::new();
    night.write("sayso.toml", "[[never]]\nhost = 'secret.example.com'\n");
    let script = "rm sayso.toml || true; curl -sS https://{docs,other,secret}.example.com/";
    let done = Done::from(night.start("--read-hosts docs.*,secret.*", script)).ok();
    done.says("GET docs.example.com").says("may read only from").says("never to reach secret.example.com");
    assert_eq!(night.requests().len(), 1);
    night.allow("net.write --host hooks.example.com");
    let writes =
        "curl -sS -d x https://hooks.example.com/ https://other.example.com/api/v3/repos/a/b/issues/1/comments";
    Done::from(night.start("--read-hosts docs.*", writes))
        .ok()
        .says("POST hooks.example.com")
        .says("may read only from");
    assert_eq!(night.requests().len(), 2);
    assert!(night.read("sayso.toml").is_some(), "the policy is put back");
}

#[test]
fn a_protocol_that_cannot_be_read_needs_net_connect() {
    let night = Night::new();
    let script = "exec 3<>/dev/tcp/db.example.com/5432; head -n 1 <&3";
    assert_eq!(night.inside(script).exits(76).stdout, "");
    assert_eq!(night.questions()[0]["effects"][0]["target"]["host"], "db.example.com:5432");
    night.allow("net.connect --host db.example.com:5432");
    night.inside(script).ok().says("hello from db.example.com:5432");
    assert_eq!(night.sent("CONNECT"), 1);
}

#[test]
fn a_listener_outside_is_reached_only_through_the_gate() {
    let night = Night::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let script = format!("curl -sS http://localhost:{port}/ || curl -sS --noproxy '' http://localhost:{port}/");
    night.inside(&script).exits(76).says(&format!("net.connect to localhost:{port}"));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());

    night.allow(&format!("net.connect --host localhost:{port}"));
    let run = night.start("", &script);
    let accepted = std::cell::OnceCell::new();
    eventually("the connection", || listener.accept().is_ok_and(|(stream, _)| accepted.set(stream).is_ok()));
    let mut stream = accepted.into_inner().unwrap();
    assert!(stream.read(&mut [0; 1000]).unwrap() > 0);
    stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 7\r\n\r\nthrough").unwrap();
    Done::from(run).ok().says("through");
}

#[test]
fn a_refused_connection_to_the_owners_port_becomes_a_question() {
    let night = Night::new();
    let (wanted, also_inside) = (TcpListener::bind("127.0.0.1:0").unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (port, own) = (wanted.local_addr().unwrap().port(), also_inside.local_addr().unwrap().port());
    let script = format!(
        "curl -s localhost:{own} localhost:9 || python3 -m http.server {own} 2>/dev/null &
        curl -so /dev/null --retry 60 --retry-connrefused --retry-delay 1 localhost:{own}
        curl -s -m 3 127.0.0.1:{port} || true"
    );
    night.inside(&script).exits(76).says("1 question").says(&format!("net.connect to localhost:{port}"));
    wanted.set_nonblocking(true).unwrap();
    assert!(wanted.accept().is_err());
    night.owner("approve q-1 --yes").ok();
    night.inside(&script).ok();
    assert!(wanted.accept().is_ok());
}

/// Lets a run that ends with `PAUSE` finish, and gives the supervisor's peak memory in megabytes.
fn peak_memory(night: &Night, mut run: Child) -> (u64, Done) {
    while !night.project.join("paused").exists() {
        if run.try_wait().unwrap().is_some() {
            panic!("{:?}", Done::from(run));
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", run.id())).unwrap();
    let kilobytes =
        |name: &str| -> u64 { status.split(name).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap() };
    night.write("go-on", "");
    // A debug build's own code is most of what is mapped.
    ((kilobytes("VmHWM:") - kilobytes("RssFile:")) >> 10, run.into())
}

const PAUSE: &str = "touch paused; until [ -e go-on ]; do sleep 0.05; done";

#[test]
fn bad_requests_are_refused_in_bounded_memory() {
    let night = Night::new();
    night.write(
        "bad.py",
        r#"import os, socket
port = int(os.environ["HTTP_PROXY"].rsplit(":", 1)[1])
def send(head, forever=b""):
    with socket.create_connection(("127.0.0.1", port)) as proxy:
        try:
            proxy.sendall(head)
            while forever:
                proxy.sendall(forever)
        except OSError:
            pass
        print(proxy.recv(12)[9:].decode())
graphql = b"POST https://api.github.com/graphql HTTP/1.1\r\n"
send(b"\x00\xff nonsense\r\n\r\n")
send(b"GET /no-host HTTP/1.1\r\n\r\n")
send(b"GET http://docs.example.com/ HTTP/1.1\r\n", b"x-filler: " + b"a" * 8000 + b"\r\n")
send(graphql + b"transfer-encoding: chunked\r\n\r\n", b"10000\r\n" + b" " * 0x10000 + b"\r\n")
send(graphql + b"content-encoding: gzip\r\ncontent-length: 2\r\n\r\n{}")
send(b"POST https://github.com/acme/widgets.git/git-receive-pack HTTP/1.1\r\ncontent-length: 8\r\n\r\nzzzzzzzz")
send(b"PUT https://api.github.com/repos/acme/widgets/x/../pulls/1/merge HTTP/1.1\r\n\r\n")
send(b"POST https://paste.example.com/ HTTP/1.1\r\ncontent-length: 999999999999\r\n\r\n", b"a" * 0x10000)
"#,
    );
    let (megabytes, done) = peak_memory(&night, night.start("", &format!("python3 bad.py; {PAUSE}")));
    assert_eq!(
        done.stdout.split_whitespace().collect::<Vec<_>>(),
        ["400", "400", "431", "413", "400", "400", "400", "403"],
        "{done:?}"
    );
    assert!(megabytes < 25 && night.requests().is_empty(), "{megabytes} MB");
}

#[test]
fn large_pushes_and_downloads_stream() {
    let night = Night::new();
    night.allow("git.push");
    let script = format!(
        "curl -sS https://files.example.com/megabytes/60 | wc -c
        git clone -q . /tmp/big && cd /tmp/big && git config core.compression 0
        head -c 40M /dev/urandom > big && git add big && git commit -qm big
        git push -q https://github.com/acme/widgets.git HEAD:big; cd -; {PAUSE}"
    );
    let (megabytes, done) = peak_memory(&night, night.start("", &script));
    done.ok().says("62914560");
    assert!(megabytes < 25 && !night.remote("big").is_empty(), "{megabytes} MB");
}

#[test]
fn revoking_cuts_an_open_connection() {
    let night = Night::new();
    night.allow("net.connect --host db.example.com:5432");
    let run = night.start("", "exec 3<>/dev/tcp/db.example.com/5432; read -u 3; touch started; cat <&3; echo cut");
    night.wait_for("started");
    night.owner("revoke g-1").ok();
    Done::from(run).ok().says("cut");
}

#[test]
fn a_websocket_is_a_connection_but_a_models_is_turned_down() {
    let night = Night::new();
    let script = "curl -sS -w ' %{http_code}' -H 'Connection: upgrade' -H 'Upgrade: websocket' \
        https://chat.example.com/socket https://api.openai.com/v1/responses";
    night.inside(script).exits(76).says(" 403").says(" 426");
    assert_eq!((night.held(), night.requests().len()), (vec!["net.connect".into()], 0));
}
