//! `sayso log`.

use anyhow::Result;
use gate::{text, time};
use ledger::{Entry, NoticeId};
use owner::history::{self, LogFilter};

use crate::terminal::{self, Format, Span, bad, dim, good, notable, say};

#[derive(clap::Args)]
#[command(after_help = "Calls with no effects are not recorded.")]
pub(crate) struct LogArgs {
    /// Only this job's
    job: Option<String>,
    /// Only this run's, such as n-4
    #[arg(long, conflicts_with = "owner")]
    run: Option<NoticeId>,
    /// Only this day's: a date such as 2027-03-01, today or yesterday
    #[arg(long, conflicts_with = "owner")]
    day: Option<String>,
    /// Only those that hold this text, in any letter case
    #[arg(long, conflicts_with = "owner")]
    text: Option<String>,
    /// How many of the latest entries [default: 50, or all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u64>,
    /// Those of this customer of your server
    #[arg(long, value_parser = super::token::owner)]
    owner: Option<String>,
    /// Print all that is kept of that customer, as JSON
    #[arg(long, requires = "owner", conflicts_with_all = ["job", "limit"])]
    export: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) fn log(args: &LogArgs) -> Result<()> {
    let limit = args.limit.unwrap_or(if args.format.json { u64::MAX } else { 50 });
    let gate = super::open_gate()?;
    let [job, day, text] = [&args.job, &args.day, &args.text].map(Option::as_deref);
    let filter = LogFilter { job, run: args.run, day, text, before: None };
    let entries = match args.owner.as_ref().map(|owner| gate.for_owner(owner)) {
        Some(theirs) if args.export => {
            return terminal::json(&serde_json::json!(owner::customers::export(&theirs)?));
        }
        Some(theirs) if theirs.owner() != gate::LOCAL_OWNER => owner::customers::log(&theirs, job, limit)?,
        _ => history::search(&gate, &filter, limit, std::time::Duration::MAX)?.entries,
    };
    if args.format.json {
        return terminal::json(&serde_json::json!({ "entries": entries }));
    }
    if entries.is_empty() {
        let is_filtered = args.run.is_some() || day.or(text).is_some();
        say!(if is_filtered { "No entry matches." } else { "Nothing has been recorded yet." });
    }
    let job_width =
        entries.iter().filter_map(|entry| entry.job.as_ref()).map(|job| job.chars().count()).max().unwrap_or(0);
    // The latest comes last, next to the prompt.
    for Entry { at, job, event, .. } in entries.iter().rev() {
        let name = format!("{:9}", event.event);
        let name: Span = match event.event.as_str() {
            "proceed" => good(name),
            "hold" => notable(name),
            "refuse" | "stop" => bad(name),
            _ => name.into(),
        };
        let lead = format!("{} {:job_width$} ", time::local(*at, "%b %e %H:%M"), job.as_deref().unwrap_or_default());
        let code = event.code.map(|code| code.name().to_owned());
        let tail = text::line(&code.iter().chain(&event.ids).cloned().collect::<Vec<_>>().join(" "), 40);
        let room = terminal::width().saturating_sub(lead.len() + tail.len() + 11).clamp(20, 400);
        say!(dim(lead), name, text::line(&event.text, room), dim(format!("  {tail}")));
        if let Some(reason) = history::reason(event) {
            terminal::paragraph(" ".repeat(job_width + 23), &text::line(&terminal::with_tildes(&reason), 400));
        }
    }
    Ok(())
}
