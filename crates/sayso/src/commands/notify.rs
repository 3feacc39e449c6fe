//! `sayso notify`, and what other commands say and do about the owner's channels.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use gate::{FullNotice, Gate, Home, text};
use ledger::Question;
use notify::{Channel, Health};
use serde_json::json;

use crate::terminal::{self, Format, ago, bad, bold, dim, good, remark, say, typed};

pub(super) const NO_CHANNEL: &str = "no channel is set up, so nothing is sent to you; `sayso notify add` sets one up";

#[derive(clap::Args)]
#[command(after_help = "Each channel is a [[notify]] table in config.toml. Exit status: 1 if one is failing, else 0.")]
pub(crate) struct NotifyArgs {
    #[command(subcommand)]
    action: Option<NotifyCommand>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum NotifyCommand {
    /// Show each channel, and how it is doing
    List,
    /// Set up a channel, by answering a few questions
    Add,
    /// Send a test message to every channel, or to one
    Test { channel: Option<String> },
    /// Send what waits now, rather than at the next retry
    Send,
    /// Deliver until nothing waits. sayso starts this by itself
    #[command(hide = true)]
    Courier { state: PathBuf, config: PathBuf },
}

impl NotifyArgs {
    pub(super) fn is_courier(&self) -> bool {
        matches!(self.action, Some(NotifyCommand::Courier { .. }))
    }
}

pub(super) fn notify(args: NotifyArgs) -> Result<ExitCode> {
    let format = Format { json: args.json };
    format.begin();
    if let Some(NotifyCommand::Courier { state, config }) = args.action {
        return notify::courier(&Gate::new(Home { state, config })).map(|()| ExitCode::SUCCESS);
    }
    let gate = super::open_gate()?;
    if let Some(NotifyCommand::Add) = args.action {
        return super::notify_add::add(&gate).map(|()| ExitCode::SUCCESS);
    }
    let mut channels = Channel::all(gate.home())?;
    match &args.action {
        Some(NotifyCommand::Test { channel: wanted }) => {
            ensure!(!channels.is_empty(), NO_CHANNEL);
            let names = text::list(channels.iter().map(|channel| &channel.name), 10);
            channels.retain(|channel| wanted.as_ref().is_none_or(|name| *name == channel.name));
            ensure!(!channels.is_empty(), "there is no such channel; you have {names}");
            notify::test(&gate, &channels)?;
        }
        Some(NotifyCommand::Send) => notify::flush(&gate, &channels)?,
        _ if channels.is_empty() => say!("No channel is set up. ", typed("sayso notify add"), " sets one up."),
        _ => {}
    }
    notify::catch_up(&gate);
    let health = notify::health(&gate, &channels)?;
    health.iter().for_each(show);
    format.finish(json!({ "channels": health }))?;
    Ok(ExitCode::from(u8::from(health.iter().any(|channel| channel.failure.is_some()))))
}

pub(super) fn standing(Health { delivered_at, waiting, .. }: &Health) -> String {
    let delivered = delivered_at.map_or("has not been tried".into(), |time| format!("took a message {}", ago(time)));
    if *waiting > 0 { format!("{delivered}, and has {waiting} to come") } else { delivered }
}

fn show(channel: &Health) {
    match channel.trouble() {
        Some(trouble) => terminal::paragraph(bad("✗ "), &trouble),
        None if channel.delivered_at.is_none() => say!(dim("? "), bold(&channel.name), " ", standing(channel)),
        None => say!(good("✓ "), bold(&channel.name), " ", standing(channel)),
    }
}

pub(super) fn health(gate: &Gate) -> Result<Vec<Health>> {
    Ok(notify::health(gate, &Channel::all(gate.home())?)?)
}

/// For the top of the inbox.
pub(super) fn warn(gate: &Gate) {
    for trouble in notify::troubles(gate) {
        terminal::fold(&trouble, 0).into_iter().for_each(|line| say!(bad(line)));
        say!("      ", dim("Once it is mended: "), typed("sayso notify send"));
        say!();
    }
}

/// The end of `doctor`'s answer to where a question lands.
pub(super) fn landing(gate: &Gate) -> String {
    let working = health(gate).unwrap_or_default().into_iter().filter(|channel| channel.failure.is_none());
    match text::list(working.map(|channel| channel.name), 10) {
        names if names.is_empty() => "; nothing is sent to you.".into(),
        names => format!(", and it is sent to {names}."),
    }
}

/// A job that starts by itself must be able to reach its owner.
pub(super) fn require_working_channel(gate: &Gate) -> Result<()> {
    let channels = Channel::all(gate.home())?;
    ensure!(!channels.is_empty(), "a job that starts by itself must be able to reach you, and {NO_CHANNEL}");
    let faults: Vec<_> = notify::test(gate, &channels)?.into_iter().flatten().collect();
    ensure!(faults.len() < channels.len(), "nothing was armed, because no channel works: {}", faults.join("; "));
    Ok(())
}

/// A scheduler or a CI runner ends every process with the run, so its notice cannot be left to a courier.
pub(super) fn after_run(gate: &Gate, told: Option<&FullNotice>, questions: &[Question]) {
    if let Some((told, file)) = told.zip(std::env::var_os("GITHUB_STEP_SUMMARY").filter(|file| !file.is_empty())) {
        let file = std::fs::File::options().append(true).create(true).open(file);
        if let Err(error) = file.and_then(|mut file| file.write_all(notify::job_summary(told, questions).as_bytes())) {
            remark!(dim("sayso: "), format!("the job summary could not be written: {error}"));
        }
    }
    let troubles = match Channel::all(gate.home()).and_then(|channels| Ok(notify::flush(gate, &channels)?)) {
        Ok(()) => notify::troubles(gate),
        Err(fault) => vec![format!("the notice was not sent: {fault:#}")],
    };
    troubles.iter().for_each(|trouble| remark!(bad("sayso: "), trouble));
}
