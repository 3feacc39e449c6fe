//! Each channel, and that an agent's text stays text in it.

use serde_json::{Value, json};

use crate::common::{Done, SAYSO, Scratch};
use crate::servers::{Endpoint, Listener};
use crate::{assert_inert, configure, hold_hostile};

#[test]
fn ntfy_gets_plain_text_and_a_title_that_cannot_add_a_header() {
    let (scratch, ntfy) = (Scratch::new(), Endpoint::new());
    configure(&scratch, &format!("ntfy = '{}/topic'\ntoken = 'tk_1'", ntfy.url));
    hold_hostile(&scratch);
    let post = ntfy.next();
    assert_eq!(
        [&post.path, &post.headers["authorization"], &post.headers["priority"]],
        ["/topic", "Bearer tk_1", "high"]
    );
    assert!(post.headers["title"].starts_with("sayso: interactive needs release.publish"));
    assert_inert(&post.body);

    scratch.judge("git push origin 'é\r\nAttach=x'").blocks("needs_consent");
    scratch.run("notify send").ok();
    let post = ntfy.next();
    assert!(post.headers["title"].starts_with("=?UTF-8?B?") && !post.headers.contains_key("attach"));
}

#[test]
fn slack_gets_no_markup_and_no_mention() {
    let (scratch, slack) = (Scratch::new(), Endpoint::new());
    configure(&scratch, &format!("slack = '{}/services/T/B/secret'", slack.url));
    hold_hostile(&scratch);
    let post = slack.next();
    let block = &post.json()["blocks"][0]["text"];
    assert_eq!((&block["type"], &post.json()["mrkdwn"]), (&json!("plain_text"), &json!(false)));
    assert!(post.body.contains("&lt;!channel&gt;") && !post.body.contains('<') && !post.body.contains("@here"));
    assert_inert(&block["text"].as_str().unwrap().replace('\u{2060}', ""));
}

#[test]
fn a_webhook_is_signed_as_the_standard_says() {
    let (scratch, endpoint) = (Scratch::new(), Endpoint::new());
    // The secret is `hunter2` in base64.
    configure(&scratch, &format!("webhook = '{}?to=me'\nsecret = 'whsec_aHVudGVyMg=='", endpoint.url));
    hold_hostile(&scratch);
    let post = endpoint.next();
    scratch.write(
        "signed",
        &format!("{}.{}.{}", post.headers["webhook-id"], post.headers["webhook-timestamp"], post.body),
    );
    let expected = scratch.sh("openssl dgst -sha256 -hmac hunter2 -binary signed | openssl base64");
    assert_eq!((post.path.as_str(), &post.headers["webhook-signature"]), ("/?to=me", &format!("v1,{expected}")));
    assert_eq!(post.json()["questions"][0]["effects"][0]["capability"], "release.publish");
    assert_inert(post.json()["text"].as_str().unwrap());
}

#[test]
fn a_command_gets_json_and_is_told_the_way_back() {
    let scratch = Scratch::new();
    configure(&scratch, "command = ['sh', '-c', 'cat >> ~/received']");
    scratch.write("../notes/old", "old");
    scratch.grant("fs.delete release.publish --path ~/notes --name *");
    scratch.judge("rm ~/notes/old && npm publish").passes();
    scratch.run("notify send").ok();
    let message: Value = serde_json::from_str(&scratch.read("../received").unwrap()).unwrap();
    let text = message["text"].as_str().unwrap();
    assert!(text.contains("under g-1 · sayso undo a-1") && text.contains("under g-1 · cannot be undone"), "{text}");
    assert_eq!([0, 1].map(|at| message["notices"][0]["items"][at]["undoable"].clone()), [true, false]);
    assert_eq!(message["notices"][0]["items"][0].get("inverse"), None);
}

#[test]
fn mail_reaches_a_real_server_whole() {
    let (scratch, server) = (Scratch::new(), Listener::python("mail.py", &["plain", ""]));
    configure(&scratch, &format!("mail = 'me@example.com'\nsmtp = 'smtp://127.0.0.1:{}'", server.line()));
    hold_hostile(&scratch);
    let mail = server.json();
    assert_eq!(mail["to"], json!(["me@example.com"]));
    assert_inert(mail["text"].as_str().unwrap());

    scratch.judge("git push origin 'é\r\nBcc=eve@example.com'").blocks("needs_consent");
    scratch.run("notify send").ok();
    let second = server.json();
    assert!(second["subject"].as_str().unwrap().ends_with("⏎ Bcc=eve@example.com"), "{second}");
    assert_eq!(second["headers"], mail["headers"]);
}

#[test]
fn a_mail_password_travels_only_to_a_server_that_tls_vouches_for() {
    let scratch = Scratch::new();
    scratch.sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=mail \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    let test = || Done::of(scratch.command(SAYSO).args(["notify", "test"]).env("SSL_CERT_FILE", "cert.pem"));
    for (mode, scheme) in [("starttls", "smtp"), ("login", "smtp"), ("tls", "smtps"), ("plain", "smtp")] {
        let server = Listener::python("mail.py", &[mode, scratch.project.to_str().unwrap()]);
        let table = format!("mail = 'me@example.com'\nsmtp = '{scheme}://127.0.0.1:{}'\nuser = 'me'", server.line());
        configure(&scratch, &format!("{table}\npassword = 'open sesame'"));
        if mode == "plain" {
            test().fails("does not offer TLS");
            continue;
        }
        test().ok();
        assert_eq!(server.json()["subject"], "sayso: test");
        scratch.run("notify test").fails("certificate");
        configure(&scratch, &format!("{table}\npassword = 'wrong'"));
        test().fails("535");
    }
}

#[test]
fn the_desktop_is_told_over_a_private_bus() {
    let scratch = Scratch::new();
    scratch.write(
        "bus.conf",
        "<busconfig><listen>unix:tmpdir=/tmp</listen><policy context='default'><allow own='*'/>\
         <allow send_destination='*'/><allow receive_sender='*'/></policy></busconfig>",
    );
    let bus = Listener::start(scratch.command("dbus-daemon").args(["--config-file=bus.conf", "--print-address"]));
    let address = bus.line();
    let desktop = Listener::python("desktop.py", &[&address]);
    assert_eq!(desktop.line(), "ready");
    // Raised before there is a channel, so that no process without the private bus tries to send it.
    hold_hostile(&scratch);
    configure(&scratch, "desktop = true");
    Done::of(scratch.command(SAYSO).args(["notify", "send"]).env("DBUS_SESSION_BUS_ADDRESS", address)).ok();
    let shown = desktop.json();
    let text = shown["text"].as_str().unwrap();
    assert!(text.contains("&lt;b&gt;é&lt;/b&gt;") && text.contains("[2J \\n"), "{text}");
    assert_inert(text);
}
