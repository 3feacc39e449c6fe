//! `sayso ask`, `sayso task` and `sayso ready`: what agents type.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use consent::Time;
use gate::{Door, NewQuestion, text, time};
use ledger::State;

use serde_json::json;

use crate::terminal::{self, Format, remark, say};

const POLL: Duration = Duration::from_millis(250);

const ABOUT_ASKING: &str = "\
Example:
  sayso ask \"Keep the old endpoint?\" --default keep --parks issue-12

Asking the same again makes no new question, and prints the answer once there is one.
Exit status: 0, but 1 if the owner said no, or if --wait ran out.";

#[derive(clap::Args)]
#[command(after_help = ABOUT_ASKING)]
pub(crate) struct AskArgs {
    question: String,
    /// What you will assume until the owner answers
    #[arg(long, value_name = "TEXT", default_value = "not done")]
    default: String,
    /// A task that cannot go on without the answer
    #[arg(long, value_name = "TASK")]
    parks: Vec<String>,
    /// Wait this long for the answer, such as 5m. A timeout is a no
    #[arg(long, value_name = "TIME", value_parser = time::parse_span)]
    wait: Option<Time>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn ask(args: AskArgs) -> Result<ExitCode> {
    ensure!(!args.question.trim().is_empty(), "the question is empty");
    let (checkpoint, caller) = super::checkpoint(Door::Ask)?;
    let new = NewQuestion { text: args.question, default: args.default, parks: args.parks };
    let mut question = checkpoint.ask(&caller, &new)?;
    let id = question.id;
    if let Some(seconds) = args.wait.filter(|_| question.state == State::Open) {
        remark!(format!("Recorded as {id}. Waiting up to {} for the owner.", time::span(seconds)));
        let deadline = Instant::now() + Duration::from_secs(seconds.unsigned_abs());
        while question.state == State::Open && Instant::now() < deadline {
            std::thread::sleep(POLL);
            question = checkpoint.question(id)?;
        }
    }
    let reply = question.reply.as_deref().unwrap_or("no reason was given");
    match question.state {
        _ if args.format.json => terminal::json(&question)?,
        State::Answered => say!(format!("The owner answered {id}: {reply}")),
        State::Denied => say!(format!("The owner said no to {id}: {reply}")),
        _ if args.wait.is_some() => {
            say!(format!("Nobody answered {id} in time, which is a no. The question stays open."))
        }
        _ if new.parks.is_empty() => say!(format!("Recorded as {id}. Go on, assuming: {}", question.body.default)),
        _ => say!(format!("Recorded as {id}. It parks {}; go on with other tasks.", text::list(&new.parks, 10))),
    }
    let is_no = question.state == State::Denied || (question.state == State::Open && args.wait.is_some());
    Ok(ExitCode::from(u8::from(is_no)))
}

#[derive(clap::Args)]
pub(crate) struct TaskArgs {
    /// Any name, such as issue-13
    task: String,
    /// A task that it depends on. While a question parks that one, this one waits too
    #[arg(long, value_name = "OTHER", required = true, num_args = 1..)]
    after: Vec<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn task(args: &TaskArgs) -> Result<()> {
    let (checkpoint, caller) = super::checkpoint(Door::Ask)?;
    checkpoint.order_task(&caller, &args.task, &args.after)?;
    args.format.begin();
    say!(format!("{} comes after {}.", args.task, text::list(&args.after, 10)));
    args.format.finish(json!({ "task": args.task, "after": args.after }))
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  for task in $(sayso ready issue-12 issue-13); do work \"$task\"; done")]
pub(crate) struct ReadyArgs {
    #[arg(value_name = "TASK", required = true)]
    tasks: Vec<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn ready(args: &ReadyArgs) -> Result<()> {
    let (checkpoint, caller) = super::checkpoint(Door::Ask)?;
    let waits = checkpoint.waits_on(&caller, &args.tasks)?;
    let (ready, parked): (Vec<_>, Vec<_>) =
        args.tasks.iter().zip(waits).partition(|(_, questions)| questions.is_empty());
    let ready: Vec<_> = ready.into_iter().map(|(task, _)| task).collect();
    if args.format.json {
        let parked: Vec<_> =
            parked.iter().map(|(task, questions)| json!({ "task": task, "questions": questions })).collect();
        return terminal::json(&json!({ "ready": ready, "parked": parked }));
    }
    ready.iter().for_each(|task| say!(task));
    Ok(())
}
