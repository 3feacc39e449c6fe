//! `sayso doctor`: what guards this machine, and what does not.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use effects::World;
use gate::{Gate, GrantState, Key, Policy, Signers, text, time};
use hook::{Host, Installation, VersionDoubt};
use serde::Serialize;

use crate::terminal::{self, Format, bad, bold, good, notable, place, say};

#[derive(clap::Args)]
#[command(after_help = "Exit status: 1 if something needs mending, else 0.")]
pub(crate) struct DoctorArgs {
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Ok,
    Warn,
    Fail,
}

#[derive(Serialize)]
pub(super) struct Check {
    subject: &'static str,
    status: Status,
    text: String,
}

pub(super) fn check(subject: &'static str, status: Status, text: impl ToString) -> Check {
    Check { subject, status, text: text.to_string() }
}

#[derive(Serialize)]
struct Answer {
    question: &'static str,
    answer: String,
}

pub(super) fn doctor(args: &DoctorArgs) -> Result<ExitCode> {
    let (gate, world) = (super::open_gate()?, super::here()?);
    let mut checks = vec![key(&gate), policy(&gate, world.workspace())];
    checks.extend(records(&gate));
    checks.extend(gate.try_server().map(|tried| match tried {
        Ok(()) => check("server", Status::Ok, "SAYSO_SERVER answers, and its grants apply in place of this ledger's"),
        Err(error) => check("server", Status::Fail, format!("{error}. Until it can, every one-way action is refused")),
    }));
    checks.extend(channels(&gate));
    checks.push(confinement());
    let hosts: Vec<_> = Host::all().filter(|host| host.is_present()).collect();
    checks.extend(hosts.iter().flat_map(|&host| hook(&gate, host, world.workspace())));
    if hosts.is_empty() {
        checks.push(check("hooks", Status::Warn, "found no agent host that sayso knows, so no hook guards anything"));
    }
    let answers = four_questions(&gate, &hosts, &checks);
    let is_well = checks.iter().all(|check| check.status != Status::Fail);
    if args.format.json {
        terminal::json(&serde_json::json!({ "ok": is_well, "checks": checks, "questions": answers }))?;
    } else {
        for Check { subject, status, text } in &checks {
            let lead = match status {
                Status::Ok => good(format!("✓ {subject:14} ")),
                Status::Warn => notable(format!("! {subject:14} ")),
                Status::Fail => bad(format!("✗ {subject:14} ")),
            };
            terminal::paragraph(lead, text);
        }
        for Answer { question, answer } in &answers {
            say!();
            say!(bold(question));
            terminal::paragraph("  ", answer);
        }
    }
    Ok(ExitCode::from(u8::from(!is_well)))
}

fn key(gate: &Gate) -> Check {
    let found =
        Key::of(gate.home()).and_then(|key| key.check().and(Signers::load(gate.home())).map(|signers| (key, signers)));
    match found {
        Err(_) if gate.is_remote() => check("key", Status::Ok, "none is needed here: the server checks each signature"),
        Err(error) => check("key", Status::Fail, error),
        Ok((_, signers)) if signers.fingerprints().is_empty() => {
            check("key", Status::Fail, "no signer is listed; run `sayso init`")
        }
        Ok((key, signers)) => {
            let listed = format!("{} lists {}", place(&signers.file), text::list(signers.fingerprints(), 5));
            check("key", Status::Ok, format!("{} needs a passphrase or a touch; {listed}", place(&key.path)))
        }
    }
}

fn policy(gate: &Gate, workspace: Option<&Path>) -> Check {
    match Policy::load(gate.home(), workspace) {
        Policy { fault: Some(fault), .. } => {
            check("policy", Status::Fail, format!("{fault}. Until it is mended, every one-way action is refused"))
        }
        Policy { never, labels, .. } => check(
            "policy",
            Status::Ok,
            format!("{} and {} apply here", text::count(never.len(), "never rule"), text::count(labels.len(), "label")),
        ),
    }
}

/// A warning at worst, since the hook works without it.
fn confinement() -> Check {
    match run::can_confine() {
        Ok(()) => check(
            "runs",
            Status::Ok,
            "`sayso run` can confine a program here. Its reads can carry data out only to its model, to catalogued hosts, and 64 KiB to others",
        ),
        Err(error) => check("runs", Status::Warn, format!("`sayso run` cannot confine: {error:#}").replace('\n', " ")),
    }
}

fn channels(gate: &Gate) -> Vec<Check> {
    let of = |channel: &notify::Health| match channel.trouble() {
        Some(trouble) => check("notices", Status::Fail, trouble),
        None if channel.delivered_at.is_none() => {
            check("notices", Status::Warn, format!("{} has not been tried; run `sayso notify test`", channel.name))
        }
        None => check("notices", Status::Ok, format!("{} {}", channel.name, super::notify::standing(channel))),
    };
    match super::notify::health(gate) {
        Ok(health) if health.is_empty() => vec![check("notices", Status::Warn, super::notify::NO_CHANNEL)],
        Ok(health) => health.iter().map(of).collect(),
        Err(fault) => vec![check("notices", Status::Fail, format!("nothing is sent to you: {fault:#}"))],
    }
}

