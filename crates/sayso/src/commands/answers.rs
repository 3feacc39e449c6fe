//! `sayso approve`, `sayso deny` and `sayso answer`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use consent::Time;
use gate::{Gate, text, time};
use ledger::{Question, QuestionId, State};
use serde_json::json;

use super::questions::spaced;
use crate::terminal::{Confirm, Format, bold, dim, good, say, typed};

#[derive(clap::Args)]
#[command(after_help = "An approval is for that exact action, once. The agent is told of it after its next tool call.")]
pub(crate) struct ApproveArgs {
    /// Held actions, such as q-17
    #[arg(value_name = "QUESTION", required = true)]
    questions: Vec<QuestionId>,
    /// Instead, grant the same things on the same targets for this long, such as 8h
    #[arg(long = "for", value_name = "TIME", value_parser = time::parse_span)]
    life: Option<Time>,
    /// Carry each out now: confined, at its commit, with only its recorded effects allowed
    #[arg(long, conflicts_with_all = ["life", "json"])]
    run: bool,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    format: Format,
}

pub(super) fn approve(args: &ApproveArgs) -> Result<ExitCode> {
    args.format.begin();
    let gate = super::open_gate()?;
    let ids: std::collections::BTreeSet<_> = args.questions.iter().copied().collect();
    let questions = ids.iter().map(|&id| owner::questions::held(&gate, id)).collect::<Result<Vec<_>, _>>()?;
    if args.run {
        questions.iter().try_for_each(|question| run::check_replayable(question).map(drop))?;
    }
    let grants = args.life.map(|life| owner::grants::covering(&questions, time::now() + life)).transpose()?;
    for question in &questions {
        super::questions::show(question, &[], usize::MAX);
        super::questions::show_warnings(question);
        say!();
    }
    let Some(grants) = grants else {
        let mut unsigned = Vec::new();
        for question in &questions {
            // What is approved already can be carried out as it is.
            unsigned.extend((!(args.run && gate.is_approved(question)?)).then(|| question.clone()));
        }
        if !unsigned.is_empty() {
            super::signing::sign(
                &gate,
                &owner::questions::approval_statement(&gate, &unsigned)?,
                args.confirm.if_attended(),
            )?;
        }
        if args.run {
            return super::run::carry_out(&gate, &questions);
        }
        let each = if ids.len() == 1 { "It" } else { "Each" };
        say!(
            good("Approved "),
            bold(text::list(&ids, 20)),
            ". ",
            each,
            " goes through once, when the agent tries it again."
        );
        if questions.iter().all(|question| owner::carry_out::check(question).is_ok()) {
            say!(dim("To carry it out now: "), typed(format!("sayso approve {} --run", spaced(&ids))));
        }
        return args.format.finish(json!({ "approved": ids, "grants": [] })).map(|()| ExitCode::SUCCESS);
    };
    let mut granted = Vec::new();
    for (grant, covered) in grants {
        let id = super::signing::sign_grant(&gate, grant, None, args.confirm.if_attended())?;
        owner::questions::answer_by_grant(&gate, &covered, id)?;
        granted.push(id);
        super::signing::say_granted(id);
    }
    args.format.finish(json!({ "approved": [], "grants": granted })).map(|()| ExitCode::SUCCESS)
}

/// Oldest first.
fn open_questions(gate: &Gate, job: Option<&str>) -> Result<Vec<Question>> {
    gate.ensure_not_remote()?;
    let asked = owner::questions::list(gate, &[State::Open], job, u64::MAX)?;
    Ok(asked.into_iter().rev().map(|asked| asked.question).collect())
}

#[derive(clap::Args)]
pub(crate) struct DenyArgs {
    /// Questions, such as q-17
    #[arg(value_name = "QUESTION", required_unless_present = "all")]
    questions: Vec<QuestionId>,
    /// Instead, every open question
    #[arg(long, conflicts_with = "questions")]
    all: bool,
    /// With --all, only this job's
    #[arg(long, requires = "all", conflicts_with = "questions")]
    job: Option<String>,
    /// What an agent is told if it tries again
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn deny(args: &DenyArgs) -> Result<()> {
    args.format.begin();
    let gate = super::open_gate()?;
    let open = if args.all { open_questions(&gate, args.job.as_deref())? } else { Vec::new() };
    let ids: Vec<_> = open.iter().map(|question| question.id).chain(args.questions.iter().copied()).collect();
    let mut failures = Vec::new();
    for &id in &ids {
        match owner::questions::deny(&gate, id, args.reason.as_deref(), args.all.then_some(State::Open)) {
            Ok(()) => say!("Denied ", bold(id), ". ", dim(owner::questions::subject(&gate.question(id)?))),
            Err(error) => failures.push(error.to_string()),
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    if ids.is_empty() {
        say!("No question is open, so none was denied.");
    }
    args.format.finish(json!({ "denied": ids }))
}

#[derive(clap::Args)]
pub(crate) struct AnswerArgs {
    /// An agent's own question, such as q-18
    #[arg(required_unless_present = "defaults")]
    question: Option<QuestionId>,
    /// Your answer. It is advice, and allows no action
    #[arg(required_unless_present = "defaults")]
    text: Vec<String>,
    /// Instead, answer each of the agents' own open questions with its default
    #[arg(long, conflicts_with = "question")]
    defaults: bool,
    /// With --defaults, only this job's
    #[arg(long, requires = "defaults", conflicts_with = "question")]
    job: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn answer(args: &AnswerArgs) -> Result<()> {
    args.format.begin();
    let gate = super::open_gate()?;
    if let Some(id) = args.question {
        let tasks = answer_one(&gate, id, &args.text.join(" "))?;
        return args.format.finish(json!({ "answered": id, "freed": tasks }));
    }
    let (mut answered, mut freed) = (Vec::new(), Vec::new());
    for question in open_questions(&gate, args.job.as_deref())?.iter().filter(|one| one.body.action.is_none()) {
        freed.extend(answer_one(&gate, question.id, &question.body.default)?);
        say!("  ", dim(format!("{}: {}", owner::questions::subject(question), question.body.default)));
        answered.push(question.id);
    }
    if answered.is_empty() {
        say!("No agent's own question is open, so none was answered.");
    }
    args.format.finish(json!({ "answered": answered, "freed": freed }))
}

fn answer_one(gate: &Gate, id: QuestionId, answer: &str) -> Result<Vec<String>> {
    let tasks = owner::questions::answer(gate, id, answer)?;
    let freed =
        if tasks.is_empty() { String::new() } else { format!(" It no longer parks {}.", text::list(&tasks, 10)) };
    say!("Answered ", bold(id), ".", freed);
    Ok(tasks)
}
