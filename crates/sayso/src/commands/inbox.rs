//! `sayso inbox`: what waits for the owner, then what was done.

use anyhow::Result;
use consent::dollars;
use gate::{FullNotice, FullQuestion, Gate, GrantState, text};
use ledger::{Item, Notice, Outcome, State};
use owner::notices::{self, way_back};
use serde_json::json;

use super::questions;
use crate::terminal::{self, Format, Span, ago, bad, bold, dim, good, notable, place, say, typed};

const INDENT: &str = "      ";

/// How much a first look shows.
const QUESTIONS: usize = 20;
const LINES_OF_AN_ACTION: usize = 6;
const NOTICES: usize = 12;
const ITEMS: usize = 12;
const SNAPSHOTS: usize = 3;

#[derive(clap::Args)]
pub(crate) struct InboxArgs {
    /// Only this job's
    job: Option<String>,
    /// Leave nothing out, and include notices that you have cleared
    #[arg(long)]
    all: bool,
    /// Afterwards, take the notices that were shown out of the inbox. Questions stay, and undo still works
    #[arg(long)]
    clear: bool,
    /// Read at most this many notices
    #[arg(long, value_name = "N", default_value_t = 1000)]
    limit: u64,
    #[command(flatten)]
    format: Format,
}

pub(super) fn inbox(args: &InboxArgs) -> Result<()> {
    let (gate, job) = (super::open_gate()?, args.job.as_deref());
    // The inbox must open even when nothing can be written.
    let _ = gate.remind_of_expiry();
    let asked = owner::questions::list(&gate, &[State::Open], job, u64::MAX)?;
    let full = if args.all { notices::all(&gate, job, args.limit)? } else { notices::unread(&gate, job, args.limit)? };
    if args.format.json {
        let notices: Vec<_> = full.iter().map(|full| as_json(full, &gate)).collect();
        let (stops, channels) = (gate.stops()?, super::notify::health(&gate).ok());
        terminal::json(&json!({ "questions": asked, "notices": notices, "stops": stops, "channels": channels }))?;
    } else {
        warn(&gate)?;
        show(&asked, &full, &gate, args);
    }
    if let Some(newest) = full.first().filter(|_| args.clear) {
        // Snapshots are only counted, so seeing the count is reading them.
        let (snapshots, done): (Vec<_>, Vec<_>) = full.iter().partition(|full| full.is_snapshot());
        let unseen = if args.all || args.format.json { 0 } else { done.len().saturating_sub(NOTICES) };
        let shown: Vec<_> = done[..done.len() - unseen].iter().chain(&snapshots).map(|full| full.notice.id).collect();
        let cleared =
            if args.all { notices::clear_all(&gate, job, newest.notice.id)? } else { notices::clear(&gate, &shown)? };
        let rest = (unseen > 0).then(|| format!(" The {unseen} not shown stay; --all --clear takes every one."));
        terminal::remark!(dim(format!("Cleared {}.{}", text::count(cleared, "notice"), rest.unwrap_or_default())));
    }
    Ok(())
}

fn as_json(FullNotice { notice, items }: &FullNotice, gate: &Gate) -> serde_json::Value {
    let item = |item: &Item| {
        let mut value = json!(item);
        value["undoable"] = way_back(gate, item).is_ok().into();
        value
    };
    let mut value = json!(notice);
    value["items"] = items.iter().map(item).collect();
    value
}

fn warn(gate: &Gate) -> Result<()> {
    super::notify::warn(gate);
    for row in gate.stops()? {
        say!(bad(format!("Stopped {}", row.stop.covers())), dim(format!(" · {}", ago(row.created_at))));
        terminal::paragraph(INDENT, &row.stop.reason);
        say!(INDENT, typed(super::stop::resume_command(&row.stop)));
        say!();
    }
    for listed in gate.current_grants().unwrap_or_default() {
        if let GrantState::Ignored(cause) = listed.state {
            say!(bad(format!("The grant {} is ignored, because {cause}.", listed.id)));
            say!();
        }
    }
    Ok(())
}

