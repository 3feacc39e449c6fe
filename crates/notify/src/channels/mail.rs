//! Submitting one plain message by SMTP. Only a server on this machine is spoken to without TLS.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use proxy::{Origin, Upstream};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::header_words;
use crate::message::Notification;

const MOST_BYTES: usize = 200_000;
const MOST_REPLY_BYTES: u64 = 16_384;
const HELLO: &str = "EHLO [127.0.0.1]";

pub(crate) struct Mail {
    to: String,
    from: String,
    /// Its `tls` means TLS from the first byte.
    server: Origin,
    account: Option<(String, String)>,
}

struct SmtpSession<S>(BufReader<S>);

impl Mail {
    pub(crate) fn new(to: String, from: Option<String>, smtp: &str, account: Option<(String, String)>) -> Result<Self> {
        let from = from.unwrap_or(to.clone());
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"<>(),;\"".contains(&byte);
        for address in [&to, &from] {
            ensure!(address.contains('@') && address.bytes().all(is_plain), "write one address, like me@example.com");
        }
        const FORM: &str = "`smtp` is like smtps://mail.example.com, or smtp://mail.example.com:587 for STARTTLS";
        let (tls, usual_port, address) = match smtp.trim_end_matches('/').split_once("://") {
            Some(("smtps", address)) => (true, 465, address),
            Some(("smtp", address)) => (false, 587, address),
            _ => bail!(FORM),
        };
        ensure!(!address.contains('@'), "give the account as `user` and `password`");
        let (Origin { host, port, .. }, _) = Origin::parse(&format!("http://{address}")).context(FORM)?;
        let port = if address.ends_with(&format!(":{port}")) { port } else { usual_port };
        Ok(Self { to, from, server: Origin { tls, host, port }, account })
    }

    pub(super) async fn send(&self, message: &Notification) -> Result<()> {
        let (Origin { tls, host, port }, upstream) = (&self.server, Upstream::from_environment()?);
        let stream = TcpStream::connect((host.as_str(), *port)).await;
        let stream = stream.with_context(|| format!("cannot reach {}", self.server.address()))?;
        if *tls {
            let mut session = SmtpSession(BufReader::new(upstream.secure(host, stream).await?));
            session.reply("2").await?;
            return self.submit(session, message).await;
        }
        let mut session = SmtpSession(BufReader::new(stream));
        session.reply("2").await?;
        if self.server.is_loopback() && self.account.is_none() {
            return self.submit(session, message).await;
        }
        ensure!(session.say(HELLO, "2").await?.to_uppercase().contains("STARTTLS"), "{host} does not offer TLS");
        session.say("STARTTLS", "2").await?;
        // Dropping the buffer drops anything that was slipped in before TLS began.
        self.submit(SmtpSession(BufReader::new(upstream.secure(host, session.0.into_inner()).await?)), message).await
    }

    async fn submit(
        &self,
        mut session: SmtpSession<impl AsyncRead + AsyncWrite + Unpin>,
        message: &Notification,
    ) -> Result<()> {
        let offered = session.say(HELLO, "2").await?.to_uppercase();
        match &self.account {
            Some((user, password)) if offered.contains("PLAIN") => {
                let account = BASE64_STANDARD.encode(format!("\0{user}\0{password}"));
                session.say(&format!("AUTH PLAIN {account}"), "2").await?;
            }
            Some((user, password)) => {
                session.say("AUTH LOGIN", "3").await?;
                session.say(&BASE64_STANDARD.encode(user), "3").await?;
                session.say(&BASE64_STANDARD.encode(password), "2").await?;
            }
            None => {}
        }
        session.say(&format!("MAIL FROM:<{}>", self.from), "2").await?;
        session.say(&format!("RCPT TO:<{}>", self.to), "2").await?;
        session.say("DATA", "3").await?;
        session.say(&self.compose(message), "2").await?;
        // It has been accepted, so a failure now must not cause a retry.
        let _ = session.0.write_all(b"QUIT\r\n").await;
        let _ = session.0.flush().await;
        Ok(())
    }

    /// In base64, no line of the text can end the message or be too long.
    fn compose(&self, message: &Notification) -> String {
        let mut lines = vec![
            format!("From: sayso <{}>", self.from),
            format!("To: {}", self.to),
            format!("Subject: {}", header_words(&message.title).join("\r\n ")),
            format!("Date: {}", jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S +0000")),
            format!("Message-ID: <{}@{}>", message.id, self.from.rsplit('@').next().unwrap_or_default()),
            "Auto-Submitted: auto-generated".into(),
            "MIME-Version: 1.0".into(),
            "Content-Type: text/plain; charset=utf-8".into(),
            "Content-Transfer-Encoding: base64".into(),
            String::new(),
        ];
        let text = message.text(MOST_BYTES).replace('\n', "\r\n");
        lines.extend(text.as_bytes().chunks(57).map(|chunk| BASE64_STANDARD.encode(chunk)));
        lines.join("\r\n") + "\r\n."
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> SmtpSession<S> {
    async fn say(&mut self, line: &str, wanted: &str) -> Result<String> {
        self.0.write_all(format!("{line}\r\n").as_bytes()).await?;
        self.0.flush().await?;
        self.reply(wanted).await
    }

    /// Reads a whole reply, and fails unless its code starts with `wanted`.
    async fn reply(&mut self, wanted: &str) -> Result<String> {
        let (mut reply, mut stream) = (String::new(), (&mut self.0).take(MOST_REPLY_BYTES));
        loop {
            let start = reply.len();
            ensure!(stream.read_line(&mut reply).await? > 0, "the mail server hung up");
            if reply.as_bytes().get(start + 3) != Some(&b'-') {
                ensure!(reply.starts_with(wanted), "the mail server answered {}", reply.trim());
                return Ok(reply);
            }
        }
    }
}