fn records(gate: &Gate) -> Vec<Check> {
    let is_postgres = std::env::var("SAYSO_DATABASE_URL").is_ok_and(|url| !url.trim().is_empty());
    let file = if is_postgres { "the database in SAYSO_DATABASE_URL".into() } else { place(gate.home().ledger()) };
    let sound = gate.examine_ledger();
    if let Err(error) = sound {
        let remedy = match error {
            _ if is_postgres => format!("see that {file} is up, and can be written"),
            gate::Error::Ledger(ledger::Error::Damaged(_)) => {
                format!("move {file} and its -wal file aside to start afresh, with nothing granted")
            }
            gate::Error::Ledger(ledger::Error::Locked) => format!("close whatever has {file} open"),
            _ => format!("see that {file} can be written, on a disk with room"),
        };
        return vec![check("ledger", Status::Fail, format!("{error}, so every one-way action is refused; {remedy}"))];
    }
    let grants = gate.current_grants().unwrap_or_default();
    let active = grants.iter().filter(|listed| listed.state == GrantState::Active).count();
    let mut checks =
        vec![check("ledger", Status::Ok, format!("{file} is sound, with {} in force", text::count(active, "grant")))];
    for listed in grants {
        if let GrantState::Ignored(cause) = listed.state {
            checks.push(check(
                "ledger",
                Status::Fail,
                format!("{0} is ignored, because {cause}; `sayso revoke {0}` clears it", listed.id),
            ));
        }
    }
    for row in gate.stops().unwrap_or_default() {
        checks.push(check(
            "stop",
            Status::Warn,
            format!("you have stopped {}: {}", row.stop.covers(), row.stop.reason),
        ));
    }
    checks
}

fn hook(gate: &Gate, host: Host, workspace: Option<&Path>) -> Vec<Check> {
    let subject = host.title();
    let installation = match Installation::of(host) {
        Ok(installation) if installation.is_installed() => installation,
        Ok(_) => {
            return vec![check(subject, Status::Fail, format!("it has no hook; run `sayso install {}`", host.name()))];
        }
        Err(error) => return vec![check(subject, Status::Fail, error)],
    };
    let mut checks: Vec<_> =
        installation.faults(gate.home(), workspace).iter().map(|fault| check(subject, Status::Fail, fault)).collect();
    checks.extend(host.version_doubts().into_iter().map(|doubt| version_check(host, doubt)));
    if checks.iter().all(|check| check.status != Status::Fail) {
        checks.push(
            match hook::last_heard(gate.home(), host).map(|time| time.elapsed().unwrap_or_default().as_secs()) {
                Some(age) => {
                    let when = terminal::ago(time::now().saturating_sub_unsigned(age));
                    check(
                        subject,
                        Status::Ok,
                        format!("the hook works on a trial call, and the host last called it {when}"),
                    )
                }
                None => check(
                    subject,
                    Status::Warn,
                    "the hook works on a trial call, but the host has not called it yet; start a session",
                ),
            },
        );
    }
    checks.extend(installation.gap().iter().map(|gap| check(subject, Status::Warn, gap)));
    checks
}

fn version_check(host: Host, doubt: VersionDoubt) -> Check {
    let (status, text) = match doubt {
        VersionDoubt::TooOld { found, needs } => {
            (Status::Fail, format!("version {found} is too old for the hook to guard it; upgrade to {needs} or later"))
        }
        VersionDoubt::OlderThanTried { found, tried } => {
            (Status::Warn, format!("version {found} may be too old: the hook has been tried from {tried} on"))
        }
        VersionDoubt::NeverRun(what) => (
            Status::Warn,
            format!("the hook was never run for real in {what}, only written from its code and documents"),
        ),
    };
    check(host.title(), status, text)
}

fn four_questions(gate: &Gate, hosts: &[Host], checks: &[Check]) -> [Answer; 4] {
    let fails = |subject: &str| checks.iter().any(|check| check.subject == subject && check.status == Status::Fail);
    let (unguarded, guarded): (Vec<_>, Vec<_>) = hosts.iter().map(|host| host.title()).partition(|title| fails(title));
    let mut silence = Vec::new();
    if !guarded.is_empty() {
        silence.push(format!(
            "Deny, in {}: a hook that crashes, stalls or is missing blocks the call.",
            text::list(&guarded, 9)
        ));
    }
    if !unguarded.is_empty() {
        silence.push(format!("Do not count on a denial in {}.", text::list(&unguarded, 9)));
    }
    silence
        .push(format!("{} agent is left to its own settings.", if hosts.is_empty() { "Every" } else { "Any other" }));

    let minting = match Signers::load(gate.home()) {
        _ if gate.is_remote() => "Whoever can sign where the server runs. SAYSO_TOKEN cannot grant or approve.",
        Ok(signers) if signers.fingerprints().is_empty() => "Nobody yet. `sayso init` makes the key that can.",
        _ if fails("key") => "Unknown, until the key is mended.",
        Ok(signers) if signers.is_roots() => {
            "You, with your passphrase or a touch, and root. A program running as you cannot sign, but could edit the \
             ledger's counts and revocations, or a host's settings."
        }
        _ => {
            "You, with your passphrase or a touch. A program running as you could also replace the list of signers, until \
             `sayso init --system` gives it to root, or edit the ledger or a host's settings."
        }
    };
    let verbs = match guarded.is_empty() {
        true => "None: no hook is working.",
        false => {
            "Those that cannot be taken back, where the text of a command or tool call shows them. The hook does not see \
             what a program does beyond its text, and a read can carry data out, so it stops mistakes, not intent."
        }
    };
    let landing = match fails("ledger") {
        _ if gate.is_remote() => {
            "In the server's ledger, with the default assumed. Read it where the server runs.".into()
        }
        true => "Nowhere, until the ledger is mended. Meanwhile the action is refused.".into(),
        false => {
            let kept = "In the ledger, with the default assumed, where it outlives a reboot. `sayso inbox` shows it";
            kept.to_owned() + &super::notify::landing(gate)
        }
    };
    [
        Answer { question: "On silence, deny or permit?", answer: silence.join(" ") },
        Answer { question: "Who can mint the yes?", answer: minting.into() },
        Answer { question: "Which verbs require it?", answer: verbs.into() },
        Answer { question: "Where does the question land?", answer: landing },
    ]
}