fn show(asked: &[FullQuestion], full: &[FullNotice], gate: &Gate, args: &InboxArgs) {
    if asked.is_empty() && full.is_empty() {
        say!(good("Nothing waits for you"), ", and nothing new was done.");
        return;
    }
    let most = |usual: usize| if args.all { usize::MAX } else { usual };
    let (snapshots, done): (Vec<_>, Vec<_>) = full.iter().partition(|full| full.is_snapshot());
    terminal::fold(&headline(asked.len(), &done, snapshots.len()), 0).into_iter().for_each(|line| say!(bold(line)));

    section("Waiting for you", asked, most(QUESTIONS), |FullQuestion { question, parks }| {
        say!();
        questions::show(question, parks, most(LINES_OF_AN_ACTION));
        questions::show_next_step(question);
    });
    questions::show_shortcuts(asked);
    section("Done", &done, most(NOTICES), |full| {
        say!();
        show_notice(full, gate, most(ITEMS));
    });
    section("Changed in a workspace", &snapshots, most(SNAPSHOTS), |full| {
        say!();
        show_notice(full, gate, 1);
    });
    if full.len() as u64 == args.limit {
        say!(notable(format!("Only the latest {} were read; --limit reads more.", text::count(args.limit, "notice"))));
    }
    if !full.is_empty() && !args.clear && !args.all {
        say!();
        say!(dim("When you have read the notices: "), typed("sayso inbox --clear"));
    }
}

fn section<T>(title: &str, entries: &[T], most: usize, show: impl Fn(&T)) {
    if entries.is_empty() {
        return;
    }
    say!();
    say!(dim("── "), title, dim(format!(" {}", "─".repeat(terminal::width().min(72).saturating_sub(title.len() + 4)))));
    entries.iter().take(most).for_each(show);
    if entries.len() > most {
        say!();
        say!(dim(format!("… and {} earlier: ", entries.len() - most)), typed("sayso inbox --all"));
    }
}

/// Such as `1 question waits for you. 6 pull requests opened, 2 pushes, $23.`
fn headline(questions: usize, done: &[&FullNotice], snapshots: usize) -> String {
    let mut parts = notices::totals(done);
    parts.extend((snapshots > 0).then(|| text::count(snapshots, "snapshot")));
    let waiting = match questions {
        0 => "Nothing waits for you.".into(),
        1 => "1 question waits for you.".into(),
        _ => format!("{questions} questions wait for you."),
    };
    if parts.is_empty() { waiting } else { format!("{waiting} {}.", parts.join(", ")) }
}

fn show_notice(full @ FullNotice { notice, items }: &FullNotice, gate: &Gate, most_items: usize) {
    let Notice { id, job, body, created_at, run, .. } = notice;
    let ending = owner::runs::ending(gate, notice);
    let about =
        [body.origin.repository.as_ref().map(place), Some(ago(*created_at)), body.spend_micros.map(dollars), ending];
    let about: Vec<_> = about.into_iter().flatten().collect();
    say!(good(format!("{id:5} ")), bold(job), dim(format!(" · {}", about.join(" · "))));
    match items.is_empty() && run.is_none() {
        true => terminal::paragraph(INDENT, &body.title),
        false => say!(INDENT, dim("│ "), text::line(&body.title, terminal::width().min(200) - 8)),
    }
    full.unusual().for_each(|sentence| say!(INDENT, notable(sentence)));
    for item in items.iter().take(most_items) {
        show_item(item, gate);
    }
    if items.len() > most_items {
        say!(INDENT, dim(format!("… and {} more: ", items.len() - most_items)), typed("sayso inbox --all"));
    }
    body.remarks.iter().for_each(|remark| terminal::paragraph(INDENT, &terminal::with_tildes(remark)));
}

fn show_item(item: &Item, gate: &Gate) {
    let summary = text::line(&terminal::with_tildes(&item.body.summary), 240);
    let authority = item.body.grant.map(|grant| format!("under {grant} · "));
    let authority = authority.or(item.body.question.map(|question| format!("your yes to {question} · ")));
    let outcome = if item.body.outcome == Outcome::Failed { "the command failed · " } else { "" };
    let undone = owner::undone::describe(item).map(|words| text::line(&terminal::with_tildes(&words), 400));
    let tried = undone.as_ref().filter(|_| item.undone_at.is_none()).map(|words| format!("{words} · "));
    let about = authority.unwrap_or_default() + outcome + &tried.unwrap_or_default();
    let (back, style): (String, fn(String) -> Span) = match way_back(gate, item) {
        Ok(()) => (format!("sayso undo {}", item.id), typed),
        Err(why) => (undone.filter(|_| item.undone_at.is_some()).unwrap_or(why.to_string()), dim),
    };
    if format!("{INDENT}{summary} · {about}{back}").chars().count() <= terminal::width() {
        say!(INDENT, summary, dim(format!(" · {about}")), style(back));
    } else {
        terminal::paragraph(INDENT, &summary);
        say!(INDENT, "  ", dim(about), style(back));
    }
}
