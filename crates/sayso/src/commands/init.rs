//! `sayso init`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use gate::{Claim, Gate, Key, Signers};

use crate::terminal::{Format, dim, good, place, say, typed};

const STARTER_POLICY: &str = "\
# What no grant or approval reaches. Everything that one rule names must match.
#
# [[never]]
# capability = \"git.rewrite\"
# branch = [\"main\", \"release/*\"]
#
# [[never]]
# host = \"*.gov\"

# Your own commands and endpoints that cannot be taken back.
#
# [[label]]
# command = \"acmectl ship\"
# effect = \"deploy\"
# name = \"production\"
";

#[derive(clap::Args)]
pub(crate) struct InitArgs {
    /// Use this SSH key, which must need a passphrase or a touch
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Give the list of signers to root, through sudo, so that no program of yours can change it
    #[arg(long)]
    system: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) fn init(args: &InitArgs) -> Result<()> {
    args.format.begin();
    let gate = super::open_gate()?;
    let home = gate.home();
    let is_set_up = !Signers::load(home)?.fingerprints().is_empty();
    let key = match (&args.key, is_set_up) {
        (None, true) => Key::of(home).map_err(|_| {
            anyhow::anyhow!(
                "a signer is listed, but its key is not known; to start afresh, delete {}",
                Signers::own_file(home).display()
            )
        })?,
        (None, false) => {
            say!("Choose a passphrase. You will type it for every yes, which keeps agents from saying yes for you.");
            say!("It cannot be empty, whatever OpenSSH's prompt says.");
            Key::create(home)?
        }
        (Some(path), false) => Key::adopt(home, path)?,
        (Some(path), true) => change_key(&gate, &Key { path: std::path::absolute(path)? })?,
    };
    key.check()?;
    gate.ledger()?;
    if !home.policy().exists() {
        gate::write_atomically(&home.policy(), STARTER_POLICY.as_bytes())?;
    }
    if args.system {
        give_to_root(&gate)?;
    }
    let signers = Signers::load(home)?;
    say!(good(if is_set_up && args.key.is_none() && !args.system {
        "sayso was already set up."
    } else {
        "sayso is set up."
    }));
    say!(dim("  key      "), place(&key.path));
    say!(dim("  signers  "), place(&signers.file));
    say!(dim("  policy   "), place(home.policy()));
    say!(dim("  records  "), place(&home.state));
    super::notify_add::offer(&gate);
    if let Err(error) = super::starter::offer(&gate) {
        crate::terminal::report(&error);
    }
    if signers.is_roots() && args.key.is_some() && !args.system {
        say!("The new key counts once you have run ", typed("sayso init --system"), " again.");
    } else if !is_set_up {
        say!("Next: ", typed("sayso install"), " adds the hook to your agent hosts.");
    }
    let [key, signers, policy, state] =
        [&key.path, &signers.file, &home.policy(), &home.state].map(|path| path.display().to_string());
    args.format.finish(serde_json::json!({ "key": key, "signers": signers, "policy": policy, "state": state }))
}

/// A new signer is a yes like any other, or `init` would be a way to mint one.
fn change_key(gate: &Gate, new: &Key) -> Result<Key> {
    new.check()?;
    let present = Key::of(gate.home())?;
    if present.path != new.path {
        let key = new.path.display().to_string();
        say!("First your present key must agree to the new one.");
        gate.accept(&present.sign(&gate.statement(format!("Let the key {key} sign."), Claim::AddSigner { key }))?)?;
        say!("Now the new key.");
    }
    Ok(Key::adopt(gate.home(), &new.path)?)
}

fn give_to_root(gate: &Gate) -> Result<()> {
    let (own, system) = (Signers::own_file(gate.home()), Signers::system_file());
    let script = r#"umask 022 && mkdir -p "${2%/*}" && install -m 644 "$1" "$2""#;
    let mut command = Command::new(if system.ends_with("0") { "env" } else { "sudo" });
    let status =
        command.args(["/bin/sh", "-c", script, "sh"]).args([&own, &system]).status().context("cannot start sudo")?;
    ensure!(status.success(), "{} could not be copied to {}", own.display(), system.display());
    Ok(())
}
