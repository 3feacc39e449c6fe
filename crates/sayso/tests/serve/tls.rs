//! A server or a database behind TLS is used only when its certificate is trusted.

use std::process::Command;

use crate::common::Done;
use crate::site::Site;

/// `command` is given the port that leads to `target`.
fn needs_trust(site: &Site, target: &str, command: impl Fn(&str) -> Command) {
    let (mut front, port) = site.scratch.tls_front(target);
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
        ask.env("SAYSO_DATABASE_URL", format!("postgres://sayso@127.0.0.1:{port}/postgres?sslmode=verify-full"));
        ask
    });
}

#[test]
fn the_server_speaks_it_itself() {
    let site = Site::sqlite();
    site.scratch.make_certificate();
    site.run("serve --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key cert.pem").fails("cannot use cert.pem");
    let server = site.serve_with("--listen 127.0.0.1:0 --tls-cert cert.pem --tls-key key.pem");
    let mut ask = site.command("ask Keep? --default keep");
    ask.env("SAYSO_SERVER", &server.url).env("SAYSO_TOKEN", &site.worker_token);
    Done::of(&mut ask).fails("certificate");
    Done::of(ask.env("SSL_CERT_FILE", "cert.pem")).ok().says("q-1");
}
