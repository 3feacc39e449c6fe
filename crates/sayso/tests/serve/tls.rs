//! A server or a database behind TLS is used only when its certificate is trusted.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::common::Done;
use crate::site::Site;

const CERTIFICATE: &str = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
    -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";

/// `command` is given the port that leads to `target`.
fn needs_trust(site: &Site, target: &str, command: impl Fn(&str) -> Command) {
    site.scratch.sh(CERTIFICATE);
    let mut python = Command::new("python3");
    python.args([concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/serve/tls.py"), "cert.pem", "key.pem", target]);
    let mut front =
        python.current_dir(&site.scratch.project).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(front.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    Done::of(&mut command(&port)).fails("certificate");
    Done::of(command(&port).env("SSL_CERT_FILE", "cert.pem")).ok().says("q-1");
    front.wait().unwrap();
}

#[test]
fn a_remote_gate() {
    let site = Site::sqlite();
    let server = site.serve();
    needs_trust(&site, server.url.rsplit(':').next().unwrap(), |port| {
        let mut ask = site.command("ask Keep? --default keep");
        ask.env("SAYSO_SERVER", format!("https://127.0.0.1:{port}")).env("SAYSO_TOKEN", &site.worker_token);
        ask
    });
}

#[test]
fn postgres() {
    let site = Site::postgres();
    let url = site.cluster.as_ref().unwrap().url();
    needs_trust(&site, &format!("{}/.s.PGSQL.5432", url.rsplit('=').next().unwrap()), |port| {
        let mut ask = site.command("ask Keep? --default keep");
        ask.env("SAYSO_DATABASE_URL", format!("postgres://sayso@127.0.0.1:{port}/postgres?sslmode=require"));
        ask
    });
}
