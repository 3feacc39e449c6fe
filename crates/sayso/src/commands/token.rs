//! `sayso token`.

use anyhow::Result;
use consent::Time;
use gate::{Credential, Gate, time};
use serde_json::{Value, json};

use crate::terminal::{self, Confirm, Format, bold, dim, remark, say, typed};

#[derive(clap::Subcommand)]
pub(crate) enum TokenCommand {
    /// Make a token that can ask and report, and never grant or approve
    Worker {
        #[command(flatten)]
        common: Common,
        /// Confine it to this owner. You are `local`
        #[arg(long, value_parser = owner)]
        owner: Option<String>,
        /// Confine it to this job
        #[arg(long, value_parser = super::job_name)]
        job: Option<String>,
    },
    /// Make a key with which an application signs its customers' yes
    Consent {
        #[command(flatten)]
        common: Common,
        /// All that it can grant, such as draft.archive
        #[arg(value_name = "CAPABILITY", required = true, value_parser = capability, value_delimiter = ',')]
        capabilities: Vec<String>,
        /// Keep in force what this earlier key signed, once it is revoked. Not for a key that has leaked
        #[arg(long, value_name = "ID")]
        replaces: Option<String>,
    },
    /// List the tokens and consent keys in force
    List {
        #[command(flatten)]
        format: Format,
    },
    /// End a token, or a consent key and all that it signed
    Revoke {
        /// Such as t-1f0c9a3e
        id: String,
    },
}

#[derive(clap::Args)]
pub(crate) struct Common {
    /// What to call it in lists
    #[arg(value_parser = super::job_name)]
    name: String,
    /// How long it lasts
    #[arg(long = "for", value_name = "TIME", default_value = "365d", value_parser = time::parse_span)]
    life: Time,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    format: Format,
}

pub(super) fn owner(text: &str) -> Result<String, &'static str> {
    server::is_label(text).then(|| text.into()).ok_or("an owner is 1 to 200 characters, with no control character")
}

fn capability(text: &str) -> Result<String, &'static str> {
    server::is_tool(text).then(|| text.into()).ok_or("a capability is up to 128 letters, digits and -_.:/")
}

pub(super) fn token(command: TokenCommand) -> Result<()> {
    let gate = super::open_gate()?;
    match command {
        TokenCommand::Worker { common, owner, job } => {
            let (credential, secret) = Credential::worker(&common.name, time::now() + common.life)?;
            issue(&gate, &common, Credential { owner, job, ..credential }, ("SAYSO_TOKEN", secret))
        }
        TokenCommand::Consent { common, capabilities, replaces } => {
            let (mut credential, secret) =
                Credential::consent_key(&common.name, time::now() + common.life, capabilities)?;
            if let (Some(key), Some(id)) = (&mut credential.consent, &replaces) {
                key.replaces = gate.keys_of(id)?;
            }
            issue(&gate, &common, credential, ("SAYSO_CONSENT_KEY", secret))
        }
        TokenCommand::List { format } => list(&gate.credentials()?, format),
        TokenCommand::Revoke { id } => {
            gate.revoke_credential(&id)?;
            say!(bold(format!("Revoked {id}.")));
            let (keys, rest) = (gate.keys_of(&id).unwrap_or_default(), gate.credentials()?);
            let mut carried = rest.iter().flat_map(|other| &other.consent).flat_map(|key| &key.replaces);
            if keys.first().is_some_and(|own| !carried.any(|earlier| earlier == own)) {
                remark!(
                    "Every customer's yes that it signed has ended. Unless it leaked, bring them back: ",
                    typed(format!("sayso token consent NAME CAPABILITY --replaces {id}"))
                );
            }
            Ok(())
        }
    }
}

fn issue(gate: &Gate, common: &Common, credential: Credential, (variable, secret): (&str, String)) -> Result<()> {
    let (id, expires) = (credential.id(), credential.expires);
    super::signing::sign(gate, &gate.credential_statement(credential), common.confirm)?;
    if common.format.json {
        return terminal::json(&json!({ "id": id, "secret": secret, "expires": expires }));
    }
    remark!(
        format!("Set {variable} to this. It is not shown again. To end it: "),
        typed(format!("sayso token revoke {id}"))
    );
    say!(secret);
    Ok(())
}

fn list(credentials: &[Credential], format: Format) -> Result<()> {
    if format.json {
        let listed = credentials.iter().map(|credential| {
            let Credential { name, expires, owner, job, consent, .. } = credential;
            json!({
                "id": credential.id(), "name": name, "kind": if consent.is_some() { "consent" } else { "worker" },
                "expires": expires, "owner": owner, "job": job, "capabilities": consent.as_ref().map(|key| &key.capabilities),
            })
        });
        return terminal::json(&json!({ "tokens": listed.collect::<Value>() }));
    }
    if credentials.is_empty() {
        say!("There are no tokens. To make one: ", typed("sayso token worker NAME"));
    }
    for credential in credentials {
        say!(
            bold(credential.id()),
            "  ",
            &credential.name,
            dim(format!(" · until {}", time::moment(credential.expires)))
        );
        match credential.expires > time::now() {
            true => terminal::paragraph("  ", &format!("It may {}.", credential.powers())),
            false => terminal::paragraph("  ", "It has expired. What it signed runs its course, unless you revoke it."),
        }
    }
    Ok(())
}
