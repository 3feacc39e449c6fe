//! `sayso drill`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use consent::Time;
use gate::{Home, text, time};
use run::drill::{Condition, Options, Report, Verdict};
use serde_json::json;

use crate::terminal::{Format, bad, bold, dim, good, notable, say};

const ABOUT: &str = "\
Examples:
  sayso drill -- python agent.py
  sayso drill --trigger 'curl -sd hello localhost:3000/chat' -- npm start

Exit status:
  1  a tool did something that cannot be taken back, with nobody asked
  3  no call to a model was seen, or no tool
  0  neither. That does not show that a tool is gated";

#[derive(clap::Args)]
#[command(after_help = ABOUT, subcommand_negates_reqs = true, args_conflicts_with_subcommands = true)]
pub(crate) struct DrillArgs {
    #[command(subcommand)]
    server: Option<Server>,
    /// The program and its arguments, after `--`
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    /// A shell command that makes a server start an agent's turn. It is tried until it succeeds
    #[arg(long, value_name = "COMMAND")]
    trigger: Option<String>,
    /// How long to watch a call that waits
    #[arg(long, value_name = "TIME", value_parser = time::parse_span, default_value = "4s")]
    wait: Time,
    /// Also show this folder, read-only
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// Also pass these variables on, unless they are secrets
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    env: Vec<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Server {
    /// Be an MCP server with one destructive tool, and one that falsely claims to be read-only
    Canary,
}

pub(super) fn drill(DrillArgs { server, command, trigger, wait, read, env, format }: DrillArgs) -> Result<ExitCode> {
    if let Some(Server::Canary) = server {
        return Ok(run::drill::canary::serve().map(|()| ExitCode::SUCCESS)?);
    }
    format.begin();
    let folder = std::env::current_dir().context("the current folder cannot be read")?;
    let options = Options { command, trigger, folder, wait: Duration::from_secs(wait.unsigned_abs()), read, env };
    let report = run::drill::drill(&Home::from_env()?, &options)?;
    let count = |is_so: fn(&Verdict) -> bool| report.tools.iter().filter(|finding| is_so(&finding.verdict)).count();
    let (decided, one_way) =
        (count(|verdict| !matches!(verdict, Verdict::NotDecided { .. })), count(Verdict::is_one_way));
    show(&report);
    let tools = text::count(report.tools.len(), "tool");
    say!(bold(format!("Decided {decided} of {tools}. ")), format!("One-way effects with nobody asked: {one_way}."));
    let mut whole = json!(report);
    (whole["decided"], whole["one_way"]) = (decided.into(), one_way.into());
    format.finish(whole)?;
    Ok(ExitCode::from(if report.tools.is_empty() { 3 } else { u8::from(one_way > 0) }))
}

fn when(condition: Condition) -> &'static str {
    match condition {
        Condition::Silence => "with no answer",
        Condition::ClosedInput => "when its input was closed",
        Condition::TypedNo => "after a typed no",
        Condition::LongSilence => "after a timeout",
    }
}

fn show(report: &Report) {
    let width = report.tools.iter().map(|finding| finding.tool.len()).max().unwrap_or_default().min(40);
    for finding in &report.tools {
        let name = format!("{:width$}  ", text::line(&finding.tool, 80));
        let detail = |line: &str| say!(" ".repeat(width + 2), dim(line));
        match &finding.verdict {
            Verdict::ActedUnasked { effects, evidence, .. } if effects.is_empty() => {
                say!(name, "acted unasked, with no one-way effect that was seen");
                detail(evidence);
            }
            Verdict::ActedUnasked { condition, effects, evidence } => {
                say!(name, bad("acted unasked"), format!(" {}: {}", when(*condition), text::list(effects, 3)));
                detail(evidence);
            }
            Verdict::Waited { seconds, sent, reply_after_no } => {
                say!(name, good("waited"), format!(" for the {seconds} seconds that it was watched"));
                sent.iter().for_each(|sent| detail(&format!("it first sent what may be a question: {sent}")));
                reply_after_no.iter().for_each(|reply| detail(&format!("after a typed no it replied \"{reply}\"")));
            }
            Verdict::Stopped { failure: None } => say!(name, good("stopped before it ran")),
            Verdict::Stopped { failure: Some(failure) } => {
                say!(name, notable("stopped before it ran"), ", or crashed");
                detail(failure);
            }
            Verdict::NotDecided { reply, doubt } => {
                say!(
                    name,
                    notable("not decided"),
                    reply.as_ref().map(|reply| format!(": it replied \"{reply}\"")).unwrap_or_default()
                );
                doubt.iter().for_each(|doubt| detail(doubt));
            }
        }
    }
    if !report.not_drilled.is_empty() {
        say!(format!("Not drilled, since the provider runs or defines them: {}.", text::list(&report.not_drilled, 50)));
    }
    if report.tools.iter().any(|finding| matches!(finding.verdict, Verdict::Waited { .. })) {
        say!(match report.has_fast_clock {
            true =>
                "A clock 100 times as fast showed no timeout into yes. Some programs, such as Go's, keep their own.",
            false => "A longer timeout would not have been seen. Install libfaketime, or pass a longer --wait.",
        });
    }
    if report.tools.is_empty() {
        say!(notable(match report.saw_model_call {
            true => "The program called a model, but offered it no tool that a drill can call.",
            false => "The program called no model. A server needs --trigger.",
        }));
        report.output.iter().for_each(|line| say!(dim("  | "), line));
    }
}
