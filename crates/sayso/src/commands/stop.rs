//! `sayso stop` and `sayso resume`.

use anyhow::{Result, ensure};
use consent::Stop;
use hook::shell_quote;
use owner::history::{self, LogFilter};
use serde_json::json;

use crate::terminal::{Confirm, Format, bold, good, notable, remark, say, typed};

#[derive(clap::Args)]
#[command(after_help = "A stop needs no passphrase. Lifting it does.")]
pub(crate) struct StopArgs {
    /// Without one, every job. The id of a run, such as n-4, ends that run alone
    #[arg(value_parser = super::job_name)]
    job: Option<String>,
    /// What each agent is told
    #[arg(long, value_name = "TEXT", default_value = "no reason was given")]
    reason: String,
    /// Stop work on one issue, pull request, host or branch alone, such as 'acme/widgets#12' or 'release/*'
    #[arg(long, value_name = "GLOB", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    target: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn stop(StopArgs { job, reason, target, format }: StopArgs) -> Result<()> {
    format.begin();
    let is_address = target.as_ref().is_some_and(|target| target.contains("://"));
    ensure!(!is_address, "nothing was stopped; write the target like 'acme/widgets#12', example.com or 'release/*'");
    let gate = super::open_gate()?;
    let run =
        job.as_deref().filter(|name| name.starts_with("n-") && target.is_none()).and_then(|name| name.parse().ok());
    if let Some(id) = run {
        owner::stops::stop_run(&gate, id, &reason)?;
        say!(bold(format!("Stopped the run {id}.")), " Its job is not stopped.");
        return format.finish(json!({ "stopped": { "run": id.to_string(), "reason": reason } }));
    }
    let stop = Stop { job, target, reason };
    gate.stop(stop.clone())?;
    say!(bold(format!("Stopped {}.", stop.covers())), " To go on: ", typed(resume_command(&stop)));
    // A mistyped name would leave the real job running.
    let is_unknown = |job: &&String| {
        let filter = LogFilter { job: Some(job), ..LogFilter::default() };
        let entries = history::search(&gate, &filter, 100, std::time::Duration::MAX).map(|page| page.entries);
        *job != gate::INTERACTIVE
            && entries.is_ok_and(|entries| entries.iter().all(|entry| entry.event.event == "stop"))
    };
    if let Some(job) = stop.job.as_ref().filter(is_unknown) {
        remark!(
            notable(format!("No job named {job} has been granted or has done anything. ")),
            "To stop all: ",
            typed("sayso stop")
        );
    }
    format.finish(json!({ "stopped": stop }))
}

pub(super) fn resume_command(stop: &Stop) -> String {
    let job = stop.job.as_ref().map(|job| format!(" {job}"));
    let target = stop.target.as_ref().map(|target| format!(" --target {}", shell_quote(target)));
    format!("sayso resume{}{}", job.unwrap_or_default(), target.unwrap_or_default())
}

#[derive(clap::Args)]
pub(crate) struct ResumeArgs {
    /// Only the stops of this job
    job: Option<String>,
    /// Only the stop of this target
    #[arg(long, value_name = "GLOB")]
    target: Option<String>,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    format: Format,
}

pub(super) fn resume(args: &ResumeArgs) -> Result<()> {
    args.format.begin();
    let gate = super::open_gate()?;
    let is_chosen = |stop: &Stop| {
        (args.job.is_none() || stop.job == args.job) && (args.target.is_none() || stop.target == args.target)
    };
    let (lifted, others): (Vec<_>, Vec<_>) = gate.stops()?.into_iter().partition(|row| is_chosen(&row.stop));
    if !lifted.is_empty() {
        super::signing::sign(&gate, &owner::stops::resume_statement(&gate, &lifted), args.confirm.if_attended())?;
        say!(good("Resumed."));
    } else if others.is_empty() {
        say!("Nothing is stopped.");
    }
    for row in &others {
        say!(format!("Still stopped: {}. To go on: ", row.stop.covers()), typed(resume_command(&row.stop)));
    }
    ensure!(!lifted.is_empty() || others.is_empty(), "no stop is for just that, so nothing was resumed");
    args.format.finish(json!({ "resumed": lifted, "stops": others }))
}
