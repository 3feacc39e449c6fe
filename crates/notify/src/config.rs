//! The `[[notify]]` tables of the owner's `config.toml`. A repository's file cannot add one.

use anyhow::{Context, Result, anyhow, bail, ensure};
use gate::Home;
use serde::Deserialize;
use toml::Spanned;

use crate::channels::{Mail, Transport, Webhook, checked_address};

pub struct Channel {
    /// Its queue goes by this, so mending an address keeps what waits.
    pub name: String,
    pub(crate) kind: Transport,
}

#[derive(Deserialize)]
struct ConfigFile {
    #[serde(default)]
    notify: Vec<Spanned<Table>>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    name: Option<String>,
    desktop: Option<bool>,
    ntfy: Option<String>,
    token: Option<String>,
    slack: Option<String>,
    mail: Option<String>,
    smtp: Option<String>,
    from: Option<String>,
    user: Option<String>,
    password: Option<String>,
    webhook: Option<String>,
    secret: Option<String>,
    command: Option<Vec<String>>,
}

impl Channel {
    pub fn all(home: &Home) -> Result<Vec<Self>> {
        let file = home.policy();
        match std::fs::read_to_string(&file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
            text => Self::parse(&text.with_context(|| format!("{} cannot be read", file.display()))?)
                .map_err(|fault| anyhow!("{} {fault}", file.display())),
        }
    }

    /// An error starts with its line.
    pub fn parse(text: &str) -> Result<Vec<Self>> {
        let text = text.trim_start_matches('\u{feff}');
        let line = |at: usize| gate::text::line_at(text, at);
        let file: ConfigFile = toml::from_str(text)
            .map_err(|error| anyhow!("line {}: {}", line(error.span().map_or(0, |at| at.start)), error.message()))?;
        let mut channels: Vec<Self> = Vec::new();
        for table in file.notify {
            let (line, mut table) = (line(table.span().start), table.into_inner());
            let given = table.name.take().filter(|name| !name.trim().is_empty());
            let kind = table.kind().map_err(|cause| anyhow!("line {line}: {cause}"))?;
            let is_free = |name: &String| channels.iter().all(|channel| channel.name != *name);
            let mut numbered = (1..).map(|n| if n == 1 { kind.name().into() } else { format!("{}-{n}", kind.name()) });
            let name = given.or_else(|| numbered.find(is_free)).filter(is_free);
            channels.push(Self { name: name.with_context(|| format!("line {line}: that name is taken"))?, kind });
        }
        Ok(channels)
    }
}

impl Table {
    fn kind(mut self) -> Result<Transport> {
        let kind = if self.desktop.take() == Some(true) {
            Transport::Desktop
        } else if let Some(url) = self.ntfy.take() {
            Transport::Ntfy { url: checked_address(url)?, token: self.token.take() }
        } else if let Some(url) = self.slack.take() {
            Transport::Slack { url: checked_address(url)? }
        } else if let Some(to) = self.mail.take() {
            let server = self.smtp.take().context("`mail` needs `smtp`, such as \"smtps://mail.example.com\"")?;
            ensure!(self.user.is_some() == self.password.is_some(), "`user` and `password` go together");
            Transport::Mail(Mail::new(to, self.from.take(), &server, self.user.take().zip(self.password.take()))?)
        } else if let Some(url) = self.webhook.take() {
            let secret = self.secret.take().context("`webhook` needs a `secret` to sign with, such as \"whsec_…\"")?;
            Transport::Webhook(Webhook::new(checked_address(url)?, &secret)?)
        } else if let Some([program, arguments @ ..]) = self.command.take().as_deref() {
            Transport::Command { program: program.clone(), arguments: arguments.to_vec() }
        } else {
            bail!("a channel needs `desktop = true`, `ntfy`, `slack`, `mail`, `webhook` or `command`");
        };
        ensure!(self == Self::default(), "it has keys that `{}` does not take; one table is one channel", kind.name());
        Ok(kind)
    }
}
