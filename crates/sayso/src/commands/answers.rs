//! `sayso approve`, `sayso deny` and `sayso answer`.

use std::process::ExitCode;

use anyhow::Result;
use consent::Time;
use gate::{text, time};
use ledger::QuestionId;
use serde_json::json;

use crate::terminal::{Confirm, Format, bold, good, say};

#[derive(clap::Args)]
#[command(after_help = "An approval is for that exact action, once. The agent is told of it after its next tool call.")]
pub(crate) struct ApproveArgs {
    /// Held actions, such as q-17
    #[arg(value_name = "QUESTION", required = true)]
    questions: Vec<QuestionId>,
    /// Instead, grant the same things on the same targets for this long, such as 8h
    #[arg(long = "for", value_name = "TIME", value_parser = time::parse_span)]
    life: Option<Time>,
    /// Carry each shell command out now: confined, at its commit, with only its recorded effects allowed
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
            return super::run::carry_out(&questions);
        }
        let each = if ids.len() == 1 { "It" } else { "Each" };
        say!(
            good("Approved "),
            bold(text::list(&ids, 20)),
            ". ",
            each,
            " goes through once, when the agent tries it again."
        );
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

#[derive(clap::Args)]
pub(crate) struct DenyArgs {
    /// Questions, such as q-17
    #[arg(value_name = "QUESTION", required = true)]
    questions: Vec<QuestionId>,
    /// What an agent is told if it tries again
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn deny(args: &DenyArgs) -> Result<()> {
    args.format.begin();
    let gate = super::open_gate()?;
    for &id in &args.questions {
        owner::questions::deny(&gate, id, args.reason.as_deref(), None)?;
        say!("Denied ", bold(id), ".");
    }
    args.format.finish(json!({ "denied": args.questions }))
}

#[derive(clap::Args)]
pub(crate) struct AnswerArgs {
    /// An agent's own question, such as q-18
    question: QuestionId,
    /// Your answer. It is advice, and allows no action
    #[arg(required = true)]
    text: Vec<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn answer(args: &AnswerArgs) -> Result<()> {
    args.format.begin();
    let tasks = owner::questions::answer(&super::open_gate()?, args.question, &args.text.join(" "))?;
    let freed =
        if tasks.is_empty() { String::new() } else { format!(" It no longer parks {}.", text::list(&tasks, 10)) };
    say!("Answered ", bold(args.question), ".", freed);
    args.format.finish(json!({ "answered": args.question, "freed": tasks }))
}
