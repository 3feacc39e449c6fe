//! `sayso notify add`, which `sayso init` offers too.

use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use gate::Gate;
use notify::Channel;

use crate::terminal::{self, Confirm, dim, good, place, say, typed};

/// Each kind's keys, with what to ask for each. The first names the kind. A blank answer leaves a key out.
const KINDS: [&[(&str, &str)]; 6] = [
    &[("desktop", "")],
    &[("ntfy", "The topic's address, such as https://ntfy.sh/a-long-random-name"), ("token", "Access token, if any")],
    &[("slack", "The incoming webhook's address")],
    &[
        ("mail", "Your address"),
        ("smtp", "The server, such as smtps://mail.example.com"),
        ("user", "User name, if any"),
        ("password", "Password, if any (it is shown as you type)"),
    ],
    &[("webhook", "The endpoint's address"), ("secret", "Its secret, whsec_…")],
    &[("command", "The program's path")],
];

pub(super) fn offer(gate: &Gate) {
    if !Channel::all(gate.home()).is_ok_and(|channels| channels.is_empty()) {
        return;
    }
    let is_wanted =
        Confirm { yes: false }.ask("Have questions and notices sent to your desktop, phone or mail?").is_ok();
    if !is_wanted || add(gate).inspect_err(terminal::report).is_err() {
        say!("To have questions and notices sent to you: ", typed("sayso notify add"));
    }
}

fn ask(prompt: &str) -> Result<String> {
    write!(std::io::stderr(), "{prompt}: ")?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().to_owned())
}

/// Saves a channel only once it has taken a message.
pub(super) fn add(gate: &Gate) -> Result<()> {
    let file = gate.home().policy();
    ensure!(terminal::is_attended(), "there is no terminal to ask at; add a [[notify]] table to {}", place(&file));
    let names = KINDS.map(|keys| keys[0].0);
    let kind = ask(&format!("Which channel ({})", names.join(", ")))?.to_lowercase();
    let keys = KINDS.into_iter().find(|keys| keys[0].0 == kind).context("there is no such channel")?;
    let mut table = String::from("\n[[notify]]\n");
    for &(key, prompt) in keys {
        let value = if key == "desktop" { true.into() } else { toml::Value::from(ask(prompt)?) };
        match key {
            _ if value.as_str() == Some("") => {}
            "command" => table += &format!("{key} = [{value}]\n"),
            _ => table += &format!("{key} = {value}\n"),
        }
    }
    let before = if file.exists() { std::fs::read_to_string(&file)? } else { String::new() };
    let after = before + &table;
    let added = Channel::parse(&after).context("nothing was saved")?.pop().context("nothing was saved")?;
    std::fs::create_dir_all(&gate.home().config)?;
    if let [Some(fault)] = &notify::test(gate, &[added])?[..] {
        bail!("nothing was saved, because the test message failed: {fault}");
    }
    // A file that is kept among dotfiles stays a link.
    gate::write_atomically(&file.canonicalize().unwrap_or(file.clone()), after.as_bytes())?;
    notify::catch_up(gate);
    say!(good("A test message was sent."), dim(format!(" The channel is in {}.", place(&file))));
    Ok(())
}
