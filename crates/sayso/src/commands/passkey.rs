//! `sayso passkey`.

use std::time::Duration;

use anyhow::{Result, ensure};
use gate::{EnrolledPasskey, Key};
use serde_json::json;
use server::Link;

use super::login::AddressArg;
use crate::terminal::{self, Confirm, Format, ago, bold, dim, good, remark, say, typed};

const POLL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub(crate) struct PasskeyArgs {
    #[command(subcommand)]
    action: PasskeyCommand,
}

#[derive(clap::Subcommand)]
enum PasskeyCommand {
    /// Make a passkey in a browser, and sign for it here
    Add {
        /// What to call it
        #[arg(default_value = "browser", value_parser = super::job_name)]
        name: String,
        #[command(flatten)]
        address: AddressArg,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// List the passkeys that can say yes
    List {
        #[command(flatten)]
        format: Format,
    },
    /// End a passkey, and with it the grants and approvals that it signed
    Remove {
        /// Its name or code
        passkey: String,
    },
}

pub(super) fn passkey(args: PasskeyArgs) -> Result<()> {
    let gate = super::open_gate()?;
    match args.action {
        PasskeyCommand::Add { name, address, confirm } => {
            Key::of(gate.home())?.check()?;
            let link = Link::to_enrol(&gate, &address.settle(&gate)?, name)?;
            remark!("While ", typed("sayso serve"), " runs, open this on the device that is to hold the passkey:");
            say!(&link.url);
            let passkey = loop {
                match link.offered(&gate)? {
                    Some(passkey) => break passkey,
                    None => std::thread::sleep(POLL),
                }
            };
            remark!("Sign only if the browser shows ", bold(passkey.code()), ".");
            super::signing::sign(&gate, &gate.enrolment_statement(passkey), confirm)?;
            say!(good("The passkey can now say yes in the web inbox."));
        }
        PasskeyCommand::List { format } if format.json => terminal::json(&json!({ "passkeys": gate.passkeys()? }))?,
        PasskeyCommand::List { .. } => {
            let enrolled = gate.passkeys()?;
            if enrolled.is_empty() {
                say!("There is no passkey. ", typed("sayso passkey add"), " makes one.");
            }
            for EnrolledPasskey { code, passkey, since } in enrolled {
                say!(code, "  ", bold(passkey.name), dim(format!(" · {} · added {}", passkey.origin, ago(since))));
            }
        }
        PasskeyCommand::Remove { passkey: wanted } => {
            let mut chosen = gate.passkeys()?;
            chosen.retain(|enrolled| enrolled.code == wanted || enrolled.passkey.name == wanted);
            ensure!(!chosen.is_empty(), "there is no such passkey; `sayso passkey list` shows them");
            for EnrolledPasskey { code, passkey, .. } in chosen {
                gate.remove_passkey(&passkey)?;
                say!("Removed ", bold(passkey.name), format!(" ({code}). What it signed no longer counts."));
            }
        }
    }
    Ok(())
}
