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

#[test]
fn postgres_with_its_own_authority_and_a_clients_certificate() {
    let site = Site::postgres();
    let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=critical,CA:FALSE";
    site.scratch.sh(&format!(
        "for name in ca other; do {make} -keyout $name.key -out $name.pem -subj /CN=$name; done
        {make} -keyout server.key -out server.pem -subj /CN=db {signed} -addext subjectAltName=IP:127.0.0.1
        {make} -keyout 'the client.key' -out client.pem -subj /CN=sayso {signed}"
    ));
    let port = site.cluster.as_ref().unwrap().listen_with_tls(&site.scratch.project);
    let ask = |address: String| Done::of(site.command("ask Keep? --default keep").env("SAYSO_DATABASE_URL", address));
    let url =
        |host: &str, options: &str| format!("postgres://sayso@{host}:{port}/postgres?sslmode=verify-full&{options}");
    let all = "sslrootcert=ca.pem&sslcert=client.pem&sslkey=the%20client.key";
    ask(url("127.0.0.1", all)).ok().says("q-1");
    let words = "sslmode = verify-full sslrootcert=ca.pem sslcert=client.pem sslkey='the client.key'";
    ask(format!("host=127.0.0.1 port={port} user=sayso dbname=postgres {words}")).ok().says("q-1");
    ask(url("localhost", &format!("{all}&hostaddr=127.0.0.1"))).fails("not valid for name");
    ask(url("127.0.0.1", &all.replace("ca.pem", "other.pem"))).fails("UnknownIssuer");
    ask(url("127.0.0.1", &all.replace("ca.pem", "ca.key"))).fails("holds no certificates");
    ask(url("127.0.0.1", "sslrootcert=ca.pem")).fails("client certificate");
}

#[test]
fn a_private_network_needs_the_operators_word() {
    let site = Site::sqlite();
    let server = site.serve();
    let mut ask = site.command("ask Keep? --default keep");
    // This is loopback, in a form that sayso does not know for it.
    ask.env("SAYSO_SERVER", server.url.replace("127.0.0.1", "127.1")).env("SAYSO_TOKEN", &site.worker_token);
    Done::of(&mut ask).fails("SAYSO_PRIVATE_NETWORK=1");
    Done::of(ask.env("SAYSO_PRIVATE_NETWORK", "1")).ok().says("q-1");
}
